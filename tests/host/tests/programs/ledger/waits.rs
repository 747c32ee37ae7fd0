//! A thread that waits runs only what it waits for.

use super::{Actor, Ledger};
use crate::program::*;

impl Ledger {
    pub(super) fn check_thread_may_run(&mut self, actor: Actor) {
        let Some(outer) = self.stack().last().map(|frame| frame.actor) else { return };
        let holds = self.needs_of(outer).contains(&actor);
        self.require(holds, format_args!("{outer:?} ran {actor:?}, which it does not wait for"));
    }

    /// All that must end before `waiter` can, however indirectly.
    fn needs_of(&self, waiter: Actor) -> Vec<Actor> {
        let mut needs = self.direct_needs_of(waiter);
        let mut next = 0;
        while let Some(&need) = needs.get(next) {
            for further in self.direct_needs_of(need) {
                if !needs.contains(&further) {
                    needs.push(further);
                }
            }
            next += 1;
        }
        needs
    }

    fn direct_needs_of(&self, actor: Actor) -> Vec<Actor> {
        let is_needed = |&other: &TaskId| {
            let is_ahead = matches!(actor, Actor::Task(task) if self.may_be_ahead(other, task));
            self.tasks[other].opener == Some(actor) || is_ahead
        };
        let mut needs = Vec::from_iter((0..self.tasks.len()).filter(is_needed).map(Actor::Task));
        for frame in self.stacks.values().flatten().filter(|frame| frame.actor == actor) {
            needs.extend(&frame.awaited);
            needs.extend(frame.submitting.map(Actor::Task));
        }
        needs
    }

    /// Whether `task` may have to wait for `other`, in a lane of one.
    fn may_be_ahead(&self, other: TaskId, task: TaskId) -> bool {
        let is_shared = |&lane: &LaneId| self.program.lanes_of(other).any(|own| own == lane);
        let is_narrow = |lane: LaneId| {
            self.lanes[lane].has_been_one
                || (self.lanes[lane].current == 0 && self.may_be_shut_down)
        };
        let has_yet_to_run = self.tasks[task].offer.is_some() && !self.tasks[task].is_running;
        has_yet_to_run && self.program.lanes_of(task).filter(is_shared).any(is_narrow)
    }
}
