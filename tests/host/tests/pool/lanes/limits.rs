//! Lanes: their limit, their order, and how they meet the pool's queue.

use std::{ops::ControlFlow, panic};

use ebbpool::{Admission, Cancel, Job, Policy, Queue, RejectReason};

use crate::support::{clock::*, service::*};

#[test]
fn at_most_the_limit_run_at_once_and_they_start_in_order() {
    let (pool, starts) = watched(workers(8));
    starts.give(&pool.lane(2), 0..5);
    pool.settle();
    assert_eq!((pool.stats().size, pool.stats().active, pool.stats().queued), (2, 2, 3));
    pool.wait_idle();
    assert_eq!(starts.take(), [(0, 0), (1, 0), (2, 1), (3, 1), (4, 2)]);
    assert_eq!(books(&pool), [5, 0, 0]);
}

#[test]
fn clones_and_modifiers_stay_in_the_lane_and_another_lane_is_apart() {
    let (pool, starts) = watched(workers(8));
    let lane = pool.lane(1);
    let same = [lane.clone(), lane.named("n"), lane.with_priority(3), lane.with_deadline(HOUR)];
    for (number, handle) in (0..).zip(same.iter().chain([&pool.lane(1)])) {
        starts.give(handle, [number]);
    }
    pool.wait_idle();
    assert_eq!(starts.take(), [(0, 0), (4, 0), (1, 1), (2, 2), (3, 3)]);
}

#[test]
fn a_busy_lane_does_not_starve_the_others() {
    let (pool, starts) = watched(workers(1));
    starts.give(&pool.lane(1), 0..4);
    starts.give(&pool.lane(1), 10..12);
    starts.give(&pool, [20]);
    pool.wait_idle();
    assert_eq!(starts.numbers(), [0, 10, 20, 1, 11, 2, 3]);
}

#[test]
fn a_lane_that_fills_the_queue_leaves_the_free_workers_to_others() {
    let (pool, starts) = watched(bounded(2, 2, Policy::Abort));
    let lane = pool.lane(1);
    starts.give(&lane, 0..3);
    let refused = lane.execute(|| ()).unwrap_err();
    assert_eq!(refused.reason(), RejectReason::Saturated);
    assert!(refused.to_string().contains("lane full and 2 of 2 tasks queued"), "{refused}");
    starts.give(&pool, [9]);
    pool.settle();
    assert_eq!(starts.numbers(), [0, 9]);
}

#[test]
fn a_worker_that_starts_for_a_full_queue_keeps_the_lanes_order() {
    let (pool, starts) = watched(bounded(3, 2, Policy::Abort).core_size(1));
    starts.give(&pool.lane(9), 0..5);
    pool.wait_idle();
    assert_eq!(starts.take(), [(0, 0), (1, 0), (2, 0), (3, 1), (4, 1)]);
}

#[test]
fn a_task_that_its_lane_lets_in_tries_a_failed_start_again() {
    let (pool, starts) = watched(workers(2));
    starts.give(&pool.lane(1), 0..2);
    pool.settle();
    pool.fail_next_spawn();
    pool.execute(starts.task(9, 60)).unwrap();
    pool.wait_idle();
    assert_eq!(starts.take(), [(0, 0), (9, 1), (1, 1)]);
}

#[test]
fn a_full_queue_applies_each_policy_to_a_lanes_task() {
    let cases = [
        (Policy::Abort, None, 0, vec![0, 1, 2]),
        (Policy::Discard, Some(Admission::Discarded), 0, vec![0, 1, 2]),
        (Policy::DiscardOldest, Some(Admission::DisplacedOldest), 0, vec![0, 2, 3]),
        (Policy::Block, Some(Admission::Accepted), 1, vec![0, 1, 2, 3]),
        (Policy::BlockFor(millis(500)), None, 0, vec![0, 1, 2]),
        (Policy::CallerRuns, Some(Admission::Accepted), 1, vec![0, 1, 2, 3]),
    ];
    for (policy, admission, waited, ran) in cases {
        let (pool, starts) = watched(bounded(4, 2, policy));
        let lane = pool.lane(1);
        starts.give(&lane, 0..3);
        assert_eq!(lane.execute(starts.task(3, 1)).ok(), admission, "{policy:?}");
        assert_eq!(pool.elapsed().as_secs(), waited, "{policy:?}");
        pool.wait_idle();
        assert_eq!(starts.take(), ran.into_iter().zip(0..).collect::<Vec<_>>(), "{policy:?}");
        books(&pool);
    }
}

#[test]
fn under_caller_runs_a_lane_s_task_waits_for_room_and_keeps_its_order() {
    let (pool, starts) = watched(bounded(1, 1, Policy::CallerRuns));
    let lane = pool.lane(1);
    starts.give(&pool, 0..2);
    let (own, next) = (lane.clone(), starts.task(2, 1));
    let admission = lane.execute(move || {
        own.execute(next).unwrap();
        take(5)();
    });
    assert_eq!(admission.unwrap(), Admission::Accepted);
    pool.wait_idle();
    assert_eq!(starts.take(), [(0, 0), (1, 1), (2, 7)]);
}

#[test]
fn on_a_hand_off_queue_a_task_cannot_wait_in_its_lane() {
    let (pool, starts) = watched(elastic(0, 4));
    let lane = pool.lane(1);
    starts.give(&lane, [0]);
    assert_eq!(lane.execute(|| ()).unwrap_err().reason(), RejectReason::Saturated);
    pool.set_policy(Policy::Block).unwrap();
    starts.give(&lane, 1..3);
    assert_eq!(lane.map(3..5, |number| number).values().sum::<u32>(), 7);
    assert_eq!(starts.take(), [(0, 0), (1, 1), (2, 2)]);
}

#[test]
fn priority_orders_the_lanes_and_not_the_tasks_of_one() {
    let (pool, starts) = watched(workers(1).queue(Queue::Priority(9)));
    let lane = pool.lane(1);
    starts.give(&pool, 0..2);
    starts.give(&lane.with_priority(1), [2]);
    starts.give(&lane.with_priority(2), [3]);
    starts.give(&pool.lane(1).with_priority(3), [4]);
    pool.wait_idle();
    assert_eq!(starts.numbers(), [0, 4, 2, 3, 1]);
}

#[test]
fn a_lane_in_a_lane_is_within_both_limits() {
    let (pool, starts) = watched(workers(8));
    let outer = pool.lane(3);
    starts.give(&outer.lane(1), 0..2);
    starts.give(&outer.lane(9), 10..14);
    pool.wait_idle();
    let mut started = starts.take();
    started.sort();
    assert_eq!(started, [(0, 0), (1, 1), (10, 0), (11, 0), (12, 1), (13, 1)]);
}

#[test]
fn a_cancel_frees_the_room_and_the_place_of_a_task_wherever_it_waits() {
    let (pool, starts) = watched(workers(1));
    let lane = pool.lane(1).lane(2);
    starts.give(&pool, [9]);
    // In the queue, in the outer lane, and in the inner.
    let handles = starts.give(&lane, 0..5);
    for handle in handles[..3].iter().rev() {
        assert_eq!(handle.cancel(), Cancel::Removed);
    }
    assert_eq!(pool.stats().queued, 2);
    assert_eq!(fates(handles), ["cancelled", "cancelled", "cancelled", "ran", "ran"]);
    assert_eq!(starts.take(), [(9, 0), (3, 1), (4, 2)]);
    assert_eq!(books(&pool), [3, 3, 0]);
}

#[test]
fn a_panic_does_not_stop_its_lane() {
    let (pool, starts) = watched(workers(2));
    let lane = pool.lane(1);
    let fail = || panic::resume_unwind(Box::new(()));
    lane.execute(fail).unwrap();
    let failed = lane.submit(fail).unwrap();
    assert_eq!(fates(starts.give(&lane, [0]).into_iter().chain([failed])), ["ran", "panicked"]);
}

#[test]
fn a_shutdown_drains_the_lanes_at_their_limits() {
    let (pool, starts) = watched(workers(4));
    starts.give(&pool.lane(2), 0..5);
    drop(pool);
    assert_eq!(starts.take(), [(0, 0), (1, 0), (2, 1), (3, 1), (4, 2)]);
}

#[test]
fn shutdown_now_returns_the_tasks_of_a_lane_in_order_whatever_their_priorities() {
    let (pool, starts) = watched(workers(2).queue(Queue::Priority(9)));
    let lane = pool.lane(1);
    for number in 0..4 {
        starts.give(&lane.with_priority(number as i32), [number]);
    }
    pool.settle();
    pool.shutdown_now().into_iter().for_each(Job::run);
    assert_eq!(starts.numbers(), [0, 1, 2, 3]);
    assert_eq!(books(&pool), [1, 3, 0]);
}

#[test]
fn shutdown_timeout_returns_what_a_lane_has_not_reached() {
    let (pool, starts) = watched(workers(4));
    let handles = starts.give(&pool.lane(1), 0..4);
    let report = pool.shutdown_timeout(millis(1500));
    assert_eq!((report.stragglers, report.unrun.len()), (1, 2));
    drop(report);
    assert_eq!(fates(handles), ["ran", "ran", "cancelled", "cancelled"]);
}

#[test]
fn a_timer_takes_its_place_in_the_lane_when_it_is_due() {
    let (pool, starts) = watched(workers(4));
    let lane = pool.lane(1);
    lane.schedule(secs(2), starts.task(1, 1)).unwrap();
    lane.execute(starts.task(0, 5)).unwrap();
    pool.advance(secs(3));
    starts.give(&lane, [2]);
    pool.wait_idle();
    assert_eq!(starts.take(), [(0, 0), (1, 5), (2, 6)]);
}

#[test]
fn a_periodic_task_leaves_its_lane_between_runs() {
    let (pool, starts) = watched(workers(4));
    let (lane, run) = (pool.lane(1), starts.task(0, 2));
    let tick = move || {
        run();
        ControlFlow::Continue(())
    };
    let ticker = lane.schedule_with_fixed_delay(ZERO, secs(1), tick).unwrap();
    pool.advance(secs(1));
    lane.execute(starts.task(1, 3)).unwrap();
    pool.advance(secs(5));
    ticker.cancel();
    assert_eq!(fates([ticker]), ["cancelled"]);
    assert_eq!(starts.take(), [(0, 0), (1, 2), (0, 5)]);
    assert_eq!(books(&pool), [3, 0, 0]);
}

/// Each runs six tasks of a second on the handle, and says how many ended well.
const BATCHES: [fn(&Pool) -> usize; 6] = [
    |lane| {
        let handles: Vec<_> = (0..6).map(|_| lane.submit(take(1)).unwrap()).collect();
        handles.into_iter().rev().flat_map(Handle::join).count()
    },
    |lane| lane.map(0..6, |_| take(1)()).flatten().count(),
    |lane| lane.map_unordered(0..6, |_| take(1)()).flatten().count(),
    |lane| lane.invoke_all((0..6).map(|_| take(1))).unwrap().into_iter().flatten().count(),
    |lane| lane.scope(|scope| scope.map(0..6, |_| take(1)()).flatten().count()),
    |lane| {
        let spawn_all = || lane.scope(|scope| (0..6).for_each(|_| drop(scope.spawn(take(1)))));
        panic::catch_unwind(panic::AssertUnwindSafe(spawn_all)).map_or(0, |()| 6)
    },
];

#[test]
fn every_kind_of_batch_keeps_to_the_lanes_limit() {
    for batch in BATCHES {
        let pool = pool(workers(8));
        assert_eq!((batch(&pool.lane(2)), pool.elapsed()), (6, secs(3)));
    }
}

#[test]
fn the_only_worker_runs_a_lane_that_it_waits_for() {
    for batch in BATCHES {
        let pool = pool(bounded(1, 1, Policy::Block));
        let lane = pool.lane(1).lane(1);
        assert_eq!(pool.submit(move || batch(&lane)).unwrap().join().unwrap(), 6);
        books(&pool);
    }
}

#[test]
fn a_worker_that_owns_a_scope_wakes_for_its_new_task_and_runs_no_other_of_the_lane() {
    let (pool, starts) = watched(workers(2));
    let (lane, ahead, scoped) = (pool.lane(2), starts.task(0, 0), starts.task(1, 0));
    let owner = pool.submit(move || {
        lane.scope(|scope| {
            scope.spawn(|| {
                take(1)();
                lane.execute(ahead).unwrap();
                scope.spawn(scoped);
                take(60)();
            });
        });
    });
    owner.unwrap().join().unwrap();
    pool.wait_idle();
    assert_eq!(starts.take(), [(1, 1), (0, 61)]);
}

#[test]
fn a_task_can_wait_for_its_own_lane_while_that_has_another_place() {
    for (batch, size) in BATCHES.into_iter().flat_map(|batch| [(batch, 1), (batch, 4)]) {
        let pool = pool(workers(size));
        let lane = pool.lane(2);
        assert_eq!(lane.clone().submit(move || batch(&lane)).unwrap().join().unwrap(), 6);
    }
}

#[test]
fn a_wait_for_the_lane_that_the_waiter_fills_fails_and_does_not_hang() {
    for batch in BATCHES {
        let pool = pool(workers(4));
        let (lane, outer) = (pool.lane(1), pool.lane(1));
        let inner = outer.lane(3);
        for (own, theirs) in
            [(&lane, lane.clone()), (&inner, inner.clone()), (&outer, outer.lane(1))]
        {
            let ended_well = own.submit(move || batch(&theirs)).unwrap().join();
            assert_eq!(ended_well.unwrap_or(0), 0);
            pool.wait_idle();
        }
        books(&pool);
    }
}

#[test]
fn it_also_fails_when_several_waiters_fill_the_lane() {
    for batch in BATCHES {
        let pool = pool(workers(4));
        let lane = pool.lane(2);
        let waiters = [lane.clone(), lane.clone()].map(|own| lane.submit(move || batch(&own)));
        let ended_well = waiters.map(|waiter| waiter.unwrap().join().unwrap_or(0));
        assert!(ended_well.iter().sum::<usize>() < 12);
    }
}

#[test]
fn it_also_fails_in_a_task_that_runs_on_its_caller() {
    for batch in [BATCHES[0], BATCHES[1], BATCHES[5]] {
        let pool = pool(bounded(1, 1, Policy::CallerRuns));
        load(&pool, 2, secs(1));
        let lane = pool.lane(1);
        assert_eq!(lane.clone().submit(move || batch(&lane)).unwrap().join().unwrap(), 0);
    }
}

#[test]
fn recursion_deeper_than_the_limit_fails_at_the_limit() {
    fn depth(lane: Pool) -> usize {
        let own = lane.clone();
        let inner = lane.submit(move || if own.stats().accepted < 5 { depth(own) } else { 0 });
        inner.unwrap().join().map_or_else(|error| usize::from(!error.is_deadlock()), |n| n + 1)
    }
    for size in [1, 2, 8] {
        let pool = pool(workers(size));
        assert_eq!(depth(pool.lane(3)), 3, "{size} workers");
    }
}

#[test]
fn joining_a_timer_of_ones_own_lane_fails_when_it_is_due() {
    let pool = pool(workers(2));
    let lane = pool.lane(1);
    let own = lane.clone();
    let waiter = lane.submit(move || fates([own.schedule(MINUTE, || ()).unwrap()]));
    assert_eq!((waiter.unwrap().join().unwrap(), pool.elapsed()), (vec!["deadlock"], MINUTE));
}

#[test]
fn a_task_can_feed_its_own_lane_on_a_full_pool() {
    for policy in [Policy::Block, Policy::CallerRuns] {
        let (pool, starts) = watched(bounded(2, 1, policy));
        let (lane, log) = (pool.lane(1), starts.clone());
        lane.clone().execute(move || drop(log.give(&lane, 0..4))).unwrap();
        pool.wait_idle();
        assert_eq!(starts.take(), [(0, 0), (1, 1), (2, 2), (3, 3)]);
    }
}

#[test]
fn invoke_any_on_a_lane_cancels_those_behind_the_winner() {
    let (pool, starts) = watched(workers(4));
    pool.lane(1).invoke_any((0..5).map(|number| starts.task(number, 1))).unwrap();
    pool.wait_idle();
    assert!(starts.numbers().len() <= 2 && pool.elapsed() == secs(1));
    books(&pool);
}

#[test]
#[should_panic = "give it at least 1"]
fn a_limit_of_zero_is_a_panic() {
    let _ = pool(workers(1)).lane(0);
}

#[test]
fn a_paused_lane_s_submitter_is_let_in_as_the_rest_of_the_queue_drains() {
    let pool = pool(bounded(1, 8, Policy::Block));
    let lane = ebbpool::Lane::new(&pool, 0);
    load(&pool, 1, secs(1));
    (0..3).for_each(|_| _ = lane.handle().execute(|| ()).unwrap());
    load(&pool, 5, secs(1));
    lane.handle().execute(|| ()).unwrap();
    assert_eq!(pool.elapsed(), secs(2));
}

#[test]
fn a_worker_that_stayed_for_a_paused_lane_retires_once_that_is_empty() {
    let config = workers(2).grow_first(false).allow_core_timeout(true).keep_alive(secs(1));
    let pool = pool(config);
    let lane = ebbpool::Lane::new(&pool, 0);
    let held = lane.handle().submit(|| ()).unwrap();
    pool.advance(MINUTE);
    load(&pool, 1, secs(1));
    pool.settle();
    assert_eq!(pool.stats().size, 2);
    held.cancel();
    pool.advance(MINUTE);
    assert_eq!(pool.stats().size, 0);
}

#[test]
fn a_joiner_is_not_held_up_by_a_task_ahead_whose_own_lane_has_been_paused() {
    let pool = pool(workers(1));
    let outer = pool.lane(1);
    let joiner = pool.submit(move || {
        let inner = ebbpool::Lane::new(&outer, 1);
        inner.handle().execute(|| ()).unwrap();
        let wanted = outer.submit(|| 7).unwrap();
        inner.set_limit(0);
        wanted.join().unwrap()
    });
    assert_eq!(joiner.unwrap().join().unwrap(), 7);
}
