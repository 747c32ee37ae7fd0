//! Controls over the kernel that only the checks use.
//!
//! Each declaration matches `c/board.c` or the kernel's `task.h`, with 32-bit ticks.
#![allow(unsafe_code, reason = "calls the kernel")]

use core::ffi::{CStr, c_char, c_void};
use core::ptr;
use core::sync::atomic::{AtomicBool, Ordering};

use crate::Slot;

/// How the kernel was configured.
#[repr(C)]
pub struct Kernel {
    /// `configTICK_RATE_HZ`.
    pub tick_rate_hz: u32,
    /// `configMAX_PRIORITIES`.
    pub priorities: u32,
    /// `configNUMBER_OF_CORES`.
    pub cores: u32,
    /// The size of a task's control block.
    pub control_block_bytes: usize,
    /// The most letters in a task's name.
    pub longest_name: usize,
    /// `configUSE_PREEMPTION`.
    pub preempts: bool,
    /// Whether each task switch calls `ebbpool_clock_is_right`.
    pub has_switch_hook: bool,
}

unsafe extern "C" {
    /// The kernel that was linked.
    #[link_name = "board_kernel"]
    pub safe static KERNEL: Kernel;
    safe static board_skips_idle_time: AtomicBool;
    safe static board_sleeps_until_interrupt: AtomicBool;
    safe static board_may_sleep_deeply: AtomicBool;
    fn board_enter_critical();
    fn board_exit_critical();
    fn board_notify_from_interrupt(task: *mut c_void);
    safe fn xTaskGetCurrentTaskHandle() -> *mut c_void;
    /// Lets any other task that is ready run, also without preemption.
    #[link_name = "board_yield"]
    pub safe fn yield_now();
    fn board_notify(task: *mut c_void, bits: u32);
    safe fn board_wait_for_notification(ticks: u32, bits: &mut u32) -> bool;
    safe fn xTaskGetTickCount() -> u32;
    #[cfg(feature = "heap")]
    safe fn xPortGetFreeHeapSize() -> usize;
    fn xTaskGetHandle(name: *const c_char) -> *mut c_void;
    fn pcTaskGetName(task: *mut c_void) -> *const c_char;
    fn eTaskGetState(task: *mut c_void) -> u8;
    fn vTaskDelete(task: *mut c_void);
    fn vTaskSuspendAll();
    fn xTaskResumeAll() -> i32;
}

static TICK_HOOK: Slot<fn()> = Slot::new();

/// Has the tick's interrupt call `hook`.
pub fn set_tick_hook(hook: Option<fn()>) {
    TICK_HOOK.set(hook);
}

#[unsafe(no_mangle)]
extern "C" fn vApplicationTickHook() {
    if let Some(hook) = TICK_HOOK.get() {
        hook();
    }
}

/// While `sleep` is set, an idle kernel stays in its tickless sleep, and the tick count stands still.
/// An interrupt ends the sleep by clearing it.
pub fn sleep_until_interrupt(sleep: bool) {
    board_sleeps_until_interrupt.store(sleep, Ordering::Relaxed);
}

/// Blocks the caller with no time limit for a few ticks, and says whether the kernel would then have
/// allowed the deepest sleep, which needs every task to be so.
pub fn may_sleep_deeply() -> bool {
    static CALLER: Slot<usize> = Slot::new();
    static ANSWER: Slot<bool> = Slot::new();
    CALLER.set(Some(xTaskGetCurrentTaskHandle().expose_provenance()));
    board_may_sleep_deeply.store(false, Ordering::Relaxed);
    crate::timer::start(4 * (1_000_000_000 / KERNEL.tick_rate_hz), || {
        ANSWER.set(Some(board_may_sleep_deeply.load(Ordering::Relaxed)));
        // SAFETY: the task is waiting below.
        unsafe { board_notify_from_interrupt(ptr::with_exposed_provenance_mut(CALLER.take()?)) };
        None
    });
    wait_for_notification(u32::MAX);
    ANSWER.take() == Some(true)
}

/// Runs `section`, which must not block, inside `taskENTER_CRITICAL`.
pub fn in_critical_section(section: impl FnOnce()) {
    // SAFETY: matched by the call below.
    unsafe { board_enter_critical() };
    section();
    // SAFETY: matches the call above.
    unsafe { board_exit_critical() };
}

/// Runs `section` with the priority grouping that an STM32's start-up code sets. QEMU has more
/// priority bits than that chip, so the scheduler cannot start under it.
#[cfg(target_arch = "arm")]
pub fn with_stm32_priority_grouping(section: impl FnOnce()) {
    crate::machine::cortex_m::set_priority_grouping(3);
    section();
    crate::machine::cortex_m::set_priority_grouping(0);
}

/// Runs `section`, which must not block, with the scheduler suspended.
pub fn with_scheduler_suspended<R>(section: impl FnOnce() -> R) -> R {
    // SAFETY: matched by the call below.
    unsafe { vTaskSuspendAll() };
    let result = section();
    // SAFETY: matches the call above.
    unsafe { xTaskResumeAll() };
    result
}

/// Passes the task called `name` to `action`, while no task can be deleted.
fn with_task<R>(name: &CStr, action: impl FnOnce(*mut c_void) -> R) -> Option<R> {
    with_scheduler_suspended(|| {
        // SAFETY: the name is a C string.
        let task = unsafe { xTaskGetHandle(name.as_ptr()) };
        (!task.is_null()).then(|| action(task))
    })
}

/// Sets `bits` in notification 0 of the task called `name`.
pub fn notify(name: &CStr, bits: u32) {
    // SAFETY: the task exists.
    with_task(name, |task| unsafe { board_notify(task, bits) }).expect("there is no such task");
}

/// Takes the caller's notification 0, waiting at most `ticks` for it.
pub fn wait_for_notification(ticks: u32) -> Option<u32> {
    let mut bits = 0;
    board_wait_for_notification(ticks, &mut bits).then_some(bits)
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
    with_task(name, drop).is_some()
}

/// Whether the calling task's name begins with `prefix`.
pub fn is_in_task_named(prefix: &[u8]) -> bool {
    // SAFETY: null means the calling task, whose name is a C string that lasts as long as it does.
    unsafe { CStr::from_ptr(pcTaskGetName(ptr::null_mut())) }.to_bytes().starts_with(prefix)
}

/// Whether there is a task called `name` that is blocked or suspended.
pub fn is_asleep(name: &CStr) -> bool {
    // SAFETY: the task exists.
    matches!(with_task(name, |task| unsafe { eTaskGetState(task) }), Some(2 | 3))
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
