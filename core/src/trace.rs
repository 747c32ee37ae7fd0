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

pub(crate) use enabled::{Origin, emit};

#[cfg(feature = "tracing")]
mod enabled {
    use tracing::{Span, debug, error, info, span::Entered, warn};

    use super::{Event, Name};
    use crate::sync;

    /// The span that a task was submitted in.
    pub(crate) struct Origin(Option<Span>);

    impl Origin {
        pub(crate) const NONE: Self = Self(None);

        pub(crate) fn here() -> Self {
            Self(call_subscriber(Span::current))
        }

        pub(crate) fn enter<R>(&self, task: impl FnOnce() -> R) -> R {
            let _inside = Inside(self.0.as_ref().and_then(|span| call_subscriber(|| span.enter())));
            task()
        }
    }

    struct Inside<'a>(Option<Entered<'a>>);

    impl Drop for Inside<'_> {
        fn drop(&mut self) {
            call_subscriber(|| self.0 = None);
        }
    }

    impl Drop for Origin {
        fn drop(&mut self) {
            if let Some(span) = self.0.take() {
                call_subscriber(|| drop(span));
            }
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

    pub(crate) struct Origin;

    impl Origin {
        pub(crate) const NONE: Self = Self;

        #[inline]
        pub(crate) fn here() -> Self {
            Self
        }

        #[inline]
        pub(crate) fn enter<R>(&self, task: impl FnOnce() -> R) -> R {
            task()
        }
    }

    #[inline]
    pub(crate) fn emit(_: impl FnOnce() -> Name, _: Event<'_>) {}
}
