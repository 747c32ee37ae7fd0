//! What only a task on a pool with a heap can carry: a deadline, a lane and a span. Without the
//! `alloc` feature none of it has a size.

use crate::{raw::wait::WaitQueue, time::Instant};

/// What a handle adds to each task that it submits.
pub trait Modifiers: Clone + Send + Sync + Unpin + 'static {
    const NONE: Self;

    /// For a task that is submitted `now`.
    fn extras(&self, now: impl FnOnce() -> Instant) -> Extras;

    fn deadline(&self, now: impl FnOnce() -> Instant) -> Deadline;

    /// The role of a task that waits for this handle's tasks, if it has a place in their lane itself.
    fn own_lane(&self) -> Option<WaitQueue>;
}

impl Modifiers for () {
    const NONE: Self = ();

    #[inline]
    fn extras(&self, _: impl FnOnce() -> Instant) -> Extras {
        Extras::NONE
    }

    #[inline]
    fn deadline(&self, _: impl FnOnce() -> Instant) -> Deadline {
        Deadline::NONE
    }

    #[inline]
    fn own_lane(&self) -> Option<WaitQueue> {
        None
    }
}

pub use build::*;

#[cfg(feature = "alloc")]
mod build {
    use alloc::{boxed::Box, sync::Arc};
    use core::time::Duration;

    use super::{Instant, Modifiers, WaitQueue};
    use crate::{machine::Lane, trace::Span};

    #[derive(Clone)]
    pub struct HeapModifiers {
        pub(crate) deadline: Option<Duration>,
        pub(crate) lane: Option<Arc<Lane>>,
    }

    impl Modifiers for HeapModifiers {
        const NONE: Self = Self { deadline: None, lane: None };

        #[inline]
        fn extras(&self, now: impl FnOnce() -> Instant) -> Extras {
            Extras {
                deadline: self.deadline(now),
                lane: self.lane.clone(),
                span: Span::current().map(Box::new),
            }
        }

        #[inline]
        fn deadline(&self, now: impl FnOnce() -> Instant) -> Deadline {
            Deadline(self.deadline.map_or(Instant::NEVER, |span| now().plus(span)))
        }

        fn own_lane(&self) -> Option<WaitQueue> {
            let theirs = self.lane.as_deref()?;
            Lane::held_by_running_task(|own| theirs.and_parents().any(|lane| core::ptr::addr_eq(lane, own)))
        }
    }

    /// Dropping it may run user code: a key's destructor, or a subscriber.
    pub struct Extras {
        pub(crate) deadline: Deadline,
        pub(crate) lane: Option<Arc<Lane>>,
        span: Option<Box<Span>>,
    }

    impl Extras {
        pub(crate) const NONE: Self = Self { deadline: Deadline::NONE, lane: None, span: None };

        #[inline]
        pub(crate) fn is_none(&self) -> bool {
            self.span.is_none() && !self.has_rules()
        }

        /// Whether the task has a deadline or a lane.
        #[inline]
        pub(crate) fn has_rules(&self) -> bool {
            self.lane.is_some() || self.deadline.get().is_some()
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
        pub(crate) fn in_span<R>(&self, task: impl FnOnce() -> R) -> R {
            let _entered = self.span.as_deref().map(Span::enter);
            task()
        }
    }

    #[derive(Clone, Copy)]
    pub struct Deadline(Instant);

    impl Deadline {
        pub(crate) const NONE: Self = Self(Instant::NEVER);

        #[inline]
        pub(crate) fn get(self) -> Option<Instant> {
            self.0.as_deadline()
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
        pub(crate) fn lane_only(&self) -> Self {
            Self::NONE
        }

        #[inline]
        pub(crate) fn close_span(&mut self) {}

        #[inline]
        pub(crate) fn in_span<R>(&self, task: impl FnOnce() -> R) -> R {
            task()
        }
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
}
