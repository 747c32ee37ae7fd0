//! What the store keeps of a job that has more than a closure: a name, a priority, a deadline or a lane.

use core::ops::{Index, IndexMut};

use slab::Slab;

use crate::{raw::job::Header, types::time::Instant};

/// A header's `index` is zero for a plain job, or one more than its entry's. With this bit, it is that of a
/// task in a scope's deque.
pub(crate) const IN_DEQUE: u32 = 1 << 31;

/// A slab that has emptied keeps room for this many values.
const KEPT: usize = 4096;

pub(crate) struct Entry {
    pub(crate) name: Option<&'static str>,
    pub(crate) priority: i32,
    pub(crate) expiry: Instant,
    /// Whether the monitor has its expiry.
    pub(crate) is_watched: bool,
    /// No other entry ever has the same.
    pub(crate) serial: u64,
    pub(crate) place: Place,
    /// A copy of its job's.
    pub(crate) ticket: u32,
    /// The topic of its scope, or zero.
    pub(crate) scope: usize,
    /// Its innermost lane.
    pub(crate) lane: Option<usize>,
    /// How many of its lanes have let it in, from the innermost out.
    pub(crate) entered: u8,
    /// It went over the bound.
    pub(crate) is_over: bool,
    /// Its submitter, if that is still waiting for room.
    pub(crate) waiter: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    /// In a thread's hands.
    Out,
    Ready,
    /// Waiting to enter this lane.
    Lane(usize),
    /// Due then. The ticket is the rest of its key.
    Timers(Instant),
    /// It holds a permit of each of its lanes.
    Running,
}

pub(crate) struct Entries {
    slab: Slab<Entry>,
    serials: u64,
    /// How many have a priority.
    pub(crate) prioritised: usize,
}

impl Entries {
    pub(crate) const NEW: Self = Self { slab: Slab::new(), serials: 0, prioritised: 0 };

    /// The entry that a header's `index` names.
    #[inline]
    pub(crate) fn at(index: u32) -> Option<usize> {
        (index as i32 > 0).then(|| index as usize - 1)
    }

    #[inline]
    pub(crate) fn of(job: &Header) -> Option<usize> {
        Self::at(job.index.get())
    }

    pub(crate) fn next_serial(&mut self) -> u64 {
        self.serials += 1;
        self.serials
    }

    #[inline]
    pub(crate) fn add(&mut self, job: &Header, entry: Entry) {
        self.prioritised += usize::from(entry.priority != 0);
        let index =
            u32::try_from(self.slab.insert(entry) + 1).ok().filter(|index| *index < IN_DEQUE);
        job.index.set(index.expect("a pool holds at most 2,147,483,646 tasks"));
    }

    #[inline]
    pub(crate) fn remove(&mut self, job: &Header) -> Option<Entry> {
        let entry = self.slab.remove(Self::of(job)?);
        self.prioritised -= usize::from(entry.priority != 0);
        job.index.set(0);
        shrink_if_empty(&mut self.slab);
        Some(entry)
    }

    pub(crate) fn get(&self, index: usize) -> Option<&Entry> {
        self.slab.get(index)
    }

    pub(crate) fn len(&self) -> usize {
        self.slab.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, &Entry)> {
        self.slab.iter()
    }

    /// For a job that has a new ticket.
    pub(crate) fn follow(&mut self, job: &Header) {
        if let Some(index) = Self::of(job) {
            self[index].ticket = job.ticket.get();
        }
    }
}

/// Gives back the memory of a burst, and says whether it did.
#[inline]
pub(crate) fn shrink_if_empty<T>(slab: &mut Slab<T>) -> bool {
    let is_wasted = slab.is_empty() && slab.capacity() > KEPT;
    if is_wasted {
        *slab = Slab::new();
    }
    is_wasted
}

impl Index<usize> for Entries {
    type Output = Entry;

    #[inline]
    fn index(&self, index: usize) -> &Entry {
        &self.slab[index]
    }
}

impl IndexMut<usize> for Entries {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut Entry {
        &mut self.slab[index]
    }
}
