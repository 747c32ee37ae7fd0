//! Work that a hold can leave behind because it may run user code.
//!
//! It is read off the state, so it does not matter which thread finds it.

use core::task::Waker;

use super::{Machine, NewWorker};
use crate::{
    ctl::State,
    port::{Platform, WorkerId},
    raw::{lock::Guard, wait::WaitQueue},
    usage,
};

pub(crate) enum Deferred {
    Wake(Waker),
    /// Spawn this worker's thread, then call [`Machine::spare_spawned`].
    Spawn(WorkerId),
    /// A worker was started with no spawn. Ask again: one hold starts only one.
    Again,
    /// Run the terminated hook, then call [`Machine::terminate`].
    Terminate,
}

/// One thread's run through the deferred actions.
pub(crate) struct Pass {
    /// Futures that are notified after it began are for whoever notified them, so it ends.
    wakers_left: Option<usize>,
    /// One failure ends the tries. The next task or timer brings another.
    pub(crate) may_spawn: bool,
}

impl Pass {
    pub(crate) const NEW: Self = Self { wakers_left: None, may_spawn: true };
}

impl<K: Platform> Machine<K> {
    #[inline]
    pub(crate) fn has_deferred(&self) -> bool {
        self.has_deferred && usage::may_defer()
    }

    /// Says whether there is any. The caller must then run through them all.
    #[inline]
    pub(crate) fn take_deferred(&mut self) -> bool {
        self.has_deferred() && core::mem::take(&mut self.has_deferred)
    }

    pub(crate) fn next_deferred(
        &mut self,
        pass: &mut Pass,
        guard: &mut Guard<'_, K>,
    ) -> Option<Deferred> {
        if core::mem::take(&mut self.has_deferred) {
            pass.wakers_left = None;
        }
        let wakers_left = pass.wakers_left.get_or_insert_with(|| guard.notified_futures());
        if *wakers_left > 0
            && usage::FUTURES.is_used()
            && let Some(waker) = guard.next_waker()
        {
            *wakers_left -= 1;
            return Some(Deferred::Wake(waker));
        }
        let may_spawn =
            K::RESIDENT || (pass.may_spawn && guard.count_role(WaitQueue::SPAWNING, true) == 0);
        if may_spawn && (self.backlog_wants_worker() || self.timers_want_worker()) {
            self.spares_wanted = self.spares_wanted.saturating_sub(1);
            return Some(self.add_spare(guard).map_or(Deferred::Again, Deferred::Spawn));
        }
        self.spares_wanted = 0;
        self.is_ready_to_terminate().then(|| {
            self.set_state(State::Tidying, guard);
            Deferred::Terminate
        })
    }

    fn backlog_wants_worker(&self) -> bool {
        self.spares_wanted > 0
            && usage::CHANGES.is_used()
            && self.queue.len() > self.starting()
            && !self.is_stopped()
            && self.ctl.count() < self.size_before_queueing
    }

    /// Whether a worker with no job of its own may start, to fill the core.
    pub(crate) fn lacks_core_worker(&self, guard: &Guard<'_, K>) -> bool {
        let is_open =
            self.ctl.is_running() || (self.state() == State::Shutdown && self.queue.len() > 0);
        is_open
            && self.ctl.count() < self.settings.core_size
            && guard.count_role(WaitQueue::SPAWNING, true) == 0
    }

    /// Starts a worker with no first job. Returns it if its thread must be spawned.
    pub(crate) fn add_spare(&mut self, guard: &mut Guard<'_, K>) -> Option<WorkerId> {
        match self.add_worker() {
            NewWorker::ToSpawn(id) => return Some(id),
            NewWorker::Ready(id) => self.employ(id, guard),
        }
        None
    }

    pub(crate) fn spare_spawned(
        &mut self,
        id: WorkerId,
        has_started: bool,
        guard: &mut Guard<'_, K>,
    ) {
        self.end_spawn(id, has_started, guard);
        if has_started {
            self.employ(id, guard);
        }
    }
}
