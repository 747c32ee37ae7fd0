//! Using the pool from an interrupt.

use core::{fmt, time::Duration};

use super::{Pool, PoolHandle, Port, StoreOf, handle::Handle};
use crate::{
    executor::{Executor, Extension, ItemJob, Post, Request, WhenFull},
    port::InterruptParker,
    raw::{
        closure::Submission,
        item::{ItemRef, WorkItem},
        job::Class,
    },
    shim::heap::LARGEST_UNBOXED,
    types::{
        call::{Call, OnValue, Plain, WithValue},
        error::{RejectError, Rejected},
        outcomes::Admission,
        time::nanos,
    },
};

/// The part of a pool that an interrupt handler may use. `isr()` on a firmware pool, or on any of its
/// handles, gives one.
///
/// It applies no policy, never waits, allocates or drops a closure, and gives a refused one back.
/// It grows the pool only if the workers are [resident](crate::ThreadSpawner::RESIDENT).
pub struct IsrHandle<P: Port>(PoolHandle<P>);

impl<P: Port<Platform: InterruptParker>> PoolHandle<P> {
    /// A handle for interrupts, with this handle's name and priority.
    #[cfg_attr(feature = "std", doc(hidden))]
    #[inline]
    pub fn isr(&self) -> IsrHandle<P> {
        IsrHandle(self.clone())
    }
}

impl<P: Port<Platform: InterruptParker>> IsrHandle<P> {
    /// As [`PoolHandle::post`].
    ///
    /// # Errors
    ///
    /// Fails only if the pool is not running, has no worker and can start none, or another pool has
    /// the item.
    #[inline]
    pub fn post<T: Send>(&self, item: &'static WorkItem<T>) -> Result<(), RejectError> {
        self.post_as(&item.erase::<_, ItemJob>(), Post::Now)
    }

    /// As [`PoolHandle::post_after`].
    ///
    /// # Errors
    ///
    /// As for [`post`](Self::post).
    #[inline]
    pub fn post_after<T: Send>(
        &self,
        item: &'static WorkItem<T>,
        delay: Duration,
    ) -> Result<(), RejectError> {
        self.post_as(&item.erase::<_, ItemJob>(), Post::After(nanos(delay)))
    }

    /// As [`PoolHandle::post_within`].
    ///
    /// # Errors
    ///
    /// As for [`post`](Self::post).
    #[inline]
    pub fn post_within<T: Send>(
        &self,
        item: &'static WorkItem<T>,
        delay: Duration,
    ) -> Result<(), RejectError> {
        self.post_as(&item.erase::<_, ItemJob>(), Post::Within(nanos(delay)))
    }

    /// As [`PoolHandle::post_every`].
    ///
    /// # Errors
    ///
    /// As for [`post`](Self::post), and if `period` is zero.
    #[inline]
    pub fn post_every<T: Send>(
        &self,
        item: &'static WorkItem<T>,
        period: Duration,
    ) -> Result<(), RejectError> {
        self.post_as(&item.erase::<_, ItemJob>(), Post::Every(nanos(period)))
    }

    /// As [`PoolHandle::withdraw`].
    pub fn withdraw<T: Send>(&self, item: &'static WorkItem<T>) -> bool {
        let item = item.erase::<StoreOf<P>, ItemJob>();
        self.0.executor().in_interrupt(|pool| pool.withdraw(&item))
    }

    /// As [`PoolHandle::now`]. In a tickless sleep the clock stands still.
    pub fn now(&self) -> Duration {
        self.0.now()
    }

    /// Gives `task` to a worker, or queues it.
    ///
    /// # Errors
    ///
    /// Gives the closure back if the pool is full, not running, or has no worker and cannot start one.
    #[inline]
    pub fn try_execute<F>(&self, task: F) -> Result<Admission, Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.offer::<Plain, F>(task)
    }

    /// As [`try_execute`](Self::try_execute), for a task that owns a buffer.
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
        self.offer::<OnValue, _>(WithValue { value, task })
    }

    /// As [`PoolHandle::named`].
    #[inline]
    #[must_use]
    pub fn named(&self, name: &'static str) -> Self {
        Self(self.0.named(name))
    }

    /// As [`PoolHandle::with_priority`].
    #[inline]
    #[must_use]
    pub fn with_priority(&self, priority: i32) -> Self {
        Self(self.0.with_priority(priority))
    }

    #[inline]
    fn offer<C: Call<F>, F: Send + 'static>(&self, task: F) -> Result<Admission, Rejected<F>> {
        const {
            assert!(
                !<P::Storage as super::Storage>::LIMITS.grows()
                    || size_of::<F>() <= LARGEST_UNBOXED,
                "this closure is too large for an interrupt to submit: capture at most 512 bytes"
            );
        }
        PoolHandle::<P>::execute_by::<C, F>(task, |task| self.admit(task))
    }

    #[inline]
    fn admit(&self, task: &mut Submission<'_, StoreOf<P>>) -> Result<Admission, RejectError> {
        admit(self.0.executor(), task, &self.0.request(Class::Plain, WhenFull::Refuse))
    }

    #[inline(never)]
    fn post_as(&self, item: &ItemRef<StoreOf<P>>, post: Post) -> Result<(), RejectError> {
        let read_clock = |span| self.0.executor().in_interrupt(|pool| pool.read_clock(item, span));
        let (options, reading) = (self.0.0.options(Class::Timer), post.span().map(read_clock));
        self.0.executor().in_interrupt(|pool| {
            pool.post(item, post, reading, &options).map_err(|reason| pool.refuse(reason))
        })
    }
}

#[inline(never)]
fn admit<Q: Extension<Platform: InterruptParker>>(
    executor: &Executor<Q>,
    task: &mut Submission<'_, Q>,
    request: &Request<'_, Q>,
) -> Result<Admission, RejectError> {
    executor.in_interrupt(|pool| {
        pool.execute(task, request).map_err(|refusal| pool.refuse(refusal.reason()))
    })
}

impl<P: Port> Clone for IsrHandle<P> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<P: Port<Shared = &'static Pool<P>>> Copy for IsrHandle<P> {}

impl<P: Port> fmt::Debug for IsrHandle<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("IsrHandle").field(&self.0).finish()
    }
}
