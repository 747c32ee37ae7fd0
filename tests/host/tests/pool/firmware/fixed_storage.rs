//! What a pool with no heap can hold, and how it says no.

use std::{
    pin::pin,
    sync::{Arc, Mutex},
    task::{self, Poll, Waker},
};

use ebbpool::{
    Admission, Cancel, Config, ConfigError, Policy, Queue, RejectReason, State,
    testing::{Resident, Storage, TestPool, capacities},
};
use ebbpool_host_tests::{Fates, shared::panic_quietly};

use crate::support::clock::*;

type Bare = capacities!(workers: 2, queue: 0, closure_bytes: 16, stack_bytes: 256);
type Plain =
    capacities!(workers: 2, queue: 3, closure_bytes: 24, stack_bytes: 512, results: 4, timers: 2);
type Full = capacities!(
    workers: 1,
    queue: 3,
    closure_bytes: 32,
    stack_bytes: 1024,
    results: 5,
    timers: 2,
    priorities: true,
    timing: true,
);

fn chip<S: Storage>(config: Config) -> TestPool<S, Resident> {
    builder().build(config).unwrap()
}

#[test]
fn capacities_name_the_limits() {
    let limits = [Bare::LIMITS, Plain::LIMITS, Full::LIMITS].map(|it| {
        (
            it.workers,
            it.queue,
            it.closure_bytes,
            it.stack_bytes,
            it.results,
            it.timers,
            it.priorities,
        )
    });
    let expected =
        [(2, 0, 16, 256, 0, 0, false), (2, 3, 24, 512, 4, 2, false), (1, 3, 32, 1024, 5, 2, true)];
    assert_eq!(limits, expected);
}

#[test]
fn a_pool_uses_all_of_its_storage_unless_told_otherwise() {
    fn defaults<S: Storage>() -> (usize, usize, Queue, usize) {
        let settings = chip::<S>(Config::new()).settings();
        (settings.core_size, settings.max_size, settings.queue, settings.timer_capacity)
    }
    assert_eq!(defaults::<Bare>(), (2, 2, Queue::HandOff, 0));
    assert_eq!(defaults::<Plain>(), (2, 2, Queue::Bounded(3), 2));
    assert_eq!(defaults::<Full>(), (1, 1, Queue::Priority(3), 2));
}

#[test]
fn a_setting_beyond_the_storage_is_an_error_that_names_the_capacity_to_raise() {
    let config = Config::new();
    for (config, expected, fix) in [
        (config.max_size(3), ConfigError::TooManyWorkers { limit: 2 }, "2 workers"),
        (config.queue(Queue::Bounded(4)), ConfigError::QueueTooLarge { limit: 3 }, "3 queue slots"),
        (config.queue(Queue::Unbounded), ConfigError::QueueTooLarge { limit: 3 }, "`queue`"),
        (config.timer_capacity(3), ConfigError::TooManyTimers { limit: 2 }, "2 timer slots"),
        (config.queue(Queue::Priority(3)), ConfigError::NoRoomForPriorities, "`priorities: true`"),
        (config.timing(true), ConfigError::NoRoomForTiming, "`timing: true`"),
        (config.policy(Policy::Custom), ConfigError::NoHandler, "rejection_handler"),
    ] {
        let error = builder::<Plain, Resident>().build(config).unwrap_err();
        assert_eq!(error, expected);
        assert!(error.to_string().contains(fix), "{error}");
    }
}

#[test]
fn a_live_pool_grows_up_to_its_storage_and_no_further() {
    let pool = chip::<Plain>(ONE);
    let before = pool.settings();
    assert_eq!(pool.set_max_size(3), Err(ConfigError::TooManyWorkers { limit: 2 }));
    assert_eq!(pool.set_queue_capacity(4), Err(ConfigError::QueueTooLarge { limit: 3 }));
    assert_eq!(pool.settings(), before);
    assert_eq!((pool.set_max_size(2), pool.set_queue_capacity(3)), (Ok(()), Ok(())));
    load(&pool, 5, secs(1));
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::Saturated);
}

#[test]
fn a_pool_with_no_queue_or_result_slots_hands_off_ebbs_and_ends() {
    let pool = chip::<Bare>(elastic(1, 2).policy(Policy::Block));
    load(&pool, 3, secs(1));
    assert_ebbs(&pool, MINUTE, (2, 1));
    pool.shutdown();
    assert!(pool.await_termination(HOUR));
    assert_eq!(pool.stats().completed, 3);
}

#[test]
fn an_unstarted_pool_refuses_everything_until_it_is_started_once() {
    let pool = builder::<Plain, Resident>().unstarted();
    let refusals = [
        pool.execute(|| ()).unwrap_err().reason(),
        pool.submit(|| ()).unwrap_err().reason(),
        pool.schedule(HOUR, || ()).unwrap_err().reason(),
    ];
    assert_eq!(refusals, [RejectReason::NotStarted; 3]);
    assert_eq!(pool.set_sizes(1, 1), Err(ConfigError::NotStarted));
    assert_eq!(pool.scope(|scope| scope.spawn(|| "in place").join().unwrap()), "in place");
    assert_eq!((pool.prestart(), pool.stats().size, pool.stats().rejected), (0, 0, 3));

    assert_eq!(pool.start(workers(0)), Err(ConfigError::ZeroMax));
    assert_eq!(pool.start(ONE), Ok(()));
    assert_eq!(pool.start(workers(2)), Err(ConfigError::AlreadyStarted));
    assert_eq!((pool.submit(|| 1).unwrap().join().unwrap(), pool.settings().max_size), (1, 1));
}

#[test]
fn a_result_slot_is_held_until_both_the_task_and_its_handle_are_gone() {
    let pool = chip::<Plain>(Config::new());
    let [joined, dropped, detached, _kept] =
        [ZERO, ZERO, secs(5), ZERO].map(|length| pool.submit_with(nap(length)).unwrap());
    pool.settle();
    let mut taken = Vec::new();
    let mut free_slots = || {
        let before = taken.len();
        taken.extend(std::iter::from_fn(|| pool.submit(|| ()).ok()));
        taken.len() - before
    };
    assert_eq!(free_slots(), 0);
    joined.join().unwrap();
    drop(dropped);
    assert_eq!(free_slots(), 2);
    drop(detached);
    assert_eq!(free_slots(), 0);
    pool.advance(secs(5));
    assert_eq!(free_slots(), 1);
}

#[test]
fn with_no_result_slot_only_tasks_with_a_handle_are_refused() {
    let pool = chip::<Plain>(Config::new().policy(Policy::Block));
    let _held = [(); 4].map(|()| pool.submit(|| ()).unwrap());
    let refused = pool.submit(|| 6).unwrap_err();
    assert_eq!(refused.reason(), RejectReason::NoResultSlot);
    assert_eq!(refused.into_task()(), 6);
    assert_eq!(pool.schedule(HOUR, || ()).unwrap_err().reason(), RejectReason::NoResultSlot);
    let polled = pin!(pool.submit_async(|| ())).poll(&mut task::Context::from_waker(Waker::noop()));
    assert!(matches!(polled, Poll::Ready(Err(e)) if e.reason() == RejectReason::NoResultSlot));
    assert_eq!(pool.execute(|| ()).unwrap(), Admission::Accepted);
    assert_eq!(pool.scope(|scope| scope.spawn(|| "in place").join().unwrap()), "in place");
    assert_eq!(pool.stats().rejected, 3);
}

#[test]
fn every_fate_of_a_task_gives_its_result_slot_back() {
    let pool = chip::<Plain>(ONE.policy(Policy::DiscardOldest));
    for _ in 0..10 {
        assert!(pool.submit(|| panic_quietly()).unwrap().join().unwrap_err().is_panic());
        assert_eq!(pool.schedule(HOUR, || ()).unwrap().cancel(), Cancel::Removed);
        load(&pool, 1, secs(1));
        assert_eq!(pool.submit(|| ()).unwrap().cancel(), Cancel::Removed);
        let [displaced, _] = [(); 2].map(|()| pool.submit(|| ()).unwrap());
        assert!(displaced.join().unwrap_err().is_discarded());
        assert_eq!(pool.try_submit(|| ()).unwrap_err().reason(), RejectReason::Saturated);
        pool.wait_idle();
    }
}

#[test]
fn closures_and_results_of_the_full_size_arrive_whole_in_every_slot() {
    let pool = chip::<Plain>(Config::new());
    let blocks = [1, 2, 3, 4].map(|byte| [byte; 24]);
    let tasks = blocks.map(|block: [u8; 24]| pool.submit(move || block).unwrap());
    assert_eq!(tasks.map(|task| task.join().unwrap()), blocks);
    let tickers = [blocks[0], blocks[1]].map(|mut block| {
        let count_up = move || {
            block = block.map(|byte| byte + 1);
            if block == [9; 24] {
                std::ops::ControlFlow::Break(())
            } else {
                std::ops::ControlFlow::Continue(())
            }
        };
        pool.schedule_at_fixed_rate(ZERO, secs(1), count_up).unwrap()
    });
    assert_eq!(tickers.map(|ticker| ticker.join().is_ok()), [true; 2]);
    assert_eq!(pool.stats().completed, 4 + 8 + 7);
}

#[test]
fn every_timer_can_come_due_on_a_full_queue() {
    fn check<S: Storage>() {
        let pool = chip::<S>(workers(1));
        let fates = Fates::default();
        for round in 1..=3 {
            load(&pool, 4, secs(9));
            let _timers = [(); 2].map(|()| pool.schedule(secs(1), fates.task()).unwrap());
            assert_eq!(pool.schedule(HOUR, || ()).unwrap_err().reason(), RejectReason::Saturated);
            pool.advance(secs(1));
            assert_eq!(pool.stats().queued, 5);
            pool.wait_idle();
            assert_eq!(fates.ran(), 2 * round);
        }
    }
    check::<Plain>();
    check::<Full>();
}

/// The order in which a full queue runs three tasks and a fourth that displaces one.
fn order_after_displacing<S: Storage>(queue: Queue) -> Vec<i32> {
    let pool = chip::<S>(workers(1).queue(queue).policy(Policy::DiscardOldest));
    let order = Arc::new(Mutex::new(Vec::new()));
    load(&pool, 1, secs(1));
    for priority in [2, i32::MIN, i32::MAX, 1] {
        let order = order.clone();
        pool.with_priority(priority).execute(move || order.lock().unwrap().push(priority)).unwrap();
    }
    pool.wait_idle();
    order.lock().unwrap().clone()
}

#[test]
fn priorities_count_only_in_a_priority_queue() {
    assert_eq!(order_after_displacing::<Full>(Queue::Priority(3)), [i32::MAX, 2, 1]);
    assert_eq!(order_after_displacing::<Full>(Queue::Bounded(3)), [i32::MIN, i32::MAX, 1]);
    assert_eq!(order_after_displacing::<Plain>(Queue::Bounded(3)), [i32::MIN, i32::MAX, 1]);
}

#[test]
fn a_cancel_anywhere_in_the_ring_frees_a_place_and_keeps_the_order() {
    let pool = chip::<Plain>(workers(1));
    // Enough rounds to meet the ring's seam in every position.
    for cancelled in (0..3).cycle().take(15) {
        let order = Arc::new(Mutex::new(Vec::new()));
        let submit = |n| {
            let order = order.clone();
            pool.submit(move || order.lock().unwrap().push(n)).unwrap()
        };
        load(&pool, 1, secs(1));
        assert_eq!([0, 1, 2].map(submit)[cancelled].cancel(), Cancel::Removed);
        submit(3).join().unwrap();
        assert_eq!(*order.lock().unwrap(), Vec::from_iter((0..4).filter(|&n| n != cancelled)));
    }
}

#[test]
fn a_stopped_pool_ends_only_when_its_unrun_jobs_are_taken_or_dropped() {
    let pool = chip::<Plain>(workers(1));
    let fates = Fates::default();
    load(&pool, 1, HOUR);
    for _ in 0..3 {
        pool.execute(fates.task()).unwrap();
    }
    let mut unrun = pool.shutdown_now();
    unrun.next().unwrap().run();
    pool.settle();
    assert_eq!((pool.state(), pool.stats().size, pool.stats().queued), (State::Stop, 0, 2));
    drop(unrun);
    assert_eq!((pool.state(), fates.ran(), fates.dropped()), (State::Terminated, 1, 2));
}

#[test]
fn a_scope_on_a_stopped_pool_ends_while_the_unrun_jobs_are_still_unread() {
    let pool = chip::<Plain>(workers(1));
    let fates = Fates::default();
    load(&pool, 1, HOUR);
    let unrun = pool.scope(|scope| {
        scope.spawn(fates.task());
        pool.execute(fates.task()).unwrap();
        let joined = scope.spawn(|| 7);
        let unrun = pool.shutdown_now();
        assert_eq!(joined.join().unwrap(), 7);
        unrun
    });
    assert_eq!((fates.ran(), unrun.count(), fates.dropped()), (1, 1, 1));
}

#[test]
fn a_worker_runs_four_blocked_submissions_inside_each_other_and_no_more() {
    type Handle = ebbpool_core::PoolHandle<ebbpool::testing::Simulated<Bare, Resident>>;
    type Outcomes = Mutex<Vec<Result<Admission, RejectReason>>>;
    fn dig(pool: Arc<(Handle, Outcomes)>) {
        let deeper = pool.clone();
        let outcome = pool.0.execute(|| dig(deeper)).map_err(|refused| refused.reason());
        pool.1.lock().unwrap().push(outcome);
    }
    let pool = chip::<Bare>(workers(1).policy(Policy::Block));
    let shared = Arc::new((pool.handle(), Mutex::default()));
    dig(shared.clone());
    pool.settle();
    let mut expected = vec![Ok(Admission::Accepted), Err(RejectReason::Saturated)];
    expected.extend([Ok(Admission::RanOnCaller); 4]);
    assert_eq!(*shared.1.lock().unwrap(), expected);
}

#[test]
fn fixed_storage_keeps_time_stamps_beyond_32_bits() {
    let pool = chip::<Full>(Config::new().timing(true));
    pool.advance(HOUR + NANO);
    load(&pool, 2, HOUR);
    pool.wait_idle();
    let timing = pool.stats().timing.unwrap();
    assert_eq!((timing.waited, timing.ran), (HOUR, 2 * HOUR));
}

#[test]
fn a_scope_s_cancel_wakes_a_task_that_sleeps_on_its_spawner() {
    type Tiny = capacities!(workers: 1, queue: 0, closure_bytes: 16, stack_bytes: 256, results: 2);
    let pool = TestPool::<Tiny, Resident>::builder().build(Config::new()).unwrap();
    pool.scope(|scope| {
        scope.spawn_with(|context| context.sleep(secs(1)).map(|()| scope.cancel()));
        assert!(scope.spawn_with(|context| context.sleep(HOUR)).join().unwrap().is_err());
    });
    assert_eq!(pool.elapsed(), secs(1));
}
