use std::sync::Arc;

use ebbpool_core::{Admission, Cancel, Config, Policy, Queue};
use ebbpool_models::{Count, Handle, TestPool, Token, in_one_order, model};
use loom::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const TWO: Config = Config::new().core_size(2);

/// Keeps a place in `lane`, and a worker, until the token is left.
fn occupy(lane: &Handle) -> Arc<Token> {
    let (release, held) = Token::pair();
    lane.execute(move || held.take()).unwrap();
    release
}

/// Tasks that fail unless each begins after the one before has ended.
fn steps<const N: usize>() -> [impl FnOnce() + Send; N] {
    let done = Arc::new(AtomicUsize::new(0));
    std::array::from_fn(|step| {
        let done = Arc::clone(&done);
        move || {
            assert_eq!(done.load(Relaxed), step);
            done.store(step + 1, Relaxed);
        }
    })
}

#[test]
fn a_task_that_joins_a_lane_as_it_comes_free_runs_after_the_last() {
    model(|| {
        let pool = TestPool::new(TWO);
        let (lane, [first, second]) = (pool.lane(1), steps());
        lane.execute(first).unwrap();
        lane.submit(second).unwrap().join().unwrap();
        pool.end();
    });
}

#[test]
fn a_key_that_goes_idle_as_it_is_asked_for_keeps_its_order() {
    model(|| {
        let pool = TestPool::new(TWO);
        let (keys, [first, second]) = (pool.keyed::<u8>(), steps());
        keys.lane(7).execute(first).unwrap();
        keys.lane(7).submit(second).unwrap().join().unwrap();
        pool.end();
    });
}

#[test]
fn a_task_cancelled_as_its_lane_lets_it_in_passes_its_place_on() {
    model(|| {
        let (pool, runs) = (TestPool::new(Config::new()), Count::default());
        let lane = pool.lane(1);
        let release = occupy(&lane);
        let (second, third) = (lane.submit(runs.task()).unwrap(), lane.submit(|| ()).unwrap());
        release.leave();
        let is_removed = second.cancel() == Cancel::Removed;
        third.join().unwrap();
        assert_eq!(runs.get(), usize::from(!is_removed));
        pool.end();
    });
}

#[test]
fn a_task_in_a_lane_runs_or_is_returned_as_the_pool_stops() {
    model(|| {
        let (pool, runs) = (TestPool::new(Config::new()), Count::default());
        let lane = pool.lane(1);
        lane.execute(|| ()).unwrap();
        lane.execute(runs.task()).unwrap();
        let returned = pool.shutdown_now().len();
        pool.end();
        assert_eq!(runs.get() + returned, 1);
    });
}

#[test]
fn a_submitter_that_waits_beside_an_idle_worker_gets_in_when_its_lane_is_free() {
    model(|| {
        let pool = TestPool::new(TWO.queue(Queue::HandOff).policy(Policy::Block));
        let (lane, [first, second]) = (pool.lane(1), steps());
        in_one_order(|| pool.prestart());
        lane.execute(first).unwrap();
        lane.submit(second).unwrap().join().unwrap();
        pool.end();
    });
}

#[test]
fn a_worker_that_joins_a_task_in_a_busy_lane_runs_it_when_no_other_can() {
    model(|| {
        let pool = TestPool::new(TWO);
        let lane = pool.lane(1);
        let (release, joiner, keep_busy) = in_one_order(|| {
            let release = occupy(&lane);
            let last = [(); 2].map(|()| lane.submit(|| ()).unwrap()).into_iter().last().unwrap();
            (release, pool.submit(|| last.join().unwrap()).unwrap(), pool.occupy())
        });
        release.leave();
        joiner.join().unwrap();
        keep_busy.leave();
        pool.end();
    });
}

#[test]
fn under_caller_runs_a_lane_s_submitter_waits_for_room() {
    model(|| {
        let pool = TestPool::new(Config::new().queue(Queue::HandOff).policy(Policy::CallerRuns));
        let (lane, [first, second]) = (pool.lane(1), steps());
        lane.execute(first).unwrap();
        assert_eq!(lane.execute(second).unwrap(), Admission::Accepted);
        pool.wait_idle();
        assert_eq!(pool.stats().completed, 2);
        pool.end();
    });
}
