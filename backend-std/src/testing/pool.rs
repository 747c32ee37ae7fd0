//! The test's controls.

use std::{fmt, ops::Deref, sync::Arc, thread, time::Duration};

use ebbpool_core::{
    Config, ConfigError, Growing, HeapPool, IsrHandle, Pool, PoolHandle, State, Storage,
};

use super::{
    failure::Failure,
    interrupt,
    port::{OnDemand, Simulated, Spawner},
    scheduler::{GroupId, Scheduler, lock},
};

/// A pool whose workers and clock move only when the test lets them. It has every method of
/// [`PoolHandle`].
///
/// When the test's thread waits in the pool, as in `join`, the workers run and the clock moves until
/// that wait is over. Dropping the pool releases the workers, shuts down and waits in the same way.
///
/// # Panics
///
/// Whatever runs the workers panics with a description if a wait can never end, a task blocks outside
/// the pool, or the workers never come to rest.
pub struct TestPool<S: Storage = Growing, K: Spawner = OnDemand> {
    pool: HeapPool<Simulated<S, K>>,
    handle: PoolHandle<Simulated<S, K>>,
}

impl<S: Storage, K: Spawner> TestPool<S, K> {
    pub(super) fn own(pool: HeapPool<Simulated<S, K>>) -> Self {
        Self { handle: Pool::handle(pool.clone()), pool }
    }

    /// Opens an [unstarted](super::TestBuilder::unstarted) pool. If `config` names no size, it has
    /// all the workers of fixed storage, or else one.
    ///
    /// # Errors
    ///
    /// Fails if the settings cannot work, or the pool was started before.
    pub fn start(&self, config: Config) -> Result<(), ConfigError> {
        let workers = if S::LIMITS.workers == usize::MAX { 1 } else { S::LIMITS.workers };
        Pool::<Simulated<S, K>>::start(
            &self.pool,
            self.pool.platform().name.clone(),
            &config,
            workers,
        )
    }

    /// Runs the workers until each is idle, asleep or held. No time passes.
    #[track_caller]
    pub fn settle(&self) {
        self.advance(Duration::ZERO);
    }

    /// Moves the clock on by `span`. It stops at each deadline on the way, and settles there.
    #[track_caller]
    pub fn advance(&self, span: Duration) {
        self.check(self.scheduler().advance(span));
    }

    /// The time that has passed since the clock was made, with its first pool.
    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos(self.scheduler().now().as_nanos())
    }

    /// From now on a worker of this pool that takes a task stops just before it, as if the task were slow. The
    /// task counts as running.
    ///
    /// ```
    /// use ebbpool::{Config, Queue, testing::TestPool};
    ///
    /// let pool = TestPool::new(Config::new().max_size(1).queue(Queue::Bounded(1)))?;
    /// pool.hold();
    /// let (first, second) = (pool.submit(|| 1)?, pool.submit(|| 2)?);
    /// pool.settle();
    /// assert!(pool.execute(|| ()).is_err());
    ///
    /// assert!(pool.step());
    /// assert!(first.is_finished() && !second.is_finished());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn hold(&self) {
        self.scheduler().set_holding(self.group(), true);
    }

    /// Runs the task that has been [held](Self::hold) longest, until it ends or sleeps, and settles.
    /// Gives false if no task was held.
    #[track_caller]
    pub fn step(&self) -> bool {
        self.settle();
        let was_held = self.scheduler().release_one(self.group());
        self.settle();
        was_held
    }

    /// Ends a [`hold`](Self::hold), and settles.
    #[track_caller]
    pub fn release(&self) {
        self.scheduler().set_holding(self.group(), false);
        self.settle();
    }

    /// Runs `handler` as an interrupt.
    ///
    /// ```
    /// use ebbpool::{Config, testing::TestPool};
    ///
    /// let pool = TestPool::new(Config::new())?;
    /// pool.prestart();
    /// pool.interrupt(|isr| isr.try_execute(|| println!("a sample")))?;
    /// pool.settle();
    /// assert_eq!(pool.stats().completed, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    ///
    /// Panics if `handler` has used a pool or a [`Mutex`](super::Mutex) as only a thread may.
    #[track_caller]
    pub fn interrupt<R>(&self, handler: impl FnOnce(&IsrHandle<Simulated<S, K>>) -> R) -> R {
        interrupt::run(|| handler(&self.isr()))
    }

    /// How many times a worker has gone to sleep. On a chip each is a wake-up to pay for.
    pub fn parks(&self) -> u64 {
        self.scheduler().parks(self.group())
    }

    pub(super) fn scheduler(&self) -> &Arc<Scheduler> {
        &self.pool.platform().scheduler
    }

    fn group(&self) -> GroupId {
        self.pool.platform().group
    }

    #[track_caller]
    fn check(&self, outcome: Result<(), Failure>) {
        // A second panic would abort, and hide the first.
        if let Err(failure) = outcome
            && !thread::panicking()
        {
            panic!("{}", self.pool.platform().describe(&failure));
        }
    }
}

impl<S: Storage> TestPool<S, OnDemand> {
    /// Makes the next start of a thread fail. Each call fails one more.
    ///
    /// ```
    /// use ebbpool::{Config, RejectReason, testing::TestPool};
    ///
    /// let pool = TestPool::new(Config::new())?;
    /// pool.fail_next_spawn();
    /// assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::SpawnFailed);
    /// assert!(pool.execute(|| ()).is_ok());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn fail_next_spawn(&self) {
        *lock(&self.pool.platform().spawns_to_fail) += 1;
    }
}

impl<S: Storage, K: Spawner> Deref for TestPool<S, K> {
    type Target = PoolHandle<Simulated<S, K>>;

    fn deref(&self) -> &Self::Target {
        &self.handle
    }
}

impl<S: Storage, K: Spawner> Drop for TestPool<S, K> {
    fn drop(&mut self) {
        let scheduler = self.scheduler();
        if scheduler.has_failed() {
            return;
        }
        scheduler.set_holding(self.group(), false);
        self.pool.disown(false);
        if scheduler.is_caller_in(self.group()) {
            return;
        }
        if thread::panicking() {
            drop(self.shutdown_now());
            self.check(scheduler.run_until(|| self.state() == State::Terminated));
        } else {
            self.await_termination(Duration::MAX);
        }
        if self.state() == State::Terminated {
            self.check(scheduler.end_threads(self.group()));
        }
    }
}

impl<S: Storage, K: Spawner> fmt::Debug for TestPool<S, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TestPool").field(&self.handle).finish()
    }
}
