use ebbpool_core::{Cancel, Config, Policy, Queue, RejectReason};
use ebbpool_models::{Clock, Count, TICK, TestPool, model};

const BLOCKING: Config = Config::new().policy(Policy::Block);

#[test]
fn a_blocked_submitter_gets_in_when_the_max_is_raised() {
    model(|| {
        let pool = TestPool::new(BLOCKING.queue(Queue::HandOff));
        let release = pool.occupy();
        let resizer = pool.race(|pool| pool.set_max_size(2).unwrap());
        pool.submit(|| ()).unwrap().join().unwrap();
        resizer.join().unwrap();
        release.leave();
        pool.end();
    });
}

#[test]
fn a_blocked_submitter_gets_the_slot_of_a_cancelled_task() {
    model(|| {
        let pool = TestPool::new(BLOCKING.queue(Queue::Bounded(1)));
        let release = pool.occupy();
        let queued = pool.submit(|| ()).unwrap();
        let submitter = pool.race(|pool| pool.submit(|| ()).unwrap());
        assert_eq!(queued.cancel(), Cancel::Removed);
        let admitted = submitter.join().unwrap();
        release.leave();
        admitted.join().unwrap();
        pool.end();
    });
}

#[test]
fn a_blocked_submitter_gets_its_task_back_at_shutdown() {
    model(|| {
        let pool = TestPool::new(BLOCKING.queue(Queue::HandOff));
        let release = pool.occupy();
        let submitter = pool.race(|pool| pool.execute(|| ()).unwrap_err().reason());
        pool.shutdown();
        assert_eq!(submitter.join().unwrap(), RejectReason::ShutDown);
        release.leave();
        pool.end();
    });
}

#[test]
fn room_that_comes_with_the_deadline_is_taken_or_the_task_comes_back() {
    model(|| {
        let config = Config::new().queue(Queue::HandOff).policy(Policy::BlockFor(TICK));
        let (pool, runs) = (TestPool::new(config), Count::default());
        pool.execute(|| ()).unwrap();
        let clock = pool.race_clock();
        let is_accepted = pool.execute(runs.task()).is_ok();
        clock.join().unwrap();
        pool.end();
        assert_eq!(runs.get(), usize::from(is_accepted));
    });
}

fn pool_with_low_watermark(slots: usize) -> TestPool<Clock<true>> {
    TestPool::with_parker(Clock::default(), BLOCKING.queue(Queue::Bounded(slots)))
}

#[test]
fn each_low_watermark_wait_ends_when_the_queue_is_half_empty() {
    model(|| {
        let pool = pool_with_low_watermark(1);
        for _ in 0..4 {
            pool.execute(|| ()).unwrap();
        }
        pool.end();
    });
}

#[test]
fn a_submitter_takes_a_single_free_slot_after_its_low_watermark_wait() {
    model(|| {
        let pool = pool_with_low_watermark(3);
        let release = pool.occupy();
        let queued = [(); 3].map(|()| pool.submit(|| ()).unwrap());
        let submitter = pool.race(|pool| pool.execute(|| ()).unwrap());
        assert_eq!(queued[0].cancel(), Cancel::Removed);
        pool.clock().hurry();
        submitter.join().unwrap();
        release.leave();
        pool.end();
    });
}
