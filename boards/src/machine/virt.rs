//! QEMU's RISC-V `virt`. The kernel has the machine timer, so the real-time clock interrupts.

use riscv::register::{mcause, mepc};

use super::Register;

const TIME_LOW: Register = Register(0x0010_1000);
const TIME_HIGH: Register = Register(0x0010_1004);
const ALARM_LOW: Register = Register(0x0010_1008);
const ALARM_HIGH: Register = Register(0x0010_100C);
const ALARM_INTERRUPT: Register = Register(0x0010_1010);
const ALARM_CLEAR: Register = Register(0x0010_101C);

const CLOCK_SOURCE: usize = 11;
const PLIC_PRIORITY: Register = Register(0x0C00_0000 + 4 * CLOCK_SOURCE);
const PLIC_ENABLE: Register = Register(0x0C00_2000);
const PLIC_CLAIM: Register = Register(0x0C20_0004);

unsafe extern "C" {
    fn freertos_risc_v_trap_handler();
    fn ebbpool_lock() -> usize;
    fn ebbpool_unlock(before: usize);
}

/// Masking interrupts would not keep out a second hart.
struct KernelLock;

critical_section::set_impl!(KernelLock);

// SAFETY: the kernel's lock nests, and here it masks every interrupt.
unsafe impl critical_section::Impl for KernelLock {
    unsafe fn acquire() -> usize {
        // SAFETY: the caller releases it.
        unsafe { ebbpool_lock() }
    }

    unsafe fn release(before: usize) {
        // SAFETY: the caller acquired it.
        unsafe { ebbpool_unlock(before) }
    }
}

pub(crate) fn route_interrupts() {
    // SAFETY: the kernel's handler is aligned, and takes every trap from here on.
    unsafe { core::arch::asm!("csrw mtvec, {}", in(reg) freertos_risc_v_trap_handler) };
    PLIC_PRIORITY.write(1);
    PLIC_ENABLE.write(1 << CLOCK_SOURCE);
    ALARM_INTERRUPT.write(1);
}

pub(crate) fn arm_timer(nanos: u32) {
    // Reading the low word latches the high one, and writing the low word sets the alarm.
    let (low, carry) = TIME_LOW.read().overflowing_add(nanos);
    ALARM_HIGH.write(TIME_HIGH.read() + u32::from(carry));
    ALARM_LOW.write(low);
}

pub(crate) fn disarm_timer() {
    ALARM_CLEAR.write(1);
    PLIC_CLAIM.write(PLIC_CLAIM.read());
}

pub(crate) fn nanos() -> u32 {
    TIME_LOW.read()
}

#[unsafe(no_mangle)]
extern "C" fn freertos_risc_v_application_interrupt_handler() {
    crate::timer::on_interrupt();
}

#[unsafe(no_mangle)]
extern "C" fn freertos_risc_v_application_exception_handler() {
    panic!("exception {} at {:#x}", mcause::read().code(), mepc::read());
}
