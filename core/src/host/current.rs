//! The running task's [`Context`](crate::Context), from any depth of its calls.
//!
//! It works in every kind of task, timers and the items of a `map` among them. Outside a task
//! nothing is interrupted.
//!
//! ```
//! use std::time::Duration;
//!
//! fn retry_for_ever() {
//!     while ebbpool::current::sleep(Duration::from_secs(1)).is_ok() {}
//! }
//!
//! let pool = ebbpool::ThreadPool::new(1);
//! pool.execute(retry_for_ever)?;
//! pool.shutdown_now();
//! assert!(pool.await_termination(Duration::MAX));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use core::{any::Any, time::Duration};

use crate::{
    executor::{Executor, Extension},
    port::ThreadSpawner,
    queue::Store,
    raw::waiters::List,
    shim::lineage::{self, Parent, Peer, Running, SharedPeer},
    types::{context::Frame, error::Interrupted},
};

/// Whether the running task has been asked to stop.
#[inline]
pub fn is_interrupted() -> bool {
    lineage::with_current(|task| task.is_some_and(Running::is_interrupted))
}

/// Sleeps for at least `span`, on the clock of the running task's pool.
///
/// # Errors
///
/// Returns at once when the task is interrupted, before the call or during it.
pub fn sleep(span: Duration) -> Result<(), Interrupted> {
    let has_slept = lineage::with_current(|task| task.map(|task| task.sleep(span)));
    if has_slept.is_none() {
        std::thread::sleep(span);
    }
    if has_slept == Some(false) { Err(Interrupted) } else { Ok(()) }
}

impl Running for Frame<'_> {
    fn pool(&self) -> &dyn Peer {
        self.pool
    }

    fn topics(&self) -> [usize; 2] {
        [self.topic(), self.signal.map_or(0, |signal| signal.topic())]
    }

    fn parent(&self) -> Option<&Parent> {
        self.signal.map(|signal| &signal.parent)
    }

    fn is_flagged(&self) -> bool {
        Frame::is_flagged(self)
    }

    fn is_interrupted(&self) -> bool {
        Frame::is_interrupted(self)
    }

    fn time_left(&self) -> Option<Duration> {
        self.expiry.finite().map(|expiry| expiry.since(self.pool.now()))
    }

    fn sleep(&self, span: Duration) -> bool {
        Frame::sleep(self, span).is_ok()
    }

    fn local(&self) -> Option<&(dyn Any + Sync)> {
        self.local
    }
}

impl<Q: Extension> Peer for Executor<Q> {
    fn is_worker(&self) -> bool {
        self.platform.current_worker().is_some()
    }

    fn moving_workers(&self) -> usize {
        let pool = self.lock();
        (pool.busy + pool.coming.min(Store::ready(&pool.store)))
            .saturating_sub(pool.waiters(List::Helpers).count())
    }

    fn wake_sleepers(&self) {
        self.lock().notify_all(List::Sleepers);
    }

    fn share(&self) -> Option<SharedPeer> {
        self.lock().this.0.as_ref()?.upgrade()
    }
}
