//! A pool whose capacities have timers, and perhaps no results for them.
#![allow(unexpected_cfgs, reason = "`wrong` picks a mistake")]

use std::time::Duration;

use ebbpool::{
    Config,
    testing::{Resident, TestPool, capacities},
};

// error: each timer needs a result slot: raise `results`
#[cfg(wrong = "timers without results")]
type Chip = capacities!(workers: 1, queue: 1, closure_bytes: 8, stack_bytes: 0, timers: 1);

#[cfg(not(wrong = "timers without results"))]
type Chip =
    capacities!(workers: 1, queue: 1, closure_bytes: 8, stack_bytes: 0, results: 1, timers: 1);

fn main() {
    let pool: TestPool<Chip, Resident> = TestPool::builder().build(Config::new()).unwrap();
    pool.execute(|| ()).unwrap();
    pool.schedule(Duration::ZERO, || ()).unwrap().join().unwrap();
}
