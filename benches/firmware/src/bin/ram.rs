//! Prints a pool's RAM beyond its stacks, control blocks and queue slots: its own, and each worker's.
#![no_std]
#![no_main]

use ebbpool_rtos::{ThreadPool, WorkItem, capacities};

const QUEUE: usize = 16;
const CLOSURE_BYTES: usize = 24;
const STACK_BYTES: usize = 1024;

macro_rules! overhead {
    ($workers:expr) => {
        size_of::<ThreadPool<capacities!(
            workers: $workers, queue: QUEUE, closure_bytes: CLOSURE_BYTES, stack_bytes: STACK_BYTES
        )>>() - $workers * STACK_BYTES - QUEUE * (CLOSURE_BYTES + size_of::<usize>())
    };
}

/// Needs no scheduler.
#[board::entry]
fn main() -> ! {
    // In steps of two, which padding cannot disturb.
    let per_worker = (overhead!(4) - overhead!(2)) / 2;
    board::println!("ram_pool {}", overhead!(4) - 4 * per_worker);
    board::println!("ram_worker {per_worker}");
    board::println!("ram_item {}", size_of::<WorkItem<()>>());
    board::exit(0)
}
