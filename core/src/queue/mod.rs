//! Containers for waiting tasks. They know nothing of pools, and never drop an item.

mod array;
#[cfg(feature = "alloc")]
mod growing;
mod heap;
mod ranked;
#[cfg(all(test, feature = "alloc"))]
mod tests;

use core::ops::DerefMut;

pub use array::ArrayBlockingQueue;
#[cfg(feature = "alloc")]
pub use growing::GrowingQueue;
pub use heap::Heap;
pub use ranked::Ranked;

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

/// An item whose end may be unused.
///
/// # Safety
///
/// It must be the same value, whatever is written past [`used_bytes`](Self::used_bytes), and that
/// must be neither zero nor more than its size.
#[allow(unsafe_code, reason = "declares what the growing queue rests on")]
pub unsafe trait Trim {
    fn used_bytes(&self) -> usize;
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

    /// Moves the first item into `hand`, if there is one. Returning it would copy it twice more.
    fn pop(&mut self, hand: &mut T) -> bool;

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

    /// The caller has checked that there is room.
    #[inline]
    fn add(&mut self, item: T) {
        self.try_push(item).unwrap_or_else(|_| crate::sync::broken());
    }

    fn take_last(&mut self) -> Option<T>;

    /// Empties it, and gives back the memory of a burst.
    fn reset(&mut self);
}

/// Vectors of any type, all with one capacity.
pub trait Room {
    type Slots<T: Send>: Slots<T> + Send;
}

pub struct RoomFor<const N: usize>;

impl<const N: usize> Room for RoomFor<N> {
    type Slots<T: Send> = heapless::Vec<T, N>;
}

#[cfg(feature = "alloc")]
pub struct EndlessRoom;

#[cfg(feature = "alloc")]
impl Room for EndlessRoom {
    type Slots<T: Send> = alloc::vec::Vec<T>;
}

impl<T, const N: usize> Slots<T> for heapless::Vec<T, N> {
    const EMPTY: Self = Self::new();

    fn try_push(&mut self, item: T) -> Result<(), T> {
        self.push(item)
    }

    fn take_last(&mut self) -> Option<T> {
        self.pop()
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

    fn take_last(&mut self) -> Option<T> {
        self.pop()
    }

    fn reset(&mut self) {
        self.clear();
        self.shrink_to(KEPT_ROOM);
    }
}
