//! Points in time.

use core::time::Duration;

/// A reading of a port's clock, in nanoseconds from any start. Arithmetic on it saturates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Instant(u64);

impl Instant {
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
    #[must_use]
    pub fn plus(self, span: Duration) -> Self {
        let nanos = u64::try_from(span.as_nanos()).unwrap_or(u64::MAX);
        Self(self.0.saturating_add(nanos))
    }

    /// The time since `earlier`, or zero if it is later.
    #[inline]
    #[must_use]
    pub const fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    /// This instant as a parker's deadline.
    pub(crate) fn as_deadline(self) -> Option<Self> {
        (self != Self::NEVER).then_some(self)
    }

    /// The first reading at which `span` has surely passed, on a clock that lags by up to `tick`.
    pub(crate) fn surely_after(self, span: Duration, tick: Duration) -> Self {
        if span.is_zero() {
            return self;
        }
        self.plus(span).plus(tick)
    }
}

/// A value that only pools with timing have room for: `N` is 1 or 0.
#[derive(Clone, Copy)]
pub struct Nanos<const N: usize>([[u32; 2]; N]);

/// A count of nanoseconds that may be kept nowhere, and then reads as zero.
pub trait Tally: Copy + Send {
    const IS_KEPT: bool;
    const ZERO: Self;
    fn of(nanos: u64) -> Self;
    fn get(self) -> u64;
}

impl<const N: usize> Tally for Nanos<N> {
    const IS_KEPT: bool = N > 0;
    const ZERO: Self = Self([[0; 2]; N]);

    // In halves, since an empty array of `u64` would still pad its neighbours to eight bytes.
    fn of(nanos: u64) -> Self {
        Self([[nanos as u32, (nanos >> 32) as u32]; N])
    }

    fn get(self) -> u64 {
        let join = |&[low, high]: &[u32; 2]| u64::from(low) | (u64::from(high) << 32);
        self.0.first().map_or(0, join)
    }
}
