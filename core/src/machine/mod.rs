//! The state machine: every decision of the pool, made under its one lock.
//!
//! It never blocks and runs no user code. It wakes threads through the [`Hold`], and returns all
//! else for its caller to do once the lock is free. Between holds:
//!
//! 1. If a worker is idle, the queue is empty (until the pool stops).
//! 2. If a task is queued or a timer is pending, a worker is live: its start cannot fail any more.
//! 3. If a timer is pending and a worker is idle, one idle worker will wake by the time it is due.
//!
//! This file holds the data and the steps that all others share. Each file beside it adds the
//! transitions of one subject.

mod admit;
mod backlog;
mod cancel;
mod chores;
mod crew;
mod lifecycle;
mod report;
#[cfg(all(test, feature = "std", not(loom)))]
mod search;
mod timers;
mod work;

pub(crate) use self::{
    admit::{Request, Route, Verdict, WhenFull},
    cancel::Withdrawal,
    chores::Chore,
    work::Next,
};
use self::{
    backlog::Backlog,
    crew::{Crew, Phase},
};
use crate::{
    config::Settings,
    ctl::{Ctl, State},
    hold::Hold,
    parcel::Parcel,
    port::{Parker, ThreadSpawner, WorkerId},
    queue::Ranked,
    storage::{Empty, Storage},
    time::{Instant, Tally},
};

/// What the machine needs of a port.
pub(crate) trait Platform: Parker + ThreadSpawner {}

impl<K: Parker + ThreadSpawner> Platform for K {}

/// The fields that every task writes come first, to share a cache line with the lock.
#[repr(C)]
pub(crate) struct Machine<S: Storage, K: Parker> {
    ctl: Ctl,
    completed: u64,
    crew: Crew<S, K::Thread>,
    backlog: Backlog<S>,
    /// Workers in `Phase::Starting`, which the ctl word counts.
    starting: usize,
    /// Workers in `Phase::Leaving`, which it does not.
    leaving: usize,
    largest: usize,
    /// From the settings, as admission reads them.
    capacity: usize,
    size_before_queueing: usize,
    settings: Settings,
    timers: S::IfTimers<Timers<S>>,
    rejected: u64,
    panicked: u64,
    waited: S::Tally,
    ran: S::Tally,
}

struct Timers<S: Storage> {
    /// Slots in use, by timers that are pending, due, or periodic and running.
    held: usize,
    /// By due time.
    pending: Ranked<Timer<S>, S::Timers>,
    /// The idle worker that was told to wake for the first timer, and the time that it was told.
    watcher: Option<WorkerId>,
    watched: Instant,
    missed_runs: u64,
}

impl<S: Storage> Empty for Timers<S> {
    const EMPTY: Self = Self {
        held: 0,
        pending: Ranked::EMPTY,
        watcher: None,
        watched: Instant::from_nanos(0),
        missed_runs: 0,
    };
}

struct Timer<S: Storage> {
    parcel: Parcel<S>,
    priority: i32,
}

impl<S: Storage> crate::queue::Item for Timer<S> {
    const HOLE: Self = Self { parcel: Parcel::HOLE, priority: 0 };

    fn is_hole(&self) -> bool {
        self.parcel.is_hole()
    }
}

/// A counted worker, from [`Machine::add_worker`].
enum NewWorker {
    /// Its thread exists. It needs a task or a place on the idle stack, in this hold.
    Ready(WorkerId),
    /// Its thread must be spawned, and the outcome reported.
    ToSpawn(WorkerId),
}

impl<S: Storage, K: Platform> Machine<S, K> {
    pub(crate) const NEW: Self = Self {
        ctl: Ctl::new(State::Running, 0),
        completed: 0,
        backlog: Backlog::EMPTY,
        crew: Crew::EMPTY,
        starting: 0,
        leaving: 0,
        largest: 0,
        capacity: 0,
        size_before_queueing: 0,
        settings: Settings::UNSET,
        timers: Empty::EMPTY,
        rejected: 0,
        panicked: 0,
        waited: S::Tally::ZERO,
        ran: S::Tally::ZERO,
    };

    #[inline]
    pub(crate) fn state(&self) -> State {
        self.ctl.state()
    }

    #[inline]
    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    #[inline]
    pub(crate) fn is_idle(&self) -> bool {
        self.crew.busy() == 0 && self.backlog.len() == 0
    }

    #[inline]
    pub(crate) fn is_half_empty(&self) -> bool {
        self.backlog.load() <= self.capacity / 2
    }

    #[inline]
    pub(crate) fn count_panic(&mut self) {
        self.panicked += 1;
    }

    #[inline]
    fn starting(&self) -> usize {
        if K::RESIDENT { 0 } else { self.starting }
    }

    #[inline]
    fn live(&self) -> usize {
        self.ctl.count() - self.starting()
    }

    #[inline]
    fn has_room(&self) -> bool {
        self.backlog.has_room(self.capacity)
    }

    #[inline]
    fn is_timing(&self) -> bool {
        S::Tally::IS_KEPT && self.settings.timing
    }

    /// Step one of admission, and `grow_first`.
    #[inline]
    fn grows_before_placing(&self) -> bool {
        let count = self.ctl.count();
        count < self.size_before_queueing
            && (count < self.settings.core_size || self.crew.newest_idle().is_none())
    }

    /// Whether a new task would start a worker.
    fn wants_worker(&self) -> bool {
        let has_no_place = self.crew.newest_idle().is_none() && !self.has_room();
        self.grows_before_placing() || (has_no_place && self.ctl.count() < self.settings.max_size)
    }

    fn set_ctl(&mut self, state: State, count: usize, hold: &Hold<'_, K>) {
        self.ctl = Ctl::new(state, count);
        hold.publish(self.ctl);
    }

    /// Counts a worker before it starts, or two submitters could both see room for one more.
    fn add_worker(&mut self, hold: &Hold<'_, K>) -> NewWorker {
        let id = self.crew.free_slot();
        self.set_ctl(self.state(), self.ctl.count() + 1, hold);
        if self.crew[id].phase == Phase::Leaving {
            self.leaving -= 1;
        } else if !K::RESIDENT {
            self.crew.set_phase(id, Phase::Starting);
            self.starting += 1;
            return NewWorker::ToSpawn(id);
        }
        self.largest = self.largest.max(self.live());
        NewWorker::Ready(id)
    }

    /// Records how a spawn went. A worker that started needs a task or the idle stack, in this hold.
    fn end_spawn(&mut self, id: WorkerId, started: bool, hold: &mut Hold<'_, K>) {
        self.starting -= 1;
        if started {
            self.largest = self.largest.max(self.live());
            // An idle worker that was kept as the last live one is surplus now.
            if let Some(kept) = self.crew.newest_idle().filter(|_| self.is_above_max()) {
                self.wake(kept, hold);
            }
        } else {
            self.crew.vacate(id);
            self.set_ctl(self.state(), self.ctl.count() - 1, hold);
            self.note_departure(hold);
        }
        self.offer_room(usize::MAX, hold);
    }

    /// Gives a worker with no task the next queued one, or puts it on the idle stack.
    fn employ(&mut self, id: WorkerId, hold: &mut Hold<'_, K>) {
        let may_take = !self.ctl.has_reached(State::Stop);
        let mut parcel = Parcel::hole();
        if may_take && self.backlog.pop(&mut parcel, hold.key) {
            self.hand(id, parcel, hold);
        } else {
            self.crew.set_phase(id, Phase::Idle);
            self.wake(id, hold);
        }
        self.note_room(hold);
    }

    fn hand(&mut self, id: WorkerId, parcel: Parcel<S>, hold: &mut Hold<'_, K>) {
        self.crew.set_phase(id, Phase::Busy);
        self.crew[id].deliver(id, parcel, hold);
    }

    fn wake(&self, id: WorkerId, hold: &mut Hold<'_, K>) {
        self.crew[id].wake(hold);
    }

    /// Wakes as many waiting submitters as there are new places.
    #[inline(always)]
    fn offer_room(&self, places: usize, hold: &mut Hold<'_, K>) {
        let (board, key) = (hold.board(), hold.key);
        hold.call(&board.room, places);
        if !K::DOZE.is_zero() && !board.dozers.is_empty(key) {
            // One is enough to refill the queue. The others' dozes end by themselves.
            if places > 1 || (self.is_half_empty() && !board.is_dozer_called.replace(true, key)) {
                hold.call(&board.dozers, places);
            }
        }
        if S::LIMITS.results > 0 {
            hold.call_room_futures(places);
        }
    }

    /// A task has left the queue, or a worker has become free.
    #[inline]
    fn note_room(&self, hold: &mut Hold<'_, K>) {
        self.offer_room(1, hold);
        if !hold.board().idle.is_empty(hold.key) && self.is_idle() {
            hold.call_all(&hold.board().idle);
        }
    }

    /// Something that termination waits for has gone.
    fn note_departure(&self, hold: &mut Hold<'_, K>) {
        hold.has_chores |= !self.ctl.is_running();
    }
}
