//! QEMU's `virt` machine: booting four harts, and the CLINT, which has their clock and doorbells.
//!
//! 1. The addresses below are the machine's registers. They are touched only here, a word at a time.
//! 2. `mstatus.MIE` is clear while a hart sleeps, and for good on a hart that has called [`boot`]. An
//!    enabled interrupt then ends a `wfi`, but does not trap.
#![allow(unsafe_code)]

use core::sync::atomic::{AtomicU32, Ordering};

use riscv::register::{mcause, mepc, mhartid, mie};

/// Hart 0 runs the program, and the others are its workers.
pub const HARTS: usize = 4;

/// One step of the clock.
pub const TICK_NANOS: u64 = 100;

const RESET: usize = 0x0010_0000;
const RTC_TIME: usize = 0x0010_1000;
const RTC_ALARM: usize = 0x0010_1008;
const RTC_ENABLE: usize = 0x0010_1010;
const RTC_CLEAR: usize = 0x0010_101c;
const RTC_SOURCE: usize = 11;
const PLIC_PRIORITIES: usize = 0x0c00_0000;
const PLIC_ENABLE: usize = 0x0c00_2000;
const PLIC_CLAIM: usize = 0x0c20_0004;
const DOORBELLS: usize = 0x0200_0000;
const ALARMS: usize = 0x0200_4000;
const CLOCK: usize = 0x0200_bff8;

// Hart 0 goes on to initialise RAM. The others wait for their doorbell, which `boot` rings.
core::arch::global_asm!(
    ".global _mp_hook
    _mp_hook:
        beqz a0, 2f
        csrsi mie, 8
    1:  wfi
        csrr t0, mip
        andi t0, t0, 8
        beqz t0, 1b
        fence
    2:  seqz a0, a0
        ret"
);

/// Each hart calls this first, in a program that uses all four.
pub fn boot() {
    // SAFETY: it does not trap (rule 2).
    unsafe { mie::set_msoft() };
    if hart() == 0 {
        (1..HARTS).for_each(ring);
    }
}

/// The number of the calling hart.
pub fn hart() -> usize {
    mhartid::read()
}

/// The time since power-on.
pub fn nanos() -> u64 {
    loop {
        let (high, low) = (read(CLOCK + 4), read(CLOCK));
        if high == read(CLOCK + 4) {
            return ((u64::from(high) << 32) | u64::from(low)) * TICK_NANOS;
        }
    }
}

/// Raises a hart's software interrupt. It stays pending until that hart has slept.
pub(crate) fn ring(hart: usize) {
    write(DOORBELLS + 4 * hart, 1);
}

/// Sleeps until an interrupt is pending, such as this hart's doorbell, or the clock reaches `nanos`.
/// Then clears the doorbell.
pub fn sleep_until(nanos: u64) {
    let alarm = nanos.div_ceil(TICK_NANOS);
    // SAFETY: it is off again before it could trap (rule 2).
    unsafe { mie::set_mtimer() };
    write(ALARMS + 8 * hart(), alarm as u32);
    write(ALARMS + 8 * hart() + 4, (alarm >> 32) as u32);
    riscv::asm::wfi();
    // SAFETY: this only turns an interrupt off.
    unsafe { mie::clear_mtimer() };
    write(DOORBELLS + 4 * hart(), 0);
}

/// Has the real-time clock raise hart 0's external interrupt after `nanos`.
pub fn raise_interrupt_in(nanos: u32) {
    write(PLIC_PRIORITIES + 4 * RTC_SOURCE, 1);
    write(PLIC_ENABLE, 1 << RTC_SOURCE);
    write(RTC_ENABLE, 1);
    // Reading the low word latches the high one, and writing the low word sets the alarm.
    let (low, carry) = read(RTC_TIME).overflowing_add(nanos);
    write(RTC_ALARM + 4, read(RTC_TIME + 4) + u32::from(carry));
    write(RTC_ALARM, low);
}

/// For the handler of that interrupt.
pub fn clear_interrupt() {
    write(RTC_CLEAR, 1);
    write(PLIC_CLAIM, read(PLIC_CLAIM));
}

unsafe extern "C" {
    safe static _restarts: AtomicU32;
}

/// How often [`restart`] has been called since power-on.
pub fn restarts() -> usize {
    _restarts.load(Ordering::Relaxed) as usize
}

/// Resets every hart, and runs the program again with fresh statics.
pub fn restart() -> ! {
    _restarts.fetch_add(1, Ordering::Relaxed);
    write(RESET, 0x7777);
    loop {
        riscv::asm::wfi();
    }
}

fn read(register: usize) -> u32 {
    // SAFETY: it is a register (rule 1).
    unsafe { (register as *const u32).read_volatile() }
}

/// Fenced, since a lock orders memory but not devices: a doorbell that was cleared after its hart
/// had looked for work would lose a wake-up.
fn write(register: usize, value: u32) {
    riscv::asm::fence();
    // SAFETY: it is a register (rule 1).
    unsafe { (register as *mut u32).write_volatile(value) };
    riscv::asm::fence();
}

#[unsafe(export_name = "ExceptionHandler")]
extern "C" fn report_exception(_: &riscv_rt::TrapFrame) -> ! {
    panic!("hart {} took exception {} at {:#x}", hart(), mcause::read().code(), mepc::read());
}
