//! When the pool grows, and when it shrinks.

use std::time::Duration;

use fastrand::Rng;

use super::{
    workloads::*,
    world::{MAX_SIZE, Machine, Outcome, Workload, World},
};
use crate::adaptive::{reading::Reading, tuner::Tuner};

const ENDLESS: u64 = 1 << 40;
const FOR_EVER: f64 = 1e9;

fn run(workload: Workload, machine: Machine, seconds: f64) -> Outcome {
    World::new(workload, machine, 0).adaptive(seconds)
}

#[test]
fn waiting_tasks_make_it_grow_within_tens_of_milliseconds() {
    let outcome = run(WAITING, QUIET, 1.0);
    assert!(outcome.size_at(40.0 * MS) > 2);
    assert!(outcome.size_at(300.0 * MS) > 150);
}

#[test]
fn it_shrinks_when_waiting_gives_way_to_computing() {
    let outcome = run(PHASES, QUIET, FOR_EVER);
    assert!(outcome.largest() > 150);
    assert!(outcome.size_at(outcome.time - 0.5) <= 4);
}

#[test]
fn with_every_worker_stuck_it_keeps_growing_more_and_more_slowly() {
    let outcome = run(flood(ENDLESS, &|_, _| task(0.0, FOR_EVER)), QUIET, 30.0);
    assert!(outcome.size_at(40.0 * MS) > 2);
    let added = |from: f64| outcome.size_at(from + 1.0) - outcome.size_at(from);
    assert!(added(0.0) > added(1.0) && added(1.0) > added(4.0) && added(4.0) > added(12.0));
    assert!(added(12.0) > 0);
    assert_eq!(outcome.largest(), MAX_SIZE);
}

#[test]
fn stuck_workers_get_help_even_while_other_threads_fill_the_processors() {
    let outcome = run(flood(ENDLESS, &|_, _| task(0.0, FOR_EVER)), BUSY_PROCESS, 10.0);
    assert!(outcome.size_at(2.0) > 2 && outcome.size_at(10.0) > outcome.size_at(2.0));
}

#[test]
fn tasks_that_compute_for_a_minute_add_few_workers() {
    assert!(run(flood(ENDLESS, &|_, _| task(60_000.0, 0.0)), QUIET, 60.0).largest() <= 8);
}

#[test]
fn tasks_behind_stuck_workers_run_at_nearly_full_speed() {
    let stuck_first = |number, _: &mut Rng| task(1.0, if number < 10 { FOR_EVER } else { 0.0 });
    let outcome = run(flood(ENDLESS, &stuck_first), QUIET, 5.0);
    assert!(outcome.completed > 8_500, "{} of 10,000", outcome.completed);
    assert!(outcome.mean_size() < 24.0);
}

#[test]
fn workers_that_a_passing_stall_added_retire() {
    let one_long_hold =
        |number, _: &mut Rng| with_permit(0.0, if number == 500 { 2e3 } else { 1.0 });
    let outcome = run(sharing(1, ENDLESS, &one_long_hold), QUIET, 4.0);
    assert!(outcome.largest() > 50);
    assert!(outcome.size_at(4.0) <= 4);
}

#[test]
fn slow_tasks_that_take_turns_do_not_add_workers_each_time() {
    let outcome = run(sharing(1, ENDLESS, &|_, _| with_permit(0.0, 200.0)), QUIET, 120.0);
    assert!(outcome.largest() < 32);
    assert!(outcome.size_at(120.0) <= 4);
}

#[test]
fn it_keeps_up_with_arrivals_and_shrinks_when_they_get_quicker_to_serve() {
    let slow_at_first = |number, _: &mut Rng| task(0.05, if number < 6_000 { 25.0 } else { 2.0 });
    let outcome = run(Workload { gap: 0.5 * MS, ..flood(12_000, &slow_at_first) }, QUIET, FOR_EVER);
    assert!((50..80).contains(&outcome.size_at(2.9)));
    assert!(outcome.size_at(5.9) <= 8);
    assert!(outcome.time < 6.05);
}

#[test]
fn waiting_tasks_get_workers_even_while_other_threads_fill_the_processors() {
    assert!(run(WAITING, BUSY_PROCESS, 3.0).size_at(3.0) > 100);
}

#[test]
fn it_does_not_grow_for_tasks_that_wait_in_a_lane() {
    let mut tuner = Tuner::default();
    for completed in [0, 1].into_iter().flat_map(|completed| [completed; 1000]) {
        let reading = Reading {
            elapsed: Duration::from_millis(5),
            completed,
            busy: Duration::ZERO,
            active: 1,
            has_backlog: true,
            core_size: 2,
            max_size: MAX_SIZE,
        };
        assert_eq!(tuner.decide(&reading).0, 2);
    }
}

#[test]
fn any_readings_give_a_size_within_the_bounds_and_a_short_pause() {
    for seed in 0..100 {
        let (mut tuner, mut random) = (Tuner::default(), Rng::with_seed(seed));
        let (mut core_size, mut max_size, mut size) = (0, 1, 1);
        for _ in 0..1000 {
            let mut any = |bits: u32| random.u64(..) >> (64 - bits) >> random.u32(..=bits);
            if any(8) > 240 {
                core_size = any(4) as usize;
                max_size = core_size.max(1) + any(28) as usize;
            }
            let reading = Reading {
                elapsed: Duration::from_micros(any(32)),
                completed: any(32),
                busy: Duration::from_micros(any(32)),
                active: size - size.min(any(2) as usize),
                has_backlog: any(8) > 0,
                core_size,
                max_size,
            };
            let pause;
            (size, pause) = tuner.decide(&reading);
            assert!((core_size.max(1)..=max_size).contains(&size), "seed {seed}");
            assert!((1..=20).contains(&pause.as_millis()), "seed {seed}");
        }
    }
}
