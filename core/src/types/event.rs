//! What a pool tells `tracing`. With that feature off, nothing here does anything.

use super::{error::RejectReason, name::Name};
use crate::ctl::State;

pub(crate) const IS_TRACING: bool = cfg!(feature = "tracing");

#[cfg_attr(not(feature = "tracing"), expect(dead_code))]
#[derive(Clone, Copy)]
pub(crate) enum Event<'a> {
    WorkerStarted { worker: usize },
    WorkerRetired { worker: usize },
    Refused(RejectReason),
    Discarded,
    Displaced,
    Expired,
    Panicked(Option<&'a str>),
    Entered(State),
}

impl Event<'_> {
    #[cfg(not(feature = "tracing"))]
    #[inline]
    pub(crate) fn emit(self, _: impl FnOnce() -> Name) {}

    #[cfg(feature = "tracing")]
    pub(crate) fn emit(self, pool: impl FnOnce() -> Name) {
        use tracing::{debug, error, info, warn};

        const TARGET: &str = "ebbpool";
        let pool = &*pool();
        crate::shim::span::emit(|| match self {
            Self::WorkerStarted { worker } => {
                debug!(target: TARGET, pool, worker, "worker started")
            }
            Self::WorkerRetired { worker } => {
                debug!(target: TARGET, pool, worker, "worker retired")
            }
            Self::Refused(reason) => warn!(target: TARGET, pool, ?reason, "task refused"),
            Self::Discarded => warn!(target: TARGET, pool, "task discarded"),
            Self::Displaced => warn!(target: TARGET, pool, "task displaced"),
            Self::Expired => warn!(target: TARGET, pool, "task expired"),
            Self::Panicked(panic) => error!(target: TARGET, pool, panic, "panic caught"),
            Self::Entered(state) => info!(target: TARGET, pool, %state, "state changed"),
        });
    }
}
