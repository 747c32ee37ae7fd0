//! Work items: jobs that are posted again and again, and have at most one run pending.

use super::{Fate, Machine, NewWorker, Next, Request, Turn, Verdict, timers::Due};
use crate::{
    call::Period,
    error::RejectReason,
    extras::Extras,
    meta::{Options, Place},
    port::Platform,
    raw::{
        item::{ItemRef, Owner},
        job::Job,
        lock::Guard,
    },
    time::Repeat,
};

#[derive(Clone, Copy)]
pub(crate) enum Post {
    Now,
    /// After this many nanoseconds.
    After(u64),
    Every(u64),
}

/// What is to become of an item after the run that it is queued for or in.
#[derive(Clone, Copy)]
pub(crate) struct Schedule {
    /// It was posted while it ran.
    pub(super) runs_again: bool,
    /// When it is next due, if that is already known.
    pub(super) due: Option<Due>,
    /// Zero unless it repeats.
    period_nanos: u64,
}

impl Schedule {
    pub(crate) const NONE: Self = Self { runs_again: false, due: None, period_nanos: 0 };

    pub(super) fn repeats(&self) -> bool {
        self.period_nanos > 0
    }

    fn has_run(&self) -> bool {
        self.runs_again || self.due.is_some() || self.repeats()
    }
}

impl<K: Platform> Machine<K> {
    /// The common case of [`post`](Self::post): an idle item, and no worker to start.
    #[inline]
    pub(crate) fn try_post(
        &mut self,
        item: ItemRef,
        options: &Options,
        guard: &mut Guard<'_, K>,
    ) -> bool {
        let Some(id) = self.workers.newest_idle().filter(|id| self.may_simply_hand_to(*id)) else {
            return false;
        };
        let Some(mut job) = self.claim(item, options, guard) else { return false };
        self.stamp(&mut job, guard);
        item.tracked.set_place(Place::Mailbox(id));
        self.workers.take_newest_idle(id).hand(job, guard);
        true
    }

    pub(crate) fn post(
        &mut self,
        item: ItemRef,
        post: Post,
        options: &Options,
        request: &mut Request,
        guard: &mut Guard<'_, K>,
    ) -> Verdict {
        if let Some(id) = self.take_spawned(request, guard) {
            self.employ(id, guard);
        }
        let is_zero = matches!(post, Post::Every(0)).then_some(RejectReason::ZeroPeriod);
        if let Some(reason) = self.why_closed().or(is_zero) {
            return self.refuse(reason, request);
        }
        if let Some(verdict) = self.require_live_worker(request, guard) {
            return verdict;
        }
        let (delay, period_nanos) = match post {
            Post::Now => (None, 0),
            Post::After(delay) => (Some(delay), 0),
            Post::Every(period) => (Some(period), period),
        };
        let due = delay.map(|delay| Self::due_in(delay, guard));
        let idle = self.claim(item, options, guard);
        if !matches!(item.owner(guard), Owner::ThisPool) {
            return self.refuse(RejectReason::PendingElsewhere, request);
        }
        match due {
            Some(due) => self.post_later(item, idle, due, period_nanos, guard),
            None => self.post_now(item, idle, guard),
        }
        Verdict::Accepted
    }

    fn claim(&mut self, item: ItemRef, options: &Options, guard: &Guard<'_, K>) -> Option<Job> {
        let mut job = item.claim(guard)?;
        job.meta_mut().options = Options { name: options.name.or(item.name), ..*options };
        self.accepted += 1;
        Some(job)
    }

    fn post_now(&mut self, item: ItemRef, mut job: Option<Job>, guard: &mut Guard<'_, K>) {
        let mut schedule = item.schedule(guard);
        match item.tracked.place() {
            _ if job.is_some() => {}
            Place::Timers(list) => {
                (job, schedule.due) = self.remove_timer(&item.tracked, list, guard).unzip();
                self.tend_watcher(guard);
            }
            Place::Running(_) => schedule.runs_again = true,
            _ => return,
        }
        // The pending run is brought forward. A period keeps its phase.
        schedule.due = schedule.due.filter(|_| schedule.repeats());
        item.set_schedule(schedule, guard);
        if let Some(job) = job {
            self.queue_item(job, guard);
        }
    }

    fn post_later(
        &mut self,
        item: ItemRef,
        idle: Option<Job>,
        due: Due,
        period_nanos: u64,
        guard: &mut Guard<'_, K>,
    ) {
        let pending = || match item.tracked.place() {
            Place::Timers(list) => {
                self.remove_timer(&item.tracked, list, guard).map(|(job, _)| job)
            }
            _ => self.withdraw(&item.tracked, guard),
        };
        let job = idle.or_else(pending);
        let next = job.is_none().then_some(due);
        item.set_schedule(Schedule { runs_again: false, due: next, period_nanos }, guard);
        if let Some(job) = job {
            self.add_timer(job, due, guard);
        }
        // A worker that waits for it needs the new due time.
        guard.notify_all(item.wait_queue());
    }

    /// Queues an item, and grows the pool as a task would.
    fn queue_item(&mut self, mut job: Job, guard: &mut Guard<'_, K>) {
        self.stamp(&mut job, guard);
        job.item().into_iter().for_each(|item| guard.notify_all(item.wait_queue()));
        if K::RESIDENT
            && self.wants_worker()
            && let NewWorker::Ready(id) = self.add_worker()
        {
            return self.start_worker_with(id, job, guard);
        }
        self.dispatch(job, guard);
        self.has_deferred |= self.timers_want_worker();
    }

    /// Takes back an item's pending run, and says whether it had one.
    pub(crate) fn withdraw_item(&mut self, item: ItemRef, guard: &mut Guard<'_, K>) -> bool {
        if !matches!(item.owner(guard), Owner::ThisPool) {
            return false;
        }
        if let Some(mut job) = self.withdraw(&item.tracked, guard) {
            self.write_off(&mut job, guard);
            job.release_item(guard);
            return true;
        }
        let had_run = item.schedule(guard).has_run();
        item.set_schedule(Schedule::NONE, guard);
        had_run && matches!(item.tracked.place(), Place::Running(_))
    }

    /// As [`next`](Self::next), for a worker that has run an item.
    pub(crate) fn next_after_item(
        &mut self,
        job: Job,
        fate: Fate,
        turn: &mut Turn,
        guard: &mut Guard<'_, K>,
    ) -> Next {
        self.end_item(job, fate == Fate::Panicked, guard);
        self.count(fate);
        let next = self.next(turn, &Extras::NONE, guard);
        // If it was posted as it ran, it is queued again, and this worker may not have taken it.
        self.employ_idle_workers(guard);
        next
    }

    fn end_item(&mut self, mut job: Job, has_panicked: bool, guard: &mut Guard<'_, K>) {
        let Some(item) = job.item() else { return };
        let mut schedule = item.schedule(guard);
        // A panic or a shutdown ends a period, as it does a timer's.
        if schedule.repeats() && (has_panicked || !self.ctl.is_running()) {
            (schedule.due, schedule.period_nanos) = (None, 0);
        }
        if schedule.repeats() && schedule.due.is_none() {
            let period = Period { nanos: schedule.period_nanos, repeat: Repeat::FixedRate };
            schedule.due = Some(Due::At(self.next_run(job.meta().time, period, guard)));
        }
        if !schedule.has_run() {
            return job.release_item(guard);
        }
        self.accepted += 1;
        let runs_again = core::mem::take(&mut schedule.runs_again);
        let due = if runs_again { None } else { schedule.due.take() };
        item.set_schedule(schedule, guard);
        guard.notify_all(item.wait_queue());
        match due {
            None if !self.is_stopped() => {
                self.stamp(&mut job, guard);
                self.gather(guard);
                self.enqueue(job, guard);
            }
            Some(due) if self.keeps_timer(due) => self.add_timer(job, due, guard),
            _ => {
                self.write_off(&mut job, guard);
                job.release_item(guard);
            }
        }
    }
}
