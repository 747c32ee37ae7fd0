//! A pool that finds its own size.
//!
//! [`Adaptive`] takes the readings, and [`Tuner`] makes every decision from those alone. Three things
//! move the size: the [`search`] for the best throughput, a [`stall`] in which no task ends, and
//! [`slack`] that the load leaves unused.

mod calm;
mod meter;
mod reading;
mod search;
mod slack;
mod stall;
#[cfg(test)]
mod tests;
mod trial;
mod tuner;

use std::time::Duration;

use ebbpool_core::{Instant, Sizer, Stats};

use self::{reading::Reading, tuner::Tuner};

/// The max size of an adaptive pool whose settings name none.
pub(crate) const DEFAULT_MAX_SIZE: usize = 512;

/// The totals at one reading.
#[derive(Clone, Copy)]
struct Totals {
    time: Instant,
    completed: u64,
    processor_time: Option<Duration>,
}

pub(crate) struct Adaptive {
    processors: u32,
    tuner: Tuner,
    previous: Option<Totals>,
    has_been_idle: bool,
}

impl Adaptive {
    pub(crate) fn new(processors: usize) -> Self {
        let processors = processors.try_into().unwrap_or(u32::MAX);
        Self { processors, tuner: Tuner::default(), previous: None, has_been_idle: false }
    }
}

impl Sizer for Adaptive {
    fn sample(&mut self, time: Instant, stats: &Stats) -> (usize, Duration) {
        let now = Totals { time, completed: stats.completed, processor_time: processor_time() };
        let mut then = self.previous.replace(now).unwrap_or(now);
        if std::mem::take(&mut self.has_been_idle) {
            // A batch that soon follows another starts at the size that the other found.
            if time.since(then.time) > slack::PERIOD {
                self.tuner = Tuner::default();
            }
            then = now;
        }
        let elapsed = time.since(then.time);
        let used = now.processor_time.zip(then.processor_time);
        self.tuner.decide(&Reading {
            elapsed,
            completed: now.completed.saturating_sub(then.completed),
            // With no figure it is safer to take the processors for busy, and grow warily.
            busy: used.map_or(elapsed, |(now, then)| now.saturating_sub(then) / self.processors),
            active: stats.active,
            // The tasks that a hand-off queue holds back are still with their submitters.
            has_backlog: stats.queued > 0 || stats.queue_capacity == Some(0),
            core_size: stats.core_size,
            max_size: stats.max_size,
        })
    }

    fn reset(&mut self) {
        self.has_been_idle = true;
    }
}

// The targets that have `cpu-time` in the manifest. Miri does not know its clock.
#[cfg(all(any(target_os = "linux", target_os = "macos", windows), not(miri)))]
fn processor_time() -> Option<Duration> {
    cpu_time::ProcessTime::try_now().ok().map(|time| time.as_duration())
}

#[cfg(not(all(any(target_os = "linux", target_os = "macos", windows), not(miri))))]
fn processor_time() -> Option<Duration> {
    None
}
