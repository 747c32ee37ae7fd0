//! The owner of a pool.

use std::{ops::Deref, time::Duration};

use ebbpool_core::{PoolHandle, ShutdownReport};

use crate::port::OsThreads;

/// A pool of OS threads. It has every method of [`PoolHandle`].
///
/// Dropping it shuts the pool down, and waits until the queue has drained and every thread is gone,
/// thread-locals included. On one of its own threads, or in user code that the pool's end waits for,
/// it waits for nobody.
#[derive(Debug)]
pub struct ThreadPool {
    handle: PoolHandle<OsThreads>,
    waits_on_drop: bool,
}

impl ThreadPool {
    pub(crate) fn new(handle: PoolHandle<OsThreads>) -> Self {
        Self { handle, waits_on_drop: true }
    }

    /// Shuts down, and lets the queue drain for at most `limit`. Then it interrupts what still runs,
    /// and returns without waiting for that or for any thread.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = ebbpool::ThreadPool::single();
    /// pool.execute_with(|context| drop(context.sleep(Duration::MAX)))?;
    /// pool.execute(|| println!("never"))?;
    /// let report = pool.shutdown_timeout(Duration::from_millis(10));
    /// assert_eq!((report.stragglers, report.unrun.len()), (1, 1));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn shutdown_timeout(mut self, limit: Duration) -> ShutdownReport<OsThreads> {
        self.waits_on_drop = false;
        self.handle.shutdown_timeout(limit)
    }
}

impl Deref for ThreadPool {
    type Target = PoolHandle<OsThreads>;

    #[inline]
    fn deref(&self) -> &PoolHandle<OsThreads> {
        &self.handle
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        let threads = &self.port().threads;
        let may_join = self.waits_on_drop && !threads.owns_this_thread();
        if may_join {
            threads.expect_join_all();
        }
        self.shutdown();
        // In the factory or the terminated hook the wait gives false.
        if may_join && self.await_termination(Duration::MAX) {
            threads.join_all();
        }
    }
}
