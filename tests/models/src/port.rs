//! Core's traits, on loom's threads.
#![allow(unsafe_code, reason = "vouches that a mutex excludes")]

use std::{
    cell::Cell,
    collections::BTreeMap,
    ops::Deref,
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use ebbpool_core::{
    Config, Growing, Held, Hooks, Instant, Job, Lock, ParkReason, Parker, Platform, Pool,
    PoolHandle, Port, SpawnError, State, ThreadSpawner, WorkerId,
};
use loom::{
    sync::{Mutex, atomic::AtomicBool},
    thread::{self, JoinHandle},
};

use crate::{Clock, Token};

/// Tasks that run inside each other need more than loom's default, in a build with no optimisation.
const STACK_WORDS: usize = 1 << 14;

loom::thread_local!(static WORKER: Cell<Option<WorkerId>> = Cell::new(None));

#[derive(Default)]
pub struct LoomLock(Mutex<()>);

// SAFETY: the mutex is held for the whole section.
unsafe impl Lock for LoomLock {
    fn with<R>(&self, section: impl FnOnce() -> R) -> R {
        let _held = self.0.lock().unwrap();
        section()
    }
}

/// The port and its platform, which sleeps and wakes as `K` does.
pub struct Loom<K: Parker + Send + Sync + 'static = Clock> {
    parker: K,
    pool: Weak<Pool<Self>>,
    next_spawn_fails: AtomicBool,
    /// Each slot's newest thread.
    threads: std::sync::Mutex<BTreeMap<usize, JoinHandle<()>>>,
    alive: AtomicUsize,
    most_alive: AtomicUsize,
}

/// A handle to a model's pool.
pub type Handle<K = Clock> = PoolHandle<Loom<K>>;

impl<K: Parker + Send + Sync> Port for Loom<K> {
    type Platform = Self;
    type Storage = Growing;
    type Shared = Arc<Pool<Self>>;
    type Unrun = Vec<Job<Self>>;
}

impl<K: Parker + Send + Sync> Platform for Loom<K> {
    type Lock = LoomLock;
}

impl<K: Parker + Send + Sync> Parker for Loom<K> {
    type Thread = K::Thread;
    type Wakeups = K::Wakeups;

    const LOW_WATERMARK_WAIT: Duration = K::LOW_WATERMARK_WAIT;

    fn current(&self) -> K::Thread {
        self.parker.current()
    }

    fn park(&self, me: &K::Thread, deadline: Option<Instant>, reason: ParkReason) {
        self.parker.park(me, deadline, reason);
    }

    fn unpark(&self, thread: &K::Thread, wakeups: &mut K::Wakeups, held: Held<'_>) {
        self.parker.unpark(thread, wakeups, held);
    }

    fn flush(&self, wakeups: K::Wakeups) {
        self.parker.flush(wakeups);
    }

    fn now(&self) -> Instant {
        self.parker.now()
    }

    fn poll(&self, is_ready: impl Fn() -> bool) {
        self.parker.poll(is_ready);
    }
}

impl<K: Parker + Send + Sync> ThreadSpawner for Loom<K> {
    fn spawn(&self, worker: WorkerId) -> Result<(), SpawnError> {
        if self.next_spawn_fails.swap(false, Relaxed) {
            return Err(SpawnError);
        }
        let pool = self.pool.upgrade().expect("only a live pool spawns");
        let previous = self.threads.lock().unwrap().remove(&worker.index());
        let thread = thread::Builder::new().stack_size(STACK_WORDS).spawn(move || {
            previous.into_iter().for_each(|thread| thread.join().unwrap());
            let port = pool.platform();
            port.most_alive.fetch_max(port.alive.fetch_add(1, Relaxed) + 1, Relaxed);
            WORKER.with(|id| id.set(Some(worker)));
            Pool::<Self>::run_worker(&pool, worker);
            // Where a thread drops its thread-locals, and another may run.
            port.next_spawn_fails.load(Relaxed);
            port.alive.fetch_sub(1, Relaxed);
            pool.vacate(worker);
        });
        self.threads.lock().unwrap().insert(worker.index(), thread.unwrap());
        Ok(())
    }

    fn current_worker(&self) -> Option<WorkerId> {
        WORKER.with(Cell::get)
    }
}

/// A model's pool.
pub struct TestPool<K: Parker + Send + Sync + 'static = Clock> {
    handle: Handle<K>,
    pool: Arc<Pool<Loom<K>>>,
}

impl TestPool {
    /// Starts a pool, which has one worker if `config` names no size.
    pub fn new(config: Config) -> Self {
        Self::with_parker(Clock::default(), config)
    }
}

impl<const LOW_WATERMARK: bool> TestPool<Clock<LOW_WATERMARK>> {
    /// The pool's clock.
    pub fn clock(&self) -> &Clock<LOW_WATERMARK> {
        &self.pool.platform().parker
    }

    /// Moves the clock on by a tick, on a thread of its own.
    pub fn race_clock(&self) -> JoinHandle<()> {
        let pool = Arc::clone(&self.pool);
        thread::spawn(move || pool.platform().parker.tick())
    }
}

impl<K: Parker + Send + Sync> TestPool<K> {
    /// As `new`, with another way to sleep.
    pub fn with_parker(parker: K, config: Config) -> Self {
        let pool = Arc::new_cyclic(|pool| {
            let (next_spawn_fails, threads, alive, most_alive) = Default::default();
            let pool = Weak::clone(pool);
            let port = Loom { parker, pool, next_spawn_fails, threads, alive, most_alive };
            Pool::new(port, LoomLock::default())
        });
        Pool::<Loom<K>>::start(&pool, "model".into(), &config, 1).unwrap();
        Self { handle: Pool::handle(Arc::clone(&pool)), pool }
    }

    /// The pool as its backend has it.
    pub fn backend(&self) -> &Pool<Loom<K>> {
        &self.pool
    }

    /// Gives the pool hooks.
    pub fn with_hooks(self, hooks: impl Hooks + Send + 'static) -> Self {
        self.pool.share_hooks(Arc::new(hooks));
        self
    }

    /// Makes the next spawn fail.
    pub fn fail_one_spawn(&self) {
        self.pool.platform().next_spawn_fails.store(true, Relaxed);
    }

    /// The most workers' threads that have been alive at once.
    pub fn most_threads(&self) -> usize {
        self.pool.platform().most_alive.load(Relaxed)
    }

    /// Runs `side` on a thread of its own.
    pub fn race<T: 'static>(&self, side: impl FnOnce(Handle<K>) -> T + 'static) -> JoinHandle<T> {
        let pool = self.handle();
        thread::spawn(move || side(pool))
    }

    /// Keeps a worker busy until the token is left.
    pub fn occupy(&self) -> Arc<Token> {
        let (release, held) = Token::pair();
        self.execute(move || held.take()).unwrap();
        release
    }

    /// Waits for the threads of a pool that has been shut down, or that ebbs to nothing.
    pub fn join_workers(&self) {
        let next = || self.pool.platform().threads.lock().unwrap().pop_last();
        std::iter::from_fn(next).for_each(|(_, thread)| thread.join().unwrap());
    }

    /// Ends the pool, whose books must then balance. It catches panics, loom's reports among them, so
    /// there must have been none.
    pub fn end(self) {
        self.shutdown();
        self.join_workers();
        let stats = self.stats();
        assert_eq!((stats.state, stats.panicked), (State::Terminated, 0));
        assert_eq!(stats.accepted, stats.completed + stats.cancelled + stats.expired);
    }
}

impl<K: Parker + Send + Sync> Deref for TestPool<K> {
    type Target = Handle<K>;

    fn deref(&self) -> &Self::Target {
        &self.handle
    }
}
