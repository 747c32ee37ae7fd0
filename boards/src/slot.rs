//! A value that tasks and interrupts share, also on a chip with no compare-and-swap.

use core::cell::Cell;

use critical_section::Mutex;

/// A place for one small value, to declare as a `static`.
pub struct Slot<T>(Mutex<Cell<Option<T>>>);

impl<T: Copy> Slot<T> {
    /// An empty slot.
    #[expect(clippy::new_without_default, reason = "only of use in a static")]
    pub const fn new() -> Self {
        Self(Mutex::new(Cell::new(None)))
    }

    /// A copy of what it holds.
    pub fn get(&self) -> Option<T> {
        critical_section::with(|cs| self.0.borrow(cs).get())
    }

    /// Replaces what it holds.
    pub fn set(&self, value: Option<T>) {
        critical_section::with(|cs| self.0.borrow(cs).set(value));
    }

    /// Empties it.
    pub fn take(&self) -> Option<T> {
        critical_section::with(|cs| self.0.borrow(cs).take())
    }
}
