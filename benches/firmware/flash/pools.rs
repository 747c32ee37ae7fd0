//! Uses as much of a pool as the features say. Nothing is printed, since printing has a size.
#![no_std]
#![allow(unsafe_code, reason = "exports a C interface")]

use core::{
    hint::black_box,
    ops::ControlFlow,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use ebbpool_rtos::{
    Cancel, Config, FixedCapacities, Hooks, Outcome, ThreadPool, WorkItem, capacities,
};

type Plain = capacities!(workers: 4, queue: 16, closure_bytes: 24, stack_bytes: 1024);
type Full = capacities!(
    workers: 4, queue: 16, closure_bytes: 24, stack_bytes: 1024, results: 4, timers: 2, timing: true
);
type Other = capacities!(
    workers: 2, queue: 8, closure_bytes: 16, stack_bytes: 1536, results: 3, timers: 3, timing: true
);

static PLAIN: ThreadPool<Plain> = ThreadPool::new();
static FULL: ThreadPool<Full> = ThreadPool::new();
static OTHER: ThreadPool<Other> = ThreadPool::new();

static ITEM: WorkItem<u32> = WorkItem::new(1, |step, _| count(*step));
static RUNS: AtomicU32 = AtomicU32::new(0);

const DELAY: Duration = Duration::from_millis(2);

unsafe extern "C" {
    safe fn finish(has_worked: bool) -> !;
}

fn count(step: u32) {
    RUNS.fetch_add(step, Relaxed);
}

struct Counting;

impl Hooks for Counting {
    fn after_task(&self, _: Outcome<'_>) {
        count(1);
    }
}

fn start_and_execute<C: FixedCapacities>(pool: &'static ThreadPool<C>) -> Option<()> {
    let config = Config::new().core_size(1).max_size(C::LIMITS.workers).timing(C::LIMITS.timing);
    let step = black_box(1);
    pool.start("pool", 2, config).ok()?.execute(move || count(step)).ok().map(drop)
}

fn use_everything<C: FixedCapacities>(pool: &'static ThreadPool<C>) -> Option<()> {
    start_and_execute(pool.hooks(&Counting))?;
    let (handle, step) = (pool.handle(), black_box(1));
    count(handle.submit(move || step).ok()?.join().ok()?);
    let timer = handle.schedule(DELAY, move || count(step)).ok()?;
    (timer.cancel() == Cancel::Removed).then_some(())?;
    let tick = move || {
        count(step);
        ControlFlow::Continue(())
    };
    handle.schedule_at_fixed_rate(DELAY, DELAY, tick).ok()?;
    (black_box(pool.stats()).completed == 2).then_some(())
}

fn execute_from_interrupt<C: FixedCapacities>(pool: &'static ThreadPool<C>) -> bool {
    let step = black_box(1);
    pool.isr().try_execute(move || count(step)).is_ok()
}

/// Called once, by a task.
#[unsafe(no_mangle)]
pub extern "C" fn in_task() -> bool {
    if cfg!(feature = "everything") {
        use_everything(&FULL).is_some()
            && (!cfg!(feature = "second-pool") || use_everything(&OTHER).is_some())
    } else {
        start_and_execute(&PLAIN).is_some()
            && (!cfg!(feature = "items") || PLAIN.handle().post(&ITEM).is_ok())
    }
}

/// Called once after that, by an interrupt.
#[unsafe(no_mangle)]
pub extern "C" fn in_interrupt() -> bool {
    if cfg!(feature = "everything") {
        execute_from_interrupt(&FULL)
            && (!cfg!(feature = "second-pool") || execute_from_interrupt(&OTHER))
    } else {
        execute_from_interrupt(&PLAIN)
            && (!cfg!(feature = "items") || PLAIN.isr().post_after(&ITEM, DELAY).is_ok())
    }
}

/// Whether the jobs have run.
#[unsafe(no_mangle)]
pub extern "C" fn has_run() -> bool {
    RUNS.load(Relaxed) >= if cfg!(feature = "items") { 4 } else { 2 }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    finish(false)
}
