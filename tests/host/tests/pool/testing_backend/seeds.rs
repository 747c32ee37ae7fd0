//! The testing backend's random order of threads.

use std::collections::BTreeSet;

use crate::support::pairs::*;

/// The order in which three threads get through two calls of the pool each.
fn order(seed: u64) -> Vec<char> {
    let (pool, log) = (seeded(seed, workers(2)), Log::new());
    let calls = |name| {
        let (own, log) = (pool.handle(), log.clone());
        move || {
            for _ in 0..2 {
                own.stats();
                log.note(name);
            }
        }
    };
    pool.execute(calls('a')).unwrap();
    pool.execute(calls('b')).unwrap();
    calls('t')();
    pool.wait_idle();
    log.take()
}

#[test]
fn one_seed_gives_one_order() {
    for seed in 0..30 {
        assert_eq!(order(seed), order(seed), "seed {seed}");
    }
}

#[test]
fn seeds_interleave_the_calls_of_tasks_and_of_the_test() {
    let orders = BTreeSet::from_iter((0..200).map(order));
    assert!(orders.len() >= 10, "only {} orders", orders.len());
    for name in ['a', 'b', 't'] {
        assert!(orders.iter().any(|order| order[0] == name && order[1] != name), "{name}");
    }
}

#[test]
fn no_time_passes_while_the_test_only_makes_calls() {
    for seed in 0..30 {
        let pool = seeded(seed, workers(2));
        for _ in 0..10 {
            pool.submit(|| nap(SECOND)).unwrap();
        }
        assert_eq!(pool.elapsed(), ZERO, "seed {seed}");
        pool.wait_idle();
        assert_eq!(pool.elapsed(), secs(5), "seed {seed}");
    }
}
