//! What a board support crate would supply, for four QEMU machines: start-up code, FreeRTOS, a
//! timer interrupt and a console.
#![no_std]

#[cfg(feature = "checks")]
pub mod checks;
mod faults;
mod machine;
mod slot;
mod task;
pub mod timer;

#[cfg(target_arch = "arm")]
pub use cortex_m_rt::entry;
#[cfg(target_arch = "riscv32")]
pub use riscv_rt::entry;
pub use semihosting::{println, process::exit};
pub use slot::Slot;
pub use task::{Task, set_priority, sleep_ticks, start_scheduler};
