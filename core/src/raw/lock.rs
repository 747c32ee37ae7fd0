//! The ready locks, and values that a lock guards.
//!
//! 1. An [`Exclusive`] exists only where a read-modify-write is atomic: anywhere on a chip with
//!    compare-and-swap, and otherwise under a pool's lock, which there excludes all others.
//! 2. A [`LockCell`] is open only to whoever set its `is_busy`.
#![allow(unsafe_code, reason = "vouches that locks exclude")]

use core::{cell::UnsafeCell, marker::PhantomData};

use crate::{
    port::{Held, Lock},
    shim::{self, AtomicUsize, Ordering, broken, const_unless_loom},
};

/// A lock for cores that are never preempted, on the `spin` crate. No interrupt may use the pool: it
/// would spin for ever on a holder that it had interrupted.
#[cfg(feature = "spin")]
#[derive(Debug, Default)]
pub struct SpinLock(spin::mutex::SpinMutex<()>);

#[cfg(feature = "spin")]
impl SpinLock {
    /// A lock that nobody holds.
    #[must_use]
    pub const fn new() -> Self {
        Self(spin::mutex::SpinMutex::new(()))
    }
}

// SAFETY: the mutex stays locked from `acquire` to `release`, and does not let its holder in again.
#[cfg(feature = "spin")]
unsafe impl Lock for SpinLock {
    type Token = ();

    #[inline]
    fn acquire(&self) {
        core::mem::forget(self.0.lock());
    }

    #[inline]
    unsafe fn release(&self, (): ()) {
        // SAFETY: the caller holds it.
        unsafe { self.0.force_unlock() };
    }
}

/// The firmware's `critical-section` implementation, as the lock of a port with one core and no
/// kernel. A port that calls the pool from under it gets a panic.
#[cfg(feature = "critical-section")]
#[derive(Debug, Default)]
pub struct CriticalSectionLock {
    /// A critical section lets its holder in again, which the pool cannot allow.
    is_held: core::sync::atomic::AtomicBool,
}

#[cfg(feature = "critical-section")]
impl CriticalSectionLock {
    /// A lock that nobody holds.
    #[must_use]
    pub const fn new() -> Self {
        Self { is_held: core::sync::atomic::AtomicBool::new(false) }
    }
}

// SAFETY: `critical-section` promises the exclusion and the ordering, across all its users.
#[cfg(feature = "critical-section")]
unsafe impl Lock for CriticalSectionLock {
    type Token = critical_section::RestoreState;

    #[inline]
    fn acquire(&self) -> Self::Token {
        // SAFETY: the pool pairs each call with a release, and runs no user code in between.
        let token = unsafe { critical_section::acquire() };
        if self.is_held.load(Ordering::Relaxed) {
            // SAFETY: it pairs with the call above.
            unsafe { critical_section::release(token) };
            panic!("the pool was called under its own lock");
        }
        self.is_held.store(true, Ordering::Relaxed);
        token
    }

    #[inline]
    unsafe fn release(&self, token: Self::Token) {
        self.is_held.store(false, Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe { critical_section::release(token) };
    }
}

/// Runs `section` under `lock`.
#[inline]
pub(crate) fn locked<L: Lock, R>(lock: &L, section: impl FnOnce(Held<'_>) -> R) -> R {
    struct Release<'a, L: Lock>(&'a L, L::Token);

    impl<L: Lock> Drop for Release<'_, L> {
        #[inline]
        fn drop(&mut self) {
            // SAFETY: it was made from this lock's token.
            unsafe { self.0.release(self.1) };
        }
    }

    let _release = Release(lock, lock.acquire());
    // SAFETY: the lock is held until the section has returned.
    section(unsafe { Held::new() })
}

/// The right to change a word that other threads change too (rule 1).
#[derive(Clone, Copy)]
pub(crate) struct Exclusive<'a>(PhantomData<Held<'a>>);

impl<'a> Exclusive<'a> {
    #[inline]
    pub(crate) fn under(_: Held<'a>) -> Self {
        Self(PhantomData)
    }

    /// Runs `section`, under `lock` if the chip needs that.
    #[inline]
    pub(crate) fn with<R>(lock: &impl Lock, section: impl FnOnce(Exclusive<'_>) -> R) -> R {
        if shim::HAS_CAS {
            section(Self(PhantomData))
        } else {
            locked(lock, |held| section(Exclusive::under(held)))
        }
    }

    /// Applies `change`, and returns the value before.
    #[inline]
    pub(crate) fn update(self, word: &AtomicUsize, change: impl Fn(usize) -> usize) -> usize {
        shim::update(word, change)
    }

    /// Adds with wrapping, and returns the value before.
    #[inline]
    pub(crate) fn add(self, word: &AtomicUsize, amount: usize) -> usize {
        shim::add(word, amount)
    }
}

/// A value outside a pool's state that is used under that pool's lock. It checks that for itself.
pub(crate) struct LockCell<T> {
    is_busy: AtomicUsize,
    value: UnsafeCell<T>,
}

// SAFETY: rule 2.
unsafe impl<T: Send> Sync for LockCell<T> {}

impl<T> LockCell<T> {
    const_unless_loom! {
        #[inline]
        pub(crate) fn new(value: T) -> Self {
            Self { is_busy: AtomicUsize::new(0), value: UnsafeCell::new(value) }
        }
    }

    pub(crate) fn with<R>(&self, right: Exclusive<'_>, change: impl FnOnce(&mut T) -> R) -> R {
        if right.update(&self.is_busy, |_| 1) != 0 {
            broken();
        }
        // SAFETY: we have just set the flag (rule 2).
        let answer = change(unsafe { &mut *self.value.get() });
        self.is_busy.store(0, Ordering::Release);
        answer
    }
}

/// A value behind a lock of its own. Its sections must not nest.
#[cfg(feature = "alloc")]
pub(crate) struct Mutex<L, T> {
    lock: L,
    is_open: core::cell::Cell<bool>,
    value: UnsafeCell<T>,
}

// SAFETY: the flag and the value are reached only under the lock.
#[cfg(feature = "alloc")]
unsafe impl<L: Lock + Sync, T: Send> Sync for Mutex<L, T> {}

#[cfg(feature = "alloc")]
impl<L: Lock + Default, T> Mutex<L, T> {
    pub(crate) fn new(value: T) -> Self {
        Self {
            lock: L::default(),
            is_open: core::cell::Cell::new(false),
            value: UnsafeCell::new(value),
        }
    }

    #[inline]
    pub(crate) fn with<R>(&self, section: impl FnOnce(&mut T) -> R) -> R {
        locked(&self.lock, |_| {
            assert!(!self.is_open.replace(true));
            // SAFETY: we hold the lock, and no section further down this stack has the value.
            let answer = section(unsafe { &mut *self.value.get() });
            self.is_open.set(false);
            answer
        })
    }
}
