//! A handle: a pool, and what is added to each task that is submitted through it.

use core::{
    fmt,
    ops::Deref,
    panic::{RefUnwindSafe, UnwindSafe},
};

use super::{Pool, Port, Storage, StoreOf};
use crate::{
    executor::Executor,
    port::ThreadSpawner,
    queue::Options,
    raw::{job::Class, named_ref::NamedRef},
};

/// A way to use a pool, to clone and share. Dropping it does not shut the pool down.
///
/// ```
/// let pool = ebbpool::ThreadPool::new(2);
/// let handle = pool.handle();
/// let other_thread = std::thread::spawn(move || handle.submit(|| 2 + 2).unwrap());
/// let sum = other_thread.join().unwrap();
/// assert_eq!(sum.join().unwrap(), 4);
/// ```
pub struct PoolHandle<P: Port>(pub(crate) <P::Shared as Sealed<P>>::Handle);

impl<P: Port> UnwindSafe for PoolHandle<P> {}
impl<P: Port> RefUnwindSafe for PoolHandle<P> {}

/// A pointer to a pool that cannot move: `&'static Pool<P>`, or `HeapPool<P>`. It has no other
/// implementations.
pub trait Shared<P: Port>:
    Sealed<P> + Deref<Target = Pool<P>> + Clone + Send + Sync + Unpin + 'static
{
}

pub trait Sealed<P: Port>: Sized {
    type Handle: Handle<P, Self>;
}

/// Closures capture handles, so each kind is two words. Only a static pool with priorities, or a key's hash on a
/// 32-bit host, needs a third.
pub trait Handle<P: Port, S>: Clone + Send + Sync + Unpin + 'static {
    fn new(pool: S) -> Self;
    fn pool(&self) -> &Pool<P>;
    fn share(&self) -> S;
    /// For a task that is submitted now.
    fn options(&self, class: Class) -> Options<'_, StoreOf<P>>;
    fn named(&self, name: &'static str) -> Self;
    fn with_priority(&self, priority: i32) -> Self;
}

/// # Names and priorities
///
/// These methods, and those for deadlines and lanes, give a handle with the same methods as any
/// other, so they combine.
impl<P: Port> PoolHandle<P> {
    /// Another handle to the same pool.
    #[must_use]
    pub fn handle(&self) -> Self {
        self.clone()
    }

    /// A handle whose tasks have `name`, for [`Outcome::name`](crate::Outcome::name) and the list of
    /// [`Running`](crate::Running) tasks. A pool in a `static` keeps its first 63 bytes.
    #[inline]
    #[must_use]
    pub fn named(&self, name: &'static str) -> Self {
        Self(self.0.named(name))
    }

    /// A handle whose tasks have `priority`, by whichever method they are given. In a
    /// [`Queue::Priority`](crate::Queue::Priority) higher runs first; other queues ignore it. The
    /// default is 0.
    ///
    /// ```
    /// use ebbpool::{Queue, ThreadPool};
    ///
    /// let pool = ThreadPool::builder().queue(Queue::Priority(64)).build()?;
    /// assert_eq!(pool.with_priority(9).submit(|| "urgent")?.join()?, "urgent");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    #[must_use]
    pub fn with_priority(&self, priority: i32) -> Self {
        Self(self.0.with_priority(priority))
    }
}

impl<P: Port> PoolHandle<P> {
    #[inline]
    pub(crate) fn executor(&self) -> &Executor<StoreOf<P>> {
        &self.0.pool().executor
    }

    /// A forked child has none of the pool's threads, and must leave the executor alone.
    #[inline]
    pub(crate) fn is_forked(&self) -> bool {
        self.executor().platform.is_forked()
    }
}

impl<P: Port> Clone for PoolHandle<P> {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<P: Port<Shared = &'static Pool<P>>> Copy for PoolHandle<P> {}

impl<P: Port> fmt::Debug for PoolHandle<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolHandle")
            .field("name", &self.name())
            .field("state", &self.state())
            .finish_non_exhaustive()
    }
}

pub struct StaticHandle<P: Port> {
    pool: NamedRef<Pool<P>>,
    priority: <P::Storage as Storage>::Priority,
}

impl<P: Port> StaticHandle<P> {
    #[inline]
    pub(super) const fn of(pool: &'static Pool<P>) -> Self {
        Self { pool: NamedRef::new(pool), priority: <P::Storage as Storage>::DEFAULT_PRIORITY }
    }
}

impl<P: Port> Shared<P> for &'static Pool<P> {}

impl<P: Port> Sealed<P> for &'static Pool<P> {
    type Handle = StaticHandle<P>;
}

impl<P: Port> Handle<P, &'static Pool<P>> for StaticHandle<P> {
    #[inline]
    fn new(pool: &'static Pool<P>) -> Self {
        Self::of(pool)
    }

    #[inline]
    fn pool(&self) -> &Pool<P> {
        self.pool.get()
    }

    #[inline]
    fn share(&self) -> &'static Pool<P> {
        self.pool.get()
    }

    #[inline]
    fn options(&self, class: Class) -> Options<'_, StoreOf<P>> {
        let priority = self.priority.as_ref().first().copied().unwrap_or(0);
        Options { name: self.pool.name(), priority, class, extra: Default::default() }
    }

    #[inline]
    fn named(&self, name: &'static str) -> Self {
        Self { pool: self.pool.named(name), ..*self }
    }

    #[inline]
    fn with_priority(&self, priority: i32) -> Self {
        let mut handle = *self;
        handle.priority.as_mut().fill(priority);
        handle
    }
}

impl<P: Port> Clone for StaticHandle<P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P: Port> Copy for StaticHandle<P> {}
