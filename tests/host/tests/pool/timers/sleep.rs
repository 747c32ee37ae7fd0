//! `Context::sleep`, which an interrupt ends, and `DelayNs`, which it does not.

use std::time::Duration;

use ebbpool::{Cancel, Context, Interrupted, Policy};
use embedded_hal::delay::DelayNs;

use crate::support::clock::*;

const EVERY_UNIT: Duration = Duration::new(0, 7_005_003);

fn delay_in_every_unit(delay: &mut impl DelayNs) {
    delay.delay_ns(3);
    delay.delay_us(5);
    delay.delay_ms(7);
}

#[test]
fn a_sleep_takes_exactly_its_span() {
    for span in [ZERO, NANO, HOUR] {
        let pool = pool(ONE);
        let slept = pool.submit_with(move |context| context.sleep(span)).unwrap().join().unwrap();
        assert_eq!((slept, pool.elapsed()), (Ok(()), span));
    }
}

#[test]
fn a_cancel_ends_a_sleep_at_once_and_every_later_one() {
    let pool = pool(ONE);
    let sleeper = pool.submit_with(|context| [HOUR, HOUR, ZERO].map(|span| context.sleep(span)));
    let sleeper = sleeper.unwrap();
    pool.advance(secs(5));
    assert_eq!(sleeper.cancel(), Cancel::Interrupted);
    assert_eq!((sleeper.join().unwrap(), pool.elapsed()), ([Err(Interrupted); 3], secs(5)));
    let next = pool.submit_with(|context| context.sleep(secs(1))).unwrap();
    assert_eq!(next.join().unwrap(), Ok(()));
}

#[test]
fn shutdown_lets_a_sleep_run_out_and_shutdown_now_ends_it() {
    let pool = pool(workers(2));
    let short = pool.submit_with(|context| context.sleep(secs(5))).unwrap();
    load(&pool, 1, HOUR);
    pool.advance(secs(1));
    pool.shutdown();
    assert_eq!((short.join().unwrap(), pool.stats().active), (Ok(()), 1));
    pool.shutdown_now();
    assert!(pool.await_termination(HOUR));
    assert_eq!(pool.elapsed(), secs(5));
}

#[test]
fn cancelling_a_scope_ends_the_sleeps_of_its_tasks() {
    let pool = pool(workers(2));
    let ends = pool.scope(|scope| {
        let sleepers = [(); 2].map(|()| scope.spawn_with(|context| context.sleep(HOUR)));
        pool.advance(secs(3));
        scope.cancel();
        sleepers.map(|sleeper| sleeper.join().unwrap())
    });
    assert_eq!((ends, pool.elapsed()), ([Err(Interrupted); 2], secs(3)));
}

#[test]
fn a_task_that_runs_on_its_caller_sleeps_there() {
    let pool = pool(elastic(1, 1).policy(Policy::CallerRuns));
    load(&pool, 1, HOUR);
    pool.execute_with(nap(secs(4))).unwrap();
    assert_eq!(pool.elapsed(), secs(4));
}

#[test]
fn a_delay_takes_exactly_its_span_in_a_task_and_outside() {
    let pool = pool(ONE);
    pool.submit_with(|context| delay_in_every_unit(context)).unwrap().join().unwrap();
    assert_eq!(pool.elapsed(), EVERY_UNIT);
    delay_in_every_unit(&mut pool.delay().clone());
    assert_eq!(pool.elapsed(), 2 * EVERY_UNIT);
}

#[test]
fn the_longest_delay_is_one_sleep() {
    let pool = pool(ONE);
    let longest = |context: &mut Context<'_>| {
        context.delay_ms(u32::MAX);
        context.delay_us(u32::MAX);
    };
    pool.submit_with(longest).unwrap().join().unwrap();
    assert_eq!(pool.elapsed(), Duration::from_micros(1001 * u64::from(u32::MAX)));
    assert_eq!(pool.parks(), 3, "one for each delay, and one when idle");
}

#[test]
fn no_interrupt_shortens_a_delay_and_termination_waits_for_it() {
    let pool = pool(workers(2));
    let mut owned = pool.delay();
    let tasks = [
        pool.submit_with(|context| (context.delay_ms(9000), context.is_interrupted())).unwrap(),
        pool.submit_with(move |context| (owned.delay_ms(9000), context.is_interrupted())).unwrap(),
    ];
    pool.advance(secs(1));
    assert_eq!(tasks.each_ref().map(|task| task.cancel()), [Cancel::Interrupted; 2]);
    pool.shutdown_now();
    assert!(!pool.await_termination(secs(8) - NANO));
    assert_eq!(pool.stats().active, 2);
    assert!(pool.await_termination(NANO));
    assert_eq!(tasks.map(|task| task.join().unwrap().1), [true; 2]);
}
