use std::{sync::Arc, time::Duration};

use ebbpool_core::{Config, RejectReason, WorkItem};
use ebbpool_models::{Count, TICK, TestPool, Token, model};
use loom::{
    cell::Cell,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

const LATER: Duration = Duration::from_secs(1);

type Item = WorkItem<(Cell<usize>, Box<dyn FnMut() + Send>)>;

/// An item that calls `run`. Loom reports two runs that overlap, or of which one does not see the other.
fn item(run: impl FnMut() + Send + 'static) -> &'static Item {
    Box::leak(Box::new(Item::new((Cell::new(0), Box::new(run)), |(runs, run), _| {
        runs.set(runs.get() + 1);
        run();
    })))
}

fn counted_item() -> (&'static Item, Count) {
    let runs = Count::default();
    let count = runs.clone();
    (item(move || count.task()()), runs)
}

#[test]
fn a_post_is_followed_by_a_whole_run_whenever_it_comes() {
    model(|| {
        let pool = TestPool::new(Config::new().core_size(2));
        let (is_ready, seen) = (Arc::new(AtomicBool::new(false)), Count::default());
        let (flag, count) = (Arc::clone(&is_ready), seen.clone());
        let item = item(move || drop(flag.load(Relaxed).then(|| count.guard())));
        pool.post(item).unwrap();
        is_ready.store(true, Relaxed);
        pool.post(item).unwrap();
        assert!(pool.wait_for(item, Duration::MAX));
        assert!((1..=2).contains(&seen.get()));
        pool.end();
    });
}

#[test]
fn an_item_withdrawn_as_it_starts_runs_unless_it_was_taken_back() {
    for delay in [Duration::ZERO, TICK] {
        model(move || {
            let (pool, (item, runs)) = (TestPool::new(Config::new()), counted_item());
            pool.post_after(item, delay).unwrap();
            pool.clock().tick();
            let was_pending = pool.withdraw(item);
            assert!(pool.wait_for(item, Duration::MAX));
            assert_eq!(runs.get(), usize::from(!was_pending));
            pool.end();
        });
    }
}

#[test]
fn an_item_goes_to_another_pool_only_once_it_is_idle() {
    model(|| {
        let (first, second) = (TestPool::new(Config::new()), TestPool::new(Config::new()));
        let (item, runs) = counted_item();
        first.post(item).unwrap();
        let refusal = second.post(item).err().map(|error| error.reason());
        assert!(refusal.is_none_or(|reason| reason == RejectReason::PendingElsewhere));
        assert!(refusal.is_some() || second.wait_for(item, Duration::MAX));
        first.end();
        second.end();
        assert_eq!(runs.get(), 1 + usize::from(refusal.is_none()));
    });
}

#[test]
fn a_periodic_item_ends_with_a_shutdown_that_comes_as_it_runs() {
    model(|| {
        let (pool, (item, runs)) = (TestPool::new(Config::new()), counted_item());
        pool.post_every(item, TICK).unwrap();
        pool.clock().tick();
        pool.end();
        assert!(runs.get() <= 1);
    });
}

#[test]
fn a_worker_that_waits_for_a_delayed_item_learns_of_its_new_time() {
    for delay in [None, Some(TICK)] {
        model(move || {
            let (pool, (ran, has_run)) = (TestPool::new(Config::new()), Token::pair());
            let (inner, item) = (pool.handle(), item(move || ran.leave()));
            pool.post_after(item, LATER).unwrap();
            let waiter = pool.submit(move || inner.wait_for(item, Duration::MAX)).unwrap();
            delay.map_or_else(|| pool.post(item), |delay| pool.post_after(item, delay)).unwrap();
            pool.clock().tick();
            has_run.take();
            // A post leaves the delay in place.
            assert_eq!(pool.withdraw(item), delay.is_none());
            assert!(waiter.join().unwrap());
            pool.end();
        });
    }
}

#[test]
fn whoever_finds_an_item_idle_through_another_pool_sees_what_it_did() {
    model(|| {
        let (first, second) = (TestPool::new(Config::new()), TestPool::new(Config::new()));
        let has_run = Arc::new(AtomicBool::new(false));
        let theirs = Arc::clone(&has_run);
        let item = item(move || theirs.store(true, Relaxed));
        first.post(item).unwrap();
        assert!(!second.wait_for(item, Duration::ZERO) || has_run.load(Relaxed));
        first.end();
        second.end();
    });
}
