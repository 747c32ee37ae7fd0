//! Waiting for room, and telling those who wait. `store/waiters.rs` has the line itself.

use core::task::Waker;

use super::{
    cycles::{self, Waited},
    store::{Heap, entry::shrink_if_empty, waiters::Standing},
};
use crate::{
    executor::{ANY, Guard, Request, Wait},
    port::Platform,
    queue::Store,
    raw::{
        closure::Submission,
        job::Job,
        waiters::{Interest, List},
    },
    shim::broken,
    types::{config::Queue, outcomes::Admission, time::Instant},
};

/// Topics in the list for room. A waiter's is its number above these.
const LOW_WATERMARK: usize = 0;
pub(super) const DRAINED: usize = 1;
const WAITERS: usize = 2;

impl<K: Platform> Guard<'_, Heap<K>> {
    pub(super) fn wait_in_line(
        &mut self,
        task: &mut Submission<'_, Heap<K>>,
        request: &Request<'_, Heap<K>>,
        wait: Wait,
    ) -> Option<Admission> {
        if wait.is_first && !K::LOW_WATERMARK_WAIT.is_zero() && self.is_above_low_watermark() {
            let end = self
                .platform()
                .now()
                .plus(K::LOW_WATERMARK_WAIT)
                .min(wait.until)
                .min(request.options.extra.expiry);
            if self.wait_for_low_watermark(end) == Waited::InACycle && self.why_closed().is_none() {
                self.go_over(task, request);
                return Some(Admission::Accepted);
            }
            return None;
        }

        let (policy, waiter) = (self.settings.policy, self.line_up(task, request));
        let is_over = |pool: &Guard<'_, Heap<K>>| {
            !matches!(pool.store.waiters.all[waiter].standing, Standing::InLine(_))
                || pool.settings.policy != policy
        };
        let interest = Interest::about(WAITERS + waiter);
        if cycles::wait(self, wait.until, &|pool, until| {
            pool.wait_until(List::Room, interest, until, &is_over)
        }) == Waited::InACycle
        {
            let since = self.wait_start();
            self.store.admit(waiter, since);
        }
        match self.leave_line(waiter) {
            Ok(admission) => Some(admission),
            Err(job) => {
                if let Some(spent) = task.take_back(job) {
                    self.store.free(spent);
                }
                None
            }
        }
    }

    /// On a priority queue, this wait would let others overtake an urgent submitter.
    fn is_above_low_watermark(&self) -> bool {
        self.store.load() > self.capacity / 2 && !matches!(self.settings.queue, Queue::Priority(_))
    }

    /// Sleeps until the queue is half empty, so that one wake-up refills many slots.
    fn wait_for_low_watermark(&mut self, end: Instant) -> Waited {
        cycles::wait(self, end, &|pool, until| {
            let is_needless = !pool.is_above_low_watermark() || pool.why_closed().is_some();
            let was_notified =
                !is_needless && pool.wait(List::Room, Interest::about(LOW_WATERMARK), until);
            pool.store.is_refilling &= !was_notified;
            is_needless || was_notified
        })
    }

    /// Queues a task that is not accepted yet, and gives its waiter.
    pub(super) fn line_up(
        &mut self,
        task: &mut Submission<'_, Heap<K>>,
        request: &Request<'_, Heap<K>>,
    ) -> usize {
        let job = self.accept(task, &request.options).unwrap_or_else(|| broken());
        self.accepted -= 1;
        let waiter = self.store.line_up(&job);
        self.enqueue(job);
        waiter
    }

    pub(super) fn is_in_line(&mut self, waiter: usize, waker: &mut Option<Waker>) -> bool {
        let waiter = &mut self.store.waiters.all[waiter];
        let is_in_line = matches!(waiter.standing, Standing::InLine(_));
        if is_in_line {
            core::mem::swap(&mut waiter.waker, waker);
        }
        is_in_line
    }

    /// Says what became of a waiter's task, or gives it back if it was not accepted.
    pub(super) fn leave_line(&mut self, waiter: usize) -> Result<Admission, Job<Heap<K>>> {
        self.store.turn_away(waiter);
        let left = self.store.waiters.all.remove(waiter);
        shrink_if_empty(&mut self.store.waiters.all);
        if let Some(waker) = left.waker {
            self.call_user(|| drop(waker));
        }
        match left.standing {
            Standing::Accepted => Ok(Admission::Accepted),
            Standing::Expired => Ok(Admission::Discarded),
            Standing::TurnedAway(job) => {
                self.after_removal();
                Err(job)
            }
            Standing::InLine(_) => broken(),
        }
    }

    /// Accepts a task over the bound.
    pub(super) fn go_over(
        &mut self,
        task: &mut Submission<'_, Heap<K>>,
        request: &Request<'_, Heap<K>>,
    ) {
        let job = self.accept(task, &request.options).unwrap_or_else(|| broken());
        if request.options.extra.has_lane() {
            let entry = self.store.entry_for(&job);
            self.store.entries[entry].is_over = true;
        }
        self.enqueue(job);
        self.pass_on();
    }

    /// Gives out the room that there is, and wakes whoever has something to learn. Says whether it has freed the
    /// lock.
    pub(super) fn announce_room(&mut self) -> bool {
        let capacity = self.capacity.saturating_sub(self.reserved);
        if self.store.waiters.in_line() > 0 && self.store.load() < capacity {
            let since = self.wait_start();
            self.store.admit_line(None, capacity, since);
            self.store.review_lines_if_roomier(capacity);
        }
        while let Some(lane) = self.store.lanes.moved.pop() {
            self.announce_lane(lane, capacity);
        }
        while let Some(topic) = self.store.lanes.idle.pop() {
            self.notify_topic(topic);
        }
        if self.has_waiters(List::Room) {
            // One is enough to refill the queue. The others' waits end by themselves.
            if !self.store.is_refilling && !self.is_above_low_watermark() {
                self.store.is_refilling =
                    self.notify(List::Room, 1, &|waiter| waiter.topic == LOW_WATERMARK) > 0;
            }
            if self.store.ready() == 0 {
                self.end_pauses();
            }
        }

        let mut has_unlocked = false;
        while !self.is_interrupt()
            && let Some(waiter) = self.store.waiters.to_tell.pop()
        {
            match self.store.waiters.all.get_mut(waiter).and_then(|waiter| waiter.waker.take()) {
                Some(waker) => (self.wake(waker), has_unlocked = true).0,
                None => _ = self.notify(List::Room, 1, &|thread| thread.topic == WAITERS + waiter),
            }
        }
        has_unlocked
    }

    fn announce_lane(&mut self, lane: usize, capacity: usize) {
        let Some(has_permit) = self.store.lanes.states.get(lane).map(|state| state.has_permit())
        else {
            return;
        };
        let since = self.wait_start();
        let has_submitter = self.store.admit_line(Some(lane), capacity, since);
        self.store.lanes.states[lane].is_awaited = has_submitter || !has_permit;
        if has_permit {
            self.notices = self.notices.wrapping_add(1);
            self.notify(List::Helpers, usize::MAX, &|helper| {
                helper.also == lane + 1 || helper.also == ANY
            });
        } else if self.has_waiters(List::Helpers) {
            // After a change of the limit, a task that waits for its own lane may be the last in it.
            let holders = self.holders(lane);
            self.notify(List::Helpers, usize::MAX, &|helper| {
                helper.also == lane + 1 && holders.contains(&helper.thread)
            });
        }
    }
}
