//! How a submission or a task can fail.

use core::{error::Error, fmt};

use sync_wrapper::SyncWrapper;

use super::{call::WithValue, name::Name};
use crate::shim::{Panic, SharedPanic};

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
    /// The work item is pending or running on another pool.
    PendingElsewhere,
    /// This process is a fork of the one that made the pool, so it has none of the workers.
    Forked,
}

/// A refusal without the task, to keep in an error type of your own. `?` makes one from a
/// [`Rejected`].
///
/// ```
/// use ebbpool::{RejectError, RejectReason, ThreadPool};
///
/// fn ping(pool: &ThreadPool) -> Result<(), RejectError> {
///     pool.execute(|| println!("ping"))?;
///     Ok(())
/// }
///
/// let pool = ThreadPool::new(1);
/// pool.shutdown();
/// assert_eq!(ping(&pool).unwrap_err().reason(), RejectReason::ShutDown);
/// ```
#[derive(Clone)]
pub struct RejectError {
    pub(crate) reason: RejectReason,
    pub(crate) pool: Name,
    pub(crate) is_timer: bool,
    pub(crate) is_lane_full: bool,
    pub(crate) size: usize,
    pub(crate) max_size: usize,
    /// Queued tasks, or scheduled timers.
    pub(crate) waiting: usize,
    pub(crate) capacity: usize,
}

impl RejectError {
    /// It has no name or sizes: a thread that is gone may hold the lock.
    pub(crate) fn forked() -> Self {
        let (reason, pool) = (RejectReason::Forked, "".into());
        Self {
            reason,
            pool,
            is_timer: false,
            is_lane_full: false,
            size: 0,
            max_size: 0,
            waiting: 0,
            capacity: 0,
        }
    }

    /// Why the task was refused.
    pub fn reason(&self) -> RejectReason {
        self.reason
    }

    fn debug_as(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name)
            .field("pool", &self.pool)
            .field("reason", &self.reason)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for RejectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.debug_as("RejectError", f)
    }
}

impl fmt::Display for RejectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pool, size, max_size, waiting, capacity, .. } = self;
        let cause = match self.reason {
            RejectReason::Saturated if self.is_timer => {
                return write!(
                    f,
                    "pool {pool:?} is saturated, with {waiting} of {capacity} timers scheduled: \
                     cancel one, or raise the timer capacity"
                );
            }
            RejectReason::Saturated if self.is_lane_full => {
                return write!(
                    f,
                    "pool {pool:?} is saturated, with the task's lane full and {waiting} of {capacity} \
                     tasks queued: try later, give it a longer queue, or use Policy::Block"
                );
            }
            RejectReason::Saturated => {
                return write!(
                    f,
                    "pool {pool:?} is saturated, with {size} of {max_size} workers and {waiting} of \
                     {capacity} tasks queued: try later, raise a size, or use Policy::Block"
                );
            }
            RejectReason::Forked => {
                return f
                    .write_str("a pool has no workers in a forked child: make a new one there");
            }
            RejectReason::ShutDown => "is shut down and takes no more tasks",
            RejectReason::SpawnFailed => {
                "could not start a worker: check the limits on threads and memory, and the stack size"
            }
            RejectReason::NotStarted => "is not started: call start first",
            RejectReason::NoResultSlot => {
                "has no free result slot: join or drop a handle, or raise `results` in its capacities"
            }
            RejectReason::ZeroPeriod => {
                "cannot repeat a task with a period of zero: give a longer one"
            }
            RejectReason::PendingElsewhere => {
                "cannot take a work item that another pool has: withdraw it there, or wait for it"
            }
        };
        write!(f, "pool {pool:?} {cause}")
    }
}

impl Error for RejectError {}

#[cfg(feature = "defmt")]
impl defmt::Format for RejectError {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "pool {=str} refused a task: {}", &*self.pool, self.reason);
    }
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
    error: RejectError,
}

impl<F> Rejected<F> {
    #[inline]
    pub(crate) fn new(task: F, error: RejectError) -> Self {
        Self { task: SyncWrapper::new(task), error }
    }

    #[cfg(feature = "alloc")]
    #[inline]
    pub(crate) fn map<G>(self, change: impl FnOnce(F) -> G) -> Rejected<G> {
        Rejected::new(change(self.task.into_inner()), self.error)
    }

    /// Why the task was refused.
    pub fn reason(&self) -> RejectReason {
        self.error.reason
    }

    /// The closure, unrun.
    pub fn into_task(self) -> F {
        self.task.into_inner()
    }
}

#[cfg(feature = "alloc")]
impl<F> Rejected<alloc::boxed::Box<F>> {
    /// Makes the whole `Result`, so that the caller's frame needs no room for a large closure.
    pub(crate) fn unbox<T>(result: Result<T, Self>) -> Result<T, Rejected<F>> {
        result.or_else(Self::unbox_error)
    }

    #[cold]
    fn unbox_error<T>(self) -> Result<T, Rejected<F>> {
        Err(Rejected { task: SyncWrapper::new(*self.task.into_inner()), error: self.error })
    }
}

impl<V, F> Rejected<WithValue<V, F>> {
    /// The value that the task was to be given.
    pub fn into_value(self) -> V {
        self.into_task().value
    }
}

impl<F> From<Rejected<F>> for RejectError {
    fn from(rejected: Rejected<F>) -> Self {
        rejected.error
    }
}

impl<F> fmt::Debug for Rejected<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.debug_as("Rejected", f)
    }
}

impl<F> fmt::Display for Rejected<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<F> Error for Rejected<F> {}

#[cfg(feature = "defmt")]
impl<F> defmt::Format for Rejected<F> {
    fn format(&self, f: defmt::Formatter<'_>) {
        self.error.format(f);
    }
}

/// Why a task gave no value.
///
/// ```
/// let pool = ebbpool::ThreadPool::single();
/// let error = pool.submit(|| panic!("no luck"))?.join().unwrap_err();
/// assert_eq!(error.to_string(), "the task panicked: no luck");
/// assert_eq!(error.into_panic().downcast_ref(), Some(&"no luck"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct JoinError(Cause);

enum Cause {
    Panicked(SharedPanic),
    Cancelled,
    Discarded,
    Expired,
    Deadlock,
}

impl JoinError {
    pub(crate) const CANCELLED: Self = Self(Cause::Cancelled);
    pub(crate) const DISCARDED: Self = Self(Cause::Discarded);
    pub(crate) const EXPIRED: Self = Self(Cause::Expired);
    pub(crate) const DEADLOCK: Self = Self(Cause::Deadlock);

    pub(crate) fn panicked(panic: Panic) -> Self {
        Self(Cause::Panicked(SharedPanic::new(panic)))
    }

    pub(crate) fn take_panic(self) -> Option<Panic> {
        if let Cause::Panicked(panic) = self.0 { Some(panic.into_inner()) } else { None }
    }

    /// Whether the task panicked, or a hook before it did.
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

    /// Whether the task's deadline passed before it could start.
    pub fn is_expired(&self) -> bool {
        matches!(self.0, Cause::Expired)
    }

    /// Whether the join could never have ended, since the task is the joiner itself, or waits for the
    /// joiner's permit in a lane. The task goes on.
    pub fn is_deadlock(&self) -> bool {
        matches!(self.0, Cause::Deadlock)
    }

    /// The message of the task's panic, if it has one.
    pub fn panic_message(&self) -> Option<&str> {
        if let Cause::Panicked(panic) = &self.0 { panic.message() } else { None }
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
            Cause::Expired => "passed its deadline before it could start",
            Cause::Deadlock => "cannot end before its joiner does: do not wait for it from there",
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
        write!(f, "the task {}", self.cause())?;
        self.panic_message().map_or(Ok(()), |message| write!(f, ": {message}"))
    }
}

impl Error for JoinError {}

#[cfg(feature = "defmt")]
impl defmt::Format for JoinError {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "the task {=str}", self.cause());
    }
}

/// Why [`run`](crate::PoolHandle::run) gave no value.
#[derive(Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum RunError {
    /// The pool did not take the task.
    Rejected(RejectError),
    /// The task panicked, expired or was cancelled.
    Failed(JoinError),
}

impl RunError {
    /// Whether the task's deadline passed before it could start.
    pub fn is_expired(&self) -> bool {
        matches!(self, Self::Failed(error) if error.is_expired())
    }

    /// Whether the task panicked.
    pub fn is_panic(&self) -> bool {
        matches!(self, Self::Failed(error) if error.is_panic())
    }
}

impl From<RejectError> for RunError {
    fn from(error: RejectError) -> Self {
        Self::Rejected(error)
    }
}

impl<F> From<Rejected<F>> for RunError {
    fn from(rejected: Rejected<F>) -> Self {
        Self::Rejected(rejected.into())
    }
}

impl From<JoinError> for RunError {
    fn from(error: JoinError) -> Self {
        Self::Failed(error)
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rejected(error) => error.fmt(f),
            Self::Failed(error) => error.fmt(f),
        }
    }
}

impl Error for RunError {}

/// A sleep was cut short, because the task was asked to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the task was interrupted")
    }
}

impl Error for Interrupted {}
