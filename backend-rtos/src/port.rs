//! Core's port traits, on FreeRTOS.
//!
//! The pool's lock is the kernel's. A wake-up is given under it, so no task can be pre-empted between
//! choosing a sleeper and waking it. Only the task switch waits until after.
#![allow(unsafe_code, reason = "implements the lock, and wakes tasks under it")]

use core::{marker::PhantomData, time::Duration};

use ebbpool_core::{
    Held, Instant, InterruptParker, Lock, ParkReason, Parker, Platform, Pool, Port, SpawnError,
    ThreadSpawner, UnrunJobs, WorkerId,
};

use crate::{
    capacities::{FixedCapacities, Vacant},
    kernel::{self, Entry, NewTask, Sleepers, TICK, TickState},
    seats::Seat,
    shared::Shared,
    sleeper::Sleeper,
};

/// Where workers' stacks come from: [`StaticStacks`](crate::StaticStacks) or
/// [`HeapStacks`](crate::HeapStacks).
pub trait Spawner: Vacant + Sized + 'static {
    #[doc(hidden)]
    const RESIDENT: bool;

    /// What the pool's `static` holds for the workers.
    #[doc(hidden)]
    type Memory<C: FixedCapacities>: Vacant;

    /// The body of a worker's task. Its argument is a `&'static Pool<FreeRtos<C, Self>>`.
    #[doc(hidden)]
    fn entry<C: FixedCapacities>() -> Entry;

    /// Runs as the pool starts, before any other task can be switched in.
    ///
    /// # Safety
    ///
    /// Call it once for each `memory`, whose stacks are `stride` bytes apart, with a task that the
    /// kernel allows and whose pointers are `'static`.
    #[doc(hidden)]
    unsafe fn open(&self, seats: &[Seat], task: &NewTask, memory: *mut u8, stride: usize);

    #[doc(hidden)]
    fn spawn(&self, _: &Seat, _: WorkerId) -> Result<(), SpawnError> {
        Err(SpawnError)
    }
}

/// The [`Port`] of a [`ThreadPool<C, S>`](crate::ThreadPool).
pub struct FreeRtos<C: FixedCapacities, S: Spawner>(PhantomData<(C, S)>);

impl<C: FixedCapacities, S: Spawner> Port for FreeRtos<C, S> {
    type Platform = Kernel<S>;
    type Storage = C;
    type Shared = &'static Pool<Self>;
    type Unrun = UnrunJobs<Self>;
}

/// A pool's part of FreeRTOS. It knows no capacities, so all pools with one [`Spawner`] share their code.
pub struct Kernel<S: Spawner> {
    sleepers: Sleepers,
    pub(crate) seats: Shared<&'static [Seat]>,
    pub(crate) spawner: S,
}

impl<S: Spawner> Vacant for Kernel<S> {
    const VACANT: Self =
        Self { sleepers: Sleepers::new(), seats: Vacant::VACANT, spawner: Vacant::VACANT };
}

impl<S: Spawner> Kernel<S> {
    pub(crate) fn seat(&self, worker: WorkerId) -> Option<&'static Seat> {
        self.seats.get()?.get(worker.index())
    }
}

impl<S: Spawner> Platform for Kernel<S> {
    type Lock = KernelLock;
}

impl<S: Spawner> ThreadSpawner for Kernel<S> {
    const RESIDENT: bool = S::RESIDENT;

    fn spawn(&self, worker: WorkerId) -> Result<(), SpawnError> {
        // On another core, this waits for the end of `ThreadPool::start`.
        let seat = kernel::without_task_switches(|| self.seat(worker));
        self.spawner.spawn(seat.ok_or(SpawnError)?, worker)
    }

    #[inline(never)]
    fn current_worker(&self) -> Option<WorkerId> {
        let me = kernel::current_task()?;
        self.seats.get()?.iter().position(|seat| seat.holds(me)).map(WorkerId::new)
    }
}

impl<S: Spawner> Parker for Kernel<S> {
    type Thread = Sleeper;

    /// Not zero if a woken task outranks the running one.
    type Wakeups = isize;

    #[inline]
    fn current(&self) -> Sleeper {
        Sleeper::current(&self.sleepers)
    }

    #[inline]
    fn park(&self, me: &Sleeper, deadline: Option<Instant>, reason: ParkReason) {
        // The kernel would list the task as asleep, and yet let it run on.
        assert!(
            reason == ParkReason::Idle || kernel::can_switch_tasks(),
            "a pool cannot wait in an interrupt, or with interrupts disabled"
        );
        me.sleep(&self.sleepers, deadline);
    }

    #[inline]
    fn unpark(&self, sleeper: &Sleeper, must_switch: &mut isize, _: Held<'_>) {
        // SAFETY: under the kernel's lock, which is the pool's.
        *must_switch |= unsafe { kernel::wake(&self.sleepers, sleeper.task()) };
    }

    #[inline]
    fn flush(&self, must_switch: isize) {
        if must_switch != 0 {
            kernel::preempt();
        }
    }

    #[inline]
    fn now(&self) -> Instant {
        Instant::from_nanos(kernel::now())
    }

    #[inline]
    fn resolution(&self) -> Duration {
        // The shim refuses longer ticks. Saying so here spares a division.
        Duration::new(0, TICK.nanos.get().min(500_000_000))
    }

    #[inline]
    fn tick(&self) -> Option<u32> {
        Some(kernel::tick_count())
    }

    fn is_clock_stale(&self, _: Held<'_>) -> bool {
        matches!(kernel::tick_state(), TickState::Stopped)
    }

    /// Where the kernel cannot say, the count is trusted only while one of the pool's workers runs.
    fn may_clock_be_stale(&self, _: Held<'_>) -> bool {
        match kernel::tick_state() {
            TickState::NotStarted | TickState::Ticking => false,
            TickState::Stopped => true,
            TickState::Unknown => self.current_worker().is_none(),
        }
    }
}

impl<S: Spawner> InterruptParker for Kernel<S> {
    #[inline]
    fn flush_from_interrupt(&self, must_switch: isize) {
        if must_switch != 0 {
            kernel::preempt_from_interrupt();
        }
    }
}

/// The kernel's own lock, which all pools share.
#[derive(Default)]
pub struct KernelLock;

// SAFETY: it keeps out all else that may use a pool, on every core.
unsafe impl Lock for KernelLock {
    #[inline(always)]
    fn with<R>(&self, section: impl FnOnce() -> R) -> R {
        kernel::locked(section)
    }
}
