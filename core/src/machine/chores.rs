//! Work that a hold can leave behind because it may run user code.
//!
//! Chores are read off the state, so it does not matter which thread finds one.

use core::task::Waker;

use super::{Machine, NewWorker, Platform};
use crate::{ctl::State, hold::Hold, port::WorkerId, storage::Storage};

pub(crate) enum Chore {
    Wake(Waker),
    /// Spawn this worker's thread, then call [`Machine::spare_spawned`].
    Spawn(WorkerId),
    /// Run the terminated hook, then call [`Machine::terminate`].
    Terminate,
}

impl<S: Storage, K: Platform> Machine<S, K> {
    pub(crate) fn next_chore(&mut self, may_spawn: bool, hold: &mut Hold<'_, K>) -> Option<Chore> {
        if S::LIMITS.results > 0
            && let Some(waker) = self.next_waker(hold)
        {
            return Some(Chore::Wake(waker));
        }
        while may_spawn && self.has_timers() && self.timers_want_worker() {
            if let Some(id) = self.add_spare(hold) {
                return Some(Chore::Spawn(id));
            }
        }
        let is_empty = self.ctl.count() == 0 && self.leaving == 0 && self.backlog.len() == 0;
        let is_closing = matches!(self.state(), State::Shutdown | State::Stop);
        if is_closing && is_empty && self.timers().is_none_or(|timers| timers.held == 0) {
            self.set_ctl(State::Tidying, 0, hold);
            return Some(Chore::Terminate);
        }
        None
    }

    /// Whether a worker with no task of its own may start, to fill the core.
    pub(crate) fn lacks_core_worker(&self, only_for_queued_tasks: bool) -> bool {
        let has_work = self.backlog.len() > 0;
        let is_open = match self.state() {
            State::Running => has_work || !only_for_queued_tasks,
            State::Shutdown => has_work,
            _ => false,
        };
        is_open && self.ctl.count() < self.settings.core_size
    }

    /// Starts a worker with no first task. Returns it if its thread must be spawned.
    pub(crate) fn add_spare(&mut self, hold: &mut Hold<'_, K>) -> Option<WorkerId> {
        match self.add_worker(hold) {
            NewWorker::ToSpawn(id) => return Some(id),
            NewWorker::Ready(id) => self.employ(id, hold),
        }
        None
    }

    pub(crate) fn spare_spawned(&mut self, id: WorkerId, started: bool, hold: &mut Hold<'_, K>) {
        self.end_spawn(id, started, hold);
        if started {
            self.employ(id, hold);
        }
    }

    fn next_waker(&self, hold: &Hold<'_, K>) -> Option<Waker> {
        let (board, key) = (hold.board(), hold.key);
        if let Some(owed) = board.owed_to_futures.replace(0, key).checked_sub(1)
            && let Some(waker) = board.room_futures.call(key)
        {
            board.owed_to_futures.set(owed, key);
            return Some(waker);
        }
        let has_ended = self.ctl.has_reached(State::Terminated);
        has_ended.then(|| board.termination_futures.call(key)).flatten()
    }
}
