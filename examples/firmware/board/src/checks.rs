//! Controls over the kernel that only the checks use.
//!
//! Each declaration matches `c/board.c` or the kernel's `task.h`, with 32-bit ticks.
#![allow(unsafe_code, reason = "calls the kernel")]

use core::ffi::{CStr, c_char, c_void};
use core::sync::atomic::{AtomicBool, Ordering};

unsafe extern "C" {
    safe static board_tick_rate_hz: u32;
    safe static board_skips_idle_time: AtomicBool;
    safe fn xTaskGetTickCount() -> u32;
    #[cfg(feature = "heap")]
    safe fn xPortGetFreeHeapSize() -> usize;
    fn xTaskGetHandle(name: *const c_char) -> *mut c_void;
    fn vTaskDelete(task: *mut c_void);
}

/// `configTICK_RATE_HZ`.
pub fn tick_rate_hz() -> u32 {
    board_tick_rate_hz
}

/// The kernel's tick count. It starts ten ticks before it wraps.
pub fn ticks() -> u32 {
    xTaskGetTickCount()
}

/// While `skip` is set, the tick count jumps to the next deadline whenever every task sleeps.
/// Returns what was set before.
pub fn skip_idle_time(skip: bool) -> bool {
    let before = board_skips_idle_time.load(Ordering::Relaxed);
    board_skips_idle_time.store(skip, Ordering::Relaxed);
    before
}

/// The bytes left on the kernel's heap.
#[cfg(feature = "heap")]
pub fn free_heap() -> usize {
    xPortGetFreeHeapSize()
}

/// Whether there is a task called `name`.
pub fn has_task(name: &CStr) -> bool {
    // SAFETY: the name is a C string.
    !unsafe { xTaskGetHandle(name.as_ptr()) }.is_null()
}

/// Deletes the task called `name`.
///
/// # Safety
///
/// There must be such a task, and nothing may use its handle or its stack again.
pub unsafe fn delete_task(name: &CStr) {
    // SAFETY: the name is a C string, the handle is fresh, and the caller answers for the rest.
    unsafe { vTaskDelete(xTaskGetHandle(name.as_ptr())) };
}
