//! One hold of the pool's lock: the state machine's only way to reach the world.

use core::time::Duration;

use crate::{
    ctl::{Ctl, State},
    lock::{
        Guarded, Key,
        wait::{self, Futures, Signal, Threads},
    },
    port::Parker,
    sync::{AtomicU32, Ordering, const_unless_loom},
    time::Instant,
};

/// The ctl word as anyone may read it, and all who wait on the pool as a whole.
pub(crate) struct Board {
    ctl: AtomicU32,
    /// Submitters that wait for room, or for a worker's start.
    pub(crate) room: Threads,
    /// Submitters in their [doze](Parker::DOZE), and whether one of them is on its way.
    pub(crate) dozers: Threads,
    pub(crate) is_dozer_called: Guarded<bool>,
    pub(crate) idle: Threads,
    pub(crate) termination: Threads,
    pub(crate) room_futures: Futures,
    pub(crate) termination_futures: Futures,
    /// How many of `room_futures` are still to be woken. They have a list of their own, so that a
    /// future which nobody polls cannot take a thread's turn.
    pub(crate) owed_to_futures: Guarded<usize>,
}

impl Board {
    const_unless_loom! {
        pub(crate) fn new() -> Self {
            Self {
                ctl: AtomicU32::new(0),
                room: Threads::new(),
                dozers: Threads::new(),
                is_dozer_called: Guarded::new(false),
                idle: Threads::new(),
                termination: Threads::new(),
                room_futures: Futures::new(),
                termination_futures: Futures::new(),
                owed_to_futures: Guarded::new(0),
            }
        }
    }

    /// Whoever sees a state also sees what was written before the call that set it.
    #[inline]
    pub(crate) fn state(&self) -> State {
        Ctl(self.ctl.load(Ordering::Acquire)).state()
    }
}

/// The parts of a pool that seldom change.
pub(crate) struct Base<K> {
    pub(crate) port: K,
    pub(crate) board: Board,
}

pub(crate) struct Hold<'a, K: Parker> {
    base: &'a Base<K>,
    pub(crate) key: Key<'a>,
    /// Finished by the port once the lock is free.
    pub(crate) wakeups: K::Wakeups,
    /// Whether this hold left work that may run user code: see `Machine::next_chore`.
    pub(crate) has_chores: bool,
}

impl<'a, K: Parker> Hold<'a, K> {
    #[inline]
    pub(crate) fn new(base: &'a Base<K>, key: Key<'a>) -> Self {
        Self { base, key, wakeups: K::Wakeups::default(), has_chores: false }
    }

    /// Lends a stand-in to a rare step that is not inlined. This hold then needs no address, so the
    /// path of a task keeps it in registers.
    #[inline(always)]
    pub(crate) fn aside<R>(&mut self, step: impl FnOnce(&mut Self) -> R) -> R {
        let mut stand_in = Self { wakeups: core::mem::take(&mut self.wakeups), ..*self };
        let answer = step(&mut stand_in);
        (self.wakeups, self.has_chores) = (stand_in.wakeups, stand_in.has_chores);
        answer
    }

    #[inline]
    pub(crate) fn port(&self) -> &'a K {
        &self.base.port
    }

    #[inline]
    pub(crate) fn board(&self) -> &'a Board {
        &self.base.board
    }

    #[inline]
    pub(crate) fn now(&self) -> Instant {
        self.port().now()
    }

    pub(crate) fn after(&self, start: Instant, span: Duration) -> Instant {
        surely_after(self.port(), start, span)
    }

    pub(crate) fn publish(&self, ctl: Ctl) {
        self.board().ctl.store(ctl.0, Ordering::Release);
    }

    #[inline]
    pub(crate) fn wake(&mut self, thread: &K::Thread) {
        wait::unpark(self.port(), thread, &mut self.wakeups, self.key);
    }

    #[inline]
    pub(crate) fn call(&mut self, threads: &Threads, most: usize) {
        if !threads.is_empty(self.key) {
            // Moved out and back, for the reason that `aside` gives.
            let mut wakeups = core::mem::take(&mut self.wakeups);
            threads.call(most, self.port(), &mut wakeups, self.key);
            self.wakeups = wakeups;
        }
    }

    #[inline]
    pub(crate) fn call_all(&mut self, threads: &Threads) {
        self.call(threads, usize::MAX);
    }

    pub(crate) fn raise(&mut self, signal: &Signal) {
        signal.raise(self.key);
        self.call_all(&signal.waiters);
    }

    #[inline]
    pub(crate) fn call_room_futures(&mut self, most: usize) {
        let board = self.board();
        if !board.room_futures.is_empty(self.key) {
            let owed = board.owed_to_futures.get(self.key);
            board.owed_to_futures.set(owed.saturating_add(most), self.key);
            self.has_chores = true;
        }
    }
}

/// The first reading of `clock` at which `span` has surely passed since `start`.
#[inline(never)]
pub(crate) fn surely_after(clock: &impl Parker, start: Instant, span: Duration) -> Instant {
    start.surely_after(span, clock.resolution())
}
