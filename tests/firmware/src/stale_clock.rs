//! Delays and stamps that begin while the tick count stands still, measured by a hardware clock.

use core::time::Duration;

use board::{
    Slot,
    checks::{KERNEL, sleep_until_interrupt, with_scheduler_suspended},
    sleep_ticks, timer,
};
use ebbpool_rtos::{Config, WorkItem, capacities};

use crate::{
    fixture::{Handle, PATIENCE, Pool, start, with_unstarted},
    items::{ITEM, ONE_WORKER, WATCH, millis, pool, with_items},
    stopwatch::{Stopwatch, sleep_millis, spin, tick},
};

const MILLISECOND: u32 = 1_000_000;
const DELAY: Duration = millis(50);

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
        spin(millis(100));
        WATCH.start();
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

pub fn a_delay_that_ends_a_tickless_sleep_is_on_time() {
    with_items(ONE_WORKER, |pool| {
        sleep_until(|| wake_and_post(&ITEM, &WATCH, DELAY));
        assert!(pool.wait_for(&ITEM, PATIENCE));
        WATCH.assert_took(DELAY);
    });
}

fn wake_and_post(item: &'static WorkItem<()>, watch: &Stopwatch, delay: Duration) -> Option<u32> {
    sleep_until_interrupt(false);
    watch.start();
    pool().isr().post_after(item, delay).unwrap();
    None
}

/// No worker can note the end of either sleep, so that is left to the kernel's hook.
pub fn each_delay_begins_as_its_sleep_ends_though_the_worker_is_blocked() {
    static SECOND_WATCH: Stopwatch = Stopwatch::new();
    static SECOND: WorkItem<()> = WorkItem::new((), |(), _| SECOND_WATCH.stop());
    const LONG: Duration = millis(600);

    with_items(ONE_WORKER, |pool| {
        pool.execute(|| sleep_millis(500)).unwrap();
        let first: timer::Handler = || wake_and_post(&ITEM, &WATCH, LONG);
        for handler in [first, || wake_and_post(&SECOND, &SECOND_WATCH, LONG)] {
            timer::start(100 * MILLISECOND, handler);
            sleep_until_interrupt(true);
            sleep_millis(150);
        }
        sleep_millis(900);
        // The RISC-V port's tick is a little shorter than it says.
        let least = LONG - Duration::from_micros(50);
        // Without the hook, both begin when the worker is free.
        let lateness = if KERNEL.has_switch_hook { millis(1) } else { millis(405) };
        for watch in [&WATCH, &SECOND_WATCH] {
            watch.assert_between(least, LONG + lateness + 3 * tick());
        }
    });
}

pub fn a_timer_set_while_the_scheduler_is_suspended_is_on_time() {
    with_items(ONE_WORKER, |pool| {
        let set = move || while_suspended(|| pool.schedule(DELAY, || WATCH.stop()).unwrap());
        set().join().unwrap();
        WATCH.assert_took(DELAY);

        // So can a job. The build with a heap lacks INCLUDE_xTaskGetSchedulerState, and cannot tell.
        if !cfg!(feature = "heap") {
            pool.execute(move || drop(set())).unwrap();
            sleep_ticks(KERNEL.tick_rate_hz / 5);
            WATCH.assert_took(DELAY);
        }
    });
}
