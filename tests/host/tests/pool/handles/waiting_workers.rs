//! A worker that waits runs only what it waits for, and does run that.

use std::{cell::Cell, sync::Arc, time::Duration};

use ebbpool::{Queue, TaskHandle, testing::Simulated};

use crate::support::pairs::*;

thread_local! {
    static IS_WAITING: Cell<bool> = const { Cell::new(false) };
}

/// Marks this thread while it is in `wait`.
fn marked<T>(wait: impl FnOnce() -> T) -> T {
    IS_WAITING.set(true);
    let result = wait();
    IS_WAITING.set(false);
    result
}

/// A task that gives whether it ran inside a marked wait.
fn stranger(pool: &Handle) -> TaskHandle<bool, Simulated> {
    pool.submit(|| IS_WAITING.get()).unwrap()
}

#[test]
fn keys_that_join_higher_keys_end_in_any_order_of_threads() {
    for seed in 0..20 {
        let pool = seeded(seed, workers(2));
        let keys = pool.lane(4).keyed::<u8>();
        stick(&pool, &pool, 1, secs(seed % 4));
        let mut order = [1, 8, 9];
        order.rotate_left(seed as usize % 3);
        let tasks = [2, order[0], order[1], order[2]].map(|key| {
            let next = keys.lane(key + 1);
            let task = move || {
                nap(SECOND);
                key > 2 || next.submit(|| nap(SECOND)).unwrap().join().is_ok()
            };
            keys.lane(key).submit(task).unwrap()
        });
        assert_eq!(tasks.map(|task| task.join().unwrap()), [true; 4], "seed {seed}");
    }
}

#[test]
fn a_joiner_runs_no_other_key_s_task_to_free_a_permit() {
    let pool = pool(workers(1));
    let keys = pool.lane(3).keyed::<u8>();
    let next = keys.lane(2);
    let joiner = move || marked(|| next.submit(|| ()).unwrap().join());
    let joiner = keys.lane(1).submit(joiner).unwrap();
    let strangers = [8, 9].map(|key| stranger(&keys.lane(key)));
    joiner.join().unwrap().unwrap();
    assert_eq!(strangers.map(|task| task.join().unwrap()), [false; 2]);
}

#[test]
fn a_joiner_runs_no_other_task_of_a_wide_lane() {
    let pool = pool(workers(1));
    let lane = pool.lane(2);
    let joiner = pool.submit(move || {
        let strangers = [(); 4].map(|()| stranger(&lane));
        marked(|| lane.submit(|| ()).unwrap().join().unwrap());
        strangers
    });
    assert_eq!(joiner.unwrap().join().unwrap().map(|task| task.join().unwrap()), [false; 4]);
}

#[test]
fn no_batch_runs_a_stranger_while_it_waits() {
    for batch in Batch::ALL {
        let pool = pool(workers(2));
        let own = pool.handle();
        let opener =
            move || marked(|| batch.run(&own, 2, |number| _ = nap(secs(1 + number as u64))));
        pool.submit(opener).unwrap();
        pool.settle();
        let strangers = [stranger(&pool), stranger(&pool.lane(1))];
        let scoped = pool.scope(|scope| scope.spawn(|| IS_WAITING.get()).join().unwrap());
        assert_eq!((strangers.map(|task| task.join().unwrap()), scoped), ([false; 2], false));
    }
}

#[test]
fn an_inner_scope_s_wait_runs_no_task_of_the_scope_round_it() {
    for seed in 0..20 {
        let (pool, log) = (seeded(seed, workers(2)), Log::new());
        let (own, seen) = (pool.handle(), log.clone());
        let opener = move || {
            own.scope(|outer| {
                own.scope(|inner| {
                    inner.spawn(|| nap(secs(5)));
                    nap(SECOND);
                    for _ in 0..4 {
                        outer.spawn(|| seen.note(IS_WAITING.get()));
                    }
                    IS_WAITING.set(true);
                });
                IS_WAITING.set(false);
            });
        };
        pool.submit(opener).unwrap().join().unwrap();
        assert_eq!(log.take(), [false; 4], "seed {seed}");
    }
}

#[test]
fn a_joiner_runs_the_tasks_ahead_in_a_lane_of_one_and_none_behind() {
    let (pool, log) = (pool(workers(1)), Log::new());
    let (lane, seen) = (pool.lane(1), log.clone());
    let joiner = move || {
        let [_, _, third, _] = ["first", "second", "third", "behind"]
            .map(|name| lane.submit(seen.task(name)).unwrap());
        third.join().unwrap();
        seen.note("joined");
    };
    pool.execute(joiner).unwrap();
    pool.wait_idle();
    assert_eq!(log.take(), ["first", "second", "third", "joined", "behind"]);
}

#[test]
fn a_joiner_runs_its_task_as_soon_as_the_lane_has_a_permit() {
    let pool = pool(workers(2));
    let (lane, clock) = (pool.lane(1), pool.handle());
    stick(&pool, &lane, 1, SECOND);
    let joiner = pool.submit(move || lane.submit(move || clock.now()).unwrap().join().unwrap());
    stick(&pool, &pool, 1, HOUR);
    assert_eq!(joiner.unwrap().join().unwrap(), SECOND);
}

#[test]
fn a_joiner_helps_with_the_scope_of_the_task_that_it_waits_for() {
    let pool = pool(workers(2));
    let own = pool.handle();
    let opener = pool.submit(move || {
        nap(SECOND);
        own.scope(|scope| (0..10).for_each(|_| drop(scope.spawn(|| nap(SECOND)))));
    });
    pool.settle();
    let joiner = pool.submit(move || opener.unwrap().join().unwrap()).unwrap();
    joiner.join().unwrap();
    assert_eq!(pool.elapsed(), secs(6));
}

#[test]
fn a_worker_that_reads_its_batch_s_results_shares_the_work() {
    let took = [Batch::Map, Batch::MapUnordered, Batch::ScopeMap, Batch::InvokeAll].map(|batch| {
        let pool = pool(workers(2));
        let own = pool.handle();
        pool.submit(move || batch.run(&own, 20, |_| _ = nap(SECOND))).unwrap().join().unwrap();
        (batch, pool.elapsed())
    });
    assert!(took.iter().all(|&(_, took)| took <= secs(11)), "20 s of work took {took:?}");
}

#[test]
fn an_uneven_split_keeps_both_workers_busy() {
    fn split(pool: &Handle, leaves: u32) {
        if leaves == 1 {
            nap(SECOND);
            return;
        }
        pool.scope(|scope| {
            scope.spawn(|| split(pool, leaves / 2));
            split(pool, leaves / 2);
        });
    }
    let pool = pool(workers(2));
    let own = pool.handle();
    let root = move || {
        own.scope(|scope| {
            scope.spawn(|| split(&own, 64));
            // The other worker takes the large half meanwhile.
            nap(millis(1));
        });
    };
    pool.submit(root).unwrap().join().unwrap();
    assert!(pool.elapsed() <= secs(36), "64 s of work took {:?}", pool.elapsed());
}

#[test]
fn a_join_that_has_ended_does_not_count_towards_a_deadlock() {
    for seed in 0..30 {
        let pool = seeded(seed, workers(2));
        let (lane, shared) = (pool.lane(2), Log::new());
        let (own, sender) = (lane.clone(), shared.clone());
        let first = lane.submit(move || {
            nap(SECOND);
            let awaited = Arc::new(own.submit(|| ()).unwrap());
            sender.note(Arc::clone(&awaited));
            awaited.wait_timeout(Duration::MAX)
        });
        let own = lane.clone();
        let second = lane.submit(move || {
            nap(secs(2));
            shared.take()[0].cancel();
            own.submit(|| ()).unwrap().join()
        });
        assert!(second.unwrap().join().unwrap().is_ok(), "seed {seed}");
        assert!(first.unwrap().join().unwrap());
    }
}

#[test]
fn when_every_task_of_a_lane_joins_that_lane_only_the_last_is_told_of_a_deadlock() {
    let pool = pool(workers(3));
    let lane = pool.lane(2);
    let joiners = [1, 2].map(|delay| {
        let own = lane.clone();
        let joiner = move || {
            nap(secs(delay));
            own.submit(|| ()).unwrap().join().is_err_and(|error| error.is_deadlock())
        };
        lane.submit(joiner).unwrap()
    });
    assert_eq!(joiners.map(|joiner| joiner.join().unwrap()), [false, true]);
}

#[test]
fn the_end_of_a_key_s_task_wakes_only_its_own_joiner() {
    const KEYS: u64 = 30;
    let pool = pool(workers(2 * KEYS as usize));
    let keys = pool.keyed::<u64>();
    for key in 0..KEYS {
        let lane = keys.lane(key);
        stick(&pool, &lane, 1, secs(1 + key));
        pool.execute(move || lane.submit(|| ()).unwrap().join().unwrap()).unwrap();
        pool.settle();
    }
    let before = pool.parks();
    pool.wait_idle();
    assert!(pool.parks() - before <= 5 * KEYS, "{} sleeps", pool.parks() - before);
}

#[test]
fn the_only_worker_joins_the_tasks_of_thousands_of_keys_in_any_order() {
    let pool = pool(workers(1).queue(Queue::Unbounded));
    let keys = pool.lane(4).keyed::<u32>();
    let joiner = pool.submit(move || {
        let tasks = Vec::from_iter((0..5000).map(|key| keys.lane(key).submit(|| 1).unwrap()));
        tasks.into_iter().rev().map(|task| task.join().unwrap()).sum::<u32>()
    });
    assert_eq!(joiner.unwrap().join().unwrap(), 5000);
}

#[test]
fn tasks_that_each_open_a_large_scope_keep_every_worker_busy() {
    let (pool, gauge) = (pool(workers(8)), Gauge::default());
    let openers = [(); 7].map(|()| {
        let (own, task) = (pool.handle(), gauge.task(millis(1)));
        let opener = move || {
            own.scope(|scope| {
                for _ in (0..12_000).take_while(|_| !scope.is_cancelled()) {
                    scope.spawn(|| if own.now() < millis(30) { task() } else { scope.cancel() });
                }
            });
        };
        pool.submit(opener).unwrap()
    });
    pool.advance(millis(20));
    assert_eq!(gauge.now(), 8);
    assert!(openers.into_iter().all(|opener| opener.join().is_ok()));
}
