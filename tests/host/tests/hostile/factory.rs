//! Thread factories that do not do what they say.

use std::{
    io,
    sync::{Arc, OnceLock},
    thread::{self, JoinHandle},
};

use ebbpool::{Builder, PoolHandle, RejectReason, ThreadPool};
use ebbpool_host_tests::{Fates, Gate};

use crate::support::{blow_up, without_hanging};

type Work = Box<dyn FnOnce() + Send>;
type Factory = fn(thread::Builder, Work) -> io::Result<JoinHandle<()>>;

fn assert_start_fails(factory: Factory) {
    without_hanging(move || {
        let pool = Builder::single().thread_factory(factory).build().unwrap();
        let refused = pool.submit(|| 5).unwrap_err();
        assert_eq!(refused.reason(), RejectReason::SpawnFailed);
        assert_eq!((refused.into_task()(), pool.stats().size), (5, 0));
    });
}

#[test]
fn an_error_is_a_failed_start() {
    assert_start_fails(|_, _| Err(io::Error::other("no threads today")));
}

#[test]
fn a_panic_is_a_failed_start() {
    assert_start_fails(|_, _| blow_up("factory"));
}

#[test]
fn dropping_the_work_is_a_failed_start() {
    assert_start_fails(|builder, work| {
        drop(work);
        builder.spawn(|| ())
    });
}

#[test]
fn calling_the_work_in_place_is_a_failed_start() {
    assert_start_fails(|builder, work| {
        work();
        builder.spawn(|| ())
    });
}

#[test]
fn a_thread_that_begins_after_its_factory_failed_does_no_work() {
    without_hanging(|| {
        let (late, (started, threads)) = (Gate::default(), std::sync::mpsc::channel());
        let gate = late.clone();
        let factory = move |builder: thread::Builder, work: Work| {
            let pass = gate.task();
            started.send(builder.spawn(|| (pass(), work()).1)?).unwrap();
            Err(io::Error::other("an afterthought"))
        };
        let pool = Builder::single().thread_factory(factory).build().unwrap();
        assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::SpawnFailed);
        late.open();
        threads.recv().unwrap().join().unwrap();
        assert_eq!(pool.stats().largest, 0);
    });
}

#[test]
fn an_error_that_races_with_the_thread_loses_no_task() {
    without_hanging(|| {
        let factory: Factory = |builder, work| {
            builder.spawn(work)?;
            thread::yield_now();
            Err(io::Error::other("an afterthought"))
        };
        for _ in 0..50 {
            let fates = Fates::default();
            let pool = Builder::single().thread_factory(factory).build().unwrap();
            let is_accepted = pool.execute(fates.task()).is_ok();
            drop(pool);
            assert_eq!((fates.ran(), fates.dropped()), (is_accepted.into(), (!is_accepted).into()));
        }
    });
}

#[test]
fn a_wrapper_that_panics_before_the_work_loses_no_task() {
    without_hanging(|| {
        let factory: Factory = |builder, work| {
            builder.spawn(move || {
                let _work = work;
                blow_up("wrapper")
            })
        };
        let pool = Builder::single().thread_factory(factory).build().unwrap();
        assert!(pool.submit(|| blow_up("task")).unwrap().join().unwrap_err().is_panic());
        assert_eq!(pool.submit(|| 5).unwrap().join().unwrap(), 5);
    });
}

#[test]
fn a_factory_may_reach_its_pool_through_another_pool_s_factory() {
    fn submitting_to(other: Arc<OnceLock<PoolHandle>>, fates: Fates) -> ThreadPool {
        let factory = move |builder: thread::Builder, work: Work| {
            drop(other.get().unwrap().execute(fates.task()));
            builder.spawn(work)
        };
        Builder::single().thread_factory(factory).build().unwrap()
    }
    without_hanging(|| {
        let (first, fates) = (Arc::new(OnceLock::new()), Fates::default());
        let second = submitting_to(Arc::clone(&first), fates.clone());
        let pool = submitting_to(Arc::new(second.handle().into()), fates.clone());
        first.set(pool.handle()).unwrap();
        assert_eq!(pool.submit(|| 5).unwrap().join().unwrap(), 5);
        second.wait_idle();
        assert_eq!((fates.ran(), fates.dropped()), (1, 1));
    });
}

#[test]
fn a_worker_that_was_lent_to_another_pool_is_its_own_pool_s_again() {
    without_hanging(|| {
        let lender = ThreadPool::single();
        let (borrowed, handle) = (lender.handle(), lender.handle());
        let factory = move |builder: thread::Builder, work: Work| {
            let loan = borrowed.submit(work).unwrap();
            builder.spawn(|| loan.join().unwrap())
        };
        let pool = Builder::single().thread_factory(factory).build().unwrap();
        pool.submit(|| ()).unwrap().join().unwrap();
        drop(pool);
        let nested = lender.submit(move || handle.submit(|| 5).unwrap().join().unwrap());
        assert_eq!(nested.unwrap().join().unwrap(), 5);
    });
}
