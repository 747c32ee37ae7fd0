//! Why a test cannot go on, and what to do about it.

use std::{fmt, time::Duration};

#[derive(Clone)]
pub(super) enum Failure {
    EndlessWait { held: usize },
    Restless { turns: u64 },
    Blocked { thread: String, patience: Duration },
    Crashed { thread: String },
    Deadlock,
    OtherClock { thread: String },
    NotTheTest,
}

impl Failure {
    /// Whether a thread is out of the scheduler's control, and so may hold a pool's lock.
    pub(super) fn may_hold_a_lock(&self) -> bool {
        matches!(self, Self::Blocked { .. } | Self::Crashed { .. })
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EndlessWait { held: 0 } => f.write_str(
                "the test's wait can never end, since no worker can run and none has a deadline: \
                 give the wait a limit, or cancel what it waits for",
            ),
            Self::EndlessWait { held } => write!(
                f,
                "the test's wait can never end, with {held} of the workers held: call step or \
                 release first"
            ),
            Self::Restless { turns } => write!(
                f,
                "the workers have not come to rest in {turns} turns: end the task that repeats, or \
                 raise turn_limit"
            ),
            Self::Blocked { thread, patience } => write!(
                f,
                "{thread} has been busy or blocked outside the pool for {patience:?}, and nothing \
                 else runs meanwhile: wait with Context::sleep, join, hold or testing::Mutex, or \
                 raise patience"
            ),
            Self::Crashed { thread } => {
                write!(f, "{thread} could not start, or panicked outside any task or hook")
            }
            Self::Deadlock => f.write_str(
                "deadlock: take mutexes in the same order everywhere, and none of them twice",
            ),
            Self::OtherClock { thread } => write!(
                f,
                "{thread} has used a pool or a mutex that is on another clock: build the second \
                 pool with same_clock_as"
            ),
            Self::NotTheTest => f.write_str(
                "only the test's thread may run the workers: in a task, pass time with \
                 Context::sleep or PoolHandle::delay",
            ),
        }
    }
}
