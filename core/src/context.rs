//! What a running task can ask of its pool.

use core::{fmt, time::Duration};

use crate::{ctl::State, error::Interrupted, lock::wait::Signal, time::Instant};

/// A pool, with its type erased so that task code is the same on every backend.
pub(crate) trait Runtime {
    fn state(&self) -> State;

    /// Sleeps for `span`, or until `context` is interrupted.
    fn sleep(&self, span: Duration, context: &Context<'_>) -> Result<(), Interrupted>;

    /// The clock's reading, and how far it can lag.
    fn clock(&self) -> (Instant, Duration);
}

/// A running task's view of its pool, given by `execute_with` and `submit_with`.
///
/// A task is interrupted when its handle or scope is cancelled, or when `shutdown_now` finds it on a
/// worker. Unlike the JDK's, the flag stays set for the rest of the task, and it never breaks I/O.
///
/// ```
/// use std::time::Duration;
///
/// let pool = ebbpool::ThreadPool::single();
/// let nap = pool.submit_with(|context| context.sleep(Duration::from_secs(3600)))?;
/// pool.shutdown_now();
/// assert_eq!(nap.join()?, Err(ebbpool::Interrupted));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Context<'a> {
    pub(crate) pool: &'a dyn Runtime,
    pub(crate) signal: Option<&'a Signal>,
    pub(crate) is_on_worker: bool,
}

impl<'a> Context<'a> {
    /// The context of code that nothing interrupts.
    pub(crate) fn undisturbed(pool: &'a dyn Runtime) -> Self {
        Self { pool, signal: None, is_on_worker: false }
    }

    /// Whether the task has been asked to stop. Cheap enough to poll in a loop.
    pub fn is_interrupted(&self) -> bool {
        self.signal.is_some_and(Signal::is_raised)
            || (self.is_on_worker && self.pool.state() >= State::Stop)
    }

    /// Sleeps for at least `span`.
    ///
    /// # Errors
    ///
    /// Returns at once when the task is interrupted, before the call or during it.
    pub fn sleep(&self, span: Duration) -> Result<(), Interrupted> {
        self.pool.sleep(span, self)
    }

    pub(crate) fn delay(&self, span: Duration) {
        let slept = Self::undisturbed(self.pool).sleep(span);
        debug_assert!(slept.is_ok());
    }
}

/// Sleeps in the scheduler, and never returns early: an interrupt does not shorten it.
impl embedded_hal::delay::DelayNs for Context<'_> {
    fn delay_ns(&mut self, ns: u32) {
        self.delay(Duration::from_nanos(ns.into()));
    }

    fn delay_us(&mut self, us: u32) {
        self.delay(Duration::from_micros(us.into()));
    }

    fn delay_ms(&mut self, ms: u32) {
        self.delay(Duration::from_millis(ms.into()));
    }
}

impl fmt::Debug for Context<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("is_interrupted", &self.is_interrupted()).finish()
    }
}
