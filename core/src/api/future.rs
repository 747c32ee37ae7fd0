//! Waiting without blocking, under any async runtime.

use core::{
    future::poll_fn,
    pin::{Pin, pin},
    task::{Poll, Waker},
};

use super::handle::TaskHandle;
use crate::{
    ctl::State,
    error::{Refusal, RejectReason, Rejected},
    lock::{
        Key,
        wait::{Waiter, WakerSlot},
    },
    machine::{Request, Route, Verdict, WhenFull},
    parcel::Parcel,
    pool::{ParcelOf, Pool, PoolHandle, Port},
    queue::Item,
    storage::Storage,
    work::Plain,
};

type Place<'a, P> = Pin<&'a Waiter<'a, <P as Port>::Lock, WakerSlot>>;

/// Joins or leaves the list. `waker` ends up with the one that is left over, to drop after the lock.
fn set_waiting<P: Port>(
    place: Place<'_, P>,
    is_waiting: bool,
    waker: &mut Option<Waker>,
    key: Key<'_>,
) {
    if is_waiting {
        *waker = place.who().replace(waker.take(), key);
        place.enlist(key);
    } else {
        place.leave(key);
    }
}

/// A future's wait for room. If it is dropped after it was called, the next in line is called.
struct Turn<'a, P: Port> {
    pool: &'a Pool<P>,
    place: Place<'a, P>,
}

impl<P: Port> Turn<'_, P> {
    /// Fails with `None` if the future must wait.
    fn admit(
        &self,
        parcel: &mut ParcelOf<P>,
        priority: i32,
        waker: &mut Option<Waker>,
    ) -> Result<(), Option<Refusal>> {
        let mut request = Request::new(Route::Now, priority, WhenFull::Wait);
        let mut nothing_displaced = Parcel::HOLE;
        loop {
            let verdict = self.pool.update(|machine, hold| {
                let verdict = machine.admit(parcel, &mut nothing_displaced, &mut request, hold);
                set_waiting::<P>(self.place, matches!(verdict, Verdict::Wait(_)), waker, hold.key);
                verdict
            });
            match verdict {
                Verdict::Spawn(id) => self.pool.spawn_for(&mut request, id),
                Verdict::Wait(_) => return Err(None),
                Verdict::Refused(refusal) => return Err(Some(self.pool.announce(refusal))),
                _ => return Ok(()),
            }
        }
    }
}

impl<P: Port> Drop for Turn<'_, P> {
    fn drop(&mut self) {
        if self.place.is_waiting() {
            self.pool.update(|_, hold| {
                if self.place.was_called(hold.key) {
                    hold.call_room_futures(1);
                }
                self.place.leave(hold.key);
            });
        }
    }
}

impl<P: Port> PoolHandle<P> {
    /// As [`submit`](Self::submit), but ignores the policy and waits for room without blocking.
    /// Dropping the future before it is ready drops the closure, and costs no other waiter its turn.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// let pool = ebbpool::ThreadPool::fixed(2);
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
        self.clone().wait_to_submit(task)
    }

    /// Ready once the pool has terminated. It starts no shutdown, and may outlive this handle.
    pub fn terminated(&self) -> impl Future<Output = ()> + use<P> {
        self.clone().wait_for_termination()
    }

    async fn wait_to_submit<F, T>(self, task: F) -> Result<TaskHandle<T, P>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let pool = &*self.pool;
        let place = pin!(pool.board().room_futures.waiter(pool.lock()));
        let turn = Turn { pool, place: place.into_ref() };
        let mut task = Some(task);
        poll_fn(|context| {
            // Cloned and dropped out here, where its panic cannot catch a task between owners.
            let mut waker = Some(context.waker().clone());
            let work = Plain(task.take().expect("an async fn is not polled once it is ready"));
            let admit = |parcel: &mut _| turn.admit(parcel, self.priority, &mut waker);
            Poll::Ready(match Parcel::offer_task(work, pool.cells(), admit) {
                Ok(claim) => Ok(TaskHandle::new(&self, claim)),
                Err((work, Some(None))) => {
                    task = Some(work.0);
                    return Poll::Pending;
                }
                Err((work, Some(Some(refusal)))) => Err(self.reject(work.0, refusal)),
                Err((work, None)) => {
                    Err(self.reject(work.0, pool.refuse(RejectReason::NoResultSlot)))
                }
            })
        })
        .await
    }

    async fn wait_for_termination(self) {
        const {
            assert!(
                P::Storage::LIMITS.results > 0,
                "only a pool with result slots wakes futures: raise `results` in its capacities"
            );
        }
        let pool = &*self.pool;
        let place = pin!(pool.board().termination_futures.waiter(pool.lock()));
        let place = place.into_ref();
        poll_fn(|context| {
            let mut waker = Some(context.waker().clone());
            pool.inspect(|machine, hold| {
                let is_waiting = machine.state() != State::Terminated;
                set_waiting::<P>(place, is_waiting, &mut waker, hold.key);
                if is_waiting { Poll::Pending } else { Poll::Ready(()) }
            })
        })
        .await;
    }
}
