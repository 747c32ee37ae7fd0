//! What the measurements share. Each prints lines of a name and a number, which
//! `scripts/bench-firmware` holds against the record.
#![no_std]

pub mod plain_queue;
pub mod speed;

use board::Task;

/// The pace that the `qemu` script sets.
pub const NANOS_PER_INSTRUCTION: u32 = 32;

/// From here, each job wakes the worker and runs at once.
pub const BELOW_WORKER: u32 = 1;
/// The worker's priority.
pub const WORKER: u32 = 2;
/// From here, jobs queue until the submitter gives way.
pub const ABOVE_WORKER: u32 = 3;

/// Starts the scheduler, with a task below the workers that runs `measure`.
pub fn run(measure: fn()) -> ! {
    static MEASURER: Task<4096> = Task::new();
    MEASURER.spawn(c"measurer", BELOW_WORKER, measure);
    board::start_scheduler()
}
