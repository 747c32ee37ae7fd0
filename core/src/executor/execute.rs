//! Admission: below the core size start a worker, else queue, else grow up to the max size, else reject.

use super::{Extension, Guard, Role, reject::Handler, topics};
use crate::{
    ctl::State,
    port::{Parker, ThreadSpawner, WorkerId},
    queue::{Options, Phase},
    raw::{
        closure::Submission,
        job::{Class, Job, Location, TAKES_ROOM},
        waiters::{Interest, List},
    },
    types::{error::RejectReason, outcomes::Admission, time::Instant},
};

/// How a task is submitted.
pub struct Request<'a, Q: Extension> {
    pub(crate) options: Options<'a, Q>,
    pub(crate) when_full: WhenFull<Q>,
    /// The submitter will wait for the task, and run it if the pool cannot. So it may be queued in a pool
    /// that is shut down or has no worker.
    pub(crate) insists: bool,
}

pub(crate) enum WhenFull<Q: Extension> {
    ApplyPolicy,
    Refuse,
    /// See [`wait_until`](Self::wait_until).
    Wait(Instant, Handler<Q>),
    /// Goes over the bound, if the storage can.
    Exceed,
}

impl<Q: Extension> Clone for WhenFull<Q> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Q: Extension> Copy for WhenFull<Q> {}

/// What a submitter has learnt in its earlier rounds.
pub struct Attempt {
    pub(crate) may_grow: bool,
    /// It has displaced a job, and has that one's slot.
    pub(crate) has_displaced: bool,
    /// When it first had to wait for room, and its number among those who have.
    pub(crate) blocked: Option<(Instant, usize)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Refusal {
    Because(RejectReason),
    /// The pool is full, and its policy is the user's handler.
    Offer,
}

impl Refusal {
    pub(crate) fn reason(self) -> RejectReason {
        if let Self::Because(reason) = self { reason } else { RejectReason::Saturated }
    }
}

impl From<RejectReason> for Refusal {
    #[inline]
    fn from(reason: RejectReason) -> Self {
        Self::Because(reason)
    }
}

impl<Q: Extension> Guard<'_, Q> {
    /// Takes `task`, or leaves it with its submitter. Every task that takes room comes in here.
    #[inline(never)]
    pub(crate) fn execute(
        &mut self,
        task: &mut Submission<'_, Q>,
        request: &Request<'_, Q>,
    ) -> Result<Admission, Refusal> {
        let options = &request.options;
        let mut attempt = Attempt { may_grow: true, has_displaced: false, blocked: None };
        loop {
            self.check_open(request)?;
            let is_ready = self.store.would_be_ready(options);
            let has_room = self.has_room(is_ready, options) || attempt.has_displaced;
            let wants_worker =
                self.wants_worker(has_room) && (is_ready || self.ctl().workers() == 0);

            if wants_worker && attempt.may_grow {
                match self.add_worker() {
                    Some(worker) if self.give_first_task(worker, task, request) => break,
                    Some(_) => {}
                    None => attempt.may_grow = false,
                }
            } else if self.lacks_worker() && self.await_start() {
                attempt.may_grow = true;
            } else if self.lacks_worker() && !request.insists {
                return Err(RejectReason::SpawnFailed.into());
            } else if has_room && let Some(job) = self.accept(task, options) {
                self.enqueue(job);
                break;
            } else if wants_worker
                && !matches!(request.when_full, WhenFull::Exceed)
                && !request.insists
            {
                return Err(RejectReason::SpawnFailed.into());
            } else if let Some(admission) = self.reject(task, request, &mut attempt)? {
                return Ok(admission);
            }
        }
        Ok(if attempt.has_displaced { Admission::DisplacedOldest } else { Admission::Accepted })
    }

    #[inline]
    fn check_open(&self, request: &Request<'_, Q>) -> Result<(), RejectReason> {
        match self.why_closed() {
            // After a stop, only a task that must stay in its scope is still queued.
            Some(RejectReason::ShutDown)
                if request.insists
                    && (!self.ending.was_stopped || request.options.class.is_scoped()) =>
            {
                Ok(())
            }
            reason => reason.map_or(Ok(()), Err),
        }
    }

    #[inline]
    pub(crate) fn why_closed(&self) -> Option<RejectReason> {
        if !self.ctl().is_running() {
            Some(RejectReason::ShutDown)
        } else {
            (self.max == 0).then_some(RejectReason::NotStarted)
        }
    }

    /// Whether a job fits. One that a worker is free to take needs no slot.
    #[inline]
    pub(crate) fn has_room(&self, is_ready: bool, options: &Options<'_, Q>) -> bool {
        if is_ready {
            return self.has_slot_or_worker();
        }
        let load = self.store.load() + self.reserved;
        let free = (self.capacity + self.coming.min(self.store.ready())).saturating_sub(load);
        self.store.may_hold(options, free)
    }

    #[inline]
    pub(crate) fn has_slot_or_worker(&self) -> bool {
        self.store.load() + self.reserved < self.capacity + self.coming || self.has_free_worker()
    }

    #[inline]
    pub(crate) fn has_free_worker(&self) -> bool {
        self.has_waiters(List::Idle) || self.backlog() < 0
    }

    /// Whether a new job should start a worker, given whether it fits in the queue.
    #[inline]
    pub(crate) fn wants_worker(&self, fits: bool) -> bool {
        let workers = self.ctl().workers();
        if workers >= self.max {
            return false;
        }
        let is_below_core = workers < self.settings.core_size.max(1);
        match self.has_free_worker() {
            true => is_below_core && !self.settings.grow_first,
            false => is_below_core || self.settings.grow_first || !fits,
        }
    }

    /// Starts one more worker, which is then coming. It frees the lock to start a thread.
    ///
    /// The worker is counted first, or two submitters could both see room for one more.
    #[inline(never)]
    pub(crate) fn add_worker(&mut self) -> Option<WorkerId> {
        let (ctl, is_resident) = (self.ctl(), Q::Platform::RESIDENT);
        // A thread factory that submits must not start threads without end.
        let may_spawn = is_resident || !(self.is_interrupt() || self.has_role(Role::Spawning));
        if !may_spawn || ctl.has_reached(State::Stop) {
            return None;
        }
        let worker = self.choose_seat()?;
        self.set_ctl(ctl.with_workers(ctl.workers() + 1));
        self.ending.has_regrown |= !ctl.is_running();

        if self.seat(worker).phase == Phase::Leaving {
            // Its thread finds this after its stop hook.
            self.guests -= 1;
        } else if !is_resident && !self.spawn(worker) {
            return None;
        }
        self.seat(worker).phase = Phase::Live;
        self.coming += 1;
        self.largest = self.largest.max(self.live());
        self.notify(List::Dormant, 1, &|dormant| dormant.topic == worker.index());
        Some(worker)
    }

    /// A vacant seat, or else that of a worker which is leaving. So the max size also limits what stop
    /// hooks hold.
    fn choose_seat(&mut self) -> Option<WorkerId> {
        let max = self.settings.max_size;
        let find =
            |store: &Q, phase| store.seats().iter().take(max).position(|seat| seat.phase == phase);
        if Q::GROWS && find(&self.store, Phase::Vacant).is_none() && self.store.seats().len() < max
        {
            self.store.add_seat();
        }
        find(&self.store, Phase::Vacant)
            .or_else(|| find(&self.store, Phase::Leaving))
            .map(WorkerId::new)
    }

    /// Starts the thread of a worker that is counted. If that fails, it is counted no longer.
    fn spawn(&mut self, worker: WorkerId) -> bool {
        self.seat(worker).phase = Phase::Starting;
        self.starting += 1;
        let has_started = self.start_thread(worker);
        self.starting -= 1;
        self.notify_topic(topics::START);
        if !has_started {
            self.seat(worker).phase = Phase::Vacant;
            let ctl = self.ctl();
            self.set_ctl(ctl.with_workers(ctl.workers() - 1));
            self.try_terminate();
        }
        has_started
    }

    pub(super) fn start_thread(&mut self, worker: WorkerId) -> bool {
        let platform = self.platform();
        self.in_role(Role::Spawning, |pool| pool.unlocked(|| platform.spawn(worker).is_ok()))
    }

    /// No job may rest on a start that can still fail.
    #[inline]
    pub(super) fn lacks_worker(&self) -> bool {
        if Q::Platform::RESIDENT { self.ctl().workers() == 0 } else { self.live() == 0 }
    }

    /// Waits for the outcome of another submitter's start, and says whether there was one to wait for.
    pub(super) fn await_start(&mut self) -> bool {
        let can_wait = !Q::Platform::RESIDENT
            && self.starting > 0
            && !self.is_interrupt()
            && !self.has_role(Role::Spawning);
        if can_wait {
            self.wait(List::Joiners, Interest::about(topics::START), Instant::NEVER);
        }
        can_wait
    }

    /// Gives a new worker the task that it was started for, unless things changed while it started.
    #[inline(never)]
    fn give_first_task(
        &mut self,
        worker: WorkerId,
        task: &mut Submission<'_, Q>,
        request: &Request<'_, Q>,
    ) -> bool {
        let is_wanted = self.check_open(request).is_ok()
            && !self.ctl().has_reached(State::Stop)
            && self.store.would_be_ready(&request.options);
        let Some(job) = is_wanted.then(|| self.accept(task, &request.options)).flatten() else {
            return false;
        };
        let first = if self.store.may_overtake(&job) {
            Some(job)
        } else {
            self.push(job);
            self.store.pop()
        };
        if let Some(first) = first {
            self.seat_job(worker, first);
        }
        self.pass_on();
        true
    }

    fn seat_job(&mut self, worker: WorkerId, job: Job<Q>) {
        job.set_location(Location::Seat);
        job.ticket.set(worker.index() as u32);
        self.coming -= 1;
        self.busy += 1;
        let (name, since) = (self.store.terms(&job).name, self.time_if_timing());
        let seat = self.seat(worker);
        (seat.is_running, seat.name, seat.since, seat.first_task) = (true, name, since, Some(job));
    }

    /// The moment of acceptance: the task becomes one of the pool's jobs, unless fixed storage has no
    /// slot for it.
    #[inline(always)]
    pub(crate) fn accept(
        &mut self,
        task: &mut Submission<'_, Q>,
        options: &Options<'_, Q>,
    ) -> Option<Job<Q>> {
        let mut job = task.take_job().or_else(|| self.store.place(task))?;
        self.take_on(&mut job, options);
        Some(job)
    }

    #[inline]
    pub(super) fn take_on(&mut self, job: &mut Job<Q>, options: &Options<'_, Q>) {
        job.set_class(options.class);
        self.store.register(job, options);
        self.accepted += u64::from(!Q::GROWS || options.class != Class::Silent);
        self.stamp(job);
    }

    /// With timing on, notes when a job began to wait.
    #[inline]
    pub(super) fn stamp(&self, job: &Job<Q>) {
        if self.settings.timing {
            job.time.set(self.wait_start());
        }
    }

    /// When a job that is accepted now begins to wait. From `NEVER`, it has waited for no time.
    #[inline]
    pub(crate) fn wait_start(&self) -> Instant {
        self.settings.timing.then(|| self.platform().stamp()).flatten().unwrap_or(Instant::NEVER)
    }

    /// Queues a job, and wakes a worker for it unless one is coming.
    #[inline]
    pub(crate) fn enqueue(&mut self, job: Job<Q>) {
        self.push(job);
        if self.backlog() > 0 {
            self.wake_idle();
        }
        Q::after_change(self);
    }

    #[inline]
    pub(super) fn push(&mut self, job: Job<Q>) {
        job.set_location(Location::Queue);
        self.store.push(job);
    }

    /// Queues a work item or a due timer. It takes no slot, but it does take a free worker.
    #[inline]
    pub(super) fn push_without_room(&mut self, job: Job<Q>) {
        job.set(TAKES_ROOM, self.has_free_worker());
        self.push(job);
    }
}
