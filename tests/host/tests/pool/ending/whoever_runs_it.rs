//! A task keeps its lane, order, deadline and interrupts to the end, whoever runs it.

use std::{sync::Arc, time::Duration};

use ebbpool::{Admission, Cancel, Policy, RejectReason, State, testing::TestPool};

use crate::support::pairs::*;

/// Has another thread call `shutdown_now` after `delay`.
fn stop_after(pool: &TestPool, delay: Duration) -> TestPool {
    let (other, handle) = (beside(pool, workers(1)), pool.handle());
    other.schedule(delay, move || drop(handle.shutdown_now())).unwrap();
    other
}

#[test]
fn batches_keep_their_lane_s_limit_while_the_pool_ends() {
    for (batch, end) in batches_and_ends() {
        let pool = pool(workers(4));
        let (lane, gauge) = (pool.lane(1), Gauge::default());
        let openers = [(); 8].map(|()| {
            let (lane, task) = (lane.clone(), gauge.task(SECOND));
            pool.submit(move || batch.run(&lane, 4, move |_| task())).unwrap()
        });
        pool.settle();
        end.end(pool);
        let results = openers.map(|opener| opener.join().unwrap());
        assert_eq!((gauge.peak(), results), (1, [4; 8]), "{batch:?}, {end:?}");
    }
}

#[test]
fn scopes_keep_their_lane_s_limit_after_shutdown_now() {
    let pool = pool(workers(4));
    let (lane, gauge) = (pool.lane(1), Gauge::default());
    for _ in 0..4 {
        let (lane, gauge) = (lane.clone(), gauge.clone());
        let opener = move || {
            Batch::Scope.run(&lane.clone(), 3, move |_| {
                let _running = gauge.enter();
                spend(&lane, SECOND);
            });
        };
        pool.execute(opener).unwrap();
    }
    pool.settle();
    drop(pool.shutdown_now());
    assert!(pool.await_termination(HOUR));
    assert_eq!((gauge.peak(), pool.elapsed()), (1, secs(12)));
}

#[test]
fn a_scope_that_a_thread_opens_after_a_shutdown_waits_for_its_lane() {
    let pool = pool(workers(2));
    let lane = pool.lane(1);
    stick(&pool, &lane, 2, SECOND);
    pool.shutdown();
    let started = lane.scope(|scope| scope.spawn(|| lane.now()).join().unwrap());
    assert_eq!(started, secs(2));
}

#[test]
fn batches_keep_their_lane_s_order_while_the_pool_ends() {
    for (batch, end) in batches_and_ends() {
        let (pool, log) = (pool(workers(3)), Log::new());
        let (lane, seen) = (pool.lane(1), log.clone());
        let task = move |number| {
            seen.note(number);
            nap(SECOND);
        };
        pool.submit(move || batch.run(&lane, 20, task)).unwrap();
        pool.advance(secs(5));
        end.end(pool);
        assert_eq!(log.take(), Vec::from_iter(0..20), "{batch:?}, {end:?}");
    }
}

#[test]
fn a_scope_keeps_its_lane_s_order_after_shutdown_now() {
    let (pool, log) = (pool(workers(3)), Log::new());
    let (_stopper, seen) = (stop_after(&pool, millis(2500)), log.clone());
    Batch::Scope.run(&pool.lane(1), 10, move |number| {
        seen.note(number);
        nap(SECOND);
    });
    assert_eq!(log.take(), Vec::from_iter(0..10));
}

#[test]
fn shutdown_now_interrupts_a_scoped_task_that_runs_on_the_scope_s_owner() {
    let pool = pool(workers(2));
    let _stopper = stop_after(&pool, SECOND);
    let slept = pool.scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| nap(HOUR))).map(|task| task.join().unwrap())
    });
    assert_eq!((slept, pool.elapsed()), ([false; 3], SECOND));
    assert!(pool.await_termination(NANO));
    let stats = pool.stats();
    assert_eq!((stats.accepted, stats.completed, stats.cancelled), (3, 2, 1));
}

#[test]
fn shutdown_now_interrupts_all_that_a_running_task_has_opened() {
    for batch in Batch::ALL {
        let pool = pool(workers(2));
        let own = pool.handle();
        pool.submit(move || batch.run(&own, 10, |_| _ = nap(HOUR))).unwrap();
        pool.settle();
        drop(pool.shutdown_now());
        pool.settle();
        assert_eq!(pool.state(), State::Terminated, "{batch:?}");
    }
}

#[test]
fn a_scope_that_is_opened_after_shutdown_now_is_interrupted() {
    let pool = pool(workers(2));
    drop(pool.shutdown_now());
    let slept = pool.scope(|scope| scope.spawn_with(|context| context.sleep(HOUR)).join());
    assert!(slept.unwrap().is_err());
}

#[test]
fn every_kind_of_map_stops_at_shutdown_now() {
    for batch in [Batch::Map, Batch::MapUnordered, Batch::ScopeMap] {
        let (pool, log) = (pool(workers(2)), Log::new());
        let (_stopper, seen) = (stop_after(&pool, millis(1500)), log.clone());
        batch.run(&pool, 1000, move |number| {
            seen.note(number);
            nap(SECOND);
        });
        assert!(log.len() <= 8, "{batch:?} ran {} items", log.len());
    }
}

#[test]
fn the_pool_has_not_terminated_while_a_scope_s_owner_runs_one_of_its_tasks() {
    let pool = pool(workers(2));
    let (_stopper, other) = (stop_after(&pool, SECOND), beside(&pool, workers(1)));
    let handle = pool.handle();
    let report = other.schedule(secs(2), move || handle.shutdown_timeout(SECOND).terminated);
    let own = pool.handle();
    pool.scope(|scope| {
        scope.spawn(|| nap(HOUR));
        scope.spawn(|| nap(HOUR));
        spend(&own, millis(1));
        scope.spawn(|| spend(&own, secs(10)));
    });
    assert!(!report.unwrap().join().unwrap());
    assert!(pool.await_termination(NANO));
}

#[test]
fn a_graceful_end_finishes_a_running_task_s_batch_on_all_the_workers() {
    for (batch, end) in batches_and_ends() {
        let pool = pool(workers(4));
        let (own, clock) = (pool.handle(), pool.handle());
        let opener = pool.submit(move || batch.run(&own, 60, |_| assert!(nap(SECOND)))).unwrap();
        pool.advance(SECOND);
        end.end(pool);
        assert_eq!(opener.join().unwrap(), 60, "{batch:?}, {end:?}");
        assert!(clock.now() <= secs(30), "{batch:?}, {end:?} took {:?}", clock.now());
    }
}

#[test]
fn a_graceful_end_finishes_batches_that_are_opened_after_it_began() {
    for (batch, end) in batches_and_ends() {
        let pool = pool(workers(2));
        let own = pool.handle();
        stick(&pool, &pool, 2, SECOND);
        let opener = pool.submit(move || {
            let inner = own.clone();
            batch.run(&own, 3, move |_| {
                assert_eq!(batch.run(&inner, 3, |_| assert!(nap(SECOND))), 3)
            })
        });
        end.end(pool);
        assert_eq!(opener.unwrap().join().unwrap(), 3, "{batch:?}, {end:?}");
    }
}

#[test]
fn a_running_task_may_invoke_any_after_a_shutdown_but_not_submit() {
    let pool = pool(workers(2));
    let own = pool.handle();
    let task = pool.submit(move || {
        nap(SECOND);
        (own.invoke_any([|| 7]).ok(), own.execute(|| ()).map_err(|refused| refused.reason()))
    });
    pool.shutdown();
    assert_eq!(task.unwrap().join().unwrap(), (Some(7), Err(RejectReason::ShutDown)));
}

#[test]
fn cancelling_a_task_interrupts_the_batch_that_it_opened() {
    for batch in Batch::ALL {
        let pool = pool(workers(3));
        let own = pool.handle();
        let opener = pool.submit(move || batch.run(&own, 10, |_| _ = nap(HOUR))).unwrap();
        pool.advance(SECOND);
        assert_eq!(opener.cancel(), Cancel::Interrupted);
        pool.wait_idle();
        assert_eq!(pool.elapsed(), SECOND, "{batch:?}");
    }
}

#[test]
fn cancelling_a_task_interrupts_scopes_inside_its_scope() {
    let pool = pool(workers(4));
    let own = pool.handle();
    let opener = pool.submit(move || {
        let inner = own.clone();
        Batch::Scope.run(&own, 2, move |_| _ = Batch::Scope.run(&inner, 3, |_| _ = nap(HOUR)))
    });
    pool.advance(SECOND);
    opener.unwrap().cancel();
    pool.wait_idle();
    assert_eq!(pool.elapsed(), SECOND);
}

#[test]
fn cancelling_a_task_interrupts_the_scope_that_it_opened_on_another_pool() {
    let pool = pool(workers(1));
    let other = beside(&pool, workers(2));
    let handle = other.handle();
    let opener = pool.submit(move || Batch::Scope.run(&handle, 2, |_| _ = nap(HOUR))).unwrap();
    pool.advance(SECOND);
    opener.cancel();
    pool.wait_idle();
    assert_eq!(pool.elapsed(), SECOND);
}

#[test]
fn a_task_s_deadline_interrupts_the_batch_that_it_opened() {
    for batch in Batch::ALL {
        let pool = pool(workers(3));
        let own = pool.handle();
        let opener = move || batch.run(&own, 10, |_| _ = nap(HOUR));
        pool.with_deadline(SECOND).submit(opener).unwrap().join().unwrap();
        assert_eq!(pool.elapsed(), SECOND, "{batch:?}");
    }
}

#[test]
fn a_joiner_s_cancel_does_not_reach_the_task_that_it_runs_in_place() {
    let pool = pool(workers(1));
    let own = pool.handle();
    let joiner = pool.submit(move || own.submit(|| nap(secs(5))).unwrap().join().unwrap()).unwrap();
    pool.advance(SECOND);
    joiner.cancel();
    assert!(joiner.join().unwrap());
}

#[test]
fn a_task_that_is_run_in_place_has_its_own_cancel_and_deadline() {
    let pool = pool(workers(1));
    let (own, log) = (pool.handle(), Log::new());
    let shared = log.clone();
    let joiner = pool.submit(move || {
        let hurried = own.with_deadline(SECOND).submit(|| nap(HOUR)).unwrap().join().unwrap();
        let cancelled = Arc::new(own.submit(|| nap(HOUR)).unwrap());
        shared.note(Arc::clone(&cancelled));
        cancelled.wait_timeout(Duration::MAX);
        (hurried, nap(SECOND))
    });
    pool.advance(secs(2));
    assert_eq!(log.take()[0].cancel(), Cancel::Interrupted);
    assert_eq!((joiner.unwrap().join().unwrap(), pool.elapsed()), ((false, true), secs(3)));
}

#[test]
fn a_scoped_task_keeps_its_deadline_after_a_shutdown() {
    let pool = pool(workers(1));
    pool.shutdown();
    let slept = pool
        .with_deadline(SECOND)
        .scope(|scope| scope.spawn_with(|context| context.sleep(HOUR)).join().unwrap());
    assert_eq!((slept.is_ok(), pool.elapsed()), (false, SECOND));
    let stale = pool.with_deadline(ZERO).scope(|scope| scope.spawn(|| ()).join());
    assert!(stale.unwrap_err().is_expired());
}

#[test]
fn a_task_that_its_caller_runs_keeps_its_deadline() {
    let pool = pool(bounded(1, 1).policy(Policy::CallerRuns));
    stick(&pool, &pool, 2, HOUR);
    let task = pool.with_deadline(SECOND).submit(|| nap(HOUR)).unwrap();
    assert_eq!((task.join().unwrap(), pool.elapsed()), (false, SECOND));
}

#[test]
fn shutdown_now_interrupts_a_task_that_its_caller_runs() {
    let pool = pool(bounded(1, 1).policy(Policy::CallerRuns));
    stick(&pool, &pool, 2, HOUR);
    let _stopper = stop_after(&pool, SECOND);
    let task = pool.submit(|| nap(HOUR)).unwrap();
    assert_eq!((task.join().unwrap(), pool.elapsed()), (false, SECOND));
    assert_eq!(pool.state(), State::Stop);
}

#[test]
fn caller_runs_keeps_a_lane_s_limit_and_order_by_waiting_for_room() {
    let (pool, log) = (pool(bounded(2, 4).policy(Policy::CallerRuns)), Log::new());
    let (lane, gauge) = (pool.lane(1), Gauge::default());
    for number in 0..20 {
        let (note, work) = (log.task(number), gauge.task(SECOND));
        let admission = lane.execute(move || {
            note();
            work();
        });
        assert_eq!(admission.unwrap(), Admission::Accepted);
    }
    pool.wait_idle();
    assert_eq!((gauge.peak(), log.take()), (1, Vec::from_iter(0..20)));
}

#[test]
fn timers_keep_their_lane_s_limit_while_the_pool_ends() {
    for end in Graceful::ALL {
        let (pool, gauge) = (pool(workers(4)), Gauge::default());
        let (lane, clock) = (pool.lane(2), pool.handle());
        for _ in 0..8 {
            lane.schedule(SECOND, gauge.task(SECOND)).unwrap();
        }
        end.end(pool);
        assert!(gauge.peak() <= 2 && clock.now() >= secs(5), "{end:?}");
    }
}
