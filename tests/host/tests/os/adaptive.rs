//! The adaptive pool on real threads. Its decisions are tested apart, in `backend-std/src/adaptive`.

use std::{
    collections::VecDeque,
    sync::{Arc, Barrier},
    thread,
    time::Duration,
};

use ebbpool::{Builder, Config, Policy, Queue, ThreadPool};
use ebbpool_host_tests::{
    Gate, eventually,
    isolation::{in_child, without_hanging},
    process_status,
};

fn between(core: usize, max: usize) -> Builder {
    ThreadPool::builder().adaptive(true).core_size(core).max_size(max)
}

fn sizes(pool: &ThreadPool) -> (usize, usize) {
    (pool.settings().core_size, pool.settings().max_size)
}

fn processors() -> usize {
    thread::available_parallelism().unwrap().get()
}

fn wait_a_little() {
    thread::sleep(Duration::from_millis(5));
}

/// Submits `tasks` that block, and returns once `running` of them have a worker.
fn block(pool: &ThreadPool, tasks: usize, running: usize) -> Gate {
    let gate = Gate::default();
    (0..tasks).for_each(|_| _ = pool.execute(gate.task()).unwrap());
    gate.await_arrivals(running);
    gate
}

#[test]
fn its_sizes_default_to_the_processors_and_512() {
    assert_eq!(sizes(&ThreadPool::adaptive()), (processors(), 512));
    let adaptive = || ThreadPool::builder().adaptive(true);
    assert_eq!(sizes(&adaptive().core_size(1).build().unwrap()), (1, 512));
    assert_eq!(sizes(&adaptive().max_size(1).build().unwrap()), (1, 1));
    assert_eq!(sizes(&adaptive().max_size(9999).build().unwrap()), (processors(), 9999));
    assert_eq!(sizes(&adaptive().adaptive(false).build().unwrap()), (processors(), processors()));
}

#[test]
fn it_grows_for_tasks_that_wait() {
    let pool = between(1, 64).build().unwrap();
    eventually(|| {
        pool.execute(wait_a_little).unwrap();
        pool.stats().size >= 32
    });
    pool.shutdown_now();
}

#[test]
fn it_grows_for_a_map_and_for_a_scope() {
    let pool = between(1, 64).build().unwrap();
    let mut results = pool.map(0.., |_| wait_a_little());
    eventually(|| results.next().is_some() && pool.stats().size >= 16);

    let (pool, all) = (between(1, 64).build().unwrap(), Barrier::new(8));
    without_hanging(move || {
        pool.scope(|scope| (0..8).for_each(|_| _ = scope.spawn(|| _ = all.wait())));
    });
}

#[test]
fn it_shrinks_while_busy_when_fewer_workers_would_do() {
    let pool = between(1, 64).build().unwrap();
    let gate = block(&pool, 16, 16);
    // Each task is submitted before the one ahead of it ends, so the pool is never idle.
    let (lane, mut tasks) = (pool.lane(1), VecDeque::new());
    tasks.extend((0..100).map(|_| lane.submit(wait_a_little).unwrap()));
    gate.open();
    eventually(|| {
        tasks.push_back(lane.submit(wait_a_little).unwrap());
        tasks.pop_front().unwrap().join().unwrap();
        pool.stats().size <= 4
    });
    pool.shutdown_now();
}

#[test]
fn stuck_workers_get_help_whatever_the_queue() {
    for queue in [Queue::Unbounded, Queue::Bounded(1), Queue::Priority(4), Queue::HandOff] {
        let pool = between(1, 64).queue(queue).policy(Policy::Block).build().unwrap();
        without_hanging(move || block(&pool, 8, 8).open());
    }
}

#[test]
fn stuck_workers_get_help_while_the_pool_is_dropped() {
    let (pool, all) = (between(1, 64).build().unwrap(), Arc::new(Barrier::new(8)));
    for all in vec![all; 8] {
        pool.execute(move || _ = all.wait()).unwrap();
    }
    without_hanging(move || drop(pool));
}

#[test]
fn idle_it_keeps_only_its_core_threads_and_can_grow_again() {
    let child = in_child(|| {
        let before = process_status("Threads");
        let pool = between(2, 64).build().unwrap();
        for _ in 0..2 {
            block(&pool, 8, 8).open();
            eventually(|| pool.stats().size == 2);
            eventually(|| process_status("Threads") == before.map(|threads| threads + 2));
        }
    });
    assert!(child.as_ref().is_none_or(|child| child.status.success()), "{child:?}");
}

#[test]
fn a_reload_sets_the_bounds_and_the_pool_stays_adaptive() {
    let pool = between(1, 3).build().unwrap();
    let gate = block(&pool, 8, 3);
    assert_eq!((sizes(&pool), pool.stats().largest), ((1, 3), 3));

    pool.reconfigure(Config::new().core_size(2).max_size(6)).unwrap();
    gate.await_arrivals(6);
    assert_eq!((sizes(&pool), pool.stats().largest), ((2, 6), 6));

    pool.reconfigure(Config::new()).unwrap();
    gate.await_arrivals(8);
    assert_eq!(sizes(&pool), (processors(), 512));
    gate.open();
}

#[test]
fn a_lower_max_size_holds_against_the_tuner() {
    let pool = between(1, 64).build().unwrap();
    let (first, second) = (block(&pool, 8, 8), Gate::default());
    pool.set_max_size(2).unwrap();
    (0..8).for_each(|_| _ = pool.execute(second.task()).unwrap());
    first.open();
    second.await_arrivals(2);
    eventually(|| (pool.stats().size, pool.stats().queued) == (2, 6));
    second.open();
}
