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

use core::time::Duration;

use crate::{error::Interrupted, raw};

/// Whether the running task has been asked to stop.
#[inline]
pub fn is_interrupted() -> bool {
    raw::current::with(|context| context.is_some_and(|context| context.is_interrupted()))
}

/// Sleeps for at least `span`, on the clock of the running task's pool.
///
/// # Errors
///
/// Returns at once when the task is interrupted, before the call or during it.
pub fn sleep(span: Duration) -> Result<(), Interrupted> {
    raw::current::with(|context| match context {
        Some(context) => context.sleep(span),
        None => {
            std::thread::sleep(span);
            Ok(())
        }
    })
}
