//! Submitting from an interrupt.

use core::fmt;

use crate::{
    error::{Refusal, Rejected},
    machine::{Request, Route, Verdict, WhenFull},
    parcel::Parcel,
    pool::{Admission, ParcelOf, PoolHandle, Port},
    port::InterruptParker,
    queue::Item,
    storage::Storage,
    work::{Plain, WithValue, Work},
};

/// The part of a pool that an interrupt handler may use.
///
/// It applies no policy, never waits, allocates or drops a closure, and gives a refused one back.
/// It grows the pool only if the workers are [resident](crate::ThreadSpawner::RESIDENT).
pub struct IsrHandle<P: Port>(PoolHandle<P>);

impl<P: Port + InterruptParker> PoolHandle<P> {
    /// A handle for interrupts, with this handle's priority.
    #[inline]
    pub fn isr(&self) -> IsrHandle<P> {
        IsrHandle(self.clone())
    }
}

impl<P: Port + InterruptParker> IsrHandle<P> {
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
        self.offer(Plain(task)).map_err(Plain::unwrap)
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
        self.offer(WithValue { value, task })
    }

    #[inline]
    fn offer<W: Work + 'static>(&self, work: W) -> Result<Admission, Rejected<W>> {
        const {
            assert!(
                size_of::<W>() <= size_of::<<P::Storage as Storage>::Closure>(),
                "this closure is too large for an interrupt to submit: raise `closure_bytes`"
            );
        }
        Parcel::offer_closure(work, |parcel| self.admit(parcel))
            .map_err(|(work, refusal)| self.0.reject(work, refusal))
    }

    /// Leaves timers and chores to the next thread that takes the lock. A worker is sure to: this
    /// one's task is either handed to one or queued for one.
    fn admit(&self, parcel: &mut ParcelOf<P>) -> Result<Admission, Refusal> {
        let pool = &*self.0.pool;
        let (verdict, _, wakeups) = pool.hold_unflushed(|machine, hold| {
            if machine.accept(parcel, self.0.priority, hold) {
                return Verdict::Accepted;
            }
            let mut request = Request::new(Route::Now, self.0.priority, WhenFull::Refuse);
            (request.may_spawn, request.may_await_start) = (false, false);
            let mut nothing_displaced = Parcel::hole();
            machine.admit(parcel, &mut nothing_displaced, &mut request, hold)
        });
        pool.port().flush_from_interrupt(wakeups);
        match verdict {
            Verdict::Refused(refusal) => Err(refusal),
            _ => {
                debug_assert!(parcel.is_hole());
                Ok(Admission::Accepted)
            }
        }
    }
}

impl<P: Port> Clone for IsrHandle<P> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<P: Port<Shared: Copy>> Copy for IsrHandle<P> {}

impl<P: Port> fmt::Debug for IsrHandle<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("IsrHandle").field(&self.0).finish()
    }
}
