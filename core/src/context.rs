//! What a running task can ask of its pool.

use core::{fmt, time::Duration};

use crate::{
    ctl::Status,
    error::Interrupted,
    extras::{Deadline, Extras},
    raw::{self, scope::Group, task::Task},
    time::{Instant, nanos},
};

/// A pool, with its type erased so that task code is the same on every backend.
pub(crate) trait Runtime {
    fn status(&self) -> Status;

    fn now(&self) -> Instant;

    /// How far `now` can lag.
    fn resolution(&self) -> Duration;

    /// Sleeps until `end`, or until `context` is interrupted.
    fn sleep_until(&self, end: Instant, context: &Context<'_>) -> Result<(), Interrupted>;
}

/// A running task's view of its pool, given by `execute_with` and `submit_with`.
///
/// A task is interrupted when its handle or scope is cancelled, when its deadline passes, when
/// `shutdown_now` finds it on a worker, or when a panic unwinds through its pool's drop or its
/// scope's body. Unlike the JDK's, the flag stays set for the rest of the task, and it never breaks I/O.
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
    pub(crate) task: Option<&'a Task>,
    pub(crate) group: Option<&'a Group>,
    pub(crate) extras: &'a Extras,
    pub(crate) is_on_worker: bool,
}

impl<'a> Context<'a> {
    /// The context of code that nothing interrupts.
    #[inline]
    pub(crate) fn undisturbed(pool: &'a dyn Runtime) -> Self {
        Self { pool, task: None, group: None, extras: const { &Extras::NONE }, is_on_worker: false }
    }

    /// Runs `task` with this context, which is the thread's current one meanwhile.
    #[inline]
    pub(crate) fn enter<R>(self, task: impl FnOnce(&mut Context<'_>) -> R) -> R {
        raw::current::enter(&self, || task(&mut Context { ..self }))
    }

    pub(crate) fn deadline(&self) -> Deadline {
        self.extras.deadline
    }

    /// Whether the task has been asked to stop. Cheap enough to poll in a loop.
    pub fn is_interrupted(&self) -> bool {
        self.task.is_some_and(Task::is_interrupted)
            || self.group.is_some_and(Group::is_interrupted)
            || (self.is_on_worker && self.pool.status().is_interrupting())
            || self.deadline().get().is_some_and(|deadline| self.pool.now() >= deadline)
    }

    /// Sleeps for at least `span`.
    ///
    /// # Errors
    ///
    /// Returns at once when the task is interrupted, before the call or during it.
    pub fn sleep(&self, span: Duration) -> Result<(), Interrupted> {
        let end = self.pool.now().surely_after(nanos(span), self.pool.resolution());
        let expiry = self.deadline().get().filter(|expiry| *expiry <= end);
        self.pool.sleep_until(expiry.unwrap_or(end), self)?;
        // The wait reads the clock after the task has, so it may be the first to see the deadline.
        expiry.map_or(Ok(()), |_| Err(Interrupted))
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
