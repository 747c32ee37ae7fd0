//! What the tuner knows of the pool and the process.

use std::time::Duration;

/// Above this share of the processors, none is spare.
pub(super) const SATURATED: f64 = 0.9;
/// Above this share, threads are probably queueing for the processors.
pub(super) const FULL_LOAD: f64 = 0.97;

/// What has happened since the previous reading, and how the pool stands now.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    pub elapsed: Duration,
    /// Tasks that have ended meanwhile.
    pub completed: u64,
    /// The whole process's processor time meanwhile, over the number of processors.
    pub busy: Duration,
    /// Workers that have a task.
    pub active: usize,
    /// Whether a further worker might find a task.
    pub has_backlog: bool,
    pub core_size: usize,
    pub max_size: usize,
}

impl Reading {
    /// Whether `size` is what holds the pool back. Only then does throughput say anything of it.
    pub fn is_limited_by(&self, size: usize) -> bool {
        // Of many workers, a few are always just starting or waking.
        self.has_backlog && self.active >= size - size / 8
    }

    /// The nearest size that the pool's settings allow.
    pub fn bound(&self, size: usize) -> usize {
        size.max(self.core_size).max(1).min(self.max_size)
    }
}
