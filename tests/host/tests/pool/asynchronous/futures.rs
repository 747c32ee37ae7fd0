//! Futures that wait for room get it in turn.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Wake, Waker},
};

use ebbpool::Policy;

use crate::support::{clock::*, service::*};

#[derive(Default)]
struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

/// Nine futures that wait for room, and the flag of the last.
fn nine_waiting(pool: &Pool) -> (Vec<Pin<Box<impl Future + use<>>>>, Arc<Flag>) {
    let mut futures = Vec::from_iter((0..9).map(|_| Box::pin(pool.submit_async(|| ()))));
    let flags = futures.iter_mut().map(|future| {
        let flag = Arc::new(Flag::default());
        let waker = Waker::from(Arc::clone(&flag));
        assert!(future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        flag
    });
    let last = Vec::from_iter(flags).pop().unwrap();
    (futures, last)
}

#[test]
fn a_cancel_wakes_only_the_first() {
    let pool = pool(bounded(1, 1, Policy::Block));
    load(&pool, 1, HOUR);
    let queued = pool.submit(|| ()).unwrap();
    let (_futures, last) = nine_waiting(&pool);
    queued.cancel();
    assert_eq!((last.0.load(Relaxed), pool.stats().queued), (false, 1));
}

#[test]
fn one_that_is_woken_and_dropped_passes_its_turn_on() {
    let pool = pool(bounded(1, 1, Policy::Block));
    load(&pool, 2, HOUR);
    let (mut futures, last) = nine_waiting(&pool);
    pool.advance(HOUR);
    assert!(!last.0.load(Relaxed));
    drop(futures.drain(..7));
    assert!(!last.0.load(Relaxed));
    drop(futures.remove(0));
    assert!(last.0.load(Relaxed));
}

#[test]
fn the_last_worker_wakes_them_all_as_it_retires() {
    let pool = pool(bounded(1, 1, Policy::Block).core_size(0).keep_alive(ZERO));
    load(&pool, 2, HOUR);
    let waiting = [(); 3].map(|()| nine_waiting(&pool));
    pool.advance(2 * HOUR);
    assert!(waiting[2].1.0.load(Relaxed));
}
