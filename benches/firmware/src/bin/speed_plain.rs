//! The cost of a job in a pool that only executes.
#![no_std]
#![no_main]

use ebbpool_rtos::{Config, ThreadPool, capacities};

static POOL: ThreadPool<capacities!(workers: 4, queue: 16, closure_bytes: 12, stack_bytes: 1024)> =
    ThreadPool::new();

/// Starts the pool and the task that measures it.
#[board::entry]
fn main() -> ! {
    POOL.start("pool", bench::WORKER, Config::new().max_size(1)).unwrap();
    bench::run(|| bench::speed::compare("plain", || POOL.handle()))
}
