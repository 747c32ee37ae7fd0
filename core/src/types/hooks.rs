//! User code that runs round tasks and workers.

use core::{fmt, time::Duration};

use super::time::duration;
use crate::shim::{self, Panic};

/// Code to run round each task, each worker and the pool's end. Every method may call the pool.
///
/// Where panics unwind, one in a hook is counted in [`Stats::panicked`](crate::Stats::panicked) and
/// goes no further.
pub trait Hooks: Sync {
    /// Runs on the worker before each task. If it panics, the task and `after_task` are skipped, and
    /// the task's handle gets the panic.
    fn before_task(&self) {}

    /// Runs on the worker after each task, which still counts as active.
    fn after_task(&self, _outcome: Outcome<'_>) {}

    /// Runs on each new worker before its first task. If it panics, it is tried again before each task
    /// until it succeeds, and a task whose try fails gets the panic.
    fn on_worker_start(&self) {}

    /// Runs on each worker as it retires.
    fn on_worker_stop(&self) {}

    /// Runs once, after every other hook and before any wait for termination succeeds.
    fn on_terminated(&self) {}
}

/// How a task ended, as [`Hooks::after_task`] sees it.
#[derive(Clone, Copy)]
pub struct Outcome<'a> {
    pub(crate) panic: Option<&'a Panic>,
    pub(crate) name: Option<&'static str>,
    /// How long it waited and ran, in nanoseconds.
    pub(crate) times: Option<(u64, u64)>,
}

impl<'a> Outcome<'a> {
    /// The name that the task was [given](crate::PoolHandle::named).
    pub fn name(&self) -> Option<&'static str> {
        self.name
    }

    /// The time from its acceptance to its start, if the pool has timing on.
    pub fn waited(&self) -> Option<Duration> {
        self.times.map(|(waited, _)| duration(waited))
    }

    /// The time from its start to its end, if the pool has timing on.
    pub fn ran(&self) -> Option<Duration> {
        self.times.map(|(_, ran)| duration(ran))
    }

    /// Whether the task panicked.
    pub fn is_panic(&self) -> bool {
        self.panic.is_some()
    }

    /// The panic's message, if it has one.
    pub fn panic_message(&self) -> Option<&'a str> {
        self.panic.and_then(shim::message)
    }

    /// The panic's payload.
    #[cfg(feature = "std")]
    pub fn panic_payload(&self) -> Option<&'a (dyn core::any::Any + Send)> {
        self.panic.map(|panic| &**panic)
    }
}

impl fmt::Debug for Outcome<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_panic() {
            f.debug_tuple("Panicked").field(&self.panic_message()).finish()
        } else {
            f.write_str("Returned")
        }
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Outcome<'_> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "Outcome {{ is_panic: {=bool} }}", self.is_panic());
    }
}
