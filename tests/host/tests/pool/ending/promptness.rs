//! Ending is quick, and every handle resolves.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use ebbpool::{
    Hooks, TaskHandle, ThreadPool,
    testing::{Resident, Simulated, TestPool, capacities},
};
use ebbpool_host_tests::{Fates, isolation::without_hanging, occupy};

use crate::support::pairs::*;

#[test]
fn joining_a_task_that_the_report_holds_gives_cancelled() {
    without_hanging(|| {
        let pool = ThreadPool::new(1);
        let _occupied = occupy(&pool, 1);
        let queued = pool.submit(|| ()).unwrap();
        let report = pool.shutdown_timeout(millis(1));
        assert!(queued.join().unwrap_err().is_cancelled());
        assert_eq!(report.unrun.len(), 1);
    });
}

#[test]
fn every_kind_of_returned_task_reads_as_cancelled_and_can_still_be_run() {
    let (pool, fates) = (pool(workers(1)), Fates::default());
    let lane = pool.lane(1);
    stick(&pool, &lane, 1, HOUR);
    let handles = [
        pool.submit(fates.task()).unwrap(),
        lane.submit(fates.task()).unwrap(),
        pool.with_deadline(HOUR).submit(fates.task()).unwrap(),
        pool.schedule(HOUR, fates.task()).unwrap(),
    ];
    let unrun = pool.shutdown_now();
    assert!(handles.into_iter().all(|handle| handle.join().unwrap_err().is_cancelled()));
    assert_eq!(pool.elapsed(), ZERO);
    for job in unrun {
        job.run();
    }
    assert_eq!(fates.ran(), 4);
}

#[test]
fn a_returned_task_reads_as_cancelled_in_fixed_storage() {
    type Chip = capacities!(workers: 1, queue: 2, closure_bytes: 32, stack_bytes: 0, results: 2);
    let pool = TestPool::<Chip, Resident>::builder().build(workers(1)).unwrap();
    pool.execute_with(|context| _ = context.sleep(HOUR)).unwrap();
    pool.settle();
    let queued = pool.submit(|| ()).unwrap();
    let _unrun = Vec::from_iter(pool.shutdown_now());
    assert!(queued.join().unwrap_err().is_cancelled());
}

#[test]
fn those_who_already_wait_for_a_task_learn_that_it_was_returned() {
    let pool = pool(workers(1));
    let threads = beside(&pool, workers(3));
    stick(&pool, &pool, 1, HOUR);
    let (queued, handle) = (pool.submit(|| ()).unwrap(), pool.handle());
    let joiner = threads.submit(move || queued.join().unwrap_err().is_cancelled()).unwrap();
    let mapper = threads.submit(move || Batch::Map.run(&handle, 3, |_| ())).unwrap();
    let handle = pool.handle();
    let invoker = threads.submit(move || Batch::InvokeAll.run(&handle, 3, |_| ())).unwrap();
    let mut awaited = Spawned::new(pool.submit(|| ()).unwrap());
    let mut run = Spawned::new(pool.run(|| ()));
    pool.settle();

    let _unrun = pool.shutdown_now();
    pool.settle();
    assert!(matches!(awaited.output(), Some(Err(error)) if error.is_cancelled()));
    assert!(matches!(run.output(), Some(Err(_))));
    assert!(joiner.is_finished() && mapper.is_finished() && invoker.is_finished());
    assert!(joiner.join().unwrap());
}

#[test]
fn completions_yield_a_returned_task_as_cancelled() {
    let pool = pool(workers(1));
    stick(&pool, &pool, 1, HOUR);
    let mut completions = pool.completions();
    completions.push(pool.submit(|| ()).unwrap());
    let _unrun = pool.shutdown_now();
    assert!(completions.next().unwrap().1.unwrap_err().is_cancelled());
}

#[test]
fn a_time_out_that_is_cancelled_on_drop_does_not_hold_up_the_pool_before_it() {
    struct Session {
        _pool: TestPool,
        _time_out: TaskHandle<(), Simulated>,
    }
    let (pool, fates) = (pool(workers(1)), Fates::default());
    let (clock, time_out) = (pool.handle(), pool.schedule(HOUR, fates.task()).unwrap());
    drop(Session { _pool: pool, _time_out: time_out.cancel_on_drop() });
    assert_eq!((clock.now(), fates.dropped()), (ZERO, 1));
}

#[test]
fn a_shutdown_cancels_only_the_timers_that_are_cancelled_on_drop() {
    for end in Graceful::ALL {
        let pool = pool(workers(1));
        stick(&pool, &pool, 1, SECOND);
        let queued = pool.submit(|| ()).unwrap().cancel_on_drop();
        let plain = pool.schedule(secs(5), || ()).unwrap();
        let guarded = pool.lane(1).schedule(secs(9), || ()).unwrap().cancel_on_drop();
        end.end(pool);
        assert!(queued.join().is_ok() && plain.join().is_ok(), "{end:?}");
        assert!(guarded.join().unwrap_err().is_cancelled(), "{end:?}");
    }
}

#[test]
fn a_timer_that_is_made_cancel_on_drop_after_the_shutdown_is_cancelled_too() {
    let pool = pool(workers(1));
    let timer = pool.schedule(HOUR, || ()).unwrap();
    pool.shutdown();
    let _guard = timer.cancel_on_drop();
    assert!(pool.await_termination(SECOND));
}

#[derive(Clone, Default)]
struct Starts(Arc<AtomicUsize>);

impl Hooks for Starts {
    fn on_worker_start(&self) {
        self.0.fetch_add(1, SeqCst);
    }
}

#[test]
fn a_pool_runs_its_last_timers_on_the_threads_that_it_has() {
    for end in Graceful::ALL {
        let (starts, fates) = (Starts::default(), Fates::default());
        let pool: TestPool = TestPool::builder().hooks(starts.clone()).build(workers(4)).unwrap();
        for delay in 1..=200 {
            let (own, task) = (pool.handle(), fates.task());
            let timer = move || {
                spend(&own, millis(1));
                task();
            };
            pool.schedule(millis(10 * delay), timer).unwrap();
        }
        end.end(pool);
        assert_eq!(fates.ran(), 200);
        assert!(starts.0.load(SeqCst) <= 4, "{end:?} started {:?} threads", starts.0);
    }
}

#[test]
fn a_pool_drains_its_lanes_and_scopes_on_the_threads_that_it_has() {
    let starts = Starts::default();
    let pool: TestPool = TestPool::builder().hooks(starts.clone()).build(workers(4)).unwrap();
    let lane = pool.lane(1);
    for own in std::iter::repeat_n(pool.handle(), 50) {
        let opener = move || {
            nap(SECOND);
            Batch::Scope.run(&own, 4, |_| _ = nap(SECOND));
        };
        lane.execute(opener).unwrap();
    }
    drop(pool);
    assert!(starts.0.load(SeqCst) <= 4, "it started {:?} threads", starts.0);
}

#[test]
fn a_slow_timer_does_not_make_the_next_late_while_the_pool_ends() {
    let pool = pool(workers(2));
    let clock = pool.handle();
    pool.schedule(SECOND, || nap(secs(60))).unwrap();
    let next = pool.schedule(secs(2), move || clock.now()).unwrap();
    drop(pool);
    assert_eq!(next.join().unwrap(), secs(2));
}
