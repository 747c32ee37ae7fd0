//! Core's port traits, on FreeRTOS.
//!
//! The pool's lock is the kernel's. A wake-up is given under it, so no task can be pre-empted between
//! choosing a sleeper and waking it. Only the task switch waits until after.
//!
//! 1. A [`Kernel`] is only ever part of a `ThreadPool`, which reads its clock only through a
//!    `&'static` reference. So it never moves once its stall has been opened.
#![allow(unsafe_code, reason = "implements the lock, and wakes tasks under it")]

use core::{marker::PhantomData, time::Duration};

use ebbpool_core::{
    Alarm, Held, Instant, InterruptParker, Lock, ParkReason, Parker, Platform, Pool, Port,
    SpawnError, ThreadSpawner, UnrunJobs, WorkerId,
};

use crate::{
    capacities::{FixedCapacities, Vacant},
    kernel::{self, Entry, NewTask, Obstacle, Sleeper, Stall, TICK, TickState},
    seats::Seat,
    shared::Shared,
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
    stall: Stall,
    pub(crate) seats: Shared<&'static [Seat]>,
    pub(crate) spawner: S,
}

impl<S: Spawner> Vacant for Kernel<S> {
    const VACANT: Self =
        Self { stall: Stall::new(), seats: Vacant::VACANT, spawner: Vacant::VACANT };
}

impl<S: Spawner> Kernel<S> {
    pub(crate) fn seat(&self, worker: WorkerId) -> Option<&'static Seat> {
        self.seats.get()?.get(worker.index())
    }

    /// Where the kernel cannot say, the count is trusted only while one of the pool's workers runs.
    #[inline]
    fn is_clock_right(&self) -> bool {
        match kernel::tick_state() {
            TickState::NotStarted | TickState::Ticking => true,
            TickState::Stopped => false,
            TickState::Unknown => self.current_worker().is_some(),
        }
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

#[inline(never)]
fn instant(tick: u64) -> Instant {
    Instant::from_nanos(TICK.to_nanos(tick))
}

impl<S: Spawner> Parker for Kernel<S> {
    type Sleeper = Sleeper;

    /// Not zero if a woken task outranks the running one.
    type Wakeups = isize;

    const CLOCK_CAN_STALL: bool = true;

    #[inline]
    fn sleeper(&self) -> Sleeper {
        Sleeper::new()
    }

    #[inline]
    fn thread_id(&self) -> usize {
        // Before the first task exists, the caller is `main`.
        kernel::current_task().map_or(1, |task| task.as_ptr().addr())
    }

    #[inline]
    fn park(&self, me: &Sleeper, until: Option<&Alarm>, reason: ParkReason) {
        if reason != ParkReason::Idle {
            kernel::obstacle().assert_none();
        }
        // SAFETY: nothing keeps the caller from sleeping. A worker between jobs is a running task.
        if !unsafe { kernel::sleep(me, until.map(|alarm| &alarm.tick)) } {
            Obstacle::Suspended.assert_none();
        }
    }

    #[inline]
    fn unpark(&self, sleeper: &Sleeper, must_switch: &mut isize, _: Held<'_>) {
        // SAFETY: under the kernel's lock, which is the pool's.
        *must_switch |= unsafe { kernel::wake(sleeper) };
    }

    #[inline]
    fn flush(&self, must_switch: isize) {
        if must_switch != 0 {
            kernel::preempt();
        }
    }

    #[inline]
    fn now(&self) -> Instant {
        instant(kernel::ticks())
    }

    #[inline]
    fn resolution(&self) -> Duration {
        // The shim refuses longer ticks. Saying so here spares a division.
        Duration::new(0, TICK.nanos.get().min(500_000_000))
    }

    #[inline(never)]
    fn alarm(&self, at: Instant) -> u32 {
        let now = kernel::ticks();
        let wait = match at.as_nanos().saturating_sub(instant(now).as_nanos()) {
            0 => 0,
            nanos => TICK.to_wait(nanos),
        };
        (now as u32).wrapping_add(wait)
    }

    #[inline]
    fn has_rung(&self, alarm: u32) -> bool {
        kernel::tick_count().wrapping_sub(alarm).cast_signed() >= 0
    }

    #[inline]
    fn stamp(&self) -> Option<Instant> {
        (!matches!(kernel::tick_state(), TickState::Stopped)).then(|| self.now())
    }

    fn delay_start(&self) -> Option<Instant> {
        if self.is_clock_right() {
            return Some(instant(kernel::next_tick()));
        }
        // SAFETY: it never moves (rule 1).
        unsafe { kernel::open_stall(&self.stall) };
        None
    }

    fn caught_up_at(&self) -> Option<Instant> {
        if self.is_clock_right() {
            kernel::clock_is_right();
        }
        self.stall.next_tick().map(instant)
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
    type Token = usize;

    #[inline(always)]
    fn acquire(&self) -> usize {
        kernel::lock()
    }

    #[inline(always)]
    unsafe fn release(&self, before: usize) {
        // SAFETY: the caller's promise.
        unsafe { kernel::unlock(before) };
    }
}
