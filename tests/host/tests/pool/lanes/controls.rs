//! A `Lane`: changing its limit, pausing, waiting for it and cancelling it.

use std::{ops::ControlFlow, thread, time::Duration};

use ebbpool::{JoinError, Lane, State, TaskHandle, ThreadPool, testing::Simulated};
use ebbpool_host_tests::{Fates, Gate, isolation::without_hanging};

use crate::support::pairs::*;

#[test]
fn a_lane_counts_its_own_tasks_and_those_of_handles_made_from_it() {
    let pool = pool(workers(4));
    let lane = Lane::new(&pool, 2);
    stick(&pool, &pool, 1, HOUR);
    let (handle, keys) = (lane.handle(), lane.handle().keyed::<u8>());
    for door in [keys.lane(1), keys.lane(1), handle.named("a"), handle.lane(1), keys.lane(2)] {
        stick(&pool, &door, 1, SECOND);
    }
    assert_eq!((lane.limit(), lane.running(), lane.queued()), (2, 2, 3));
    lane.wait_idle();
    assert_eq!((lane.running(), lane.queued(), pool.elapsed()), (0, 0, secs(3)));
}

#[test]
fn a_task_that_waits_for_a_worker_is_queued_and_not_running() {
    let pool = pool(workers(1));
    let lane = Lane::new(&pool, 2);
    stick(&pool, &pool, 1, HOUR);
    stick(&pool, &lane.handle(), 3, SECOND);
    assert_eq!((lane.running(), lane.queued()), (0, 3));
}

#[test]
fn raising_the_limit_starts_tasks_at_once() {
    let pool = pool(workers(8));
    let lane = Lane::new(&pool, 1);
    stick(&pool, &lane.handle(), 6, HOUR);
    lane.clone().set_limit(4);
    pool.settle();
    assert_eq!((lane.limit(), lane.running(), lane.queued()), (4, 4, 2));
}

#[test]
fn lowering_the_limit_lets_running_tasks_finish() {
    let pool = pool(workers(8));
    let lane = Lane::new(&pool, 3);
    let tasks = [1, 2, 3, 1, 1].map(|span| lane.handle().submit(move || nap(secs(span))).unwrap());
    pool.settle();
    lane.set_limit(1);
    let running = [(); 5].map(|()| {
        pool.advance(SECOND);
        lane.running()
    });
    assert_eq!(running, [2, 1, 1, 1, 0]);
    assert_eq!(tasks.map(|task| task.join().unwrap()), [true; 5]);
}

#[test]
fn a_pause_holds_back_tasks_that_only_waited_for_a_worker() {
    let (pool, log) = (pool(workers(1)), Log::new());
    let lane = Lane::new(&pool, 2);
    stick(&pool, &pool, 1, SECOND);
    for number in 0..4 {
        lane.handle().execute(log.task(number)).unwrap();
    }
    lane.set_limit(0);
    pool.advance(HOUR);
    assert_eq!((log.len(), lane.queued()), (0, 4));
    lane.set_limit(2);
    pool.settle();
    assert_eq!(log.take(), [0, 1, 2, 3]);
}

#[test]
fn a_pause_holds_back_keys_timers_scopes_and_joiners() {
    let (pool, fates) = (pool(workers(4)), Fates::default());
    let lane = Lane::new(&pool, 2);
    lane.set_limit(0);
    lane.handle().keyed::<u8>().lane(1).execute(fates.task()).unwrap();
    lane.handle().schedule(SECOND, fates.task()).unwrap();
    let (handle, task) = (lane.handle().clone(), fates.task());
    pool.execute(move || handle.submit(task).unwrap().join().unwrap()).unwrap();
    let (handle, task) = (lane.handle().clone(), fates.task());
    pool.execute(move || handle.scope(|scope| drop(scope.spawn(task)))).unwrap();
    pool.advance(HOUR);
    assert_eq!(fates.ran(), 0);
    lane.set_limit(1);
    pool.settle();
    assert_eq!((fates.ran(), pool.stats().panicked), (4, 0));
}

#[test]
fn a_lane_may_begin_paused() {
    let (pool, fates) = (pool(workers(1)), Fates::default());
    let lane = Lane::new(&pool, 0);
    lane.handle().execute(fates.task()).unwrap();
    assert!(!lane.wait_idle_timeout(HOUR));
    lane.set_limit(1);
    lane.wait_idle();
    assert_eq!(fates.ran(), 1);
}

#[test]
fn a_graceful_end_lifts_the_pause_and_keeps_a_limit() {
    for end in Graceful::ALL {
        let (pool, gauge) = (pool(workers(4)), Gauge::default());
        let lane = Lane::new(&pool, 2);
        lane.set_limit(0);
        let tasks = [(); 6].map(|()| lane.handle().submit(gauge.task(SECOND)).unwrap());
        pool.advance(HOUR);
        end.end(pool);
        assert!(tasks.into_iter().all(|task| task.join().is_ok()) && gauge.peak() <= 2, "{end:?}");
    }
}

#[test]
fn a_pause_after_the_shutdown_does_not_hold_up_the_end() {
    let pool = pool(workers(1));
    let lane = Lane::new(&pool, 1);
    stick(&pool, &lane.handle(), 3, SECOND);
    pool.shutdown();
    lane.set_limit(0);
    assert!(pool.await_termination(secs(3)));
}

#[test]
fn the_tasks_of_a_paused_lane_that_was_dropped_still_run_at_the_end() {
    let (pool, fates) = (pool(workers(1)), Fates::default());
    let lane = Lane::new(&pool, 1);
    lane.set_limit(0);
    lane.handle().execute(fates.task()).unwrap();
    drop(lane);
    drop(pool);
    assert_eq!(fates.ran(), 1);
}

#[test]
fn shutdown_now_returns_a_paused_lane_s_tasks_and_leaves_it_idle() {
    let pool = pool(workers(1));
    let lane = Lane::new(&pool, 1);
    lane.set_limit(0);
    lane.handle().execute(|| ()).unwrap();
    lane.handle().schedule(HOUR, || ()).unwrap();
    let unrun = pool.shutdown_now();
    assert!(lane.wait_idle_timeout(ZERO));
    assert_eq!(unrun.len(), 2);
}

#[test]
fn wait_idle_waits_for_retries_and_not_for_the_rest_of_the_pool() {
    fn attempt(lane: Handle, left: u64) {
        nap(SECOND);
        if left > 0 {
            lane.clone().schedule(secs(10), move || attempt(lane, left - 1)).unwrap();
        }
    }
    let pool = pool(workers(2));
    let lane = Lane::new(&pool, 2);
    stick(&pool, &pool, 1, HOUR);
    pool.schedule(HOUR, || ()).unwrap();
    let key = lane.handle().keyed::<u8>().lane(1);
    lane.handle().execute(move || attempt(key, 3)).unwrap();
    assert!(!lane.wait_idle_timeout(secs(5)));
    assert_eq!(pool.elapsed(), secs(5));
    lane.wait_idle();
    assert_eq!(pool.elapsed(), secs(34));
}

#[test]
fn wait_idle_does_not_wait_for_a_periodic_task_s_next_run() {
    let pool = pool(workers(1));
    let lane = Lane::new(&pool, 1);
    lane.handle().schedule_at_fixed_rate(SECOND, SECOND, || ControlFlow::Continue(())).unwrap();
    assert!(lane.wait_idle_timeout(ZERO));
}

#[test]
fn wait_idle_ends_when_the_last_task_is_cancelled_or_expires() {
    let pool = pool(workers(2));
    let lane = Lane::new(&pool, 1);
    let timer = lane.handle().schedule(HOUR, || ()).unwrap();
    pool.schedule(SECOND, move || timer.cancel()).unwrap();
    lane.wait_idle();
    assert_eq!(pool.elapsed(), SECOND);

    lane.set_limit(0);
    lane.handle().with_deadline(SECOND).execute(|| ()).unwrap();
    lane.wait_idle();
    assert_eq!(pool.elapsed(), secs(2));
}

#[test]
fn the_only_worker_can_wait_for_a_lane() {
    let (pool, fates) = (pool(workers(1)), Fates::default());
    let (lane, tasks) = (Lane::new(&pool, 2), [fates.task(), fates.task(), fates.task()]);
    let waiter = pool.submit(move || {
        for task in tasks {
            lane.handle().execute(task).unwrap();
        }
        lane.wait_idle();
        fates.ran()
    });
    assert_eq!(waiter.unwrap().join().unwrap(), 3);
}

#[test]
fn a_task_that_waits_for_its_own_lane_panics() {
    let pool = pool(workers(2));
    let lane = Lane::new(&pool, 2);
    let own = lane.clone();
    assert!(lane.handle().submit(move || own.wait_idle()).unwrap().join().unwrap_err().is_panic());
}

#[test]
fn cancel_all_reaches_every_task_of_the_lane_and_no_other() {
    let pool = pool(workers(3));
    let lane = Lane::new(&pool, 2);
    let (handle, keys) = (lane.handle(), lane.handle().keyed::<u8>());
    let running = [handle.clone(), keys.lane(1)].map(|door| door.submit(|| nap(HOUR)).unwrap());
    let others = [(); 2].map(|()| pool.submit(|| nap(secs(5))).unwrap());
    pool.settle();
    let waiting = [
        handle.submit(|| ()).unwrap(),
        keys.lane(1).submit(|| ()).unwrap(),
        keys.lane(2).schedule(HOUR, || ()).unwrap(),
        handle.schedule_at_fixed_rate(HOUR, HOUR, || ControlFlow::Continue(())).unwrap(),
    ];
    lane.cancel_all();
    assert!(waiting.into_iter().all(|task| task.join().unwrap_err().is_cancelled()));
    assert_eq!(running.map(|task| task.join().unwrap()), [false; 2]);
    assert_eq!((pool.elapsed(), pool.stats().cancelled), (ZERO, 4));
    assert_eq!(others.map(|task| task.join().unwrap()), [true; 2]);
    assert_eq!(pool.state(), State::Running);
}

#[test]
fn cancel_all_reaches_tasks_with_no_handle_and_the_scopes_that_they_opened() {
    let (pool, fates) = (pool(workers(3)), Fates::default());
    let (lane, own) = (Lane::new(&pool, 1), pool.handle());
    lane.handle().execute(move || _ = Batch::Scope.run(&own, 3, |_| _ = nap(HOUR))).unwrap();
    lane.handle().execute(fates.task()).unwrap();
    pool.settle();
    lane.cancel_all();
    assert_eq!(fates.dropped(), 1);
    assert!(lane.wait_idle_timeout(NANO));
}

#[test]
fn cancel_all_ends_a_periodic_task_that_is_running() {
    let pool = pool(workers(1));
    let lane = Lane::new(&pool, 1);
    let ticker = lane.handle().schedule_at_fixed_rate(ZERO, SECOND, || {
        nap(HOUR);
        ControlFlow::Continue(())
    });
    pool.settle();
    lane.cancel_all();
    assert!(ticker.unwrap().wait_timeout(NANO));
}

#[test]
fn a_task_that_follows_cancel_all_is_not_interrupted() {
    let pool = pool(workers(2));
    let lane = Lane::new(&pool, 2);
    stick(&pool, &lane.handle(), 1, SECOND);
    lane.cancel_all();
    assert!(lane.handle().submit(|| nap(secs(5))).unwrap().join().unwrap());
    assert_eq!(pool.elapsed(), secs(5));
}

#[test]
fn a_lane_inside_a_lane_is_steered_by_both() {
    let pool = pool(workers(4));
    let outer = Lane::new(&pool, 1);
    let inner = Lane::new(&outer.handle(), 3);
    let sibling = outer.handle().schedule(HOUR, || ()).unwrap();
    stick(&pool, &inner.handle(), 4, SECOND);
    assert_eq!((outer.running(), outer.queued(), inner.running(), inner.queued()), (1, 3, 1, 3));
    outer.set_limit(9);
    pool.settle();
    assert_eq!(inner.running(), 3);
    inner.cancel_all();
    inner.wait_idle();
    assert_eq!((pool.elapsed(), sibling.is_finished()), (SECOND, false));
}

#[test]
fn another_thread_can_resume_a_lane_and_wait_for_it() {
    without_hanging(|| {
        let (pool, gate) = (ThreadPool::new(3), Gate::default());
        let lane: Lane = Lane::new(&pool, 1);
        lane.set_limit(0);
        for _ in 0..5 {
            lane.handle().execute(gate.task()).unwrap();
        }
        thread::scope(|threads| {
            threads.spawn(|| {
                lane.set_limit(2);
                lane.wait_idle();
            });
            gate.await_arrivals(2);
            assert_eq!((lane.running(), lane.queued()), (2, 3));
            gate.open();
        });
        assert_eq!(pool.stats().completed, 5);
    });
}

/// Submits a task that sleeps for `delay`, and then joins a new task of its own lane.
fn join_own_lane(lane: &Handle, delay: Duration) -> TaskHandle<Result<(), JoinError>, Simulated> {
    let own = lane.clone();
    let joiner = move || {
        nap(delay);
        own.submit(|| ()).unwrap().join()
    };
    lane.submit(joiner).unwrap()
}

#[test]
fn a_join_in_its_own_lane_fails_once_a_lower_limit_leaves_it_no_permit() {
    let pool = pool(workers(2));
    let lane = Lane::new(&pool, 2);
    stick(&pool, &lane.handle(), 1, secs(5));
    let joiner = join_own_lane(&lane.handle(), SECOND);
    pool.advance(secs(2));
    lane.set_limit(1);
    assert!(joiner.join().unwrap().unwrap_err().is_deadlock());
}

#[test]
fn a_join_in_its_own_lane_waits_out_a_pause() {
    let pool = pool(workers(2));
    let lane = Lane::new(&pool, 2);
    let joiner = join_own_lane(&lane.handle(), SECOND);
    pool.settle();
    lane.set_limit(0);
    pool.advance(secs(5));
    lane.set_limit(2);
    assert!(joiner.join().unwrap().is_ok());
}
