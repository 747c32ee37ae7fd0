//! Nobody who waits for room is starved, and the cost does not grow with their number.

use std::{iter, sync::mpsc};

use ebbpool::{Policy, PoolHandle, Port, RejectReason, ThreadPool, testing::TestPool};
use ebbpool_host_tests::{Fates, PATIENCE};
use futures::future::join_all;

use crate::support::pairs::*;

/// Submits until `handle` refuses, and gives how many tasks it took.
fn fill(handle: &Handle) -> usize {
    iter::repeat_with(|| handle.try_execute(|| ())).take_while(Result::is_ok).count()
}

#[test]
fn runs_on_one_key_keep_their_order_under_join_all() {
    let (pool, log) = (pool(workers(4)), Log::new());
    let keys = pool.keyed::<u8>();
    let mut all = Spawned::new(join_all((0..3000).map(|number| {
        let note = log.task(number);
        keys.lane(1).run(move || nap(millis(1)).then(note))
    })));
    for _ in 0..100 {
        pool.advance(millis(30));
        all.output();
    }
    assert!(all.output().is_some() && log.take().into_iter().eq(0..3000));
}

#[test]
fn runs_keep_the_order_of_their_calls_and_not_of_their_polls() {
    let (pool, log) = (pool(bounded(1, 2)), Log::new());
    let runs = Vec::from_iter((0..50).map(|number| pool.run(log.task(number))));
    let _polled = Vec::from_iter(runs.into_iter().rev().map(Spawned::new));
    pool.settle();
    assert_eq!(log.take(), Vec::from_iter(0..50));
}

#[test]
fn a_run_that_is_never_polled_runs_and_holds_up_nobody() {
    let (pool, log) = (pool(bounded(1, 1)), Log::new());
    stick(&pool, &pool, 2, SECOND);
    let _forgotten = pool.run(log.task("run"));
    pool.submit(log.task("submit")).unwrap().join().unwrap();
    assert_eq!((log.take(), pool.elapsed()), (vec!["run", "submit"], secs(2)));
}

#[test]
fn dropping_a_run_cancels_it_whether_or_not_it_was_polled() {
    let (pool, fates) = (pool(bounded(1, 1)), Fates::default());
    stick(&pool, &pool, 2, SECOND);
    drop(pool.run(fates.task()));
    drop(Spawned::new(pool.run(fates.task())));
    assert_eq!((fates.dropped(), pool.stats().queued), (2, 1));
    pool.wait_idle();
    assert_eq!(fates.ran(), 0);
}

#[test]
fn a_graceful_shutdown_runs_the_runs_that_wait_past_the_bound() {
    let pool = pool(bounded(1, 1));
    stick(&pool, &pool, 2, SECOND);
    let mut runs = [1, 2, 3].map(|number| Spawned::new(pool.run(move || number)));
    drop(pool);
    assert_eq!(runs.each_mut().map(|run| *run.output().unwrap().as_ref().unwrap()), [1, 2, 3]);
}

#[test]
fn submit_async_takes_its_turn_at_its_first_poll() {
    let (pool, log) = (pool(bounded(1, 1)), Log::new());
    stick(&pool, &pool, 2, SECOND);
    let futures = Vec::from_iter((0..20).map(|number| pool.submit_async(log.task(number))));
    let mut polled = Vec::from_iter(futures.into_iter().rev().map(Spawned::new));
    assert!(polled.iter_mut().all(|future| future.output().is_none()));
    while log.len() < 20 && pool.elapsed() < secs(60) {
        pool.advance(SECOND);
        for future in polled.iter_mut().rev() {
            future.output();
        }
    }
    assert_eq!(log.take(), Vec::from_iter((0..20).rev()));
}

/// Polls the futures as they are woken, until all are ready. Gives the most wakes that one had.
fn most_wakes(pool: &TestPool, futures: impl Iterator<Item = impl Future>) -> usize {
    let (mut pending, mut most) = (Vec::from_iter(futures.map(Spawned::new)), 0);
    while !pending.is_empty() {
        assert!(pool.elapsed() < HOUR, "{} futures were never woken", pending.len());
        pool.advance(secs(10));
        pending.retain_mut(|future| {
            most = most.max(future.wakes());
            future.output().is_none()
        });
    }
    most
}

#[test]
fn each_of_thousands_of_runs_on_a_lane_is_woken_once() {
    let pool = pool(workers(4));
    let lane = pool.lane(2);
    assert_eq!(most_wakes(&pool, (0..4000).map(|_| lane.run(|| nap(SECOND)))), 1);
}

#[test]
fn each_of_thousands_of_submit_asyncs_on_a_lane_is_woken_once() {
    let pool = pool(bounded(4, 16));
    let lane = pool.lane(2);
    assert_eq!(most_wakes(&pool, (0..2000).map(|_| lane.submit_async(|| nap(SECOND)))), 1);
}

#[test]
fn a_cancel_wakes_only_the_future_that_gets_its_slot() {
    let pool = pool(bounded(1, 1));
    stick(&pool, &pool, 1, HOUR);
    let queued = pool.submit(|| ()).unwrap();
    let mut waiting = Vec::from_iter((0..100).map(|_| Spawned::new(pool.submit_async(|| ()))));
    queued.cancel();
    drop(waiting.split_off(50));
    assert_eq!(waiting.iter().map(Spawned::wakes).sum::<usize>(), 1);
    assert!(waiting[0].output().is_some());
}

#[test]
fn blocked_threads_get_in_by_turns_and_sleep_only_a_few_times_each() {
    const THREADS: usize = 40;
    let (pool, log) = (pool(bounded(4, 4)), Log::new());
    let (threads, lane) = (beside(&pool, workers(THREADS)), pool.lane(1));
    for number in 0..THREADS {
        let (lane, note) = (lane.clone(), log.task(number));
        let task = move || {
            note();
            nap(NANO);
        };
        threads.execute(move || drop(lane.execute(task))).unwrap();
        pool.settle();
    }
    pool.advance(HOUR);
    assert_eq!(log.take(), Vec::from_iter(0..THREADS));
    assert!(threads.parks() <= 4 * THREADS as u64, "{} sleeps", threads.parks());
}

#[test]
fn a_blocked_submitter_is_not_starved_by_runs_that_keep_coming() {
    let pool = pool(bounded(1, 2));
    let (other, handle) = (beside(&pool, workers(1)), pool.handle());
    let work = || nap(SECOND);
    let mut runs = Vec::from_iter((0..5).map(|_| pool.run(work)));
    let blocked = other.submit(move || handle.execute(|| ()).is_ok()).unwrap();
    for _ in 0..20 {
        pool.advance(SECOND);
        runs.push(pool.run(work));
    }
    assert!(blocked.is_finished());
}

#[test]
fn a_blocked_submitter_is_not_starved_by_tasks_that_submit_their_successors() {
    fn relay(pool: Handle, left: u32) {
        nap(SECOND);
        if left > 0 {
            drop(pool.clone().execute(move || relay(pool, left - 1)));
        }
    }
    let pool = pool(bounded(1, 2));
    let own = pool.handle();
    let start = move || {
        for own in iter::repeat_n(own, 4) {
            own.clone().execute(move || relay(own, 50)).unwrap();
        }
    };
    pool.submit(start).unwrap().join().unwrap();
    pool.execute(|| ()).unwrap();
    assert!(pool.elapsed() <= secs(10), "it waited for {:?}", pool.elapsed());
}

#[test]
fn a_run_takes_turns_with_a_thread_s_large_scope() {
    let pool = pool(workers(2));
    pool.scope(|scope| {
        for _ in 0..8000 {
            scope.spawn(|| nap(millis(1)));
        }
        let mut run = Spawned::new(pool.run(|| ()));
        pool.advance(SECOND);
        scope.cancel();
        assert!(run.output().is_some());
    });
}

#[test]
fn every_way_to_submit_takes_turns_with_a_task_s_large_scope() {
    let pool = pool(workers(2));
    let own = pool.handle();
    pool.submit(move || Batch::Scope.run(&own, 8000, |_| _ = nap(millis(1)))).unwrap();
    pool.advance(millis(10));
    let mut run = Spawned::new(pool.run(|| ()));
    let timer = pool.schedule(millis(1), || ()).unwrap();
    pool.submit(|| ()).unwrap().join().unwrap();
    timer.join().unwrap();
    assert_eq!(Batch::Scope.run(&pool, 2, |_| ()), 2);
    assert!(run.output().is_some());
    assert!(pool.elapsed() <= millis(1500), "they waited for {:?}", pool.elapsed());
    drop(pool.shutdown_now());
}

#[test]
fn a_stuck_key_leaves_room_for_the_other_keys() {
    let pool = pool(workers(4));
    let users = pool.keyed::<u32>();
    stick(&pool, &users.lane(0), 1, HOUR);
    assert_eq!(fill(&users.lane(0)), 768);
    let refused = (1..=100).filter(|&user| users.lane(user).try_submit(|| ()).is_err());
    assert_eq!(refused.count(), 0);
}

#[test]
fn each_backlog_may_take_three_quarters_of_the_room_that_the_others_leave() {
    let pool = pool(bounded(3, 64));
    let lanes = [(); 3].map(|()| pool.lane(1));
    for lane in &lanes {
        stick(&pool, lane, 1, HOUR);
    }
    assert_eq!(lanes.each_ref().map(fill), [48, 12, 3]);
    assert_eq!(fill(&pool), 1);
}

#[test]
fn the_backlog_of_many_keys_in_one_stuck_lane_leaves_room_for_others() {
    let pool = pool(bounded(2, 64));
    let tenant = pool.lane(1);
    stick(&pool, &tenant, 1, HOUR);
    let users = tenant.keyed::<u32>();
    let taken = (0..100).filter(|&user| users.lane(user).try_execute(|| ()).is_ok());
    assert_eq!(taken.count(), 48);
}

#[test]
fn a_lane_that_is_full_by_itself_applies_the_policy() {
    let pool = pool(bounded(2, 8).policy(Policy::Abort));
    let lane = pool.lane(1);
    stick(&pool, &lane, 1, HOUR);
    assert_eq!(fill(&lane), 6);
    assert_eq!(lane.execute(|| ()).unwrap_err().reason(), RejectReason::Saturated);
    assert!(pool.execute(|| ()).is_ok());
}

#[test]
fn discard_oldest_in_a_full_lane_displaces_that_lane_s_task() {
    let pool = pool(bounded(1, 9).policy(Policy::DiscardOldest));
    let lane = pool.lane(1);
    stick(&pool, &lane, 1, HOUR);
    let (stranger, oldest) = (pool.submit(|| ()).unwrap(), lane.submit(|| ()).unwrap());
    fill(&lane);
    lane.execute(|| ()).unwrap();
    assert_eq!((stranger.is_finished(), oldest.is_finished()), (false, true));
}

#[test]
fn those_who_wait_for_room_in_a_stuck_lane_hold_up_nobody_else() {
    let pool = pool(bounded(2, 8));
    let (threads, lane) = (beside(&pool, workers(3)), pool.lane(1));
    stick(&pool, &lane, 1, HOUR);
    fill(&lane);
    let blocked = [(); 3].map(|()| {
        let lane = lane.clone();
        threads.submit(move || lane.execute(|| ()).is_ok()).unwrap()
    });
    let _runs = Vec::from_iter((0..20).map(|_| Spawned::new(lane.run(|| ()))));
    let _futures = Vec::from_iter((0..20).map(|_| Spawned::new(lane.submit_async(|| ()))));
    pool.settle();

    pool.try_submit(|| ()).unwrap().join().unwrap();
    assert!(Spawned::new(pool.submit_async(|| ())).output().is_some());
    for _ in 0..10 {
        pool.execute(|| _ = nap(SECOND)).unwrap();
    }
    assert!(pool.elapsed() <= secs(10));
    assert_eq!(blocked.map(|thread| thread.join().unwrap()), [true; 3]);
    assert_eq!(pool.elapsed(), HOUR);
}

/// Hands an item to each of `stages` in turn, and then calls `done`.
fn pass_on<P: Port>(mut stages: Vec<PoolHandle<P>>, done: impl FnOnce() + Send + 'static)
where
    PoolHandle<P>: Send,
{
    if stages.is_empty() {
        return done();
    }
    stages.remove(0).execute(move || pass_on(stages, done)).unwrap();
}

#[test]
fn two_default_pools_pass_items_there_and_back() {
    let (io, compute) = (ThreadPool::new(2), ThreadPool::new(2));
    let stages = vec![io.handle(), compute.handle(), io.handle(), compute.handle()];
    let (sender, done) = mpsc::channel();
    let feeder = ThreadPool::single();
    let feed = move || {
        for sender in iter::repeat_n(sender, 10_000) {
            pass_on(stages.clone(), move || sender.send(()).unwrap());
        }
    };
    feeder.execute(feed).unwrap();
    assert_eq!(iter::from_fn(|| done.recv_timeout(PATIENCE).ok()).count(), 10_000);
}

#[test]
fn a_ring_of_full_pools_keeps_moving() {
    for (seed, length) in (0..12).zip([2, 3, 4].into_iter().cycle()) {
        let (first, fates) = (seeded(seed, bounded(2, 2)), Fates::default());
        let others = Vec::from_iter((1..length).map(|_| beside(&first, bounded(2, 2))));
        let ring = iter::once(&first).chain(&others).map(|pool| pool.handle());
        for _ in 0..40 {
            pass_on(ring.clone().cycle().take(2 * length).collect(), fates.task());
        }
        first.advance(HOUR);
        assert_eq!(fates.ran(), 40, "seed {seed}");
    }
}

#[test]
fn two_pools_whose_lanes_are_full_keep_moving() {
    for seed in 0..8 {
        let (first, fates) = (seeded(seed, bounded(3, 4)), Fates::default());
        let second = beside(&first, bounded(3, 4));
        let (there, back) = (first.lane(1), second.lane(1));
        for _ in 0..40 {
            pass_on(vec![there.clone(), back.clone(), there.clone(), back.clone()], fates.task());
        }
        first.advance(HOUR);
        assert_eq!(fates.ran(), 40, "seed {seed}");
    }
}

#[test]
fn a_chain_of_pools_with_a_slow_last_stage_pushes_back() {
    let (first, in_flight) = (pool(bounded(2, 4)), Gauge::default());
    let (second, last) = (beside(&first, bounded(2, 4)), beside(&first, bounded(2, 4)));
    for _ in 0..100 {
        let item = in_flight.enter();
        pass_on(vec![first.handle(), second.handle(), last.handle()], move || {
            nap(secs(60));
            drop(item);
        });
    }
    first.advance(HOUR);
    // Each pool has two running and four queued, and the source has one in hand.
    assert_eq!((in_flight.peak(), in_flight.now()), (19, 0));
}
