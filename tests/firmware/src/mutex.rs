//! The mutex on the kernel's.

use core::{
    hint::black_box,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use board::{set_priority, sleep_ticks};
use ebbpool_rtos::{Config, Mutex};

use crate::fixture::{ABOVE_WORKERS, with_pool};

static COUNT: Mutex<u32> = Mutex::new(0);

/// Creates tasks while it holds the mutex, which changes the task that the kernel takes for its caller.
pub fn lock_before_the_scheduler_starts(create_tasks: impl FnOnce()) {
    let mut count = COUNT.lock();
    create_tasks();
    assert!(COUNT.try_lock().is_none());
    *count = 10;
}

pub fn jobs_that_sleep_while_they_hold_it_lose_no_update() {
    with_pool(Config::new().max_size(3), |pool| {
        let add_slowly = || {
            let mut count = COUNT.lock();
            let seen = *count;
            sleep_ticks(1);
            *count = seen + 1;
        };
        for _ in 0..6 {
            pool.execute(add_slowly).unwrap();
        }
        pool.wait_idle();
        assert_eq!(*COUNT.lock(), 16);
    });
}

pub fn its_holder_runs_at_the_priority_of_a_waiter() {
    static RESULT: Mutex<Option<bool>> = Mutex::new(None);
    static MIDDLE_HAS_RUN: AtomicBool = AtomicBool::new(false);
    with_pool(Config::new().max_size(2), |pool| {
        let held = RESULT.lock();
        let urgent = || {
            set_priority(ABOVE_WORKERS);
            assert!(RESULT.try_lock().is_none());
            *RESULT.lock() = Some(MIDDLE_HAS_RUN.load(Relaxed));
        };
        pool.execute(urgent).unwrap();
        pool.execute(|| MIDDLE_HAS_RUN.store(true, Relaxed)).unwrap();
        assert!(!MIDDLE_HAS_RUN.load(Relaxed), "the holder should outrank the other worker");
        drop(held);
        assert!(MIDDLE_HAS_RUN.load(Relaxed), "the holder should be back at its own");
        assert_eq!(*RESULT.lock(), Some(false), "the waiter should have gone first");
    });
}

pub fn it_can_be_moved_between_uses() {
    with_pool(Config::new().max_size(2), |pool| {
        let mut pair = [Mutex::new(0), Mutex::new(10)];
        for _ in 0..3 {
            let first = black_box(&pair[0]);
            pool.scope(|scope| {
                let _held = first.lock();
                drop(scope.spawn(|| *first.lock() += 1));
            });
            pair.swap(0, 1);
        }
        assert_eq!(pair.map(Mutex::into_inner), [11, 2]);
    });
}

pub fn a_forgotten_guard_keeps_it_locked_through_a_move() {
    with_pool(Config::new(), |pool| {
        let mut pair = [Mutex::new(()), Mutex::new(())];
        // On a worker, since the kernel counts the mutex against its holder for good.
        pool.scope(|scope| drop(scope.spawn(|| core::mem::forget(pair[0].lock()))));
        pair.swap(0, 1);
        assert_eq!(pair.each_ref().map(|mutex| mutex.try_lock().is_some()), [true, false]);
    });
}
