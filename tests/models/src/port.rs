//! Core's traits, on loom's threads.
#![allow(unsafe_code, reason = "vouches that a mutex excludes")]

use std::{
    cell::Cell,
    collections::BTreeMap,
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use ebbpool_core::{
    Alarm, Config, Growing, HeapPool, Held, Hooks, Instant, Job, Lock, ParkReason, Parker,
    Platform, Pool, PoolHandle, Port, SpawnError, State, ThreadSpawner, WeakPool, WorkerId,
};
use loom::{
    sync::{Mutex, MutexGuard, atomic::AtomicBool},
    thread::{self, JoinHandle},
};

use crate::{Clock, Token};

/// Tasks that run inside each other need more than loom's default, in a build with no optimisation.
const STACK_WORDS: usize = 1 << 14;

loom::thread_local!(static WORKER: Cell<Option<WorkerId>> = Cell::new(None));

#[derive(Default)]
pub struct LoomLock(Mutex<()>);

// SAFETY: the mutex is held for as long as its guard is in the token's box.
unsafe impl Lock for LoomLock {
    type Token = *mut ();

    fn acquire(&self) -> *mut () {
        Box::into_raw(Box::new(self.0.lock().unwrap())).cast()
    }

    unsafe fn release(&self, token: *mut ()) {
        // SAFETY: `acquire` made the token, and the caller gives it back once.
        drop(unsafe { Box::from_raw(token.cast::<MutexGuard<'_, ()>>()) });
    }
}

/// The port and its platform, which sleeps and wakes as `K` does.
pub struct Loom<K: Parker + Send + Sync + 'static = Clock> {
    parker: K,
    pool: WeakPool<Self>,
    next_spawn_fails: AtomicBool,
    /// Each slot's newest thread.
    threads: std::sync::Mutex<BTreeMap<usize, JoinHandle<()>>>,
    monitors: std::sync::Mutex<Vec<JoinHandle<()>>>,
    alive: AtomicUsize,
    most_alive: AtomicUsize,
}

/// A handle to a model's pool.
pub type Handle<K = Clock> = PoolHandle<Loom<K>>;

impl<K: Parker + Send + Sync> Port for Loom<K> {
    type Platform = Self;
    type Storage = Growing;
    type Shared = HeapPool<Self>;
    type Unrun = Vec<Job<Self>>;
}

impl<K: Parker + Send + Sync> Platform for Loom<K> {
    type Lock = LoomLock;
}

impl<K: Parker + Send + Sync> Parker for Loom<K> {
    type Sleeper = K::Sleeper;
    type Wakeups = K::Wakeups;

    const LOW_WATERMARK_WAIT: Duration = K::LOW_WATERMARK_WAIT;

    fn sleeper(&self) -> K::Sleeper {
        self.parker.sleeper()
    }

    fn thread_id(&self) -> usize {
        self.parker.thread_id()
    }

    fn park(&self, me: &K::Sleeper, until: Option<&Alarm>, reason: ParkReason) {
        self.parker.park(me, until, reason);
    }

    fn unpark(&self, sleeper: &K::Sleeper, wakeups: &mut K::Wakeups, held: Held<'_>) {
        self.parker.unpark(sleeper, wakeups, held);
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
    const HAS_THREAD_LOCALS: bool = true;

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
        });
        self.threads.lock().unwrap().insert(worker.index(), thread.unwrap());
        Ok(())
    }

    fn spawn_monitor(&self) -> Result<(), SpawnError> {
        let pool = self.pool.upgrade().expect("only a live pool spawns");
        let thread =
            thread::Builder::new().stack_size(STACK_WORDS).spawn(move || pool.run_monitor());
        self.monitors.lock().unwrap().push(thread.unwrap());
        Ok(())
    }

    fn current_worker(&self) -> Option<WorkerId> {
        WORKER.with(Cell::get)
    }
}

/// A model's pool.
pub struct TestPool<K: Parker + Send + Sync + 'static = Clock> {
    handle: Handle<K>,
    pool: HeapPool<Loom<K>>,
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
        let pool = self.pool.clone();
        thread::spawn(move || pool.platform().parker.tick())
    }
}

impl<K: Parker + Send + Sync> TestPool<K> {
    /// As `new`, with another way to sleep.
    pub fn with_parker(parker: K, config: Config) -> Self {
        let pool = HeapPool::new(|pool| {
            let (next_spawn_fails, threads, monitors, alive, most_alive) = Default::default();
            Loom { parker, pool, next_spawn_fails, threads, monitors, alive, most_alive }
        });
        Pool::<Loom<K>>::start(&pool, "model".into(), &config, 1).unwrap();
        Self { handle: Pool::handle(pool.clone()), pool }
    }

    /// The pool as its backend has it.
    pub fn backend(&self) -> &Pool<Loom<K>> {
        &self.pool
    }

    /// Gives the pool hooks.
    pub fn with_hooks(self, hooks: impl Hooks + Send + 'static) -> Self {
        self.pool.share_hooks(hooks);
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
        let monitors = std::mem::take(&mut *self.pool.platform().monitors.lock().unwrap());
        monitors.into_iter().for_each(|thread| thread.join().unwrap());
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
