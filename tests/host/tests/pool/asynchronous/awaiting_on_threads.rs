//! Awaiting handles, room and termination: by hand, under `futures::executor` and under tokio.

use std::{
    io,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    task::{Context, Poll, Wake, Waker},
};

use ebbpool::{Builder, Policy, PoolHandle, Queue, RejectReason, State, ThreadPool};
use ebbpool_host_tests::{Fates, Gate, PATIENCE, eventually, occupy};
use futures::{executor::block_on, future::join_all};

use crate::support::threads::*;

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

/// A future that a test polls by hand, each time with a new waker.
struct Polled<'a, T> {
    future: Pin<Box<dyn Future<Output = T> + Send + 'a>>,
    wakes: Arc<Wakes>,
}

impl<'a, T> Polled<'a, T> {
    #[track_caller]
    fn pending(future: impl Future<Output = T> + Send + 'a) -> Self {
        let mut polled = Self { future: Box::pin(future), wakes: Arc::default() };
        assert!(polled.poll().is_none(), "the future did not wait");
        polled
    }

    fn poll(&mut self) -> Option<T> {
        self.wakes = Arc::default();
        let waker = Waker::from(Arc::clone(&self.wakes));
        match self.future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => Some(output),
            Poll::Pending => None,
        }
    }

    fn wakes(&self) -> usize {
        self.wakes.0.load(SeqCst)
    }

    /// The output of a future that must be woken before it is polled.
    #[track_caller]
    fn finish(mut self) -> T {
        eventually(|| self.wakes() == 1);
        self.poll().expect("the future was woken in vain")
    }
}

fn wakes<T>(futures: &[Polled<'_, T>]) -> Vec<usize> {
    futures.iter().map(Polled::wakes).collect()
}

fn tokio() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap()
}

async fn square(pool: PoolHandle, n: u64) -> u64 {
    pool.submit_async(move || n * n).await.unwrap().await.unwrap()
}

#[test]
fn a_handle_awaits_to_what_join_gives_and_wakes_only_its_latest_waker() {
    let pool = ThreadPool::single();
    let busy = occupy(&pool, 1);
    let mut value = Polled::pending(pool.submit(|| 7).unwrap());
    let panics = Polled::pending(pool.submit(|| fail::<()>("no luck")).unwrap());
    let stale = Arc::clone(&value.wakes);
    assert!(value.poll().is_none());
    assert_eq!(Arc::strong_count(&stale), 1);
    drop(busy);
    assert_eq!((value.finish().unwrap(), failure(panics.finish())), (7, "no luck".into()));
    assert_eq!(stale.0.load(SeqCst), 0);
}

#[test]
fn a_discard_or_a_dropped_job_wakes_an_awaited_handle() {
    let pool = tiny(Policy::DiscardOldest);
    let _busy = occupy(&pool, 1);
    let displaced = Polled::pending(pool.submit(|| ()).unwrap());
    let unrun = Polled::pending(pool.submit(|| ()).unwrap());
    pool.shutdown_now();
    assert_eq!([failure(displaced.finish()), failure(unrun.finish())], ["discarded", "cancelled"]);
}

#[test]
fn a_handle_is_unpin_and_gives_its_result_once() {
    let mut handle = ThreadPool::single().submit(|| std::marker::PhantomPinned).unwrap();
    block_on(&mut handle).unwrap();
    assert_eq!(panic_of(|| handle.join()), "this task's result was taken by an earlier await");
}

#[test]
fn submit_async_waits_for_room_whatever_the_policy() {
    for pool in under_every_policy() {
        let (busy, queued) = saturate(&pool);
        let waiting = Polled::pending(pool.submit_async(thread_name));
        assert_eq!((queued.is_finished(), waiting.wakes()), (false, 0));
        drop(busy);
        assert_eq!(waiting.finish().unwrap().join().unwrap(), "ebbpool-1");
        assert_eq!(counts(&pool), (3, 0, 0));
    }
}

#[test]
fn each_free_slot_wakes_the_future_that_has_waited_longest() {
    let (pool, first, second) = (tiny(Policy::Abort), Gate::default(), Gate::default());
    pool.execute(first.task()).unwrap();
    pool.execute(second.task()).unwrap();
    let mut waiting = Vec::from_iter((0..20).map(|_| Polled::pending(pool.submit_async(|| ()))));
    // Polling again, unasked, moves nobody in the line.
    assert!(waiting[0].poll().is_none());
    first.open();
    second.await_arrivals(1);
    assert_eq!(wakes(&waiting), [&[1][..], &[0; 19]].concat());
    second.open();
}

#[test]
fn futures_that_are_never_polled_leave_none_asleep_beside_an_idle_pool() {
    for neglected in [1, 8, 500] {
        let pool = tiny(Policy::Abort);
        let (busy, _) = saturate(&pool);
        let _kept =
            Vec::from_iter((0..neglected).map(|_| Polled::pending(pool.submit_async(|| 0))));
        let mut last = Polled::pending(pool.submit_async(|| 7));
        pool.set_keep_alive(HOUR).unwrap();
        assert!(last.poll().is_none());
        drop(busy);
        assert_eq!(last.finish().unwrap().join().unwrap(), 7);
    }
}

#[test]
fn no_later_submitter_takes_the_slot_of_a_future_that_has_not_been_polled() {
    let pool = tiny(Policy::Abort);
    let (busy, queued) = saturate(&pool);
    let waiting = Polled::pending(pool.submit_async(|| 7));
    queued.cancel();
    assert!(pool.execute(|| ()).is_err());
    drop(busy);
    assert_eq!(waiting.finish().unwrap().join().unwrap(), 7);
}

#[test]
fn a_future_dropped_at_any_point_drops_its_closure_and_costs_nobody_a_turn() {
    let (pool, fates) = (tiny(Policy::Abort), Fates::default());
    let (_busy, queued) = saturate(&pool);
    drop(pool.submit_async(fates.task()));
    let mut waiting =
        Vec::from_iter((0..6).map(|_| Polled::pending(pool.submit_async(fates.task()))));
    for uncalled in [2, 0] {
        waiting.remove(uncalled);
    }
    assert_eq!(wakes(&waiting), [0; 4]);
    queued.cancel();
    for expected in [&[1, 0, 0, 0][..], &[1, 0, 0]] {
        assert_eq!(wakes(&waiting), expected);
        waiting.remove(0);
    }
    waiting.remove(0).finish().unwrap();
    assert_eq!((wakes(&waiting), fates.dropped(), load(&pool)), (vec![0], 5, (1, 1, 1)));
}

#[test]
fn a_future_that_is_woken_but_not_polled_holds_up_no_blocked_thread() {
    let pool = tiny(Policy::Block);
    let (busy, _queued) = saturate(&pool);
    let _neglected = Polled::pending(pool.submit_async(|| ()));
    let thread = blocked_on(&pool, |pool| pool.execute(|| ()).is_ok());
    drop(busy);
    assert!(thread.finish());
}

#[test]
fn a_resize_wakes_every_future_that_now_fits() {
    let pool = tiny(Policy::Abort);
    let _full = saturate(&pool);
    let waiting = [(); 3].map(|()| Polled::pending(pool.submit_async(|| ())));
    pool.set_queue_capacity(4).unwrap();
    assert_eq!(waiting.map(|future| future.finish().is_ok()), [true; 3]);
}

#[test]
fn a_shutdown_gives_every_waiting_future_its_closure_back() {
    let pool = tiny(Policy::Abort);
    let _full = saturate(&pool);
    let waiting = [1, 2].map(|n| Polled::pending(pool.submit_async(move || n)));
    pool.shutdown();
    let refused = waiting.map(|future| future.finish().unwrap_err());
    let refused = refused.map(|refused| (refused.reason(), refused.into_task()()));
    assert_eq!(refused, [(RejectReason::ShutDown, 1), (RejectReason::ShutDown, 2)]);
}

#[test]
fn submit_async_reports_a_failed_start() {
    let pool = Builder::single().thread_factory(|_, _| Err(io::Error::other("no threads")));
    let pool = pool.build().unwrap();
    assert_eq!(refusal(block_on(pool.submit_async(|| ()))), RejectReason::SpawnFailed);
}

#[test]
fn terminated_starts_no_shutdown_and_wakes_every_future_after_the_hook() {
    let gate = Gate::default();
    let pool = Builder::single().on_terminated(gate.task()).build().unwrap();
    let busy = occupy(&pool, 1);
    let mut waiting = Vec::from_iter((0..3).map(|_| Polled::pending(pool.terminated())));
    waiting.remove(1);
    assert_eq!(pool.state(), State::Running);
    pool.shutdown();
    drop(busy);
    gate.await_arrivals(1);
    assert_eq!(wakes(&waiting), [0, 0]);
    assert!(waiting[0].poll().is_none());
    gate.open();
    waiting.into_iter().for_each(Polled::finish);
    block_on(pool.terminated());
}

#[test]
fn many_futures_share_a_small_pool_under_the_futures_executor() {
    for queue in [Queue::Bounded(1), Queue::HandOff] {
        let pool = pool(1, 2, queue);
        let squares = block_on(join_all((0..100).map(|n| square(pool.handle(), n))));
        assert_eq!(squares, Vec::from_iter((0..100).map(|n| n * n)));
    }
}

#[test]
fn many_tokio_tasks_share_a_small_pool_while_others_are_aborted() {
    let pool = pool(1, 2, Queue::Bounded(1));
    tokio().block_on(async {
        let tasks = Vec::from_iter((0..200).map(|n| (n, tokio::spawn(square(pool.handle(), n)))));
        for (n, task) in tasks {
            if n % 2 == 0 {
                task.abort();
            } else {
                assert_eq!(tokio::time::timeout(PATIENCE, task).await.unwrap().unwrap(), n * n);
            }
        }
        pool.shutdown();
        tokio::time::timeout(PATIENCE, pool.terminated()).await.unwrap();
    });
}

#[test]
fn a_tokio_time_out_cancels_a_handle_that_cancels_on_drop() {
    let (pool, fates) = (ThreadPool::single(), Fates::default());
    let _busy = occupy(&pool, 1);
    let handle = pool.submit(fates.task()).unwrap().cancel_on_drop();
    assert!(tokio().block_on(async { tokio::time::timeout(MOMENT, handle).await }).is_err());
    assert_eq!((fates.dropped(), pool.stats().queued), (1, 0));
}

#[test]
fn the_pool_s_futures_outlive_the_pool() {
    let pool = ThreadPool::single();
    let (ended, too_late) = (pool.terminated(), pool.submit_async(|| 1));
    drop(pool);
    block_on(ended);
    assert_eq!(block_on(too_late).unwrap_err().reason(), RejectReason::ShutDown);
}
