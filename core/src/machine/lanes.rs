//! Lanes: a limit on how many of a group of jobs run at once.
//!
//! A job enters its lane before it joins the queue, and leaves it when it ends. While the lane is
//! full the job waits there, and counts as queued. Lanes nest: a job enters its own first, and then
//! that lane's parent. The machine has state only for the lanes that have a job.

use alloc::{collections::BinaryHeap, sync::Arc, vec::Vec};
use core::{
    cmp::Reverse,
    iter::successors,
    ptr,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use super::Machine;
use crate::{
    config::Policy,
    extras::{Extras, OwnLane},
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
    time::{Instant, nanos},
    usage,
};

const UNUSED: usize = usize::MAX;

/// The states of this many lanes stay allocated when none is in use.
const KEPT_STATES: usize = 1024;

/// A sweep looks at every lane and waiting job. For each, the next is put off by this much.
const REST_AFTER_SWEEP: Duration = Duration::from_micros(1);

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
        Self { limit, parent, index: AtomicUsize::new(UNUSED), key }
    }
}

impl Lane {
    /// The role of a thread that has a place in this lane, and waits for a job that needs one.
    fn waiting_for_itself(&self) -> WaitQueue {
        WaitQueue::role(ptr::from_ref(self).addr())
    }

    /// The first `wanted` lane in which this thread's running task has a place.
    pub(crate) fn held_by_running_task(wanted: impl Fn(&Lane) -> bool) -> OwnLane {
        current::with(|context| {
            OwnLane::of(context.and_then(|context| chain(context.extras).find(|lane| wanted(lane))))
        })
    }

    /// The running task's role as it waits for `own`, and the next lane out.
    pub(crate) fn role_in(own: OwnLane) -> Option<(WaitQueue, OwnLane)> {
        current::with(|context| {
            let lane = chain(context?.extras).find(|lane| own.is(lane))?;
            Some((lane.waiting_for_itself(), OwnLane::of(lane.parent.as_deref())))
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

pub(super) struct State {
    /// Jobs that have entered it: they run, are queued, or wait in an outer lane.
    entered: usize,
    pub(super) waiting: JobList,
}

pub(super) struct Lanes {
    /// The waiting jobs that count against the capacity, and all of them.
    load: usize,
    len: usize,
    pub(super) states: Vec<State>,
    /// The lowest is used first, so that the last states fall free and can go. Those may still be here.
    unused: BinaryHeap<Reverse<usize>>,
    /// Jobs that have entered a lane to run on their caller.
    on_callers: usize,
    /// Whether a thread that waits for a job must look again when one leaves a lane.
    pub(super) has_helper: bool,
}

impl Lanes {
    pub(super) const NEW: Self = Self {
        load: 0,
        len: 0,
        states: Vec::new(),
        unused: BinaryHeap::new(),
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
    #[inline]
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
            let index = self.unused.pop().map_or(UNUSED, |lowest| lowest.0).min(self.states.len());
            if index == self.states.len() {
                self.unused.clear();
                self.states.push(State { entered: 0, waiting: JobList::new() });
            }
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
            self.unused.push(Reverse(index));
            self.trim();
        }
        None
    }

    /// Gives back the memory of the unused states at the end.
    fn trim(&mut self) {
        while self.states.pop_if(|state| state.entered == 0).is_some() {}
        let used = self.states.len();
        if self.states.capacity() > KEPT_STATES.max(4 * used) {
            self.states.shrink_to(KEPT_STATES.max(2 * used));
            self.unused.retain(|index| index.0 < used);
            self.unused.shrink_to(KEPT_STATES);
        }
    }

    /// Whether `target`, which waits in `lane`, needs a place that can never come free: the calling
    /// thread has one, and it and all the others there wait for jobs of that lane.
    pub(super) fn is_deadlocked<K: Platform>(
        &mut self,
        target: &Tracked,
        lane: usize,
        guard: &Guard<'_, K>,
    ) -> bool {
        let lanes_of = |job: &Meta| (job.extras.lane_only(), job.lanes_held);
        let Some((extras, held)) = self.states[lane].waiting.get(target, guard, lanes_of) else {
            return false;
        };
        let mut own = chain(&extras)
            .skip(held.into())
            .filter(|lane| guard.count_role(lane.waiting_for_itself(), true) > 0);
        own.any(|lane| {
            self.has_helper = true;
            guard.count_role(lane.waiting_for_itself(), false) >= lane.limit
        })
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
        if job.meta().extras.lane().is_none() {
            Some(job)
        } else {
            self.arrive_at_lanes(job, guard)
        }
    }

    /// The job keeps its number from lane to lane, so that it stays ahead of those behind it.
    fn arrive_at_lanes(&mut self, mut job: Job, guard: &mut Guard<'_, K>) -> Option<Job> {
        self.queue.mark(job.meta_mut());
        let deadline = job.meta().extras.deadline.get();
        let job = self.enter_or_wait(job, guard);
        if let (None, Some(deadline)) = (&job, deadline) {
            self.sweep_by(deadline, guard);
        }
        job
    }

    fn enter_or_wait(&mut self, mut job: Job, guard: &mut Guard<'_, K>) -> Option<Job> {
        let Some(lane) = self.lanes.enter(&mut job) else { return Some(job) };
        if let Some(group) = job.group().filter(|group| group.has_waiting_worker()) {
            guard.notify_all(group.wait_queue());
        }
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
        self.notify_lane_helpers(guard);
    }

    pub(crate) fn notify_lane_helpers(&mut self, guard: &mut Guard<'_, K>) {
        if core::mem::take(&mut self.lanes.has_helper) {
            guard.notify_topics();
        }
    }

    pub(super) fn find_workers_for_lanes(&mut self, guard: &mut Guard<'_, K>) {
        self.employ_idle_workers(guard);
        if self.lanes.len == 0 {
            self.cancel_sweep(guard);
        }
        if self.queue.len() > 0 && self.ctl.count() < self.size_before_queueing {
            usage::CHANGES.enable();
            self.spares_wanted += 1;
            self.has_deferred = true;
        }
        // A submitter of this lane may have been waiting beside an idle worker, for a new one, or to
        // run its task itself.
        let runs_on_caller = self.settings.policy == Policy::CallerRuns;
        if self.workers.newest_idle().is_some() || self.wants_worker() || runs_on_caller {
            self.notify_all_submitters(guard);
        }
    }

    /// For a worker that waits for a job in `lane`: a queued job whose end brings that one nearer.
    pub(super) fn help_lane(&mut self, lane: usize, guard: &mut Guard<'_, K>) -> Option<Job> {
        let waiting = self.lanes.states[lane].waiting.front()?;
        let mut ahead = None;
        // Those that have the places may be waiting in the next lane out. If none is, they all run.
        for lane in chain(&waiting.extras).skip(waiting.lanes_held.into()) {
            let state = self.lanes.states.get(lane.index.load(Relaxed));
            let is_in_it = |job: &Job| chain(&job.meta().extras).any(|its| ptr::addr_eq(its, lane));
            if ahead.is_none() && state.is_some_and(|state| !state.waiting.is_empty()) {
                ahead = self.queue.remove_any(is_in_it);
            }
        }
        self.lanes.has_helper |= ahead.is_none();
        ahead.inspect(|_| self.note_room(guard))
    }

    /// Queues the waiting jobs whose deadline has passed, for a worker to drop. Behind a task that is
    /// stuck they would otherwise keep their room, and their handles would never resolve.
    pub(super) fn sweep_lanes(&mut self, guard: &mut Guard<'_, K>) {
        let expiry = |job: &Meta| job.extras.deadline.get().unwrap_or(Instant::NEVER);
        let (now, mut next, mut expired) = (guard.now(), Instant::NEVER, Vec::new());
        for State { waiting, .. } in &mut self.lanes.states {
            waiting.extract(
                |job| expiry(job.meta()) <= now,
                |job| {
                    expired.push(job);
                    true
                },
            );
            next = waiting.iter().map(expiry).fold(next, Instant::min);
        }
        let rest = nanos(REST_AFTER_SWEEP) * (self.lanes.states.len() + self.lanes.len) as u64;
        if next != Instant::NEVER {
            self.sweep_by(next.max(now.plus_nanos(rest)), guard);
        }
        self.gather(guard);
        for job in expired.into_iter().rev() {
            let mut job = self.lanes.count_out(job);
            let Meta { extras, lanes_held, .. } = job.meta_mut();
            self.leave_lanes(extras, core::mem::take(lanes_held), guard);
            // It gets a lane of its own, which keeps the old: dropping that may run user code.
            extras.lane = Some(Arc::new(Lane::new(1, None, extras.lane.take())));
            let job = self.enter_free_lanes(job);
            self.enqueue(job, guard);
        }
        self.find_workers_for_lanes(guard);
    }

    /// Takes out the job that `DiscardOldest` is to drop, if that one waits in a lane.
    pub(super) fn displace_from_lanes(&mut self, priority: i32) -> Option<Job> {
        if self.lanes.len == 0 {
            return None;
        }
        let by_priority = self.queue.is_by_priority();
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
            let mut job = self.lanes.count_out(job);
            // A priority queue must not change a lane's order.
            job.meta_mut().options.priority = i32::MIN;
            self.enqueue(job, guard);
        }
    }
}
