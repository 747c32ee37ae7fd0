//! A hardware timer whose interrupt may use the pool, and a clock that does not rest on the kernel.

use core::cell::Cell;

use critical_section::Mutex;

use crate::machine;

/// Handles one interrupt, and returns the nanoseconds until the next, if there is to be one.
pub type Handler = fn() -> Option<u32>;

static HANDLER: Mutex<Cell<Option<Handler>>> = Mutex::new(Cell::new(None));

/// Calls `handler` in an interrupt after `nanos`, and again for as long as it asks.
pub fn start(nanos: u32, handler: Handler) {
    critical_section::with(|cs| HANDLER.borrow(cs).set(Some(handler)));
    machine::arm_timer(nanos);
}

/// Nanoseconds since the scheduler started, or thereabouts. It wraps every four seconds.
pub fn nanos() -> u32 {
    machine::nanos()
}

/// Makes the interrupt too urgent for the kernel to mask. It must then leave the kernel and the pool alone.
#[cfg(target_arch = "arm")]
pub fn outrank_the_kernel() {
    machine::cortex_m::set_timer_priority(0);
}

pub(crate) fn on_interrupt() {
    machine::disarm_timer();
    let handler = critical_section::with(|cs| HANDLER.borrow(cs).get());
    if let Some(nanos) = handler.and_then(|handler| handler()) {
        machine::arm_timer(nanos);
    }
}
