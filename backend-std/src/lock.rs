//! The pool's lock on a host.
//!
//! A hold lasts nanoseconds, less than it takes to move a cache line between cores. So a thread that
//! finds the lock taken stays away for a while, and the holder does many tasks at full speed. Nobody
//! queues for the lock, which makes releasing it a plain store.
#![allow(unsafe_code, reason = "vouches that a mutex excludes")]

use std::{hint, thread, time::Duration};

use spin::mutex::{SpinMutex, SpinMutexGuard};

/// About one hold. A thread that was just woken often arrives as its waker is leaving.
const FIRST_PAUSES: u32 = 4;
/// A few microseconds.
const PAUSES: u32 = 96;
const YIELDS: u32 = 32;
const NAP: Duration = Duration::from_micros(50);

/// The lock of a pool on OS threads.
#[derive(Debug, Default)]
pub struct HostLock(SpinMutex<()>);

impl HostLock {
    #[cold]
    fn back_off(&self) -> SpinMutexGuard<'_, ()> {
        let pause = |times| (0..times).for_each(|_| hint::spin_loop());
        let mut failures = 0_u32;
        loop {
            match failures {
                0 => pause(FIRST_PAUSES),
                1..=YIELDS => {
                    pause(PAUSES);
                    thread::yield_now();
                }
                // The holder is not running. Yielding would not let one of lower priority run.
                _ => thread::sleep(NAP),
            }
            failures = failures.saturating_add(1);
            if let Some(held) = self.0.try_lock() {
                return held;
            }
        }
    }
}

// SAFETY: the mutex is held for the whole section.
unsafe impl ebbpool_core::Lock for HostLock {
    #[inline(always)]
    fn with<R>(&self, section: impl FnOnce() -> R) -> R {
        let _held = self.0.try_lock().unwrap_or_else(|| self.back_off());
        section()
    }
}
