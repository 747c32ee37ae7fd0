//! A task that may sleep in a pool. `c/ebbpool_shim.c` explains why no wake-up is lost.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ebbpool_core::Instant;

use crate::kernel::{self, Sleepers, TaskRef};

/// A task, which hears of every wake-up that comes after this value was made.
pub struct Sleeper {
    task: TaskRef,
    /// The count of missed wake-ups as the task last saw it. Only the task uses it.
    seen: AtomicU32,
}

impl Sleeper {
    pub(crate) fn current(sleepers: &Sleepers) -> Self {
        let task = kernel::current_task().unwrap_or(TaskRef::BEFORE_ANY);
        Self { task, seen: AtomicU32::new(kernel::missed_wakeups(sleepers)) }
    }

    pub(crate) fn task(&self) -> TaskRef {
        self.task
    }

    /// Sleeps until a wake-up or `deadline`, and may return early.
    #[inline]
    pub(crate) fn sleep(&self, sleepers: &Sleepers, deadline: Option<Instant>) {
        let ticks = deadline.map_or(Some(kernel::FOREVER), |at| kernel::ticks_until(at.as_nanos()));
        if let Some(ticks) = ticks {
            let seen = kernel::sleep(sleepers, self.task, self.seen.load(Relaxed), ticks);
            self.seen.store(seen, Relaxed);
        }
    }
}

impl PartialEq for Sleeper {
    fn eq(&self, other: &Self) -> bool {
        self.task == other.task
    }
}
