//! The pool's lock on a host.
//!
//! A hold lasts nanoseconds, less than it takes to move a cache line between cores. So a thread that
//! finds the lock taken stays away for a while, and the holder does many tasks at full speed. If the
//! lock is still taken after a few tries, its holder is not running. The waiter then sleeps in the
//! OS, which lets a holder of any priority run.
//!
//! Unlike `std::sync::Mutex`, it unlocks with a plain store, which halves the cost of a hold.
//!
//! Safety rests on `is_locked` alone: only `try_lock` sets it, and only `release` clears it.
#![allow(unsafe_code, reason = "vouches that the lock excludes")]

use std::{
    hint,
    sync::{
        Condvar, Mutex,
        atomic::{
            AtomicBool,
            Ordering::{Acquire, Relaxed, Release, SeqCst},
        },
    },
    thread,
    time::{Duration, Instant},
};

use crate::{fork::Process, mutex::lock};

/// Spins for about one hold. A thread that was just woken often arrives as its waker is leaving.
const SHORT_PAUSE: u32 = 3;
/// Spins for a few microseconds.
const LONG_PAUSE: u32 = 256;
/// After each long pause, since one try could keep missing the gaps between holds.
const TRIES: u32 = 3;
/// Long pauses before a waiter sleeps.
const ROUNDS: u32 = 4;

/// Unlocking has no fence, so it can miss a thread that is just falling asleep. That thread looks
/// again after this long.
const RECHECK: Duration = Duration::from_millis(1);

/// After this long, a forked child concludes that the holder stayed in the parent.
const LIMIT_IN_CHILD: Duration = Duration::from_secs(1);

/// The lock of a pool on OS threads.
#[derive(Debug, Default)]
pub struct HostLock {
    is_locked: AtomicBool,
    has_sleeper: AtomicBool,
    /// Waiters queue here, so that only one of them wakes to recheck.
    waiters: Mutex<()>,
    sleeper: Mutex<()>,
    unlocked: Condvar,
    process: Process,
}

impl HostLock {
    #[inline]
    fn try_lock(&self) -> bool {
        !self.is_locked.swap(true, Acquire)
    }

    #[cold]
    fn lock_contended(&self) {
        let try_after = |spins| {
            (0..spins).for_each(|_| hint::spin_loop());
            self.try_lock()
        };
        let back_off = |round| {
            // The holder may be waiting for this core.
            if round > 0 {
                thread::yield_now();
            }
            try_after(LONG_PAUSE) || (1..TRIES).any(|_| try_after(SHORT_PAUSE))
        };
        while !try_after(SHORT_PAUSE) && !(0..ROUNDS).any(back_off) {
            if self.process.is_forked() {
                return self.lock_in_child();
            }
            self.sleep_while_locked();
        }
    }

    /// It returns without the lock, since leaving the queue can be a system call.
    fn sleep_while_locked(&self) {
        // Neither mutex guards any data, so a poisoned one is as good.
        let _first_in_queue = self.waiters.lock();
        let is_locked = |(): &mut ()| {
            self.has_sleeper.store(true, SeqCst);
            self.is_locked.load(SeqCst)
        };
        while self.is_locked.load(Relaxed) {
            let sleeper = lock(&self.sleeper);
            drop(self.unlocked.wait_timeout_while(sleeper, RECHECK, is_locked));
        }
        self.has_sleeper.store(false, Relaxed);
    }

    /// The parent's threads may have held the mutexes too, so this uses none.
    fn lock_in_child(&self) {
        let start = Instant::now();
        while start.elapsed() < LIMIT_IN_CHILD {
            thread::sleep(RECHECK);
            if self.try_lock() {
                return;
            }
        }
        panic!(
            "this pool was in use when the process forked, so the child cannot use it: \
             build a new pool in the child"
        )
    }

    #[cold]
    fn wake_sleeper(&self) {
        if self.has_sleeper.swap(false, Relaxed) && !self.process.is_forked() {
            self.unlocked.notify_one();
        }
    }
}

// SAFETY: one `try_lock` succeeds for each release, and its acquire pairs with that release.
unsafe impl ebbpool_core::Lock for HostLock {
    type Token = ();

    #[inline]
    fn acquire(&self) {
        if !self.try_lock() {
            self.lock_contended();
        }
    }

    #[inline]
    unsafe fn release(&self, (): ()) {
        self.is_locked.store(false, Release);
        if self.has_sleeper.load(Relaxed) {
            self.wake_sleeper();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use ebbpool_core::Lock;

    use super::*;

    impl HostLock {
        fn with<R>(&self, section: impl FnOnce() -> R) -> R {
            self.acquire();
            let answer = section();
            // SAFETY: it was taken above.
            unsafe { self.release(()) };
            answer
        }
    }

    #[test]
    fn no_update_is_lost_also_when_holders_are_descheduled() {
        let (lock, count) = (HostLock::default(), AtomicUsize::new(0));
        let add = |round: usize| {
            let before = count.load(Relaxed);
            if round.is_multiple_of(1000) {
                thread::sleep(RECHECK);
            }
            count.store(before + 1, Relaxed);
        };
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| (0..5000).for_each(|round| lock.with(|| add(round))));
            }
        });
        assert_eq!(count.into_inner(), 40_000);
    }

    /// Waiters that kept waking could take all of a core from a holder of low priority.
    #[cfg(all(target_os = "linux", not(miri)))]
    #[test]
    fn behind_a_stalled_holder_all_waiters_but_one_stay_asleep() {
        use std::{fs, path::PathBuf, sync::mpsc};

        let switches_if_asleep = |thread: &PathBuf| {
            let status = fs::read_to_string(thread.join("status")).unwrap();
            let switches = status.lines().filter(|line| line.contains("ctxt_switches"));
            status.contains("(sleeping)").then(|| String::from_iter(switches))
        };
        let (lock, (sender, receiver)) = (HostLock::default(), mpsc::channel());
        thread::scope(|scope| {
            lock.acquire();
            for _ in 0..20 {
                scope.spawn(|| {
                    sender.send(fs::canonicalize("/proc/thread-self").unwrap()).unwrap();
                    lock.with(|| ());
                });
            }
            let waiters = Vec::from_iter(receiver.iter().take(20));
            let all_but_one_slept_on = |_| {
                let before = Vec::from_iter(waiters.iter().map(switches_if_asleep));
                thread::sleep(20 * RECHECK);
                let pairs = before.into_iter().zip(waiters.iter().map(switches_if_asleep));
                pairs.filter(|(before, after)| before.is_some() && before == after).count() >= 19
            };
            let slept_on = (0..1000).any(all_but_one_slept_on);
            // SAFETY: it was taken above.
            unsafe { lock.release(()) };
            assert!(slept_on);
        });
    }

    #[test]
    #[should_panic = "build a new pool in the child"]
    fn a_forked_child_panics_on_a_lock_that_the_parent_held() {
        let lock = HostLock { process: Process::parent(), ..HostLock::default() };
        lock.acquire();
        lock.with(|| ());
    }
}
