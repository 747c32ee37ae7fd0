//! Timers wait by due time, and then join the queue like any job.
//!
//! Only workers look at the clock. One idle worker, the watcher, sleeps until the first timer is due, and a
//! busy one asks the port between jobs whether the alarm has rung.

use super::{Extension, Guard};
use crate::{
    port::{Alarm, Parker, WorkerId},
    queue::Options,
    raw::{
        closure::Submission,
        job::{Header, Job, Location},
        task::Period,
        waiters::List,
    },
    types::{
        error::{RejectError, RejectReason},
        time::{Instant, NextRun, Repeat},
    },
};

/// The most due timers that one call moves to the queue. Later calls move the rest.
const TIMERS_PER_CALL: usize = 32;

/// A delay that is set while the clock stands still is kept as this plus its length. So it sorts after all
/// the timers that have started.
const UNSTARTED: u64 = 1 << 63;

impl<Q: Extension> Guard<'_, Q> {
    /// Admits a timer. It ignores the policy and the queue's capacity.
    pub(crate) fn schedule(
        &mut self,
        task: &mut Submission<'_, Q>,
        options: &Options<'_, Q>,
        delay_nanos: u64,
    ) -> Result<(), RejectError> {
        let is_full = |pool: &Self| pool.timer_slots >= pool.settings.timer_capacity;
        if self.why_closed().is_some() || !is_full(self) {
            self.require_worker().map_err(|reason| self.refuse(reason))?;
        }
        let Some(job) = (!is_full(self)).then(|| self.accept(task, options)).flatten() else {
            let (waiting, capacity) = (self.timer_slots, self.settings.timer_capacity);
            return Err(RejectError {
                is_timer: true,
                waiting,
                capacity,
                ..self.refuse(RejectReason::Saturated)
            });
        };
        self.timer_slots += 1;
        let due = self.due_in(delay_nanos);
        self.arm(job, due);
        self.pass_on();
        Ok(())
    }

    /// A timer or a work item needs an open pool with a live worker. Whether it needs a free one is decided
    /// later.
    #[inline]
    pub(super) fn require_worker(&mut self) -> Result<(), RejectReason> {
        let mut may_grow = true;
        loop {
            self.why_closed().map_or(Ok(()), Err)?;
            if !self.lacks_worker() {
                return Ok(());
            } else if may_grow && self.ctl().workers() == 0 {
                may_grow = self.add_worker().is_some();
            } else if self.await_start() {
                may_grow = true;
            } else {
                return Err(RejectReason::SpawnFailed);
            }
        }
    }

    /// When a delay that is set now will surely have passed.
    #[inline(never)]
    pub(super) fn due_in(&mut self, delay_nanos: u64) -> Instant {
        // The port remembers only the last time that its clock caught up.
        self.start_delays();
        match self.platform().delay_start() {
            _ if delay_nanos == 0 => self.platform().now(),
            Some(start) => Self::started_at(start, delay_nanos),
            None => Instant::from_nanos(UNSTARTED).plus_nanos(delay_nanos),
        }
    }

    fn started_at(start: Instant, delay_nanos: u64) -> Instant {
        let due = start.plus_nanos(delay_nanos);
        if Self::unstarted_delay(due).is_some() { Instant::NEVER } else { due }
    }

    /// The length of a delay that has not started.
    #[inline]
    pub(super) fn unstarted_delay(due: Instant) -> Option<u64> {
        let is_possible = Q::Platform::CLOCK_CAN_STALL && due != Instant::NEVER;
        due.as_nanos().checked_sub(UNSTARTED).filter(|_| is_possible)
    }

    /// `due`, as a time on the clock if the clock is right again.
    pub(super) fn started(&self, due: Instant) -> Instant {
        Self::unstarted_delay(due)
            .and_then(|delay| Some(Self::started_at(self.platform().caught_up_at()?, delay)))
            .unwrap_or(due)
    }

    /// The earliest that `due` can turn out to be.
    pub(super) fn at_the_earliest(&self, due: Instant) -> Instant {
        let due = self.started(due);
        Self::unstarted_delay(due).map_or(due, |delay| self.platform().now().plus_nanos(delay))
    }

    /// Starts the delays that were set while the clock stood still, if it is right again.
    #[inline]
    fn start_delays(&mut self) {
        if Q::Platform::CLOCK_CAN_STALL && self.has_unstarted_delay {
            self.try_to_start_delays();
        }
    }

    #[inline(never)]
    fn try_to_start_delays(&mut self) {
        if self.platform().caught_up_at().is_some() {
            self.has_unstarted_delay = false;
            for job in
                self.store.remove_timers(&|job| Self::unstarted_delay(job.time.get()).is_some())
            {
                if let Some(item) = job.as_item() {
                    self.start_schedule(&item.schedule);
                }
                let due = self.started(job.time.get());
                self.arm(job, due);
            }
            self.set_alarm();
        }
    }

    /// Makes a job a timer. The caller must [pass on](Self::pass_on) the watch, or look at the timers itself.
    #[inline(never)]
    pub(super) fn arm(&mut self, job: Job<Q>, due: Instant) {
        // A worker that waits for this job needs the new time.
        self.notify_helpers(job.topic());
        job.time.set(due);
        job.set_location(Location::Timers);
        self.has_unstarted_delay |= Self::unstarted_delay(due).is_some();
        self.store.add_timer(job);
        self.set_alarm();
    }

    /// After any change to the timers. It wakes the watcher if that would sleep for too long or for nothing.
    /// An alarm that is too early does no harm, so a timer that is put off wakes nobody.
    #[inline(never)]
    pub(crate) fn set_alarm(&mut self) {
        let mut due = self.store.first_due();
        if Q::Platform::CLOCK_CAN_STALL && self.has_unstarted_delay {
            due = due.min(self.platform().now().plus_nanos(1));
        }
        if !self.ctl().is_running() && due > self.ending.horizon() {
            due = Instant::NEVER;
        }
        if self.alarm.as_ref().map_or(Instant::NEVER, |alarm| alarm.at) != due {
            self.alarm = Alarm::new(self.platform(), due);
            self.on_alarm = Some(|pool, worker| {
                if pool.has_alarm_rung() {
                    pool.as_free_worker(worker, Guard::fire_timers);
                }
            });
        }
        let Some((watcher, wakes_at)) = self.watcher else { return };
        let is_relieved =
            due == Instant::NEVER && (Q::Platform::DISARMS_TIMEOUTS || !self.may_stay_for_good());
        if due < wakes_at || is_relieved {
            self.watcher = None;
            self.coming += self.notify(List::Idle, 1, &|idle| idle.topic == watcher.index());
        }
    }

    #[inline]
    pub(super) fn may_alarm_have_rung(&self) -> bool {
        self.alarm.as_ref().is_some_and(|alarm| self.platform().has_rung(alarm.tick))
    }

    /// The port's word may have rung early, and is then out of date too.
    #[inline(never)]
    fn has_alarm_rung(&self) -> bool {
        let Some(alarm) = self.alarm.filter(|_| self.may_alarm_have_rung()) else { return false };
        self.platform().now() >= alarm.at
            || self.platform().alarm(alarm.at) != alarm.tick
            || self.has_unstarted_delay
    }

    #[inline]
    pub(super) fn are_timers_unwatched(&self) -> bool {
        self.alarm.is_some() && self.watcher.is_none()
    }

    #[inline]
    pub(super) fn watch_timers(&mut self, id: WorkerId) -> Option<Alarm> {
        self.watcher = self.alarm.map(|alarm| (id, alarm.at));
        self.alarm
    }

    /// Moves due timers to the queue. The caller must take a job or [pass on](Self::pass_on).
    #[inline(never)]
    pub(crate) fn fire_timers(&mut self) {
        self.start_delays();
        let now = self.platform().now();
        for moved in 0..TIMERS_PER_CALL {
            if moved > 0 && !Q::GROWS && self.store.first_due() <= now {
                // One to a critical section, so that interrupts never wait long.
                self.unlocked(|| ());
            }
            // A stop has set the queue aside, and gives back the timers from where they are.
            let is_due = !self.ending.was_stopped
                && self.store.first_due() <= now.min(self.ending.horizon());
            let Some(job) = is_due.then(|| self.store.pop_timer()).flatten() else { break };
            self.notify_helpers(job.topic());
            self.push_without_room(job);
        }
        self.alarm = None;
        self.set_alarm();
    }

    /// For a thread that is about to read or end the pool, and must see the due timers as queued. To look
    /// at a pool must not make it grow, so this starts a worker only where an earlier start has failed.
    pub(crate) fn catch_up(&mut self) {
        if self.has_alarm_rung() {
            self.fire_timers();
            if !self.wake_idle() && self.wants_worker(true) {
                self.pass_on();
            }
            Q::after_change(self);
        }
    }

    /// When the run is due that follows the one which was due at `last`.
    pub(super) fn next_run(&mut self, last: Instant, period: Period) -> Instant {
        match period.repeat {
            Repeat::CatchingUp => Self::started_at(last, period.nanos),
            Repeat::FixedDelay => self.due_in(period.nanos),
            Repeat::FixedRate => {
                let NextRun { due, missed } =
                    NextRun::at_fixed_rate(last, period.nanos, self.platform().now());
                self.totals.missed_runs = self.totals.missed_runs.saturating_add(missed);
                Self::started_at(due, 0)
            }
        }
    }

    /// In nanoseconds, for a timer that is not yet due.
    pub(crate) fn time_until_due(&self, job: &Header) -> Option<u64> {
        let left = || self.at_the_earliest(job.time.get()).nanos_since(self.platform().now());
        (job.location() == Location::Timers).then(left).filter(|left| *left > 0)
    }

    /// Gives a timer that is not yet due a new delay.
    pub(crate) fn reschedule(&mut self, job: &Header, delay_nanos: u64) -> bool {
        let due = self.due_in(delay_nanos);
        let may_move = self.time_until_due(job).is_some() && self.keeps_timer(job, due);
        let Some(job) = may_move.then(|| self.store.remove_timer(job)).flatten() else {
            return false;
        };
        self.arm(job, due);
        self.pass_on();
        true
    }

    #[inline]
    pub(super) fn time_if_timing(&self) -> Option<Instant> {
        self.settings.timing.then(|| self.platform().now())
    }
}
