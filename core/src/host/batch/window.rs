//! How many items of a `map` are in flight.
//!
//! Twice the max size keeps every worker busy. Short items need a wider window, to spare the reader a sleep for
//! each. But long items may follow at any time, and their results may be large. So a wide window has a [`Gate`].

use core::time::Duration;

use crate::{
    api::layer::Layer,
    executor::Executor,
    shim::{AtomicUsize, Ordering::Relaxed},
    types::time::{Instant, nanos},
};

/// The widest that the window gets by itself.
pub(super) const WIDEST: usize = 512;

/// Results that come closer together than this are worth a wider window. At five times as far apart, the window
/// goes back to its usual width.
pub(super) const SHORT_ITEM: Duration = Duration::from_micros(50);

/// How many results pass between two readings of the clock.
pub(super) const STRIDE: usize = 32;

/// Lets only the usual number of items be ready or running. One that turns out to be long keeps its place until its
/// result is read. So the map holds no more long results than if its window had never widened.
pub(super) struct Gate {
    pub(super) id: u64,
    usual: usize,
    unread: AtomicUsize,
}

impl Gate {
    pub(super) fn new(id: u64, usual: usize) -> Self {
        Self { id, usual, unread: AtomicUsize::new(0) }
    }

    #[inline]
    pub(super) fn width(&self) -> usize {
        self.usual.saturating_sub(self.unread.load(Relaxed))
    }

    /// Counts a long result as made, or with `usize::MAX` as read.
    pub(super) fn count<Q: Layer>(&self, pool: &Executor<Q>, change: usize) {
        let mut pool = pool.lock();
        self.unread.fetch_add(change, Relaxed);
        Q::set_gate(&mut pool, self.id, self.width());
    }
}

/// How many items may be in flight.
pub(super) struct Window {
    pub(super) width: usize,
    usual: usize,
    widest: usize,
    /// The results since `since`.
    results: usize,
    since: Instant,
    pub(super) are_items_short: bool,
}

impl Window {
    pub(super) fn new(usual: usize, widest: usize) -> Self {
        Self {
            width: usual,
            usual,
            widest,
            results: 0,
            since: Instant::NEVER,
            are_items_short: false,
        }
    }

    pub(super) fn may_widen(&self) -> bool {
        self.widest > self.usual
    }

    #[inline]
    pub(super) fn count_result(&mut self, now: impl FnOnce() -> Instant) {
        if self.results.is_multiple_of(STRIDE) {
            self.adapt(now());
        }
        self.results += 1;
    }

    fn adapt(&mut self, now: Instant) {
        let (elapsed, results) = (now.nanos_since(self.since), self.results.max(self.width) as u64);
        if self.since == Instant::NEVER || elapsed / results > 5 * nanos(SHORT_ITEM) {
            (self.width, self.are_items_short) = (self.usual, false);
        } else if self.results < self.width {
            return;
        } else if elapsed / results < nanos(SHORT_ITEM) {
            (self.width, self.are_items_short) =
                (self.width.saturating_mul(4).min(self.widest), true);
        }
        (self.results, self.since) = (0, now);
    }
}
