//! Two short cuts for a stream of bare closures, which halve the cost of each. Each is taken only
//! where the full transition would do the same.

use super::{Machine, Turn};
use crate::{
    port::Platform,
    raw::{job::Job, lock::Guard, submission::Submission},
};

impl<K: Platform> Machine<K> {
    /// [`try_accept`](Self::try_accept), for a closure with no name or extras that has to queue.
    #[inline(always)]
    pub(crate) fn try_queue_bare(&mut self, submission: &mut Submission<'_>) -> bool {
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
            && self.measure.is_none()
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
        !self.queue.is_by_priority() && self.measure.is_none()
    }
}
