//! A port with one core and no kernel, whose lock is the firmware's critical section.

use std::{
    cell::RefCell,
    panic::{self, AssertUnwindSafe},
    thread,
};

use ebbpool_core::{
    Alarm, Config, CriticalSectionLock, HeapPool, Held, Instant, ParkReason, Parker, Platform,
    Pool, PoolHandle, Port, SpawnError, State, ThreadSpawner, UnrunJobs, WorkerId, capacities,
};
use ebbpool_host_tests::Fates;

thread_local! {
    /// What the next reading of the clock calls.
    static CALLED_BY_CLOCK: RefCell<Option<Box<dyn FnOnce()>>> = const { RefCell::new(None) };
}

/// Its worker is whichever thread calls `run_worker`.
struct Chip;

impl Parker for Chip {
    type Sleeper = ();
    type Wakeups = ();

    fn sleeper(&self) {}

    fn thread_id(&self) -> usize {
        CALLED_BY_CLOCK.with(|own| std::ptr::from_ref(own).addr())
    }

    fn park(&self, (): &(), _: Option<&Alarm>, _: ParkReason) {
        thread::yield_now();
    }

    fn unpark(&self, (): &(), (): &mut (), _: Held<'_>) {}

    fn flush(&self, (): ()) {}

    fn now(&self) -> Instant {
        if let Some(call) = CALLED_BY_CLOCK.take() {
            call();
        }
        Instant::from_nanos(0)
    }
}

impl ThreadSpawner for Chip {
    fn spawn(&self, _: WorkerId) -> Result<(), SpawnError> {
        Ok(())
    }

    fn current_worker(&self) -> Option<WorkerId> {
        None
    }
}

impl Platform for Chip {
    type Lock = CriticalSectionLock;
}

impl Port for Chip {
    type Platform = Self;
    type Storage =
        capacities!(workers: 1, queue: 4, closure_bytes: 16, stack_bytes: 0, timing: true);
    type Shared = HeapPool<Self>;
    type Unrun = UnrunJobs<Self>;
}

fn start() -> (HeapPool<Chip>, PoolHandle<Chip>) {
    let pool = HeapPool::new(|_| Chip);
    Pool::<Chip>::start(&pool, "chip".into(), &Config::new().timing(true), 1).unwrap();
    (pool.clone(), Pool::handle(pool))
}

#[test]
fn tasks_from_several_threads_each_run_once() {
    let ((pool, handle), fates) = (start(), Fates::default());
    let submit = || {
        for _ in 0..50 {
            let mut task = fates.task();
            while let Err(refused) = handle.try_execute(task) {
                task = refused.into_task();
                thread::yield_now();
            }
        }
    };
    thread::scope(|threads| {
        threads.spawn(|| Pool::<Chip>::run_worker(&pool, WorkerId::new(0)));
        for submitter in [threads.spawn(submit), threads.spawn(submit)] {
            submitter.join().unwrap();
        }
        handle.shutdown();
    });
    assert_eq!((fates.ran(), fates.dropped(), handle.stats().completed), (100, 0, 100));
    assert_eq!(handle.state(), State::Terminated);
}

#[test]
fn a_clock_that_calls_the_pool_from_under_its_lock_gets_a_panic() {
    let (_, handle) = start();
    let called = handle.clone();
    CALLED_BY_CLOCK.set(Some(Box::new(move || _ = called.stats())));
    let panic = panic::catch_unwind(AssertUnwindSafe(|| handle.stats())).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"the pool was called under its own lock"));
    assert_eq!(handle.stats().accepted, 0, "the lock is free again");
}

#[test]
#[cfg(not(miri))]
fn a_waiting_future_that_is_dropped_under_the_lock_aborts_before_it_is_freed() {
    let child = ebbpool_host_tests::isolation::in_child(|| {
        let (_, handle) = start();
        let mut termination = Box::pin(handle.terminated());
        crate::support::start_waiting(&mut termination, std::task::Waker::noop());
        CALLED_BY_CLOCK.set(Some(Box::new(move || drop(termination))));
        _ = panic::catch_unwind(AssertUnwindSafe(|| handle.stats()));
        eprintln!("dangling");
    });
    let child = child.expect("the future cannot leave its queue");
    let errors = String::from_utf8_lossy(&child.stderr);
    assert!(errors.contains("a waiter cannot unwind") && !errors.contains("dangling"), "{errors}");
    assert!(!child.status.success());
}
