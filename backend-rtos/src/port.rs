//! Core's port traits, on FreeRTOS.
//!
//! 1. The pool's lock is the kernel's. A wake-up is given under it, so no task can be
//!    pre-empted between choosing a sleeper and waking it. Only the task switch waits until after.
//! 2. The pool wakes a task only while that task is inside the pool, so it exists.
//! 3. A seat names a task only while it exists: a worker leaves its seat before it is deleted.
#![allow(unsafe_code, reason = "implements the lock, and passes task handles to the kernel")]

use core::{ffi::c_void, time::Duration};

use ebbpool_core::{
    Hooks, Instant, InterruptParker, Lock, Name, Overflow, Parker, Pool, Port, SpawnError,
    ThreadSpawner, WorkerId,
};

use crate::{
    capacities::{FixedCapacities, Vacant},
    kernel::{self, Entry, NewTask, Sleepers, TICK, TaskRef, TickState},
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

    /// Runs as the pool starts, before any other task can use it.
    ///
    /// # Safety
    ///
    /// Call it once for each `memory`, and only if the kernel allows the stack size and `priority`.
    #[doc(hidden)]
    unsafe fn open<C: FixedCapacities>(
        pool: &'static Pool<FreeRtos<C, Self>>,
        memory: &'static Self::Memory<C>,
        priority: u32,
    );

    #[doc(hidden)]
    fn spawn<C: FixedCapacities>(_: &FreeRtos<C, Self>, _: WorkerId) -> Result<(), SpawnError> {
        Err(SpawnError)
    }
}

/// The [`Port`] of a [`ThreadPool<C, S>`](crate::ThreadPool).
pub struct FreeRtos<C: FixedCapacities, S: Spawner> {
    pub(crate) name: Shared<&'static str>,
    pub(crate) hooks: Shared<&'static dyn Hooks>,
    pub(crate) handler: Shared<fn(Overflow<'_, Self>)>,
    pub(crate) spawner: S,
    sleepers: Sleepers,
    /// The task in each worker slot.
    seats: C::PerWorker<Shared<TaskRef>>,
}

impl<C: FixedCapacities, S: Spawner> Vacant for FreeRtos<C, S> {
    const VACANT: Self = Self {
        name: Vacant::VACANT,
        hooks: Vacant::VACANT,
        handler: Vacant::VACANT,
        spawner: Vacant::VACANT,
        sleepers: Sleepers::new(),
        seats: Vacant::VACANT,
    };
}

impl<C: FixedCapacities, S: Spawner> FreeRtos<C, S> {
    /// Whether the tick count may have fallen behind. Where the kernel cannot say, it is trusted
    /// only while one of the pool's workers runs.
    pub fn is_clock_stale(&self) -> bool {
        match kernel::tick_state() {
            TickState::Ticking => false,
            TickState::Stopped => true,
            TickState::Unknown => self.current_worker().is_none(),
        }
    }

    /// Has `create` make a task that runs `entry(argument)`, and seats it before it can run.
    pub(crate) fn seat_new_task(
        &self,
        worker: WorkerId,
        (entry, argument): (Entry, *const c_void),
        priority: u32,
        create: impl FnOnce(&NewTask) -> Option<TaskRef>,
    ) -> Result<(), SpawnError> {
        let name = self.name.get().unwrap_or_default();
        let task = NewTask {
            entry,
            argument,
            pool_name: name.as_ptr(),
            pool_name_length: name.len(),
            number: worker.index() + 1,
            priority,
            bytes: C::LIMITS.stack_bytes,
        };
        kernel::without_task_switches(|| {
            let task = create(&task).ok_or(SpawnError)?;
            self.seats.as_ref()[worker.index()].replace(Some(task));
            Ok(())
        })
    }

    /// For a retired worker. A new one may have its seat already.
    pub(crate) fn leave_seat(&self, worker: WorkerId) {
        self.seats.as_ref()[worker.index()].clear_if(self.current().task());
    }

    pub(crate) fn stack_headroom(&self) -> C::PerWorker<Option<usize>> {
        let mut headroom = C::PerWorker::<Option<usize>>::VACANT;
        for (bytes, seat) in headroom.as_mut().iter_mut().zip(self.seats.as_ref()) {
            *bytes = kernel::without_task_switches(|| {
                // SAFETY: it exists (rule 3), and cannot run to its end meanwhile.
                seat.get().map(|task| unsafe { kernel::stack_headroom(task) })
            });
        }
        headroom
    }
}

impl<C: FixedCapacities, S: Spawner> Port for FreeRtos<C, S> {
    type Lock = KernelLock;
    type Storage = C;
    type Shared = &'static Pool<Self>;
    type Hooks = &'static dyn Hooks;

    fn name(&self) -> Name {
        self.name.get().unwrap_or_default().into()
    }

    fn hooks(&self) -> Option<Self::Hooks> {
        self.hooks.get()
    }

    fn has_handler(&self) -> bool {
        self.handler.get().is_some()
    }

    fn call_handler(&self, overflow: Overflow<'_, Self>) {
        if let Some(handler) = self.handler.get() {
            handler(overflow);
        }
    }
}

impl<C: FixedCapacities, S: Spawner> ThreadSpawner for FreeRtos<C, S> {
    const RESIDENT: bool = S::RESIDENT;

    fn spawn(&self, worker: WorkerId) -> Result<(), SpawnError> {
        S::spawn(self, worker)
    }

    fn current_worker(&self) -> Option<WorkerId> {
        let me = kernel::current_task()?;
        self.seats.as_ref().iter().position(|seat| seat.get() == Some(me)).map(WorkerId::new)
    }
}

impl<C: FixedCapacities, S: Spawner> Parker for FreeRtos<C, S> {
    type Thread = Sleeper;

    /// Whether a woken task outranks the running one.
    type Wakeups = bool;

    #[inline]
    fn current(&self) -> Sleeper {
        Sleeper::current(&self.sleepers)
    }

    #[inline]
    fn park(&self, me: &Sleeper, deadline: Option<Instant>) {
        me.sleep(&self.sleepers, deadline);
    }

    #[inline]
    unsafe fn unpark(&self, sleeper: &Sleeper, must_switch: &mut bool) {
        // SAFETY: under the kernel's lock (rule 1).
        *must_switch |= unsafe { kernel::wake(&self.sleepers, sleeper.task()) };
    }

    #[inline]
    fn flush(&self, must_switch: bool) {
        if must_switch {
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
}

impl<C: FixedCapacities, S: Spawner> InterruptParker for FreeRtos<C, S> {
    #[inline]
    fn flush_from_interrupt(&self, must_switch: bool) {
        if must_switch {
            kernel::preempt_from_interrupt();
        }
    }
}

/// The kernel's own lock, which all pools share.
#[derive(Default)]
pub struct KernelLock;

// SAFETY: it keeps out all else that may use a pool, and a pool's sections never lock again.
unsafe impl Lock for KernelLock {
    #[inline(always)]
    fn with<R>(&self, section: impl FnOnce() -> R) -> R {
        kernel::locked(section)
    }
}
