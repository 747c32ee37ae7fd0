//! Asking the machine to take a task, and carrying out its verdict.

use super::{Admission, Engine, Handle, Pool, PoolHandle, Wait};
use crate::{
    config::Policy,
    context::Context,
    error::{JoinError, RejectError},
    machine::{Machine, Pause, Request, Verdict, WhenFull},
    port::{ParkReason, Platform, Port, ThreadSpawner, WorkerId},
    raw::{
        job::Job,
        lock::Guard,
        submission::{BareClosure, Submission},
        wait::WaitQueue,
    },
    storage::Storage,
    sync::broken,
    time::Instant,
    trace::Event,
};

impl<P: Port> PoolHandle<P> {
    #[inline]
    pub(super) fn admit(
        &self,
        submission: &mut Submission<'_>,
        when_full: WhenFull,
    ) -> Result<Admission, RejectError> {
        self.prepare(submission);
        if P::Storage::LIMITS.grows() && self.engine().try_accept(submission) {
            return Ok(Admission::Accepted);
        }
        self.admit_in_full(submission, when_full)
    }

    /// As [`admit`](Self::admit), compiled for each type of closure, whose size is then a constant.
    #[cfg(feature = "alloc")]
    #[inline(always)]
    pub(super) fn admit_bare(
        &self,
        submission: &mut Submission<'_>,
        when_full: WhenFull,
    ) -> Result<Admission, RejectError> {
        let is_accepted = !self.engine().platform().is_forked()
            && self.engine().lock(
                #[inline(always)]
                |machine, guard| {
                    !machine.timer_is_due(guard)
                        && (machine.try_queue_bare(submission)
                            || machine.try_accept(submission, guard))
                },
            );
        if is_accepted {
            Ok(Admission::Accepted)
        } else {
            self.admit_in_full(submission, when_full)
        }
    }

    #[inline(never)]
    fn admit_in_full(
        &self,
        submission: &mut Submission<'_>,
        when_full: WhenFull,
    ) -> Result<Admission, RejectError> {
        if !P::Platform::RESIDENT {
            return self.admit_by_policy(submission, when_full);
        }
        match self.0.pool().admit_by_policy.get() {
            Some(admit) => admit(self, submission, when_full),
            None => self.engine().admit_at_once(submission).map(|()| Admission::Accepted),
        }
    }

    pub(super) fn admit_by_policy(
        &self,
        submission: &mut Submission<'_>,
        when_full: WhenFull,
    ) -> Result<Admission, RejectError> {
        self.engine()
            .admit(submission, Request::new(when_full))
            .unwrap_or_else(|| self.call_handler(submission))
    }
}

pub(super) type Admit<P> =
    fn(&PoolHandle<P>, &mut Submission<'_>, WhenFull) -> Result<Admission, RejectError>;

impl<P: Port> Pool<P> {
    /// Comes before `policy` is put in force. A pool whose threads are resident needs none of the code
    /// for policies as long as it only aborts.
    #[inline]
    pub(super) fn enable_policy(&self, policy: Option<Policy>) {
        if !matches!(policy, None | Some(Policy::Abort)) || P::Storage::LIMITS.grows() {
            self.admit_by_policy.set(const { &(PoolHandle::admit_by_policy as Admit<P>) });
        }
    }
}

/// One attempt at a submission, under the lock.
pub(super) type Attempt<'a, K> =
    dyn FnMut(&mut Machine<K>, &mut Request, &mut Guard<'_, K>) -> Verdict + 'a;

impl<K: Platform> Engine<K> {
    /// The common case: one hold, and no worker to start or policy to apply.
    #[inline]
    fn try_accept(&self, submission: &mut Submission<'_>) -> bool {
        !self.platform().is_forked()
            && self.lock(|machine, guard| {
                !machine.timer_is_due(guard) && machine.try_accept(submission, guard)
            })
    }

    /// The same for a bare closure in fixed storage, where every call shares one copy of it.
    #[inline(never)]
    pub(super) fn try_accept_bare<'s>(&self, closure: BareClosure<'s>) -> Option<BareClosure<'s>> {
        if self.platform().is_forked() {
            return Some(closure);
        }
        self.hold(|machine, guard| machine.try_accept_bare(closure, guard))
    }

    fn admit_at_once(&self, submission: &mut Submission<'_>) -> Result<(), RejectError> {
        self.fire_due_timers();
        self.lock(|machine, guard| machine.admit_at_once(submission, guard).into_result())
            .inspect_err(|error| self.emit(Event::Refused(error.reason)))
    }

    /// As [`decide`](Self::decide), for a timer or a work item, which needs a worker but no room.
    #[inline]
    pub(super) fn decide_without_room(
        &self,
        mut attempt: impl FnMut(&mut Machine<K>, &mut Request, &mut Guard<'_, K>) -> Verdict,
    ) -> Result<(), RejectError> {
        let mut request = Request::new(WhenFull::Refuse);
        if !K::RESIDENT {
            return self.decide(&mut request, 0, &mut attempt).into_result();
        }
        self.fire_due_timers();
        self.lock(|machine, guard| attempt(machine, &mut request, guard).into_result())
            .inspect_err(|error| self.emit(Event::Refused(error.reason)))
    }

    /// Admission in full. It gives `None` if the task is to be offered to the rejection handler.
    pub(crate) fn admit(
        &self,
        submission: &mut Submission<'_>,
        mut request: Request,
    ) -> Option<Result<Admission, RejectError>> {
        request.worker = self.platform().current_worker();
        let (priority, mut accepted) = (submission.options.priority, Admission::Accepted);
        Some(Ok(loop {
            match self.decide(&mut request, priority, &mut |machine, request, guard| {
                machine.admit(submission, request, guard)
            }) {
                Verdict::Accepted => break accepted,
                Verdict::Overfull => {
                    self.pause(request.worker);
                    break accepted;
                }
                Verdict::Displace(oldest) => {
                    self.emit(Event::Displaced);
                    self.discard(oldest, JoinError::DISCARDED);
                    accepted = Admission::DisplacedOldest;
                    if submission.is_taken() {
                        break accepted;
                    }
                }
                Verdict::Discard(job) => {
                    self.emit(Event::Discarded);
                    match job {
                        Some(job) => self.discard(job, JoinError::DISCARDED),
                        None => drop(self.contain(|| submission.consume(None))),
                    }
                    break Admission::Discarded;
                }
                Verdict::Expire(job) => {
                    self.discard(job, JoinError::EXPIRED);
                    break Admission::Discarded;
                }
                Verdict::RunOnCaller(job) => {
                    self.run_on_caller(job, submission, request.worker.is_some());
                    break Admission::RanOnCaller;
                }
                Verdict::Offer => return None,
                Verdict::Refused(error) => return Some(Err(error)),
                Verdict::Spawn(_) | Verdict::Wait(_) | Verdict::Pending(_) => broken(),
            }
        }))
    }

    /// Repeats `attempt` until its verdict is neither to spawn a worker nor to wait.
    pub(super) fn decide(
        &self,
        request: &mut Request,
        mut priority: i32,
        attempt: &mut Attempt<'_, K>,
    ) -> Verdict {
        if self.platform().is_forked() {
            return Verdict::Refused(RejectError::forked());
        }
        loop {
            let mut verdict = self.lock_after_due_timers(|machine, guard| {
                priority = machine.waiting_priority(priority);
                attempt(machine, request, guard)
            });
            if let Verdict::Wait(until) = verdict {
                verdict = self.wait_for_room(until, request, priority, attempt);
            }
            match verdict {
                Verdict::Spawn(id) => request.spawned = Some((id, self.spawn(id))),
                Verdict::Refused(error) if request.when_full.is_counted() => {
                    return Verdict::Refused(self.announce(error));
                }
                verdict => return verdict,
            }
        }
    }

    #[inline(never)]
    fn wait_for_room(
        &self,
        until: Instant,
        request: &mut Request,
        priority: i32,
        attempt: &mut Attempt<'_, K>,
    ) -> Verdict {
        if !K::LOW_WATERMARK_WAIT.is_zero() {
            self.wait_for_low_watermark(until.min(self.deadline(K::LOW_WATERMARK_WAIT)));
        }
        let mut verdict = Verdict::Wait(until);
        self.wait_as(WaitQueue::ROOM, priority, ParkReason::Full, &mut |machine, guard, _| {
            verdict = attempt(machine, request, guard);
            if let Verdict::Wait(until) = verdict { Some(until) } else { None }
        });
        verdict
    }

    /// Sleeps until the queue is half empty, so that one wake-up refills many slots.
    fn wait_for_low_watermark(&self, end: Instant) {
        self.wait_as(
            WaitQueue::LOW_WATERMARK,
            0,
            ParkReason::Full,
            &mut |machine, guard, was_notified| {
                if was_notified {
                    machine.end_low_watermark_wait();
                }
                (!was_notified && machine.is_above_low_watermark() && guard.now() < end)
                    .then_some(end)
            },
        );
    }

    fn pause(&self, worker: Option<WorkerId>) {
        if cfg!(feature = "alloc") {
            let mut pause = Pause::new(worker.is_some());
            self.wait(WaitQueue::DRAINED, |machine, guard, _| {
                machine.pace(&mut pause, guard).map_or(Wait::Over(()), Wait::Until)
            });
        }
    }

    fn run_on_caller(&self, job: Option<Job>, submission: &mut Submission<'_>, is_on_worker: bool) {
        /// A guard, since the panic of a task with no handle unwinds into its caller.
        struct LeaveLanes<'a, K: Platform>(&'a Engine<K>, crate::extras::Extras);
        impl<K: Platform> Drop for LeaveLanes<'_, K> {
            fn drop(&mut self) {
                if self.1.has_rules() {
                    self.0.lock(|machine, guard| machine.leave_lanes_on_caller(&self.1, guard));
                }
            }
        }
        self.in_role(WaitQueue::RUNNING_ON_CALLER, || match job {
            Some(job) => {
                let _leave = LeaveLanes(self, job.meta().extras.lane_only());
                self.run_uncounted(job, is_on_worker);
            }
            None => Context { is_on_worker, ..Context::undisturbed(self) }
                .enter(|context| submission.consume(Some(context))),
        });
    }
}
