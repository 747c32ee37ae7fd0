//! Prints a pool's RAM beyond stacks, control blocks and closures: its own, and each slot's.
#![no_std]
#![no_main]

use ebbpool_rtos::{ThreadPool, WorkItem, capacities};

const CLOSURE_BYTES: usize = 24;
const STACK_BYTES: usize = 1024;

/// Enough slots that the padding at the pool's end is lost in the division.
const MANY: usize = 64;

macro_rules! overhead {
    ($workers:expr, $queue:expr, $results:expr) => {
        size_of::<ThreadPool<capacities!(
            workers: $workers, queue: $queue, closure_bytes: CLOSURE_BYTES, stack_bytes: STACK_BYTES,
            results: $results
        )>>() - ($workers) * STACK_BYTES - ($workers + $queue + $results) * CLOSURE_BYTES
    };
}

/// Needs no scheduler.
#[board::entry]
fn main() -> ! {
    let smallest = overhead!(1, 0, 0);
    let per_worker = (overhead!(1 + MANY, 0, 0) - smallest) / MANY;
    board::println!("ram_pool {}", smallest - per_worker);
    board::println!("ram_worker {per_worker}");
    board::println!("ram_queue {}", (overhead!(1, MANY, 0) - smallest) / MANY);
    board::println!("ram_result {}", (overhead!(1, 0, MANY) - smallest) / MANY);
    board::println!("ram_item {}", size_of::<WorkItem<()>>());
    board::exit(0)
}
