//! The queue that grows on the heap.

use alloc::collections::VecDeque;

use super::{Item, KEPT_ROOM, Line};

/// An item's ticket is its position, counted from the first item ever pushed. One that leaves early
/// leaves a hole, so that the other tickets hold. The front is never a hole.
pub struct GrowingQueue<T> {
    items: VecDeque<T>,
    front_ticket: usize,
    holes: usize,
}

impl<T: Item> GrowingQueue<T> {
    #[inline]
    fn pop_front(&mut self) -> Option<T> {
        let item = self.items.pop_front()?;
        self.front_ticket = self.front_ticket.wrapping_add(1);
        Some(item)
    }

    #[inline]
    fn tidy(&mut self) {
        while self.holes > 0 && self.items.front().is_some_and(T::is_hole) {
            self.pop_front();
            self.holes -= 1;
        }
        if self.items.is_empty() {
            self.items.shrink_to(KEPT_ROOM);
        }
    }

    /// Done only when holes outnumber items, so its cost is constant for each hole.
    fn close_holes(&mut self, renumbered: impl Fn(&T, usize)) {
        self.items.retain(|item| !item.is_hole());
        self.holes = 0;
        for (index, item) in self.items.iter().enumerate() {
            renumbered(item, self.front_ticket.wrapping_add(index));
        }
    }
}

impl<T: Item> Line<T> for GrowingQueue<T> {
    const EMPTY: Self = Self { items: VecDeque::new(), front_ticket: 0, holes: 0 };

    #[inline]
    fn len(&self) -> usize {
        self.items.len() - self.holes
    }

    #[inline]
    fn next_ticket(&self) -> usize {
        self.front_ticket.wrapping_add(self.items.len())
    }

    #[inline]
    fn push(&mut self, item: T) {
        self.items.push_back(item);
    }

    #[inline]
    fn pop(&mut self) -> Option<T> {
        let item = self.pop_front()?;
        self.tidy();
        Some(item)
    }

    fn front(&self) -> Option<&T> {
        self.items.front()
    }

    fn remove(
        &mut self,
        ticket: Option<usize>,
        wanted: impl Fn(&T) -> bool,
        renumbered: impl Fn(&T, usize),
    ) -> Option<T> {
        let is_wanted = |item: &&mut T| !item.is_hole() && wanted(item);
        let found = match ticket {
            Some(ticket) => {
                let index = ticket.wrapping_sub(self.front_ticket);
                self.items.get_mut(index).filter(is_wanted)
            }
            None => self.items.iter_mut().find(is_wanted),
        };
        let item = found?.take();
        self.holes += 1;
        self.tidy();
        if self.holes > self.len() {
            self.close_holes(renumbered);
        }
        Some(item)
    }
}

#[cfg(test)]
impl<T> GrowingQueue<T> {
    pub(super) fn room(&self) -> usize {
        self.items.capacity()
    }
}
