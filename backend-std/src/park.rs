//! Sleeping and waking on a host.

use std::{
    sync::atomic::{AtomicU8, Ordering::Relaxed},
    thread::{self, Thread},
    time::Duration,
};

const EMPTY: u8 = 0;
const ASLEEP: u8 = 1;
const WOKEN: u8 = 2;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Windows takes a limit of 49.7 days or more for none, so a long wait is made of shorter sleeps.
fn one_sleep(limit: Duration) -> Duration {
    limit.min(30 * DAY)
}

/// A thread's token. Every access is relaxed: it carries no data, since a woken thread reads all
/// that it needs under the pool's lock. Only a thread that is asleep costs its waker a system call.
#[derive(Debug)]
#[repr(align(128))]
pub struct Token {
    state: AtomicU8,
    thread: Thread,
}

impl Token {
    pub(crate) fn new() -> Self {
        Self { state: AtomicU8::new(EMPTY), thread: thread::current() }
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
            limit.map_or_else(thread::park, |limit| thread::park_timeout(one_sleep(limit)));
        }
        self.state.store(EMPTY, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_sleep_is_so_long_that_windows_would_never_end_it() {
        assert!(one_sleep(60 * DAY).as_millis() < u32::MAX.into());
        assert_eq!(one_sleep(DAY), DAY);
    }
}
