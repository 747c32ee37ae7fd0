//! The pool's side of a task that has a handle.

use core::task::Waker;

use super::{Executor, Extension, Guard};
use crate::{
    raw::{
        group::Group,
        job::{Begin, Class, Job, Kind, Location},
        task::Finished,
    },
    shim::span::Span,
    types::error::JoinError,
};

pub(crate) struct TaskJob;

impl<Q: Extension> Kind<Q> for TaskJob {
    /// A timer that runs once gives up its slot as it starts, so that it can schedule its successor.
    const BEGIN: Option<Begin<Q>> = Some(|pool, job| {
        if job.class() == Class::Timer {
            pool.free_timer_slot(job);
        }
    });

    fn finish(pool: &mut Guard<'_, Q>, mut job: Job<Q>) -> Option<Waker> {
        if job.can_run() {
            job = pool.repeat(job)?;
        }
        if !job.class().takes_room() {
            pool.free_timer_slot(&job);
        }
        job.set_location(Location::Nowhere);
        pool.store.release(&job);
        loop {
            match job.resolve(pool.exclusive()) {
                Ok(finished) => return pool.tell(finished),
                Err(unwanted) => job = unwanted,
            }
            pool.pass_on();
            let executor = pool.executor();
            pool.unlocked(|| executor.drop_unwanted_result(&mut job));
        }
    }
}

impl<Q: Extension> Guard<'_, Q> {
    fn free_timer_slot(&mut self, job: &Job<Q>) {
        job.set_class(Class::Kept);
        self.timer_slots -= 1;
    }

    /// Schedules the next run of a periodic task. If it is to end instead, it comes back as cancelled.
    #[inline(never)]
    fn repeat(&mut self, mut job: Job<Q>) -> Option<Job<Q>> {
        if let Some(period) =
            job.period().filter(|_| self.ctl().is_running() && !job.is_interrupted())
        {
            let due = self.next_run(job.time.get(), period);
            self.accepted += 1;
            self.arm(job, due);
            return None;
        }
        job.set_location(Location::Nowhere);
        let executor = self.executor();
        self.unlocked(|| {
            drop(executor.fail(&mut job, JoinError::CANCELLED));
            *job.span() = Span::NONE;
        });
        Some(job)
    }

    /// Wakes the threads that wait for a task or its scope, and gives the task's waker.
    #[inline]
    pub(crate) fn tell(&mut self, finished: Finished<Q>) -> Option<Waker> {
        if let Some(scope) = finished.scope {
            self.notify_topic(scope);
        }
        let task = finished.watched?;
        self.notify_topic(task.topic());
        let waker = task.swap_waker(None, self.exclusive());
        task.release(self.exclusive());
        waker
    }
}

impl<Q: Extension> Executor<Q> {
    /// Resolves a task that the store never knew. It takes the lock only if somebody has to be told.
    #[inline]
    #[allow(dead_code, reason = "only a store that grows keeps tasks of its own")]
    pub(crate) fn resolve(&self, mut job: Job<Q>) {
        job.set_location(Location::Nowhere);
        let finished = loop {
            match self.exclusively(|right| job.resolve(right)) {
                Ok(finished) => break finished,
                Err(unwanted) => job = unwanted,
            }
            self.drop_unwanted_result(&mut job);
        };
        if finished.watched.is_some() || finished.scope.is_some() {
            let waker = self.lock().tell(finished);
            self.contain(|| waker.map(Waker::wake));
        }
    }

    /// For a task whose handle is gone. Its scope must not end before this has.
    #[cold]
    pub(crate) fn drop_unwanted_result(&self, job: &mut Job<Q>) {
        self.contain(|| job.clear());
        if let Some(error) = job.swap_error(None) {
            self.abandon(error, job.group());
        }
    }

    /// Ends an error that nobody will join. A scope keeps its first panic or expiry, to report.
    #[cold]
    pub(crate) fn abandon(&self, error: JoinError, group: Option<&Group>) {
        let left = match group.filter(|_| error.is_panic() || error.is_expired()) {
            Some(group) => group.fail(error, self.lock().exclusive()),
            None => Some(error),
        };
        self.contain(|| drop(left));
    }
}
