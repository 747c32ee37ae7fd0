//! Calls a pool from the place that its argument names. Most of these calls cannot work, and
//! `scripts/parts/firmware` sees that each ends the run with the cause.
#![no_std]
#![no_main]

use board::{
    Slot, Task,
    checks::{in_critical_section, with_scheduler_suspended},
    println, sleep_ticks, timer,
};
use ebbpool_rtos::{Config, ThreadPool, capacities};
use embedded_hal::delay::DelayNs;
use semihosting::experimental::env;

type Room = capacities!(workers: 1, queue: 1, closure_bytes: 4, stack_bytes: 1536);

static POOL: ThreadPool<Room> = ThreadPool::new();
#[cfg(target_arch = "arm")]
static ITEM: ebbpool_rtos::WorkItem<()> = ebbpool_rtos::WorkItem::new((), |(), _| {
    assert_eq!(POOL.handle().stats().completed, 1);
    println!("both have run");
    board::exit(0);
});

/// Makes the call, or starts a task that will.
#[board::entry]
fn main() -> ! {
    let arguments = env::args::<64>().unwrap();
    let place = (&arguments).nth(1).unwrap().unwrap();
    if place == "main-with-no-task" {
        wait();
    }
    POOL.start("pool", 2, Config::new()).unwrap();
    match place {
        "main" => wait(),
        #[cfg(target_arch = "arm")]
        "main-on-an-stm32" => board::checks::with_stm32_priority_grouping(|| {
            use core::time::Duration;
            POOL.handle().post_after(&ITEM, Duration::from_millis(40)).unwrap();
            POOL.handle().execute(|| ()).unwrap();
            POOL.isr().post_after(&ITEM, Duration::from_millis(20)).unwrap();
        }),
        "critical-section" => in_a_task(|| in_critical_section(wait)),
        "suspension" => in_a_task(|| with_scheduler_suspended(wait)),
        #[cfg(not(feature = "heap"))]
        "suspension-for-a-mutex" => in_a_task(|| {
            static MUTEX: ebbpool_rtos::Mutex<()> = ebbpool_rtos::Mutex::new(());
            POOL.handle().execute(|| core::mem::forget(MUTEX.lock())).unwrap();
            with_scheduler_suspended(|| drop(MUTEX.lock()));
        }),
        "interrupt" => in_a_task(|| in_an_interrupt(wait)),
        #[cfg(target_arch = "arm")]
        "urgent-interrupt" => in_a_task(|| {
            timer::outranking_the_kernel(|| in_an_interrupt(|| _ = POOL.isr().post(&ITEM)));
        }),
        #[cfg(target_arch = "arm")]
        "urgent-interrupt-with-the-task-handle" => in_a_task(|| {
            timer::outranking_the_kernel(|| in_an_interrupt(|| _ = POOL.handle().stats()));
        }),
        _ => panic!("there is no place called {place}"),
    }
    board::start_scheduler()
}

fn wait() {
    POOL.handle().delay().delay_ms(1);
}

fn in_a_task(call: fn()) {
    static CALLER: Task<2048> = Task::new();
    static CALL: Slot<fn()> = Slot::new();
    CALL.set(Some(call));
    CALLER.spawn(c"caller", 1, || {
        CALL.take().unwrap()();
        println!("the call returned");
        board::exit(1);
    });
}

fn in_an_interrupt(call: fn()) {
    static CALL: Slot<fn()> = Slot::new();
    CALL.set(Some(call));
    timer::start(1000, || {
        CALL.take()?();
        None
    });
    sleep_ticks(2);
}
