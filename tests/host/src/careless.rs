//! A port with fixed storage that keeps none of its promises.

use std::cell::Cell;

use ebbpool::OsThreads;
use ebbpool_core::{
    Alarm, Config, HeapPool, Held, Instant, ParkReason, Parker, Platform, Pool, Port, SpawnError,
    ThreadSpawner, UnrunJobs, WorkerId, capacities,
};

thread_local! {
    /// How often this thread has held the lock of a careless pool.
    pub static HOLDS: Cell<usize> = const { Cell::new(0) };
}

/// Its workers never come, and it panics instead of sleeping.
pub struct Careless;

impl Careless {
    /// A started pool, with room for closures of 16 bytes.
    pub fn pool() -> HeapPool<Self> {
        let pool = HeapPool::new(|_| Self);
        Pool::<Self>::start(&pool, "careless".into(), &Config::new(), 1).unwrap();
        pool
    }
}

impl Parker for Careless {
    type Sleeper = ();
    type Wakeups = ();

    fn sleeper(&self) {}

    fn thread_id(&self) -> usize {
        1
    }

    fn park(&self, (): &(), _: Option<&Alarm>, _: ParkReason) {
        panic!("this port cannot sleep");
    }

    fn unpark(&self, (): &(), (): &mut (), _: Held<'_>) {}

    fn flush(&self, (): ()) {
        HOLDS.set(HOLDS.get() + 1);
    }

    fn now(&self) -> Instant {
        Instant::from_nanos(0)
    }
}

impl ThreadSpawner for Careless {
    fn spawn(&self, _: WorkerId) -> Result<(), SpawnError> {
        Ok(())
    }

    fn current_worker(&self) -> Option<WorkerId> {
        None
    }
}

impl Platform for Careless {
    type Lock = <<OsThreads as Port>::Platform as Platform>::Lock;
}

impl Port for Careless {
    type Platform = Self;
    type Storage = capacities!(workers: 1, queue: 1, closure_bytes: 16, stack_bytes: 0, results: 2);
    type Shared = HeapPool<Self>;
    type Unrun = UnrunJobs<Self>;
}
