//! A pool for a C application.
//!
//! The only `unsafe` is that of any C interface: an exported name, and a call into C.
#![no_std]
#![allow(unsafe_code, reason = "exports a C interface")]

use core::ffi::c_char;

use ebbpool_rtos::{Config, ThreadPool, capacities, export_to_c};

static POOL: ThreadPool<capacities!(workers: 2, queue: 4, closure_bytes: 12, stack_bytes: 1024)> =
    ThreadPool::new();

// C calls these as `work_pend` and `work_pend_from_isr`.
export_to_c!(POOL as work);

/// Starts the pool, with its workers at a FreeRTOS `priority`.
#[unsafe(no_mangle)]
pub extern "C" fn work_start(priority: u32) -> bool {
    POOL.start("work", priority, Config::new()).is_ok()
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    unsafe extern "C" {
        fn fail(why: *const c_char) -> !;
    }
    // SAFETY: `fail` in main.c takes a C string.
    unsafe { fail(c"Rust panicked".as_ptr()) }
}
