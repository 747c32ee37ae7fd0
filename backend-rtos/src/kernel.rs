//! The kernel, through `c/ebbpool_shim.c`.
//!
//! 1. Each declaration matches the shim. Those marked `safe` take no pointer, and at worst trip a
//!    kernel assertion when called where they may not block.
//! 2. The kernel runs on one core, which the shim checks. A critical section therefore keeps out
//!    every task and every interrupt that may call the kernel.
//! 3. A [`TaskRef`] may outlive its task, so each use of one is `unsafe`.
#![allow(unsafe_code, reason = "calls C")]

use core::ffi::c_void;
use core::ptr::NonNull;

use crate::tick::Tick;

/// What a task runs.
pub(crate) type Entry = unsafe extern "C" fn(argument: *const c_void) -> !;

/// A kernel task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct TaskRef(NonNull<c_void>);

impl TaskRef {
    /// Stands for `main` while there is no task at all. It cannot sleep, so it is never woken.
    pub(crate) const BEFORE_ANY: Self = Self(NonNull::dangling());
}

// SAFETY: the pointer is only ever passed to the kernel, which takes it from any task or interrupt.
unsafe impl Send for TaskRef {}
// SAFETY: as for `Send`.
unsafe impl Sync for TaskRef {}

/// What `FreeRTOSConfig.h` allows of a task.
#[repr(C)]
pub(crate) struct TaskLimits {
    pub(crate) priorities: u32,
    pub(crate) control_block_bytes: usize,
    pub(crate) largest_stack_bytes: usize,
}

/// A task to create, which will be called `pool_name-number`.
#[repr(C)]
pub(crate) struct NewTask {
    pub(crate) entry: Entry,
    pub(crate) argument: *const c_void,
    pub(crate) pool_name: *const u8,
    pub(crate) pool_name_length: usize,
    pub(crate) number: usize,
    pub(crate) priority: u32,
    /// The stack and the control block together.
    pub(crate) bytes: usize,
}

unsafe extern "C" {
    #[link_name = "ebbpool_tick"]
    pub(crate) safe static TICK: Tick;
    #[link_name = "ebbpool_task_limits"]
    pub(crate) safe static TASK_LIMITS: TaskLimits;
    #[link_name = "ebbpool_smallest_stack_bytes"]
    pub(crate) safe fn smallest_stack_bytes() -> usize;

    /// The caller must be in a critical section.
    fn ebbpool_ticks() -> u64;

    /// `None` only before the first task has been created.
    #[link_name = "ebbpool_current_task"]
    pub(crate) safe fn current_task() -> Option<TaskRef>;
    #[link_name = "ebbpool_wait"]
    pub(crate) safe fn wait();
    safe fn ebbpool_wait_for(ticks: u32);
    /// Ends the task's wait, and says whether it outranks the running task. The task must exist,
    /// and the caller must be in a critical section.
    #[link_name = "ebbpool_notify"]
    pub(crate) fn notify(task: TaskRef) -> bool;
    #[link_name = "ebbpool_preempt"]
    pub(crate) safe fn preempt();
    #[link_name = "ebbpool_preempt_from_interrupt"]
    pub(crate) safe fn preempt_from_interrupt();

    /// As [`create_task`], in `memory`, which must be as long as the task says, aligned to 8, and
    /// the kernel's for good.
    #[link_name = "ebbpool_create_task_needs_configSUPPORT_STATIC_ALLOCATION"]
    pub(crate) fn create_task_in(task: &NewTask, memory: *mut u8) -> Option<TaskRef>;
    /// `None` if the heap has no room. The kernel must allow the task's size and priority, its name
    /// must be readable, and its entry must accept its argument.
    #[link_name = "ebbpool_create_task_needs_configSUPPORT_DYNAMIC_ALLOCATION"]
    pub(crate) fn create_task(task: &NewTask) -> Option<TaskRef>;
    /// The task must exist, and nothing may use it or its stack again.
    #[link_name = "ebbpool_delete_task_needs_INCLUDE_vTaskDelete"]
    pub(crate) fn delete_task(task: TaskRef);
    /// Lowers the caller to the idle task's priority.
    #[link_name = "ebbpool_sink_to_idle_needs_INCLUDE_vTaskPrioritySet"]
    pub(crate) safe fn sink_to_idle();
    /// The bytes of its stack that the task has never used. The task must exist.
    #[link_name = "ebbpool_headroom_needs_INCLUDE_uxTaskGetStackHighWaterMark"]
    pub(crate) fn stack_headroom(task: TaskRef) -> usize;

    fn ebbpool_suspend_scheduler();
    fn ebbpool_resume_scheduler();
}

/// The clock, in nanoseconds.
pub(crate) fn now() -> u64 {
    // SAFETY: in a critical section, so no tick comes between reading the count and its wraps.
    TICK.to_nanos(critical_section::with(|_| unsafe { ebbpool_ticks() }))
}

/// Waits for a notification, or at most until the clock reaches `deadline`.
#[inline(never)]
pub(crate) fn wait_until(deadline: u64) {
    let now = now();
    if now < deadline {
        ebbpool_wait_for(TICK.to_wait(deadline - now));
    }
}

/// Runs `section`, which must not block, while no other task can run. Interrupts stay enabled.
pub(crate) fn without_task_switches<R>(section: impl FnOnce() -> R) -> R {
    // SAFETY: matched by the call below.
    unsafe { ebbpool_suspend_scheduler() };
    let result = section();
    // SAFETY: matches the call above.
    unsafe { ebbpool_resume_scheduler() };
    result
}

/// Blocks the calling task until it is deleted.
pub(crate) fn sleep_for_good() -> ! {
    loop {
        wait();
    }
}
