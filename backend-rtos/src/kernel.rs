//! The kernel, through `c/ebbpool_shim.c`.
//!
//! 1. Each declaration matches the shim. Those marked `safe` follow no raw pointer, and at worst trip a
//!    kernel assertion when called where they may not block.
//! 2. [`locked`] keeps out every task, and every interrupt that may call the kernel, on all cores.
//! 3. A [`TaskRef`] may outlive its task, so each call that follows one is `unsafe`.
#![allow(unsafe_code, reason = "calls C")]

use core::cell::UnsafeCell;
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

    pub(crate) fn from_ptr(task: *mut c_void) -> Option<Self> {
        NonNull::new(task).map(Self)
    }

    pub(crate) fn as_ptr(self) -> *mut c_void {
        self.0.as_ptr()
    }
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
#[derive(Clone, Copy)]
#[repr(C)]
pub struct NewTask {
    pub(crate) entry: Entry,
    pub(crate) argument: *const c_void,
    pub(crate) pool_name: *const u8,
    pub(crate) pool_name_length: usize,
    pub(crate) number: usize,
    pub(crate) priority: u32,
    /// The stack and the control block together.
    pub(crate) bytes: usize,
}

// SAFETY: it only carries its pointers, which the `unsafe` calls that take it answer for.
unsafe impl Send for NewTask {}

/// The tasks that sleep in one pool. Only the shim looks inside.
#[repr(C)]
pub(crate) struct Sleepers {
    first: UnsafeCell<*mut c_void>,
    missed_wakeups: UnsafeCell<u32>,
}

impl Sleepers {
    pub(crate) const fn new() -> Self {
        Self { first: UnsafeCell::new(core::ptr::null_mut()), missed_wakeups: UnsafeCell::new(0) }
    }
}

// SAFETY: a task is listed only while it borrows the list, so a list that can move is empty.
unsafe impl Send for Sleepers {}
// SAFETY: the shim touches it only under the kernel's lock.
unsafe impl Sync for Sleepers {}

/// Whether the tick count keeps up with the time.
#[repr(u32)]
#[expect(dead_code, reason = "only the shim makes these")]
pub(crate) enum TickState {
    /// The scheduler is suspended, or the chip is in a tickless sleep.
    Stopped,
    NotStarted,
    Ticking,
    /// The kernel's settings leave no way to ask.
    Unknown,
}

/// As the `ticks` of [`sleep`], no limit.
pub(crate) const FOREVER: u32 = u32::MAX;

unsafe extern "C" {
    #[link_name = "ebbpool_tick"]
    pub(crate) safe static TICK: Tick;
    #[link_name = "ebbpool_task_limits"]
    pub(crate) safe static TASK_LIMITS: TaskLimits;
    #[link_name = "ebbpool_smallest_stack_bytes"]
    pub(crate) safe fn smallest_stack_bytes() -> usize;

    fn ebbpool_lock() -> usize;
    fn ebbpool_unlock(before: usize);

    safe fn ebbpool_ticks() -> u64;
    /// The low 32 bits of the tick count.
    #[link_name = "ebbpool_tick_count"]
    pub(crate) safe fn tick_count() -> u32;
    #[link_name = "ebbpool_tick_state"]
    pub(crate) safe fn tick_state() -> TickState;

    /// `None` only before the first task has been created.
    #[link_name = "ebbpool_current_task"]
    pub(crate) safe fn current_task() -> Option<TaskRef>;
    /// False in an interrupt and with interrupts disabled, on the cores that can tell.
    #[link_name = "ebbpool_can_switch_tasks"]
    pub(crate) safe fn can_switch_tasks() -> bool;
    /// How many wake-ups have found their task awake.
    #[link_name = "ebbpool_missed_wakeups"]
    pub(crate) safe fn missed_wakeups(sleepers: &Sleepers) -> u32;
    /// Blocks the caller, `me`, until [`wake`] or for `ticks`, unless [`missed_wakeups`] has moved on
    /// from `seen`. Returns that count.
    #[link_name = "ebbpool_sleep"]
    pub(crate) safe fn sleep(sleepers: &Sleepers, me: TaskRef, seen: u32, ticks: u32) -> u32;
    /// Ends the task's sleep, and gives 1 if it outranks the running task, or else 0. The caller
    /// must be inside [`locked`].
    #[link_name = "ebbpool_wake"]
    pub(crate) fn wake(sleepers: &Sleepers, task: TaskRef) -> isize;
    /// Blocks the caller until it is deleted.
    #[link_name = "ebbpool_sleep_for_good"]
    pub(crate) safe fn sleep_for_good() -> !;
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

/// Runs `section`, which must not block, under the kernel's lock. Calls may nest.
#[inline(always)]
pub(crate) fn locked<R>(section: impl FnOnce() -> R) -> R {
    // SAFETY: matched by the call below.
    let before = unsafe { ebbpool_lock() };
    let result = section();
    // SAFETY: matches the call above.
    unsafe { ebbpool_unlock(before) };
    result
}

/// The clock, in nanoseconds.
#[inline(never)]
pub(crate) fn now() -> u64 {
    TICK.to_nanos(ebbpool_ticks())
}

/// How long to sleep towards `deadline`, or `None` if it has come.
#[inline(always)]
pub(crate) fn ticks_until(deadline: u64) -> Option<u32> {
    let now = TICK.to_nanos(ebbpool_ticks());
    (now < deadline).then(|| TICK.to_wait(deadline - now))
}

/// Runs `section`, which must not block, while no task can be switched in. Interrupts stay enabled.
pub(crate) fn without_task_switches<R>(section: impl FnOnce() -> R) -> R {
    // SAFETY: matched by the call below.
    unsafe { ebbpool_suspend_scheduler() };
    let result = section();
    // SAFETY: matches the call above.
    unsafe { ebbpool_resume_scheduler() };
    result
}
