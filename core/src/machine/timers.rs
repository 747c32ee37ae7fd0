//! Timers: they wait by due time, then join the queue like any job.
//!
//! The longest-idle worker is the watcher, which sleeps until the first is due. Busy workers and
//! submitters ask [`Machine::timer_is_due`], which seldom reads the clock. Whoever finds one due
//! moves a few, one to a hold.

use super::{Machine, NewWorker, Request, Verdict};
use crate::{
    call::Period,
    error::{RejectError, RejectReason},
    meta::{Class, Place},
    port::{Platform, WorkerId},
    raw::{
        job::{Job, Tracked},
        list::{JobList, SortKey},
        lock::Guard,
        submission::Submission,
    },
    time::{Instant, NextRun, Repeat, nanos},
    usage,
};

/// By due time.
const PENDING: usize = 0;
/// Set while the clock was stale. In place of a due time each has its delay.
const UNSTARTED: usize = 1;
/// Cancelled by a shutdown, which is about to drop them.
const CANCELLED: usize = 2;

pub(super) struct Timers {
    /// How many are pending or unstarted, and one more for a sweep.
    len: usize,
    /// None is due for `quiet_ticks` of the port's ticks, beginning with `quiet_from`.
    quiet_from: u32,
    quiet_ticks: u32,
    /// When the watcher will wake, if that is known.
    pub(super) watched: Option<Instant>,
    pub(super) lists: [JobList; 3],
    /// Slots in use, by timers that are pending, due, or periodic and running.
    pub(super) slots: usize,
    arrivals: u32,
    /// Set by a shutdown: those due later will not run.
    pub(super) horizon: Option<Instant>,
    /// When to [sweep the lanes](Machine::sweep_lanes).
    #[cfg(feature = "alloc")]
    sweep: Option<Instant>,
}

impl Timers {
    pub(super) const fn new() -> Self {
        Self {
            len: 0,
            quiet_from: 0,
            quiet_ticks: 0,
            watched: None,
            lists: [JobList::new(), JobList::new(), JobList::new()],
            slots: 0,
            arrivals: 0,
            horizon: None,
            #[cfg(feature = "alloc")]
            sweep: None,
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len - usize::from(self.sweep().is_some())
    }

    #[inline]
    pub(super) fn sweep(&self) -> Option<Instant> {
        #[cfg(feature = "alloc")]
        return self.sweep;
        #[cfg(not(feature = "alloc"))]
        None
    }

    /// Whether it takes no reading of the clock to see that none is due.
    #[inline(always)]
    pub(super) fn are_quiet<K: Platform>(&self, guard: &Guard<'_, K>) -> bool {
        self.len == 0
            || guard
                .tick()
                .is_some_and(|tick| tick.wrapping_sub(self.quiet_from) < self.quiet_ticks)
    }

    #[inline]
    pub(super) fn need_watching(&self) -> bool {
        (self.len > 0 || self.watched.is_some()) && usage::TIMERS.is_used()
    }

    pub(super) fn will_run_at(&self, due: Instant) -> bool {
        self.horizon.is_none_or(|horizon| due <= horizon || !usage::SHUTDOWN.is_used())
    }

    pub(super) fn shorten_horizon(&mut self, horizon: Instant) {
        self.horizon = Some(self.horizon.map_or(horizon, |earlier| earlier.min(horizon)));
    }
}

/// When a timer is to run.
#[derive(Clone, Copy)]
pub(super) enum Due {
    At(Instant),
    /// This many nanoseconds after the clock is right again.
    After(u64),
}

impl<K: Platform> Machine<K> {
    /// The first reading of the clock at which `span_nanos` have surely passed since `start`.
    #[inline(never)]
    pub(super) fn after(start: Instant, span_nanos: u64, guard: &Guard<'_, K>) -> Instant {
        start.surely_after(span_nanos, guard.platform().resolution())
    }

    #[inline(never)]
    pub(super) fn due_in(delay_nanos: u64, guard: &Guard<'_, K>) -> Due {
        if guard.may_clock_be_stale() {
            return Due::After(delay_nanos);
        }
        Due::At(guard.now().surely_after(delay_nanos, guard.platform().resolution()))
    }

    /// Admits a timer. It ignores the policy and the queue's capacity.
    pub(crate) fn schedule(
        &mut self,
        submission: &mut Submission<'_>,
        delay_nanos: u64,
        request: &mut Request,
        guard: &mut Guard<'_, K>,
    ) -> Verdict {
        if let Some(id) = self.take_spawned(request, guard) {
            self.employ(id, guard);
        }
        let lacks_cell =
            (!self.memory.has_cell_for(submission)).then_some(RejectReason::NoResultSlot);
        if let Some(reason) = self.why_closed().or(lacks_cell) {
            return self.refuse(reason, request);
        }
        if self.timers.slots >= self.settings.timer_capacity {
            let (waiting, capacity) = (self.timers.slots, self.settings.timer_capacity);
            let error = self.reject(RejectReason::Saturated);
            return Verdict::Refused(RejectError { is_timer: true, waiting, capacity, ..error });
        }
        if let Some(verdict) = self.require_live_worker(request, guard) {
            return verdict;
        }
        self.timers.slots += 1;
        self.accepted += 1;
        let job = self.memory.accept(submission, guard);
        self.add_timer(job, Self::due_in(delay_nanos, guard), guard);
        Verdict::Accepted
    }

    /// A timer needs some worker to be live. Whether it needs a free one is decided later.
    #[inline]
    pub(super) fn require_live_worker(
        &mut self,
        request: &Request,
        guard: &mut Guard<'_, K>,
    ) -> Option<Verdict> {
        if self.ctl.count() == 0 {
            match self.obtain_worker(&mut None, request, guard) {
                Some(NewWorker::ToSpawn(id)) => return Some(Verdict::Spawn(id)),
                Some(NewWorker::Ready(id)) => self.employ(id, guard),
                None => {}
            }
        }
        (self.live() == 0).then(|| self.without_worker(request, guard))
    }

    #[inline(never)]
    pub(super) fn add_timer(&mut self, mut job: Job, due: Due, guard: &mut Guard<'_, K>) {
        usage::TIMERS.enable();
        let timers = &mut self.timers;
        timers.len += 1;
        timers.quiet_ticks = 0;
        timers.arrivals = timers.arrivals.wrapping_add(1);
        job.meta_mut().arrival = timers.arrivals;
        match due {
            Due::At(due) => {
                // One that would be too late is due to be dropped.
                job.meta_mut().time =
                    job.meta().extras.deadline.get().map_or(due, |end| end.min(due));
                job.set_place(Place::Timers(PENDING));
                timers.lists[PENDING].insert(job, SortKey::Time);
            }
            Due::After(delay) => {
                job.meta_mut().time = Instant::from_nanos(delay);
                job.set_place(Place::Timers(UNSTARTED));
                timers.lists[UNSTARTED].push_back(job);
            }
        }
        self.tend_watcher(guard);
    }

    /// Takes `target` out of the timers, and gives when it was to run. Unless it goes back in, the
    /// caller must [tend the watcher](Self::tend_watcher).
    pub(super) fn remove_timer(
        &mut self,
        target: &Tracked,
        list: usize,
        guard: &Guard<'_, K>,
    ) -> Option<(Job, Due)> {
        let job = self.timers.lists.get_mut(list)?.remove(target, guard)?;
        self.timers.len -= usize::from(list != CANCELLED);
        let time = job.meta().time;
        Some((job, if list == UNSTARTED { Due::After(time.as_nanos()) } else { Due::At(time) }))
    }

    /// Whether the caller should [fire](Self::fire_timer) timers before it goes on.
    #[inline(always)]
    pub(crate) fn timer_is_due(&mut self, guard: &Guard<'_, K>) -> bool {
        !self.timers.are_quiet(guard)
            && usage::TIMERS.is_used()
            && self.read_clock_for_timers(guard)
    }

    #[inline(never)]
    fn read_clock_for_timers(&mut self, guard: &Guard<'_, K>) -> bool {
        let (tick, now) = (guard.tick(), guard.now());
        let due = self.first_due().unwrap_or(Instant::NEVER);
        if let (Some(tick), left @ 1..) = (tick, due.nanos_since(now.plus(K::TICK_LAG))) {
            // In 32 bits, which a chip can divide.
            let narrow = |nanos: u64| u32::try_from(nanos).unwrap_or(u32::MAX);
            let more = (narrow(left) - 1).checked_div(narrow(nanos(guard.platform().resolution())));
            (self.timers.quiet_from, self.timers.quiet_ticks) = (tick, 1 + more.unwrap_or(0));
        }
        due <= now
    }

    /// Moves the first timer to the queue if it is due, and says whether it moved any.
    pub(crate) fn fire_timer(&mut self, guard: &mut Guard<'_, K>) -> bool {
        if !self.timers.lists[UNSTARTED].is_empty()
            && !guard.may_clock_be_stale()
            && let Some(job) = self.timers.lists[UNSTARTED].pop_front()
        {
            self.timers.len -= 1;
            let due = Self::due_in(job.meta().time.as_nanos(), guard);
            self.add_timer(job, due, guard);
            return true;
        }
        if self.timers.sweep().is_some_and(|due| due <= guard.now()) {
            self.cancel_sweep(guard);
            self.sweep_lanes(guard);
            return true;
        }
        let is_due = self.first_pending().is_some_and(|due| due <= guard.now());
        let Some(job) = is_due.then(|| self.timers.lists[PENDING].pop_front()).flatten() else {
            return false;
        };
        self.timers.len -= 1;
        if let Some(job) = self.enter_lanes(job, guard) {
            self.dispatch(job, guard);
        }
        self.tend_watcher(guard);
        true
    }

    /// Has the lanes swept at `due`, unless that is to happen sooner.
    #[cfg(feature = "alloc")]
    pub(super) fn sweep_by(&mut self, due: Instant, guard: &mut Guard<'_, K>) {
        usage::TIMERS.enable();
        if self.timers.sweep.is_none_or(|sweep| due < sweep) {
            self.timers.len += usize::from(self.timers.sweep.replace(due).is_none());
            self.timers.quiet_ticks = 0;
            self.tend_watcher(guard);
        }
    }

    #[cfg_attr(not(feature = "alloc"), expect(unused_variables))]
    pub(super) fn cancel_sweep(&mut self, guard: &mut Guard<'_, K>) {
        #[cfg(feature = "alloc")]
        if self.timers.sweep.take().is_some() {
            self.timers.len -= 1;
            self.tend_watcher(guard);
        }
    }

    /// Hands an accepted job to an idle worker, or queues it whether or not there is room.
    pub(super) fn dispatch(&mut self, job: Job, guard: &mut Guard<'_, K>) {
        self.gather(guard);
        match self.workers.pop_idle() {
            Some(id) => self.deliver(id, job, guard),
            None => self.enqueue(job, guard),
        }
    }

    /// Schedules the next run of a periodic task, or gives it back if it is to end instead.
    pub(crate) fn rearm(
        &mut self,
        job: Job,
        period: Period,
        guard: &mut Guard<'_, K>,
    ) -> Option<Job> {
        let Some(task) = job.task().filter(|task| self.ctl.is_running() && !task.is_interrupted())
        else {
            return Some(job);
        };
        // A worker that joins it needs the new due time.
        guard.notify_all(task.wait_queue());
        let due = self.next_run(job.meta().time, period, guard);
        self.accepted += 1;
        self.add_timer(job, Due::At(due), guard);
        None
    }

    pub(super) fn next_run(
        &mut self,
        last: Instant,
        period: Period,
        guard: &Guard<'_, K>,
    ) -> Instant {
        match period.repeat {
            Repeat::CatchingUp => last.plus_nanos(period.nanos),
            Repeat::FixedDelay => Self::after(guard.now(), period.nanos, guard),
            Repeat::FixedRate => {
                let NextRun { due, missed } =
                    NextRun::at_fixed_rate(last, period.nanos, guard.now());
                self.totals.missed_runs = self.totals.missed_runs.saturating_add(missed);
                due
            }
        }
    }

    /// Gives a timer that is not yet due a new delay.
    pub(crate) fn reschedule(
        &mut self,
        target: &Tracked,
        delay_nanos: u64,
        guard: &mut Guard<'_, K>,
    ) -> bool {
        let due = Self::due_in(delay_nanos, guard);
        let may_move = self.time_until_due(target, guard).is_some() && self.keeps_timer(due);
        let (Place::Timers(list), true) = (target.place(), may_move) else { return false };
        let Some((job, _)) = self.remove_timer(target, list, guard) else { return false };
        job.task().into_iter().for_each(|task| guard.notify_all(task.wait_queue()));
        self.add_timer(job, due, guard);
        true
    }

    /// In nanoseconds, for a timer that is not yet due.
    pub(crate) fn time_until_due(&self, target: &Tracked, guard: &Guard<'_, K>) -> Option<u64> {
        let left = match self.due_of(target, guard)? {
            Due::At(due) => due.nanos_since(guard.now()),
            Due::After(delay) => delay,
        };
        (left > 0).then_some(left)
    }

    pub(super) fn due_of(&self, target: &Tracked, guard: &Guard<'_, K>) -> Option<Due> {
        let Place::Timers(list @ (PENDING | UNSTARTED)) = target.place() else { return None };
        let time = self.timers.lists[list].get(target, guard, |job| job.time)?;
        Some(if list == PENDING { Due::At(time) } else { Due::After(time.as_nanos()) })
    }

    pub(crate) fn free_timer_slot(&mut self, job: &mut Job) {
        if let class @ (Class::Timer | Class::Periodic) = &mut job.meta_mut().class {
            *class = Class::Plain;
            self.timers.slots -= 1;
        }
    }

    /// When the first timer that will run is due.
    fn first_pending(&self) -> Option<Instant> {
        let due = self.timers.lists[PENDING].front()?.time;
        (self.timers.will_run_at(due) && !self.is_stopped()).then_some(due)
    }

    /// When a thread should next look at the timers.
    pub(super) fn first_due(&self) -> Option<Instant> {
        let has_unstarted = !self.timers.lists[UNSTARTED].is_empty() && !self.is_stopped();
        let due = if has_unstarted { Some(Instant::ZERO) } else { self.first_pending() };
        match self.timers.sweep().filter(|_| !self.is_stopped()) {
            Some(sweep) => Some(sweep.min(due.unwrap_or(Instant::NEVER))),
            None => due,
        }
    }

    /// For the watcher, as it goes to sleep: when it must wake.
    #[inline]
    pub(super) fn watch(&mut self, guard: &Guard<'_, K>) -> Option<Instant> {
        self.timers.watched = match self.first_due() {
            // Another core may be keeping the clock stale. Look again after a tick.
            Some(Instant::ZERO) if guard.may_clock_be_stale() => {
                Some(guard.now().plus_nanos(1).min(self.first_pending().unwrap_or(Instant::NEVER)))
            }
            due => due,
        };
        self.timers.watched
    }

    /// Whether the watcher of a running pool has only to wake for the first of the pending timers.
    #[inline(always)]
    pub(super) fn has_only_pending_timers(&self) -> bool {
        (self.timers.lists[UNSTARTED].is_empty() || !usage::TIMERS.is_used())
            && self.timers.sweep().is_none()
    }

    /// As [`watch`](Self::watch), in that case.
    #[inline(always)]
    pub(super) fn watch_pending(&mut self) -> Option<Instant> {
        self.timers.watched = self.timers.lists[PENDING].front().map(|first| first.time);
        self.timers.watched
    }

    /// After a change to the timers: wakes the watcher if it must wake sooner, or may now retire.
    #[inline(never)]
    pub(super) fn tend_watcher(&mut self, guard: &mut Guard<'_, K>) {
        let Some(watcher) = self.workers.oldest_idle() else {
            self.has_deferred |= self.timers_want_worker();
            return;
        };
        let (due, watched) = (self.first_due(), self.timers.watched);
        let must_wake = match due {
            Some(due) => watched.is_none_or(|watched| due < watched),
            None => watched.is_some() && self.has_surplus(),
        };
        if must_wake {
            self.timers.watched = due;
            self.wake(watcher, guard);
        }
    }

    pub(super) fn replace_watcher(&mut self, guard: &mut Guard<'_, K>) {
        self.timers.watched = None;
        if self.timers.len > 0 && usage::TIMERS.is_used() {
            self.tend_watcher(guard);
        }
    }

    /// The last idle worker or the last free place may have gone.
    #[inline]
    pub(super) fn note_worker_taken(&mut self) {
        if self.timers.len > 0
            && self.ctl.count() < self.settings.max_size
            && usage::TIMERS.is_used()
        {
            self.has_deferred |= self.timers_want_worker();
        }
    }

    /// Whether taking the idle worker `id` could call for another to watch the timers.
    #[inline(always)]
    pub(super) fn would_leave_timers_unwatched(&self, id: WorkerId) -> bool {
        self.timers.len > 0
            && self.ctl.count() < self.settings.max_size
            && self.workers.oldest_idle() == Some(id)
            && usage::TIMERS.is_used()
    }

    /// Whether a timer or a work item lacks a free worker, though a new task would start one.
    #[inline(never)]
    pub(super) fn timers_want_worker(&self) -> bool {
        self.workers.newest_idle().is_none()
            && (self.first_due().is_some() || (self.queue.has_roomless_job() && !self.is_stopped()))
            && self.starting() == 0
            && self.wants_worker()
    }

    /// Sets aside the timers that a shutdown cancels: the periodic ones, and those due after `last`.
    pub(super) fn cancel_timers(&mut self, last: Instant, guard: &Guard<'_, K>) {
        let Timers { lists: [pending, unstarted, cancelled], len, .. } = &mut self.timers;
        let repeats = |job: &Job| {
            job.meta().class == Class::Periodic
                || job.item().is_some_and(|item| item.schedule(guard).repeats())
        };
        let now = guard.now();
        for (list, start) in [(pending, Instant::ZERO), (unstarted, now)] {
            let is_late = |job: &Job| start.plus_nanos(job.meta().time.as_nanos()) > last;
            list.extract(
                |job| repeats(job) || is_late(job),
                |job| {
                    job.set_place(Place::Timers(CANCELLED));
                    cancelled.push_back(job);
                    *len -= 1;
                    true
                },
            );
        }
    }

    /// The next of those. The caller must discard it.
    pub(crate) fn take_cancelled_timer(&mut self, guard: &mut Guard<'_, K>) -> Option<Job> {
        let mut job = self.timers.lists[CANCELLED].pop_front()?;
        self.write_off(&mut job, guard);
        Some(job)
    }

    /// The first timer of a stopped pool.
    pub(super) fn take_timer(&mut self) -> Option<Job> {
        let [pending, unstarted, _] = &mut self.timers.lists;
        let job = pending.pop_front().or_else(|| unstarted.pop_front())?;
        self.timers.len -= 1;
        Some(job)
    }
}
