//! What a backend supplies: a lock, a way to sleep and a way to start workers.
//!
//! `docs/porting.md` walks through an implementation.
#![allow(unsafe_code, reason = "declares the lock, which memory safety rests on")]

use core::{marker::PhantomData, num::NonZeroU32, time::Duration};

use crate::types::time::Instant;

/// An operating system, a kernel or a bare chip.
pub trait Platform: Parker + ThreadSpawner + Sized + Send + Sync + 'static {
    /// The pool's lock.
    type Lock: Lock + Default + Send + Sync;
}

/// Keeps out every other thread, core and interrupt that uses the pool. A critical section is short,
/// never blocks and runs no user code.
///
/// # Safety
///
/// From the return of `acquire` until `release`, no other `acquire` of the same value may return, and
/// the next must see all that was written in between. On a chip with no compare-and-swap, this must
/// hold across the locks of all pools.
///
/// A lock may let its own holder in again only if the platform that it is paired with never calls a
/// pool from the methods that run under the lock.
pub unsafe trait Lock {
    /// What `release` needs, such as the interrupt mask to restore.
    type Token: Copy;

    /// Takes the lock.
    fn acquire(&self) -> Self::Token;

    /// Frees the lock.
    ///
    /// # Safety
    ///
    /// The caller must hold it, and `token` must come from the `acquire` that took it.
    unsafe fn release(&self, token: Self::Token);
}

/// Shows a port that the call comes from the pool, under its lock.
#[derive(Clone, Copy, Debug)]
pub struct Held<'a>(PhantomData<*const &'a ()>);

impl Held<'_> {
    /// # Safety
    ///
    /// A pool's lock must be held for as long as this lives.
    #[inline]
    pub(crate) const unsafe fn new() -> Self {
        Self(PhantomData)
    }
}

/// Sleeping, waking and the clock.
///
/// A wake-up has two halves. [`unpark`](Self::unpark) runs under the lock, with the pool's decision,
/// and [`flush`](Self::flush) after it, so that the woken thread does not run into a held lock.
///
/// Every method but `park`, `flush` and `poll` may be called under the lock, and must not call the pool.
pub trait Parker {
    /// Where one thread sleeps. It holds a token: `unpark` leaves the token, also before the thread
    /// has gone to sleep, and `park` takes it. It does not move while it is in use.
    type Sleeper: Sync;

    /// What remains to be done for the threads that were woken in one critical section.
    type Wakeups: Default;

    /// On a pool that grows, how long a submitter that has just blocked may sleep on while the queue
    /// is more than half full. Where a wake-up costs as much as many tasks, one then refills many slots.
    const LOW_WATERMARK_WAIT: Duration = Duration::ZERO;

    /// Whether a worker is woken when the last timer is cancelled, only to end its timed wait. That
    /// lets a chip sleep deeply. On a host it would cost more than the needless time-out.
    const DISARMS_TIMEOUTS: bool = true;

    /// A sleeper for the calling thread. Not for interrupts.
    fn sleeper(&self) -> Self::Sleeper;

    /// A number that no other live thread has. Not for interrupts.
    fn thread_id(&self) -> usize;

    /// Sleeps until `me` has a token or the alarm's time has come. It may return early, and may poll
    /// first. Not for interrupts.
    fn park(&self, me: &Self::Sleeper, until: Option<&Alarm>, reason: ParkReason);

    /// The first half of a wake-up. It may be called in an interrupt, and must neither block nor switch
    /// threads. The sleeper may be gone as soon as the lock is free.
    fn unpark(&self, sleeper: &Self::Sleeper, wakeups: &mut Self::Wakeups, held: Held<'_>);

    /// The second half, which a thread calls after every critical section.
    fn flush(&self, wakeups: Self::Wakeups);

    /// Reads a clock that never goes back. Also called in interrupts.
    fn now(&self) -> Instant;

    /// How far [`now`](Self::now) can lag behind the true time: one tick. The pool adds it to every
    /// wait, so that none ends early.
    #[inline]
    fn resolution(&self) -> Duration {
        Duration::ZERO
    }

    /// `at` as one word, for [`has_rung`](Self::has_rung) and [`Alarm::tick`]. It may stand for an
    /// earlier time, but not a later one.
    #[inline]
    fn alarm(&self, _at: Instant) -> u32 {
        0
    }

    /// Whether the time of `alarm` may have come. While a timer is pending a worker asks before each
    /// task, and reads the clock only on a yes.
    #[inline]
    fn has_rung(&self, _alarm: u32) -> bool {
        true
    }

    /// The time from which a delay that is set now must count, so that it does not end early. It is
    /// `None` while the clock stands still and will jump ahead, as in a tickless sleep. It is called
    /// only under the lock, as [`caught_up_at`](Self::caught_up_at) is.
    #[inline]
    fn delay_start(&self) -> Option<Instant> {
        Some(self.now().plus(self.resolution()))
    }

    /// With timing on, the time at which a task that is accepted now begins to wait. It is `None` if the
    /// clock is known to stand still, and the task then reports no wait.
    #[inline]
    fn stamp(&self) -> Option<Instant> {
        Some(self.now())
    }

    /// Whether [`delay_start`](Self::delay_start) can give `None`. Such a clock must stay under 292 years.
    const CLOCK_CAN_STALL: bool = false;

    /// The time from which the delays count that were set while the clock last stood still. It is
    /// `None` until the clock is right again.
    #[inline]
    fn caught_up_at(&self) -> Option<Instant> {
        self.delay_start()
    }

    /// Gives a joiner the chance to poll `is_ready` for a moment before it takes the lock to sleep.
    #[inline]
    fn poll(&self, _is_ready: impl Fn() -> bool) {}
}

/// The time at which a sleep is to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Alarm {
    /// The time itself.
    pub at: Instant,
    /// What [`Parker::alarm`] made of it. If that has rung early, the pool makes a new one.
    pub tick: u32,
}

impl Alarm {
    /// No alarm is set for a time that never comes.
    #[inline]
    pub(crate) fn new(parker: &impl Parker, at: Instant) -> Option<Self> {
        (at != Instant::NEVER).then(|| Self { at, tick: parker.alarm(at) })
    }
}

/// What a thread is about to sleep for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParkReason {
    /// A worker waits for a task.
    Idle,
    /// A submitter waits for room.
    Full,
    /// A worker waits for a task that runs elsewhere.
    Result,
    /// Any other wait.
    Other,
}

/// A [`Parker`] whose pool can be fed from interrupts. Its lock must exclude them too.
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

    /// Whether threads keep state that a new worker must not inherit. At its max size a pool may want
    /// the slot of a worker that is still in its stop hook. That worker's thread then starts another to
    /// take over, where it would otherwise serve again itself.
    const HAS_THREAD_LOCALS: bool = false;

    /// Starts a thread that calls [`Pool::run_worker`](crate::Pool::run_worker) with `worker`. It is
    /// never called under the lock or from an interrupt, and must not unwind.
    ///
    /// The slot's last thread may still be ending. At the max size, the new one should wait for that.
    ///
    /// # Errors
    ///
    /// Fails if, and only if, `run_worker` will never be called.
    fn spawn(&self, worker: WorkerId) -> Result<(), SpawnError>;

    /// Starts a thread that calls `Pool::run_monitor`, which only a pool that grows has. Without it,
    /// a task expires only when a worker reaches it.
    ///
    /// # Errors
    ///
    /// Fails if, and only if, `run_monitor` will never be called.
    fn spawn_monitor(&self) -> Result<(), SpawnError> {
        Err(SpawnError)
    }

    /// The caller's slot, if it is one of this pool's workers. Not for interrupts.
    fn current_worker(&self) -> Option<WorkerId>;

    /// Runs a task inside the one that waits for it. A port that can should see to enough stack.
    #[inline]
    fn run_nested(&self, task: impl FnOnce()) {
        task();
    }

    /// Whether this process is a fork of the one that has the pool's threads. The pool's methods then
    /// return before they reach the executor.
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
pub struct WorkerId(NonZeroU32);

impl WorkerId {
    /// The slot at `index`.
    #[inline]
    #[must_use]
    pub const fn new(index: usize) -> Self {
        // Stored plus one, so that `None` is zero and an unstarted pool stays out of flash.
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    /// The position of this slot.
    #[inline]
    #[must_use]
    pub const fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}
