//! What `start` accepts and refuses.

use core::{ffi::CStr, time::Duration};

use board::{
    checks::{KERNEL, has_task},
    sleep_ticks,
};
use ebbpool_rtos::{Config, ConfigError, MIN_STACK_BYTES, RejectReason, StartError, capacities};

use crate::{
    counter::Counter,
    fixture::{
        Pool, WORKERS, delete_dormant, eventually, let_idle_task_run, start, unstarted,
        with_unstarted,
    },
};

/// Enough for the largest control block of the kernels that are checked.
const LEAST: usize = MIN_STACK_BYTES + 112;

fn least_for_this_kernel() -> usize {
    MIN_STACK_BYTES + KERNEL.control_block_bytes.next_multiple_of(8)
}

type WithStack<const BYTES: usize> =
    capacities!(workers: 1, queue: 1, closure_bytes: 4, stack_bytes: BYTES);

static EARLY_RUNS: Counter = Counter::new();

pub fn submit_before_the_scheduler_starts() {
    let early = unstarted::<WithStack<LEAST>>();
    let refused = early.handle().execute(|| ()).unwrap_err();
    assert_eq!(refused.reason(), RejectReason::NotStarted);
    let pool = early.start("before-the-scheduler", WORKERS, Config::new()).unwrap();
    for _ in 0..2 {
        pool.execute(|| _ = EARLY_RUNS.bump()).unwrap();
    }
    pool.shutdown();
    assert!(has_task(early_task()), "a long name should give way to the number");
}

fn early_task() -> &'static CStr {
    if KERNEL.longest_name == 11 { c"before-th-1" } else { c"before-the-sc-1" }
}

/// It comes first, and frees the memory for the other checks' pools.
pub fn a_task_submitted_before_the_scheduler_started_has_run() {
    sleep_ticks(2);
    assert!(eventually(&mut || EARLY_RUNS.get() == 2));
    if cfg!(feature = "heap") {
        assert!(eventually(&mut || !has_task(early_task())));
    } else {
        delete_dormant(early_task());
    }
}

pub fn a_stack_below_the_minimum_is_refused() {
    with_unstarted(|pool: Pool<WithStack<{ MIN_STACK_BYTES + 64 }>>| {
        let error = pool.start("pool", WORKERS, Config::new()).unwrap_err();
        assert_eq!(error, StartError::StackTooSmall { least: least_for_this_kernel() });
    });
}

pub fn a_failed_start_leaves_the_pool_to_start_once() {
    with_unstarted(|pool: Pool<WithStack<LEAST>>| {
        let error = |priority, config| pool.start("pool", priority, config).unwrap_err();
        let highest = KERNEL.priorities - 1;
        assert_eq!(error(highest + 1, Config::new()), StartError::PriorityTooHigh { highest });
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
        let unneeded = LEAST - least_for_this_kernel();
        assert!(headroom.is_some_and(|bytes| bytes >= unneeded + 64), "{headroom:?}");
        // The kernel checks the stack at each switch from here on too.
        handle.set_keep_alive(Duration::ZERO).unwrap();
        let_idle_task_run();
        assert_eq!(pool.stats().size, 0);
    });
}
