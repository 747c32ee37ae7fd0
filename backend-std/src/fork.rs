//! Telling that the process has forked. A child has a copy of each pool, but none of its threads.
#![allow(unsafe_code, reason = "registers a fork handler, which only adds to an atomic")]

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Goes up in each child, while that still has one thread.
static FORKS: AtomicU32 = AtomicU32::new(0);

/// The process in which it was made.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Process {
    forks: u32,
}

impl Process {
    pub(crate) fn current() -> Self {
        #[cfg(any(
            target_os = "linux",
            target_os = "android",
            target_vendor = "apple",
            target_os = "freebsd",
            target_os = "netbsd",
            target_os = "openbsd",
            target_os = "dragonfly",
            target_os = "illumos",
            target_os = "solaris",
        ))]
        {
            extern "C" fn count_fork() {
                FORKS.fetch_add(1, Relaxed);
            }
            static REGISTER: std::sync::Once = std::sync::Once::new();
            REGISTER.call_once(|| {
                // SAFETY: the handler is async-signal-safe, as one that runs in a child must be.
                unsafe { libc::pthread_atfork(None, None, Some(count_fork)) };
            });
        }
        Self { forks: FORKS.load(Relaxed) }
    }

    /// Whether the caller is in a child of that process.
    #[inline]
    pub(crate) fn is_forked(self) -> bool {
        FORKS.load(Relaxed) != self.forks
    }
}

impl Default for Process {
    fn default() -> Self {
        Self::current()
    }
}

#[cfg(test)]
impl Process {
    pub(crate) fn parent() -> Self {
        Self { forks: Self::current().forks.wrapping_sub(1) }
    }
}
