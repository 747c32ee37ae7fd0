//! The `no_std` core of ebbpool, a thread pool with the rules of the JDK's `ThreadPoolExecutor`.
//!
//! Programs name a backend: `ebbpool` for OS threads, or `ebbpool-rtos` for FreeRTOS. Name this
//! crate to write code that runs on both, against [`PoolHandle`] and [`Port`], or to write a backend.
//!
//! It needs no allocator and no compare-and-swap. The `alloc` feature adds storage that grows, and
//! `std` catches panics.
#![no_std]
#![cfg_attr(
    not(feature = "std"),
    allow(clippy::drop_non_drop, reason = "only `std` gives panics and extras a destructor")
)]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

// The vocabulary.
mod call;
mod config;
mod context;
mod ctl;
mod error;
mod extras;
mod hooks;
mod meta;
mod name;
mod port;
mod stats;
mod storage;
mod sync;
mod time;
mod trace;
mod usage;

// The layers, from the bottom: docs/architecture.md.
mod raw;

mod machine;

mod pool;

mod batch;

#[cfg(feature = "std")]
pub mod current;

#[cfg(feature = "std")]
pub use self::batch::keyed::Keyed;
#[cfg(feature = "critical-section")]
pub use self::raw::lock::CriticalSectionLock;
#[doc(hidden)]
pub use self::storage::options;
pub use self::{
    batch::scope::ScopedHandle,
    call::WithValue,
    config::{Config, ConfigError, Policy, Queue, Settings},
    context::Context,
    ctl::{MOST_WORKERS, State},
    error::{Interrupted, JoinError, RejectError, RejectReason, Rejected, RunError},
    hooks::{Hooks, Outcome},
    name::Name,
    pool::{
        Admission, Cancel, Delay, IsrHandle, Job, Overflow, Pool, PoolHandle, Shared,
        ShutdownReport, TaskHandle, UnrunJobs,
    },
    port::{
        Held, InterruptParker, Lock, ParkReason, Parker, Platform, Port, SpawnError, ThreadSpawner,
        WorkerId,
    },
    raw::{item::WorkItem, scope::Scope},
    stats::{Running, Stats, Timing},
    storage::{Capacities, Limits, Storage},
    time::{Instant, Repeat},
};
#[cfg(feature = "alloc")]
pub use self::{
    batch::{
        completions::Completions,
        invoke::InvokeError,
        map::{Map, Values},
    },
    storage::Growing,
};

/// For backends: drops the payload of a panic that they caught, even if its destructor panics.
#[cfg(feature = "std")]
pub fn drop_panic(payload: alloc::boxed::Box<dyn core::any::Any + Send>) {
    sync::dispose(payload);
}

#[cfg(ebbpool_count_holds)]
static HOLDS: core::sync::atomic::AtomicUsize = core::sync::atomic::AtomicUsize::new(0);

/// For the benchmarks: how often the lock of any pool has been held.
#[cfg(ebbpool_count_holds)]
pub fn holds() -> u64 {
    HOLDS.load(core::sync::atomic::Ordering::Relaxed) as u64
}
