//! The Rust side of `c/ebbpool.h`.
//!
//! 1. Only C makes a [`PendedCall`], and so promises that a worker may make that call.
#![allow(unsafe_code, reason = "calls the function that C passed")]

use core::{ffi::c_void, time::Duration};

use ebbpool_core::{InterruptParker, IsrHandle, Pool, PoolHandle, Port};

use crate::kernel;

/// Lets C code run functions on a pool, as it would with `xTimerPendFunctionCall`.
///
/// ```no_run
/// use ebbpool_rtos::{ThreadPool, capacities, export_to_c};
///
/// static POOL: ThreadPool<capacities!(workers: 2, queue: 8, closure_bytes: 24, stack_bytes: 2048)> =
///     ThreadPool::new();
///
/// export_to_c!(POOL as work);
/// ```
///
/// The header `ebbpool.h` lies beside the shim, and describes both functions.
///
/// ```c
/// #include "ebbpool.h"
/// EBBPOOL_DECLARE(work)
///
/// work_pend(parse, buffer, length, portMAX_DELAY);     /* in a task */
/// work_pend_from_isr(parse, buffer, length, NULL);     /* in an interrupt */
/// ```
///
/// The pool's `closure_bytes` must hold three words.
#[macro_export]
macro_rules! export_to_c {
    ($pool:path as $name:ident) => {
        #[allow(unsafe_code, reason = "exports a C interface")]
        const _: () = {
            use ::core::ffi::c_void;
            use $crate::c_export::{Function, PendedCall};

            #[unsafe(export_name = concat!("ebbpool_export_", stringify!($name)))]
            unsafe extern "C" fn pend(
                function: Option<Function>,
                pointer: *mut c_void,
                number: u32,
                ticks: u32,
            ) -> bool {
                // SAFETY: the C caller makes that promise.
                let call = unsafe { PendedCall::new(function, pointer, number) };
                call.is_some_and(|call| call.pend(&$pool.handle(), ticks))
            }

            #[unsafe(export_name = concat!("ebbpool_isr_export_", stringify!($name)))]
            unsafe extern "C" fn pend_from_isr(
                function: Option<Function>,
                pointer: *mut c_void,
                number: u32,
            ) -> bool {
                // SAFETY: the C caller makes that promise.
                let call = unsafe { PendedCall::new(function, pointer, number) };
                call.is_some_and(|call| call.pend_from_isr(&$pool.isr()))
            }
        };
    };
}

/// `PendedFunction_t`.
pub type Function = unsafe extern "C" fn(*mut c_void, u32);

/// A C function and its arguments.
#[derive(Clone, Copy, Debug)]
pub struct PendedCall {
    function: Function,
    pointer: *mut c_void,
    number: u32,
}

// SAFETY: it may be called on a worker (rule 1).
unsafe impl Send for PendedCall {}

impl PendedCall {
    /// `None` for a null function.
    ///
    /// # Safety
    ///
    /// It must be sound to make the call on another task, once for each time that a pool accepts it.
    pub unsafe fn new(
        function: Option<Function>,
        pointer: *mut c_void,
        number: u32,
    ) -> Option<Self> {
        Some(Self { function: function?, pointer, number })
    }

    /// Waits for room for at most `ticks`, or with no limit if that is `u32::MAX`.
    pub fn pend(self, pool: &PoolHandle<impl Port>, ticks: u32) -> bool {
        let limit = match ticks {
            0 => return pool.try_execute(self.into_task()).is_ok(),
            u32::MAX => Duration::MAX,
            _ => Duration::from_nanos(kernel::TICK.to_nanos(ticks.into())),
        };
        Pool::execute_within(pool, limit, self.into_task()).is_ok()
    }

    /// Never waits.
    pub fn pend_from_isr(self, pool: &IsrHandle<impl Port<Platform: InterruptParker>>) -> bool {
        pool.try_execute(self.into_task()).is_ok()
    }

    fn into_task(self) -> impl FnOnce() + Send + 'static {
        move || self.call()
    }

    fn call(self) {
        // SAFETY: by rule 1.
        unsafe { (self.function)(self.pointer, self.number) }
    }
}
