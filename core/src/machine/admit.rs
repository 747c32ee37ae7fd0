//! Admission: below core size start a worker, else queue, else grow up to max, else the policy.

use super::{Machine, NewWorker, Phase};
use crate::{
    ctl::State,
    error::{RejectError, RejectReason},
    meta::Class,
    port::{Platform, WorkerId},
    raw::{job::Job, lock::Guard, submission::Submission, wait::WaitQueue},
    time::Instant,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum WhenFull {
    ApplyPolicy,
    Refuse,
    /// As `Policy::Block`.
    Wait,
    /// For a scoped task: goes over the bound, or in fixed storage declines.
    Exceed,
    /// Refuses without counting it, for a caller that has another way.
    #[cfg_attr(not(feature = "alloc"), expect(dead_code))]
    Decline,
}

impl WhenFull {
    /// Whether a refusal is counted and logged.
    pub(crate) fn is_counted(self) -> bool {
        !matches!(self, Self::Exceed | Self::Decline)
    }
}

/// One submission, over all its attempts.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub(crate) when_full: WhenFull,
    /// An interrupt can neither spawn a thread nor wait.
    pub(crate) is_interrupt: bool,
    /// A future holds up nobody while it waits.
    pub(crate) is_future: bool,
    /// From a failed spawn until a wait for room.
    pub(super) has_failed_to_spawn: bool,
    /// It has displaced a job, whose place is kept for it.
    pub(super) has_displaced: bool,
    /// The submitter, if it is a worker and so must not wait for room.
    pub(crate) worker: Option<WorkerId>,
    /// The worker that it has just tried to spawn, and whether that started.
    pub(crate) spawned: Option<(WorkerId, bool)>,
    /// When it first had to wait for room, or `NEVER`.
    pub(super) blocked_since: Instant,
    /// When it stops waiting for room, whatever the policy.
    pub(crate) gives_up: Instant,
}

impl Request {
    /// For a submitter that can neither spawn a thread nor wait, such as an interrupt.
    pub(crate) const AT_ONCE: Self = Self { is_interrupt: true, ..Self::new(WhenFull::Refuse) };

    #[inline]
    pub(crate) const fn new(when_full: WhenFull) -> Self {
        Self {
            when_full,
            is_interrupt: false,
            is_future: false,
            has_failed_to_spawn: false,
            has_displaced: false,
            worker: None,
            spawned: None,
            blocked_since: Instant::NEVER,
            gives_up: Instant::NEVER,
        }
    }
}

/// What the submitter is to do. A verdict that has a job has taken the closure, as `Accepted` has;
/// one that has `None` has left it in the submission, because it has no handle and no slot.
pub(crate) enum Verdict {
    Accepted,
    /// Accepted far over the bound: [pace](Machine::pace) the submitter.
    Overfull,
    /// Discard this older job. If the closure is not taken yet, it needs that job's slot: ask again.
    Displace(Job),
    /// Spawn this worker's thread, and ask again with the outcome in `Request::spawned`.
    Spawn(WorkerId),
    /// Wait for room, until this time at most, and ask again.
    Wait(Instant),
    /// As `Wait`, for a future, which takes its closure back meanwhile.
    Pending(RejectError),
    RunOnCaller(Option<Job>),
    Discard(Option<Job>),
    /// Its deadline passed while it waited for room.
    Expire(Job),
    /// Offer it to the handler, and then call [`Machine::end_offer`].
    Offer,
    Refused(RejectError),
}

impl Verdict {
    /// For a submission that meets no policy.
    #[inline]
    pub(crate) fn into_result(self) -> Result<(), RejectError> {
        if let Self::Refused(error) = self { Err(error) } else { Ok(()) }
    }
}

impl<K: Platform> Machine<K> {
    /// The common case of [`admit`](Self::admit): takes the task if it needs no new worker or policy.
    #[inline(never)]
    pub(crate) fn try_accept(
        &mut self,
        submission: &mut Submission<'_>,
        guard: &mut Guard<'_, K>,
    ) -> bool {
        let is_usual = self.ctl.is_running()
            && !self.grows_before_placing()
            && !self.buffering.is_open()
            && self.memory.has_cell_for(submission);
        is_usual && self.place(submission, self.lanes.are_free(&submission.extras), guard)
    }

    pub(crate) fn admit(
        &mut self,
        submission: &mut Submission<'_>,
        request: &mut Request,
        guard: &mut Guard<'_, K>,
    ) -> Verdict {
        self.gather(guard);
        if request.has_displaced {
            self.queue.reserve_place(false);
        }
        // The task stayed with its submitter during the spawn, so a failure has nothing to take back.
        let mut fresh = self.take_spawned(request, guard);
        // If its lane has filled meanwhile, the new worker takes a queued job, which makes room.
        if let Some(id) = fresh.take_if(|_| !self.lanes.are_free(&submission.extras)) {
            self.employ(id, guard);
        }
        let verdict = match self.decide(submission, request, &mut fresh, guard) {
            Some(verdict) => verdict,
            None => self.apply_policy(submission, request, guard),
        };
        if let Some(id) = fresh {
            self.employ(id, guard);
        }
        // It may have left unused the place that it made, or was woken for.
        let has_waited =
            request.blocked_since != Instant::NEVER && !matches!(verdict, Verdict::Wait(_));
        if (core::mem::take(&mut request.has_displaced) || has_waited) && self.has_place() {
            self.note_room(guard);
        }
        request.has_displaced = matches!(verdict, Verdict::Displace(_)) && !submission.is_taken();
        verdict
    }

    /// As [`admit`](Self::admit), for a submitter that spawns no thread and applies no policy.
    #[inline(never)]
    pub(crate) fn admit_at_once(
        &mut self,
        submission: &mut Submission<'_>,
        guard: &mut Guard<'_, K>,
    ) -> Verdict {
        self.gather(guard);
        self.decide(submission, &Request::AT_ONCE, &mut None, guard)
            .unwrap_or_else(|| self.refuse(RejectReason::Saturated, &Request::AT_ONCE))
    }

    /// Gives `None` if the pool is full, so that the policy must decide.
    #[inline]
    fn decide(
        &mut self,
        submission: &mut Submission<'_>,
        request: &Request,
        fresh: &mut Option<WorkerId>,
        guard: &mut Guard<'_, K>,
    ) -> Option<Verdict> {
        if let Some(reason) = self.why_closed().filter(|_| !self.may_extend_scope(request)) {
            return Some(self.refuse(reason, request));
        }
        if !self.memory.has_cell_for(submission) {
            return Some(self.refuse(RejectReason::NoResultSlot, request));
        }
        let may_start = self.lanes.are_free(&submission.extras);
        // A map's reader runs an item that is refused, and would do so outside its lane.
        let must_stay = submission.class == Class::Batch && submission.extras.has_rules();
        let wants_worker = may_start && (fresh.is_some() || self.wants_worker());
        if wants_worker {
            match self.obtain_worker(fresh, request, guard) {
                Some(NewWorker::ToSpawn(id)) => return Some(Verdict::Spawn(id)),
                Some(NewWorker::Ready(id)) => return Some(self.start_with(id, submission, guard)),
                None => {}
            }
        }
        Some(if self.place(submission, may_start, guard) {
            self.open_buffers_for(submission.class);
            Verdict::Accepted
        } else if !K::RESIDENT && self.live() == 0 {
            self.without_worker(request, guard)
        } else if request.has_displaced {
            self.take_on(submission, None, guard);
            Verdict::Accepted
        } else if wants_worker && request.when_full != WhenFull::Exceed && !must_stay {
            self.refuse(RejectReason::SpawnFailed, request)
        } else {
            return None;
        })
    }

    /// Hands the task to an idle worker if it `may_start`, or else queues it for a live one.
    #[inline]
    fn place(
        &mut self,
        submission: &mut Submission<'_>,
        may_start: bool,
        guard: &mut Guard<'_, K>,
    ) -> bool {
        let worker = if may_start { self.workers.pop_idle() } else { None };
        let has_place = worker.is_some() || (self.has_room() && self.live() > 0);
        if has_place {
            self.take_on(submission, worker, guard);
        }
        has_place
    }

    /// The moment of acceptance: the closure becomes a job. It goes to `worker`, which counts as busy,
    /// or else joins the queue whether or not there is room.
    pub(super) fn take_on(
        &mut self,
        submission: &mut Submission<'_>,
        worker: Option<WorkerId>,
        guard: &mut Guard<'_, K>,
    ) {
        self.accepted += 1;
        if worker.is_none() && self.is_bare(submission) {
            self.queue.push_bare(submission);
            return self.note_worker_taken();
        }
        let mut job = self.memory.accept(submission, guard);
        if submission.class == Class::Batch && submission.has_handle() {
            job.join_group_list(guard);
        }
        self.stamp(&mut job, guard);
        if let Some(id) = worker {
            let job = self.enter_free_lanes(job);
            return self.deliver(id, job, guard);
        }
        if let Some(job) = self.enter_lanes(job, guard) {
            self.enqueue(job, guard);
        }
        self.note_worker_taken();
    }

    /// Whether there is nothing to record of it but the closure.
    #[inline]
    fn is_bare(&self, submission: &Submission<'_>) -> bool {
        self.grows()
            && !submission.has_handle()
            && submission.options.name.is_none()
            && submission.extras.is_none()
            && !self.queue.is_by_priority()
            && !self.timing
    }

    /// Makes this the first job of a new worker, ahead of the queue unless that may have one which goes
    /// first: a more urgent one, or an earlier one of its lane.
    fn start_with(
        &mut self,
        id: WorkerId,
        submission: &mut Submission<'_>,
        guard: &mut Guard<'_, K>,
    ) -> Verdict {
        if self.queue.is_by_priority() || submission.extras.has_lane() {
            self.take_on(submission, None, guard);
            self.employ(id, guard);
        } else {
            self.workers.set_phase(id, Phase::Busy);
            self.take_on(submission, Some(id), guard);
        }
        Verdict::Accepted
    }

    pub(super) fn start_worker_with(&mut self, id: WorkerId, job: Job, guard: &mut Guard<'_, K>) {
        if self.queue.is_by_priority() {
            self.enqueue(job, guard);
            self.employ(id, guard);
        } else {
            self.workers.set_phase(id, Phase::Busy);
            self.deliver(id, job, guard);
        }
    }

    /// Gives the worker that the submitter has just started, if it has.
    pub(super) fn take_spawned(
        &mut self,
        request: &mut Request,
        guard: &mut Guard<'_, K>,
    ) -> Option<WorkerId> {
        let (id, has_started) = request.spawned.take().filter(|_| !K::RESIDENT)?;
        self.end_spawn(id, has_started, guard);
        request.has_failed_to_spawn = !has_started;
        has_started.then_some(id)
    }

    /// The fresh worker, or else a new one if this submitter can start it.
    pub(super) fn obtain_worker(
        &mut self,
        fresh: &mut Option<WorkerId>,
        request: &Request,
        guard: &Guard<'_, K>,
    ) -> Option<NewWorker> {
        let may_spawn =
            K::RESIDENT || (!request.has_failed_to_spawn && Self::may_wait(request, guard));
        fresh.take().map(NewWorker::Ready).or_else(|| may_spawn.then(|| self.add_worker()))
    }

    /// A thread factory that submits can neither start another worker nor wait for its own.
    fn may_wait(request: &Request, guard: &Guard<'_, K>) -> bool {
        !request.is_interrupt && guard.count_role(WaitQueue::SPAWNING, true) == 0
    }

    /// No job may rest on a start that can still fail.
    pub(super) fn without_worker(&mut self, request: &Request, guard: &Guard<'_, K>) -> Verdict {
        if self.starting() > 0 && Self::may_wait(request, guard) {
            Verdict::Wait(Instant::NEVER)
        } else {
            self.refuse(RejectReason::SpawnFailed, request)
        }
    }

    pub(super) fn why_closed(&self) -> Option<RejectReason> {
        if !self.ctl.is_running() {
            Some(RejectReason::ShutDown)
        } else {
            (!self.settings.are_set()).then_some(RejectReason::NotStarted)
        }
    }

    /// A pool that is draining lets its busy workers add to the scopes that they are finishing.
    fn may_extend_scope(&self, request: &Request) -> bool {
        self.grows()
            && request.when_full == WhenFull::Exceed
            && self.state() == State::Shutdown
            && request.worker.is_some_and(|id| self.workers[id].phase == Phase::Busy)
    }

    #[inline(never)]
    pub(super) fn refuse(&mut self, reason: RejectReason, request: &Request) -> Verdict {
        self.totals.rejected += u64::from(request.when_full.is_counted());
        Verdict::Refused(self.error(reason))
    }

    /// For a future that has joined the queue of those that wait for room.
    pub(crate) fn note_pending(&mut self) -> RejectError {
        self.note_waiter();
        self.error(RejectReason::Saturated)
    }

    /// Counts a refusal.
    pub(crate) fn reject(&mut self, reason: RejectReason) -> RejectError {
        self.totals.rejected += 1;
        self.error(reason)
    }

    #[inline(never)]
    fn error(&self, reason: RejectReason) -> RejectError {
        RejectError {
            reason,
            pool: self.user.name(),
            is_timer: false,
            is_lane_full: false,
            size: self.ctl.count(),
            max_size: self.settings.max_size,
            waiting: self.load(),
            capacity: self.capacity,
        }
    }
}
