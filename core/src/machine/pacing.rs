//! Slowing a submitter that has gone far over the bound.
//!
//! It cannot simply wait for room: the workers may be waiting for it, or for a lock that it holds. So
//! it pauses only while the queue is seen to drain. Where that does not, the limit is raised.

use core::time::Duration;

use super::Machine;
use crate::{
    port::Platform,
    raw::{lock::Guard, wait::WaitQueue},
    time::Instant,
};

/// How far past the bound the queue may grow before anyone pauses. Loom's models have few tasks.
const CUSHION: usize = if cfg!(loom) { 4 } else { 8192 };

/// How far the queue drains during a pause.
const STEP: usize = if cfg!(loom) { 2 } else { 512 };

/// A queue that gets no shorter in this time is not draining. The more memory is at stake, the longer
/// it is given: a microsecond more for each task that the limit was raised by.
const PATIENCE: Duration = Duration::from_millis(10);
const MOST_PATIENCE: Duration = Duration::from_millis(250);

pub(super) struct Pacing {
    /// How far the limit has been raised.
    raised: usize,
    paused: usize,
    paused_workers: usize,
}

impl Pacing {
    pub(super) const NEW: Self = Self { raised: 0, paused: 0, paused_workers: 0 };
}

/// One submitter's pause.
pub(crate) struct Pause {
    is_worker: bool,
    /// The load when it was last seen to fall, and when to look again.
    seen: Option<(usize, Instant)>,
}

impl Pause {
    pub(crate) fn new(is_worker: bool) -> Self {
        Self { is_worker, seen: None }
    }
}

impl<K: Platform> Machine<K> {
    pub(super) fn pacing_limit(&self) -> usize {
        self.capacity.saturating_add(CUSHION + self.pacing.raised)
    }

    /// For a submitter that has just gone over the bound.
    pub(super) fn is_overfull(&mut self) -> bool {
        if self.load() - 1 <= self.capacity {
            self.pacing.raised = 0;
        }
        self.load() >= self.pacing_limit()
    }

    /// Says until when to wait on [`WaitQueue::DRAINED`], or that the pause is over.
    pub(crate) fn pace(&mut self, pause: &mut Pause, guard: &mut Guard<'_, K>) -> Option<Instant> {
        self.gather(guard);
        let (load, now, workers) = (self.load(), guard.now(), usize::from(pause.is_worker));
        if pause.seen.is_none() {
            self.pacing.paused += 1;
            self.pacing.paused_workers += workers;
        }
        let (last_load, until) = *pause.seen.get_or_insert((usize::MAX, now));
        let may_drain = self.pacing.paused_workers < self.live();
        if self.has_drained() || self.is_stopped() {
            // Half of what has drained is not filled again, so a raised limit comes back down.
            self.pacing.raised = self.pacing.raised.saturating_sub(STEP / 2);
        } else if may_drain && now < until {
            return Some(until);
        } else if may_drain && load < last_load {
            let patience = PATIENCE + Duration::from_micros(self.pacing.raised as u64);
            return Some(pause.seen.insert((load, now.plus(patience.min(MOST_PATIENCE)))).1);
        } else {
            let excess = load.saturating_sub(self.capacity + CUSHION);
            self.pacing.raised = excess + (CUSHION / 2).max(excess / 4);
            guard.notify_all(WaitQueue::DRAINED);
        }
        self.pacing.paused -= 1;
        self.pacing.paused_workers -= workers;
        None
    }

    /// Ends the pauses if the queue has drained far enough, and says whether there are any.
    #[inline]
    pub(super) fn notify_paced(&self, guard: &mut Guard<'_, K>) -> bool {
        let is_pacing = cfg!(feature = "alloc") && self.pacing.paused > 0;
        if is_pacing && self.has_drained() {
            guard.notify_all(WaitQueue::DRAINED);
        }
        is_pacing
    }

    fn has_drained(&self) -> bool {
        self.load() + STEP <= self.pacing_limit()
    }
}
