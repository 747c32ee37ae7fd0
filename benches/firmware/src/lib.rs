//! What the measurements share. `scripts/bench-firmware` runs them.
#![no_std]

/// The pace that the `qemu` script sets.
pub const NANOS_PER_INSTRUCTION: u32 = 32;

/// From here, each job wakes the worker and runs at once.
pub const BELOW_WORKER: u32 = 1;
/// The worker's priority.
pub const WORKER: u32 = 2;
/// From here, jobs queue until the submitter gives way.
pub const ABOVE_WORKER: u32 = 3;
