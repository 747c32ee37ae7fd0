//! What a pool replaces: a FreeRTOS queue of function calls, and a task that serves it.
//!
//! The queue is created once, before any other use, and its items are all [`Call`]s.
#![allow(unsafe_code, reason = "calls the kernel")]

use core::ffi::c_void;
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use board::Task;

/// How many calls the queue holds.
pub const LENGTH: usize = 16;

/// What each job carries.
pub type Payload = [u32; 3];

struct Call(fn(Payload), Payload);

// The queue copies with the `memcpy` that a C project would have, which is faster than Rust's.
#[link(name = "c", kind = "static")]
unsafe extern "C" {
    fn xQueueGenericCreateStatic(
        length: usize,
        item_bytes: usize,
        items: *mut c_void,
        control_block: *mut c_void,
        kind: u8,
    ) -> *mut c_void;
    fn xQueueGenericSend(queue: *mut c_void, item: *const c_void, ticks: u32, end: i32) -> i32;
    fn xQueueGenericSendFromISR(
        queue: *mut c_void,
        item: *const c_void,
        must_switch: &mut i32,
        end: i32,
    ) -> i32;
    safe fn ebbpool_preempt_from_interrupt();
    fn xQueueReceive(queue: *mut c_void, item: *mut c_void, ticks: u32) -> i32;
}

static QUEUE: AtomicPtr<c_void> = AtomicPtr::new(core::ptr::null_mut());

/// Creates the queue and its worker. Call it once, before [`send`].
pub fn start(priority: u32) {
    static WORKER: Task<1024> = Task::new();
    static mut ITEMS: MaybeUninit<[Call; LENGTH]> = MaybeUninit::uninit();
    static mut CONTROL_BLOCK: MaybeUninit<[usize; 32]> = MaybeUninit::uninit();

    let (items, control_block) = ((&raw mut ITEMS).cast(), (&raw mut CONTROL_BLOCK).cast());
    // SAFETY: both buffers are large enough, and only the kernel uses them.
    let queue =
        unsafe { xQueueGenericCreateStatic(LENGTH, size_of::<Call>(), items, control_block, 0) };
    QUEUE.store(queue, Relaxed);
    WORKER.spawn(c"plain", priority, serve);
}

/// `xQueueSend`, without waiting. False if the queue is full.
pub fn send(function: fn(Payload), payload: Payload) -> bool {
    let call = Call(function, payload);
    // SAFETY: see the module's rule.
    unsafe { xQueueGenericSend(QUEUE.load(Relaxed), (&raw const call).cast(), 0, 0) == 1 }
}

/// `xQueueSendFromISR` and `portYIELD_FROM_ISR`. False if the queue is full.
pub fn send_from_interrupt(function: fn(Payload), payload: Payload) -> bool {
    let (call, mut must_switch) = (Call(function, payload), 0);
    // SAFETY: see the module's rule.
    let sent = unsafe {
        xQueueGenericSendFromISR(QUEUE.load(Relaxed), (&raw const call).cast(), &mut must_switch, 0)
    };
    if must_switch != 0 {
        ebbpool_preempt_from_interrupt();
    }
    sent == 1
}

fn serve() {
    let queue = QUEUE.load(Relaxed);
    loop {
        let mut call = MaybeUninit::<Call>::uninit();
        // SAFETY: see the module's rule. A wait with no limit returns only with an item.
        let Call(function, payload) = unsafe {
            xQueueReceive(queue, call.as_mut_ptr().cast(), u32::MAX);
            call.assume_init()
        };
        function(payload);
    }
}
