//! The mutex that cooperates with the manual clock.

use std::{sync::Arc, thread, time::Duration};

use ebbpool::{
    Context,
    testing::{Mutex, TestPool},
};

use crate::{support::clock::*, testing_backend::controls::assert_fails};

type Shared = Arc<Mutex<u32>>;

/// A task that adds one, and takes `span` between its read and its write.
fn add_slowly(mutex: &Shared, span: Duration) -> impl FnOnce(&mut Context<'_>) + Send + use<> {
    let mutex = Arc::clone(mutex);
    move |context| {
        let mut count = mutex.lock();
        let seen = *count;
        nap(span)(context);
        *count = seen + 1;
    }
}

fn lock_both(first: &Shared, second: &Shared) -> impl FnOnce(&mut Context<'_>) + Send + use<> {
    let (first, second) = (Arc::clone(first), Arc::clone(second));
    move |context| {
        let _first = first.lock();
        nap(MINUTE)(context);
        drop(second.lock());
    }
}

#[test]
fn tasks_of_two_pools_get_it_in_the_order_that_they_came() {
    let first = pool(workers(2));
    let second: TestPool = builder().same_clock_as(&first).build(workers(1)).unwrap();
    let (log, mutex) = (Log::new(&first), Shared::default());
    for (pool, name) in [(&first, "a"), (&second, "b"), (&first, "c")] {
        let (add, log) = (add_slowly(&mutex, secs(1)), log.clone());
        pool.execute_with(move |context| {
            add(context);
            log.note(name);
        })
        .unwrap();
    }
    first.advance(HOUR);
    assert_eq!(log.take(), [("a", secs(1)), ("b", secs(2)), ("c", secs(3))]);
    assert_eq!(*mutex.lock(), 3);
}

#[test]
fn the_test_waits_for_it_by_moving_the_clock_no_further_than_it_must() {
    let (pool, mutex) = (pool(workers(2)), Shared::default());
    pool.execute_with(add_slowly(&mutex, MINUTE)).unwrap();
    load(&pool, 1, HOUR);
    assert!(mutex.is_locked() && mutex.try_lock().is_none());
    assert_eq!((*mutex.lock(), pool.elapsed()), (1, MINUTE));
    assert!(mutex.try_lock().is_some());
}

#[test]
fn a_task_waits_while_the_test_holds_it_even_if_it_is_interrupted() {
    let (pool, mutex) = (pool(ONE), Shared::default());
    let mut count = mutex.lock();
    pool.execute_with(add_slowly(&mutex, HOUR)).unwrap();
    pool.settle();
    drop(pool.shutdown_now());
    pool.advance(MINUTE);
    *count = 10;
    drop(count);
    assert_eq!((*mutex.lock(), pool.elapsed()), (11, MINUTE));
}

#[test]
fn a_task_that_panics_unlocks_it() {
    let (pool, mutex) = (pool(ONE), Shared::default());
    let inner = Arc::clone(&mutex);
    assert!(pool.submit(move || assert_eq!(*inner.lock(), 1)).unwrap().join().is_err());
    assert!(!mutex.is_locked());
}

#[test]
fn tests_that_run_side_by_side_can_share_a_static_one() {
    static COUNT: Mutex<u32> = Mutex::new(0);
    let test = || {
        let pool = pool(workers(2));
        for _ in 0..20 {
            pool.execute_with(|context| {
                let mut count = COUNT.lock();
                let seen = *count;
                nap(secs(1))(context);
                *count = seen + 1;
            })
            .unwrap();
        }
        pool.wait_idle();
        assert_eq!(pool.elapsed(), secs(20));
    };
    thread::scope(|threads| (0..4).for_each(|_| drop(threads.spawn(test))));
    assert_eq!(*COUNT.lock(), 80);
}

#[test]
fn tasks_that_lock_in_opposite_orders_fail_the_test_as_it_happens() {
    let (pool, a, b) = (pool(workers(2)), Shared::default(), Shared::default());
    pool.execute_with(lock_both(&a, &b)).unwrap();
    pool.execute_with(lock_both(&b, &a)).unwrap();
    assert_fails(|| pool.advance(HOUR), "at 60s: deadlock");
    assert_fails(|| pool.settle(), "thread test-2 waits for a mutex that thread test-1 holds");
}

#[test]
fn a_waiter_follows_the_mutex_to_its_next_owner() {
    let (pool, a, b) = (pool(workers(3)), Shared::default(), Shared::default());
    pool.execute_with(add_slowly(&a, HOUR)).unwrap();
    pool.execute_with(lock_both(&a, &b)).unwrap();
    pool.execute_with(lock_both(&b, &a)).unwrap();
    assert_fails(|| pool.advance(2 * HOUR), "at 3660s: deadlock");
}

#[test]
fn locking_it_twice_fails() {
    let (pool, mutex) = (pool(ONE), Shared::default());
    assert_fails(|| (mutex.lock(), mutex.lock()), "a mutex that it already holds");
    pool.execute_with(lock_both(&mutex, &mutex)).unwrap();
    assert_fails(|| pool.advance(HOUR), "test-1 waits for a mutex that thread test-1 holds");
}

#[test]
fn waiting_for_a_task_that_needs_the_test_s_mutex_fails() {
    let (pool, mutex) = (pool(ONE), Shared::default());
    let _held = mutex.lock();
    pool.execute_with(add_slowly(&mutex, ZERO)).unwrap();
    assert_fails(|| pool.wait_idle(), "thread test-1 waits for a mutex that the test holds");
}

#[test]
fn a_wait_for_it_that_can_never_end_fails_and_leaves_it_usable() {
    let (pool, mutex) = (pool(ONE), Shared::default());
    pool.execute_with(add_slowly(&mutex, Duration::MAX)).unwrap();
    pool.settle();
    assert_fails(|| mutex.lock(), "the test waits for a mutex that thread test-1 holds");
    drop(pool.shutdown_now());
    pool.settle();
    assert_eq!(mutex.try_lock().as_deref(), Some(&1));
}

#[test]
fn tasks_on_two_clocks_that_contend_for_it_fail_the_test() {
    let (first, second, mutex) = (pool(ONE), pool(ONE), Shared::default());
    first.execute_with(add_slowly(&mutex, HOUR)).unwrap();
    first.settle();
    second.execute_with(add_slowly(&mutex, HOUR)).unwrap();
    assert_fails(|| second.settle(), "on another clock: build the second pool with same_clock_as");
}

#[test]
fn an_interrupt_that_locks_it_fails() {
    let (pool, mutex) = (pool(ONE), Shared::default());
    assert_fails(|| pool.interrupt(|_| *mutex.lock()), "as only a thread may");
}
