//! What the tests need of a backend.

use core::time::Duration;

/// A backend's way to let its workers run.
pub trait Rig {
    /// Panics quietly, on a target that can unwind.
    fn panic(&self) -> Option<fn() -> !> {
        None
    }

    /// Lets the workers come to rest, and says whether `is_expected` then holds. A backend that
    /// cannot tell when they have polls it, up to a time limit.
    fn settle(&mut self, is_expected: &mut dyn FnMut() -> bool) -> bool;

    /// Lets enough time pass for a delay of `span` to end. On a clock that ticks, that is a little more.
    fn pass(&mut self, span: Duration);

    /// Returns once an interrupt has called `handler`. Only the interrupt scenarios use it.
    fn interrupt(&mut self, _handler: &mut (dyn FnMut() + Send)) {
        unimplemented!("this rig has no interrupt");
    }
}
