//! Lanes: a limit on how many of a group of jobs run at once. They are a way to order the queue.
//!
//! A job *enters* its lanes, from the innermost out, and waits in the first that is full. Once it has entered
//! them all it is ready. It takes a *permit* of each as it starts, and its end lets the next job in.
//!
//! A waiter may take a job that has not entered, if each lane has a permit free. So a worker checks the permits
//! too, and sends a ready job back if one has gone.

use alloc::{sync::Arc, vec::Vec};
use core::{
    iter::successors,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use slab::Slab;

use super::{
    Heap,
    entry::{Entries, Place, shrink_if_empty},
    fifo::Fifo,
};
use crate::{
    port::Platform,
    raw::job::{Class, Flavor, Job, TAKES_ROOM},
    shim::{
        broken,
        heap::{Table, table},
    },
};

/// A lane, as its handles share it. The store has a state only for a lane that has a job.
pub struct LaneSpec {
    pub(crate) id: u64,
    /// They change under the pool's lock.
    pub(crate) limit: AtomicUsize,
    /// The last limit that was not zero.
    pub(crate) resumes_at: AtomicUsize,
    pub(crate) parent: Option<Arc<LaneSpec>>,
}

impl LaneSpec {
    pub(crate) fn new(id: u64, limit: usize, parent: Option<Arc<Self>>) -> Self {
        Self { id, limit: limit.into(), resumes_at: limit.max(1).into(), parent }
    }

    pub(crate) fn and_parents(&self) -> impl Iterator<Item = &Self> + Clone {
        successors(Some(self), |lane| lane.parent.as_deref())
    }

    #[inline]
    pub(crate) fn terms(&self) -> LaneTerms {
        let (limit, resumes_at) = (self.limit.load(Relaxed), self.resumes_at.load(Relaxed));
        LaneTerms { id: self.id, limit, resumes_at, is_gate: false }
    }
}

#[derive(Clone, Copy)]
pub struct LaneTerms {
    pub(crate) id: u64,
    pub(crate) limit: usize,
    /// The limit that a shutdown gives a paused lane.
    resumes_at: usize,
    /// A gate limits only the jobs that have entered, and has permits for all.
    pub(crate) is_gate: bool,
}

impl LaneTerms {
    pub(crate) fn key(id: u64, limit: usize) -> Self {
        Self { id, limit, resumes_at: limit, is_gate: false }
    }

    pub(crate) fn gate(id: u64, width: usize) -> Self {
        Self { id, limit: width, resumes_at: 1, is_gate: true }
    }
}

pub(crate) struct LaneState<Q: Flavor> {
    pub(crate) terms: LaneTerms,
    pub(crate) parent: Option<usize>,
    /// The jobs that belong to it, or to a lane inside it. The next four count among those.
    pub(crate) jobs: usize,
    entered: usize,
    pub(crate) running: usize,
    /// Timers, and jobs that the pool has not accepted yet.
    pub(crate) aside: usize,
    pub(crate) periodic_timers: usize,

    pub(crate) waiting: Fifo<Q>,
    /// Those of the waiting jobs that take room.
    pub(crate) backlog: usize,
    /// How many of those do not count against the capacity, because they went over the bound.
    excess: usize,
    /// The entry that entered last, unless it has left.
    holder: Option<usize>,

    /// Whether a submitter or a helper may be waiting for it.
    pub(crate) is_awaited: bool,
    /// What a thread in `wait_idle` is listed under, or zero.
    pub(crate) idle_topic: usize,
}

impl<Q: Flavor> LaneState<Q> {
    pub(crate) fn has_permit(&self) -> bool {
        self.terms.is_gate || self.running < self.terms.limit
    }

    /// A backlog may take three quarters of the room that the others leave.
    pub(crate) fn is_full(&self, free: usize) -> bool {
        self.backlog > 0 && self.backlog >= free.saturating_mul(3)
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.jobs == self.periodic_timers
    }

    fn is_open(&self) -> bool {
        self.entered < self.terms.limit && self.waiting.is_empty()
    }
}

pub(crate) struct Lanes<Q: Flavor> {
    /// The jobs that wait in them.
    pub(crate) len: usize,
    pub(crate) states: Slab<LaneState<Q>>,
    by_id: Table<usize>,
    /// The awaited lanes that have moved on since the last announcement.
    pub(crate) moved: Vec<usize>,
    /// The `idle_topic`s of those that have become idle.
    pub(crate) idle: Vec<usize>,
    are_pauses_lifted: bool,
}

impl<Q: Flavor> Lanes<Q> {
    pub(crate) const NEW: Self = Self {
        len: 0,
        states: Slab::new(),
        by_id: table(),
        moved: Vec::new(),
        idle: Vec::new(),
        are_pauses_lifted: false,
    };

    #[inline]
    pub(crate) fn find(&self, id: u64) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    /// A lane and those round it.
    #[inline]
    pub(crate) fn chain(
        &self,
        lane: Option<usize>,
    ) -> impl Iterator<Item = (usize, &LaneState<Q>)> + Clone {
        let state = |index| (index, &self.states[index]);
        successors(lane.map(state), move |(_, lane)| lane.parent.map(state))
    }

    #[inline]
    pub(crate) fn for_chain(
        &mut self,
        mut lane: Option<usize>,
        mut change: impl FnMut(&mut LaneState<Q>),
    ) {
        while let Some(state) = lane.map(|index| &mut self.states[index]) {
            change(state);
            lane = state.parent;
        }
    }

    pub(crate) fn is_within(&self, inner: Option<usize>, outer: usize) -> bool {
        self.chain(inner).any(|(index, _)| index == outer)
    }

    fn lifted(&self, terms: LaneTerms) -> LaneTerms {
        if terms.limit == 0 && self.are_pauses_lifted {
            LaneTerms { limit: terms.resumes_at, ..terms }
        } else {
            terms
        }
    }

    #[inline]
    pub(crate) fn is_open(&self, terms: LaneTerms) -> bool {
        self.find(terms.id)
            .map_or(self.lifted(terms).limit > 0, |index| self.states[index].is_open())
    }

    /// Counts a new job in `chain`, and gives its innermost lane.
    #[inline]
    pub(crate) fn add_job(&mut self, mut chain: impl Iterator<Item = LaneTerms>) -> Option<usize> {
        let innermost = chain.next()?;
        let lane =
            Some(self.find(innermost.id).unwrap_or_else(|| self.open(innermost, &mut chain)));
        self.for_chain(lane, |state| state.jobs += 1);
        lane
    }

    /// Gives a state to a lane that has none, and to those of `outer` likewise.
    fn open(&mut self, terms: LaneTerms, outer: &mut impl Iterator<Item = LaneTerms>) -> usize {
        let parent =
            outer.next().map(|next| self.find(next.id).unwrap_or_else(|| self.open(next, outer)));
        let terms = self.lifted(terms);
        let index = self.states.insert(LaneState {
            terms,
            parent,
            jobs: 0,
            entered: 0,
            running: 0,
            aside: 0,
            periodic_timers: 0,
            waiting: Fifo::new(),
            backlog: 0,
            excess: 0,
            holder: None,
            is_awaited: false,
            idle_topic: 0,
        });
        self.by_id.insert(terms.id, index);
        index
    }

    #[inline]
    pub(crate) fn remove_job(&mut self, innermost: Option<usize>) {
        self.for_chain(innermost, |state| state.jobs -= 1);
        self.note_idle(innermost);
        let mut lane = innermost;
        while let Some(index) = lane.filter(|index| self.states[*index].jobs == 0) {
            let state = self.states.remove(index);
            self.by_id.remove(&state.terms.id);
            lane = state.parent;
        }
        if shrink_if_empty(&mut self.states) {
            self.by_id = table();
        }
    }

    #[inline]
    pub(crate) fn note_idle(&mut self, mut lane: Option<usize>) {
        while let Some(state) = lane.map(|index| &mut self.states[index]) {
            if state.idle_topic != 0 && state.is_idle() {
                self.idle.push(core::mem::take(&mut state.idle_topic));
            }
            lane = state.parent;
        }
    }
}

/// What a thread that waits for a queued job can do about it.
pub(crate) enum Claim<Q: Flavor> {
    /// Run this: the job itself, or one that is ahead of it in a lane of one.
    Run(Job<Q>),
    /// Wait for a permit of this lane.
    Blocked(usize),
}

impl<K: Platform> Heap<K> {
    /// Lets a job into the rest of its lanes, as far as they are open, and then makes it ready.
    #[inline(always)]
    pub(super) fn advance(&mut self, job: Job<Self>, index: usize) {
        let (innermost, entered) = (self.entries[index].lane, self.entries[index].entered);
        let mut next = self.lanes.chain(innermost).nth(entered.into()).map(|(lane, _)| lane);
        while let Some(lane) = next {
            if !self.lanes.states[lane].is_open() {
                self.count_into_lane(&job, index, lane);
                self.entries[index].ticket = self.lanes.states[lane].waiting.push(job);
                return;
            }
            next = self.enter(index, lane);
        }
        self.make_ready(job, index);
    }

    /// Gives the next lane out.
    #[inline]
    fn enter(&mut self, index: usize, lane: usize) -> Option<usize> {
        let state = &mut self.lanes.states[lane];
        (state.entered, state.holder) = (state.entered + 1, Some(index));
        self.entries[index].entered += 1;
        state.parent
    }

    fn count_into_lane(&mut self, job: &Job<Self>, index: usize, lane: usize) {
        let (state, entry) = (&mut self.lanes.states[lane], &mut self.entries[index]);
        // A due timer counted as taking a free worker, which it does not.
        job.set(TAKES_ROOM, job.has(TAKES_ROOM) && job.class().takes_room());
        if job.has(TAKES_ROOM) {
            state.backlog += 1;
            *(if entry.is_over { &mut state.excess } else { &mut self.load }) += 1;
        }
        entry.place = Place::Lane(lane);
        self.lanes.len += 1;
    }

    /// Its slot goes to a job of the same lane that has none, if there is one.
    pub(super) fn count_out_of_lane(&mut self, job: &Job<Self>, lane: usize) {
        let state = &mut self.lanes.states[lane];
        if job.has(TAKES_ROOM) {
            state.backlog -= 1;
            *(if state.excess > 0 { &mut state.excess } else { &mut self.load }) -= 1;
        }
        self.lanes.len -= 1;
        self.note_move(lane);
    }

    #[inline]
    fn note_move(&mut self, lane: usize) {
        if self.lanes.states[lane].is_awaited {
            self.lanes.moved.push(lane);
            self.has_news = true;
        }
    }

    /// Leaves the lanes that a job has entered, but for the `kept` innermost, and lets others in.
    #[inline]
    pub(super) fn leave_lanes(&mut self, index: usize, kept: u8) {
        let entry = &mut self.entries[index];
        let (innermost, entered) = (entry.lane, core::mem::replace(&mut entry.entered, kept));
        let mut next = self.lanes.chain(innermost).nth(kept.into()).map(|(lane, _)| lane);
        for _ in kept..entered {
            let lane = next.unwrap_or_else(|| broken());
            let state = &mut self.lanes.states[lane];
            state.entered -= 1;
            state.holder.take_if(|holder| *holder == index);
            next = state.parent;
            self.fill(lane);
        }
    }

    /// Lets in the waiting jobs that a lane has room for.
    #[inline]
    fn fill(&mut self, lane: usize) {
        self.note_move(lane);
        while self.lanes.states[lane].entered < self.lanes.states[lane].terms.limit
            && let Some(job) = self.lanes.states[lane].waiting.pop()
        {
            let index = Entries::of(&job).unwrap_or_else(|| broken());
            self.count_out_of_lane(&job, lane);
            self.enter(index, lane);
            self.advance(job, index);
        }
    }

    /// The innermost of a job's lanes that has no permit, and how many are inside that one.
    #[inline]
    pub(super) fn obstacle(&self, index: usize) -> Option<(u8, usize)> {
        let mut chain = (0..).zip(self.lanes.chain(self.entries[index].lane));
        chain.find(|(_, (_, state))| !state.has_permit()).map(|(depth, (lane, _))| (depth, lane))
    }

    /// Puts a job that was ready back into a lane, ahead of those that came after it.
    #[cold]
    pub(super) fn send_back(&mut self, job: Job<Self>, index: usize, (depth, lane): (u8, usize)) {
        self.count_into_lane(&job, index, lane);
        let (waiting, mut ahead) = (&mut self.lanes.states[lane].waiting, Vec::new());
        while waiting.iter().next().is_some_and(|first| first.arrived_before(&job)) {
            ahead.extend(waiting.pop());
        }
        for job in [job].into_iter().chain(ahead.into_iter().rev()) {
            let index = Entries::of(&job).unwrap_or_else(|| broken());
            self.entries[index].ticket = waiting.push_front(job);
        }
        self.leave_lanes(index, depth);
    }

    /// Starts a queued job for a thread that waits for it, or the first of those that must run before it.
    pub(crate) fn claim(&mut self, wanted: usize) -> Claim<Self> {
        if let Some((_, lane)) = self.obstacle(wanted) {
            self.lanes.states[lane].is_awaited = true;
            return Claim::Blocked(lane);
        }
        let mut index = wanted;
        loop {
            // One that is ahead, but has lost a permit of its own, gives way as it would for a worker.
            if let Some(obstacle) = self.obstacle(index) {
                let job = self.detach(index).unwrap_or_else(|| broken());
                self.send_back(job, index, obstacle);
                index = wanted;
            }
            let entry = &self.entries[index];
            let mut to_enter = self.lanes.chain(entry.lane).skip(entry.entered.into());
            match to_enter.find_map(|(_, lane)| {
                lane.holder.filter(|_| lane.terms.limit == 1 && !lane.terms.is_gate)
            }) {
                Some(ahead) => index = ahead,
                None => break,
            }
        }
        let job = self.detach(index).unwrap_or_else(|| broken());
        let entry = &self.entries[index];
        let mut next = self.lanes.chain(entry.lane).nth(entry.entered.into()).map(|(lane, _)| lane);
        while let Some(lane) = next {
            next = self.enter(index, lane);
        }
        self.start(&job, index);
        Claim::Run(job)
    }

    /// The queued job that has entered a lane last, or else the first that waits there.
    pub(crate) fn first_in_lane(&self, lane: usize) -> Option<usize> {
        let state = &self.lanes.states[lane];
        let holder = state.holder.filter(|holder| self.job_at(*holder).is_some());
        holder.or_else(|| Entries::of(state.waiting.iter().next()?))
    }

    /// Running jobs finish. Those that are ready, and are now over the limit, go back as they are reached.
    pub(crate) fn set_limit(&mut self, terms: LaneTerms) {
        if let Some(lane) = self.lanes.find(terms.id) {
            self.lanes.states[lane].terms = self.lanes.lifted(terms);
            self.fill(lane);
        }
    }

    pub(super) fn lift_pauses(&mut self) {
        self.lanes.are_pauses_lifted = true;
        let paused =
            self.lanes.states.iter().map(|(_, lane)| lane.terms).filter(|terms| terms.limit == 0);
        Vec::from_iter(paused).into_iter().for_each(|terms| self.set_limit(terms));
    }

    /// Counts a timer into its lanes, or with `usize::MAX` out of them.
    pub(super) fn count_timer(&mut self, job: &Job<Self>, index: usize, change: usize) {
        let (lane, is_periodic) = (self.entries[index].lane, job.class() == Class::Periodic);
        self.lanes.for_chain(lane, |state| {
            state.aside = state.aside.wrapping_add(change);
            state.periodic_timers =
                state.periodic_timers.wrapping_add(if is_periodic { change } else { 0 });
        });
    }
}
