//! What a service does with a pool: making and leaving one, errors for an enum, `run`, and pipelines.

use std::{
    error::Error,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use ebbpool::{RejectError, RejectReason, RunError, State, ThreadPool, current};
use ebbpool_host_tests::{Fates, Gate, PATIENCE, eventually, occupy};
use futures::{FutureExt, executor::block_on};

use crate::support::threads::*;

fn on_tokio<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(PATIENCE, future).await.unwrap() })
}

#[test]
fn new_and_default_have_the_builders_defaults() {
    let built = |builder: ebbpool::Builder| builder.build().unwrap().settings();
    assert_eq!(ThreadPool::new(3).settings(), built(ThreadPool::builder().max_size(3)));
    assert_eq!(ThreadPool::default().settings(), built(ThreadPool::builder()));
    assert!(panic_of(|| ThreadPool::new(0)).contains("max"));
}

#[test]
fn detach_does_not_wait_and_the_queue_the_lanes_and_the_timers_still_drain() {
    let (pool, fates) = (ThreadPool::new(1), Fates::default());
    let (handle, lane, busy) = (pool.handle(), pool.lane(1), occupy(&pool, 1));
    (0..3).for_each(|_| drop(lane.execute(fates.task())));
    pool.schedule(MOMENT, fates.task()).unwrap();
    pool.detach();
    assert_eq!((handle.state(), fates.ran()), (State::Shutdown, 0));
    drop(busy);
    assert_terminates(&handle);
    assert_eq!(fates.ran(), 4);
}

#[test]
fn a_reject_error_fits_an_enum_and_drops_the_task() {
    fn is_plain_error(_: &(impl Error + Clone + Send + Sync + 'static)) {}
    let (pool, fates) = (ThreadPool::builder().name("db").build().unwrap(), Fates::default());
    pool.shutdown();
    let give = || -> Result<_, RejectError> { Ok(pool.execute(fates.task())?) };
    let error = give().unwrap_err();
    is_plain_error(&error);
    assert_eq!((error.reason(), fates.dropped()), (RejectReason::ShutDown, 1));
    assert_eq!(error.to_string(), pool.execute(|| ()).unwrap_err().to_string());
    assert_eq!(pool.name().to_string(), "db");
}

#[test]
fn run_waits_for_room_under_every_policy() {
    for pool in under_every_policy() {
        let (busy, _queued) = saturate(&pool);
        let mut run = Box::pin(pool.run(here));
        assert!((&mut run).now_or_never().is_none());
        drop(busy);
        assert_ne!(block_on(run).unwrap(), here());
        assert_eq!(pool.stats().rejected, 0);
    }
}

#[test]
fn run_says_why_it_has_no_value() {
    let pool = ThreadPool::new(1);
    let panicked = block_on(pool.run(|| fail::<()>("no luck"))).unwrap_err();
    assert!(panicked.is_panic() && panicked.to_string().contains("no luck"));
    assert!(block_on(pool.with_deadline(Duration::ZERO).run(|| ())).unwrap_err().is_expired());

    let _busy = occupy(&pool, 1);
    let mut queued = Box::pin(pool.run(|| ()));
    assert!((&mut queued).now_or_never().is_none());
    pool.shutdown_now();
    assert!(matches!(block_on(queued), Err(RunError::Failed(error)) if error.is_cancelled()));
    let refused = anyhow::Error::from(block_on(pool.run(|| ())).unwrap_err());
    assert!(matches!(refused.downcast(), Ok(RunError::Rejected(_))));
}

#[test]
fn a_time_out_of_tokios_interrupts_the_task_of_run() {
    let (pool, started) = (ThreadPool::new(1), open_gate());
    let start = started.task();
    let mut run = Box::pin(pool.run(move || (start(), current::sleep(HOUR))));
    assert!((&mut run).now_or_never().is_none());
    started.await_arrivals(1);
    assert!(on_tokio(async { tokio::time::timeout(MOMENT, run).await }).is_err());
    eventually(|| pool.stats().completed == 1);
}

#[test]
fn run_behind_a_stuck_task_of_its_key_ends_at_its_deadline() {
    let pool = ThreadPool::new(2);
    let users = pool.with_deadline(MOMENT).keyed();
    let _stuck = occupy(&users.lane(7).with_deadline(HOUR), 1);
    assert!(on_tokio(users.lane(7).run(|| ())).unwrap_err().is_expired());
}

#[test]
fn tokio_tasks_keep_the_order_of_their_keys_on_a_pool_that_is_too_small() {
    for queue in [ebbpool::Queue::Bounded(2), ebbpool::Queue::HandOff] {
        let pool = pool(1, 3, queue);
        let (keys, turns) = (pool.keyed(), Arc::new([const { Mutex::new(0) }; 4]));
        let client = |client: usize| {
            let (keys, turns) = (keys.clone(), turns.clone());
            tokio::spawn(async move {
                for _ in 0..20 {
                    let (key, turns) = (client % 4, turns.clone());
                    let alone = move || *turns[key].try_lock().unwrap() += 1;
                    keys.lane(key).named("turn").run(alone).await.unwrap();
                }
            })
        };
        on_tokio(async { futures::future::try_join_all((0..40).map(client)).await }).unwrap();
        assert!(turns.iter().all(|turn| *turn.lock().unwrap() == 200));
    }
}

#[test]
fn a_lock_that_the_tasks_need_can_be_held_while_a_worker_fills_their_lane() {
    let (pool, total) = (tiny(ebbpool::Policy::Block), Arc::new(Mutex::new(0)));
    let shared = total.clone();
    on_worker(&pool, move |pool| {
        let (lane, _held) = (pool.lane(1), shared.lock().unwrap());
        for total in [(); 100].map(|()| shared.clone()) {
            lane.execute(move || *total.lock().unwrap() += 1).unwrap();
        }
    });
    pool.wait_idle();
    assert_eq!(*total.lock().unwrap(), 100);
}

#[test]
fn outside_a_task_nothing_is_interrupted_and_sleep_sleeps() {
    let pool = ThreadPool::new(1);
    pool.shutdown_now();
    let start = Instant::now();
    assert_eq!((current::is_interrupted(), current::sleep(MOMENT)), (false, Ok(())));
    assert!(start.elapsed() >= MOMENT);
}

#[test]
fn a_window_bounds_what_is_read_ahead_however_short_the_items() {
    let pool = ThreadPool::new(2);
    for (window, is_ordered) in [(1, true), (3, false), (100, true)] {
        let read = AtomicUsize::new(0);
        let source = (0..1000).inspect(|_| _ = read.fetch_add(1, SeqCst));
        let map =
            if is_ordered { pool.map(source, drop) } else { pool.map_unordered(source, drop) };
        let ahead = (0..).zip(map.window(window).values()).map(|(n, ())| read.load(SeqCst) - n);
        assert!(ahead.max().unwrap() <= window);
    }
    assert!(panic_of(|| pool.map(0..1, drop).window(0)).contains("at least 1"));
}

#[test]
fn a_window_wider_than_the_usual_one_is_filled() {
    let (pool, gate) = (ThreadPool::new(1), Gate::default());
    let own = gate.clone();
    let map = pool.map(0..99, move |_| own.pass()).values().window(50);
    let reader = thread::spawn(|| map.count());
    eventually(|| pool.stats().queued == 49);
    gate.open();
    assert_eq!(reader.join().unwrap(), 99);
}

#[test]
fn values_resumes_a_panic_and_panics_for_an_item_with_no_value() {
    let pool = ThreadPool::new(2);
    let mut values = pool.map(0..3, |n| if n == 1 { fail("one") } else { n }).values();
    assert_eq!((values.next(), panic_of(|| values.next())), (Some(0), "one".into()));
    assert_eq!(values.collect::<Vec<_>>(), [2]);
    let late = pool.with_deadline(Duration::ZERO).map(0..1, drop);
    assert!(panic_of(|| late.values().next()).contains("deadline"));
}

#[test]
fn a_dropped_map_cancels_what_waits_in_a_lane() {
    let (pool, started) = (ThreadPool::new(4), open_gate());
    let own = started.clone();
    let item = move |n| (own.pass(), current::sleep(if n == 0 { MOMENT } else { HOUR }));
    let mut map = pool.lane(1).map(0.., item).window(9);
    map.next().unwrap().unwrap().1.unwrap();
    started.await_arrivals(2);
    drop(map);
    eventually(|| pool.stats().completed == 2);
    let stats = pool.stats();
    assert_eq!((stats.queued, stats.cancelled), (0, stats.accepted - 2));
}
