//! Plain FreeRTOS tasks, for the code around a pool.
//!
//! A [`Task`] hands its memory to the kernel once, and Rust never touches it.
#![allow(unsafe_code, reason = "calls the kernel")]

use core::cell::{Cell, UnsafeCell};
use core::ffi::{CStr, c_char, c_void};
use core::mem::MaybeUninit;
use core::ptr::null_mut;

use critical_section::Mutex;

const CONTROL_BLOCK_BYTES: usize = 112;

unsafe extern "C" {
    fn xTaskCreateStatic(
        entry: unsafe extern "C" fn(*mut c_void),
        name: *const c_char,
        stack_words: usize,
        argument: *mut c_void,
        priority: u32,
        stack: *mut c_void,
        control_block: *mut c_void,
    ) -> *mut c_void;
    fn vTaskSuspend(task: *mut c_void);
    fn vTaskPrioritySet(task: *mut c_void, priority: u32);
    safe fn vTaskDelay(ticks: u32);
    fn vTaskStartScheduler();
}

/// The memory of one task.
#[repr(C, align(8))]
pub struct Task<const STACK_BYTES: usize> {
    control_block: UnsafeCell<MaybeUninit<[u8; CONTROL_BLOCK_BYTES]>>,
    stack: UnsafeCell<MaybeUninit<[u8; STACK_BYTES]>>,
    spawned: Mutex<Cell<bool>>,
}

// SAFETY: only the kernel uses the two buffers.
unsafe impl<const STACK_BYTES: usize> Sync for Task<STACK_BYTES> {}

impl<const STACK_BYTES: usize> Task<STACK_BYTES> {
    /// A task that has not been spawned.
    #[expect(clippy::new_without_default, reason = "only of use in a static")]
    pub const fn new() -> Self {
        Self {
            control_block: UnsafeCell::new(MaybeUninit::uninit()),
            stack: UnsafeCell::new(MaybeUninit::uninit()),
            spawned: Mutex::new(Cell::new(false)),
        }
    }

    /// Runs `body` as a task, which is suspended if `body` returns.
    ///
    /// # Panics
    ///
    /// If it has been spawned before.
    pub fn spawn(&'static self, name: &CStr, priority: u32, body: fn()) {
        let spawned = critical_section::with(|cs| self.spawned.borrow(cs).replace(true));
        assert!(!spawned, "a Task can be spawned only once");
        // SAFETY: the buffers are static, of the stated sizes and unused until now. The argument is
        // what `run` expects.
        unsafe {
            xTaskCreateStatic(
                run,
                name.as_ptr(),
                STACK_BYTES / size_of::<usize>(),
                body as *mut c_void,
                priority,
                self.stack.get().cast(),
                self.control_block.get().cast(),
            );
        }
    }
}

unsafe extern "C" fn run(body: *mut c_void) {
    // SAFETY: `spawn` made the argument from a `fn()`.
    let body = unsafe { core::mem::transmute::<*mut c_void, fn()>(body) };
    body();
    // SAFETY: null means the calling task, and nothing resumes it.
    unsafe { vTaskSuspend(null_mut()) };
}

/// Blocks the calling task until `ticks` more have begun.
pub fn sleep_ticks(ticks: u32) {
    vTaskDelay(ticks);
}

/// Changes the priority of the calling task.
pub fn set_priority(priority: u32) {
    // SAFETY: null means the calling task.
    unsafe { vTaskPrioritySet(null_mut(), priority) };
}

/// Hands the processor to the kernel. Call it once, at the end of `main`.
pub fn start_scheduler() -> ! {
    crate::machine::route_interrupts();
    // SAFETY: the kernel's handlers are in place, and `main`'s locals are never used again.
    unsafe { vTaskStartScheduler() };
    panic!("the scheduler did not start");
}
