//! Handles that add something to each task.

use super::{Handle, PoolHandle};
use crate::{meta::Options, port::Port};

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
        Self(self.0.with_options(Options { name: Some(name), ..self.0.options() }))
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
        Self(self.0.with_options(Options { priority, ..self.0.options() }))
    }
}

#[cfg(feature = "alloc")]
mod on_heap {
    use alloc::sync::Arc;
    use core::time::Duration;

    use super::{PoolHandle, Port};
    use crate::{machine::Lane, pool::Pool, storage::Growing};

    /// # Deadlines and lanes
    impl<P: Port<Storage = Growing, Shared = Arc<Pool<P>>>> PoolHandle<P> {
        /// A handle whose tasks each have until `span` after their submission. Past that a task never
        /// starts, and reads as [expired](crate::JoinError::is_expired); one that runs is interrupted.
        ///
        /// An expired task leaves the queue when a worker reaches it, or its handle is waited for. It
        /// does not wait for its turn in a lane. A timer's delay counts towards the span, and a periodic
        /// task ends with it.
        ///
        /// ```
        /// use std::time::Duration;
        ///
        /// let pool = ebbpool::ThreadPool::new(1);
        /// let hurried = pool.with_deadline(Duration::ZERO);
        /// assert!(hurried.submit(|| "stale")?.join().unwrap_err().is_expired());
        /// # Ok::<(), Box<dyn std::error::Error>>(())
        /// ```
        #[must_use]
        pub fn with_deadline(&self, span: Duration) -> Self {
            self.engine().enable_timers();
            Self(self.0.modified(|modifiers| modifiers.deadline = Some(span)))
        }

        /// A handle to a new lane: of the tasks given to it and its clones, at most `limit` run at
        /// once, and they start in order. One that waits in the lane holds no worker, and is one of the
        /// pool's queued tasks. A lane that is made from a lane is within both limits.
        ///
        /// ```
        /// let pool = ebbpool::ThreadPool::new(8);
        /// let database = pool.lane(2);
        /// let rows: usize = database.map(0..10, |table| table).values().sum();
        /// assert_eq!(rows, 45);
        /// ```
        ///
        /// # Panics
        ///
        /// Panics if `limit` is 0, or lanes nest more than 16 deep.
        #[must_use]
        #[track_caller]
        pub fn lane(&self, limit: usize) -> Self {
            assert!(limit > 0, "a lane with a limit of 0 could run no task: give it at least 1");
            self.check_depth();
            self.in_lane(Arc::new(Lane::new(limit, self.0.modifiers().lane.clone(), ())))
        }

        #[track_caller]
        pub(crate) fn check_depth(&self) {
            let depth = self.0.modifiers().lane.iter().flat_map(|lane| lane.and_parents()).count();
            assert!(depth < 16, "lanes nest at most 16 deep: make each from the pool's own handle");
        }

        pub(crate) fn in_lane(&self, lane: Arc<Lane>) -> Self {
            Self(self.0.modified(|modifiers| modifiers.lane = Some(lane)))
        }
    }
}
