//! QEMU's `virt` machine: booting four harts, and the CLINT, which has their clock and doorbells.
//!
//! 1. The addresses below are the machine's registers. They are touched only here, a word at a time.
//! 2. `mstatus.MIE` stays clear. An enabled interrupt then ends a `wfi`, but never traps.
#![allow(unsafe_code)]

use core::sync::atomic::{AtomicU32, Ordering};

use riscv::register::{mcause, mepc, mhartid, mie};

/// Hart 0 runs the program, and the others are its workers.
pub const HARTS: usize = 4;

pub(crate) const TICK_NANOS: u64 = 100;

const RESET: usize = 0x0010_0000;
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

/// Each hart calls this first.
pub fn boot() {
    // SAFETY: neither interrupt traps (rule 2).
    unsafe {
        mie::set_msoft();
        mie::set_mtimer();
    }
    if hart() == 0 {
        (1..HARTS).for_each(ring);
    }
}

/// The number of the calling hart.
pub fn hart() -> usize {
    mhartid::read()
}

pub(crate) fn ticks() -> u64 {
    loop {
        let (high, low) = (read(CLOCK + 4), read(CLOCK));
        if high == read(CLOCK + 4) {
            return (u64::from(high) << 32) | u64::from(low);
        }
    }
}

/// Raises a hart's software interrupt. It stays pending until that hart has slept.
pub(crate) fn ring(hart: usize) {
    write(DOORBELLS + 4 * hart, 1);
}

/// Sleeps until this hart's doorbell has rung or the clock reaches `alarm`, and clears the doorbell.
pub(crate) fn sleep_until(alarm: u64) {
    write(ALARMS + 8 * hart(), alarm as u32);
    write(ALARMS + 8 * hart() + 4, (alarm >> 32) as u32);
    riscv::asm::wfi();
    write(DOORBELLS + 4 * hart(), 0);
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
