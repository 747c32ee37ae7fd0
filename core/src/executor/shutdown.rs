//! The way from running to terminated.

use super::{Extension, Guard, Role, topics};
use crate::{
    ctl::{Ctl, State},
    port::{Parker, ThreadSpawner},
    queue::Terms,
    raw::{
        job::{Class, DISPOSABLE, Header, Job, Location},
        task::TaskRef,
        waiters::{Interest, List},
    },
    shim::{Ordering, heap::Kept},
    types::{event::Event, time::Instant},
};

/// The ways to shut down.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Closing {
    Shutdown,
    /// As `Shutdown`, but timers that are due after this time will not run.
    Within(Instant),
    /// As `Shutdown`, but interrupts the tasks and waits for no timer.
    Unwinding,
    Stop,
}

pub(crate) struct Ending {
    /// `shutdown_now` was called, whatever the state is now.
    pub(crate) was_stopped: bool,
    /// A worker has been started since the shutdown.
    pub(super) has_regrown: bool,
    cancels_timers: bool,
    /// Timers that are due later stay, for a stop to return.
    horizon: Option<Instant>,
    /// A shutdown had a time limit, so the owner's drop does not wait.
    pub(crate) had_limit: bool,
    /// It was the owner's going that shut the pool down.
    pub(crate) is_orphaned: bool,
}

impl Ending {
    pub(super) const NEW: Self = Self {
        was_stopped: false,
        has_regrown: false,
        cancels_timers: false,
        horizon: None,
        had_limit: false,
        is_orphaned: false,
    };

    #[inline]
    pub(super) fn horizon(&self) -> Instant {
        self.horizon.unwrap_or(Instant::NEVER)
    }

    /// Whether a shutdown cancels a timer that is due at `due`.
    fn cancels(&self, job: &Header, due: Instant, now: Instant) -> bool {
        // Nothing would ever return a timer that is never due.
        let is_lost = due == Instant::NEVER && self.horizon.is_none() && !self.was_stopped;
        job.class() == Class::Periodic
            || (due > now && (self.cancels_timers || job.has(DISPOSABLE) || is_lost))
    }
}

/// A job that a stop has taken out of the pool. A task waits in its cell, where a cancel can still find it.
pub(crate) enum Unrun<Q: Extension> {
    Job(Job<Q>),
    Parked(TaskRef<Q>),
}

impl<Q: Extension> Guard<'_, Q> {
    /// Begins a shutdown, or makes it sterner. Gives how many tasks were running.
    pub(crate) fn shutdown(&mut self, closing: Closing) -> usize {
        self.catch_up();
        let running = self.busy + self.running_as_guests;
        let before = self.ctl().state();
        let state =
            before.max(if closing == Closing::Stop { State::Stop } else { State::Shutdown });
        let cancels_timers =
            closing == Closing::Unwinding || self.settings.cancel_timers_on_shutdown;
        self.ending.cancels_timers |= cancels_timers;
        match closing {
            Closing::Within(limit) => {
                (self.ending.horizon, self.ending.had_limit) =
                    (Some(limit.min(self.ending.horizon())), true);
            }
            Closing::Stop => self.ending.was_stopped = true,
            Closing::Shutdown | Closing::Unwinding => {}
        }
        let interrupts = matches!(closing, Closing::Unwinding | Closing::Stop);
        if interrupts {
            self.executor().open.is_interrupting.store(true, Ordering::Release);
        }
        self.set_ctl(Ctl::new(state, self.ctl().workers()));
        let was_stopped = self.ending.was_stopped;
        self.store.close(was_stopped);

        let now = self.platform().now();
        let super::State { store, ending, .. } = &mut **self;
        let cancelled = store.remove_timers(&|job| ending.cancels(job, job.time.get(), now));
        self.set_alarm();
        while self.wake_idle() {}
        [List::Room, List::Helpers, List::Joiners]
            .into_iter()
            .for_each(|list| self.notify_all(list));

        self.as_guest(|pool| {
            if interrupts {
                pool.deliver_interrupt(None);
            }
            if state != before {
                pool.emit(Event::Entered(state));
            }
        });
        self.discard_all(cancelled);
        running
    }

    /// Whether a timer that is moved now, or set by an item that was already running, would run.
    pub(super) fn keeps_timer(&self, job: &Header, due: Instant) -> bool {
        self.ctl().is_running()
            || (self.can_run_jobs()
                && self.at_the_earliest(due) <= self.ending.horizon()
                && !self.ending.cancels(job, due, self.platform().now()))
    }

    /// Says that nobody wants a timer to hold up a shutdown.
    pub(crate) fn make_disposable(&mut self, timer: &TaskRef<Q>) {
        timer.set(DISPOSABLE, true);
        if !self.ctl().is_running() && self.time_until_due(timer).is_some() {
            self.cancel_unstarted(timer);
        }
    }

    /// Takes the next job out of a stopped pool: the queued ones, and then the timers.
    pub(crate) fn take_unrun(&mut self) -> Option<(Unrun<Q>, Terms<'static>)> {
        let unrun = self.store.remove_unrun().or_else(|| self.store.pop_timer()).map(|job| {
            let terms = self.store.terms(&job);
            self.write_off(&job);
            self.store.release(&job);
            (self.give_back(job), terms)
        });
        self.after_removal();
        unrun
    }

    /// Lets go of a job, for a user to run or to drop.
    pub(crate) fn give_back(&mut self, job: Job<Q>) -> Unrun<Q> {
        job.set_location(Location::Returned);
        let task = match job.park(self.exclusive()) {
            Ok(task) => task,
            Err(job) => return Unrun::Job(job),
        };
        if self.ending.was_stopped
            && let Some(waker) = task.swap_waker(None, self.exclusive())
        {
            self.wake(waker);
        }
        Unrun::Parked(task)
    }

    /// Terminates the pool, if it is shut down and has nothing left.
    #[inline]
    pub(crate) fn try_terminate(&mut self) {
        let ctl = self.ctl();
        let is_draining = !ctl.is_running() && !ctl.has_reached(State::Tidying);
        // An interrupt runs no hook. What it withdrew had a worker or a stop's caller, who will look.
        if is_draining
            && ctl.workers() + self.guests + self.store.queued() == 0
            && !self.is_interrupt()
        {
            self.terminate();
        }
    }

    #[inline(never)]
    fn terminate(&mut self) {
        self.set_ctl(Ctl::new(State::Tidying, 0));
        let (hooks, mut kept) = (self.hooks.take(), core::mem::replace(&mut self.kept, Kept::NONE));
        self.in_role(Role::HoldingUpTheEnd, |pool| {
            if let Some(hooks) = hooks {
                pool.call_user(|| hooks.on_terminated());
                // Apart, or a destructor's panic during the hook's would abort.
                pool.call_user(|| drop(hooks));
            }
            while !kept.is_empty() {
                pool.call_user(|| kept.drop_one());
            }
            pool.emit(Event::Entered(State::Terminated));
        });
        self.set_ctl(Ctl::new(State::Terminated, 0));
        self.notify_topic(topics::TERMINATION);
        self.wake_futures(topics::TERMINATION);
    }

    /// Says whether the pool has terminated by `until`. A thread that the end is waiting for gets false at
    /// once. The owner also gives up when a shutdown has had a time limit.
    pub(crate) fn await_termination(&mut self, until: Instant, is_owner: bool) -> bool {
        let gives_up = |pool: &Self| is_owner && pool.ending.had_limit;
        let is_over = |pool: &Self| pool.ctl().state() == State::Terminated || gives_up(pool);
        let is_awaited = self.platform().current_worker().is_some()
            || self.has_role(Role::Spawning)
            || self.has_role(Role::HoldingUpTheEnd);
        if !is_awaited {
            self.wait_until(List::Joiners, Interest::about(topics::TERMINATION), until, &is_over);
        }
        self.ctl().state() == State::Terminated && !gives_up(self)
    }

    /// Waits until the pool has been idle at some moment since the call.
    pub(crate) fn wait_idle(&mut self) {
        self.catch_up();
        let lulls = self.lulls;
        while self.lulls == lulls && !self.is_idle() && !self.ctl().has_reached(State::Tidying) {
            self.has_idle_waiter = true;
            self.wait(List::Joiners, Interest::about(topics::IDLE), Instant::NEVER);
        }
    }
}
