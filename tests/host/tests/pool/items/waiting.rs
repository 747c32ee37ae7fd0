//! Waiting until an item is neither pending nor running.

use std::time::Duration;

use super::Rig;
use crate::{
    items::rig::{Item, workers},
    support::clock::{HOUR, MINUTE, ZERO, secs},
};

/// Has a task wait for `item`, and note how that ended.
fn wait_in_a_task(rig: &Rig, item: Item, limit: Duration) {
    let (pool, starts) = (rig.handle(), rig.starts.clone());
    let wait =
        Box::new(move || starts.note(if pool.wait_for(item, limit) { "idle" } else { "late" }));
    rig.execute(wait).unwrap();
}

#[test]
fn the_wait_covers_a_delay_a_run_and_a_run_that_was_posted_meanwhile() {
    let (rig, mut is_first) = (Rig::new(workers(1)), true);
    let item = rig.item_with("item", move |pool, itself, context| {
        if std::mem::take(&mut is_first) {
            pool.post(itself).unwrap();
        }
        context.sleep(secs(10)).unwrap();
    });
    assert!(rig.wait_for(item, ZERO));
    rig.post_after(item, MINUTE).unwrap();
    assert!(!rig.wait_for(item, ZERO) && rig.wait_for(item, Duration::MAX));
    assert_eq!((rig.times(ZERO), rig.elapsed()), (vec![60, 70], secs(80)));
}

#[test]
fn the_wait_for_a_periodic_item_ends_at_its_limit() {
    let rig = Rig::new(workers(1));
    let item = rig.item("item", ZERO);
    rig.post_every(item, secs(25)).unwrap();
    assert!(!rig.wait_for(item, MINUTE));
    assert_eq!((rig.times(ZERO), rig.elapsed()), (vec![25, 50], MINUTE));
}

#[test]
fn a_withdrawal_or_a_shutdown_ends_every_wait() {
    for shuts_down in [false, true] {
        let rig = Rig::new(workers(2));
        let item = rig.item("item", ZERO);
        rig.post_every(item, HOUR).unwrap();
        (0..2).for_each(|_| wait_in_a_task(&rig, item, Duration::MAX));
        rig.advance(MINUTE);
        if shuts_down {
            rig.shutdown()
        } else {
            assert!(rig.withdraw(item))
        }
        assert_eq!(rig.run(HOUR), [("idle", 60); 2]);
    }
}

#[test]
fn the_only_worker_runs_the_item_that_it_waits_for() {
    for delay in [ZERO, MINUTE] {
        let rig = Rig::new(workers(1));
        let item = rig.item("item", secs(1));
        wait_in_a_task(&rig, item, Duration::MAX);
        rig.post_after(item, delay).unwrap();
        assert_eq!(rig.run(HOUR), [("item", delay.as_secs()), ("idle", delay.as_secs() + 1)]);
    }
}

#[test]
fn a_waiting_worker_follows_a_change_of_the_delay() {
    for (delay, start) in [(5, 15), (100, 110)] {
        let rig = Rig::new(workers(1));
        let item = rig.item("item", ZERO);
        rig.post_after(item, MINUTE).unwrap();
        wait_in_a_task(&rig, item, Duration::MAX);
        rig.advance(secs(10));
        rig.post_after(item, secs(delay)).unwrap();
        assert_eq!(rig.run(HOUR), [("item", start), ("idle", start)]);
    }
}

#[test]
fn a_worker_s_timed_wait_runs_nothing_in_place() {
    let rig = Rig::new(workers(1));
    let item = rig.item("item", HOUR);
    wait_in_a_task(&rig, item, MINUTE);
    rig.post(item).unwrap();
    assert_eq!(rig.run(HOUR), [("late", 60), ("item", 60)]);
}

#[test]
fn an_item_that_waits_for_itself_is_told_no_at_once() {
    let rig = Rig::new(workers(2));
    let item =
        rig.item_with("item", |pool, itself, _| assert!(!pool.wait_for(itself, Duration::MAX)));
    rig.post(item).unwrap();
    assert_eq!((rig.times(ZERO), rig.stats().completed, rig.stats().panicked), (vec![0], 1, 0));
}

#[test]
fn a_pool_does_not_call_an_item_idle_while_another_has_it() {
    let rig = Rig::new(workers(1));
    let (other, item) = (rig.second_pool(), rig.item("item", HOUR));
    rig.post(item).unwrap();
    assert!(!other.wait_for(item, MINUTE));
    rig.wait_idle();
    assert!(other.wait_for(item, ZERO));
}

#[test]
fn wait_idle_waits_for_a_posted_item_and_not_for_a_delayed_one() {
    let rig = Rig::new(workers(1));
    rig.post_after(rig.item("delayed", ZERO), HOUR).unwrap();
    rig.post(rig.item("posted", MINUTE)).unwrap();
    rig.wait_idle();
    assert_eq!((rig.run(ZERO), rig.elapsed()), (vec![("posted", 0)], MINUTE));
}
