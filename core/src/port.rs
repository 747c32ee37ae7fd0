//! What a backend supplies: a lock, a way to sleep and a way to start workers.
//!
//! `docs/porting.md` walks through an implementation.

use core::time::Duration;

pub use crate::raw::lock::{Held, Lock};
use crate::{
    pool::{Job, Shared, UnrunJobs},
    storage::Storage,
    time::Instant,
};

/// A kind of pool: a platform and a storage. Code that is generic over this trait runs on OS
/// threads, in firmware and in tests.
///
/// ```
/// use ebbpool_core::{PoolHandle, Port};
///
/// fn double(pool: &PoolHandle<impl Port>, n: u32) -> Option<u32> {
///     pool.submit(move || n * 2).ok()?.join().ok()
/// }
///
/// assert_eq!(double(&ebbpool::ThreadPool::single(), 21), Some(42));
/// ```
pub trait Port: Sized + 'static {
    /// Pools with the same platform share their code, whatever their storage.
    type Platform: Platform;

    /// [`capacities!`](crate::capacities), or `Growing` with the `alloc` feature.
    type Storage: Storage;

    /// What handles keep the pool alive with: `&'static Pool<Self>` or `Arc<Pool<Self>>`.
    type Shared: Shared<Self>;

    /// What `shutdown_now` returns: a `Vec<Job>` if the storage grows, and otherwise [`UnrunJobs`].
    type Unrun: From<UnrunJobs<Self>> + IntoIterator<Item = Job<Self>>;
}

/// An operating system, a kernel or a bare chip.
pub trait Platform: Parker + ThreadSpawner + Sized + Send + Sync + 'static {
    /// The pool's lock.
    type Lock: Lock + Default + Send + Sync;
}

/// Sleeping, waking and the clock.
///
/// Each thread has one token. Waking leaves the token, also before the thread sleeps, and
/// [`park`](Self::park) takes it. The pool calls [`current`](Self::current) before it checks what a
/// thread waits for, so a port may forget a token that is older than that call. A wake-up has two halves, so that a port can do the part that must
/// not be separated from the pool's decision under the lock, and the slow part after it.
///
/// Every method but `park`, `flush` and `poll` may be called under the lock, and must not call the pool.
pub trait Parker {
    /// A way to reach one thread. The pool uses it only while that thread is inside the pool.
    type Thread: PartialEq + Send + Sync;

    /// What remains to be done for the threads that were woken in one hold of the lock.
    type Wakeups: Default;

    /// For how long a submitter that has just blocked may sleep on, though there is room, while the
    /// queue is still more than half full. Where a wake-up costs as much as many tasks, this lets one
    /// refill many slots. With zero it is woken at the first free slot.
    const LOW_WATERMARK_WAIT: Duration = Duration::ZERO;

    /// How far [`now`](Self::now) can move while [`tick`](Self::tick) stays the same.
    const TICK_LAG: Duration = Duration::ZERO;

    /// The calling thread. Not for interrupts.
    fn current(&self) -> Self::Thread;

    /// Sleeps until the caller, `me`, has a token or the clock reaches `deadline`. It may return
    /// early, and may poll first. Not for interrupts.
    fn park(&self, me: &Self::Thread, deadline: Option<Instant>, reason: ParkReason);

    /// The first half of waking `thread`. Called under the lock, perhaps in an interrupt: it must
    /// neither block nor switch threads.
    fn unpark(&self, thread: &Self::Thread, wakeups: &mut Self::Wakeups, held: Held<'_>);

    /// The second half, called after every hold of the lock by a thread. When it returns, each
    /// thread given to [`unpark`](Self::unpark) has its token.
    fn flush(&self, wakeups: Self::Wakeups);

    /// Reads a clock that never goes back. Also called in interrupts.
    fn now(&self) -> Instant;

    /// How far [`now`](Self::now) can lag behind the true time: one tick. The pool adds it to every
    /// wait, so that none ends early.
    #[inline]
    fn resolution(&self) -> Duration {
        Duration::ZERO
    }

    /// A reading that is much cheaper than [`now`](Self::now), and changes when that has moved. If the
    /// clock has a [`resolution`](Self::resolution), it must count those steps, and wrap at 32 bits.
    /// With it, pending timers seldom cost a reading of the clock.
    #[inline]
    fn tick(&self) -> Option<u32> {
        None
    }

    /// Whether the clock has fallen behind and will jump ahead, as at the end of a tickless sleep.
    /// The pool then begins a delay only when the clock is right again.
    #[inline]
    fn is_clock_stale(&self, _: Held<'_>) -> bool {
        false
    }

    /// For a port that cannot always tell. When in doubt the pool puts off a delay, which must not end
    /// early, but goes on timing its tasks.
    #[inline]
    fn may_clock_be_stale(&self, held: Held<'_>) -> bool {
        self.is_clock_stale(held)
    }

    /// Gives a joiner the chance to poll `is_ready` for a moment before it takes the lock to sleep.
    #[inline]
    fn poll(&self, _is_ready: impl Fn() -> bool) {}
}

/// What a thread is about to sleep for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParkReason {
    /// A worker waits for a task.
    Idle,
    /// A submitter waits for room.
    Full,
    /// Any other wait.
    Other,
}

/// A [`Parker`] whose pool can be fed from interrupts.
pub trait InterruptParker: Parker {
    /// As [`Parker::flush`], in an interrupt. Switches to a woken worker on leaving it.
    fn flush_from_interrupt(&self, wakeups: Self::Wakeups);
}

/// Starts the threads that workers run on.
pub trait ThreadSpawner {
    /// Whether every worker slot has a thread of its own for good, which calls
    /// [`Pool::run_worker`](crate::Pool::run_worker) once and lies dormant there while the slot is unused. Starting a worker
    /// is then a wake-up: it cannot fail, an interrupt may do it, and [`spawn`](Self::spawn) is
    /// never called.
    const RESIDENT: bool = false;

    /// Whether threads keep state that a new worker must not inherit. At its max size a pool may want
    /// the slot of a worker that is still in its stop hook. That worker's thread then starts another to
    /// take over, where it would otherwise serve again itself.
    const HAS_THREAD_LOCALS: bool = false;

    /// Starts a thread that calls [`Pool::run_worker`](crate::Pool::run_worker) with `worker`, and then [`Pool::vacate`](crate::Pool::vacate).
    /// Never called under the lock or from an interrupt, and must not unwind.
    ///
    /// A pool at its max size may use a slot again before it is vacated. The new thread should then
    /// wait for the old one to end.
    ///
    /// # Errors
    ///
    /// Fails if, and only if, `run_worker` will never be called.
    fn spawn(&self, worker: WorkerId) -> Result<(), SpawnError>;

    /// The caller's slot, if it is one of this pool's workers. Not for interrupts.
    fn current_worker(&self) -> Option<WorkerId>;

    /// Runs a task inside the one that waits for it. A port that can should see to enough stack.
    #[inline]
    fn run_nested(&self, task: impl FnOnce()) {
        task();
    }

    /// Whether this process is a fork of the one that has the pool's threads.
    #[inline]
    fn is_forked(&self) -> bool {
        false
    }
}

/// A thread could not be started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct SpawnError;

/// A worker's slot. Slots count from 0 and are used again after their worker has left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct WorkerId(core::num::NonZeroU32);

impl WorkerId {
    /// The slot at `index`.
    #[inline]
    #[must_use]
    pub const fn new(index: usize) -> Self {
        // Stored plus one, so that `None` is zero and an unstarted pool stays out of flash.
        Self(core::num::NonZeroU32::MIN.saturating_add(index as u32))
    }

    /// The position of this slot.
    #[inline]
    #[must_use]
    pub const fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}
