//! Admission: below core size start a worker, else queue, else grow up to max, else the policy.

use core::time::Duration;

use super::{Machine, NewWorker, Platform};
use crate::{
    config::Policy,
    error::{Refusal, RejectReason},
    hold::Hold,
    parcel::Parcel,
    port::WorkerId,
    queue::Item,
    storage::Storage,
    task::TimerSlot,
    time::{Instant, Tally},
};

#[derive(Clone, Copy)]
pub(crate) enum Route {
    Now,
    Timer(Instant, TimerSlot),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WhenFull {
    ApplyPolicy,
    Refuse,
    Wait,
    /// Refuses without counting it, for a caller that has another way to run the task.
    Decline,
}

/// One submission, over all its attempts.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub(crate) route: Route,
    pub(crate) priority: i32,
    pub(crate) when_full: WhenFull,
    /// False from a failed spawn until a wait for room, and where none may be tried.
    pub(crate) may_spawn: bool,
    pub(crate) may_await_start: bool,
    /// The submitter, if it is a worker and so must not wait for room.
    pub(crate) worker: Option<WorkerId>,
    /// When it first had to wait for room.
    pub(crate) blocked_since: Option<Instant>,
    /// The longest that it will wait for room, whatever the policy.
    pub(crate) patience: Duration,
    /// The worker that it has just tried to spawn, and whether that started.
    pub(crate) spawned: Option<(WorkerId, bool)>,
}

impl Request {
    #[inline]
    pub(crate) const fn new(route: Route, priority: i32, when_full: WhenFull) -> Self {
        Self {
            route,
            priority,
            when_full,
            may_spawn: true,
            may_await_start: true,
            worker: None,
            blocked_since: None,
            patience: Duration::MAX,
            spawned: None,
        }
    }
}

/// What the submitter is to do. After `Accepted` its parcel is empty, and after `Displaced` the
/// displaced task is beside it; in all other cases it still has its task.
#[derive(Clone, Copy)]
pub(crate) enum Verdict {
    Accepted,
    Displaced,
    /// Spawn this worker's thread, and ask again with the outcome in `Request::spawned`.
    Spawn(WorkerId),
    /// Sleep on the room list, until this deadline at most, and ask again.
    Wait(Option<Instant>),
    /// Run it. If that is in place of a worker's wait, call [`Machine::end_nested`] afterwards.
    RunOnCaller(Option<WorkerId>),
    Discard,
    /// Offer it to the handler, and if that declines call [`Machine::count_rejection`].
    Offer(Refusal),
    Refused(Refusal),
}

impl<S: Storage, K: Platform> Machine<S, K> {
    /// The common case of [`admit`](Self::admit): takes the task if that needs no worker or policy.
    #[inline(always)]
    pub(crate) fn accept(
        &mut self,
        parcel: &mut Parcel<S>,
        priority: i32,
        hold: &mut Hold<'_, K>,
    ) -> bool {
        self.ctl.is_running() && !self.grows_before_placing() && self.place(parcel, priority, hold)
    }

    pub(crate) fn admit(
        &mut self,
        parcel: &mut Parcel<S>,
        displaced: &mut Parcel<S>,
        request: &mut Request,
        hold: &mut Hold<'_, K>,
    ) -> Verdict {
        let is_timer = Self::is_timer(request);
        // The task stayed with its submitter during the spawn, so a failure has nothing to take back.
        if let Some((id, started)) = request.spawned.take().filter(|_| !K::RESIDENT) {
            self.end_spawn(id, started, hold);
            if !started {
                request.may_spawn = false;
            } else if self.ctl.is_running() && !is_timer {
                return self.begin_with(id, parcel, request, hold);
            } else {
                self.employ(id, hold);
            }
        }
        if !self.ctl.is_running() {
            return self.refuse(RejectReason::ShutDown, request);
        }
        if !self.settings.are_set() {
            return self.refuse(RejectReason::NotStarted, request);
        }
        if is_timer && self.timers.held >= self.settings.timer_capacity {
            return self.refuse(RejectReason::Saturated, request);
        }

        // A timer needs some worker to be live. Whether it needs a free one is a later chore.
        let wants_worker = if is_timer { self.ctl.count() == 0 } else { self.wants_worker() };
        if wants_worker && (K::RESIDENT || request.may_spawn) {
            return match self.add_worker(hold) {
                NewWorker::ToSpawn(id) => Verdict::Spawn(id),
                NewWorker::Ready(id) => self.begin_with(id, parcel, request, hold),
            };
        }
        if self.route(parcel, request, hold) {
            Verdict::Accepted
        } else if self.live() == 0 && self.starting() > 0 && request.may_await_start {
            Verdict::Wait(None)
        } else if wants_worker || self.live() == 0 {
            self.refuse(RejectReason::SpawnFailed, request)
        } else {
            self.apply_policy(parcel, displaced, request, hold)
        }
    }

    pub(crate) fn end_nested(&mut self, id: WorkerId) {
        self.crew[id].nesting -= 1;
    }

    pub(crate) fn count_rejection(&mut self) {
        self.rejected += 1;
    }

    pub(crate) fn refusal(&self, reason: RejectReason, is_timer: bool) -> Refusal {
        let (waiting, capacity) = if is_timer {
            (self.timers.held, self.settings.timer_capacity)
        } else {
            (self.backlog.load(), self.capacity)
        };
        Refusal {
            reason,
            is_timer,
            size: self.ctl.count(),
            max_size: self.settings.max_size,
            waiting,
            capacity,
        }
    }

    #[inline(never)]
    fn refuse(&mut self, reason: RejectReason, request: &Request) -> Verdict {
        if request.when_full != WhenFull::Decline {
            self.count_rejection();
        }
        Verdict::Refused(self.refusal(reason, Self::is_timer(request)))
    }

    #[inline]
    fn is_timer(request: &Request) -> bool {
        S::LIMITS.timers > 0 && matches!(request.route, Route::Timer(..))
    }

    /// Makes this the first task of a new worker, ahead of the queue.
    fn begin_with(
        &mut self,
        id: WorkerId,
        parcel: &mut Parcel<S>,
        request: &Request,
        hold: &mut Hold<'_, K>,
    ) -> Verdict {
        if Self::is_timer(request) {
            self.employ(id, hold);
            self.route(parcel, request, hold);
        } else {
            self.receive(parcel, hold);
            self.hand(id, parcel.take(), hold);
        }
        Verdict::Accepted
    }

    /// Takes the task if it needs no new worker.
    #[inline(never)]
    fn route(&mut self, parcel: &mut Parcel<S>, request: &Request, hold: &mut Hold<'_, K>) -> bool {
        match request.route {
            Route::Timer(due, slot) if S::LIMITS.timers > 0 => {
                let has_worker = self.live() > 0;
                if has_worker {
                    self.add_timer(parcel.take(), due, slot, request.priority, hold);
                }
                has_worker
            }
            _ => self.place(parcel, request.priority, hold),
        }
    }

    /// Hands the task to an idle worker, or queues it for a live one.
    #[inline(always)]
    fn place(&mut self, parcel: &mut Parcel<S>, priority: i32, hold: &mut Hold<'_, K>) -> bool {
        if self.crew.newest_idle().is_none() && !(self.has_room() && self.live() > 0) {
            return false;
        }
        self.receive(parcel, hold);
        match self.crew.pop_idle() {
            Some((id, worker)) => worker.deliver(id, parcel.take(), hold),
            None => self.backlog.push(parcel.take(), priority, hold.key),
        }
        true
    }

    /// The moment of acceptance.
    #[inline(always)]
    fn receive(&self, parcel: &mut Parcel<S>, hold: &mut Hold<'_, K>) {
        if self.is_timing() {
            parcel.stamp = S::Tally::of(hold.now().as_nanos());
        }
        let Some(task) = parcel.as_task() else { return };
        if let Some(group) = task.get().header().group() {
            task.enrol(hold.key);
            // The scope was cancelled while this task was on its way in.
            if group.signal.is_raised() {
                task.get().signal.raise(hold.key);
            }
            if group.worker.is_some() {
                hold.call_all(&group.signal.waiters);
            }
        }
    }

    fn apply_policy(
        &mut self,
        parcel: &mut Parcel<S>,
        displaced: &mut Parcel<S>,
        request: &mut Request,
        hold: &mut Hold<'_, K>,
    ) -> Verdict {
        let policy = match request.when_full {
            WhenFull::ApplyPolicy => self.settings.policy,
            WhenFull::Wait => Policy::Block,
            WhenFull::Refuse | WhenFull::Decline => Policy::Abort,
        };
        match policy {
            Policy::Abort => self.refuse(RejectReason::Saturated, request),
            Policy::CallerRuns => Verdict::RunOnCaller(None),
            Policy::Custom => Verdict::Offer(self.refusal(RejectReason::Saturated, false)),
            Policy::Block | Policy::BlockFor(_) => {
                let limit =
                    if let Policy::BlockFor(limit) = policy { limit } else { Duration::MAX };
                self.block(limit.min(request.patience), request, hold)
            }
            Policy::Discard | Policy::DiscardOldest => {
                self.count_rejection();
                let displaces = matches!(policy, Policy::DiscardOldest);
                let oldest = displaces.then(|| self.backlog.displace(request.priority, hold.key));
                let Some(oldest) = oldest.flatten() else {
                    return Verdict::Discard;
                };
                *displaced = oldest;
                // One for one, also when a lowered capacity has left the queue over its limit.
                self.receive(parcel, hold);
                self.backlog.push(parcel.take(), request.priority, hold.key);
                Verdict::Displaced
            }
        }
    }

    fn block(&mut self, limit: Duration, request: &mut Request, hold: &Hold<'_, K>) -> Verdict {
        // A worker that waited for room could be the only one able to make any.
        if let Some(id) = request.worker {
            if self.crew[id].nesting == S::LIMITS.nesting {
                return self.refuse(RejectReason::Saturated, request);
            }
            self.crew[id].nesting += 1;
            return Verdict::RunOnCaller(Some(id));
        }
        // If an old failure made it give up its turn, nobody would call the next in line.
        request.may_spawn = true;
        let now = hold.now();
        let deadline = hold.after(*request.blocked_since.get_or_insert(now), limit);
        if now < deadline {
            Verdict::Wait(deadline.as_deadline())
        } else {
            self.refuse(RejectReason::Saturated, request)
        }
    }
}
