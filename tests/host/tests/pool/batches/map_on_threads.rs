//! `map` and `map_unordered`, on a pool and in a scope.

use std::{cell::Cell, io};

use ebbpool::{Builder, JoinError, Policy, PoolHandle, Queue, ThreadPool};
use ebbpool_host_tests::{Fates, Gate, eventually, occupy};

use crate::support::threads::*;

type Results<'a, T> = &'a mut dyn Iterator<Item = Result<T, JoinError>>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Ordered,
    Unordered,
    ScopedOrdered,
    ScopedUnordered,
}

const WAYS: [Way; 4] = [Way::Ordered, Way::Unordered, Way::ScopedOrdered, Way::ScopedUnordered];

impl Way {
    fn is_ordered(self) -> bool {
        matches!(self, Self::Ordered | Self::ScopedOrdered)
    }

    /// Maps `items`, and drops the iterator once `read` is done with it.
    fn map<V: Send + 'static, T: Send + 'static, R>(
        self,
        pool: &PoolHandle,
        items: impl IntoIterator<Item = V>,
        function: impl Fn(V) -> T + Send + Sync + 'static,
        read: impl FnOnce(Results<'_, T>) -> R,
    ) -> R {
        match self {
            Self::Ordered => read(&mut pool.map(items, function)),
            Self::Unordered => read(&mut pool.map_unordered(items, function)),
            Self::ScopedOrdered => pool.scope(|scope| read(&mut scope.map(items, function))),
            Self::ScopedUnordered => {
                pool.scope(|scope| read(&mut scope.map_unordered(items, function)))
            }
        }
    }

    fn assert_doubles(self, pool: &PoolHandle) {
        let mut doubles: Vec<_> =
            self.map(pool, 0..50, |n| n * 2, |results| results.map(Result::unwrap).collect());
        if !self.is_ordered() {
            doubles.sort_unstable();
        }
        assert_eq!(doubles, Vec::from_iter((0..100).step_by(2)), "{self:?}");
    }
}

#[test]
fn every_item_gets_its_result_whatever_the_policy_and_nothing_counts_as_rejected() {
    for pool in under_every_policy().chain([ThreadPool::fixed(3), pool(1, 2, Queue::HandOff)]) {
        WAYS.into_iter().for_each(|way| way.assert_doubles(&pool));
        assert_eq!(pool.stats().rejected, 0);
    }
}

#[test]
fn a_worker_can_map_on_its_own_pool() {
    for queue in [Queue::Unbounded, Queue::Bounded(1), Queue::HandOff] {
        for workers in [1, 2] {
            on_worker(&pool(workers, workers, queue), |pool| {
                WAYS.into_iter().for_each(|way| way.assert_doubles(pool));
            });
        }
    }
}

#[test]
fn nothing_runs_until_the_first_result_is_asked_for() {
    let pool = ThreadPool::single();
    for way in WAYS {
        way.map(&pool, 0..9, |n| n, |_| ());
        assert_eq!(way.map(&pool, 0..0, |n| n, |results| results.count()), 0);
    }
    assert_eq!(pool.stats().largest, 0);
}

#[test]
fn an_endless_iterator_is_read_twice_the_max_size_ahead_and_no_further() {
    let pools = [
        (Builder::fixed(3), 6),
        (sized(1, 4, Queue::Bounded(99)), 8),
        (sized(1, 9999, Queue::Bounded(999)), 256),
    ];
    for (builder, width) in pools {
        let pool = builder.build().unwrap();
        for way in WAYS {
            // No result is ready until the window is full.
            let (drawn, full) = (Cell::new(0), Gate::default());
            let items = (1..).map(|n| {
                drawn.set(n);
                if n == width {
                    full.open();
                }
                full.clone()
            });
            let check = |results: Results<'_, ()>| {
                for (read, _) in results.take(20).enumerate() {
                    assert!((width..=read + width).contains(&drawn.get()));
                }
            };
            way.map(&pool, items, |full| full.pass(), check);
        }
    }
}

#[test]
fn only_the_unordered_ways_yield_past_a_slow_item() {
    for way in WAYS {
        let (pool, slow) = (ThreadPool::fixed(2), Gate::default());
        let items = [slow.clone(), open_gate()].into_iter().enumerate();
        let function = |(n, gate): (usize, Gate)| (gate.pass(), n).1;
        let first = |results: Results<'_, usize>| results.next().unwrap().unwrap();
        if way.is_ordered() {
            let reader = blocked_on(&pool, move |pool| way.map(pool, items, function, first));
            slow.open();
            assert_eq!(reader.finish(), 0);
        } else {
            assert_eq!(
                way.map(&pool, items, function, |results| (first(results), slow.open()).0),
                1
            );
        }
    }
}

#[test]
fn a_panic_is_that_item_s_result_and_the_rest_go_on() {
    let pool = ThreadPool::single();
    for way in WAYS {
        let function = |n| if n == 1 { fail("one") } else { n };
        let mut results = way.map(&pool, 0..3, function, |all| Vec::from_iter(all.map(told)));
        results.sort();
        assert_eq!(results, [Ok(0), Ok(2), Err("one".into())]);
    }
}

#[test]
fn dropping_the_iterator_cancels_what_is_in_flight() {
    for way in WAYS {
        let (pool, fates) = (pool(1, 3, Queue::Bounded(9)), Fates::default());
        let (started, counted) = (open_gate(), fates.clone());
        let arrive = started.clone();
        // The first item waits for a full window. The second keeps the only worker until the four
        // behind it have gone.
        let own = pool.handle();
        let function = move |(n, task)| {
            if n == 0 {
                eventually(|| own.stats().queued == 5);
            } else if n == 1 {
                arrive.pass();
                eventually(|| counted.dropped() == 4);
            }
            task
        };
        way.map(&pool, (0..).map(|n| (n, fates.task())), function, |results| {
            results.next().unwrap().unwrap()();
            started.await_arrivals(1);
        });
        pool.wait_idle();
        assert_eq!((fates.ran(), fates.dropped(), counts(&pool)), (1, 5, (2, 0, 0)), "{way:?}");
    }
}

#[test]
fn on_a_full_pool_map_waits_for_room() {
    for way in [Way::Ordered, Way::Unordered] {
        let pool = tiny(Policy::CallerRuns);
        let (busy, _) = saturate(&pool);
        let reader = blocked_on(&pool, move |pool| {
            way.map(pool, 0..3, |_| thread_name(), |names| Vec::from_iter(names.flatten()))
        });
        drop(busy);
        assert_eq!(reader.finish(), ["ebbpool-1"; 3]);
    }
}

#[test]
fn on_a_full_pool_a_scoped_map_sends_one_window_over_the_bound() {
    for way in [Way::ScopedOrdered, Way::ScopedUnordered] {
        let pool = tiny(Policy::CallerRuns);
        let (busy, _) = saturate(&pool);
        let reader = blocked_on(&pool, move |pool| {
            way.map(pool, 0..5, |_| thread_name(), |all| Vec::from_iter(all.map(Result::unwrap)))
        });
        eventually(|| load(&pool) == (1, 1, 3));
        reader.assert_still_waits();
        assert_eq!(load(&pool), (1, 1, 3));
        drop(busy);
        assert_eq!(reader.finish(), ["ebbpool-1"; 5]);
    }
}

#[test]
fn after_shutdown_items_read_as_cancelled_except_in_a_scope() {
    let pool = ThreadPool::single();
    pool.shutdown();
    let results = WAYS.map(|way| way.map(&pool, 0..2, |n| n, |all| Vec::from_iter(all.map(told))));
    let (cancelled, run) = (vec![Err("cancelled".into()); 2], vec![Ok(0), Ok(1)]);
    assert_eq!(results, [cancelled.clone(), cancelled, run.clone(), run]);
}

#[test]
fn with_no_worker_to_be_had_the_reader_runs_the_items() {
    let pool = Builder::single().thread_factory(|_, _| Err(io::Error::other("no threads")));
    let pool = pool.build().unwrap();
    WAYS.into_iter().for_each(|way| way.assert_doubles(&pool));
}

#[test]
fn a_scoped_map_borrows_its_items_function_and_results() {
    let (pool, length) = (ThreadPool::fixed(2), 2);
    let _one_worker_is_enough = occupy(&pool, 1);
    let words = ["ebb", "flow"].map(String::from);
    let starts =
        pool.scope(|scope| Vec::from_iter(scope.map(&words, |word| &word[..length]).flatten()));
    assert_eq!(starts, ["eb", "fl"]);
}

#[test]
fn the_widest_window_takes_the_whole_source() {
    let pool = ThreadPool::fixed(2);
    assert!(pool.map(0..2000, |n| n).window(usize::MAX).values().eq(0..2000));
}
