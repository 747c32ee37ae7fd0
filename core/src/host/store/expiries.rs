//! The deadlines of the jobs that have not started, for the monitor's thread.

use alloc::collections::BinaryHeap;
use core::cmp::Reverse;

use super::entry::Entries;
use crate::types::time::Instant;

/// A job that ends leaves its deadline here, since most never pass. Those are cleared in bulk.
pub(crate) struct Expiries(BinaryHeap<Reverse<Expiry>>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Expiry {
    at: Instant,
    serial: u64,
    entry: usize,
}

impl Expiry {
    fn is_live(&self, entries: &Entries) -> bool {
        entries.get(self.entry).is_some_and(|entry| entry.serial == self.serial)
    }
}

impl Expiries {
    pub(crate) const NEW: Self = Self(BinaryHeap::new());

    #[inline]
    pub(crate) fn add(&mut self, entry: usize, entries: &Entries) {
        if self.0.len() > 2 * entries.len() + 256 {
            self.0.retain(|expiry| expiry.0.is_live(entries));
        }
        self.0.push(Reverse(Expiry {
            at: entries[entry].expiry,
            serial: entries[entry].serial,
            entry,
        }));
    }

    pub(crate) fn first(&mut self, entries: &Entries) -> Instant {
        while self.0.peek().is_some_and(|first| !first.0.is_live(entries)) {
            self.0.pop();
        }
        if self.0.is_empty() {
            self.0.shrink_to(1024);
        }
        self.0.peek().map_or(Instant::NEVER, |first| first.0.at)
    }

    /// The entry of a job whose deadline has passed.
    pub(crate) fn pop(&mut self, now: Instant, entries: &Entries) -> Option<usize> {
        (self.first(entries) <= now).then(|| self.0.pop())?.map(|expiry| expiry.0.entry)
    }
}
