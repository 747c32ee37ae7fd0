//! What a pool costs: allocations a task, memory after a burst, and processor time when idle.
//!
//! The counters cover the whole process, so the checks run in turn, with no test harness beside them.

use std::{
    alloc::System,
    hint::black_box,
    sync::{Arc, Barrier},
    thread,
    time::Duration,
};

use cpu_time::ProcessTime;
use ebbpool::{Builder, Policy, Queue, ThreadPool};
use ebbpool_host_tests::occupy;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const HOUR: Duration = Duration::from_secs(3600);
const TASKS: usize = 500;
const BURST: usize = 50_000;
/// The words of the largest closure that is not boxed.
const UNBOXED: usize = 512 / size_of::<usize>();

/// What a thread may set up once, at a moment that no test controls: when it first has to wait.
const ONE_OFF_ALLOCATIONS: usize = 6;
const ONE_OFF_BYTES: usize = 4096;

fn main() {
    in_steady_state_execute_allocates_only_for_a_large_closure_and_submit_once();
    waiting_for_room_or_being_refused_allocates_nothing();
    a_burst_s_memory_comes_back_however_the_queue_empties();
    cancelled_tasks_do_not_pile_up_behind_one_that_stays();
    a_queued_closure_takes_only_the_room_that_it_needs();
    a_scope_holds_memory_only_for_its_unfinished_tasks();
    a_dropped_pool_leaves_nothing_on_the_heap();
    an_idle_pool_uses_no_processor_time();
}

fn single(queue: Queue) -> ThreadPool {
    Builder::single().queue(queue).policy(Policy::Block).build().unwrap()
}

fn bytes_held() -> usize {
    let heap = HEAP.stats();
    heap.bytes_allocated - heap.bytes_deallocated
}

/// Fills the queue twice, the second time while a worker is part of the way through the first. It then
/// has the memory for any order of submitting and running.
fn grow_queue(pool: &ThreadPool) {
    let fill = |tasks| (0..tasks).for_each(|_| drop(pool.try_execute(closure_of::<UNBOXED>())));
    let (busy, meeting) = (occupy(pool, 1), Arc::new(Barrier::new(2)));
    fill(TASKS - 2);
    let theirs = Arc::clone(&meeting);
    let will_pause = pool.try_execute(move || (0..2).for_each(|_| _ = theirs.wait())).is_ok();
    fill(1);
    drop(busy);
    if will_pause {
        meeting.wait();
        fill(TASKS);
        meeting.wait();
    }
    pool.wait_idle();
}

/// Allocations for each call of `give`, once the queue has grown.
fn allocations(pool: &ThreadPool, give: impl Fn()) -> usize {
    grow_queue(pool);
    let before = HEAP.stats();
    (0..TASKS).for_each(|_| give());
    pool.wait_idle();
    let during = HEAP.stats() - before;
    let total = during.allocations + during.reallocations;
    assert!(total % TASKS <= ONE_OFF_ALLOCATIONS, "{total} allocations for {TASKS} tasks");
    total / TASKS
}

fn closure_of<const WORDS: usize>() -> impl FnOnce() + Send {
    let words = [1_usize; WORDS];
    move || _ = black_box(words)
}

fn in_steady_state_execute_allocates_only_for_a_large_closure_and_submit_once() {
    for queue in [Queue::Unbounded, Queue::Bounded(TASKS), Queue::Priority(TASKS)] {
        let pool = single(queue);
        let counts = [
            allocations(&pool, || drop(pool.execute(closure_of::<5>()))),
            allocations(&pool, || drop(pool.execute(closure_of::<UNBOXED>()))),
            allocations(&pool, || drop(pool.execute(closure_of::<{ UNBOXED + 1 }>()))),
            allocations(&pool, || drop(pool.submit(closure_of::<5>()))),
            allocations(&pool, || drop(pool.submit(closure_of::<50>()).unwrap().join())),
        ];
        assert_eq!(counts, [0, 0, 1, 1, 1], "{queue:?}");
    }
}

fn waiting_for_room_or_being_refused_allocates_nothing() {
    for queue in [Queue::Bounded(1), Queue::HandOff] {
        let pool = single(queue);
        assert_eq!(allocations(&pool, || drop(pool.execute(closure_of::<5>()))), 0);
        assert_eq!(allocations(&pool, || drop(pool.try_execute(closure_of::<5>()))), 0);
    }
}

fn a_burst_s_memory_comes_back_however_the_queue_empties() {
    type Ending = fn(&ThreadPool, Vec<ebbpool::TaskHandle<()>>);
    let endings: [Ending; 3] = [
        |_, tasks| drop(tasks),
        |_, tasks| tasks.iter().rev().for_each(|task| _ = task.cancel()),
        |pool, _| drop(pool.shutdown_now()),
    ];
    for queue in [Queue::Unbounded, Queue::Priority(BURST)] {
        for end in endings {
            let pool = single(queue);
            let (busy, before) = (occupy(&pool, 1), bytes_held());
            let tasks = Vec::from_iter((0..BURST).map(|_| pool.submit(|| ()).unwrap()));
            assert!(bytes_held() > before + (4 << 20));
            end(&pool, tasks);
            drop(busy);
            pool.wait_idle();
            assert!(bytes_held() < before + (1 << 20), "{queue:?}");
        }
    }
}

fn cancelled_tasks_do_not_pile_up_behind_one_that_stays() {
    for queue in [Queue::Bounded(2), Queue::Priority(2)] {
        let pool = single(queue);
        let _busy = occupy(&pool, 1);
        let _task = pool.submit(|| ()).unwrap();
        let _timer = pool.schedule(HOUR, || ()).unwrap().cancel_on_drop();
        let churn = |rounds| {
            for _ in 0..rounds {
                pool.submit(|| ()).unwrap().cancel();
                pool.schedule(HOUR, || ()).unwrap().cancel();
            }
            bytes_held()
        };
        assert!(churn(10) + ONE_OFF_BYTES > churn(5000), "{queue:?}");
    }
}

fn a_queued_closure_takes_only_the_room_that_it_needs() {
    fn room_for<const WORDS: usize>() -> usize {
        let pool = single(Queue::Unbounded);
        let (_busy, before) = (occupy(&pool, 1), bytes_held());
        (0..BURST).for_each(|_| _ = pool.execute(closure_of::<WORDS>()).unwrap());
        bytes_held() - before
    }
    // The queue doubles as it grows, which hides all but a large difference.
    assert!(room_for::<0>() < room_for::<5>() * 2 / 3);
}

fn a_scope_holds_memory_only_for_its_unfinished_tasks() {
    let pool = single(Queue::Unbounded);
    pool.scope(|scope| {
        let before = bytes_held();
        let first = scope.spawn(|| 7);
        for _ in 0..5000 {
            scope.spawn(closure_of::<5>()).join().unwrap();
            scope.spawn(closure_of::<100>()).join().unwrap();
        }
        assert!(bytes_held() < before + (16 << 10));
        assert_eq!(first.join().unwrap(), 7);
    });
}

fn a_dropped_pool_leaves_nothing_on_the_heap() {
    let live = || {
        let pool = Builder::single().after_task(|_| ()).cancel_timers_on_shutdown(true);
        let pool = pool.build().unwrap();
        let busy = occupy(&pool, 1);
        pool.execute(closure_of::<50>()).unwrap();
        let kept = pool.submit(|| vec![1; 100]).unwrap();
        pool.submit(|| vec![1; 100]).unwrap();
        pool.schedule(HOUR, closure_of::<50>()).unwrap();
        drop(busy);
        pool.scope(|scope| scope.map_unordered(0..9, |n| vec![n]).count());
        drop((pool, kept));
    };
    live();
    let before = bytes_held();
    (0..200).for_each(|_| live());
    assert!(bytes_held() < before + ONE_OFF_BYTES);
}

fn an_idle_pool_uses_no_processor_time() {
    let pools = [
        ThreadPool::fixed(4),
        ThreadPool::cached(),
        Builder::cached().keep_alive(Duration::MAX).build().unwrap(),
        Builder::cached().keep_alive(Duration::ZERO).build().unwrap(),
    ];
    for pool in &pools {
        drop(occupy(pool, 4));
        pool.wait_idle();
    }
    pools[2].schedule(Duration::MAX, || ()).unwrap();
    let _timer = pools[3].schedule(HOUR, || ()).unwrap().cancel_on_drop();
    let start = ProcessTime::now();
    thread::sleep(Duration::from_millis(400));
    let used = start.elapsed();
    assert!(used < Duration::from_millis(40), "idle pools used {used:?}");
}
