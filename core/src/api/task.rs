//! The handle to a task's result.

use core::{
    fmt,
    panic::{RefUnwindSafe, UnwindSafe},
    pin::Pin,
    task::{self, Poll, Waker},
    time::Duration,
};

use super::{Port, StoreOf};
use crate::{
    executor::{Executor, Extension},
    port::{Parker, ThreadSpawner},
    raw::{
        group::Group,
        job::Class,
        task::{JoinRef, TaskRef},
    },
    shim::broken,
    types::{
        error::JoinError,
        outcomes::Cancel,
        time::{Instant, duration, nanos},
    },
};

/// What every kind of handle holds of its task. It is empty only after `release`.
pub(crate) struct Joinable<Q: Extension, T>(Option<JoinRef<Q, T>>);

impl<Q: Extension, T> Joinable<Q, T> {
    #[inline]
    pub(crate) fn new(join: JoinRef<Q, T>) -> Self {
        Self(Some(join))
    }

    #[inline]
    pub(crate) fn task(&self) -> &TaskRef<Q> {
        self.0.as_ref().unwrap_or_else(|| broken())
    }

    #[inline]
    pub(crate) fn join(&mut self, pool: &Executor<Q>) -> Result<T, JoinError> {
        if !self.task().is_finished() {
            pool.join(self.task())?;
        }
        self.take_result()
    }

    #[inline]
    fn take_result(&mut self) -> Result<T, JoinError> {
        self.0
            .as_mut()
            .and_then(JoinRef::take)
            .expect("this task's result was taken by an earlier await")
    }

    /// Gives up the task, and drops a result that was not taken. A failure goes to `group`.
    #[inline]
    pub(crate) fn release(&mut self, pool: &Executor<Q>, group: Option<&Group>) {
        if let Some(join) = self.0.take()
            && let Some(result) = pool.exclusively(|right| join.release(right))
        {
            pool.drop_result(result, group);
        }
    }
}

/// The calls that take the lock only if they have to, and leave a forked child's alone.
impl<Q: Extension> Executor<Q> {
    #[inline(never)]
    fn join(&self, task: &TaskRef<Q>) -> Result<(), JoinError> {
        if self.platform.is_forked() {
            return Err(JoinError::CANCELLED);
        }
        if self.platform.current_worker().is_none() {
            self.platform.poll(|| task.is_finished());
        }
        if task.is_finished() { Ok(()) } else { self.lock().join(task) }
    }

    /// Says whether the task has finished by `until`.
    pub(crate) fn wait_for_task(&self, task: &TaskRef<Q>, until: Instant) -> bool {
        if task.is_finished() || self.platform.is_forked() {
            return task.is_finished();
        }
        self.lock().wait_for_task(task, until)
    }

    #[inline(never)]
    pub(crate) fn cancel(&self, task: &TaskRef<Q>) -> Cancel {
        if task.is_finished() || self.platform.is_forked() {
            Cancel::TooLate
        } else {
            self.lock().cancel(task)
        }
    }

    /// Has `waker` woken when a join would return, or gives false if it already would.
    pub(crate) fn set_waker(&self, task: &TaskRef<Q>, waker: Waker) -> bool {
        if self.platform.is_forked() {
            return false;
        }
        let pool = self.lock();
        let is_pending = !pool.is_given_back(task) && task.watch(pool.exclusive());
        let left_over =
            if is_pending { task.swap_waker(Some(waker), pool.exclusive()) } else { Some(waker) };
        // Dropping a waker is user code.
        drop(pool);
        drop(left_over);
        is_pending
    }

    pub(crate) fn drop_result<T>(&self, result: Result<T, JoinError>, group: Option<&Group>) {
        match result {
            Ok(value) => _ = self.contain(|| drop(value)),
            Err(error) => self.abandon(error, group),
        }
    }
}

/// The result of a task, to [`join`](Self::join) or to `.await`. The JDK's `Future`.
///
/// Every handle resolves, whatever becomes of its task. Dropping it lets the task run on.
///
/// ```
/// use std::time::Duration;
///
/// let pool = ebbpool::ThreadPool::single();
/// let later = pool.schedule(Duration::from_secs(3600), || "too late")?;
/// assert!(!later.wait_timeout(Duration::from_millis(1)));
/// assert_eq!(later.cancel(), ebbpool::Cancel::Removed);
/// assert!(later.join().unwrap_err().is_cancelled());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct TaskHandle<T, P: Port> {
    pool: P::Shared,
    pub(crate) joinable: Joinable<StoreOf<P>, T>,
    cancels_on_drop: bool,
}

impl<T, P: Port> UnwindSafe for TaskHandle<T, P> {}
impl<T, P: Port> RefUnwindSafe for TaskHandle<T, P> {}

impl<T, P: Port> TaskHandle<T, P> {
    #[inline]
    pub(crate) fn new(pool: P::Shared, join: JoinRef<StoreOf<P>, T>) -> Self {
        Self { pool, joinable: Joinable::new(join), cancels_on_drop: false }
    }

    /// Waits for the task. By then its captures are dropped, the stats count it, and its worker is
    /// free. A worker that joins a queued task of its own pool runs it in place.
    ///
    /// # Errors
    ///
    /// Fails if the task panicked, or was cancelled, discarded or expired before it started. It also
    /// fails where the wait could never end: in the task itself, in a lane whose every running task
    /// waits for another of that lane, and once `shutdown_now` has returned the task.
    pub fn join(mut self) -> Result<T, JoinError> {
        self.joinable.join(&self.pool.executor)
    }

    /// Waits for at most `limit`, and says whether `join` would now return at once. So that it keeps its
    /// limit, a worker runs the task in place only if that is `Duration::MAX`.
    pub fn wait_timeout(&self, limit: Duration) -> bool {
        let (pool, task) = (self.executor(), self.joinable.task());
        match limit {
            Duration::MAX => {
                task.is_finished()
                    || pool.join(task).is_ok()
                    || pool.wait_for_task(task, Instant::ZERO)
            }
            _ => pool.wait_for_task(task, pool.after(nanos(limit))),
        }
    }

    /// Whether the task has ended. One that `shutdown_now` has returned ends when its `Job` is run or dropped.
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.joinable.task().is_finished()
    }

    /// Drops the task if it has not started, and interrupts it if it has.
    pub fn cancel(&self) -> Cancel {
        self.executor().cancel(self.joinable.task())
    }

    /// Makes dropping this handle cancel the task, as an async time-out or `select!` expects. A
    /// shutdown then cancels it too, if it is a timer that is not yet due.
    #[must_use = "dropping the handle cancels the task"]
    pub fn cancel_on_drop(mut self) -> Self {
        let task = self.joinable.task();
        if task.class() == Class::Timer && !self.executor().platform.is_forked() {
            self.executor().lock().make_disposable(task);
        }
        self.cancels_on_drop = true;
        self
    }

    /// For a timer that is not yet due, the time until it is. The JDK's `getDelay`.
    pub fn time_until_due(&self) -> Option<Duration> {
        let left = self.executor().lock().time_until_due(self.joinable.task());
        left.map(duration)
    }

    /// Makes a timer due `delay` from now, and gives true. Once it is due, it gives false and changes
    /// nothing, as it does for a time that a shutdown would not wait for. For a periodic task it moves
    /// the next run, and those after it follow.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = ebbpool::ThreadPool::new(1);
    /// let time_out = pool.schedule(Duration::from_secs(3600), || "idle")?;
    /// assert!(time_out.reschedule(Duration::from_millis(1)));
    /// assert_eq!(time_out.join()?, "idle");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn reschedule(&self, delay: Duration) -> bool {
        let pool = self.executor();
        !pool.platform.is_forked() && pool.lock().reschedule(self.joinable.task(), nanos(delay))
    }

    #[inline]
    pub(crate) fn executor(&self) -> &Executor<StoreOf<P>> {
        &self.pool.executor
    }
}

impl<T, P: Port> Future for TaskHandle<T, P> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Self::Output> {
        if !self.is_finished()
            && self.executor().set_waker(self.joinable.task(), context.waker().clone())
        {
            return Poll::Pending;
        }
        // A task that is not pending, and has not finished either, was given back by a stop.
        Poll::Ready(if self.is_finished() {
            self.joinable.take_result()
        } else {
            Err(JoinError::CANCELLED)
        })
    }
}

impl<T, P: Port> Drop for TaskHandle<T, P> {
    #[inline]
    fn drop(&mut self) {
        if self.cancels_on_drop {
            self.cancel();
        }
        self.joinable.release(&self.pool.executor, None);
    }
}

impl<T, P: Port> fmt::Debug for TaskHandle<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskHandle").field("is_finished", &self.is_finished()).finish()
    }
}
