//! Tests that are written once and run on every backend, with no heap.
//!
//! A backend supplies a [`Rig`], and a fresh pool and [`Stage`] for each run. It then replays the
//! JDK's traces with [`Replay`], and runs each of [`scenarios`]. One that takes work from interrupts
//! also runs [`interrupt_scenarios`].
#![no_std]

mod interrupts;
mod items;
mod rig;
mod scenarios;
mod stage;
mod trace;

pub use self::{
    interrupts::{Interruptible, interrupt_scenarios},
    rig::Rig,
    scenarios::{Scenario, scenarios},
    stage::Stage,
    trace::{Line, Replay, Replayed, TraceError},
};

/// Fixed storage that fits every trace and scenario, with stacks of `STACK_BYTES`.
pub type Capacities<const STACK_BYTES: usize> = ebbpool_core::capacities!(
    workers: 4,
    // The longest queue in the traces is 11, and the micro:bit is short of RAM.
    queue: if cfg!(target_has_atomic = "32") { 32 } else { 16 },
    closure_bytes: 4 * size_of::<usize>(),
    stack_bytes: STACK_BYTES,
    results: 4,
    timers: 2,
);
