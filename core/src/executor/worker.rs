//! A worker's life: it arrives, takes jobs until there is none for it, and leaves.

use super::{Executor, Extension, Guard, Worker, topics};
use crate::{
    ctl::State,
    port::{Alarm, Parker, ThreadSpawner, WorkerId},
    queue::{Phase, Seat},
    raw::{
        job::Job,
        monitor::Sleeper,
        waiters::{Interest, List},
    },
    shim::broken,
    types::{
        event::Event,
        time::{Instant, nanos},
    },
};

impl<Q: Extension> Executor<Q> {
    /// The body of a worker's thread. A resident one never returns.
    #[inline(never)]
    pub(crate) fn run_worker(&self, id: WorkerId) {
        let me = self.platform.sleeper();
        let mut pool = self.lock();
        loop {
            while pool.store.seats().get(id.index()).is_none_or(|seat| seat.phase != Phase::Live) {
                pool.wait_on(&me, List::Dormant, Interest::about(id.index()), Instant::NEVER);
            }
            let hooks = pool.hooks.clone();
            let worker = Worker { id, hooks: hooks.as_deref(), is_nested: false };
            pool.start_worker(&worker);

            let mut first_task = pool.arrive(id);
            while let Some(job) = first_task.take().or_else(|| pool.get_task(id, &me)) {
                let terms = pool.store.terms(&job);
                pool.run(job, terms, &worker);
            }

            if pool.process_worker_exit(id, hooks) {
                return;
            }
        }
    }
}

impl<Q: Extension> Guard<'_, Q> {
    fn start_worker(&mut self, worker: &Worker<'_>) {
        self.emit(Event::WorkerStarted { worker: worker.id.index() });
        let is_set_up =
            worker.hooks.is_none_or(|hooks| self.call_user(|| hooks.on_worker_start()).is_some());
        self.seat(worker.id).lacks_set_up = !is_set_up;
    }

    /// A worker with a first task has been busy since it was given that. Any other has been coming.
    fn arrive(&mut self, id: WorkerId) -> Option<Job<Q>> {
        let first_task = self.seat(id).first_task.take();
        if first_task.is_none() {
            self.coming -= 1;
            self.busy += 1;
        }
        first_task
    }

    /// The next job, or `None` if this worker is to retire.
    #[inline]
    fn get_task(&mut self, id: WorkerId, me: &Sleeper<Q>) -> Option<Job<Q>> {
        let mut idle_since = Instant::NEVER;
        loop {
            if self.may_alarm_have_rung()
                && let Some(on_alarm) = self.on_alarm
            {
                on_alarm(self, id);
            }
            if !self.ctl().is_running_within(self.max) && self.must_retire() {
                return None;
            }
            if let Some(job) = self.store.pop() {
                return Some(job);
            }

            // This worker is free, which is room for a task and may be the end of all work.
            if self.has_listeners() && self.as_free_worker(id, Self::announce) {
                continue;
            }
            let until = if self.are_timers_unwatched() {
                idle_since = Instant::NEVER;
                self.watch_timers(id)
            } else if self.may_stay_for_good() {
                None
            } else {
                self.keep_alive(&mut idle_since)?
            };

            self.seat(id).is_running = false;
            self.busy -= 1;
            let was_called =
                self.wait_with(me, List::Idle, Interest::about(id.index()), until.as_ref());
            self.coming -= usize::from(was_called);
            self.busy += 1;
            if self.watcher.is_some_and(|(watcher, _)| watcher == id) {
                self.watcher = None;
            }
        }
    }

    /// The last live worker is never above the max size: the others' starts may fail.
    fn must_retire(&self) -> bool {
        self.ctl().has_reached(State::Stop) || (self.ctl().workers() > self.max && self.live() > 1)
    }

    #[inline]
    pub(super) fn may_stay_for_good(&self) -> bool {
        self.ctl().is_running_within(self.settings.core_size) && !self.settings.allow_core_timeout
    }

    /// For an idle worker that may have to go: how long it is to sleep, or `None` if its time is up.
    #[inline(never)]
    fn keep_alive(&mut self, idle_since: &mut Instant) -> Option<Option<Alarm>> {
        let is_holding_jobs = self.store.queued() > 0;
        if !self.ctl().is_running() {
            // A pool that has had to start a worker while it drains would otherwise start one for each job.
            let may_get_more = self.ending.has_regrown && self.busy > 1;
            if !(is_holding_jobs || self.alarm.is_some() || may_get_more) {
                return None;
            }
        }
        let is_within_core =
            self.ctl().workers() <= self.settings.core_size && !self.settings.allow_core_timeout;
        if is_within_core || (is_holding_jobs && self.live() == 1) {
            return Some(None);
        }
        let (platform, now) = (self.platform(), self.platform().now());
        *idle_since = now.min(*idle_since).max(self.idle_floor);
        let end = idle_since.surely_after(nanos(self.settings.keep_alive), platform.resolution());
        (now < end).then(|| Alarm::new(platform, end))
    }

    /// Retires a worker, and says whether its thread is to end.
    #[inline(never)]
    fn process_worker_exit(&mut self, id: WorkerId, hooks: Option<super::HooksRef>) -> bool {
        let ctl = self.ctl();
        self.set_ctl(ctl.with_workers(ctl.workers() - 1));
        self.busy -= 1;
        self.guests += 1;
        (self.seat(id).phase, self.seat(id).is_running) = (Phase::Leaving, false);
        self.pass_on();
        self.review_idle_workers();
        if self.live() == 0 {
            // Whoever waits for a job that is still to come will have to run it.
            self.notify_all(List::Joiners);
        }

        if let Some(hooks) = hooks {
            self.call_user(|| hooks.on_worker_stop());
            self.call_user(|| drop(hooks));
        }
        self.emit(Event::WorkerRetired { worker: id.index() });

        if self.seat(id).phase == Phase::Live {
            // The pool has needed the seat meanwhile. If no thread can take over, this one serves again.
            return Q::Platform::HAS_THREAD_LOCALS && self.start_thread(id);
        }
        self.seat(id).phase = Phase::Vacant;
        self.guests -= 1;
        self.try_terminate();
        !Q::Platform::RESIDENT
    }

    /// After a job has left the queue, or others have become ready: leaves the rest of the queue and the
    /// timers to another worker, and the room to a submitter. It may free the lock.
    #[inline]
    pub(crate) fn pass_on(&mut self) {
        let has_help = self.has_waiters(List::Idle) || self.ctl().workers() < self.max;
        if has_help && self.backlog() + isize::from(self.are_timers_unwatched()) > 0 {
            self.call_worker();
        }
        if self.has_listeners() {
            self.announce();
        }
    }

    /// Wakes a worker, or starts one if the queued jobs and the timers call for it. Says whether one is
    /// now coming.
    #[inline(never)]
    pub(super) fn call_worker(&mut self) -> bool {
        if self.wake_idle() {
            return true;
        }
        // The timers ask as a new task would.
        let jobs = self.store.queued() + usize::from(self.are_timers_unwatched());
        self.starting == 0
            && self.wants_worker(jobs <= self.capacity + self.coming)
            && self.add_worker().is_some()
    }

    /// Wakes the worker that became idle last, so that under a light load the others can retire.
    #[inline]
    pub(crate) fn wake_idle(&mut self) -> bool {
        let has_woken = self.notify_newest(List::Idle);
        self.coming += usize::from(has_woken);
        has_woken
    }

    /// Wakes an idle worker that may now have no reason to stay. If it leaves, it wakes the next.
    pub(super) fn review_idle_workers(&mut self) {
        // The last worker stays for jobs that are not ready, past its keep-alive.
        let may_go = !self.ctl().is_running() || (self.live() == 1 && !self.may_stay_for_good());
        if may_go && self.store.queued() == 0 && self.alarm.is_none() {
            self.wake_idle();
        }
    }

    /// Runs `code`, which may free the lock, while this worker counts as coming. So a submitter finds it
    /// free as soon as its last task has ended.
    #[inline(never)]
    pub(super) fn as_free_worker<R>(
        &mut self,
        id: WorkerId,
        code: impl FnOnce(&mut Self) -> R,
    ) -> R {
        self.seat(id).is_running = false;
        self.busy -= 1;
        self.coming += 1;
        let answer = code(self);
        self.coming -= 1;
        self.busy += 1;
        answer
    }

    #[inline]
    fn has_listeners(&self) -> bool {
        self.has_idle_waiter || Q::has_news(self)
    }

    /// Tells those who wait for room, or for the pool to be idle. Says whether it has freed the lock.
    #[inline(never)]
    fn announce(&mut self) -> bool {
        if self.has_idle_waiter && self.is_idle() {
            self.has_idle_waiter = false;
            self.lulls = self.lulls.wrapping_add(1);
            self.notify_topic(topics::IDLE);
        }
        Q::announce(self)
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.busy == 0 && self.store.queued() == 0
    }

    #[inline]
    pub(crate) fn seat(&mut self, id: WorkerId) -> &mut Seat<Q> {
        self.store.seats_mut().get_mut(id.index()).unwrap_or_else(|| broken())
    }
}
