//! Waiting for a job or a scope.
//!
//! A worker that waits may be the only one able to run what it waits for, so it runs that in place. It runs
//! nothing else, since any other job could need a lock that the waiter holds. When the pool cannot run its
//! jobs, every waiter does the same.

use super::{Extension, Guard};
use crate::{
    ctl::State,
    port::{Parker, ThreadSpawner, WorkerId},
    raw::{
        group::Group,
        job::{Header, Job, Location},
        task::TaskRef,
        waiters::{Interest, List},
    },
    types::{context::Signal, error::JoinError, time::Instant},
};

#[derive(Clone, Copy)]
pub enum Want<'a> {
    Job(&'a Header),
    Scope(&'a Group),
}

impl Want<'_> {
    #[inline]
    pub(crate) fn topic(self) -> usize {
        match self {
            Self::Job(job) => job.topic(),
            Self::Scope(group) => group.topic(),
        }
    }
}

/// What came of one try to bring the end of a wait nearer.
pub enum Help {
    /// It has run a job, or the lock was free. Look again.
    LookAgain,
    /// The wait could never end.
    GiveUp(JoinError),
    /// There is nothing to run before this time, or before the store's obstacle `also` has gone.
    Sleep { until: Instant, also: usize },
}

impl Help {
    pub(crate) const SLEEP: Self = Self::Sleep { until: Instant::NEVER, also: 0 };
}

impl<Q: Extension> Guard<'_, Q> {
    /// Waits until the task has finished, or fails if that could never be.
    pub(crate) fn join(&mut self, task: &TaskRef<Q>) -> Result<(), JoinError> {
        self.help_until(Want::Job(task), &|pool| !task.watch(pool.exclusive()))
    }

    /// Says whether the task has finished, or a stop has returned it, by `until`. It runs nothing meanwhile.
    pub(crate) fn wait_for_task(&mut self, task: &TaskRef<Q>, until: Instant) -> bool {
        self.wait_until(List::Joiners, Interest::about(task.topic()), until, &|pool| {
            pool.is_given_back(task) || !task.watch(pool.exclusive())
        })
    }

    pub(crate) fn join_scope(&mut self, group: &Group) -> Result<(), JoinError> {
        self.help_until(Want::Scope(group), &|pool| !group.watch(pool.exclusive()))
    }

    pub(super) fn help_until(
        &mut self,
        want: Want<'_>,
        is_over: &dyn Fn(&Self) -> bool,
    ) -> Result<(), JoinError> {
        while !is_over(self) {
            match self.help(want) {
                Help::LookAgain => {}
                Help::GiveUp(error) => return Err(error),
                Help::Sleep { until, also } => self.sleep_as_waiter(want.topic(), also, until),
            }
        }
        Ok(())
    }

    pub(crate) fn sleep_as_waiter(&mut self, topic: usize, also: usize, until: Instant) {
        let interest =
            Interest { also, thread: self.platform().thread_id(), ..Interest::about(topic) };
        let list = if self.may_help() { List::Helpers } else { List::Joiners };
        if list == List::Helpers {
            Q::before_helper_sleeps(self, interest);
        }
        self.wait(list, interest, until);
    }

    /// Runs one job that the caller is waiting for, if it may and there is one.
    pub(crate) fn help(&mut self, want: Want<'_>) -> Help {
        if matches!(want, Want::Job(job) if self.is_given_back(job)) {
            return Help::GiveUp(JoinError::CANCELLED);
        }
        if !self.may_help() {
            return Help::SLEEP;
        }
        if let Some(job) = self.take_own_first_task(want.topic()) {
            let terms = self.store.terms(&job);
            self.run_in_place(job, terms);
            return Help::LookAgain;
        }
        let Want::Job(job) = want else { return Q::help(self, want) };
        let is_mine =
            self.platform().current_worker() == Some(WorkerId::new(job.ticket.get() as usize));
        match job.location() {
            Location::Running if is_mine => Help::GiveUp(JoinError::DEADLOCK),
            Location::Timers => self.help_timer(job),
            _ => Q::help(self, want),
        }
    }

    /// Only a start or stop hook can wait for its own worker's first task.
    fn take_own_first_task(&mut self, topic: usize) -> Option<Job<Q>> {
        let worker = self.platform().current_worker()?;
        let job = self.store.seats().get(worker.index())?.first_task.as_ref()?;
        let is_wanted =
            job.topic() == topic || job.group().is_some_and(|group| group.signal.is_inside(topic));
        is_wanted.then(|| self.take_first_task(worker)).flatten()
    }

    fn help_timer(&mut self, job: &Header) -> Help {
        let due = self.at_the_earliest(job.time.get());
        if due > self.ending.horizon() {
            return Help::GiveUp(JoinError::CANCELLED);
        } else if due > self.platform().now() {
            return Help::Sleep { until: due, also: 0 };
        }
        self.fire_timers();
        self.pass_on();
        Help::LookAgain
    }

    /// Whether a stop has returned this job, or is about to. Whoever has it may be waiting for the joiner.
    pub(crate) fn is_given_back(&self, job: &Header) -> bool {
        self.ending.was_stopped
            && !job.class().is_scoped()
            && matches!(job.location(), Location::Queue | Location::Timers | Location::Returned)
    }

    pub(crate) fn may_help(&self) -> bool {
        !self.can_run_jobs() || self.platform().current_worker().is_some()
    }

    pub(crate) fn can_run_jobs(&self) -> bool {
        self.live() > 0 && !self.ctl().has_reached(State::Stop)
    }

    /// A scope has a new task, so a thread that waits for it, or for a task round it, has one to run.
    #[inline]
    pub(crate) fn offer_to_helpers(&mut self, scope: &Signal) {
        if self.has_waiters(List::Helpers) {
            self.notify(List::Helpers, 1, &|helper| scope.is_inside(helper.topic));
        }
    }
}
