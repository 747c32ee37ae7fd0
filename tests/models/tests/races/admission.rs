use std::time::Duration;

use ebbpool_core::{Config, Queue, RejectReason};
use ebbpool_models::{Count, Handle, TICK, TestPool, model};

#[test]
fn a_task_submitted_as_the_last_worker_retires_runs() {
    model(|| {
        let pool = TestPool::new(Config::new().core_size(0).max_size(1).keep_alive(TICK));
        pool.submit(|| ()).unwrap().join().unwrap();
        let clock = pool.race_clock();
        assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
        clock.join().unwrap();
        pool.end();
    });
}

#[test]
fn a_task_submitted_during_shutdown_runs_or_comes_back() {
    model(|| {
        let (pool, runs) = (TestPool::new(Config::new()), Count::default());
        let task = runs.task();
        let submitter = pool.race(|pool| pool.execute(task).map_err(|refused| refused.reason()));
        pool.shutdown();
        assert!(pool.await_termination(Duration::MAX));
        let runs_by_then = runs.get();
        match submitter.join().unwrap() {
            Ok(_) => assert_eq!(runs_by_then, 1),
            Err(reason) => assert_eq!((reason, runs.get()), (RejectReason::ShutDown, 0)),
        }
        pool.end();
    });
}

#[test]
fn a_task_submitted_during_a_stop_has_one_fate() {
    model(|| {
        let (pool, runs) = (TestPool::new(Config::new()), Count::default());
        pool.execute(|| ()).unwrap();
        let task = runs.task();
        let submitter = pool.race(|pool| pool.execute(task).is_err());
        let returned = pool.shutdown_now().len();
        let refused = usize::from(submitter.join().unwrap());
        pool.end();
        assert_eq!(runs.get() + returned + refused, 1);
    });
}

#[test]
fn no_task_rests_on_another_submitters_failed_start() {
    model(|| {
        let pool = TestPool::new(Config::new());
        pool.fail_one_spawn();
        let run = |pool: Handle| match pool.try_submit(|| ()) {
            Ok(handle) => handle.join().is_ok(),
            Err(refused) => {
                assert_eq!(refused.reason(), RejectReason::SpawnFailed);
                false
            }
        };
        let other = pool.race(run);
        let has_run = run(pool.handle());
        assert_ne!(has_run, other.join().unwrap());
        pool.end();
    });
}

#[test]
fn a_start_that_fails_during_shutdown_ends_the_pool() {
    for prestarts in [false, true] {
        model(move || {
            let pool = TestPool::new(Config::new());
            pool.fail_one_spawn();
            let closer = pool.race(|pool| pool.shutdown());
            assert!(if prestarts { pool.prestart() == 0 } else { pool.execute(|| ()).is_err() });
            closer.join().unwrap();
            assert!(pool.await_termination(Duration::ZERO));
            pool.end();
        });
    }
}

#[test]
fn a_hand_off_pool_takes_the_next_task_once_the_last_is_joined() {
    model(|| {
        let pool = TestPool::new(Config::new().queue(Queue::HandOff));
        for round in 1..=2 {
            pool.submit(|| ()).unwrap().join().unwrap();
            assert_eq!(pool.stats().completed, round);
        }
        pool.end();
    });
}

#[test]
fn wait_idle_ends_though_the_pool_is_busy_again_at_once() {
    model(|| {
        let (pool, runs) = (TestPool::new(Config::new()), Count::default());
        pool.execute(runs.task()).unwrap();
        let other = pool.race(|pool| pool.execute(|| ()).unwrap());
        pool.wait_idle();
        assert_eq!(runs.get(), 1);
        other.join().unwrap();
        pool.end();
    });
}
