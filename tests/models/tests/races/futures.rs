use std::task::{Context, Waker};

use ebbpool_core::{Config, Policy, Queue};
use ebbpool_models::{Handle, TestPool, Token, block_on, in_one_order, model};

const HAND_OFF: Config = Config::new().queue(Queue::HandOff);

#[test]
fn a_handle_polled_as_its_result_arrives_is_woken() {
    model(|| {
        let pool = TestPool::new(Config::new());
        let mut handle = Box::pin(pool.submit(|| 7).unwrap());
        // The waker of the last poll is the one that counts.
        let early = handle.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        let result = if let std::task::Poll::Ready(it) = early { it } else { block_on(handle) };
        assert_eq!(result.unwrap(), 7);
        pool.end();
    });
}

#[test]
fn a_future_that_waits_for_room_is_woken() {
    model(|| {
        let pool = TestPool::new(HAND_OFF);
        pool.execute(|| ()).unwrap();
        assert_eq!(block_on(async { pool.submit_async(|| 7).await.unwrap().await }).unwrap(), 7);
        pool.end();
    });
}

#[test]
fn a_dropped_future_hands_its_turn_on() {
    model(|| {
        let pool = TestPool::new(HAND_OFF);
        let release = pool.occupy();
        let mut first = Box::pin(pool.submit_async(|| ()));
        assert!(first.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        let second = pool.race(|pool| block_on(pool.submit_async(|| ())).unwrap());
        release.leave();
        drop(first);
        second.join().unwrap().join().unwrap();
        pool.end();
    });
}

#[test]
fn a_shutdown_wakes_every_future_that_waits_for_room() {
    model(|| {
        let pool = TestPool::new(HAND_OFF);
        let release = pool.occupy();
        let submit = |pool: Handle| block_on(pool.submit_async(|| ())).is_err();
        let submitters = [pool.race(submit), pool.race(submit)];
        pool.shutdown();
        assert!(submitters.into_iter().all(|submitter| submitter.join().unwrap()));
        release.leave();
        pool.end();
    });
}

#[test]
fn a_waker_that_sleeps_costs_its_worker_no_wake_up() {
    struct Sleepy(Handle, std::sync::Arc<Token>);

    impl std::task::Wake for Sleepy {
        fn wake(self: std::sync::Arc<Self>) {
            self.1.leave();
            embedded_hal::delay::DelayNs::delay_ns(&mut self.0.delay(), 1);
        }
    }

    model(|| {
        let pool = TestPool::new(Config::new());
        let ((release, held), (woken, is_woken)) = (Token::pair(), Token::pair());
        let mut handle = Box::pin(pool.submit(move || held.take()).unwrap());
        let waker = Waker::from(std::sync::Arc::new(Sleepy(pool.handle(), woken)));
        assert!(handle.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        release.leave();
        is_woken.take();
        let next = pool.submit(|| ()).unwrap();
        pool.clock().hurry();
        next.join().unwrap();
        pool.end();
    });
}

#[test]
fn a_future_sees_the_pool_terminate() {
    model(|| {
        let pool = TestPool::new(Config::new());
        pool.execute(|| ()).unwrap();
        pool.shutdown();
        block_on(pool.terminated());
        assert_eq!(pool.stats().completed, 1);
        pool.end();
    });
}

#[test]
fn completions_yield_a_result_that_arrives_as_they_wait() {
    model(|| {
        let pool = TestPool::new(Config::new());
        let mut results = pool.completions();
        results.push(pool.submit(|| 7).unwrap());
        assert_eq!(results.next().unwrap().1.unwrap(), 7);
        pool.end();
    });
}

/// Futures that wait for room, and that nobody polls again.
fn unpolled(pool: &TestPool, count: usize) -> Vec<impl Future + use<>> {
    let mut futures: Vec<_> = (0..count).map(|_| Box::pin(pool.submit_async(|| ()))).collect();
    for future in &mut futures {
        assert!(future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    }
    futures
}

#[test]
fn futures_that_are_not_polled_hold_up_no_other() {
    for count in [1, 8] {
        model(move || {
            let pool = TestPool::new(HAND_OFF);
            let release = pool.occupy();
            let ahead = in_one_order(|| unpolled(&pool, count));
            let next = pool.race(|pool| block_on(pool.run(|| 7)).unwrap());
            release.leave();
            assert_eq!(next.join().unwrap(), 7);
            in_one_order(|| (drop(ahead), pool.end()));
        });
    }
}

#[test]
fn a_future_that_is_not_polled_holds_up_no_thread() {
    model(|| {
        let pool = TestPool::new(HAND_OFF.policy(Policy::Block));
        let release = pool.occupy();
        let _ahead = unpolled(&pool, 1);
        release.leave();
        pool.submit(|| ()).unwrap().join().unwrap();
        pool.end();
    });
}

#[test]
fn a_run_that_is_dropped_as_its_task_starts_ends_the_task() {
    model(|| {
        let pool = TestPool::new(Config::new());
        let nap = || ebbpool_core::current::sleep(std::time::Duration::MAX);
        let mut run = Box::pin(pool.run(nap));
        assert!(run.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        drop(run);
        pool.end();
    });
}
