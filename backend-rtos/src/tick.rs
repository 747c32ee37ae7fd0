//! Converts between ticks and nanoseconds, without the 64-bit division that costs a small chip a
//! kilobyte of flash.

use core::num::NonZeroU32;

/// The kernel's tick. The shim works it out from `FreeRTOSConfig.h`.
#[repr(C)]
pub(crate) struct Tick {
    /// Its length, rounded up.
    pub(crate) nanos: NonZeroU32,
    whole_nanos: u32,
    /// The rest of its length, in nanoseconds divided by 2³².
    fraction: u32,
    /// The most ticks that one sleep may last. The kernel must count them, and an alarm that far
    /// ahead must not look like one that has passed.
    longest_wait: u32,
    /// The whole ticks in 2³² nanoseconds.
    per_high_word: u32,
}

impl Tick {
    /// The length of `ticks` in nanoseconds, rounded down.
    pub(crate) fn to_nanos(&self, ticks: u64) -> u64 {
        let fraction = u64::from(self.fraction);
        let (high, low) = (ticks >> 32, ticks & u64::from(u32::MAX));
        ticks * u64::from(self.whole_nanos) + high * fraction + ((low * fraction) >> 32)
    }

    /// How many ticks to sleep with `nanos` still to go, which must be more than none.
    ///
    /// It is at least one and never more than are needed. A wait of over four seconds may fall
    /// short, so the caller looks at the clock again when it wakes.
    pub(crate) fn to_wait(&self, nanos: u64) -> u32 {
        let ticks = match (nanos >> 32) as u32 {
            0 => (nanos as u32 - 1) / self.nanos + 1,
            high => high.saturating_mul(self.per_high_word),
        };
        ticks.min(self.longest_wait)
    }
}

#[cfg(test)]
mod tests {
    use super::Tick;

    const SECOND: u64 = 1_000_000_000;
    const RATES: [u64; 7] = [2, 100, 300, 1000, 1024, 32_768, 1_000_000];

    fn tick(hz: u64) -> Tick {
        Tick {
            nanos: (SECOND.div_ceil(hz) as u32).try_into().unwrap(),
            whole_nanos: (SECOND / hz) as u32,
            fraction: (((SECOND % hz) << 32) / hz) as u32,
            longest_wait: 1 << 30,
            per_high_word: ((hz << 32) / SECOND) as u32,
        }
    }

    #[test]
    fn the_clock_is_never_ahead_and_loses_under_a_millisecond_in_a_century() {
        for hz in RATES {
            for seconds in [1, 3 * 3600, 100 * 365 * 86_400] {
                let lag = (seconds * SECOND).checked_sub(tick(hz).to_nanos(seconds * hz));
                assert!(lag.is_some_and(|lag| lag < 1_000_000), "{hz} Hz, {seconds} s: {lag:?}");
            }
        }
    }

    #[test]
    fn a_wait_is_at_least_one_tick_and_never_longer_than_needed() {
        for hz in RATES {
            let powers = (0..64).map(|bits| 1_u64 << bits);
            for nanos in powers.flat_map(|power| [power, power + 1, power - 1 + power]) {
                let needed = (u128::from(nanos) * u128::from(hz)).div_ceil(u128::from(SECOND));
                let ticks = u128::from(tick(hz).to_wait(nanos));
                assert!((1..=needed).contains(&ticks), "{hz} Hz, {nanos} ns: {ticks}");
            }
        }
    }

    #[test]
    fn a_day_long_wait_wakes_at_most_four_times() {
        for hz in [100, 1000, 1024] {
            let (tick, day) = (tick(hz), 86_400 * SECOND);
            let mut ticks = 0;
            let mut wakes = 0;
            while tick.to_nanos(ticks) < day {
                ticks += u64::from(tick.to_wait(day - tick.to_nanos(ticks)));
                wakes += 1;
            }
            assert_eq!(ticks, 86_400 * hz);
            assert!(wakes <= 4, "{hz} Hz: {wakes}");
        }
    }

    #[test]
    fn a_wait_beyond_sixteen_bit_ticks_stops_short_of_endless() {
        let tick = Tick { longest_wait: 0xFFFE, ..tick(1000) };
        assert_eq!(tick.to_wait(u64::MAX), 0xFFFE);
    }
}
