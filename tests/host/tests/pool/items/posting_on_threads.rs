//! Work items on OS threads. The manual clock's tests cover their rules.

use std::{
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

use ebbpool::{Context, RejectReason, ThreadPool, WorkItem};
use ebbpool_host_tests::PATIENCE;

/// Counts the events that it has seen, as an item that drains a device does.
struct Source {
    raised: AtomicUsize,
    seen: AtomicUsize,
    is_running: AtomicBool,
}

impl Source {
    const fn new() -> Self {
        Self {
            raised: AtomicUsize::new(0),
            seen: AtomicUsize::new(0),
            is_running: AtomicBool::new(false),
        }
    }

    fn drain(this: &mut &'static Self, _: &mut Context<'_>) {
        assert!(!this.is_running.swap(true, SeqCst), "it overlaps itself");
        this.seen.store(this.raised.load(SeqCst), SeqCst);
        thread::yield_now();
        this.is_running.store(false, SeqCst);
    }
}

#[test]
fn no_post_is_lost_and_no_run_overlaps_among_racing_threads() {
    static SOURCE: Source = Source::new();
    static ITEM: WorkItem<&Source> = WorkItem::new(&SOURCE, Source::drain);
    let pool = ThreadPool::new(3);
    let raise = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..200 {
            if random.u8(..4) == 0 {
                pool.withdraw(&ITEM);
            }
            SOURCE.raised.fetch_add(1, SeqCst);
            let delay = Duration::from_micros(random.u64(..50));
            if random.bool() { pool.post(&ITEM) } else { pool.post_after(&ITEM, delay) }.unwrap();
        }
    };
    for round in 0..20 {
        thread::scope(|threads| {
            (0..3).for_each(|n| _ = threads.spawn(move || raise(3 * round + n)))
        });
        assert!(pool.wait_for(&ITEM, PATIENCE));
        assert_eq!(SOURCE.seen.load(SeqCst), SOURCE.raised.load(SeqCst));
    }
    pool.wait_idle();
    let stats = pool.stats();
    assert_eq!((stats.accepted, stats.panicked), (stats.completed + stats.cancelled, 0));
}

#[test]
fn two_pools_that_race_for_an_item_never_run_it_together() {
    static SOURCE: Source = Source::new();
    static ITEM: WorkItem<&Source> = WorkItem::new(&SOURCE, Source::drain);
    let contend = || {
        let pool = ThreadPool::new(2);
        for _ in 0..300 {
            while let Err(refused) = pool.post(&ITEM) {
                assert_eq!(refused.reason(), RejectReason::PendingElsewhere);
                thread::yield_now();
            }
            pool.wait_idle();
        }
        assert_eq!((pool.stats().completed, pool.stats().panicked), (300, 0));
    };
    thread::scope(|threads| (0..2).for_each(|_| _ = threads.spawn(contend)));
}

#[test]
fn a_delay_is_not_early_and_the_pool_s_drop_waits_for_it() {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    static ITEM: WorkItem<usize> = WorkItem::new(0, |runs, _| {
        *runs += 1;
        RUNS.store(*runs, SeqCst);
    });
    let delay = Duration::from_millis(20);
    for runs in [1, 2] {
        let (pool, start) = (ThreadPool::new(1), Instant::now());
        pool.post_after(&ITEM, delay).unwrap();
        drop(pool);
        assert!(RUNS.load(SeqCst) == runs && start.elapsed() >= delay);
    }
}
