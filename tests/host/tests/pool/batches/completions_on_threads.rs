//! Results in the order that their tasks finish.

use std::time::Duration;

use ebbpool::{Completions, Policy, ThreadPool};
use ebbpool_host_tests::{Fates, Gate, PATIENCE, occupy};

use crate::support::threads::*;

fn next_within<T>(
    completions: &mut Completions<'_, T>,
    limit: Duration,
) -> Option<(usize, Result<T, String>)> {
    completions.next_timeout(limit).map(|(number, result)| (number, told(result)))
}

#[test]
fn each_task_comes_once_in_finishing_order_with_its_number() {
    let pool = ThreadPool::fixed(3);
    let (gates, mut all) = ([(); 3].map(|()| Gate::default()), pool.completions());
    for (number, gate) in gates.iter().enumerate() {
        assert_eq!(all.push(pool.submit(gate.task()).unwrap()), number);
    }
    for (left, number) in [(3, 2), (2, 0), (1, 1)] {
        assert_eq!((all.len(), all.is_empty()), (left, false));
        assert_eq!(next_within(&mut all, Duration::ZERO), None);
        gates[number].open();
        assert_eq!(next_within(&mut all, PATIENCE), Some((number, Ok(()))));
    }
    assert!(all.is_empty() && all.next().is_none());
}

#[test]
fn results_that_nobody_has_read_yet_keep_their_finishing_order() {
    let pool = ThreadPool::single();
    let (busy, mut all) = (occupy(&pool, 1), pool.completions());
    let handles = [1, 2, 3].map(|n| pool.submit(move || n).unwrap());
    for handle in handles.into_iter().rev() {
        all.push(handle);
    }
    drop(busy);
    pool.submit(|| ()).unwrap().join().unwrap();
    assert_eq!(
        Vec::from_iter(all.map(|(number, n)| (number, n.unwrap()))),
        [(2, 1), (1, 2), (0, 3)]
    );
}

#[test]
fn next_blocks_until_a_task_finishes_also_one_of_another_pool() {
    let (pool, other, gate) = (ThreadPool::single(), ThreadPool::single(), Gate::default());
    let mut all = pool.completions();
    all.push(other.submit(gate.task()).unwrap());
    let reader = blocked(move || all.next().unwrap().0);
    gate.open();
    assert_eq!(reader.finish(), 0);
}

#[test]
fn panics_discards_and_cancels_come_at_once() {
    let pool = tiny(Policy::DiscardOldest);
    let mut all = pool.completions::<()>();
    let finished_before_the_push = pool.submit(|| fail("early")).unwrap();
    pool.wait_idle();
    all.push(finished_before_the_push);
    let _busy = occupy(&pool, 1);
    for _ in 0..2 {
        all.push(pool.submit(|| ()).unwrap());
    }
    all.cancel();
    for (number, cause) in ["early", "discarded", "cancelled"].into_iter().enumerate() {
        assert_eq!(next_within(&mut all, Duration::ZERO), Some((number, Err(cause.into()))));
    }
}

#[test]
fn dropping_it_detaches_the_rest() {
    let (pool, fates) = (ThreadPool::single(), Fates::default());
    let busy = occupy(&pool, 1);
    pool.completions().push(pool.submit(fates.task()).unwrap());
    drop(busy);
    pool.wait_idle();
    assert_eq!(fates.ran(), 1);
}

#[test]
fn it_takes_scoped_tasks_within_and_over_the_bound() {
    let (pool, word) = (tiny(Policy::Abort), String::from("ebb"));
    let results = pool.scope(|scope| {
        let (busy, mut all) = (occupy(&pool, 1), pool.completions());
        all.push(scope.spawn(|| &word[..1]));
        all.push(scope.spawn(|| &word[1..]));
        drop(busy);
        Vec::from_iter(all.map(|(number, part)| (number, part.unwrap())))
    });
    assert_eq!(results, [(0, "e"), (1, "bb")]);
}

#[test]
fn a_worker_runs_queued_tasks_for_next_one_at_a_time_but_not_for_a_poll() {
    on_worker(&ThreadPool::single(), |pool| {
        let mut all = pool.completions();
        for n in 0..3 {
            all.push(pool.submit(move || n).unwrap());
        }
        assert_eq!(next_within(&mut all, Duration::ZERO), None);
        for n in 0..3 {
            assert_eq!(next_within(&mut all, Duration::MAX), Some((n, Ok(n))));
            assert_eq!(pool.stats().queued, 2 - n);
        }
    });
}
