//! `Queue::Priority`.

use std::cmp::Reverse;

use ebbpool::{Admission, Cancel, Job, Policy, Queue, RejectReason};
use ebbpool_host_tests::occupy;
use futures::executor::block_on;

use crate::support::threads::*;

/// The order in which tasks of these priorities run, by their places in the list.
fn running_order(queue: Queue, priorities: &[i32]) -> Vec<usize> {
    let (pool, log) = (pool(1, 1, queue), Log::new());
    let busy = occupy(&pool, 1);
    for (place, &priority) in priorities.iter().enumerate() {
        pool.with_priority(priority).execute(log.task(place)).unwrap();
    }
    drop(busy);
    pool.wait_idle();
    log.take()
}

#[test]
fn higher_runs_first_and_equals_keep_their_order() {
    let priorities = [0, i32::MIN, 5, -1, i32::MAX, 5, 0];
    assert_eq!(running_order(Queue::Priority(7), &priorities), [4, 2, 5, 0, 6, 3, 1]);
}

#[test]
fn other_queues_ignore_priorities() {
    assert_eq!(running_order(Queue::Bounded(3), &[1, 3, 2]), [0, 1, 2]);
}

#[test]
fn a_handle_s_priority_goes_with_every_method_and_with_its_clones() {
    let (pool, log) = (pool(1, 1, Queue::Priority(9)), Log::new());
    let busy = occupy(&pool, 1);
    pool.with_priority(-1).execute(log.task("below")).unwrap();
    pool.execute(log.task("default")).unwrap();
    let urgent = pool.with_priority(1).handle();
    urgent.try_execute(log.task("try")).unwrap();
    urgent.submit(log.task("submit")).unwrap();
    block_on(urgent.submit_async(log.task("async"))).unwrap();
    urgent.scope(|scope| {
        scope.spawn(log.task("scoped"));
        drop(busy);
    });
    pool.wait_idle();
    assert_eq!(log.take(), ["try", "submit", "async", "scoped", "default", "below"]);
}

#[test]
fn an_urgent_task_gets_no_room_that_the_policy_does_not_make() {
    let pool = pool(1, 1, Queue::Priority(1));
    let _full = saturate(&pool);
    assert_eq!(refusal(pool.with_priority(9).execute(|| ())), RejectReason::Saturated);
}

#[test]
fn discard_oldest_displaces_the_oldest_of_the_least_urgent_or_else_the_new_task() {
    let pool = sized(1, 1, Queue::Priority(3)).policy(Policy::DiscardOldest).build().unwrap();
    let (busy, log) = (occupy(&pool, 1), Log::new());
    let give = |priority, name| pool.with_priority(priority).execute(log.task(name)).unwrap();
    for (priority, name) in [(5, "urgent"), (1, "old"), (1, "young")] {
        give(priority, name);
    }
    assert_eq!(give(0, "idle"), Admission::Discarded);
    assert_eq!(give(1, "equal"), Admission::DisplacedOldest);
    drop(busy);
    pool.wait_idle();
    assert_eq!((log.take(), counts(&pool)), (vec!["urgent", "young", "equal"], (4, 2, 0)));
}

#[test]
fn random_submissions_cancels_and_displacements_match_a_sorted_list() {
    const CAPACITY: usize = 24;
    for seed in 0..10 {
        let mut random = fastrand::Rng::with_seed(seed);
        let builder = sized(1, 1, Queue::Priority(CAPACITY)).policy(Policy::DiscardOldest);
        let (pool, log) = (builder.build().unwrap(), Log::new());
        let busy = occupy(&pool, 1);
        let mut model = Vec::new();
        for id in 0..300 {
            if random.usize(..3) == 0 && !model.is_empty() {
                let (_, _, handle): (i32, _, ebbpool::TaskHandle<()>) =
                    model.remove(random.usize(..model.len()));
                assert_eq!(handle.cancel(), Cancel::Removed, "seed {seed}");
            } else {
                let priority = random.i32(-3..3) + id / 60;
                model.push((
                    priority,
                    id,
                    pool.with_priority(priority).submit(log.task(id)).unwrap(),
                ));
            }
            if model.len() > CAPACITY {
                model.sort_by_key(|&(priority, id, _)| (priority, id));
                let (_, _, displaced) = model.remove(0);
                assert!(displaced.is_finished(), "seed {seed}");
                assert_eq!(failure(displaced.join()), "discarded");
            }
            assert_eq!(pool.stats().queued, model.len(), "seed {seed}");
        }
        if seed % 2 == 0 {
            pool.shutdown_now().into_iter().for_each(Job::run);
        }
        drop((busy, pool));
        model.sort_by_key(|&(priority, id, _)| (Reverse(priority), id));
        assert_eq!(log.take(), Vec::from_iter(model.iter().map(|task| task.1)), "seed {seed}");
    }
}
