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
//! If you do not know how many threads you need, use [`ThreadPool::adaptive`].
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
//! | pause, resize, cancel or wait for one group of tasks | [`Lane`] |
//! | stop a task from within | [`current`] |
//! | watch the pool | [`stats`](ThreadPool#method.stats), [`named`](ThreadPool#method.named), [`running`](ThreadPool#method.running) |
//! | change it | [`reconfigure`](ThreadPool#method.reconfigure), [`set_sizes`](ThreadPool#method.set_sizes) |
//! | end it | a drop, [`shutdown_timeout`](ThreadPool::shutdown_timeout), [`detach`](ThreadPool::detach) |
//!
//! # The parameter `P`
//!
//! Handles have a last type parameter, `P`, for the platform that their pool runs on. In this crate it
//! defaults to [`OsThreads`], so write plain `PoolHandle`, `TaskHandle<T>` or `Lane`.
//!
//! Code that takes a [`PoolHandle<impl HostPort>`](HostPort) also runs on the manual clock of the `testing`
//! feature. Code that takes a [`PoolHandle<impl Port>`](Port) runs in firmware too, but has no lanes or deadlines.

mod adaptive;
#[cfg(not(doc))]
mod aliases;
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
#[cfg(doc)]
#[doc(inline)]
pub use ebbpool_core::{
    Completions, Delay, Job, Keyed, Lane, Map, Overflow, PoolHandle, Scope, ScopedHandle,
    ShutdownReport, TaskHandle, Values,
};

#[cfg(not(doc))]
pub use self::aliases::*;
pub use self::{builder::Builder, port::OsThreads, thread_pool::ThreadPool};
