//! Several test pools on one clock, and pools that are wrongly on two.

use ebbpool::{
    Config, State,
    testing::{Resident, TestPool, capacities},
};

use crate::{support::clock::*, testing_backend::controls::assert_fails};

type Chip = capacities!(workers: 2, queue: 2, closure_bytes: 32, stack_bytes: 0);

fn beside(first: &TestPool) -> TestPool {
    TestPool::builder().name("second").same_clock_as(first).build(workers(1)).unwrap()
}

fn chip_beside(first: &TestPool) -> TestPool<Chip, Resident> {
    TestPool::builder().same_clock_as(first).build(Config::new()).unwrap()
}

#[test]
fn a_wait_in_one_pool_runs_the_timers_of_both_in_order() {
    let first = pool(workers(1));
    let (second, log) = (beside(&first), Log::new(&first));
    second.schedule(secs(1), log.task("a")).unwrap();
    first.schedule(secs(2), log.task("b")).unwrap();
    second.schedule(secs(3), log.task("c")).unwrap();
    first.schedule(secs(4), || ()).unwrap().join().unwrap();
    assert_eq!(log.take(), [("a", secs(1)), ("b", secs(2)), ("c", secs(3))]);
    assert_eq!(second.elapsed(), secs(4));
}

#[test]
fn a_task_can_sleep_on_the_other_pool_s_delay_and_join_its_tasks() {
    let first = pool(workers(1));
    let (second, log) = (beside(&first), Log::new(&first));
    let (other, own_log) = (second.handle(), log.clone());
    let task = first.submit(move || {
        spend(&other, MINUTE);
        own_log.note("slept");
        other.submit_with(nap(HOUR)).unwrap().join().unwrap();
        own_log.note("joined");
    });
    first.advance(secs(1));
    assert_eq!((first.elapsed(), log.take()), (secs(1), vec![]));
    task.unwrap().join().unwrap();
    assert_eq!(log.take(), [("slept", MINUTE), ("joined", MINUTE + HOUR)]);
}

#[test]
fn holding_stepping_and_counting_parks_are_for_one_pool() {
    let first = pool(workers(1));
    let (second, log) = (beside(&first), Log::new(&first));
    first.hold();
    first.execute(log.task("held")).unwrap();
    second.execute(log.task("free")).unwrap();
    assert!(!second.step());
    second.release();
    assert_eq!((log.names(), first.parks(), second.parks()), (vec!["free"], 0, 1));
    assert!(first.step());
    assert_eq!(log.names(), ["held"]);
}

#[test]
fn dropping_one_pool_leaves_the_other_s_sleeping_task_alone() {
    let first = pool(workers(1));
    let chip = chip_beside(&first);
    let task = first.submit_with(|context| context.sleep(HOUR)).unwrap();
    load(&chip, 1, MINUTE);
    drop(chip);
    assert_eq!((first.elapsed(), task.is_finished()), (MINUTE, false));
    assert_eq!((task.join().unwrap(), first.elapsed()), (Ok(()), HOUR));
}

#[test]
fn a_task_can_drop_the_other_pool() {
    let first = pool(workers(1));
    let chip = chip_beside(&first);
    let handle = chip.handle();
    load(&chip, 1, MINUTE);
    first.submit(move || drop(chip)).unwrap().join().unwrap();
    assert_eq!((first.elapsed(), handle.state()), (MINUTE, State::Terminated));
}

#[test]
fn a_failing_test_does_not_run_the_other_pool_s_timer_for_ever() {
    let first = pool(workers(1));
    let (second, log) = (beside(&first), Log::new(&first));
    first.schedule_at_fixed_rate(HOUR, HOUR, log.ticker(&[])).unwrap();
    load(&second, 1, MINUTE);
    assert_fails(move || assert!(second.stats().active == 0, "the test's own"), "the test's own");
    assert_eq!((first.elapsed(), log.take()), (ZERO, vec![]));
}

#[test]
fn a_task_that_uses_a_pool_on_another_clock_fails_the_test() {
    let message = "thread test-1 has used a pool or a mutex that is on another clock";
    let (first, second) = (pool(workers(1)), pool(workers(1)));
    let other = second.handle();
    first.execute(move || spend(&other, MINUTE)).unwrap();
    assert_fails(|| first.settle(), message);
    assert_eq!(second.elapsed(), ZERO);

    let (first, other) = (pool(workers(1)), second.handle());
    first.execute(move || assert!(other.execute(|| ()).is_ok())).unwrap();
    assert_fails(|| first.settle(), message);
}

#[test]
fn a_task_can_test_a_pool_of_its_own() {
    let outer = pool(workers(1));
    let task = outer.submit(|| {
        let inner = pool(workers(1));
        inner.submit_with(nap(HOUR)).unwrap().join().unwrap();
        inner.elapsed()
    });
    assert_eq!((task.unwrap().join().unwrap(), outer.elapsed()), (HOUR, ZERO));
}

#[test]
fn an_interrupt_may_feed_the_other_pool_only_as_an_interrupt() {
    let first = pool(workers(1));
    let chip = chip_beside(&first);
    first.interrupt(|_| chip.isr().try_execute(|| ())).unwrap();
    assert_fails(|| first.interrupt(|_| chip.execute(|| ()).is_ok()), "as only a thread may");
}
