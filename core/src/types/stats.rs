//! What a pool reports of itself.

use core::{fmt, time::Duration};

use crate::ctl::State;

/// A pool at one moment. It displays as one line.
///
/// ```
/// let pool = ebbpool::ThreadPool::fixed(2);
/// pool.submit(|| ())?.join()?;
/// assert_eq!(
///     pool.stats().to_string(),
///     "running, workers 1/2 (0 active, largest 1), queued 0, completed 1, rejected 0, panicked 0",
/// );
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Stats {
    /// The run state.
    pub state: State,
    /// Live workers.
    pub size: usize,
    /// Workers that have a task.
    pub active: usize,
    /// Tasks that wait for a worker or in a lane, due timers among them. It can exceed the capacity.
    pub queued: usize,
    /// The largest size so far.
    pub largest: usize,
    /// The core size.
    pub core_size: usize,
    /// The max size.
    pub max_size: usize,
    /// The queue's capacity, unless it is unbounded.
    pub queue_capacity: Option<usize>,
    /// Timers that are not yet due.
    pub timers: usize,
    /// Tasks that the pool has taken on. Each run of a periodic task or a work item is one. While no
    /// worker runs one task inside another, it is the sum of `completed`, `cancelled`, `expired`,
    /// `active`, `queued` and `timers`.
    #[cfg_attr(feature = "serde", serde(default))]
    pub accepted: u64,
    /// Tasks that workers have run, with or without a panic. Each run of a periodic task is one.
    pub completed: u64,
    /// Accepted tasks that left unrun: cancelled, displaced, or given back by a shutdown.
    #[cfg_attr(feature = "serde", serde(default))]
    pub cancelled: u64,
    /// Accepted tasks whose deadline passed before they could start.
    #[cfg_attr(feature = "serde", serde(default))]
    pub expired: u64,
    /// Tasks refused, discarded or displaced.
    pub rejected: u64,
    /// Panics that the pool caught: of tasks on its workers, and of hooks, destructors and wakers.
    pub panicked: u64,
    /// Runs that fixed-rate timers skipped, because they were late.
    pub missed_runs: u64,
    /// How long tasks wait and run, if the pool has timing on.
    pub timing: Option<Timing>,
}

/// How long tasks wait and run. Divide a total by [`Stats::completed`] for the mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Timing {
    /// The time from acceptance to start, summed over the tasks that have started. A timer's wait
    /// begins when it is due.
    pub waited: Duration,
    /// The time that workers have spent on the tasks that have ended.
    pub ran: Duration,
    /// How long the oldest queued task has waited.
    pub oldest_queued: Option<Duration>,
    /// How long the longest-running task has run.
    pub longest_running: Option<Duration>,
}

/// A task that a worker is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Running {
    /// The worker's slot, from 0.
    pub worker: usize,
    /// The name that the task was [given](crate::PoolHandle::named).
    pub name: Option<&'static str>,
    /// How long the worker has been at it, if the pool has timing on.
    pub elapsed: Option<Duration>,
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}, workers {}/{} ({} active, largest {}), queued {}",
            self.state, self.size, self.max_size, self.active, self.largest, self.queued
        )?;
        if let Some(capacity) = self.queue_capacity {
            write!(f, "/{capacity}")?;
        }
        write!(
            f,
            ", completed {}, rejected {}, panicked {}",
            self.completed, self.rejected, self.panicked
        )?;
        if self.cancelled > 0 {
            write!(f, ", cancelled {}", self.cancelled)?;
        }
        if self.expired > 0 {
            write!(f, ", expired {}", self.expired)?;
        }
        if self.timers > 0 {
            write!(f, ", timers {}", self.timers)?;
        }
        if self.missed_runs > 0 {
            write!(f, ", missed runs {}", self.missed_runs)?;
        }
        let Some(timing) = self.timing else {
            return Ok(());
        };
        write!(f, ", waited {:.1?}, ran {:.1?}", timing.waited, timing.ran)?;
        if let Some(age) = timing.oldest_queued {
            write!(f, ", oldest queued {age:.1?}")?;
        }
        if let Some(age) = timing.longest_running {
            write!(f, ", longest running {age:.1?}")?;
        }
        Ok(())
    }
}
