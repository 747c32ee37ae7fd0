//! A port on which nothing happens by itself: the search moves its threads and its clock.
#![allow(unsafe_code, reason = "vouches for a lock that one thread uses")]

use core::{
    marker::PhantomData,
    sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed},
};
use std::sync::Arc;

use crate::{
    Hooks, Instant, Lock, Name, Parker, Pool, Port, SpawnError, Storage, ThreadSpawner, WorkerId,
};

pub(super) struct Unshared;

// SAFETY: each pool of the search stays on the thread that made it, and no section locks again.
unsafe impl Lock for Unshared {
    fn with<R>(&self, section: impl FnOnce() -> R) -> R {
        section()
    }
}

pub(super) struct FakePort<S, const RESIDENT: bool> {
    now: AtomicU64,
    /// A bit for each thread.
    tokens: AtomicU32,
    current: AtomicUsize,
    storage: PhantomData<S>,
}

impl<S: Storage, const RESIDENT: bool> FakePort<S, RESIDENT> {
    pub(super) fn pool() -> Pool<Self> {
        let port =
            Self { now: 0.into(), tokens: 0.into(), current: 0.into(), storage: PhantomData };
        Pool::new(port, Unshared)
    }

    pub(super) fn tick(&self) {
        self.now.fetch_add(1, Relaxed);
    }

    pub(super) fn switch_to(&self, thread: usize) {
        self.current.store(thread, Relaxed);
    }

    pub(super) fn take_tokens(&self) -> u32 {
        self.tokens.swap(0, Relaxed)
    }
}

impl<S, const RESIDENT: bool> Parker for FakePort<S, RESIDENT> {
    type Thread = usize;
    type Wakeups = std::vec::Vec<usize>;

    fn current(&self) -> usize {
        self.current.load(Relaxed)
    }

    fn park(&self, _: &usize, _: Option<Instant>) {
        unreachable!("the machine never sleeps")
    }

    unsafe fn unpark(&self, thread: &usize, wakeups: &mut Self::Wakeups) {
        wakeups.push(*thread);
    }

    fn flush(&self, wakeups: Self::Wakeups) {
        for thread in wakeups {
            self.tokens.fetch_or(1 << thread, Relaxed);
        }
    }

    fn now(&self) -> Instant {
        Instant::from_nanos(self.now.load(Relaxed))
    }
}

impl<S, const RESIDENT: bool> ThreadSpawner for FakePort<S, RESIDENT> {
    const RESIDENT: bool = RESIDENT;

    fn spawn(&self, _: WorkerId) -> Result<(), SpawnError> {
        unreachable!("the machine leaves spawning to its caller")
    }

    fn current_worker(&self) -> Option<WorkerId> {
        None
    }
}

impl<S: Storage, const RESIDENT: bool> Port for FakePort<S, RESIDENT> {
    type Lock = Unshared;
    type Storage = S;
    type Shared = Arc<Pool<Self>>;
    type Hooks = &'static dyn Hooks;

    fn name(&self) -> Name {
        "search".into()
    }

    fn hooks(&self) -> Option<Self::Hooks> {
        None
    }
}
