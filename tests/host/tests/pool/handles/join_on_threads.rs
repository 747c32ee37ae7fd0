//! Joining a task.

use std::{
    sync::{Arc, mpsc},
    time::Duration,
};

use ebbpool::{Builder, Policy, ThreadPool};
use ebbpool_host_tests::{Fates, Gate, PATIENCE, occupy};

use crate::support::threads::*;

#[test]
fn join_waits_for_the_value() {
    let pool = ThreadPool::single();
    let busy = occupy(&pool, 1);
    let handle = pool.submit(|| vec![1, 2]).unwrap();
    let joiner = blocked(|| handle.join().unwrap());
    drop(busy);
    assert_eq!(joiner.finish(), [1, 2]);
}

#[test]
fn join_gives_the_task_s_panic_and_only_a_panic_has_a_payload() {
    let pool = ThreadPool::single();
    assert_eq!(failure(pool.submit(|| fail::<()>("no luck")).unwrap().join()), "no luck");
    let timer = pool.schedule(HOUR, || ()).unwrap();
    timer.cancel();
    assert_eq!(
        panic_of(|| timer.join().unwrap_err().into_panic()),
        "the task did not panic: check is_panic before into_panic"
    );
}

#[test]
fn a_timed_wait_leaves_the_task_to_be_waited_for_again() {
    let (pool, gate) = (ThreadPool::single(), Gate::default());
    let handle = pool.submit(gate.task()).unwrap();
    assert!(!handle.wait_timeout(Duration::ZERO) && !handle.is_finished());
    gate.open();
    assert!(handle.wait_timeout(Duration::MAX) && handle.is_finished());
    assert!(handle.wait_timeout(Duration::ZERO));
    handle.join().unwrap();
}

#[test]
fn a_value_a_panic_a_cancel_and_a_discard_each_wake_every_waiter() {
    for ending in ["value", "panic", "cancelled", "discarded"] {
        let pool = tiny(Policy::DiscardOldest);
        let mut busy = Some(occupy(&pool, 1));
        let task = move || if ending == "panic" { fail(ending) } else { ending.to_string() };
        let handle = Arc::new(pool.submit(task).unwrap());
        let waiters = [Arc::clone(&handle), Arc::clone(&handle)]
            .map(|handle| blocked(move || handle.wait_timeout(PATIENCE)));
        match ending {
            "cancelled" => drop(handle.cancel()),
            "discarded" => drop(pool.execute(|| ())),
            _ => drop(busy.take()),
        }
        assert_eq!(waiters.map(Blocked::finish), [true; 2]);
        let (Ok(said) | Err(said)) = told(Arc::into_inner(handle).unwrap().join());
        assert_eq!(said, ending);
    }
}

#[test]
fn when_join_returns_the_captures_are_gone_the_task_is_counted_and_its_worker_is_free() {
    let (pool, token) = (ThreadPool::single(), Arc::new(()));
    for round in 1..=200 {
        let held = Arc::clone(&token);
        pool.submit(move || Arc::strong_count(&held)).unwrap().join().unwrap();
        assert_eq!((Arc::strong_count(&token), load(&pool)), (1, (1, 0, 0)));
        assert_eq!(counts(&pool), (round, 0, 0));
    }
}

#[test]
fn dropping_a_handle_lets_the_task_run_and_its_value_is_dropped_once() {
    let (pool, fates) = (ThreadPool::single(), Fates::default());
    let busy = occupy(&pool, 1);
    let give = |value| move || value;
    drop(pool.submit(give(fates.task())).unwrap());
    let kept = pool.submit(give(fates.task())).unwrap();
    drop(busy);
    pool.wait_idle();
    assert_eq!((counts(&pool), fates.dropped()), ((3, 0, 0), 1));
    drop(kept);
    assert_eq!(fates.dropped(), 2);
}

#[test]
fn a_task_is_not_counted_until_its_unwanted_value_is_gone() {
    let (pool, gate) = (ThreadPool::single(), Gate::default());
    let (busy, destructor) = (occupy(&pool, 1), gate.clone());
    drop(pool.submit(|| OnDrop(move || destructor.pass())).unwrap());
    drop(busy);
    gate.await_arrivals(1);
    assert_eq!((load(&pool), counts(&pool)), ((1, 1, 0), (1, 0, 0)));
    gate.open();
}

#[test]
fn a_handle_outlives_its_pool() {
    let handle = ThreadPool::single().submit(|| [7_u64; 100]).unwrap();
    assert_eq!(handle.join().unwrap(), [7; 100]);
}

#[test]
fn a_panic_that_nobody_joins_is_still_reported() {
    let (sender, receiver) = mpsc::channel();
    let pool = Builder::single().after_task(move |task| sender.send(task.is_panic()).unwrap());
    let pool = pool.build().unwrap();
    drop(pool.submit(|| fail::<()>("unseen")).unwrap());
    pool.wait_idle();
    assert_eq!((Vec::from_iter(receiver.try_iter()), counts(&pool)), (vec![true], (1, 0, 1)));
}
