//! A kernel mutex points at its holder, even after the holder has forgotten the guard.
#![allow(unsafe_code, reason = "calls the kernel")]

use core::{ffi::c_void, time::Duration};

use board::checks::{delete_task, has_task};
use ebbpool_rtos::Config;

use crate::fixture::{let_idle_task_run, with_pool};

const MUTEX_TYPE: u8 = 1;

unsafe extern "C" {
    safe fn xQueueCreateMutex(kind: u8) -> *mut c_void;
    fn xQueueSemaphoreTake(mutex: *mut c_void, ticks: u32) -> i32;
    fn vQueueDelete(mutex: *mut c_void);
}

pub fn a_worker_that_still_holds_a_mutex_is_not_freed() {
    with_pool(Config::new().core_size(0).max_size(1).keep_alive(Duration::ZERO), |pool| {
        // SAFETY: the mutex is new, and nothing uses it after it is deleted.
        let take_for_good = || unsafe {
            let mutex = xQueueCreateMutex(MUTEX_TYPE);
            assert!(!mutex.is_null() && xQueueSemaphoreTake(mutex, 0) == 1);
            vQueueDelete(mutex);
        };
        pool.execute(take_for_good).unwrap();
        let_idle_task_run();
        assert!(pool.stats().size == 0 && has_task(c"pool-1"));
        // SAFETY: it has left the pool and sleeps for good, and its mutex is gone.
        unsafe { delete_task(c"pool-1") };
    });
}
