//! What the tests of lanes, keys, deadlines and the books share.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use ebbpool::{
    Config, JoinError, Policy, Queue, TaskHandle, current,
    testing::{Simulated, TestPool},
};

use crate::support::clock::{now, pool, workers};

pub type Pool = ebbpool::PoolHandle<Simulated>;

/// The numbers of its tasks as they start, and the second at which each did.
#[derive(Clone)]
pub struct Starts(Pool, Arc<Mutex<Vec<(u32, u64)>>>);

impl Starts {
    pub fn new(pool: &Pool) -> Self {
        Self(pool.handle(), Arc::default())
    }

    /// A task that takes `seconds`, unless it is interrupted.
    pub fn task(&self, number: u32, seconds: u64) -> impl Fn() + Send + Sync + use<> {
        let starts = self.clone();
        move || {
            starts.1.lock().unwrap().push((number, now(&starts.0).as_secs()));
            take(seconds)();
        }
    }

    /// Gives `lane` a task of one second for each number.
    pub fn give(&self, lane: &Pool, numbers: impl IntoIterator<Item = u32>) -> Vec<Handle> {
        numbers.into_iter().map(|number| lane.submit(self.task(number, 1)).unwrap()).collect()
    }

    pub fn take(&self) -> Vec<(u32, u64)> {
        std::mem::take(&mut self.1.lock().unwrap())
    }

    pub fn numbers(&self) -> Vec<u32> {
        self.take().into_iter().map(|(number, _)| number).collect()
    }
}

pub type Handle = TaskHandle<(), Simulated>;

/// A task that takes `seconds`, unless it is interrupted.
pub fn take(seconds: u64) -> impl Fn() + Send + Sync {
    move || current::sleep(Duration::from_secs(seconds)).unwrap_or(())
}

pub fn bounded(size: usize, capacity: usize, policy: Policy) -> Config {
    workers(size).queue(Queue::Bounded(capacity)).policy(policy)
}

pub fn watched(config: Config) -> (TestPool, Starts) {
    let pool = pool(config);
    let starts = Starts::new(&pool);
    (pool, starts)
}

/// How a task ended, in a word.
pub fn fate<T>(result: Result<T, JoinError>) -> &'static str {
    match result {
        Ok(_) => "ran",
        Err(error) if error.is_panic() => "panicked",
        Err(error) if error.is_cancelled() => "cancelled",
        Err(error) if error.is_discarded() => "discarded",
        Err(error) if error.is_expired() => "expired",
        Err(error) if error.is_deadlock() => "deadlock",
        Err(error) => panic!("{error}"),
    }
}

pub fn fates<T>(handles: impl IntoIterator<Item = TaskHandle<T, Simulated>>) -> Vec<&'static str> {
    handles.into_iter().map(|handle| fate(handle.join())).collect()
}

/// Checks that the books balance, and gives completed, cancelled and expired.
#[track_caller]
pub fn books(pool: &Pool) -> [u64; 3] {
    let stats = pool.stats();
    let ended = [stats.completed, stats.cancelled, stats.expired];
    let open = (stats.active + stats.queued + stats.timers) as u64;
    assert_eq!(stats.accepted, ended.iter().sum::<u64>() + open, "{stats:?}");
    ended
}
