//! Computes checksums on a pool, for a C application.
//!
//! The only `unsafe` is that of any C interface: exported names, and a pointer from the caller.
#![no_std]
#![allow(unsafe_code, reason = "exports a C interface")]

use core::ffi::c_char;
use core::time::Duration;

// Supplies the critical section.
use cortex_m as _;
use ebbpool_rtos::{Config, Policy, ThreadPool, capacities};

static POOL: ThreadPool<capacities!(workers: 2, queue: 4, closure_bytes: 12, stack_bytes: 1024)> =
    ThreadPool::new();

/// Starts the pool, with its workers at a FreeRTOS `priority`.
#[unsafe(no_mangle)]
pub extern "C" fn checksums_start(priority: u32) -> bool {
    let config = Config::new().policy(Policy::BlockFor(Duration::from_secs(1)));
    POOL.start("checksum", priority, config).is_ok()
}

/// Has a worker pass the Adler-32 checksum of `bytes` to `done`. False if the pool stayed full.
///
/// # Safety
///
/// `bytes` must point to `length` bytes that stay unchanged until `done` is called.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn checksums_request(
    bytes: *const u8,
    length: usize,
    done: extern "C" fn(u32),
) -> bool {
    // SAFETY: the caller keeps the bytes until `done`, which is after their last use.
    let bytes = unsafe { core::slice::from_raw_parts(bytes, length) };
    POOL.handle().execute(move || done(adler32(bytes))).is_ok()
}

fn adler32(bytes: &[u8]) -> u32 {
    const MODULUS: u32 = 65_521;
    let (mut low, mut high) = (1, 0);
    for &byte in bytes {
        low = (low + u32::from(byte)) % MODULUS;
        high = (high + low) % MODULUS;
    }
    (high << 16) | low
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    unsafe extern "C" {
        fn fail(why: *const c_char) -> !;
    }
    // SAFETY: `fail` in main.c takes a C string.
    unsafe { fail(c"Rust panicked".as_ptr()) }
}
