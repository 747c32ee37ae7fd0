//! Starting, changing and ending the pool.

use super::{Machine, Phase, Platform};
use crate::{
    config::{ConfigError, Queue, Settings},
    ctl::State,
    hold::Hold,
    parcel::Parcel,
    storage::Storage,
    time::Instant,
};

impl<S: Storage, K: Platform> Machine<S, K> {
    pub(crate) fn start(&mut self, settings: Settings) -> Result<(), ConfigError> {
        if self.settings.are_set() {
            return Err(ConfigError::AlreadyStarted);
        }
        self.backlog.order_by_priority(matches!(settings.queue, Queue::Priority(_)));
        self.store(settings);
        Ok(())
    }

    /// Applies checked settings. Returns how many workers to start for the tasks already queued.
    pub(crate) fn reconfigure(&mut self, settings: Settings, hold: &mut Hold<'_, K>) -> usize {
        let old = self.settings;
        self.store(settings);
        let restarts_clocks = settings.core_size < old.core_size
            || (settings.allow_core_timeout && !old.allow_core_timeout);
        for worker in self.crew.all().iter_mut().filter(|worker| worker.phase == Phase::Idle) {
            if restarts_clocks {
                worker.idle_since = Instant::NEVER;
            }
            worker.wake(hold);
        }
        self.offer_room(usize::MAX, hold);
        settings.core_size.saturating_sub(old.core_size).min(self.backlog.len())
    }

    /// Moves to `Shutdown` or `Stop`, and says whether that was a change. The caller then does the
    /// chores, and takes out the timers and after `Stop` the queue.
    pub(crate) fn close(&mut self, state: State, hold: &mut Hold<'_, K>) -> bool {
        if self.ctl.has_reached(state) {
            return false;
        }
        self.set_ctl(state, self.ctl.count(), hold);
        // Idle workers leave, and a task in `Context::sleep` sees its interrupt.
        for thread in self.crew.all().iter().filter_map(|worker| worker.thread.as_ref()) {
            hold.wake(thread);
        }
        self.offer_room(usize::MAX, hold);
        true
    }

    /// Takes the next task out of a stopped pool's queue.
    pub(crate) fn take_unrun(&mut self, hold: &mut Hold<'_, K>) -> Option<Parcel<S>> {
        let mut parcel = Parcel::hole();
        if !self.backlog.pop(&mut parcel, hold.key) {
            return None;
        }
        if let Some(task) = parcel.task() {
            self.free_timer_slot(task, hold);
        }
        self.note_room(hold);
        self.note_departure(hold);
        Some(parcel)
    }

    /// For the caller that has run the terminated hook.
    pub(crate) fn terminate(&mut self, hold: &mut Hold<'_, K>) {
        self.set_ctl(State::Terminated, 0, hold);
        hold.call_all(&hold.board().termination);
    }

    fn store(&mut self, settings: Settings) {
        self.capacity = settings.queue.capacity().unwrap_or(usize::MAX);
        self.size_before_queueing = settings.size_before_queueing();
        self.settings = settings;
    }
}
