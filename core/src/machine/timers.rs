//! Timers: they wait by due time, then join the queue like any task.
//!
//! The idle worker that would be last to get a task watches the clock, so the watch changes hands
//! only when no other worker is idle.

use super::{Machine, Phase, Platform, Timer, Timers};
use crate::{
    hold::Hold,
    lock::Key,
    parcel::Parcel,
    port::WorkerId,
    queue::Item,
    storage::Storage,
    task::{Place, TaskRef, TimerSlot},
    time::{Instant, Tally},
    work::Again,
};

impl<S: Storage, K: Platform> Machine<S, K> {
    /// `None` in a pool with no timer slots, which must not touch `self.timers`.
    #[inline]
    pub(super) fn timers(&self) -> Option<&Timers<S>> {
        (S::LIMITS.timers > 0).then(|| &*self.timers)
    }

    /// Whether there is anything for [`fire_timers`](Self::fire_timers) or
    /// [`tend_timers`](Self::tend_timers) to do.
    #[inline]
    pub(crate) fn has_timers(&self) -> bool {
        self.timers().is_some_and(|timers| timers.held > 0 || timers.watcher.is_some())
    }

    /// Begins every hold, so that each decision sees the due timers in the queue.
    #[inline(never)]
    pub(crate) fn fire_timers(&mut self, hold: &mut Hold<'_, K>) {
        if self.timers.pending.len() == 0 || !self.ctl.is_running() {
            return;
        }
        let now = hold.now();
        while let Some((ticket, due)) = self.first_timer().filter(|&(_, due)| due <= now) {
            let Timer { mut parcel, priority } = self.timers.pending.remove(ticket);
            parcel.stamp = S::Tally::of(due.as_nanos());
            match self.crew.newest_idle() {
                Some(id) => self.hand(id, parcel, hold),
                None => self.backlog.push_timer(parcel, priority, hold.key),
            }
        }
    }

    /// Ends every hold: sees that a worker watches the clock, and only while it must.
    #[inline(never)]
    pub(crate) fn tend_timers(&mut self, hold: &mut Hold<'_, K>) {
        hold.has_chores |= self.timers_want_worker();
        let watcher = self.timers.watcher.take();
        match (self.crew.oldest_idle(), self.first_timer()) {
            (Some(id), Some((_, due))) => {
                self.timers.watcher = Some(id);
                if watcher != Some(id) || due < self.timers.watched {
                    self.timers.watched = due;
                    self.wake(id, hold);
                }
            }
            // It goes back to its keep-alive.
            _ => {
                if let Some(id) = watcher.filter(|&id| self.crew[id].phase == Phase::Idle) {
                    self.wake(id, hold);
                }
            }
        }
    }

    /// Schedules the next run of a periodic task. Gives false if it is to end instead.
    pub(crate) fn rearm(
        &mut self,
        parcel: &mut Parcel<S>,
        again: Again,
        hold: &mut Hold<'_, K>,
    ) -> bool {
        let Some(task) =
            parcel.task().filter(|task| self.ctl.is_running() && !task.signal.is_raised())
        else {
            return false;
        };
        self.timers.missed_runs = self.timers.missed_runs.saturating_add(again.missed);
        // A worker that joins it needs the new due time.
        hold.call_all(&task.signal.waiters);
        self.insert_timer(parcel.take(), again.due, again.priority, hold.key);
        true
    }

    /// When a task is due, if it is a pending timer.
    pub(crate) fn due_time(&self, task: TaskRef<'_>, key: Key<'_>) -> Option<Instant> {
        let ticket = self.timer_ticket(task, key)?;
        self.timers.pending.key(ticket).map(Instant::from_nanos)
    }

    /// When a worker that joins `task` must look again. A closed pool fires no more timers.
    pub(crate) fn joiner_deadline(&self, task: TaskRef<'_>, key: Key<'_>) -> Option<Instant> {
        self.due_time(task, key).filter(|_| self.ctl.is_running())?.as_deadline()
    }

    /// Takes out any pending timer, for a pool that has shut down.
    pub(crate) fn take_timer(&mut self) -> Option<Parcel<S>> {
        let (ticket, _) = self.first_timer()?;
        Some(self.timers.pending.remove(ticket).parcel)
    }

    #[inline]
    pub(crate) fn free_timer_slot(&mut self, task: TaskRef<'_>, hold: &mut Hold<'_, K>) {
        if self.has_timers()
            && task.timer_slot.replace(TimerSlot::None, hold.key) != TimerSlot::None
        {
            self.timers.held -= 1;
            self.note_departure(hold);
        }
    }

    /// A timer that runs once gives up its slot as it starts, so that it can schedule its successor.
    #[inline]
    pub(super) fn free_one_shot_slot(&mut self, parcel: &Parcel<S>, hold: &mut Hold<'_, K>) {
        if self.has_timers()
            && let Some(task) =
                parcel.task().filter(|task| task.timer_slot.get(hold.key) == TimerSlot::Once)
        {
            self.free_timer_slot(task, hold);
        }
    }

    pub(super) fn add_timer(
        &mut self,
        parcel: Parcel<S>,
        due: Instant,
        slot: TimerSlot,
        priority: i32,
        hold: &mut Hold<'_, K>,
    ) {
        if let Some(task) = parcel.task() {
            task.timer_slot.set(slot, hold.key);
        }
        self.timers.held += 1;
        self.insert_timer(parcel, due, priority, hold.key);
    }

    pub(super) fn withdraw_timer(&mut self, task: TaskRef<'_>, key: Key<'_>) -> Option<Parcel<S>> {
        let ticket = self.timer_ticket(task, key)?;
        Some(self.timers.pending.remove(ticket).parcel)
    }

    /// If this idle worker is the one to watch the clock, when it must wake.
    pub(super) fn watch(&mut self, id: WorkerId) -> Option<Instant> {
        let (_, due) = self.first_timer().filter(|_| self.crew.oldest_idle() == Some(id))?;
        (self.timers.watcher, self.timers.watched) = (Some(id), due);
        Some(due)
    }

    /// Whether a timer lacks a free worker, though a new task would start one.
    pub(super) fn timers_want_worker(&self) -> bool {
        (self.first_timer().is_some() || self.backlog.due_timers() > 0)
            && self.ctl.is_running()
            && self.crew.newest_idle().is_none()
            && self.starting() == 0
            && self.wants_worker()
    }

    fn first_timer(&self) -> Option<(usize, Instant)> {
        let (ticket, due) = self.timers()?.pending.first()?;
        Some((ticket, Instant::from_nanos(due)))
    }

    fn insert_timer(&mut self, parcel: Parcel<S>, due: Instant, priority: i32, key: Key<'_>) {
        let (ticket, timer) =
            self.timers.pending.insert(due.as_nanos(), Timer { parcel, priority });
        if let Some(task) = timer.parcel.task() {
            task.place.set(Place::Timers(ticket), key);
        }
    }

    fn timer_ticket(&self, task: TaskRef<'_>, key: Key<'_>) -> Option<usize> {
        let Place::Timers(ticket) = task.place.get(key) else {
            return None;
        };
        (self.timers()?.pending.get(ticket)?.parcel.task() == Some(task)).then_some(ticket)
    }
}
