//! What users and backends call. These methods know a closure's type and a pool's capacities, and are thin.
//! The work is the executor's, which knows neither, so all pools of one flavor share it.

mod backend;
pub(crate) mod handle;
pub(crate) mod layer;
pub(crate) mod storage;

mod future;
mod interrupt;
mod item;
pub(crate) mod job;
mod settings;
mod shutdown;
pub(crate) mod submit;
pub(crate) mod task;
mod timer;

mod borrow;
pub(crate) mod scope;

use core::panic::{RefUnwindSafe, UnwindSafe};

pub use self::{
    borrow::Scope,
    handle::{PoolHandle, Shared},
    interrupt::IsrHandle,
    job::{Job, Overflow, UnrunJobs},
    scope::ScopedHandle,
    shutdown::ShutdownReport,
    storage::{Capacities, Storage},
    task::TaskHandle,
    timer::Delay,
};
use crate::{executor::Executor, port::Platform, raw::lock::LockCell};

/// A kind of pool: a platform and a storage. Code that is generic over this trait runs on OS
/// threads, in firmware and in tests.
///
/// ```
/// use ebbpool_core::{PoolHandle, Port};
///
/// fn double(pool: &PoolHandle<impl Port>, n: u32) -> Option<u32> {
///     pool.submit(move || n * 2).ok()?.join().ok()
/// }
///
/// assert_eq!(double(&ebbpool::ThreadPool::single(), 21), Some(42));
/// ```
pub trait Port: Sized + 'static {
    /// Pools with the same platform and kind of storage share their code, whatever their capacities.
    type Platform: Platform;
    /// [`capacities!`](crate::capacities), or `Growing` with the `alloc` feature.
    type Storage: Storage;
    /// What handles keep the pool alive with: `&'static Pool<Self>`, or `HeapPool<Self>`.
    type Shared: Shared<Self>;
    /// What `shutdown_now` returns: a `Vec<Job>` if the storage grows, and otherwise [`UnrunJobs`].
    type Unrun: From<UnrunJobs<Self>> + IntoIterator<Item = Job<Self>>;
}

pub(crate) type StoreOf<P> = <<P as Port>::Storage as Storage>::Store<<P as Port>::Platform>;

/// A pool, as its backend owns it. Users see it only through a [`PoolHandle`].
// Aligned for `NamedRef`.
#[repr(C, align(64))]
pub struct Pool<P: Port> {
    pub(crate) executor: Executor<StoreOf<P>>,
    handler: LockCell<Option<job::Handler<P>>>,
    memory: <P::Storage as Storage>::Memory<P::Platform>,
}

// A panic in user code never leaves the pool half changed, since none runs under its lock.
impl<P: Port> UnwindSafe for Pool<P> {}
impl<P: Port> RefUnwindSafe for Pool<P> {}
