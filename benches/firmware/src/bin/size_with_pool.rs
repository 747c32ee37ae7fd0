//! `size_without_pool`, with a pool that only executes. It prints nothing, since printing has a size.
#![no_std]
#![no_main]

use ebbpool_rtos::{Config, ThreadPool, capacities};

static POOL: ThreadPool<capacities!(workers: 4, queue: 16, closure_bytes: 24, stack_bytes: 1024)> =
    ThreadPool::new();

/// Starts the pool and the task.
#[board::entry]
fn main() -> ! {
    static TASK: board::Task<1024> = board::Task::new();
    if POOL.start("pool", 2, Config::new().core_size(1).max_size(4)).is_err() {
        board::exit(1);
    }
    TASK.spawn(c"main", 1, || {
        board::sleep_ticks(1);
        let status = core::hint::black_box(0);
        if POOL.handle().execute(move || board::exit(status)).is_err() {
            board::exit(1);
        }
    });
    board::start_scheduler()
}
