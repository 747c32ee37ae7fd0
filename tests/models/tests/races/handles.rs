use std::time::Duration;

use ebbpool_core::{Cancel, Config, Interrupted};
use ebbpool_models::{Count, TICK, TestPool, Token, model};
use loom::thread;

#[test]
fn a_task_cancelled_as_it_starts_or_finishes_runs_unless_removed() {
    for is_queued in [false, true] {
        model(move || {
            let (pool, runs) = (TestPool::new(Config::new()), Count::default());
            if is_queued {
                pool.execute(|| ()).unwrap();
            }
            let handle = pool.submit(runs.task()).unwrap();
            let is_removed = handle.cancel() == Cancel::Removed;
            assert_eq!(handle.cancel(), Cancel::TooLate);
            assert_eq!(handle.join().is_err_and(|error| error.is_cancelled()), is_removed);
            pool.end();
            assert_eq!(runs.get(), usize::from(!is_removed));
        });
    }
}

#[test]
fn of_two_cancels_at_once_one_is_too_late() {
    model(|| {
        let pool = TestPool::new(Config::new());
        let release = pool.occupy();
        let handle = std::sync::Arc::new(pool.submit(|| ()).unwrap());
        let shared = handle.clone();
        let other = thread::spawn(move || shared.cancel());
        let cancels = [handle.cancel(), other.join().unwrap()];
        assert!(cancels.contains(&Cancel::Removed) && cancels.contains(&Cancel::TooLate));
        release.leave();
        pool.end();
    });
}

#[test]
fn a_handle_dropped_as_its_result_arrives_drops_it_once() {
    model(|| {
        let (pool, drops) = (TestPool::new(Config::new()), Count::default());
        let result = drops.guard();
        let handle = pool.submit(|| result).unwrap();
        thread::spawn(|| drop(handle)).join().unwrap();
        pool.wait_idle();
        assert_eq!(drops.get(), 1);
        pool.end();
    });
}

#[test]
fn join_returns_with_the_captures_dropped_and_the_worker_free() {
    model(|| {
        let (pool, drops) = (TestPool::new(Config::new()), Count::default());
        let capture = drops.guard();
        pool.submit(move || _ = &capture).unwrap().join().unwrap();
        let (drops, stats) = (drops.get(), pool.stats());
        assert_eq!((drops, stats.completed, stats.active), (1, 1, 0));
        pool.end();
    });
}

#[test]
fn a_wait_that_ends_with_its_task_tells_the_truth() {
    model(|| {
        let pool = TestPool::new(Config::new());
        let handle = pool.submit(|| ()).unwrap();
        let clock = pool.race_clock();
        assert!(!handle.wait_timeout(TICK) || handle.is_finished());
        handle.join().unwrap();
        clock.join().unwrap();
        pool.end();
    });
}

#[test]
fn a_cancel_or_a_stop_ends_a_sleep_as_it_begins() {
    for stops in [false, true] {
        model(move || {
            let (pool, (started, has_started)) = (TestPool::new(Config::new()), Token::pair());
            let nap = pool.submit_with(move |context| {
                started.leave();
                context.sleep(Duration::MAX)
            });
            let nap = nap.unwrap();
            has_started.take();
            if stops {
                assert!(pool.shutdown_now().is_empty());
            } else {
                assert_eq!(nap.cancel(), Cancel::Interrupted);
            }
            assert_eq!(nap.join().unwrap(), Err(Interrupted));
            pool.end();
        });
    }
}

#[test]
fn a_returned_job_meets_one_fate_against_its_handle() {
    for (runs_job, cancels) in [(true, true), (false, true), (true, false), (false, false)] {
        model(move || {
            let (pool, runs, drops) =
                (TestPool::new(Config::new()), Count::default(), Count::default());
            let release = pool.occupy();
            let (run, result) = (runs.task(), drops.guard());
            let handle = pool.submit(|| (run(), result)).unwrap();
            let job = pool.shutdown_now().pop().unwrap();
            let holder = thread::spawn(move || if runs_job { job.run() } else { drop(job) });
            let is_removed = cancels && handle.cancel() == Cancel::Removed;
            let should_run = runs_job && !is_removed;
            if cancels {
                assert_eq!(handle.join().is_ok(), should_run);
            } else {
                drop(handle);
            }
            holder.join().unwrap();
            assert_eq!((runs.get(), drops.get()), (usize::from(should_run), 1));
            release.leave();
            pool.end();
        });
    }
}

#[test]
fn a_worker_runs_the_task_it_joins_unless_another_took_it() {
    model(|| {
        let (pool, runs) = (TestPool::new(Config::new().core_size(2)), Count::default());
        pool.execute(|| ()).unwrap();
        let (inner, task) = (pool.handle(), runs.task());
        pool.submit(move || inner.submit(task).unwrap().join().unwrap()).unwrap().join().unwrap();
        pool.end();
        assert_eq!(runs.get(), 1);
    });
}
