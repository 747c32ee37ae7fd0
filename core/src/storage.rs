//! How much a pool can hold: all that the heap has, or the capacities of its own `static`.

use crate::{
    machine::Worker,
    pool::{Job, UnrunJobs},
    port::{Platform, Port},
    raw::memory::{StaticMemory, StaticSlots},
};

/// What a pool's storage can hold. `usize::MAX` is no limit.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// Worker slots.
    pub workers: usize,
    /// Queue slots.
    pub queue: usize,
    /// The largest closure, and the largest result.
    pub closure_bytes: usize,
    /// Each worker's stack, for a port that owns the stacks.
    pub stack_bytes: usize,
    /// Result slots: one for each task that has a handle.
    pub results: usize,
    /// Timer slots.
    pub timers: usize,
    /// Whether `Queue::Priority` is possible.
    pub priorities: bool,
    /// Whether timing is possible.
    pub timing: bool,
}

impl Limits {
    /// Whether the storage takes what it needs from the heap.
    #[inline]
    pub const fn grows(&self) -> bool {
        cfg!(feature = "alloc") && self.queue == usize::MAX
    }
}

/// A pool's storage: [`capacities!`](crate::capacities) for a fixed one, or `Growing` with the
/// `alloc` feature. It has no other implementations.
pub trait Storage: sealed::Sealed + Send + Sync + 'static {
    /// What it can hold.
    const LIMITS: Limits;

    /// What suits [`Port::Unrun`], for a port that is generic over its storage.
    type Unrun<P: Port>: From<UnrunJobs<P>> + IntoIterator<Item = Job<P>>;

    /// The slots of a pool in a `static`.
    #[doc(hidden)]
    type Memory<K: Platform>: StaticMemory<Worker<K::Thread>>;

    /// A handle's priority, as an array of one or of none.
    #[doc(hidden)]
    type Priority: AsRef<[i32]> + AsMut<[i32]> + Copy + Send + Sync + Unpin;

    #[doc(hidden)]
    const DEFAULT_PRIORITY: Self::Priority;

    /// Room for one closure outside the pool.
    #[doc(hidden)]
    type Closure: Send + Sync;
}

mod sealed {
    pub trait Sealed {}
}

/// Storage of fixed size, which needs no allocator. Name it with [`capacities!`](crate::capacities).
#[derive(Debug)]
pub struct Capacities<
    const WORKERS: usize,
    const QUEUE: usize,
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
/// They come in that order. What is left out takes no memory and no code.
///
/// ```
/// use ebbpool_core::{Storage, capacities};
///
/// type Hub = capacities!(workers: 4, queue: 16, closure_bytes: 24, stack_bytes: 1024, results: 2);
/// assert_eq!(Hub::LIMITS.queue, 16);
/// ```
#[macro_export]
macro_rules! capacities {
    (
        workers: $workers:expr,
        queue: $queue:expr,
        closure_bytes: $closure_bytes:expr,
        stack_bytes: $stack_bytes:expr
        $(, results: $results:expr)?
        $(, timers: $timers:expr)?
        $(, priorities: $priorities:expr)?
        $(, timing: $timing:expr)?
        $(,)?
    ) => {
        $crate::Capacities<
            { $workers },
            { $queue },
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
}

impl<
    const W: usize,
    const Q: usize,
    const B: usize,
    const S: usize,
    const R: usize,
    const P: usize,
    const O: usize,
> sealed::Sealed for Capacities<W, Q, B, S, R, P, O>
{
}

impl<
    const W: usize,
    const Q: usize,
    const B: usize,
    const S: usize,
    const R: usize,
    const P: usize,
    const O: usize,
> Storage for Capacities<W, Q, B, S, R, P, O>
{
    const LIMITS: Limits = Limits {
        workers: W,
        queue: Q,
        closure_bytes: B,
        stack_bytes: S,
        results: R,
        timers: O >> 1,
        priorities: P > 0,
        timing: O & 1 != 0,
    };

    type Unrun<X: Port> = UnrunJobs<X>;
    type Memory<K: Platform> = StaticSlots<Worker<K::Thread>, W, Q, B, R>;
    type Closure = [u8; B];
    type Priority = [i32; P];

    const DEFAULT_PRIORITY: [i32; P] = [0; P];
}

/// Storage on the heap. A closure of up to five words needs no allocation of its own.
#[cfg(feature = "alloc")]
#[derive(Debug)]
pub struct Growing;

#[cfg(feature = "alloc")]
impl sealed::Sealed for Growing {}

#[cfg(feature = "alloc")]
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

    type Unrun<P: Port> = alloc::vec::Vec<Job<P>>;
    type Memory<K: Platform> = StaticSlots<Worker<K::Thread>, 0, 0, 0, 0>;
    type Closure = [usize; crate::raw::memory::INLINE_WORDS];
    type Priority = [i32; 1];

    const DEFAULT_PRIORITY: [i32; 1] = [0];
}
