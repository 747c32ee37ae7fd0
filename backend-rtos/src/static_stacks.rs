//! Workers whose stacks are part of the pool's `static`.
//!
//! 1. Each stack goes to the kernel once, and Rust never touches it.
//! 2. The tasks are never deleted. A deleted task's control block stays in a kernel list until the
//!    idle task runs, and using it again before then would corrupt the kernel.
#![allow(unsafe_code, reason = "gives memory and a pointer to the kernel")]

use core::{cell::UnsafeCell, ffi::c_void, mem::MaybeUninit};

use ebbpool_core::{Pool, ThreadSpawner};

use crate::{
    capacities::{FixedCapacities, Vacant},
    kernel::{self, Entry, NewTask},
    port::{FreeRtos, Spawner},
    seats::Seat,
};

/// The default [`Spawner`], which needs no heap. Every worker's task is created when the pool starts,
/// and lies dormant while the pool does not need it, so even an interrupt can grow the pool.
///
/// Needs `configSUPPORT_STATIC_ALLOCATION`.
#[derive(Debug)]
#[non_exhaustive]
pub struct StaticStacks;

/// Aligned for the control block, which shares it.
#[repr(align(8))]
pub struct Stack<Bytes>(UnsafeCell<MaybeUninit<Bytes>>);

// SAFETY: only its own task uses it (rule 1).
unsafe impl<Bytes: Send> Sync for Stack<Bytes> {}

impl<Bytes: Send> Vacant for Stack<Bytes> {
    const VACANT: Self = Self(UnsafeCell::new(MaybeUninit::uninit()));
}

impl Vacant for StaticStacks {
    const VACANT: Self = Self;
}

impl Spawner for StaticStacks {
    const RESIDENT: bool = true;

    type Memory<C: FixedCapacities> = C::PerWorker<Stack<C::Stack>>;

    fn entry<C: FixedCapacities>() -> Entry {
        work::<C>
    }

    unsafe fn open(&self, seats: &[Seat], task: &NewTask, stacks: *mut u8, stride: usize) {
        for (index, seat) in seats.iter().enumerate() {
            // SAFETY: the stack is static and unused (rule 1), the caller has checked the task, and
            // it is never deleted (rule 2).
            let is_seated = unsafe {
                seat.fill(task, index, |task| {
                    kernel::create_task_in(task, stacks.add(index * stride))
                })
            };
            debug_assert!(is_seated, "the kernel refuses only a null buffer");
        }
    }
}

unsafe extern "C" fn work<C: FixedCapacities>(pool: *const c_void) -> ! {
    // SAFETY: see `Spawner::entry`.
    let pool = unsafe { &*pool.cast::<Pool<FreeRtos<C, StaticStacks>>>() };
    loop {
        if let Some(worker) = pool.platform().current_worker() {
            Pool::<FreeRtos<C, StaticStacks>>::run_worker(&pool, worker);
        }
    }
}
