//! An exhaustive search of the real [`Machine`](super::Machine), over every order of its events.
//!
//! A scenario names a pool and the calls that may be made on it. Between any two holds of the lock,
//! any thread may move, a spawn may fail, a sleeper may stir, the clock may tick, and any of those
//! calls, or either shutdown, may begin. `promises` says what is checked.

mod explore;
mod port;
mod promises;
mod scenarios;
mod snapshot;
mod world;

use core::time::Duration;
use std::vec::Vec;

use crate::{Policy, Settings, task::TimerSlot};

const TICK: Duration = Duration::from_nanos(1);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Call {
    Submit {
        priority: i32,
    },
    TrySubmit,
    /// A submission from an interrupt.
    Interrupt,
    Schedule {
        ticks: u64,
    },
    /// A timer that runs every tick.
    Repeat,
    /// Of any task that has a handle.
    Cancel,
    Sizes(usize, usize),
    Capacity(usize),
    CoreTimeout(bool),
    /// A scenario may name one policy besides the one that it starts with.
    SetPolicy(Policy),
    Prestart,
    Stats,
    Shutdown,
    ShutdownNow,
}

impl Call {
    fn timer(self) -> Option<(u64, TimerSlot)> {
        match self {
            Self::Schedule { ticks } => Some((ticks, TimerSlot::Once)),
            Self::Repeat => Some((1, TimerSlot::Periodic)),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
struct Scenario {
    settings: Settings,
    calls: Vec<Call>,
    /// How many calls may be in progress at once.
    callers: usize,
    /// How many may be made in all, shutdowns aside.
    most_calls: usize,
    spawns_fail: bool,
}

impl Scenario {
    fn most_workers(&self) -> usize {
        let max_size = |call: &Call| if let Call::Sizes(_, max) = *call { max } else { 0 };
        self.calls.iter().map(max_size).fold(self.settings.max_size, usize::max)
    }
}
