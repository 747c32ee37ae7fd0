//! The jobs that a worker could start now, in the queue's order.

use alloc::collections::BTreeMap;

use super::{entry::Entries, fifo::Fifo};
use crate::raw::job::{Flavor, Job};

/// The highest rank goes first, and each rank is first in, first out. Unless the queue is by priority,
/// every job has rank zero.
#[repr(C)]
pub(crate) struct Ready<Q: Flavor> {
    pub(crate) len: usize,
    usual: Fifo<Q>,
    /// None is empty.
    others: BTreeMap<i32, Fifo<Q>>,
}

impl<Q: Flavor> Ready<Q> {
    pub(crate) const NEW: Self = Self { len: 0, usual: Fifo::new(), others: BTreeMap::new() };

    /// Returns the job's ticket.
    #[inline]
    pub(crate) fn push(&mut self, job: Job<Q>, rank: i32) -> u32 {
        self.len += 1;
        if rank == 0 {
            self.usual.push(job)
        } else {
            self.others.entry(rank).or_insert_with(Fifo::new).push(job)
        }
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<Job<Q>> {
        let job = if self.others.is_empty() { self.usual.pop() } else { self.pop_by_rank() }?;
        self.len -= 1;
        Some(job)
    }

    fn pop_by_rank(&mut self) -> Option<Job<Q>> {
        let Some(mut highest) =
            self.others.last_entry().filter(|rank| *rank.key() > 0 || self.usual.is_empty())
        else {
            return self.usual.pop();
        };
        let job = highest.get_mut().pop();
        if highest.get().is_empty() {
            highest.remove();
        }
        job
    }

    pub(crate) fn get(&self, rank: i32, ticket: u32) -> Option<&Job<Q>> {
        if rank == 0 { Some(&self.usual) } else { self.others.get(&rank) }?.get(ticket)
    }

    pub(crate) fn take(&mut self, rank: i32, ticket: u32, entries: &mut Entries) -> Option<Job<Q>> {
        let fifo = if rank == 0 { &mut self.usual } else { self.others.get_mut(&rank)? };
        let job = fifo.take(ticket, |moved| entries.follow(moved))?;
        if rank != 0 && fifo.is_empty() {
            self.others.remove(&rank);
        }
        self.len -= 1;
        Some(job)
    }

    /// Each rank, lowest first.
    pub(crate) fn ranks(&self) -> impl DoubleEndedIterator<Item = (i32, &Fifo<Q>)> {
        let ranks = |range| self.others.range(range).map(|(rank, fifo): (&i32, _)| (*rank, fifo));
        ranks(i32::MIN..=-1).chain([(0, &self.usual)]).chain(ranks(1..=i32::MAX))
    }
}
