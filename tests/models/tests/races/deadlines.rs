use std::time::Duration;

use ebbpool_core::{Admission, Config, Interrupted, Policy, Queue};
use ebbpool_models::{Count, TICK, TestPool, Token, in_one_order, model};

#[test]
fn a_task_whose_deadline_passes_as_it_is_taken_runs_or_expires() {
    model(|| {
        let (pool, runs) = (TestPool::new(Config::new()), Count::default());
        let release = pool.occupy();
        let handle = pool.with_deadline(TICK).submit(runs.task()).unwrap();
        let clock = pool.race_clock();
        release.leave();
        let is_expired = handle.join().is_err_and(|error| error.is_expired());
        clock.join().unwrap();
        assert_eq!(
            (runs.get(), pool.stats().expired),
            (usize::from(!is_expired), is_expired.into())
        );
        pool.end();
    });
}

#[test]
fn a_join_ends_at_the_deadline_though_no_worker_is_free() {
    model(|| {
        let pool = TestPool::new(Config::new());
        let release = pool.occupy();
        let handle = pool.with_deadline(TICK).submit(|| ()).unwrap();
        let clock = pool.race_clock();
        assert!(handle.join().unwrap_err().is_expired());
        clock.join().unwrap();
        release.leave();
        pool.end();
    });
}

#[test]
fn a_deadline_ends_a_sleep_as_it_begins() {
    model(|| {
        let (pool, (started, has_started)) = (TestPool::new(Config::new()), Token::pair());
        let nap = pool.with_deadline(TICK).submit_with(move |context| {
            started.leave();
            context.sleep(Duration::MAX)
        });
        has_started.take();
        pool.clock().tick();
        assert_eq!(nap.unwrap().join().unwrap(), Err(Interrupted));
        pool.end();
    });
}

#[test]
fn a_blocked_submitter_gives_up_at_its_deadline() {
    model(|| {
        let pool = TestPool::new(Config::new().queue(Queue::HandOff).policy(Policy::Block));
        let release = pool.occupy();
        let submitter = pool.race(|pool| pool.with_deadline(TICK).execute(|| ()).unwrap());
        pool.clock().hurry();
        assert_eq!(submitter.join().unwrap(), Admission::Discarded);
        release.leave();
        pool.end();
    });
}

#[test]
fn a_task_that_nobody_joins_gives_up_its_room_at_the_deadline() {
    model(|| {
        let pool = TestPool::new(Config::new().queue(Queue::Bounded(1)).policy(Policy::Block));
        let release = in_one_order(|| pool.occupy());
        pool.with_deadline(TICK).execute(|| ()).unwrap();
        pool.clock().tick();
        pool.execute(|| ()).unwrap();
        assert_eq!(pool.stats().expired, 1);
        in_one_order(|| (release.leave(), pool.end()));
    });
}
