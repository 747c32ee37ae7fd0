//! A deadline passes on time, even if every worker is stuck.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use ebbpool::{Admission, Config, Lane, Queue, ThreadPool, testing::TestPool};
use ebbpool_host_tests::{Fates, OnDrop, isolation::without_hanging, occupy};
use futures::executor::block_on;

use crate::support::pairs::*;

/// A pool whose two workers are stuck for an hour.
fn stuck(config: Config) -> TestPool {
    let pool = pool(config.max_size(2));
    stick(&pool, &pool, 2, HOUR);
    pool
}

#[test]
fn an_await_ends_at_the_deadline_on_real_threads() {
    without_hanging(|| {
        let pool = ThreadPool::new(2);
        let _occupied = occupy(&pool, 2);
        assert!(block_on(pool.with_deadline(millis(5)).run(|| ())).unwrap_err().is_expired());
    });
}

#[test]
fn an_await_ends_at_the_deadline_in_every_kind_of_queue() {
    for queue in [Queue::Bounded(1), Queue::Unbounded, Queue::HandOff, Queue::Priority(1)] {
        let pool = stuck(Config::new().queue(queue));
        let mut runs = [(); 3].map(|()| Spawned::new(pool.with_deadline(SECOND).run(|| ())));
        pool.advance(SECOND - NANO);
        assert!(runs.iter_mut().all(|run| run.output().is_none()), "{queue:?}");
        pool.advance(NANO);
        for run in &mut runs {
            assert!(matches!(run.output(), Some(Err(error)) if error.is_expired()), "{queue:?}");
        }
    }
}

#[test]
fn a_task_that_nobody_waits_for_is_dropped_and_counted_at_its_deadline() {
    let (pool, fates) = (stuck(Config::new()), Fates::default());
    pool.with_deadline(SECOND).execute(fates.task()).unwrap();
    pool.advance(SECOND - NANO);
    assert_eq!(fates.dropped(), 0);
    pool.advance(NANO);
    assert_eq!(fates.dropped(), 1);
    assert_eq!((pool.stats().expired, pool.stats().queued), (1, 0));
}

#[test]
fn deadlines_pass_in_their_own_order_and_not_the_queue_s() {
    let (pool, log) = (stuck(Config::new()), Log::new());
    for seconds in [5, 1, 4, 2, 2, 3] {
        let (log, clock) = (log.clone(), pool.handle());
        let capture = OnDrop(move || log.note((seconds, clock.now().as_secs())));
        pool.with_deadline(secs(seconds)).execute(move || drop(capture)).unwrap();
        pool.settle();
    }
    pool.advance(secs(5));
    assert_eq!(log.take(), [1, 2, 2, 3, 4, 5].map(|seconds| (seconds, seconds)));
}

#[test]
fn a_queue_of_expired_tasks_takes_new_ones() {
    let pool = stuck(bounded(2, 4));
    for _ in 0..4 {
        pool.with_deadline(SECOND).execute(|| ()).unwrap();
    }
    assert!(pool.try_execute(|| ()).is_err());
    pool.advance(SECOND);
    assert!((0..4).all(|_| pool.try_execute(|| ()).is_ok()));
}

#[test]
fn a_blocked_submitter_gets_the_room_of_a_task_that_expires() {
    let pool = stuck(bounded(2, 1));
    pool.with_deadline(SECOND).execute(|| ()).unwrap();
    assert_eq!((pool.execute(|| ()).unwrap(), pool.elapsed()), (Admission::Accepted, SECOND));
}

#[test]
fn a_wait_for_room_ends_at_the_deadline() {
    let pool = stuck(bounded(2, 1));
    pool.execute(|| ()).unwrap();
    let hurried = pool.with_deadline(SECOND);
    let mut future = Spawned::new(hurried.submit_async(|| ()));
    assert!(hurried.submit(|| ()).unwrap().join().unwrap_err().is_expired());
    assert_eq!(pool.elapsed(), SECOND);
    assert!(future.output().unwrap().as_ref().unwrap().is_finished());
}

#[test]
fn a_deadline_passes_wherever_in_a_lane_the_task_waits() {
    let pool = pool(workers(2));
    let (busy, paused) = (pool.lane(1), Lane::new(&pool, 1));
    stick(&pool, &busy, 2, HOUR);
    paused.set_limit(0);
    let key = busy.keyed::<u8>().lane(1);
    let lanes = [busy.clone(), key.clone(), key, paused.handle().clone()];
    let tasks = lanes.map(|lane| lane.with_deadline(SECOND).submit(|| ()).unwrap());
    pool.advance(SECOND);
    assert_eq!(tasks.each_ref().map(|task| task.is_finished()), [true; 4]);
    assert_eq!((pool.stats().expired, pool.stats().queued), (4, 1));
}

#[test]
fn the_task_behind_one_that_expires_gets_its_turn_in_the_lane() {
    let pool = stuck(Config::new());
    let lane = pool.lane(1);
    lane.with_deadline(SECOND).execute(|| ()).unwrap();
    lane.submit(|| ()).unwrap().join().unwrap();
    assert_eq!((pool.elapsed(), pool.stats().expired), (HOUR, 1));
}

#[test]
fn a_timer_expires_at_its_deadline_whether_or_not_it_is_due() {
    let pool = stuck(Config::new());
    let hurried = pool.with_deadline(secs(2));
    let mut timers =
        [1, 3].map(|delay| Spawned::new(hurried.schedule(secs(delay), || ()).unwrap()));
    pool.advance(secs(2));
    for timer in &mut timers {
        assert!(matches!(timer.output(), Some(Err(error)) if error.is_expired()));
    }
}

#[test]
fn a_deadline_passes_on_time_after_a_shutdown() {
    let (pool, fates) = (stuck(Config::new()), Fates::default());
    pool.with_deadline(SECOND).execute(fates.task()).unwrap();
    pool.shutdown();
    pool.advance(SECOND);
    assert_eq!(fates.dropped(), 1);
}

#[test]
fn every_batch_ends_at_its_deadline() {
    for batch in Batch::ALL {
        let pool = stuck(Config::new());
        assert_eq!(batch.run(&pool.with_deadline(SECOND), 3, |_| ()), 0, "{batch:?}");
        assert_eq!(pool.elapsed(), SECOND, "{batch:?}");
    }
}

#[test]
fn the_scoped_tasks_of_a_stuck_worker_expire_on_time() {
    let (pool, fates) = (pool(workers(1)), Fates::default());
    let (hurried, task) = (pool.with_deadline(SECOND), fates.task());
    let opener = pool.submit(move || {
        hurried.scope(|scope| {
            let task = scope.spawn(task);
            spend(&hurried, HOUR);
            task.join()
        })
    });
    pool.advance(SECOND);
    assert_eq!(fates.dropped(), 1);
    assert!(opener.unwrap().join().unwrap().unwrap_err().is_expired());
}

#[test]
fn a_scope_panics_if_a_task_that_nobody_joined_expired() {
    let pool = pool(workers(2));
    let hurried = pool.with_deadline(millis(2500));
    let scope = catch_unwind(AssertUnwindSafe(|| {
        hurried.scope(|scope| {
            for _ in 0..20 {
                scope.spawn(|| nap(SECOND));
            }
        });
    }));
    assert!(scope.is_err());
    assert_eq!((pool.stats().completed, pool.stats().expired), (6, 14));
}

#[test]
fn a_scope_returns_if_its_expired_tasks_were_joined() {
    let pool = pool(workers(2));
    assert_eq!(Batch::Scope.run(&pool.with_deadline(millis(2500)), 20, |_| _ = nap(SECOND)), 6);
}

#[test]
fn the_destructor_of_an_expired_task_may_use_the_pool_and_panic() {
    let (pool, fates) = (stuck(Config::new()), Fates::default());
    let (own, mut follower) = (pool.with_deadline(SECOND), Some(fates.task()));
    let capture = OnDrop(move || {
        own.execute(follower.take().unwrap()).unwrap();
        panic!("in a destructor");
    });
    pool.with_deadline(SECOND).execute(move || drop(capture)).unwrap();
    pool.advance(secs(2));
    assert_eq!((fates.dropped(), pool.stats().panicked), (1, 1));
}

#[test]
fn a_deadline_that_was_met_holds_up_no_end_and_adds_no_worker() {
    let pool = pool(workers(1));
    let (clock, capture) = (pool.handle(), Arc::new(()));
    let held = Arc::clone(&capture);
    pool.with_deadline(HOUR).execute(move || drop(held)).unwrap();
    pool.wait_idle();
    assert_eq!((pool.stats().largest, Arc::strong_count(&capture)), (1, 1));
    drop(pool);
    assert_eq!(clock.now(), ZERO);
}
