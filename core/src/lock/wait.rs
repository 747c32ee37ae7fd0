//! Threads and futures that wait for something, listed with no allocation.
//!
//! 1. A [`Waiter`] is pinned while it is listed, and its `Drop` takes it off the list.
//! 2. A waiter that has ever been listed takes the lock before it goes, so whoever took it off the
//!    list may use it until the end of that hold.
//! 3. A [`Threads`] list belongs to one pool, so its waiters all hold that port's `Thread`.
//! 4. The pool keeps a `Thread` only in a waiter or a worker's slot, and its thread takes it out,
//!    under the lock, before it leaves the pool.
#![allow(unsafe_code)]

use core::{marker::PhantomPinned, pin::Pin, ptr::NonNull, task::Waker};

use super::{
    Guarded, Key,
    list::{Link, List},
    with_key,
};
use crate::{
    port::{Lock, Parker},
    sync::{AtomicBool, Ordering},
};

/// Wakes a thread that the pool keeps.
#[inline(always)]
pub(crate) fn unpark<K: Parker>(
    parker: &K,
    thread: &K::Thread,
    wakeups: &mut K::Wakeups,
    _: Key<'_>,
) {
    // SAFETY: the key shows that the lock is held, and the thread is still in the pool (rule 4).
    unsafe { parker.unpark(thread, wakeups) };
}

#[repr(C)]
struct Node<T> {
    link: Link,
    who: T,
}

/// One thread's or future's place in a list.
pub(crate) struct Waiter<'a, L: Lock, T> {
    node: Node<T>,
    list: &'a List,
    lock: &'a L,
    /// From `enlist` until `leave`. Only the owner uses it; it is atomic so that futures are `Send`.
    is_waiting: core::sync::atomic::AtomicBool,
    _pinned: PhantomPinned,
}

impl<'a, L: Lock, T> Waiter<'a, L, T> {
    fn new(list: &'a List, lock: &'a L, who: T) -> Self {
        Self {
            node: Node { link: Link::new(), who },
            list,
            lock,
            is_waiting: false.into(),
            _pinned: PhantomPinned,
        }
    }

    pub(crate) fn who(&self) -> &T {
        &self.node.who
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.is_waiting.load(Ordering::Relaxed)
    }

    /// Whether it was woken through its list since it last enlisted.
    pub(crate) fn was_called(&self, key: Key<'_>) -> bool {
        self.is_waiting() && !self.node.link.is_listed(key)
    }

    /// Joins the list, if it is not on it. One that was called in vain keeps its turn.
    pub(crate) fn enlist(self: Pin<&Self>, key: Key<'_>) {
        if !self.node.link.is_listed(key) {
            let link = NonNull::from(&self.node).cast();
            // SAFETY: it is in no list, and stays in place until it is off this one (rule 1).
            unsafe { self.list.add(link, self.is_waiting(), key) };
            self.is_waiting.store(true, Ordering::Relaxed);
        }
    }

    pub(crate) fn leave(&self, key: Key<'_>) {
        // SAFETY: it is alive, and only ever joins this list.
        unsafe { self.list.remove(NonNull::from(&self.node).cast(), key) };
        self.is_waiting.store(false, Ordering::Relaxed);
    }
}

impl<L: Lock, T> Drop for Waiter<'_, L, T> {
    fn drop(&mut self) {
        if self.is_waiting() {
            with_key(self.lock, |key| self.leave(key));
        }
    }
}

/// Threads that sleep until something happens, longest waiting first.
pub(crate) struct Threads(List);

impl Threads {
    pub(crate) const fn new() -> Self {
        Self(List::new())
    }

    pub(crate) fn waiter<'a, K: Parker, L: Lock>(
        &'a self,
        parker: &K,
        lock: &'a L,
    ) -> Waiter<'a, L, K::Thread> {
        Waiter::new(&self.0, lock, parker.current())
    }

    #[inline]
    pub(crate) fn is_empty(&self, key: Key<'_>) -> bool {
        self.0.first(key).is_none()
    }

    /// Wakes the first `most` waiters, and takes them off the list.
    #[inline(never)]
    pub(crate) fn call<K: Parker>(
        &self,
        most: usize,
        parker: &K,
        wakeups: &mut K::Wakeups,
        key: Key<'_>,
    ) {
        for link in core::iter::from_fn(|| self.0.pop(key)).take(most) {
            // SAFETY: it is alive (rule 2), and of this type (rule 3).
            let node = unsafe { link.cast::<Node<K::Thread>>().as_ref() };
            unpark(parker, &node.who, wakeups, key);
        }
    }
}

/// Where a future leaves its waker.
pub(crate) type WakerSlot = Guarded<Option<Waker>>;

/// Futures that wait until something happens, longest waiting first.
pub(crate) struct Futures(List);

impl Futures {
    pub(crate) const fn new() -> Self {
        Self(List::new())
    }

    pub(crate) fn waiter<'a, L: Lock>(&'a self, lock: &'a L) -> Waiter<'a, L, WakerSlot> {
        Waiter::new(&self.0, lock, Guarded::new(None))
    }

    #[inline]
    pub(crate) fn is_empty(&self, key: Key<'_>) -> bool {
        self.0.first(key).is_none()
    }

    /// Takes the first waiter off the list. Its waker is user code, for after the lock.
    pub(crate) fn call(&self, key: Key<'_>) -> Option<Waker> {
        // SAFETY: it is alive (rule 2), and only `waiter` above adds to this list.
        let node = unsafe { self.0.pop(key)?.cast::<Node<WakerSlot>>().as_ref() };
        node.who.replace(None, key)
    }
}

/// The cancel flag of a task or a scope, and the threads that wait for news of it.
pub(crate) struct Signal {
    is_raised: AtomicBool,
    pub(crate) waiters: Threads,
}

impl Signal {
    pub(crate) fn new() -> Self {
        Self { is_raised: AtomicBool::new(false), waiters: Threads::new() }
    }

    /// Whoever sees the flag also sees what was written before the cancel.
    pub(crate) fn is_raised(&self) -> bool {
        self.is_raised.load(Ordering::Acquire)
    }

    pub(crate) fn raise(&self, _: Key<'_>) {
        self.is_raised.store(true, Ordering::Release);
    }
}
