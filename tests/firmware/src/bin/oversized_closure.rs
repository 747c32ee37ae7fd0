//! Must fail to build, with a message that says what to raise.
#![no_std]
#![no_main]

use ebbpool_rtos::{ThreadPool, capacities};

static POOL: ThreadPool<capacities!(workers: 1, queue: 1, closure_bytes: 8, stack_bytes: 1024)> =
    ThreadPool::new();

/// Captures one byte too many.
#[board::entry]
fn main() -> ! {
    let bytes = [0_u8; 9];
    let _ = POOL.handle().execute(move || board::println!("{bytes:?}"));
    board::start_scheduler()
}
