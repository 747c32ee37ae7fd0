//! A forked child has a copy of the pool, and none of its threads.
#![cfg(unix)]
#![allow(unsafe_code, reason = "std cannot fork")]

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use ebbpool::{RejectReason, ThreadPool};
use ebbpool_host_tests::{PATIENCE, isolation::in_child, occupy};

/// Runs `child` in a fork of this process, and checks that it neither panics nor hangs.
#[track_caller]
fn in_fork(child: impl FnOnce()) {
    let mut status = 0;
    // SAFETY: the other threads are at rest and hold no lock that the child needs. The child never
    // returns to the harness.
    unsafe {
        let id = libc::fork();
        if id == 0 {
            libc::alarm(PATIENCE.as_secs() as u32);
            libc::_exit(catch_unwind(AssertUnwindSafe(child)).is_err().into());
        }
        assert_eq!(libc::waitpid(id, &raw mut status, 0), id);
    }
    assert_eq!(status, 0, "the child panicked or hung");
}

/// Keeps other tests' threads out of the process that forks.
#[track_caller]
fn alone(test: impl FnOnce()) {
    let child = in_child(test);
    assert!(child.as_ref().is_none_or(|child| child.status.success()), "{child:?}");
}

#[test]
fn a_child_s_tasks_are_refused_and_its_drop_does_not_wait() {
    alone(|| {
        let mut owner = Some(ThreadPool::fixed(2));
        let pool = owner.as_ref().unwrap().handle();
        let busy = occupy(&pool, 2);
        let queued = pool.submit(|| 7).unwrap();
        in_fork(|| {
            let reasons = [
                pool.execute(|| ()).unwrap_err().reason(),
                pool.try_submit(|| ()).unwrap_err().reason(),
                pool.schedule(Duration::ZERO, || ()).unwrap_err().reason(),
            ];
            assert_eq!(reasons, [RejectReason::Forked; 3]);
            drop(owner.take());
        });
        drop(busy);
        assert_eq!(queued.join().unwrap(), 7);
        assert_eq!(pool.submit(|| 8).unwrap().join().unwrap(), 8);
    });
}

#[test]
fn no_wait_in_a_child_outlasts_the_threads_that_it_lacks() {
    alone(|| {
        let pool = ThreadPool::single();
        let _busy = occupy(&pool, 1);
        let mut queued = pool.submit(|| 7).ok();
        in_fork(|| assert!(queued.take().unwrap().join().is_err()));
        in_fork(|| pool.wait_idle());
        in_fork(|| {
            pool.shutdown();
            assert!(!pool.await_termination(Duration::MAX));
        });
        in_fork(|| assert!(pool.shutdown_timeout(Duration::MAX).unrun.is_empty()));
        in_fork(|| assert_eq!(pool.scope(|scope| scope.spawn(|| 7).join().unwrap()), 7));
        in_fork(|| assert_eq!(pool.map(0..3, |n| n).count(), 3));
    });
}

#[test]
fn a_pool_that_a_child_builds_works_there_and_not_in_a_grandchild() {
    alone(|| {
        let _parent_s = ThreadPool::single();
        in_fork(|| {
            let pool = ThreadPool::single();
            assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
            let _busy = occupy(&pool, 1);
            in_fork(|| assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::Forked));
        });
    });
}

#[test]
fn a_child_leaves_alone_the_stacks_of_the_parent_s_waiters() {
    alone(|| {
        let pool = ThreadPool::single();
        let (busy, queued) = (occupy(&pool, 1), pool.submit(|| ()).unwrap());
        let joiner = std::thread::spawn(move || queued.join());
        // Only a joiner that is already asleep can show the fault, and nothing tells when it is.
        std::thread::sleep(Duration::from_millis(100));
        in_fork(|| {
            // The C library gives the vanished threads' stacks to these.
            let scribble = || _ = std::hint::black_box([0xA5_u8; 64 << 10]);
            [(); 4]
                .map(|()| std::thread::spawn(scribble))
                .into_iter()
                .for_each(|it| it.join().unwrap());
            pool.scope(|scope| scope.cancel());
        });
        drop(busy);
        joiner.join().unwrap().unwrap();
    });
}
