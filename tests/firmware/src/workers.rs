//! Workers' lives, stacks and hooks, and the order in which they take tasks.

use core::{hint::black_box, time::Duration};

use board::checks::KERNEL;
use ebbpool_rtos::{Admission, Config, Hooks, Policy, Queue, WorkItem, capacities};

use crate::{
    counter::Counter,
    fixture::{ABOVE_WORKERS, BELOW_WORKERS, Pool, STACK_BYTES, start, with_unstarted},
};

pub fn workers_retire_and_regrow_while_the_idle_task_starves() {
    struct Lives;
    impl Hooks for Lives {
        fn on_worker_start(&self) {
            STARTS.bump();
        }

        fn on_worker_stop(&self) {
            STOPS.bump();
        }
    }
    static STARTS: Counter = Counter::new();
    static STOPS: Counter = Counter::new();

    with_unstarted(|pool: Pool| {
        let ebbing = Config::new().core_size(0).max_size(4).keep_alive(Duration::ZERO);
        let pool = start(pool.hooks(&Lives), ebbing.queue(Queue::HandOff));
        // This task never sleeps, so nothing below it runs.
        for round in 1..=1000 {
            board::set_priority(ABOVE_WORKERS);
            for _ in 0..4 {
                pool.execute(|| ()).unwrap();
            }
            board::set_priority(BELOW_WORKERS);
            assert_eq!((STARTS.get(), STOPS.get()), (4 * round, 4 * round));
        }
        assert_eq!(pool.stats().completed, 4000);
    });
}

pub fn headroom_shrinks_by_what_a_task_uses() {
    with_unstarted(|pool: Pool| {
        let handle = start(pool, Config::new().max_size(1));
        let least_headroom = || pool.stats().stack_headroom.into_iter().flatten().min().unwrap();
        handle.execute(|| ()).unwrap();
        let before = least_headroom();
        handle.execute(|| _ = black_box(&mut [1_u8; 400])).unwrap();
        assert!(least_headroom() < before && least_headroom() < STACK_BYTES - 400);
    });
}

pub fn the_handler_is_offered_what_does_not_fit() {
    static RUNS: Counter = Counter::new();
    with_unstarted(|pool: Pool| {
        let config = Config::new().max_size(1).queue(Queue::HandOff).policy(Policy::Custom);
        let pool = start(pool.rejection_handler(|overflow| overflow.take().run()), config);
        let _sleeper =
            pool.submit_with(|context| context.sleep(Duration::MAX)).unwrap().cancel_on_drop();
        assert_eq!(pool.execute(|| _ = RUNS.bump()).unwrap(), Admission::TakenByHandler);
        assert_eq!(RUNS.get(), 1);
    });
}

pub fn a_priority_queue_runs_the_urgent_first() {
    type Ranked =
        capacities!(workers: 1, queue: 4, closure_bytes: 4, stack_bytes: 1024, priorities: true);
    static TURN: Counter = Counter::new();

    with_unstarted(|pool: Pool<Ranked>| {
        let pool = start(pool, Config::new());
        board::set_priority(ABOVE_WORKERS);
        // The first goes straight to the worker, and the rest queue.
        for (priority, turn) in [(0, 0), (-1, 4), (5, 2), (9, 1), (5, 3)] {
            pool.with_priority(priority).execute(move || assert_eq!(TURN.bump(), turn)).unwrap();
        }
        pool.wait_idle();
        assert_eq!(TURN.get(), 5);
    });
}

type Timed = capacities!(workers: 2, queue: 2, closure_bytes: 4, stack_bytes: 1536, timing: true);

/// The watchdog outranks the workers, as it must to see one that spins.
pub fn a_watchdog_learns_which_job_is_stuck() {
    static RELEASES: Counter = Counter::new();
    static SENSOR: WorkItem<()> =
        WorkItem::new((), |(), _| while RELEASES.get() == 0 {}).named("sensor");

    with_unstarted(|pool: Pool<Timed>| {
        let pool = start(pool, Config::new().timing(true));
        board::set_priority(ABOVE_WORKERS);
        pool.named("quick").execute(|| ()).unwrap();
        pool.post(&SENSOR).unwrap();
        board::sleep_ticks(KERNEL.tick_rate_hz / 10);

        let mut running = pool.running_iter();
        let stuck = running.next().unwrap();
        assert!(stuck.name == Some("sensor") && running.next().is_none());
        assert!(stuck.elapsed.is_some_and(|elapsed| (80..=100).contains(&elapsed.as_millis())));
        RELEASES.bump();
    });
}

pub fn timing_counts_the_wait_behind_a_busy_worker() {
    with_unstarted(|pool: Pool<Timed>| {
        let pool = start(pool, Config::new().max_size(1).timing(true));
        pool.execute(|| board::sleep_ticks(KERNEL.tick_rate_hz / 10)).unwrap();
        pool.execute(|| ()).unwrap();
        pool.wait_idle();
        let waited = pool.stats().timing.unwrap().waited;
        assert!((80..=120).contains(&waited.as_millis()), "{waited:?}");
    });
}
