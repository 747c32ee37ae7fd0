//! Core's traits, on harts.

use core::{marker::PhantomData, time::Duration};

use ebbpool_core::{
    Alarm, Config, ConfigError, Held, Instant, ParkReason, Parker, Platform, Pool, PoolHandle,
    Port, SpawnError, SpinLock, Storage, ThreadSpawner, UnrunJobs, WorkerId,
};

use crate::board::{self, HARTS, TICK_NANOS};

/// The machine. Its one pool has harts 1 to 3 as workers.
pub struct Virt;

impl Platform for Virt {
    /// No hart is ever preempted, so whoever holds the lock is running and soon lets go.
    type Lock = SpinLock;
}

impl Parker for Virt {
    /// A hart's number. Its token is its pending software interrupt.
    type Sleeper = usize;

    /// One bit for each hart to ring.
    type Wakeups = u8;

    fn sleeper(&self) -> usize {
        board::hart()
    }

    fn thread_id(&self) -> usize {
        board::hart()
    }

    fn park(&self, _: &usize, until: Option<&Alarm>, _: ParkReason) {
        board::sleep_until(until.map_or(u64::MAX, |alarm| alarm.at.as_nanos()));
    }

    fn unpark(&self, hart: &usize, wakeups: &mut u8, _: Held<'_>) {
        *wakeups |= 1 << hart;
    }

    fn flush(&self, wakeups: u8) {
        (0..HARTS).filter(|hart| wakeups & (1 << hart) != 0).for_each(board::ring);
    }

    fn now(&self) -> Instant {
        Instant::from_nanos(board::nanos())
    }

    fn resolution(&self) -> Duration {
        Duration::from_nanos(TICK_NANOS)
    }
}

impl ThreadSpawner for Virt {
    const RESIDENT: bool = true;

    fn spawn(&self, _: WorkerId) -> Result<(), SpawnError> {
        Err(SpawnError)
    }

    fn current_worker(&self) -> Option<WorkerId> {
        board::hart().checked_sub(1).map(WorkerId::new)
    }
}

/// The port: that machine, with a storage from `capacities!`.
pub struct Harts<S>(PhantomData<S>);

impl<S: Storage> Port for Harts<S> {
    type Platform = Virt;
    type Storage = S;
    type Shared = &'static Pool<Self>;
    type Unrun = UnrunJobs<Self>;
}

impl<S: Storage> Harts<S> {
    /// A pool for a `static`.
    pub const fn pool() -> Pool<Self> {
        assert!(S::LIMITS.workers == HARTS - 1, "each worker needs a hart: set `workers` to 3");
        Pool::new(Virt, SpinLock::new())
    }

    /// Each hart calls this first. It returns on hart 0, and makes the others the pool's workers.
    pub fn boot(pool: &'static Pool<Self>) {
        board::boot();
        if let Some(worker) = Virt.current_worker() {
            Pool::<Self>::run_worker(&pool, worker);
        }
    }

    /// Opens the pool.
    ///
    /// # Errors
    ///
    /// Fails if the settings cannot work, or it was started before.
    pub fn start(
        pool: &'static Pool<Self>,
        config: Config,
    ) -> Result<PoolHandle<Self>, ConfigError> {
        Pool::<Self>::start(&pool, "harts".into(), &config, HARTS - 1)?;
        Ok(pool.static_handle())
    }
}
