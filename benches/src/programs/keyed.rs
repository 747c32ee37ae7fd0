//! A flood of empty tasks that must run in order for each key.

use std::hash::{BuildHasher, RandomState};

use super::WORKERS;
use crate::{
    pools::{Channel, Ebbpool, Pool},
    workloads::{counted, flood},
};

const KEYS: u64 = 5_000;

pub fn ebbpool(tasks: u64, capacity: Option<usize>) -> f64 {
    let Ebbpool(pool) = Pool::started(WORKERS, capacity);
    let lanes = pool.keyed::<u64>();
    flood(1, tasks, |number| _ = lanes.lane(number % KEYS).execute(counted(|| ())).unwrap())
}

/// A channel and a thread for each shard, chosen by SipHash. A slow key holds up its whole shard.
pub fn shards(tasks: u64, capacity: Option<usize>) -> f64 {
    let shards = [(); WORKERS].map(|()| Channel::started(1, capacity));
    let hasher = RandomState::new();
    flood(1, tasks, |number| {
        shards[hasher.hash_one(number % KEYS) as usize % WORKERS].execute(counted(|| ()));
    })
}
