//! How long tasks wait and run, as `Stats` tells it.

use std::time::Duration;

use ebbpool::{Policy, Queue, testing::TestPool};

use crate::support::clock::*;

/// Waited, ran, the oldest queued and the longest running, in seconds.
#[track_caller]
fn timing(pool: &TestPool) -> (u64, u64, Option<u64>, Option<u64>) {
    let whole = |span: Duration| {
        assert_eq!(span.subsec_nanos(), 0);
        span.as_secs()
    };
    let it = pool.stats().timing.unwrap();
    (whole(it.waited), whole(it.ran), it.oldest_queued.map(whole), it.longest_running.map(whole))
}

/// A pool with timing on, whose clock is well past zero.
fn timed(config: ebbpool::Config) -> TestPool {
    let pool = pool(config.timing(true));
    pool.advance(HOUR);
    pool
}

#[test]
fn timing_is_off_unless_asked_for() {
    assert_eq!(pool(ONE).stats().timing, None);
    assert_eq!(timing(&timed(ONE)), (0, 0, None, None));
}

#[test]
fn a_wait_counts_when_its_task_starts_and_a_run_when_it_ends() {
    let pool = timed(workers(1));
    load(&pool, 2, secs(10));
    pool.advance(secs(3));
    load(&pool, 1, secs(10));
    assert_eq!(timing(&pool), (0, 0, Some(3), Some(3)));
    pool.advance(secs(8));
    assert_eq!(timing(&pool), (10, 10, Some(8), Some(1)));
    pool.advance(secs(11));
    assert_eq!(timing(&pool), (27, 20, None, Some(2)));
    pool.advance(HOUR);
    assert_eq!(timing(&pool), (27, 30, None, None));
}

#[test]
fn the_longest_running_task_is_the_earliest_of_those_that_have_started() {
    let pool = timed(workers(3));
    pool.prestart();
    load(&pool, 1, secs(10));
    pool.advance(secs(4));
    load(&pool, 1, MINUTE);
    pool.advance(secs(1));
    pool.execute(|| ()).unwrap();
    assert_eq!(timing(&pool), (0, 0, None, Some(5)));
    pool.advance(secs(7));
    assert_eq!(timing(&pool), (0, 10, None, Some(8)));
}

#[test]
fn the_oldest_task_of_a_priority_queue_may_be_anywhere_in_it() {
    let pool = timed(workers(1).queue(Queue::Priority(4)));
    load(&pool, 1, MINUTE);
    for priority in [2, 3, 1] {
        pool.with_priority(priority).execute(|| ()).unwrap();
        pool.advance(secs(1));
    }
    assert_eq!(timing(&pool), (0, 0, Some(3), Some(3)));
}

#[test]
fn a_cancelled_or_displaced_task_leaves_no_time_behind() {
    let pool = timed(ONE.queue(Queue::Bounded(2)).policy(Policy::DiscardOldest));
    load(&pool, 1, secs(10));
    let queued = [(); 3].map(|()| {
        let task = pool.submit(|| ()).unwrap();
        pool.advance(secs(1));
        task
    });
    assert_eq!(timing(&pool), (0, 0, Some(2), Some(3)));
    queued[1].cancel();
    assert_eq!(timing(&pool), (0, 0, Some(1), Some(3)));
    pool.wait_idle();
    assert_eq!(timing(&pool), (8, 10, None, None));
}

#[test]
fn a_timer_s_wait_begins_when_it_is_due() {
    let pool = timed(ONE);
    load(&pool, 1, secs(10));
    pool.schedule(secs(4), || ()).unwrap();
    pool.advance(secs(3));
    assert_eq!(timing(&pool), (0, 0, None, Some(3)));
    pool.advance(secs(3));
    assert_eq!(timing(&pool), (0, 0, Some(2), Some(6)));
    pool.wait_idle();
    assert_eq!(timing(&pool), (6, 10, None, None));
}

#[test]
fn each_run_of_a_periodic_task_is_timed_and_the_gaps_are_not() {
    let pool = timed(ONE);
    pool.schedule_at_fixed_rate(secs(5), secs(10), Log::new(&pool).ticker(&[1, 2, 4])).unwrap();
    pool.advance(MINUTE);
    assert_eq!(timing(&pool), (0, 7, None, None));
}

#[test]
fn time_spent_blocked_or_running_on_the_caller_is_not_counted() {
    let pool = timed(ONE.policy(Policy::Block));
    load(&pool, 3, secs(10));
    pool.set_policy(Policy::CallerRuns).unwrap();
    load(&pool, 1, MINUTE);
    assert_eq!(timing(&pool), (20, 30, None, None));
}

#[test]
fn a_task_that_its_joiner_runs_in_place_has_its_wait_counted_and_its_run_only_once() {
    let pool = timed(ONE);
    let handle = pool.handle();
    let outer = pool.submit(move || {
        let inner = handle.submit_with(nap(secs(5))).unwrap();
        spend(&handle, secs(2));
        inner.join().unwrap();
    });
    outer.unwrap().join().unwrap();
    assert_eq!(timing(&pool), (2, 7, None, None));
}
