//! Running a task later, or again and again.

use core::{fmt, ops::ControlFlow, time::Duration};

use embedded_hal::delay::DelayNs;

use super::{Admission, Engine, Handle, PoolHandle, TaskHandle, submit::boxed_above};
use crate::{
    call::{Call, Period, Periodic, Plain, Repeatedly},
    context::Context,
    error::{RejectError, RejectReason, Rejected},
    meta::Class,
    port::{Platform, Port},
    raw::submission::Submission,
    storage::Storage,
    time::{Repeat, nanos},
};

/// The most due timers that one call moves to the queue. Later calls move the rest.
const TIMERS_PER_CALL: usize = 32;

/// # Timers
impl<P: Port> PoolHandle<P> {
    /// Runs `task` once `delay` has passed. Timers ignore the policy and the queue's capacity.
    ///
    /// A shutdown lets it come due, so dropping the pool waits for it. To prevent that, cancel it, or
    /// set [`cancel_timers_on_shutdown`](crate::Config::cancel_timers_on_shutdown).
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
        boxed_above!(CELL_BYTES, self.schedule_as::<Plain, F>(task, delay, Class::Timer))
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
            return Err(Rejected::new(task, self.engine().reject(RejectReason::ZeroPeriod)));
        }
        let period = Period { nanos: nanos(period), repeat };
        #[cfg(feature = "alloc")]
        if const { P::Storage::LIMITS.grows() && size_of::<F>() > super::submit::CELL_BYTES } {
            return self
                .repeat(alloc::boxed::Box::new(task), first, period)
                .or_else(Rejected::unbox);
        }
        self.repeat(task, first, period)
    }

    /// A delay for a driver to own.
    pub fn delay(&self) -> Delay<P> {
        Delay(self.0.share())
    }

    fn repeat<F>(
        &self,
        task: F,
        first: Duration,
        period: Period,
    ) -> Result<TaskHandle<(), P>, Rejected<F>>
    where
        F: FnMut() -> ControlFlow<()> + Send + 'static,
    {
        let scheduled =
            self.schedule_as::<Repeatedly, _>(Periodic { task, period }, first, Class::Periodic);
        let mut handle = scheduled.map_err(|rejected| rejected.map(|periodic| periodic.task))?;
        handle.joinable.is_periodic = true;
        Ok(handle)
    }

    #[inline]
    fn schedule_as<C: Call<F, Output: Send + 'static>, F: Send + 'static>(
        &self,
        task: F,
        delay: Duration,
        class: Class,
    ) -> Result<TaskHandle<C::Output, P>, Rejected<F>> {
        const {
            assert!(
                P::Storage::LIMITS.timers > 0,
                "scheduling needs a timer slot: raise `timers` in the pool's capacities"
            );
        }
        self.submit_by::<C, F>(task, |submission| {
            self.prepare(submission);
            submission.class = class;
            self.engine().schedule(submission, delay).map(|()| Admission::Accepted)
        })
    }
}

impl<K: Platform> Engine<K> {
    #[inline]
    pub(super) fn enable_timers(&self) {
        self.fire_timers.set(const { &(Self::fire as fn(&Self)) });
    }

    /// One to a hold, so that no hold is long.
    fn fire(&self) {
        for _ in 0..TIMERS_PER_CALL {
            if !self.lock(|machine, guard| machine.fire_timer(guard)) {
                return;
            }
        }
    }

    fn schedule(
        &self,
        submission: &mut Submission<'_>,
        delay: Duration,
    ) -> Result<(), RejectError> {
        self.enable_timers();
        let delay_nanos = nanos(delay);
        self.decide_without_room(|machine, request, guard| {
            machine.schedule(submission, delay_nanos, request, guard)
        })
    }

    /// Refuses a task that never reached the machine.
    #[cold]
    fn reject(&self, reason: RejectReason) -> RejectError {
        self.announce(self.hold(|machine, _| machine.reject(reason)))
    }
}

/// An `embedded-hal` delay that sleeps in the scheduler and never returns early. It works on any
/// thread, and in firmware it is `Copy + 'static`.
pub struct Delay<P: Port>(P::Shared);

impl<P: Port> DelayNs for Delay<P> {
    fn delay_ns(&mut self, ns: u32) {
        Context::undisturbed(self.0.engine()).delay_ns(ns);
    }

    fn delay_us(&mut self, us: u32) {
        Context::undisturbed(self.0.engine()).delay_us(us);
    }

    fn delay_ms(&mut self, ms: u32) {
        Context::undisturbed(self.0.engine()).delay_ms(ms);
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
