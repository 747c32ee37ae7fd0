//! A lane of one for each key.

use std::{
    cell::Cell,
    hash::{Hash, Hasher},
    sync::Arc,
};

use ebbpool::Job;

use crate::support::{clock::*, service::*};

/// All of these have one hash. Its `Arc` tells how many exist.
#[derive(PartialEq, Eq)]
struct Colliding(u32, Arc<()>);

impl Hash for Colliding {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

#[test]
fn each_key_runs_in_order_and_beside_the_others() {
    let (pool, starts) = watched(workers(4));
    let keys = pool.keyed();
    for number in [10, 20, 21, 30, 31, 22, 32, 33] {
        starts.give(&keys.clone().lane(number / 10), [number]);
    }
    pool.advance(millis(1500));
    for number in [11, 34] {
        starts.give(&keys.lane(number / 10), [number]);
    }
    pool.advance(MINUTE);
    let mut started = starts.take();
    started.sort();
    assert_eq!(started[..5], [(10, 0), (11, 1), (20, 0), (21, 1), (22, 2)]);
    assert_eq!(started[5..], [(30, 0), (31, 1), (32, 2), (33, 3), (34, 4)]);
}

#[test]
fn two_sets_of_keys_are_apart() {
    let (pool, starts) = watched(workers(2));
    starts.give(&pool.keyed().lane("key"), [0]);
    starts.give(&pool.keyed().lane("key"), [1]);
    pool.wait_idle();
    assert_eq!(starts.take(), [(0, 0), (1, 0)]);
}

#[test]
fn keys_whose_hashes_collide_share_a_lane_and_are_not_kept() {
    let (pool, starts) = watched(workers(2));
    let (keys, alive) = (pool.keyed(), Arc::new(()));
    for number in [10, 20, 11] {
        starts.give(&keys.lane(Colliding(number / 10, alive.clone())), [number]);
    }
    assert_eq!(Arc::strong_count(&alive), 1);
    pool.wait_idle();
    assert_eq!(starts.take(), [(10, 0), (20, 1), (11, 2)]);
}

#[test]
fn keys_in_a_lane_share_its_limit() {
    let (pool, starts) = watched(workers(8));
    let keys = pool.lane(2).keyed();
    for number in [10, 11, 20, 30, 40] {
        starts.give(&keys.lane(number / 10), [number]);
    }
    pool.wait_idle();
    assert_eq!(starts.take(), [(10, 0), (20, 0), (30, 1), (40, 1), (11, 2)]);
}

#[test]
fn shutdown_now_keeps_the_order_of_a_key_in_a_lane() {
    let (pool, starts) = watched(workers(8));
    let keys = pool.lane(1).keyed();
    starts.give(&keys.lane('a'), 0..4);
    starts.give(&keys.lane('b'), [9]);
    pool.advance(millis(1500));
    pool.shutdown_now().into_iter().for_each(Job::run);
    assert_eq!(starts.numbers(), [0, 9, 1, 2, 3]);
}

#[test]
fn a_task_can_wait_for_another_key_and_not_for_its_own() {
    let pool = pool(workers(1));
    let keys = pool.keyed();
    let own = keys.clone();
    let waiter = keys.lane(1).submit(move || {
        fates([2, 2, 1].map(|key| own.lane(key).submit(|| ()).unwrap()).into_iter().rev())
    });
    assert_eq!(waiter.unwrap().join().unwrap(), ["deadlock", "ran", "ran"]);
}

#[test]
fn a_worker_that_waits_for_a_key_runs_no_other_keys_task() {
    let (pool, starts) = watched(workers(2));
    let keys = pool.lane(9).keyed();
    let last = starts.give(&keys.lane('a'), 0..2).remove(1);
    let waiter = pool.submit(|| last.join().unwrap()).unwrap();
    keys.lane('b').execute(take(3600)).unwrap();
    waiter.join().unwrap();
    assert_eq!(pool.elapsed(), secs(2));
}

#[test]
fn a_key_need_not_be_sync_or_clone() {
    #[derive(Hash, PartialEq, Eq)]
    struct Key(std::marker::PhantomData<Cell<u8>>);
    fn is_shareable(_: &(impl Send + Sync + Clone)) {}
    let pool = pool(workers(1));
    let keys = pool.keyed();
    is_shareable(&keys);
    assert_eq!(fates(keys.lane(Key(Default::default())).submit(|| ())), ["ran"]);
}

#[test]
#[should_panic = "lanes nest at most 16 deep"]
fn keys_count_towards_the_depth_of_lanes() {
    let pool = pool(workers(1));
    let _ = (0..16).fold(pool.handle(), |outer, _| outer.lane(1)).keyed().lane(0);
}
