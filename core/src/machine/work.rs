//! A worker's life: arriving, taking jobs, resting and retiring.

use super::{Machine, Phase, Reading};
use crate::{
    error::JoinError,
    extras::Extras,
    meta::{Class, Place},
    port::{Platform, WorkerId},
    raw::{job::Job, lock::Guard},
    time::{Instant, nanos},
    usage,
};

/// What a worker is to do.
pub(crate) enum Next {
    /// Run it, then call [`Machine::next`].
    Run(Job),
    /// Sleep until woken, or until [`Turn::wakes_at`]. Then call [`Machine::look`].
    Sleep,
    /// Call `look` before sleeping: user code after this hold may take the wake-up token.
    LookAgain,
    /// Move the due timers to the queue, then call `look`.
    FireTimers,
    /// Run the stop hook, then call [`Machine::depart`].
    Retire,
}

impl Next {
    /// For a worker that has run user code since it was told this, which may have used up a wake-up.
    #[inline]
    pub(crate) fn after_user_code(self) -> Self {
        if let Self::Sleep = self { Self::LookAgain } else { self }
    }
}

/// What a worker and the machine tell each other, from one hold to the next.
pub(crate) struct Turn {
    pub(crate) id: WorkerId,
    /// Whether the job runs inside another that waits for it.
    pub(crate) is_nested: bool,
    /// Whether the next two are set.
    pub(crate) is_timed: bool,
    pub(crate) started: Reading,
    pub(crate) waited_nanos: u64,
    pub(crate) wakes_at: Instant,
    /// Whether the machine started the nested job, and so must be told of its end.
    pub(crate) must_report: bool,
    /// The name to put back then.
    outer_name: Option<&'static str>,
}

impl Turn {
    #[inline]
    pub(crate) fn new(id: WorkerId, is_nested: bool) -> Self {
        Self {
            id,
            is_nested,
            is_timed: false,
            started: Reading::NONE,
            waited_nanos: 0,
            wakes_at: Instant::NEVER,
            must_report: false,
            outer_name: None,
        }
    }
}

/// What became of a job that a worker took.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fate {
    Returned,
    Panicked,
    Expired,
    /// Its scope was cancelled just as it was taken.
    Cancelled,
}

impl Fate {
    #[inline]
    pub(crate) fn of<T>(outcome: &Result<T, JoinError>) -> Self {
        match outcome {
            Ok(_) => Self::Returned,
            Err(error) if error.is_panic() => Self::Panicked,
            Err(error) if error.is_expired() => Self::Expired,
            Err(_) => Self::Cancelled,
        }
    }
}

impl<K: Platform> Machine<K> {
    /// Records how to wake a slot's thread, and says whether the slot has a live worker yet.
    pub(crate) fn arrive(&mut self, id: WorkerId, thread: &mut Option<K::Thread>) -> bool {
        let worker = &mut self.workers[id];
        if worker.thread.is_none() {
            worker.thread = thread.take();
        }
        matches!(worker.phase, Phase::Idle | Phase::Busy)
    }

    /// For a worker that has just started or woken, for whatever reason. A job that was handed over does
    /// not wait for timers to be fired.
    #[inline(always)]
    pub(crate) fn look(
        &mut self,
        turn: &mut Turn,
        has_fired: bool,
        guard: &mut Guard<'_, K>,
    ) -> Next {
        match self.workers[turn.id].mailbox.take() {
            Some(job) => Next::Run(self.begin(job, turn, guard)),
            None if self.timer_is_due(guard) && !has_fired => Next::FireTimers,
            None => self.rest(turn, guard),
        }
    }

    /// Counts the end of a job that a worker took.
    #[inline]
    pub(crate) fn count(&mut self, fate: Fate) {
        match fate {
            Fate::Returned => self.completed += 1,
            Fate::Panicked => {
                self.completed += 1;
                self.totals.panicked += 1;
            }
            Fate::Expired => self.totals.expired += 1,
            Fate::Cancelled => self.totals.cancelled += 1,
        }
    }

    /// For a worker that has ended a job, which had these `extras`.
    #[inline]
    pub(crate) fn next(
        &mut self,
        turn: &mut Turn,
        extras: &Extras,
        guard: &mut Guard<'_, K>,
    ) -> Next {
        // The next job of its lane joins the queue first, so that this worker can take it.
        let has_left_lanes = self.leave_lanes(extras, u8::MAX, guard);
        let next = if turn.is_nested {
            if turn.must_report {
                self.workers[turn.id].name = turn.outer_name;
            }
            Next::LookAgain
        } else {
            self.take_or_rest(turn, guard)
        };
        if has_left_lanes {
            self.find_workers_for_lanes(guard);
        }
        next
    }

    #[inline]
    fn take_or_rest(&mut self, turn: &mut Turn, guard: &mut Guard<'_, K>) -> Next {
        if (self.ctl.is_running_within(self.settings.max_size) || self.may_take_more())
            && let Some(job) = self.take(turn.id, guard)
        {
            self.note_room(guard);
            return Next::Run(self.begin(job, turn, guard));
        }
        self.go_idle(turn, guard)
    }

    fn go_idle(&mut self, turn: &mut Turn, guard: &mut Guard<'_, K>) -> Next {
        self.measure(turn, None, guard);
        self.workers.push_idle(turn.id);
        self.note_room(guard);
        self.rest(turn, guard)
    }

    #[inline]
    fn take(&mut self, id: WorkerId, guard: &mut Guard<'_, K>) -> Option<Job> {
        if self.buffering.is_open()
            && let Some(job) = self.take_buffered(id, guard)
        {
            return Some(job);
        }
        let job = self.queue.pop(&mut self.memory)?;
        if cfg!(feature = "std") && job.meta().class == Class::Batch {
            self.refill_buffer(id, guard);
        }
        Some(job)
    }

    /// A job is about to run on a worker.
    #[inline]
    pub(super) fn begin(&mut self, mut job: Job, turn: &mut Turn, guard: &mut Guard<'_, K>) -> Job {
        self.workers[turn.id].name = job.meta().options.name;
        if !job.is_closure() {
            self.begin_tracked(&mut job, turn.id, guard);
        }
        self.measure(turn, Some(&job), guard);
        job
    }

    #[inline(never)]
    fn begin_tracked(&mut self, job: &mut Job, id: WorkerId, guard: &Guard<'_, K>) {
        job.set_place(Place::Running(id));
        job.leave_group_list(guard);
        // A timer that runs once gives up its slot as it starts, so that it can schedule its successor.
        if job.meta().class == Class::Timer {
            self.free_timer_slot(job);
        }
    }

    /// A job is about to run inside the one that waits for it.
    pub(super) fn begin_nested(
        &mut self,
        job: Job,
        turn: &mut Turn,
        guard: &mut Guard<'_, K>,
    ) -> Job {
        let outer_name = self.workers[turn.id].name;
        (turn.must_report, turn.outer_name) = (true, outer_name);
        let job = self.begin(job, turn, guard);
        self.workers[turn.id].name = job.meta().options.name.or(outer_name);
        job
    }

    /// The last live worker is never surplus: the others' starts may fail, and strand the queue.
    pub(super) fn is_above_max(&self) -> bool {
        self.ctl.count() > self.settings.max_size && usage::CHANGES.is_used() && self.live() > 1
    }

    #[inline]
    fn may_take_more(&self) -> bool {
        !self.is_stopped() && !self.is_above_max()
    }

    /// Whether an idle worker would retire, sooner or later, if it had no timer to wait for.
    #[inline]
    pub(super) fn has_surplus(&self) -> bool {
        !self.ctl.is_running_within(self.settings.core_size) || self.settings.allow_core_timeout
    }

    /// For a worker on the idle stack.
    fn rest(&mut self, turn: &mut Turn, guard: &mut Guard<'_, K>) -> Next {
        let is_watcher = self.workers.oldest_idle() == Some(turn.id);
        let due = if is_watcher && self.timers.need_watching() { self.watch(guard) } else { None };
        turn.wakes_at = due.unwrap_or(Instant::NEVER);
        if self.has_surplus() || self.room.owes_futures() || self.has_deferred() {
            return self.rest_or_retire(turn, is_watcher, due.is_some(), guard);
        }
        Next::Sleep
    }

    #[inline(never)]
    fn rest_or_retire(
        &mut self,
        turn: &mut Turn,
        is_watcher: bool,
        has_timer: bool,
        guard: &mut Guard<'_, K>,
    ) -> Next {
        let is_needed =
            has_timer || (is_watcher && self.lanes.has_any_caller() && !self.is_stopped());
        let wakes_at = if self.is_above_max() || !(is_needed || self.ctl.is_running()) {
            return self.retire(turn.id, guard);
        } else if is_needed || !self.has_surplus() {
            turn.wakes_at
        } else {
            let (now, worker) = (guard.now(), &mut self.workers[turn.id]);
            worker.since = worker.since.min(now);
            let expiry = Self::after(worker.since, nanos(self.settings.keep_alive), guard);
            if now >= expiry {
                return self.retire(turn.id, guard);
            }
            expiry
        };
        turn.wakes_at = wakes_at.min(self.remind_futures(guard));
        if self.has_deferred() { Next::LookAgain } else { Next::Sleep }
    }

    fn retire(&mut self, id: WorkerId, guard: &mut Guard<'_, K>) -> Next {
        let was_watcher = self.workers.oldest_idle() == Some(id);
        self.workers.set_phase(id, Phase::Leaving);
        self.set_count(self.ctl.count() - 1);
        if was_watcher {
            self.replace_watcher(guard);
        }
        if self.room.owes_futures() {
            self.notify_all_submitters(guard);
        }
        Next::Retire
    }

    /// For a retired worker that has run its stop hook, unless the pool has put it back to work
    /// meanwhile. Gives back the thread that is no longer the pool's.
    pub(crate) fn depart(&mut self, id: WorkerId) -> Option<K::Thread> {
        if self.workers[id].phase != Phase::Leaving {
            return None;
        }
        self.workers.set_phase(id, if K::RESIDENT { Phase::Vacant } else { Phase::Exiting });
        self.note_departure();
        if K::RESIDENT { None } else { self.workers[id].thread.take() }
    }

    /// Undoes [`arrive`](Self::arrive), so that another thread can take the slot over.
    pub(crate) fn take_thread(&mut self, id: WorkerId) -> Option<K::Thread> {
        self.workers[id].thread.take()
    }

    /// Frees a departed worker's place, unless the pool has used it again meanwhile.
    pub(crate) fn vacate(&mut self, id: WorkerId) {
        if self.workers[id].phase == Phase::Exiting {
            self.workers.set_phase(id, Phase::Vacant);
        }
    }
}
