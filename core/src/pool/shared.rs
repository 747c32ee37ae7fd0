//! The two kinds of handle: to a pool in a `static`, and to one on the heap.
//!
//! Closures capture handles, so each is two words, whatever it adds to its tasks. Only a static pool
//! with priorities needs a third.

use core::ops::Deref;

use super::Pool;
use crate::{
    extras::{Deadline, Extras, OwnLane},
    meta::Options,
    port::Port,
    raw::named_ref::NamedRef,
    storage::Storage,
};

/// A pointer to a pool: `&'static Pool<P>`, or `Arc<Pool<P>>`. It has no other implementations.
pub trait Shared<P: Port>:
    Sealed<P> + Deref<Target = Pool<P>> + Clone + Send + Sync + Unpin + 'static
{
}

pub trait Sealed<P: Port>: Sized {
    type Handle: Handle<P, Self>;

    fn as_static(&self) -> Option<&'static Pool<P>>;
}

/// A pool, and what is added to each task that is submitted through it.
pub trait Handle<P: Port, S>: Clone + Send + Sync + Unpin + 'static {
    fn new(pool: S) -> Self;

    fn pool(&self) -> &Pool<P>;

    fn share(&self) -> S;

    fn options(&self) -> Options;

    fn with_options(&self, options: Options) -> Self;

    /// Whether a task that is submitted now gets no options or extras.
    fn adds_nothing(&self) -> bool;

    /// For a task that is submitted now.
    #[inline]
    fn extras(&self) -> Extras {
        Extras::NONE
    }

    #[inline]
    fn deadline(&self) -> Deadline {
        Deadline::NONE
    }

    /// The innermost lane of this handle's tasks in which the running task has a place itself.
    #[inline]
    fn own_lane(&self) -> OwnLane {
        OwnLane::NONE
    }
}

pub struct StaticHandle<P: Port> {
    pool: NamedRef<Pool<P>>,
    priority: <P::Storage as Storage>::Priority,
}

impl<P: Port> StaticHandle<P> {
    #[inline]
    pub(super) const fn of(pool: &'static Pool<P>) -> Self {
        Self { pool: NamedRef::new(pool), priority: <P::Storage as Storage>::DEFAULT_PRIORITY }
    }
}

impl<P: Port> Shared<P> for &'static Pool<P> {}

impl<P: Port> Sealed<P> for &'static Pool<P> {
    type Handle = StaticHandle<P>;

    #[inline]
    fn as_static(&self) -> Option<&'static Pool<P>> {
        Some(self)
    }
}

impl<P: Port> Handle<P, &'static Pool<P>> for StaticHandle<P> {
    #[inline]
    fn new(pool: &'static Pool<P>) -> Self {
        Self::of(pool)
    }

    #[inline]
    fn pool(&self) -> &Pool<P> {
        self.pool.get()
    }

    #[inline]
    fn share(&self) -> &'static Pool<P> {
        self.pool.get()
    }

    #[inline]
    fn options(&self) -> Options {
        Options {
            name: self.pool.name(),
            priority: self.priority.as_ref().first().copied().unwrap_or(0),
        }
    }

    #[inline]
    fn with_options(&self, options: Options) -> Self {
        let mut handle =
            Self { pool: options.name.map_or(self.pool, |name| self.pool.named(name)), ..*self };
        handle.priority.as_mut().fill(options.priority);
        handle
    }

    #[inline]
    fn adds_nothing(&self) -> bool {
        matches!(self.options(), Options { name: None, priority: 0 })
    }
}

impl<P: Port> Clone for StaticHandle<P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P: Port> Copy for StaticHandle<P> {}

#[cfg(feature = "alloc")]
mod on_heap {
    use alloc::sync::Arc;
    use core::time::Duration;

    use super::{Deadline, Extras, Handle, Options, OwnLane, Pool, Port, Sealed, Shared};
    use crate::{machine::Lane, port::Parker, trace::Span};

    pub struct HeapHandle<P: Port> {
        pool: Arc<Pool<P>>,
        modifiers: Option<Arc<Modifiers>>,
    }

    #[derive(Clone)]
    pub(crate) struct Modifiers {
        options: Options,
        pub(crate) deadline: Option<Duration>,
        pub(crate) lane: Option<Arc<Lane>>,
    }

    impl<P: Port> HeapHandle<P> {
        #[inline]
        pub(crate) fn modifiers(&self) -> &Modifiers {
            const NONE: &Modifiers =
                &Modifiers { options: Options::DEFAULT, deadline: None, lane: None };
            self.modifiers.as_deref().unwrap_or(NONE)
        }

        pub(crate) fn modified(&self, change: impl FnOnce(&mut Modifiers)) -> Self {
            let mut modifiers = self.modifiers().clone();
            change(&mut modifiers);
            Self { pool: Arc::clone(&self.pool), modifiers: Some(Arc::new(modifiers)) }
        }
    }

    impl<P: Port> Shared<P> for Arc<Pool<P>> {}

    impl<P: Port> Sealed<P> for Arc<Pool<P>> {
        type Handle = HeapHandle<P>;

        #[inline]
        fn as_static(&self) -> Option<&'static Pool<P>> {
            None
        }
    }

    impl<P: Port> Handle<P, Arc<Pool<P>>> for HeapHandle<P> {
        fn new(pool: Arc<Pool<P>>) -> Self {
            Self { pool, modifiers: None }
        }

        #[inline]
        fn pool(&self) -> &Pool<P> {
            &self.pool
        }

        #[inline]
        fn share(&self) -> Arc<Pool<P>> {
            Arc::clone(&self.pool)
        }

        #[inline]
        fn options(&self) -> Options {
            self.modifiers().options
        }

        fn with_options(&self, options: Options) -> Self {
            self.modified(|modifiers| modifiers.options = options)
        }

        #[inline]
        fn adds_nothing(&self) -> bool {
            self.modifiers.is_none() && Span::current().is_none()
        }

        #[inline]
        fn extras(&self) -> Extras {
            Extras::new(self.deadline(), self.modifiers().lane.clone())
        }

        #[inline]
        fn deadline(&self) -> Deadline {
            self.modifiers()
                .deadline
                .map_or(Deadline::NONE, |span| Deadline::at(self.pool.platform().now().plus(span)))
        }

        #[inline]
        fn own_lane(&self) -> OwnLane {
            let Some(theirs) = self.modifiers().lane.as_deref() else { return OwnLane::NONE };
            Lane::held_by_running_task(|own| {
                theirs.and_parents().any(|lane| core::ptr::addr_eq(lane, own))
            })
        }
    }

    impl<P: Port> Clone for HeapHandle<P> {
        #[inline]
        fn clone(&self) -> Self {
            Self { pool: Arc::clone(&self.pool), modifiers: self.modifiers.clone() }
        }
    }
}
