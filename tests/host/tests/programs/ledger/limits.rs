//! The max size, and each lane's limit and order, hold at every start.

use std::time::Duration;

use ebbpool::Settings;

use super::{Ledger, Offer};
use crate::program::*;

/// A limit that can change.
pub(super) struct Limit {
    pub(super) current: usize,
    pub(super) highest: usize,
    /// The time of the last change, and the highest value at that instant. A task that a worker took
    /// just before the change may start just after it.
    changed: (Duration, usize),
    pub(super) has_been_one: bool,
}

impl Limit {
    pub(super) fn new(limit: usize) -> Self {
        let changed = (Duration::ZERO, limit);
        Self { current: limit, highest: limit, changed, has_been_one: limit == 1 }
    }

    fn at(&self, now: Duration) -> usize {
        if self.changed.0 == now { self.changed.1 } else { self.current }
    }

    fn set(&mut self, limit: usize, now: Duration) {
        self.changed = (now, self.at(now).max(limit));
        self.current = limit;
        self.highest = self.highest.max(limit);
        self.has_been_one |= limit == 1;
    }
}

impl Ledger {
    pub fn reconfigures(&mut self, settings: Settings) {
        self.max_size.set(settings.max_size, self.now);
        self.settings.push(settings);
    }

    pub fn limit(&self, lane: LaneId) -> usize {
        self.lanes[lane].current
    }

    pub fn sets_limit(&mut self, lane: LaneId, limit: usize) {
        self.lanes[lane].set(limit, self.now);
    }

    pub(super) fn running_in(&self, lane: LaneId) -> usize {
        let running = (0..self.tasks.len()).filter(|&task| self.tasks[task].is_running);
        running.filter(|&task| self.program.lanes_of(task).any(|own| own == lane)).count()
    }

    pub(super) fn check_max_size(&mut self) {
        let is_new_work = self.stack().len() == 1;
        let (busy, max) = (self.busy_workers().count(), self.max_size.at(self.now));
        self.require(!is_new_work || busy <= max, format_args!("{busy} workers run, of {max}"));
    }

    pub(super) fn check_lanes(&mut self, task: TaskId) {
        for lane in Vec::from_iter(self.program.lanes_of(task)) {
            let limit = &self.lanes[lane];
            let is_lifted = limit.current == 0 && self.may_be_shut_down;
            let allowed = if is_lifted { limit.highest } else { limit.at(self.now) };
            let running = self.running_in(lane);
            self.require(
                running <= allowed,
                format_args!("{running} run in lane {lane}, of {allowed}"),
            );
        }
        if let Some(passer) = (0..self.tasks.len()).find(|&other| self.has_passed(other, task)) {
            self.require(false, format_args!("task {passer} passed task {task} in a lane of one"));
        }
    }

    /// Whether `passer` has started, though it was sure to be behind `task`. In a wider lane two tasks
    /// may be taken in order and yet begin in the other.
    fn has_passed(&self, passer: TaskId, task: TaskId) -> bool {
        let [lane, passer_s_lane] = [task, passer].map(|task| self.program.tasks[task].route.lane);
        let is_in_line =
            lane == passer_s_lane && lane.is_some_and(|lane| self.lanes[lane].highest == 1);
        let (ahead, behind) = (&self.tasks[task], &self.tasks[passer]);
        let is_behind = match ahead.offer {
            Some(Offer::Lazy { .. }) => behind.offer == ahead.offer && passer > task,
            _ => ahead.accepted.is_some_and(|accepted| accepted < behind.offered),
        };
        is_in_line && is_behind && behind.runs > 0 && !ahead.is_timer()
    }
}
