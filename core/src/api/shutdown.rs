//! Waiting for the pool, and shutting it down.

use core::{fmt, time::Duration};

use super::{PoolHandle, Port, UnrunJobs, handle::Handle};
use crate::{
    ctl::State,
    executor::Closing,
    port::ThreadSpawner,
    types::time::{Instant, nanos},
};

/// What [`PoolHandle::shutdown_timeout`] left undone.
#[non_exhaustive]
pub struct ShutdownReport<P: Port> {
    /// Whether the pool terminated before the deadline.
    pub terminated: bool,
    /// Tasks that were still running at the deadline. They are interrupted, and left behind.
    pub stragglers: usize,
    /// Tasks that were still queued, and timers that were not yet due, as `shutdown_now` gives them.
    pub unrun: P::Unrun,
}

impl<P: Port<Unrun: fmt::Debug>> fmt::Debug for ShutdownReport<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ShutdownReport")
            .field("terminated", &self.terminated)
            .field("stragglers", &self.stragglers)
            .field("unrun", &self.unrun)
            .finish()
    }
}

/// # Waiting and shutting down
impl<P: Port> PoolHandle<P> {
    /// Waits until the pool has had no task, running or queued, at some moment since the call.
    /// Timers that are not yet due do not count. On a lane's handle too, it waits for the whole pool.
    ///
    /// # Panics
    ///
    /// Panics on one of the pool's own workers, which would wait for itself.
    #[track_caller]
    pub fn wait_idle(&self) {
        if self.is_forked() {
            return;
        }
        assert!(
            self.executor().platform.current_worker().is_none(),
            "wait_idle on a worker of the same pool would wait for itself: use a scope, or join handles"
        );
        self.executor().lock().wait_idle();
    }

    /// Refuses new tasks, and lets the running and queued ones finish. Timers that run once still do so
    /// when they are due, and periodic ones stop. It does not wait.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = ebbpool::ThreadPool::single();
    /// let last = pool.submit(|| "ran")?;
    /// pool.shutdown();
    /// assert!(pool.execute(|| ()).is_err());
    /// assert!(pool.await_termination(Duration::from_secs(60)));
    /// assert_eq!(last.join()?, "ran");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn shutdown(&self) {
        self.close(Closing::Shutdown);
    }

    /// As [`shutdown`](Self::shutdown), but interrupts the running tasks. It returns the queued ones in
    /// order, and then the timers that run once: as a `Vec<Job>`, or in firmware as [`UnrunJobs`].
    pub fn shutdown_now(&self) -> P::Unrun {
        self.stop().1
    }

    /// Shuts down, and for at most `limit` lets the queue drain and timers come due. Then it interrupts
    /// what still runs, and returns without waiting for that. It does not wait for a timer that is due
    /// after the limit, and dropping the pool afterwards waits for nothing.
    pub fn shutdown_timeout(&self, limit: Duration) -> ShutdownReport<P> {
        let end = self.executor().after(nanos(limit));
        self.close(Closing::Within(end));
        let terminated = self.terminates_by(end);
        let (stragglers, unrun) = self.stop();
        ShutdownReport { terminated, stragglers, unrun }
    }

    /// Waits for at most `limit`, and says whether the pool has terminated. It starts no shutdown.
    /// On one of the pool's own workers, in its thread factory or in its terminated hook, it gives
    /// false at once.
    pub fn await_termination(&self, limit: Duration) -> bool {
        self.terminates_by(self.executor().after(nanos(limit)))
    }

    /// The run state. Reading it takes no lock.
    pub fn state(&self) -> State {
        self.executor().open.ctl.state()
    }

    fn terminates_by(&self, end: Instant) -> bool {
        !self.is_forked() && self.executor().lock().await_termination(end, false)
    }

    /// Gives how many tasks were running. In a forked child it does nothing.
    fn close(&self, closing: Closing) -> Option<usize> {
        (!self.is_forked()).then(|| self.executor().lock().shutdown(closing))
    }

    fn stop(&self) -> (usize, P::Unrun) {
        let running = self.close(Closing::Stop);
        (running.unwrap_or(0), UnrunJobs(running.map(|_| self.0.share())).into())
    }
}
