//! Using the pool from an interrupt.

use core::{fmt, time::Duration};

use super::{Admission, Engine, Handle, Pool, PoolHandle, submit::check_size};
use crate::{
    call::{Call, OnValue, Plain, WithValue},
    error::{RejectError, Rejected},
    machine::{Machine, Post, Request},
    meta::Options,
    port::{InterruptParker, Platform, Port},
    raw::{
        item::{ItemRef, WorkItem},
        lock::Guard,
        submission::Submission,
    },
    storage::Storage,
    time::nanos,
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
        let (engine, item) = (self.0.engine(), item.erase());
        engine.enable_items();
        if engine.try_post_from_interrupt(item, &self.0.0.options()) {
            return Ok(());
        }
        engine.post_from_interrupt(item, Post::Now, &self.0.0.options())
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
        self.0.engine().post_from_interrupt(
            item.erase(),
            Post::After(nanos(delay)),
            &self.0.0.options(),
        )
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
        self.0.engine().post_from_interrupt(
            item.erase(),
            Post::Every(nanos(period)),
            &self.0.0.options(),
        )
    }

    /// As [`PoolHandle::withdraw`].
    pub fn withdraw<T: Send>(&self, item: &'static WorkItem<T>) -> bool {
        let item = item.erase();
        self.0.engine().hold_in_interrupt(|machine, guard| machine.withdraw_item(item, guard))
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
            check_size::<P::Storage, C, F>();
            assert!(
                size_of::<F>() <= size_of::<<P::Storage as Storage>::Closure>(),
                "this closure is too large for an interrupt to submit: capture at most five words"
            );
        }
        self.0.execute_by::<C, F>(task, |submission| {
            submission.options = self.0.0.options();
            self.0.engine().admit_from_interrupt(submission).map(|()| Admission::Accepted)
        })
    }
}

impl<K: Platform + InterruptParker> Engine<K> {
    /// Leaves due timers and deferred actions to the next thread that takes the lock. A worker is sure
    /// to, since whatever an interrupt adds is handed to one, queued for one or watched by one.
    #[inline(always)]
    fn hold_in_interrupt<R>(
        &self,
        section: impl FnOnce(&mut Machine<K>, &mut Guard<'_, K>) -> R,
    ) -> R {
        let (answer, wakeups) = self.monitor.with(section);
        self.platform().flush_from_interrupt(wakeups);
        answer
    }

    fn admit_from_interrupt(&self, submission: &mut Submission<'_>) -> Result<(), RejectError> {
        self.hold_in_interrupt(|machine, guard| {
            machine.admit_at_once(submission, guard).into_result()
        })
    }

    fn try_post_from_interrupt(&self, item: ItemRef, options: &Options) -> bool {
        self.hold_in_interrupt(|machine, guard| machine.try_post(item, options, guard))
    }

    fn post_from_interrupt(
        &self,
        item: ItemRef,
        post: Post,
        options: &Options,
    ) -> Result<(), RejectError> {
        self.enable_items();
        let verdict = self.hold_in_interrupt(|machine, guard| {
            machine.post(item, post, options, &mut { Request::AT_ONCE }, guard)
        });
        verdict.into_result()
    }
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
