//! Captures, results and panic payloads that panic when they are dropped.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::Duration,
};

use ebbpool::{Builder, InvokeError, Queue, ThreadPool};
use ebbpool_host_tests::{Gate, eventually, occupy};

use crate::support::{OnDrop, blow_up, bomb, owning, without_hanging};

fn message_of<T>(code: impl FnOnce() -> T) -> &'static str {
    *catch_unwind(AssertUnwindSafe(code)).err().expect("a panic").downcast().unwrap()
}

#[test]
fn a_capture_that_panics_as_its_task_ends_is_the_task_s_panic() {
    let pool = ThreadPool::single();
    pool.execute(owning(bomb())).unwrap();
    pool.execute(owning((bomb(), [0_u8; 100]))).unwrap();
    assert!(pool.submit(owning(bomb())).unwrap().join().unwrap_err().is_panic());
    assert_eq!((pool.stats().panicked, pool.stats().size), (3, 1));
}

#[test]
fn payloads_that_breed_without_end_do_not_wedge_a_worker() {
    struct Hydra;
    impl Drop for Hydra {
        fn drop(&mut self) {
            blow_up(Hydra);
        }
    }
    without_hanging(|| {
        let pool = ThreadPool::single();
        pool.execute(|| blow_up(Hydra)).unwrap();
        drop(pool.submit(|| blow_up(Hydra)).unwrap());
        assert_eq!(pool.submit(|| 1).unwrap().join().unwrap(), 1);
    });
}

#[test]
fn a_handle_dropped_during_unwinding_contains_its_result_s_panic() {
    let pool = ThreadPool::single();
    let handle = pool.submit(bomb).unwrap();
    pool.wait_idle();
    let unwind = move || {
        let _handle = handle;
        blow_up("first")
    };
    assert_eq!((message_of(unwind), pool.stats().panicked), ("first", 1));
}

#[test]
fn a_scope_contains_the_panics_of_results_that_nobody_took() {
    let pool = Builder::single().queue(Queue::Bounded(1)).build().unwrap();
    let busy = occupy(&pool, 1);
    pool.scope(|scope| {
        // One is queued, and one runs here.
        drop((scope.spawn(bomb), scope.spawn(bomb)));
        drop(busy);
    });
    assert_eq!(pool.stats().panicked, 2);
}

#[test]
fn a_scope_resumes_one_panic_and_contains_the_values_that_lose_to_it() {
    let pool = ThreadPool::single();
    let first_task_wins = || {
        pool.scope(|scope| {
            drop(scope.spawn(|| blow_up("first")));
            pool.wait_idle();
            scope.spawn(|| blow_up(bomb()));
            bomb()
        })
    };
    assert_eq!(message_of(first_task_wins), "first");
    let body_wins = || {
        pool.scope(|scope| {
            scope.spawn(|| blow_up(bomb()));
            blow_up("body")
        })
    };
    assert_eq!(message_of(body_wins), "body");
}

#[test]
fn an_unwinding_scope_waits_for_the_destructor_of_a_borrowing_result() {
    let (pool, gate, is_dropped) = (ThreadPool::single(), Gate::default(), AtomicBool::new(false));
    let is_unwinding = AtomicBool::new(false);
    let unwind = || {
        pool.scope(|scope| {
            drop(scope.spawn(|| {
                gate.pass();
                OnDrop(|| {
                    eventually(|| is_unwinding.load(SeqCst));
                    is_dropped.store(true, SeqCst);
                })
            }));
            gate.open();
            let _on_the_way_out = OnDrop(|| is_unwinding.store(true, SeqCst));
            blow_up("body")
        })
    };
    assert_eq!(message_of(unwind), "body");
    assert!(is_dropped.load(SeqCst));
}

#[test]
fn invoke_any_contains_the_payloads_of_the_tasks_that_lost() {
    let pool =
        Builder::single().queue(Queue::HandOff).policy(ebbpool::Policy::Block).build().unwrap();
    let tasks = (0..4).map(|n| move || if n < 3 { blow_up(bomb()) } else { n });
    assert_eq!(pool.invoke_any(tasks).unwrap(), 3);
    assert_eq!(pool.stats().panicked, 6);
}

#[test]
fn batches_contain_the_panics_of_tasks_that_they_never_submit() {
    let pool =
        Builder::single().queue(Queue::HandOff).policy(ebbpool::Policy::Block).build().unwrap();
    let busy = occupy(&pool, 1);
    let armed = || {
        let task = owning(bomb());
        [move |_: &mut ebbpool::Context<'_>| task()]
    };
    for limit in [Duration::ZERO, Duration::from_millis(2)] {
        assert!(matches!(pool.invoke_any_timeout(armed(), limit), Err(InvokeError::TimedOut)));
    }
    drop(busy);
    pool.shutdown();
    assert!(pool.map([bomb()], drop).next().unwrap().unwrap_err().is_cancelled());
    assert_eq!(pool.stats().panicked, 3);
}
