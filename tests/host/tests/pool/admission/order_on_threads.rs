//! Where a new task goes.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use ebbpool::{Admission, Policy, Queue, RejectReason, ThreadPool};
use ebbpool_host_tests::{Fates, Gate, occupy};

use crate::support::threads::*;

#[test]
fn below_core_a_task_starts_a_worker_though_others_are_idle() {
    let pool = ThreadPool::fixed(3);
    for size in [1, 2, 3, 3] {
        pool.submit(|| ()).unwrap().join().unwrap();
        assert_eq!(load(&pool), (size, 0, 0));
    }
}

/// The size and queue length after each task that fits, for core 2, max 4 and capacity 2.
fn steps_until_full(grow_first: bool) -> Vec<(usize, usize)> {
    let pool = sized(2, 4, Queue::Bounded(2)).grow_first(grow_first).build().unwrap();
    let (gate, mut steps) = (Gate::default(), Vec::new());
    while let Ok(admission) = pool.execute(gate.task()) {
        let (size, active, queued) = load(&pool);
        assert_eq!((admission, active), (Admission::Accepted, size));
        steps.push((size, queued));
    }
    gate.open();
    pool.wait_idle();
    assert_eq!((pool.stats().largest, counts(&pool)), (4, (6, 1, 0)));
    steps
}

#[test]
fn the_core_fills_then_the_queue_then_the_max() {
    assert_eq!(steps_until_full(false), [(1, 0), (2, 0), (2, 1), (2, 2), (3, 2), (4, 2)]);
}

#[test]
fn with_grow_first_the_max_fills_before_the_queue() {
    assert_eq!(steps_until_full(true), [(1, 0), (2, 0), (3, 0), (4, 0), (4, 1), (4, 2)]);
}

#[test]
fn grow_first_prefers_an_idle_worker_also_below_the_core_size() {
    let pool = sized(2, 8, Queue::Unbounded).grow_first(true).build().unwrap();
    for size in [1; 4] {
        pool.submit(|| ()).unwrap().join().unwrap();
        assert_eq!(pool.stats().size, size);
    }
}

#[test]
fn the_task_that_grows_the_pool_overtakes_the_queue() {
    let (pool, log) = (pool(1, 2, Queue::Bounded(1)), Log::new());
    let _busy = occupy(&pool, 1);
    let queued = pool.submit(log.task("queued")).unwrap();
    pool.execute(log.task("overflow")).unwrap();
    queued.join().unwrap();
    assert_eq!(log.take(), ["overflow", "queued"]);
}

#[test]
fn with_core_zero_queued_tasks_start_exactly_one_worker() {
    let pool = pool(0, 4, Queue::Bounded(4));
    let _busy = occupy(&pool, 1);
    pool.execute(|| ()).unwrap();
    assert_eq!(load(&pool), (1, 1, 1));
}

#[test]
fn a_hand_off_queue_holds_nothing() {
    let pool = pool(1, 2, Queue::HandOff);
    let _busy = occupy(&pool, 2);
    assert_eq!(refusal(pool.execute(|| ())), RejectReason::Saturated);
    assert_eq!((load(&pool), pool.stats().queue_capacity), ((2, 2, 0), Some(0)));
}

#[test]
fn a_hand_off_pool_at_max_takes_every_task_that_follows_a_join() {
    let pool = pool(1, 1, Queue::HandOff);
    for n in 0..300 {
        assert_eq!(pool.submit(move || n).unwrap().join().unwrap(), n);
    }
}

#[test]
fn a_hand_off_pool_takes_tasks_right_after_prestart() {
    for _ in 0..10 {
        let pool = pool(2, 2, Queue::HandOff);
        assert_eq!(pool.prestart(), 2);
        drop(occupy(&pool, 2));
    }
}

#[test]
fn the_worker_that_became_idle_last_gets_the_next_task() {
    let pool = ThreadPool::fixed(3);
    let gates = [(); 3].map(|()| Gate::default());
    let mut tasks = gates.each_ref().map(|gate| pool.submit(gate.task()).ok());
    for index in [2, 0, 1] {
        gates[index].open();
        tasks[index].take().unwrap().join().unwrap();
    }
    let mut busy = Vec::new();
    for expected in ["ebbpool-2", "ebbpool-1", "ebbpool-3"] {
        for _ in 0..3 {
            assert_eq!(pool.submit(thread_name).unwrap().join().unwrap(), expected);
        }
        busy.push(occupy(&pool, 1));
    }
}

#[test]
fn one_worker_runs_tasks_in_the_order_given() {
    for queue in [Queue::Bounded(100), Queue::Unbounded, Queue::Priority(100)] {
        let (pool, log) = (pool(1, 1, queue), Log::new());
        let busy = occupy(&pool, 1);
        for n in 0..100 {
            pool.execute(log.task(n)).unwrap();
        }
        assert_eq!(load(&pool), (1, 1, 100));
        drop(busy);
        pool.wait_idle();
        assert_eq!(log.take(), Vec::from_iter(0..100));
    }
}

#[test]
fn under_contention_each_task_has_exactly_one_fate() {
    use Policy::*;
    for policy in [Abort, CallerRuns, Discard, DiscardOldest, Block] {
        let pool = sized(1, 3, Queue::Bounded(4)).policy(policy).build().unwrap();
        let (fates, log) = (Fates::default(), Log::new());
        thread::scope(|threads| {
            for _ in 0..3 {
                threads.spawn(|| (0..300).for_each(|_| log.push(pool.execute(fates.task()).ok())));
            }
        });
        pool.wait_idle();
        let admissions = log.take();
        let count = |kind| admissions.iter().filter(|&&admission| admission == kind).count();
        let on_workers = count(Some(Admission::Accepted));
        let ran = on_workers + count(Some(Admission::RanOnCaller));
        assert_eq!((fates.ran(), fates.dropped()), (ran, 900 - ran), "{policy:?}");
        assert_eq!(counts(&pool), (on_workers as u64, 900 - ran as u64, 0), "{policy:?}");
    }
}

#[test]
fn writes_reach_the_task_and_come_back_to_its_joiner() {
    let (pool, cell) = (ThreadPool::fixed(2), Arc::new(AtomicUsize::new(0)));
    for n in 0..100 {
        cell.store(n, Relaxed);
        let shared = Arc::clone(&cell);
        assert_eq!(pool.submit(move || shared.swap(!n, Relaxed)).unwrap().join().unwrap(), n);
        assert_eq!(cell.load(Relaxed), !n);
    }
}

#[test]
fn a_task_gets_its_value_or_the_caller_gets_it_back() {
    let (pool, log) = (tiny(Policy::Block), Log::new());
    let busy = occupy(&pool, 1);
    let serve = |log: Log<_>| move |socket| log.push(socket);
    assert_eq!(pool.try_execute_on("first", serve(log.clone())).unwrap(), Admission::Accepted);
    let refused = pool.try_execute_on("second", serve(log.clone())).unwrap_err();
    assert_eq!((refused.reason(), refused.into_value()), (RejectReason::Saturated, "second"));
    drop(busy);
    pool.wait_idle();
    assert_eq!(log.take(), ["first"]);
}

#[test]
fn a_closure_of_any_size_runs_or_comes_back_intact() {
    fn check<const WORDS: usize>() {
        let (pool, log) = (ThreadPool::single(), Log::new());
        let words: [usize; WORDS] = std::array::from_fn(|index| index + 1);
        let task = |log: Log<_>| move || log.push(words);
        pool.execute(task(log.clone())).unwrap();
        pool.submit(task(log.clone())).unwrap().join().unwrap();
        pool.shutdown();
        pool.execute(task(log.clone())).unwrap_err().into_task()();
        pool.submit(task(log.clone())).unwrap_err().into_task()();
        assert_eq!(log.take(), [words; 4]);
    }
    check::<0>();
    check::<4>();
    check::<5>();
    check::<500>();
}
