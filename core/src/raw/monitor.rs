//! A monitor: state behind a lock, with lists on which a thread sleeps as on a condition variable.
//!
//! 1. A [`Guard`] holds the lock, except inside [`Guard::unlocked`], which borrows it whole and takes
//!    the lock again even when it unwinds. The state and the lists are reached only through a guard.
//! 2. Whoever lists a node takes it off again, under the lock, before the node goes: also on a panic.
//!    A future's node is pinned and borrows the monitor, so if it is forgotten it is never freed.
#![allow(unsafe_code, reason = "shares the state between threads")]

use core::{
    cell::{Cell, UnsafeCell},
    iter,
    marker::PhantomPinned,
    mem,
    ops::{Deref, DerefMut},
    pin::Pin,
    ptr,
    task::Waker,
};

use super::{
    job::Flavor,
    lock::Exclusive,
    waiters::{Interest, LISTS, List, Node, Ring, WakerCell},
};
use crate::{
    port::{Alarm, Held, InterruptParker, Lock, ParkReason, Parker, Platform},
    shim::{AtomicBool, CachePadded, broken, const_unless_loom},
};

/// Names what the monitor of one flavor of pool holds.
pub trait Guarded: Flavor {
    /// What may be read without the lock.
    type Open: Sync;
    type State: Send;
}

pub(crate) type Sleeper<Q> = <<Q as Flavor>::Platform as Parker>::Sleeper;
type Wakeups<Q> = <<Q as Flavor>::Platform as Parker>::Wakeups;
pub(crate) type LockOf<Q> = <<Q as Flavor>::Platform as Platform>::Lock;

#[repr(C)]
pub struct Monitor<Q: Guarded> {
    pub(crate) open: Q::Open,
    pub(crate) platform: Q::Platform,
    inside: CachePadded<Inside<Q>>,
}

/// The lock comes first, to share a cache line with the busiest fields.
#[repr(C)]
struct Inside<Q: Guarded> {
    lock: LockOf<Q>,
    lists: [Ring<Sleeper<Q>>; LISTS],
    state: UnsafeCell<Q::State>,
}

// SAFETY: rule 1.
unsafe impl<Q: Guarded> Sync for Monitor<Q> {}
// SAFETY: the lists own nothing, and the rest is `Send`.
unsafe impl<Q: Guarded<Open: Send>> Send for Monitor<Q> {}

impl<Q: Guarded> Monitor<Q> {
    const_unless_loom! {
        pub(crate) fn new(platform: Q::Platform, lock: LockOf<Q>, open: Q::Open, state: Q::State) -> Self {
            let lists = [const { Ring::new() }; LISTS];
            let inside = CachePadded(Inside { lock, lists, state: UnsafeCell::new(state) });
            Self { open, platform, inside }
        }
    }

    #[inline(always)]
    pub(crate) fn lock(&self) -> Guard<'_, Q> {
        let token = self.inside.0.lock.acquire();
        Guard { monitor: self, token, wakeups: Default::default(), is_interrupt: false }
    }

    /// One critical section, in an interrupt. It must not free the lock meanwhile.
    #[inline(always)]
    pub(crate) fn in_interrupt<R>(&self, section: impl FnOnce(&mut Guard<'_, Q>) -> R) -> R
    where
        Q::Platform: InterruptParker,
    {
        let mut guard = self.lock();
        guard.is_interrupt = true;
        let answer = section(&mut guard);
        let (mut guard, platform) = (mem::ManuallyDrop::new(guard), &self.platform);
        // SAFETY: the guard holds the lock, and is not used again.
        platform.flush_from_interrupt(unsafe { guard.release() });
        answer
    }

    /// Runs `section` with the right to change shared words. The caller must not hold the lock.
    #[inline]
    pub(crate) fn exclusively<R>(&self, section: impl FnOnce(Exclusive<'_>) -> R) -> R {
        Exclusive::with(&self.inside.0.lock, section)
    }

    /// Tells pools apart, since one that is in use never moves.
    #[inline]
    pub(crate) fn address(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    #[inline]
    fn list(&self, list: List) -> &Ring<Sleeper<Q>> {
        &self.inside.0.lists[list as usize]
    }
}

/// The state, while the lock is held.
pub struct Guard<'a, Q: Guarded> {
    monitor: &'a Monitor<Q>,
    token: <LockOf<Q> as Lock>::Token,
    /// `release` leaves it empty, so there is never anything to drop.
    wakeups: mem::ManuallyDrop<Wakeups<Q>>,
    is_interrupt: bool,
}

impl<Q: Guarded> Deref for Guard<'_, Q> {
    type Target = Q::State;

    #[inline(always)]
    fn deref(&self) -> &Q::State {
        // SAFETY: rule 1.
        unsafe { &*self.monitor.inside.0.state.get() }
    }
}

impl<Q: Guarded> DerefMut for Guard<'_, Q> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Q::State {
        // SAFETY: rule 1.
        unsafe { &mut *self.monitor.inside.0.state.get() }
    }
}

impl<Q: Guarded> Drop for Guard<'_, Q> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: it holds the lock (rule 1), and is not used again.
        self.monitor.platform.flush(unsafe { self.release() });
    }
}

impl<'a, Q: Guarded> Guard<'a, Q> {
    #[inline(always)]
    pub(crate) fn executor(&self) -> &'a Monitor<Q> {
        self.monitor
    }

    #[inline(always)]
    pub(crate) fn platform(&self) -> &'a Q::Platform {
        &self.monitor.platform
    }

    /// An interrupt can neither wait nor start a thread, and runs no user code.
    #[inline(always)]
    pub(crate) fn is_interrupt(&self) -> bool {
        self.is_interrupt
    }

    #[inline(always)]
    pub(crate) fn exclusive(&self) -> Exclusive<'_> {
        // SAFETY: it cannot free the lock while it is borrowed.
        Exclusive::under(unsafe { Held::new() })
    }

    /// # Safety
    ///
    /// The guard must hold the lock, and must not be used until it holds it again.
    #[inline(always)]
    unsafe fn release(&mut self) -> Wakeups<Q> {
        let wakeups = mem::take(&mut *self.wakeups);
        // SAFETY: the caller's promise.
        unsafe { self.monitor.inside.0.lock.release(self.token) };
        wakeups
    }

    /// Runs `code` with the lock free. Anything may have changed afterwards.
    #[inline(always)]
    pub(crate) fn unlocked<R>(&mut self, code: impl FnOnce() -> R) -> R {
        struct Relock<'g, 'a, Q: Guarded>(&'g mut Guard<'a, Q>);

        impl<Q: Guarded> Drop for Relock<'_, '_, Q> {
            #[inline(always)]
            fn drop(&mut self) {
                self.0.token = self.0.monitor.inside.0.lock.acquire();
            }
        }

        debug_assert!(!self.is_interrupt);
        // SAFETY: `Relock` has the guard until it holds the lock again.
        let wakeups = unsafe { self.release() };
        let relock = Relock(self);
        relock.0.monitor.platform.flush(wakeups);
        code()
    }

    /// Runs `code` with `node` listed, and says whether somebody took it off meanwhile.
    #[inline(always)]
    fn listed<R>(
        &mut self,
        list: List,
        node: Option<&Node<Sleeper<Q>>>,
        code: impl FnOnce(&mut Self) -> R,
    ) -> (R, bool) {
        struct Listing<'g, 'a, Q: Guarded> {
            guard: &'g mut Guard<'a, Q>,
            ring: &'a Ring<Sleeper<Q>>,
            node: Option<&'g Node<Sleeper<Q>>>,
        }

        impl<Q: Guarded> Drop for Listing<'_, '_, Q> {
            #[inline(always)]
            fn drop(&mut self) {
                if let Some(node) = self.node.filter(|node| node.is_listed()) {
                    // SAFETY: this is the ring that it was put in.
                    unsafe { self.ring.remove(node) };
                }
            }
        }

        let ring = self.monitor.list(list);
        if let Some(node) = node {
            // SAFETY: the node is new, and `Listing` takes it off (rule 2).
            unsafe { ring.push(node) };
        }
        let listing = Listing { guard: self, ring, node };
        (code(listing.guard), node.is_some_and(|node| !node.is_listed()))
    }

    /// Frees the lock and sleeps until it is notified or the alarm rings, or for no reason. Says whether
    /// it was notified.
    #[inline(always)]
    pub(crate) fn wait_with(
        &mut self,
        me: &Sleeper<Q>,
        list: List,
        interest: Interest,
        until: Option<&Alarm>,
    ) -> bool {
        let reason = match list {
            List::Idle => ParkReason::Idle,
            List::Room => ParkReason::Full,
            List::Helpers => ParkReason::Result,
            List::Marks | List::Flags | List::Futures => broken(),
            _ => ParkReason::Other,
        };
        let platform = self.platform();
        let park = |guard: &mut Self| guard.unlocked(|| platform.park(me, until, reason));
        self.listed(list, Some(&Node::new(interest, me)), park).1
    }

    /// Runs `code`, with `interest` among the marks meanwhile.
    pub(crate) fn marked<R>(&mut self, interest: Interest, code: impl FnOnce(&mut Self) -> R) -> R {
        self.listed(List::Marks, Some(&Node::new(interest, ptr::null())), code).0
    }

    /// Runs `code`, while whoever has the lock can find `flag` under `interest`, if there is one.
    #[inline(always)]
    pub(crate) fn flagged<R>(
        &mut self,
        interest: Option<Interest>,
        flag: &AtomicBool,
        code: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let node = interest.map(|interest| Node::new(interest, ptr::from_ref(flag).cast()));
        self.listed(List::Flags, node.as_ref(), code).0
    }

    /// Oldest first.
    pub(crate) fn flags(&self) -> impl Iterator<Item = (Interest, &AtomicBool)> + Clone {
        let ring = self.monitor.list(List::Flags);
        let nodes = iter::successors(ring.oldest(), |node| ring.after(node));
        // SAFETY: each node of this list points to a flag, which is borrowed while it is listed (rule 2).
        nodes.map(|node| (node.interest, unsafe { &*node.target.get().cast() }))
    }

    #[inline(always)]
    pub(crate) fn has_waiters(&self, list: List) -> bool {
        self.monitor.list(list).oldest().is_some()
    }

    /// Oldest first.
    pub(crate) fn waiters(&self, list: List) -> impl Iterator<Item = Interest> + Clone {
        let ring = self.monitor.list(list);
        iter::successors(ring.oldest(), |node| ring.after(node)).map(|node| node.interest)
    }

    /// Wakes the thread that has waited least long, and says whether there was one.
    #[inline(always)]
    pub(crate) fn notify_newest(&mut self, list: List) -> bool {
        let Some(node) = self.monitor.list(list).newest() else {
            return false;
        };
        self.unpark(list, node);
        true
    }

    /// Wakes at most `most` threads that are wanted, oldest first, and says how many that was.
    #[inline(never)]
    pub(crate) fn notify(
        &mut self,
        list: List,
        most: usize,
        is_wanted: &dyn Fn(&Interest) -> bool,
    ) -> usize {
        let ring = self.monitor.list(list);
        let (mut next, mut woken) = (ring.oldest(), 0);
        while let Some(node) = next.filter(|_| woken < most) {
            next = ring.after(node);
            if is_wanted(&node.interest) {
                self.unpark(list, node);
                woken += 1;
            }
        }
        woken
    }

    #[inline(always)]
    fn unpark(&mut self, list: List, node: &Node<Sleeper<Q>>) {
        if matches!(list, List::Marks | List::Flags | List::Futures) {
            broken();
        }
        // SAFETY: the node was found in this list, where each has a sleeper. Its thread cannot leave
        // before the lock is free (rule 2).
        unsafe {
            self.monitor.list(list).remove(node);
            self.monitor.platform.unpark(&*node.target.get(), &mut self.wakeups, Held::new());
        }
    }

    /// Takes the oldest future with this topic off the list.
    pub(crate) fn take_waker(&mut self, topic: usize) -> Option<Waker> {
        let ring = self.monitor.list(List::Futures);
        let mut nodes = iter::successors(ring.oldest(), |node| ring.after(node));
        let node = nodes.find(|node| node.interest.topic == topic)?;
        // SAFETY: the node is in this ring, where each points to the cell beside it.
        unsafe {
            ring.remove(node);
            (*node.target.get().cast::<WakerCell>()).take()
        }
    }
}

/// A future's node in the list of futures.
pub(crate) struct FutureNode<'a, Q: Guarded> {
    monitor: &'a Monitor<Q>,
    node: Node<Sleeper<Q>>,
    waker: WakerCell,
    /// Only the future itself uses it.
    was_listed: Cell<bool>,
    _pinned: PhantomPinned,
}

// SAFETY: other threads reach the cells only under the lock.
unsafe impl<Q: Guarded> Send for FutureNode<'_, Q> {}

impl<'a, Q: Guarded> FutureNode<'a, Q> {
    pub(crate) fn new(monitor: &'a Monitor<Q>, topic: usize) -> Self {
        let node = Node::new(Interest::about(topic), ptr::null());
        Self {
            monitor,
            node,
            waker: Cell::new(None),
            was_listed: Cell::new(false),
            _pinned: PhantomPinned,
        }
    }

    /// Lists the future. It gives back the waker before, to drop once the lock is free.
    pub(crate) fn register(
        self: Pin<&mut Self>,
        guard: &Guard<'_, Q>,
        waker: Waker,
    ) -> Option<Waker> {
        assert!(ptr::eq(self.monitor, guard.monitor));
        if !self.node.is_listed() {
            self.node.target.set(ptr::from_ref(&self.waker).cast());
            self.was_listed.set(true);
            // SAFETY: it is pinned, and its destructor takes it off (rule 2).
            unsafe { self.monitor.list(List::Futures).push(&self.node) };
        }
        self.waker.replace(Some(waker))
    }
}

impl<Q: Guarded> Drop for FutureNode<'_, Q> {
    fn drop(&mut self) {
        if self.was_listed.get() {
            let fuse = AbortOnUnwind("a waiter cannot unwind while it is listed");
            let _guard = self.monitor.lock();
            if self.node.is_listed() {
                // SAFETY: this is the ring that it was put in.
                unsafe { self.monitor.list(List::Futures).remove(&self.node) };
            }
            mem::forget(fuse);
        }
    }
}

/// Dropping it during a panic is a second panic, which aborts.
pub(crate) struct AbortOnUnwind(pub(crate) &'static str);

impl Drop for AbortOnUnwind {
    fn drop(&mut self) {
        crate::shim::panic_with(self.0);
    }
}
