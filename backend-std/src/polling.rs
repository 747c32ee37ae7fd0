//! Polling before a sleep, for as long as that keeps paying. It only ever saves a system call: the
//! caller then waits as if it had not polled.

use std::{
    cell::Cell,
    hint, thread,
    time::{Duration, Instant},
};

/// For a result or for room. Longer than it takes to wake a sleeping worker.
const CALLER_LIMIT: Duration = Duration::from_micros(60);
/// For a task. About what a sleep and a wake-up cost, so a lightly loaded pool uses no more
/// processor time than one that never polls.
const WORKER_LIMIT: Duration = Duration::from_micros(5);

/// A yield that takes longer has cost another thread's time slice, which a sleeper would have cut
/// short. Yielding then stops for a multiple of the time that was lost.
const SLOW_YIELD: Duration = Duration::from_millis(1);
const REST_FACTOR: u32 = 20;
const LONGEST_REST: Duration = Duration::from_secs(1);
/// More than a time slice. A yield could miss a deadline that is nearer.
const NEAR: Duration = Duration::from_millis(20);

thread_local! {
    static RESULTS: Backoff = const { Backoff::new() };
    static TOKENS: Backoff = const { Backoff::new() };
    static NO_YIELDS_UNTIL: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// The polling of one pool's threads.
pub(crate) struct Polling {
    /// On one core a spinner only keeps the thread that it waits for from running.
    may_spin: bool,
}

impl Polling {
    pub(crate) fn new(cpus: usize) -> Self {
        Self { may_spin: cpus > 1 }
    }

    /// It never yields. A joiner and a worker that yielded to each other would stay on one core, where
    /// sleeping moves one of them.
    pub(crate) fn for_result(&self, is_ready: impl Fn() -> bool) {
        if self.may_spin {
            RESULTS
                .with(|backoff| backoff.poll(|| spin_briefly(&is_ready), CALLER_LIMIT, |_| true));
        }
    }

    /// It yields, since the worker that would make room may be waiting for this very core.
    pub(crate) fn for_room(&self, is_woken: impl Fn() -> bool, time_left: Duration) {
        self.for_token(is_woken, CALLER_LIMIT.min(time_left), true);
    }

    pub(crate) fn for_task(&self, is_woken: impl Fn() -> bool, time_left: Duration) {
        self.for_token(is_woken, WORKER_LIMIT.min(time_left), time_left > NEAR);
    }

    fn for_token(&self, is_woken: impl Fn() -> bool, limit: Duration, may_yield: bool) {
        let look = || if self.may_spin { spin_briefly(&is_woken) } else { is_woken() };
        let pause = |now| (may_yield && try_yield(now)) || self.may_spin;
        // A token that is already there, such as a timer's own, says nothing of whether polling pays.
        if !is_woken() {
            TOKENS.with(|backoff| backoff.poll(look, limit, pause));
        }
    }
}

fn spin_briefly(is_ready: impl Fn() -> bool) -> bool {
    (0..64).any(|_| {
        hint::spin_loop();
        is_ready()
    })
}

fn try_yield(now: Instant) -> bool {
    if NO_YIELDS_UNTIL.get().is_some_and(|end| now < end) {
        return false;
    }
    thread::yield_now();
    let lost = now.elapsed();
    if lost > SLOW_YIELD {
        NO_YIELDS_UNTIL.set(Some(now + (lost * REST_FACTOR).min(LONGEST_REST)));
    }
    true
}

/// Stops a thread's polling while it keeps failing: each failure doubles the waits that skip it.
struct Backoff {
    penalty: Cell<u32>,
    to_skip: Cell<u32>,
}

impl Backoff {
    const HIGHEST_PENALTY: u32 = 1024;

    const fn new() -> Self {
        Self { penalty: Cell::new(0), to_skip: Cell::new(0) }
    }

    /// Looks for at most `limit`. `pause` comes between two looks, and may end them early.
    fn poll(&self, look: impl Fn() -> bool, limit: Duration, pause: impl Fn(Instant) -> bool) {
        if let Some(to_skip) = self.to_skip.get().checked_sub(1) {
            self.to_skip.set(to_skip);
            return;
        }
        let mut end = None;
        let penalty = loop {
            if look() {
                break 0;
            }
            let now = Instant::now();
            if now >= *end.get_or_insert(now + limit) || !pause(now) {
                break (self.penalty.get() * 2 + 1).min(Self::HIGHEST_PENALTY);
            }
        };
        self.penalty.set(penalty);
        self.to_skip.set(penalty / 2);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a wait, which fails or succeeds as told, was polled for at all.
    fn is_polled(backoff: &Backoff, succeeds: bool) -> bool {
        let has_looked = Cell::new(false);
        let look = || {
            has_looked.set(true);
            succeeds
        };
        backoff.poll(look, Duration::ZERO, |_| true);
        has_looked.get()
    }

    #[test]
    fn polling_thins_out_while_it_fails_and_is_back_after_one_success() {
        let backoff = Backoff::new();
        let polled = (0..5000).filter(|_| is_polled(&backoff, false)).count();
        assert!((10..25).contains(&polled), "{polled}");
        assert!((0..1000).any(|_| is_polled(&backoff, true)));
        assert!(is_polled(&backoff, false) && is_polled(&backoff, false));
    }

    #[test]
    fn a_token_that_was_left_before_the_wait_does_not_count_as_a_success() {
        let polling = Polling::new(2);
        for is_woken in [false, false, true] {
            polling.for_task(|| is_woken, Duration::ZERO);
        }
        assert_eq!(TOKENS.with(|backoff| (backoff.penalty.get(), backoff.to_skip.get())), (3, 1));
    }

    #[test]
    fn near_a_deadline_a_worker_on_one_core_sleeps_without_yielding() {
        let looks = Cell::new(0);
        Polling::new(1).for_task(|| looks.replace(looks.get() + 1) > 9, NEAR);
        assert_eq!(looks.get(), 2);
    }
}
