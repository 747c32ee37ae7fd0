//! Running a batch of tasks: for all their results, or for the first.

use alloc::{sync::Arc, vec::Vec};
use core::{error::Error, fmt, marker::PhantomData, time::Duration};

use super::{as_part, cancel_all, completions::Completions, help_in_order};
use crate::{
    api::{PoolHandle, Port, ScopedHandle, Storage, TaskHandle},
    executor::{Request, WhenFull},
    port::{Parker, ThreadSpawner},
    raw::job::{Class, Location},
    shim::{AtomicUsize, Ordering, broken, heap::boxed_if_large},
    types::{
        call::{Call, Called, Plain, WithContext},
        context::{Context, Signal},
        error::{JoinError, RejectReason, Rejected},
        time::{Instant, nanos},
    },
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
        let (executor, end) = (self.executor(), self.executor().after(nanos(limit)));
        let signal = Arc::new(Signal::new(executor));
        let mut batch = Batch(Vec::new());
        for task in tasks {
            let submitted = self.submit_before::<AsPart<C>, _>((task, Arc::clone(&signal)), end);
            batch
                .0
                .push(submitted.map_err(|rejected| rejected.map(|part| part.0))?.map(Into::into));
        }
        if end != Instant::NEVER {
            batch
                .0
                .iter()
                .flatten()
                .filter_map(ScopedHandle::in_pool)
                .all(|(_, task)| executor.wait_for_task(task, end));
            // What an interrupted task goes on to return comes too late to count.
            let late = batch.0.iter_mut().map(|slot| slot.take_if(|handle| !handle.is_finished()));
            drop(Batch(late.collect()));
        }
        let results = (0..batch.0.len()).map(|index| {
            let Some(handle) = batch.0[index].take() else { return Err(JoinError::CANCELLED) };
            help_in_order([&handle].into_iter().chain(batch.0[index..].iter().flatten()));
            handle.join()
        });
        Ok(results.collect())
    }

    fn any_of<C: Call<F, Output: Send + 'static>, F: Send + 'static>(
        &self,
        limit: Duration,
        tasks: impl Iterator<Item = F>,
    ) -> Result<C::Output, InvokeError<F>> {
        let (executor, end) = (self.executor(), self.executor().after(nanos(limit)));
        let helps = end == Instant::NEVER && executor.platform.current_worker().is_some();
        let race = Arc::new(Race {
            pool: self.clone(),
            signal: Signal::new(executor),
            winners: AtomicUsize::new(0),
            helps,
        });
        let mut running = Running(self.completions());
        let (mut tasks, mut failure) = (tasks.fuse(), None);
        let outcome = loop {
            // A winner may come before all are submitted, so that a full pool does not hide it.
            let next = match running.0.next_timeout(Duration::ZERO) {
                None => match tasks
                    .next()
                    .map(|task| self.submit_before::<Racing<C>, _>((task, Arc::clone(&race)), end))
                {
                    Some(Ok(Some(handle))) => {
                        running.0.push(handle);
                        continue;
                    }
                    Some(Ok(None)) => break Err(InvokeError::TimedOut),
                    Some(Err(rejected)) => {
                        break Err(InvokeError::Rejected(rejected.map(|racer| racer.0)));
                    }
                    None if running.0.is_empty() => {
                        break Err(failure
                            .take()
                            .map_or(InvokeError::NoTasks, InvokeError::AllFailed));
                    }
                    None => running.0.next_by(end, race.helps_from(&running.0)),
                },
                finished => finished,
            };
            match next {
                Some((_, Ok(Some(value)))) => break Ok(value),
                Some((_, Ok(None))) => {}
                Some((_, Err(error))) => {
                    let earlier = failure.replace(error);
                    executor.contain(|| drop(earlier));
                }
                None => break Err(InvokeError::TimedOut),
            }
        };
        executor.contain(|| drop(failure));
        outcome
    }

    /// Waits for room and submits, or gives `None` if `end` comes first.
    fn submit_before<C: Call<F, Output: Send + 'static>, F: Send + 'static>(
        &self,
        task: F,
        end: Instant,
    ) -> Result<Option<TaskHandle<C::Output, P>>, Rejected<F>> {
        let is_late = || end != Instant::NEVER && self.executor().platform.now() >= end;
        if is_late() {
            self.executor().contain(|| drop(task));
            return Ok(None);
        }
        match self.submit_waiting::<C, F>(task, end) {
            Err(rejected) if rejected.reason() == RejectReason::Saturated && is_late() => {
                self.executor().contain(|| drop(rejected));
                Ok(None)
            }
            submitted => submitted.map(Some),
        }
    }

    fn submit_waiting<C: Call<F, Output: Send + 'static>, F: Send + 'static>(
        &self,
        task: F,
        end: Instant,
    ) -> Result<TaskHandle<C::Output, P>, Rejected<F>> {
        let request = Request {
            insists: self.is_own_task(),
            ..self.request(Class::Kept, WhenFull::wait_until(end))
        };
        boxed_if_large!(
            P::Storage::LIMITS.grows(),
            Rejected::unbox,
            self.submit_as::<C, F>(task, &request)
        )
    }
}

/// Handles that are cancelled together when it is dropped.
struct Batch<T, P: Port>(Vec<Option<ScopedHandle<'static, T, P>>>);

impl<T, P: Port> Drop for Batch<T, P> {
    fn drop(&mut self) {
        cancel_all(self.0.iter().flatten());
    }
}

/// The same, in the order that they finish.
struct Running<T, P: Port>(Completions<'static, T, P>);

impl<T, P: Port> Drop for Running<T, P> {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Calls a task as part of the one that invoked it.
struct AsPart<C>(PhantomData<C>);

impl<C: Call<F>, F> Call<(F, Arc<Signal>)> for AsPart<C> {
    type Output = C::Output;

    fn call(
        (task, signal): (F, Arc<Signal>),
        context: &mut Context<'_>,
    ) -> Called<C::Output, (F, Arc<Signal>)> {
        Called::Break(call_once::<C, F>(task, &signal, context))
    }
}

fn call_once<C: Call<F>, F>(task: F, signal: &Signal, context: &Context<'_>) -> C::Output {
    as_part(signal, context, |context| C::call(task, context))
        .break_value()
        .unwrap_or_else(|| broken())
}

/// What the tasks of one `invoke_any` share.
struct Race<P: Port> {
    pool: PoolHandle<P>,
    signal: Signal,
    winners: AtomicUsize,
    /// Whether the caller is a worker, which may be running a loser in place.
    helps: bool,
}

impl<P: Port> Race<P> {
    /// From when the caller runs the queued tasks in place.
    fn helps_from<T>(&self, running: &Completions<'_, T, P>) -> Instant {
        // They start in order, so those that have are at the front.
        let first = running.pending.values().next().and_then(ScopedHandle::in_pool);
        let executor = self.pool.executor();
        let is_elsewhere = first.is_some_and(|(_, first)| first.location() != Location::Queue)
            || executor.lock().coming > 0;
        match self.helps {
            false => Instant::NEVER,
            true if is_elsewhere => executor.after(nanos(HEAD_START)),
            true => Instant::ZERO,
        }
    }
}

/// Only the first task to return gives its value. Where the caller cannot cancel the others, it interrupts them.
struct Racing<C>(PhantomData<C>);

impl<C: Call<F>, F, P: Port> Call<(F, Arc<Race<P>>)> for Racing<C> {
    type Output = Option<C::Output>;

    fn call(
        (task, race): (F, Arc<Race<P>>),
        context: &mut Context<'_>,
    ) -> Called<Self::Output, (F, Arc<Race<P>>)> {
        if race.helps && race.winners.load(Ordering::Relaxed) > 0 {
            return Called::Break(None);
        }
        let value = call_once::<C, F>(task, &race.signal, context);
        let has_won = race.winners.fetch_add(1, Ordering::Relaxed) == 0;
        if has_won && race.helps {
            race.signal.is_interrupted.store(true, Ordering::Release);
            race.pool.executor().lock().deliver_interrupt(Some(race.signal.topic()));
        }
        Called::Break((has_won || !race.helps).then_some(value))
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
