//! Builders, presets and defaults.

use std::{hint::black_box, thread, time::Duration};

use ebbpool::{Builder, Config, ConfigError, Policy, Queue, State, ThreadPool};
use ebbpool_host_tests::occupy;

use crate::support::threads::*;

fn shape(pool: &ThreadPool) -> (usize, usize, Queue) {
    let settings = pool.settings();
    (settings.core_size, settings.max_size, settings.queue)
}

#[test]
fn a_new_pool_is_running_with_no_workers_and_no_history() {
    let pool = pool(2, 3, Queue::Bounded(4));
    let stats = pool.stats();
    assert_eq!((stats.state, pool.state()), (State::Running, State::Running));
    assert_eq!((load(&pool), counts(&pool)), ((0, 0, 0), (0, 0, 0)));
    assert_eq!((stats.largest, stats.timers, stats.missed_runs, stats.timing), (0, 0, 0, None));
    assert_eq!((stats.core_size, stats.max_size, stats.queue_capacity), (2, 3, Some(4)));
}

#[test]
fn the_defaults_are_one_worker_a_cpu_a_bounded_queue_block_and_a_minute() {
    let pool = ThreadPool::builder().build().unwrap();
    let cpus = thread::available_parallelism().unwrap().get();
    assert_eq!(shape(&pool), (cpus, cpus, Queue::Bounded(1024)));
    let settings = pool.settings();
    assert_eq!((settings.policy, settings.keep_alive), (Policy::Block, Duration::from_secs(60)));
    assert!(settings.grow_first && !settings.allow_core_timeout && !settings.timing);
    assert!(!settings.cancel_timers_on_shutdown);
    assert_eq!(settings.timer_capacity, 1_048_576);
    assert_eq!(&*pool.name(), "ebbpool");
}

#[test]
fn a_named_queue_brings_the_jdk_s_rules_and_a_named_setting_always_wins() {
    let (plain, queue) = (ThreadPool::builder, Queue::Bounded(1024));
    let cases = [
        (plain().queue(queue), (Policy::Abort, false)),
        (plain().queue(queue).policy(Policy::Block), (Policy::Block, false)),
        (plain().grow_first(true).queue(queue), (Policy::Abort, true)),
        (plain().policy(Policy::Abort), (Policy::Abort, true)),
        (plain().grow_first(false), (Policy::Block, false)),
        (plain().rejection_handler(|_| ()), (Policy::Custom, true)),
    ];
    for (builder, expected) in cases {
        let settings = builder.build().unwrap().settings();
        assert_eq!((settings.policy, settings.grow_first), expected);
    }
}

#[test]
fn a_size_given_alone_sets_both_sizes() {
    for builder in [ThreadPool::builder().core_size(7), ThreadPool::builder().max_size(7)] {
        assert_eq!(shape(&builder.build().unwrap()), (7, 7, Queue::Bounded(1024)));
    }
}

#[test]
fn every_setting_of_the_builder_reaches_the_pool() {
    let pool = sized(2, 5, Queue::Priority(9))
        .policy(Policy::Discard)
        .keep_alive(HOUR)
        .allow_core_timeout(true)
        .grow_first(true)
        .timer_capacity(3)
        .timing(true)
        .build()
        .unwrap();
    let settings = pool.settings();
    assert_eq!(shape(&pool), (2, 5, Queue::Priority(9)));
    assert_eq!((settings.policy, settings.keep_alive), (Policy::Discard, HOUR));
    assert!(settings.allow_core_timeout && settings.grow_first && settings.timing);
    assert_eq!(settings.timer_capacity, 3);
}

#[test]
fn a_builder_can_start_from_a_config() {
    assert_eq!(Config::default(), Config::new());
    let config = Config::new().core_size(1).max_size(3).queue(Queue::HandOff);
    assert_eq!(shape(&Builder::from(config).build().unwrap()), (1, 3, Queue::HandOff));
}

#[test]
fn the_presets_are_the_jdk_s_executors() {
    let presets = [
        (ThreadPool::fixed(3), Builder::fixed(3), (3, 3, Queue::Unbounded)),
        (ThreadPool::single(), Builder::single(), (1, 1, Queue::Unbounded)),
        (ThreadPool::cached(), Builder::cached(), (0, 10_000, Queue::HandOff)),
    ];
    for (pool, builder, expected) in presets {
        assert_eq!(shape(&pool), expected);
        assert_eq!(builder.build().unwrap().settings(), pool.settings());
    }
}

#[test]
fn a_fixed_pool_of_no_workers_panics_with_the_fix() {
    assert_eq!(panic_of(|| ThreadPool::fixed(0)), ConfigError::ZeroMax.to_string());
}

#[test]
fn a_queue_knows_its_capacity() {
    let queues = [Queue::Bounded(3), Queue::Priority(4), Queue::HandOff, Queue::Unbounded];
    assert_eq!(queues.map(Queue::capacity), [Some(3), Some(4), Some(0), None]);
}

#[test]
fn settings_that_cannot_work_do_not_build() {
    use ConfigError::*;
    let (one, most) = (Builder::single, (1 << 29) - 1);
    let cases = [
        (sized(0, 0, Queue::HandOff), ZeroMax),
        (ThreadPool::builder().core_size(0), ZeroMax),
        (sized(3, 2, Queue::HandOff), CoreAboveMax { core: 3, max: 2 }),
        (sized(0, most + 1, Queue::HandOff), TooManyWorkers { limit: most }),
        (sized(0, usize::MAX, Queue::HandOff), TooManyWorkers { limit: most }),
        (one().queue(Queue::Bounded(0)), ZeroCapacity),
        (one().queue(Queue::Priority(0)), ZeroCapacity),
        (sized(2, 3, Queue::Unbounded), UnreachableMax),
        (sized(0, 2, Queue::Unbounded), UnreachableMax),
        (one().keep_alive(Duration::ZERO).allow_core_timeout(true), ZeroKeepAlive),
        (one().allow_core_timeout(true).keep_alive(Duration::ZERO), ZeroKeepAlive),
        (one().queue(Queue::HandOff).policy(Policy::DiscardOldest), NothingToDisplace),
        (one().policy(Policy::Custom), NoHandler),
        (one().name("a\0b"), NulInName),
    ];
    for (builder, error) in cases {
        assert_eq!(builder.build().unwrap_err(), error);
    }
}

#[test]
fn settings_at_the_edge_of_working_build_and_run_a_task() {
    let cases = [
        sized(0, 1, Queue::Unbounded),
        sized(1, 4, Queue::Unbounded).grow_first(true),
        sized(0, 1, Queue::Bounded(usize::MAX)).keep_alive(Duration::ZERO),
        sized(0, 1, Queue::Priority(usize::MAX)).keep_alive(Duration::MAX),
        sized(1, 1, Queue::HandOff).policy(Policy::Discard).timer_capacity(usize::MAX),
        Builder::single().keep_alive(Duration::from_nanos(1)).allow_core_timeout(true),
        Builder::single().name(""),
    ];
    for builder in cases {
        assert_eq!(builder.build().unwrap().submit(|| 1).unwrap().join().unwrap(), 1);
    }
}

#[test]
fn threads_are_numbered_after_the_pool_s_name() {
    let pool = Builder::fixed(3).name("resize").build().unwrap();
    let names = [(); 3].map(|()| pool.submit(thread_name).unwrap().join().unwrap());
    assert_eq!(names, ["resize-1", "resize-2", "resize-3"]);
    assert_eq!(&*pool.name(), "resize");
}

#[test]
fn a_worker_gets_the_stack_that_was_asked_for() {
    let pool = Builder::single().stack_size(32 << 20).build().unwrap();
    let deeper_than_the_default = || black_box(&[black_box(7_u8); 3 << 20])[1 << 20];
    assert_eq!(pool.submit(deeper_than_the_default).unwrap().join().unwrap(), 7);
}

#[test]
fn a_handle_shares_the_pool_and_dropping_it_ends_nothing() {
    let pool = ThreadPool::single();
    let handle = pool.handle();
    let _busy = thread::scope(|threads| threads.spawn(|| occupy(&handle, 1)).join().unwrap());
    drop(handle);
    assert_eq!((pool.state(), load(&pool)), (State::Running, (1, 1, 0)));
}
