//! All that needs a heap. Nothing else in core imports it.
//!
//! The executor sees it as one more [`Store`](crate::queue::Store), in `store/`. There, priorities and lanes
//! are ways to order the queue. The other files are what that store does with the lock in hand, and the
//! methods that users call.

mod store;

mod cycles;
mod extension;
mod family;
mod help;
mod line;
mod monitor;
mod pacing;

mod batch;
#[cfg(feature = "std")]
mod keyed;
mod lane;
mod shared;

#[cfg(feature = "std")]
pub mod current;

use alloc::vec::Vec;

use self::{shared::HeapPool, store::Heap};
use crate::{
    api::{Job, Port, Storage, UnrunJobs, storage::Sealed},
    port::Platform,
    types::limits::Limits,
};

pub(crate) mod exports {
    pub use super::{
        Growing, HostPort,
        batch::{
            completions::Completions,
            invoke::InvokeError,
            map::{Map, Values},
        },
        lane::Lane,
        monitor::Sizer,
        shared::{HeapPool, WeakPool},
    };
    #[cfg(feature = "std")]
    pub use super::{current, keyed::Keyed};

    /// For backends: drops the payload of a panic that they caught, even if its destructor panics.
    #[cfg(feature = "std")]
    pub fn drop_panic(payload: alloc::boxed::Box<dyn core::any::Any + Send>) {
        crate::shim::dispose(payload);
    }
}

/// A [`Port`] whose pools have lanes, keys and deadlines: that of a `ThreadPool`, or of a `TestPool` that
/// grows.
///
/// ```
/// use ebbpool::{HostPort, PoolHandle};
///
/// fn one_at_a_time<P: HostPort>(pool: &PoolHandle<P>) -> PoolHandle<P> {
///     pool.lane(1)
/// }
///
/// assert!(one_at_a_time(&ebbpool::ThreadPool::new(4)).execute(|| ()).is_ok());
/// ```
pub trait HostPort:
    Port<Storage = Growing, Shared = HeapPool<Self>, Unrun = Vec<Job<Self>>>
{
}

impl<P: Port<Storage = Growing, Shared = HeapPool<P>, Unrun = Vec<Job<P>>>> HostPort for P {}

/// Storage on the heap.
#[derive(Debug)]
pub struct Growing;

impl Sealed for Growing {}

impl Storage for Growing {
    const LIMITS: Limits = Limits {
        workers: usize::MAX,
        queue: usize::MAX,
        closure_bytes: usize::MAX,
        stack_bytes: usize::MAX,
        results: usize::MAX,
        timers: usize::MAX,
        priorities: true,
        timing: true,
    };

    type Unrun<P: Port> = Vec<Job<P>>;
    type Store<K: Platform> = Heap<K>;
    type Memory<K: Platform> = ();
    type Closure = ();
    type Priority = [i32; 1];
    const DEFAULT_PRIORITY: [i32; 1] = [0];
}

impl<P: Port> From<UnrunJobs<P>> for Vec<Job<P>> {
    fn from(jobs: UnrunJobs<P>) -> Self {
        jobs.collect()
    }
}
