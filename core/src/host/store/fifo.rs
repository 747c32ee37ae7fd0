//! A queue of jobs from which any can be taken out at once.

use alloc::collections::VecDeque;

use crate::raw::job::{Flavor, Header, Job};

/// A queue that has emptied keeps room for this many jobs.
const KEPT: usize = 4096;

/// A job's ticket says where it is. One that is taken out leaves a hole, but never at either end.
pub(crate) struct Fifo<Q: Flavor> {
    slots: VecDeque<Option<Job<Q>>>,
    /// The ticket of the first slot.
    first: u32,
    holes: usize,
}

impl<Q: Flavor> Fifo<Q> {
    pub(crate) const fn new() -> Self {
        Self { slots: VecDeque::new(), first: 0, holes: 0 }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.slots.len() - self.holes
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = &Job<Q>> {
        self.slots.iter().flatten()
    }

    pub(crate) fn get(&self, ticket: u32) -> Option<&Job<Q>> {
        self.slots.get(ticket.wrapping_sub(self.first) as usize)?.as_ref()
    }

    /// Returns the job's ticket.
    #[inline]
    pub(crate) fn push(&mut self, job: Job<Q>) -> u32 {
        let ticket = self.first.wrapping_add(self.slots.len() as u32);
        job.ticket.set(ticket);
        self.slots.push_back(Some(job));
        ticket
    }

    pub(crate) fn push_front(&mut self, job: Job<Q>) -> u32 {
        self.first = self.first.wrapping_sub(1);
        job.ticket.set(self.first);
        self.slots.push_front(Some(job));
        self.first
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<Job<Q>> {
        let job = self.slots.pop_front()?;
        self.first = self.first.wrapping_add(1);
        self.tidy();
        job
    }

    #[inline]
    pub(crate) fn pop_back_if(
        &mut self,
        is_wanted: impl FnOnce(&Job<Q>) -> bool,
    ) -> Option<Job<Q>> {
        if !self.slots.back()?.as_ref().is_some_and(is_wanted) {
            return None;
        }
        let job = self.slots.pop_back()?;
        self.tidy();
        job
    }

    /// Takes out the job with this ticket. Others may get new tickets, and `moved` is told of each.
    #[inline]
    pub(crate) fn take(&mut self, ticket: u32, moved: impl FnMut(&Header)) -> Option<Job<Q>> {
        let job = self.slots.get_mut(ticket.wrapping_sub(self.first) as usize)?.take()?;
        self.holes += 1;
        self.tidy();
        if self.holes > self.len() + 16 {
            self.close_holes(moved);
        }
        Some(job)
    }

    /// Takes out `job`, if it is here.
    #[inline]
    pub(crate) fn remove(&mut self, job: &Header, moved: impl FnMut(&Header)) -> Option<Job<Q>> {
        let ticket = job.ticket.get();
        self.get(ticket).is_some_and(|found| found.is(job)).then(|| self.take(ticket, moved))?
    }

    #[inline]
    fn tidy(&mut self) {
        if self.holes > 0 {
            while let Some(None) = self.slots.front() {
                self.slots.pop_front();
                (self.first, self.holes) = (self.first.wrapping_add(1), self.holes - 1);
            }
            while let Some(None) = self.slots.back() {
                self.slots.pop_back();
                self.holes -= 1;
            }
        }
        if self.slots.is_empty() && self.slots.capacity() > KEPT {
            self.slots = VecDeque::with_capacity(KEPT);
        }
    }

    #[cold]
    fn close_holes(&mut self, mut moved: impl FnMut(&Header)) {
        self.slots.retain(Option::is_some);
        self.holes = 0;
        for (position, job) in self.iter().enumerate() {
            job.ticket.set(self.first.wrapping_add(position as u32));
            moved(job);
        }
    }
}
