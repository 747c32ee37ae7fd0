//! The methods that give the pool a task. Each lends its closure to the executor's `execute`.

use super::{PoolHandle, Port, Storage, StoreOf, TaskHandle, handle::Handle};
use crate::{
    executor::{ClosureJob, Extension, Guard, Refusal, Request, TaskJob, WhenFull},
    queue::Store,
    raw::{
        closure::{Submission, offer},
        job::Class,
        task::{Cell, Made, Period},
    },
    shim::{broken, heap::boxed_if_large},
    types::{
        call::{Call, OnValue, Plain, WithContext, WithValue},
        context::Context,
        error::{RejectError, RejectReason, Rejected},
        outcomes::Admission,
    },
};

type Task<'a, P> = Submission<'a, StoreOf<P>>;

/// Fails the build if a closure or its result does not fit fixed storage.
pub(crate) const fn check_size<S: Storage, C: Call<F>, F>() {
    assert!(
        size_of::<F>() <= S::LIMITS.closure_bytes,
        "this closure is too large for the pool: raise `closure_bytes` in its capacities, or capture less"
    );
    assert!(
        size_of::<C::Output>() <= S::LIMITS.closure_bytes,
        "this task's result is too large for the pool: raise `closure_bytes` in its capacities"
    );
}

pub(crate) const fn check_task<S: Storage, C: Call<F>, F>() {
    check_size::<S, C, F>();
    assert!(
        S::LIMITS.results > 0,
        "a task with a handle needs a result slot: raise `results` in the pool's capacities"
    );
}

/// # Running a task
impl<P: Port> PoolHandle<P> {
    /// Runs `task` on the pool, with no way to wait for it. A full pool applies its
    /// [`Policy`](crate::Policy).
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::new(2);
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
        boxed_if_large!(
            P::Storage::LIMITS.grows(),
            Rejected::unbox,
            self.execute_as::<Plain, F>(task, WhenFull::ApplyPolicy)
        )
    }

    /// Runs `task` on the pool, and returns a handle to its result.
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::new(2);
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
        boxed_if_large!(
            P::Storage::LIMITS.grows(),
            Rejected::unbox,
            self.submit_as::<Plain, F>(task, &self.request(Class::Plain, WhenFull::ApplyPolicy))
        )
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
        boxed_if_large!(
            P::Storage::LIMITS.grows(),
            Rejected::unbox,
            self.execute_as::<WithContext, F>(task, WhenFull::ApplyPolicy)
        )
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
        boxed_if_large!(
            P::Storage::LIMITS.grows(),
            Rejected::unbox,
            self.submit_as::<WithContext, F>(
                task,
                &self.request(Class::Plain, WhenFull::ApplyPolicy)
            )
        )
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
        boxed_if_large!(
            P::Storage::LIMITS.grows(),
            Rejected::unbox,
            self.execute_as::<Plain, F>(task, WhenFull::Refuse)
        )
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
        boxed_if_large!(
            P::Storage::LIMITS.grows(),
            Rejected::unbox,
            self.execute_as::<OnValue, WithValue<V, F>>(
                WithValue { value, task },
                WhenFull::Refuse
            )
        )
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
        boxed_if_large!(
            P::Storage::LIMITS.grows(),
            Rejected::unbox,
            self.submit_as::<Plain, F>(task, &self.request(Class::Plain, WhenFull::Refuse))
        )
    }
}

impl<P: Port> PoolHandle<P> {
    #[inline]
    pub(crate) fn request(
        &self,
        class: Class,
        when_full: WhenFull<StoreOf<P>>,
    ) -> Request<'_, StoreOf<P>> {
        Request { options: self.0.options(class), when_full, insists: false }
    }

    #[inline]
    pub(super) fn execute_any<C: Call<F>, F: Send + 'static>(
        &self,
        task: F,
        when_full: WhenFull<StoreOf<P>>,
    ) -> Result<Admission, Rejected<F>> {
        boxed_if_large!(
            P::Storage::LIMITS.grows(),
            Rejected::unbox,
            self.execute_as::<C, F>(task, when_full)
        )
    }

    #[inline]
    fn execute_as<C: Call<F>, F: Send + 'static>(
        &self,
        task: F,
        when_full: WhenFull<StoreOf<P>>,
    ) -> Result<Admission, Rejected<F>> {
        Self::execute_by::<C, F>(task, |task| {
            self.admit(task, &self.request(Class::Plain, when_full))
        })
    }

    /// Lets `admit` take a closure that has no handle.
    #[inline]
    pub(super) fn execute_by<C: Call<F>, F: Send + 'static>(
        task: F,
        admit: impl FnOnce(&mut Task<'_, P>) -> Result<Admission, RejectError>,
    ) -> Result<Admission, Rejected<F>> {
        const { check_size::<P::Storage, C, F>() };
        match offer::<_, ClosureJob, C, F, _>(task, admit) {
            (Ok(admission), None) => Ok(admission),
            (Err(error), Some(task)) => Err(Rejected::new(task, error)),
            _ => broken(),
        }
    }

    #[inline]
    pub(crate) fn submit_as<C: Call<F, Output: Send + 'static>, F: Send + 'static>(
        &self,
        task: F,
        request: &Request<'_, StoreOf<P>>,
    ) -> Result<TaskHandle<C::Output, P>, Rejected<F>> {
        self.submit_by::<C, F>(task, None, |task| self.admit(task, request).map(drop))
    }

    /// Lets `admit` take a closure that is to have a handle.
    #[inline]
    pub(crate) fn submit_by<C: Call<F, Output: Send + 'static>, F: Send + 'static>(
        &self,
        task: F,
        period: Option<Period>,
        admit: impl FnOnce(&mut Task<'_, P>) -> Result<(), RejectError>,
    ) -> Result<TaskHandle<C::Output, P>, Rejected<F>> {
        let (job, fresh) = self.make_task::<C, F>(task, period)?;
        let mut task = Submission::of(job);
        match (admit(&mut task), task.take_job()) {
            (Ok(()), None) => Ok(TaskHandle::new(self.0.share(), fresh.into_handle())),
            (Err(error), Some(job)) => {
                Err(Rejected::new(fresh.recover(job, self.executor()), error))
            }
            _ => broken(),
        }
    }

    #[inline]
    pub(super) fn make_task<C: Call<F, Output: Send + 'static>, F: Send + 'static>(
        &self,
        task: F,
        period: Option<Period>,
    ) -> Result<Made<StoreOf<P>, F, C::Output>, Rejected<F>> {
        const { check_task::<P::Storage, C, F>() };
        if self.is_forked() {
            return Err(Rejected::new(task, RejectError::forked()));
        }
        match Extension::allocate(self.executor(), Cell::layout::<StoreOf<P>, F, C::Output>()) {
            Some(cell) => Ok(cell.fill::<_, TaskJob, C, F>(task, period)),
            None => Err(Rejected::new(task, self.refuse(RejectReason::NoResultSlot))),
        }
    }

    /// For a task that never reached `execute`. That the pool is closed matters more than `reason`.
    #[cold]
    pub(super) fn refuse(&self, reason: RejectReason) -> RejectError {
        let mut pool = self.executor().lock();
        let reason = pool.why_closed().unwrap_or(reason);
        pool.refuse(reason)
    }

    #[inline(never)]
    fn admit(
        &self,
        task: &mut Task<'_, P>,
        request: &Request<'_, StoreOf<P>>,
    ) -> Result<Admission, RejectError> {
        if self.is_forked() {
            return Err(RejectError::forked());
        }
        let mut pool = self.executor().lock();
        match pool.execute(task, request) {
            Ok(admission) => Ok(admission),
            Err(refusal) => self.after_refusal(&mut pool, refusal, task, request),
        }
    }

    #[cold]
    fn after_refusal(
        &self,
        pool: &mut Guard<'_, StoreOf<P>>,
        refusal: Refusal,
        task: &mut Task<'_, P>,
        request: &Request<'_, StoreOf<P>>,
    ) -> Result<Admission, RejectError> {
        if refusal == Refusal::Offer
            && let Some(handler) =
                self.0.pool().handler.with(pool.exclusive(), |handler| handler.clone())
        {
            pool.unlocked(|| handler.offer(self, task, &request.options));
        }
        if task.is_taken() {
            return Ok(Admission::TakenByHandler);
        }
        let is_lane_full = !pool.store.would_be_ready(&request.options);
        Err(RejectError { is_lane_full, ..pool.refuse(refusal.reason()) })
    }
}
