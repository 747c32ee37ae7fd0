//! What the Arm machines share. On each, the timer is interrupt 8.

// Supplies the critical section.
use cortex_m as _;
use cortex_m_rt::{ExceptionFrame, exception};

use super::Register;

const TIMER_INTERRUPT: i16 = 8;
const INTERRUPT_ENABLE: Register = Register(0xE000_E100);
const PRIORITIES_FROM_8: Register = Register(0xE000_E408);

/// Less urgent than `configMAX_SYSCALL_INTERRUPT_PRIORITY`, as an interrupt must be to use the pool.
const TIMER_PRIORITY: u32 = 0x80;

pub(crate) fn enable_timer_interrupt() {
    set_timer_priority(TIMER_PRIORITY);
    INTERRUPT_ENABLE.write(1 << TIMER_INTERRUPT);
}

pub(crate) fn set_timer_priority(priority: u32) {
    PRIORITIES_FROM_8.write(priority);
}

#[cfg(feature = "checks")]
pub(crate) fn set_priority_grouping(group: u32) {
    const KEY: u32 = 0x05FA << 16;
    Register(0xE000_ED0C).write(KEY | group << 8);
}

#[exception]
unsafe fn DefaultHandler(interrupt: i16) {
    assert!(interrupt == TIMER_INTERRUPT, "unexpected interrupt {interrupt}");
    crate::timer::on_interrupt();
}

#[exception]
unsafe fn HardFault(frame: &ExceptionFrame) -> ! {
    panic!("hard fault at {:#x}", frame.pc());
}
