//! Items in the order of a key: the timers, and the priority queue.

use super::{Heap, Item, Room, Slots};

/// An item stays in one slot, whose index is its ticket. Only the heap's small entries move.
pub struct Ranked<T: Send, R: Room> {
    order: Heap<R>,
    items: R::Slots<T>,
    vacant: R::Slots<usize>,
}

impl<T: Item + Send, R: Room> Ranked<T, R> {
    pub const EMPTY: Self = Self { order: Heap::EMPTY, items: Slots::EMPTY, vacant: Slots::EMPTY };

    #[inline]
    pub fn len(&self) -> usize {
        self.order.len()
    }

    /// The ticket and key of the oldest item with the lowest key.
    #[inline]
    pub fn first(&self) -> Option<(usize, u64)> {
        self.order.first()
    }

    pub fn key(&self, ticket: usize) -> Option<u64> {
        self.order.key(ticket)
    }

    /// A stale ticket may give a later item.
    pub fn get(&self, ticket: usize) -> Option<&T> {
        self.items.get(ticket).filter(|item| !item.is_hole())
    }

    /// In no order.
    pub fn items(&self) -> impl Iterator<Item = &T> {
        self.items.iter().filter(|item| !item.is_hole())
    }

    /// Gives its ticket, and the item in its slot. The caller has checked that there is room.
    pub fn insert(&mut self, key: u64, item: T) -> (usize, &T) {
        let ticket = self.vacant.take_last().unwrap_or_else(|| {
            self.items.add(T::HOLE);
            self.items.len() - 1
        });
        self.items[ticket] = item;
        self.order.insert(ticket, key);
        (ticket, &self.items[ticket])
    }

    /// `ticket` must be in use.
    pub fn remove(&mut self, ticket: usize) -> T {
        let item = self.items[ticket].take();
        self.order.remove(ticket);
        self.vacant.add(ticket);
        if self.len() == 0 {
            self.order.reset();
            self.items.reset();
            self.vacant.reset();
        }
        item
    }
}
