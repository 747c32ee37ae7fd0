//! Workers whose stacks are part of the pool's `static`.
//!
//! 1. Each stack goes to the kernel once, and Rust never touches it.
//! 2. The tasks are never deleted. A deleted task's control block stays in a kernel list until the
//!    idle task runs, and using it again before then would corrupt the kernel.
#![allow(unsafe_code, reason = "gives memory and a pointer to the kernel")]

use core::{cell::UnsafeCell, ffi::c_void, mem::MaybeUninit};

use ebbpool_core::{Pool, ThreadSpawner, WorkerId};

use crate::{
    capacities::{FixedCapacities, Vacant},
    kernel,
    port::{FreeRtos, Spawner},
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

    unsafe fn open<C: FixedCapacities>(
        pool: &'static Pool<FreeRtos<C, Self>>,
        stacks: &'static Self::Memory<C>,
        priority: u32,
    ) {
        let body = (work::<C> as _, core::ptr::from_ref(pool).cast());
        for (index, stack) in stacks.as_ref().iter().enumerate() {
            // SAFETY: the stack is static and unused (rule 1), the caller has checked its size, and
            // the argument is the pool that `work` expects.
            let seated =
                pool.port().seat_new_task(WorkerId::new(index), body, priority, |task| unsafe {
                    kernel::create_task_in(task, stack.0.get().cast())
                });
            debug_assert!(seated.is_ok(), "the kernel refuses only a null buffer");
        }
    }
}

unsafe extern "C" fn work<C: FixedCapacities>(pool: *const c_void) -> ! {
    // SAFETY: `open` passed a `&'static` of this type.
    let pool = unsafe { &*pool.cast::<Pool<FreeRtos<C, StaticStacks>>>() };
    if let Some(worker) = pool.port().current_worker() {
        pool.run_worker(worker);
    }
    kernel::sleep_for_good()
}
