//! Which features a program uses, so that firmware pays for no others.
//!
//! A feature's flag is raised by its first use, and never lowered. If no call that raises it is left in
//! the program, link-time optimisation knows that it stays down, and removes the checks that ask for it
//! with all that they lead to. So ask only after the pool's own state has shown the feature in use:
//! the answer is then always yes, and costs the common path nothing. And raise a flag only in code that
//! the feature's own methods lead to, since the optimiser does not follow one flag to the next.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(crate) struct Feature(AtomicBool);

/// Either of the next two.
pub(crate) static TRACKED: Feature = Feature::unused();
/// Tasks that have a handle.
pub(crate) static TASKS: Feature = Feature::unused();
pub(crate) static ITEMS: Feature = Feature::unused();
/// Scoped tasks.
pub(crate) static SCOPES: Feature = Feature::unused();
pub(crate) static TIMERS: Feature = Feature::unused();
pub(crate) static PRIORITIES: Feature = Feature::unused();
pub(crate) static TIMING: Feature = Feature::unused();
pub(crate) static HOOKS: Feature = Feature::unused();
/// Threads or futures that wait in a wait queue.
pub(crate) static WAITERS: Feature = Feature::unused();
pub(crate) static FUTURES: Feature = Feature::unused();
/// Workers that start for a backlog or leave as surplus: after a change of settings, or with lanes.
pub(crate) static CHANGES: Feature = Feature::unused();
pub(crate) static SHUTDOWN: Feature = Feature::unused();

/// Whether any feature is used that can leave work for after a hold.
pub(crate) fn may_defer() -> bool {
    cfg!(feature = "alloc")
        || TIMERS.0.load(Relaxed)
        || ITEMS.0.load(Relaxed)
        || FUTURES.0.load(Relaxed)
        || CHANGES.0.load(Relaxed)
        || SHUTDOWN.0.load(Relaxed)
}

/// A program with a heap has room for everything. Its tests still keep the flags, to check them.
const IS_KEPT: bool = !cfg!(feature = "alloc") || cfg!(debug_assertions);

impl Feature {
    const fn unused() -> Self {
        Self(AtomicBool::new(false))
    }

    /// Comes before the state that shows the feature in use, so whoever sees that sees this.
    #[inline]
    pub(crate) fn enable(&self) {
        if IS_KEPT {
            self.0.store(true, Relaxed);
        }
    }

    #[inline]
    pub(crate) fn is_used(&self) -> bool {
        debug_assert!(self.0.load(Relaxed), "a feature is in use, and was never enabled");
        cfg!(feature = "alloc") || self.0.load(Relaxed)
    }
}
