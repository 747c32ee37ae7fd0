//! Running a task later, or again and again.

use core::{fmt, ops::ControlFlow, time::Duration};

use embedded_hal::delay::DelayNs;

use super::handle::TaskHandle;
use crate::{
    context::Context,
    error::{RejectReason, Rejected},
    machine::{Request, Route, WhenFull},
    pool::{PoolHandle, Port},
    storage::Storage,
    task::TimerSlot,
    time::Instant,
    work::{Again, Plain, Work},
};

/// How a periodic task's runs are spaced. They never overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Repeat {
    /// Run n is due n periods after the first. Those whose time has passed are skipped, and counted
    /// in [`Stats::missed_runs`](crate::Stats::missed_runs).
    FixedRate,
    /// As `FixedRate`, but late runs follow back to back, as in the JDK.
    CatchingUp,
    /// Each run is due one period after the last one ended.
    FixedDelay,
}

/// Packed, so that a result slot has room for it round any closure that fits.
#[repr(C, packed)]
struct Periodic<F> {
    due: Instant,
    period_nanos: u64,
    priority: i32,
    repeat: Repeat,
    task: F,
}

impl<F: FnMut() -> ControlFlow<()> + Send> Work for Periodic<F> {
    type Output = ();

    const USER_BYTES: usize = size_of::<F>();

    fn run(self, context: &mut Context<'_>) -> ControlFlow<(), (Self, Again)> {
        let Self { due, period_nanos, priority, repeat, mut task } = self;
        task()?;
        let (now, tick) = context.pool.clock();
        let next = due.as_nanos().saturating_add(period_nanos);
        let missed = match repeat {
            Repeat::FixedRate => now.as_nanos().saturating_sub(next).div_ceil(period_nanos),
            Repeat::CatchingUp | Repeat::FixedDelay => 0,
        };
        let due = match repeat {
            Repeat::FixedDelay => now.surely_after(Duration::from_nanos(period_nanos), tick),
            _ => Instant::from_nanos(next.saturating_add(missed.saturating_mul(period_nanos))),
        };
        let again = Again { due, missed, priority };
        ControlFlow::Continue((Self { due, period_nanos, priority, repeat, task }, again))
    }
}

impl<P: Port> PoolHandle<P> {
    /// Runs `task` once `delay` has passed. Timers ignore the policy and the queue's capacity, and a
    /// shutdown cancels those that are not yet due.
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
        self.schedule_work(Plain(task), self.pool.deadline(delay), TimerSlot::Once)
            .map_err(Plain::unwrap)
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
            return Err(self.reject(task, self.pool.refuse(RejectReason::ZeroPeriod)));
        }
        let due = self.pool.deadline(first);
        let period_nanos = Instant::from_nanos(0).plus(period).as_nanos();
        let work = Periodic { due, period_nanos, priority: self.priority, repeat, task };
        self.schedule_work(work, due, TimerSlot::Periodic)
            .map_err(|refused| refused.map(|work| work.task))
    }

    /// A delay for a driver to own.
    pub fn delay(&self) -> Delay<P> {
        Delay(self.clone())
    }

    fn schedule_work<W: Work<Output: Send + 'static> + 'static>(
        &self,
        work: W,
        due: Instant,
        slot: TimerSlot,
    ) -> Result<TaskHandle<W::Output, P>, Rejected<W>> {
        const {
            assert!(
                P::Storage::LIMITS.timers > 0,
                "scheduling needs a timer slot: raise `timers` in the pool's capacities"
            );
        }
        let request = Request::new(Route::Timer(due, slot), self.priority, WhenFull::Refuse);
        self.submit_work(work, |parcel| self.admit_request(parcel, request))
    }
}

/// An `embedded-hal` delay that sleeps in the scheduler and never returns early. It works on any
/// thread, and in firmware it is `Copy + 'static`.
pub struct Delay<P: Port>(PoolHandle<P>);

impl<P: Port> DelayNs for Delay<P> {
    fn delay_ns(&mut self, ns: u32) {
        self.0.pool.context(false).delay_ns(ns);
    }

    fn delay_us(&mut self, us: u32) {
        self.0.pool.context(false).delay_us(us);
    }

    fn delay_ms(&mut self, ms: u32) {
        self.0.pool.context(false).delay_ms(ms);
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
        f.debug_tuple("Delay").field(&self.0).finish()
    }
}
