//! Must fail to link, with the name of the kernel setting that it lacks.
#![no_std]
#![no_main]

use ebbpool_rtos::{Config, HeapStacks, ThreadPool, capacities};

type Room = capacities!(workers: 1, queue: 1, closure_bytes: 8, stack_bytes: 1024);

static POOL: ThreadPool<Room, HeapStacks> = ThreadPool::new();

/// Asks for a worker on a heap that this kernel does not have.
#[board::entry]
fn main() -> ! {
    POOL.start("pool", 1, Config::new()).unwrap().prestart();
    board::start_scheduler()
}
