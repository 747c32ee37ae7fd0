//! Tickets in the order of a key. Unlike `BinaryHeap`, it can remove any of them.
//!
//! An operation takes amortised logarithmic time. Most entries are near the bottom, so adding a random
//! key or removing a random ticket moves few of them, and misses the cache seldom.

use super::{Room, Slots};

/// Half the levels of a binary heap, and siblings lie side by side in memory.
const CHILDREN: usize = 4;

#[derive(Clone, Copy)]
struct Entry {
    key: u64,
    arrival: u64,
    ticket: usize,
}

impl Entry {
    fn order(&self) -> (u64, u64) {
        (self.key, self.arrival)
    }
}

/// Lowest key first; equal keys stay in the order of their arrival.
pub struct Heap<R: Room> {
    entries: R::Slots<Entry>,
    /// For each ticket, where its entry is or last was.
    places: R::Slots<usize>,
    arrivals: u64,
}

impl<R: Room> Heap<R> {
    pub const EMPTY: Self = Self { entries: Slots::EMPTY, places: Slots::EMPTY, arrivals: 0 };

    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The first ticket, and its key.
    #[inline]
    pub fn first(&self) -> Option<(usize, u64)> {
        self.entries.first().map(|entry| (entry.ticket, entry.key))
    }

    pub fn key(&self, ticket: usize) -> Option<u64> {
        Some(self.entries[self.place(ticket)?].key)
    }

    /// `ticket` must be absent, and less than the room.
    pub fn insert(&mut self, ticket: usize, key: u64) {
        while self.places.len() <= ticket {
            self.places.add(0);
        }
        let entry = Entry { key, arrival: self.arrivals, ticket };
        self.arrivals += 1;
        self.entries.add(entry);
        self.settle(self.len() - 1, entry);
    }

    /// Does nothing for a ticket that is absent.
    pub fn remove(&mut self, ticket: usize) {
        if let Some(gap) = self.place(ticket)
            && let Some(last) = self.entries.take_last()
            && gap < self.len()
        {
            self.settle(gap, last);
        }
    }

    /// Empties it, and gives back the memory of a burst.
    pub fn reset(&mut self) {
        self.entries.reset();
        self.places.reset();
    }

    fn place(&self, ticket: usize) -> Option<usize> {
        let place = *self.places.get(ticket)?;
        (self.entries.get(place)?.ticket == ticket).then_some(place)
    }

    /// Moves the gap up or down to where `entry` belongs, and fills it.
    fn settle(&mut self, mut gap: usize, entry: Entry) {
        let (entries, places) = (&mut *self.entries, &mut *self.places);
        loop {
            let order = |place: &usize| entries[*place].order();
            let parent = gap.checked_sub(1).map(|before| before / CHILDREN);
            let children = gap * CHILDREN + 1..entries.len().min((gap + 1) * CHILDREN + 1);
            let next = parent.filter(|parent| entry.order() < order(parent)).or_else(|| {
                children.min_by_key(order).filter(|child| order(child) < entry.order())
            });
            entries[gap] = next.map_or(entry, |next| entries[next]);
            places[entries[gap].ticket] = gap;
            let Some(next) = next else { return };
            gap = next;
        }
    }
}
