//! Tasks that repeat.

use std::{
    ops::ControlFlow::{self, Break, Continue},
    sync::{Arc, OnceLock},
};

use ebbpool::{
    Cancel, Queue, RejectReason, Repeat, State,
    testing::{Simulated, TestPool},
};
use ebbpool_core::TaskHandle;
use ebbpool_host_tests::{Fates, shared::panic_quietly};

use crate::support::clock::*;

/// The starts in the first minute of a task that is first due at 5 s and has a period of 10 s, and the
/// runs that it missed. Free workers are at hand, so only the pool keeps the runs apart.
fn first_minute(repeat: Repeat, lengths: &'static [u64]) -> (Vec<u64>, u64) {
    let pool = pool(workers(3));
    let log = Log::new(&pool);
    pool.prestart();
    pool.schedule_repeating(secs(5), secs(10), repeat, log.ticker(lengths)).unwrap();
    pool.advance(MINUTE);
    let starts = log.times();
    assert!(starts.iter().all(|start| start.subsec_nanos() == 0));
    (starts.iter().map(|start| start.as_secs()).collect(), pool.stats().missed_runs)
}

fn ends_on_run(last: u32, end: fn() -> ControlFlow<()>) -> impl FnMut() -> ControlFlow<()> {
    let mut runs = 0;
    move || {
        runs += 1;
        if runs == last { end() } else { Continue(()) }
    }
}

#[test]
fn a_fixed_rate_does_not_drift_with_the_length_of_its_runs() {
    assert_eq!(first_minute(Repeat::FixedRate, &[3, 9, 10]), (vec![5, 15, 25, 35, 45, 55], 0));
}

#[test]
fn a_fixed_rate_skips_and_counts_missed_runs_and_keeps_its_phase() {
    assert_eq!(first_minute(Repeat::FixedRate, &[11]), (vec![5, 25, 35, 45, 55], 1));
    assert_eq!(first_minute(Repeat::FixedRate, &[20]), (vec![5, 25, 35, 45, 55], 1));
    assert_eq!(first_minute(Repeat::FixedRate, &[21, 11]), (vec![5, 35, 55], 3));
}

#[test]
fn catching_up_runs_the_missed_ones_back_to_back() {
    assert_eq!(first_minute(Repeat::CatchingUp, &[32, 1]), (vec![5, 37, 38, 38, 45, 55], 0));
}

#[test]
fn a_fixed_delay_counts_from_the_end_of_each_run() {
    assert_eq!(first_minute(Repeat::FixedDelay, &[3, 21]), (vec![5, 18, 49, 59], 0));
}

#[test]
fn the_named_methods_are_a_fixed_rate_and_a_fixed_delay() {
    let pool = pool(workers(2));
    let (rate, delay) = (Log::new(&pool), Log::new(&pool));
    pool.schedule_at_fixed_rate(secs(1), secs(10), rate.ticker(&[13])).unwrap();
    pool.schedule_with_fixed_delay(secs(1), secs(10), delay.ticker(&[13])).unwrap();
    pool.advance(secs(25));
    assert_eq!(rate.times(), [1, 21].map(secs));
    assert_eq!(delay.times(), [1, 24].map(secs));
}

#[test]
fn runs_missed_while_waiting_for_a_worker_are_skipped_too() {
    let pool = pool(ONE);
    let log = Log::new(&pool);
    load(&pool, 1, secs(37));
    pool.schedule_at_fixed_rate(secs(5), secs(10), log.ticker(&[])).unwrap();
    pool.advance(secs(50));
    assert_eq!((log.times(), pool.stats().missed_runs), (vec![secs(37), secs(45)], 3));
}

#[test]
fn a_period_of_zero_is_refused() {
    let pool = pool(ONE);
    for repeat in [Repeat::FixedRate, Repeat::CatchingUp, Repeat::FixedDelay] {
        let refused = pool.schedule_repeating(HOUR, ZERO, repeat, || Break(())).unwrap_err();
        assert_eq!(refused.reason(), RejectReason::ZeroPeriod);
        assert_eq!(refused.into_task()(), Break(()));
    }
    assert_eq!((pool.stats().rejected, pool.stats().size), (3, 0));
}

#[test]
fn break_resolves_the_handle_and_frees_the_slot() {
    let (pool, census) = Census::of_pool(ONE.timer_capacity(1));
    for round in 1..=2 {
        let ticker = pool.schedule_at_fixed_rate(ZERO, HOUR, ends_on_run(3, || Break(())));
        ticker.unwrap().join().unwrap();
        assert_eq!(pool.elapsed(), 2 * HOUR * round);
    }
    assert_eq!((pool.stats().completed, pool.stats().timers, census.tasks()), (6, 0, [6, 6, 0]));
}

#[test]
fn a_panic_ends_the_runs_resolves_the_handle_and_is_reported() {
    let (pool, census) = Census::of_pool(workers(2));
    let tickers = [Repeat::FixedRate, Repeat::FixedDelay].map(|repeat| {
        pool.schedule_repeating(ZERO, NANO, repeat, ends_on_run(100, || panic_quietly())).unwrap()
    });
    pool.advance(HOUR);
    assert_eq!(tickers.map(|ticker| ticker.join().unwrap_err().is_panic()), [true; 2]);
    let stats = pool.stats();
    assert_eq!((stats.completed, stats.panicked, census.tasks()), (200, 2, [200, 198, 2]));
}

#[test]
fn the_handle_reports_the_time_until_the_next_run() {
    let pool = pool(ONE);
    let ticker = pool.schedule_at_fixed_rate(secs(5), secs(10), Log::new(&pool).ticker(&[2]));
    let ticker = ticker.unwrap();
    for (step, left) in [(1, Some(4)), (5, None), (1, Some(8)), (8, Some(10))] {
        pool.advance(secs(step));
        assert_eq!((ticker.time_until_due(), ticker.is_finished()), (left.map(secs), false));
    }
}

#[test]
fn a_periodic_task_holds_its_slot_while_it_runs() {
    let pool = pool(ONE.timer_capacity(1));
    pool.schedule_at_fixed_rate(ZERO, HOUR, Log::new(&pool).ticker(&[9])).unwrap();
    pool.advance(secs(1));
    let refused = pool.schedule_with_fixed_delay(HOUR, HOUR, || Break(())).unwrap_err();
    assert_eq!(refused.reason(), RejectReason::Saturated);
    assert_eq!(refused.into_task()(), Break(()));
}

#[test]
fn a_cancel_between_runs_drops_the_closure_at_once() {
    let pool = pool(ONE);
    let fates = Fates::default();
    let capture = fates.task();
    let tick = move || {
        let _ = &capture;
        Continue(())
    };
    let ticker = pool.schedule_at_fixed_rate(ZERO, secs(10), tick).unwrap();
    pool.advance(secs(15));
    assert_eq!((ticker.cancel(), fates.dropped()), (Cancel::Removed, 1));
    pool.advance(HOUR);
    assert!(ticker.join().unwrap_err().is_cancelled());
    assert_eq!(pool.stats().completed, 2);
}

#[test]
fn a_cancel_or_shutdown_during_a_run_makes_it_the_last() {
    type Ending = fn(&TestPool, &TaskHandle<(), Simulated>);
    let endings: [Ending; 3] = [
        |_, ticker| assert_eq!(ticker.cancel(), Cancel::Interrupted),
        |pool, _| pool.shutdown(),
        |pool, _| assert!(pool.shutdown_now().is_empty()),
    ];
    for end in endings {
        let pool = pool(ONE);
        let ticker = pool.schedule_at_fixed_rate(ZERO, secs(1), Log::new(&pool).ticker(&[9]));
        let ticker = ticker.unwrap();
        pool.advance(secs(3));
        end(&pool, &ticker);
        assert!(ticker.join().unwrap_err().is_cancelled());
        let stats = pool.stats();
        assert_eq!((pool.elapsed(), stats.completed, stats.missed_runs), (secs(9), 1, 0));
    }
}

#[test]
fn shutdown_cancels_a_periodic_task_between_runs() {
    let pool = pool(ONE);
    let ticker = pool.schedule_at_fixed_rate(ZERO, HOUR, || Continue(())).unwrap();
    pool.advance(secs(1));
    pool.shutdown();
    assert!(ticker.join().unwrap_err().is_cancelled());
    assert!(pool.await_termination(HOUR));
    assert_eq!((pool.elapsed(), pool.stats().completed), (secs(1), 1));
}

#[test]
fn a_run_that_is_due_at_the_shutdown_is_the_last_wherever_it_runs() {
    for stops in [false, true] {
        let pool = pool(ONE);
        let log = Log::new(&pool);
        load(&pool, 1, secs(9));
        let ticker = pool.schedule_at_fixed_rate(ZERO, secs(1), log.ticker(&[])).unwrap();
        pool.shutdown();
        if stops {
            pool.shutdown_now().into_iter().for_each(|job| job.run());
        }
        assert!(ticker.join().unwrap_err().is_cancelled());
        assert!(pool.await_termination(HOUR));
        assert_eq!(log.times(), [if stops { ZERO } else { secs(9) }]);
    }
}

#[test]
fn a_task_that_cancels_and_reschedules_itself_keeps_only_the_new_schedule() {
    let pool = pool(workers(2));
    let (old, new) = (Log::new(&pool), Log::new(&pool));
    let own = Arc::new(OnceLock::<TaskHandle<(), Simulated>>::new());
    let tick = {
        let (pool, own, old, new) = (pool.handle(), own.clone(), old.clone(), new.clone());
        move || {
            old.note("tick");
            own.get().unwrap().cancel();
            pool.schedule_at_fixed_rate(secs(7), secs(7), new.ticker(&[])).unwrap();
            Continue(())
        }
    };
    own.set(pool.schedule_at_fixed_rate(secs(2), secs(2), tick).unwrap()).unwrap();
    pool.advance(secs(20));
    assert_eq!((old.times(), new.times()), (vec![secs(2)], vec![secs(9), secs(16)]));
    assert!(own.get().unwrap().is_finished());
}

#[test]
fn every_run_has_the_priority_that_it_was_scheduled_with() {
    let pool = pool(ONE.queue(Queue::Priority(4)));
    let log = Log::new(&pool);
    pool.with_priority(1).schedule_at_fixed_rate(ZERO, secs(5), log.ticker(&[])).unwrap();
    pool.settle();
    load(&pool, 1, secs(7));
    pool.execute(log.task("usual")).unwrap();
    pool.wait_idle();
    assert_eq!(log.names(), ["tick", "tick", "usual"]);
}

#[test]
fn a_task_that_is_always_due_does_not_starve_the_queue() {
    let pool = pool(ONE);
    let log = Log::new(&pool);
    pool.schedule_repeating(ZERO, secs(1), Repeat::CatchingUp, log.ticker(&[5; 9])).unwrap();
    pool.settle();
    pool.submit(|| ()).unwrap().join().unwrap();
    assert_eq!(pool.elapsed(), secs(5));
}

#[test]
fn the_only_worker_runs_the_periodic_task_that_it_joins() {
    let pool = pool(ONE);
    let handle = pool.handle();
    let joiner = pool.submit(move || {
        handle.schedule_at_fixed_rate(HOUR, HOUR, ends_on_run(3, || Break(()))).unwrap().join()
    });
    joiner.unwrap().join().unwrap().unwrap();
    assert_eq!((pool.elapsed(), pool.stats().completed), (3 * HOUR, 4));
}

#[test]
fn a_worker_that_joins_a_periodic_task_takes_over_when_the_others_have_left() {
    let pool = pool(workers(2));
    let (mut slow, mut third) = (Log::new(&pool).ticker(&[9]), ends_on_run(3, || Break(())));
    let tick = move || slow().is_continue().then(&mut third).unwrap();
    let ticker = pool.schedule_at_fixed_rate(ZERO, HOUR, tick).unwrap();
    pool.settle();
    let joiner = pool.submit(|| ticker.join()).unwrap();
    pool.set_sizes(1, 1).unwrap();
    joiner.join().unwrap().unwrap();
    assert_eq!((pool.elapsed(), pool.stats().size, pool.state()), (2 * HOUR, 1, State::Running));
}
