//! Keys that let several tasks run at once.

use crate::support::pairs::*;

#[test]
fn each_key_has_the_limit_to_itself() {
    let pool = pool(workers(8));
    let hosts = pool.keyed::<&str>().with_limit(2);
    let gauges = ["ebb", "flow"].map(|host| {
        let gauge = Gauge::default();
        for _ in 0..6 {
            hosts.lane(host).execute(gauge.task(SECOND)).unwrap();
        }
        gauge
    });
    pool.wait_idle();
    assert_eq!((gauges.map(|gauge| gauge.peak()), pool.elapsed()), ([2, 2], secs(3)));
}

#[test]
fn a_key_s_tasks_start_in_order_and_clones_share_the_limit() {
    let (pool, log) = (pool(workers(8)), Log::new());
    let hosts = pool.keyed::<u8>().with_limit(3);
    for number in 0..12 {
        let note = log.task(number);
        let task = move || {
            note();
            nap(SECOND)
        };
        hosts.clone().lane(1).submit(task).unwrap();
    }
    pool.wait_idle();
    assert_eq!((log.take(), pool.elapsed()), (Vec::from_iter(0..12), secs(4)));
}

#[test]
fn keys_stay_within_the_lane_that_they_were_made_from() {
    let (pool, gauge) = (pool(workers(8)), Gauge::default());
    let hosts = pool.lane(3).keyed::<u8>().with_limit(2);
    for number in 0..12 {
        hosts.lane(number % 3).execute(gauge.task(SECOND)).unwrap();
    }
    pool.wait_idle();
    assert_eq!((gauge.peak(), pool.elapsed()), (3, secs(4)));
}

#[test]
fn a_task_may_join_another_of_its_key_if_the_limit_allows_two() {
    let pool = pool(workers(1));
    let key = pool.keyed::<u8>().with_limit(2).lane(1);
    let own = key.clone();
    let joiner = key.submit(move || own.submit(|| 7).unwrap().join().unwrap()).unwrap();
    assert_eq!(joiner.join().unwrap(), 7);
}

#[test]
fn two_sets_of_keys_do_not_share_a_key() {
    let (pool, gauge) = (pool(workers(2)), Gauge::default());
    for keys in [pool.keyed::<u8>(), pool.keyed::<u8>()] {
        keys.lane(1).execute(gauge.task(SECOND)).unwrap();
    }
    pool.wait_idle();
    assert_eq!(gauge.peak(), 2);
}

#[test]
#[should_panic = "limit"]
fn a_limit_of_zero_is_refused() {
    drop(pool(workers(1)).keyed::<u8>().with_limit(0));
}
