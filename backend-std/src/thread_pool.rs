//! The owner of a pool.

use std::{fmt, ops::Deref, thread, time::Duration};

use ebbpool_core::{HeapPool, Pool, PoolHandle, ThreadSpawner};

use crate::{Builder, Job, OsThreads, ShutdownReport};

/// A pool of OS threads. It has every method of [`PoolHandle`](crate::PoolHandle): the
/// [crate's first page](crate) says which to pick.
///
/// - **Running a task:**
///   [`execute`](#method.execute), [`submit`](#method.submit),
///   [`execute_with`](#method.execute_with), [`submit_with`](#method.submit_with),
///   [`try_execute`](#method.try_execute), [`try_execute_on`](#method.try_execute_on),
///   [`try_submit`](#method.try_submit)
/// - **Async:**
///   [`run`](#method.run), [`submit_async`](#method.submit_async),
///   [`terminated`](#method.terminated)
/// - **Timers:**
///   [`schedule`](#method.schedule), [`schedule_at_fixed_rate`](#method.schedule_at_fixed_rate),
///   [`schedule_with_fixed_delay`](#method.schedule_with_fixed_delay), [`schedule_repeating`](#method.schedule_repeating),
///   [`delay`](#method.delay)
/// - **Work items:**
///   [`post`](#method.post), [`post_after`](#method.post_after),
///   [`post_every`](#method.post_every), [`withdraw`](#method.withdraw),
///   [`wait_for`](#method.wait_for)
/// - **Handles:**
///   [`handle`](#method.handle), [`named`](#method.named),
///   [`with_priority`](#method.with_priority), [`with_deadline`](#method.with_deadline),
///   [`lane`](#method.lane), [`keyed`](#method.keyed)
/// - **Watching:**
///   [`stats`](#method.stats), [`running`](#method.running),
///   [`running_iter`](#method.running_iter), [`settings`](#method.settings),
///   [`name`](#method.name), [`state`](#method.state)
/// - **Changing:**
///   [`reconfigure`](#method.reconfigure), [`prestart`](#method.prestart),
///   [`set_sizes`](#method.set_sizes), [`set_core_size`](#method.set_core_size),
///   [`set_max_size`](#method.set_max_size), [`set_keep_alive`](#method.set_keep_alive),
///   [`allow_core_timeout`](#method.allow_core_timeout), [`set_queue_capacity`](#method.set_queue_capacity),
///   [`set_policy`](#method.set_policy)
/// - **Ending:**
///   [`wait_idle`](#method.wait_idle), [`shutdown`](#method.shutdown),
///   [`shutdown_now`](#method.shutdown_now), [`shutdown_timeout`](#method.shutdown_timeout),
///   [`await_termination`](#method.await_termination), [`detach`](#method.detach)
/// - **Batches:**
///   [`scope`](#method.scope), [`map`](#method.map),
///   [`map_unordered`](#method.map_unordered), [`completions`](#method.completions),
///   [`invoke_all`](#method.invoke_all), [`invoke_all_timeout`](#method.invoke_all_timeout),
///   [`invoke_any`](#method.invoke_any), [`invoke_any_timeout`](#method.invoke_any_timeout)
///
/// Dropping it shuts the pool down, and waits until the queue has drained, the timers that run once
/// have run, and every thread is gone, thread-locals included. During a panic it interrupts the tasks
/// and waits for no timer. It waits for nobody on one of its own threads, in user code that the pool's
/// end waits for, after a [`shutdown_timeout`](Self::shutdown_timeout), and in a forked child.
pub struct ThreadPool {
    pool: HeapPool<OsThreads>,
    handle: PoolHandle<OsThreads>,
    waits_on_drop: bool,
}

/// # Making a pool
impl ThreadPool {
    /// A pool of up to `workers` threads, with the [builder's defaults](Builder): 1,024 tasks can wait,
    /// and beyond that the submitter does.
    ///
    /// # Panics
    ///
    /// Panics if `workers` is 0, or above 2²⁹ − 1.
    #[must_use]
    #[track_caller]
    pub fn new(workers: usize) -> Self {
        Self::builder().max_size(workers).build_preset()
    }

    /// A pool that finds its own size, from one thread a processor up to 512. It grows while tasks are
    /// queued and more threads finish more of them, and shrinks when fewer would do. If every worker
    /// is stuck it keeps growing, more and more slowly. [`Builder::adaptive`] takes other bounds.
    ///
    /// ```
    /// use std::{thread, time::Duration};
    ///
    /// let pool = ebbpool::ThreadPool::adaptive();
    /// let request = |_| thread::sleep(Duration::from_millis(10));
    /// assert_eq!(pool.map(0..500, request).count(), 500);
    /// ```
    #[must_use]
    pub fn adaptive() -> Self {
        Self::builder().adaptive(true).build_preset()
    }

    /// A builder with the defaults.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// A pool of `workers` threads with an unbounded queue. The JDK's `newFixedThreadPool`.
    ///
    /// # Panics
    ///
    /// As for [`new`](Self::new).
    #[must_use]
    #[track_caller]
    pub fn fixed(workers: usize) -> Self {
        Builder::fixed(workers).build_preset()
    }

    /// A pool that runs its tasks one at a time, in order. The JDK's `newSingleThreadExecutor`.
    #[must_use]
    pub fn single() -> Self {
        Builder::single().build_preset()
    }

    /// A pool that starts a thread whenever none is idle, and ebbs to none after 60 seconds. The
    /// JDK's `newCachedThreadPool`, but with 10,000 threads busy it refuses a task.
    #[must_use]
    pub fn cached() -> Self {
        Builder::cached().build_preset()
    }

    pub(crate) fn own(pool: HeapPool<OsThreads>) -> Self {
        Self { handle: Pool::handle(pool.clone()), pool, waits_on_drop: true }
    }
}

/// # Ending it
impl ThreadPool {
    /// Shuts down, and leaves without waiting. The queue still drains, for as long as the process lives.
    pub fn detach(mut self) {
        self.waits_on_drop = false;
    }

    /// Refuses new tasks, interrupts the running ones, and returns those that have not started: the
    /// queued ones in order, and then the timers that run once. It does not wait.
    pub fn shutdown_now(&self) -> Vec<Job<OsThreads>> {
        self.handle.shutdown_now()
    }

    /// Shuts down, and for at most `limit` lets the queue drain and timers come due. Then it interrupts
    /// what still runs, and returns without waiting for that. Nor does the drop wait afterwards.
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
    pub fn shutdown_timeout(&self, limit: Duration) -> ShutdownReport<OsThreads> {
        self.handle.shutdown_timeout(limit)
    }
}

/// One worker a CPU, and the [builder's other defaults](Builder).
impl Default for ThreadPool {
    fn default() -> Self {
        Self::builder().build_preset()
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
        let host = self.pool.platform();
        if host.is_forked() {
            return;
        }
        let waits = self.waits_on_drop && !host.threads.owns_this_thread();
        if waits {
            host.threads.expect_join_all();
        }
        self.pool.disown(waits && thread::panicking());
        if waits && self.pool.await_end() {
            host.threads.join_all();
        }
    }
}

impl fmt::Debug for ThreadPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ThreadPool").field(&self.handle).finish()
    }
}
