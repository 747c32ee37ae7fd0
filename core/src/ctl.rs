//! The ctl word: three bits of run state above 29 bits of worker count.

use core::fmt;

use crate::shim::{AtomicU32, Ordering, const_unless_loom};

/// Where a pool is in its life. States only advance, and compare in that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "lowercase"))]
pub enum State {
    /// Accepts tasks and runs them.
    Running,
    /// Refuses new tasks and runs the queued ones.
    Shutdown,
    /// Refuses new tasks, runs no queued one, and has interrupted those that run.
    Stop,
    /// Has no task or worker left, and is running its terminated hook.
    Tidying,
    /// Has ended.
    Terminated,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Running => "running",
            Self::Shutdown => "shutdown",
            Self::Stop => "stop",
            Self::Tidying => "tidying",
            Self::Terminated => "terminated",
        })
    }
}

const COUNT_BITS: u32 = 29;

/// The highest max size: what the 29 bits of the ctl word can count.
pub const MOST_WORKERS: usize = (1 << COUNT_BITS) - 1;

/// One reading of the word. The count includes workers whose start is in progress.
#[derive(Clone, Copy)]
pub(crate) struct Ctl(u32);

impl Ctl {
    #[inline]
    pub(crate) const fn new(state: State, workers: usize) -> Self {
        Self((state as u32) << COUNT_BITS | workers as u32)
    }

    #[inline]
    pub(crate) const fn with_workers(self, workers: usize) -> Self {
        Self(self.0 & !(MOST_WORKERS as u32) | workers as u32)
    }

    #[inline]
    pub(crate) const fn state(self) -> State {
        match self.0 >> COUNT_BITS {
            0 => State::Running,
            1 => State::Shutdown,
            2 => State::Stop,
            3 => State::Tidying,
            _ => State::Terminated,
        }
    }

    #[inline]
    pub(crate) const fn workers(self) -> usize {
        self.0 as usize & MOST_WORKERS
    }

    #[inline]
    pub(crate) const fn has_reached(self, state: State) -> bool {
        self.0 >= Self::new(state, 0).0
    }

    #[inline]
    pub(crate) const fn is_running(self) -> bool {
        !self.has_reached(State::Shutdown)
    }

    /// Whether the pool is running with at most `workers`, in one comparison.
    #[inline]
    pub(crate) const fn is_running_within(self, workers: usize) -> bool {
        self.0 as usize <= workers
    }
}

/// The word itself. It changes only under the pool's lock, and can be read without.
pub(crate) struct AtomicCtl(AtomicU32);

impl AtomicCtl {
    const_unless_loom! {
        pub(crate) fn new() -> Self {
            Self(AtomicU32::new(0))
        }
    }

    /// For the holder of the lock, or as a hint.
    #[inline]
    pub(crate) fn get(&self) -> Ctl {
        Ctl(self.0.load(Ordering::Relaxed))
    }

    /// Whoever sees a state also sees what was written before the call that set it.
    #[inline]
    pub(crate) fn state(&self) -> State {
        Ctl(self.0.load(Ordering::Acquire)).state()
    }

    #[inline]
    pub(crate) fn set(&self, ctl: Ctl) {
        self.0.store(ctl.0, Ordering::Release);
    }
}
