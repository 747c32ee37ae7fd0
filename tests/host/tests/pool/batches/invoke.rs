//! `invoke_all` and `invoke_any` against their time limits.

use std::time::Duration;

use ebbpool::{Context, InvokeError, JoinError, Policy, RejectReason};
use ebbpool_host_tests::shared::panic_quietly;

use crate::support::clock::*;

/// Tasks that take these many seconds, give that number, and note an interrupt.
fn racers<const N: usize>(
    log: &Log,
    lengths: [u64; N],
) -> [impl FnOnce(&mut Context<'_>) -> u64 + use<N>; N] {
    lengths.map(|length| {
        let log = log.clone();
        move |context: &mut Context<'_>| {
            if context.sleep(secs(length)).is_err() {
                log.note("interrupted");
            }
            length
        }
    })
}

/// The values, with `None` for a task that was cancelled.
fn values(results: Vec<Result<u64, JoinError>>) -> Vec<Option<u64>> {
    let value = |result: Result<_, JoinError>| result.map_err(|e| assert!(e.is_cancelled())).ok();
    results.into_iter().map(value).collect()
}

#[test]
fn invoke_all_returns_with_the_slowest_task() {
    for limit in [secs(5), HOUR, Duration::MAX] {
        let pool = pool(workers(3));
        let results = pool.invoke_all_timeout(racers(&Log::new(&pool), [5, 1, 3]), limit).unwrap();
        assert_eq!((values(results), pool.elapsed()), (vec![Some(5), Some(1), Some(3)], secs(5)));
    }
}

#[test]
fn at_its_limit_invoke_all_keeps_the_finished_and_cancels_the_rest() {
    let pool = pool(workers(2));
    let log = Log::new(&pool);
    let results = pool.invoke_all_timeout(racers(&log, [3, 9, 1, 9, 1]), secs(6)).unwrap();
    assert_eq!(values(results), [Some(3), None, Some(1), None, None]);
    pool.wait_idle();
    assert_eq!(log.times(), [secs(6); 2]);
    assert_eq!((pool.elapsed(), pool.stats().completed), (secs(6), 4));
}

#[test]
fn invoke_all_does_not_wait_for_a_task_that_ignores_its_interrupt() {
    let pool = pool(ONE);
    let handle = pool.handle();
    let deaf = move |_: &mut Context<'_>| spend(&handle, HOUR);
    let results = pool.invoke_all_timeout([deaf], secs(2)).unwrap();
    assert!(results[0].as_ref().unwrap_err().is_cancelled());
    assert_eq!((pool.elapsed(), pool.stats().active), (secs(2), 1));
}

#[test]
fn a_limit_of_zero_runs_nothing() {
    let pool = pool(workers(2));
    let log = Log::new(&pool);
    assert_eq!(values(pool.invoke_all_timeout(racers(&log, [0, 0]), ZERO).unwrap()), [None; 2]);
    let error = pool.invoke_any_timeout(racers(&log, [0, 0]), ZERO).unwrap_err();
    assert!(matches!(error, InvokeError::TimedOut));
    assert_eq!((pool.stats().largest, pool.elapsed()), (0, ZERO));
}

#[test]
fn the_limit_covers_the_wait_for_room() {
    let pool = pool(ONE.policy(Policy::Block));
    let log = Log::new(&pool);
    let results = pool.invoke_all_timeout(racers(&log, [2, 9, 9, 9, 9]), secs(5)).unwrap();
    assert_eq!((values(results), pool.elapsed()), (vec![Some(2), None, None, None, None], secs(5)));
    pool.wait_idle();
    let error = pool.invoke_any_timeout(racers(&log, [9, 9, 9]), secs(3)).unwrap_err();
    assert!(matches!(error, InvokeError::TimedOut));
    assert_eq!(pool.elapsed(), secs(8));
}

#[test]
fn a_batch_waits_for_room_until_its_own_limit_and_not_the_policy_s() {
    let pool = pool(ONE.policy(Policy::BlockFor(secs(2))));
    let log = Log::new(&pool);
    let results = pool.invoke_all_timeout(racers(&log, [9, 9, 9]), secs(5)).unwrap();
    assert!(results.iter().all(|result| result.as_ref().is_err_and(JoinError::is_cancelled)));
    pool.wait_idle();
    assert_eq!((results.len(), log.times(), pool.stats().completed), (3, vec![secs(5)], 1));
}

#[test]
fn a_shutdown_at_the_limit_is_still_a_refusal() {
    let pool = pool(ONE.policy(Policy::Block));
    let handle = pool.handle();
    let close = move |context: &mut Context<'_>| {
        nap(secs(5))(context);
        handle.shutdown();
        nap(secs(5))(context);
    };
    let refused = pool.invoke_all_timeout(vec![close; 3], secs(5)).unwrap_err();
    assert_eq!((refused.reason(), pool.elapsed()), (RejectReason::ShutDown, secs(5)));
}

#[test]
fn invoke_any_returns_with_the_fastest_task_and_interrupts_the_rest() {
    for limit in [secs(2), HOUR, Duration::MAX] {
        let pool = pool(workers(3));
        let log = Log::new(&pool);
        assert_eq!(pool.invoke_any_timeout(racers(&log, [7, 2, 5]), limit).unwrap(), 2);
        pool.wait_idle();
        assert_eq!((log.times(), pool.elapsed()), (vec![secs(2); 2], secs(2)));
    }
}

#[test]
fn at_its_limit_invoke_any_times_out_and_cancels_everything() {
    let pool = pool(workers(2));
    let log = Log::new(&pool);
    let error = pool.invoke_any_timeout(racers(&log, [7, 8, 1]), secs(4)).unwrap_err();
    assert_eq!(error.to_string(), "no task succeeded within the time limit");
    pool.wait_idle();
    assert_eq!((log.times(), pool.stats().completed), (vec![secs(4); 2], 2));
}

#[test]
fn a_failure_neither_ends_invoke_any_nor_restarts_its_limit() {
    let pool = pool(workers(2));
    let fail_after = |length| {
        move |context: &mut Context<'_>| -> u8 {
            nap(secs(length))(context);
            panic_quietly()
        }
    };
    let error = pool.invoke_any_timeout([3, 6].map(fail_after), secs(5)).unwrap_err();
    assert!(matches!(error, InvokeError::TimedOut));
    assert_eq!(pool.elapsed(), secs(5));
    let error = pool.invoke_any_timeout([3, 4].map(fail_after), HOUR).unwrap_err();
    assert!(matches!(error, InvokeError::AllFailed(last) if last.is_panic()));
    assert_eq!(pool.elapsed(), secs(9));
}

#[test]
fn a_winner_ends_invoke_any_though_other_tasks_wait_for_room() {
    let pool = pool(ONE.policy(Policy::Block));
    assert_eq!(pool.invoke_any_timeout(racers(&Log::new(&pool), [2, 9, 9, 9]), HOUR).unwrap(), 2);
    assert_eq!(pool.elapsed(), secs(2));
}

#[test]
fn a_winner_ends_invoke_any_before_the_remaining_tasks_are_made() {
    let pool = pool(ONE);
    // The first has won by the time that the second is made.
    let mut tasks = (1..).inspect(|_| pool.settle()).map(|n| move || n);
    assert_eq!(pool.invoke_any(&mut tasks).unwrap(), 1);
    assert_eq!(tasks.next().unwrap()(), 3);
}
