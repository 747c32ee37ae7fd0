//! What a full pool does with a task.

use super::{Attempt, Extension, Guard, Refusal, Request, Role, WhenFull};
use crate::{
    port::{Parker, ThreadSpawner},
    raw::closure::Submission,
    types::{
        config::Policy,
        context::Frame,
        error::{JoinError, RejectError, RejectReason},
        event::Event,
        outcomes::Admission,
        time::{Instant, nanos},
    },
};

/// What came of it. With `None`, the submitter is to try again.
type Rejection = Result<Option<Admission>, Refusal>;

const SATURATED: Rejection = Err(Refusal::Because(RejectReason::Saturated));

/// As the JDK's `RejectedExecutionHandler`.
pub(crate) type Handler<Q> =
    fn(&mut Guard<'_, Q>, &mut Submission<'_, Q>, &Request<'_, Q>, &mut Attempt) -> Rejection;

impl<Q: Extension> WhenFull<Q> {
    /// As `Policy::Block`, until this time.
    #[inline]
    pub(crate) fn wait_until(end: Instant) -> Self {
        Self::Wait(end, |pool, task, request, attempt| pool.block(task, request, attempt))
    }
}

impl<Q: Extension> Guard<'_, Q> {
    #[inline(never)]
    pub(super) fn reject(
        &mut self,
        task: &mut Submission<'_, Q>,
        request: &Request<'_, Q>,
        attempt: &mut Attempt,
    ) -> Rejection {
        let handler = match request.when_full {
            WhenFull::ApplyPolicy => self.policy,
            WhenFull::Wait(_, block) => Some(block),
            WhenFull::Exceed if Q::exceed(self, task, request) => {
                return Ok(Some(Admission::Accepted));
            }
            WhenFull::Exceed | WhenFull::Refuse => None,
        };
        handler.map_or(SATURATED, |handler| handler(self, task, request, attempt))
    }

    #[inline(always)]
    pub(super) fn handler(policy: Policy) -> Option<Handler<Q>> {
        Some(match policy {
            Policy::Abort => return None,
            Policy::Custom => |_, _, _, _| Err(Refusal::Offer),
            Policy::CallerRuns => |pool, task, request, attempt| {
                if Q::may_run_on_caller(&request.options) {
                    pool.run_on_caller(task, request)
                } else {
                    pool.block(task, request, attempt)
                }
            },
            Policy::Block | Policy::BlockFor(_) => {
                |pool, task, request, attempt| pool.block(task, request, attempt)
            }
            Policy::Discard => |pool, task, _, _| pool.discard_submission(task),
            Policy::DiscardOldest => |pool, task, request, attempt| {
                if attempt.has_displaced || !pool.displace(request) {
                    return pool.discard_submission(task);
                }
                attempt.has_displaced = true;
                Ok(None)
            },
        })
    }

    /// Drops the oldest job, and says whether there was one. Its slot is kept for the caller meanwhile.
    fn displace(&mut self, request: &Request<'_, Q>) -> bool {
        let Some(oldest) = self.store.displace(&request.options) else { return false };
        self.totals.rejected += 1;
        self.reserved += 1;
        self.write_off(&oldest);
        self.emit(Event::Displaced);
        self.discard(oldest, JoinError::DISCARDED);
        self.reserved -= 1;
        true
    }

    fn discard_submission(&mut self, task: &mut Submission<'_, Q>) -> Rejection {
        self.totals.rejected += 1;
        self.emit(Event::Discarded);
        match task.take_job() {
            Some(job) => self.discard(job, JoinError::DISCARDED),
            None => _ = self.call_user(|| task.consume(None)),
        }
        Ok(Some(Admission::Discarded))
    }

    fn block(
        &mut self,
        task: &mut Submission<'_, Q>,
        request: &Request<'_, Q>,
        attempt: &mut Attempt,
    ) -> Rejection {
        // A worker that waited for room could be the only one able to make any.
        if self.platform().current_worker().is_some() || request.insists && !self.can_run_jobs() {
            return match Q::exceed(self, task, request) {
                true => Ok(Some(Admission::Accepted)),
                false => self.run_on_caller(task, request),
            };
        }
        let now = self.platform().now();
        let is_first_wait = attempt.blocked.is_none();
        self.blocked = self.blocked.wrapping_add(1);
        let (since, turn) = *attempt.blocked.get_or_insert((now, self.blocked));
        let until = match (request.when_full, self.settings.policy) {
            (WhenFull::Wait(end, _), _) => end,
            (_, Policy::BlockFor(limit)) => {
                since.surely_after(nanos(limit), self.platform().resolution())
            }
            _ => Instant::NEVER,
        };
        if now >= until {
            // If this submitter was woken for a slot and did not use it, wake the next waiter.
            self.pass_on();
            return SATURATED;
        }
        // A start that failed may succeed after the wait.
        attempt.may_grow = true;
        Ok(Q::wait_for_room(self, task, request, Wait { until, turn, is_first: is_first_wait }))
    }

    /// Runs the task with no hooks or counters. Its panic goes to its handle, or else to the caller.
    fn run_on_caller(
        &mut self,
        task: &mut Submission<'_, Q>,
        request: &Request<'_, Q>,
    ) -> Rejection {
        // Each of these runs is on top of the last, on one stack.
        if self.roles(Role::RunningAsCaller) >= if Q::GROWS { 32 } else { 4 } {
            return SATURATED;
        }
        let frame = Frame::in_pool(self.executor(), Q::expiry(&request.options));
        self.in_role(Role::RunningAsCaller, |pool| match task.take_job() {
            Some(job) => pool.run_unhooked(job, frame),
            None => pool.unlocked(|| task.consume((!frame.has_expired()).then_some(&frame))),
        });
        Ok(Some(Admission::RanOnCaller))
    }

    /// Counts a refusal, and describes the pool as it is at this moment.
    #[inline(never)]
    pub(crate) fn refuse(&mut self, reason: RejectReason) -> RejectError {
        self.totals.rejected += 1;
        let error = self.describe(reason);
        if !self.is_interrupt() {
            self.emit(Event::Refused(reason));
        }
        error
    }

    pub(crate) fn describe(&self, reason: RejectReason) -> RejectError {
        RejectError {
            reason,
            pool: self.pool_name(),
            is_timer: false,
            is_lane_full: false,
            size: self.ctl().workers(),
            max_size: self.settings.max_size,
            waiting: self.store.load().saturating_sub(self.coming.min(self.store.ready())),
            capacity: self.capacity,
        }
    }
}

/// One wait for room.
#[derive(Clone, Copy)]
pub struct Wait {
    pub(crate) until: Instant,
    /// The submitter's number among those who have waited. It wraps.
    pub(crate) turn: usize,
    pub is_first: bool,
}
