//! Tasks that run once, after a delay.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{self, Poll, Wake, Waker},
};

use ebbpool::{Admission, Cancel, Interrupted, Policy, Queue, RejectReason, State};
use ebbpool_host_tests::{Fates, shared::panic_quietly};

use crate::support::clock::*;

#[test]
fn a_timer_runs_exactly_when_it_is_due() {
    let pool = pool(ONE);
    pool.advance(secs(1));
    let timer = pool.schedule(HOUR, || 7).unwrap();
    assert_eq!(timer.time_until_due(), Some(HOUR));
    pool.advance(HOUR - NANO);
    assert_eq!((timer.is_finished(), timer.time_until_due()), (false, Some(NANO)));
    pool.advance(NANO);
    assert_eq!((timer.is_finished(), timer.time_until_due()), (true, None));
    assert_eq!(timer.join().unwrap(), 7);
}

#[test]
fn only_a_timer_that_is_not_yet_due_has_time_left() {
    let pool = pool(ONE);
    load(&pool, 1, HOUR);
    let (queued, due) = (pool.submit(|| ()).unwrap(), pool.schedule(ZERO, || ()).unwrap());
    let cancelled = pool.schedule(secs(1), || ()).unwrap();
    cancelled.cancel();
    // It takes the place that the cancelled one had.
    let later = pool.schedule(secs(2), || ()).unwrap();
    let left = [queued, due, cancelled, later].map(|handle| handle.time_until_due());
    assert_eq!(left, [None, None, None, Some(secs(2))]);
}

#[test]
fn timers_run_by_due_time_and_ties_in_the_order_scheduled() {
    let pool = pool(ONE);
    let log = Log::new(&pool);
    for (name, delay) in [("e", 9), ("b", 4), ("a", 0), ("c", 4)] {
        pool.schedule(secs(delay), log.task(name)).unwrap();
    }
    pool.advance(secs(1));
    pool.schedule(secs(3), log.task("d")).unwrap();
    pool.advance(HOUR);
    let expected = [("a", 0), ("b", 4), ("c", 4), ("d", 4), ("e", 9)];
    assert_eq!(log.take(), expected.map(|(name, at)| (name, secs(at))));
}

#[test]
fn many_timers_with_random_cancels_each_run_on_time_and_in_order() {
    let mut random = fastrand::Rng::with_seed(1);
    let pool = pool(ONE);
    let runs = Arc::new(AtomicUsize::new(0));
    let schedule = |_| {
        let (delay, handle, runs) = (secs(random.u64(1..100)), pool.handle(), runs.clone());
        (delay, pool.schedule(delay, move || (now(&handle), runs.fetch_add(1, Relaxed))).unwrap())
    };
    let mut timers: Vec<_> = (0..600).map(schedule).collect();
    while timers.len() > 300 {
        assert_eq!(timers.remove(random.usize(..timers.len())).1.cancel(), Cancel::Removed);
    }
    pool.advance(HOUR);
    timers.sort_by_key(|&(delay, _)| delay);
    for (turn, (delay, timer)) in timers.into_iter().enumerate() {
        assert_eq!(timer.join().unwrap(), (delay, turn));
    }
}

#[test]
fn a_due_timer_queues_behind_the_backlog_that_the_next_free_worker_finds() {
    let pool = pool(workers(1));
    let log = Log::new(&pool);
    load(&pool, 1, secs(10));
    pool.schedule(secs(2), log.task("timer")).unwrap();
    pool.execute(log.task("before")).unwrap();
    pool.advance(secs(2));
    pool.execute(log.task("after")).unwrap();
    pool.wait_idle();
    assert_eq!(log.names(), ["before", "after", "timer"]);
}

#[test]
fn a_due_timer_keeps_its_priority() {
    let pool = pool(ONE.queue(Queue::Priority(4)));
    let log = Log::new(&pool);
    load(&pool, 1, secs(10));
    pool.with_priority(-1).schedule(secs(1), log.task("low")).unwrap();
    pool.execute(log.task("usual")).unwrap();
    pool.with_priority(1).schedule(secs(2), log.task("high")).unwrap();
    pool.wait_idle();
    assert_eq!(log.names(), ["high", "usual", "low"]);
}

#[test]
fn timers_ignore_the_policy_and_a_full_queue() {
    for policy in [Policy::Abort, Policy::CallerRuns, Policy::Discard, Policy::Block] {
        for (queue, tasks) in [(Queue::HandOff, 1), (Queue::Bounded(1), 2)] {
            let pool = pool(ONE.queue(queue).policy(policy));
            let log = Log::new(&pool);
            load(&pool, tasks, secs(10));
            for delay in [ZERO, secs(1)] {
                pool.schedule(delay, log.task("timer")).unwrap();
            }
            pool.wait_idle();
            assert_eq!(log.times(), [secs(10 * tasks as u64); 2]);
            assert_eq!(pool.stats().rejected, 0);
        }
    }
}

#[test]
fn a_due_timer_takes_none_of_the_queue_s_capacity() {
    let pool = pool(ONE);
    load(&pool, 1, secs(10));
    let timers = [(); 3].map(|()| pool.schedule(ZERO, || ()).unwrap());
    assert_eq!(timers[1].cancel(), Cancel::Removed);
    for _round in 0..2 {
        load(&pool, 1, secs(10));
        assert!(pool.execute(|| ()).is_err());
        pool.advance(secs(10));
    }
    pool.wait_idle();
    assert_eq!(pool.stats().completed, 5);
}

#[test]
fn a_due_timer_is_never_displaced() {
    for queue in [Queue::Bounded(1), Queue::Priority(1)] {
        let pool = pool(ONE.queue(queue).policy(Policy::DiscardOldest));
        let log = Log::new(&pool);
        load(&pool, 1, secs(10));
        pool.schedule(ZERO, log.task("timer")).unwrap();
        assert_eq!(pool.stats().queued, 1);
        pool.execute(log.task("old")).unwrap();
        assert_eq!(pool.execute(log.task("new")).unwrap(), Admission::DisplacedOldest);
        pool.wait_idle();
        assert_eq!(log.names(), ["timer", "new"]);
    }
}

#[test]
fn a_full_set_of_timers_gives_the_closure_back_under_every_policy() {
    for policy in [Policy::Abort, Policy::CallerRuns, Policy::DiscardOldest, Policy::Block] {
        let pool = pool(ONE.policy(policy).timer_capacity(2));
        let [first, _] = [(); 2].map(|()| pool.schedule(HOUR, || ()).unwrap());
        let refused = pool.schedule(HOUR, || 3).unwrap_err();
        assert_eq!((refused.reason(), pool.stats().rejected), (RejectReason::Saturated, 1));
        assert_eq!(pool.execute(|| ()).unwrap(), Admission::Accepted);
        first.cancel();
        assert_eq!(pool.schedule(HOUR, refused.into_task()).unwrap().join().unwrap(), 3);
    }
}

#[test]
fn a_timer_holds_its_slot_until_it_starts() {
    let pool = pool(ONE.timer_capacity(1));
    load(&pool, 1, secs(10));
    let handle = pool.handle();
    let first = pool.schedule(ZERO, move || handle.schedule(secs(5), || "next").unwrap()).unwrap();
    assert_eq!(pool.schedule(ZERO, || ()).unwrap_err().reason(), RejectReason::Saturated);
    assert_eq!((first.join().unwrap().join().unwrap(), pool.elapsed()), ("next", secs(15)));
}

#[test]
fn cancelling_drops_the_closure_and_frees_the_slot_at_once() {
    let (pool, census) = Census::of_pool(ONE.timer_capacity(1));
    let fates = Fates::default();
    for round in 1..=100 {
        let timer = pool.schedule(HOUR, fates.task()).unwrap();
        pool.settle();
        assert_eq!([timer.cancel(), timer.cancel()], [Cancel::Removed, Cancel::TooLate]);
        assert_eq!((fates.dropped(), pool.stats().timers), (round, 0));
        assert!(timer.join().unwrap_err().is_cancelled());
    }
    pool.advance(2 * HOUR);
    assert_eq!((fates.ran(), pool.stats().completed, census.tasks()), (0, 0, [0; 3]));
}

#[test]
fn a_timer_can_be_cancelled_on_its_way_to_a_worker() {
    let pool = pool(ONE.timer_capacity(1));
    let fates = Fates::default();
    for _ in 0..2 {
        let timer = pool.schedule(ZERO, fates.task()).unwrap();
        assert_eq!((pool.stats().active, timer.cancel()), (1, Cancel::Removed));
    }
    pool.settle();
    assert_eq!((fates.ran(), fates.dropped(), pool.stats().active), (0, 2, 0));
}

#[test]
fn dropping_a_timer_s_handle_cancels_it_only_if_asked_to() {
    let pool = pool(ONE);
    let fates = Fates::default();
    drop(pool.schedule(HOUR, fates.task()).unwrap());
    drop(pool.schedule(HOUR, fates.task()).unwrap().cancel_on_drop());
    assert_eq!((fates.ran(), fates.dropped()), (0, 1));
    pool.advance(HOUR);
    assert_eq!((fates.ran(), fates.dropped()), (1, 1));
}

#[test]
fn a_timer_s_panic_resolves_its_handle_and_is_reported() {
    let (pool, census) = Census::of_pool(ONE);
    assert!(pool.schedule(HOUR, || panic_quietly()).unwrap().join().unwrap_err().is_panic());
    let stats = pool.stats();
    assert_eq!((stats.completed, stats.panicked, census.tasks()), (1, 1, [1, 0, 1]));
}

#[test]
fn queued_and_wait_idle_see_only_the_timers_that_are_due() {
    let pool = pool(ONE);
    load(&pool, 1, secs(10));
    for delay in [secs(5), HOUR, HOUR] {
        pool.schedule(delay, || ()).unwrap();
    }
    assert_eq!((pool.stats().queued, pool.stats().timers), (0, 3));
    pool.advance(secs(5));
    assert_eq!((pool.stats().queued, pool.stats().timers), (1, 2));
    pool.wait_idle();
    assert_eq!((pool.elapsed(), pool.stats().completed), (secs(10), 2));
}

#[test]
fn if_asked_to_shutdown_runs_the_timers_that_are_due_and_cancels_the_rest() {
    let pool = pool(ONE.cancel_timers_on_shutdown(true));
    load(&pool, 1, secs(10));
    let [due, not_due] = [secs(5), secs(5) + NANO].map(|at| pool.schedule(at, || 1).unwrap());
    pool.advance(secs(5));
    pool.shutdown();
    assert!(not_due.is_finished() && not_due.join().unwrap_err().is_cancelled());
    assert_eq!(pool.schedule(ZERO, || ()).unwrap_err().reason(), RejectReason::ShutDown);
    assert!(pool.await_termination(HOUR));
    assert_eq!((due.join().unwrap(), pool.elapsed()), (1, secs(10)));
}

#[test]
fn if_asked_to_shutdown_now_returns_the_timers_that_are_due_and_cancels_the_rest() {
    let pool = pool(ONE.cancel_timers_on_shutdown(true));
    let running = pool.submit_with(|context| context.sleep(HOUR)).unwrap();
    let [due, not_due] = [secs(5), secs(6)].map(|at| pool.schedule(at, || 1).unwrap());
    pool.advance(secs(5));
    let [job] = pool.shutdown_now().try_into().unwrap();
    assert!(not_due.join().unwrap_err().is_cancelled());
    assert_eq!(running.join().unwrap(), Err(Interrupted));
    assert_eq!(pool.state(), State::Terminated, "a job is no longer the pool's");
    job.run();
    assert_eq!((due.join().unwrap(), pool.elapsed()), (1, secs(5)));
}

#[test]
fn a_timer_that_a_shutdown_cancels_never_runs_however_slow_that_is() {
    struct SlowToDrop(Log, ebbpool_core::PoolHandle<ebbpool::testing::Simulated>);
    impl Drop for SlowToDrop {
        fn drop(&mut self) {
            spend(&self.1, secs(9));
            self.0.note(if self.1.state() == State::Shutdown { "dropped" } else { "too late" });
        }
    }
    let pool = pool(ONE.cancel_timers_on_shutdown(true));
    let log = Log::new(&pool);
    for delay in [secs(1), secs(2)] {
        let slow = SlowToDrop(log.clone(), pool.handle());
        pool.schedule(delay, move || drop(slow)).unwrap();
    }
    pool.shutdown();
    assert_eq!(log.take(), [("dropped", secs(9)), ("dropped", secs(18))]);
    assert_eq!((pool.state(), pool.stats().completed), (State::Terminated, 0));
}

#[test]
fn a_worker_that_joins_a_timer_runs_it_when_it_is_due() {
    let pool = pool(ONE.timer_capacity(1));
    let handle = pool.handle();
    let twice = move || [(); 2].map(|()| handle.schedule(HOUR, || 4).unwrap().join().unwrap());
    assert_eq!(pool.submit(twice).unwrap().join().unwrap(), [4; 2]);
    assert_eq!((pool.elapsed(), pool.stats().completed, pool.parks()), (2 * HOUR, 3, 3));
}

#[test]
fn a_shutdown_that_cancels_a_timer_frees_the_worker_that_joins_it() {
    let pool = pool(ONE.cancel_timers_on_shutdown(true));
    let handle = pool.handle();
    let joiner = pool.submit(move || handle.schedule(HOUR, || ()).unwrap().join()).unwrap();
    pool.advance(secs(1));
    pool.shutdown();
    assert!(joiner.join().unwrap().unwrap_err().is_cancelled());
    assert_eq!(pool.elapsed(), secs(1));
}

#[test]
fn an_awaited_timer_wakes_its_future_once_when_it_has_run() {
    #[derive(Default)]
    struct Wakes(AtomicUsize);
    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Relaxed);
        }
    }
    let pool = pool(ONE);
    let wakes = Arc::new(Wakes::default());
    let waker = Waker::from(wakes.clone());
    let mut context = task::Context::from_waker(&waker);
    let mut timer = pin!(pool.schedule(HOUR, || 5).unwrap());
    assert!(timer.as_mut().poll(&mut context).is_pending());
    pool.advance(HOUR - NANO);
    assert_eq!(wakes.0.load(Relaxed), 0);
    pool.advance(NANO);
    assert_eq!(wakes.0.load(Relaxed), 1);
    assert!(matches!(timer.poll(&mut context), Poll::Ready(Ok(5))));
}
