//! Faults that other pools have shipped.

use std::{
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
    time::Duration,
};

use ebbpool::{Builder, Queue, ThreadPool};
use ebbpool_host_tests::{eventually, occupy};

use crate::support::OnDrop;

#[test]
fn six_workers_whose_keep_alive_ends_together_leave_exactly_the_core_size() {
    let pool =
        ThreadPool::builder().core_size(2).max_size(6).queue(Queue::HandOff).build().unwrap();
    for round in 0..40 {
        pool.set_keep_alive(Duration::MAX).unwrap();
        let busy = occupy(&pool, 6);
        if round % 2 == 0 {
            // Six timed waits run out together.
            pool.set_keep_alive(Duration::from_millis(1)).unwrap();
            drop(busy);
        } else {
            // Six are woken at once, and each finds its time over.
            drop(busy);
            pool.wait_idle();
            pool.set_keep_alive(Duration::ZERO).unwrap();
        }
        eventually(|| pool.stats().size <= 2);
        pool.wait_idle();
        // Time for a third worker to leave, if it wrongly would.
        thread::sleep(Duration::from_millis(2));
        assert_eq!(pool.stats().size, 2);
    }
}

#[test]
fn a_pool_that_has_ebbed_to_nothing_runs_the_next_task() {
    let pool = Builder::fixed(2).allow_core_timeout(true).keep_alive(Duration::from_nanos(1));
    let pool = pool.build().unwrap();
    for round in 0..300 {
        assert!(pool.submit(|| ()).unwrap().wait_timeout(ebbpool_host_tests::PATIENCE));
        // The other rounds race with the last worker's retirement.
        if round % 2 == 0 {
            eventually(|| pool.stats().size == 0);
        }
    }
}

#[test]
fn both_sizes_move_up_and_down_in_one_call_and_no_snapshot_shows_core_above_max() {
    let (pool, is_over) = (ThreadPool::fixed(1), AtomicBool::new(false));
    thread::scope(|threads| {
        let _stop = OnDrop(|| is_over.store(true, SeqCst));
        threads.spawn(|| {
            while !is_over.load(SeqCst) {
                let (stats, settings) = (pool.stats(), pool.settings());
                assert_eq!(
                    (stats.core_size, settings.core_size),
                    (stats.max_size, settings.max_size)
                );
            }
        });
        for size in [8, 1].into_iter().cycle().take(10_000) {
            pool.set_sizes(size, size).unwrap();
            assert_eq!(pool.settings().core_size, size);
        }
    });
}

#[test]
fn a_hand_off_pool_of_one_never_refuses_serial_submit_and_join() {
    let pool = Builder::single().queue(Queue::HandOff).build().unwrap();
    for round in 0..100_000 {
        assert_eq!(pool.submit(move || round).unwrap().join().unwrap(), round);
    }
    assert_eq!(pool.stats().largest, 1);
}
