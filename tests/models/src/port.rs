//! Core's traits, on loom's threads.
#![allow(unsafe_code, reason = "vouches that a mutex excludes")]

use std::{
    cell::Cell,
    ops::Deref,
    sync::{Arc, Weak},
    time::Duration,
};

use ebbpool_core::{
    Config, Growing, Hooks, Instant, Lock, Name, Parker, Pool, PoolHandle, Port, SpawnError,
    ThreadSpawner, WorkerId,
};
use loom::{
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
};

use crate::{Clock, Token};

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

/// The port, which sleeps and wakes as `K` does.
pub struct Loom<K: Parker + Send + Sync + 'static = Clock> {
    parker: K,
    pool: Weak<Pool<Self>>,
    next_spawn_fails: AtomicBool,
    threads: std::sync::Mutex<Vec<JoinHandle<()>>>,
}

impl<K: Parker + Send + Sync> Loom<K> {
    /// Makes the next spawn fail.
    pub fn fail_one_spawn(&self) {
        self.next_spawn_fails.store(true, Relaxed);
    }
}

impl<const DOZES: bool> Loom<Clock<DOZES>> {
    /// The pool's clock.
    pub fn clock(&self) -> &Clock<DOZES> {
        &self.parker
    }
}

impl<K: Parker + Send + Sync> Parker for Loom<K> {
    type Thread = K::Thread;
    type Wakeups = K::Wakeups;

    const DOZE: Duration = K::DOZE;

    fn current(&self) -> K::Thread {
        self.parker.current()
    }

    fn park(&self, me: &K::Thread, deadline: Option<Instant>) {
        self.parker.park(me, deadline);
    }

    fn park_idle(&self, me: &K::Thread, deadline: Option<Instant>) {
        self.parker.park_idle(me, deadline);
    }

    fn spin_until(&self, is_ready: impl Fn() -> bool) {
        self.parker.spin_until(is_ready);
    }

    unsafe fn unpark(&self, thread: &K::Thread, wakeups: &mut K::Wakeups) {
        // SAFETY: passed on to the caller.
        unsafe { self.parker.unpark(thread, wakeups) };
    }

    fn flush(&self, wakeups: K::Wakeups) {
        self.parker.flush(wakeups);
    }

    fn now(&self) -> Instant {
        self.parker.now()
    }
}

impl<K: Parker + Send + Sync> ThreadSpawner for Loom<K> {
    fn spawn(&self, worker: WorkerId) -> Result<(), SpawnError> {
        if self.next_spawn_fails.swap(false, Relaxed) {
            return Err(SpawnError);
        }
        let pool = self.pool.upgrade().expect("only a live pool spawns");
        let thread = thread::spawn(move || {
            WORKER.with(|id| id.set(Some(worker)));
            pool.run_worker(worker);
        });
        self.threads.lock().unwrap().push(thread);
        Ok(())
    }

    fn current_worker(&self) -> Option<WorkerId> {
        WORKER.with(Cell::get)
    }
}

impl<K: Parker + Send + Sync> Port for Loom<K> {
    type Lock = LoomLock;
    type Storage = Growing;
    type Shared = Arc<Pool<Self>>;
    type Hooks = &'static dyn Hooks;

    fn name(&self) -> Name {
        "model".into()
    }

    fn hooks(&self) -> Option<Self::Hooks> {
        None
    }
}

/// A model's pool.
pub struct TestPool<K: Parker + Send + Sync + 'static = Clock>(PoolHandle<Loom<K>>);

impl TestPool {
    /// Starts a pool, which has one worker if `config` names no size.
    pub fn new(config: Config) -> Self {
        Self::with_parker(Clock::default(), config)
    }
}

impl<K: Parker + Send + Sync> TestPool<K> {
    /// As `new`, with another way to sleep.
    pub fn with_parker(parker: K, config: Config) -> Self {
        let pool = Arc::new_cyclic(|pool| {
            let (next_spawn_fails, threads) = Default::default();
            let port = Loom { parker, pool: Weak::clone(pool), next_spawn_fails, threads };
            Pool::new(port, LoomLock::default())
        });
        pool.start(config, 1).unwrap();
        Self(PoolHandle::new(pool))
    }

    /// Runs `side` on a thread of its own.
    pub fn race<T: 'static>(
        &self,
        side: impl FnOnce(PoolHandle<Loom<K>>) -> T + 'static,
    ) -> JoinHandle<T> {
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
        let next = || self.port().threads.lock().unwrap().pop();
        std::iter::from_fn(next).for_each(|thread| thread.join().unwrap());
    }

    /// Ends the pool. It catches panics, loom's reports among them, so there must have been none.
    pub fn end(self) {
        self.shutdown();
        self.join_workers();
        let stats = self.stats();
        assert_eq!((stats.state, stats.panicked), (ebbpool_core::State::Terminated, 0));
    }
}

impl<K: Parker + Send + Sync> Deref for TestPool<K> {
    type Target = PoolHandle<Loom<K>>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
