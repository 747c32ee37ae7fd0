//! A mutex whose waiters let the other workers and the clock go on.
//!
//! 1. `State::owner` is set only while it is empty, and only `unlock` empties it. Both happen under
//!    a `std` mutex, which orders each owner's writes before the next owner's reads.
//! 2. `lock` returns only once it has set `owner`, or `unlock` has made it the owner.
#![allow(unsafe_code, reason = "vouches that a mutex excludes")]

use std::{
    collections::VecDeque,
    fmt, iter,
    sync::{self, Arc, Condvar, PoisonError},
    thread,
};

use lock_api::{GuardNoSend, RawMutex as _};

use super::{
    interrupt,
    scheduler::{DEFAULT_PATIENCE, Scheduler, TEST, ThreadId, lock},
};

/// A mutex that a task may hold while it sleeps on the manual clock.
///
/// ```
/// use std::time::Duration;
///
/// use ebbpool::{Config, testing::{Mutex, TestPool}};
///
/// static BUS: Mutex<Vec<u8>> = Mutex::new(Vec::new());
///
/// let pool = TestPool::new(Config::new().max_size(2))?;
/// for address in [0x40, 0x76] {
///     pool.execute_with(move |context| {
///         let mut bus = BUS.lock();
///         context.sleep(Duration::from_secs(1)).unwrap();
///         bus.push(address);
///     })?;
/// }
/// pool.wait_idle();
/// assert_eq!(*BUS.lock(), [0x40, 0x76]);
/// assert_eq!(pool.elapsed(), Duration::from_secs(2));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub type Mutex<T> = lock_api::Mutex<RawMutex, T>;

/// The [`lock_api::RawMutex`] to give portable code in a test.
///
/// While a task waits for it, the other workers run. While the test waits, the clock moves too.
/// Waiters get it in the order that they came. Tests that run side by side may share one in a
/// `static`: they wait for each other in real time.
///
/// # Panics
///
/// The test fails on a deadlock, and if tasks on two of its clocks contend for one mutex.
pub struct RawMutex {
    state: sync::Mutex<State>,
    /// For waiters from other tests.
    unlocked: Condvar,
}

struct State {
    owner: Option<Caller>,
    /// Threads that wait in a scheduler: the same one for all, which `clock` names.
    waiters: VecDeque<Caller>,
}

#[derive(Clone)]
struct Caller {
    os_thread: thread::ThreadId,
    /// None for a test's thread, until it waits.
    clock: Option<Arc<Scheduler>>,
    id: ThreadId,
}

impl Caller {
    fn current() -> Self {
        interrupt::note_thread_call();
        let clock = Scheduler::of_this_thread();
        let id = clock.as_ref().map_or(TEST, |clock| clock.current());
        Self { os_thread: thread::current().id(), clock, id }
    }

    /// The thread of the test that this caller is part of.
    fn test_thread(&self) -> thread::ThreadId {
        self.worker_clock().map_or(self.os_thread, |clock| clock.test_thread())
    }

    fn worker_clock(&self) -> Option<&Arc<Scheduler>> {
        self.clock.as_ref().filter(|_| self.id != TEST)
    }
}

impl RawMutex {
    /// Waits in the scheduler for an owner that is part of the same test.
    fn wait_in_turn(&self, mut state: sync::MutexGuard<'_, State>, me: Caller, owner: &Caller) {
        let Some(clock) = me.worker_clock().or(owner.worker_clock()).cloned() else {
            panic!("deadlock: the test has locked a mutex that it already holds");
        };
        let rivals = iter::once(owner).chain(&state.waiters);
        if rivals.filter_map(Caller::worker_clock).any(|other| !Arc::ptr_eq(other, &clock)) {
            panic!("{}", clock.describe(&clock.mix_clocks()));
        }
        let os_thread = me.os_thread;
        state.waiters.push_back(Caller { clock: Some(Arc::clone(&clock)), ..me });
        drop(state);

        let Err(failure) = clock.wait_for_mutex(owner.id) else { return };
        let description = clock.describe(&failure);
        clock.abandon_mutex_wait();
        let mut state = lock(&self.state);
        match state.waiters.iter().position(|waiter| waiter.os_thread == os_thread) {
            Some(place) => drop(state.waiters.remove(place)),
            // The failure came after the mutex did.
            None => self.release(&mut state),
        }
        panic!("test mutex {description}");
    }

    fn release(&self, state: &mut State) {
        state.owner = state.waiters.pop_front();
        if let Some(Caller { clock: Some(clock), id, .. }) = &state.owner {
            clock.hand_mutex(*id, state.waiters.iter().map(|waiter| waiter.id));
        }
        self.unlocked.notify_all();
    }
}

// SAFETY: there is at most one owner (rule 1), and only it gets past `lock` or `try_lock` (rule 2).
unsafe impl lock_api::RawMutex for RawMutex {
    const INIT: Self = Self {
        state: sync::Mutex::new(State { owner: None, waiters: VecDeque::new() }),
        unlocked: Condvar::new(),
    };

    type GuardMarker = GuardNoSend;

    fn lock(&self) {
        let me = Caller::current();
        let mut state = lock(&self.state);
        while let Some(owner) = state.owner.clone() {
            if owner.test_thread() == me.test_thread() {
                return self.wait_in_turn(state, me, &owner);
            }
            let clock = me.clock.as_ref().or(owner.clock.as_ref());
            let patience = clock.map_or(DEFAULT_PATIENCE, |clock| clock.patience());
            let waited = self.unlocked.wait_timeout(state, patience);
            let (guard, wait) = waited.unwrap_or_else(PoisonError::into_inner);
            assert!(
                !wait.timed_out(),
                "another test or thread has held this mutex for {patience:?}: give each test its own"
            );
            state = guard;
        }
        state.owner = Some(me);
    }

    fn try_lock(&self) -> bool {
        let me = Caller::current();
        let mut state = lock(&self.state);
        let is_free = state.owner.is_none();
        state.owner.get_or_insert(me);
        is_free
    }

    unsafe fn unlock(&self) {
        self.release(&mut lock(&self.state));
    }

    fn is_locked(&self) -> bool {
        lock(&self.state).owner.is_some()
    }
}

impl fmt::Debug for RawMutex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RawMutex").field("is_locked", &self.is_locked()).finish()
    }
}
