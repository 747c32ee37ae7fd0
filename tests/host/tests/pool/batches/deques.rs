//! Scoped tasks that wait in the deques of the workers.

use std::sync::Mutex;

use ebbpool::{Scope, testing::Simulated};

use crate::support::{clock::*, service::*};

/// Spawns `last` so that it waits in this worker's buffer. The first spawn is the one that opens those.
fn buffer<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_, Simulated>,
    last: impl FnOnce() -> T + Send + 'scope,
) -> ebbpool::ScopedHandle<'scope, T, Simulated> {
    scope.spawn(|| ());
    scope.spawn(last)
}

#[test]
fn another_worker_that_joins_one_runs_it() {
    let pool = pool(workers(2));
    let own = pool.handle();
    let joined_at = pool.scope(|scope| {
        let child = std::sync::Arc::new(Mutex::new(None));
        let (theirs, own) = (child.clone(), &own);
        scope.spawn(move || {
            *theirs.lock().unwrap() = Some(buffer(scope, || ()));
            take(3600)();
        });
        let joiner = scope.spawn(move || {
            take(1)();
            let handle = child.lock().unwrap().take().unwrap();
            handle.join().unwrap();
            now(own)
        });
        joiner.join().unwrap()
    });
    assert_eq!(joined_at, secs(1));
}

#[test]
fn a_worker_that_owns_the_scope_runs_it() {
    let pool = pool(workers(2));
    let own = pool.handle();
    let owner = pool.submit(move || {
        let ran_at = Mutex::new(ZERO);
        own.scope(|scope| {
            scope.spawn(|| {
                buffer(scope, || *ran_at.lock().unwrap() = now(&own));
                take(3600)();
            });
            take(1)();
        });
        ran_at.into_inner().unwrap()
    });
    assert_eq!(owner.unwrap().join().unwrap(), secs(1));
}

#[test]
fn a_cancel_drops_it_at_once() {
    let pool = pool(workers(2));
    load(&pool, 2, HOUR);
    pool.scope(|scope| {
        let last = buffer(scope, || ());
        scope.cancel();
        assert!(last.is_finished());
    });
    assert_eq!((pool.elapsed(), pool.stats().cancelled), (ZERO, 2));
}

#[test]
fn a_lowered_max_size_holds_from_the_next_task_of_a_scope() {
    let pool = pool(workers(2));
    let handle = pool.handle();
    pool.scope(|scope| {
        (0..8).for_each(|_| drop(scope.spawn(|| spend(&handle, secs(1)))));
        pool.advance(millis(500));
        pool.set_sizes(1, 1).unwrap();
    });
    assert_eq!(pool.elapsed(), secs(7));
}
