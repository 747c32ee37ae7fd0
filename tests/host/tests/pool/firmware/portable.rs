//! Code that runs on more than one backend: the pool's clock, and `HostPort`.

use std::time::Duration;

use ebbpool::{
    HostPort, Lane, PoolHandle, ThreadPool,
    testing::{Resident, TestPool, capacities},
};

use crate::support::pairs::*;

#[test]
fn a_handle_and_a_context_read_the_manual_clock() {
    let pool = pool(workers(1));
    pool.advance(secs(5));
    let task = pool.submit_with(|context| {
        let before = context.now();
        context.sleep(SECOND).unwrap();
        (before, context.now())
    });
    assert_eq!(task.unwrap().join().unwrap(), (secs(5), secs(6)));
    let handle = pool.lane(1);
    drop(pool);
    assert_eq!(handle.now(), secs(6));
}

#[test]
fn a_firmware_s_clock_counts_in_whole_ticks() {
    type Chip = capacities!(workers: 1, queue: 1, closure_bytes: 32, stack_bytes: 0, results: 1);
    let pool = TestPool::<Chip, Resident>::builder().tick(millis(10)).build(workers(1)).unwrap();
    pool.advance(millis(25));
    let in_task = pool.submit_with(|context| context.now()).unwrap().join().unwrap();
    assert_eq!((pool.now(), in_task), (millis(20), millis(20)));
}

#[test]
fn a_handle_and_a_context_read_one_real_clock() {
    let pool = ThreadPool::single();
    let before = pool.now();
    let task = pool.submit_with(|context| context.sleep(millis(2)).map(|()| context.now()));
    let in_task = task.unwrap().join().unwrap().unwrap();
    assert!(before + millis(2) <= in_task && in_task <= pool.now());
}

/// Uses each host feature with no bound but `HostPort`, also from inside a task.
fn sum_of_squares(pool: &PoolHandle<impl HostPort>) -> u32 {
    let lane = Lane::new(pool, 2);
    let keys = lane.handle().with_deadline(Duration::MAX).keyed::<u8>().with_limit(2);
    let own = pool.lane(2);
    let task = keys.lane(1).submit(move || own.map(1..=3, |n| n * n).values().sum()).unwrap();
    lane.wait_idle();
    task.join().unwrap()
}

#[test]
fn one_function_has_the_host_s_features_on_both_pools() {
    assert_eq!(sum_of_squares(&ThreadPool::new(2)), 14);
    assert_eq!(sum_of_squares(&pool(workers(2))), 14);
}
