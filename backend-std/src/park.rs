//! Sleeping and waking on a host.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering::Relaxed},
    },
    thread::{self, Thread},
    time::Duration,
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
}

/// A thread may get a second token, while its thread-locals are dropped.
impl PartialEq for Token {
    fn eq(&self, other: &Self) -> bool {
        self.thread.id() == other.thread.id()
    }
}

impl Token {
    pub(crate) fn current() -> Arc<Self> {
        thread_local! {
            static TOKEN: Arc<Token> = Token::new();
        }
        // Another thread-local's destructor may use a pool after this one is gone.
        TOKEN.try_with(Arc::clone).unwrap_or_else(|_| Self::new())
    }

    fn new() -> Arc<Self> {
        Arc::new(Self { state: AtomicU8::new(EMPTY), thread: thread::current() })
    }

    #[inline]
    pub(crate) fn is_there(&self) -> bool {
        self.state.load(Relaxed) == WOKEN
    }

    /// Leaves the token, and gives the thread if it must be unparked.
    #[inline]
    pub(crate) fn leave(&self) -> Option<Thread> {
        (self.state.swap(WOKEN, Relaxed) == ASLEEP).then(|| self.thread.clone())
    }

    pub(crate) fn take(&self, limit: Option<Duration>) {
        if !self.is_there() && self.state.compare_exchange(EMPTY, ASLEEP, Relaxed, Relaxed).is_ok()
        {
            limit.map_or_else(thread::park, thread::park_timeout);
        }
        self.state.store(EMPTY, Relaxed);
    }
}
