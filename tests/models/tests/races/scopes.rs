use std::time::Duration;

use ebbpool_core::{Config, Interrupted, Queue};
use ebbpool_models::{Count, TestPool, Token, model};
use loom::cell::Cell;

#[test]
fn a_scope_that_ends_with_its_last_task_outlasts_its_borrows() {
    model(|| {
        let (pool, drops) = (TestPool::new(Config::new()), Count::default());
        let mut borrowed = Cell::new(0);
        pool.scope(|scope| {
            let (borrowed, drops) = (&mut borrowed, &drops);
            scope.spawn(move || {
                borrowed.set(1);
                drops.guard()
            });
        });
        assert_eq!((borrowed.get(), drops.get()), (1, 1));
        pool.end();
    });
}

#[test]
fn a_task_that_a_stop_strands_is_run_by_whoever_waits_for_it() {
    for joins in [false, true] {
        model(move || {
            let (pool, runs) = (TestPool::new(Config::new()), Count::default());
            let release = pool.occupy();
            let stopper = pool.race(|pool| pool.shutdown_now().len());
            pool.scope(|scope| {
                let handle = scope.spawn(runs.task());
                assert!(!joins || handle.join().is_ok());
            });
            assert_eq!((runs.get(), stopper.join().unwrap()), (1, 0));
            release.leave();
            pool.end();
        });
    }
}

#[test]
fn completions_run_a_task_that_a_stop_strands() {
    model(|| {
        let pool = TestPool::new(Config::new());
        let release = pool.occupy();
        let stopper = pool.race(|pool| pool.shutdown_now().len());
        pool.scope(|scope| {
            let mut results = pool.completions();
            results.push(scope.spawn(|| 7));
            assert_eq!(results.next().unwrap().1.unwrap(), 7);
        });
        assert_eq!(stopper.join().unwrap(), 0);
        release.leave();
        pool.end();
    });
}

#[test]
fn a_worker_that_owns_a_scope_runs_what_its_tasks_spawn() {
    model(|| {
        let pool = TestPool::new(Config::new().core_size(2));
        let inner = pool.handle();
        let owner = pool.submit(move || {
            let (child_ran, started) = (Token::default(), Token::default());
            inner.scope(|scope| {
                scope.spawn(|| {
                    started.leave();
                    scope.spawn(|| child_ran.leave());
                    child_ran.take();
                });
                started.take();
            });
        });
        owner.unwrap().join().unwrap();
        pool.end();
    });
}

#[test]
fn a_cancel_reaches_a_task_that_is_being_spawned() {
    // With no queue the child goes over the bound.
    for queue in [Queue::HandOff, Queue::Bounded(1)] {
        model(move || {
            let pool = TestPool::new(Config::new().queue(queue));
            let started = Token::default();
            pool.scope(|scope| {
                scope.spawn(|| {
                    started.leave();
                    let nap = scope.spawn_with(|context| context.sleep(Duration::MAX)).join();
                    assert!(nap.map_or_else(|it| it.is_cancelled(), |it| it == Err(Interrupted)));
                });
                started.take();
                scope.cancel();
            });
            pool.end();
        });
    }
}

#[test]
fn cancelling_a_task_interrupts_the_scope_that_it_opens() {
    model(|| {
        let (pool, (started, has_started)) = (TestPool::new(Config::new()), Token::pair());
        let inner = pool.handle();
        let owner = pool.submit(move || {
            started.leave();
            inner.scope(|scope| scope.spawn_with(|context| context.sleep(Duration::MAX)).join())
        });
        let owner = owner.unwrap();
        has_started.take();
        owner.cancel();
        assert_eq!(owner.join().unwrap().unwrap(), Err(Interrupted));
        pool.end();
    });
}
