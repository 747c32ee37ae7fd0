//! Where a pool keeps its workers, tasks and results: on the heap, or in its own `static`.

use core::{
    mem::MaybeUninit,
    ops::{Deref, DerefMut},
};

use crate::{
    queue::{ArrayBlockingQueue, Line, Room, RoomFor, Trim},
    sync::broken,
    task::cells::{Cells, StaticCells},
    time::{Nanos, Tally},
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
    /// Whether every kind of queue is kept in the priority queue's storage.
    pub(crate) only_ranked: bool,
    pub(crate) usual_queue: usize,
    pub(crate) usual_timers: usize,
    /// How many blocked submissions one worker may run inside each other.
    pub(crate) nesting: u8,
}

/// A pool's storage: [`capacities!`](crate::capacities) for a fixed one, or `Growing` with the
/// `alloc` feature. It has no other implementations.
pub trait Storage: sealed::Sealed + Send + Sync + 'static {
    /// What it can hold.
    const LIMITS: Limits;

    /// What `shutdown_now` makes of the unrun jobs: a `Vec` if there is a heap, or else the iterator.
    type Batch<I: Iterator>: IntoIterator<Item = I::Item>;

    #[doc(hidden)]
    type Closure: Send;
    #[doc(hidden)]
    type Tally: Tally;
    #[doc(hidden)]
    type Cells: Cells;
    #[doc(hidden)]
    type Workers: Room;
    #[doc(hidden)]
    type Line<T: Trim + Send>: Line<T> + Send;
    #[doc(hidden)]
    type Ranks: Room;
    #[doc(hidden)]
    type Timers: Room;
    #[doc(hidden)]
    type IfTimers<T: Empty + Send>: DerefMut<Target = T> + Empty + Send;
    #[doc(hidden)]
    type IfRanks<T: Empty + Send>: DerefMut<Target = T> + Empty + Send;

    #[doc(hidden)]
    fn batch<I: Iterator>(items: I) -> Self::Batch<I>;
}

mod sealed {
    pub trait Sealed {}
}

/// Room for a closure of `N` bytes, aligned so that it moves a word at a time.
#[repr(C)]
pub struct Bytes<const N: usize>([MaybeUninit<u8>; N], [usize; 0]);

/// A value to start with.
pub trait Empty {
    const EMPTY: Self;
}

/// A `T` that only some pools have room for: `N` is 1 or 0. The others must not reach for it.
pub struct Optional<T, const N: usize>([T; N]);

impl<T: Empty, const N: usize> Empty for Optional<T, N> {
    const EMPTY: Self = Self([const { T::EMPTY }; N]);
}

impl<T, const N: usize> Deref for Optional<T, N> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.first().unwrap_or_else(|| broken())
    }
}

impl<T, const N: usize> DerefMut for Optional<T, N> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        self.0.first_mut().unwrap_or_else(|| broken())
    }
}

/// Storage of fixed size, which needs no allocator. Name it with [`capacities!`](crate::capacities).
#[derive(Debug)]
pub struct Capacities<
    const WORKERS: usize,
    const QUEUE: usize,
    const CLOSURE_BYTES: usize,
    const STACK_BYTES: usize,
    const RESULTS: usize,
    const TIMERS: usize,
    const RING_SLOTS: usize,
    const RANKED_SLOTS: usize,
    const STAMPS: usize,
    const HAS_TIMERS: usize,
    const HAS_RANKS: usize,
>;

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
            { 0 $(+ $timers)? },
            // A due timer joins the queue even when that is full. A ring has at least one slot.
            { match (false $(|| $priorities)?, $queue $(+ $timers)?) { (true, _) | (_, 0) => 1, (_, n) => n } },
            { if false $(|| $priorities)? { $queue $(+ $timers)? } else { 0 } },
            { (false $(|| $timing)?) as usize },
            { (0 $(+ $timers)? > 0) as usize },
            { (false $(|| $priorities)?) as usize },
        >
    };
}

#[rustfmt::skip]
impl<
    const W: usize, const Q: usize, const B: usize, const S: usize, const R: usize, const T: usize,
    const RING: usize, const RANKED: usize, const STAMPS: usize, const HAS_TIMERS: usize,
    const HAS_RANKS: usize,
> sealed::Sealed for Capacities<W, Q, B, S, R, T, RING, RANKED, STAMPS, HAS_TIMERS, HAS_RANKS> {}

#[rustfmt::skip]
impl<
    const W: usize, const Q: usize, const B: usize, const S: usize, const R: usize, const T: usize,
    const RING: usize, const RANKED: usize, const STAMPS: usize, const HAS_TIMERS: usize,
    const HAS_RANKS: usize,
> Storage for Capacities<W, Q, B, S, R, T, RING, RANKED, STAMPS, HAS_TIMERS, HAS_RANKS> {
    const LIMITS: Limits = {
        assert!(W > 0, "a pool needs a worker: raise `workers` in its capacities");
        assert!(T <= R, "each timer needs a result slot: raise `results` to at least `timers`");
        assert!(
            R == 0 || B >= size_of::<usize>(),
            "a task with a handle is queued as a pointer: raise `closure_bytes` to a pointer's size"
        );
        assert!(Q + T <= if RANKED > 0 { RANKED } else { RING }, "name storage with `capacities!`");
        Limits {
            workers: W,
            queue: Q,
            closure_bytes: B,
            stack_bytes: S,
            results: R,
            timers: T,
            priorities: RANKED > 0,
            only_ranked: RANKED > 0,
            usual_queue: Q,
            usual_timers: T,
            nesting: 4,
        }
    };

    type Batch<I: Iterator> = I;
    type Closure = Bytes<B>;
    type Tally = Nanos<STAMPS>;
    type Cells = StaticCells<R, B>;
    type Workers = RoomFor<W>;
    type Line<X: Trim + Send> = ArrayBlockingQueue<X, RING>;
    type Ranks = RoomFor<RANKED>;
    type Timers = RoomFor<T>;
    type IfTimers<X: Empty + Send> = Optional<X, HAS_TIMERS>;
    type IfRanks<X: Empty + Send> = Optional<X, HAS_RANKS>;

    fn batch<I: Iterator>(items: I) -> I {
        items
    }
}

#[cfg(feature = "alloc")]
pub use growing::Growing;

#[cfg(feature = "alloc")]
mod growing {
    use alloc::vec::Vec;

    use super::{Bytes, Empty, Limits, Nanos, Optional, Storage, Trim, sealed};
    use crate::{
        queue::{EndlessRoom, GrowingQueue},
        task::cells::HeapCells,
    };

    /// Storage on the heap. A closure of up to five words is kept in place, and a larger one is boxed.
    #[derive(Debug)]
    pub struct Growing;

    impl sealed::Sealed for Growing {}

    impl Storage for Growing {
        const LIMITS: Limits = Limits {
            workers: usize::MAX,
            queue: usize::MAX,
            closure_bytes: usize::MAX,
            stack_bytes: usize::MAX,
            results: usize::MAX,
            timers: usize::MAX,
            priorities: true,
            only_ranked: false,
            usual_queue: 1024,
            usual_timers: 1 << 20,
            nesting: 32,
        };

        type Batch<I: Iterator> = Vec<I::Item>;
        type Closure = Bytes<{ size_of::<[usize; 5]>() }>;
        type Tally = Nanos<1>;
        type Cells = HeapCells;
        type Workers = EndlessRoom;
        type Line<T: Trim + Send> = GrowingQueue<T>;
        type Ranks = EndlessRoom;
        type Timers = EndlessRoom;
        type IfTimers<T: Empty + Send> = Optional<T, 1>;
        type IfRanks<T: Empty + Send> = Optional<T, 1>;

        fn batch<I: Iterator>(items: I) -> Vec<I::Item> {
            items.collect()
        }
    }
}
