//! No duration overflows or spins.

use std::{ops::ControlFlow, time::Duration};

use ebbpool::{Cancel, Interrupted, Policy, Repeat};

use crate::support::clock::*;

const CENTURY: Duration = secs(100 * 365 * 24 * 3600);

/// Each lies beyond the end of the clock, and would wrap to a short span in some narrower type.
const ENDLESS: [Duration; 4] = [
    Duration::from_nanos(u64::MAX),
    Duration::from_nanos(u64::MAX).saturating_add(secs(1)),
    secs(1 << 63),
    Duration::MAX,
];

const REPEATS: [Repeat; 3] = [Repeat::FixedRate, Repeat::CatchingUp, Repeat::FixedDelay];

#[test]
fn an_endless_keep_alive_is_one_sleep() {
    for span in ENDLESS {
        let pool = pool(elastic(0, 1).keep_alive(span));
        load(&pool, 1, ZERO);
        pool.advance(Duration::MAX);
        assert_eq!((pool.stats().size, pool.parks()), (1, 1));
    }
}

#[test]
fn an_endless_sleep_ends_only_by_an_interrupt() {
    for span in ENDLESS {
        let pool = pool(ONE);
        pool.advance(HOUR);
        let sleeper = pool.submit_with(move |context| context.sleep(span)).unwrap();
        pool.advance(Duration::MAX);
        assert_eq!((pool.parks(), sleeper.cancel()), (1, Cancel::Interrupted));
        assert_eq!(sleeper.join().unwrap(), Err(Interrupted));
    }
}

#[test]
fn waits_with_an_endless_limit_end_with_what_they_wait_for() {
    for span in ENDLESS {
        let pool = pool(ONE.policy(Policy::BlockFor(span)));
        load(&pool, 2, CENTURY);
        assert!(pool.submit_with(nap(CENTURY)).unwrap().wait_timeout(span));
        assert!(pool.invoke_all_timeout([nap(HOUR)], span).unwrap()[0].is_ok());
        pool.invoke_any_timeout([nap(HOUR)], span).unwrap();
        load(&pool, 1, HOUR);
        pool.shutdown();
        assert!(pool.await_termination(span));
        assert_eq!(pool.elapsed(), 3 * CENTURY + 3 * HOUR);
    }
}

#[test]
fn a_timer_with_an_endless_delay_never_runs() {
    for span in ENDLESS {
        let pool = pool(elastic(0, 1).keep_alive(ZERO));
        let timer = pool.schedule(span, || ()).unwrap();
        pool.advance(Duration::MAX);
        assert_eq!((pool.parks(), timer.cancel()), (0, Cancel::Removed));
    }
}

#[test]
fn a_task_with_an_endless_period_runs_once() {
    for (span, repeat) in ENDLESS.into_iter().flat_map(|span| REPEATS.map(|kind| (span, kind))) {
        let pool = pool(ONE);
        let log = Log::new(&pool);
        pool.schedule_repeating(HOUR, span, repeat, log.ticker(&[1])).unwrap();
        pool.advance(Duration::MAX);
        let stats = pool.stats();
        assert_eq!((log.times(), stats.timers, stats.missed_runs), (vec![HOUR], 1, 0));
    }
}

#[test]
fn an_overdue_timer_runs_before_one_with_the_longest_delay() {
    let pool = pool(ONE);
    let log = Log::new(&pool);
    load(&pool, 1, secs(9));
    pool.schedule(secs(1), log.task("overdue")).unwrap();
    pool.advance(secs(5));
    pool.schedule(Duration::MAX, log.task("never")).unwrap();
    pool.schedule_with_fixed_delay(Duration::MAX, Duration::MAX, log.ticker(&[])).unwrap();
    pool.advance(CENTURY);
    assert_eq!(log.take(), [("overdue", secs(9))]);
}

#[test]
fn a_century_of_missed_nanoseconds_is_skipped_in_one_step() {
    let pool = pool(ONE);
    load(&pool, 1, CENTURY);
    pool.schedule_at_fixed_rate(ZERO, NANO, || ControlFlow::Continue(())).unwrap();
    pool.advance(CENTURY);
    let stats = pool.stats();
    assert_eq!(u128::from(stats.missed_runs), CENTURY.as_nanos() - 1);
    assert_eq!(stats.completed, 3, "the load, the run that was overdue, and the one due now");
}
