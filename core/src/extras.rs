//! What only a task on a pool with a heap can carry: a deadline, a lane and a span. Without the
//! `alloc` feature none of it has a size.

use crate::time::Instant;

pub use build::*;

#[cfg(feature = "alloc")]
mod build {
    use alloc::{boxed::Box, sync::Arc};

    use super::Instant;
    use crate::{machine::Lane, trace::Span};

    /// Dropping it may run user code: a key's destructor, or a subscriber.
    pub struct Extras {
        pub(crate) deadline: Deadline,
        pub(crate) lane: Option<Arc<Lane>>,
        span: Option<Box<Span>>,
    }

    impl Extras {
        pub(crate) const NONE: Self = Self { deadline: Deadline::NONE, lane: None, span: None };

        /// With the span that the caller is in.
        #[inline]
        pub(crate) fn new(deadline: Deadline, lane: Option<Arc<Lane>>) -> Self {
            Self { deadline, lane, span: Span::current().map(Box::new) }
        }

        #[inline]
        pub(crate) fn is_none(&self) -> bool {
            self.span.is_none() && !self.has_rules()
        }

        /// Whether the task has a deadline or a lane.
        #[inline]
        pub(crate) fn has_rules(&self) -> bool {
            self.has_lane() || self.deadline.get().is_some()
        }

        #[inline]
        pub(crate) fn has_lane(&self) -> bool {
            self.lane.is_some()
        }

        #[inline]
        pub(crate) fn lane(&self) -> Option<&Arc<Lane>> {
            self.lane.as_ref()
        }

        /// A copy that has only the lane.
        #[inline]
        pub(crate) fn lane_only(&self) -> Self {
            Self { lane: self.lane.clone(), ..Self::NONE }
        }

        #[inline]
        pub(crate) fn close_span(&mut self) {
            self.span = None;
        }

        #[inline]
        pub(crate) fn enter_span(&self) -> impl Sized {
            self.span.as_deref().map(Span::enter)
        }
    }

    #[derive(Clone, Copy)]
    pub struct Deadline(Instant);

    impl Deadline {
        pub(crate) const NONE: Self = Self(Instant::NEVER);

        #[inline]
        pub(crate) fn at(time: Instant) -> Self {
            Self(time)
        }

        #[inline]
        pub(crate) fn get(self) -> Option<Instant> {
            self.0.as_deadline()
        }
    }

    /// The address of a lane that a task shares with one that it may wait for.
    #[derive(Clone, Copy, PartialEq)]
    pub struct OwnLane(usize);

    impl OwnLane {
        pub(crate) const NONE: Self = Self(0);

        pub(crate) fn of(lane: Option<&Lane>) -> Self {
            lane.map_or(Self::NONE, |lane| Self(core::ptr::from_ref(lane).addr()))
        }

        pub(crate) fn is(self, lane: &Lane) -> bool {
            self == Self::of(Some(lane))
        }
    }
}

#[cfg(not(feature = "alloc"))]
#[cfg_attr(false, mutants::skip)]
mod build {
    use super::Instant;

    pub struct Extras {
        pub(crate) deadline: Deadline,
    }

    impl Extras {
        pub(crate) const NONE: Self = Self { deadline: Deadline };

        #[inline]
        pub(crate) fn is_none(&self) -> bool {
            true
        }

        #[inline]
        pub(crate) fn has_rules(&self) -> bool {
            false
        }

        #[inline]
        pub(crate) fn has_lane(&self) -> bool {
            false
        }

        #[inline]
        pub(crate) fn lane_only(&self) -> Self {
            Self::NONE
        }

        #[inline]
        pub(crate) fn close_span(&mut self) {}

        #[inline]
        pub(crate) fn enter_span(&self) -> impl Sized {}
    }

    #[derive(Clone, Copy)]
    pub struct Deadline;

    impl Deadline {
        pub(crate) const NONE: Self = Self;

        #[inline]
        pub(crate) fn get(self) -> Option<Instant> {
            None
        }
    }

    #[derive(Clone, Copy)]
    pub struct OwnLane;

    impl OwnLane {
        pub(crate) const NONE: Self = Self;
    }
}
