//! Waits at the edges of the tick count, measured by the kernel's count or a hardware clock.

use core::time::Duration;

use board::{
    checks::{KERNEL, ticks},
    sleep_ticks, timer,
};
use ebbpool_rtos::Config;
use embedded_hal::delay::DelayNs;

use crate::fixture::{skipping_idle_time, with_pool};

const ONE_WORKER: Config = Config::new().max_size(1);

fn span_of(ticks: u64) -> Duration {
    Duration::from_nanos(ticks * 1_000_000_000 / u64::from(KERNEL.tick_rate_hz))
}

/// Sleeps until the count is five ticks from wrapping, and returns a wait that then ends on tick 0.
fn wait_that_ends_on_tick_zero() -> Duration {
    skipping_idle_time(|| sleep_ticks((u32::MAX - 5).wrapping_sub(ticks())));
    // The jump can land anywhere in a tick.
    sleep_ticks((u32::MAX - 4).wrapping_sub(ticks()));
    // The pool does not count the tick in progress.
    span_of(4) - Duration::from_micros(1)
}

pub fn a_sleep_can_end_on_tick_zero() {
    assert!(ticks() >= u32::MAX - 9, "the kernel should start just before the wrap");
    with_pool(ONE_WORKER, |pool| {
        let span = wait_that_ends_on_tick_zero();
        let sleeper = pool.submit_with(move |context| context.sleep(span).map(|()| ticks()));
        assert_eq!(sleeper.unwrap().join().unwrap(), Ok(0));
    });
}

pub fn a_timer_can_be_due_on_tick_zero() {
    with_pool(ONE_WORKER, |pool| {
        let span = wait_that_ends_on_tick_zero();
        assert_eq!(pool.schedule(span, ticks).unwrap().join().unwrap(), 0);
    });
}

pub fn three_hours_take_three_hours() {
    const SECONDS: u32 = 3 * 3600;
    with_pool(ONE_WORKER, |pool| {
        sleep_ticks(1);
        let start = ticks();
        let timer = pool.schedule(Duration::from_secs(SECONDS.into()), ticks).unwrap();
        let took = skipping_idle_time(|| timer.join().unwrap()).wrapping_sub(start);
        let exact = SECONDS * KERNEL.tick_rate_hz;
        assert!((exact + 1..=exact + 2).contains(&took), "{took} ticks for {exact}");
    });
}

pub fn a_wait_beyond_the_tick_range_ends_on_time() {
    const HALF_RANGE: u32 = 1 << 31;
    with_pool(ONE_WORKER, |pool| {
        let span = span_of((1 << 32) + 1000);
        let sleeper = pool.submit_with(move |context| context.sleep(span)).unwrap();
        let endless = pool.schedule(Duration::MAX, || ()).unwrap();
        skipping_idle_time(|| {
            [HALF_RANGE, HALF_RANGE, 990].into_iter().for_each(sleep_ticks);
            assert!(!sleeper.is_finished());
            sleep_ticks(20);
        });
        assert!(sleeper.is_finished() && !endless.is_finished());
    });
}

/// At 100 Hz, each of these is a fraction of a tick.
pub fn a_delay_is_never_early_and_lets_others_run() {
    let tick = span_of(1).as_nanos() as u32;
    let since = |start: u32| timer::nanos().wrapping_sub(start);
    with_pool(ONE_WORKER, |pool| {
        for nanos in [100_000, 1_000_000, 2_500_000] {
            for tenths_into_tick in [0, 5, 9] {
                sleep_ticks(1);
                let tick_began = timer::nanos();
                while since(tick_began) < tick / 10 * tenths_into_tick {}

                let mut delay = pool.delay();
                let sleeper = pool.submit(move || {
                    let start = timer::nanos();
                    delay.delay_ns(nanos);
                    since(start)
                });
                let sleeper = sleeper.unwrap();
                assert!(!sleeper.is_finished(), "a delay should let this lower task run");
                let took = sleeper.join().unwrap();
                assert!((nanos..nanos + 3 * tick).contains(&took), "{took} ns for {nanos}");
            }
        }
    });
}
