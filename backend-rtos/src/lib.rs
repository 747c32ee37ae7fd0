//! ebbpool on FreeRTOS: a thread pool in one `static`, with no heap, fed from tasks and interrupts.
//!
//! ```no_run
//! use ebbpool_rtos::{Config, StartError, ThreadPool, capacities};
//!
//! static POOL: ThreadPool<capacities!(workers: 4, queue: 16, closure_bytes: 24, stack_bytes: 2048)> =
//!     ThreadPool::new();
//!
//! fn start() -> Result<(), StartError> {
//!     POOL.start("pool", 2, Config::new().core_size(1).max_size(4))?;
//!     Ok(())
//! }
//!
//! fn on_interrupt(frame: &'static mut [u8; 64]) -> Option<&'static mut [u8; 64]> {
//!     let refused = POOL.isr().try_execute_on(frame, |frame| frame.sort_unstable()).err()?;
//!     Some(refused.into_value())
//! }
//! ```
//!
//! The firmware supplies the kernel, 10.0 or later, and compiles this crate's `c/ebbpool_shim.c` with it.
//! `docs/firmware.md` shows how.
#![no_std]

#[cfg(target_os = "espidf")]
compile_error!(
    "ebbpool-rtos does not support ESP-IDF: use the `ebbpool` crate, which runs on its std"
);

// Each module uses only those above it.
mod tick;

mod kernel;

mod capacities;
mod error;
mod shared;
mod stats;

mod seats;

mod port;

mod heap_stacks;
mod static_stacks;

mod thread_pool;

// Public only for the code that `export_to_c!` writes.
#[doc(hidden)]
pub mod c_export;
mod mutex;

pub use ebbpool_core::{
    Admission, Cancel, Config, ConfigError, Context, Delay, Hooks, Interrupted, IsrHandle, Job,
    JoinError, Name, Outcome, Overflow, Policy, PoolHandle, Port, Queue, RejectError, RejectReason,
    Rejected, Repeat, RunError, Running, Scope, ScopedHandle, Settings, ShutdownReport, State,
    Stats, TaskHandle, Timing, UnrunJobs, WithValue, WorkItem, capacities,
};

pub use self::{
    capacities::FixedCapacities,
    error::{MIN_STACK_BYTES, StartError},
    heap_stacks::HeapStacks,
    mutex::{Mutex, RawMutex},
    port::{FreeRtos, Kernel, Spawner},
    static_stacks::StaticStacks,
    stats::StatsWithStacks,
    thread_pool::ThreadPool,
};
