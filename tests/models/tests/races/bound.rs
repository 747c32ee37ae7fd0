//! Going over the bound. Under loom a submitter pauses four tasks past it.

use ebbpool_core::{Admission, Config, Policy, Queue};
use ebbpool_models::{Count, TestPool, model};
use loom::sync::Mutex;

const FULL_AT_ONCE: Config = Config::new().queue(Queue::HandOff).policy(Policy::Block);

#[test]
fn a_scope_on_a_full_pool_never_runs_a_task_on_its_spawner() {
    model(|| {
        let (pool, runs) = (TestPool::new(FULL_AT_ONCE), Mutex::new(0));
        pool.execute(|| ()).unwrap();
        pool.scope(|scope| {
            let _held = runs.lock().unwrap();
            for _ in 0..2 {
                scope.spawn(|| *runs.lock().unwrap() += 1);
            }
        });
        assert_eq!(*runs.lock().unwrap(), 2);
        pool.end();
    });
}

#[test]
fn a_worker_that_would_block_queues_its_task_ahead_of_a_shutdown_or_gets_it_back() {
    model(|| {
        let (pool, runs) = (TestPool::new(FULL_AT_ONCE), Count::default());
        let (inner, task, seen) = (pool.handle(), runs.task(), runs.clone());
        let parent = pool.submit(move || (inner.execute(task).ok(), seen.get())).unwrap();
        pool.shutdown();
        let (admission, runs_by_then) = parent.join().unwrap();
        pool.end();
        assert_eq!(
            (admission.unwrap_or(Admission::Accepted), runs_by_then),
            (Admission::Accepted, 0)
        );
        assert_eq!(runs.get(), usize::from(admission.is_some()));
    });
}

#[test]
fn a_pause_ends_as_the_queue_drains() {
    model(|| {
        let (pool, runs) = (TestPool::new(FULL_AT_ONCE), Count::default());
        let release = pool.occupy();
        pool.scope(|scope| {
            (0..3).for_each(|_| _ = scope.spawn(runs.task()));
            release.leave();
            scope.spawn(runs.task());
            assert!(pool.stats().queued < 4);
        });
        assert_eq!(runs.get(), 4);
        pool.end();
    });
}

#[test]
fn a_pause_ends_though_the_worker_waits_for_the_spawner() {
    model(|| {
        let (pool, runs) = (TestPool::new(FULL_AT_ONCE), Count::default());
        let release = pool.occupy();
        pool.clock().hurry();
        pool.scope(|scope| {
            (0..5).for_each(|_| _ = scope.spawn(runs.task()));
            release.leave();
        });
        assert_eq!(runs.get(), 5);
        pool.end();
    });
}

#[test]
fn the_last_worker_that_could_drain_the_queue_does_not_pause() {
    model(|| {
        let (pool, runs) = (TestPool::new(FULL_AT_ONCE), Count::default());
        let (inner, count) = (pool.handle(), runs.clone());
        let flood = move || (0..6).for_each(|_| _ = inner.execute(count.task()).unwrap());
        pool.submit(flood).unwrap().join().unwrap();
        pool.end();
        assert_eq!(runs.get(), 6);
    });
}
