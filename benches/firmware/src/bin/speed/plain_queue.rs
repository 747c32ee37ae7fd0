//! What a pool replaces: a FreeRTOS queue of function calls, and a task that serves it.
//!
//! The queue is created once, before any other use, and its items are all [`Call`]s.
#![allow(unsafe_code, reason = "calls the kernel")]

use core::ffi::c_void;
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use board::Task;

use crate::{BURST, Payload};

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
    fn xQueueReceive(queue: *mut c_void, item: *mut c_void, ticks: u32) -> i32;
}

static QUEUE: AtomicPtr<c_void> = AtomicPtr::new(core::ptr::null_mut());

/// Creates the queue and its worker. Call it once, before [`send`].
pub fn start(priority: u32) {
    static WORKER: Task<1024> = Task::new();
    static mut ITEMS: MaybeUninit<[Call; BURST]> = MaybeUninit::uninit();
    static mut CONTROL_BLOCK: MaybeUninit<[usize; 32]> = MaybeUninit::uninit();

    let (items, control_block) = ((&raw mut ITEMS).cast(), (&raw mut CONTROL_BLOCK).cast());
    // SAFETY: both buffers are large enough, and only the kernel uses them.
    let queue =
        unsafe { xQueueGenericCreateStatic(BURST, size_of::<Call>(), items, control_block, 0) };
    QUEUE.store(queue, Relaxed);
    WORKER.spawn(c"plain", priority, serve);
}

/// `xQueueSend`, without waiting. False if the queue is full.
pub fn send(function: fn(Payload), payload: Payload) -> bool {
    let call = Call(function, payload);
    // SAFETY: see the module's rule.
    unsafe { xQueueGenericSend(QUEUE.load(Relaxed), (&raw const call).cast(), 0, 0) == 1 }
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
