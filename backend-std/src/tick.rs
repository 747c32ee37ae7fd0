//! A coarse clock, for telling cheaply that a timer is far from due.

/// The most milliseconds by which [`tick`] is taken to lag, with room to spare.
pub(crate) const LAG: u32 = 50;

/// A count of milliseconds, which wraps. It moves once a kernel tick: at least every 10 ms.
#[cfg(all(any(target_os = "linux", target_os = "android"), not(miri)))]
#[allow(unsafe_code, reason = "std has no coarse clock")]
#[inline]
pub(crate) fn tick() -> u32 {
    // SAFETY: a `timespec` is only integers, and the call writes to nothing else.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &raw mut time);
        time
    };
    (time.tv_sec as u32).wrapping_mul(1000).wrapping_add(time.tv_nsec as u32 / 1_000_000)
}

/// A count of milliseconds, which wraps.
#[cfg(not(all(any(target_os = "linux", target_os = "android"), not(miri))))]
pub(crate) fn tick() -> u32 {
    use std::{sync::LazyLock, time::Instant};

    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed().as_millis() as u32
}

#[cfg(test)]
mod tests {
    use std::{thread, time::Duration};

    #[test]
    fn the_tick_moves_within_the_margin_that_timers_rely_on() {
        let before = super::tick();
        thread::sleep(Duration::from_millis(super::LAG.into()));
        assert_ne!(super::tick(), before);
    }
}
