//! What needs a spawner of one kind, or an optional capacity.

use ebbpool::{
    Config, Queue, RejectReason,
    testing::{Growing, OnDemand, Resident, capacities},
};

use super::rig::{Rig, workers};
use crate::support::clock::{HOUR, MINUTE, ZERO, secs};

type Host = Rig<Growing, OnDemand>;

#[test]
fn a_post_fails_only_if_there_is_no_worker_and_none_can_start() {
    let rig = Host::new(workers(2));
    let item = rig.item("item", ZERO);
    rig.fail_next_spawn();
    for post in [rig.post(item), rig.interrupt(|isr| isr.post(item))] {
        assert_eq!(post.unwrap_err().reason(), RejectReason::SpawnFailed);
    }
    assert!(rig.wait_for(item, ZERO));
    rig.task("task", MINUTE);
    rig.fail_next_spawn();
    rig.post(item).unwrap();
    assert_eq!(rig.run(HOUR).len(), 2);
}

#[test]
fn an_interrupt_starts_resident_workers_in_a_pool_with_no_queue() {
    type Least = capacities!(workers: 2, queue: 0, closure_bytes: 0, stack_bytes: 0);
    let rig = Rig::<Least, Resident>::new(Config::new().core_size(0).max_size(2));
    for name in ["a", "b", "c"] {
        rig.interrupt(|isr| isr.post(rig.item(name, MINUTE))).unwrap();
    }
    assert_eq!(rig.run(HOUR), [("a", 0), ("b", 0), ("c", 60)]);
    rig.interrupt(|isr| isr.post_after(rig.item("d", ZERO), MINUTE)).unwrap();
    assert_eq!(rig.run(HOUR), [("d", 3660)]);
}

#[test]
fn it_has_the_priority_of_the_handle_that_posted_it() {
    let rig = Host::new(workers(1).queue(Queue::Priority(4)));
    rig.task("busy", secs(1));
    rig.settle();
    rig.with_priority(-1).post(rig.item("low", ZERO)).unwrap();
    rig.task("task", ZERO);
    rig.with_priority(1).isr().post(rig.item("high", ZERO)).unwrap();
    assert_eq!(rig.run(HOUR), [("busy", 0), ("high", 1), ("task", 1), ("low", 1)]);
}

#[test]
fn its_wait_is_timed_from_the_first_post_or_from_its_due_time() {
    let rig = Host::new(workers(1).timing(true));
    let posted = rig.item("posted", secs(1));
    rig.task("busy", secs(10));
    rig.post_after(rig.item("delayed", secs(1)), secs(7)).unwrap();
    for _ in 0..2 {
        rig.advance(secs(2));
        rig.post(posted).unwrap();
    }
    assert_eq!(rig.times(HOUR), [0, 10, 11]);
    let timing = rig.stats().timing.unwrap();
    assert_eq!((timing.waited, timing.ran), (secs(8 + 4), secs(12)));
}

#[test]
fn the_stamp_of_an_extra_run_does_not_become_a_period_s_phase() {
    let (rig, period) = (Host::new(workers(1).timing(true)), MINUTE);
    let item = rig.item("item", secs(10));
    rig.post_every(item, period).unwrap();
    assert_eq!(rig.times(period + secs(5)), [60]);
    rig.post(item).unwrap();
    assert_eq!(rig.times(2 * period), [70, 120, 180]);
}

#[test]
fn it_takes_no_timer_s_slot() {
    type OneTimer =
        capacities!(workers: 1, queue: 2, closure_bytes: 8, stack_bytes: 0, results: 1, timers: 1);
    let rig = Rig::<OneTimer, Resident>::new(workers(1));
    rig.post_after(rig.item("before", ZERO), secs(1)).unwrap();
    let timer = rig.schedule(secs(2), || ()).unwrap();
    rig.post_after(rig.item("after", ZERO), secs(3)).unwrap();
    assert_eq!(rig.run(HOUR), [("before", 1), ("after", 3)]);
    assert!(timer.is_finished());
}
