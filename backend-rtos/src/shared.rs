//! A value that tasks and interrupts share.
//!
//! The cell is touched only under the kernel's lock, and never borrowed.
#![allow(unsafe_code, reason = "vouches that the lock guards a cell")]

use core::cell::Cell;

use crate::{capacities::Vacant, kernel};

/// A small optional value, read and written under the kernel's lock.
pub struct Shared<T>(Cell<Option<T>>);

// SAFETY: see the module's rule.
unsafe impl<T: Send> Sync for Shared<T> {}

impl<T: Send> Vacant for Shared<T> {
    const VACANT: Self = Self(Cell::new(None));
}

impl<T: Copy> Shared<T> {
    pub(crate) fn get(&self) -> Option<T> {
        kernel::locked(|| self.0.get())
    }

    pub(crate) fn replace(&self, value: Option<T>) -> Option<T> {
        kernel::locked(|| self.0.replace(value))
    }

    /// Empties it if it still holds `value`, and says whether it did.
    pub(crate) fn clear_if(&self, value: T) -> bool
    where
        T: PartialEq,
    {
        kernel::locked(|| self.0.get() == Some(value) && self.0.take().is_some())
    }
}
