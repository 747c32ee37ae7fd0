//! How a submission or a task can fail.

use core::fmt;

use sync_wrapper::SyncWrapper;

use crate::{name::Name, sync::Panic};

/// Why a pool refused a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum RejectReason {
    /// The queue is full and the pool cannot grow; for a timer, every timer slot is taken.
    Saturated,
    /// The pool is shut down.
    ShutDown,
    /// The task needed a new worker, and none could be started.
    SpawnFailed,
    /// A firmware pool is not started yet.
    NotStarted,
    /// Every result slot of a firmware pool is held by a task or a handle.
    NoResultSlot,
    /// A periodic task's period is zero.
    ZeroPeriod,
}

/// A refusal, with the sizes at that moment.
#[derive(Clone, Copy)]
pub(crate) struct Refusal {
    pub(crate) reason: RejectReason,
    pub(crate) is_timer: bool,
    pub(crate) size: usize,
    pub(crate) max_size: usize,
    /// Queued tasks, or scheduled timers.
    pub(crate) waiting: usize,
    pub(crate) capacity: usize,
}

/// A task that the pool refused. It has not run, and [`into_task`](Self::into_task) gives it back.
///
/// ```
/// use ebbpool::{RejectReason, ThreadPool};
///
/// let pool = ThreadPool::single();
/// pool.shutdown();
/// let refused = pool.submit(|| 7).unwrap_err();
/// assert_eq!(refused.reason(), RejectReason::ShutDown);
/// assert_eq!(refused.into_task()(), 7);
/// ```
pub struct Rejected<F> {
    task: SyncWrapper<F>,
    refusal: Refusal,
    pool: Name,
}

impl<F> Rejected<F> {
    #[inline]
    pub(crate) fn new(task: F, refusal: Refusal, pool: Name) -> Self {
        Self { task: SyncWrapper::new(task), refusal, pool }
    }

    #[inline]
    pub(crate) fn map<G>(self, change: impl FnOnce(F) -> G) -> Rejected<G> {
        Rejected::new(change(self.task.into_inner()), self.refusal, self.pool)
    }

    /// Why the task was refused.
    pub fn reason(&self) -> RejectReason {
        self.refusal.reason
    }

    /// The closure, unrun.
    pub fn into_task(self) -> F {
        self.task.into_inner()
    }
}

impl<F> fmt::Debug for Rejected<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rejected")
            .field("pool", &self.pool)
            .field("reason", &self.reason())
            .finish_non_exhaustive()
    }
}

impl<F> fmt::Display for Rejected<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Refusal { size, max_size, waiting, capacity, .. } = self.refusal;
        write!(f, "pool {:?} ", self.pool)?;
        f.write_str(match self.reason() {
            RejectReason::Saturated if self.refusal.is_timer => {
                return write!(
                    f,
                    "is saturated, with {waiting} of {capacity} timers scheduled: cancel one, or \
                     raise the timer capacity"
                );
            }
            RejectReason::Saturated => {
                return write!(
                    f,
                    "is saturated, with {size} of {max_size} workers and {waiting} of {capacity} \
                     tasks queued: try later, raise a size, or use Policy::Block"
                );
            }
            RejectReason::ShutDown => "is shut down and takes no more tasks",
            RejectReason::SpawnFailed => {
                "could not start a worker: check the limits on threads and memory, and the stack size"
            }
            RejectReason::NotStarted => "is not started: call start first",
            RejectReason::NoResultSlot => {
                "has no free result slot: join or drop a handle, or raise `results` in its capacities"
            }
            RejectReason::ZeroPeriod => "cannot repeat a task with a period of zero: give a longer one",
        })
    }
}

impl<F> core::error::Error for Rejected<F> {}

#[cfg(feature = "defmt")]
impl<F> defmt::Format for Rejected<F> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "pool {=str} refused a task: {}", &*self.pool, self.reason());
    }
}

/// Why a task gave no value.
///
/// ```
/// let pool = ebbpool::ThreadPool::single();
/// let error = pool.submit(|| panic!("no luck"))?.join().unwrap_err();
/// assert!(error.is_panic());
/// assert_eq!(error.into_panic().downcast_ref(), Some(&"no luck"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct JoinError(Cause);

enum Cause {
    Panicked(SyncWrapper<Panic>),
    Cancelled,
    Discarded,
}

impl JoinError {
    pub(crate) const CANCELLED: Self = Self(Cause::Cancelled);
    pub(crate) const DISCARDED: Self = Self(Cause::Discarded);

    pub(crate) fn panicked(panic: Panic) -> Self {
        Self(Cause::Panicked(SyncWrapper::new(panic)))
    }

    pub(crate) fn take_panic(self) -> Option<Panic> {
        match self.0 {
            Cause::Panicked(panic) => Some(panic.into_inner()),
            Cause::Cancelled | Cause::Discarded => None,
        }
    }

    /// Whether the task panicked, or the hook before it did.
    pub fn is_panic(&self) -> bool {
        matches!(self.0, Cause::Panicked(_))
    }

    /// Whether the task was cancelled: by its handle, its scope or a shutdown, or by dropping its
    /// [`Job`](crate::Job).
    pub fn is_cancelled(&self) -> bool {
        matches!(self.0, Cause::Cancelled)
    }

    /// Whether a discarding policy dropped the task.
    pub fn is_discarded(&self) -> bool {
        matches!(self.0, Cause::Discarded)
    }

    /// The panic's payload, to inspect or to pass to `std::panic::resume_unwind`.
    ///
    /// # Panics
    ///
    /// Panics unless [`is_panic`](Self::is_panic).
    #[cfg(feature = "std")]
    #[track_caller]
    pub fn into_panic(self) -> alloc::boxed::Box<dyn core::any::Any + Send> {
        self.take_panic().expect("the task did not panic: check is_panic before into_panic")
    }

    fn cause(&self) -> &'static str {
        match self.0 {
            Cause::Panicked(_) => "panicked",
            Cause::Cancelled => "was cancelled",
            Cause::Discarded => "was discarded",
        }
    }
}

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JoinError({self})")
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the task {}", self.cause())
    }
}

impl core::error::Error for JoinError {}

#[cfg(feature = "defmt")]
impl defmt::Format for JoinError {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "the task {=str}", self.cause());
    }
}

/// A sleep was cut short, because the task was cancelled or the pool stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the task was interrupted")
    }
}

impl core::error::Error for Interrupted {}
