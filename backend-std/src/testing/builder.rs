//! Making a test pool.

use std::{fmt, sync::Arc, time::Duration};

use ebbpool_core::{
    Config, ConfigError, Growing, Hooks, Name, Overflow, Storage, ThreadSpawner, WorkerId,
};

use super::{
    pool::TestPool,
    port::{OnDemand, Simulated, Simulator, Spawner},
    scheduler::Scheduler,
};

impl TestPool {
    /// A pool with growing storage, as on a host. It has one worker if `config` names no size.
    ///
    /// # Errors
    ///
    /// Fails if the settings cannot work together.
    pub fn new(config: Config) -> Result<Self, ConfigError> {
        Self::builder().build(config)
    }
}

impl<S: Storage, K: Spawner> TestPool<S, K> {
    /// A builder for this storage and spawner. With a firmware's capacities, the pool overflows
    /// exactly where the chip's does.
    ///
    /// ```
    /// use ebbpool::{Config, RejectReason};
    /// use ebbpool::testing::{Resident, TestPool, capacities};
    ///
    /// type Chip = capacities!(workers: 2, queue: 4, closure_bytes: 16, stack_bytes: 512, results: 1);
    ///
    /// let pool = TestPool::<Chip, Resident>::builder().build(Config::new())?;
    /// let _only = pool.submit(|| 1)?;
    /// assert_eq!(pool.submit(|| 2).unwrap_err().reason(), RejectReason::NoResultSlot);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// A closure that the chip has no room for does not build:
    ///
    /// ```compile_fail,E0080
    /// # use ebbpool::{Config, testing::{Resident, TestPool, capacities}};
    /// # type Chip = capacities!(workers: 2, queue: 4, closure_bytes: 16, stack_bytes: 512);
    /// # let pool = TestPool::<Chip, Resident>::builder().build(Config::new()).unwrap();
    /// let packet = [0_u8; 17];
    /// pool.execute(move || assert_eq!(packet.len(), 17)).unwrap();
    /// ```
    pub fn builder() -> TestBuilder<S, K> {
        TestBuilder {
            name: "test".into(),
            tick: Duration::ZERO,
            scheduler: None,
            patience: None,
            turn_limit: None,
            seed: None,
            hooks: None,
            handler: None,
        }
    }
}

/// What a [`TestPool`] has besides its [`Config`].
#[must_use]
pub struct TestBuilder<S: Storage = Growing, K: Spawner = OnDemand> {
    name: Name,
    tick: Duration,
    scheduler: Option<Arc<Scheduler>>,
    patience: Option<Duration>,
    turn_limit: Option<u64>,
    seed: Option<u64>,
    hooks: Option<Box<dyn Hooks + Send>>,
    handler: Option<Arc<Handler<S, K>>>,
}

type Handler<S, K> = dyn Fn(Overflow<'_, Simulated<S, K>>) + Send + Sync;

impl<S: Storage, K: Spawner> TestBuilder<S, K> {
    /// The pool's name, `test` by default.
    pub fn name(mut self, name: impl Into<Name>) -> Self {
        self.name = name.into();
        self
    }

    /// Code to run round each task, each worker and the pool's end.
    pub fn hooks(mut self, hooks: impl Hooks + Send + 'static) -> Self {
        self.hooks = Some(Box::new(hooks));
        self
    }

    /// The handler for a pool whose policy is [`Policy::Custom`](crate::Policy::Custom).
    pub fn rejection_handler(
        mut self,
        handler: impl Fn(Overflow<'_, Simulated<S, K>>) + Send + Sync + 'static,
    ) -> Self {
        self.handler = Some(Arc::new(handler));
        self
    }

    /// Puts the pool on the clock of `other`, so that the tasks of each can use both. A wait or an
    /// [`advance`](TestPool::advance) in one runs the workers of all. They share one
    /// [`patience`](Self::patience) and one [`turn_limit`](Self::turn_limit), the last that was set.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use ebbpool::{Config, testing::TestPool};
    ///
    /// let urgent = TestPool::new(Config::new())?;
    /// let slow: TestPool = TestPool::builder().same_clock_as(&urgent).build(Config::new())?;
    ///
    /// let nap = slow.submit_with(|context| context.sleep(Duration::from_secs(60)))?;
    /// assert!(urgent.submit(move || nap.join().is_ok())?.join()?);
    /// assert_eq!(urgent.elapsed(), Duration::from_secs(60));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn same_clock_as(mut self, other: &TestPool<impl Storage, impl Spawner>) -> Self {
        self.scheduler = Some(Arc::clone(other.scheduler()));
        self
    }

    /// Makes the pool's clock count in whole ticks, as an RTOS's does. By default it is exact.
    pub fn tick(mut self, tick: Duration) -> Self {
        self.tick = tick;
        self
    }

    /// How long, in real time, a task may run or block outside the pool before the test fails. The
    /// default is 10 seconds.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = Some(patience);
        self
    }

    /// How many turns the workers may take in one call or wait before the test fails. Starting a task
    /// is a turn, and so is a sleep. The default is 1,000,000.
    pub fn turn_limit(mut self, turns: u64) -> Self {
        self.turn_limit = Some(turns);
        self
    }

    /// Runs the threads in a random order, which is the same each time for one `seed`. It holds for
    /// every pool on the clock. Run a test with many seeds to find what depends on the order.
    ///
    /// A thread's turn can then end inside any call of the pool, and so can the test's: a task may have
    /// run by the time that `submit` returns. Time still passes only while every thread waits. Do not
    /// hold an ordinary mutex across a call of the pool; use a [`Mutex`](super::Mutex).
    ///
    /// ```
    /// use ebbpool::{Config, testing::TestPool};
    ///
    /// let first_to_finish = |seed| {
    ///     let pool: TestPool = TestPool::builder().seed(seed).build(Config::new().max_size(2)).unwrap();
    ///     pool.invoke_any(["ebb", "flow"].map(|word| move || word)).unwrap()
    /// };
    /// assert_eq!(first_to_finish(7), first_to_finish(7));
    /// assert!((0..100).any(|seed| first_to_finish(seed) != first_to_finish(7)));
    /// ```
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// Makes the pool and [starts](TestPool::start) it.
    ///
    /// # Errors
    ///
    /// Fails if the settings cannot work together, or do not fit the storage.
    pub fn build(self, config: Config) -> Result<TestPool<S, K>, ConfigError> {
        let pool = self.unstarted();
        pool.start(config).map(|()| pool)
    }

    /// Makes a pool that refuses every task until it is started, as a firmware's `static` does.
    ///
    /// # Panics
    ///
    /// Panics if the threads of a [`Resident`](super::Resident) pool cannot be started. Starting them
    /// [settles](TestPool::settle) the clock.
    pub fn unstarted(self) -> TestPool<S, K> {
        let scheduler = self.scheduler.unwrap_or_else(Scheduler::new);
        if let Some(seed) = self.seed {
            scheduler.set_seed(seed);
        }
        let group = scheduler.add_group(self.patience, self.turn_limit);
        let pool = Simulator::<K>::pool::<S>(scheduler, group, self.name, self.tick, self.hooks);
        if let Some(handler) = self.handler {
            pool.share_handler(handler);
        }
        for slot in 0..if K::RESIDENT { S::LIMITS.workers } else { 0 } {
            let spawned = pool.platform().spawn(WorkerId::new(slot));
            spawned.expect("a resident thread could not start: check the limit on threads");
        }
        let pool = TestPool::own(pool);
        if K::RESIDENT {
            pool.settle();
        }
        pool
    }
}

impl<S: Storage, K: Spawner> fmt::Debug for TestBuilder<S, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TestBuilder").field("name", &self.name).finish_non_exhaustive()
    }
}
