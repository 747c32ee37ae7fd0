//! How much a pool can hold: the capacities of its own `static`, or all that the heap has.
#![allow(unsafe_code, reason = "lends a pool the arrays that are inside it")]

use heapless::Deque;

use super::{Job, Port, UnrunJobs, layer::Layer};
use crate::{
    executor::Guard,
    port::Platform,
    queue::{Seat, fixed::Fixed},
    raw::{job, slots::Memory},
    types::limits::Limits,
};

/// A pool's storage: [`capacities!`](crate::capacities) for a fixed one, or `Growing` with the
/// `alloc` feature. It has no other implementations.
pub trait Storage: Sealed + Send + Sync + 'static {
    /// What it can hold.
    const LIMITS: Limits;

    /// What suits [`Port::Unrun`], for a port that is generic over its storage.
    type Unrun<P: Port>: From<UnrunJobs<P>> + IntoIterator<Item = Job<P>>;

    #[doc(hidden)]
    type Store<K: Platform>: Layer<Platform = K>;
    /// The arrays that are part of the pool.
    #[doc(hidden)]
    type Memory<K: Platform>: Arrays<Self::Store<K>>;
    /// A handle's priority, as an array of one or of none.
    #[doc(hidden)]
    type Priority: AsRef<[i32]> + AsMut<[i32]> + Copy + Send + Sync + Unpin;
    #[doc(hidden)]
    const DEFAULT_PRIORITY: Self::Priority;
    /// Room for one closure outside the pool.
    #[doc(hidden)]
    type Closure: Send + Sync;
}

pub trait Sealed {}

pub trait Arrays<Q: Layer>: Send + Sync {
    const NEW: Self;

    /// Gives the store its arrays, unless it has them.
    ///
    /// # Safety
    ///
    /// They must be in the same pool as the store, and that must never move again.
    unsafe fn attach(&self, _pool: &mut Guard<'_, Q>) {}
}

/// A store that grows has none.
impl<Q: Layer> Arrays<Q> for () {
    const NEW: Self = ();
}

type Tables<K, const WORKERS: usize, const SLOTS: usize> =
    (Deque<job::Job<Fixed<K>>, SLOTS>, [Seat<Fixed<K>>; WORKERS]);

impl<K: Platform, const W: usize, const B: usize, const S: usize, const R: usize> Arrays<Fixed<K>>
    for Memory<Fixed<K>, Tables<K, W, S>, B, S, R>
{
    #[cfg(not(loom))]
    const NEW: Self = Self::new((Deque::new(), [const { Seat::VACANT }; W]));
    #[cfg(loom)]
    const NEW: Self = panic!("loom's atomics are not constants");

    #[inline]
    unsafe fn attach(&self, pool: &mut Guard<'_, Fixed<K>>) {
        // SAFETY: the store is in the same pool, and each job or handle that leaves it keeps that alive.
        if let Some(((queue, seats), slots)) = unsafe { self.lend(pool.exclusive()) } {
            pool.store.attach(queue, seats, slots);
        }
    }
}

/// Storage of fixed size, which needs no allocator. Name it with [`capacities!`](crate::capacities).
///
/// `SLOTS` is the queue's capacity and one more for each worker, whose job keeps its slot while it runs.
#[derive(Debug)]
pub struct Capacities<
    const WORKERS: usize,
    const SLOTS: usize,
    const CLOSURE_BYTES: usize,
    const STACK_BYTES: usize,
    const RESULTS: usize,
    const PRIORITIES: usize,
    const OPTIONS: usize,
>;

/// Packs the capacities that size no array into one parameter, to keep compile errors short.
#[doc(hidden)]
pub const fn options(timers: usize, timing: bool) -> usize {
    timers << 1 | timing as usize
}

/// Names the [`Storage`] of a pool with no heap.
///
/// | Name | Meaning |
/// |---|---|
/// | `workers` | the highest max size |
/// | `queue` | the largest queue; 0 for a hand-off pool |
/// | `closure_bytes` | the largest closure, and the largest result |
/// | `stack_bytes` | each worker's stack |
/// | `results` | optional: tasks that have a handle at one time, scoped tasks and timers among them |
/// | `timers` | optional: timers scheduled at one time |
/// | `priorities` | optional: `true` for `Queue::Priority` |
/// | `timing` | optional: `true` for [`Config::timing`](crate::Config::timing) |
///
/// They may come in any order. What is left out takes no memory.
///
/// ```
/// use ebbpool_core::{Storage, capacities};
///
/// type Hub = capacities!(workers: 4, queue: 16, results: 2, closure_bytes: 24, stack_bytes: 1024);
/// assert_eq!(Hub::LIMITS.queue, 16);
/// ```
#[macro_export]
macro_rules! capacities {
    ($($key:ident: $value:expr),+ $(,)?) => {
        $crate::sort_capacities!([] [] [] [] [] [] [] [] $($key: $value,)+)
    };
}

/// Puts each value in its own brackets, and then names the type.
#[doc(hidden)]
#[macro_export]
macro_rules! sort_capacities {
    ([] $q:tt $b:tt $s:tt $r:tt $t:tt $p:tt $m:tt workers: $value:expr, $($rest:tt)*) => {
        $crate::sort_capacities!([$value] $q $b $s $r $t $p $m $($rest)*)
    };
    ($w:tt [] $b:tt $s:tt $r:tt $t:tt $p:tt $m:tt queue: $value:expr, $($rest:tt)*) => {
        $crate::sort_capacities!($w [$value] $b $s $r $t $p $m $($rest)*)
    };
    ($w:tt $q:tt [] $s:tt $r:tt $t:tt $p:tt $m:tt closure_bytes: $value:expr, $($rest:tt)*) => {
        $crate::sort_capacities!($w $q [$value] $s $r $t $p $m $($rest)*)
    };
    ($w:tt $q:tt $b:tt [] $r:tt $t:tt $p:tt $m:tt stack_bytes: $value:expr, $($rest:tt)*) => {
        $crate::sort_capacities!($w $q $b [$value] $r $t $p $m $($rest)*)
    };
    ($w:tt $q:tt $b:tt $s:tt [] $t:tt $p:tt $m:tt results: $value:expr, $($rest:tt)*) => {
        $crate::sort_capacities!($w $q $b $s [$value] $t $p $m $($rest)*)
    };
    ($w:tt $q:tt $b:tt $s:tt $r:tt [] $p:tt $m:tt timers: $value:expr, $($rest:tt)*) => {
        $crate::sort_capacities!($w $q $b $s $r [$value] $p $m $($rest)*)
    };
    ($w:tt $q:tt $b:tt $s:tt $r:tt $t:tt [] $m:tt priorities: $value:expr, $($rest:tt)*) => {
        $crate::sort_capacities!($w $q $b $s $r $t [$value] $m $($rest)*)
    };
    ($w:tt $q:tt $b:tt $s:tt $r:tt $t:tt $p:tt [] timing: $value:expr, $($rest:tt)*) => {
        $crate::sort_capacities!($w $q $b $s $r $t $p [$value] $($rest)*)
    };
    (
        [$workers:expr] [$queue:expr] [$closure_bytes:expr] [$stack_bytes:expr]
        [$($results:expr)?] [$($timers:expr)?] [$($priorities:expr)?] [$($timing:expr)?]
    ) => {
        $crate::Capacities<
            { $workers },
            { $workers + $queue },
            { $closure_bytes },
            { $stack_bytes },
            { 0 $(+ $results)? },
            { (false $(|| $priorities)?) as usize },
            {
                // Checked here, so that the one error points at the user's line.
                let (workers, results, timers): (usize, usize, usize) =
                    ($workers, 0 $(+ $results)?, 0 $(+ $timers)?);
                assert!(workers > 0, "a pool needs a worker: raise `workers` in its capacities");
                assert!(
                    timers <= results,
                    "each timer needs a result slot: raise `results` to at least `timers`"
                );
                $crate::options(timers, false $(|| $timing)?)
            },
        >
    };
    ($w:tt $q:tt $b:tt $s:tt $r:tt $t:tt $p:tt $m:tt $key:ident: $($rest:tt)*) => {
        compile_error!(concat!(
            "`", stringify!($key), "` is given twice, or is no capacity: use `workers`, `queue`, ",
            "`closure_bytes`, `stack_bytes`, `results`, `timers`, `priorities` and `timing`",
        ))
    };
    ($($all:tt)*) => {
        compile_error!("a capacity is missing: give `workers`, `queue`, `closure_bytes` and `stack_bytes`")
    };
}

impl<
    const W: usize,
    const S: usize,
    const B: usize,
    const T: usize,
    const R: usize,
    const P: usize,
    const O: usize,
> Sealed for Capacities<W, S, B, T, R, P, O>
{
}

impl<
    const W: usize,
    const S: usize,
    const B: usize,
    const T: usize,
    const R: usize,
    const P: usize,
    const O: usize,
> Storage for Capacities<W, S, B, T, R, P, O>
{
    const LIMITS: Limits = Limits {
        workers: W,
        queue: S - W,
        closure_bytes: B,
        stack_bytes: T,
        results: R,
        timers: O >> 1,
        priorities: P > 0,
        timing: O & 1 != 0,
    };

    type Unrun<X: Port> = UnrunJobs<X>;
    type Store<K: Platform> = Fixed<K>;
    type Memory<K: Platform> = Memory<Fixed<K>, Tables<K, W, S>, B, S, R>;
    type Closure = [u8; B];
    type Priority = [i32; P];
    const DEFAULT_PRIORITY: [i32; P] = [0; P];
}

impl<P: Port> super::Pool<P> {
    /// A `Shared` is the proof that the pool has come to rest.
    #[inline]
    pub(super) fn attach_arrays(pool: &P::Shared) {
        // SAFETY: it is in a `static`, or in a `HeapPool`, which never gives it out to be moved.
        unsafe { pool.memory.attach(&mut pool.executor.lock()) };
    }
}
