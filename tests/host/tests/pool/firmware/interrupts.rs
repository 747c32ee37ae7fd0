//! Submitting from an interrupt.

use ebbpool::{
    Admission, Config, Policy, Queue, RejectReason,
    testing::{OnDemand, Resident, Spawner, TestPool, capacities},
};
use ebbpool_host_tests::Fates;

use crate::support::clock::*;

type Chip = capacities!(
    workers: 3, queue: 2, closure_bytes: 32, stack_bytes: 0, results: 2, timers: 1, priorities: true
);

fn chip<K: Spawner>(config: Config) -> TestPool<Chip, K> {
    builder().build(config).unwrap()
}

fn fire<K: Spawner>(pool: &TestPool<Chip, K>, fates: &Fates) -> Result<Admission, RejectReason> {
    pool.interrupt(|isr| isr.try_execute(fates.task())).map_err(|refused| refused.reason())
}

#[test]
fn an_interrupt_starts_the_core_then_queues_then_grows_and_then_is_refused() {
    let pool = chip::<Resident>(Config::new().core_size(1).max_size(3).queue(Queue::Bounded(2)));
    let fates = Fates::default();
    for expected in [(1, 0), (1, 1), (1, 2), (2, 2), (3, 2)] {
        assert_eq!(fire(&pool, &fates), Ok(Admission::Accepted));
        assert_eq!((pool.stats().size, pool.stats().queued), expected);
    }
    assert_eq!(fire(&pool, &fates), Err(RejectReason::Saturated));
    assert_eq!(fates.ran(), 0);
    pool.settle();
    assert_eq!((fates.ran(), pool.stats().rejected), (5, 1));
    assert_ebbs(&pool, MINUTE, (3, 1));
}

#[test]
fn an_interrupt_applies_no_policy_drops_nothing_and_gets_its_closure_back() {
    use Policy::{Abort, Block, BlockFor, CallerRuns, Custom, Discard, DiscardOldest};
    for policy in [Abort, CallerRuns, Discard, DiscardOldest, Block, BlockFor(HOUR), Custom] {
        let takes_all = builder::<Chip, Resident>().rejection_handler(|full| drop(full.take()));
        let pool = takes_all.build(ONE.policy(policy)).unwrap();
        let fates = Fates::default();
        assert_eq!([fire(&pool, &fates), fire(&pool, &fates)], [Ok(Admission::Accepted); 2]);
        let refused = pool.interrupt(|isr| isr.try_execute(fates.task())).unwrap_err();
        assert_eq!(refused.reason(), RejectReason::Saturated);
        assert_eq!((fates.ran(), fates.dropped(), pool.elapsed()), (0, 0, ZERO));
        refused.into_task()();
        pool.settle();
        assert_eq!((fates.ran(), pool.stats().completed, pool.stats().rejected), (3, 2, 1));
    }
}

#[test]
fn an_interrupt_s_value_reaches_its_task_or_comes_back() {
    let pool = chip::<Resident>(elastic(1, 1));
    let (sender, received) = std::sync::mpsc::channel();
    let [taken, refused] = [[1_u8; 4], [2; 4]].map(|sample| {
        let sender = sender.clone();
        pool.interrupt(|isr| isr.try_execute_on(sample, move |value| sender.send(value).unwrap()))
    });
    assert_eq!((taken.unwrap(), refused.unwrap_err().into_value()), (Admission::Accepted, [2; 4]));
    pool.settle();
    assert_eq!(received.try_iter().collect::<Vec<_>>(), [[1; 4]]);
}

#[test]
fn an_interrupt_revives_a_pool_that_has_ebbed_to_nothing() {
    let pool = chip::<Resident>(elastic(0, 1));
    let fates = Fates::default();
    for round in 1..=3 {
        assert_eq!(fire(&pool, &fates), Ok(Admission::Accepted));
        assert_ebbs(&pool, MINUTE, (1, 0));
        assert_eq!(fates.ran(), round);
    }
}

#[test]
fn an_interrupt_never_spawns_a_thread_but_uses_the_workers_that_live() {
    let pool = chip::<OnDemand>(Config::new());
    let fates = Fates::default();
    assert_eq!(fire(&pool, &fates), Err(RejectReason::SpawnFailed));
    load(&pool, 1, ZERO);
    assert_eq!([(); 3].map(|()| fire(&pool, &fates)), [Ok(Admission::Accepted); 3]);
    assert_eq!(fire(&pool, &fates), Err(RejectReason::SpawnFailed));
    assert_eq!(pool.stats().largest, 1);
    pool.settle();
    assert_eq!(fates.ran(), 3);
}

#[test]
fn an_interrupt_is_refused_before_the_start_and_after_the_shutdown() {
    let pool = builder::<Chip, Resident>().unstarted();
    let fates = Fates::default();
    assert_eq!(fire(&pool, &fates), Err(RejectReason::NotStarted));
    pool.start(ONE).unwrap();
    assert_eq!(fire(&pool, &fates), Ok(Admission::Accepted));
    pool.shutdown();
    assert_eq!(fire(&pool, &fates), Err(RejectReason::ShutDown));
    assert!(pool.await_termination(HOUR));
    assert_eq!(fates.ran(), 1);
}

#[test]
fn an_interrupt_handle_keeps_its_priority() {
    let pool = pool(ONE.queue(Queue::Priority(2)));
    let log = Log::new(&pool);
    load(&pool, 1, secs(1));
    pool.execute(log.task("usual")).unwrap();
    let urgent = pool.with_priority(1).isr().clone();
    pool.interrupt(|_| urgent.try_execute(log.task("urgent"))).unwrap();
    pool.wait_idle();
    assert_eq!(log.names(), ["urgent", "usual"]);
}

#[test]
fn a_timer_is_on_time_though_an_interrupt_takes_its_watcher() {
    fn check<K: Spawner>() {
        let pool = chip::<K>(elastic(0, 2));
        let timer = pool.schedule(secs(5), || ()).unwrap();
        pool.settle();
        let handle = pool.handle();
        pool.interrupt(|isr| isr.try_execute(move || spend(&handle, HOUR))).unwrap();
        timer.join().unwrap();
        assert_eq!(pool.elapsed(), secs(5));
    }
    check::<Resident>();
    check::<OnDemand>();
}
