//! Containers for waiting tasks. They know nothing of pools, and never drop an item.

mod array;
#[cfg(feature = "alloc")]
mod growing;
mod ranked;
#[cfg(all(test, feature = "alloc"))]
mod tests;

use core::ops::DerefMut;

pub use array::ArrayBlockingQueue;
#[cfg(feature = "alloc")]
pub use growing::GrowingQueue;
pub use ranked::{Node, Ranked, Side};

/// An emptied container keeps room for this many items, so that everyday bursts allocate nothing.
#[cfg(feature = "alloc")]
const KEPT_ROOM: usize = 4096;

/// An item that can be moved out of its place, leaving a hole there.
pub trait Item {
    const HOLE: Self;

    fn is_hole(&self) -> bool;

    #[inline]
    fn take(&mut self) -> Self
    where
        Self: Sized,
    {
        core::mem::replace(self, Self::HOLE)
    }
}

/// A first-in, first-out queue from which any item can leave early.
pub trait Line<T> {
    const EMPTY: Self;

    fn len(&self) -> usize;

    #[inline]
    fn is_shorter_than(&self, limit: usize) -> bool {
        self.len() < limit
    }

    /// The ticket that the next item will get.
    fn next_ticket(&self) -> usize;

    /// The caller has checked that there is room.
    fn push(&mut self, item: T);

    fn pop(&mut self) -> Option<T>;

    fn front(&self) -> Option<&T>;

    /// Removes the first item that is `wanted`. Given a ticket, it need look nowhere else. Items
    /// whose tickets change are passed to `renumbered`.
    fn remove(
        &mut self,
        ticket: Option<usize>,
        wanted: impl Fn(&T) -> bool,
        renumbered: impl Fn(&T, usize),
    ) -> Option<T>;
}

/// A vector, fixed or growing.
pub trait Slots<T>: DerefMut<Target = [T]> {
    const EMPTY: Self;

    /// Gives the item back if there is no room.
    fn try_push(&mut self, item: T) -> Result<(), T>;

    /// Empties it, and gives back the memory of a burst.
    fn reset(&mut self);
}

impl<T, const N: usize> Slots<T> for heapless::Vec<T, N> {
    const EMPTY: Self = Self::new();

    fn try_push(&mut self, item: T) -> Result<(), T> {
        self.push(item)
    }

    fn reset(&mut self) {
        self.clear();
    }
}

#[cfg(feature = "alloc")]
impl<T> Slots<T> for alloc::vec::Vec<T> {
    const EMPTY: Self = Self::new();

    fn try_push(&mut self, item: T) -> Result<(), T> {
        self.push(item);
        Ok(())
    }

    fn reset(&mut self) {
        self.clear();
        self.shrink_to(KEPT_ROOM);
    }
}
