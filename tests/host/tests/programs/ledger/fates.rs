//! Each task has one fate, which has a cause, and its handle tells the truth about it.

use std::{thread, time::Duration};

use ebbpool::{JoinError, Policy, RejectReason};

use super::{Actor, Ledger, Offer};
use crate::program::*;

impl Ledger {
    pub fn is_offered(&mut self, task: TaskId, offer: Offer) {
        self.note(format_args!("offers {task}"));
        let (actor, is_from_test_thread) = (self.frame().actor, self.is_test_thread());
        let is_being_cancelled = self.program.lanes_of(task).any(|lane| self.cancelling[lane] > 0);
        let deadline = self.program.tasks[task].route.deadline.map(|span| self.now + span);
        let record = &mut self.tasks[task];
        record.offer = Some(offer);
        record.offered = self.events.len();
        record.is_from_test_thread = is_from_test_thread;
        record.is_after_shutdown = self.is_shut_down;
        record.may_be_cancelled |= is_being_cancelled;
        record.due = self.now;
        record.earliest_deadline = deadline;
        record.latest_deadline = deadline;
        match offer {
            Offer::Door(Door::Schedule(delay) | Door::Repeat(delay)) => record.due += delay,
            Offer::Door(Door::Interrupt) => self.is_called_by_an_interrupt(),
            Offer::Door(_) | Offer::Run | Offer::SubmitAsync => {}
            Offer::Scoped => record.opener = Some(actor),
            Offer::Lazy { .. } => (record.opener, record.latest_deadline) = (Some(actor), None),
        }
    }

    pub(super) fn is_called_by_an_interrupt(&mut self) {
        self.may_lack_threads |= self.program.backend == Backend::Host;
    }

    pub fn is_accepted(&mut self, task: TaskId) {
        self.note(format_args!("accepted {task}"));
        let record = &mut self.tasks[task];
        record.accepted = Some(self.events.len());
        let is_too_late = record.is_after_shutdown && matches!(record.offer, Some(Offer::Door(_)));
        self.require(!is_too_late, format_args!("task {task} was accepted after a shutdown"));
    }

    pub fn is_refused(&mut self, task: TaskId, reason: RejectReason) {
        self.note(format_args!("refused {task}: {reason:?}"));
        self.tasks[task].is_refused = true;
        let record = &self.tasks[task];
        let has_cause = match (reason, record.offer) {
            (RejectReason::Saturated, Some(Offer::Run | Offer::SubmitAsync)) => false,
            (RejectReason::Saturated, Some(Offer::Door(Door::Execute | Door::Submit))) => {
                self.program.backend != Backend::Host
                    || self.has_had(|policy| matches!(policy, Policy::Abort | Policy::BlockFor(_)))
            }
            (RejectReason::Saturated, _) => true,
            _ => self.explains(reason),
        };
        let holds = has_cause && record.runs == 0;
        self.require(holds, format_args!("task {task} was wrongly refused: {reason:?}"));
    }

    /// Whether the pool has a cause to refuse anything at all for `reason`.
    pub(super) fn explains(&self, reason: RejectReason) -> bool {
        match reason {
            RejectReason::ShutDown => self.may_be_shut_down,
            RejectReason::SpawnFailed => self.may_lack_threads,
            RejectReason::NoResultSlot => self.program.backend != Backend::Host,
            _ => false,
        }
    }

    fn has_had(&self, is_it: impl Fn(Policy) -> bool) -> bool {
        self.settings.iter().any(|settings| is_it(settings.policy))
    }

    pub(super) fn count_run(&mut self, task: TaskId) {
        let record = &mut self.tasks[task];
        record.runs += 1;
        let most = if record.period().is_some() { REPEATS } else { 1 };
        let is_live = record.dropped_at.is_none() && !record.is_removed && !record.is_running;
        let holds = is_live && record.runs <= most;
        self.require(holds, format_args!("task {task} ran after it had met its fate"));
    }

    /// A cancel has said that the task will not run.
    pub fn is_removed(&mut self, task: TaskId) {
        let record = &mut self.tasks[task];
        record.is_removed = true;
        let holds = !record.is_running && (record.runs == 0 || record.period().is_some());
        self.require(holds, format_args!("task {task} was removed, though it had started"));
    }

    pub fn is_dropped(&mut self, task: TaskId) {
        self.note(format_args!("drops {task}"));
        let was_dropped = self.tasks[task].dropped_at.replace(self.now).is_some();
        self.require(!was_dropped, format_args!("task {task} was dropped twice"));
        let holds = self.has_finished(task) || self.may_go_unrun(task) || thread::panicking();
        self.require(holds, format_args!("task {task} was dropped unrun, for no reason"));
    }

    fn has_finished(&self, task: TaskId) -> bool {
        let record = &self.tasks[task];
        let repeats = record.period().is_some() && !self.program.tasks[task].panics;
        record.runs == if repeats { REPEATS } else { 1 }
    }

    fn may_go_unrun(&self, task: TaskId) -> bool {
        use Policy::{Custom, Discard, DiscardOldest};
        let record = &self.tasks[task];
        let by_its_kind = match record.offer.unwrap() {
            Offer::Door(Door::Repeat(_)) => self.may_be_shut_down,
            Offer::Door(Door::Schedule(_)) => {
                let cancels =
                    self.settings.iter().any(|settings| settings.cancel_timers_on_shutdown);
                let is_past_the_limit =
                    self.may_stop_from.is_some_and(|at| at <= record.due + self.slack);
                (self.may_be_shut_down && cancels) || is_past_the_limit
            }
            Offer::Door(_) => self.has_had(|policy| matches!(policy, Discard | Custom)),
            Offer::Run => {
                record.accepted.is_none() && (self.may_be_shut_down || self.may_lack_threads)
            }
            Offer::SubmitAsync | Offer::Scoped | Offer::Lazy { .. } => false,
        };
        let may_be_displaced =
            record.opener.is_none() && self.has_had(|policy| policy == DiscardOldest);
        by_its_kind || may_be_displaced || record.is_refused || self.may_be_interrupted(task)
    }

    /// A handle, future or iterator has given the task's result.
    pub fn resolves(&mut self, task: TaskId, result: &Result<(), JoinError>) {
        self.note(format_args!("resolved {task}: {result:?}"));
        let (record, panics) = (&self.tasks[task], self.program.tasks[task].panics);
        let has_finished = self.has_finished(task);
        let is_true = match result {
            Ok(()) => has_finished && !panics,
            Err(error) if error.is_panic() => has_finished && panics,
            Err(error) if error.is_deadlock() => false,
            Err(_) if has_finished && record.period().is_none() && !self.is_over => false,
            Err(error) if error.is_expired() => self.may_have_expired(task),
            Err(_) => record.offer.is_none() || self.may_go_unrun(task),
        };
        // A job that a shutdown returned is its caller's to drop.
        let is_gone =
            record.dropped_at.is_some() || record.offer.is_none() || self.may_stop_from.is_some();
        self.require(is_true, format_args!("task {task} wrongly reads as {result:?}"));
        self.require(is_gone, format_args!("task {task} has a result, and still its captures"));
    }

    /// While the pool can run its tasks, a join on the test's thread ends as soon as its task does.
    pub fn has_joined(&mut self, task: TaskId, began: Duration, result: &Result<(), JoinError>) {
        if result.as_ref().is_err_and(JoinError::is_deadlock) && self.is_in_own_lane(task) {
            return self.note(format_args!("deadlock on {task}"));
        }
        self.resolves(task, result);
        let may_have_to_help = self.may_stop_from.is_some() || self.may_lack_threads;
        let runs_nothing =
            self.is_test_thread() && self.tasks[task].opener.is_none() && !may_have_to_help;
        let is_late = self.tasks[task].dropped_at.is_some_and(|end| self.now > end.max(began));
        self.require(!(runs_nothing && is_late), format_args!("the join of task {task} was late"));
    }

    fn is_in_own_lane(&mut self, task: TaskId) -> bool {
        let Actor::Task(caller) = self.frame().actor else { return false };
        let [own, its] = [caller, task].map(|task| self.program.tasks[task].route.lane);
        own.is_some() && own == its
    }

    /// A scope that joined none of `tasks` has returned with no panic.
    pub fn has_returned(&mut self, tasks: &[TaskId]) {
        for &task in tasks {
            let is_hidden = if self.has_finished(task) {
                self.program.tasks[task].panics
            } else {
                !self.may_be_cancelled_by_now(task)
            };
            self.require(!is_hidden, format_args!("a scope hid that task {task} failed"));
        }
    }

    /// A call has panicked, which only the failure of one of `tasks` explains.
    pub fn has_unwound(&mut self, tasks: &[TaskId]) {
        let has_failed = |&task: &TaskId| match self.tasks[task].runs {
            0 => self.may_have_expired(task),
            _ => self.program.tasks[task].panics,
        };
        let holds = tasks.iter().any(has_failed) || self.tasks[tasks[0]].abandoned_at.is_some();
        self.require(holds, format_args!("the call for tasks {tasks:?} panicked"));
    }

    /// The tasks that a `wait_idle` must wait for, on the pool or on a lane.
    pub fn in_hand(&self, lane: Option<LaneId>) -> Vec<TaskId> {
        let counts = |&task: &TaskId| {
            let record = &self.tasks[task];
            let is_included = match lane {
                Some(lane) => self.program.lanes_of(task).any(|own| own == lane),
                None => !record.is_timer(),
            };
            let is_left_to_the_test = record.opener == Some(Actor::Test);
            is_included
                && record.accepted.is_some()
                && record.period().is_none()
                && !is_left_to_the_test
        };
        (0..self.tasks.len()).filter(counts).collect()
    }

    pub fn check_ended(&mut self, tasks: &[TaskId]) {
        for &task in tasks {
            let holds = self.tasks[task].offer.is_none() || self.tasks[task].dropped_at.is_some();
            self.require(holds, format_args!("task {task} outlived a wait for it"));
        }
    }
}
