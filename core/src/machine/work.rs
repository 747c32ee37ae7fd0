//! A worker's life: arriving, taking tasks, resting and retiring.

use super::{Machine, Phase, Platform};
use crate::{
    ctl::State,
    hold::Hold,
    parcel::Parcel,
    port::WorkerId,
    queue::Item,
    storage::Storage,
    time::{Instant, Tally},
};

/// What a worker is to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
pub(crate) enum Next {
    /// Run the task that is now in its hand, then call [`Machine::next`].
    Run,
    /// Sleep until woken, then call [`Machine::look`].
    Sleep,
    /// As `Sleep`, with a deadline.
    SleepUntil(Instant),
    /// Call `look` at once. The chores of this hold run user code, which may use up a wake-up.
    LookAgain,
    /// Run the stop hook, then call [`Machine::depart`].
    Retire,
}

impl<S: Storage, K: Platform> Machine<S, K> {
    /// Records how to wake a slot's thread, and says whether the slot has a live worker yet.
    pub(crate) fn arrive(&mut self, id: WorkerId, thread: &mut Option<K::Thread>) -> bool {
        const {
            assert!(
                !K::RESIDENT || S::LIMITS.workers < usize::MAX,
                "resident workers need fixed storage: name it with `capacities!`"
            );
        }
        // Resident threads come in any order, before the pool needs them.
        while K::RESIDENT && self.crew.all().len() < S::LIMITS.workers {
            self.crew.add_slot();
        }
        let worker = &mut self.crew[id];
        if worker.thread.is_none() {
            worker.thread = thread.take();
        }
        matches!(worker.phase, Phase::Idle | Phase::Busy)
    }

    /// Counts the end of a task that a worker ran.
    #[inline]
    pub(crate) fn count_completed(&mut self, panicked: bool) {
        self.completed += 1;
        if panicked {
            self.count_panic();
        }
    }

    /// For a worker that has ended a task.
    #[inline(always)]
    pub(crate) fn next(
        &mut self,
        id: WorkerId,
        hand: &mut Parcel<S>,
        hold: &mut Hold<'_, K>,
    ) -> Next {
        if self.is_timing() {
            let spent = hold.now().as_nanos().saturating_sub(self.crew[id].busy_since.get());
            self.ran = S::Tally::of(self.ran.get().saturating_add(spent));
        }
        if (self.ctl.is_running_within(self.settings.max_size) || self.may_take_more())
            && self.backlog.pop(hand, hold.key)
        {
            self.offer_room(1, hold);
            return self.begin(id, hand, hold);
        }
        self.crew.push_idle(id);
        self.note_room(hold);
        self.rest(id, hold)
    }

    /// For a worker that has just started or woken, for whatever reason.
    #[inline]
    pub(crate) fn look(
        &mut self,
        id: WorkerId,
        hand: &mut Parcel<S>,
        hold: &mut Hold<'_, K>,
    ) -> Next {
        let mailbox = &mut self.crew[id].mailbox;
        if mailbox.is_hole() {
            return self.rest(id, hold);
        }
        *hand = mailbox.take();
        self.begin(id, hand, hold)
    }

    /// Frees a retired worker's slot, unless the pool has put the worker back to work meanwhile.
    /// Gives back the thread that is no longer the pool's.
    pub(crate) fn depart(&mut self, id: WorkerId, hold: &mut Hold<'_, K>) -> Option<K::Thread> {
        if self.crew[id].phase != Phase::Leaving {
            return None;
        }
        self.leaving -= 1;
        self.crew.vacate(id);
        self.note_departure(hold);
        if K::RESIDENT { None } else { self.crew[id].thread.take() }
    }

    #[inline(always)]
    fn begin(&mut self, id: WorkerId, parcel: &Parcel<S>, hold: &mut Hold<'_, K>) -> Next {
        let now = self.note_start(parcel, hold);
        if self.is_timing() {
            self.crew[id].busy_since = now;
        }
        Next::Run
    }

    /// A task is about to run on a worker. Returns the time, if the pool has timing on.
    #[inline(always)]
    pub(super) fn note_start(&mut self, parcel: &Parcel<S>, hold: &mut Hold<'_, K>) -> S::Tally {
        self.free_one_shot_slot(parcel, hold);
        if !self.is_timing() {
            return S::Tally::ZERO;
        }
        let now = hold.now().as_nanos();
        let waited = now.saturating_sub(parcel.stamp.get());
        self.waited = S::Tally::of(self.waited.get().saturating_add(waited));
        S::Tally::of(now)
    }

    /// The last live worker is never surplus: the others' starts may fail, and strand the queue.
    pub(super) fn is_above_max(&self) -> bool {
        self.ctl.count() > self.settings.max_size && self.live() > 1
    }

    #[inline(never)]
    fn may_take_more(&self) -> bool {
        !self.ctl.has_reached(State::Stop) && !self.is_above_max()
    }

    /// For a worker on the idle stack.
    #[inline]
    fn rest(&mut self, id: WorkerId, hold: &mut Hold<'_, K>) -> Next {
        let is_needed = self.ctl.is_running_within(self.settings.core_size)
            && !self.settings.allow_core_timeout
            && !self.has_timers();
        if is_needed && !hold.has_chores {
            return Next::Sleep;
        }
        hold.aside(|hold| self.rest_uncommon(id, hold))
    }

    #[inline(never)]
    fn rest_uncommon(&mut self, id: WorkerId, hold: &mut Hold<'_, K>) -> Next {
        let next = self.rest_or_retire(id, hold);
        if hold.has_chores && next != Next::Retire { Next::LookAgain } else { next }
    }

    fn rest_or_retire(&mut self, id: WorkerId, hold: &mut Hold<'_, K>) -> Next {
        if !self.ctl.is_running() || self.is_above_max() {
            return self.retire(id, hold);
        }
        let deadline = if let Some(due) = self.watch(id) {
            due
        } else if self.settings.allow_core_timeout || self.ctl.count() > self.settings.core_size {
            let now = hold.now();
            let worker = &mut self.crew[id];
            worker.idle_since = worker.idle_since.min(now);
            let expiry = hold.after(worker.idle_since, self.settings.keep_alive);
            if now >= expiry {
                return self.retire(id, hold);
            }
            expiry
        } else {
            return Next::Sleep;
        };
        deadline.as_deadline().map_or(Next::Sleep, Next::SleepUntil)
    }

    #[inline(never)]
    fn retire(&mut self, id: WorkerId, hold: &mut Hold<'_, K>) -> Next {
        self.crew.set_phase(id, Phase::Leaving);
        self.leaving += 1;
        self.set_ctl(self.state(), self.ctl.count() - 1, hold);
        Next::Retire
    }
}
