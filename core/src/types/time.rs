//! Points in time, and the spacing of periodic runs.

use core::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// A reading of a port's clock, in nanoseconds from any start. Arithmetic on it saturates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
// Aligning it to eight bytes would pad every job on a 32-bit chip.
#[cfg_attr(target_pointer_width = "32", repr(C, packed(4)))]
pub struct Instant(u64);

#[cfg(feature = "defmt")]
impl defmt::Format for Instant {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "Instant({=u64})", self.as_nanos());
    }
}

impl Instant {
    pub(crate) const ZERO: Self = Self(0);

    /// Where sums saturate, 584 years from the start. No wait ends there.
    pub(crate) const NEVER: Self = Self(u64::MAX);

    /// The instant `nanos` after the clock's start.
    #[inline]
    #[must_use]
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    /// Nanoseconds since the clock's start.
    #[inline]
    #[must_use]
    pub const fn as_nanos(self) -> u64 {
        self.0
    }

    /// The instant `span` later.
    #[inline]
    #[must_use]
    pub const fn plus(self, span: Duration) -> Self {
        self.plus_nanos(nanos(span))
    }

    /// The time since `earlier`, or zero if it is later.
    #[inline]
    #[must_use]
    pub const fn since(self, earlier: Self) -> Duration {
        duration(self.nanos_since(earlier))
    }

    #[inline]
    pub(crate) const fn plus_nanos(self, nanos: u64) -> Self {
        Self(self.0.saturating_add(nanos))
    }

    #[inline]
    pub(crate) const fn nanos_since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }

    /// The first reading at which `nanos` have surely passed, on a clock that lags by up to `tick`.
    #[inline]
    pub(crate) const fn surely_after(self, nanos: u64, tick: Duration) -> Self {
        if nanos == 0 { self } else { self.plus_nanos(nanos).plus(tick) }
    }

    /// `None` for a time that never comes.
    #[inline]
    pub(crate) fn finite(self) -> Option<Self> {
        (self != Self::NEVER).then_some(self)
    }
}

/// An instant that threads share under a lock. It is two words where a chip has no wider atomic.
pub(crate) struct SharedInstant([AtomicUsize; WORDS]);

const WORDS: usize = (u64::BITS / usize::BITS) as usize;

impl SharedInstant {
    #[inline]
    pub(crate) const fn new(time: Instant) -> Self {
        let mut words = [const { AtomicUsize::new(0) }; WORDS];
        words[WORDS - 1] = AtomicUsize::new((time.0 >> 32) as usize);
        words[0] = AtomicUsize::new(time.0 as usize);
        Self(words)
    }

    #[inline]
    pub(crate) fn get(&self) -> Instant {
        let word = |index: usize| self.0[index].load(Relaxed) as u64;
        Instant(if WORDS == 1 { word(0) } else { word(0) | word(WORDS - 1) << 32 })
    }

    #[inline]
    pub(crate) fn set(&self, time: Instant) {
        self.0[0].store(time.0 as usize, Relaxed);
        if WORDS > 1 {
            self.0[WORDS - 1].store((time.0 >> 32) as usize, Relaxed);
        }
    }
}

/// `span` in nanoseconds, saturating.
#[inline]
pub(crate) const fn nanos(span: Duration) -> u64 {
    if span.as_secs() >= u64::MAX / NANOS_PER_SECOND {
        return u64::MAX;
    }
    span.as_secs() * NANOS_PER_SECOND + span.subsec_nanos() as u64
}

pub(crate) const fn duration(nanos: u64) -> Duration {
    let (seconds, rest) = div_rem(nanos, NANOS_PER_SECOND);
    Duration::new(seconds, rest as u32)
}

#[inline]
const fn div_rem(dividend: u64, divisor: u64) -> (u64, u64) {
    if cfg!(target_pointer_width = "64") {
        (dividend / divisor, dividend % divisor)
    } else {
        long_division(dividend, divisor)
    }
}

/// The compiler's own 64-bit division costs a small chip a kilobyte of flash.
#[inline(never)]
const fn long_division(mut rest: u64, divisor: u64) -> (u64, u64) {
    let (mut quotient, mut step, mut bit) = (0, divisor, 1_u64);
    while step <= rest >> 1 {
        (step, bit) = (step << 1, bit << 1);
    }
    while bit > 0 {
        if rest >= step {
            (rest, quotient) = (rest - step, quotient | bit);
        }
        (step, bit) = (step >> 1, bit >> 1);
    }
    (quotient, rest)
}

/// How a periodic task's runs are spaced. They never overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Repeat {
    /// Run n is due n periods after the first. Those whose time has passed are skipped, and counted
    /// in [`Stats::missed_runs`](crate::Stats::missed_runs).
    FixedRate,
    /// As `FixedRate`, but late runs follow back to back, as in the JDK.
    CatchingUp,
    /// Each run is due one period after the last one ended.
    FixedDelay,
}

/// The next run of a periodic task.
#[derive(Clone, Copy)]
pub(crate) struct NextRun {
    pub(crate) due: Instant,
    pub(crate) missed: u64,
}

impl NextRun {
    /// After the run that was due at `last` and has ended `now`. `period` is not zero.
    pub(crate) fn at_fixed_rate(last: Instant, period: u64, now: Instant) -> Self {
        let due = last.plus_nanos(period);
        if due >= now {
            return Self { due, missed: 0 };
        }
        let (whole, rest) = div_rem(now.nanos_since(due) - 1, period);
        Self { due: now.plus_nanos(period - 1 - rest), missed: whole + 1 }
    }
}

#[cfg(test)]
mod tests {
    use super::long_division;

    #[test]
    fn long_division_agrees_with_the_processor_s() {
        let edges = (0..64).flat_map(|bits| [1_u64 << bits, (1 << bits) + 1, u64::MAX >> bits]);
        for dividend in edges.clone().chain([0]) {
            for divisor in edges.clone().chain([1_000_000_000]) {
                let expected = (dividend / divisor, dividend % divisor);
                assert_eq!(long_division(dividend, divisor), expected);
            }
        }
    }
}
