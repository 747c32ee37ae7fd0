//! Cancels, deadlines and shutdowns reach a task at once, and nothing else interrupts it.

use std::{iter, time::Duration};

use super::{Actor, Ledger, Offer, Record};
use crate::program::*;

impl Ledger {
    pub fn may_be_cancelled(&mut self, tasks: &[TaskId]) {
        for &task in tasks {
            self.tasks[task].may_be_cancelled = true;
        }
    }

    pub fn is_cancelled(&mut self, tasks: &[TaskId]) {
        for &task in tasks {
            self.tasks[task].cancelled_at.get_or_insert(self.now);
        }
    }

    pub fn body_panics(&mut self, tasks: &[TaskId]) {
        for &task in tasks {
            self.tasks[task].abandoned_at = Some(self.now);
        }
    }

    /// Gives the tasks that `cancel_all` is sure to find.
    pub fn cancels_lane(&mut self, lane: LaneId) -> Vec<TaskId> {
        self.cancelling[lane] += 1;
        let mut tasks = Vec::from_iter((0..self.tasks.len()).filter(|&task| {
            self.tasks[task].offer.is_some() && self.program.lanes_of(task).any(|own| own == lane)
        }));
        self.may_be_cancelled(&tasks);
        tasks.retain(|&task| self.tasks[task].accepted.is_some() || self.tasks[task].is_running);
        tasks
    }

    pub fn has_cancelled_lane(&mut self, lane: LaneId, tasks: &[TaskId]) {
        self.cancelling[lane] -= 1;
        self.is_cancelled(tasks);
    }

    pub fn shuts_down(&mut self) {
        self.note(format_args!("shuts down"));
        self.may_be_shut_down = true;
    }

    pub fn has_shut_down(&mut self) {
        self.is_shut_down = true;
    }

    /// A shutdown begins, which interrupts the tasks after `limit`.
    pub fn will_stop(&mut self, limit: Duration) {
        self.shuts_down();
        let at = self.now + limit;
        self.may_stop_from = Some(self.may_stop_from.map_or(at, |earlier| earlier.min(at)));
    }

    pub fn has_stopped(&mut self) {
        self.has_shut_down();
        self.stopped_at.get_or_insert(self.now);
    }

    pub fn has_timed_out(&mut self, has_terminated: bool) {
        self.has_stopped();
        let is_busy = self.busy_workers().next().is_some();
        self.require(
            !(has_terminated && is_busy),
            format_args!("it terminated with a task running"),
        );
    }

    /// A task, the task that opened its batch, and so on.
    fn lineage(&self, task: TaskId) -> impl Iterator<Item = &Record> {
        iter::successors(Some(&self.tasks[task]), |record| match record.opener {
            Some(Actor::Task(opener)) => Some(&self.tasks[opener]),
            _ => None,
        })
    }

    fn has_come(&self, time: Option<Duration>) -> bool {
        time.is_some_and(|time| time <= self.now)
    }

    pub(super) fn may_have_expired(&self, task: TaskId) -> bool {
        self.lineage(task).any(|record| self.has_come(record.earliest_deadline))
    }

    /// Whether anything but the task's own deadline may have ended it.
    pub(super) fn may_be_cancelled_by_now(&self, task: TaskId) -> bool {
        // When the pool refuses a task of a batch, the others are cancelled.
        let may_be_refused = |record: &Record| {
            matches!(record.offer, Some(Offer::Lazy { .. }))
                && (self.may_lack_threads || (self.may_be_shut_down && record.is_from_test_thread))
        };
        self.has_come(self.may_stop_from)
            || self.lineage(task).any(may_be_refused)
            || self.lineage(task).any(|record| record.may_be_cancelled)
            || self.lineage(task).skip(1).any(|opener| self.has_come(opener.earliest_deadline))
    }

    pub(super) fn may_be_interrupted(&self, task: TaskId) -> bool {
        self.may_be_cancelled_by_now(task) || self.may_have_expired(task)
    }

    /// The time by which the task is sure to be interrupted.
    fn interrupted_by(&self, task: TaskId) -> Option<Duration> {
        // A task that a dropped `map` or an `invoke_any` left running may outlive its opener.
        let is_part_of_next = |record: &&Record| record.is_running;
        let lineage = self.lineage(task).take_while(is_part_of_next);
        let own = lineage
            .flat_map(|record| [record.cancelled_at, record.abandoned_at, record.latest_deadline]);
        own.chain([self.stopped_at]).flatten().min()
    }

    pub(super) fn check_start_time(&mut self, task: TaskId) {
        let (now, span) = (self.now, self.program.tasks[task].route.deadline);
        let record = &mut self.tasks[task];
        let (is_early, is_expired) =
            (now < record.due, record.latest_deadline.is_some_and(|at| at <= now));
        let is_cancelled = record.cancelled_at.is_some_and(|at| at < now);
        record.latest_deadline = record.latest_deadline.or(span.map(|span| now + span));
        self.require(!is_early, format_args!("task {task} started early"));
        self.require(!is_expired, format_args!("task {task} started past its deadline"));
        self.require(!is_cancelled, format_args!("task {task} started after it was cancelled"));
    }

    pub fn has_slept(&mut self, began: Duration, span: Duration, was_interrupted: bool) {
        let Actor::Task(task) = self.frame().actor else { unreachable!() };
        let is_early =
            if was_interrupted { !self.may_be_interrupted(task) } else { self.now < began + span };
        let end = self
            .interrupted_by(task)
            .unwrap_or(Duration::MAX)
            .clamp(began, began + span + self.slack);
        self.require(!is_early, format_args!("task {task} was woken for no reason"));
        self.require(self.now <= end, format_args!("task {task} slept on past {end:?}"));
    }
}
