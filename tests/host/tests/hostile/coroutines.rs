//! Stackful coroutines, which let a scope outlast the task and the scope that it was opened in.
//!
//! One of these leaks on purpose, so the leak checkers leave this module out.
#![cfg(not(miri))]

use std::{hint::black_box, mem::forget, sync::mpsc, thread, time::Duration};

use corosensei::{Coroutine, CoroutineResult};
use ebbpool::{PoolHandle, ThreadPool, current};
use ebbpool_host_tests::{Gate, PATIENCE};

use crate::support::without_hanging;

/// Overwrites the frames that have returned, so that a flag which is read from one looks set.
#[inline(never)]
fn scribble() {
    black_box([0xFF_u8; 1 << 15]);
}

/// All that makes a task look at its ancestors. Says whether it found itself interrupted.
fn look_up(pool: &PoolHandle) -> bool {
    let inner = pool.scope(|scope| scope.spawn(current::is_interrupted).join().unwrap());
    inner || current::is_interrupted() || current::sleep(Duration::from_nanos(1)).is_err()
}

#[test]
fn a_scope_in_a_forgotten_coroutine_outlasts_the_scope_round_it() {
    without_hanging(|| {
        let (pool, gate) = (ThreadPool::fixed(2), Gate::default());
        let (answer, answers) = mpsc::channel();
        let (handle, held) = (pool.handle(), gate.clone());
        let abandon = move || {
            let mut coroutine = Coroutine::new(move |yielder, ()| {
                handle.scope(|scope| {
                    thread::scope(|threads| {
                        threads.spawn(|| {
                            held.pass();
                            scope.spawn(|| answer.send(look_up(&handle)));
                        });
                        yielder.suspend(());
                    });
                });
            });
            assert_eq!(coroutine.resume(()), CoroutineResult::Yield(()));
            forget(coroutine);
        };
        pool.scope(|outer| {
            outer.spawn(abandon).join().unwrap();
            outer.cancel();
        });
        scribble();
        pool.submit(scribble).unwrap().join().unwrap();

        gate.open();
        assert_eq!(answers.recv_timeout(PATIENCE), Ok(false));
        assert_eq!(pool.stats().panicked, 0);
        // Its scope never ends.
        pool.detach();
    });
}

#[test]
fn tasks_that_coroutines_end_out_of_order_leave_their_thread_with_none() {
    without_hanging(|| {
        // The owner of a scope runs its tasks itself once the pool has stopped, and they are interrupted.
        let pool = ThreadPool::single();
        drop(pool.shutdown_now());
        let suspended_in_a_task = || {
            let pool = pool.handle();
            let mut coroutine = Coroutine::new(move |yielder, ()| {
                let suspend = SameThread(|| yielder.suspend(()));
                pool.scope(|scope| scope.spawn(move || suspend.call()).join().unwrap());
            });
            assert_eq!(coroutine.resume(()), CoroutineResult::Yield(()));
            assert!(current::is_interrupted());
            coroutine
        };
        for mut coroutine in [suspended_in_a_task(), suspended_in_a_task()] {
            assert_eq!(coroutine.resume(()), CoroutineResult::Return(()));
        }
        assert!(!current::is_interrupted());
    });
}

struct SameThread<F>(F);

#[expect(unsafe_code, reason = "a yielder is not `Send`")]
// SAFETY: the one test that uses it has a pool with no workers.
unsafe impl<F> Send for SameThread<F> {}

impl<F: FnOnce()> SameThread<F> {
    fn call(self) {
        self.0();
    }
}
