//! Posting and withdrawing.

use std::time::Duration;

use ebbpool::{Config, Policy, Queue, RejectReason};

use super::Rig;
use crate::{
    items::rig::workers,
    support::clock::{Census, HOUR, MINUTE, NANO, ZERO, nap, secs},
};

#[test]
fn posts_that_come_before_it_starts_share_one_run() {
    let rig = Rig::new(workers(2));
    let item = rig.item("item", ZERO);
    for second in [0, 60] {
        rig.post(item).unwrap();
        rig.interrupt(|isr| isr.post(item)).unwrap();
        rig.post(item).unwrap();
        assert_eq!(rig.times(MINUTE), [second]);
    }
    assert_eq!((rig.stats().accepted, rig.stats().completed), (2, 2));
}

#[test]
fn posts_while_it_runs_give_one_more_run_afterwards_though_a_worker_is_free() {
    let rig = Rig::new(workers(3));
    rig.prestart();
    let item = rig.item("item", secs(10));
    rig.post(item).unwrap();
    rig.advance(secs(1));
    rig.post(item).unwrap();
    rig.interrupt(|isr| isr.post(item)).unwrap();
    assert_eq!(rig.times(HOUR), [0, 10]);
}

#[test]
fn it_takes_its_turn_with_queued_tasks_and_a_second_post_keeps_its_place() {
    let rig = Rig::new(workers(1));
    let item = rig.item("item", secs(1));
    rig.task("a", secs(1));
    rig.task("b", secs(1));
    rig.post(item).unwrap();
    rig.task("c", secs(1));
    rig.post(item).unwrap();
    assert_eq!(rig.run(HOUR), [("a", 0), ("b", 1), ("item", 2), ("c", 3)]);
}

#[test]
fn one_that_keeps_posting_itself_lets_others_have_their_turn() {
    let (rig, mut runs) = (Rig::new(workers(1)), 0);
    let item = rig.item_with("item", move |pool, itself, context| {
        runs += 1;
        if runs < 3 {
            pool.post(itself).unwrap();
        }
        nap(secs(1))(context);
    });
    rig.post(item).unwrap();
    rig.task("task", secs(1));
    assert_eq!(rig.run(HOUR), [("item", 0), ("task", 1), ("item", 2), ("item", 3)]);
}

#[test]
fn it_can_back_off_by_setting_its_own_delay() {
    let (rig, mut delays) = (Rig::new(workers(1)), [1, 2, 4].into_iter());
    let item = rig.item_with("item", move |pool, itself, _| {
        delays.next().into_iter().for_each(|delay| pool.post_after(itself, secs(delay)).unwrap());
    });
    rig.post(item).unwrap();
    assert_eq!(rig.times(HOUR), [0, 1, 3, 7]);
}

#[test]
fn a_full_pool_takes_any_number_whatever_its_policy() {
    for policy in [Policy::Abort, Policy::Block, Policy::CallerRuns, Policy::DiscardOldest] {
        let rig = Rig::new(workers(1).policy(policy));
        (0..3).for_each(|_| rig.task("task", MINUTE));
        for _ in 0..10 {
            rig.post(rig.item("item", ZERO)).unwrap();
            rig.interrupt(|isr| isr.post(rig.item("item", ZERO))).unwrap();
            rig.interrupt(|isr| isr.post_after(rig.item("item", ZERO), secs(1))).unwrap();
        }
        assert_eq!(rig.times(HOUR), [&[0, 60, 120][..], &[180; 30]].concat());
        assert_eq!(rig.stats().rejected, 0);
    }
}

#[test]
fn it_takes_no_task_s_place_and_no_task_displaces_it() {
    let rig = Rig::new(workers(1).policy(Policy::DiscardOldest));
    rig.task("busy", secs(1));
    rig.post(rig.item("item", ZERO)).unwrap();
    ["a", "b", "c"].into_iter().for_each(|name| rig.task(name, ZERO));
    assert_eq!(rig.run(HOUR), [("busy", 0), ("item", 1), ("b", 1), ("c", 1)]);
}

#[test]
fn a_hand_off_pool_keeps_it_until_a_worker_is_free() {
    let rig = Rig::new(Config::new().max_size(1).queue(Queue::HandOff));
    rig.task("busy", MINUTE);
    rig.post(rig.item("item", ZERO)).unwrap();
    assert_eq!(rig.run(HOUR), [("busy", 0), ("item", 60)]);
}

#[test]
fn items_grow_the_pool_as_tasks_do() {
    let queues_first = workers(3).core_size(2);
    let hands_off = workers(3).core_size(1).queue(Queue::HandOff);
    for (config, starts) in [
        (queues_first, [0, 0, 60, 60]),
        (queues_first.grow_first(true), [0, 0, 0, 60]),
        (hands_off, [0, 0, 0, 60]),
    ] {
        for delay in [None, Some(ZERO), Some(NANO)] {
            let rig = Rig::new(config);
            for item in [(); 4].map(|()| rig.item("item", MINUTE)) {
                delay.map_or_else(|| rig.post(item), |delay| rig.post_after(item, delay)).unwrap();
            }
            assert_eq!(rig.times(HOUR), starts, "{config:?}, {delay:?}");
        }
    }
}

#[test]
fn it_grows_the_pool_past_the_core_size_when_the_queue_is_full() {
    let rig = Rig::new(workers(2).core_size(1));
    (0..3).for_each(|_| rig.task("task", MINUTE));
    rig.post(rig.item("item", MINUTE)).unwrap();
    assert_eq!((rig.times(HOUR), rig.stats().largest), (vec![0, 0, 60, 60], 2));
}

#[test]
fn each_post_after_starts_the_delay_again_be_it_longer_or_shorter() {
    let rig = Rig::new(workers(1));
    let item = rig.item("item", ZERO);
    rig.post_after(item, HOUR).unwrap();
    for _ in 0..3 {
        assert_eq!(rig.times(secs(19)), [0u64; 0]);
        rig.interrupt(|isr| isr.post_after(item, secs(20))).unwrap();
    }
    assert_eq!((rig.times(secs(20) - NANO), rig.stats().timers), (vec![], 1));
    assert_eq!(rig.times(NANO), [77]);
    assert_eq!((rig.times(2 * HOUR), rig.stats().accepted), (vec![], 1));
}

#[test]
fn post_after_leaves_a_run_that_is_queued() {
    for busy in [ZERO, secs(5)] {
        let rig = Rig::new(workers(1));
        let item = rig.item("item", ZERO);
        rig.task("task", busy);
        rig.settle();
        rig.post(item).unwrap();
        rig.post_after(item, MINUTE).unwrap();
        assert_eq!(rig.run(HOUR), [("task", 0), ("item", busy.as_secs()), ("item", 60)]);
    }
}

#[test]
fn a_delay_that_is_set_while_it_runs_counts_from_then_and_waits_for_the_run() {
    for (delay, times) in [(3, &[0, 10][..]), (30, &[0, 10, 31])] {
        let rig = Rig::new(workers(2));
        let item = rig.item("item", secs(10));
        rig.post(item).unwrap();
        rig.advance(secs(1));
        rig.post(item).unwrap();
        rig.post_after(item, secs(delay)).unwrap();
        assert_eq!(rig.times(HOUR), times);
    }
}

#[test]
fn post_leaves_a_pending_delay_alone() {
    let rig = Rig::new(workers(1));
    let item = rig.item("item", secs(10));
    rig.post_after(item, MINUTE).unwrap();
    rig.post(item).unwrap();
    rig.advance(secs(1));
    rig.post_after(item, MINUTE).unwrap();
    rig.post(item).unwrap();
    assert_eq!(rig.times(HOUR), [0, 10, 61]);
}

#[test]
fn delayed_items_run_by_due_time_and_then_in_the_order_posted() {
    let rig = Rig::new(workers(1));
    for (name, delay) in [("d", 9), ("b", 5), ("a", 1), ("c", 5)] {
        rig.post_after(rig.item(name, ZERO), secs(delay)).unwrap();
    }
    assert_eq!(rig.run(HOUR), [("a", 1), ("b", 5), ("c", 5), ("d", 9)]);
}

#[test]
fn a_delay_on_a_ticking_clock_never_ends_early() {
    let rig = Rig::from(|builder| builder.tick(secs(10)).build(workers(1)).unwrap());
    rig.prestart();
    rig.advance(secs(9));
    rig.interrupt(|isr| isr.post_after(rig.item("item", ZERO), secs(10))).unwrap();
    assert_eq!(rig.times(HOUR), [20]);
}

#[test]
fn a_delayed_item_keeps_one_worker_and_no_longer_than_it_must() {
    let rig = Rig::new(workers(1).core_size(0).keep_alive(secs(1)));
    let item = rig.item("item", ZERO);
    rig.post_after(item, HOUR).unwrap();
    assert_eq!((rig.times(HOUR + MINUTE), rig.stats().size), (vec![3600], 0));
    rig.post_after(item, HOUR).unwrap();
    rig.advance(MINUTE);
    assert!(rig.withdraw(item));
    assert_eq!((rig.times(MINUTE), rig.stats().size), (vec![], 0));
}

#[test]
fn the_longest_delay_and_period_never_come_and_can_be_replaced() {
    let rig = Rig::new(workers(1));
    let item = rig.item("item", ZERO);
    rig.post_after(item, Duration::MAX).unwrap();
    assert_eq!(rig.times(HOUR), [0u64; 0]);
    rig.post_every(item, Duration::MAX).unwrap();
    assert_eq!(rig.times(HOUR), [0u64; 0]);
    rig.post(item).unwrap();
    assert_eq!((rig.times(HOUR), rig.stats().timers), (vec![7200], 1));
}

#[test]
fn a_period_keeps_its_phase_and_skips_the_runs_that_it_missed() {
    let (rig, mut lengths) = (Rig::new(workers(2)), [3, 25].into_iter());
    let item = rig.item_with("item", move |_, _, context| {
        nap(secs(lengths.next().unwrap_or(0)))(context);
    });
    rig.prestart();
    rig.interrupt(|isr| isr.post_every(item, secs(10))).unwrap();
    assert_eq!((rig.times(MINUTE), rig.stats().missed_runs), (vec![10, 20, 50, 60], 2));
}

#[test]
fn post_adds_a_run_to_a_period_without_moving_it() {
    let rig = Rig::new(workers(1));
    let item = rig.item("item", secs(2));
    rig.post_every(item, secs(10)).unwrap();
    for wait in [3, 8] {
        rig.advance(secs(wait));
        rig.post(item).unwrap();
    }
    assert_eq!(rig.times(secs(20)), [3, 10, 12, 20, 30]);
}

#[test]
fn a_new_period_or_delay_replaces_a_period() {
    let rig = Rig::new(workers(1));
    let item = rig.item("item", secs(2));
    rig.post_every(item, secs(10)).unwrap();
    assert_eq!(rig.times(secs(11)), [10]);
    rig.post_every(item, secs(7)).unwrap();
    assert_eq!(rig.times(secs(19)), [18, 25]);
    rig.post_after(item, secs(20)).unwrap();
    assert_eq!(rig.times(HOUR), [50]);
}

#[test]
fn a_zero_period_is_refused_and_changes_nothing() {
    let rig = Rig::new(workers(1));
    let item = rig.item("item", ZERO);
    rig.post_after(item, MINUTE).unwrap();
    assert_eq!(rig.post_every(item, ZERO).unwrap_err().reason(), RejectReason::ZeroPeriod);
    assert_eq!(rig.times(HOUR), [60]);
}

#[test]
fn withdraw_takes_back_each_kind_of_pending_run_once() {
    for is_busy in [false, true] {
        let rig = Rig::new(workers(1));
        let item = rig.item("item", ZERO);
        rig.task("task", if is_busy { MINUTE } else { ZERO });
        rig.settle();
        assert!(!rig.withdraw(item));
        let posts: [&dyn Fn() -> _; 3] =
            [&|| rig.post(item), &|| rig.post_after(item, secs(1)), &|| {
                rig.post_every(item, secs(1))
            }];
        for post in posts {
            post().unwrap();
            assert!(rig.withdraw(item) && !rig.withdraw(item));
            post().unwrap();
            assert!(rig.interrupt(|isr| isr.withdraw(item) && !isr.withdraw(item)));
        }
        assert_eq!((rig.run(HOUR), rig.stats().cancelled), (vec![("task", 0)], 6));
        rig.post(item).unwrap();
        assert_eq!(rig.times(ZERO), [3600]);
    }
}

#[test]
fn withdraw_leaves_a_run_in_progress_and_takes_back_the_next() {
    let rig = Rig::new(workers(1));
    let item = rig.item_with("item", |_, _, context| context.sleep(MINUTE).unwrap());
    rig.post(item).unwrap();
    rig.settle();
    assert!(!rig.withdraw(item));
    rig.post(item).unwrap();
    assert!(rig.withdraw(item));
    rig.post_after(item, secs(1)).unwrap();
    assert!(rig.withdraw(item));
    assert_eq!((rig.times(HOUR), rig.stats().panicked), (vec![0], 0));
}

#[test]
fn a_periodic_item_can_withdraw_itself() {
    let (rig, mut runs) = (Rig::new(workers(1)), 0);
    let item = rig.item_with("item", move |pool, itself, _| {
        runs += 1;
        assert!(runs < 2 || pool.withdraw(itself));
    });
    rig.post_every(item, secs(10)).unwrap();
    assert_eq!((rig.times(HOUR), rig.stats().panicked), (vec![10, 20], 0));
}

#[test]
fn another_pool_can_have_it_only_while_it_is_idle() {
    let rig = Rig::new(workers(1));
    let (other, item) = (rig.second_pool(), rig.item("item", MINUTE));
    let assert_refused = || {
        for post in [other.post(item), other.post_after(item, ZERO), other.post_every(item, HOUR)] {
            assert_eq!(post.unwrap_err().reason(), RejectReason::PendingElsewhere);
        }
        assert!(other.interrupt(|isr| isr.post(item)).is_err() && !other.withdraw(item));
    };
    rig.post_after(item, secs(5)).unwrap();
    assert_refused();
    rig.advance(secs(10));
    assert_refused();
    assert_eq!(rig.times(MINUTE), [5]);
    other.post(item).unwrap();
    assert_eq!((rig.times(HOUR), other.stats().completed), (vec![70], 1));
}

#[test]
fn a_pool_that_has_not_started_refuses_it() {
    let rig = Rig::from(|builder| builder.unstarted());
    let item = rig.item("item", ZERO);
    for post in [rig.post(item), rig.interrupt(|isr| isr.post_after(item, ZERO))] {
        assert_eq!(post.unwrap_err().reason(), RejectReason::NotStarted);
    }
    rig.start(workers(1)).unwrap();
    rig.post(item).unwrap();
    assert_eq!(rig.times(HOUR), [0]);
}

#[test]
fn each_run_has_hooks_and_stats_and_a_panic_ends_only_the_period() {
    let (census, mut runs) = (Census::default(), 0);
    let rig = Rig::from(|builder| builder.hooks(census.clone()).build(workers(1)).unwrap());
    let item = rig.item_with("item", move |_, _, _| {
        runs += 1;
        assert_ne!(runs, 2);
    });
    rig.post_every(item, secs(10)).unwrap();
    assert_eq!(rig.times(MINUTE), [10, 20]);
    rig.post(item).unwrap();
    assert_eq!((rig.times(HOUR), census.tasks()), (vec![60], [3, 2, 1]));
    assert_eq!((rig.stats().completed, rig.stats().panicked), (3, 1));
}

#[test]
fn a_post_during_a_run_that_panics_is_not_lost() {
    let (rig, mut is_first) = (Rig::new(workers(1)), true);
    let item = rig.item_with("item", move |_, _, context| {
        nap(secs(10))(context);
        assert!(!std::mem::take(&mut is_first));
    });
    rig.post_every(item, MINUTE).unwrap();
    rig.advance(secs(61));
    rig.post(item).unwrap();
    assert_eq!(rig.times(HOUR), [60, 70]);
}

#[test]
fn it_runs_under_its_own_name_or_its_handle_s() {
    let rig = Rig::new(workers(1));
    let item = rig.item("own", MINUTE);
    for (pool, name) in [(rig.named("other"), "other"), (rig.handle(), "own")] {
        pool.post(item).unwrap();
        rig.settle();
        assert_eq!(rig.running_iter().map(|task| task.name).collect::<Vec<_>>(), [Some(name)]);
        rig.wait_idle();
    }
}
