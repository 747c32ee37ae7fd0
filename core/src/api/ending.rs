//! Waiting for the pool, and shutting it down.

use core::{fmt, time::Duration};

use super::job::UnrunJobs;
use crate::{
    ctl::State,
    error::JoinError,
    pool::{PoolHandle, Port, Wait},
    storage::Storage,
};

type Unrun<P> = <<P as Port>::Storage as Storage>::Batch<UnrunJobs<P>>;

/// What [`PoolHandle::shutdown_timeout`] left undone.
#[non_exhaustive]
pub struct ShutdownReport<P: Port> {
    /// Whether the pool terminated before the deadline.
    pub terminated: bool,
    /// Tasks that were still running at the deadline. They are interrupted, and left behind.
    pub stragglers: usize,
    /// Tasks that were still queued, as [`PoolHandle::shutdown_now`] gives them.
    pub unrun: Unrun<P>,
}

impl<P: Port> fmt::Debug for ShutdownReport<P>
where
    Unrun<P>: fmt::Debug,
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ShutdownReport")
            .field("terminated", &self.terminated)
            .field("stragglers", &self.stragglers)
            .field("unrun", &self.unrun)
            .finish()
    }
}

impl<P: Port> PoolHandle<P> {
    /// Waits until the pool has had no task, running or queued, at some moment since the call.
    /// Timers that are not yet due do not count.
    ///
    /// # Panics
    ///
    /// Panics on one of the pool's own workers, which would wait for itself.
    #[track_caller]
    pub fn wait_idle(&self) {
        assert!(
            self.port().current_worker().is_none(),
            "wait_idle on a worker of the same pool would wait for itself: use a scope, or join handles"
        );
        self.pool.wait(&self.pool.board().idle, |machine, _, was_called| {
            if was_called || machine.is_idle() { Wait::Over(()) } else { Wait::Until(None) }
        });
    }

    /// Refuses new tasks, lets the running and queued ones finish, and cancels timers that are not
    /// yet due. It does not wait.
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
        self.close(State::Shutdown);
    }

    /// As [`shutdown`](Self::shutdown), but interrupts the running tasks and returns the queued ones
    /// in order: as a `Vec<Job>`, or in firmware as [`UnrunJobs`].
    pub fn shutdown_now(&self) -> Unrun<P> {
        self.close(State::Stop);
        P::Storage::batch(UnrunJobs(self.pool.clone()))
    }

    /// Shuts down, and lets the queue drain for at most `limit`. Then it interrupts what still runs,
    /// and returns without waiting for that.
    pub fn shutdown_timeout(&self, limit: Duration) -> ShutdownReport<P> {
        self.shutdown();
        let terminated = self.await_termination(limit);
        ShutdownReport { terminated, stragglers: self.stats().active, unrun: self.shutdown_now() }
    }

    /// Waits for at most `limit`, and says whether the pool has terminated. It starts no shutdown.
    /// On one of the pool's own workers, in its thread factory or in its terminated hook, it gives
    /// false at once.
    pub fn await_termination(&self, limit: Duration) -> bool {
        let port = self.port();
        let waits_for_itself = port.current_worker().is_some()
            || port.is_spawning()
            || port.is_holding_up_termination();
        let limit = if waits_for_itself { Duration::ZERO } else { limit };
        let list = &self.pool.board().termination;
        self.pool.wait_for(list, limit, |_| self.state() == State::Terminated)
    }

    /// The run state. Reading it takes no lock.
    pub fn state(&self) -> State {
        self.pool.board().state()
    }

    fn close(&self, state: State) {
        self.pool.close(state);
        while let Some(mut timer) = self.pool.update(|machine, _| machine.take_timer()) {
            self.port().hold_up_termination(|| self.pool.discard(&mut timer, JoinError::CANCELLED));
        }
    }
}
