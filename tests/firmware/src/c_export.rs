//! What lies behind the functions that C calls. The C example checks the macro and the header.
#![allow(unsafe_code, reason = "calls as C would")]

use core::{ffi::c_void, ptr};

use board::{checks::ticks, sleep_ticks};
use ebbpool_rtos::{Config, Policy, Queue, c_export::PendedCall};

use crate::{counter::Counter, fixture::with_pool};

static RUNS: Counter = Counter::new();

extern "C" fn sleep_and_count(_: *mut c_void, ticks: u32) {
    sleep_ticks(ticks);
    RUNS.bump();
}

pub fn a_pended_call_waits_for_room_no_longer_than_it_was_told() {
    // SAFETY: the function is safe, and ignores the pointer.
    let call = |ticks| unsafe { PendedCall::new(Some(sleep_and_count), ptr::null_mut(), ticks) };
    let config = Config::new().max_size(1).queue(Queue::Bounded(1)).policy(Policy::CallerRuns);
    with_pool(config, |pool| {
        let pend = |sleep, wait| {
            let start = ticks();
            (call(sleep).unwrap().pend(&pool, wait), ticks().wrapping_sub(start))
        };
        assert!(pend(12, 0).0 && pend(0, 0).0);
        assert!(!call(0).unwrap().pend_from_isr(&pool.isr()));
        assert!(matches!(pend(0, 0), (false, 0..=1)));
        assert!(matches!(pend(0, 3), (false, 3..=7)));
        assert!(matches!(pend(0, u32::MAX), (true, 2..=10)));
        pool.shutdown();
        assert!(matches!(pend(0, u32::MAX), (false, 0..=1)));
        pool.wait_idle();
        assert_eq!(RUNS.get(), 3);
    });
}
