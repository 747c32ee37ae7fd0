//! Tasks that a worker runs in place, and closures that are large, never overflow its stack.

use std::{
    backtrace::Backtrace, cell::Cell, hint::black_box, panic, sync::mpsc, thread, time::Duration,
};

use ebbpool::{Builder, PoolHandle, Queue, ThreadPool};
use ebbpool_host_tests::occupy;

const DEEP: usize = 100_000;
/// Enough to cross several segments.
const FAIRLY_DEEP: usize = 10_000;
const SMALL_STACK: usize = 128 << 10;

fn on_worker<T: Send + 'static>(
    pool: &ThreadPool,
    task: impl FnOnce(PoolHandle) -> T + Send + 'static,
) -> T {
    let own = pool.handle();
    pool.submit(move || task(own)).unwrap().join().unwrap()
}

/// Each task submits the next and joins it. Gives the depth, plus what `innermost` gives.
fn descend(pool: PoolHandle, depth: usize, innermost: fn() -> usize) -> usize {
    let Some(below) = depth.checked_sub(1) else { return innermost() };
    let own = pool.clone();
    match pool.submit(move || descend(own, below, innermost)).unwrap().join() {
        Ok(sum) => sum + 1,
        Err(error) => panic::resume_unwind(error.into_panic()),
    }
}

/// Recurses until it has used `bytes` of stack.
fn use_stack(bytes: usize) {
    let frame = black_box([0_u8; 16 << 10]);
    // A debug build has a second copy of the frame.
    if let Some(rest) = bytes.checked_sub(2 * frame.len()) {
        use_stack(rest);
    }
    black_box(&frame);
}

fn with_factory_stack(bytes: usize) -> ThreadPool {
    let factory = move |builder: thread::Builder, work| builder.stack_size(bytes).spawn(work);
    Builder::single().thread_factory(factory).build().unwrap()
}

#[test]
fn deep_a_chain_of_steps_that_each_join_the_one_before() {
    let steps = on_worker(&ThreadPool::fixed(2), |pool| {
        let first = pool.submit(|| 0).unwrap();
        let step = |before: ebbpool::TaskHandle<usize>, _| {
            pool.submit(move || before.join().unwrap() + 1).unwrap()
        };
        (0..DEEP).fold(first, step).join().unwrap()
    });
    assert_eq!(steps, DEEP);
}

#[test]
fn deep_tasks_that_each_join_their_child() {
    assert_eq!(on_worker(&ThreadPool::single(), |pool| descend(pool, DEEP, || 0)), DEEP);
}

#[test]
fn deep_joins_fit_a_small_stack_whoever_chose_it() {
    let small = Builder::single().stack_size(SMALL_STACK).build().unwrap();
    for pool in [small, with_factory_stack(SMALL_STACK)] {
        assert_eq!(on_worker(&pool, |pool| descend(pool, FAIRLY_DEEP, || 0)), FAIRLY_DEEP);
    }
}

#[test]
fn deep_scopes_and_batches_nest_as_joins_do() {
    fn scopes(pool: &PoolHandle, depth: usize) -> usize {
        let mut below = 0;
        if depth > 0 {
            pool.scope(|scope| drop(scope.spawn(|| below = scopes(pool, depth - 1) + 1)));
        }
        below
    }
    fn maps(pool: PoolHandle, depth: usize) -> usize {
        let own = pool.clone();
        let below = pool.map(depth.checked_sub(1), move |below| maps(own.clone(), below) + 1);
        below.map(Result::unwrap).sum()
    }
    for pool in [ThreadPool::single(), ThreadPool::fixed(2)] {
        assert_eq!(on_worker(&pool, |pool| scopes(&pool, FAIRLY_DEEP)), FAIRLY_DEEP);
        assert_eq!(on_worker(&pool, |pool| maps(pool, FAIRLY_DEEP)), FAIRLY_DEEP);
    }
}

#[test]
fn deep_each_nested_task_has_about_a_worker_s_stack() {
    const STACK: usize = 16 << 20;
    fn hungry(pool: PoolHandle, depth: usize) {
        if depth.is_multiple_of(500) {
            use_stack(STACK / 4 * 3);
        }
        let ballast = black_box([0_u8; 4 << 10]);
        if depth > 0 {
            let own = pool.clone();
            pool.submit(move || hungry(own, depth - 1)).unwrap().join().unwrap();
        }
        black_box(&ballast);
    }
    on_worker(&with_factory_stack(STACK), |pool| hungry(pool, 4000));
}

#[test]
fn deep_a_panic_reaches_the_outermost_joiner_and_the_worker_goes_on() {
    let pool = Builder::single().stack_size(SMALL_STACK).build().unwrap();
    let own = pool.handle();
    let task = pool.submit(|| descend(own, 1000, || panic::resume_unwind(Box::new(7))));
    assert_eq!(task.unwrap().join().unwrap_err().into_panic().downcast_ref(), Some(&7));
    assert_eq!(on_worker(&pool, |pool| descend(pool, 1000, || 0)), 1000);
}

#[test]
fn deep_the_innermost_task_has_its_joiners_thread_locals_and_backtrace() {
    thread_local!(static MARK: Cell<usize> = const { Cell::new(0) });
    #[inline(never)]
    fn outermost(pool: PoolHandle) -> usize {
        MARK.set(1000);
        black_box(descend(pool, 200, innermost))
    }
    fn innermost() -> usize {
        // On Windows each segment is a fiber, and a backtrace ends where its fiber began.
        assert!(cfg!(windows) || Backtrace::force_capture().to_string().contains("outermost"));
        MARK.get()
    }
    assert_eq!(on_worker(&with_factory_stack(256 << 10), outermost), 1200);
}

#[test]
fn deep_a_joined_task_can_grow_its_own_stack_with_stacker() {
    fn recurse(depth: usize) -> usize {
        let frame = black_box([0_u8; 1 << 10]);
        let Some(below) = depth.checked_sub(1) else { return 0 };
        stacker::maybe_grow(64 << 10, 1 << 20, || recurse(below)) + black_box(&frame).len()
    }
    let pool = Builder::single().stack_size(SMALL_STACK).build().unwrap();
    // The recursion needs more than a whole segment, and starts on each kind of stack.
    for depth in [1, 1000, FAIRLY_DEEP] {
        let sum = on_worker(&pool, move |pool| descend(pool, depth, || recurse(20_000)));
        assert_eq!(sum, depth + (20_000 << 10));
    }
}

#[test]
fn deep_joins_fit_on_a_small_segment_that_the_task_made_itself() {
    let from_segment = |pool| stacker::grow(64 << 10, || descend(pool, FAIRLY_DEEP, || 0));
    assert_eq!(on_worker(&ThreadPool::single(), from_segment), FAIRLY_DEEP);
}

#[test]
fn a_closure_of_a_megabyte_runs_however_it_reaches_the_worker() {
    fn large(done: &mpsc::Sender<usize>) -> impl FnOnce() + Send + use<> {
        let (done, bytes) = (done.clone(), [1_u8; 1 << 20]);
        move || done.send(black_box(&bytes).len()).unwrap()
    }
    let ways: [fn(&ThreadPool, &mpsc::Sender<usize>); 5] = [
        |pool, done| _ = pool.execute(large(done)).unwrap(),
        |pool, done| _ = pool.try_execute(large(done)).unwrap(),
        |pool, done| drop(pool.submit(large(done)).unwrap()),
        |pool, done| drop(pool.schedule(Duration::from_nanos(1), large(done)).unwrap()),
        |pool, done| pool.scope(|scope| drop(scope.spawn(large(done)))),
    ];
    let submit_all = move || {
        let (done, results) = mpsc::channel();
        for queue in [Queue::Unbounded, Queue::Priority(8)] {
            let pool = Builder::single().queue(queue).build().unwrap();
            for way in ways {
                way(&pool, &done);
                assert_eq!(results.recv(), Ok(1 << 20));
            }
            let busy = occupy(&pool, 1);
            ways[0](&pool, &done);
            drop(busy);
            assert_eq!(results.recv(), Ok(1 << 20));
        }
    };
    // A debug build copies the closure at each call on the submitter's side.
    thread::Builder::new().stack_size(64 << 20).spawn(submit_all).unwrap().join().unwrap();
}

#[test]
fn deep_cancels_down_a_chain_of_handles_fit() {
    let pool = ThreadPool::fixed(1);
    let _busy = occupy(&pool, 1);
    let mut last = pool.submit(|| 0).unwrap().cancel_on_drop();
    for _ in 0..DEEP {
        last = pool.submit(move || last.join().unwrap() + 1).unwrap().cancel_on_drop();
    }
    drop(last);
    assert_eq!(pool.stats().cancelled, DEEP as u64 + 1);
}
