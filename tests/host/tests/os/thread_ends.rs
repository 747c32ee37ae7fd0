//! The end of a worker's thread, which outlasts the worker.
//!
//! Windows runs the destructors of thread-locals under its loader lock, where no other thread can
//! start or end. Tests that need one to do so are ignored there.

use std::{
    cell::RefCell,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::Duration,
};

use ebbpool::{Builder, ThreadPool};
use ebbpool_host_tests::{Gate, OnDrop, PATIENCE, eventually, isolation::without_hanging};

/// A wait that a test expects to run out.
const MOMENT: Duration = Duration::from_millis(20);

fn at_thread_exit(farewell: impl FnMut() + 'static) {
    type Farewell = OnDrop<Box<dyn FnMut()>>;
    thread_local!(static FAREWELLS: RefCell<Vec<Farewell>> = const { RefCell::new(Vec::new()) });
    FAREWELLS.with_borrow_mut(|farewells| farewells.push(OnDrop(Box::new(farewell))));
}

/// Its workers retire as soon as they are idle.
fn ebbing(max: usize) -> Builder {
    ThreadPool::builder().core_size(0).max_size(max).grow_first(true).keep_alive(Duration::ZERO)
}

/// The ways in which user code can outlast a worker. Each makes every thread call `farewell`.
fn with_each_farewell(
    builder: impl Fn() -> Builder,
    test: impl Fn(&dyn Fn(Arc<dyn Fn() + Send + Sync>) -> ThreadPool),
) {
    test(&|farewell| {
        let start = move || {
            let farewell = Arc::clone(&farewell);
            at_thread_exit(move || farewell());
        };
        builder().on_worker_start(start).build().unwrap()
    });
    for is_in_thread_local in [true, false] {
        test(&|farewell| {
            let factory = move |thread: thread::Builder, work: Box<dyn FnOnce() + Send>| {
                let farewell = Arc::clone(&farewell);
                thread.spawn(move || {
                    if is_in_thread_local {
                        at_thread_exit(move || farewell());
                        work();
                    } else {
                        work();
                        farewell();
                    }
                })
            };
            builder().thread_factory(factory).build().unwrap()
        });
    }
}

fn passing(gate: &Gate) -> Arc<dyn Fn() + Send + Sync> {
    let gate = gate.clone();
    Arc::new(move || gate.pass())
}

/// Starts this many workers, and lets them all go.
fn burst(pool: &ThreadPool, workers: usize) {
    drop(ebbpool_host_tests::occupy(pool, workers));
}

#[test]
#[cfg_attr(windows, ignore = "the loader lock lets one thread end at a time")]
fn workers_end_in_parallel_as_they_retire() {
    with_each_farewell(
        || ebbing(100),
        |build| {
            let gate = Gate::default();
            let pool = build(passing(&gate));
            burst(&pool, 100);
            gate.await_arrivals(100);
            gate.open();
        },
    );
}

#[test]
#[cfg_attr(windows, ignore = "the loader lock lets one thread end at a time")]
fn workers_end_in_parallel_as_the_pool_is_dropped() {
    with_each_farewell(
        || Builder::fixed(64),
        |build| {
            let gate = Gate::default();
            let pool = build(passing(&gate));
            pool.prestart();
            let dropping = thread::spawn(|| drop(pool));
            gate.await_arrivals(64);
            assert!(!dropping.is_finished());
            gate.open();
            dropping.join().unwrap();
        },
    );
}

#[test]
fn a_thread_keeps_its_place_until_it_is_gone_and_no_submitter_waits() {
    with_each_farewell(
        || ebbing(1),
        |build| {
            let gate = Gate::default();
            let pool = build(passing(&gate));
            pool.execute(|| ()).unwrap();
            gate.await_arrivals(1);
            let next = pool.submit(|| ()).unwrap();
            assert!(!next.wait_timeout(MOMENT));
            gate.open();
            assert!(next.wait_timeout(PATIENCE));
        },
    );
}

#[test]
#[cfg_attr(windows, ignore = "no thread starts under the loader lock")]
fn below_the_max_size_a_new_worker_does_not_wait_for_an_old_thread() {
    let gate = Gate::default();
    let (pool, farewell) = (ebbing(2).build().unwrap(), passing(&gate));
    pool.execute(|| at_thread_exit(move || farewell())).unwrap();
    gate.await_arrivals(1);
    for _ in 0..20 {
        assert!(pool.submit(|| ()).unwrap().wait_timeout(PATIENCE / 2));
        eventually(|| pool.stats().size == 0);
    }
    gate.open();
}

#[test]
fn a_worker_that_is_wanted_during_its_stop_hook_is_still_replaced_by_a_new_thread() {
    let gate = Gate::default();
    let pass = passing(&gate);
    let pool = ebbing(1).on_worker_stop(move || pass()).build().unwrap();
    let first = pool.submit(|| thread::current().id()).unwrap();
    gate.await_arrivals(1);
    let second = pool.submit(|| thread::current().id()).unwrap();
    assert!(!second.wait_timeout(MOMENT));
    gate.open();
    assert_ne!(first.join().unwrap(), second.join().unwrap());
}

#[test]
fn if_no_thread_can_replace_a_stopping_worker_it_serves_again() {
    let (gate, starts) = (Gate::default(), AtomicUsize::new(0));
    let pass = passing(&gate);
    let only_once = move |builder: thread::Builder, work| match starts.fetch_add(1, SeqCst) {
        0 => builder.spawn(work),
        _ => Err(std::io::Error::other("no more threads")),
    };
    let pool = ebbing(1).on_worker_stop(move || pass()).thread_factory(only_once).build().unwrap();
    pool.execute(|| ()).unwrap();
    gate.await_arrivals(1);
    let second = pool.submit(|| ()).unwrap();
    gate.open();
    assert!(second.wait_timeout(PATIENCE));
}

#[test]
fn what_thread_locals_hold_never_exceeds_the_max_size() {
    static OPEN: AtomicUsize = AtomicUsize::new(0);
    static MOST: AtomicUsize = AtomicUsize::new(0);
    let connect = || {
        MOST.fetch_max(OPEN.fetch_add(1, SeqCst) + 1, SeqCst);
        at_thread_exit(|| {
            (0..20).for_each(|_| thread::yield_now());
            OPEN.fetch_sub(1, SeqCst);
        });
    };
    let pool = ebbing(2).on_worker_start(connect).build().unwrap();
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| (0..100).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap()));
        }
    });
    drop(pool);
    assert!((1..=2).contains(&MOST.load(SeqCst)), "{MOST:?}");
    assert_eq!(OPEN.load(SeqCst), 0);
}

#[test]
#[cfg_attr(windows, ignore = "no thread starts under the loader lock")]
fn an_ending_thread_may_join_a_task_behind_a_successor_that_waits_for_it() {
    with_each_farewell(
        || ebbing(1),
        |build| {
            let (gate, (sender, receiver)) = (Gate::default(), mpsc::channel());
            let own = Arc::new(Mutex::new(None::<ebbpool::PoolHandle>));
            let (pass, once) = (passing(&gate), Arc::clone(&own));
            let pool = build(Arc::new(move || {
                let Some(pool) = once.lock().unwrap().take() else { return };
                pass();
                let task = pool.submit(|| 7).unwrap();
                sender.send(task.wait_timeout(PATIENCE / 2)).unwrap();
            }));
            *own.lock().unwrap() = Some(pool.handle());
            pool.execute(|| ()).unwrap();
            gate.await_arrivals(1);
            assert!(!pool.submit(|| ()).unwrap().wait_timeout(MOMENT));
            gate.open();
            assert!(receiver.recv().unwrap());
        },
    );
}

#[test]
fn an_ending_thread_may_drop_its_pool() {
    without_hanging(|| {
        // Where thread-locals are keyed, this makes the farewell's run after the pool's are reset.
        at_thread_exit(|| ());
        with_each_farewell(Builder::single, |build| {
            let (owner, (sender, receiver)) = (Arc::new(Mutex::new(None)), mpsc::channel());
            let last_owner = Arc::clone(&owner);
            let pool = build(Arc::new(move || {
                drop(last_owner.lock().unwrap().take());
                sender.send(()).unwrap();
            }));
            let handle = pool.handle();
            *owner.lock().unwrap() = Some(pool);
            handle.submit(|| ()).unwrap().join().unwrap();
            handle.shutdown();
            receiver.recv().unwrap();
        });
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_pool_that_has_ebbed_keeps_no_dead_thread_s_stack() {
    use std::{fs, hint::black_box, ops::Range, ptr};

    fn mappings() -> Vec<Range<usize>> {
        let address = |text| usize::from_str_radix(text, 16).unwrap();
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        let ranges = maps.lines().filter_map(|line| line.split_once(' ')?.0.split_once('-'));
        ranges.map(|(start, end)| address(start)..address(end)).collect()
    }
    // In a process of its own, so that no other test's thread maps the same addresses.
    let child = ebbpool_host_tests::isolation::in_child(|| {
        let (sender, locals) = mpsc::channel();
        let report = move || {
            let local = 0_u8;
            sender.send(ptr::from_ref(black_box(&local)).addr()).unwrap();
        };
        // Larger than the stacks that the C library keeps for reuse.
        let pool = ebbing(8).stack_size(48 << 20).on_worker_start(report).build().unwrap();
        let busy = ebbpool_host_tests::occupy(&pool, 8);
        let (locals, mut stacks) = (Vec::from_iter(locals.try_iter()), mappings());
        stacks.retain(|mapping| locals.iter().any(|local| mapping.contains(local)));
        assert!(!stacks.is_empty());
        drop(busy);
        eventually(|| mappings().iter().all(|mapping| !stacks.contains(mapping)));
    });
    assert!(child.as_ref().is_none_or(|child| child.status.success()), "{child:?}");
}
