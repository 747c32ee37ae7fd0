//! The pool takes no more than it needs.

use ebbpool::{Config, Queue, ThreadPool};

use crate::support::pairs::*;

/// The most large results that a `map` holds for a slow reader, when `tiny` items come first.
fn most_held(tiny: usize, is_ordered: bool) -> usize {
    let (pool, held) = (pool(workers(2)), Gauge::default());
    let gauge = held.clone();
    let read = move |number| (number >= tiny && nap(millis(1))).then(|| gauge.enter());
    let items = 0..tiny + 600;
    let results = if is_ordered { pool.map(items, read) } else { pool.map_unordered(items, read) };
    for _large in results.values().flatten() {
        pool.advance(millis(5));
    }
    held.peak()
}

#[test]
fn a_map_holds_about_as_many_large_results_after_tiny_ones_as_without() {
    for is_ordered in [true, false] {
        let (alone, after_tiny) = (most_held(0, is_ordered), most_held(3000, is_ordered));
        assert!(after_tiny <= 3 * alone, "{after_tiny} against {alone}, ordered: {is_ordered}");
    }
}

#[test]
fn a_map_s_window_does_not_use_up_its_items_deadlines() {
    let pool = pool(workers(2));
    let results = pool.with_deadline(millis(50)).map(0..3600, |item| item < 3000 || nap(millis(5)));
    assert_eq!(results.filter(|result| !matches!(result, Ok(true))).count(), 0);
}

#[test]
fn tasks_that_come_one_at_a_time_share_one_thread() {
    let pool = ThreadPool::builder().max_size(100_000).build().unwrap();
    for _ in 0..300 {
        pool.submit(|| ()).unwrap().join().unwrap();
    }
    assert_eq!(pool.stats().largest, 1);
}

#[test]
fn every_way_to_submit_uses_an_idle_worker_before_it_starts_one() {
    let pool = pool(workers(100));
    for _ in 0..10 {
        pool.lane(2).submit(|| ()).unwrap().join().unwrap();
        pool.with_deadline(HOUR).submit(|| ()).unwrap().join().unwrap();
        for batch in Batch::ALL {
            batch.run(&pool, 1, |_| ());
        }
        let _run = pool.run(|| ());
        pool.settle();
    }
    assert_eq!(pool.stats().largest, 1);
}

#[test]
fn timers_that_come_due_one_at_a_time_need_a_worker_and_a_watcher_at_most() {
    let pool = pool(workers(100));
    for delay in 1..=50 {
        pool.schedule(secs(delay), || ()).unwrap();
    }
    pool.advance(secs(50));
    assert_eq!(pool.stats().completed, 50);
    assert!(pool.stats().largest <= 2, "{}", pool.stats());
}

#[test]
fn a_lane_s_backlog_starts_no_more_workers_than_its_limit() {
    let pool = pool(workers(100));
    stick(&pool, &pool.lane(3), 50, SECOND);
    pool.wait_idle();
    assert_eq!(pool.stats().largest, 3);
}

#[test]
fn a_pool_that_does_not_grow_first_still_fills_its_core() {
    let pool = pool(workers(4).queue(Queue::Bounded(8)));
    for _ in 0..10 {
        pool.submit(|| ()).unwrap().join().unwrap();
    }
    assert_eq!(pool.stats().size, 4);
}

const FIFO: Config = workers(1).queue(Queue::Bounded(100_000));
const BY_PRIORITY: Config = workers(1).queue(Queue::Priority(100_000));

#[test]
fn after_a_reload_to_priorities_an_urgent_task_passes_the_backlog() {
    let (pool, log) = (pool(FIFO), Log::new());
    stick(&pool, &pool, 1, SECOND);
    for number in 1..=3 {
        pool.execute(log.task(number)).unwrap();
    }
    pool.reconfigure(BY_PRIORITY).unwrap();
    pool.with_priority(-1).execute(log.task(5)).unwrap();
    pool.execute(log.task(4)).unwrap();
    pool.with_priority(1).execute(log.task(0)).unwrap();
    pool.wait_idle();
    assert_eq!(log.take(), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn reloads_back_and_forth_keep_a_long_backlog_in_order() {
    let (pool, log) = (pool(FIFO), Log::new());
    stick(&pool, &pool, 1, SECOND);
    for (round, config) in (0..20).zip([BY_PRIORITY, FIFO].into_iter().cycle()) {
        for number in 0..250 {
            pool.execute(log.task(250 * round + number)).unwrap();
        }
        pool.reconfigure(config).unwrap();
    }
    pool.wait_idle();
    assert_eq!(log.take(), Vec::from_iter(0..5000));
}
