//! Giving the pool a task.

use super::handle::TaskHandle;
use crate::{
    context::Context,
    error::{Refusal, RejectReason, Rejected},
    machine::WhenFull,
    parcel::Parcel,
    pool::{Admission, ParcelOf, PoolHandle, Port},
    work::{Plain, WithContext, WithValue, Work},
};

impl<P: Port> PoolHandle<P> {
    /// Runs `task` on the pool, with no way to wait for it. A full pool applies its
    /// [`Policy`](crate::Policy).
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::fixed(2);
    /// let (sender, receiver) = std::sync::mpsc::channel();
    /// pool.execute(move || sender.send("done").unwrap())?;
    /// assert_eq!(receiver.recv()?, "done");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Gives the closure back if the policy refuses it, the pool is shut down, or it needs a worker
    /// that cannot be started.
    #[inline]
    pub fn execute<F>(&self, task: F) -> Result<Admission, Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.execute_work(Plain(task), WhenFull::ApplyPolicy).map_err(Plain::unwrap)
    }

    /// As [`execute`](Self::execute), and passes the task a [`Context`].
    ///
    /// # Errors
    ///
    /// As for `execute`.
    #[inline]
    pub fn execute_with<F>(&self, task: F) -> Result<Admission, Rejected<F>>
    where
        F: FnOnce(&mut Context<'_>) + Send + 'static,
    {
        self.execute_work(WithContext(task), WhenFull::ApplyPolicy).map_err(WithContext::unwrap)
    }

    /// As [`execute`](Self::execute), but ignores the policy and never waits for room.
    ///
    /// # Errors
    ///
    /// As for `execute`, and whenever the pool is full.
    #[inline]
    pub fn try_execute<F>(&self, task: F) -> Result<Admission, Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.execute_work(Plain(task), WhenFull::Refuse).map_err(Plain::unwrap)
    }

    /// As [`try_execute`](Self::try_execute), for a task that owns a socket or a buffer.
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::single();
    /// pool.shutdown();
    /// let refused = pool.try_execute_on(vec![1, 2, 3], |buffer| drop(buffer)).unwrap_err();
    /// assert_eq!(refused.into_value(), [1, 2, 3]);
    /// ```
    ///
    /// # Errors
    ///
    /// As for `try_execute`. [`Rejected::into_value`] gives `value` back.
    #[inline]
    pub fn try_execute_on<V, F>(
        &self,
        value: V,
        task: F,
    ) -> Result<Admission, Rejected<WithValue<V, F>>>
    where
        V: Send + 'static,
        F: FnOnce(V) + Send + 'static,
    {
        self.execute_work(WithValue { value, task }, WhenFull::Refuse)
    }

    /// Runs `task` on the pool, and returns a handle to its result.
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::fixed(2);
    /// assert_eq!(pool.submit(|| 2 + 3)?.join()?, 5);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute).
    #[inline]
    pub fn submit<F, T>(&self, task: F) -> Result<TaskHandle<T, P>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let admit = |parcel: &mut _| self.admit(parcel, WhenFull::ApplyPolicy);
        self.submit_work(Plain(task), admit).map_err(Plain::unwrap)
    }

    /// As [`submit`](Self::submit), and passes the task a [`Context`].
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute).
    #[inline]
    pub fn submit_with<F, T>(&self, task: F) -> Result<TaskHandle<T, P>, Rejected<F>>
    where
        F: FnOnce(&mut Context<'_>) -> T + Send + 'static,
        T: Send + 'static,
    {
        let admit = |parcel: &mut _| self.admit(parcel, WhenFull::ApplyPolicy);
        self.submit_work(WithContext(task), admit).map_err(WithContext::unwrap)
    }

    /// As [`submit`](Self::submit), but ignores the policy and never waits for room.
    ///
    /// # Errors
    ///
    /// As for [`try_execute`](Self::try_execute).
    #[inline]
    pub fn try_submit<F, T>(&self, task: F) -> Result<TaskHandle<T, P>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let admit = |parcel: &mut _| self.admit(parcel, WhenFull::Refuse);
        self.submit_work(Plain(task), admit).map_err(Plain::unwrap)
    }

    /// A handle whose tasks have `priority`, by whichever method they are given. In a
    /// [`Queue::Priority`](crate::Queue::Priority) higher runs first; other queues ignore it. The
    /// default is 0.
    ///
    /// ```
    /// use ebbpool::{Queue, ThreadPool};
    ///
    /// let pool = ThreadPool::builder().queue(Queue::Priority(64)).build()?;
    /// assert_eq!(pool.with_priority(9).submit(|| "urgent")?.join()?, "urgent");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn with_priority(&self, priority: i32) -> Self {
        Self { priority, ..self.clone() }
    }

    #[inline(always)]
    fn execute_work<W: Work + 'static>(
        &self,
        work: W,
        when_full: WhenFull,
    ) -> Result<Admission, Rejected<W>> {
        Parcel::offer_closure(work, |parcel| self.admit(parcel, when_full))
            .map_err(|(work, refusal)| self.reject(work, refusal))
    }

    #[inline]
    pub(crate) fn submit_work<W: Work<Output: Send + 'static> + 'static>(
        &self,
        work: W,
        admit: impl FnOnce(&mut ParcelOf<P>) -> Result<Admission, Refusal>,
    ) -> Result<TaskHandle<W::Output, P>, Rejected<W>> {
        match Parcel::offer_task(work, self.pool.cells(), admit) {
            Ok(claim) => Ok(TaskHandle::new(self, claim)),
            Err((work, Some(refusal))) => Err(self.reject(work, refusal)),
            Err((work, None)) => {
                Err(self.reject(work, self.pool.refuse(RejectReason::NoResultSlot)))
            }
        }
    }

    #[inline]
    pub(crate) fn reject<W>(&self, work: W, refusal: Refusal) -> Rejected<W> {
        Rejected::new(work, refusal, self.port().name())
    }
}

impl<V, F> Rejected<WithValue<V, F>> {
    /// The value that the task was to be given.
    pub fn into_value(self) -> V {
        self.into_task().value
    }
}

impl<F> Plain<F> {
    #[inline]
    pub(crate) fn unwrap(refused: Rejected<Self>) -> Rejected<F> {
        refused.map(|work| work.0)
    }
}

impl<F> WithContext<F> {
    #[inline]
    pub(crate) fn unwrap(refused: Rejected<Self>) -> Rejected<F> {
        refused.map(|work| work.0)
    }
}
