//! A thread pool with the rules of the JDK's `ThreadPoolExecutor`. It grows under load, ebbs when
//! idle, pushes back when full and never loses a task in silence.
//!
//! ```
//! let pool = ebbpool::ThreadPool::new(4);
//!
//! pool.execute(|| println!("on a worker"))?;
//! assert_eq!(pool.submit(|| 2 + 2)?.join()?, 4);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`ThreadPool`] owns a pool, and its page has every method. [`Builder`] makes one with other sizes, a
//! queue, a policy or hooks. A [`PoolHandle`] has the same methods, and can be cloned and shared.
//!
//! # Which method
//!
//! | To | Use |
//! |---|---|
//! | run a closure and move on | [`execute`](ThreadPool#method.execute) |
//! | get its result, or cancel it | [`submit`](ThreadPool#method.submit) |
//! | await its result | [`run`](ThreadPool#method.run) |
//! | answer "busy" when the pool is full | [`try_execute`](ThreadPool#method.try_execute), [`try_submit`](ThreadPool#method.try_submit) |
//! | run closures that borrow | [`scope`](ThreadPool#method.scope) |
//! | put a stream of items through a function | [`map`](ThreadPool#method.map), [`map_unordered`](ThreadPool#method.map_unordered) |
//! | get all of a batch, the first, or each as it ends | [`invoke_all`](ThreadPool#method.invoke_all), [`invoke_any`](ThreadPool#method.invoke_any), [`completions`](ThreadPool#method.completions) |
//! | run it later, or again and again | [`schedule`](ThreadPool#method.schedule), [`schedule_at_fixed_rate`](ThreadPool#method.schedule_at_fixed_rate) |
//! | run one piece of work once for many events | [`WorkItem`], [`post`](ThreadPool#method.post) |
//! | drop work that has gone stale | [`with_deadline`](ThreadPool#method.with_deadline) |
//! | limit a tenant, or keep order for each key | [`lane`](ThreadPool#method.lane), [`keyed`](ThreadPool#method.keyed) |
//! | stop a task from within | [`current`] |
//! | watch the pool | [`stats`](ThreadPool#method.stats), [`named`](ThreadPool#method.named), [`running`](ThreadPool#method.running) |
//! | change it | [`reconfigure`](ThreadPool#method.reconfigure), [`set_sizes`](ThreadPool#method.set_sizes) |
//! | end it | a drop, [`shutdown_timeout`](ThreadPool::shutdown_timeout), [`detach`](ThreadPool::detach) |
//!
//! Code that takes a [`PoolHandle<impl Port>`](PoolHandle) also runs in firmware, and on the manual
//! clock of the `testing` feature.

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
mod stack;
#[cfg(feature = "testing")]
pub mod testing;
mod thread_name;
mod thread_pool;
mod threads;
mod tick;
mod wakeups;

pub use ebbpool_core::{
    Admission, Cancel, Config, ConfigError, Context, Hooks, HostPort, Interrupted, InvokeError,
    JoinError, Name, Outcome, Policy, Port, Queue, RejectError, RejectReason, Rejected, Repeat,
    RunError, Running, Settings, State, Stats, Timing, WithValue, WorkItem, current,
};

pub use self::{builder::Builder, port::OsThreads, thread_pool::ThreadPool};

// Core's types, which are for OS threads unless another port is named.

/// A way to use a pool, to clone and share. See [`ebbpool_core::PoolHandle`].
pub type PoolHandle<P = OsThreads> = ebbpool_core::PoolHandle<P>;

/// The result of a task, to join or await. See [`ebbpool_core::TaskHandle`].
pub type TaskHandle<T, P = OsThreads> = ebbpool_core::TaskHandle<T, P>;

/// A task that the pool will not run. See [`ebbpool_core::Job`].
pub type Job<P = OsThreads> = ebbpool_core::Job<P>;

/// A task that found the pool full, as a rejection handler gets it. See [`ebbpool_core::Overflow`].
pub type Overflow<'a, P = OsThreads> = ebbpool_core::Overflow<'a, P>;

/// Spawns tasks that borrow. See [`ebbpool_core::Scope`].
pub type Scope<'scope, 'env, P = OsThreads> = ebbpool_core::Scope<'scope, 'env, P>;

/// The result of a scoped task. See [`ebbpool_core::ScopedHandle`].
pub type ScopedHandle<'scope, T, P = OsThreads> = ebbpool_core::ScopedHandle<'scope, T, P>;

/// The results of a `map`. See [`ebbpool_core::Map`].
pub type Map<'a, I, T, P = OsThreads> = ebbpool_core::Map<'a, I, T, P>;

/// The plain results of a `map`. See [`ebbpool_core::Values`].
pub type Values<'a, I, T, P = OsThreads> = ebbpool_core::Values<'a, I, T, P>;

/// Results in the order that their tasks finish. See [`ebbpool_core::Completions`].
pub type Completions<'a, T, P = OsThreads> = ebbpool_core::Completions<'a, T, P>;

/// A lane of one for each key. See [`ebbpool_core::Keyed`].
pub type Keyed<K, P = OsThreads> = ebbpool_core::Keyed<K, P>;

/// A limit on how many of its tasks run at once. See [`ebbpool_core::Lane`].
pub type Lane<P = OsThreads> = ebbpool_core::Lane<P>;

/// An `embedded-hal` delay. See [`ebbpool_core::Delay`].
pub type Delay<P = OsThreads> = ebbpool_core::Delay<P>;

/// What [`ThreadPool::shutdown_timeout`] left undone. See [`ebbpool_core::ShutdownReport`].
pub type ShutdownReport<P = OsThreads> = ebbpool_core::ShutdownReport<P>;
