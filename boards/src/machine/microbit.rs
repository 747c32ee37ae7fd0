//! The micro:bit's nRF51. TIMER0 runs free, interrupts on channel 0 and is read through channel 1.

use super::Register;

const NANOS_PER_COUNT: u32 = 125;

const START: Register = Register(0x4000_8000);
const CAPTURE: Register = Register(0x4000_8044);
const ALARM_EVENT: Register = Register(0x4000_8140);
const INTERRUPT_SET: Register = Register(0x4000_8304);
const INTERRUPT_CLEAR: Register = Register(0x4000_8308);
const WIDTH: Register = Register(0x4000_8508);
const PRESCALER: Register = Register(0x4000_8510);
const ALARM: Register = Register(0x4000_8540);
const CAPTURED: Register = Register(0x4000_8544);

const WIDTH_32_BITS: u32 = 3;
const HALF_OF_16_MHZ: u32 = 1;
const ALARM_INTERRUPT: u32 = 1 << 16;

/// An alarm that has passed by the time it is set waits for the counter to wrap.
const SETTING_COUNTS: u32 = 8;

pub(crate) fn route_interrupts() {
    WIDTH.write(WIDTH_32_BITS);
    PRESCALER.write(HALF_OF_16_MHZ);
    START.write(1);
    super::cortex_m::enable_timer_interrupt();
}

pub(crate) fn arm_timer(nanos: u32) {
    let delay = nanos / NANOS_PER_COUNT + SETTING_COUNTS;
    critical_section::with(|_| {
        ALARM.write(count().wrapping_add(delay));
        ALARM_EVENT.write(0);
        INTERRUPT_SET.write(ALARM_INTERRUPT);
    });
}

pub(crate) fn disarm_timer() {
    INTERRUPT_CLEAR.write(ALARM_INTERRUPT);
}

pub(crate) fn nanos() -> u32 {
    count().wrapping_mul(NANOS_PER_COUNT)
}

fn count() -> u32 {
    CAPTURE.write(1);
    CAPTURED.read()
}
