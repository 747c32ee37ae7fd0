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

use core::{
    ffi::c_void,
    sync::atomic::{AtomicPtr, AtomicU32, Ordering::Relaxed},
};

use ebbpool_core::{Parker, Pool, SpawnError, ThreadSpawner, WorkerId};

use crate::{
    capacities::{FixedCapacities, Vacant},
    kernel::{self, TaskRef},
    port::{FreeRtos, Spawner},
    shared::Shared,
};

/// A [`Spawner`] that takes each worker's stack from the kernel's heap, and gives it back when the
/// worker retires. An interrupt cannot grow such a pool.
///
/// Needs `configSUPPORT_DYNAMIC_ALLOCATION`, `INCLUDE_vTaskDelete` and `INCLUDE_vTaskPrioritySet`.
pub struct HeapStacks {
    /// The pool that this is part of, once it has started.
    pool: AtomicPtr<c_void>,
    priority: AtomicU32,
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
}

impl Vacant for HeapStacks {
    const VACANT: Self = Self {
        pool: AtomicPtr::new(core::ptr::null_mut()),
        priority: AtomicU32::new(0),
        retired: Vacant::VACANT,
    };
}

impl Spawner for HeapStacks {
    const RESIDENT: bool = false;

    type Memory<C: FixedCapacities> = [Option<()>; 0];

    unsafe fn open<C: FixedCapacities>(
        pool: &'static Pool<FreeRtos<C, Self>>,
        _: &'static Self::Memory<C>,
        priority: u32,
    ) {
        let spawner = &pool.port().spawner;
        spawner.priority.store(priority, Relaxed);
        spawner.pool.store(core::ptr::from_ref(pool).cast_mut().cast(), Relaxed);
    }

    fn spawn<C: FixedCapacities>(
        port: &FreeRtos<C, Self>,
        worker: WorkerId,
    ) -> Result<(), SpawnError> {
        let spawner = &port.spawner;
        let (pool, priority) = (spawner.pool.load(Relaxed), spawner.priority.load(Relaxed));
        if pool.is_null() {
            return Err(SpawnError);
        }
        spawner.replace_retired(None);
        // SAFETY: `open` has run, so the size is checked and the pool is what `work` expects.
        port.seat_new_task(worker, (work::<C>, pool), priority, |task| unsafe {
            kernel::create_task(task)
        })
    }
}

unsafe extern "C" fn work<C: FixedCapacities>(pool: *const c_void) -> ! {
    // SAFETY: `open` stored a `&'static` of this type.
    let pool = unsafe { &*pool.cast::<Pool<FreeRtos<C, HeapStacks>>>() };
    let port = pool.port();
    if let Some(worker) = port.current_worker() {
        pool.run_worker(worker);
        port.leave_seat(worker);
    }
    let me = port.current().task();
    port.spawner.replace_retired(Some(me));
    kernel::sink_to_idle();
    if port.spawner.retired.clear_if(me) {
        // SAFETY: we took it out (rule 1), and nothing uses it (rule 2).
        unsafe { kernel::delete_task(me) };
    }
    kernel::sleep_for_good()
}
