//! Running a task later, or again and again.

use core::{fmt, ops::ControlFlow, time::Duration};

use embedded_hal::delay::DelayNs;

use super::{PoolHandle, Port, Storage, TaskHandle, handle::Handle};
use crate::{
    port::Parker,
    raw::{job::Class, task::Period},
    shim::heap::boxed_if_large,
    types::{
        call::{Call, Plain, Repeatedly},
        context::delay,
        error::{RejectReason, Rejected},
        time::{Instant, Repeat, nanos},
    },
};

/// # Timers
impl<P: Port> PoolHandle<P> {
    /// The pool's clock, which never goes back. It counts from an arbitrary start, so compare two readings.
    /// On a test pool it is the manual clock, and in firmware it moves in ticks.
    pub fn now(&self) -> Duration {
        self.executor().platform.now().since(Instant::ZERO)
    }

    /// Runs `task` once `delay` has passed. Timers ignore the policy and the queue's capacity.
    ///
    /// A shutdown lets it come due, so dropping the pool waits for it. To prevent that, cancel it, make
    /// its handle [`cancel_on_drop`](TaskHandle::cancel_on_drop), or set [`cancel_timers_on_shutdown`](crate::Config::cancel_timers_on_shutdown).
    ///
    /// # Errors
    ///
    /// Gives the closure back if every timer slot is taken, the pool is shut down, or it has no
    /// worker and cannot start one.
    pub fn schedule<F, T>(&self, delay: Duration, task: F) -> Result<TaskHandle<T, P>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        boxed_if_large!(
            P::Storage::LIMITS.grows(),
            Rejected::unbox,
            self.schedule_as::<Plain, F>(task, delay, None)
        )
    }

    /// Runs `task` after `first`, and then every `period`: see [`Repeat::FixedRate`].
    ///
    /// ```
    /// use std::{ops::ControlFlow, time::Duration};
    ///
    /// let pool = ebbpool::ThreadPool::single();
    /// let mut runs = 0;
    /// let ticker = pool.schedule_at_fixed_rate(Duration::ZERO, Duration::from_millis(1), move || {
    ///     runs += 1;
    ///     if runs < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    /// })?;
    /// ticker.join()?;
    /// assert_eq!(pool.stats().completed, 3);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`schedule_repeating`](Self::schedule_repeating).
    pub fn schedule_at_fixed_rate<F>(
        &self,
        first: Duration,
        period: Duration,
        task: F,
    ) -> Result<TaskHandle<(), P>, Rejected<F>>
    where
        F: FnMut() -> ControlFlow<()> + Send + 'static,
    {
        self.schedule_repeating(first, period, Repeat::FixedRate, task)
    }

    /// Runs `task` after `first`, and then `delay` after each run has ended.
    ///
    /// # Errors
    ///
    /// As for [`schedule_repeating`](Self::schedule_repeating).
    pub fn schedule_with_fixed_delay<F>(
        &self,
        first: Duration,
        delay: Duration,
        task: F,
    ) -> Result<TaskHandle<(), P>, Rejected<F>>
    where
        F: FnMut() -> ControlFlow<()> + Send + 'static,
    {
        self.schedule_repeating(first, delay, Repeat::FixedDelay, task)
    }

    /// Runs `task` after `first`, and again as `repeat` says. The handle resolves with `Ok(())` when
    /// the task returns `Break`, and with an error on a panic, a cancel or a shutdown.
    ///
    /// # Errors
    ///
    /// As for [`schedule`](Self::schedule), and if `period` is zero.
    pub fn schedule_repeating<F>(
        &self,
        first: Duration,
        period: Duration,
        repeat: Repeat,
        task: F,
    ) -> Result<TaskHandle<(), P>, Rejected<F>>
    where
        F: FnMut() -> ControlFlow<()> + Send + 'static,
    {
        if period.is_zero() {
            return Err(Rejected::new(task, self.refuse(RejectReason::ZeroPeriod)));
        }
        let period = Some(Period { nanos: nanos(period), repeat });
        boxed_if_large!(
            P::Storage::LIMITS.grows(),
            Rejected::unbox,
            self.schedule_as::<Repeatedly, F>(task, first, period)
        )
    }

    /// A `DelayNs` that sleeps in the scheduler. In firmware it is `Copy + 'static`, so a driver can keep it.
    pub fn delay(&self) -> Delay<P> {
        Delay(self.0.share())
    }

    #[inline]
    fn schedule_as<C: Call<F, Output: Send + 'static>, F: Send + 'static>(
        &self,
        task: F,
        delay: Duration,
        period: Option<Period>,
    ) -> Result<TaskHandle<C::Output, P>, Rejected<F>> {
        const {
            assert!(
                P::Storage::LIMITS.timers > 0,
                "scheduling needs a timer slot: raise `timers` in the pool's capacities"
            );
        }
        let options = self.0.options(if period.is_some() { Class::Periodic } else { Class::Timer });
        self.submit_by::<C, F>(task, period, |task| {
            self.executor().lock().schedule(task, &options, nanos(delay))
        })
    }
}

/// An `embedded-hal` delay that sleeps in the scheduler and never returns early. It works on any
/// thread, and in firmware it is `Copy + 'static`.
pub struct Delay<P: Port>(P::Shared);

impl<P: Port> Delay<P> {
    fn sleep(&self, nanos: u64) {
        delay(&self.0.executor, nanos);
    }
}

impl<P: Port> DelayNs for Delay<P> {
    fn delay_ns(&mut self, ns: u32) {
        self.sleep(ns.into());
    }

    fn delay_us(&mut self, us: u32) {
        self.sleep(u64::from(us) * 1_000);
    }

    fn delay_ms(&mut self, ms: u32) {
        self.sleep(u64::from(ms) * 1_000_000);
    }
}

impl<P: Port> Clone for Delay<P> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<P: Port<Shared: Copy>> Copy for Delay<P> {}

impl<P: Port> fmt::Debug for Delay<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Delay").field(&super::Pool::<P>::handle(self.0.clone())).finish()
    }
}
