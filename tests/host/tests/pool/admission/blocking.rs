//! Submitters that wait for room.

use std::time::Duration;

use ebbpool::{
    Admission, Context, Policy, Queue, RejectReason,
    testing::{Growing, OnDemand, Resident, Simulated, Spawner, Storage, TestPool, capacities},
};
use ebbpool_core::PoolHandle;
use ebbpool_host_tests::Fates;

use crate::support::clock::*;

/// A pool whose first room comes after `busy_for`.
fn full(policy: Policy, busy_for: Duration) -> TestPool {
    let pool = pool(ONE.policy(policy));
    load(&pool, 2, busy_for);
    pool
}

/// Has the running task of a full pool call `change` after five seconds, and go on for an hour.
fn full_until(
    policy: Policy,
    change: impl FnOnce(&PoolHandle<Simulated>) + Send + 'static,
) -> TestPool {
    let pool = pool(ONE.policy(policy));
    let handle = pool.handle();
    let task = move || {
        spend(&handle, secs(5));
        change(&handle);
        spend(&handle, HOUR);
    };
    pool.execute(task).unwrap();
    load(&pool, 1, ZERO);
    pool
}

#[test]
fn a_timed_block_gives_the_closure_back_exactly_at_its_limit() {
    for limit in [ZERO, NANO, secs(7)] {
        let pool = full(Policy::BlockFor(limit), HOUR);
        pool.advance(secs(1));
        let refused = pool.submit(|| 9).unwrap_err();
        assert_eq!((refused.reason(), pool.elapsed()), (RejectReason::Saturated, secs(1) + limit));
        assert_eq!(refused.into_task()(), 9);
        assert_eq!((pool.stats().rejected, pool.stats().queued), (1, 1));
    }
}

#[test]
fn a_blocked_submitter_gets_in_as_soon_as_there_is_room() {
    for policy in [Policy::Block, Policy::BlockFor(HOUR), Policy::BlockFor(secs(3))] {
        let pool = full(policy, secs(3));
        assert_eq!(pool.execute(|| ()).unwrap(), Admission::Accepted);
        assert_eq!((pool.elapsed(), pool.stats().rejected), (secs(3), 0));
    }
}

#[test]
fn a_blocked_hand_off_gets_the_worker_that_becomes_free() {
    let pool = pool(elastic(1, 1).policy(Policy::Block));
    load(&pool, 4, secs(3));
    assert_eq!((pool.elapsed(), pool.stats().completed), (secs(9), 3));
}

#[test]
fn a_wake_up_with_no_room_does_not_restart_the_limit() {
    let pool = full_until(Policy::BlockFor(secs(8)), |pool| pool.set_keep_alive(HOUR).unwrap());
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::Saturated);
    assert_eq!(pool.elapsed(), secs(8));
}

#[test]
fn a_larger_queue_or_max_lets_a_blocked_submitter_in_at_once() {
    let longer = full_until(Policy::Block, |pool| pool.set_queue_capacity(2).unwrap());
    let wider = full_until(Policy::Block, |pool| pool.set_max_size(2).unwrap());
    for (pool, size, queued) in [(longer, 1, 2), (wider, 2, 0)] {
        assert_eq!(pool.execute(|| ()).unwrap(), Admission::Accepted);
        let stats = pool.stats();
        assert_eq!((pool.elapsed(), stats.size, stats.queued), (secs(5), size, queued));
    }
}

#[test]
fn a_new_policy_or_a_shutdown_reaches_a_blocked_submitter() {
    let shorter = Policy::BlockFor(secs(6));
    for (pool, reason, at) in [
        (
            full_until(Policy::Block, move |pool| pool.set_policy(shorter).unwrap()),
            RejectReason::Saturated,
            secs(6),
        ),
        (
            full_until(Policy::BlockFor(MINUTE), |pool| pool.set_policy(Policy::Abort).unwrap()),
            RejectReason::Saturated,
            secs(5),
        ),
        (full_until(Policy::Block, PoolHandle::shutdown), RejectReason::ShutDown, secs(5)),
    ] {
        assert_eq!((pool.execute(|| ()).unwrap_err().reason(), pool.elapsed()), (reason, at));
    }
}

#[test]
fn a_lowered_capacity_blocks_until_the_queue_has_drained_below_it() {
    let pool = pool(ONE.queue(Queue::Bounded(4)).policy(Policy::Block));
    load(&pool, 5, secs(1));
    pool.set_queue_capacity(2).unwrap();
    pool.execute(|| ()).unwrap();
    assert_eq!((pool.elapsed(), pool.stats().queued), (secs(3), 2));
}

/// When each of two submitters in a row gets into a full queue of four, whose tasks take `micros`.
fn entries<S: Storage, K: Spawner>(policy: Policy, micros: u64) -> [u128; 2] {
    let pool = builder::<S, K>().build(ONE.queue(Queue::Bounded(4)).policy(policy)).unwrap();
    let length = Duration::from_micros(micros);
    // Room that came while nobody dozed must not count as a call.
    load(&pool, 1, ZERO);
    load(&pool, 1, length);
    [(); 2].map(|()| {
        load(&pool, 4 - pool.stats().queued + 1, length);
        pool.elapsed().as_micros()
    })
}

#[test]
fn on_a_host_a_submitter_dozes_until_the_queue_is_half_empty_or_for_a_millisecond() {
    let on_a_host = entries::<Growing, OnDemand>;
    assert_eq!(on_a_host(Policy::Block, 100), [200, 400]);
    assert_eq!(on_a_host(Policy::Block, 900), [1000, 2000]);
    assert_eq!(on_a_host(Policy::Block, 1100), [1100, 2200]);
    assert_eq!(on_a_host(Policy::BlockFor(Duration::from_micros(150)), 100), [150, 300]);
}

#[test]
fn in_firmware_a_submitter_takes_the_first_free_place() {
    type Chip = capacities!(workers: 1, queue: 4, closure_bytes: 16, stack_bytes: 0);
    assert_eq!(entries::<Chip, Resident>(Policy::Block, 100), [100, 200]);
}

#[test]
fn a_shutdown_ends_a_doze() {
    let pool = pool(ONE.policy(Policy::Block));
    let handle = pool.handle();
    let close = move |context: &mut Context<'_>| {
        nap(NANO)(context);
        handle.shutdown();
        nap(HOUR)(context);
    };
    pool.execute_with(close).unwrap();
    load(&pool, 1, ZERO);
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::ShutDown);
    assert_eq!(pool.elapsed(), NANO);
}

#[test]
fn trying_never_waits() {
    let pool = full(Policy::Block, HOUR);
    let fates = Fates::default();
    assert!(pool.try_execute(fates.task()).is_err());
    assert!(pool.try_submit(fates.task()).is_err());
    assert_eq!((pool.elapsed(), fates.dropped()), (ZERO, 2));
}

#[test]
fn a_worker_goes_over_the_bound_in_place_of_a_timed_block() {
    let pool = pool(elastic(1, 1).policy(Policy::BlockFor(HOUR)));
    let handle = pool.handle();
    let admission = pool.submit(move || handle.execute(|| ()).unwrap()).unwrap();
    assert_eq!((admission.join().unwrap(), pool.elapsed()), (Admission::Accepted, ZERO));
}

#[test]
fn slow_tasks_that_drain_steadily_hold_a_fast_spawner_back() {
    let pool = pool(workers(1));
    let longest = pool.scope(|scope| {
        let mut longest = 0;
        while pool.elapsed() < secs(5) {
            scope.spawn_with(|context| context.sleep(secs(1) / 40));
            longest = longest.max(pool.stats().queued);
            assert!(longest < 40_000);
        }
        scope.cancel();
        longest
    });
    assert!(longest > 8192);
}
