//! What a platform supplies: a lock, a way to sleep and a way to start workers.
//!
//! `docs/porting.md` walks through an implementation.
#![allow(unsafe_code, reason = "declares a trait that memory safety rests on")]

use core::time::Duration;

use crate::time::Instant;

/// The one lock of a pool.
///
/// # Safety
///
/// No two calls of [`with`](Self::with) on one value may overlap, on any thread, core or interrupt
/// that uses the pool, and each must see the writes of the call before it.
///
/// One call inside another is an overlap. Sections call [`Parker::unpark`] and [`Parker::now`], so a
/// lock that lets its holder in again, as a critical section does, is sound only with a port whose
/// methods never call the pool.
pub unsafe trait Lock {
    /// Runs `section` under the lock. A section is short, never blocks, never locks again and runs
    /// no user code.
    fn with<R>(&self, section: impl FnOnce() -> R) -> R;
}

/// Sleeping, waking and the clock.
///
/// Each thread has one token. Waking leaves the token, also before the thread sleeps, and
/// [`park`](Self::park) takes it. A wake-up has two halves, so that a port can do the part that must
/// not be separated from the pool's decision under the lock, and the slow part after it.
pub trait Parker {
    /// A way to reach one thread. The pool uses it only while that thread is inside the pool.
    type Thread: Send + Sync;

    /// What remains to be done for the threads that were woken in one hold of the lock.
    type Wakeups: Default;

    /// For how long a submitter that has just blocked may sleep on, though there is room, while the
    /// queue is still more than half full. Where a wake-up costs as much as many tasks, this lets one
    /// refill many slots. With zero it is woken at the first free slot.
    const DOZE: Duration = Duration::ZERO;

    /// The calling thread. Not for interrupts.
    fn current(&self) -> Self::Thread;

    /// Sleeps until the caller, `me`, has a token or the clock reaches `deadline`. It may return
    /// early. Never called under the lock or from an interrupt.
    fn park(&self, me: &Self::Thread, deadline: Option<Instant>);

    /// As [`park`](Self::park), for a worker that waits for a task. A port may poll first.
    #[inline]
    fn park_idle(&self, me: &Self::Thread, deadline: Option<Instant>) {
        self.park(me, deadline);
    }

    /// As [`park`](Self::park), for a submitter that waits for room. A port may poll first.
    #[inline]
    fn park_blocked(&self, me: &Self::Thread, deadline: Option<Instant>) {
        self.park(me, deadline);
    }

    /// Gives a joiner the chance to poll `ready` for a moment before it sleeps.
    #[inline]
    fn spin_until(&self, _ready: impl Fn() -> bool) {}

    /// The first half of waking `thread`. Called under the lock, perhaps in an interrupt: it must
    /// neither block nor switch threads.
    ///
    /// # Safety
    ///
    /// The caller must hold a lock of this port's kind, and the thread must not have ended.
    unsafe fn unpark(&self, thread: &Self::Thread, wakeups: &mut Self::Wakeups);

    /// The second half, called after every hold of the lock by a thread. When it returns, each
    /// thread given to [`unpark`](Self::unpark) has its token.
    fn flush(&self, wakeups: Self::Wakeups);

    /// Reads a clock that never goes back. Called anywhere: under the lock and in interrupts too.
    fn now(&self) -> Instant;

    /// How far [`now`](Self::now) can lag behind the true time: one tick. The pool adds it to every
    /// wait, so that none ends early.
    #[inline]
    fn resolution(&self) -> Duration {
        Duration::ZERO
    }
}

/// A [`Parker`] whose pool can be fed from interrupts.
pub trait InterruptParker: Parker {
    /// As [`Parker::flush`], in an interrupt. Switches to a woken worker on leaving it.
    fn flush_from_interrupt(&self, wakeups: Self::Wakeups);
}

/// Starts the threads that workers run on.
pub trait ThreadSpawner {
    /// Whether every worker slot has a thread of its own for good, which calls
    /// [`Pool::run_worker`](crate::Pool::run_worker) once and lies dormant there while the slot is
    /// unused. Starting a worker is then a wake-up: it cannot fail, an interrupt may do it, and
    /// [`spawn`](Self::spawn) is never called.
    const RESIDENT: bool = false;

    /// Starts a thread that calls [`Pool::run_worker`](crate::Pool::run_worker) with `worker`.
    /// Never called under the lock or from an interrupt, and must not unwind.
    ///
    /// # Errors
    ///
    /// Fails if, and only if, that call will never be made.
    fn spawn(&self, worker: WorkerId) -> Result<(), SpawnError>;

    /// Whether the caller is user code inside [`spawn`](Self::spawn), which can neither start
    /// another worker nor wait for this one.
    #[inline]
    fn is_spawning(&self) -> bool {
        false
    }

    /// The caller's slot, if it is inside this pool's `run_worker`. Not for interrupts.
    fn current_worker(&self) -> Option<WorkerId>;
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
