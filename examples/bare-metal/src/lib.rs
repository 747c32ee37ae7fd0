//! ebbpool on four RISC-V harts with no OS. `docs/porting.md` walks through it, and through the port
//! to one core in `bin/one-core.rs`.
#![no_std]

pub mod board;
mod port;

pub use port::{Harts, Virt};
