//! The `no_std` core of ebbpool, a thread pool with the rules of the JDK's `ThreadPoolExecutor`.
//!
//! Programs name a backend: `ebbpool` for OS threads, or `ebbpool-rtos` for FreeRTOS. Name this
//! crate to write code that runs on both, against [`PoolHandle`] and [`Port`], or to write a backend.
//!
//! It needs no allocator and no compare-and-swap. The `alloc` feature adds storage that grows, and
//! `std` catches panics.
#![no_std]
#![cfg_attr(
    not(feature = "tracing"),
    allow(clippy::drop_non_drop, reason = "only some builds give panics and spans a destructor")
)]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

// Each uses only those above it: see docs/architecture.md.
mod shim;

mod ctl;

mod types;

mod port;

mod raw;

mod queue;

mod executor;

mod api;

#[cfg(feature = "alloc")]
mod host;

#[doc(hidden)]
pub use self::api::storage::options;
#[cfg(feature = "alloc")]
pub use self::host::exports::*;
#[cfg(feature = "critical-section")]
pub use self::raw::lock::CriticalSectionLock;
#[cfg(feature = "spin")]
pub use self::raw::lock::SpinLock;
pub use self::{
    api::{
        Capacities, Delay, IsrHandle, Job, Overflow, Pool, PoolHandle, Port, Scope, ScopedHandle,
        Shared, ShutdownReport, Storage, TaskHandle, UnrunJobs,
    },
    ctl::{MOST_WORKERS, State},
    port::{
        Alarm, Held, InterruptParker, Lock, ParkReason, Parker, Platform, SpawnError,
        ThreadSpawner, WorkerId,
    },
    raw::item::WorkItem,
    types::{
        call::WithValue,
        config::{Config, ConfigError, Policy, Queue, Settings},
        context::Context,
        error::{Interrupted, JoinError, RejectError, RejectReason, Rejected, RunError},
        hooks::{Hooks, Outcome},
        limits::Limits,
        name::Name,
        outcomes::{Admission, Cancel},
        stats::{Running, Stats, Timing},
        time::{Instant, Repeat},
    },
};
