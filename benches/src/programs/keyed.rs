//! A flood of empty tasks that each go to the lane of a key, beside the same flood with no keys.

use super::WORKERS;
use crate::{
    measure::timed,
    pools::{Ebbpool, Pool},
    workloads::{DONE, counted},
};

pub fn keyed(tasks: u64, keys: u64, capacity: Option<usize>) -> f64 {
    let Ebbpool(pool) = Pool::started(WORKERS, capacity);
    let lanes = pool.keyed::<u64>();
    timed(tasks, || {
        for key in (0..keys).cycle().take(tasks as usize) {
            lanes.lane(key).execute(counted(|| ())).unwrap();
        }
        DONE.take(tasks);
    })
}

pub fn plain(tasks: u64, capacity: Option<usize>) -> f64 {
    let pool = Ebbpool::started(WORKERS, capacity);
    timed(tasks, || {
        (0..tasks).for_each(|_| pool.execute(counted(|| ())));
        DONE.take(tasks);
    })
}
