//! The pool's side of a task that has a handle: running it, and resolving the handle.

use super::{
    Engine,
    worker::{Ending, JobOps, Runner},
};
use crate::{
    call::Period,
    context::Context,
    error::{Interrupted, JoinError},
    extras::Extras,
    machine::{Fate, Machine, Next},
    port::Platform,
    raw::{
        job::Job,
        lock::Guard,
        scope::Group,
        task::{EmptyCell, Finished, Task},
        wait::WaitQueue,
    },
    sync::{self, Ordering, Panic},
    time::Instant,
};

/// What else the hold that resolves a handle is to do.
type Then<'a, K> = dyn FnMut(&mut Machine<K>, &mut Guard<'_, K>) -> Next + 'a;

impl<K: Platform> Engine<K> {
    #[inline]
    pub(crate) fn enable_tasks(&self) {
        self.tasks.set(
            const {
                &JobOps {
                    run: Self::run_task,
                    end: Self::end_task,
                    sleep: Some(Self::sleep_in_task),
                }
            },
        );
    }

    /// One hold counts the task, resolves its handle and takes the next job. So whoever sees the
    /// handle resolved also sees the worker free.
    fn run_task(&self, mut job: Job, runner: &mut Runner<'_>) -> Next {
        #[cfg(feature = "std")]
        let may_buffer = job.meta().may_buffer();
        let (name, mut extras) = (job.meta().options.name, job.take_extras());
        let mut outcome =
            if job.group().is_some_and(|group| group.is_cancelled.load(Ordering::Relaxed)) {
                Err(JoinError::CANCELLED)
            } else {
                self.run_with_hooks(name, &extras, runner, |context| job.run_task(context))
            };
        let fate = Fate::of(&outcome);
        if let Ok(Some(period)) = outcome {
            match self.rearm(job, period, &mut extras, runner) {
                Ok(next) => return self.drop_extras(extras, next),
                Err(last) => (job, outcome) = (last, Err(JoinError::CANCELLED)),
            }
        }
        if let Err(error) = outcome {
            self.fail(&mut job, error);
        }
        extras.close_span();
        #[cfg(feature = "std")]
        if may_buffer && fate == Fate::Returned {
            match self.finish_in_buffer(job, runner) {
                Ok(next) => return next,
                Err(unfinished) => job = unfinished,
            }
        }
        let next = self.finish(job, &mut |machine, guard| {
            machine.count(fate);
            machine.next(&mut runner.turn, &extras, guard)
        });
        self.drop_extras(extras, next)
    }

    /// Ends a periodic task's run. The task comes back if that was its last.
    #[inline(never)]
    fn rearm(
        &self,
        mut job: Job,
        period: Period,
        extras: &mut Extras,
        runner: &mut Runner<'_>,
    ) -> Result<Next, Job> {
        let lane = extras.lane_only();
        (job.meta_mut().extras, job.meta_mut().lanes_held) = (core::mem::replace(extras, lane), 0);
        let outcome = self.lock_after_due_timers(|machine, guard| {
            machine.rearm(job, period, guard).map_or(Ok(()), Err)?;
            machine.count(Fate::Returned);
            Ok(machine.next(&mut runner.turn, extras, guard))
        });
        outcome.map_err(|mut job: Job| {
            *extras = job.take_extras();
            job
        })
    }

    fn end_task(&self, mut job: Job, ending: Ending) {
        let extras = job.take_extras();
        let outcome = match ending {
            Ending::Discard(error) => Err(error),
            Ending::Run { is_on_worker } => self.check_deadline(&extras).and_then(|()| {
                let context =
                    Context { extras: &extras, is_on_worker, ..Context::undisturbed(self) };
                let _entered = extras.enter_span();
                let period = sync::catch(|| job.run_task(context)).map_err(JoinError::panicked)?;
                // A periodic task that has left the pool has no next run.
                period.map_or(Ok(()), |_| Err(JoinError::CANCELLED))
            }),
        };
        if let Err(error) = outcome {
            self.fail(&mut job, error);
        }
        self.contain(|| drop(extras));
        // A timer may still have its slot to give back.
        #[cfg(feature = "std")]
        if job.meta().class.takes_room() {
            return self.resolve(job, None);
        }
        self.finish(job, &mut |_, _| Next::LookAgain);
    }

    /// A cancel notifies the task's queue, and whatever interrupts several tasks notifies all.
    fn sleep_in_task(&self, end: Instant, context: &Context<'_>) -> Result<(), Interrupted> {
        let queue = context.task.map_or(WaitQueue::about(context), Task::wait_queue);
        if self.wait_until(queue, end, |_, _| context.is_interrupted()) {
            Err(Interrupted)
        } else {
            Ok(())
        }
    }

    fn fail(&self, job: &mut Job, error: JoinError) {
        self.contain(|| job.empty());
        job.set_error(error);
    }

    /// Resolves a task's handle, and runs `then` in the same hold.
    fn finish(&self, mut job: Job, then: &mut Then<'_, K>) -> Next {
        loop {
            self.drop_unwanted_result(&mut job);
            let outcome = self.lock_after_due_timers(|machine, guard| {
                machine.free_timer_slot(&mut job);
                let Finished { waker, cell, scope_owner } = job.finish(guard)?;
                scope_owner.into_iter().for_each(|queue| guard.notify_all(queue));
                let cell = cell.and_then(|cell| machine.memory.keep_own(cell));
                Ok((waker, cell, then(machine, guard)))
            });
            match outcome {
                Err(detached) => job = detached,
                Ok((waker, cell, next)) => {
                    self.free(cell);
                    let Some(waker) = waker else { return next };
                    self.contain(|| waker.wake());
                    return next.after_user_code();
                }
            }
        }
    }

    /// Resolves the handle of a task that the machine has already counted: without the lock, if nobody
    /// has to be told. The caller runs `next` after it.
    #[cfg(feature = "std")]
    #[inline]
    fn resolve(&self, job: Job, next: Option<&mut Job>) {
        match job.finish_unlocked(next) {
            Ok(Finished { cell, scope_owner, .. }) => {
                self.free(cell);
                scope_owner
                    .into_iter()
                    .for_each(|queue| self.hold(|_, guard| guard.notify_all(queue)));
            }
            Err(watched) => drop(self.finish(watched, &mut |_, _| Next::LookAgain)),
        }
    }

    /// No counter or scope may see a task end before the destructors of its result have run.
    #[inline]
    fn drop_unwanted_result(&self, job: &mut Job) {
        if job.has_unwanted_result()
            && let Some(Some(panic)) = self.contain(|| job.empty())
        {
            self.abandon(panic, job.group());
        }
    }

    #[inline]
    pub(crate) fn free(&self, cell: Option<EmptyCell>) {
        if let Some(cell) = cell.and_then(EmptyCell::free_if_on_heap) {
            self.hold(|machine, _| machine.memory.free_cell(cell));
        }
    }

    /// Ends a panic that nobody will join. A scope keeps its first, to resume.
    #[cold]
    pub(crate) fn abandon(&self, panic: Panic, group: Option<&Group>) {
        let mut panic = Some(panic);
        if let Some(group) = group {
            self.hold(|_, guard| {
                group.panic.with(guard, |first| *first = first.take().or_else(|| panic.take()))
            });
            group.has_panic.store(true, Ordering::Relaxed);
        }
        self.contain(|| drop(panic));
    }
}

/// How long a worker may go on with its own buffer before the pool's other jobs get their turn.
#[cfg(feature = "std")]
#[derive(Default)]
pub(super) struct Budget {
    tick: u32,
    jobs: u32,
}

#[cfg(feature = "std")]
impl Budget {
    const JOBS: u32 = 4096;

    /// It also ends when the clock has moved on, which takes a few milliseconds.
    #[inline]
    fn spend<K: Platform>(&mut self, platform: &K) -> bool {
        let tick = platform.tick().unwrap_or_else(|| (platform.now().as_nanos() >> 20) as u32);
        let is_left = tick == self.tick && self.jobs > 0;
        *self = Self { tick, jobs: if is_left { self.jobs - 1 } else { Self::JOBS } };
        is_left
    }
}

#[cfg(feature = "std")]
impl<K: Platform> Engine<K> {
    /// Ends a job without the pool's lock, if the worker has more to do. Otherwise the job comes back.
    #[inline]
    fn finish_in_buffer(&self, mut job: Job, runner: &mut Runner<'_>) -> Result<Next, Job> {
        let Some(buffers) = self.buffers.get().filter(|_| !runner.turn.must_report) else {
            return Err(job);
        };
        self.drop_unwanted_result(&mut job);
        let mut next = if runner.turn.is_nested {
            buffers.complete(runner.turn.id);
            Next::LookAgain
        } else if !buffers.may_be_open() {
            return Err(job);
        } else if !runner.budget.spend(self.platform()) {
            self.lock(|machine, guard| machine.gather(guard));
            return Err(job);
        } else if let Some(next) = buffers.complete_and_take(runner.turn.id) {
            Next::Run(next)
        } else {
            return Err(job);
        };
        self.resolve(job, if let Next::Run(next) = &mut next { Some(next) } else { None });
        Ok(next)
    }
}
