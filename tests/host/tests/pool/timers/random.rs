//! Seeded runs of timers, tasks, interrupts, cancels and resizes, checked each time they come to rest.

use std::{ops::ControlFlow, time::Duration};

use ebbpool::{
    Queue, Repeat,
    testing::{Growing, OnDemand, Resident, Simulated, Spawner, Storage, TestPool, capacities},
};
use ebbpool_core::TaskHandle;
use fastrand::Rng;

use crate::support::clock::*;

type Chip =
    capacities!(workers: 3, queue: 2, closure_bytes: 64, stack_bytes: 0, results: 8, timers: 4);

/// Takes one random action, and gives the handle if it made one.
fn act<S: Storage, K: Spawner>(
    pool: &TestPool<S, K>,
    random: &mut Rng,
) -> Option<TaskHandle<(), Simulated<S, K>>> {
    let [delay, length] = [9, 5].map(|most| secs(random.u64(..most)));
    let (handle, due) = (pool.handle(), pool.elapsed() + delay);
    let work = move || spend(&handle, length);
    match random.u8(..8) {
        0 => return pool.submit(work).ok(),
        1 => {
            drop(pool.interrupt(|isr| isr.try_execute(work)));
            // An interrupt cannot start the thread that the timers may now need. The next call does.
            pool.stats();
        }
        2 | 3 => {
            let handle = pool.handle();
            let timer = move || {
                assert!(now(&handle) >= due, "a timer ran early");
                work();
            };
            return pool.schedule(delay, timer).ok();
        }
        4 => {
            let repeat = [Repeat::FixedRate, Repeat::FixedDelay][random.usize(..2)];
            let tick = move || {
                work();
                ControlFlow::Continue(())
            };
            return pool.schedule_repeating(delay, delay + secs(1), repeat, tick).ok();
        }
        5 => {
            let max = random.usize(1..=3);
            pool.set_sizes(random.usize(..=max), max).unwrap();
        }
        6 => pool.set_keep_alive(length + NANO).unwrap(),
        _ => pool.allow_core_timeout(random.bool()).unwrap(),
    }
    None
}

fn assert_nothing_waits_in_vain<S: Storage, K: Spawner>(pool: &TestPool<S, K>) {
    // Any call fires the due timers, so one that nobody was watching shows as a change after this.
    let (stats, settings, parks) = (pool.stats(), pool.settings(), pool.parks());
    pool.settle();
    assert_eq!((pool.stats(), pool.parks()), (stats, parks));
    assert_eq!(stats.panicked, 0);
    let is_busy = stats.active == stats.size;
    assert!(is_busy || stats.queued == 0, "a task waits while a worker sleeps: {stats}");
    let grows_at_once = settings.grow_first || settings.queue == Queue::HandOff;
    let due_size = if grows_at_once { stats.max_size } else { stats.core_size.max(1) };
    let is_short = is_busy && stats.size < due_size;
    assert!(!is_short || stats.timers == 0, "no worker watches the clock: {stats}");
}

fn run<S: Storage, K: Spawner>(seed: u64) {
    println!("seed {seed}");
    let mut random = Rng::with_seed(seed);
    let queue = [Queue::HandOff, Queue::Bounded(2)][random.usize(..2)];
    let config = elastic(0, 3).queue(queue).grow_first(random.bool()).timer_capacity(4);
    let pool = builder::<S, K>().build(config.keep_alive(secs(2))).unwrap();
    let mut handles = Vec::new();
    for _ in 0..60 {
        handles.extend(act(&pool, &mut random));
        if handles.len() > random.usize(..8) {
            handles.swap_remove(random.usize(..handles.len())).cancel();
        }
        if random.bool() {
            pool.advance(secs(random.u64(..4)));
            assert_nothing_waits_in_vain(&pool);
        }
    }
    pool.shutdown();
    assert!(pool.await_termination(Duration::MAX));
    assert!(handles.iter().all(TaskHandle::is_finished));
    assert_eq!(pool.stats().panicked, 0);
}

#[test]
fn no_timer_runs_early_or_waits_while_a_worker_could_run_it() {
    for seed in 0..40 {
        run::<Growing, OnDemand>(seed);
        run::<Chip, Resident>(seed);
    }
}
