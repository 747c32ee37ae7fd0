//! A platform whose threads are numbers, and whose clock the search moves.
#![allow(unsafe_code, reason = "vouches that a mutex excludes")]

use std::sync::{
    Mutex,
    atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed},
};

use crate::{
    port::{Held, Lock, ParkReason, Parker, Platform, SpawnError, ThreadSpawner, WorkerId},
    time::Instant,
};

/// Threads below this number are the workers of the slot with that index. The others are clients.
pub(super) const SLOTS: usize = 3;

#[derive(Default)]
pub(in crate::machine) struct Simulated<const RESIDENT: bool> {
    pub(super) thread: AtomicUsize,
    pub(super) ticks: AtomicU64,
    /// A stale clock is one tick behind.
    pub(super) is_stale: AtomicBool,
}

#[derive(Default)]
pub(in crate::machine) struct TestLock(Mutex<()>);

// SAFETY: the mutex is held for the whole section, poisoned or not.
unsafe impl Lock for TestLock {
    fn with<R>(&self, section: impl FnOnce() -> R) -> R {
        let _held = self.0.lock();
        section()
    }
}

impl<const RESIDENT: bool> Platform for Simulated<RESIDENT> {
    type Lock = TestLock;
}

impl<const RESIDENT: bool> Parker for Simulated<RESIDENT> {
    type Thread = usize;
    /// A bit for each thread.
    type Wakeups = u32;

    fn current(&self) -> usize {
        self.thread.load(Relaxed)
    }

    fn park(&self, _: &usize, _: Option<Instant>, _: ParkReason) {
        unreachable!("the machine never sleeps");
    }

    fn unpark(&self, thread: &usize, wakeups: &mut u32, _: Held<'_>) {
        *wakeups |= 1 << thread;
    }

    fn flush(&self, wakeups: u32) {
        assert_eq!(wakeups, 0, "only the world's own holds wake a thread");
    }

    fn now(&self) -> Instant {
        // Zero has a meaning of its own.
        Instant::from_nanos(10 + self.ticks.load(Relaxed))
    }

    fn tick(&self) -> Option<u32> {
        Some(self.ticks.load(Relaxed) as u32)
    }

    fn is_clock_stale(&self, _: Held<'_>) -> bool {
        self.is_stale.load(Relaxed)
    }
}

impl<const RESIDENT: bool> ThreadSpawner for Simulated<RESIDENT> {
    const RESIDENT: bool = RESIDENT;

    fn spawn(&self, _: WorkerId) -> Result<(), SpawnError> {
        unreachable!("the machine never spawns");
    }

    fn current_worker(&self) -> Option<WorkerId> {
        (self.current() < SLOTS).then(|| WorkerId::new(self.current()))
    }
}
