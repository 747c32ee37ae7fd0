//! Uses a pool, and then panics in a task.

use std::time::Duration;

use ebbpool::{Cancel, ThreadPool};

fn main() {
    let (pool, mut total) = (ThreadPool::fixed(2), 0);
    pool.scope(|scope| drop(scope.spawn(|| total = pool.map(1..=8, |n| n).values().sum())));
    assert_eq!(pool.schedule(Duration::MAX, || ()).unwrap().cancel(), Cancel::Removed);
    println!("the sum is {total}");

    let outcome = pool.submit(|| panic!("a task's panic")).unwrap().join();
    println!("survived, since {}", outcome.unwrap_err());
}
