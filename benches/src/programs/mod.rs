//! Whole programs, each written for ebbpool and for what its users would otherwise pick.
//!
//! Each function takes the number of tasks, and gives nanoseconds a task.

pub mod awaiting;
pub mod handles;
pub mod keyed;
pub mod lifetime;
pub mod map;
pub mod pipeline;
pub mod scopes;
pub mod timeouts;

use crate::pools::{Ebbpool, Pool};

pub const WORKERS: usize = 2;
/// The capacity of the default pool's queue.
pub const BOUND: usize = 1024;

/// A pool with the default settings.
fn ebbpool() -> ebbpool::ThreadPool {
    Ebbpool(ebbpool::ThreadPool::new(WORKERS)).with_workers_started(WORKERS).0
}

fn rayon() -> rayon::ThreadPool {
    Pool::started(WORKERS, None)
}

/// The sum of `0..end`, to check a program's answer by.
fn sum_below(end: u64) -> u64 {
    end * (end - 1) / 2
}
