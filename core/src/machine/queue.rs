//! The queue: first in, first out, or by priority.
//!
//! It is one order over three containers. Jobs that `DiscardOldest` may drop have a list of their
//! own, so that it never has to search past the others. In growing storage the ring stands in for
//! that list, for closures that carry nothing else.

use crate::{
    meta::{Class, Meta, Place},
    port::Platform,
    raw::{
        job::{Job, Tracked},
        list::{JobList, SortKey},
        lock::Guard,
        memory::Memory,
        ring::Ring,
        submission::Submission,
    },
    usage,
};

const PLAIN: usize = 0;
const KEPT: usize = 1;

#[repr(C)]
pub(super) struct JobQueue {
    len: usize,
    /// The jobs that count against the capacity, and the places of those that are being displaced.
    load: usize,
    pub(super) ring: Ring,
    pub(super) lists: [JobList; 2],
    arrivals: u32,
    pub(super) by_priority: bool,
}

impl JobQueue {
    pub(super) const fn new() -> Self {
        Self {
            len: 0,
            load: 0,
            ring: Ring::new(),
            lists: [JobList::new(), JobList::new()],
            arrivals: 0,
            by_priority: false,
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn load(&self) -> usize {
        self.load
    }

    #[inline]
    pub(super) fn is_by_priority(&self) -> bool {
        self.by_priority && usage::PRIORITIES.is_used()
    }

    /// Whether it holds a due timer or a work item.
    pub(super) fn has_roomless_job(&self) -> bool {
        self.len > self.load && usage::TRACKED.is_used()
    }

    /// Whether it holds only the tasks of scopes, `map` and the like.
    #[cfg(feature = "std")]
    pub(super) fn has_only_batch_jobs(&self) -> bool {
        self.len == self.load && self.lists[PLAIN].is_empty() && !self.ring.is_ahead_of(None)
    }

    /// Numbers a job that joins the queue or a lane.
    #[inline]
    pub(super) fn mark(&mut self, meta: &mut Meta) {
        self.arrivals = self.arrivals.wrapping_add(1);
        meta.arrival = self.arrivals;
        self.ring.mark(meta);
    }

    #[inline]
    pub(super) fn push(&mut self, mut job: Job) {
        let class = job.meta().class;
        let list = if class == Class::Plain { PLAIN } else { KEPT };
        self.mark(job.meta_mut());
        job.set_place(Place::Queue(list));
        self.len += 1;
        self.load += usize::from(class.takes_room());
        if self.is_by_priority() {
            self.lists[list].insert(job, SortKey::Priority);
        } else {
            self.lists[list].push_back(job);
        }
    }

    /// As [`push`](Self::push), for a closure with no handle in a queue with no priorities.
    #[inline]
    pub(super) fn push_closure(&mut self, mut job: Job) {
        self.mark(job.meta_mut());
        self.len += 1;
        self.load += 1;
        self.lists[PLAIN].push_back(job);
    }

    /// For a closure with no handle, name, stamp or extras, in growing storage with no priorities.
    #[inline]
    pub(super) fn push_bare(&mut self, submission: &mut Submission<'_>) {
        self.ring.push(submission);
        self.len += 1;
        self.load += 1;
    }

    #[inline]
    pub(super) fn pop(&mut self, memory: &mut Memory) -> Option<Job> {
        if self.is_kept_job_first() {
            return self.pop_kept();
        }
        let job = if self.ring.is_ahead_of(self.lists[PLAIN].front()) {
            self.ring.pop(memory)
        } else {
            self.lists[PLAIN].pop_front()?
        };
        self.len -= 1;
        self.load -= 1;
        Some(job)
    }

    /// As [`pop`](Self::pop) in fixed storage, if the next job is a bare closure and none is kept.
    #[inline(always)]
    pub(super) fn pop_if_bare(&mut self) -> Option<Job> {
        if !self.lists[KEPT].is_empty() && usage::TRACKED.is_used() {
            return None;
        }
        let job = self.lists[PLAIN].pop_front_if(Job::is_bare)?;
        self.len -= 1;
        self.load -= 1;
        Some(job)
    }

    #[inline]
    fn is_kept_job_first(&self) -> bool {
        self.lists[KEPT].front().is_some_and(|kept| {
            usage::TRACKED.is_used()
                && !self.ring.is_ahead_of(Some(kept))
                && self.lists[PLAIN].front().is_none_or(|plain| self.precedes(kept, plain))
        })
    }

    fn pop_kept(&mut self) -> Option<Job> {
        self.lists[KEPT].pop_front().map(|job| self.count_out(job))
    }

    /// As [`pop`](Self::pop), if the next job is a bare closure, into the slot of one that has run.
    #[cfg(feature = "alloc")]
    #[inline]
    pub(super) fn pop_bare_into(&mut self, spent: &mut Job, memory: &Memory) -> bool {
        let is_next = self.lists.iter().all(|list| self.ring.is_ahead_of(list.front()));
        if is_next {
            self.ring.pop_into(spent, memory);
            self.len -= 1;
            self.load -= 1;
        }
        is_next
    }

    /// The next job, if [it holds only batch jobs](Self::has_only_batch_jobs) and that one may be buffered.
    #[cfg(feature = "std")]
    pub(super) fn pop_for_buffer(&mut self) -> Option<Job> {
        self.lists[KEPT].front().filter(|meta| meta.may_buffer())?;
        self.pop_kept()
    }

    pub(super) fn remove<K: Platform>(
        &mut self,
        target: &Tracked,
        list: usize,
        guard: &Guard<'_, K>,
    ) -> Option<Job> {
        self.lists.get_mut(list)?.remove(target, guard).map(|job| self.count_out(job))
    }

    pub(super) fn is_batch_job<K: Platform>(
        &self,
        target: &Tracked,
        list: usize,
        guard: &Guard<'_, K>,
    ) -> bool {
        list == KEPT && self.lists[KEPT].get(target, guard, |job| job.class) == Some(Class::Batch)
    }

    /// Takes out a job that is `wanted`, searching from the newest.
    #[cfg(feature = "alloc")]
    pub(super) fn remove_any(&mut self, wanted: impl Fn(&Job) -> bool) -> Option<Job> {
        let mut found = None;
        for list in &mut self.lists {
            if found.is_none() {
                list.extract(&wanted, |job| found.replace(job).is_some());
            }
        }
        found.map(|job| self.count_out(job))
    }

    /// Whether [`displace`](Self::displace) would choose a job that goes before `other`, which is in a lane.
    #[cfg(feature = "alloc")]
    pub(super) fn would_displace_before(&self, other: &Meta) -> bool {
        if self.by_priority {
            let least = self.lists[PLAIN].back();
            return least.is_some_and(|least| least.options.priority <= other.options.priority);
        }
        self.ring.is_ahead_of(Some(other))
            || self.lists[PLAIN].front().is_some_and(|first| first.arrived_before(other))
    }

    /// Takes out the oldest of the least urgent plain jobs, unless one of `priority` would be less
    /// urgent still.
    pub(super) fn displace(&mut self, priority: i32, memory: &mut Memory) -> Option<Job> {
        let (by_priority, plain) = (self.is_by_priority(), &mut self.lists[PLAIN]);
        let job = if self.ring.is_ahead_of(plain.front()) {
            self.ring.pop(memory)
        } else if by_priority {
            plain.pop_first_of_last_key(SortKey::Priority, SortKey::of_priority(priority))?
        } else {
            plain.pop_front()?
        };
        Some(self.count_out(job))
    }

    /// Keeps a displaced job's place for the submitter that displaced it, or ends that.
    pub(super) fn reserve_place(&mut self, is_reserved: bool) {
        self.load = if is_reserved { self.load + 1 } else { self.load - 1 };
    }

    /// The jobs among which the longest-waiting is. A priority queue has to show them all.
    pub(super) fn oldest_candidates(&self) -> impl Iterator<Item = &Meta> {
        let depth = if self.is_by_priority() { usize::MAX } else { 1 };
        self.lists.iter().flat_map(move |list| list.iter().take(depth))
    }

    #[inline]
    fn precedes(&self, one: &Meta, other: &Meta) -> bool {
        if self.is_by_priority() && one.options.priority != other.options.priority {
            one.options.priority > other.options.priority
        } else {
            one.arrived_before(other)
        }
    }

    #[inline]
    fn count_out(&mut self, job: Job) -> Job {
        self.len -= 1;
        self.load -= usize::from(job.meta().class.takes_room());
        job
    }
}
