//! The submitters that wait for room.
//!
//! Each one's job is in the queue already, in its turn, but takes no room and does not count as accepted. It is
//! accepted when there is room for it, or when a worker reaches it. So nobody starves, the order is that of the
//! calls, and nothing depends on a future's being polled.

use alloc::{collections::BTreeSet, vec::Vec};
use core::{iter::successors, task::Waker};

use slab::Slab;

use super::{Heap, entry::Place};
use crate::{
    port::Platform,
    queue::Store,
    raw::job::{Flavor, Job, Location, TAKES_ROOM},
    shim::broken,
    types::time::Instant,
};

pub(crate) struct Waiter<Q: Flavor> {
    pub(crate) standing: Standing<Q>,
    /// A thread has none.
    pub(crate) waker: Option<Waker>,
}

pub(crate) enum Standing<Q: Flavor> {
    InLine(Turn),
    Accepted,
    Expired,
    /// By a shutdown.
    TurnedAway(Job<Q>),
}

/// Sorts each line by the order of the calls.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Turn {
    /// The lane that was full by itself when its turn came. Without one, it waits for room in the pool.
    lane: Option<usize>,
    serial: u64,
    entry: usize,
}

pub(crate) struct Waiters<Q: Flavor> {
    pub(crate) all: Slab<Waiter<Q>>,
    line: BTreeSet<Turn>,
    /// The least free room at which a lane's line has been left waiting.
    least_free: usize,
    /// Those whose standing has changed since the last announcement.
    pub(crate) to_tell: Vec<usize>,
    /// All that have been accepted. The executor's own count leaves them out.
    pub(crate) accepted: u64,
}

impl<Q: Flavor> Waiters<Q> {
    pub(crate) const NEW: Self = Self {
        all: Slab::new(),
        line: BTreeSet::new(),
        least_free: usize::MAX,
        to_tell: Vec::new(),
        accepted: 0,
    };

    #[inline]
    pub(crate) fn in_line(&self) -> usize {
        self.line.len()
    }

    fn first(&self, lane: Option<usize>) -> Option<Turn> {
        self.line
            .range(Turn { lane, serial: 0, entry: 0 }..)
            .next()
            .copied()
            .filter(|turn| turn.lane == lane)
    }
}

impl<K: Platform> Heap<K> {
    /// Makes a job, which is about to be pushed, one that waits for room. Gives its waiter.
    pub(crate) fn line_up(&mut self, job: &Job<Self>) -> usize {
        let entry = self.entry_for(job);
        let turn = Turn { lane: None, serial: self.entries[entry].serial, entry };
        let waiter =
            self.waiters.all.insert(Waiter { standing: Standing::InLine(turn), waker: None });
        self.waiters.line.insert(turn);
        self.entries[entry].waiter = Some(waiter);
        self.lanes.for_chain(self.entries[entry].lane, |lane| lane.aside += 1);
        job.set(TAKES_ROOM, false);
        job.time.set(Instant::NEVER);
        waiter
    }

    /// Accepts a job whose submitter is waiting, if it is one. `standing` says what became of it.
    #[inline]
    pub(crate) fn end_wait(&mut self, entry: usize, standing: Standing<Self>) {
        if self.entries[entry].waiter.is_some()
            && let Some(waiter) = self.leave_line(entry)
        {
            self.waiters.accepted += 1;
            self.waiters.all[waiter].standing = standing;
        }
    }

    #[inline]
    fn leave_line(&mut self, entry: usize) -> Option<usize> {
        let waiter = self.entries[entry].waiter.take()?;
        if let Standing::InLine(turn) = self.waiters.all[waiter].standing {
            self.waiters.line.remove(&turn);
        }
        self.lanes.for_chain(self.entries[entry].lane, |lane| lane.aside -= 1);
        self.waiters.to_tell.push(waiter);
        self.has_news = true;
        Some(waiter)
    }

    /// Accepts the job of a waiter, whether or not there is room. Its time in the queue counts `since` then.
    pub(crate) fn admit(&mut self, waiter: usize, since: Instant) {
        let Standing::InLine(Turn { entry, .. }) = self.waiters.all[waiter].standing else {
            return;
        };
        let job = self.job_at(entry).unwrap_or_else(|| broken());
        job.set(TAKES_ROOM, true);
        job.time.set(since);
        self.load += 1;
        if let Place::Lane(lane) = self.entries[entry].place {
            self.lanes.states[lane].backlog += 1;
        }
        self.end_wait(entry, Standing::Accepted);
    }

    /// Accepts those of one line that fit under `capacity`. One whose lane is full by itself steps aside, to hold
    /// up nobody else. Says whether any is left.
    pub(crate) fn admit_line(
        &mut self,
        line: Option<usize>,
        capacity: usize,
        since: Instant,
    ) -> bool {
        while let Some(turn) = self.waiters.first(line) {
            let (entry, free) = (&self.entries[turn.entry], capacity.saturating_sub(self.load));
            let waiter = entry.waiter.unwrap_or_else(|| broken());
            let full = self
                .lanes
                .chain(entry.lane)
                .find(|(_, lane)| lane.is_full(free))
                .map(|(lane, _)| lane);
            if line.or(full).is_some() {
                self.waiters.least_free = self.waiters.least_free.min(free);
            }
            match full {
                _ if free == 0 => return true,
                None => self.admit(waiter, since),
                Some(_) if full == line => return true,
                Some(_) => self.move_to_line(waiter, turn, full),
            }
        }
        false
    }

    fn move_to_line(&mut self, waiter: usize, turn: Turn, lane: Option<usize>) {
        self.waiters.line.remove(&turn);
        self.waiters.line.insert(Turn { lane, ..turn });
        self.waiters.all[waiter].standing = Standing::InLine(Turn { lane, ..turn });
        if let Some(lane) = lane {
            self.lanes.states[lane].is_awaited = true;
        }
    }

    /// A lane's share grows as the others' jobs leave, also while the lane itself stands still.
    pub(crate) fn review_lines_if_roomier(&mut self, capacity: usize) {
        if capacity.saturating_sub(self.load) > self.waiters.least_free {
            self.waiters.least_free = usize::MAX;
            self.review_lines();
        }
    }

    /// After a change of the capacity, a lane that was full may be so no longer.
    pub(super) fn review_lines(&mut self) {
        let line = &self.waiters.line;
        let first_from =
            |lane| line.range(Turn { lane: Some(lane), serial: 0, entry: 0 }..).next()?.lane;
        self.lanes.moved.extend(successors(first_from(0), |lane| first_from(lane + 1)));
        self.has_news = true;
    }

    /// Takes a waiter's job back out of the queue, unless it has been accepted.
    pub(crate) fn turn_away(&mut self, waiter: usize) {
        let Standing::InLine(Turn { entry, .. }) = self.waiters.all[waiter].standing else {
            return;
        };
        let job = self.detach(entry).unwrap_or_else(|| broken());
        self.leave_lanes(entry, 0);
        self.leave_line(entry);
        self.release(&job);
        job.set_location(Location::Nowhere);
        self.waiters.all[waiter].standing = Standing::TurnedAway(job);
    }

    pub(super) fn turn_away_all(&mut self) {
        let waiters = Vec::from_iter(self.waiters.all.iter().map(|(waiter, _)| waiter));
        waiters.into_iter().for_each(|waiter| self.turn_away(waiter));
    }
}
