//! A port whose `is_forked` changes its answer. That is safe code, so it may lose tasks but must not leave
//! the pool with a pointer to what is gone. AddressSanitizer sees the most here.
//!
//! A pool leaks what it takes to be another process's, so the leak checkers leave this module out.

use std::{
    cell::Cell,
    ops::Range,
    panic::{self, AssertUnwindSafe},
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    task::{Context, Waker},
};

use ebbpool::OsThreads;
use ebbpool_core::{
    Alarm, Config, Growing, HeapPool, Held, Instant, Job, ParkReason, Parker, Platform, Pool, Port,
    Queue, SpawnError, ThreadSpawner, UnrunJobs, WorkerId, capacities,
};

use crate::support::{OnDrop, blow_up, owning};

thread_local! {
    static QUESTIONS: Cell<usize> = const { Cell::new(0) };
    /// The questions that get a yes.
    static LIES: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// It has one thread, so a sleep could never end.
struct Fickle {
    has_workers: bool,
}

impl Parker for Fickle {
    type Sleeper = ();
    type Wakeups = ();

    fn sleeper(&self) {}

    fn thread_id(&self) -> usize {
        1
    }

    fn park(&self, (): &(), _: Option<&Alarm>, _: ParkReason) {
        blow_up("this port cannot sleep");
    }

    fn unpark(&self, (): &(), (): &mut (), _: Held<'_>) {}

    fn flush(&self, (): ()) {}

    fn now(&self) -> Instant {
        Instant::from_nanos(0)
    }
}

impl ThreadSpawner for Fickle {
    fn spawn(&self, _: WorkerId) -> Result<(), SpawnError> {
        self.has_workers.then_some(()).ok_or(SpawnError)
    }

    fn current_worker(&self) -> Option<WorkerId> {
        None
    }

    fn is_forked(&self) -> bool {
        let (first, end) = LIES.get();
        (first..end).contains(&QUESTIONS.replace(QUESTIONS.get() + 1))
    }
}

impl Platform for Fickle {
    type Lock = <<OsThreads as Port>::Platform as Platform>::Lock;
}

struct Grows;

impl Port for Grows {
    type Platform = Fickle;
    type Storage = Growing;
    type Shared = HeapPool<Self>;
    type Unrun = Vec<Job<Self>>;
}

struct Fixed;

impl Port for Fixed {
    type Platform = Fickle;
    type Storage = capacities!(workers: 2, queue: 1, closure_bytes: 32, stack_bytes: 0, results: 8);
    type Shared = HeapPool<Self>;
    type Unrun = UnrunJobs<Self>;
}

/// Runs `program` on a new pool for each run of questions that could get a yes.
fn with_every_lie<P>(has_workers: bool, program: fn(&HeapPool<P>))
where
    P: Port<Platform = Fickle, Shared = HeapPool<P>>,
{
    let questions_with = |lies: Range<usize>| {
        let pool = HeapPool::new(|_| Fickle { has_workers });
        let config = Config::new().queue(Queue::Bounded(1));
        Pool::<P>::start(&pool, "fickle".into(), &config, 2).unwrap();
        QUESTIONS.set(0);
        LIES.set((lies.start, lies.end));
        program(&pool);
        drop(pool);
        LIES.take();
        QUESTIONS.get()
    };
    let questions = questions_with(0..0);
    assert!(questions > 0);
    for first in 0..questions {
        for end in (first + 1..=questions).chain([usize::MAX]) {
            questions_with(first..end);
        }
    }
}

fn drop_waiting_futures<P: Port<Shared = HeapPool<P>>>(pool: &HeapPool<P>) {
    let handle = Pool::<P>::handle(pool.clone());
    (0..3).for_each(|_| drop(handle.try_execute(|| ())));
    let mut termination = Box::pin(handle.terminated());
    let mut submission = Box::pin(handle.submit_async(|| ()));
    _ = termination.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    _ = submission.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    drop((termination, submission));

    // Room comes, and then the end. Each walks the list that the futures were in.
    handle.shutdown();
    for worker in 0..2 {
        _ = panic::catch_unwind(AssertUnwindSafe(|| {
            Pool::<P>::run_worker(pool, WorkerId::new(worker));
        }));
    }
}

#[test]
fn a_future_that_is_dropped_leaves_the_pool_s_lists() {
    with_every_lie::<Grows>(true, drop_waiting_futures);
    with_every_lie::<Fixed>(true, drop_waiting_futures);
}

fn end_scopes<P: Port<Shared = HeapPool<P>>>(pool: &HeapPool<P>) {
    let (handle, drops) = (Pool::<P>::handle(pool.clone()), Box::new(AtomicUsize::new(0)));
    let borrower = || owning(OnDrop(|| _ = drops.fetch_add(1, SeqCst)));
    handle.scope(|scope| {
        scope.spawn(borrower());
        _ = scope.spawn(borrower()).join();
        scope.spawn(|| handle.scope(|inner| _ = inner.spawn(borrower()).cancel()));
        scope.cancel();
    });
    assert_eq!(drops.load(SeqCst), 3);
    drop(drops);
    drop(handle.shutdown_now());
}

#[test]
fn a_scope_outlasts_its_borrows() {
    with_every_lie::<Grows>(false, end_scopes);
    with_every_lie::<Fixed>(false, end_scopes);
}
