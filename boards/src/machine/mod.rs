//! The registers and interrupt routing of each machine.
//!
//! A [`Register`] is only ever made from an address in the machine's own memory map.
#![allow(unsafe_code, reason = "touches hardware")]

#[cfg(target_arch = "arm")]
pub(crate) mod cortex_m;
#[cfg_attr(board = "mps2", path = "mps2.rs")]
#[cfg_attr(board = "microbit", path = "microbit.rs")]
#[cfg_attr(board = "virt", path = "virt.rs")]
mod this;

pub(crate) use this::{arm_timer, disarm_timer, nanos, route_interrupts};

#[derive(Clone, Copy)]
struct Register(usize);

impl Register {
    fn read(self) -> u32 {
        // SAFETY: a device register, by the module's rule.
        unsafe { (self.0 as *const u32).read_volatile() }
    }

    fn write(self, value: u32) {
        // SAFETY: a device register, by the module's rule.
        unsafe { (self.0 as *mut u32).write_volatile(value) }
    }
}
