//! The ways in which a job leaves the queue other than by a worker's taking the next.

use alloc::vec::Vec;

use super::{
    Heap,
    entry::{Entries, IN_DEQUE, Place},
    fifo::Fifo,
    waiters::Standing,
};
use crate::{
    port::Platform,
    queue::Options,
    raw::job::{Class, Header, Job, TAKES_ROOM},
};

impl<K: Platform> Heap<K> {
    pub(crate) fn job_at(&self, index: usize) -> Option<&Job<Self>> {
        let entry = &self.entries[index];
        match entry.place {
            Place::Ready => self.ready.get(self.rank(entry.priority), entry.ticket),
            Place::Lane(lane) => self.lanes.states[lane].waiting.get(entry.ticket),
            Place::Timers(_) | Place::Running | Place::Out => None,
        }
    }

    /// Takes a queued job out of its list. It is still in the lanes that it has entered.
    pub(super) fn detach(&mut self, index: usize) -> Option<Job<Self>> {
        let (place, ticket) = (self.entries[index].place, self.entries[index].ticket);
        let job = match place {
            Place::Ready => self.take_ready(self.rank(self.entries[index].priority), ticket)?,
            Place::Lane(lane) => {
                let job = self.lanes.states[lane]
                    .waiting
                    .take(ticket, |moved| self.entries.follow(moved))?;
                self.count_out_of_lane(&job, lane);
                job
            }
            Place::Timers(_) | Place::Running | Place::Out => return None,
        };
        self.entries[index].place = Place::Out;
        Some(job)
    }

    fn take_ready(&mut self, rank: i32, ticket: u32) -> Option<Job<Self>> {
        let job = self.ready.take(rank, ticket, &mut self.entries)?;
        self.load -= usize::from(job.has(TAKES_ROOM));
        Some(job)
    }

    /// Takes out a job that is queued or a timer. `standing` is for its submitter, if that is waiting.
    pub(crate) fn withdraw(&mut self, index: usize, standing: Standing<Self>) -> Option<Job<Self>> {
        if let Place::Timers(due) = self.entries[index].place {
            let job = self.timers.remove(&(due, self.entries[index].ticket))?;
            return Some(self.count_timer_out(job));
        }
        let job = self.detach(index)?;
        self.unindex(&job, index, standing);
        self.leave_lanes(index, 0);
        Some(job)
    }

    pub(super) fn remove_queued(&mut self, job: &Header) -> Option<Job<Self>> {
        if job.index.get() & IN_DEQUE != 0 {
            return self.families.remove(job);
        } else if let Some(job) = self.unrun.remove(job, |_| ()) {
            return Some(job);
        }
        match Entries::of(job) {
            Some(index) => self.withdraw(index, Standing::Accepted),
            None if self.ready.get(0, job.ticket.get()).is_some_and(|found| found.is(job)) => {
                self.take_ready(0, job.ticket.get())
            }
            None => None,
        }
    }

    /// The oldest of the least urgent. If the new job's lane is full by itself, only its own jobs can make room.
    pub(super) fn remove_oldest(&mut self, options: &Options<'_, Self>) -> Option<Job<Self>> {
        fn first<Q: crate::raw::job::Flavor>(fifo: &Fifo<Q>) -> Option<&Job<Q>> {
            fifo.iter().find(|job| job.class() == Class::Plain && job.has(TAKES_ROOM))
        }

        let free = self.capacity.saturating_sub(self.load);
        let mut own = options
            .extra
            .chain()
            .filter_map(|terms| self.lanes.find(terms.id))
            .map(|lane| &self.lanes.states[lane]);
        let rank = |job: &Job<Self>| {
            Entries::of(job).map_or(0, |index| self.rank(self.entries[index].priority))
        };
        let oldest = match own.find(|lane| free > 0 && lane.is_full(free)) {
            Some(full) => first(&full.waiting),
            None => {
                let lanes =
                    self.lanes.states.iter().take(if self.lanes.len > 0 { usize::MAX } else { 0 });
                let ready = self.ready.ranks().find_map(|(_, fifo)| first(fifo));
                let jobs = lanes.filter_map(|(_, lane)| first(&lane.waiting)).chain(ready);
                jobs.min_by_key(|job| {
                    (rank(job), job.arrival.get().wrapping_sub(self.arrivals) as i32)
                })
            }
        };
        let oldest = oldest.filter(|job| rank(job) <= self.rank(options.priority))?;
        match Entries::of(oldest) {
            Some(index) => self.withdraw(index, Standing::Accepted),
            None => self.take_ready(0, oldest.ticket.get()),
        }
    }

    /// For a stop: takes out all that is not scoped. The ready jobs come first, and then those of the lanes by age,
    /// which keeps each lane's order.
    pub(super) fn set_aside_unrun(&mut self) {
        let is_unscoped = |job: &&Job<Self>| !job.class().is_scoped();
        let ready = self.ready.ranks().rev().flat_map(|(_, fifo)| fifo.iter());
        let mut waiting =
            Vec::from_iter(self.lanes.states.iter().flat_map(|(_, lane)| lane.waiting.iter()));
        waiting.sort_by_key(|job| job.arrival.get().wrapping_sub(self.arrivals) as i32);
        let order =
            Vec::from_iter(ready.chain(waiting).filter(is_unscoped).map(|job| Entries::of(job)));

        // The plain jobs leave in one pass, since they have no entry that would follow their tickets.
        let (mut plain, mut others) = (Vec::new(), Vec::new());
        while let Some(job) = self.ready.pop() {
            self.load -= usize::from(job.has(TAKES_ROOM));
            if Entries::of(&job).is_none() { &mut plain } else { &mut others }.push(job);
        }
        for job in others {
            let index = self.entry_for(&job);
            self.make_ready(job, index);
        }
        let mut plain = plain.into_iter();
        for index in order {
            if let Some(job) =
                index.map_or_else(|| plain.next(), |index| self.withdraw(index, Standing::Accepted))
            {
                self.unrun.push(job);
            }
        }
    }
}
