//! The `tracing` feature. With it off, nothing here has a size or does anything.

use crate::{ctl::State, error::RejectReason, name::Name};

#[cfg_attr(not(feature = "tracing"), expect(dead_code))]
#[derive(Clone, Copy)]
pub(crate) enum Event<'a> {
    WorkerStarted { worker: usize },
    WorkerRetired { worker: usize },
    Refused(RejectReason),
    Discarded,
    Displaced,
    Panicked(Option<&'a str>),
    Entered(State),
}

#[cfg(feature = "alloc")]
pub(crate) use enabled::Span;
pub(crate) use enabled::emit;

#[cfg(feature = "tracing")]
mod enabled {
    use tracing::{debug, error, info, warn};

    use super::{Event, Name};
    use crate::sync;

    /// The span that a task was submitted in.
    pub(crate) struct Span(Option<tracing::Span>);

    impl Span {
        pub(crate) fn current() -> Option<Self> {
            let span = call_subscriber(tracing::Span::current).filter(|span| !span.is_none())?;
            Some(Self(Some(span)))
        }

        pub(crate) fn enter(&self) -> Entered<'_> {
            Entered(self.0.as_ref().and_then(|span| call_subscriber(|| span.enter())))
        }
    }

    pub(crate) struct Entered<'a>(Option<tracing::span::Entered<'a>>);

    impl Drop for Entered<'_> {
        fn drop(&mut self) {
            call_subscriber(|| self.0 = None);
        }
    }

    impl Drop for Span {
        fn drop(&mut self) {
            call_subscriber(|| self.0 = None);
        }
    }

    pub(crate) fn emit(pool: impl FnOnce() -> Name, event: Event<'_>) {
        const TARGET: &str = "ebbpool";
        let pool = &*pool();
        call_subscriber(|| match event {
            Event::WorkerStarted { worker } => {
                debug!(target: TARGET, pool, worker, "worker started")
            }
            Event::WorkerRetired { worker } => {
                debug!(target: TARGET, pool, worker, "worker retired")
            }
            Event::Refused(reason) => warn!(target: TARGET, pool, ?reason, "task refused"),
            Event::Discarded => warn!(target: TARGET, pool, "task discarded"),
            Event::Displaced => warn!(target: TARGET, pool, "task displaced"),
            Event::Panicked(panic) => error!(target: TARGET, pool, panic, "panic caught"),
            Event::Entered(state) => info!(target: TARGET, pool, %state, "state changed"),
        });
    }

    /// A subscriber is user code, and its panic must neither end a worker nor lose a task.
    fn call_subscriber<R>(call: impl FnOnce() -> R) -> Option<R> {
        sync::catch(call).map_err(sync::dispose).ok()
    }
}

#[cfg(not(feature = "tracing"))]
#[cfg_attr(false, mutants::skip)]
mod enabled {
    use super::{Event, Name};

    #[cfg(feature = "alloc")]
    pub(crate) enum Span {}

    #[cfg(feature = "alloc")]
    impl Span {
        #[inline]
        pub(crate) fn current() -> Option<Self> {
            None
        }

        pub(crate) fn enter(&self) -> &Self {
            self
        }
    }

    #[inline]
    pub(crate) fn emit(_: impl FnOnce() -> Name, _: Event<'_>) {}
}
