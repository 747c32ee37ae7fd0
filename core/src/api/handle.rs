//! Waiting for a task, and cancelling it.

use core::{
    fmt,
    panic::{RefUnwindSafe, UnwindSafe},
    pin::Pin,
    task::{self, Poll, Waker},
    time::Duration,
};

use crate::{
    error::JoinError,
    lock::with_key,
    machine::Withdrawal,
    pool::{Pool, PoolHandle, Port, Wait},
    task::{Claim, TaskRef},
};

/// What a cancel did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Cancel {
    /// The task had not started. It is dropped, and its place is free.
    Removed,
    /// The task is running, and its [`Context`](crate::Context) now says to stop. Joining waits for
    /// it, and gives what it returns.
    Interrupted,
    /// The task has finished, or was cancelled before.
    TooLate,
}

impl<P: Port> Pool<P> {
    pub(crate) fn carry_out(&self, withdrawal: Withdrawal<P::Storage>) -> Cancel {
        match withdrawal {
            Withdrawal::Removed(mut parcel) => {
                self.discard(&mut parcel, JoinError::CANCELLED);
                Cancel::Removed
            }
            Withdrawal::Interrupted => Cancel::Interrupted,
            Withdrawal::TooLate => Cancel::TooLate,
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
    /// Taken only by `drop`.
    claim: Option<Claim<T>>,
    cancels_on_drop: bool,
}

impl<T, P: Port> UnwindSafe for TaskHandle<T, P> {}
impl<T, P: Port> RefUnwindSafe for TaskHandle<T, P> {}

impl<T, P: Port> TaskHandle<T, P> {
    #[inline]
    pub(crate) fn new(pool: &PoolHandle<P>, claim: Claim<T>) -> Self {
        Self { pool: pool.pool.clone(), claim: Some(claim), cancels_on_drop: false }
    }

    /// Waits for the task. By then its captures are dropped, the stats count it, and its worker is
    /// free. A worker that joins a queued task of its own pool runs it in place.
    ///
    /// # Errors
    ///
    /// Fails if the task panicked, or was cancelled or discarded before it started.
    pub fn join(mut self) -> Result<T, JoinError> {
        if !self.is_finished() {
            self.wait();
        }
        self.take_result()
    }

    /// Waits for at most `limit`, and says whether the task has finished.
    pub fn wait_timeout(&self, limit: Duration) -> bool {
        let task = self.task();
        task.is_finished()
            || self.pool.wait_for(&task.signal.waiters, limit, |_| task.is_finished())
    }

    /// Whether `join` would return at once.
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.task().is_finished()
    }

    /// Drops the task if it has not started, and interrupts it if it has.
    pub fn cancel(&self) -> Cancel {
        self.pool.carry_out(self.pool.update(|machine, hold| machine.cancel(self.task(), hold)))
    }

    /// Makes dropping this handle cancel the task, as an async time-out or `select!` expects.
    #[must_use = "dropping the handle cancels the task"]
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancels_on_drop = true;
        self
    }

    /// For a timer that is not yet due, the time until it is. The JDK's `getDelay`.
    pub fn time_until_due(&self) -> Option<Duration> {
        self.pool.inspect(|machine, hold| {
            Some(machine.due_time(self.task(), hold.key)?.since(hold.now()))
        })
    }

    #[inline]
    fn task(&self) -> TaskRef<'_> {
        self.claim.as_ref().expect("only drop takes the claim").get()
    }

    fn take_result(&mut self) -> Result<T, JoinError> {
        self.claim
            .as_mut()
            .and_then(Claim::take)
            .expect("this task's result was taken by an earlier await")
    }

    fn wait(&self) {
        let (pool, task) = (&*self.pool, self.task());
        let worker = pool.port().current_worker();
        if worker.is_none() {
            pool.port().spin_until(|| task.is_finished());
        }
        while !task.is_finished() {
            let ours_to_run = pool.wait(&task.signal.waiters, |machine, hold, _| {
                let parcel = machine.take_to_run(task, worker, hold);
                if parcel.is_some() || task.is_finished() {
                    return Wait::Over(parcel);
                }
                // A worker may be the only one that can run the timer it waits for.
                Wait::Until(worker.and_then(|_| machine.joiner_deadline(task, hold.key)))
            });
            if let Some(parcel) = ours_to_run {
                pool.run_in_place(parcel, worker.is_some());
            }
        }
    }

    /// Cancels the tasks that have not started, and only then interrupts the others.
    #[cfg(feature = "alloc")]
    pub(crate) fn cancel_all<'a>(handles: impl Iterator<Item = &'a Self> + Clone)
    where
        Self: 'a,
    {
        for handle in handles.clone() {
            let (pool, task) = (&*handle.pool, handle.task());
            if let Some(removed) = pool.update(|machine, hold| machine.cancel_unstarted(task, hold))
            {
                pool.carry_out(removed);
            }
        }
        for handle in handles.filter(|handle| !handle.is_finished()) {
            handle.cancel();
        }
    }

    /// Runs the task here if it is queued and the caller is one of its pool's workers.
    #[cfg(feature = "alloc")]
    pub(crate) fn help(&self) -> bool {
        let Some(id) = self.pool.port().current_worker() else {
            return false;
        };
        let parcel =
            self.pool.update(|machine, hold| machine.take_to_run(self.task(), Some(id), hold));
        parcel.map(|parcel| self.pool.run_in_place(parcel, true)).is_some()
    }

    /// Has `waker` woken when the task finishes or is stranded, or gives false if it already has.
    pub(crate) fn notify(&self, waker: Waker) -> bool {
        let task = self.task();
        // The waker that is left over is dropped out here, after the lock.
        let (is_set, _unused) = with_key(self.pool.lock(), |key| {
            if task.is_finished() || task.is_stranded(key) {
                (false, Some(waker))
            } else {
                (true, task.waker.replace(Some(waker), key))
            }
        });
        is_set
    }
}

impl<T, P: Port> Future for TaskHandle<T, P> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Self::Output> {
        if !self.is_finished() && self.notify(context.waker().clone()) {
            return Poll::Pending;
        }
        Poll::Ready(self.take_result())
    }
}

impl<T, P: Port> Drop for TaskHandle<T, P> {
    #[inline]
    fn drop(&mut self) {
        if self.cancels_on_drop && !self.is_finished() {
            self.cancel();
        }
        let remains = self.claim.take().and_then(|claim| claim.release(self.pool.lock()));
        self.pool.clear_away(remains);
    }
}

impl<T, P: Port> fmt::Debug for TaskHandle<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskHandle").field("is_finished", &self.is_finished()).finish()
    }
}
