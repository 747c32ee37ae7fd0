//! What becomes of a task that finds the pool full. Waiting for room is in the files on blocking.

use ebbpool::{Admission, Cancel, Context, Overflow, Policy, Queue, RejectReason, ThreadPool};
use ebbpool_host_tests::{Fates, occupy};

use crate::support::threads::*;

fn handled_by(handler: impl Fn(Overflow<'_>) + Send + Sync + 'static) -> ThreadPool {
    sized(1, 1, Queue::Bounded(1)).rejection_handler(handler).build().unwrap()
}

#[test]
fn abort_gives_the_closure_back_unrun_and_leaves_the_queue() {
    let (pool, fates) = (tiny(Policy::Abort), Fates::default());
    let _full = saturate(&pool);
    let refused = pool.execute(fates.task()).unwrap_err();
    assert_eq!((refused.reason(), fates.ran(), fates.dropped()), (RejectReason::Saturated, 0, 0));
    refused.into_task()();
    assert_eq!((fates.ran(), load(&pool), counts(&pool)), (1, (1, 1, 1), (0, 1, 0)));
}

#[test]
fn caller_runs_uses_the_caller_s_thread_and_no_hooks_or_counters() {
    let (hooks, threads) = (Log::new(), Log::new());
    let builder = sized(1, 1, Queue::Bounded(1)).policy(Policy::CallerRuns);
    let pool = builder.before_task(hooks.task(())).build().unwrap();
    let _full = saturate(&pool);
    let log = threads.clone();
    assert_eq!(pool.execute(move || log.push(here())).unwrap(), Admission::RanOnCaller);
    assert_eq!(threads.take(), [here()]);
    let handle = pool.submit(here).unwrap();
    assert!(handle.is_finished());
    assert_eq!(handle.join().unwrap(), here());
    assert_eq!((hooks.len(), counts(&pool)), (1, (0, 0, 0)));
}

#[test]
fn a_panic_on_the_caller_reaches_the_caller_or_the_handle() {
    let pool = tiny(Policy::CallerRuns);
    let _full = saturate(&pool);
    assert_eq!(panic_of(|| pool.execute(|| fail("executed"))), "executed");
    assert_eq!(failure(pool.submit(|| fail::<()>("submitted")).unwrap().join()), "submitted");
    assert_eq!(counts(&pool), (0, 0, 0));
}

#[test]
fn a_stop_interrupts_a_task_on_its_caller() {
    let pool = tiny(Policy::CallerRuns);
    let (_full, own) = (saturate(&pool), pool.handle());
    let stop = move |context: &mut Context<'_>| {
        own.shutdown_now();
        context.is_interrupted()
    };
    assert!(pool.submit_with(stop).unwrap().join().unwrap());
}

#[test]
fn discard_drops_the_new_task_and_resolves_its_handle() {
    let (pool, fates) = (tiny(Policy::Discard), Fates::default());
    let (busy, queued) = saturate(&pool);
    assert_eq!(pool.execute(fates.task()).unwrap(), Admission::Discarded);
    assert_eq!(failure(pool.submit(fates.task()).unwrap().join()), "discarded");
    assert_eq!((fates.ran(), fates.dropped(), counts(&pool)), (0, 2, (0, 2, 0)));
    drop(busy);
    queued.join().unwrap();
}

#[test]
fn discard_oldest_drops_the_head_and_queues_the_new_task_last() {
    let pool = sized(1, 1, Queue::Bounded(3)).policy(Policy::DiscardOldest).build().unwrap();
    let (busy, fates, log) = (occupy(&pool, 1), Fates::default(), Log::new());
    let head = pool.submit(fates.task()).unwrap();
    pool.execute(fates.task()).unwrap();
    pool.execute(log.task(1)).unwrap();
    assert_eq!(pool.execute(log.task(2)).unwrap(), Admission::DisplacedOldest);
    assert_eq!((failure(head.join()), fates.dropped()), ("discarded".into(), 1));
    pool.submit(log.task(3)).unwrap();
    assert_eq!((fates.dropped(), load(&pool)), (2, (1, 1, 3)));
    drop(busy);
    pool.wait_idle();
    assert_eq!((log.take(), counts(&pool)), (vec![1, 2, 3], (4, 2, 0)));
}

#[test]
fn a_queue_over_a_lowered_capacity_loses_one_task_for_each_new_one() {
    let pool = sized(1, 1, Queue::Bounded(3)).policy(Policy::DiscardOldest).build().unwrap();
    let (_busy, fates) = (occupy(&pool, 1), Fates::default());
    for _ in 0..3 {
        pool.execute(fates.task()).unwrap();
    }
    pool.set_queue_capacity(1).unwrap();
    assert_eq!(pool.execute(fates.task()).unwrap(), Admission::DisplacedOldest);
    assert_eq!((fates.dropped(), pool.stats().queued), (1, 3));
}

#[test]
fn the_handler_is_called_once_on_the_caller_and_may_call_the_pool() {
    let calls = Log::new();
    let log = calls.clone();
    let pool = handled_by(move |full| log.push((here(), load(full.pool()))));
    let _full = saturate(&pool);
    assert_eq!(calls.len(), 0);
    let refused = pool.submit(|| 7).unwrap_err();
    assert_eq!((refused.reason(), refused.into_task()()), (RejectReason::Saturated, 7));
    assert_eq!((calls.take(), counts(&pool)), (vec![(here(), (1, 1, 1))], (0, 1, 0)));
}

#[test]
fn a_task_that_the_handler_takes_is_the_handler_s_to_run_or_drop() {
    let (taken, fates) = (Log::new(), Fates::default());
    let log = taken.clone();
    let pool = handled_by(move |full| log.push(full.take()));
    let _full = saturate(&pool);
    assert_eq!(pool.execute(fates.task()).unwrap(), Admission::TakenByHandler);
    let [run, dropped, cancelled] = [(); 3].map(|()| pool.submit(fates.task()).unwrap());
    assert!(!run.is_finished());
    assert_eq!(cancelled.cancel(), Cancel::Removed);
    let mut jobs = taken.take();
    drop(jobs.remove(2));
    jobs.into_iter().for_each(ebbpool::Job::run);
    run.join().unwrap();
    assert_eq!([failure(dropped.join()), failure(cancelled.join())], ["cancelled"; 2]);
    assert_eq!((fates.ran(), fates.dropped(), counts(&pool)), (2, 2, (0, 0, 0)));
}

#[test]
fn a_handler_s_panic_is_counted_and_leaves_the_task_refused() {
    let pool = handled_by(|_| fail("handler"));
    let _full = saturate(&pool);
    assert_eq!(pool.submit(|| 7).unwrap_err().into_task()(), 7);
    assert_eq!(counts(&pool), (0, 1, 1));
}

#[test]
fn the_handler_can_be_set_aside_and_brought_back() {
    let pool = handled_by(|full| full.take().run());
    let _full = saturate(&pool);
    pool.set_policy(Policy::Discard).unwrap();
    assert_eq!(pool.execute(|| ()).unwrap(), Admission::Discarded);
    pool.set_policy(Policy::Custom).unwrap();
    assert_eq!(pool.execute(|| ()).unwrap(), Admission::TakenByHandler);
}

#[test]
fn the_try_methods_ignore_every_policy() {
    for pool in under_every_policy() {
        let (_busy, queued) = saturate(&pool);
        assert_eq!(refusal(pool.try_execute(|| ())), RejectReason::Saturated);
        assert_eq!(refusal(pool.try_submit(|| ())), RejectReason::Saturated);
        assert_eq!(refusal(pool.try_execute_on(1, drop)), RejectReason::Saturated);
        assert_eq!((queued.is_finished(), counts(&pool)), (false, (0, 3, 0)));
    }
}

#[test]
fn after_either_shutdown_every_policy_gives_the_closure_back() {
    for stops in [false, true] {
        for pool in under_every_policy() {
            let _full = saturate(&pool);
            if stops {
                drop(pool.shutdown_now())
            } else {
                pool.shutdown()
            }
            let reasons = [
                refusal(pool.execute(|| ())),
                refusal(pool.execute_with(|_| ())),
                refusal(pool.try_execute(|| ())),
                refusal(pool.submit(|| ())),
                refusal(pool.submit_with(|_| ())),
                refusal(pool.try_submit(|| ())),
                refusal(pool.schedule(HOUR, || ())),
            ];
            assert_eq!((reasons, counts(&pool)), ([RejectReason::ShutDown; 7], (0, 7, 0)));
        }
    }
}
