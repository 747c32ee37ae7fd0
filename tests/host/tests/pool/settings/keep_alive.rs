//! When idle workers retire.

use std::{
    sync::{Arc, OnceLock},
    thread,
};

use ebbpool::{
    Config, Queue, State,
    testing::{Hooks, OnDemand, Resident, Simulated, Spawner, TestPool, capacities},
};
use ebbpool_core::{PoolHandle, ThreadSpawner, WorkerId};
use ebbpool_host_tests::Fates;

use crate::support::clock::*;

/// A pool at its max size, whose workers have just become idle. The keep-alive is a minute.
fn idle_at_max(config: Config) -> TestPool {
    let pool = pool(config);
    load(&pool, pool.settings().max_size, ZERO);
    pool
}

#[test]
fn a_surplus_worker_retires_after_a_minute_and_a_core_worker_never() {
    let pool = idle_at_max(elastic(1, 2));
    assert_ebbs(&pool, MINUTE, (2, 1));
    pool.advance(1000 * HOUR);
    let stats = pool.stats();
    assert_eq!((stats.size, stats.largest, stats.completed), (1, 2, 2));
}

#[test]
fn a_keep_alive_of_zero_retires_the_surplus_at_once() {
    let pool = idle_at_max(elastic(1, 3).keep_alive(ZERO));
    assert_eq!((pool.stats().size, pool.stats().largest, pool.elapsed()), (1, 3, ZERO));
}

#[test]
fn keep_alive_counts_from_the_end_of_the_last_task() {
    let pool = idle_at_max(elastic(0, 1));
    pool.advance(secs(59));
    load(&pool, 1, HOUR);
    assert_ebbs(&pool, HOUR + MINUTE, (1, 0));
}

#[test]
fn each_worker_has_its_own_idle_clock() {
    let pool = pool(elastic(0, 3));
    for length in [secs(20), ZERO, secs(5)] {
        pool.execute_with(nap(length)).unwrap();
    }
    assert_ebbs(&pool, MINUTE, (3, 2));
    assert_ebbs(&pool, secs(5), (2, 1));
    assert_ebbs(&pool, secs(15), (1, 0));
}

#[test]
fn six_workers_that_expire_together_stop_at_the_core_size() {
    for core in 0..=6 {
        let (pool, census) = Census::of_pool(elastic(core, 6));
        load(&pool, 6, secs(1));
        assert_ebbs(&pool, secs(1) + MINUTE, (6, core));
        pool.advance(HOUR);
        assert_eq!((pool.stats().size, census.workers()), (core, [6, 6 - core]));
    }
}

#[test]
fn tasks_given_to_six_workers_at_their_last_moment_all_run() {
    for given in 0..=6 {
        let (pool, census) = Census::of_pool(elastic(0, 6));
        load(&pool, 6, ZERO);
        pool.advance(MINUTE - NANO);
        let fates = Fates::default();
        for _ in 0..given {
            pool.execute(fates.task()).unwrap();
        }
        pool.advance(NANO);
        assert_eq!((fates.ran(), pool.stats().size), (given, given));
        assert_eq!(census.workers(), [6, 6 - given]);
    }
}

#[test]
fn a_task_submitted_as_the_last_worker_retires_runs() {
    type Single = capacities!(workers: 1, queue: 1, closure_bytes: 16, stack_bytes: 0, results: 1);
    struct SlowToStop<K: Spawner>(Arc<OnceLock<PoolHandle<Simulated<Single, K>>>>);
    impl<K: Spawner> Hooks for SlowToStop<K> {
        fn on_worker_stop(&self) {
            spend(self.0.get().unwrap(), secs(2));
        }
    }
    fn check<K: Spawner>() {
        let handle = Arc::new(OnceLock::new());
        let pool = builder().hooks(SlowToStop::<K>(handle.clone())).build(ONE.core_size(0));
        let pool = pool.unwrap();
        handle.set(pool.handle()).unwrap();
        load(&pool, 1, ZERO);
        assert_ebbs(&pool, MINUTE, (1, 0));
        // The only slot is the one that is being left, so its thread goes back to work.
        assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
        assert_eq!((pool.elapsed(), pool.stats().size, pool.stats().largest), (secs(62), 1, 1));
        pool.shutdown();
        assert!(pool.await_termination(HOUR));
        assert_eq!(pool.elapsed(), secs(64), "termination waits for the stop hook");
    }
    check::<OnDemand>();
    check::<Resident>();
}

#[test]
fn with_core_timeout_the_pool_ebbs_to_nothing_and_regrows() {
    let (pool, census) = Census::of_pool(workers(10).allow_core_timeout(true));
    assert_eq!(pool.prestart(), 10);
    assert_ebbs(&pool, MINUTE, (10, 0));
    assert_eq!(pool.submit(|| 1).unwrap().join().unwrap(), 1);
    assert_ebbs(&pool, MINUTE, (1, 0));
    assert_eq!(census.workers(), [11, 11]);
}

#[test]
fn allowing_core_timeout_reaches_workers_that_are_already_idle() {
    let pool = idle_at_max(workers(2));
    pool.advance(HOUR);
    pool.allow_core_timeout(true).unwrap();
    assert_ebbs(&pool, MINUTE, (2, 0));
}

#[test]
fn allowing_core_timeout_restarts_the_idle_clocks() {
    let pool = idle_at_max(elastic(1, 2));
    pool.advance(secs(50));
    pool.allow_core_timeout(true).unwrap();
    assert_ebbs(&pool, MINUTE, (2, 0));
}

#[test]
fn forbidding_core_timeout_saves_the_core_and_restarts_no_clock() {
    let pool = idle_at_max(elastic(2, 3).allow_core_timeout(true));
    pool.advance(secs(50));
    pool.allow_core_timeout(false).unwrap();
    assert_ebbs(&pool, secs(10), (3, 2));
}

#[test]
fn lowering_core_lets_the_surplus_go_after_a_whole_keep_alive() {
    for (core, idle_for) in [(3, HOUR), (2, secs(50))] {
        let pool = idle_at_max(elastic(core, 3));
        pool.advance(idle_for);
        pool.set_core_size(1).unwrap();
        assert_ebbs(&pool, MINUTE, (3, 1));
    }
}

#[test]
fn raising_core_saves_workers_and_restarts_no_clock() {
    let pool = idle_at_max(elastic(1, 3));
    pool.advance(secs(50));
    pool.set_core_size(2).unwrap();
    assert_ebbs(&pool, secs(10), (3, 2));
}

#[test]
fn setting_what_is_already_set_restarts_no_clock() {
    for (core_may_go, left) in [(false, 1), (true, 0)] {
        let pool = idle_at_max(elastic(1, 2).allow_core_timeout(core_may_go));
        pool.advance(secs(50));
        pool.allow_core_timeout(core_may_go).unwrap();
        pool.set_sizes(1, 2).unwrap();
        pool.set_keep_alive(MINUTE).unwrap();
        assert_ebbs(&pool, secs(10), (2, left));
    }
}

#[test]
fn a_new_keep_alive_counts_from_when_each_worker_became_idle() {
    for (keep_alive, left) in [(secs(30), secs(10)), (secs(100), secs(80))] {
        let pool = idle_at_max(elastic(1, 2));
        pool.advance(secs(20));
        pool.set_keep_alive(keep_alive).unwrap();
        assert_ebbs(&pool, left, (2, 1));
    }
}

#[test]
fn a_keep_alive_that_has_already_passed_ends_the_surplus_at_once() {
    let pool = idle_at_max(elastic(1, 3));
    pool.advance(secs(20));
    pool.set_keep_alive(secs(20)).unwrap();
    pool.settle();
    assert_eq!(pool.stats().size, 1);
}

#[test]
fn lowering_max_ends_idle_workers_at_once_and_busy_ones_after_their_task() {
    let pool = idle_at_max(elastic(1, 4));
    load(&pool, 2, secs(5));
    pool.set_max_size(1).unwrap();
    assert_ebbs(&pool, secs(5), (2, 1));
}

#[test]
fn a_worker_above_max_leaves_though_tasks_are_queued() {
    let pool = pool(workers(2));
    load(&pool, 2, secs(5));
    pool.set_sizes(1, 1).unwrap();
    load(&pool, 3, secs(5));
    assert_ebbs(&pool, secs(5), (2, 1));
    pool.wait_idle();
    assert_eq!((pool.elapsed(), pool.stats().completed), (secs(20), 5));
}

#[test]
fn the_last_worker_stays_while_tasks_are_queued() {
    let (pool, census) = Census::of_pool(workers(1).core_size(0).keep_alive(NANO));
    load(&pool, 3, HOUR);
    assert_ebbs(&pool, 3 * HOUR + NANO, (1, 0));
    assert_eq!((pool.stats().completed, census.workers()), (3, [1, 1]));
}

#[test]
fn the_first_worker_may_be_the_one_that_retires() {
    let pool = pool(elastic(1, 2));
    pool.execute(|| ()).unwrap();
    load(&pool, 1, secs(1));
    assert_ebbs(&pool, MINUTE, (2, 1));
    let name = pool.submit(|| thread::current().name().map(String::from)).unwrap();
    assert_eq!(name.join().unwrap().unwrap(), "test-2");
}

#[test]
fn a_trickle_of_tasks_keeps_one_worker_and_lets_the_rest_go() {
    let pool = idle_at_max(elastic(0, 4));
    for _ in 0..59 {
        pool.advance(secs(1));
        load(&pool, 1, ZERO);
    }
    assert_ebbs(&pool, secs(1), (4, 1));
}

#[test]
fn the_size_follows_a_run_of_changes_and_every_task_completes() {
    let pool = pool(elastic(3, 9).queue(Queue::Bounded(9)).keep_alive(HOUR));
    load(&pool, 18, secs(1));
    assert_eq!(pool.stats().size, 9);
    pool.set_max_size(12).unwrap();
    load(&pool, 3, secs(1));
    pool.set_max_size(6).unwrap();
    assert_ebbs(&pool, secs(1), (12, 6));
    pool.wait_idle();
    pool.set_keep_alive(secs(10)).unwrap();
    assert_ebbs(&pool, secs(9), (6, 3));
    pool.allow_core_timeout(true).unwrap();
    assert_ebbs(&pool, secs(10), (3, 0));
    assert_eq!((pool.stats().completed, pool.stats().largest), (21, 12));
}

#[test]
fn shutdown_does_not_wait_for_the_keep_alive() {
    let pool = idle_at_max(elastic(1, 3));
    pool.shutdown();
    pool.settle();
    assert_eq!((pool.state(), pool.elapsed()), (State::Terminated, ZERO));
}

#[test]
fn an_idle_worker_sleeps_once() {
    let pool = idle_at_max(elastic(2, 3));
    assert_eq!(pool.parks(), 3);
    pool.advance(MINUTE - NANO);
    assert_eq!(pool.parks(), 3);
    // Two wake to find that they are the core, and then sleep for good.
    pool.advance(1000 * HOUR);
    assert_eq!(pool.parks(), 5);
}

#[test]
fn a_new_worker_takes_the_slot_of_one_that_has_retired() {
    let pool = pool(elastic(0, 1));
    for _ in 0..3 {
        let own = pool.handle();
        let worker = pool
            .submit(move || ebbpool_core::Pool::platform_of(&own).current_worker())
            .unwrap()
            .join()
            .unwrap();
        assert_eq!(worker, Some(WorkerId::new(0)));
        assert_ebbs(&pool, MINUTE, (1, 0));
    }
}
