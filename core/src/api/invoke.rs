//! Running a batch of tasks: for all their results, or for the first.

use alloc::vec::Vec;
use core::{error::Error, fmt, time::Duration};

use super::handle::TaskHandle;
use crate::{
    context::Context,
    error::{JoinError, RejectReason, Rejected},
    machine::{Request, Route, WhenFull},
    pool::{PoolHandle, Port},
    time::Instant,
    work::{Plain, WithContext, Work},
};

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

impl<P: Port> PoolHandle<P> {
    /// Runs every task, and returns their results in the order given.
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::fixed(2);
    /// let doubles = pool.invoke_all((1..=3).map(|n| move || n * 2))?;
    /// assert_eq!(doubles.into_iter().collect::<Result<Vec<_>, _>>()?, [2, 4, 6]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the pool refuses a task, those before it are cancelled and that one comes back.
    pub fn invoke_all<F, T>(
        &self,
        tasks: impl IntoIterator<Item = F>,
    ) -> Result<Results<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.all_of(Duration::MAX, tasks.into_iter().map(Plain)).map_err(Plain::unwrap)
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
        self.all_of(limit, tasks.into_iter().map(WithContext)).map_err(WithContext::unwrap)
    }

    /// Runs every task, returns the first value, and cancels the rest.
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::fixed(2);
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
        self.any_of(Duration::MAX, tasks.into_iter().map(Plain), Plain::unwrap)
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
        self.any_of(limit, tasks.into_iter().map(WithContext), WithContext::unwrap)
    }

    fn all_of<W: Work<Output: Send + 'static> + 'static>(
        &self,
        limit: Duration,
        tasks: impl Iterator<Item = W>,
    ) -> Result<Results<W::Output>, Rejected<W>> {
        let deadline = self.pool.deadline(limit);
        let mut batch = Batch(Vec::new());
        for work in tasks {
            batch.0.push(self.submit_by(deadline, work)?);
        }
        let mut results = Vec::with_capacity(batch.0.len());
        if deadline.as_deadline().is_some() {
            let _ = batch
                .0
                .iter()
                .flatten()
                .all(|handle| handle.wait_timeout(self.time_left(deadline)));
            // What an interrupted task goes on to return comes too late to count.
            let late = batch.0.iter_mut().map(|slot| slot.take_if(|handle| !handle.is_finished()));
            drop(Batch(late.collect()));
        }
        for handle in &mut batch.0 {
            results.push(handle.take().map_or(Err(JoinError::CANCELLED), TaskHandle::join));
        }
        Ok(results)
    }

    fn any_of<W: Work<Output: Send + 'static> + 'static, F>(
        &self,
        limit: Duration,
        tasks: impl Iterator<Item = W>,
        unwrap: fn(Rejected<W>) -> Rejected<F>,
    ) -> Result<W::Output, InvokeError<F>> {
        let deadline = self.pool.deadline(limit);
        let mut running = self.completions();
        let mut failure = None;
        let mut tasks = tasks.fuse();
        let outcome = loop {
            // A winner may come before all are submitted, so that a full pool does not hide it.
            let next = match running.next_timeout(Duration::ZERO) {
                None => match tasks.next().map(|work| self.submit_by(deadline, work)) {
                    Some(Ok(Some(handle))) => {
                        running.push(handle);
                        continue;
                    }
                    Some(Ok(None)) => break Err(InvokeError::TimedOut),
                    Some(Err(refused)) => break Err(InvokeError::Rejected(unwrap(refused))),
                    None if running.is_empty() => {
                        break Err(failure
                            .take()
                            .map_or(InvokeError::NoTasks, InvokeError::AllFailed));
                    }
                    None => running.next_timeout(self.time_left(deadline)),
                },
                finished => finished,
            };
            match next {
                Some((_, Ok(value))) => break Ok(value),
                Some((_, Err(error))) => {
                    let earlier = failure.replace(error);
                    self.pool.contain(|| drop(earlier));
                }
                None => break Err(InvokeError::TimedOut),
            }
        };
        running.cancel();
        self.pool.contain(|| drop(failure));
        outcome
    }

    /// Submits under the policy, or gives `None` if `deadline` comes first.
    fn submit_by<W: Work<Output: Send + 'static> + 'static>(
        &self,
        deadline: Instant,
        work: W,
    ) -> Result<Option<TaskHandle<W::Output, P>>, Rejected<W>> {
        let mut request = Request::new(Route::Now, self.priority, WhenFull::ApplyPolicy);
        request.patience = self.time_left(deadline);
        if request.patience.is_zero() {
            self.pool.contain(|| drop(work));
            return Ok(None);
        }
        match self.submit_work(work, |parcel| self.admit_request(parcel, request)) {
            Ok(handle) => Ok(Some(handle.cancel_on_drop())),
            Err(refused)
                if refused.reason() == RejectReason::Saturated
                    && self.time_left(deadline).is_zero() =>
            {
                self.pool.contain(|| drop(refused));
                Ok(None)
            }
            Err(refused) => Err(refused),
        }
    }

    fn time_left(&self, deadline: Instant) -> Duration {
        deadline.as_deadline().map_or(Duration::MAX, |deadline| deadline.since(self.port().now()))
    }
}

/// Handles that are cancelled together when it is dropped.
struct Batch<T, P: Port>(Vec<Option<TaskHandle<T, P>>>);

impl<T, P: Port> Drop for Batch<T, P> {
    fn drop(&mut self) {
        TaskHandle::cancel_all(self.0.iter().flatten());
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
