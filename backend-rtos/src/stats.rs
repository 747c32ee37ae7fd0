//! A pool's stats, with what only the kernel knows.

use core::{fmt, ops::Deref};

use ebbpool_core::Stats;

/// A pool's [`Stats`], which it dereferences to, and how much stack its workers have to spare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct StatsWithStacks<PerWorker> {
    /// What every backend reports.
    pub stats: Stats,
    /// For each worker slot, the bytes of its stack that were never used. `None` if the slot has no
    /// task: a pool on the heap has one only while the slot is in use.
    pub stack_headroom: PerWorker,
}

impl<PerWorker> Deref for StatsWithStacks<PerWorker> {
    type Target = Stats;

    fn deref(&self) -> &Stats {
        &self.stats
    }
}

impl<PerWorker: AsRef<[Option<usize>]>> fmt::Display for StatsWithStacks<PerWorker> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, stack headroom", self.stats)?;
        self.stack_headroom.as_ref().iter().try_for_each(|headroom| match headroom {
            Some(bytes) => write!(f, " {bytes}"),
            None => f.write_str(" -"),
        })
    }
}
