//! Submitters that wait for room.

use std::time::Duration;

use ebbpool::{Admission, Policy, PoolHandle, Queue, RejectReason};
use ebbpool_host_tests::{Gate, occupy};

use crate::support::threads::*;

type Submitter = Blocked<Result<Admission, RejectReason>>;

#[track_caller]
fn submitter(pool: &PoolHandle, task: impl FnOnce() + Send + 'static) -> Submitter {
    blocked_on(pool, |pool| pool.execute(task).map_err(|refused| refused.reason()))
}

#[test]
fn a_blocked_submitter_gets_in_at_the_first_free_slot() {
    for policy in [Policy::Block, Policy::BlockFor(HOUR), Policy::BlockFor(Duration::MAX)] {
        let (pool, next) = (tiny(policy), Gate::default());
        let busy = occupy(&pool, 1);
        pool.execute(next.task()).unwrap();
        let waiting = submitter(&pool, || ());
        drop(busy);
        assert_eq!(waiting.finish(), Ok(Admission::Accepted));
        assert_eq!((load(&pool), counts(&pool)), ((1, 1, 1), (1, 0, 0)));
        next.open();
    }
}

#[test]
fn on_a_hand_off_pool_it_waits_for_a_free_worker() {
    let pool = sized(1, 1, Queue::HandOff).policy(Policy::Block).build().unwrap();
    let busy = occupy(&pool, 1);
    let waiting = submitter(&pool, || ());
    drop(busy);
    assert_eq!(waiting.finish(), Ok(Admission::Accepted));
}

#[test]
fn a_cancel_lets_it_in() {
    let pool = tiny(Policy::Block);
    let (_busy, queued) = saturate(&pool);
    let waiting = submitter(&pool, || ());
    queued.cancel();
    assert_eq!(waiting.finish(), Ok(Admission::Accepted));
}

#[test]
fn a_resize_lets_in_all_that_fit() {
    let resizes: [fn(&PoolHandle) -> _; 3] = [
        |pool| pool.set_queue_capacity(3),
        |pool| pool.set_max_size(3),
        |pool| pool.set_sizes(3, 3),
    ];
    for resize in resizes {
        let (pool, gate) = (tiny(Policy::Block), Gate::default());
        let _busy = occupy(&pool, 1);
        pool.execute(gate.task()).unwrap();
        let waiting = [(); 2].map(|()| submitter(&pool, gate.task()));
        resize(&pool).unwrap();
        assert_eq!(waiting.map(Blocked::finish), [Ok(Admission::Accepted); 2]);
        gate.open();
    }
}

#[test]
fn a_new_policy_reaches_it() {
    let pool = tiny(Policy::Block);
    let _full = saturate(&pool);
    let waiting = submitter(&pool, || ());
    pool.set_policy(Policy::Discard).unwrap();
    assert_eq!(waiting.finish(), Ok(Admission::Discarded));
}

#[test]
fn a_shutdown_gives_every_blocked_submitter_its_closure_back() {
    let pool = tiny(Policy::Block);
    let _full = saturate(&pool);
    let waiting = [(); 3].map(|()| submitter(&pool, || ()));
    pool.shutdown();
    assert_eq!(waiting.map(Blocked::finish), [Err(RejectReason::ShutDown); 3]);
    assert_eq!(counts(&pool), (0, 3, 0));
}

#[test]
fn blocking_for_no_time_refuses_at_once() {
    let pool = tiny(Policy::BlockFor(Duration::ZERO));
    let _full = saturate(&pool);
    assert_eq!(refusal(pool.execute(|| ())), RejectReason::Saturated);
}

#[test]
fn a_worker_of_another_pool_blocks_like_any_thread() {
    let (pool, other) = (tiny(Policy::Block), tiny(Policy::Block));
    let ((busy, _), full) = (saturate(&pool), pool.handle());
    let waiting = other.submit(move || full.execute(|| ()).ok()).unwrap();
    assert!(!waiting.wait_timeout(MOMENT));
    drop(busy);
    assert_eq!(waiting.join().unwrap(), Some(Admission::Accepted));
}
