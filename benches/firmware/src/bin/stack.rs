//! Finds the stack and control block that a worker needs for a timer that re-arms itself.
#![no_std]
#![no_main]

use core::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use board::{println, sleep_ticks};
use ebbpool_rtos::{Config, ThreadPool, capacities};

const STACK_BYTES: usize = 2048;

type Room = capacities!(
    workers: 1, queue: 16, closure_bytes: 24, stack_bytes: STACK_BYTES, results: 4, timers: 2
);

static POOL: ThreadPool<Room> = ThreadPool::new();
static RUNS: AtomicU32 = AtomicU32::new(0);

fn rearm() {
    RUNS.fetch_add(1, Relaxed);
    assert!(POOL.handle().schedule(Duration::from_millis(1), rearm).is_ok());
}

/// Starts the pool and the task that measures it.
#[board::entry]
fn main() -> ! {
    POOL.start("pool", bench::WORKER, Config::new()).unwrap();
    bench::run(|| {
        rearm();
        while RUNS.load(Relaxed) < 100 {
            sleep_ticks(1);
        }
        let [headroom] = POOL.stats().stack_headroom;
        println!("stack {}", STACK_BYTES - headroom.unwrap());
        board::exit(0);
    })
}
