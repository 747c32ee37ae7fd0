//! Lanes: a limit on how many of a group of jobs run at once.
//!
//! A job enters its lane before it joins the queue, and leaves it when it ends. While the lane is
//! full the job waits there, and counts as queued. Lanes nest: a job enters its own first, and then
//! that lane's parent. The machine has state only for the lanes that have a job.

use alloc::{sync::Arc, vec::Vec};
use core::{
    iter::successors,
    ptr,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use super::Machine;
use crate::{
    extras::Extras,
    meta::{Class, Meta, Place},
    port::Platform,
    raw::{
        current,
        job::{Job, Tracked},
        list::JobList,
        lock::Guard,
        wait::WaitQueue,
    },
    sync::broken,
};

const UNUSED: usize = usize::MAX;

/// The states of this many lanes stay allocated when none is in use.
const KEPT_STATES: usize = 1024;

/// A lane, as handles and jobs share it. `Key` is dropped when the last of them goes.
pub(crate) struct Lane<Key: ?Sized = dyn Send + Sync> {
    limit: usize,
    parent: Option<Arc<Lane>>,
    /// Where its state is, while it has a job. Used under the lock.
    index: AtomicUsize,
    #[cfg_attr(not(feature = "std"), expect(dead_code))]
    pub(crate) key: Key,
}

impl<Key> Lane<Key> {
    pub(crate) fn new(limit: usize, parent: Option<Arc<Lane>>, key: Key) -> Self {
        let depth = successors(parent.as_deref(), |lane| lane.parent.as_deref()).count();
        assert!(depth < 16, "lanes nest at most 16 deep: make each from the pool's own handle");
        Self { limit, parent, index: AtomicUsize::new(UNUSED), key }
    }
}

impl Lane {
    /// The role of a thread that has a place in this lane, and waits for a job that needs one.
    fn waiting_for_itself(&self) -> WaitQueue {
        WaitQueue::role(ptr::from_ref(self).addr())
    }

    /// That role, for the first `wanted` lane in which this thread's running task has a place.
    pub(crate) fn held_by_running_task(wanted: impl Fn(&Lane) -> bool) -> Option<WaitQueue> {
        current::with(|context| {
            chain(context?.extras).find(|lane| wanted(lane)).map(Lane::waiting_for_itself)
        })
    }

    pub(crate) fn and_parents(&self) -> impl Iterator<Item = &Lane> {
        successors(Some(self), |lane| lane.parent.as_deref())
    }

    pub(crate) fn holds(&self, target: &Tracked) -> bool {
        target.place() == Place::Lane(self.index.load(Relaxed))
    }
}

/// A job's lanes, from its own outwards.
fn chain(extras: &Extras) -> impl Iterator<Item = &Lane> {
    successors(extras.lane().map(|lane| &**lane), |lane| lane.parent.as_deref())
}

struct State {
    /// Jobs that have entered it: they run, are queued, or wait in an outer lane.
    entered: usize,
    waiting: JobList,
}

pub(super) struct Lanes {
    /// The waiting jobs that count against the capacity, and all of them.
    load: usize,
    len: usize,
    states: Vec<State>,
    unused: Vec<usize>,
    /// Jobs that have entered a lane to run on their caller.
    on_callers: usize,
    /// Whether a worker sleeps until a job leaves a lane.
    has_helper: bool,
}

impl Lanes {
    pub(super) const NEW: Self = Self {
        load: 0,
        len: 0,
        states: Vec::new(),
        unused: Vec::new(),
        on_callers: 0,
        has_helper: false,
    };

    #[inline]
    pub(super) fn load(&self) -> usize {
        self.load
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn are_in_use(&self) -> bool {
        !self.states.is_empty()
    }

    /// Whether a job could enter all of its lanes now.
    pub(super) fn are_free(&self, extras: &Extras) -> bool {
        chain(extras).all(|lane| {
            self.states.get(lane.index.load(Relaxed)).is_none_or(|state| state.entered < lane.limit)
        })
    }

    /// While a job runs on its caller, a worker must stay for those that wait behind it.
    pub(super) fn has_any_caller(&self) -> bool {
        self.on_callers > 0
    }

    /// Whether the calling thread may be running such a job.
    pub(super) fn has_caller<K: Platform>(&self, guard: &Guard<'_, K>) -> bool {
        self.has_any_caller() && guard.count_role(WaitQueue::RUNNING_ON_CALLER, true) > 0
    }

    pub(super) fn remove<K: Platform>(
        &mut self,
        target: &Tracked,
        lane: usize,
        guard: &Guard<'_, K>,
    ) -> Option<Job> {
        self.states.get_mut(lane)?.waiting.remove(target, guard).map(|job| self.count_out(job))
    }

    pub(super) fn oldest_candidates(&self) -> impl Iterator<Item = &Meta> {
        self.states.iter().filter_map(|state| state.waiting.front())
    }

    /// Gives `lane` a state, if it has none.
    fn open(&mut self, lane: &Lane) -> usize {
        if lane.index.load(Relaxed) == UNUSED {
            let index = self.unused.pop().unwrap_or_else(|| {
                self.states.push(State { entered: 0, waiting: JobList::new() });
                self.states.len() - 1
            });
            lane.index.store(index, Relaxed);
        }
        lane.index.load(Relaxed)
    }

    /// Frees one place in `lane`, and gives the job that takes it.
    fn leave(&mut self, lane: &Lane) -> Option<Job> {
        let index = lane.index.load(Relaxed);
        let state = &mut self.states[index];
        if let Some(mut next) = state.waiting.pop_front() {
            next.meta_mut().lanes_held += 1;
            return Some(self.count_out(next));
        }
        state.entered -= 1;
        if state.entered == 0 {
            lane.index.store(UNUSED, Relaxed);
            self.unused.push(index);
        }
        if self.unused.len() == self.states.len() {
            self.unused.clear();
            self.states.clear();
            self.unused.shrink_to(KEPT_STATES);
            self.states.shrink_to(KEPT_STATES);
        }
        None
    }

    /// Lets `job` into its remaining lanes, and gives the one that is full, if any is.
    fn enter(&mut self, job: &mut Job) -> Option<usize> {
        let Meta { extras, lanes_held, .. } = job.meta_mut();
        for lane in chain(extras).skip((*lanes_held).into()) {
            let index = self.open(lane);
            if self.states[index].entered == lane.limit {
                return Some(index);
            }
            self.states[index].entered += 1;
            *lanes_held += 1;
        }
        None
    }

    fn count_out(&mut self, job: Job) -> Job {
        self.len -= 1;
        self.load -= usize::from(job.meta().class.takes_room());
        job
    }
}

impl<K: Platform> Machine<K> {
    /// Gives the job back if it may join the queue, and otherwise keeps it waiting.
    #[inline]
    pub(super) fn enter_lanes(&mut self, job: Job, guard: &mut Guard<'_, K>) -> Option<Job> {
        if job.meta().extras.lane().is_none() { Some(job) } else { self.enter_or_wait(job, guard) }
    }

    fn enter_or_wait(&mut self, mut job: Job, guard: &mut Guard<'_, K>) -> Option<Job> {
        let Some(lane) = self.lanes.enter(&mut job) else { return Some(job) };
        if let Some(group) = job.group().filter(|group| group.has_waiting_worker()) {
            guard.notify_all(group.wait_queue());
        }
        self.queue.mark(job.meta_mut());
        self.lanes.len += 1;
        self.lanes.load += usize::from(job.meta().class.takes_room());
        job.set_place(Place::Lane(lane));
        self.lanes.states[lane].waiting.push_back(job);
        None
    }

    /// For a job whose lanes [are free](Lanes::are_free).
    #[inline]
    pub(super) fn enter_free_lanes(&mut self, mut job: Job) -> Job {
        if job.meta().extras.lane().is_some() && self.lanes.enter(&mut job).is_some() {
            broken();
        }
        job
    }

    pub(super) fn enter_lanes_on_caller(&mut self, job: Job) -> Job {
        self.lanes.on_callers += usize::from(job.meta().extras.lane().is_some());
        self.enter_free_lanes(job)
    }

    pub(crate) fn leave_lanes_on_caller(&mut self, extras: &Extras, guard: &mut Guard<'_, K>) {
        if self.leave_lanes(extras, u8::MAX, guard) {
            self.lanes.on_callers -= 1;
            self.find_workers_for_lanes(guard);
            self.workers.oldest_idle().into_iter().for_each(|id| self.wake(id, guard));
        }
    }

    /// Leaves the first `held` of a job's lanes, and queues the jobs that take its places. If there
    /// were any, it says so, and the caller must [find workers](Self::find_workers_for_lanes).
    #[inline]
    pub(super) fn leave_lanes(
        &mut self,
        extras: &Extras,
        held: u8,
        guard: &mut Guard<'_, K>,
    ) -> bool {
        let has_lanes = held > 0 && extras.lane().is_some();
        if has_lanes {
            self.leave_each_lane(extras, held, guard);
        }
        has_lanes
    }

    fn leave_each_lane(&mut self, extras: &Extras, held: u8, guard: &mut Guard<'_, K>) {
        for lane in chain(extras).take(held.into()) {
            if let Some(job) = self.lanes.leave(lane).and_then(|job| self.enter_or_wait(job, guard))
            {
                self.gather(guard);
                self.enqueue(job, guard);
            }
        }
        if core::mem::take(&mut self.lanes.has_helper) {
            guard.notify_topics();
        }
    }

    pub(super) fn find_workers_for_lanes(&mut self, guard: &mut Guard<'_, K>) {
        self.employ_idle_workers(guard);
        if self.queue.len() > 0 && self.ctl.count() < self.size_before_queueing {
            self.spares_wanted += 1;
            self.has_deferred = true;
        }
        // A submitter of this lane may have been waiting beside an idle worker, or for a new one.
        if self.workers.newest_idle().is_some() || self.wants_worker() {
            self.notify_all_submitters(guard);
        }
    }

    /// For a worker that waits for a job in `lane`: a queued job that is ahead of it. If there is
    /// none, the error says whether every place in the lane belongs to such a waiter.
    pub(super) fn help_lane(&mut self, lane: usize, guard: &mut Guard<'_, K>) -> Result<Job, bool> {
        let waiting = self.lanes.states[lane].waiting.front().ok_or(false)?;
        let full = chain(&waiting.extras).nth(waiting.lanes_held.into()).ok_or(false)?;
        if guard.count_role(full.waiting_for_itself(), false) >= full.limit {
            return Err(true);
        }
        let outermost =
            |extras: &Extras| chain(extras).last().map(|lane| ptr::from_ref(lane).addr());
        let root = outermost(&waiting.extras);
        let job = self.queue.remove_any(|job| outermost(&job.meta().extras) == root);
        self.lanes.has_helper |= job.is_none();
        job.inspect(|_| self.note_room(guard)).ok_or(false)
    }

    /// Takes out the job that `DiscardOldest` is to drop, if that one waits in a lane.
    pub(super) fn displace_from_lanes(&mut self, priority: i32) -> Option<Job> {
        if self.lanes.len == 0 {
            return None;
        }
        let by_priority = self.queue.by_priority.is_some();
        let urgency = |job: &Meta| if by_priority { job.options.priority } else { priority };
        let heads = self.lanes.states.iter().enumerate().filter_map(|(lane, state)| {
            Some((lane, state.waiting.iter().find(|job| job.class == Class::Plain)?))
        });
        let (lane, oldest) = heads.reduce(|best, other| {
            let is_older = urgency(other.1) == urgency(best.1) && other.1.arrived_before(best.1);
            if urgency(other.1) < urgency(best.1) || is_older { other } else { best }
        })?;
        if urgency(oldest) > priority || self.queue.would_displace_before(oldest) {
            return None;
        }
        let job = self.lanes.states[lane].waiting.remove_first(|job| job.class == Class::Plain)?;
        Some(self.lanes.count_out(job))
    }

    /// For a stop: moves every waiting job to the queue, oldest first, to be returned from there.
    pub(super) fn empty_lanes(&mut self, guard: &mut Guard<'_, K>) {
        let states = self.lanes.states.iter_mut();
        let mut jobs: Vec<Job> =
            states.flat_map(|state| core::iter::from_fn(|| state.waiting.pop_front())).collect();
        let newest = jobs.first().map_or(0, |job| job.meta().arrival);
        jobs.sort_by_key(|job| job.meta().arrival.wrapping_sub(newest) as i32);
        for job in jobs {
            let job = self.lanes.count_out(job);
            self.enqueue(job, guard);
        }
    }
}
