//! Without the `tracing` feature, a task's span has no size.

pub(crate) struct Span;

pub(crate) struct Entered;

impl Span {
    pub(crate) const NONE: Self = Self;

    #[inline]
    pub(crate) fn current() -> Self {
        Self
    }

    #[inline]
    pub(crate) fn enter(&self) -> Entered {
        Entered
    }
}
