//! The testing backend's own controls, and how it fails.

use std::{
    ops::ControlFlow,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, mpsc},
    time::Duration,
};

use ebbpool::{
    Config, RejectReason, State,
    testing::{Growing, OnDemand, Resident, Simulated, TestPool, capacities},
};
use ebbpool_core::PoolHandle;
use ebbpool_host_tests::Fates;

use crate::support::clock::*;

#[track_caller]
pub fn assert_fails<T>(action: impl FnOnce() -> T, expected: &str) {
    let Err(panic) = catch_unwind(AssertUnwindSafe(action)) else { panic!("it did not fail") };
    let message = panic.downcast_ref::<String>().map(String::as_str);
    let message = message.or(panic.downcast_ref().copied()).unwrap();
    assert!(message.contains(expected), "{message}");
}

fn with_few_turns() -> TestPool {
    TestPool::builder().turn_limit(100).build(ONE).unwrap()
}

#[test]
fn tasks_run_only_when_the_test_lets_them_and_start_in_the_order_given() {
    let pool = pool(workers(2));
    let log = Log::new(&pool);
    for name in ["a", "b", "c", "d", "e"] {
        pool.execute(log.task(name)).unwrap();
    }
    assert_eq!((pool.stats().active, pool.stats().queued, log.take()), (2, 3, vec![]));
    pool.settle();
    assert_eq!((log.names(), pool.elapsed()), (vec!["a", "b", "c", "d", "e"], ZERO));
}

#[test]
fn held_workers_run_one_task_a_step_until_they_are_released() {
    let pool = pool(workers(2));
    let log = Log::new(&pool);
    pool.hold();
    for name in ["a", "b", "c", "d", "e"] {
        pool.execute(log.task(name)).unwrap();
    }
    pool.advance(HOUR);
    assert_eq!(log.take(), []);
    for name in ["a", "b", "c"] {
        assert!(pool.step());
        assert_eq!(log.names(), [name]);
    }
    pool.release();
    assert_eq!((log.names(), pool.step()), (vec!["d", "e"], false));
}

#[test]
fn each_call_fails_one_spawn() {
    let pool = pool(ONE);
    pool.fail_next_spawn();
    pool.fail_next_spawn();
    let outcomes = [(); 3].map(|()| pool.execute(|| ()).err().map(|refused| refused.reason()));
    assert_eq!(outcomes, [Some(RejectReason::SpawnFailed), Some(RejectReason::SpawnFailed), None]);
}

#[test]
fn dropping_the_pool_runs_its_held_tasks_and_ends_every_thread() {
    type Chip = capacities!(workers: 3, queue: 2, closure_bytes: 16, stack_bytes: 0);
    thread_local!(static LOCAL: std::cell::Cell<Option<Arc<()>>> = const { std::cell::Cell::new(None) });
    let pool = builder::<Chip, Resident>().build(Config::new()).unwrap();
    let (fates, local) = (Fates::default(), Arc::new(()));
    pool.hold();
    pool.execute(fates.task()).unwrap();
    pool.try_execute_on(Some(local.clone()), |local| LOCAL.set(local)).unwrap();
    load(&pool, 1, HOUR);
    let handle = pool.handle();
    drop(pool);
    assert_eq!((fates.ran(), now(&handle), handle.state()), (1, HOUR, State::Terminated));
    assert_eq!(Arc::strong_count(&local), 1);
}

#[test]
fn a_wait_that_can_never_end_fails_with_the_pool_s_stats() {
    let pool = pool(ONE);
    load(&pool, 1, Duration::MAX);
    assert_fails(|| pool.wait_idle(), "test pool \"test\" at 0ns: the test's wait can never end");
    assert_fails(|| pool.wait_idle(), "running, workers 1/1 (1 active");
    assert_fails(|| drop(pool), "no worker can run");
}

#[test]
fn waiting_for_a_held_task_fails_and_the_pool_goes_on() {
    let pool = pool(ONE);
    pool.hold();
    let task = pool.submit(|| 1).unwrap();
    assert_fails(|| pool.wait_idle(), "with 1 of the workers held: call step or release first");
    pool.release();
    assert_eq!(task.join().unwrap(), 1);
}

#[test]
fn a_task_that_blocks_outside_the_pool_fails_every_later_call_and_not_the_drop() {
    let pool = builder::<Growing, OnDemand>().patience(millis(20)).build(ONE).unwrap();
    let (_sender, receiver) = mpsc::channel::<()>();
    let task = pool.submit(move || receiver.recv()).unwrap();
    assert_fails(|| pool.settle(), "test-1 has been busy or blocked outside the pool for 20ms");
    assert_fails(|| task.join(), "blocked outside the pool");
}

#[test]
fn workers_that_never_rest_fail() {
    fn again(pool: PoolHandle<Simulated>) {
        drop(pool.clone().execute(|| again(pool)));
    }
    let pool = with_few_turns();
    again(pool.handle());
    assert_fails(|| pool.settle(), "have not come to rest in 100 turns");
}

#[test]
fn joining_a_task_that_repeats_for_ever_fails() {
    let pool = with_few_turns();
    let ticker = pool.schedule_at_fixed_rate(ZERO, HOUR, || ControlFlow::Continue(())).unwrap();
    assert_fails(|| ticker.join(), "have not come to rest in 100 turns");
}

#[test]
fn each_wait_has_the_whole_turn_limit() {
    let pool = with_few_turns();
    assert_eq!((0..200).map(|n| pool.submit(move || n).unwrap().join().unwrap()).max(), Some(199));
}

#[test]
fn a_failing_test_stops_the_pool_and_keeps_its_own_panic() {
    let pool = pool(workers(2));
    let (handle, fates) = (pool.handle(), Fates::default());
    load(&pool, 2, Duration::MAX);
    pool.execute(fates.task()).unwrap();
    assert_fails(
        move || {
            let _unwinding = pool;
            panic!("the test's own")
        },
        "the test's own",
    );
    assert_eq!((handle.state(), fates.dropped()), (State::Terminated, 1));
}

#[test]
fn a_failing_test_leaves_a_deadlocked_worker_behind() {
    let pool = pool(workers(2));
    let (sender, other) = mpsc::channel::<ebbpool_core::TaskHandle<(), Simulated>>();
    let first = pool.submit(move || drop(other.recv().unwrap().join())).unwrap();
    sender.send(pool.submit(move || drop(first.join())).unwrap()).unwrap();
    pool.settle();
    let handle = pool.handle();
    assert_fails(move || assert!(pool.stats().active == 0, "the test's own"), "the test's own");
    assert_eq!(handle.state(), State::Stop);
}

#[test]
fn a_task_cannot_run_the_workers() {
    let pool = Arc::new(pool(ONE));
    let inner = pool.clone();
    let panic = pool.submit(move || inner.advance(HOUR)).unwrap().join().unwrap_err().into_panic();
    assert_fails(|| std::panic::resume_unwind(panic), "only the test's thread may run the workers");
}

#[test]
fn an_interrupt_that_acts_as_a_thread_fails() {
    let pool = pool(ONE);
    assert_fails(|| pool.interrupt(|_| pool.execute(|| ()).is_ok()), "as only a thread may");
}

#[test]
#[cfg(unix)]
fn a_scope_whose_wait_can_never_end_aborts_with_the_description() {
    use ebbpool_host_tests::isolation::in_child;

    let child = in_child(|| {
        let pool = pool(ONE);
        pool.hold();
        pool.scope(|scope| drop(scope.spawn(|| ())));
    });
    let output = child.expect("the child does not get this far");
    assert_eq!(output.status.code(), None, "it was not ended by a signal");
    assert!(String::from_utf8_lossy(&output.stderr).contains("call step or release first"));
}

#[test]
fn the_terminated_hook_runs_once() {
    struct Ending(Fates);
    impl ebbpool::testing::Hooks for Ending {
        fn on_terminated(&self) {
            self.0.task()();
        }
    }
    let calls = Fates::default();
    let pool: TestPool = TestPool::builder().hooks(Ending(calls.clone())).build(ONE).unwrap();
    pool.execute(|| ()).unwrap();
    drop(pool);
    assert_eq!(calls.ran(), 1);
}
