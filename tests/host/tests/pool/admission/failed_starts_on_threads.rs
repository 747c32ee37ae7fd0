//! Threads that cannot be started.

use std::{
    io,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
};

use ebbpool::{Builder, Policy, Queue, RejectReason, State, ThreadPool};
use ebbpool_host_tests::{Fates, Gate, occupy};

use crate::support::threads::*;

/// A pool whose nth start, counted from 0, succeeds if `may_start` says so.
fn starting(
    builder: Builder,
    may_start: impl Fn(usize) -> bool + Send + Sync + 'static,
) -> ThreadPool {
    let calls = AtomicUsize::new(0);
    let builder = builder.thread_factory(move |thread, work| {
        if may_start(calls.fetch_add(1, SeqCst)) {
            thread.spawn(work)
        } else {
            Err(io::Error::other("no more threads"))
        }
    });
    builder.build().unwrap()
}

/// A pool whose first start has begun, and will end as `succeeds` says once the gate opens.
fn mid_start(
    builder: Builder,
    succeeds: bool,
) -> (ThreadPool, Gate, Blocked<Option<RejectReason>>) {
    let gate = Gate::default();
    let factory = gate.clone();
    let pool = starting(builder, move |call| {
        call > 0 || {
            factory.pass();
            succeeds
        }
    });
    let first = blocked_on(&pool, |pool| pool.execute(|| ()).err().map(|error| error.reason()));
    gate.await_arrivals(1);
    (pool, gate, first)
}

#[test]
fn the_factory_gets_a_named_builder_and_may_wrap_the_work() {
    let log = Log::new();
    let wrapper = log.clone();
    let builder = Builder::single().name("made").thread_factory(move |thread, work| {
        let log = wrapper.clone();
        thread.spawn(move || {
            log.push(thread_name());
            work();
            log.push("after".into());
        })
    });
    builder.build().unwrap().execute(log.task("task".into())).unwrap();
    assert_eq!(log.take(), ["made-1", "task", "after"]);
}

#[test]
fn with_no_live_worker_the_closure_comes_back_whatever_the_policy() {
    use Policy::*;
    for policy in [Abort, CallerRuns, Discard, DiscardOldest, Block] {
        for core in [0, 1] {
            let pool = starting(sized(core, 1, Queue::Bounded(4)).policy(policy), |_| false);
            let refused = pool.submit(|| 7).unwrap_err();
            assert_eq!((refused.reason(), refused.into_task()()), (RejectReason::SpawnFailed, 7));
            assert_eq!(refusal(pool.schedule(HOUR, || ())), RejectReason::SpawnFailed);
            assert_eq!(
                (load(&pool), pool.stats().largest, counts(&pool)),
                ((0, 0, 0), 0, (0, 2, 0))
            );
            pool.shutdown();
            assert_eq!(pool.state(), State::Terminated);
        }
    }
}

#[test]
fn a_closure_that_came_back_from_a_panicking_factory_never_runs() {
    let pool = starting(sized(0, 1, Queue::Unbounded), |call| call > 0 || fail("factory"));
    let fates = Fates::default();
    assert_eq!(refusal(pool.execute(fates.task())), RejectReason::SpawnFailed);
    pool.submit(|| ()).unwrap().join().unwrap();
    drop(pool);
    assert_eq!((fates.ran(), fates.dropped()), (0, 1));
}

#[test]
fn one_live_worker_runs_all_that_is_queued() {
    let (pool, fates) = (starting(Builder::fixed(4), |call| call == 0), Fates::default());
    let busy = occupy(&pool, 1);
    for _ in 0..5 {
        pool.execute(fates.task()).unwrap();
    }
    assert_eq!(load(&pool), (1, 1, 5));
    drop(busy);
    pool.wait_idle();
    assert_eq!((fates.ran(), counts(&pool)), (5, (6, 0, 0)));
}

#[test]
fn an_idle_worker_takes_the_task_whose_own_could_not_start() {
    let pool = starting(sized(2, 2, Queue::HandOff), |call| call == 0);
    for _ in 0..2 {
        assert_eq!(pool.submit(thread_name).unwrap().join().unwrap(), "ebbpool-1");
    }
}

#[test]
fn failing_to_grow_past_a_full_queue_bypasses_the_policy() {
    let builder = sized(1, 2, Queue::Bounded(1)).policy(Policy::Discard);
    let pool = starting(builder, |call| call == 0);
    let _full = saturate(&pool);
    assert_eq!(refusal(pool.execute(|| ())), RejectReason::SpawnFailed);
}

#[test]
fn a_flaky_factory_leaks_no_worker_count() {
    let flaky = |call| call < 4 || (call % 2 == 1 && fail("factory"));
    let (pool, fates) = (starting(Builder::fixed(10), flaky), Fates::default());
    assert_eq!(pool.prestart(), 4);
    for _ in 0..20 {
        pool.execute(fates.task()).unwrap();
    }
    pool.shutdown();
    assert_terminates(&pool);
    assert_eq!((fates.ran(), pool.stats().largest, pool.stats().size), (20, 4, 0));
}

#[test]
fn a_stack_that_cannot_be_had_is_a_failed_start() {
    let pool = Builder::single().stack_size(usize::MAX / 8 * 7).build().unwrap();
    assert_eq!(refusal(pool.execute(|| ())), RejectReason::SpawnFailed);
}

#[test]
fn no_task_rests_on_a_start_that_may_still_fail() {
    for succeeds in [true, false] {
        let (pool, gate, first) = mid_start(Builder::single(), succeeds);
        let second = blocked_on(&pool, |pool| pool.try_submit(|| 2).unwrap().join().unwrap());
        assert_eq!(load(&pool), (0, 0, 0));
        gate.open();
        assert_eq!(first.finish(), (!succeeds).then_some(RejectReason::SpawnFailed));
        assert_eq!(second.finish(), 2);
    }
}

#[test]
fn a_shutdown_during_a_start_refuses_the_task_and_waits_for_the_outcome() {
    for succeeds in [true, false] {
        let (pool, gate, first) = mid_start(Builder::single(), succeeds);
        pool.shutdown();
        assert_eq!(pool.state(), State::Shutdown);
        gate.open();
        assert_eq!(first.finish(), Some(RejectReason::ShutDown));
        assert_terminates(&pool);
    }
}

#[test]
fn the_last_live_worker_stays_above_max_while_another_start_may_fail() {
    let (pool, gate, first) = mid_start(Builder::fixed(2), false);
    let busy = occupy(&pool, 1);
    let queued = pool.submit(|| 1).unwrap();
    pool.set_sizes(1, 1).unwrap();
    drop(busy);
    assert_eq!(queued.join().unwrap(), 1);
    gate.open();
    assert_eq!(first.finish(), None);
}
