//! The line that `Stats` displays, and what a refusal says.

use std::ops::ControlFlow;

use ebbpool::{
    Config, Policy, Queue,
    testing::{Growing, OnDemand, Resident, capacities},
};
use ebbpool_host_tests::shared::panic_quietly;

use crate::support::clock::*;

#[test]
fn stats_leave_out_what_the_pool_does_not_use() {
    let pool = pool(workers(2).queue(Queue::Unbounded));
    assert_eq!(
        pool.stats().to_string(),
        "running, workers 0/2 (0 active, largest 0), queued 0, completed 0, rejected 0, panicked 0"
    );
}

#[test]
fn stats_show_every_figure_of_a_busy_pool_on_one_line() {
    let pool = pool(workers(3).queue(Queue::Bounded(4)).timing(true));
    pool.schedule_at_fixed_rate(ZERO, secs(10), Log::new(&pool).ticker(&[75])).unwrap();
    pool.execute(|| panic_quietly()).unwrap();
    pool.advance(secs(75));
    pool.prestart();
    load(&pool, 3, HOUR);
    pool.advance(millis(500));
    load(&pool, 4, HOUR);
    assert!((0..5).all(|_| pool.execute(|| ()).is_err()));
    pool.set_max_size(6).unwrap();
    pool.advance(millis(1000));
    assert_eq!(
        pool.stats().to_string(),
        "running, workers 4/6 (4 active, largest 4), queued 3/4, completed 2, rejected 5, \
         panicked 1, timers 1, missed runs 7, waited 0.0ns, ran 75.0s, oldest queued 1.0s, \
         longest running 1.5s"
    );
}

#[test]
fn stats_of_an_ended_pool_have_totals_and_no_ages() {
    let pool = pool(ONE.timing(true));
    load(&pool, 2, millis(250));
    pool.shutdown();
    assert!(pool.await_termination(HOUR));
    assert_eq!(
        pool.stats().to_string(),
        "terminated, workers 0/1 (0 active, largest 1), queued 0/1, completed 2, rejected 0, \
         panicked 0, waited 250.0ms, ran 500.0ms"
    );
}

#[test]
fn a_saturated_pool_gives_its_name_and_its_sizes_at_the_refusal() {
    for policy in [Policy::Abort, Policy::BlockFor(secs(1)), Policy::Custom] {
        let named = builder::<Growing, OnDemand>().name("resize").rejection_handler(|_| {});
        let pool = named.build(workers(3).queue(Queue::Bounded(5)).policy(policy)).unwrap();
        load(&pool, 8, HOUR);
        pool.schedule(ZERO, || ()).unwrap();
        pool.set_sizes(2, 2).unwrap();
        pool.set_queue_capacity(4).unwrap();
        let refused = pool.execute(|| ()).unwrap_err();
        pool.wait_idle();
        assert_eq!(
            refused.to_string(),
            "pool \"resize\" is saturated, with 3 of 2 workers and 5 of 4 tasks queued: try later, \
             raise a size, or use Policy::Block"
        );
    }
}

#[test]
fn every_other_refusal_names_its_cause_and_its_fix() {
    type Tiny =
        capacities!(workers: 1, queue: 1, closure_bytes: 8, stack_bytes: 0, results: 2, timers: 1);
    let pool = builder::<Tiny, Resident>().unstarted();
    let mut messages = vec![pool.execute(|| ()).unwrap_err().to_string()];
    pool.start(Config::new()).unwrap();
    let _timer = pool.schedule(HOUR, || ()).unwrap();
    messages.push(pool.schedule(HOUR, || ()).unwrap_err().to_string());
    let _task = pool.submit(|| ()).unwrap();
    messages.push(pool.submit(|| ()).unwrap_err().to_string());
    let never = pool.schedule_at_fixed_rate(HOUR, ZERO, || ControlFlow::Break(()));
    messages.push(never.unwrap_err().to_string());
    let expected = [
        "is not started: call start first",
        "is saturated, with 1 of 1 timers scheduled: cancel one, or raise the timer capacity",
        "has no free result slot: join or drop a handle, or raise `results` in its capacities",
        "cannot repeat a task with a period of zero: give a longer one",
    ];
    assert_eq!(messages, expected.map(|message| format!("pool \"test\" {message}")));
}

#[test]
fn the_handles_that_firmware_uses_show_their_pool() {
    type Tiny = capacities!(workers: 1, queue: 1, closure_bytes: 8, stack_bytes: 0);
    let pool = builder::<Tiny, Resident>().build(ONE).unwrap();
    let handle = r#"PoolHandle { name: "test", state: Running, .. }"#;
    assert_eq!(format!("{:?}", pool.isr()), format!("IsrHandle({handle})"));
    assert_eq!(format!("{:?}", pool.delay()), format!("Delay({handle})"));
    assert_eq!(format!("{:?}", pool.shutdown_now()), "UnrunJobs { .. }");
}
