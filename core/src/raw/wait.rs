//! Threads and futures that wait for something, listed with no allocation.
//!
//! 1. A [`Waiter`] is pinned while it is listed, and its `Drop` takes it off the list.
//! 2. A waiter that has been listed takes the lock before it goes, so whoever notified it may use it
//!    until the end of that hold.
//! 3. A waiter is listed only in its own pool, so all the nodes there have one type.
//! 4. A forked child follows no link: the waiters' threads are gone, and their stacks may be too.

use core::{
    cell::Cell,
    marker::PhantomPinned,
    pin::Pin,
    ptr::{self, NonNull},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    task::Waker,
};

use super::{
    link::{Link, LinkPtr, Links},
    lock::{Guard, Monitor},
};
use crate::{port::Platform, sync::broken, usage};

/// What a waiter waits for.
#[derive(Clone, Copy, PartialEq)]
pub struct WaitQueue {
    list: u8,
    /// In a list that topics share, which topic it is.
    topic: usize,
}

const FIXED_LISTS: u8 = 7;

/// Topics share a list by their hash. A chip has few threads, and a host may have thousands. Loom
/// needs an order of wake-ups that does not depend on addresses.
const TOPIC_LISTS: usize = if cfg!(all(feature = "std", not(loom))) { 61 } else { 1 };

const LISTS: usize = FIXED_LISTS as usize + TOPIC_LISTS;

impl WaitQueue {
    /// Threads that wait for room, or for a worker's start.
    pub(crate) const ROOM: Self = Self::fixed(0);
    /// Futures that wait for the same. Threads never wait behind them.
    pub(crate) const ROOM_FUTURES: Self = Self::fixed(1);
    /// Threads in their low-watermark wait.
    pub(crate) const LOW_WATERMARK: Self = Self::fixed(2);
    pub(crate) const IDLE: Self = Self::fixed(3);
    pub(crate) const TERMINATION_FUTURES: Self = Self::fixed(4);
    /// Futures that are notified, and whose wakers are still to be called.
    const NOTIFIED_FUTURES: Self = Self::fixed(5);
    const ROLES: u8 = 6;

    pub(crate) const TERMINATION: Self = Self::topic(1);
    /// Submitters that are far over the bound.
    pub(crate) const DRAINED: Self = Self::topic(2);

    /// In the thread factory.
    pub(crate) const SPAWNING: Self = Self::role(1);
    /// In user code that termination waits for.
    pub(crate) const ENDING: Self = Self::role(2);
    pub(crate) const RUNNING_ON_CALLER: Self = Self::role(3);

    const fn fixed(list: u8) -> Self {
        Self { list, topic: 0 }
    }

    const fn topic(topic: usize) -> Self {
        #[allow(clippy::modulo_one, reason = "only in some builds")]
        Self { list: FIXED_LISTS + (topic % TOPIC_LISTS) as u8, topic }
    }

    /// News of one task, scope or the like. Only its address is used, so it may go at any time.
    #[inline]
    pub(crate) fn about<T>(subject: &T) -> Self {
        Self::topic(ptr::from_ref(subject).addr())
    }

    /// Not a wait: a thread is listed here to record what it is in the middle of.
    pub(crate) const fn role(role: usize) -> Self {
        Self { list: Self::ROLES, topic: role }
    }
}

pub(super) struct WaitQueues {
    lists: [Links; LISTS],
    arrivals: Cell<u32>,
}

// SAFETY: it is reached only through the pool's guard.
unsafe impl Sync for WaitQueues {}

impl WaitQueues {
    pub(super) const fn new() -> Self {
        Self { lists: [const { Links::new() }; LISTS], arrivals: Cell::new(0) }
    }

    #[inline]
    fn list(&self, list: u8) -> &Links {
        self.lists.get(usize::from(list)).unwrap_or_else(|| broken())
    }
}

/// All but `thread` is used only under the lock.
#[repr(C)]
struct Node<T> {
    link: Link,
    /// The list that it is in.
    list: Cell<Option<u8>>,
    topic: usize,
    priority: i32,
    arrival: Cell<u32>,
    /// `None` for a future.
    thread: Option<T>,
    waker: Cell<Option<Waker>>,
}

// SAFETY: the cells are used only under the lock.
unsafe impl<T: Sync> Sync for Node<T> {}

impl<T> Node<T> {
    fn goes_before(&self, other: &Self) -> bool {
        let is_older = (self.arrival.get().wrapping_sub(other.arrival.get()) as i32) < 0;
        self.priority > other.priority || (self.priority == other.priority && is_older)
    }
}

/// One thread's or future's place in a wait queue.
pub(crate) struct Waiter<'a, K: Platform, T> {
    node: Node<K::Thread>,
    list: u8,
    monitor: &'a Monitor<K, T>,
    /// From `register` until `leave`. Only the owner uses it; it is atomic so that futures are `Send`.
    is_waiting: AtomicBool,
    _pinned: PhantomPinned,
}

impl<'a, K: Platform, T> Waiter<'a, K, T> {
    /// For `thread`, or with none for a future. A higher `priority` is notified first.
    #[inline]
    pub(crate) fn new(
        monitor: &'a Monitor<K, T>,
        WaitQueue { list, topic }: WaitQueue,
        priority: i32,
        thread: Option<K::Thread>,
    ) -> Self {
        let (link, arrival, waker) = (Link::new(), Cell::new(0), Cell::new(None));
        let node = Node { link, list: Cell::new(None), topic, priority, arrival, thread, waker };
        Self { node, list, monitor, is_waiting: AtomicBool::new(false), _pinned: PhantomPinned }
    }

    pub(crate) fn thread(&self) -> &K::Thread {
        self.node.thread.as_ref().unwrap_or_else(|| broken())
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.is_waiting.load(Relaxed)
    }

    /// Whether it has been notified since it last registered.
    pub(crate) fn was_notified(&self, guard: &Guard<'_, K>) -> bool {
        self.check(guard);
        self.is_waiting() && self.node.list.get() != Some(self.list)
    }

    /// Joins the queue. A waiter that was notified but must wait again gets its old place back.
    #[inline(never)]
    pub(crate) fn register(self: Pin<&Self>, guard: &Guard<'_, K>) {
        self.unlink(guard);
        let (queues, me) = (&guard.base.waiters, &self.node);
        if !self.is_waiting() {
            me.arrival.set(queues.arrivals.replace(queues.arrivals.get().wrapping_add(1)));
            self.is_waiting.store(true, Relaxed);
        }
        me.list.set(Some(self.list));
        let Some(list) = guard.waiters(self.list) else { return };
        // SAFETY: members are alive and of this type (rules 1 and 3). Our node is in no list, and
        // stays in place until it is off this one (rule 1).
        unsafe {
            let is_ahead = |link: &LinkPtr| node::<K>(*link).goes_before(me);
            let previous = list.last().filter(is_ahead).or_else(|| {
                let links = core::iter::successors(list.first(), |link| link.as_ref().next());
                links.take_while(is_ahead).last()
            });
            list.insert_after(previous, NonNull::from(me).cast());
        }
    }

    /// Gives back the old waker, which is user code to drop after the lock.
    pub(crate) fn set_waker(&self, waker: Option<Waker>, guard: &Guard<'_, K>) -> Option<Waker> {
        self.check(guard);
        self.node.waker.replace(waker)
    }

    pub(crate) fn leave(&self, guard: &Guard<'_, K>) {
        self.unlink(guard);
        self.is_waiting.store(false, Relaxed);
    }

    #[inline(never)]
    fn unlink(&self, guard: &Guard<'_, K>) {
        self.check(guard);
        if let Some(list) = self.node.list.take().and_then(|list| guard.waiters(list)) {
            list.remove(&self.node.link);
        }
    }

    fn check(&self, guard: &Guard<'_, K>) {
        if !ptr::eq(guard.base, &self.monitor.base) {
            broken();
        }
    }
}

impl<K: Platform, T> Drop for Waiter<'_, K, T> {
    fn drop(&mut self) {
        if self.is_waiting() {
            // A lock that refuses re-entry panics, and this node must not be freed while it is listed.
            let abort = super::AbortOnDrop("a waiter cannot unwind while it is in a queue");
            let ((), wakeups) = self.monitor.with(|_, guard| self.leave(guard));
            core::mem::forget(abort);
            self.monitor.base.platform.flush(wakeups);
        }
    }
}

/// # Safety
///
/// `link` must have been listed in a pool of `K` during this hold of its lock, which `'a` is within.
unsafe fn node<'a, K: Platform>(link: LinkPtr) -> &'a Node<K::Thread> {
    // SAFETY: it is alive (rule 2) and of this type (rule 3).
    unsafe { link.cast().as_ref() }
}

impl<'a, K: Platform> Guard<'a, K> {
    /// The one way to a list's links (rule 4).
    #[inline]
    fn waiters(&self, list: u8) -> Option<&'a Links> {
        (!self.base.platform.is_forked()).then(|| self.base.waiters.list(list))
    }

    /// May be true of a topic that has no waiter.
    #[inline]
    pub(crate) fn has_waiters(&self, queue: WaitQueue) -> bool {
        self.base.waiters.list(queue.list).first().is_some() && usage::WAITERS.is_used()
    }

    #[inline]
    pub(crate) fn notify_all(&mut self, queue: WaitQueue) {
        self.notify(queue, usize::MAX);
    }

    /// Takes the first `most` waiters off the queue. Threads are woken, and futures are set aside
    /// for [`next_waker`](Self::next_waker).
    #[inline]
    pub(crate) fn notify(&mut self, queue: WaitQueue, most: usize) {
        if self.has_waiters(queue) {
            self.notify_list(queue.list, Some(queue.topic), most);
        }
    }

    /// Wakes every thread that waits on a topic, whichever it is.
    pub(crate) fn notify_topics(&mut self) {
        for list in FIXED_LISTS..FIXED_LISTS + TOPIC_LISTS as u8 {
            self.notify_list(list, None, usize::MAX);
        }
    }

    #[inline(never)]
    fn notify_list(&mut self, list: u8, topic: Option<usize>, mut most: usize) {
        let queues = &self.base.waiters;
        let mut next = self.waiters(list).and_then(Links::first);
        while let Some(link) = next.filter(|_| most > 0) {
            // SAFETY: it is listed.
            let node = unsafe { node::<K>(link) };
            next = node.link.next();
            if topic.is_some_and(|topic| topic != node.topic) {
                continue;
            }
            most -= 1;
            queues.list(list).remove(&node.link);
            if let Some(thread) = &node.thread {
                node.list.set(None);
                self.wake(thread);
            } else if usage::FUTURES.is_used() {
                node.list.set(Some(WaitQueue::NOTIFIED_FUTURES.list));
                // SAFETY: it is in no list, and its waiter takes it off this one (rule 1).
                unsafe { queues.list(WaitQueue::NOTIFIED_FUTURES.list).push_back(link) };
            }
        }
    }

    #[inline]
    pub(crate) fn has_futures(&self, queue: WaitQueue) -> bool {
        self.has_waiters(queue) && usage::FUTURES.is_used()
    }

    /// How many notified futures are still to be woken.
    pub(crate) fn notified_futures(&self) -> usize {
        let queue = WaitQueue::NOTIFIED_FUTURES;
        if self.has_futures(queue) { self.nodes(queue.list).count() } else { 0 }
    }

    /// The waker of the next notified future. It is user code, for after the lock.
    pub(crate) fn next_waker(&mut self) -> Option<Waker> {
        let link = self.waiters(WaitQueue::NOTIFIED_FUTURES.list)?.pop_front()?;
        // SAFETY: it was listed until now.
        let node = unsafe { node::<K>(link) };
        node.list.set(None);
        node.waker.take()
    }

    /// How often `role` is recorded: for the calling thread alone, or for all.
    pub(crate) fn count_role(&self, role: WaitQueue, is_caller_only: bool) -> usize {
        let is_counted = |node: &&Node<K::Thread>| {
            node.topic == role.topic
                && (!is_caller_only || node.thread == Some(self.base.platform.current()))
        };
        self.nodes(role.list).filter(is_counted).count()
    }

    /// For callers that change no list meanwhile.
    fn nodes(&self, list: u8) -> impl Iterator<Item = &Node<K::Thread>> {
        // SAFETY: it is listed.
        let node = |link| unsafe { node::<K>(link) };
        let first = self.waiters(list).and_then(Links::first).map(node);
        core::iter::successors(first, move |previous| previous.link.next().map(node))
    }
}
