//! On the real clock no wait or timer ends early. Exact times are checked on a manual one.

use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};

use ebbpool::{Builder, Policy, RejectReason, ThreadPool};
use ebbpool_host_tests::{eventually, occupy};
use embedded_hal::delay::DelayNs;

use crate::support::threads::*;

#[track_caller]
fn lasts<T>(least: Duration, wait: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let answer = wait();
    let spent = start.elapsed();
    assert!(spent >= least, "it ended after {spent:?}");
    answer
}

#[test]
fn no_timed_wait_gives_up_early() {
    let pool = tiny(Policy::BlockFor(MOMENT));
    let (_busy, queued) = saturate(&pool);
    assert!(!lasts(MOMENT, || queued.wait_timeout(MOMENT)));
    assert!(!lasts(MOMENT, || pool.await_termination(MOMENT)));
    assert_eq!(lasts(MOMENT, || refusal(pool.execute(|| ()))), RejectReason::Saturated);
    let mut completions = pool.completions();
    completions.push(queued);
    assert!(lasts(MOMENT, || completions.next_timeout(MOMENT)).is_none());
    assert!(!lasts(MOMENT, || pool.shutdown_timeout(MOMENT)).terminated);
}

#[test]
fn a_stray_unpark_does_not_end_a_sleep() {
    let pool = ThreadPool::single();
    let nap = pool.submit_with(|context| {
        std::thread::current().unpark();
        lasts(MOMENT, || context.sleep(MOMENT))
    });
    assert_eq!(nap.unwrap().join().unwrap(), Ok(()));
}

#[test]
fn an_interrupt_does_not_shorten_a_delay() {
    fn check(delay: &mut impl DelayNs) {
        lasts(MOMENT, || delay.delay_ns(10_000_000));
        lasts(MOMENT, || delay.delay_us(10_000));
        lasts(MOMENT, || delay.delay_ms(10));
    }
    let pool = ThreadPool::single();
    let own = pool.handle();
    let driver = pool.submit_with(move |context| {
        own.shutdown_now();
        check(context);
        check(&mut own.delay().clone());
    });
    driver.unwrap().join().unwrap();
}

#[test]
fn no_timer_starts_early() {
    let pool = ThreadPool::single();
    let start = Instant::now();
    assert!(pool.schedule(MOMENT, move || start.elapsed()).unwrap().join().unwrap() >= MOMENT);
    let thrice = || {
        let mut runs = 0..2;
        move || runs.next().map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()))
    };
    lasts(3 * MOMENT, || pool.schedule_at_fixed_rate(MOMENT, MOMENT, thrice()).unwrap().join())
        .unwrap();
    lasts(3 * MOMENT, || pool.schedule_with_fixed_delay(MOMENT, MOMENT, thrice()).unwrap().join())
        .unwrap();
    assert_eq!(counts(&pool), (7, 0, 0));
}

#[test]
fn no_worker_retires_early_and_the_pool_regrows() {
    let pool = Builder::cached().keep_alive(MOMENT).build().unwrap();
    for _ in 0..2 {
        let busy = occupy(&pool, 3);
        lasts(MOMENT, || {
            drop(busy);
            eventually(|| pool.stats().size < 3);
        });
        eventually(|| pool.stats().size == 0);
    }
}

#[test]
fn the_longest_duration_overflows_nothing() {
    let pool = Builder::cached().keep_alive(Duration::MAX).build().unwrap();
    let timer = pool.schedule(Duration::MAX, || ()).unwrap();
    let nap = pool.submit_with(|context| context.sleep(Duration::MAX)).unwrap();
    assert!(!timer.wait_timeout(MOMENT) && !nap.is_finished());
    pool.shutdown_now();
    assert!(pool.await_termination(Duration::MAX));
    assert_eq!(counts(&pool), (1, 0, 0));
}
