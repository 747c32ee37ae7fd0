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
    allow(clippy::drop_non_drop, reason = "a panic has a destructor only with std")
)]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

// Each module uses only those above it.
mod ctl;
mod sync;
mod time;

mod name;
mod port;
mod queue;
mod stats;

mod error;
mod hooks;
mod lock;

mod context;
mod hold;
mod trace;

mod work;

mod task;

mod storage;

mod config;
mod parcel;

mod machine;

mod pool;

mod api;

#[cfg(feature = "alloc")]
pub use self::{
    api::{completions::Completions, invoke::InvokeError},
    storage::Growing,
};
pub use self::{
    api::{
        ending::ShutdownReport,
        handle::{Cancel, TaskHandle},
        interrupt::IsrHandle,
        job::{Job, UnrunJobs},
        scope::{Scope, ScopedHandle},
        timer::{Delay, Repeat},
    },
    config::{Config, ConfigError, Policy, Queue, Settings},
    context::Context,
    ctl::State,
    error::{Interrupted, JoinError, RejectReason, Rejected},
    hooks::{Hooks, Outcome},
    name::Name,
    pool::{Admission, Overflow, Pool, PoolHandle, Port},
    port::{InterruptParker, Lock, Parker, SpawnError, ThreadSpawner, WorkerId},
    stats::{Stats, Timing},
    storage::{Capacities, Limits, Storage},
    time::Instant,
    work::WithValue,
};

/// For backends: drops the payload of a panic that they caught, even if its destructor panics.
#[cfg(feature = "std")]
pub fn drop_panic(payload: alloc::boxed::Box<dyn core::any::Any + Send>) {
    sync::dispose(payload);
}

/// The highest max size: what the 29 bits of the ctl word can count.
pub const MOST_WORKERS: usize = ctl::MOST_WORKERS;
