//! Work items: jobs that go round again.
//!
//! An item has up to three things pending: a run that is owed, a delay and a period. A post adds the first,
//! and the other calls set the other two. A run serves all that is due when it starts.

use core::{sync::atomic::Ordering::Relaxed, task::Waker};

use super::{Extension, Guard, Want};
use crate::{
    port::{Parker, ThreadSpawner, WorkerId},
    queue::Options,
    raw::{
        item::{Item, ItemRef, Schedule},
        job::{Begin, Class, Job, Kind, Location},
        task::Period,
        waiters::{Interest, List},
    },
    types::{
        error::RejectReason,
        time::{Instant, Repeat, SharedInstant},
    },
};

/// Spans are in nanoseconds.
#[derive(Clone, Copy)]
pub(crate) enum Post {
    Now,
    After(u64),
    Within(u64),
    Every(u64),
}

/// The clock, as a post with a span found it.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    now: Instant,
    due: Instant,
}

impl Post {
    #[inline]
    pub(crate) fn span(self) -> Option<u64> {
        match self {
            Self::Now => None,
            Self::After(span) | Self::Within(span) | Self::Every(span) => Some(span),
        }
    }
}

pub(crate) struct ItemJob;

impl<Q: Extension> Kind<Q> for ItemJob {
    const BEGIN: Option<Begin<Q>> = Some(|pool, job| {
        let schedule = &job.item().schedule;
        if schedule.next() != Instant::NEVER {
            pool.serve_due(schedule);
        }
        schedule.is_owed.store(false, Relaxed);
    });

    fn finish(pool: &mut Guard<'_, Q>, mut job: Job<Q>) -> Option<Waker> {
        let schedule = &job.item().schedule;
        if job.location() != Location::Running {
            schedule.clear();
        } else if !job.can_run() || !pool.ctl().is_running() {
            // A panic or a shutdown ends a period, as it does a timer's.
            schedule.end_period();
        } else if schedule.is_tick_served.load(Relaxed) {
            let period =
                Period { nanos: schedule.period.get().as_nanos(), repeat: Repeat::FixedRate };
            schedule.tick.set(pool.next_run(schedule.tick.get(), period));
        }
        schedule.is_tick_served.store(false, Relaxed);
        schedule.is_withdrawn.store(false, Relaxed);
        job.renew_item();
        if schedule.is_pending() {
            pool.accepted += 1;
            pool.send_round(job);
        } else {
            pool.release_item(job);
        }
        None
    }
}

impl Schedule {
    #[inline]
    fn next(&self) -> Instant {
        self.delay.get().min(self.tick.get())
    }

    fn is_pending(&self) -> bool {
        self.is_owed.load(Relaxed) || self.has_delay.load(Relaxed) || self.repeats()
    }

    fn repeats(&self) -> bool {
        self.period.get() != Instant::ZERO
    }

    fn set_delay(&self, due: Option<Instant>) {
        self.has_delay.store(due.is_some(), Relaxed);
        self.delay.set(due.unwrap_or(Instant::NEVER));
    }

    fn end_period(&self) {
        self.period.set(Instant::ZERO);
        self.tick.set(Instant::NEVER);
        self.is_tick_served.store(false, Relaxed);
    }

    fn clear(&self) {
        self.is_owed.store(false, Relaxed);
        self.set_delay(None);
        self.end_period();
    }
}

impl<Q: Extension> Guard<'_, Q> {
    /// The first half of a post that has a span. It is a critical section of its own, so that interrupts
    /// never wait long.
    #[inline(never)]
    pub(crate) fn read_clock(&mut self, item: &Item, span: u64) -> Reading {
        if item.owner() == self.executor().address() {
            self.start_schedule(&item.schedule);
        }
        Reading { due: self.due_in(span), now: self.platform().now() }
    }

    #[inline]
    pub(crate) fn post(
        &mut self,
        item: &ItemRef<Q>,
        post: Post,
        reading: Option<Reading>,
        options: &Options<'_, Q>,
    ) -> Result<(), RejectReason> {
        if matches!(post, Post::Every(0)) {
            return Err(self.why_closed().unwrap_or(RejectReason::ZeroPeriod));
        }
        self.require_worker()?;
        let job = match item.claim(self) {
            Some(mut job) => {
                let (name, extra) = (options.name.or(item.name), Default::default());
                self.take_on(&mut job, &Options { name, class: Class::Timer, extra, ..*options });
                Some(job)
            }
            None if item.owner() != self.executor().address() => {
                return Err(RejectReason::PendingElsewhere);
            }
            None if self.is_withdrawn_run(item) => return Ok(()),
            None => None,
        };
        match reading {
            None => item.schedule.is_owed.store(true, Relaxed),
            Some(reading) => self.set_time(&item.schedule, post, reading),
        }
        // One that is queued or running keeps its turn, and its end looks at the schedule.
        let is_timer = item.header().location() == Location::Timers;
        if let Some(job) = if is_timer { self.store.remove_timer(item.header()) } else { job } {
            let starts_worker =
                item.schedule.is_owed.load(Relaxed) && self.wants_worker(self.has_slot_or_worker());
            self.send_round(job);
            if starts_worker {
                self.add_worker();
            }
            self.pass_on();
        }
        Ok(())
    }

    /// Whether the caller is a run of this item that has been withdrawn.
    fn is_withdrawn_run(&self, item: &Item) -> bool {
        item.schedule.is_withdrawn.load(Relaxed)
            && !self.is_interrupt()
            && self.platform().current_worker()
                == Some(WorkerId::new(item.header().ticket.get() as usize))
    }

    #[inline]
    fn set_time(&mut self, schedule: &Schedule, post: Post, Reading { now, due }: Reading) {
        let (delay, tick) = (schedule.delay.get(), schedule.tick.get());
        if Self::unstarted_delay(due).is_some() {
            schedule.may_be_unstarted.store(true, Relaxed);
        }

        // What has come due is owed, and only a withdrawal takes that back.
        if delay <= now || (tick <= now && !schedule.is_tick_served.load(Relaxed)) {
            schedule.is_owed.store(true, Relaxed);
        }
        match post {
            Post::Within(_) => {
                let is_earlier =
                    delay > now && self.at_the_earliest(delay) <= self.at_the_earliest(due);
                schedule.set_delay(Some(if is_earlier { delay } else { due }));
            }
            Post::Every(span) => {
                schedule.set_delay(None);
                schedule.end_period();
                schedule.period.set(Instant::from_nanos(span));
                schedule.tick.set(due);
            }
            Post::After(_) | Post::Now => {
                schedule.set_delay(Some(due));
                schedule.end_period();
            }
        }
    }

    /// As a run starts: it stands for the delay and the period's tick, if they are due.
    #[inline(never)]
    fn serve_due(&mut self, schedule: &Schedule) {
        let now = self.platform().now();
        self.start_schedule(schedule);
        schedule.is_tick_served.store(schedule.tick.get() <= now, Relaxed);
        if schedule.delay.get() <= now {
            schedule.set_delay(None);
        }
    }

    /// Turns the times that were set while the clock stood still into times on the clock, if it is
    /// right again.
    #[inline]
    pub(super) fn start_schedule(&self, schedule: &Schedule) {
        if Q::Platform::CLOCK_CAN_STALL && schedule.may_be_unstarted.load(Relaxed) {
            let is_left = self.start_time(&schedule.delay) | self.start_time(&schedule.tick);
            schedule.may_be_unstarted.store(is_left, Relaxed);
        }
    }

    /// Says whether it still has not started.
    #[inline(never)]
    fn start_time(&self, time: &SharedInstant) -> bool {
        time.set(self.started(time.get()));
        Self::unstarted_delay(time.get()).is_some()
    }

    /// Queues an item that is owed a run, or else makes it a timer.
    #[inline]
    fn send_round(&mut self, job: Job<Q>) {
        let schedule = &job.item().schedule;
        let was_timer = job.location() == Location::Timers;
        if !schedule.is_owed.load(Relaxed) || self.ending.was_stopped {
            return self.arm_item(job);
        }
        job.set_class(Class::Timer);
        self.stamp(&job);
        self.notify_helpers(job.topic());
        self.push_without_room(job);
        if was_timer {
            self.set_alarm();
        }
    }

    #[inline(never)]
    fn arm_item(&mut self, job: Job<Q>) {
        let schedule = &job.item().schedule;
        self.start_schedule(schedule);
        let (delay, tick) = (schedule.delay.get(), schedule.tick.get());
        let is_delay_first =
            tick == Instant::NEVER || self.at_the_earliest(delay) < self.at_the_earliest(tick);
        let due = if is_delay_first { delay } else { tick };
        job.set_class(if schedule.repeats() { Class::Periodic } else { Class::Timer });
        if self.keeps_timer(&job, due) {
            self.arm(job, due);
        } else {
            self.write_off(&job);
            self.release_item(job);
        }
    }

    fn release_item(&mut self, job: Job<Q>) {
        job.item().schedule.clear();
        job.set_location(Location::Nowhere);
        self.store.release(&job);
        self.notify_topic(job.topic());
        job.release_item();
    }

    /// Takes back all that an item has pending, and says whether there was any.
    pub(crate) fn withdraw(&mut self, item: &Item) -> bool {
        if item.owner() != self.executor().address() {
            return false;
        }
        if let Some(job) = self.remove(item.header()) {
            self.write_off(&job);
            self.release_item(job);
            self.after_removal();
            return true;
        }
        let is_running = item.header().location() == Location::Running;
        let was_pending = is_running && item.schedule.is_pending();
        item.schedule.clear();
        item.schedule.is_withdrawn.store(is_running, Relaxed);
        was_pending
    }

    /// Waits until `item` is neither pending nor running, and says whether it is so.
    pub(crate) fn wait_for(&mut self, item: &Item, until: Instant) -> bool {
        let (header, address) = (item.header(), self.executor().address());
        let me = self.platform().current_worker();
        let is_own_run = header.location() == Location::Running
            && me == Some(WorkerId::new(header.ticket.get() as usize));
        if until == Instant::NEVER {
            _ = self.help_until(Want::Job(header), &|_| item.owner() != address);
        } else if !is_own_run {
            self.wait_until(List::Joiners, Interest::about(header.topic()), until, &|_| {
                item.owner() != address
            });
        }
        item.owner() == 0
    }
}
