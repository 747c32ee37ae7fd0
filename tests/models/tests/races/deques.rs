//! The deques that take scoped tasks past the pool's lock. A pool of one worker has none.

use std::sync::Arc;

use ebbpool_core::{Cancel, Config};
use ebbpool_models::{Count, TestPool, Token, in_one_order, model};
use loom::cell::Cell;

/// A pool of two workers, each busy until its token is left.
fn busy_pool() -> (TestPool, [Arc<Token>; 2]) {
    in_one_order(|| {
        let pool = TestPool::new(Config::new().core_size(2));
        let releases = [(); 2].map(|()| {
            let ((release, held), (started, has_started)) = (Token::pair(), Token::pair());
            pool.execute(move || (started.leave(), held.take()).1).unwrap();
            has_started.take();
            release
        });
        (pool, releases)
    })
}

fn end(pool: TestPool, releases: &[Arc<Token>]) {
    releases.iter().for_each(|release| release.leave());
    pool.end();
}

#[test]
fn a_task_spawned_as_a_worker_goes_idle_runs() {
    model(|| {
        let ((pool, releases), runs) = (busy_pool(), Count::default());
        pool.scope(|scope| {
            releases[0].leave();
            scope.spawn(runs.task());
        });
        assert_eq!(runs.get(), 1);
        end(pool, &releases);
    });
}

#[test]
fn a_task_that_a_worker_spawns_as_the_other_goes_idle_reaches_that_one() {
    model(|| {
        let ((pool, releases), child_ran) = (busy_pool(), Token::default());
        pool.scope(|scope| {
            in_one_order(|| {
                scope.spawn(|| {
                    releases[1].leave();
                    scope.spawn(|| child_ran.leave());
                    child_ran.take();
                })
            });
            releases[0].leave();
        });
        end(pool, &releases);
    });
}

#[test]
fn a_task_spawned_as_another_is_submitted_is_counted_and_runs() {
    model(|| {
        let ((pool, releases), runs) = (busy_pool(), Count::default());
        pool.scope(|scope| {
            let other = pool.race(|pool| pool.execute(|| ()).unwrap());
            scope.spawn(runs.task());
            other.join().unwrap();
            assert_eq!(pool.stats().queued, 2);
            releases[0].leave();
        });
        assert_eq!(runs.get(), 1);
        end(pool, &releases);
    });
}

#[test]
fn a_task_spawned_as_the_pool_stops_is_run_by_its_owner() {
    model(|| {
        let ((pool, releases), runs) = (busy_pool(), Count::default());
        let stopper = pool.scope(|scope| {
            let stopper = pool.race(|pool| pool.shutdown_now().len());
            scope.spawn(runs.task());
            stopper
        });
        assert_eq!((runs.get(), stopper.join().unwrap()), (1, 0));
        end(pool, &releases);
    });
}

#[test]
fn a_task_cancelled_as_a_worker_takes_it_runs_unless_removed() {
    model(|| {
        let ((pool, releases), runs) = (busy_pool(), Count::default());
        let is_removed = pool.scope(|scope| {
            let handle = scope.spawn(runs.task());
            releases[0].leave();
            handle.cancel() == Cancel::Removed
        });
        assert_eq!(runs.get(), usize::from(!is_removed));
        end(pool, &releases);
    });
}

#[test]
fn a_scope_cancelled_as_a_worker_fills_its_deque_ends() {
    model(|| {
        let ((pool, releases), drops) = (busy_pool(), Count::default());
        let started = Token::default();
        pool.scope(|scope| {
            scope.spawn(|| {
                started.leave();
                let capture = drops.guard();
                scope.spawn(move || _ = &capture);
            });
            releases[0].leave();
            started.take();
            scope.cancel();
        });
        assert_eq!(drops.get(), 1);
        end(pool, &releases);
    });
}

#[test]
fn a_scope_whose_last_task_ends_with_no_lock_outlasts_its_borrows() {
    for joins in [false, true] {
        model(move || {
            let ((pool, releases), drops) = (busy_pool(), Count::default());
            let (mut borrowed, started) = (Cell::new(0), Token::default());
            pool.scope(|outer| {
                in_one_order(|| {
                    outer.spawn(|| ());
                    outer.spawn(|| (started.leave(), releases[0].take()));
                    releases[0].leave();
                    started.take();
                });
                // What the worker finds in its deque after the inner scope's task.
                let borrowed = &mut borrowed;
                pool.scope(|inner| {
                    let last = inner.spawn(|| {
                        outer.spawn(|| ());
                        let borrowed = &mut *borrowed;
                        borrowed.set(1);
                        drops.guard()
                    });
                    releases[0].leave();
                    assert!(!joins || last.join().is_ok());
                });
                assert_eq!((borrowed.get(), drops.get()), (1, 1));
            });
            end(pool, &releases);
        });
    }
}

#[test]
fn a_worker_joins_a_task_of_its_deque_as_the_other_takes_it() {
    model(|| {
        let ((pool, releases), runs) = (busy_pool(), Count::default());
        let inner = pool.handle();
        pool.scope(|scope| {
            scope.spawn(|| {
                inner.scope(|nested| {
                    let child = nested.spawn(runs.task());
                    releases[1].leave();
                    child.join().unwrap();
                });
            });
            releases[0].leave();
        });
        assert_eq!(runs.get(), 1);
        end(pool, &releases);
    });
}

#[test]
fn the_items_of_a_map_all_come_back_as_a_worker_goes_idle() {
    model(|| {
        let (pool, releases) = busy_pool();
        releases[0].leave();
        assert_eq!(pool.map(0..2, |item| item).values().collect::<Vec<_>>(), [0, 1]);
        end(pool, &releases);
    });
}
