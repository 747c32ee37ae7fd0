//! The cost of a job through a named handle, in a pool that has a timer armed far ahead.
#![no_std]
#![no_main]

use core::time::Duration;

use ebbpool_rtos::{Config, ThreadPool, capacities};

type Room =
    capacities!(workers: 4, queue: 16, closure_bytes: 12, stack_bytes: 1024, results: 4, timers: 2);

static POOL: ThreadPool<Room> = ThreadPool::new();

/// Starts the pool and the task that measures it.
#[board::entry]
fn main() -> ! {
    POOL.start("pool", bench::WORKER, Config::new().max_size(1)).unwrap();
    bench::run(|| {
        let _timer = POOL.handle().schedule(Duration::from_secs(3600), || ()).unwrap();
        bench::speed::compare("named", || POOL.handle().named("job"))
    })
}
