//! Times a delay by a hardware clock, to see that it ends neither early nor late.

use core::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use board::{checks::KERNEL, timer};

use crate::counter::Counter;

pub struct Stopwatch {
    started: AtomicU32,
    stopped: AtomicU32,
    pub stops: Counter,
}

impl Stopwatch {
    pub const fn new() -> Self {
        Self { started: AtomicU32::new(0), stopped: AtomicU32::new(0), stops: Counter::new() }
    }

    pub fn start(&self) {
        self.stops.reset();
        self.started.store(timer::nanos(), Relaxed);
    }

    pub fn stop(&self) {
        self.stopped.store(timer::nanos(), Relaxed);
        self.stops.bump();
    }

    /// The last stop must have come after `delay`, and within three ticks of it: one for rounding up,
    /// one that was in progress, and one that a handler may have been holding off.
    #[track_caller]
    pub fn assert_took(&self, delay: Duration) {
        self.assert_between(delay, delay + 3 * tick() + Duration::from_micros(200));
    }

    #[track_caller]
    pub fn assert_between(&self, least: Duration, most: Duration) {
        assert!(self.stops.get() > 0, "nothing ran");
        let took = self.stopped.load(Relaxed).wrapping_sub(self.started.load(Relaxed));
        let (least, most) = (least.as_nanos() as u32, most.as_nanos() as u32);
        assert!((least..most).contains(&took), "{took} ns, where {least}..{most} are allowed");
    }
}

pub fn tick() -> Duration {
    Duration::from_nanos((1_000_000_000 / KERNEL.tick_rate_hz).into())
}

/// Keeps the processor for `span`.
pub fn spin(span: Duration) {
    let (start, nanos) = (timer::nanos(), span.as_nanos() as u32);
    while timer::nanos().wrapping_sub(start) < nanos {}
}

/// Blocks the caller in the kernel for at least `millis`, and at most two ticks more.
pub fn sleep_millis(millis: u32) {
    board::sleep_ticks((millis * KERNEL.tick_rate_hz).div_ceil(1000) + 1);
}
