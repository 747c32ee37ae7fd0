//! `reschedule` and `reconfigure`.

use std::{ops::ControlFlow, time::Duration};

use ebbpool::{Admission, Config, ConfigError, Policy, Queue, testing::TestPool};

use crate::support::{clock::*, service::*};

#[test]
fn reschedule_moves_a_timer_either_way_counting_from_now() {
    let (pool, starts) = watched(workers(1));
    let timers = [0, 1].map(|number| pool.schedule(secs(9), starts.task(number, 0)).unwrap());
    pool.advance(secs(2));
    assert!(timers[0].reschedule(Duration::MAX) && timers[0].reschedule(secs(20)));
    assert!(timers[1].reschedule(secs(1)));
    assert_eq!(timers[0].time_until_due(), Some(secs(20)));
    assert_eq!(fates(timers), ["ran"; 2]);
    assert_eq!((starts.take(), books(&pool)), (vec![(1, 3), (0, 22)], [2, 0, 0]));
}

#[test]
fn reschedule_is_false_for_all_but_a_timer_that_is_not_yet_due() {
    let pool = pool(workers(1));
    let timer = |delay| pool.schedule(secs(delay), take(5)).unwrap();
    let (running, due, cancelled) = (timer(0), timer(1), timer(9));
    let plain = pool.submit(|| ()).unwrap();
    cancelled.cancel();
    pool.advance(secs(1));
    let handles = [running, due, cancelled, plain];
    assert!(handles.iter().all(|handle| !handle.reschedule(HOUR)));
    pool.advance(MINUTE);
    assert!(handles.iter().all(|handle| handle.is_finished() && !handle.reschedule(HOUR)));
}

#[test]
fn the_later_runs_of_a_periodic_task_follow_the_one_that_was_moved() {
    let (pool, starts) = watched(workers(1));
    let run = starts.task(0, 0);
    let ticker = pool.schedule_at_fixed_rate(ZERO, secs(10), move || {
        run();
        ControlFlow::Continue(())
    });
    pool.advance(secs(1));
    assert!(ticker.unwrap().reschedule(secs(2)));
    pool.advance(secs(15));
    assert_eq!(starts.take(), [(0, 0), (0, 3), (0, 13)]);
}

#[test]
fn a_timer_can_be_moved_during_a_shutdown_but_not_to_never() {
    let pool = pool(workers(1));
    let timer = pool.schedule(HOUR, || ()).unwrap();
    pool.shutdown();
    assert!(timer.reschedule(MINUTE) && !timer.reschedule(Duration::MAX));
    assert!(pool.await_termination(MINUTE));
    assert_eq!(fates([timer]), ["ran"]);
}

#[test]
fn reconfigure_gives_the_settings_of_a_new_pool_or_changes_nothing() {
    let pool = pool(bounded(2, 5, Policy::Discard).timing(true).keep_alive(HOUR));
    let before = pool.settings();
    for bad in [workers(2).core_size(3), workers(0), workers(9).policy(Policy::Custom)] {
        let at_build: Result<TestPool, ConfigError> = TestPool::new(bad);
        assert_eq!(pool.reconfigure(bad), Err(at_build.unwrap_err()));
        assert_eq!(pool.settings(), before);
    }
    for good in [Config::new(), elastic(1, 7)] {
        pool.reconfigure(good).unwrap();
        assert_eq!(pool.settings(), crate::support::clock::pool(good).settings());
    }
}

#[test]
fn any_queue_can_replace_any_other_under_load() {
    let queues = [Queue::Bounded(200), Queue::Priority(200), Queue::Unbounded, Queue::HandOff];
    for (old, new) in queues.into_iter().flat_map(|old| queues.map(|new| (old, new))) {
        let config = |queue| workers(1).queue(queue).policy(Policy::Block);
        let (pool, starts) = watched(config(old));
        let lane = pool.lane(1);
        for (queue, numbers) in [(new, 0..20), (old, 20..40)] {
            for number in numbers {
                starts.give(&lane.with_priority(number as i32 % 3), [number]);
                pool.execute(take(1)).unwrap();
                pool.with_priority(number as i32 % 5).submit(take(1)).unwrap();
            }
            pool.reconfigure(config(queue).timing(queue == new)).unwrap();
        }
        pool.wait_idle();
        assert_eq!(starts.numbers(), Vec::from_iter(0..40), "{old:?} to {new:?}");
        assert_eq!(books(&pool), [120, 0, 0]);
    }
}

#[test]
fn a_larger_size_starts_workers_for_the_backlog_and_a_smaller_one_ends_them() {
    let (pool, starts) = watched(workers(1));
    starts.give(&pool.lane(3), 0..9);
    for size in [4, 1] {
        pool.reconfigure(workers(size)).unwrap();
        pool.advance(secs(1));
        assert_eq!(pool.stats().active, size.min(3));
    }
}

#[test]
fn a_reload_that_names_no_policy_keeps_the_rejection_handler() {
    let pool: TestPool = builder()
        .rejection_handler(|overflow| drop(overflow.take()))
        .build(ONE.policy(Policy::Custom))
        .unwrap();
    load(&pool, 2, secs(1));
    pool.reconfigure(ONE).unwrap();
    assert_eq!(pool.execute(|| ()).unwrap(), Admission::TakenByHandler);
    pool.reconfigure(ONE.policy(Policy::Discard)).unwrap();
    assert_eq!(pool.execute(|| ()).unwrap(), Admission::Discarded);
}
