//! Waiting without blocking, under any async runtime.

use core::{
    future::poll_fn,
    pin::{Pin, pin},
    task::{Poll, Waker},
};

use super::{Admission, Engine, Handle, PoolHandle, TaskHandle, submit::boxed_above};
use crate::{
    call::{Call, Plain},
    ctl::State,
    error::{JoinError, RejectError, RejectReason, Rejected, RunError},
    extras::Deadline,
    machine::{Machine, Request, Verdict, WhenFull},
    port::{Platform, Port, ThreadSpawner},
    raw::{
        lock::Guard,
        submission::Submission,
        wait::{WaitQueue, Waiter},
    },
    usage,
};

type Place<'a, K> = Pin<&'a Waiter<'a, K, Machine<K>>>;

/// Joins or leaves the queue. `waker` ends up with the one that is left over, to drop after the lock.
fn set_waiting<K: Platform>(
    place: Place<'_, K>,
    is_waiting: bool,
    waker: &mut Option<Waker>,
    guard: &Guard<'_, K>,
) {
    if is_waiting {
        usage::WAITERS.enable();
        usage::FUTURES.enable();
        *waker = place.set_waker(waker.take(), guard);
        place.register(guard);
    } else {
        place.leave(guard);
    }
}

/// A future's wait for room. If it is dropped after it was notified, the next in line is notified.
struct Ticket<'a, K: Platform> {
    engine: &'a Engine<K>,
    place: Place<'a, K>,
    /// Counted from the call, and not from the poll that finds room.
    deadline: Deadline,
}

impl<K: Platform> Ticket<'_, K> {
    /// While the future must wait, it fails with `Saturated`.
    fn admit(
        &self,
        submission: &mut Submission<'_>,
        waker: &mut Option<Waker>,
    ) -> Result<Admission, RejectError> {
        submission.extras.deadline = self.deadline;
        let mut request = Request::new(WhenFull::Wait);
        request.is_future = true;
        let verdict = self.engine.decide(&mut request, 0, &mut |machine, request, guard| {
            let verdict = machine.admit(submission, request, guard);
            let is_waiting = matches!(verdict, Verdict::Wait(_));
            set_waiting(self.place, is_waiting, waker, guard);
            if is_waiting { Verdict::Pending(machine.note_pending()) } else { verdict }
        });
        match verdict {
            Verdict::Pending(error) | Verdict::Refused(error) => return Err(error),
            Verdict::Expire(job) => self.engine.discard(job, JoinError::EXPIRED),
            _ => {}
        }
        Ok(Admission::Accepted)
    }
}

impl<K: Platform> Drop for Ticket<'_, K> {
    fn drop(&mut self) {
        if self.place.is_waiting() {
            self.engine.lock(|machine, guard| {
                if self.place.was_notified(guard) {
                    machine.notify_futures(1, guard);
                }
                self.place.leave(guard);
            });
        }
    }
}

/// # From async code
impl<P: Port> PoolHandle<P> {
    /// Runs `task` on the pool, and gives its result. It waits for room whatever the policy, without
    /// blocking. Dropping the future cancels the task.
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
        let submitted = self.submit_async(task);
        async move {
            let handle = submitted.await?.cancel_on_drop();
            Ok(handle.await?)
        }
    }

    /// As [`submit`](Self::submit), but ignores the policy and waits for room without blocking.
    /// Dropping the future before it is ready drops the closure, and costs no other waiter its turn.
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
        self.clone().wait_to_submit(task, self.0.deadline())
    }

    /// Ready once the pool has terminated. It starts no shutdown, and may outlive this handle.
    pub fn terminated(&self) -> impl Future<Output = ()> + use<P> {
        self.clone().wait_for_termination()
    }

    async fn wait_to_submit<F, T>(
        self,
        task: F,
        deadline: Deadline,
    ) -> Result<TaskHandle<T, P>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let engine = self.engine();
        let priority = match self.0.options().priority {
            priority if priority == 0 || engine.platform().is_forked() => 0,
            priority => engine.hold(|machine, _| machine.waiting_priority(priority)),
        };
        let place = pin!(Waiter::new(&engine.monitor, WaitQueue::ROOM_FUTURES, priority, None));
        let ticket = Ticket { engine, place: place.into_ref(), deadline };
        let mut task = Some(task);
        poll_fn(|context| {
            // Cloned and dropped out here, where its panic cannot catch a task between owners.
            let mut waker = Some(context.waker().clone());
            let closure = task.take().expect("an async fn is not polled once it is ready");
            match self.poll_submit(closure, &ticket, &mut waker) {
                Err(rejected) if rejected.reason() == RejectReason::Saturated => {
                    task = Some(rejected.into_task());
                    Poll::Pending
                }
                outcome => Poll::Ready(outcome),
            }
        })
        .await
    }

    fn poll_submit<F, T>(
        &self,
        task: F,
        ticket: &Ticket<'_, P::Platform>,
        waker: &mut Option<Waker>,
    ) -> Result<TaskHandle<T, P>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        boxed_above!(CELL_BYTES, self.poll_submit_as::<Plain, F>(task, ticket, waker))
    }

    fn poll_submit_as<C: Call<F, Output: Send + 'static>, F: Send + 'static>(
        &self,
        task: F,
        ticket: &Ticket<'_, P::Platform>,
        waker: &mut Option<Waker>,
    ) -> Result<TaskHandle<C::Output, P>, Rejected<F>> {
        self.submit_by::<C, F>(task, |submission| {
            self.prepare(submission);
            ticket.admit(submission, waker)
        })
    }

    async fn wait_for_termination(self) {
        let engine = self.engine();
        let place = pin!(Waiter::new(&engine.monitor, WaitQueue::TERMINATION_FUTURES, 0, None));
        let place = place.into_ref();
        poll_fn(|context| {
            let mut waker = Some(context.waker().clone());
            engine.hold(|machine, guard| {
                let is_waiting = machine.state() != State::Terminated;
                set_waiting(place, is_waiting, &mut waker, guard);
                if is_waiting { Poll::Pending } else { Poll::Ready(()) }
            })
        })
        .await;
    }
}
