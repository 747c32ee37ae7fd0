//! A task's end: running or dropping it, and resolving its handle.

use core::{mem, time::Duration};

use super::{MachineOf, ParcelOf, Pool, Port};
use crate::{
    context::{Context, Runtime},
    ctl::State,
    error::{Interrupted, JoinError},
    hold::Hold,
    hooks::{Hooks, Outcome},
    lock::{wait::Threads, with_key},
    parcel::Parcel,
    storage::Storage,
    sync::{self, Panic},
    task::{Group, Remains, Task},
    time::Instant,
    trace::Origin,
};

impl<P: Port> Pool<P> {
    #[inline]
    pub(crate) fn context(&self, is_on_worker: bool) -> Context<'_> {
        Context { pool: self, signal: None, is_on_worker }
    }

    /// Runs the task in `hand` as a worker does. One hold then counts it, resolves its handle and
    /// runs `then`, so whoever sees the handle resolved also sees the worker free.
    #[inline(always)]
    pub(super) fn run_counted<R>(
        &self,
        hand: &mut ParcelOf<P>,
        context: &mut Context<'_>,
        hooks: Option<&dyn Hooks>,
        mut then: impl FnMut(&mut MachineOf<P>, &mut ParcelOf<P>, &mut Hold<'_, P>) -> R,
    ) -> R {
        if let Some(task) = hand.take_task() {
            let origin = mem::replace(&mut hand.origin, Origin::NONE);
            return self.run_task(task, origin, hooks, |machine, hold| then(machine, hand, hold));
        }
        let outcome = self.between_hooks(hooks, || hand.run_closure(context));
        let panicked = outcome.is_err();
        if let Err(panic) = outcome {
            self.contain(|| hand.drop_closure());
            self.abandon(panic, None);
        }
        hand.origin = Origin::NONE;
        self.update(|machine, hold| {
            machine.count_completed(panicked);
            then(machine, hand, hold)
        })
    }

    #[inline(never)]
    fn run_task<R>(
        &self,
        mut task: Task,
        origin: Origin,
        hooks: Option<&dyn Hooks>,
        mut then: impl FnMut(&mut MachineOf<P>, &mut Hold<'_, P>) -> R,
    ) -> R {
        let outcome = self.between_hooks(hooks, || origin.enter(|| task.run(self.context(true))));
        let panicked = outcome.is_err();
        let mut count_and_then = |machine: &mut MachineOf<P>, hold: &mut Hold<'_, P>| {
            machine.count_completed(panicked);
            then(machine, hold)
        };
        match outcome {
            Ok(Some(again)) if P::Storage::LIMITS.timers > 0 => {
                let mut parcel = Parcel::of_task(task, origin);
                let answer = self.update(|machine, hold| {
                    machine.rearm(&mut parcel, again, hold).then(|| count_and_then(machine, hold))
                });
                if let Some(answer) = answer {
                    return answer;
                }
                task = parcel.take_task().expect("a timer that is not rearmed stays in its parcel");
                self.fail(&mut task, JoinError::CANCELLED);
            }
            Ok(_) => {}
            Err(panic) => self.fail(&mut task, JoinError::panicked(panic)),
        }
        self.finish(task, count_and_then)
    }

    #[inline(always)]
    fn between_hooks<R>(
        &self,
        hooks: Option<&dyn Hooks>,
        task: impl FnOnce() -> R,
    ) -> Result<R, Panic> {
        let report = |panic: &Panic| self.report(panic);
        if let Some(hooks) = hooks {
            sync::catch(|| hooks.before_task()).inspect_err(report)?;
        }
        let outcome = sync::catch(task).inspect_err(report);
        if let Some(hooks) = hooks {
            self.contain(|| hooks.after_task(Outcome(outcome.as_ref().err())));
        }
        outcome
    }

    /// Runs a task that the caller took back in order to wait for it.
    pub(crate) fn run_in_place(&self, mut parcel: ParcelOf<P>, is_on_worker: bool) {
        if is_on_worker {
            let hooks = self.port().hooks();
            self.run_counted(&mut parcel, &mut self.context(true), hooks.as_deref(), |_, _, _| {});
        } else {
            self.run_uncounted(&mut parcel, false);
        }
    }

    /// Runs a task with no hooks or counters. Its panic goes to its handle, or else to the caller.
    pub(crate) fn run_uncounted(&self, parcel: &mut ParcelOf<P>, is_on_worker: bool) {
        let mut context = self.context(is_on_worker);
        let Some(mut task) = parcel.take_task() else {
            return parcel.run_closure(&mut context);
        };
        match sync::catch(|| parcel.origin.enter(|| task.run(context))) {
            Ok(None) => {}
            // A periodic task that has left the pool has no next run.
            Ok(Some(_)) => self.fail(&mut task, JoinError::CANCELLED),
            Err(panic) => self.fail(&mut task, JoinError::panicked(panic)),
        }
        self.finish(task, |_, _| {});
    }

    /// Drops a task unrun, and resolves its handle with `error`.
    pub(crate) fn discard(&self, parcel: &mut ParcelOf<P>, error: JoinError) {
        if let Some(mut task) = parcel.take_task() {
            self.fail(&mut task, error);
            self.finish(task, |_, _| {});
        } else {
            self.contain(|| parcel.drop_closure());
        }
    }

    fn fail(&self, task: &mut Task, error: JoinError) {
        self.contain(|| task.empty());
        task.fail(error);
    }

    /// Resolves a task's handle, and runs `then` in the same hold.
    #[inline]
    fn finish<R>(
        &self,
        mut task: Task,
        mut then: impl FnMut(&mut MachineOf<P>, &mut Hold<'_, P>) -> R,
    ) -> R {
        loop {
            if task.is_detached()
                && let Some(Some(panic)) = self.contain(|| task.empty())
            {
                self.abandon(panic, task.get().group());
            }
            let outcome = self.update(|machine, hold| {
                machine.free_timer_slot(task.get(), hold);
                let finished = task.finish(hold)?;
                hold.has_chores |= finished.waker.is_some();
                Ok((finished, then(machine, hold)))
            });
            match outcome {
                Err(detached) => task = detached,
                Ok((finished, answer)) => {
                    if let Some(waker) = finished.waker {
                        self.contain(|| waker.wake());
                    }
                    self.clear_away(finished.remains);
                    return answer;
                }
            }
        }
    }

    /// Frees a cell that has lost its last owner, with the result that nobody took.
    #[inline]
    pub(crate) fn clear_away(&self, remains: Option<Remains>) {
        let Some(remains) = remains else { return };
        let group = remains.group();
        if let Some(Some(panic)) = self.contain(|| remains.empty()) {
            self.abandon(panic, group);
        }
        remains.free(&self.cells, self.lock());
    }

    /// Ends a panic that nobody will join. A scope keeps its first, to resume.
    #[cold]
    pub(crate) fn abandon(&self, panic: Panic, group: Option<&Group>) {
        let unwanted = match group {
            None => Some(panic),
            Some(group) => with_key(self.lock(), |key| {
                let first = group.panic.replace(Some(panic), key)?;
                group.panic.replace(Some(first), key)
            }),
        };
        self.contain(|| drop(unwanted));
    }
}

impl<P: Port> Runtime for Pool<P> {
    fn state(&self) -> State {
        self.board().state()
    }

    fn sleep(&self, span: Duration, context: &Context<'_>) -> Result<(), Interrupted> {
        // A cancel calls the signal's list, and a stop wakes every worker wherever it sleeps.
        let nobody_calls = Threads::new();
        let list = context.signal.map_or(&nobody_calls, |signal| &signal.waiters);
        if self.wait_for(list, span, |_| context.is_interrupted()) {
            Err(Interrupted)
        } else {
            Ok(())
        }
    }

    fn clock(&self) -> (Instant, Duration) {
        (self.port().now(), self.port().resolution())
    }
}
