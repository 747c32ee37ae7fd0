//! Pools on the manual clock, tasks that take time, and ways to see what they did.

use std::{
    mem,
    pin::Pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use ebbpool::{
    Config, Policy, PoolHandle, Port, Queue, current,
    testing::{Simulated, TestPool},
};
use embedded_hal::delay::DelayNs;

pub type Handle = PoolHandle<Simulated>;

pub const ZERO: Duration = Duration::ZERO;
pub const NANO: Duration = Duration::from_nanos(1);
pub const SECOND: Duration = secs(1);
pub const HOUR: Duration = secs(3600);

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub const fn millis(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// The default settings, but for the size.
pub const fn workers(size: usize) -> Config {
    Config::new().max_size(size)
}

/// A short queue that makes its submitters wait.
pub const fn bounded(size: usize, capacity: usize) -> Config {
    workers(size).queue(Queue::Bounded(capacity)).policy(Policy::Block)
}

pub fn pool(config: Config) -> TestPool {
    TestPool::new(config).unwrap()
}

pub fn seeded(seed: u64, config: Config) -> TestPool {
    TestPool::builder().seed(seed).build(config).unwrap()
}

/// A pool on the clock of `other`. Its workers stand for a program's other threads.
pub fn beside(other: &TestPool, config: Config) -> TestPool {
    TestPool::builder().same_clock_as(other).build(config).unwrap()
}

/// Sleeps, and says whether it was left to sleep to the end.
pub fn nap(span: Duration) -> bool {
    current::sleep(span).is_ok()
}

/// Takes whole milliseconds, whatever interrupts the task.
pub fn spend(pool: &PoolHandle<impl Port>, span: Duration) {
    pool.delay().delay_ms(span.as_millis().try_into().unwrap());
}

/// Gives `handle` this many tasks that take `span` whatever interrupts them, and lets them start.
pub fn stick(pool: &TestPool, handle: &Handle, tasks: usize, span: Duration) {
    for _ in 0..tasks {
        let own = pool.handle();
        handle.execute(move || spend(&own, span)).unwrap();
    }
    pool.settle();
}

/// What tasks have noted, in order.
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T: Send> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn note(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    pub fn task(&self, entry: T) -> impl FnOnce() + Send + use<T> {
        let log = self.clone();
        move || log.note(entry)
    }

    pub fn len(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    pub fn take(&self) -> Vec<T> {
        mem::take(&mut self.0.lock().unwrap())
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// Counts how many of something there are at once.
#[derive(Clone, Default)]
pub struct Gauge(Arc<Levels>);

#[derive(Default)]
struct Levels {
    now: AtomicUsize,
    peak: AtomicUsize,
}

/// Counts in a gauge until it is dropped.
pub struct Counted(Gauge);

impl Gauge {
    pub fn enter(&self) -> Counted {
        self.0.peak.fetch_max(self.0.now.fetch_add(1, SeqCst) + 1, SeqCst);
        Counted(self.clone())
    }

    /// A task that counts while it sleeps for `span`.
    pub fn task(&self, span: Duration) -> impl Fn() + Clone + Send + Sync + use<> {
        let gauge = self.clone();
        move || {
            let _running = gauge.enter();
            nap(span);
        }
    }

    pub fn now(&self) -> usize {
        self.0.now.load(SeqCst)
    }

    pub fn peak(&self) -> usize {
        self.0.peak.load(SeqCst)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.0.now.fetch_sub(1, SeqCst);
    }
}

/// A future that is polled as an executor would: once, and then only when it has been woken.
pub struct Spawned<F: Future> {
    future: Pin<Box<F>>,
    wakes: Arc<Wakes>,
    wakes_seen: usize,
    output: Option<F::Output>,
}

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

impl<F: Future> Spawned<F> {
    pub fn new(future: F) -> Self {
        let mut spawned =
            Self { future: Box::pin(future), wakes: Arc::default(), wakes_seen: 0, output: None };
        spawned.poll();
        spawned
    }

    pub fn wakes(&self) -> usize {
        self.wakes.0.load(SeqCst)
    }

    pub fn output(&mut self) -> Option<&F::Output> {
        if self.output.is_none() && self.wakes() > self.wakes_seen {
            self.poll();
        }
        self.output.as_ref()
    }

    fn poll(&mut self) {
        self.wakes_seen = self.wakes();
        let waker = Waker::from(Arc::clone(&self.wakes));
        if let Poll::Ready(output) = self.future.as_mut().poll(&mut Context::from_waker(&waker)) {
            self.output = Some(output);
        }
    }
}

/// The calls that run many tasks and wait for them.
#[derive(Clone, Copy, Debug)]
pub enum Batch {
    Scope,
    ScopeMap,
    Map,
    MapUnordered,
    InvokeAll,
}

impl Batch {
    pub const ALL: [Self; 5] =
        [Self::Scope, Self::ScopeMap, Self::Map, Self::MapUnordered, Self::InvokeAll];

    /// Calls `task` with each number below `tasks`, and gives how many of the calls had a result.
    pub fn run(
        self,
        pool: &Handle,
        tasks: usize,
        task: impl Fn(usize) + Clone + Send + Sync + 'static,
    ) -> usize {
        let closures = (0..tasks).map(|number| {
            let task = task.clone();
            move || task(number)
        });
        match self {
            Self::Scope => pool.scope(|scope| {
                let handles = Vec::from_iter(closures.map(|closure| scope.spawn(closure)));
                handles.into_iter().flat_map(|handle| handle.join()).count()
            }),
            Self::ScopeMap => pool.scope(|scope| scope.map(0..tasks, task).flatten().count()),
            Self::Map => pool.map(0..tasks, task).flatten().count(),
            Self::MapUnordered => pool.map_unordered(0..tasks, task).flatten().count(),
            Self::InvokeAll => pool.invoke_all(closures).into_iter().flatten().flatten().count(),
        }
    }
}

/// The ways to end a pool that let its tasks finish.
#[derive(Clone, Copy, Debug)]
pub enum Graceful {
    Drop,
    Shutdown,
    Timeout,
}

impl Graceful {
    pub const ALL: [Self; 3] = [Self::Drop, Self::Shutdown, Self::Timeout];

    #[track_caller]
    pub fn end(self, pool: TestPool) {
        match self {
            Self::Drop => drop(pool),
            Self::Shutdown => {
                pool.shutdown();
                assert!(pool.await_termination(HOUR));
            }
            Self::Timeout => assert!(pool.shutdown_timeout(HOUR).terminated),
        }
    }
}

/// Each batch with each graceful end.
pub fn batches_and_ends() -> impl Iterator<Item = (Batch, Graceful)> {
    Batch::ALL.into_iter().flat_map(|batch| Graceful::ALL.map(|end| (batch, end)))
}
