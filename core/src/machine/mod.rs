//! The state machine: every decision of the pool, made under its one lock.
//!
//! It never blocks and runs no user code. It wakes threads through the [`Guard`], and returns all
//! else for its caller to do once the lock is free. Between holds:
//!
//! 1. If a worker is idle, no job is queued (until the pool stops).
//! 2. If a job is queued or a timer is pending, a worker is live: its start cannot fail any more.
//! 3. If a timer is pending and a worker is idle, the longest-idle worker will wake by its due time.
//!
//! This file holds the data and the steps that all others share. Each file beside it adds the
//! transitions of one subject. Start with `admit` and `work`.

mod admit;
mod work;

#[cfg_attr(not(feature = "std"), path = "no_buffers.rs")]
mod buffers;
mod cancel;
mod deferred;
mod items;
#[cfg_attr(not(feature = "alloc"), path = "no_lanes.rs")]
mod lanes;
mod lifecycle;
mod pacing;
mod policy;
mod queue;
mod report;
mod room;
mod short_cuts;
mod timers;
mod timing;
mod workers;

#[cfg(all(test, feature = "std"))]
mod search;

#[cfg(feature = "std")]
pub(crate) use self::buffers::Buffers;
#[cfg(feature = "alloc")]
pub(crate) use self::lanes::Lane;
pub use self::workers::Worker;
pub(crate) use self::{
    admit::{Request, Verdict, WhenFull},
    cancel::{Help, Withdrawal},
    deferred::{Deferred, Pass},
    items::{Post, Schedule},
    lifecycle::{Closing, Unrun, UserCode},
    pacing::Pause,
    work::{Fate, Next, Turn},
};
use self::{
    buffers::Buffering,
    lanes::Lanes,
    pacing::Pacing,
    queue::JobQueue,
    room::Room,
    timers::Timers,
    timing::Reading,
    workers::{Phase, Workers},
};
use crate::{
    config::Settings,
    ctl::{Ctl, State},
    meta::Place,
    port::{Platform, WorkerId},
    raw::{job::Job, list::JobList, lock::Guard, memory::Memory},
    storage::Limits,
    time::Instant,
};

/// The fields that every task writes come first, to share cache lines with the lock.
#[repr(C)]
pub(crate) struct Machine<K: Platform> {
    /// Whether this hold left work that may run user code: see [`Machine::next_deferred`].
    has_deferred: bool,
    room: Room,
    ctl: Ctl,
    accepted: u64,
    completed: u64,
    queue: JobQueue,
    pub(crate) memory: Memory,
    workers: Workers<K::Thread>,
    /// From the settings, as admission reads them.
    capacity: usize,
    size_before_queueing: usize,
    timing: bool,
    buffering: Buffering<K>,
    timers: Timers,
    settings: Settings,
    clock: Reading,
    lanes: Lanes,
    pacing: Pacing,
    /// Tasks with a handle that have left the pool unrun, and can still be cancelled.
    returned: JobList,
    /// Workers to start for jobs that are already queued.
    spares_wanted: usize,
    totals: Totals,
    /// When an idle worker is to wake the futures that are left, or zero if none has said.
    futures_due: Instant,
    limits: Option<&'static Limits>,
    /// The size of a pool whose `Config` names none.
    default_size: usize,
    ending: lifecycle::Ending,
    pub(crate) user: UserCode,
}

/// The counters that most tasks leave alone.
struct Totals {
    cancelled: u64,
    expired: u64,
    rejected: u64,
    panicked: u64,
    missed_runs: u64,
    waited_nanos: u64,
    ran_nanos: u64,
}

/// A counted worker, from [`Machine::add_worker`].
enum NewWorker {
    /// Its thread exists. It needs a job or a place on the idle stack, in this hold.
    Ready(WorkerId),
    /// Its thread must be spawned, and the outcome reported.
    ToSpawn(WorkerId),
}

impl<K: Platform> Machine<K> {
    /// All zero bytes, so that a pool's `static` takes no flash.
    pub(crate) const fn new() -> Self {
        Self {
            has_deferred: false,
            room: Room::NEW,
            ctl: Ctl::new(State::Running, 0),
            accepted: 0,
            completed: 0,
            queue: JobQueue::new(),
            memory: Memory::NONE,
            workers: Workers::NEW,
            capacity: 0,
            size_before_queueing: 0,
            buffering: Buffering::NEW,
            timers: Timers::new(),
            settings: Settings::UNSET,
            lanes: Lanes::NEW,
            pacing: Pacing::NEW,
            returned: JobList::new(),
            spares_wanted: 0,
            totals: Totals {
                cancelled: 0,
                expired: 0,
                rejected: 0,
                panicked: 0,
                missed_runs: 0,
                waited_nanos: 0,
                ran_nanos: 0,
            },
            timing: false,
            clock: Reading::NONE,
            futures_due: Instant::ZERO,
            limits: None,
            default_size: 0,
            ending: lifecycle::Ending::NEW,
            user: UserCode::NONE,
        }
    }

    #[inline]
    pub(crate) fn state(&self) -> State {
        self.ctl.state()
    }

    #[inline]
    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn count_panic(&mut self) {
        self.totals.panicked += 1;
    }

    #[inline]
    fn grows(&self) -> bool {
        cfg!(feature = "alloc") && self.limits.is_some_and(Limits::grows)
    }

    #[inline]
    fn is_stopped(&self) -> bool {
        self.ctl.has_reached(State::Stop)
    }

    #[inline]
    fn starting(&self) -> usize {
        if K::RESIDENT { 0 } else { self.workers.starting }
    }

    /// The counted workers whose start cannot fail any more.
    #[inline]
    fn live(&self) -> usize {
        self.ctl.count() - self.starting()
    }

    /// The jobs that count against the capacity.
    #[inline]
    fn load(&self) -> usize {
        self.queue.load() + self.lanes.load()
    }

    #[inline]
    fn has_room(&self) -> bool {
        self.load() < self.capacity
    }

    /// Whether a new task starts a worker first: below core size, or with `grow_first` when none is idle.
    #[inline]
    fn grows_before_placing(&self) -> bool {
        let count = self.ctl.count();
        count < self.size_before_queueing
            && (count < self.settings.core_size || self.workers.newest_idle().is_none())
    }

    /// Whether a new task would start a worker.
    fn wants_worker(&self) -> bool {
        let has_no_place = self.workers.newest_idle().is_none() && !self.has_room();
        self.grows_before_placing() || (has_no_place && self.ctl.count() < self.settings.max_size)
    }

    #[inline]
    fn set_count(&mut self, count: usize) {
        self.ctl = self.ctl.with_count(count);
    }

    /// Counts a worker before it starts, or two submitters could both see room for one more.
    fn add_worker(&mut self) -> NewWorker {
        let id = self.workers.slot_for_new_worker(self.ctl.count(), self.settings.max_size);
        self.set_count(self.ctl.count() + 1);
        if !K::RESIDENT && self.workers[id].phase != Phase::Leaving {
            self.workers.set_phase(id, Phase::Starting);
            return NewWorker::ToSpawn(id);
        }
        self.workers.largest = self.workers.largest.max(self.live());
        NewWorker::Ready(id)
    }

    /// Records how a spawn went. A worker that started needs a job or the idle stack, in this hold.
    fn end_spawn(&mut self, id: WorkerId, has_started: bool, guard: &mut Guard<'_, K>) {
        if has_started {
            self.workers.set_phase(id, Phase::Busy);
            self.workers.largest = self.workers.largest.max(self.live());
            // An idle worker that was kept as the last live one is surplus now.
            if let Some(kept) = self.workers.newest_idle().filter(|_| self.is_above_max()) {
                self.wake(kept, guard);
            }
        } else {
            self.workers.set_phase(id, Phase::Vacant);
            self.set_count(self.ctl.count() - 1);
            self.note_departure();
        }
        self.notify_all_submitters(guard);
    }

    /// Gives a worker that has no job the next queued one, or puts it on the idle stack.
    fn employ(&mut self, id: WorkerId, guard: &mut Guard<'_, K>) {
        self.gather(guard);
        let job = if self.is_stopped() { None } else { self.queue.pop(&mut self.memory) };
        if let Some(job) = job {
            self.workers.set_phase(id, Phase::Busy);
            self.deliver(id, job, guard);
        } else {
            self.workers.set_phase(id, Phase::Idle);
            self.wake(id, guard);
        }
        self.note_room(guard);
    }

    /// Restores rule 1 after jobs have joined the queue by another way than admission.
    fn employ_idle_workers(&mut self, guard: &mut Guard<'_, K>) {
        while self.queue.len() > 0
            && !self.is_stopped()
            && let Some(id) = self.workers.newest_idle()
        {
            self.employ(id, guard);
        }
    }

    /// Leaves a job in the mailbox of a worker that now counts as busy, and wakes it.
    fn deliver(&mut self, id: WorkerId, job: Job, guard: &mut Guard<'_, K>) {
        job.set_place(Place::Mailbox(id));
        self.workers[id].hand(job, guard);
        self.note_worker_taken();
    }

    fn enqueue(&mut self, job: Job, guard: &mut Guard<'_, K>) {
        if let Some(group) = job.group().filter(|group| group.has_waiting_worker()) {
            guard.notify_all(group.wait_queue());
        }
        self.queue.push(job);
    }

    #[inline(never)]
    fn wake(&self, id: WorkerId, guard: &mut Guard<'_, K>) {
        if let Some(thread) = &self.workers[id].thread {
            guard.wake(thread);
        }
    }

    /// Something that termination waits for has gone.
    fn note_departure(&mut self) {
        self.has_deferred |= !self.ctl.is_running();
    }
}
