//! Waiting for the pool, and shutting it down.

use core::{fmt, time::Duration};

use super::{Engine, Handle, PoolHandle, UnrunJobs, Wait};
use crate::{
    context::Runtime,
    ctl::State,
    error::JoinError,
    machine::Closing,
    port::{Platform, Port, ThreadSpawner},
    raw::wait::WaitQueue,
    time::Instant,
    trace::Event,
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
    /// Timers that are not yet due do not count.
    ///
    /// # Panics
    ///
    /// Panics on one of the pool's own workers, which would wait for itself.
    #[track_caller]
    pub fn wait_idle(&self) {
        let engine = self.engine();
        if engine.platform().is_forked() {
            return;
        }
        assert!(
            engine.platform().current_worker().is_none(),
            "wait_idle on a worker of the same pool would wait for itself: use a scope, or join handles"
        );
        engine.wait(WaitQueue::IDLE, |machine, _, was_notified| {
            if was_notified || machine.is_idle() {
                Wait::Over(())
            } else {
                Wait::Until(Instant::NEVER)
            }
        });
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
        self.engine().close(Closing::Shutdown);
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
        let (engine, deadline) = (self.engine(), self.engine().deadline(limit));
        engine.close(Closing::Within(deadline));
        let terminated = engine.await_termination(deadline, false);
        let (stragglers, unrun) = self.stop();
        ShutdownReport { terminated, stragglers, unrun }
    }

    /// Waits for at most `limit`, and says whether the pool has terminated. It starts no shutdown.
    /// On one of the pool's own workers, in its thread factory or in its terminated hook, it gives
    /// false at once.
    pub fn await_termination(&self, limit: Duration) -> bool {
        self.engine().await_termination(self.engine().deadline(limit), false)
    }

    /// The run state. Reading it takes no lock.
    pub fn state(&self) -> State {
        self.engine().status().state()
    }

    /// Also gives how many tasks were running.
    fn stop(&self) -> (usize, P::Unrun) {
        let running = self.engine().close(Closing::Stop);
        (running.unwrap_or(0), UnrunJobs(running.map(|_| self.0.share())).into())
    }
}

impl<K: Platform> Engine<K> {
    /// Gives how many tasks were running. In a forked child it does nothing.
    pub(super) fn close(&self, closing: Closing) -> Option<usize> {
        if self.platform().is_forked() {
            return None;
        }
        let (entered, running) = self.lock_after_due_timers(|machine, guard| {
            (machine.close(closing, guard), machine.active())
        });
        entered.into_iter().for_each(|state| self.emit(Event::Entered(state)));
        self.in_role(WaitQueue::ENDING, || {
            while let Some(timer) = self.lock(|machine, guard| machine.take_cancelled_timer(guard))
            {
                self.discard(timer, JoinError::CANCELLED);
            }
        });
        self.lock(|machine, _| machine.end_close());
        Some(running)
    }

    /// The owner gives up when a shutdown has a deadline.
    pub(super) fn await_termination(&self, deadline: Instant, is_owner: bool) -> bool {
        if self.platform().is_forked() {
            return false;
        }
        let is_worker = self.platform().current_worker().is_some();
        self.wait(WaitQueue::TERMINATION, |machine, guard, _| {
            let has_role = |role| guard.count_role(role, true) > 0;
            if is_owner && machine.has_shutdown_deadline() {
                Wait::Over(false)
            } else if machine.state() == State::Terminated {
                Wait::Over(true)
            } else if is_worker
                || has_role(WaitQueue::SPAWNING)
                || has_role(WaitQueue::ENDING)
                || guard.now() >= deadline
            {
                Wait::Over(false)
            } else {
                Wait::Until(deadline)
            }
        })
    }
}
