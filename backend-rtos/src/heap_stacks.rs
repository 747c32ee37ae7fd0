//! Workers whose stacks come from the kernel's heap.
//!
//! A task that deletes itself is freed by the idle task, so a busy system that retires and starts
//! workers would run out of heap. One that another task deletes is freed at once. So a retired
//! worker waits at the idle task's priority, where the next to start or retire can delete it, and
//! deletes itself only if it gets to run there.
//!
//! 1. Whoever takes a task out of `retired` deletes it, and nobody else does.
//! 2. A task is put there only once it has left the pool and its seat, with nothing on its stack to drop.
#![allow(unsafe_code, reason = "creates and deletes tasks")]

use core::ffi::c_void;

use ebbpool_core::{Pool, SpawnError, ThreadSpawner, WorkerId};

use crate::{
    capacities::{FixedCapacities, Vacant},
    kernel::{self, Entry, NewTask, Sleeper, TaskRef},
    port::{FreeRtos, Spawner},
    seats::Seat,
    shared::Shared,
};

/// A [`Spawner`] that takes each worker's stack from the kernel's heap, and gives it back when the
/// worker retires. An interrupt cannot grow such a pool.
///
/// Needs `configSUPPORT_DYNAMIC_ALLOCATION`, `INCLUDE_vTaskDelete` and `INCLUDE_vTaskPrioritySet`.
pub struct HeapStacks {
    /// What each worker is made from, once the pool has started.
    task: Shared<NewTask>,
    retired: Shared<TaskRef>,
}

impl HeapStacks {
    /// Deletes the retired task, if there is one, and puts `next` in its place.
    fn replace_retired(&self, next: Option<TaskRef>) {
        // Or the caller, now open to deletion itself, might never get to delete the other.
        kernel::without_task_switches(|| {
            if let Some(task) = self.retired.replace(next) {
                // SAFETY: we took it out (rule 1), and nothing uses it (rule 2).
                unsafe { kernel::delete_task(task) };
            }
        });
    }

    /// For a worker that has left the pool and its seat.
    fn retire(&self, me: TaskRef) -> ! {
        self.replace_retired(Some(me));
        kernel::sink_to_idle();
        if self.retired.clear_if(me) {
            // SAFETY: we took it out (rule 1), and nothing uses it (rule 2).
            unsafe { kernel::delete_task(me) };
        }
        loop {
            // SAFETY: this is a task. Nobody knows the sleeper, so the task can be deleted.
            unsafe { kernel::sleep(&Sleeper::new(), None) };
        }
    }
}

impl Vacant for HeapStacks {
    const VACANT: Self = Self { task: Vacant::VACANT, retired: Vacant::VACANT };
}

impl Spawner for HeapStacks {
    const RESIDENT: bool = false;

    type Memory<C: FixedCapacities> = [Option<()>; 0];

    fn entry<C: FixedCapacities>() -> Entry {
        work::<C>
    }

    unsafe fn open(&self, _: &[Seat], task: &NewTask, _: *mut u8, _: usize) {
        self.task.replace(Some(*task));
    }

    fn spawn(&self, seat: &Seat, worker: WorkerId) -> Result<(), SpawnError> {
        self.replace_retired(None);
        let task = self.task.get().ok_or(SpawnError)?;
        // SAFETY: the caller of `open` has checked the task, and `work` leaves the seat.
        let is_seated =
            unsafe { seat.fill(&task, worker.index(), |task| kernel::create_task(task)) };
        is_seated.then_some(()).ok_or(SpawnError)
    }
}

unsafe extern "C" fn work<C: FixedCapacities>(pool: *const c_void) -> ! {
    // SAFETY: see `Spawner::entry`.
    let pool = unsafe { &*pool.cast::<Pool<FreeRtos<C, HeapStacks>>>() };
    let platform = pool.platform();
    let me = kernel::current_task().expect("a task is running");
    if let Some(worker) = platform.current_worker() {
        Pool::<FreeRtos<C, HeapStacks>>::run_worker(&pool, worker);
        if let Some(seat) = platform.seat(worker) {
            seat.leave(me);
        }
    }
    platform.spawner.retire(me)
}
