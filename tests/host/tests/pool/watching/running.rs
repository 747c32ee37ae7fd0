//! Names, the list of running tasks, what `after_task` is told, and the books.

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
    time::Duration,
};

use ebbpool::{Hooks, Outcome, Policy, WorkItem, testing::TestPool};

use crate::support::{clock::*, service::*};

type Told = (Option<&'static str>, Option<Duration>, Option<Duration>);

#[derive(Clone, Default)]
struct Outcomes(Arc<Mutex<Vec<Told>>>);

impl Hooks for Outcomes {
    fn after_task(&self, outcome: Outcome<'_>) {
        self.0.lock().unwrap().push((outcome.name(), outcome.waited(), outcome.ran()));
    }
}

fn running(pool: &Pool) -> Vec<(Option<&'static str>, Option<Duration>)> {
    pool.running().into_iter().map(|task| (task.name, task.elapsed)).collect()
}

#[test]
fn running_lists_each_task_on_a_worker_with_its_name_and_with_timing_its_age() {
    for timing in [true, false] {
        let pool = pool(workers(2).timing(timing));
        let age = |seconds| timing.then_some(secs(seconds));
        pool.named("first").named("resize").lane(1).execute(take(5)).unwrap();
        pool.advance(secs(1));
        pool.execute(take(9)).unwrap();
        pool.named("queued").execute(take(1)).unwrap();
        pool.advance(secs(2));
        assert_eq!(running(&pool), [(Some("resize"), age(3)), (None, age(2))]);
        pool.advance(secs(2));
        assert_eq!(running(&pool), [(Some("queued"), age(0)), (None, age(4))]);
        pool.wait_idle();
        assert_eq!(running(&pool), []);
    }
}

#[test]
fn a_task_is_listed_under_the_innermost_name_while_it_runs_another_in_place() {
    let pool = pool(workers(1));
    let own = pool.handle();
    let outer = move || {
        fates(own.named("inner").submit(take(1)));
        fates(own.submit(take(1)));
        take(1)();
    };
    pool.named("outer").execute(outer).unwrap();
    pool.settle();
    for name in ["inner", "outer", "outer"] {
        assert_eq!(running(&pool), [(Some(name), None)]);
        pool.advance(secs(1));
    }
}

#[test]
fn after_task_is_told_the_name_and_with_timing_the_times() {
    for timing in [true, false] {
        let outcomes = Outcomes::default();
        let pool: TestPool =
            builder().hooks(outcomes.clone()).build(workers(2).timing(timing)).unwrap();
        let lane = pool.lane(1);
        lane.execute(take(3)).unwrap();
        lane.named("timer").schedule(secs(1), take(4)).unwrap();
        lane.named("item").map([2], |seconds| take(seconds)()).for_each(drop);
        pool.wait_idle();
        let told =
            |name, waited, ran| (name, timing.then_some(secs(waited)), timing.then_some(secs(ran)));
        let expected = [told(None, 0, 3), told(Some("item"), 3, 2), told(Some("timer"), 4, 4)];
        assert_eq!(*outcomes.0.lock().unwrap(), expected);
    }
}

#[test]
fn the_oldest_queued_task_may_be_in_a_lane() {
    let (pool, starts) = watched(workers(2).timing(true));
    starts.give(&pool.lane(1), 0..2);
    pool.advance(millis(500));
    assert_eq!(pool.stats().timing.unwrap().oldest_queued, Some(millis(500)));
}

#[test]
fn the_books_balance_after_every_way_in_and_out() {
    static ITEM: WorkItem<()> = WorkItem::new((), |(), _| ());
    let pool = pool(bounded(1, 2, Policy::DiscardOldest));
    let tick = || ControlFlow::Continue(());
    pool.schedule_at_fixed_rate(ZERO, secs(1), tick).unwrap();
    pool.advance(secs(2));
    assert_eq!(books(&pool), [3, 0, 0]);
    load(&pool, 4, HOUR);
    assert_eq!(books(&pool), [3, 1, 0], "displaced");
    for policy in [Policy::Abort, Policy::Discard, Policy::CallerRuns] {
        pool.set_policy(policy).unwrap();
        drop(pool.execute(|| ()));
        assert_eq!(books(&pool), [3, 1, 0], "never accepted");
    }
    pool.schedule(HOUR, || ()).unwrap().cancel();
    pool.post_after(&ITEM, HOUR).unwrap();
    pool.post(&ITEM).unwrap();
    assert!(pool.withdraw(&ITEM));
    assert_eq!(books(&pool), [3, 3, 0]);
    pool.scope(|scope| (scope.spawn(|| ()), scope.cancel()).1);
    assert_eq!(books(&pool), [3, 4, 0]);
    pool.schedule(HOUR, || ()).unwrap();
    assert_eq!(pool.shutdown_now().len(), 3);
    assert!(pool.await_termination(NANO));
    assert_eq!(books(&pool), [4, 8, 0]);
}
