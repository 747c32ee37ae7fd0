//! What a full pool does with a task.

use super::{Machine, Request, Verdict, WhenFull};
use crate::{
    config::Policy,
    error::{RejectError, RejectReason},
    port::Platform,
    raw::{job::Job, lock::Guard, submission::Submission, wait::WaitQueue},
    time::{Instant, nanos},
};

/// How many tasks one thread may run inside each other in place of submitting them.
const CALLER_RUNS_DEPTH: usize = 32;
const CALLER_RUNS_DEPTH_IN_FIXED_STORAGE: usize = 4;

impl<K: Platform> Machine<K> {
    pub(super) fn apply_policy(
        &mut self,
        submission: &mut Submission<'_>,
        request: &mut Request,
        guard: &mut Guard<'_, K>,
    ) -> Verdict {
        let policy = match request.when_full {
            WhenFull::ApplyPolicy => self.settings.policy,
            WhenFull::Wait => Policy::Block,
            WhenFull::Exceed if self.grows() => return self.exceed(submission, guard),
            WhenFull::Refuse | WhenFull::Exceed | WhenFull::Decline => Policy::Abort,
        };
        match policy {
            Policy::Abort => self.refuse_as_full(submission, request),
            Policy::CallerRuns if self.lanes.are_free(&submission.extras) => {
                self.run_on_caller(submission, request, guard)
            }
            // Running it would break its lane's limit.
            Policy::CallerRuns | Policy::Block => self.block(submission, request, u64::MAX, guard),
            Policy::BlockFor(limit) => self.block(submission, request, nanos(limit), guard),
            Policy::Custom => {
                self.memory.reserve(submission);
                Verdict::Offer
            }
            Policy::Discard | Policy::DiscardOldest => {
                self.totals.rejected += 1;
                let displaces = matches!(policy, Policy::DiscardOldest);
                match displaces.then(|| self.displace(submission.options.priority, guard)).flatten()
                {
                    Some(oldest) => self.replace(oldest, submission, guard),
                    None => Verdict::Discard(self.detach(submission, guard)),
                }
            }
        }
    }

    fn displace(&mut self, priority: i32, guard: &mut Guard<'_, K>) -> Option<Job> {
        let in_lane = self.displace_from_lanes(priority);
        let mut oldest = in_lane.or_else(|| self.queue.displace(priority, &mut self.memory))?;
        self.write_off(&mut oldest, guard);
        Some(oldest)
    }

    /// One for one, also when a lowered capacity has left the queue over its limit.
    fn replace(
        &mut self,
        oldest: Job,
        submission: &mut Submission<'_>,
        guard: &mut Guard<'_, K>,
    ) -> Verdict {
        if self.grows() || !oldest.is_closure() {
            self.take_on(submission, None, guard);
            self.employ_idle_workers(guard);
        } else {
            self.queue.reserve_place(true);
        }
        Verdict::Displace(oldest)
    }

    fn block(
        &mut self,
        submission: &mut Submission<'_>,
        request: &mut Request,
        limit_nanos: u64,
        guard: &mut Guard<'_, K>,
    ) -> Verdict {
        // A worker that waited for room could be the only one able to make any. So could a caller
        // that has a place in a lane.
        if request.worker.is_some() || (!request.is_future && self.lanes.has_caller(guard)) {
            return if self.grows() {
                self.exceed(submission, guard)
            } else {
                self.run_on_caller(submission, request, guard)
            };
        }
        // After the wait it tries to spawn again, since that may be what it was woken for.
        request.has_failed_to_spawn = false;
        let now = guard.now();
        request.blocked_since = request.blocked_since.min(now);
        let expiry = submission.extras.deadline.get().unwrap_or(Instant::NEVER);
        let end = Self::after(request.blocked_since, limit_nanos, guard).min(request.gives_up);
        if now >= expiry {
            self.accepted += 1;
            self.totals.expired += 1;
            Verdict::Expire(self.memory.accept(submission, guard))
        } else if now >= end {
            self.refuse_as_full(submission, request)
        } else {
            Verdict::Wait(end.min(expiry))
        }
    }

    fn refuse_as_full(&mut self, submission: &Submission<'_>, request: &Request) -> Verdict {
        match self.refuse(RejectReason::Saturated, request) {
            Verdict::Refused(error) if !self.lanes.are_free(&submission.extras) => {
                Verdict::Refused(RejectError { is_lane_full: true, ..error })
            }
            verdict => verdict,
        }
    }

    /// Goes over the bound.
    fn exceed(&mut self, submission: &mut Submission<'_>, guard: &mut Guard<'_, K>) -> Verdict {
        self.take_on(submission, None, guard);
        if self.is_overfull() {
            return Verdict::Overfull;
        }
        self.open_buffers_for(submission.class);
        Verdict::Accepted
    }

    fn run_on_caller(
        &mut self,
        submission: &mut Submission<'_>,
        request: &Request,
        guard: &mut Guard<'_, K>,
    ) -> Verdict {
        let depth =
            if self.grows() { CALLER_RUNS_DEPTH } else { CALLER_RUNS_DEPTH_IN_FIXED_STORAGE };
        if guard.count_role(WaitQueue::RUNNING_ON_CALLER, true) >= depth {
            return self.refuse(RejectReason::Saturated, request);
        }
        Verdict::RunOnCaller(
            self.detach(submission, guard).map(|job| self.enter_lanes_on_caller(job)),
        )
    }

    /// Makes a job of a task that the pool is not taking on. Fixed storage has no slot for a closure.
    pub(crate) fn detach(
        &mut self,
        submission: &mut Submission<'_>,
        guard: &Guard<'_, K>,
    ) -> Option<Job> {
        (submission.has_handle() || self.grows()).then(|| self.memory.accept(submission, guard))
    }

    /// For a task that the rejection handler has left.
    pub(crate) fn end_offer(&mut self, submission: &mut Submission<'_>) -> RejectError {
        self.memory.unreserve(submission);
        self.reject(RejectReason::Saturated)
    }
}
