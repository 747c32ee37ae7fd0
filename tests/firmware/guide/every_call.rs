//! Takes the place of `main.rs` in the project of docs/firmware.md, to see that its sizes hold for the
//! calls that the page teaches. `scripts/parts/packages` copies its `Room` into `room.rs`.
#![no_std]
#![no_main]

use core::{
    ops::ControlFlow,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use ebbpool_rtos::{Config, Context, ThreadPool, WorkItem, capacities};

mod serial;

include!("room.rs");

const MOMENT: Duration = Duration::from_millis(1);

/// What is left for a reader's own code.
const HEADROOM: usize = 256;

static POOL: ThreadPool<Room> = ThreadPool::new();
static ITEM: WorkItem<u32> = WorkItem::new(10, repost);
static REARMS: AtomicU32 = AtomicU32::new(10);

fn repost(left: &mut u32, context: &mut Context<'_>) {
    context.sleep(MOMENT).unwrap();
    *left -= 1;
    if *left > 0 {
        POOL.handle().post_after(&ITEM, MOMENT).unwrap();
    }
}

fn rearm() {
    if REARMS.fetch_sub(1, Relaxed) > 1 {
        POOL.handle().schedule(MOMENT, rearm).unwrap();
    }
}

fn every_call(context: &mut Context<'_>) {
    let pool = POOL.handle();
    rearm();
    while REARMS.load(Relaxed) > 0 {
        context.sleep(MOMENT).unwrap();
    }
    b"a line\n".iter().copied().for_each(serial::on_byte);
    POOL.isr().post(&ITEM).unwrap();
    assert!(pool.wait_for(&ITEM, Duration::MAX));
    pool.schedule_at_fixed_rate(MOMENT, MOMENT, || ControlFlow::Break(())).unwrap().join().unwrap();
    // With one worker, a join runs the task on the joiner's stack.
    pool.set_max_size(1).unwrap();
    context.sleep(MOMENT).unwrap();
    let inner = move || pool.schedule(MOMENT, || ()).unwrap().cancel();
    pool.submit(inner).unwrap().join().unwrap();

    let least = POOL.stats().stack_headroom.into_iter().flatten().min().unwrap();
    assert!(least >= HEADROOM, "only {least} bytes are left");
    semihosting::println!("the stacks hold");
    semihosting::process::exit(0);
}

unsafe extern "C" {
    safe fn vTaskStartScheduler() -> !;
}

#[unsafe(no_mangle)]
extern "C" fn assertion_failed() {
    panic!("configASSERT failed");
}

#[unsafe(no_mangle)]
extern "C" fn vApplicationStackOverflowHook() {
    panic!("a task's stack overflowed");
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let pool = POOL.start("work", 2, Config::new().core_size(1).max_size(4)).unwrap();
    pool.execute_with(every_call).unwrap();
    vTaskStartScheduler()
}
