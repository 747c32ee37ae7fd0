//! A counter that tasks and interrupts share, also on a chip with no compare-and-swap.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub struct Counter(AtomicU32);

impl Counter {
    pub const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    pub fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }

    pub fn reset(&self) {
        self.0.store(0, Relaxed);
    }

    pub fn raise_to(&self, count: u32) {
        critical_section::with(|_| self.0.store(self.get().max(count), Relaxed));
    }

    /// Returns the count before.
    pub fn bump(&self) -> u32 {
        critical_section::with(|_| {
            let before = self.get();
            self.0.store(before + 1, Relaxed);
            before
        })
    }
}
