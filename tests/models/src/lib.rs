//! A port for loom, which runs the real pool under every order of its threads.
//!
//! A lost wake-up shows as a deadlock, so a model waits for its results before it ends its pool.
//! `scripts/test models` runs them, with `LOOM_MAX_PREEMPTIONS` as the depth.
#![cfg(loom)]

mod clock;
mod port;
mod token;

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

pub use self::{
    clock::{Clock, TICK},
    port::{Handle, Loom, TestPool},
    token::{Token, block_on},
};

/// Runs `race` in every order that has no more than the chosen number of preemptions.
pub fn model(race: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(2);
    builder.max_branches = 10_000;
    builder.check(race);
}

/// Runs a part of a model in only one order: the steps that lead up to its race, or clear up after it.
pub fn in_one_order<T>(steps: impl FnOnce() -> T) -> T {
    loom::stop_exploring();
    let outcome = steps();
    loom::explore();
    outcome
}

/// A count that orders nothing, so that it hides no race.
#[derive(Clone, Default)]
pub struct Count(Arc<AtomicUsize>);

impl Count {
    /// The count.
    pub fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

    /// A value that counts its drop.
    pub fn guard(&self) -> Guard {
        Guard(self.clone())
    }

    /// A task that counts its run.
    pub fn task(&self) -> impl FnOnce() + Send + use<> {
        let count = self.clone();
        move || drop(count.guard())
    }
}

/// See [`Count::guard`].
pub struct Guard(Count);

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.0.fetch_add(1, Relaxed);
    }
}
