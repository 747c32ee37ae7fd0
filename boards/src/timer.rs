//! A hardware timer whose interrupt may use the pool, and a clock that does not rest on the kernel.

use crate::{Slot, machine};

/// Handles one interrupt, and returns the nanoseconds until the next, if there is to be one.
pub type Handler = fn() -> Option<u32>;

static HANDLER: Slot<Handler> = Slot::new();

/// Calls `handler` in an interrupt after `nanos`, and again for as long as it asks.
pub fn start(nanos: u32, handler: Handler) {
    HANDLER.set(Some(handler));
    machine::arm_timer(nanos);
}

/// Nanoseconds since the scheduler started, or thereabouts. It wraps every four seconds.
pub fn nanos() -> u32 {
    machine::nanos()
}

/// Runs `section` with the interrupt too urgent for the kernel to mask. Meanwhile its handler must
/// leave the kernel and the pool alone.
#[cfg(target_arch = "arm")]
pub fn outranking_the_kernel(section: impl FnOnce()) {
    machine::cortex_m::set_timer_priority(0);
    section();
    machine::cortex_m::enable_timer_interrupt();
}

pub(crate) fn on_interrupt() {
    machine::disarm_timer();
    let handler = HANDLER.get();
    if let Some(nanos) = handler.and_then(|handler| handler()) {
        machine::arm_timer(nanos);
    }
}
