//! Telling those who wait that there is room, or that the pool is idle.

use core::time::Duration;

use super::Machine;
use crate::{
    port::Platform,
    raw::{lock::Guard, wait::WaitQueue},
    time::{Instant, nanos},
    usage,
};

/// A future that is woken may never be polled, so each free place wakes several.
const FUTURES_PER_PLACE: usize = 8;

/// If a worker stays idle for this long all the same, the rest are woken too.
const FUTURES_PATIENCE: Duration = Duration::from_millis(1);

pub(super) struct Room {
    /// Set whenever anyone begins to wait, so that a task's path checks one flag.
    may_have_waiters: bool,
    /// Whether a submitter is on its way out of its low-watermark wait.
    is_refilling: bool,
    /// Whether futures were left waiting when a place last came free.
    owes_futures: bool,
}

impl Room {
    pub(super) const NEW: Self =
        Self { may_have_waiters: false, is_refilling: false, owes_futures: false };

    #[inline]
    pub(super) fn may_have_waiters(&self) -> bool {
        self.may_have_waiters && usage::WAITERS.is_used()
    }

    #[inline]
    pub(super) fn owes_futures(&self) -> bool {
        self.owes_futures && usage::FUTURES.is_used()
    }
}

impl<K: Platform> Machine<K> {
    /// Whoever joins a wait queue says so, in the same hold.
    #[inline]
    pub(crate) fn note_waiter(&mut self) {
        self.room.may_have_waiters = true;
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.workers.busy == 0 && self.queue.len() + self.lanes.len() == 0
    }

    /// Whether a plain task would be taken with no new worker.
    pub(super) fn has_place(&self) -> bool {
        self.has_room() || self.workers.newest_idle().is_some()
    }

    /// The priority that a submitter waits with.
    pub(crate) fn waiting_priority(&self, priority: i32) -> i32 {
        if self.queue.is_by_priority() { priority } else { 0 }
    }

    /// Whether a blocked submitter may begin with a low-watermark wait. That would let others overtake
    /// an urgent one.
    pub(crate) fn is_above_low_watermark(&self) -> bool {
        self.load() > self.capacity / 2 && !self.queue.is_by_priority()
    }

    pub(crate) fn end_low_watermark_wait(&mut self) {
        self.room.is_refilling = false;
    }

    /// A job has left the queue, or a worker has become free.
    #[inline]
    pub(super) fn note_room(&mut self, guard: &mut Guard<'_, K>) {
        if self.room.may_have_waiters() {
            self.notify_room(guard);
        }
    }

    #[inline(never)]
    fn notify_room(&mut self, guard: &mut Guard<'_, K>) {
        // The first in line may be unable to use an idle worker, because its lane is busy.
        if self.lanes.are_in_use() && self.workers.newest_idle().is_some() {
            self.notify_all_submitters(guard);
        }
        if self.has_place() {
            guard.notify(WaitQueue::ROOM, 1);
            self.notify_futures(FUTURES_PER_PLACE, guard);
        }
        let has_low_watermark =
            !K::LOW_WATERMARK_WAIT.is_zero() && guard.has_waiters(WaitQueue::LOW_WATERMARK);
        // One is enough to refill the queue. The others' waits end by themselves.
        if has_low_watermark && !self.room.is_refilling && !self.is_above_low_watermark() {
            self.room.is_refilling = true;
            guard.notify(WaitQueue::LOW_WATERMARK, 1);
        }
        if self.is_idle() {
            guard.notify_all(WaitQueue::IDLE);
        }
        self.room.may_have_waiters = self.notify_paced(guard)
            || has_low_watermark
            || guard.has_waiters(WaitQueue::ROOM)
            || guard.has_waiters(WaitQueue::IDLE)
            || guard.has_futures(WaitQueue::ROOM_FUTURES);
    }

    /// After a change that may let any of them in, or turn them away.
    #[inline(never)]
    pub(super) fn notify_all_submitters(&mut self, guard: &mut Guard<'_, K>) {
        guard.notify_all(WaitQueue::ROOM);
        if !K::LOW_WATERMARK_WAIT.is_zero() {
            guard.notify_all(WaitQueue::LOW_WATERMARK);
        }
        self.notify_futures(usize::MAX, guard);
    }

    pub(crate) fn notify_futures(&mut self, most: usize, guard: &mut Guard<'_, K>) {
        if guard.has_futures(WaitQueue::ROOM_FUTURES) {
            self.has_deferred = true;
            guard.notify(WaitQueue::ROOM_FUTURES, most);
        }
        self.room.owes_futures = guard.has_futures(WaitQueue::ROOM_FUTURES);
        self.futures_due = Instant::ZERO;
    }

    /// For an idle worker: wakes every future if that is due, or says when it will be.
    pub(super) fn remind_futures(&mut self, guard: &mut Guard<'_, K>) -> Instant {
        if !self.room.owes_futures() {
            return Instant::NEVER;
        }
        let now = guard.now();
        if self.futures_due == Instant::ZERO {
            self.futures_due = now.plus_nanos(nanos(FUTURES_PATIENCE));
        } else if now >= self.futures_due {
            self.notify_futures(usize::MAX, guard);
            return Instant::NEVER;
        }
        self.futures_due
    }
}
