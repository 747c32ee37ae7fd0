//! Waiting without blocking, under any async runtime.

use core::{
    future::poll_fn,
    pin::{Pin, pin},
    task::{Poll, Waker},
};

use super::{PoolHandle, Port, Storage, StoreOf, TaskHandle, handle::Handle, layer::Layer};
use crate::{
    ctl::State,
    executor::{Refusal, WhenFull, topics},
    raw::{closure::Submission, job::Class, monitor::FutureNode, task::Fresh},
    shim::{broken, heap::boxed_if_large},
    types::{
        call::{Call, Plain},
        error::{RejectReason, Rejected, RunError},
    },
};

/// # From async code
impl<P: Port> PoolHandle<P> {
    /// Runs `task` on the pool, and gives its result. It never blocks, and meets no policy. Dropping the
    /// future cancels the task.
    ///
    /// On a pool that grows, the task takes its turn in this call, over the queue's bound if need be. So
    /// `run`s keep the order of their calls, whenever they are polled. In fixed storage it is submitted as
    /// by [`submit_async`](Self::submit_async).
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// let pool = ebbpool::ThreadPool::new(2);
    /// assert_eq!(pool.run(|| 6 * 7).await?, 42);
    /// # Ok::<(), ebbpool::RunError>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if the pool is shut down or can start no worker, or if the task panics or expires.
    pub fn run<F, T>(&self, task: F) -> impl Future<Output = Result<T, RunError>> + use<F, T, P>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let submitted = match P::Storage::LIMITS.grows() {
            true => Ok(self
                .submit_over_the_bound(task)
                .map(TaskHandle::cancel_on_drop)
                .map_err(RunError::from)),
            false => Err(self.submit_async(task)),
        };
        async move {
            let handle = match submitted {
                Ok(handle) => handle?,
                Err(submitting) => submitting.await?.cancel_on_drop(),
            };
            Ok(handle.await?)
        }
    }

    /// As [`submit`](Self::submit), but ignores the policy and waits for room without blocking. It takes its
    /// turn when it is first polled. Dropping the future before it is ready cancels the task.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// let pool = ebbpool::ThreadPool::new(2);
    /// let handle = pool.submit_async(|| 6 * 7).await?;
    /// assert_eq!(handle.await?, 42);
    ///
    /// pool.shutdown();
    /// pool.terminated().await;
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// Gives the closure back if the pool is shut down, or it needs a worker that cannot be started.
    pub fn submit_async<F, T>(
        &self,
        task: F,
    ) -> impl Future<Output = Result<TaskHandle<T, P>, Rejected<F>>> + use<F, T, P>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let pool = self.clone();
        async move {
            #[cfg(feature = "alloc")]
            if const { P::Storage::LIMITS.grows() && size_of::<F>() > crate::shim::heap::LARGEST_UNBOXED }
            {
                let boxed = alloc::boxed::Box::new(task);
                return Rejected::unbox(
                    pool.wait_to_submit::<crate::types::call::Boxed<Plain>, _>(boxed).await,
                );
            }
            pool.wait_to_submit::<Plain, F>(task).await
        }
    }

    /// Ready once the pool has terminated. It starts no shutdown, and may outlive this handle.
    pub fn terminated(&self) -> impl Future<Output = ()> + use<P> {
        let pool = self.0.share();
        async move {
            let mut node = pin!(FutureNode::new(&pool.executor, topics::TERMINATION));
            poll_fn(|context| {
                let (waker, guard) = (context.waker().clone(), pool.executor.lock());
                let is_over = guard.ctl().state() == State::Terminated;
                let left_over =
                    if is_over { Some(waker) } else { node.as_mut().register(&guard, waker) };
                drop(guard);
                drop(left_over);
                if is_over { Poll::Ready(()) } else { Poll::Pending }
            })
            .await;
        }
    }

    fn submit_over_the_bound<F, T>(&self, task: F) -> Result<TaskHandle<T, P>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let request = self.request(Class::Plain, WhenFull::Exceed);
        boxed_if_large!(
            P::Storage::LIMITS.grows(),
            Rejected::unbox,
            self.submit_as::<Plain, F>(task, &request)
        )
    }

    async fn wait_to_submit<C, F>(&self, task: F) -> Result<TaskHandle<C::Output, P>, Rejected<F>>
    where
        C: Call<F, Output: Send + 'static>,
        F: Send + 'static,
    {
        let mut node = pin!(FutureNode::new(self.executor(), topics::ROOM));
        let mut submitter = Submitter { pool: self, closure: Some(task), in_line: None };
        // The waker is cloned and dropped out here, where its panic cannot catch a task between owners.
        poll_fn(|context| submitter.poll::<C>(node.as_mut(), &mut Some(context.waker().clone())))
            .await
    }
}

/// A future's task, as it waits for room: either the future has it, or the storage keeps it in line.
struct Submitter<'a, P: Port, F, T> {
    pool: &'a PoolHandle<P>,
    closure: Option<F>,
    in_line: Option<InLine<P, F, T>>,
}

impl<P: Port, F: Send + 'static, T: Send + 'static> Submitter<'_, P, F, T> {
    fn poll<C: Call<F, Output = T>>(
        &mut self,
        node: Pin<&mut FutureNode<'_, StoreOf<P>>>,
        waker: &mut Option<Waker>,
    ) -> Poll<Result<TaskHandle<T, P>, Rejected<F>>> {
        let executor = self.pool.executor();
        if let Some((ticket, _)) = self.in_line {
            if Layer::is_in_line(&mut executor.lock(), ticket, waker) {
                return Poll::Pending;
            } else if let Some(handle) = self.leave_line() {
                return Poll::Ready(Ok(handle));
            }
        }
        let closure = self.closure.take().expect("an async fn is not polled once it is ready");
        let (job, fresh) = self.pool.make_task::<C, F>(closure, None)?;
        let (mut task, request) =
            (Submission::of(job), self.pool.request(Class::Plain, WhenFull::Refuse));

        let mut pool = executor.lock();
        let error = match pool.execute(&mut task, &request) {
            Ok(_) => {
                return Poll::Ready(Ok(TaskHandle::new(self.pool.0.share(), fresh.into_handle())));
            }
            Err(Refusal::Because(RejectReason::Saturated)) => None,
            Err(refusal) => Some(pool.refuse(refusal.reason())),
        };
        if error.is_none() {
            if let Some(ticket) = Layer::line_up(&mut pool, &mut task, &request) {
                self.in_line = Some((ticket, fresh));
                drop(pool);
                return self.poll::<C>(node, waker);
            }
            *waker = waker.take().and_then(|waker| node.register(&pool, waker));
        }
        drop(pool);
        let closure = fresh.recover(task.take_job().unwrap_or_else(|| broken()), executor);
        match error {
            Some(error) => return Poll::Ready(Err(Rejected::new(closure, error))),
            None => self.closure = Some(closure),
        }
        Poll::Pending
    }
}

impl<P: Port, F, T> Submitter<'_, P, F, T> {
    /// Gives the handle if the pool has accepted the task, and otherwise takes the closure back.
    fn leave_line(&mut self) -> Option<TaskHandle<T, P>> {
        let ((ticket, fresh), executor) = (self.in_line.take()?, self.pool.executor());
        let job = Layer::leave_line(&mut executor.lock(), ticket);
        match job {
            Some(job) => self.closure = Some(fresh.recover(job, executor)),
            None => return Some(TaskHandle::new(self.pool.0.share(), fresh.into_handle())),
        }
        None
    }
}

impl<P: Port, F, T> Drop for Submitter<'_, P, F, T> {
    fn drop(&mut self) {
        if !self.pool.is_forked() {
            drop(self.leave_line().map(TaskHandle::cancel_on_drop));
        }
    }
}

/// A ticket in the line for room, and the task that has it.
type InLine<P, F, T> = (usize, Fresh<StoreOf<P>, F, T>);
