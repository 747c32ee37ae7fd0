//! `mem::forget` on everything that has a destructor. It may leak; it must not dangle or wedge.
//!
//! These tests leak on purpose, so the leak checkers leave this module out.

use std::{
    mem::forget,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    task::Waker,
    time::Duration,
};

use ebbpool::{Admission, Builder, Cancel, Queue, ThreadPool};
use ebbpool_host_tests::{Fates, PATIENCE, occupy};

use crate::support::{OnDrop, owning, start_waiting, without_hanging};

#[test]
fn a_forgotten_pool_works_on_through_its_handles() {
    let pool = ThreadPool::single();
    let handle = pool.handle();
    forget((pool, handle.clone(), handle.delay()));
    assert_eq!(handle.submit(|| 1).unwrap().join().unwrap(), 1);
    handle.shutdown();
    assert!(handle.await_termination(PATIENCE));
}

#[test]
fn a_forgotten_handle_lets_its_task_run_and_the_pool_end() {
    without_hanging(|| {
        let (pool, fates) = (ThreadPool::single(), Fates::default());
        let busy = occupy(&pool, 1);
        let mut polled = pool.submit(fates.task()).unwrap();
        start_waiting(&mut polled, Waker::noop());
        forget((polled, pool.submit(fates.task()).unwrap().cancel_on_drop()));
        forget(pool.schedule(Duration::MAX, fates.task()).unwrap());
        drop((busy, pool));
        assert_eq!((fates.ran(), fates.dropped()), (2, 1));
    });
}

#[test]
fn a_scope_waits_for_tasks_whose_handles_are_forgotten() {
    without_hanging(|| {
        let (pool, dropped) =
            (Builder::single().queue(Queue::Bounded(2)).build().unwrap(), AtomicUsize::new(0));
        let borrower = || OnDrop(|| _ = dropped.fetch_add(1, SeqCst));
        let busy = occupy(&pool, 1);
        pool.scope(|scope| {
            // Two are queued, and two go over the bound.
            (0..4).for_each(|_| forget(scope.spawn(owning(borrower()))));
            drop(busy);
        });
        assert_eq!(dropped.load(SeqCst), 4);
    });
}

#[test]
fn a_forgotten_scoped_result_is_never_dropped_after_its_scope() {
    let (pool, dropped) = (ThreadPool::single(), AtomicUsize::new(0));
    pool.scope(|scope| forget(scope.spawn(|| OnDrop(|| _ = dropped.fetch_add(1, SeqCst)))));
    drop(pool);
    assert_eq!(dropped.load(SeqCst), 0);
}

#[test]
fn a_scope_waits_for_the_tasks_of_forgotten_iterators() {
    without_hanging(|| {
        let (pool, ran) = (ThreadPool::fixed(2), AtomicUsize::new(0));
        let count = |_| ran.fetch_add(1, SeqCst);
        pool.scope(|scope| {
            let (mut ordered, mut unordered) =
                (scope.map(0..3, count), scope.map_unordered(0..3, count));
            assert!(ordered.next().is_some() && unordered.next().is_some());
            let mut completions = pool.completions();
            completions.push(scope.spawn(move || count(0)));
            forget((ordered, unordered, completions));
        });
        assert_eq!(ran.load(SeqCst), 7);
    });
}

#[test]
fn a_forgotten_job_can_still_be_cancelled() {
    without_hanging(|| {
        let (pool, fates) = (ThreadPool::single(), Fates::default());
        let busy = occupy(&pool, 1);
        let queued = pool.submit(fates.task()).unwrap();
        forget(pool.shutdown_now());
        drop((busy, pool));
        assert_eq!(queued.cancel(), Cancel::Removed);
        assert!(queued.join().unwrap_err().is_cancelled());
        assert_eq!(fates.dropped(), 1);
    });
}

#[test]
#[expect(clippy::forget_non_drop, reason = "it must stay harmless if it gains a destructor")]
fn a_forgotten_overflow_leaves_the_task_refused() {
    let pool =
        Builder::single().queue(Queue::HandOff).rejection_handler(|overflow| forget(overflow));
    let pool = pool.build().unwrap();
    let _busy = occupy(&pool, 1);
    assert_eq!(pool.submit(|| 4).unwrap_err().into_task()(), 4);
    forget(pool.submit(|| 4).unwrap_err());
    assert_eq!(pool.stats().rejected, 2);
}

#[test]
fn forgotten_futures_take_no_thread_s_turn_and_outlive_the_pool() {
    without_hanging(|| {
        let pool = Builder::single().queue(Queue::HandOff).policy(ebbpool::Policy::Block);
        let pool = pool.build().unwrap();
        let busy = occupy(&pool, 1);
        let (mut submission, mut termination) =
            (Box::pin(pool.submit_async(|| ())), Box::pin(pool.terminated()));
        start_waiting(&mut submission, Waker::noop());
        start_waiting(&mut termination, Waker::noop());
        forget((submission, termination));
        std::thread::scope(|threads| {
            threads.spawn(|| assert_eq!(pool.execute(|| ()).unwrap(), Admission::Accepted));
            drop(busy);
        });
    });
}
