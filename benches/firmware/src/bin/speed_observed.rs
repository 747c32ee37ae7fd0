//! The cost of a job in a pool that has timing, hooks, and a timer armed far ahead.
#![no_std]
#![no_main]

use core::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use ebbpool_rtos::{Config, Hooks, Outcome, ThreadPool, capacities};

type Room = capacities!(
    workers: 4, queue: 16, closure_bytes: 12, stack_bytes: 1024, results: 4, timers: 2, timing: true
);

static POOL: ThreadPool<Room> = ThreadPool::new();

/// What firmware would show on a pin.
struct Busy(AtomicBool);

impl Hooks for Busy {
    fn before_task(&self) {
        self.0.store(true, Relaxed);
    }

    fn after_task(&self, _: Outcome<'_>) {
        self.0.store(false, Relaxed);
    }
}

/// Starts the pool and the task that measures it.
#[board::entry]
fn main() -> ! {
    static BUSY: Busy = Busy(AtomicBool::new(false));
    POOL.hooks(&BUSY).start("pool", bench::WORKER, Config::new().max_size(1).timing(true)).unwrap();
    bench::run(|| {
        let _timer = POOL.handle().schedule(Duration::from_secs(3600), || ()).unwrap();
        bench::speed::compare("observed", || POOL.handle())
    })
}
