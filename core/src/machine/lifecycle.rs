//! Starting, changing and ending the pool.

use core::task::Waker;

use super::{Machine, Phase, Worker, timers::Due};
use crate::{
    config::{Config, ConfigError, Policy, Queue, Settings},
    ctl::{Ctl, State, Status},
    hooks::HooksRef,
    meta::Place,
    name::Name,
    port::Platform,
    raw::{job::Job, lock::Guard, memory::Arrays, wait::WaitQueue},
    storage::Limits,
    sync::Ordering,
    time::Instant,
    usage,
};

/// What the user gave the pool. Its destructors are user code.
pub(crate) struct UserCode {
    pub(crate) name: Option<Name>,
    pub(crate) hooks: Option<HooksRef>,
    pub(crate) has_handler: bool,
    /// What may hold handles to the pool, and so must go when it terminates.
    #[cfg(feature = "alloc")]
    pub(crate) kept: alloc::vec::Vec<alloc::boxed::Box<dyn Send>>,
}

impl UserCode {
    pub(super) const NONE: Self = Self {
        name: None,
        hooks: None,
        has_handler: false,
        #[cfg(feature = "alloc")]
        kept: alloc::vec::Vec::new(),
    };

    pub(crate) fn name(&self) -> Name {
        self.name.clone().unwrap_or_else(|| "".into())
    }

    /// All but the name, for a pool that is terminating.
    pub(crate) fn take(&mut self) -> Self {
        let rest = Self { name: self.name.clone(), has_handler: self.has_handler, ..Self::NONE };
        core::mem::replace(self, rest)
    }
}

/// The ways to shut down.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Closing {
    Shutdown,
    /// As `Shutdown`, but timers that are due after this time will not run.
    Within(Instant),
    /// As `Shutdown`, but interrupts the tasks and waits for no timer.
    Unwinding,
    Stop,
}

pub(super) struct Ending {
    /// Threads that are in the middle of a shutdown. Termination waits for them.
    closers: usize,
    is_interrupting: bool,
    pub(super) cancels_timers: bool,
    /// A shutdown had a time limit, so the owner's drop does not wait.
    has_deadline: bool,
    /// It was the owner's going that shut the pool down.
    is_orphaned: bool,
}

impl Ending {
    pub(super) const NEW: Self = Self {
        closers: 0,
        is_interrupting: false,
        cancels_timers: false,
        has_deadline: false,
        is_orphaned: false,
    };
}

/// A job from a stopped pool.
pub(crate) enum Unrun {
    /// For the user.
    Job(Job),
    /// A scoped task, which borrows and so must not leave its scope. Its waker is to be woken.
    Stranded(Option<Waker>),
}

impl<K: Platform> Machine<K> {
    /// Gives the pool the arrays of its `static`, unless it has them.
    pub(crate) fn use_arrays(&mut self, arrays: &Arrays<Worker<K::Thread>>, guard: &Guard<'_, K>) {
        if let Some((memory, slots)) = arrays.take(Worker::vacant, guard) {
            (self.memory, self.workers.slots) = (memory, slots);
        }
    }

    /// Gives the pool memory on the heap, unless it has some.
    #[cfg(feature = "alloc")]
    pub(crate) fn use_heap(&mut self, limits: &Limits) {
        use crate::raw::memory::{Memory, Slots};
        if self.workers.slots.is_none() {
            let fixed = if limits.grows() { 0 } else { limits.workers };
            self.workers.slots = Slots::on_heap((0..fixed).map(|_| Worker::vacant()).collect());
            self.memory = Memory::on_heap(limits);
        }
    }

    pub(crate) fn start(
        &mut self,
        name: Name,
        config: &Config,
        limits: &'static Limits,
        default_size: usize,
    ) -> Result<(), ConfigError> {
        if self.settings.are_set() {
            return Err(ConfigError::AlreadyStarted);
        }
        let settings = config.resolve(limits, default_size, self.user.has_handler)?;
        (self.limits, self.default_size, self.user.name) = (Some(limits), default_size, Some(name));
        self.store(settings);
        Ok(())
    }

    /// Replaces all the settings.
    pub(crate) fn reconfigure(
        &mut self,
        config: &Config,
        guard: &mut Guard<'_, K>,
    ) -> Result<(), ConfigError> {
        let limits = self.limits.ok_or(ConfigError::NotStarted)?;
        // The handler was given in code, and a file that is silent on policy must not turn it off.
        let config = config.or_policy(self.user.has_handler.then_some(Policy::Custom));
        let settings = config.resolve(limits, self.default_size, self.user.has_handler)?;
        self.change(&|_| Ok(settings), guard)
    }

    pub(crate) fn change(
        &mut self,
        edit: &dyn Fn(Settings) -> Result<Settings, ConfigError>,
        guard: &mut Guard<'_, K>,
    ) -> Result<(), ConfigError> {
        let limits = self.limits.ok_or(ConfigError::NotStarted)?;
        usage::CHANGES.enable();
        let (old, new) = (self.settings, edit(self.settings)?);
        new.check(limits, self.user.has_handler)?;
        self.gather(guard);
        self.store(new);
        let restarts_keep_alive =
            new.core_size < old.core_size || (new.allow_core_timeout && !old.allow_core_timeout);
        for worker in self.workers.slots.iter_mut() {
            let is_idle = worker.phase == Phase::Idle;
            if if is_idle { restarts_keep_alive } else { !old.timing } {
                worker.since = Instant::NEVER;
            }
            worker.thread.iter().filter(|_| is_idle).for_each(|thread| guard.wake(thread));
        }
        self.notify_all_submitters(guard);
        let rise = |size: fn(&Settings) -> usize| size(&new).saturating_sub(size(&old));
        self.spares_wanted +=
            rise(Settings::size_before_queueing).max(rise(|settings| settings.core_size));
        self.has_deferred = true;
        Ok(())
    }

    fn store(&mut self, settings: Settings) {
        self.capacity = settings.queue.capacity().unwrap_or(usize::MAX);
        self.size_before_queueing = settings.size_before_queueing();
        self.queue.by_priority = matches!(settings.queue, Queue::Priority(_));
        self.timing = settings.timing;
        self.settings = settings;
    }

    pub(super) fn set_state(&mut self, state: State, guard: &Guard<'_, K>) {
        self.ctl = Ctl::new(state, self.ctl.count());
        // Whoever sees the state also sees what was written before the call that set it.
        guard
            .base()
            .status
            .store(Status::new(state, self.ending.is_interrupting).0, Ordering::Release);
    }

    /// Begins a shutdown, and gives the state that it entered, if any. The caller then discards the
    /// [cancelled timers](Self::take_cancelled_timer), and calls [`end_close`](Self::end_close).
    pub(crate) fn close(&mut self, closing: Closing, guard: &mut Guard<'_, K>) -> Option<State> {
        self.gather(guard);
        usage::SHUTDOWN.enable();
        let (before, ending) = (self.state(), &mut self.ending);
        let state =
            before.max(if closing == Closing::Stop { State::Stop } else { State::Shutdown });
        ending.closers += 1;
        ending.is_interrupting |= matches!(closing, Closing::Unwinding | Closing::Stop);
        ending.cancels_timers |=
            closing == Closing::Unwinding || self.settings.cancel_timers_on_shutdown;
        let last_due = match closing {
            _ if ending.cancels_timers => guard.now(),
            // Nothing would ever return a timer that is never due.
            Closing::Shutdown if !ending.has_deadline => Instant::from_nanos(u64::MAX - 1),
            _ => Instant::NEVER,
        };
        if let Closing::Within(deadline) = closing {
            ending.has_deadline = true;
            self.timers.shorten_horizon(deadline);
        }
        if before < State::Stop {
            self.cancel_timers(last_due, guard);
        }
        self.set_state(state, guard);
        if state == State::Stop {
            self.empty_lanes(guard);
        }
        // Idle workers leave, sleeping tasks see their interrupt, and joiners look again.
        self.workers
            .slots
            .iter()
            .filter_map(|worker| worker.thread.as_ref())
            .for_each(|thread| guard.wake(thread));
        guard.notify_topics();
        self.notify_all_submitters(guard);
        (state != before).then_some(state)
    }

    pub(crate) fn end_close(&mut self) {
        self.ending.closers -= 1;
        self.note_departure();
    }

    /// Whether a timer that is moved now, or set by an item that was already running, would run.
    pub(super) fn keeps_timer(&self, due: Due) -> bool {
        let will_run = match due {
            Due::At(due) => due != Instant::NEVER && self.timers.will_run_at(due),
            Due::After(_) => true,
        };
        let is_draining = !self.is_stopped() && self.live() > 0;
        self.ctl.is_running() || (is_draining && !self.ending.cancels_timers && will_run)
    }

    /// Records that the owner is going, just before its shutdown.
    pub(crate) fn disown(&mut self) {
        self.ending.is_orphaned |= self.ctl.is_running();
    }

    #[cfg(feature = "alloc")]
    pub(crate) fn is_orphaned(&self) -> bool {
        self.ending.is_orphaned
    }

    pub(crate) fn has_shutdown_deadline(&self) -> bool {
        self.ending.has_deadline
    }

    /// Takes the next job out of a stopped pool: the queued ones, and then the timers.
    pub(crate) fn take_unrun(&mut self, guard: &mut Guard<'_, K>) -> Option<Unrun> {
        let mut job = self.queue.pop(&mut self.memory).or_else(|| self.take_timer())?;
        self.note_room(guard);
        self.totals.cancelled += 1;
        self.let_go(&mut job, guard);
        if job.group().is_none() {
            return Some(Unrun::Job(job));
        }
        let waker = job.task().and_then(|task| task.take_waker(guard));
        self.put_down(job, Place::Stranded, guard);
        Some(Unrun::Stranded(waker))
    }

    pub(super) fn is_ready_to_terminate(&self) -> bool {
        !self.ctl.is_running()
            && !self.ctl.has_reached(State::Tidying)
            && self.ctl.count() + self.workers.leaving + self.queue.len() + self.ending.closers == 0
    }

    /// For the caller that has run the terminated hook.
    pub(crate) fn terminate(&mut self, guard: &mut Guard<'_, K>) {
        self.set_state(State::Terminated, guard);
        guard.notify_all(WaitQueue::TERMINATION);
        guard.notify_all(WaitQueue::TERMINATION_FUTURES);
        self.has_deferred = true;
    }
}
