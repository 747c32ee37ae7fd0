//! Work items under real interrupts, timed by a hardware clock.

use core::time::Duration;

use board::{Slot, checks::may_sleep_deeply, sleep_ticks, timer};
use ebbpool_rtos::{Config, WorkItem};

use crate::{
    fixture::{Handle, with_pool},
    stopwatch::{Stopwatch, sleep_millis, spin, tick},
};

pub static WATCH: Stopwatch = Stopwatch::new();
/// Stops the watch, and then does what the check has put in [`THEN`].
pub static ITEM: WorkItem<()> = WorkItem::new((), |(), _| {
    WATCH.stop();
    if let Some(then) = THEN.get() {
        then(pool());
    }
});

static POOL: Slot<Handle> = Slot::new();
static THEN: Slot<fn(Handle)> = Slot::new();

pub const ONE_WORKER: Config = Config::new().max_size(1);
const MINUTE: Duration = Duration::from_secs(60);

pub const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// The pool of the check in progress.
pub fn pool() -> Handle {
    POOL.get().unwrap()
}

/// Runs `check` on a pool whose core workers have started, and leaves nothing pending.
pub fn with_items(config: Config, check: impl FnOnce(Handle)) {
    with_pool(config, |pool| {
        POOL.set(Some(pool));
        THEN.set(None);
        pool.prestart();
        WATCH.start();
        check(pool);
        pool.withdraw(&ITEM);
    });
}

/// Returns once an interrupt has called `handler`.
fn interrupt(handler: fn(Handle)) {
    static HANDLER: Slot<fn(Handle)> = Slot::new();
    HANDLER.set(Some(handler));
    timer::start(1000, || {
        HANDLER.take()?(pool());
        None
    });
    while HANDLER.get().is_some() {}
}

/// Nobody calls the pool after the interrupt, so only that can have found the item a worker.
pub fn an_interrupt_s_delay_is_on_time_while_the_core_worker_blocks() {
    // An interrupt cannot take a stack from the heap, so there the second worker is idle already.
    let core = if cfg!(feature = "heap") { 2 } else { 1 };
    with_items(Config::new().core_size(core).max_size(4), |pool| {
        pool.execute(|| sleep_millis(200)).unwrap();
        interrupt(|pool| {
            WATCH.start();
            pool.isr().post_after(&ITEM, millis(20)).unwrap();
        });
        sleep_millis(250);
        WATCH.assert_took(millis(20));
    });
}

pub fn a_run_s_own_time_out_keeps_a_post_that_came_during_it() {
    with_items(ONE_WORKER, |pool| {
        THEN.set(Some(|pool| {
            if WATCH.stops.get() == 1 {
                interrupt(|pool| pool.isr().post(&ITEM).unwrap());
            }
            pool.post_after(&ITEM, millis(50)).unwrap();
        }));
        pool.post(&ITEM).unwrap();
        assert_eq!(WATCH.stops.get(), 2);
        THEN.set(None);
        WATCH.start();
        sleep_millis(100);
        WATCH.assert_between(millis(49), millis(50) + 2 * tick());
        assert_eq!(WATCH.stops.get(), 1);
    });
}

pub fn a_new_delay_keeps_a_run_that_has_come_due() {
    with_items(ONE_WORKER, |pool| {
        pool.execute(|| sleep_millis(100)).unwrap();
        pool.post_after(&ITEM, millis(20)).unwrap();
        sleep_millis(60);
        interrupt(|pool| pool.isr().post_after(&ITEM, MINUTE).unwrap());
        sleep_millis(100);
        // A kernel that cannot be asked begins the first delay only when it next switches tasks.
        if board::checks::KERNEL.has_switch_hook || !cfg!(feature = "heap") {
            WATCH.assert_took(millis(100));
        }
        assert!(pool.withdraw(&ITEM), "the new delay should still be pending");
    });
}

pub fn a_post_leaves_a_pending_delay_alone() {
    with_items(ONE_WORKER, |pool| {
        pool.post_after(&ITEM, millis(80)).unwrap();
        sleep_millis(20);
        interrupt(|pool| pool.isr().post(&ITEM).unwrap());
        assert_eq!(WATCH.stops.get(), 1);
        sleep_millis(200);
        WATCH.assert_took(millis(80));
        assert_eq!(WATCH.stops.get(), 2);
    });
}

pub fn withdrawing_during_a_run_stops_an_item_that_arms_itself() {
    let from_a_task: fn(Handle) = |pool| _ = pool.withdraw(&ITEM);
    let from_an_interrupt: fn(Handle) = |_| interrupt(|pool| _ = pool.isr().withdraw(&ITEM));
    for withdraw in [from_a_task, from_an_interrupt] {
        with_items(ONE_WORKER, |pool| {
            THEN.set(Some(|pool| {
                sleep_ticks(2);
                pool.post_after(&ITEM, millis(10)).unwrap();
            }));
            pool.post(&ITEM).unwrap();
            withdraw(pool);
            assert!(pool.wait_for(&ITEM, 4 * tick()));
            sleep_millis(50);
            assert_eq!(WATCH.stops.get(), 1);
        });
    }
}

pub fn a_flush_within_a_limit_runs_while_records_keep_coming() {
    let from_a_task: fn(Handle) = |pool| pool.post_within(&ITEM, millis(100)).unwrap();
    let from_an_interrupt: fn(Handle) =
        |_| interrupt(|pool| pool.isr().post_within(&ITEM, millis(100)).unwrap());
    for record in [from_a_task, from_an_interrupt] {
        with_items(ONE_WORKER, |pool| {
            // The earlier of two delays wins, whichever was set first.
            pool.post_after(&ITEM, MINUTE).unwrap();
            WATCH.start();
            while WATCH.stops.get() == 0 {
                record(pool);
                sleep_millis(30);
            }
            WATCH.assert_took(millis(100));
        });
    }
}

pub fn a_period_that_an_interrupt_sets_does_not_drift() {
    with_items(ONE_WORKER, |_| {
        interrupt(|pool| {
            WATCH.start();
            pool.isr().post_every(&ITEM, millis(100)).unwrap();
        });
        sleep_millis(550);
        assert_eq!(WATCH.stops.get(), 5);
        // The RISC-V port's tick is a little shorter than it says.
        WATCH.assert_between(millis(499), millis(500) + 3 * tick());
    });
}

pub fn withdrawing_the_last_delay_allows_the_deepest_sleep() {
    let from_a_task: fn(Handle) = |pool| assert!(pool.withdraw(&ITEM));
    let from_an_interrupt: fn(Handle) = |_| interrupt(|pool| assert!(pool.isr().withdraw(&ITEM)));
    with_items(ONE_WORKER, |pool| {
        for withdraw in [from_a_task, from_an_interrupt] {
            pool.post_after(&ITEM, MINUTE).unwrap();
            assert!(!may_sleep_deeply());
            withdraw(pool);
            assert!(may_sleep_deeply());
        }
        pool.schedule(MINUTE, || ()).unwrap().cancel();
        assert!(may_sleep_deeply());
    });
}

/// The delay is whole ticks, so rounding it up cannot hide an early start.
pub fn a_delay_set_by_a_handler_that_holds_off_the_tick_is_not_early() {
    static HOLD: Slot<Duration> = Slot::new();
    fn delay() -> Duration {
        5 * tick() - Duration::from_micros(2)
    }
    with_items(ONE_WORKER, |_| {
        for tenths in [1, 5, 9, 11, 15, 19, 25, 39] {
            HOLD.set(Some(tick() / 10 * tenths));
            sleep_ticks(1);
            interrupt(|pool| {
                spin(HOLD.get().unwrap());
                WATCH.start();
                pool.isr().post_after(&ITEM, delay()).unwrap();
            });
            sleep_ticks(12);
            WATCH.assert_took(delay());
        }
    });
}
