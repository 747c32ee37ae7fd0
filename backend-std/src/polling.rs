//! Polling before a sleep, for as long as that keeps paying. It only ever saves a system call: the
//! caller then waits as if it had not polled.

use std::{
    cell::Cell,
    hint,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

/// Longer than it takes to wake a sleeping thread, so that two sleepers can fall into step.
const USUAL: Duration = Duration::from_micros(60);
const LONGEST: Duration = Duration::from_micros(300);
/// How many of a pool's threads may poll for longer than usual at one time.
const LINGERERS: u32 = 2;

/// A yield that takes longer has cost another thread's time slice, which a sleeper would have cut
/// short. Yielding then stops for a multiple of the time that was lost.
const SLOW_YIELD: Duration = Duration::from_millis(1);
const REST_FACTOR: u32 = 20;
const LONGEST_REST: Duration = Duration::from_secs(1);
/// More than a time slice. A yield could miss a deadline that is nearer.
const NEAR: Duration = Duration::from_millis(20);

thread_local! {
    static RESULTS: Patience = const { Patience::new() };
    static TOKENS: Patience = const { Patience::new() };
    static TIME_USED_AT_LAST_WAIT: Cell<Duration> = const { Cell::new(Duration::ZERO) };
    static NO_YIELDS_UNTIL: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// The polling of one pool's threads.
#[repr(align(128))]
pub(crate) struct Polling {
    /// On one core a spinner only keeps the thread that it waits for from running.
    may_spin: bool,
    lingerers: AtomicU32,
}

impl Polling {
    pub(crate) fn new(cpus: usize) -> Self {
        Self { may_spin: cpus > 1, lingerers: AtomicU32::new(0) }
    }

    /// It never yields. A joiner and a worker that yielded to each other would stay on one core, where
    /// sleeping moves one of them.
    pub(crate) fn for_result(&self, is_ready: impl Fn() -> bool) {
        if self.may_spin {
            RESULTS.with(|patience| patience.poll(|| spin_briefly(&is_ready), || USUAL, |_| true));
        }
    }

    /// It yields, since the worker that would make room may be waiting for this very core.
    pub(crate) fn for_room(&self, is_woken: impl Fn() -> bool, time_left: Duration) {
        self.for_token(is_woken, || USUAL.min(time_left), true);
    }

    /// As [`for_room`](Self::for_room), but a worker may linger on for twice the processor time that
    /// it has just used. That bridges the gaps of a busy pool: once a core sleeps, the scheduler may
    /// queue a woken worker behind a running one rather than wake that core.
    pub(crate) fn for_task(&self, is_woken: impl Fn() -> bool, time_left: Duration) {
        let is_lingering = Cell::new(false);
        let limit = || {
            let earned = 2 * time_used().saturating_sub(TIME_USED_AT_LAST_WAIT.get());
            let join = |count| (count < LINGERERS).then_some(count + 1);
            is_lingering.set(self.lingerers.fetch_update(Relaxed, Relaxed, join).is_ok());
            let longest = if is_lingering.get() { LONGEST } else { USUAL };
            (USUAL + earned).min(longest).min(time_left)
        };
        if !self.for_token(is_woken, limit, time_left > NEAR) {
            TIME_USED_AT_LAST_WAIT.set(time_used());
        }
        if is_lingering.get() {
            self.lingerers.fetch_sub(1, Relaxed);
        }
    }

    fn for_token(
        &self,
        is_woken: impl Fn() -> bool,
        limit: impl Fn() -> Duration,
        may_yield: bool,
    ) -> bool {
        let look = || if self.may_spin { spin_briefly(&is_woken) } else { is_woken() };
        let pause = |now| (may_yield && try_yield(now)) || self.may_spin;
        // A token that is already there, such as a timer's own, says nothing of whether polling pays.
        is_woken() || TOKENS.with(|patience| patience.poll(look, limit, pause))
    }
}

/// This thread's processor time. Other systems count it too coarsely, so there no worker lingers.
fn time_used() -> Duration {
    #[cfg(unix)]
    return cpu_time::ThreadTime::try_now().map_or(Duration::ZERO, |time| time.as_duration());
    #[cfg(not(unix))]
    Duration::ZERO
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
struct Patience {
    penalty: Cell<u32>,
    to_skip: Cell<u32>,
}

impl Patience {
    const HIGHEST_PENALTY: u32 = 1024;

    const fn new() -> Self {
        Self { penalty: Cell::new(0), to_skip: Cell::new(0) }
    }

    /// If the first look fails, `limit` says for how long to go on. `pause` comes between two looks,
    /// and may end them early. Gives true if the first was enough, and then it has not read the clock.
    fn poll(
        &self,
        look: impl Fn() -> bool,
        limit: impl Fn() -> Duration,
        pause: impl Fn(Instant) -> bool,
    ) -> bool {
        if let Some(to_skip) = self.to_skip.get().checked_sub(1) {
            self.to_skip.set(to_skip);
            return false;
        }
        let mut end = None;
        let penalty = loop {
            if look() {
                break 0;
            }
            let now = Instant::now();
            if now >= *end.get_or_insert_with(|| now + limit()) || !pause(now) {
                break (self.penalty.get() * 2 + 1).min(Self::HIGHEST_PENALTY);
            }
        };
        self.penalty.set(penalty);
        self.to_skip.set(penalty / 2);
        end.is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a wait, which fails or succeeds as told, was polled for at all.
    fn is_polled(patience: &Patience, succeeds: bool) -> bool {
        let has_looked = Cell::new(false);
        let look = || {
            has_looked.set(true);
            succeeds
        };
        patience.poll(look, || Duration::ZERO, |_| true);
        has_looked.get()
    }

    #[test]
    fn polling_thins_out_while_it_fails_and_is_back_after_one_success() {
        let patience = Patience::new();
        let polled = (0..5000).filter(|_| is_polled(&patience, false)).count();
        assert!((10..25).contains(&polled), "{polled}");
        assert!((0..1000).any(|_| is_polled(&patience, true)));
        assert!(is_polled(&patience, false) && is_polled(&patience, false));
    }

    #[test]
    fn a_token_that_was_left_before_the_wait_does_not_count_as_a_success() {
        let polling = Polling::new(2);
        for is_woken in [false, false, true] {
            polling.for_task(|| is_woken, Duration::ZERO);
        }
        assert_eq!(
            TOKENS.with(|patience| (patience.penalty.get(), patience.to_skip.get())),
            (3, 1)
        );
    }

    #[test]
    fn a_worker_gives_up_its_right_to_linger_before_it_sleeps() {
        let polling = Polling::new(1);
        let (most, lingerers) = (Cell::new(0), || polling.lingerers.load(Relaxed));
        let is_woken = || most.replace(most.get().max(lingerers())) > 0;
        polling.for_task(is_woken, Duration::MAX);
        assert_eq!((most.get(), lingerers()), (1, 0));
    }

    #[test]
    fn near_a_deadline_a_worker_on_one_core_sleeps_without_yielding() {
        let looks = Cell::new(0);
        Polling::new(1).for_task(|| looks.replace(looks.get() + 1) > 9, NEAR);
        assert_eq!(looks.get(), 2);
    }
}
