//! Sleeping and waking on a host, and when to spin first.

use std::{
    hint,
    sync::{
        Arc,
        atomic::{AtomicU8, AtomicU32, Ordering::Relaxed},
    },
    thread::{self, Thread},
    time::{Duration, Instant},
};

const EMPTY: u8 = 0;
const ASLEEP: u8 = 1;
const WOKEN: u8 = 2;

/// A thread's token. Every access is relaxed: it carries no data, since a woken thread reads all
/// that it needs under the pool's lock. Only a thread that is asleep costs its waker a system call.
#[derive(Debug)]
#[repr(align(128))]
pub struct Token {
    state: AtomicU8,
    thread: Thread,
    idle_spin: Spin,
    join_spin: Spin,
}

impl Token {
    pub(crate) fn with_current<R>(action: impl Fn(&Arc<Self>) -> R) -> R {
        thread_local! {
            static TOKEN: Arc<Token> = Token::new();
        }
        // Another thread-local's destructor may use a pool after this one is gone.
        TOKEN.try_with(&action).unwrap_or_else(|_| action(&Self::new()))
    }

    fn new() -> Arc<Self> {
        Arc::new(Self {
            state: AtomicU8::new(EMPTY),
            thread: thread::current(),
            idle_spin: Spin::default(),
            join_spin: Spin::default(),
        })
    }

    /// Leaves the token, and gives the thread if it must be unparked.
    #[inline]
    pub(crate) fn leave(&self) -> Option<Thread> {
        (self.state.swap(WOKEN, Relaxed) == ASLEEP).then(|| self.thread.clone())
    }

    pub(crate) fn take(&self, limit: Option<Duration>) {
        if self.state.compare_exchange(EMPTY, ASLEEP, Relaxed, Relaxed).is_ok() {
            limit.map_or_else(thread::park, thread::park_timeout);
        }
        self.state.store(EMPTY, Relaxed);
    }

    pub(crate) fn spin_for_task(&self) {
        self.idle_spin.until(|| self.state.load(Relaxed) == WOKEN);
    }

    pub(crate) fn spin_for_result(&self, is_ready: impl Fn() -> bool) {
        self.join_spin.until(is_ready);
    }
}

/// Spinning that stops while it keeps failing: each failure doubles the waits that skip it.
///
/// It never yields. Two threads that yield to each other stay on one core, where sleeping would have
/// moved one of them, and on a loaded machine a yield costs a whole time slice.
#[derive(Debug, Default)]
struct Spin {
    penalty: AtomicU32,
    to_skip: AtomicU32,
}

impl Spin {
    /// Longer than it takes to wake a sleeping thread, so that two sleepers can fall into step.
    const LIMIT: Duration = Duration::from_micros(60);
    const HIGHEST_PENALTY: u32 = 1024;

    fn until(&self, is_ready: impl Fn() -> bool) {
        if let Some(to_skip) = self.to_skip.load(Relaxed).checked_sub(1) {
            return self.to_skip.store(to_skip, Relaxed);
        }
        let poll = || {
            (0..64).any(|_| {
                hint::spin_loop();
                is_ready()
            })
        };
        // The clock is read only when the first poll has failed.
        let mut start = None;
        let penalty = loop {
            if poll() {
                break 0;
            } else if start.get_or_insert_with(Instant::now).elapsed() > Self::LIMIT {
                break (self.penalty.load(Relaxed) * 2 + 1).min(Self::HIGHEST_PENALTY);
            }
        };
        self.penalty.store(penalty, Relaxed);
        self.to_skip.store(penalty / 2, Relaxed);
    }
}
