//! Short cuts for bare closures: those with no handle, name or extras. They halve the cost of each.
//! A short cut is taken only where the full transition would do the same, as the state search checks.

use super::{Machine, Turn};
use crate::{
    port::{Platform, WorkerId},
    raw::{job::Job, lock::Guard, submission::BareClosure},
    time::Instant,
};

impl<K: Platform> Machine<K> {
    /// Whether a new job would go to the idle worker `id`, and call for no other worker.
    #[inline(always)]
    pub(super) fn may_simply_hand_to(&self, id: WorkerId) -> bool {
        self.ctl.is_running()
            && self.ctl.count() >= self.settings.core_size
            && !self.would_leave_timers_unwatched(id)
    }

    /// [`admit`](Self::admit) in fixed storage, if it leaves no deferred action. Otherwise the closure
    /// comes back.
    #[inline(always)]
    pub(crate) fn try_accept_bare<'s>(
        &mut self,
        closure: BareClosure<'s>,
        guard: &mut Guard<'_, K>,
    ) -> Option<BareClosure<'s>> {
        if self.timer_is_due(guard) || self.queue.is_by_priority() {
            return Some(closure);
        }
        let idle = self.workers.newest_idle();
        let has_place = match idle {
            Some(id) => self.may_simply_hand_to(id),
            // Taking the last place can call for a worker for the timers.
            None => {
                self.ctl.is_running()
                    && self.ctl.count() >= self.size_before_queueing
                    && (self.load() + 1 < self.capacity
                        || (self.has_room() && !self.timers.need_watching()))
                    && (K::RESIDENT || self.live() > 0)
            }
        };
        if !has_place {
            return Some(closure);
        }
        let mut job = self.memory.accept_bare(closure);
        self.accepted += 1;
        self.stamp(&mut job, guard);
        match idle {
            Some(id) => self.workers.take_newest_idle(id).hand(job, guard),
            None => self.queue.push_closure(job),
        }
        None
    }

    /// [`next`](Self::next) in fixed storage, after a bare closure that has returned. It gives the next
    /// bare closure, or none if the worker is to sleep. Otherwise `spent` comes back.
    #[inline(always)]
    pub(crate) fn try_next_bare(
        &mut self,
        spent: Job,
        turn: &mut Turn,
        guard: &Guard<'_, K>,
    ) -> Result<Option<Job>, Job> {
        if self.grows()
            || self.timer_is_due(guard)
            || !self.ctl.is_running_within(self.settings.max_size)
            || self.has_deferred()
            || self.room.may_have_waiters()
        {
            return Err(spent);
        }
        let next = self.queue.pop_if_bare();
        let may_sleep =
            || self.queue.len() == 0 && !self.has_surplus() && !self.room.owes_futures();
        if next.is_none() && !(may_sleep() && self.has_only_pending_timers()) {
            return Err(spent);
        }
        self.completed += 1;
        self.memory.free_slot(spent);
        self.measure(turn, next.as_ref(), guard);
        if next.is_none() {
            let is_watcher = self.workers.newest_idle().is_none();
            self.workers.push_idle(turn.id);
            turn.wakes_at =
                is_watcher.then(|| self.watch_pending()).flatten().unwrap_or(Instant::NEVER);
        }
        Ok(next)
    }
}

#[cfg(feature = "alloc")]
impl<K: Platform> Machine<K> {
    /// [`try_accept`](Self::try_accept), for a closure with no name or extras that has to queue.
    #[inline(always)]
    pub(crate) fn try_queue_bare(
        &mut self,
        submission: &mut crate::raw::submission::Submission<'_>,
    ) -> bool {
        let has_to_queue = self.ctl.is_running()
            && self.workers.newest_idle().is_none()
            && !self.grows_before_placing()
            && !self.buffering.is_open();
        let may_queue = has_to_queue && self.has_room() && self.live() > 0 && self.queues_bare();
        if may_queue {
            self.accepted += 1;
            self.queue.push_bare(submission);
            self.note_worker_taken();
        }
        may_queue
    }

    /// [`next`](Self::next), after a closure with no extras. If a bare closure is next, it takes the
    /// place of the one that has run.
    #[inline(always)]
    pub(crate) fn try_take_bare(
        &mut self,
        spent: &mut Job,
        turn: &Turn,
        guard: &mut Guard<'_, K>,
    ) -> bool {
        let is_taken = !(turn.is_nested | turn.is_timed)
            && spent.meta().options.name.is_none()
            && !self.timing
            && self.ctl.is_running_within(self.settings.max_size)
            && !self.buffering.is_open()
            && self.queue.pop_bare_into(spent, &self.memory);
        if is_taken {
            self.note_room(guard);
        }
        is_taken
    }

    #[inline]
    fn queues_bare(&self) -> bool {
        !self.queue.is_by_priority() && !self.timing
    }
}
