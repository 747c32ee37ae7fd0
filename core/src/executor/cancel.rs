//! Taking a job back before it starts, and interrupting one that has.

use super::{Extension, Guard};
use crate::{
    port::{Parker, WorkerId},
    queue::Seat,
    raw::{
        group::Group,
        job::{Class, Header, Job, Location},
        task::TaskRef,
        waiters::{Interest, List},
    },
    shim::{Ordering, lineage},
    types::{error::JoinError, outcomes::Cancel},
};

impl<Q: Extension> Guard<'_, Q> {
    pub(crate) fn cancel(&mut self, task: &TaskRef<Q>) -> Cancel {
        if task.is_finished() || task.is_interrupted() {
            return Cancel::TooLate;
        } else if self.cancel_unstarted(task) {
            return Cancel::Removed;
        }
        task.interrupt();
        self.deliver_interrupt(Some(task.topic()));
        Cancel::Interrupted
    }

    /// Drops a task that has not started, and says whether it was one. Whoever cancels several tasks does
    /// this to all of them first, or a worker that an interrupt frees would start one that is about to go.
    pub(crate) fn cancel_unstarted(&mut self, task: &TaskRef<Q>) -> bool {
        let returned = task.unpark(self.exclusive());
        let Some(job) = returned.or_else(|| self.remove(task).inspect(|job| self.write_off(job)))
        else {
            return false;
        };
        job.set_location(Location::Nowhere);
        job.interrupt();
        self.discard_removed(job, JoinError::CANCELLED);
        true
    }

    /// Drops a scope's tasks that have not started, and interrupts the others.
    pub(crate) fn cancel_scope(&mut self, group: &Group) {
        group.is_cancelled.store(true, Ordering::Release);
        let queued = self.store.remove_scope(group);
        self.discard_all(queued);
        self.cancel_first_tasks(&|_, job| {
            job.group().is_some_and(|its| its.topic() == group.topic())
        });
        group.signal.is_interrupted.store(true, Ordering::Release);
        self.deliver_interrupt(Some(group.topic()));
    }

    /// Wakes the sleepers that an interrupt of the task or the scope with this topic may have reached, or
    /// with no topic all of them.
    pub(crate) fn deliver_interrupt(&mut self, topic: Option<usize>) {
        lineage::note_interrupt();
        if !lineage::IS_KEPT {
            self.spread_interrupts();
        }
        self.notify(List::Sleepers, usize::MAX, &|sleeper| {
            topic.is_none_or(|topic| sleeper.topic == topic) || sleeper.also != 0
        });
        if lineage::IS_KEPT {
            let address = self.executor().address();
            self.unlocked(|| lineage::forward_interrupt(address));
        }
    }

    /// Interrupts each listed scope whose opener is interrupted, and each listed job whose scope is. Those
    /// are listed before it, so one pass reaches any depth.
    fn spread_interrupts(&self) {
        for (child, flag) in self.flags() {
            if self
                .flags()
                .any(|(parent, flag)| parent.topic == child.also && flag.load(Ordering::Relaxed))
            {
                flag.store(true, Ordering::Release);
            }
        }
    }

    /// Runs a scope with the lock free, and listed as part of the task that the thread is running.
    pub(crate) fn with_scope_listed<R>(&mut self, group: &Group, scope: impl FnOnce() -> R) -> R {
        let thread = self.platform().thread_id();
        let opener = self
            .flags()
            .filter(|(job, _)| job.thread == thread)
            .last()
            .map_or(0, |(job, _)| job.topic);
        let interest = Interest { also: opener, ..Interest::about(group.topic()) };
        self.flagged(Some(interest), &group.signal.is_interrupted, |pool| {
            pool.spread_interrupts();
            pool.unlocked(scope)
        })
    }

    /// Takes a job that has not started out of wherever it is in the pool.
    pub(crate) fn remove(&mut self, job: &Header) -> Option<Job<Q>> {
        let job = match job.location() {
            Location::Queue => self.store.remove(job),
            Location::Timers => self.store.remove_timer(job).inspect(|_| self.set_alarm()),
            Location::Seat => self.unseat(job).inspect(|job| self.store.ended(job)),
            Location::Nowhere | Location::Running | Location::Returned => None,
        }?;
        job.set_location(Location::Nowhere);
        Some(job)
    }

    pub(super) fn unseat(&mut self, job: &Header) -> Option<Job<Q>> {
        self.take_first_task(WorkerId::new(job.ticket.get() as usize))
    }

    /// The worker goes on to come for any job.
    pub(crate) fn take_first_task(&mut self, worker: WorkerId) -> Option<Job<Q>> {
        let seat = self.seat(worker);
        let job = seat.first_task.take()?;
        seat.is_running = false;
        self.busy -= 1;
        self.coming += 1;
        Some(job)
    }

    /// Drops the wanted jobs that new workers have not collected yet.
    pub(crate) fn cancel_first_tasks(&mut self, is_wanted: &dyn Fn(&Q, &Job<Q>) -> bool) {
        while let Some(job) = self.remove_first_task(is_wanted) {
            self.write_off(&job);
            self.discard_removed(job, JoinError::CANCELLED);
        }
    }

    pub(crate) fn remove_first_task(
        &mut self,
        is_wanted: &dyn Fn(&Q, &Job<Q>) -> bool,
    ) -> Option<Job<Q>> {
        let has_one = |seat: &Seat<Q>| {
            seat.first_task.as_ref().is_some_and(|job| is_wanted(&self.store, job))
        };
        let worker = self.store.seats().iter().position(has_one)?;
        self.take_first_task(WorkerId::new(worker)).inspect(|job| self.store.ended(job))
    }

    /// An accepted job leaves the pool unrun.
    pub(crate) fn write_off(&mut self, job: &Job<Q>) {
        job.set_location(Location::Nowhere);
        self.count_cancelled(job);
    }

    pub(super) fn count_cancelled(&mut self, job: &Header) {
        self.totals.cancelled += u64::from(job.class() != Class::Silent);
    }

    /// Drops jobs that were taken out together.
    pub(crate) fn discard_all(&mut self, jobs: impl Iterator<Item = Job<Q>>) {
        self.as_guest(|pool| {
            for job in jobs {
                pool.write_off(&job);
                pool.discard(job, JoinError::CANCELLED);
            }
        });
        self.after_removal();
    }

    /// Drops a job that has just been removed. Its slot is free before its destructor runs.
    pub(crate) fn discard_removed(&mut self, job: Job<Q>, error: JoinError) {
        self.after_removal();
        self.discard(job, error);
    }

    /// For a pool that is about to go.
    #[allow(dead_code, reason = "a pool in a `static` never goes")]
    pub(crate) fn drop_all_jobs(&mut self) {
        while let Some(job) = self
            .remove_first_task(&|_, _| true)
            .or_else(|| self.store.pop())
            .or_else(|| self.store.pop_timer())
        {
            job.set_location(Location::Nowhere);
            self.store.ended(&job);
            self.discard(job, JoinError::CANCELLED);
        }
    }

    /// A job has left other than through a worker's loop.
    #[inline(never)]
    pub(crate) fn after_removal(&mut self) {
        self.review_idle_workers();
        self.pass_on();
        self.try_terminate();
    }
}
