//! A worker's start and end.

use std::{sync::Arc, time::Duration};

use ebbpool_core::{Config, Hooks, Queue};
use ebbpool_models::{TestPool, Token, in_one_order, model};
use loom::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Opens a connection for each worker, and fails if there are ever two.
#[derive(Default)]
struct OneConnection(AtomicUsize);

impl Hooks for OneConnection {
    fn on_worker_start(&self) {
        assert_eq!(self.0.fetch_add(1, Relaxed), 0);
    }

    fn on_worker_stop(&self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

#[test]
fn a_worker_holds_its_place_until_it_has_left() {
    model(|| {
        let config = Config::new().core_size(0).max_size(1).keep_alive(Duration::ZERO);
        let pool = TestPool::new(config).with_hooks(OneConnection::default());
        for _ in 0..2 {
            pool.submit(|| ()).unwrap().join().unwrap();
        }
        pool.join_workers();
        assert_eq!(pool.most_threads(), 1);
        pool.end();
    });
}

#[test]
fn raising_the_max_as_a_task_is_queued_starts_a_worker_for_it() {
    model(|| {
        let pool = TestPool::new(Config::new());
        let (release, (ran, has_run)) = (in_one_order(|| pool.occupy()), Token::pair());
        let resizer = pool.race(|pool| pool.set_max_size(2).unwrap());
        pool.execute(move || ran.leave()).unwrap();
        has_run.take();
        resizer.join().unwrap();
        release.leave();
        pool.end();
    });
}

#[test]
fn a_new_worker_starts_the_most_urgent_task() {
    model(|| {
        let pool = TestPool::new(Config::new().core_size(1).max_size(2).queue(Queue::Priority(1)));
        let (release, order) = (pool.occupy(), Arc::new(AtomicUsize::new(0)));
        let [urgent, other] = [9, 0].map(|priority| {
            let order = Arc::clone(&order);
            pool.with_priority(priority).submit(move || order.fetch_add(1, Relaxed)).unwrap()
        });
        assert_eq!((urgent.join().unwrap(), other.join().unwrap()), (0, 1));
        release.leave();
        pool.end();
    });
}
