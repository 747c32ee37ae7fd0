//! Changing a live pool.

use std::time::Duration;

use ebbpool::{Admission, Builder, ConfigError, Policy, Queue, RejectReason, ThreadPool};
use ebbpool_host_tests::{Fates, Gate, eventually, occupy};

use crate::support::threads::*;

#[test]
fn settings_read_back_as_they_were_last_set_also_after_shutdown() {
    for is_shut_down in [false, true] {
        let pool = pool(2, 4, Queue::Bounded(1));
        if is_shut_down {
            pool.shutdown();
        }
        let mut expected = pool.settings();
        let mut check = |outcome, change: fn(&mut ebbpool::Settings)| {
            change(&mut expected);
            assert_eq!((outcome, pool.settings()), (Ok(()), expected));
        };
        check(pool.set_core_size(3), |now| now.core_size = 3);
        check(pool.set_max_size(9), |now| now.max_size = 9);
        check(pool.set_sizes(20, 30), |now| (now.core_size, now.max_size) = (20, 30));
        check(pool.set_sizes(0, 1), |now| (now.core_size, now.max_size) = (0, 1));
        check(pool.set_keep_alive(HOUR), |now| now.keep_alive = HOUR);
        check(pool.allow_core_timeout(true), |now| now.allow_core_timeout = true);
        check(pool.allow_core_timeout(false), |now| now.allow_core_timeout = false);
        check(pool.set_queue_capacity(5), |now| now.queue = Queue::Bounded(5));
        check(pool.set_policy(Policy::Block), |now| now.policy = Policy::Block);
        assert_eq!(load(&pool), (0, 0, 0));
    }
}

#[test]
fn a_refused_change_alters_nothing() {
    use ConfigError::*;
    let pool = sized(2, 4, Queue::Bounded(1)).allow_core_timeout(true).build().unwrap();
    let before = pool.settings();
    assert_eq!(pool.set_core_size(5), Err(CoreAboveMax { core: 5, max: 4 }));
    assert_eq!(pool.set_max_size(1), Err(CoreAboveMax { core: 2, max: 1 }));
    assert_eq!(pool.set_sizes(0, 0), Err(ZeroMax));
    assert_eq!(pool.set_sizes(1, 1 << 29), Err(TooManyWorkers { limit: (1 << 29) - 1 }));
    assert_eq!(pool.set_keep_alive(Duration::ZERO), Err(ZeroKeepAlive));
    assert_eq!(pool.set_queue_capacity(0), Err(ZeroCapacity));
    assert_eq!(pool.set_policy(Policy::Custom), Err(NoHandler));
    assert_eq!(pool.settings(), before);

    let pool = Builder::cached().keep_alive(Duration::ZERO).build().unwrap();
    let before = pool.settings();
    assert_eq!(pool.allow_core_timeout(true), Err(ZeroKeepAlive));
    assert_eq!(pool.set_policy(Policy::DiscardOldest), Err(NothingToDisplace));
    assert_eq!(pool.set_queue_capacity(1), Err(NotBounded));
    assert_eq!(pool.settings(), before);
    assert_eq!(ThreadPool::single().set_queue_capacity(1), Err(NotBounded));
}

#[test]
fn a_live_unbounded_pool_may_get_a_max_that_it_never_reaches() {
    let pool = ThreadPool::single();
    pool.set_max_size(4).unwrap();
    let _busy = occupy(&pool, 1);
    pool.execute(|| ()).unwrap();
    assert_eq!(load(&pool), (1, 1, 1));
}

#[test]
fn the_next_overflow_meets_the_new_policy() {
    let pool = tiny(Policy::Abort);
    let _full = saturate(&pool);
    assert_eq!(refusal(pool.execute(|| ())), RejectReason::Saturated);
    pool.set_policy(Policy::CallerRuns).unwrap();
    assert_eq!(pool.execute(|| ()).unwrap(), Admission::RanOnCaller);
}

#[test]
fn prestart_fills_the_core_and_says_how_many_it_added() {
    let pool = pool(3, 5, Queue::Bounded(1));
    let _busy = occupy(&pool, 1);
    assert_eq!([pool.prestart(), pool.prestart()], [2, 0]);
    assert_eq!((load(&pool), pool.stats().largest), ((3, 1, 0), 3));
    assert_eq!(ThreadPool::cached().prestart(), 0);
}

#[test]
fn raising_core_starts_no_more_workers_than_the_rise_or_the_queued_tasks() {
    let pool = pool(1, 9, Queue::Bounded(9));
    let (_busy, gate) = (occupy(&pool, 1), Gate::default());
    for _ in 0..3 {
        pool.execute(gate.task()).unwrap();
    }
    pool.set_core_size(3).unwrap();
    assert_eq!(load(&pool), (3, 3, 1));
    pool.set_core_size(9).unwrap();
    assert_eq!(load(&pool), (4, 4, 0));
    gate.open();
}

#[test]
fn raising_core_helps_a_shut_down_pool_to_drain() {
    let pool = ThreadPool::single();
    let _busy = occupy(&pool, 1);
    let queued = pool.submit(|| 1).unwrap();
    pool.shutdown();
    pool.set_sizes(4, 4).unwrap();
    assert_eq!(queued.join().unwrap(), 1);
    assert_eq!((pool.stats().largest, pool.prestart()), (2, 0));
}

#[test]
fn raising_max_starts_no_worker_until_a_task_overflows() {
    let pool = tiny(Policy::Abort);
    let _full = saturate(&pool);
    pool.set_max_size(2).unwrap();
    assert_eq!(load(&pool), (1, 1, 1));
    let _more = occupy(&pool, 1);
    assert_eq!(load(&pool), (2, 2, 1));
}

#[test]
fn lowering_core_ends_no_worker_at_once() {
    let pool = ThreadPool::fixed(3);
    pool.prestart();
    pool.set_core_size(1).unwrap();
    let _all_three = occupy(&pool, 3);
    assert_eq!(load(&pool), (3, 3, 0));
}

#[test]
fn lowering_max_ends_idle_workers_at_once_and_busy_ones_after_their_task() {
    let pool = ThreadPool::fixed(4);
    pool.prestart();
    let busy = occupy(&pool, 2);
    pool.set_sizes(1, 1).unwrap();
    eventually(|| load(&pool) == (2, 2, 0));
    drop(busy);
    eventually(|| load(&pool) == (1, 0, 0));
    assert_eq!((pool.stats().largest, counts(&pool)), (4, (2, 0, 0)));
}

#[test]
fn a_worker_above_max_leaves_though_tasks_are_queued_and_the_pool_still_queues() {
    let pool = pool(2, 2, Queue::Bounded(4));
    let (stays, leaves) = (occupy(&pool, 1), occupy(&pool, 1));
    pool.set_sizes(1, 1).unwrap();
    let queued = pool.submit(thread_name).unwrap();
    drop(leaves);
    eventually(|| pool.stats().size == 1);
    assert_eq!(load(&pool), (1, 1, 1));
    drop(stays);
    assert_eq!(queued.join().unwrap(), "ebbpool-1");
}

#[test]
fn a_lowered_capacity_drops_nothing_and_a_raised_one_makes_room() {
    for kind in [Queue::Bounded, Queue::Priority] {
        let (pool, fates) = (pool(1, 1, kind(2)), Fates::default());
        let busy = occupy(&pool, 1);
        pool.execute(fates.task()).unwrap();
        pool.execute(fates.task()).unwrap();
        pool.set_queue_capacity(1).unwrap();
        assert_eq!((pool.settings().queue, pool.stats().queued), (kind(1), 2));
        assert_eq!(refusal(pool.execute(|| ())), RejectReason::Saturated);
        pool.set_queue_capacity(3).unwrap();
        pool.execute(fates.task()).unwrap();
        assert_eq!(refusal(pool.execute(|| ())), RejectReason::Saturated);
        drop(busy);
        pool.wait_idle();
        assert_eq!((fates.ran(), fates.dropped()), (3, 0));
    }
}

#[test]
fn the_size_follows_a_run_of_changes_and_every_task_completes() {
    let (pool, gate) = (pool(3, 9, Queue::Bounded(9)), Gate::default());
    let fill = || while pool.execute(gate.task()).is_ok() {};
    fill();
    assert_eq!(load(&pool), (9, 9, 9));
    pool.set_max_size(12).unwrap();
    fill();
    assert_eq!(load(&pool), (12, 12, 9));
    pool.set_max_size(6).unwrap();
    gate.open();
    eventually(|| load(&pool) == (6, 0, 0));
    pool.set_keep_alive(Duration::from_nanos(1)).unwrap();
    eventually(|| pool.stats().size == 3);
    pool.allow_core_timeout(true).unwrap();
    eventually(|| pool.stats().size == 0);
    assert_eq!((pool.stats().largest, counts(&pool)), (12, (21, 2, 0)));
}

#[test]
fn tasks_that_lower_core_are_not_interrupted() {
    let (pool, all_running) = (ThreadPool::fixed(100), Gate::default());
    let tasks: Vec<_> = (0..100)
        .map(|core| {
            let (own, gate) = (pool.handle(), all_running.clone());
            pool.submit_with(move |context| {
                gate.pass();
                own.set_core_size(core).unwrap();
                context.is_interrupted()
            })
        })
        .collect();
    all_running.await_arrivals(100);
    all_running.open();
    assert!(tasks.into_iter().all(|task| !task.unwrap().join().unwrap()));
}
