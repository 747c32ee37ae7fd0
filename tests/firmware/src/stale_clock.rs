//! Delays and stamps that begin while the tick count stands still, measured by a hardware clock.

use core::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use board::{
    Slot,
    checks::{KERNEL, sleep_until_interrupt, with_scheduler_suspended},
    sleep_ticks, timer,
};
use ebbpool_rtos::{Config, WorkItem, capacities};

use crate::fixture::{Handle, PATIENCE, Pool, start, with_pool, with_unstarted};

const MILLISECOND: u32 = 1_000_000;
const DELAY: Duration = Duration::from_millis(50);

static SET_AT: AtomicU32 = AtomicU32::new(0);
static RAN_AT: AtomicU32 = AtomicU32::new(0);
static ITEM: WorkItem<()> = WorkItem::new((), |(), _| note(&RAN_AT));

fn note(moment: &AtomicU32) {
    moment.store(timer::nanos(), Relaxed);
}

fn assert_ran_on_time() {
    let took = Duration::from_nanos(RAN_AT.load(Relaxed).wrapping_sub(SET_AT.load(Relaxed)).into());
    let tick = Duration::from_secs(1) / KERNEL.tick_rate_hz;
    assert!((DELAY..DELAY + 4 * tick).contains(&took), "{took:?} for {DELAY:?}");
}

/// Returns once the kernel has slept for 400 ms and an interrupt has called `handler`, which must
/// end the sleep.
fn sleep_until(handler: timer::Handler) {
    timer::start(400 * MILLISECOND, handler);
    sleep_until_interrupt(true);
    sleep_ticks(KERNEL.tick_rate_hz / 10);
}

/// Calls `set` after the scheduler has been suspended for 100 ms.
fn while_suspended<R>(set: impl FnOnce() -> R) -> R {
    with_scheduler_suspended(|| {
        let start = timer::nanos();
        while timer::nanos().wrapping_sub(start) < 100 * MILLISECOND {}
        note(&SET_AT);
        set()
    })
}

pub fn a_job_that_ends_a_tickless_sleep_has_not_waited() {
    type Timed =
        capacities!(workers: 1, queue: 1, closure_bytes: 4, stack_bytes: 1536, timing: true);
    static POOL: Slot<Handle<Timed>> = Slot::new();

    with_unstarted(|pool: Pool<Timed>| {
        let pool = start(pool, Config::new().timing(true));
        pool.prestart();
        POOL.set(Some(pool));
        sleep_until(|| {
            sleep_until_interrupt(false);
            POOL.take()?.isr().try_execute(|| ()).unwrap();
            None
        });
        pool.wait_idle();
        let stats = pool.stats();
        assert!(stats.completed == 1 && stats.timing.unwrap().waited <= DELAY / 5, "{stats}");
    });
}

pub fn a_delay_that_ends_a_tickless_sleep_is_not_early() {
    static POOL: Slot<Handle> = Slot::new();
    with_pool(Config::new().max_size(1), |pool| {
        pool.prestart();
        POOL.set(Some(pool));
        sleep_until(|| {
            sleep_until_interrupt(false);
            note(&SET_AT);
            POOL.take()?.isr().post_after(&ITEM, DELAY).unwrap();
            None
        });
        assert!(pool.wait_for(&ITEM, PATIENCE));
        assert_ran_on_time();
    });
}

pub fn a_timer_set_while_the_scheduler_is_suspended_is_not_early() {
    with_pool(Config::new().max_size(1), |pool| {
        pool.prestart();
        let set = move || while_suspended(|| pool.schedule(DELAY, || note(&RAN_AT)).unwrap());
        set().join().unwrap();
        assert_ran_on_time();

        // So can a job. The build with a heap lacks INCLUDE_xTaskGetSchedulerState, and cannot tell.
        if !cfg!(feature = "heap") {
            pool.execute(move || drop(set())).unwrap();
            sleep_ticks(KERNEL.tick_rate_hz / 5);
            assert_ran_on_time();
        }
    });
}
