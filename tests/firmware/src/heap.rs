//! Workers on the kernel's heap.

use core::time::Duration;

use board::checks::{free_heap, yield_now};
use ebbpool_rtos::{Config, Queue, RejectReason, capacities};

use crate::{
    counter::Counter,
    fixture::{Pool, STACK_BYTES, let_idle_task_run, start, with_pool, with_unstarted},
};

pub fn retiring_gives_the_stack_back() {
    let free = free_heap();
    with_pool(Config::new().core_size(3), |pool| {
        assert_eq!(free_heap(), free);
        assert_eq!(pool.prestart(), 3);
        assert!(free_heap() <= free - 3 * STACK_BYTES);

        pool.set_keep_alive(Duration::from_millis(1)).unwrap();
        pool.allow_core_timeout(true).unwrap();
        let_idle_task_run();
        assert_eq!((pool.stats().size, free_heap()), (0, free));
    });
}

/// The caller never sleeps, so the idle task frees nothing.
pub fn retired_workers_do_not_use_up_the_heap() {
    with_pool(Config::new().core_size(0).max_size(1).keep_alive(Duration::ZERO), |pool| {
        for _ in 0..100 {
            pool.submit(|| ()).unwrap().join().unwrap();
            yield_now();
            assert_eq!(pool.stats().size, 0);
        }
    });
}

pub fn running_out_gives_the_closure_back() {
    type OneFits = capacities!(workers: 2, queue: 0, closure_bytes: 4, stack_bytes: 4096);
    static RUNS: Counter = Counter::new();

    with_unstarted(|pool: Pool<OneFits>| {
        let pool = start(pool, Config::new().queue(Queue::HandOff));
        pool.execute_with(|context| _ = context.sleep(Duration::MAX)).unwrap();
        let refused = pool.execute(|| _ = RUNS.bump()).unwrap_err();
        assert_eq!((refused.reason(), pool.stats().size), (RejectReason::SpawnFailed, 1));
        refused.into_task()();
        assert_eq!(RUNS.get(), 1);
        pool.shutdown_now();
    });
}
