//! The ctl word: three bits of run state above 29 bits of worker count.

use core::fmt;

use crate::usage;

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

/// The count includes workers whose start is in progress, and not those that have retired.
#[derive(Clone, Copy)]
pub(crate) struct Ctl(pub(crate) u32);

impl Ctl {
    #[inline]
    pub(crate) const fn new(state: State, count: usize) -> Self {
        Self(((state as u32) << COUNT_BITS) + count as u32)
    }

    #[inline]
    pub(crate) const fn with_count(self, count: usize) -> Self {
        Self(self.0 & !(MOST_WORKERS as u32) | count as u32)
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
    pub(crate) const fn count(self) -> usize {
        self.0 as usize & MOST_WORKERS
    }

    #[inline]
    pub(crate) fn has_reached(self, state: State) -> bool {
        self.0 >= Self::new(state, 0).0 && (state == State::Running || usage::SHUTDOWN.is_used())
    }

    #[inline]
    pub(crate) fn is_running(self) -> bool {
        !self.has_reached(State::Shutdown)
    }

    /// Both checks of a worker between tasks, in one comparison.
    #[inline]
    pub(crate) const fn is_running_within(self, max: usize) -> bool {
        self.0 as usize <= max
    }
}

/// What may be read without the lock: the run state, and whether the workers' tasks are interrupted.
#[derive(Clone, Copy)]
pub(crate) struct Status(pub(crate) u32);

impl Status {
    pub(crate) const fn new(state: State, is_interrupting: bool) -> Self {
        Self(Ctl::new(state, is_interrupting as usize).0)
    }

    #[inline]
    pub(crate) const fn state(self) -> State {
        Ctl(self.0).state()
    }

    #[inline]
    pub(crate) fn is_interrupting(self) -> bool {
        self.0 & 1 != 0 && usage::SHUTDOWN.is_used()
    }
}
