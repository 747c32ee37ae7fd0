//! ebbpool on four RISC-V harts with no OS. `docs/porting.md` walks through it.
#![no_std]

pub mod board;
mod port;

pub use port::{Harts, SpinLock, Virt};
