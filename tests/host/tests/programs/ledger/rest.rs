//! When every thread has come to rest, nothing is late and the stats balance.

use std::iter;

use ebbpool::{State, Stats};

use super::{Actor, Ledger, Offer};
use crate::program::*;

impl Ledger {
    pub fn check_nothing_is_late(&mut self) {
        if self.may_stop_from.is_some() {
            return;
        }
        for task in 0..self.tasks.len() {
            let record = &self.tasks[task];
            if self.may_be_turned_away(task) {
                continue;
            }
            let is_stale =
                record.is_waiting() && record.latest_deadline.is_some_and(|at| at <= self.now);
            self.require(!is_stale, format_args!("task {task} still waits, past its deadline"));
        }
        let tasks = (0..self.tasks.len()).filter(|&task| self.could_start(task)).map(Actor::Task);
        let items = (0..self.items.len()).filter(|&item| self.is_owed(item)).map(Actor::Item);
        for actor in Vec::from_iter(tasks.chain(items)) {
            let (has_worker, has_joiner) = (self.has_spare_worker(), self.has_idle_joiner(actor));
            self.require(!has_worker, format_args!("{actor:?} is late: a worker is to be had"));
            self.require(!has_joiner, format_args!("{actor:?} is late: a worker waits for it"));
        }
    }

    /// A shutdown leaves such a task with its future, until that is polled.
    fn may_be_turned_away(&self, task: TaskId) -> bool {
        self.tasks[task].offer == Some(Offer::SubmitAsync) && self.may_be_shut_down
    }

    fn could_start(&self, task: TaskId) -> bool {
        let record = &self.tasks[task];
        let has_permit = |lane: LaneId| {
            self.running_in(lane) < self.lanes[lane].current.max(usize::from(self.is_shut_down))
        };
        let is_left_to_its_owner = record.offer == Some(Offer::Scoped)
            && (self.may_lack_threads || (self.may_be_shut_down && record.is_from_test_thread));
        let is_due = !record.is_timer() || record.due + self.slack <= self.now;
        record.is_waiting()
            && is_due
            && !is_left_to_its_owner
            && !self.may_be_turned_away(task)
            && self.program.lanes_of(task).all(has_permit)
    }

    /// Whether a worker is idle, or the settings say to start one.
    fn has_spare_worker(&self) -> bool {
        let settings = self.settings.last().unwrap();
        let owed = match (self.may_lack_threads, settings.grow_first) {
            (true, _) => 1,
            (false, true) => settings.max_size,
            (false, false) => settings.core_size.max(1),
        };
        self.busy_workers().count() < owed.max(self.workers.min(settings.max_size))
    }

    /// Whether a worker sleeps in a wait for `actor`, or for a task whose scope it is in.
    fn has_idle_joiner(&self, actor: Actor) -> bool {
        let opener = |actor: &Actor| match *actor {
            Actor::Task(task) => self.tasks[task].opener,
            _ => None,
        };
        self.busy_workers().filter_map(<[_]>::last).any(|sleeper| {
            let depth = if sleeper.awaits_any { 1 } else { usize::MAX };
            iter::successors(Some(actor), opener)
                .take(depth)
                .any(|it| sleeper.awaited.contains(&it))
        })
    }

    /// These futures have been polled at each wake-up, and are not ready.
    pub fn check_pending(&mut self, futures: impl Iterator<Item = TaskId>) {
        for task in futures {
            let holds = self.tasks[task].dropped_at.is_none();
            self.require(holds, format_args!("task {task} has ended, and its future sleeps on"));
        }
    }

    pub fn check_running(&mut self, lane: LaneId, counted: usize) {
        let running = self.running_in(lane);
        self.require(counted == running, format_args!("lane {lane} counts {counted} of {running}"));
    }

    pub fn check_stats(&mut self, stats: &Stats) {
        // The stats may lag while a scope runs, and leave out a task that runs inside another.
        let has_batch =
            self.tasks.iter().any(|task| task.opener.is_some() && task.dropped_at.is_none());
        if has_batch || self.stacks.values().any(|stack| stack.len() > 1) {
            return;
        }
        let waiting = self.tasks.iter().filter(|task| task.is_waiting());
        let least = waiting.clone().filter(|task| task.offer != Some(Offer::SubmitAsync)).count();
        let waiting = waiting.count();
        // An item can have a run that is owed, and a delay as well.
        let is_counted =
            (least..=waiting + 2 * self.items.len()).contains(&(stats.queued + stats.timers));
        let holds = is_balanced(stats) && is_counted && stats.active == self.busy_workers().count();
        self.require(holds, format_args!("with {waiting} tasks waiting, the stats are {stats:?}"));
    }

    pub(super) fn check_last_stats(&mut self, stats: &Stats) {
        let is_empty = [stats.size, stats.active, stats.queued, stats.timers] == [0; 4];
        let holds = is_empty && is_balanced(stats) && stats.state == State::Terminated;
        self.require(holds, format_args!("the last stats are {stats:?}"));
        let hooks = (self.workers, self.completed, self.terminations);
        let holds = hooks == (0, stats.completed, 1);
        self.require(holds, format_args!("the hooks counted {hooks:?}, and the pool {stats}"));
    }
}

fn is_balanced(stats: &Stats) -> bool {
    let in_hand = (stats.active + stats.queued + stats.timers) as u64;
    stats.accepted == stats.completed + stats.cancelled + stats.expired + in_hand
}
