//! What a shutdown does to timers, joiners and the pool's owner.

use std::time::Duration;

use ebbpool_core::{Config, Interrupted};
use ebbpool_models::{Count, TICK, TestPool, Token, model};

const LATER: Duration = Duration::from_secs(1);

#[test]
fn a_timer_that_comes_due_during_a_shutdown_runs() {
    model(|| {
        let (pool, runs) = (TestPool::new(Config::new()), Count::default());
        pool.schedule(TICK, runs.task()).unwrap();
        let clock = pool.race_clock();
        pool.end();
        assert_eq!(runs.get(), 1);
        clock.join().unwrap();
    });
}

#[test]
fn cancelling_the_last_timer_ends_a_pool_that_is_shut_down() {
    model(|| {
        let pool = TestPool::new(Config::new());
        let timer = pool.schedule(LATER, || ()).unwrap();
        let closer = pool.race(|pool| (pool.shutdown(), pool.await_termination(Duration::MAX)).1);
        timer.cancel();
        assert!(closer.join().unwrap());
        pool.end();
    });
}

#[test]
fn a_timer_that_comes_due_during_a_stop_runs_or_is_returned() {
    model(|| {
        let (pool, runs) = (TestPool::new(Config::new()), Count::default());
        pool.schedule(TICK, runs.task()).unwrap();
        let clock = pool.race_clock();
        let returned = pool.shutdown_now().len();
        clock.join().unwrap();
        pool.end();
        assert_eq!(runs.get() + returned, 1);
    });
}

#[test]
fn a_shutdown_with_a_limit_runs_the_timers_within_it_and_returns_the_rest_at_once() {
    model(|| {
        let (pool, runs) = (TestPool::new(Config::new()), Count::default());
        pool.schedule(TICK, runs.task()).unwrap();
        pool.schedule(2 * LATER, || ()).unwrap();
        let clock = pool.race_clock();
        let report = pool.shutdown_timeout(LATER);
        assert_eq!((report.terminated, runs.get(), report.unrun.len()), (true, 1, 1));
        clock.join().unwrap();
        pool.end();
    });
}

#[test]
fn an_owner_stops_waiting_for_a_straggler_once_a_shutdown_has_a_limit() {
    model(|| {
        let pool = TestPool::new(Config::new());
        let release = pool.occupy();
        let closer = pool.race(|pool| pool.shutdown_timeout(Duration::ZERO).stragglers);
        pool.backend().disown(false);
        assert!(!pool.backend().await_end());
        assert_eq!(closer.join().unwrap(), 1);
        release.leave();
        pool.end();
    });
}

#[test]
fn an_owner_that_unwinds_interrupts_a_sleep_and_waits_for_no_timer() {
    model(|| {
        let pool = TestPool::new(Config::new());
        let nap = pool.submit_with(|context| context.sleep(Duration::MAX)).unwrap();
        let timer = pool.schedule(LATER, || ()).unwrap();
        pool.backend().disown(true);
        assert!(pool.backend().await_end());
        assert_eq!(nap.join().unwrap(), Err(Interrupted));
        assert!(timer.join().unwrap_err().is_cancelled());
        pool.end();
    });
}

#[test]
fn a_worker_that_joins_a_task_which_a_stop_returns_lets_the_pool_end() {
    for is_timer in [false, true] {
        model(move || {
            let (pool, runs) = (TestPool::new(Config::new()), Count::default());
            let (inner, task, (queued, is_queued)) = (pool.handle(), runs.task(), Token::pair());
            let parent = pool.submit(move || {
                let child = if is_timer { inner.schedule(LATER, task) } else { inner.submit(task) };
                queued.leave();
                child.unwrap().join().is_ok()
            });
            is_queued.take();
            let jobs = pool.shutdown_now();
            assert!(pool.await_termination(Duration::MAX));
            assert_eq!(parent.unwrap().join().unwrap(), jobs.is_empty());
            jobs.into_iter().for_each(|job| job.run());
            assert_eq!(runs.get(), 1);
            pool.end();
        });
    }
}

#[test]
fn a_task_that_a_worker_spawns_during_a_shutdown_runs() {
    model(|| {
        let (pool, runs) = (TestPool::new(Config::new()), Count::default());
        pool.scope(|scope| {
            scope.spawn(|| _ = scope.spawn(runs.task()));
            pool.shutdown();
        });
        assert_eq!(runs.get(), 1);
        pool.end();
    });
}
