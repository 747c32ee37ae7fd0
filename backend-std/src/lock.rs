//! The pool's lock on a host.
//!
//! A hold lasts nanoseconds, less than it takes to move a cache line between cores. So a thread that
//! finds the lock taken stays away for a while, and the holder does many tasks at full speed. Nobody
//! queues for the lock, which makes releasing it a plain store.
#![allow(unsafe_code, reason = "vouches that a mutex excludes")]

use std::{
    cell::Cell,
    hint, ptr,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use spin::mutex::{SpinMutex, SpinMutexGuard};

/// About one hold. A thread that was just woken often arrives as its waker is leaving.
const FIRST_PAUSES: u32 = 3;
/// A few microseconds.
const PAUSES: u32 = 96;
const PAUSES_IN_FLOOD: u32 = 256;
/// In a flood, holds come closer together than this on average.
const FLOOD_GAP: Duration = Duration::from_nanos(60);
/// After each long pause, since one try could keep missing the gaps between holds.
const TRIES_IN_FLOOD: u32 = 4;
const YIELDS: u32 = 32;
const NAP: Duration = Duration::from_micros(50);

/// The lock of a pool on OS threads.
#[derive(Debug, Default)]
pub struct HostLock {
    mutex: SpinMutex<()>,
    /// Only a hint for those who wait. It wraps.
    holds: AtomicU32,
}

impl HostLock {
    #[cold]
    fn back_off(&self) -> SpinMutexGuard<'_, ()> {
        let pause = |times| (0..times).for_each(|_| hint::spin_loop());
        let try_soon = |pauses| {
            pause(pauses);
            self.mutex.try_lock()
        };
        // In a flood a quick try would only snatch the lock from the thread that has just won it.
        let is_flooded = self.is_flooded();
        let mut held = if is_flooded { None } else { try_soon(FIRST_PAUSES) };
        let (pauses, tries) =
            if is_flooded { (PAUSES_IN_FLOOD, TRIES_IN_FLOOD) } else { (PAUSES, 1) };
        let mut yields = 0..YIELDS;
        loop {
            if let Some(held) = held {
                return held;
            } else if yields.next().is_some() {
                pause(pauses);
                thread::yield_now();
            } else {
                // The holder is not running. Yielding would not let one of lower priority run.
                thread::sleep(NAP);
            }
            held = (0..tries).find_map(|_| try_soon(2));
        }
    }

    /// Judges by the holds since this thread last had to wait, if that was for this lock.
    fn is_flooded(&self) -> bool {
        thread_local!(static LAST: Cell<Option<(usize, Instant, u32)>> = const { Cell::new(None) });
        let (this, now, holds) =
            (ptr::from_ref(self).addr(), Instant::now(), self.holds.load(Relaxed));
        LAST.replace(Some((this, now, holds))).is_some_and(|(lock, then, before)| {
            lock == this && now - then < FLOOD_GAP * holds.wrapping_sub(before)
        })
    }
}

// SAFETY: the mutex is held for the whole section.
unsafe impl ebbpool_core::Lock for HostLock {
    #[inline(always)]
    fn with<R>(&self, section: impl FnOnce() -> R) -> R {
        let _held = self.mutex.try_lock().unwrap_or_else(|| self.back_off());
        self.holds.store(self.holds.load(Relaxed).wrapping_add(1), Relaxed);
        section()
    }
}
