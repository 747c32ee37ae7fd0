//! A value that tasks and interrupts share.

use core::cell::Cell;

use critical_section::Mutex;

use crate::capacities::Vacant;

/// A small optional value, read and written in a critical section.
pub struct Shared<T>(Mutex<Cell<Option<T>>>);

impl<T: Send> Vacant for Shared<T> {
    const VACANT: Self = Self(Mutex::new(Cell::new(None)));
}

impl<T: Copy> Shared<T> {
    pub(crate) fn get(&self) -> Option<T> {
        critical_section::with(|cs| self.0.borrow(cs).get())
    }

    pub(crate) fn replace(&self, value: Option<T>) -> Option<T> {
        critical_section::with(|cs| self.0.borrow(cs).replace(value))
    }

    /// Empties it if it still holds `value`, and says whether it did.
    pub(crate) fn clear_if(&self, value: T) -> bool
    where
        T: PartialEq,
    {
        critical_section::with(|_| self.get() == Some(value) && self.replace(None).is_some())
    }
}
