//! Pools, tasks that take time, and records of when things happened.

use std::{
    mem,
    ops::ControlFlow,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use ebbpool::{
    Config, Context, Outcome, Queue,
    testing::{Hooks, Simulated, Spawner, Storage, TestBuilder, TestPool},
};
use ebbpool_core::{Parker, Pool, PoolHandle, Port};
use embedded_hal::delay::DelayNs;

pub const NANO: Duration = Duration::from_nanos(1);
pub const MINUTE: Duration = secs(60);
pub const HOUR: Duration = secs(3600);
pub const ZERO: Duration = Duration::ZERO;

/// One worker, and room for one task to wait.
pub const ONE: Config = Config::new().max_size(1).queue(Queue::Bounded(1));

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub const fn millis(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

pub const fn workers(size: usize) -> Config {
    Config::new().max_size(size)
}

/// Sizes with a hand-off queue, so that each task which finds no idle worker starts one.
pub const fn elastic(core: usize, max: usize) -> Config {
    Config::new().core_size(core).max_size(max).queue(Queue::HandOff)
}

/// With a turn limit that catches a spin at once.
pub fn builder<S: Storage, K: Spawner>() -> TestBuilder<S, K> {
    TestPool::builder().turn_limit(20_000)
}

pub fn pool(config: Config) -> TestPool {
    builder().build(config).unwrap()
}

pub fn nap(span: Duration) -> impl FnOnce(&mut Context<'_>) + Send {
    move |context| context.sleep(span).unwrap_or(())
}

/// Gives the pool this many tasks that each take `span`, and settles.
pub fn load<S: Storage, K: Spawner>(pool: &TestPool<S, K>, tasks: usize, span: Duration) {
    for _ in 0..tasks {
        pool.execute_with(nap(span)).unwrap();
    }
    pool.settle();
}

/// Checks that the size falls from `before` to `after` exactly `span` from now.
#[track_caller]
pub fn assert_ebbs<S: Storage, K: Spawner>(
    pool: &TestPool<S, K>,
    span: Duration,
    (before, after): (usize, usize),
) {
    pool.advance(span - NANO);
    assert_eq!(pool.stats().size, before, "just before");
    pool.advance(NANO);
    assert_eq!(pool.stats().size, after, "on time");
}

pub fn now(pool: &PoolHandle<impl Port>) -> Duration {
    Duration::from_nanos(Pool::platform_of(pool).now().as_nanos())
}

/// Takes whole milliseconds, in a task that has no context.
pub fn spend(pool: &PoolHandle<impl Port>, span: Duration) {
    pool.delay().delay_ms(span.as_millis().try_into().unwrap());
}

/// When each of its tasks started.
#[derive(Clone)]
pub struct Log {
    pool: PoolHandle<Simulated>,
    entries: Arc<Mutex<Vec<(&'static str, Duration)>>>,
}

impl Log {
    pub fn new(pool: &TestPool) -> Self {
        Self { pool: pool.handle(), entries: Arc::default() }
    }

    pub fn note(&self, name: &'static str) {
        self.entries.lock().unwrap().push((name, now(&self.pool)));
    }

    pub fn task(&self, name: &'static str) -> impl FnOnce() + Send + use<> {
        let log = self.clone();
        move || log.note(name)
    }

    /// A periodic task whose first runs take these many seconds, and the rest none.
    pub fn ticker(&self, lengths: &'static [u64]) -> impl FnMut() -> ControlFlow<()> + use<> {
        let (log, mut lengths) = (self.clone(), lengths.iter());
        move || {
            log.note("tick");
            spend(&log.pool, secs(*lengths.next().unwrap_or(&0)));
            ControlFlow::Continue(())
        }
    }

    pub fn take(&self) -> Vec<(&'static str, Duration)> {
        mem::take(&mut self.entries.lock().unwrap())
    }

    pub fn names(&self) -> Vec<&'static str> {
        self.take().into_iter().map(|(name, _)| name).collect()
    }

    pub fn times(&self) -> Vec<Duration> {
        self.take().into_iter().map(|(_, time)| time).collect()
    }
}

/// How often each hook has run.
#[derive(Clone, Default)]
pub struct Census(Arc<[AtomicUsize; 5]>);

impl Census {
    pub fn of_pool(config: Config) -> (TestPool, Self) {
        let census = Self::default();
        (builder().hooks(census.clone()).build(config).unwrap(), census)
    }

    /// Started and stopped.
    pub fn workers(&self) -> [usize; 2] {
        [0, 1].map(|hook| self.0[hook].load(Relaxed))
    }

    /// Begun, returned and panicked.
    pub fn tasks(&self) -> [usize; 3] {
        [2, 3, 4].map(|hook| self.0[hook].load(Relaxed))
    }
}

impl Hooks for Census {
    fn on_worker_start(&self) {
        self.0[0].fetch_add(1, Relaxed);
    }

    fn on_worker_stop(&self) {
        self.0[1].fetch_add(1, Relaxed);
    }

    fn before_task(&self) {
        self.0[2].fetch_add(1, Relaxed);
    }

    fn after_task(&self, outcome: Outcome<'_>) {
        self.0[3 + usize::from(outcome.is_panic())].fetch_add(1, Relaxed);
    }
}
