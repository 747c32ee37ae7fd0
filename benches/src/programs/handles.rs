//! A flood of empty tasks on the default pool, through each kind of handle.

use std::time::Duration;

use ebbpool::PoolHandle;

use super::{BOUND, WORKERS};
use crate::{
    pools::{Channel, Pool},
    workloads::{counted, flood},
};

const HOUR: Duration = Duration::from_secs(3600);

fn through(tasks: u64, make_handle: impl FnOnce(&PoolHandle) -> PoolHandle) -> f64 {
    let pool = super::ebbpool();
    let handle = make_handle(&pool);
    flood(1, tasks, |_| _ = handle.execute(counted(|| ())).unwrap())
}

pub fn plain(tasks: u64) -> f64 {
    through(tasks, PoolHandle::handle)
}

pub fn named(tasks: u64) -> f64 {
    through(tasks, |pool| pool.named("flood"))
}

pub fn lane(tasks: u64) -> f64 {
    through(tasks, |pool| pool.lane(WORKERS))
}

pub fn deadline(tasks: u64) -> f64 {
    through(tasks, |pool| pool.with_deadline(HOUR))
}

/// Makes the handle again for each task, as a request's handler does.
pub fn fresh(tasks: u64) -> f64 {
    let pool = super::ebbpool();
    flood(1, tasks, |_| {
        _ = pool.named("flood").with_deadline(HOUR).execute(counted(|| ())).unwrap()
    })
}

pub fn submit(tasks: u64) -> f64 {
    let pool = super::ebbpool();
    flood(1, tasks, |_| drop(pool.submit(counted(|| ())).unwrap()))
}

pub fn channel(tasks: u64) -> f64 {
    let channel = Channel::started(WORKERS, Some(BOUND));
    flood(1, tasks, |_| channel.execute(counted(|| ())))
}
