//! The kernel, through `c/ebbpool_shim.c`.
//!
//! 1. Each declaration matches the shim. Those marked `safe` follow no raw pointer, and at worst trip a
//!    kernel assertion when called where they may not block.
//! 2. [`locked`] keeps out every task, and every interrupt that may call the kernel, on all cores.
//! 3. A [`TaskRef`] may outlive its task, so each call that follows one is `unsafe`.
#![allow(unsafe_code, reason = "calls C")]

use core::{
    cell::Cell,
    ffi::c_void,
    ptr::{self, NonNull},
    sync::atomic::AtomicPtr,
};

use crate::tick::Tick;

/// What a task runs.
pub(crate) type Entry = unsafe extern "C" fn(argument: *const c_void) -> !;

/// A kernel task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct TaskRef(NonNull<c_void>);

impl TaskRef {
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

/// Where one task sleeps. Only the shim looks inside.
#[repr(transparent)]
pub struct Sleeper(AtomicPtr<c_void>);

impl Sleeper {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }
}

/// A pool's record of when the tick count last caught up. Touched only under the lock.
#[repr(C)]
pub(crate) struct Stall {
    next_tick: Cell<u64>,
    next_open: Cell<*const Self>,
    is_open: Cell<bool>,
}

impl Stall {
    pub(crate) const fn new() -> Self {
        Self {
            next_tick: Cell::new(0),
            next_open: Cell::new(ptr::null()),
            is_open: Cell::new(false),
        }
    }

    /// The first tick that had not begun when it was last closed, or `None` while it is open.
    pub(crate) fn next_tick(&self) -> Option<u64> {
        Some(locked(|| self.next_tick.get())).filter(|&tick| tick != 0)
    }
}

// SAFETY: a stall that points at another is open, and so cannot move: see `open_stall`.
unsafe impl Send for Stall {}
// SAFETY: it is touched only under the kernel's lock.
unsafe impl Sync for Stall {}

/// What keeps the caller from sleeping.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
#[allow(dead_code, reason = "only the shim makes these")]
pub(crate) enum Obstacle {
    None,
    InInterrupt,
    BeforeScheduler,
    /// Also an interrupt or `main`, on a core that cannot tell them apart.
    Masked,
    Suspended,
}

impl Obstacle {
    /// Panics with the cause, if there is one. The kernel would fault, or never wake the caller.
    pub(crate) fn assert_none(self) {
        match self {
            Self::None => {}
            Self::InInterrupt => panic!("cannot wait in an interrupt: wait in a job"),
            Self::BeforeScheduler => {
                panic!("cannot wait before the scheduler starts: wait in a job")
            }
            Self::Masked => panic!(
                "cannot wait with interrupts masked, as in a critical section, a handler or `main`"
            ),
            Self::Suspended => panic!("cannot wait while the scheduler is suspended"),
        }
    }
}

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

unsafe extern "C" {
    #[link_name = "ebbpool_tick"]
    pub(crate) safe static TICK: Tick;
    #[link_name = "ebbpool_task_limits"]
    pub(crate) safe static TASK_LIMITS: TaskLimits;
    #[link_name = "ebbpool_smallest_stack_bytes"]
    pub(crate) safe fn smallest_stack_bytes() -> usize;

    /// Gives what [`unlock`] needs. Calls may nest.
    #[link_name = "ebbpool_lock"]
    pub(crate) safe fn lock() -> usize;
    /// It must match the last [`lock`] that is still in force.
    #[link_name = "ebbpool_unlock"]
    pub(crate) fn unlock(before: usize);

    #[link_name = "ebbpool_ticks"]
    pub(crate) safe fn ticks() -> u64;
    /// The first tick that has surely not begun, provided that the count is not standing still.
    #[link_name = "ebbpool_next_tick"]
    pub(crate) safe fn next_tick() -> u64;
    /// The low 32 bits of the tick count.
    #[link_name = "ebbpool_tick_count"]
    pub(crate) safe fn tick_count() -> u32;
    #[link_name = "ebbpool_tick_state"]
    pub(crate) safe fn tick_state() -> TickState;
    /// The stall must stay where it is for good.
    #[link_name = "ebbpool_open_stall"]
    pub(crate) fn open_stall(stall: &Stall);
    /// Closes every stall.
    #[link_name = "ebbpool_clock_is_right"]
    pub(crate) safe fn clock_is_right();

    /// `None` only before the first task has been created.
    #[link_name = "ebbpool_current_task"]
    pub(crate) safe fn current_task() -> Option<TaskRef>;
    #[link_name = "ebbpool_obstacle"]
    pub(crate) safe fn obstacle() -> Obstacle;
    /// Blocks until [`wake`], or until [`tick_count`] reaches `alarm`. False if the scheduler turned
    /// out to be suspended. The caller must be a task, with interrupts enabled.
    #[link_name = "ebbpool_sleep"]
    pub(crate) fn sleep(me: &Sleeper, alarm: Option<&u32>) -> bool;
    /// Ends the sleep, or the next one. Gives 1 if the woken task outranks the running one, or else
    /// 0. The caller must hold the lock.
    #[link_name = "ebbpool_wake"]
    pub(crate) fn wake(sleeper: &Sleeper) -> isize;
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
    let before = lock();
    let result = section();
    // SAFETY: matches the call above.
    unsafe { unlock(before) };
    result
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
