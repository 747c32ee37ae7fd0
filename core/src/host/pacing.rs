//! Slowing a submitter that has gone far over the bound.
//!
//! It cannot simply wait for room: the workers may be waiting for it, or for a lock that it holds. So it pauses
//! only while its backlog is seen to drain. Where that does not, its limit is raised.

use core::time::Duration;

use super::{line::DRAINED, store::Heap};
use crate::{
    executor::Guard,
    port::Platform,
    raw::waiters::{Interest, List},
};

/// How far past the bound a backlog may grow before anyone pauses. Loom's models have few tasks.
const CUSHION: usize = if cfg!(loom) { 4 } else { 8192 };

/// The same for a worker that fills a scope. While it sleeps, its share of the pool does nothing.
const WORKER_S_CUSHION: usize = if cfg!(loom) { 4 } else { 1 << 18 };

/// How far a backlog drains during a pause, at least.
const STEP: usize = if cfg!(loom) { 2 } else { 512 };

/// A backlog that gets no shorter in this time is not draining. The more memory is at stake, the longer it is
/// given: a microsecond more for each task that the limit was raised by.
const PATIENCE: Duration = Duration::from_millis(10);
const MOST_PATIENCE: Duration = Duration::from_millis(250);

pub(crate) struct Pacing {
    /// How far the limit of the pool's own queue has been raised.
    pub(super) raised: usize,
    paused_workers: usize,
}

impl Pacing {
    pub(super) const NEW: Self = Self { raised: 0, paused_workers: 0 };
}

#[inline]
pub(super) fn cushion(is_worker_s_scope: bool) -> usize {
    if is_worker_s_scope { WORKER_S_CUSHION } else { CUSHION }
}

impl<K: Platform> Guard<'_, Heap<K>> {
    /// Pauses if `excess`, the tasks past the bound, has reached the limit. Gives how far that is raised now.
    pub(super) fn pace(
        &mut self,
        cushion: usize,
        raised: usize,
        excess: &dyn Fn(&Self) -> usize,
    ) -> usize {
        let (limit, mut last) = (cushion + raised, excess(self));
        if last < limit {
            return if last <= 1 { 0 } else { raised };
        }
        let as_worker = usize::from(self.platform().current_worker().is_some());
        let patience = MOST_PATIENCE.min(PATIENCE + Duration::from_micros(raised as u64));
        let has_drained = |pool: &Self| excess(pool) + STEP <= limit;

        self.store.pacing.paused_workers += as_worker;
        let is_draining = loop {
            if !self.can_run_jobs() || self.store.pacing.paused_workers >= self.live() {
                break false;
            }
            let until = self.platform().now().plus(patience);
            if self.wait_until(List::Room, Interest::about(DRAINED), until, &has_drained) {
                break true;
            } else if excess(self) >= core::mem::replace(&mut last, excess(self)) {
                break false;
            }
        };
        self.store.pacing.paused_workers -= as_worker;

        // Half of what has drained is not filled again, so a raised limit comes back down.
        let over = excess(self).saturating_sub(cushion);
        if is_draining {
            raised.saturating_sub(STEP / 2)
        } else {
            over + (CUSHION / 2).max(over / 4)
        }
    }

    /// The workers have run out of tasks.
    pub(super) fn end_pauses(&mut self) {
        self.notify(List::Room, usize::MAX, &|waiter| waiter.topic == DRAINED);
    }
}
