//! Waits with a time limit, and the moment at which each wait ends.

use std::{
    pin::pin,
    sync::Arc,
    task::{Context, Wake, Waker},
};

use ebbpool::{State, testing::Simulated};
use ebbpool_core::PoolHandle;

use crate::support::clock::*;

#[test]
fn a_timed_join_ends_at_its_limit_and_the_task_goes_on() {
    let pool = pool(ONE);
    let task = pool.submit_with(|context| context.sleep(secs(10)).map(|()| 7)).unwrap();
    for (limit, elapsed) in [(ZERO, ZERO), (secs(4), secs(4)), (secs(6) - NANO, secs(10) - NANO)] {
        assert!(!task.wait_timeout(limit));
        assert_eq!(pool.elapsed(), elapsed);
    }
    assert!(task.wait_timeout(HOUR));
    assert!(task.wait_timeout(ZERO));
    assert_eq!((task.join().unwrap(), pool.elapsed()), (Ok(7), secs(10)));
}

#[test]
fn a_task_that_ends_at_the_limit_counts_as_finished() {
    let pool = pool(ONE);
    assert!(pool.submit_with(nap(secs(3))).unwrap().wait_timeout(secs(3)));
}

#[test]
fn a_worker_s_timed_join_of_a_queued_task_keeps_its_limit() {
    let pool = pool(ONE);
    let handle = pool.handle();
    let outer = pool.submit(move || {
        let inner = handle.submit_with(nap(HOUR)).unwrap();
        (inner.wait_timeout(secs(2)), now(&handle))
    });
    assert_eq!(outer.unwrap().join().unwrap(), (false, secs(2)));
}

#[test]
fn a_termination_wait_gives_false_at_its_limit_and_starts_no_shutdown() {
    let pool = pool(ONE);
    assert!(!pool.await_termination(ZERO));
    assert!(!pool.await_termination(secs(5)));
    assert_eq!((pool.elapsed(), pool.state()), (secs(5), State::Running));
}

#[test]
fn a_termination_wait_ends_with_the_last_queued_task() {
    let pool = pool(ONE);
    load(&pool, 2, secs(4));
    pool.shutdown();
    assert!(!pool.await_termination(secs(8) - NANO));
    assert!(pool.await_termination(HOUR));
    assert!(pool.await_termination(ZERO));
    assert_eq!(pool.elapsed(), secs(8));
}

#[test]
fn a_shutdown_with_a_limit_drains_until_then_and_reports_the_rest() {
    let pool = pool(workers(1));
    load(&pool, 5, secs(2));
    let report = pool.shutdown_timeout(secs(5));
    assert_eq!((report.terminated, report.stragglers, report.unrun.len()), (false, 1, 2));
    assert_eq!((pool.elapsed(), pool.stats().completed), (secs(5), 2));
    assert!(pool.await_termination(NANO));
}

#[test]
fn a_shutdown_with_a_limit_waits_only_for_the_timers_within_it() {
    let pool = pool(workers(1));
    let [soon, late] = [secs(2), HOUR].map(|delay| pool.schedule(delay, || 7).unwrap());
    let report = pool.shutdown_timeout(secs(5));
    assert_eq!((report.terminated, report.unrun.len(), pool.elapsed()), (true, 1, secs(2)));
    assert_eq!((soon.is_finished(), late.is_finished()), (true, false));
}

#[test]
fn a_worker_does_not_wait_for_its_own_pool_s_termination() {
    let pool = pool(ONE);
    let handle = pool.handle();
    assert!(!pool.submit(move || handle.await_termination(HOUR)).unwrap().join().unwrap());
    assert_eq!(pool.elapsed(), ZERO);
}

#[test]
fn wait_idle_ends_with_the_last_task_and_not_the_first() {
    let pool = pool(workers(2));
    pool.execute_with(nap(secs(9))).unwrap();
    load(&pool, 2, secs(2));
    pool.wait_idle();
    assert_eq!((pool.elapsed(), pool.stats().completed), (secs(9), 3));
}

#[test]
fn a_timed_poll_of_completions_waits_for_the_next_or_its_limit() {
    let pool = pool(workers(2));
    let mut completions = pool.completions();
    for length in [9, 4] {
        completions.push(pool.submit_with(nap(secs(length))).unwrap());
    }
    let mut poll = |limit| (completions.next_timeout(limit).map(|(n, _)| n), pool.elapsed());
    assert_eq!(poll(ZERO), (None, ZERO));
    assert_eq!(poll(secs(3)), (None, secs(3)));
    assert_eq!(poll(HOUR), (Some(1), secs(4)));
    assert_eq!(poll(HOUR), (Some(0), secs(9)));
    assert_eq!(poll(HOUR), (None, secs(9)));
}

#[test]
fn a_scope_ends_with_its_slowest_task() {
    let pool = pool(workers(3));
    pool.scope(|scope| {
        for length in [2, 7, 3] {
            scope.spawn_with(nap(secs(length)));
        }
    });
    assert_eq!(pool.elapsed(), secs(7));
}

#[test]
fn map_keeps_the_order_given_and_map_unordered_the_order_of_finishing() {
    let pool = pool(workers(3));
    let handle = pool.handle();
    let wait = move |length| {
        spend(&handle, secs(length));
        length
    };
    let ordered: Vec<_> = pool.map([3, 1, 2], wait.clone()).map(Result::unwrap).collect();
    assert_eq!((ordered, pool.elapsed()), (vec![3, 1, 2], secs(3)));
    let unordered: Vec<_> = pool.map_unordered([3, 1, 2], wait).map(Result::unwrap).collect();
    assert_eq!((unordered, pool.elapsed()), (vec![1, 2, 3], secs(6)));
}

#[test]
fn a_worker_sleeps_on_completions_while_their_tasks_run_elsewhere() {
    let pool = pool(workers(2));
    let (own, slow) = (pool.handle(), pool.submit_with(nap(HOUR)).unwrap());
    let reader = pool.submit(move || {
        let mut all = own.completions();
        all.push(slow);
        all.count()
    });
    assert_eq!((reader.unwrap().join().unwrap(), pool.elapsed()), (1, HOUR));
}

#[test]
fn completions_give_a_task_that_a_stop_left_to_its_scope_with_no_wait() {
    let pool = pool(workers(1));
    load(&pool, 1, HOUR);
    let ready = pool.scope(|scope| {
        let (mut all, [early, late]) = (pool.completions(), [1, 2].map(|n| scope.spawn(move || n)));
        all.push(early);
        assert!(pool.shutdown_now().is_empty());
        all.push(late);
        [(); 2].map(|()| all.next_timeout(ZERO).map(|(_, n)| n.unwrap()))
    });
    assert_eq!(ready, [Some(1), Some(2)]);
}

#[test]
fn a_waker_that_sleeps_on_an_idle_worker_does_not_use_up_the_wake_up_for_its_next_task() {
    struct Sleepy(PoolHandle<Simulated>);
    impl Wake for Sleepy {
        fn wake(self: Arc<Self>) {
            self.0.execute(|| ()).unwrap();
            spend(&self.0, secs(1));
        }
    }
    let pool = pool(elastic(1, 1));
    load(&pool, 1, secs(1));
    let waker = Waker::from(Arc::new(Sleepy(pool.handle())));
    let waiting = pin!(pool.submit_async(|| ()));
    assert!(waiting.poll(&mut Context::from_waker(&waker)).is_pending());
    pool.advance(secs(2));
    assert_eq!(pool.stats().completed, 2);
}
