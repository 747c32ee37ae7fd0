//! Which workers timers start, keep and wake.

use ebbpool::{Queue, RejectReason, State};

use crate::support::clock::*;

#[test]
fn waiting_an_hour_for_a_timer_is_one_sleep_of_one_worker() {
    let brief = workers(1).keep_alive(millis(1));
    for (config, size_after) in [
        (workers(4), 1),
        (elastic(0, 4).keep_alive(ZERO), 0),
        (brief.core_size(0), 0),
        (brief.allow_core_timeout(true), 0),
    ] {
        let (pool, census) = Census::of_pool(config);
        let timer = pool.schedule(HOUR, || ()).unwrap();
        pool.advance(HOUR - NANO);
        assert_eq!((pool.parks(), timer.is_finished()), (1, false));
        pool.advance(NANO);
        assert!(timer.is_finished());
        pool.advance(millis(1));
        assert_eq!(census.workers(), [1, 1 - size_after]);
    }
}

#[test]
fn an_earlier_timer_wakes_the_watcher_and_a_later_one_does_not() {
    let pool = pool(ONE);
    let log = Log::new(&pool);
    for (delay, parks) in [(20, 1), (30, 1), (20, 1), (10, 2), (10, 2), (15, 2)] {
        pool.schedule(secs(delay), log.task("timer")).unwrap();
        pool.settle();
        assert_eq!(pool.parks(), parks);
    }
    pool.advance(HOUR);
    assert_eq!(log.times(), [10, 10, 15, 20, 20, 30].map(secs));
}

#[test]
fn cancelling_the_first_timer_leaves_the_next_on_time() {
    let pool = pool(elastic(0, 1).keep_alive(ZERO));
    let [first, next] = [10, 20].map(|delay| pool.schedule(secs(delay), || ()).unwrap());
    pool.settle();
    first.cancel();
    next.join().unwrap();
    assert_eq!(pool.elapsed(), secs(20));
}

#[test]
fn a_tick_costs_one_sleep_however_many_workers_are_idle() {
    for size in [2, 100] {
        let pool = pool(workers(size));
        let log = Log::new(&pool);
        pool.prestart();
        pool.schedule_at_fixed_rate(millis(10), millis(10), log.ticker(&[])).unwrap();
        pool.settle();
        let before = pool.parks();
        pool.advance(secs(1));
        assert_eq!((log.times().len(), pool.parks() - before), (100, 100));
    }
}

#[test]
fn only_the_watcher_outstays_its_keep_alive() {
    let pool = pool(elastic(0, 3));
    load(&pool, 3, ZERO);
    let timer = pool.schedule(HOUR, || ()).unwrap();
    assert_ebbs(&pool, MINUTE, (3, 1));
    timer.join().unwrap();
    assert_ebbs(&pool, MINUTE, (1, 0));
    assert_eq!(pool.elapsed(), HOUR + MINUTE);
}

#[test]
fn a_pending_timer_lets_no_core_worker_time_out() {
    let pool = pool(elastic(2, 3));
    load(&pool, 3, ZERO);
    pool.schedule(HOUR, || ()).unwrap();
    assert_ebbs(&pool, MINUTE, (3, 2));
}

#[test]
fn cancelling_the_last_timer_lets_its_watcher_retire() {
    let pool = pool(elastic(0, 1).keep_alive(ZERO));
    let timers = [HOUR, 2 * HOUR].map(|delay| pool.schedule(delay, || ()).unwrap());
    for (timer, size) in timers.iter().zip([1, 0]) {
        pool.advance(MINUTE);
        timer.cancel();
        pool.settle();
        assert_eq!(pool.stats().size, size);
    }
}

#[test]
fn a_watcher_that_is_relieved_gets_a_whole_keep_alive() {
    let pool = pool(elastic(0, 1));
    let timer = pool.schedule(HOUR, || ()).unwrap();
    pool.advance(10 * MINUTE);
    timer.cancel();
    assert_ebbs(&pool, MINUTE, (1, 0));
}

#[test]
fn a_timer_is_on_time_if_a_new_task_would_have_started_a_worker() {
    let grows_first = workers(2).core_size(1).grow_first(true);
    for config in [workers(2), elastic(0, 2), grows_first] {
        for is_scheduled_first in [true, false] {
            let pool = pool(config);
            let schedule = || pool.schedule(secs(5), || ()).unwrap();
            let timer = is_scheduled_first.then(schedule);
            pool.settle();
            load(&pool, 1, HOUR);
            timer.unwrap_or_else(schedule).join().unwrap();
            assert_eq!((pool.elapsed(), pool.stats().largest), (secs(5), 2), "{config:?}");
        }
    }
}

#[test]
fn a_full_queue_starts_a_worker_for_a_timer() {
    let pool = pool(ONE.core_size(1).max_size(2));
    pool.execute_with(nap(HOUR)).unwrap();
    load(&pool, 1, secs(1));
    pool.schedule(secs(5), || ()).unwrap().join().unwrap();
    assert_eq!((pool.elapsed(), pool.stats().largest), (secs(5), 2));
}

#[test]
fn a_timer_waits_if_a_new_task_would_have_been_queued() {
    let pool = pool(ONE.core_size(1).max_size(4));
    load(&pool, 1, HOUR);
    pool.schedule(secs(5), || ()).unwrap().join().unwrap();
    assert_eq!((pool.elapsed(), pool.stats().largest), (HOUR, 1));
}

#[test]
fn timers_that_are_due_together_grow_the_pool_only_to_its_max() {
    let pool = pool(elastic(0, 3));
    let log = Log::new(&pool);
    for _ in 0..4 {
        pool.schedule_with_fixed_delay(secs(5), HOUR, log.ticker(&[2])).unwrap();
    }
    pool.advance(MINUTE);
    assert_eq!((log.times(), pool.stats().largest), ([5, 5, 5, 7].map(secs).into(), 3));
}

#[test]
fn the_watch_passes_on_when_its_worker_takes_a_task() {
    let pool = pool(workers(2));
    let log = Log::new(&pool);
    pool.prestart();
    pool.schedule(secs(5), log.task("timer")).unwrap();
    pool.execute_with(nap(secs(1))).unwrap();
    load(&pool, 1, HOUR);
    pool.advance(MINUTE);
    assert_eq!(log.times(), [secs(5)]);
}

#[test]
fn the_watch_passes_on_when_its_worker_retires() {
    let pool = pool(workers(3));
    pool.prestart();
    let timer = pool.schedule(HOUR, || ()).unwrap();
    pool.settle();
    pool.set_sizes(1, 1).unwrap();
    timer.join().unwrap();
    assert_eq!((pool.elapsed(), pool.stats().size), (HOUR, 1));
}

#[test]
fn raising_max_starts_a_worker_for_a_due_timer() {
    let pool = pool(elastic(1, 1));
    load(&pool, 1, HOUR);
    let timer = pool.schedule(secs(5), || ()).unwrap();
    pool.advance(secs(9));
    pool.set_max_size(2).unwrap();
    timer.join().unwrap();
    assert_eq!(pool.elapsed(), secs(9));
}

#[test]
fn the_size_follows_the_settings_under_periodic_tasks() {
    let pool = pool(workers(10).queue(Queue::Unbounded));
    let log = Log::new(&pool);
    for _ in 0..13 {
        pool.schedule_with_fixed_delay(ZERO, NANO, log.ticker(&[1; 20])).unwrap();
    }
    for size in [10, 7, 13] {
        pool.set_sizes(size, size).unwrap();
        pool.advance(secs(3));
        assert_eq!(pool.stats().size, size);
    }
}

#[test]
fn a_timer_that_is_due_at_once_runs_on_an_empty_pool_that_then_shuts_down() {
    let pool = pool(ONE.core_size(0));
    let timer = pool.schedule(ZERO, || 1).unwrap();
    pool.shutdown();
    assert_eq!((timer.join().unwrap(), pool.state()), (1, State::Terminated));
}

#[test]
fn a_timer_is_refused_if_no_worker_can_start() {
    let pool = pool(ONE.timer_capacity(1));
    pool.fail_next_spawn();
    let refused = pool.schedule(HOUR, || 2).unwrap_err();
    assert_eq!((refused.reason(), pool.stats().timers), (RejectReason::SpawnFailed, 0));
    assert_eq!(pool.schedule(HOUR, refused.into_task()).unwrap().join().unwrap(), 2);
}

#[test]
fn a_timer_waits_for_a_busy_worker_if_no_other_can_start() {
    let pool = pool(workers(2));
    load(&pool, 1, secs(9));
    (0..10).for_each(|_| pool.fail_next_spawn());
    pool.schedule(secs(5), || ()).unwrap().join().unwrap();
    assert_eq!((pool.elapsed(), pool.stats().largest), (secs(9), 1));
}

#[test]
fn a_timer_that_comes_due_tries_a_failed_start_again() {
    let pool = pool(workers(2));
    load(&pool, 1, HOUR);
    pool.fail_next_spawn();
    let timer = pool.schedule(secs(5), || ()).unwrap();
    pool.advance(secs(6));
    assert!(!timer.is_finished());
    // No worker is free, so it is this call that finds the timer due.
    assert_eq!(pool.stats().timers, 0);
    timer.join().unwrap();
    assert_eq!((pool.elapsed(), pool.stats().largest), (secs(6), 2));
}
