//! On a clock that counts in ticks, as an RTOS's does, nothing ends early.
//!
//! Each wait of 10 ms here begins 9 ms into a tick of 10 ms, so it is sure to be over only at 20 ms.

use ebbpool::{Config, Policy, testing::TestPool};

use crate::support::clock::*;

fn late_in_a_tick(config: Config) -> TestPool {
    let pool = builder().tick(millis(10)).build(config).unwrap();
    pool.advance(millis(9));
    assert_eq!(now(&pool), ZERO);
    pool
}

#[test]
fn a_sleep_lasts_until_a_whole_tick_has_surely_passed() {
    for (span, end) in [(ZERO, 9), (NANO, 20), (millis(10), 20), (millis(11), 30)] {
        let pool = late_in_a_tick(ONE);
        pool.submit_with(nap(span)).unwrap().join().unwrap();
        assert_eq!(pool.elapsed(), millis(end));
    }
}

#[test]
fn a_keep_alive_is_never_cut_short() {
    let pool = late_in_a_tick(elastic(0, 1).keep_alive(millis(10)));
    load(&pool, 1, ZERO);
    assert_ebbs(&pool, millis(11), (1, 0));
}

#[test]
fn a_timed_block_is_never_cut_short() {
    let pool = late_in_a_tick(ONE.policy(Policy::BlockFor(millis(10))));
    load(&pool, 2, HOUR);
    assert!(pool.execute(|| ()).is_err());
    assert_eq!(pool.elapsed(), millis(20));
}

#[test]
fn a_fixed_delay_allows_for_the_tick_each_time_and_a_fixed_rate_only_once() {
    let pool = late_in_a_tick(ONE);
    let (rate, delay) = (Log::new(&pool), Log::new(&pool));
    pool.schedule_at_fixed_rate(millis(10), millis(10), rate.ticker(&[])).unwrap();
    pool.schedule_with_fixed_delay(millis(10), millis(10), delay.ticker(&[])).unwrap();
    pool.advance(millis(41));
    assert_eq!(rate.times(), [20, 30, 40, 50].map(millis));
    assert_eq!(delay.times(), [20, 40].map(millis));
}
