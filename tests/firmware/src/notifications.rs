//! Notification 0 belongs to the application, its stream buffers and CMSIS-RTOS. These kernels have
//! no other.

use core::time::Duration;

use board::checks::{is_asleep, notify, wait_for_notification, yield_now};
use ebbpool_rtos::{Config, Policy, Queue, capacities};

use crate::{
    counter::Counter,
    fixture::{Pool, eventually, start, with_unstarted},
};

type OneWorker =
    capacities!(workers: 1, queue: 1, closure_bytes: 16, stack_bytes: 1536, results: 1, timers: 1);

const MOMENT: Duration = Duration::from_millis(2);
const ONE_AT_A_TIME: Config = Config::new().queue(Queue::HandOff).policy(Policy::Block);

pub fn a_pool_s_waits_leave_a_pending_notification_alone() {
    with_unstarted(|pool: Pool<OneWorker>| {
        let pool = start(pool, ONE_AT_A_TIME);
        pool.prestart();
        notify(c"checks", 0xA0);
        notify(c"pool-1", 0xB0);

        // The worker sleeps in a task and between tasks, and this task waits for room and joins.
        pool.execute_with(|context| context.sleep(MOMENT).unwrap()).unwrap();
        pool.schedule(MOMENT, || ()).unwrap().join().unwrap();
        pool.execute_with(|context| context.sleep(MOMENT).unwrap()).unwrap();
        let take_twice = || [wait_for_notification(0), wait_for_notification(0)];
        assert_eq!(pool.submit(take_twice).unwrap().join().unwrap(), [Some(0xB0), None]);
        assert_eq!(take_twice(), [Some(0xA0), None]);
    });
}

pub fn a_pool_s_wake_ups_do_not_end_a_wait_for_a_notification() {
    static WAITS: Counter = Counter::new();
    with_unstarted(|pool: Pool<OneWorker>| {
        let pool = start(pool, ONE_AT_A_TIME);
        let waiter = pool.submit(|| {
            WAITS.bump();
            wait_for_notification(u32::MAX)
        });
        yield_now();
        assert!(eventually(&mut || WAITS.get() == 1 && is_asleep(c"pool-1")));
        // This wakes every worker.
        drop(pool.shutdown_now());
        yield_now();
        notify(c"pool-1", 0xC0);
        assert_eq!(waiter.unwrap().join().unwrap(), Some(0xC0));
    });
}
