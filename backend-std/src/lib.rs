//! A thread pool with the rules of the JDK's `ThreadPoolExecutor`. It grows under load, ebbs when
//! idle, pushes back when full and never loses a task in silence.
//!
//! ```
//! use ebbpool::{Policy, Queue, ThreadPool};
//!
//! let pool = ThreadPool::builder()
//!     .core_size(2)
//!     .max_size(8)
//!     .queue(Queue::Bounded(100))
//!     .policy(Policy::Block)
//!     .build()?;
//!
//! pool.execute(|| println!("on a worker"))?;
//! assert_eq!(pool.submit(|| 2 + 2)?.join()?, 4);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Builder`] makes a pool, [`ThreadPool`] owns it, and [`PoolHandle`] has all that it can do.

mod builder;
mod callbacks;
mod factory;
mod fork;
mod lock;
mod mutex;
mod park;
mod polling;
mod port;
mod role;
#[allow(dead_code, unused_imports)]
mod stack;
#[cfg(feature = "testing")]
pub mod testing;
mod thread_name;
mod thread_pool;
mod threads;
#[allow(dead_code)]
mod tick;
mod wakeups;

pub use ebbpool_core::{
    Admission, Cancel, Config, ConfigError, Context, Interrupted, InvokeError, JoinError, Name,
    Outcome, Policy, Queue, RejectReason, Rejected, Repeat, Settings, State, Stats, Timing,
    WithValue,
};

pub use self::{builder::Builder, port::OsThreads, thread_pool::ThreadPool};

/// A way to use a pool, to clone and share. See [`ebbpool_core::PoolHandle`].
pub type PoolHandle = ebbpool_core::PoolHandle<OsThreads>;

/// The result of a task, to join or await. See [`ebbpool_core::TaskHandle`].
pub type TaskHandle<T> = ebbpool_core::TaskHandle<T, OsThreads>;

/// A task that the pool will not run. See [`ebbpool_core::Job`].
pub type Job = ebbpool_core::Job<OsThreads>;

/// A task that found the pool full, as a rejection handler gets it. See [`ebbpool_core::Overflow`].
pub type Overflow<'a> = ebbpool_core::Overflow<'a, OsThreads>;

/// Spawns tasks that borrow. See [`ebbpool_core::Scope`].
pub type Scope<'scope, 'env> = ebbpool_core::Scope<'scope, 'env, OsThreads>;

/// The result of a scoped task. See [`ebbpool_core::ScopedHandle`].
pub type ScopedHandle<'scope, T> = ebbpool_core::ScopedHandle<'scope, T, OsThreads>;

/// Results in the order that their tasks finish. See [`ebbpool_core::Completions`].
pub type Completions<'a, T> = ebbpool_core::Completions<'a, T, OsThreads>;

/// What [`ThreadPool::shutdown_timeout`] left undone: see [`ebbpool_core::ShutdownReport`].
pub type ShutdownReport = ebbpool_core::ShutdownReport<OsThreads>;
