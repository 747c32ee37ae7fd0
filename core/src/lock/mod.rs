//! What the pool's lock guards: the state machine, and cells that lie outside it.
//!
//! 1. A [`Key`] exists only while the lock is held.
//! 2. A [`Guarded`] cell belongs to one pool for life, and is used only with that pool's key.
#![allow(unsafe_code)]

pub(crate) mod list;
pub(crate) mod wait;

use core::{
    cell::{Cell, UnsafeCell},
    marker::PhantomData,
};

use crate::port::Lock;

/// Proof that the pool's lock is held.
#[derive(Clone, Copy)]
pub struct Key<'hold>(PhantomData<*const &'hold ()>);

/// Takes the lock for the sake of [`Guarded`] cells alone.
#[inline]
pub(crate) fn with_key<R>(lock: &impl Lock, section: impl FnOnce(Key<'_>) -> R) -> R {
    lock.with(|| section(Key(PhantomData)))
}

/// A value behind a lock. The lock comes first, to share a cache line with the busiest fields.
#[repr(C)]
pub(crate) struct Locked<L, T> {
    lock: L,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through `with`, by one thread at a time.
unsafe impl<L: Lock + Sync, T: Send> Sync for Locked<L, T> {}

impl<L: Lock, T> Locked<L, T> {
    pub(crate) const fn new(lock: L, value: T) -> Self {
        Self { lock, value: UnsafeCell::new(value) }
    }

    #[inline]
    pub(crate) fn lock(&self) -> &L {
        &self.lock
    }

    #[inline(always)]
    pub(crate) fn with<R>(&self, section: impl FnOnce(&mut T, Key<'_>) -> R) -> R {
        with_key(&self.lock, |key| {
            // SAFETY: `Lock` promises that sections never overlap, even on one thread.
            section(unsafe { &mut *self.value.get() }, key)
        })
    }
}

/// A cell that only the holder of the pool's lock may touch.
pub(crate) struct Guarded<T>(Cell<T>);

// SAFETY: every access needs the key, so they are ordered by the lock (rules 1 and 2).
unsafe impl<T: Send> Sync for Guarded<T> {}

impl<T> Guarded<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(Cell::new(value))
    }

    #[inline]
    pub(crate) fn replace(&self, value: T, _: Key<'_>) -> T {
        self.0.replace(value)
    }
}

impl<T: Copy> Guarded<T> {
    #[inline]
    pub(crate) fn get(&self, _: Key<'_>) -> T {
        self.0.get()
    }

    #[inline]
    pub(crate) fn set(&self, value: T, _: Key<'_>) {
        self.0.set(value);
    }
}
