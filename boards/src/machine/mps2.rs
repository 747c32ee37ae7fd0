//! Arm's MPS2. TIMER0 interrupts and TIMER1 runs free; both count down.

use super::Register;

const NANOS_PER_COUNT: u32 = 40;

const TIMER_CONTROL: Register = Register(0x4000_0000);
const TIMER_VALUE: Register = Register(0x4000_0004);
const TIMER_RELOAD: Register = Register(0x4000_0008);
const TIMER_CLEAR: Register = Register(0x4000_000C);
const CLOCK_CONTROL: Register = Register(0x4000_1000);
const CLOCK_VALUE: Register = Register(0x4000_1004);
const CLOCK_RELOAD: Register = Register(0x4000_1008);

const ENABLE: u32 = 1;
const INTERRUPT: u32 = 8;

pub(crate) fn route_interrupts() {
    CLOCK_RELOAD.write(u32::MAX);
    CLOCK_CONTROL.write(ENABLE);
    super::cortex_m::enable_timer_interrupt();
}

pub(crate) fn arm_timer(nanos: u32) {
    // A long reload keeps it from firing again before the handler has stopped it.
    TIMER_RELOAD.write(u32::MAX);
    TIMER_VALUE.write(nanos / NANOS_PER_COUNT + 1);
    TIMER_CONTROL.write(ENABLE | INTERRUPT);
}

pub(crate) fn disarm_timer() {
    TIMER_CONTROL.write(0);
    TIMER_CLEAR.write(1);
}

pub(crate) fn nanos() -> u32 {
    (!CLOCK_VALUE.read()).wrapping_mul(NANOS_PER_COUNT)
}
