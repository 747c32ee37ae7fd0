//! The sender on the manual clock, where a minute of retries takes no time.

use std::{
    io::ErrorKind,
    sync::{Arc, Mutex},
    time::Duration,
};

use ebbpool::{Config, HostPort, PoolHandle, current, testing::TestPool};

use crate::sender::{Job, Sender};

/// The host of each attempt, and the millisecond at which it began.
type Attempts = Arc<Mutex<Vec<(String, u128)>>>;

fn pool() -> TestPool {
    TestPool::new(Config::new().max_size(16)).unwrap()
}

fn job(host: &str, number: usize) -> Job {
    Job { host: host.into(), message: number.to_string() }
}

/// A sender whose attempts each take `millis`, and whose first `failures` attempts fail.
fn sender<P: HostPort>(
    pool: &PoolHandle<P>,
    millis: u64,
    failures: usize,
) -> (Arc<Sender<P>>, Attempts) {
    let (clock, attempts) = (pool.handle(), Attempts::default());
    let log = Arc::clone(&attempts);
    let sender = Sender::new(pool, move |job| {
        let earlier = log.lock().unwrap().len();
        log.lock().unwrap().push((job.host.clone(), clock.now().as_millis()));
        current::sleep(Duration::from_millis(millis)).map_err(|_| ErrorKind::Interrupted)?;
        if earlier < failures { Err(ErrorKind::ConnectionRefused.into()) } else { Ok(()) }
    });
    (sender, attempts)
}

fn times(attempts: &Attempts, host: &str) -> Vec<u128> {
    let attempts = attempts.lock().unwrap();
    attempts.iter().filter(|attempt| attempt.0 == host).map(|attempt| attempt.1).collect()
}

#[test]
fn each_retry_waits_twice_as_long_as_the_one_before() {
    let pool = pool();
    let (sender, attempts) = sender(&pool, 0, 4);
    sender.send(job("a", 0));
    assert!(sender.finish().is_empty());
    assert_eq!(times(&attempts, "a"), [0, 100, 300, 700, 1500]);
}

#[test]
fn a_job_that_fails_for_a_minute_is_left_unfinished() {
    let pool = pool();
    let (sender, attempts) = sender(&pool, 0, usize::MAX);
    sender.send(job("a", 0));
    assert_eq!(sender.finish(), [job("a", 0)].into());
    assert_eq!(times(&attempts, "a").last(), Some(&51_100));
}

#[test]
fn a_host_gets_two_jobs_at_once_and_holds_up_no_other() {
    let pool = pool();
    let (sender, attempts) = sender(&pool, 10, 0);
    (0..5).for_each(|number| sender.send(job("a", number)));
    sender.send(job("b", 0));
    assert!(sender.finish().is_empty());
    assert_eq!(times(&attempts, "a"), [0, 0, 10, 10, 20]);
    assert_eq!(times(&attempts, "b"), [0]);
}

#[test]
fn a_retry_that_comes_due_in_a_pause_waits_for_its_end() {
    let pool = pool();
    let (sender, attempts) = sender(&pool, 0, 1);
    sender.send(job("a", 0));
    pool.settle();
    sender.pause();
    pool.advance(Duration::from_secs(5));
    sender.resume();
    assert!(sender.finish().is_empty());
    assert_eq!(times(&attempts, "a"), [0, 5000]);
}

#[test]
fn a_shutdown_leaves_the_retrying_the_running_and_the_queued_unfinished() {
    let pool = pool();
    let (sender, _) = sender(&pool, 10, 1);
    (0..6).for_each(|number| sender.send(job("a", number)));
    pool.advance(Duration::from_millis(15));
    pool.shutdown_now();
    assert_eq!(sender.finish(), [0, 2, 3, 4, 5].map(|number| job("a", number)).into());
}
