//! What a running task can ask of its pool.

use core::{any::Any, fmt, marker::PhantomData, ptr, time::Duration};

use super::{
    error::Interrupted,
    time::{Instant, nanos},
};
use crate::shim::{
    AtomicBool, Ordering,
    lineage::{self, Parent, Peer},
};

/// A pool, with its type erased so that task code is the same on every backend.
pub(crate) trait Runtime: Peer + core::any::Any + Sync {
    /// Whether all of its tasks are interrupted.
    fn is_interrupting(&self) -> bool;

    fn now(&self) -> Instant;

    /// Sleeps for `nanos`, or until the task is interrupted.
    fn sleep(&self, nanos: u64, task: &Frame<'_>) -> Result<(), Interrupted>;
}

/// What the tasks of one scope, `map` or `invoke_` call share: they are part of the task that opened it.
pub(crate) struct Signal {
    pub(crate) is_interrupted: AtomicBool,
    pub(crate) parent: Parent,
    /// The parent's deadline, on this pool's clock.
    expiry: Instant,
}

impl Signal {
    #[inline]
    pub(crate) fn new(pool: &impl Runtime) -> Self {
        let (parent, time_left) = Parent::current(ptr::from_ref(pool).addr());
        let expiry = time_left.map_or(Instant::NEVER, |left| pool.now().plus(left));
        Self { is_interrupted: AtomicBool::new(false), parent, expiry }
    }

    /// What a thread that waits for these tasks is listed under.
    #[inline]
    pub(crate) fn topic(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    /// Whether these tasks are part of the task or the scope with that topic.
    pub(crate) fn is_inside(&self, topic: usize) -> bool {
        self.topic() == topic || self.parent.is_inside(topic)
    }
}

/// All that can interrupt one run of a task.
#[derive(Clone, Copy)]
pub(crate) struct Frame<'a> {
    pub(crate) pool: &'a dyn Runtime,
    /// The job's own flag. Its address is the job's topic.
    pub(crate) flag: Option<&'a AtomicBool>,
    pub(crate) signal: Option<&'a Signal>,
    pub(crate) expiry: Instant,
    /// False for a task that has left the pool, which a stop no longer concerns.
    pub(crate) is_in_pool: bool,
    /// What the storage lends to the scopes that the task opens.
    #[cfg_attr(not(feature = "std"), expect(dead_code))]
    pub(crate) local: Option<&'a (dyn Any + Sync)>,
}

impl<'a> Frame<'a> {
    /// The frame of code that nothing interrupts.
    #[inline]
    pub(crate) fn undisturbed(pool: &'a dyn Runtime) -> Self {
        Self {
            pool,
            flag: None,
            signal: None,
            expiry: Instant::NEVER,
            is_in_pool: false,
            local: None,
        }
    }

    #[inline]
    pub(crate) fn in_pool(pool: &'a dyn Runtime, expiry: Instant) -> Self {
        Self { expiry, is_in_pool: true, ..Self::undisturbed(pool) }
    }

    #[inline]
    pub(crate) fn under(self, signal: &'a Signal) -> Self {
        Self { signal: Some(signal), expiry: self.expiry.min(signal.expiry), ..self }
    }

    /// Runs `task` in this frame, which is the thread's current one meanwhile.
    #[inline]
    pub(crate) fn enter<R>(&self, task: impl FnOnce(&mut Context<'_>) -> R) -> R {
        lineage::enter(self, || task(&mut Context { frame: self, thread: PhantomData }))
    }

    pub(crate) fn topic(&self) -> usize {
        self.flag.map_or(0, |flag| ptr::from_ref(flag).addr())
    }

    pub(crate) fn is_flagged(&self) -> bool {
        self.flag.is_some_and(|flag| flag.load(Ordering::Acquire))
            || self.signal.is_some_and(|signal| signal.is_interrupted.load(Ordering::Acquire))
            || (self.is_in_pool && self.pool.is_interrupting())
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.is_flagged()
            || self.signal.is_some_and(|signal| signal.parent.is_interrupted())
            || self.has_expired()
    }

    #[inline]
    pub(crate) fn has_expired(&self) -> bool {
        self.expiry != Instant::NEVER && self.pool.now() >= self.expiry
    }

    pub(crate) fn sleep(&self, span: Duration) -> Result<(), Interrupted> {
        self.pool.sleep(nanos(span), self)
    }
}

/// A running task's view of its pool, given by `execute_with` and `submit_with`.
///
/// A task is interrupted when its handle, scope or [`Lane`](crate::Lane) is cancelled, when its deadline
/// passes, by `shutdown_now`, and when a panic unwinds through its pool's drop or its scope's body. The
/// tasks of a scope, `map` or `invoke_` call are interrupted with the task that opened it. Unlike the
/// JDK's, the flag stays set for the rest of the task, and it never breaks I/O.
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
    pub(crate) frame: &'a Frame<'a>,
    thread: PhantomData<*const ()>,
}

impl Context<'_> {
    /// Whether the task has been asked to stop. Cheap enough to poll in a loop.
    pub fn is_interrupted(&self) -> bool {
        self.frame.is_interrupted()
    }

    /// Sleeps for at least `span`.
    ///
    /// # Errors
    ///
    /// Returns at once when the task is interrupted, before the call or during it.
    pub fn sleep(&self, span: Duration) -> Result<(), Interrupted> {
        self.frame.sleep(span)
    }

    /// The pool's clock, as [`PoolHandle::now`](crate::PoolHandle::now) reads it.
    pub fn now(&self) -> Duration {
        self.frame.pool.now().since(Instant::ZERO)
    }
}

/// Sleeps for all of `nanos`, whatever interrupts the caller.
pub(crate) fn delay(pool: &dyn Runtime, nanos: u64) {
    let slept = pool.sleep(nanos, &Frame::undisturbed(pool));
    debug_assert!(slept.is_ok());
}

/// Sleeps in the scheduler, and never returns early: an interrupt does not shorten it.
impl embedded_hal::delay::DelayNs for Context<'_> {
    fn delay_ns(&mut self, ns: u32) {
        delay(self.frame.pool, ns.into());
    }

    fn delay_us(&mut self, us: u32) {
        delay(self.frame.pool, u64::from(us) * 1_000);
    }

    fn delay_ms(&mut self, ms: u32) {
        delay(self.frame.pool, u64::from(ms) * 1_000_000);
    }
}

impl fmt::Debug for Context<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("is_interrupted", &self.is_interrupted()).finish()
    }
}
