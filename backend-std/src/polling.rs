//! Polling before a sleep, for as long as that keeps paying. It only ever saves a system call: the
//! caller then waits as if it had not polled.

use std::{
    cell::Cell,
    hint, thread,
    time::{Duration, Instant},
};

/// Longer than it takes to wake a sleeping thread, so that two sleepers can fall into step.
const SHORTEST: Duration = Duration::from_micros(60);
const LONGEST: Duration = Duration::from_micros(300);
/// A yield that takes longer has cost another thread's time slice, which a sleeper would have cut
/// short. Yielding then stops for a multiple of the time that was lost.
const SLOW_YIELD: Duration = Duration::from_millis(1);
const REST_FACTOR: u32 = 20;

thread_local! {
    static RESULTS: Patience = const { Patience::new() };
    static TOKENS: Patience = const { Patience::new() };
    static BUSY_SINCE: Cell<Option<Instant>> = const { Cell::new(None) };
    static NO_YIELDS_UNTIL: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// It never yields. A joiner and a worker that yielded to each other would stay on one core, where
/// sleeping moves one of them.
pub(crate) fn for_result(is_ready: impl Fn() -> bool) {
    RESULTS.with(|patience| patience.poll(|| spin_briefly(&is_ready), |_| SHORTEST, |_| true));
}

/// Polls until `is_there`, for `most` at most, and then calls `take`.
///
/// A thread earns twice the time that it has just worked, which bridges the gaps of a busy pool: once
/// a core sleeps, the scheduler may queue a woken worker behind a running one rather than wake it. It
/// yields meanwhile, since the thread that would leave the token may be waiting for this very core.
pub(crate) fn for_token(
    is_there: impl Fn() -> bool,
    may_spin: bool,
    most: Option<Duration>,
    take: impl FnOnce(),
) {
    let look = || is_there() || (may_spin && spin_briefly(&is_there));
    let limit = |now: Instant| {
        let worked = BUSY_SINCE.get().map_or(Duration::ZERO, |since| now - since);
        (SHORTEST + 2 * worked).min(LONGEST).min(most.unwrap_or(LONGEST))
    };
    let was_quick =
        TOKENS.with(|patience| patience.poll(look, limit, |now| try_yield(now) || may_spin));
    take();
    if !was_quick {
        BUSY_SINCE.set(Some(Instant::now()));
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
        NO_YIELDS_UNTIL.set(Some(now + lost * REST_FACTOR));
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

    /// `pause` comes between two looks, and says whether to go on. Gives true if the first look was
    /// enough, and then it has not read the clock.
    fn poll(
        &self,
        look: impl Fn() -> bool,
        limit: impl Fn(Instant) -> Duration,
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
            if now >= *end.get_or_insert_with(|| now + limit(now)) || !pause(now) {
                break (self.penalty.get() * 2 + 1).min(Self::HIGHEST_PENALTY);
            }
        };
        self.penalty.set(penalty);
        self.to_skip.set(penalty / 2);
        end.is_none()
    }
}
