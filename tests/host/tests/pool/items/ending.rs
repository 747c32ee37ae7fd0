//! A shutdown treats a posted item as a task, and a delayed or periodic one as a timer.

use std::time::Duration;

use ebbpool::{Config, RejectReason, State};

use super::Rig;
use crate::{
    items::rig::{Item, workers},
    support::clock::{HOUR, MINUTE, ZERO, secs},
};

/// At second 0: one item that runs for ten seconds, and one each that is queued, delayed and periodic.
fn loaded(config: Config) -> (Rig, [Item; 4]) {
    let rig = Rig::new(config);
    let running = rig.item("running", secs(10));
    let [queued, delayed, periodic] =
        ["queued", "delayed", "periodic"].map(|name| rig.item(name, ZERO));
    rig.post(running).unwrap();
    rig.post(queued).unwrap();
    rig.post_after(delayed, MINUTE).unwrap();
    rig.post_every(periodic, secs(20)).unwrap();
    assert_eq!(rig.run(ZERO), [("running", 0)]);
    (rig, [running, queued, delayed, periodic])
}

/// The pool has ended, and left each item free for another.
#[track_caller]
fn assert_released(rig: &Rig, items: &[Item]) {
    assert_eq!(rig.state(), State::Terminated);
    let other = rig.second_pool();
    for &item in items {
        assert!(rig.wait_for(item, ZERO));
        other.post(item).unwrap();
    }
    assert_eq!(rig.run(HOUR).len(), items.len());
}

#[test]
fn shutdown_runs_queued_and_delayed_items_ends_periods_and_refuses_posts() {
    let (rig, items) = loaded(workers(1));
    rig.shutdown();
    for item in items {
        for post in [rig.post(item), rig.interrupt(|isr| isr.post_after(item, ZERO))] {
            assert_eq!(post.unwrap_err().reason(), RejectReason::ShutDown);
        }
    }
    assert_eq!(rig.run(HOUR), [("queued", 10), ("delayed", 60)]);
    assert_released(&rig, &items);
}

#[test]
fn shutdown_can_be_set_to_cancel_delayed_items() {
    let (rig, items) = loaded(workers(1).cancel_timers_on_shutdown(true));
    rig.post_after(items[0], MINUTE).unwrap();
    rig.shutdown();
    assert_eq!((rig.run(secs(10)), rig.stats().cancelled), (vec![("queued", 10)], 3));
    assert_released(&rig, &items);
}

#[test]
fn shutdown_keeps_a_run_that_was_posted_while_the_item_ran() {
    for (delay, start) in [(None, 10), (Some(MINUTE), 60)] {
        let rig = Rig::new(workers(1));
        let item = rig.item("item", secs(10));
        rig.post(item).unwrap();
        rig.settle();
        delay.map_or_else(|| rig.post(item), |delay| rig.post_after(item, delay)).unwrap();
        rig.shutdown();
        assert_eq!(rig.times(HOUR), [0, start]);
        assert_released(&rig, &[item]);
    }
}

#[test]
fn shutdown_ends_the_period_of_an_item_that_is_running() {
    let rig = Rig::new(workers(1));
    let item = rig.item("item", secs(5));
    rig.post_every(item, secs(10)).unwrap();
    rig.advance(secs(11));
    rig.shutdown();
    assert_eq!(rig.times(secs(4)), [10]);
    assert_released(&rig, &[item]);
}

#[test]
fn withdrawing_the_last_delayed_item_lets_a_pool_that_is_shut_down_end() {
    let (rig, items) = loaded(workers(1));
    rig.shutdown();
    rig.run(secs(30));
    assert!(rig.interrupt(|isr| isr.withdraw(items[2])));
    rig.settle();
    assert_released(&rig, &items);
}

#[test]
fn an_item_that_is_never_due_does_not_hold_up_a_shutdown() {
    let rig = Rig::new(workers(1));
    let item = rig.item("item", ZERO);
    rig.post_after(item, Duration::MAX).unwrap();
    rig.shutdown();
    rig.settle();
    assert_released(&rig, &[item]);
}

#[test]
fn shutdown_now_interrupts_a_running_item_and_returns_the_waiting_ones_to_run_or_drop() {
    let (rig, items) = loaded(workers(1));
    rig.post(items[0]).unwrap();
    let mut unrun = Vec::from_iter(rig.shutdown_now());
    assert_eq!((rig.run(ZERO), unrun.len()), (vec![], 2));
    let refused = rig.second_pool().post(items[1]).unwrap_err();
    assert_eq!(refused.reason(), RejectReason::PendingElsewhere);
    unrun.remove(0).run();
    drop(unrun);
    assert_eq!(rig.run(ZERO), [("queued", 0)]);
    assert_released(&rig, &items);
}

#[test]
fn shutdown_timeout_runs_what_is_due_within_its_limit_and_returns_the_rest() {
    for (limit, started, unrun) in [(5, 0, 2), (30, 1, 1), (90, 2, 0)] {
        let (rig, items) = loaded(workers(1));
        let returned = Vec::from_iter(rig.shutdown_timeout(secs(limit)).unrun).len();
        assert_eq!((returned, rig.run(ZERO).len()), (unrun, started));
        assert_released(&rig, &items);
    }
}
