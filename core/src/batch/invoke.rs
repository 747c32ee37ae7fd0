//! Running a batch of tasks: for all their results, or for the first.

use alloc::{sync::Arc, vec::Vec};
use core::{error::Error, fmt, marker::PhantomData, time::Duration};

use super::{
    completions::{Completions, Tried},
    scope::ScopedHandle,
};
use crate::{
    call::{Call, Called, Plain, WithContext},
    context::Context,
    error::{JoinError, RejectReason, Rejected},
    machine::{Request, WhenFull},
    meta::Place,
    pool::{Handle, PoolHandle, TaskHandle, submit::boxed_above},
    port::{Parker, Port, ThreadSpawner},
    raw::{lock::Guarded, task::TaskRef},
    sync::broken,
    time::Instant,
};

/// A worker in `invoke_any` cannot tell whether the task that runs elsewhere will win or never end.
/// It gives that one this long, before it risks running a loser that ignores its interrupt.
const HEAD_START: Duration = Duration::from_millis(250);

/// Why `invoke_any` has no value.
#[non_exhaustive]
pub enum InvokeError<F> {
    /// It was given no task.
    NoTasks,
    /// The pool refused this task. Those before it are cancelled, and those after it never made.
    Rejected(Rejected<F>),
    /// Every task failed, and this was the last.
    AllFailed(JoinError),
    /// No task succeeded within the time limit.
    TimedOut,
}

type Results<T> = Vec<Result<T, JoinError>>;

/// # A batch of tasks
///
/// These wait for room, whatever the policy.
impl<P: Port> PoolHandle<P> {
    /// Runs every task, and returns their results in the order given.
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::new(2);
    /// let doubles = pool.invoke_all((1..=3).map(|n| move || n * 2))?;
    /// assert_eq!(doubles.into_iter().collect::<Result<Vec<_>, _>>()?, [2, 4, 6]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the pool is shut down or can start no worker, the tasks before it are cancelled and that one comes back.
    pub fn invoke_all<F, T>(
        &self,
        tasks: impl IntoIterator<Item = F>,
    ) -> Result<Results<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.all_of::<Plain, F>(Duration::MAX, tasks.into_iter())
    }

    /// As [`invoke_all`](Self::invoke_all), with a [`Context`] for each task and a time limit, which
    /// may be `Duration::MAX`. Tasks that have not finished by then are cancelled and read as such.
    ///
    /// # Errors
    ///
    /// As for `invoke_all`.
    pub fn invoke_all_timeout<F, T>(
        &self,
        tasks: impl IntoIterator<Item = F>,
        limit: Duration,
    ) -> Result<Results<T>, Rejected<F>>
    where
        F: FnOnce(&mut Context<'_>) -> T + Send + 'static,
        T: Send + 'static,
    {
        self.all_of::<WithContext, F>(limit, tasks.into_iter())
    }

    /// Runs every task, returns the first value, and cancels the rest.
    ///
    /// A worker runs the queued ones in place if no other worker runs any, or if those have given no
    /// result for 250 ms. A winner interrupts such a task, which must return before the call can.
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::new(2);
    /// let mirrors = ["down", "up"].map(|state| move || assert_eq!(state, "up"));
    /// assert!(pool.invoke_any(mirrors).is_ok());
    /// ```
    ///
    /// # Errors
    ///
    /// See [`InvokeError`].
    pub fn invoke_any<F, T>(&self, tasks: impl IntoIterator<Item = F>) -> Result<T, InvokeError<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.any_of::<Plain, F>(Duration::MAX, tasks.into_iter())
    }

    /// As [`invoke_any`](Self::invoke_any), with a [`Context`] for each task, through which the
    /// losers learn to stop, and a time limit, which may be `Duration::MAX`.
    ///
    /// # Errors
    ///
    /// See [`InvokeError`].
    pub fn invoke_any_timeout<F, T>(
        &self,
        tasks: impl IntoIterator<Item = F>,
        limit: Duration,
    ) -> Result<T, InvokeError<F>>
    where
        F: FnOnce(&mut Context<'_>) -> T + Send + 'static,
        T: Send + 'static,
    {
        self.any_of::<WithContext, F>(limit, tasks.into_iter())
    }

    fn all_of<C: Call<F, Output: Send + 'static>, F: Send + 'static>(
        &self,
        limit: Duration,
        tasks: impl Iterator<Item = F>,
    ) -> Result<Results<C::Output>, Rejected<F>> {
        let (engine, deadline) = (self.engine(), self.engine().deadline(limit));
        let mut batch = Batch(Vec::new());
        for task in tasks {
            batch.0.push(self.submit_before::<C, F>(task, deadline)?.map(Into::into));
        }
        if deadline != Instant::NEVER {
            let mut in_pool = batch.0.iter().flatten().filter_map(ScopedHandle::in_pool);
            in_pool.all(|(_, joinable)| {
                engine.wait_for_task(joinable.task(), self.time_left(deadline))
            });
            drop(in_pool);
            // What an interrupted task goes on to return comes too late to count.
            let late = batch.0.iter_mut().map(|slot| slot.take_if(|handle| !handle.is_finished()));
            drop(Batch(late.collect()));
        }
        let results = batch
            .0
            .iter_mut()
            .map(|slot| slot.take().map_or(Err(JoinError::CANCELLED), ScopedHandle::join));
        Ok(results.collect())
    }

    fn any_of<C: Call<F, Output: Send + 'static>, F: Send + 'static>(
        &self,
        limit: Duration,
        tasks: impl Iterator<Item = F>,
    ) -> Result<C::Output, InvokeError<F>> {
        let (engine, deadline) = (self.engine(), self.engine().deadline(limit));
        let helps = deadline == Instant::NEVER && engine.platform().current_worker().is_some();
        let race =
            helps.then(|| Arc::new(Race::<P> { pool: self.0.share(), in_place: Guarded::new() }));
        let mut running = Running(self.completions());
        let mut failure = None;
        let mut tasks = tasks.fuse().map(|task| Racer { task, race: race.clone() });
        let outcome = loop {
            // A winner may come before all are submitted, so that a full pool does not hide it.
            let next = match running.0.next_timeout(Duration::ZERO) {
                None => match tasks
                    .next()
                    .map(|task| self.submit_before::<Racing<C>, _>(task, deadline))
                {
                    Some(Ok(Some(handle))) => {
                        running.0.push(handle);
                        continue;
                    }
                    Some(Ok(None)) => break Err(InvokeError::TimedOut),
                    Some(Err(rejected)) => {
                        break Err(InvokeError::Rejected(rejected.map(|racer| racer.task)));
                    }
                    None if running.0.is_empty() => {
                        break Err(failure
                            .take()
                            .map_or(InvokeError::NoTasks, InvokeError::AllFailed));
                    }
                    None => match &race {
                        Some(race) => race.next(&mut running.0),
                        None => running.0.next_by(deadline, false),
                    },
                },
                finished => finished,
            };
            match next {
                Some((_, Ok(value))) => break Ok(value),
                Some((_, Err(error))) => {
                    let earlier = failure.replace(error);
                    engine.contain(|| drop(earlier));
                }
                None => break Err(InvokeError::TimedOut),
            }
        };
        engine.contain(|| drop(failure));
        outcome
    }

    /// Waits for room and submits, or gives `None` if `deadline` comes first.
    fn submit_before<C: Call<F, Output: Send + 'static>, F: Send + 'static>(
        &self,
        task: F,
        deadline: Instant,
    ) -> Result<Option<TaskHandle<C::Output, P>>, Rejected<F>> {
        let is_late = || self.time_left(deadline).is_zero();
        if is_late() {
            self.engine().contain(|| drop(task));
            return Ok(None);
        }
        match self.submit_waiting::<C, F>(task, deadline) {
            Err(rejected) if rejected.reason() == RejectReason::Saturated && is_late() => {
                self.engine().contain(|| drop(rejected));
                Ok(None)
            }
            submitted => submitted.map(Some),
        }
    }

    fn submit_waiting<C: Call<F, Output: Send + 'static>, F: Send + 'static>(
        &self,
        task: F,
        gives_up: Instant,
    ) -> Result<TaskHandle<C::Output, P>, Rejected<F>> {
        boxed_above!(CELL_BYTES, self.submit_waiting_as::<C, F>(task, gives_up))
    }

    fn submit_waiting_as<C: Call<F, Output: Send + 'static>, F: Send + 'static>(
        &self,
        task: F,
        gives_up: Instant,
    ) -> Result<TaskHandle<C::Output, P>, Rejected<F>> {
        self.submit_by::<C, F>(task, |submission| {
            let mut request = Request::new(WhenFull::Wait);
            request.gives_up = gives_up;
            self.prepare(submission);
            // Another submitter's `DiscardOldest` must not cost the batch a result.
            submission.class = crate::meta::Class::Kept;
            self.engine().admit(submission, request).unwrap_or_else(|| broken())
        })
    }

    fn time_left(&self, deadline: Instant) -> Duration {
        deadline
            .as_deadline()
            .map_or(Duration::MAX, |deadline| deadline.since(self.engine().platform().now()))
    }
}

/// Handles that are cancelled together when it is dropped.
struct Batch<T, P: Port>(Vec<Option<ScopedHandle<'static, T, P>>>);

impl<T, P: Port> Drop for Batch<T, P> {
    fn drop(&mut self) {
        ScopedHandle::cancel_all(self.0.iter().flatten());
    }
}

/// The same, in the order that they finish.
struct Running<T, P: Port>(Completions<'static, T, P>);

impl<T, P: Port> Drop for Running<T, P> {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Lets the winner of a worker's `invoke_any` cancel the task that the worker runs in place.
struct Race<P: Port> {
    pool: P::Shared,
    in_place: Guarded<InPlace>,
}

enum InPlace {
    Task(TaskRef),
    /// There is a winner, so no task is to be run in place any more.
    Over,
}

impl<P: Port> Race<P> {
    /// Waits for the next result, as a worker.
    fn next<T>(
        &self,
        running: &mut Completions<'_, T, P>,
    ) -> Option<(usize, Result<T, JoinError>)> {
        let engine = self.pool.engine();
        // They start in order, so those that have are at the front.
        let first = running.pending.values().next().and_then(ScopedHandle::in_pool);
        let is_elsewhere = first.is_some_and(|(_, first)| {
            !matches!(first.task().place(), Place::Queue(_) | Place::Lane(_))
        });
        let mut until = if is_elsewhere { engine.deadline(HEAD_START) } else { Instant::ZERO };
        loop {
            if let Some(next) = running.next_by(until, true) {
                return Some(next);
            }
            let tried = running.try_one(|handle| self.enter(handle));
            self.replace(None);
            until = match tried {
                Tried::Ran => Instant::ZERO,
                Tried::Hopeless(number) => return running.take(number),
                Tried::Nothing(until) => until,
            };
        }
    }

    /// Before the worker runs this task in place. If there is a winner already, it is cancelled instead.
    fn enter<T>(&self, handle: &ScopedHandle<'_, T, P>) {
        let Some((engine, joinable)) = handle.in_pool() else { return };
        let is_unstarted = matches!(joinable.task().place(), Place::Queue(_) | Place::Lane(_));
        if is_unstarted {
            let task = engine.hold(|_, guard| joinable.task().share(guard));
            self.replace(Some(InPlace::Task(task)));
        }
    }

    /// Records `new`. Once there is a winner, whichever task is or was recorded is cancelled.
    fn replace(&self, new: Option<InPlace>) {
        let engine = self.pool.engine();
        let (task, is_over) = engine.hold(|_, guard| {
            self.in_place.with(guard, |slot| {
                let is_over = |state: &Option<InPlace>| matches!(state, Some(InPlace::Over));
                let left = if is_over(slot) { new } else { core::mem::replace(slot, new) };
                (left, is_over(slot))
            })
        });
        if let Some(InPlace::Task(task)) = task {
            if is_over {
                engine.cancel(&task);
            }
            engine.hold(|machine, guard| machine.release(task, guard));
        }
    }
}

struct Racer<F, P: Port> {
    task: F,
    race: Option<Arc<Race<P>>>,
}

struct Racing<C>(PhantomData<C>);

impl<C: Call<F>, F, P: Port> Call<Racer<F, P>> for Racing<C> {
    type Output = C::Output;

    const USER_BYTES: usize = C::USER_BYTES;

    fn call(
        Racer { task, race }: Racer<F, P>,
        context: &mut Context<'_>,
    ) -> Called<C::Output, Racer<F, P>> {
        let value = C::call(task, context).break_value().unwrap_or_else(|| broken());
        race.inspect(|race| race.replace(Some(InPlace::Over)));
        Called::Break(value)
    }
}

impl<F> fmt::Display for InvokeError<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoTasks => f.write_str("invoke_any has no task to run: give it at least one"),
            Self::Rejected(refused) => fmt::Display::fmt(refused, f),
            Self::AllFailed(last) => write!(f, "every task failed; last, {last}"),
            Self::TimedOut => f.write_str("no task succeeded within the time limit"),
        }
    }
}

impl<F> fmt::Debug for InvokeError<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "InvokeError({self})")
    }
}

impl<F> Error for InvokeError<F> {}
