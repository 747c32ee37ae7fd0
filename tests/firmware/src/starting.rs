//! What `start` accepts and refuses.

use core::time::Duration;

use ebbpool_rtos::{
    Config, ConfigError, MIN_STACK_BYTES, RejectReason, StartError, ThreadPool, capacities,
};

use crate::{
    counter::Counter,
    fixture::{Pool, Stacks, WORKERS, let_idle_task_run, start, with_unstarted},
};

/// Under the checks' kernel settings, on every board.
const CONTROL_BLOCK_BYTES: usize = 80;
const LEAST: usize = MIN_STACK_BYTES + CONTROL_BLOCK_BYTES;

type WithStack<const BYTES: usize> =
    capacities!(workers: 1, queue: 1, closure_bytes: 4, stack_bytes: BYTES);

static EARLY_RUNS: Counter = Counter::new();

pub fn submit_before_the_scheduler_starts() {
    static EARLY: ThreadPool<WithStack<LEAST>, Stacks> = ThreadPool::new();
    let refused = EARLY.handle().execute(|| ()).unwrap_err();
    assert_eq!(refused.reason(), RejectReason::NotStarted);
    let pool = EARLY.start("before-the-scheduler", WORKERS, Config::new()).unwrap();
    for _ in 0..2 {
        pool.execute(|| _ = EARLY_RUNS.bump()).unwrap();
    }
    pool.shutdown();
    assert!(board::checks::has_task(c"before-th-1"), "a long name should give way to the number");
}

pub fn a_task_submitted_before_the_scheduler_started_has_run() {
    assert_eq!(EARLY_RUNS.get(), 2);
}

pub fn a_stack_below_the_minimum_is_refused() {
    with_unstarted(|pool: Pool<WithStack<{ LEAST - 1 }>>| {
        let error = pool.start("pool", WORKERS, Config::new()).unwrap_err();
        assert_eq!(error, StartError::StackTooSmall { least: LEAST });
    });
}

pub fn a_failed_start_leaves_the_pool_to_start_once() {
    with_unstarted(|pool: Pool<WithStack<LEAST>>| {
        let error = |priority, config| pool.start("pool", priority, config).unwrap_err();
        assert_eq!(error(8, Config::new()), StartError::PriorityTooHigh { highest: 7 });
        let too_many = ConfigError::TooManyWorkers { limit: 1 };
        assert_eq!(error(WORKERS, Config::new().max_size(2)), too_many.into());
        let refused = pool.isr().try_execute(|| ()).unwrap_err();
        assert_eq!(refused.reason(), RejectReason::NotStarted);

        start(pool, Config::new());
        assert_eq!(error(WORKERS, Config::new()), ConfigError::AlreadyStarted.into());
    });
}

pub fn the_minimum_stack_carries_a_worker_through_its_life() {
    with_unstarted(|pool: Pool<WithStack<LEAST>>| {
        let handle = start(pool, Config::new().core_size(0).max_size(1));
        handle.execute(|| ()).unwrap();
        let [headroom] = pool.stats().stack_headroom;
        assert!(headroom.is_some_and(|bytes| bytes >= 64), "{headroom:?}");
        // The kernel checks the stack at each switch from here on too.
        handle.set_keep_alive(Duration::ZERO).unwrap();
        let_idle_task_run();
        assert_eq!(pool.stats().size, 0);
    });
}
