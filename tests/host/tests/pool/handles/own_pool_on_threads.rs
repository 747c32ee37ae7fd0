//! Tasks that use their own pool.

use std::time::Duration;

use ebbpool::{Admission, Builder, Policy, PoolHandle, Queue, RejectReason, ThreadPool};
use ebbpool_host_tests::{Fates, Gate, eventually, occupy};

use crate::support::threads::*;

#[test]
fn a_worker_runs_the_queued_task_that_it_joins_out_of_order_with_hooks_and_counters() {
    let log = Log::new();
    let pool = Builder::single().before_task(log.task("hook")).build().unwrap();
    let (earlier, later) = (log.task("earlier"), log.task("later"));
    let seen = on_worker(&pool, |pool| {
        pool.execute(earlier).unwrap();
        pool.submit(later).unwrap().join().unwrap();
        (load(pool), counts(pool))
    });
    pool.wait_idle();
    assert_eq!(seen, ((1, 1, 1), (1, 0, 0)));
    assert_eq!(log.take(), ["hook", "hook", "later", "hook", "earlier"]);
}

#[test]
fn recursive_joins_finish_on_any_number_of_workers() {
    fn fibonacci(pool: &PoolHandle, n: u32) -> u32 {
        if n < 2 {
            return n;
        }
        let own = pool.handle();
        let other = pool.submit(move || fibonacci(&own, n - 1)).unwrap();
        fibonacci(pool, n - 2) + other.join().unwrap()
    }
    for workers in [1, 2, 4] {
        assert_eq!(on_worker(&ThreadPool::fixed(workers), |pool| fibonacci(pool, 12)), 144);
    }
}

#[test]
fn the_panic_of_a_task_run_in_place_goes_to_its_handle() {
    let pool = ThreadPool::single();
    let said =
        on_worker(&pool, |pool| failure(pool.submit(|| fail::<()>("inner")).unwrap().join()));
    assert_eq!((said, counts(&pool)), ("inner".into(), (2, 0, 1)));
}

#[test]
fn a_task_run_in_place_has_its_own_interrupt_and_shares_the_pool_s() {
    let (pool, gate) = (ThreadPool::single(), Gate::default());
    let (own, pass) = (pool.handle(), gate.task());
    let outer = pool.submit(move || {
        pass();
        let stopper = own.handle();
        let inner = own.submit_with(move |context| {
            let before = context.is_interrupted();
            stopper.shutdown_now();
            (before, context.is_interrupted())
        });
        inner.unwrap().join().unwrap()
    });
    let outer = outer.unwrap();
    gate.await_arrivals(1);
    outer.cancel();
    gate.open();
    assert_eq!(outer.join().unwrap(), (false, true));
}

#[test]
fn a_worker_of_another_pool_does_not_run_the_task_that_it_joins() {
    let (pool, other) = (Builder::single().name("home").build().unwrap(), ThreadPool::single());
    let busy = occupy(&pool, 1);
    let task = pool.submit(thread_name).unwrap();
    let joiner = other.submit(|| task.join().unwrap()).unwrap();
    assert!(!joiner.wait_timeout(MOMENT));
    drop(busy);
    assert_eq!(joiner.join().unwrap(), "home-1");
}

#[test]
fn a_worker_waits_for_a_task_that_another_worker_has_been_handed() {
    let pool = ThreadPool::fixed(2);
    let name = on_worker(&pool, |pool| pool.submit(thread_name).unwrap().join().unwrap());
    assert_eq!(name, "ebbpool-2");
}

#[test]
fn a_worker_whose_submission_would_block_goes_over_the_bound() {
    for policy in [Policy::Block, Policy::BlockFor(HOUR)] {
        let (pool, fates) =
            (sized(1, 1, Queue::HandOff).policy(policy).build().unwrap(), Fates::default());
        let counted = fates.clone();
        on_worker(&pool, move |pool| {
            for _ in 0..40 {
                assert_eq!(pool.execute(counted.task()).unwrap(), Admission::Accepted);
            }
            assert_eq!((counted.ran(), load(pool)), (0, (1, 1, 40)));
            assert_eq!(refusal(pool.try_execute(|| ())), RejectReason::Saturated);
        });
        pool.wait_idle();
        assert_eq!((fates.ran(), counts(&pool)), (40, (41, 1, 0)));
    }
}

#[test]
fn caller_runs_nests_to_a_fixed_depth_and_then_refuses() {
    fn descend(pool: &PoolHandle, depth: usize) -> (usize, RejectReason) {
        let own = pool.handle();
        match pool.submit(move || descend(&own, depth + 1)) {
            Ok(deeper) => deeper.join().unwrap(),
            Err(refused) => (depth, refused.reason()),
        }
    }
    let pool = sized(1, 1, Queue::HandOff).policy(Policy::CallerRuns).build().unwrap();
    for _ in 0..2 {
        assert_eq!(on_worker(&pool, |pool| descend(pool, 0)), (32, RejectReason::Saturated));
    }
}

#[test]
fn a_stop_interrupts_a_task_that_a_worker_runs_as_its_caller() {
    let pool = sized(1, 1, Queue::HandOff).policy(Policy::CallerRuns).build().unwrap();
    let is_interrupted = on_worker(&pool, |pool| {
        let own = pool.handle();
        let stop = pool.submit_with(move |context| (own.shutdown_now(), context.is_interrupted()));
        stop.unwrap().join().unwrap().1
    });
    assert!(is_interrupted);
}

#[test]
fn a_worker_cannot_wait_for_its_own_pool() {
    let pool = ThreadPool::single();
    assert_eq!(
        on_worker(&pool, |pool| panic_of(|| pool.wait_idle())),
        "wait_idle on a worker of the same pool would wait for itself: use a scope, or join handles"
    );
    assert!(!on_worker(&pool, |pool| {
        pool.shutdown();
        pool.await_termination(Duration::MAX)
    }));
}

#[test]
fn a_worker_can_wait_for_another_pool() {
    let (pool, other) = (ThreadPool::single(), ThreadPool::single());
    let (busy, watched) = (occupy(&other, 1), other.handle());
    let waiter = pool.submit(move || {
        watched.shutdown();
        watched.wait_idle();
        watched.await_termination(Duration::MAX)
    });
    eventually(|| other.state() == ebbpool::State::Shutdown);
    drop(busy);
    assert!(waiter.unwrap().join().unwrap());
}
