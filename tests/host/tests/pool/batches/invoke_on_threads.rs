//! `invoke_all` and `invoke_any`.

use std::time::Duration;

use ebbpool::{
    Interrupted, InvokeError, Policy, PoolHandle, Queue, RejectReason, Rejected, ThreadPool,
};
use ebbpool_host_tests::{Fates, Gate, PATIENCE, eventually, occupy};

use crate::support::threads::*;

/// Tasks that give their number, or panic if it is negative.
fn numbers<const N: usize>(numbers: [i32; N]) -> [impl FnOnce() -> i32; N] {
    numbers.map(|n| move || if n < 0 { fail(["a", "b"][n.unsigned_abs() as usize - 1]) } else { n })
}

#[test]
fn invoke_all_gives_every_result_in_input_order_past_a_panic() {
    let pool = ThreadPool::fixed(3);
    let expected = [Ok(1), Err("a".into()), Ok(3)];
    let untimed = pool.invoke_all(numbers([1, -1, 3])).unwrap();
    assert_eq!(Vec::from_iter(untimed.into_iter().map(told)), expected);
    for limit in [HOUR, Duration::MAX] {
        let timed = pool.invoke_all_timeout(numbers([1, -1, 3]).map(with_context), limit).unwrap();
        assert_eq!(Vec::from_iter(timed.into_iter().map(told)), expected);
    }
    assert_eq!((load(&pool), counts(&pool)), ((3, 0, 0), (9, 0, 3)));
}

#[test]
fn invoke_all_waits_for_the_slowest() {
    let (pool, gate) = (ThreadPool::fixed(2), Gate::default());
    let tasks = [open_gate().task(), gate.task()];
    let caller = blocked_on(&pool, |pool| pool.invoke_all(tasks).unwrap().iter().flatten().count());
    gate.open();
    assert_eq!(caller.finish(), 2);
}

#[test]
fn no_tasks_give_an_empty_list_or_an_error() {
    let pool = ThreadPool::single();
    assert!(pool.invoke_all(numbers([])).unwrap().is_empty());
    assert!(matches!(pool.invoke_any(numbers([])), Err(InvokeError::NoTasks)));
}

#[test]
fn a_limit_of_zero_runs_nothing() {
    let (pool, fates) = (ThreadPool::single(), Fates::default());
    let tasks = || [(); 2].map(|()| with_context(fates.task()));
    let all = pool.invoke_all_timeout(tasks(), Duration::ZERO).unwrap();
    assert_eq!(Vec::from_iter(all.into_iter().map(failure)), ["cancelled"; 2]);
    assert!(matches!(pool.invoke_any_timeout(tasks(), Duration::ZERO), Err(InvokeError::TimedOut)));
    assert_eq!((fates.dropped(), pool.stats().largest), (4, 0));
}

#[test]
fn at_its_limit_invoke_all_cancels_the_unfinished() {
    let (pool, fates) = (ThreadPool::single(), Fates::default());
    let _busy = occupy(&pool, 1);
    let results = pool.invoke_all_timeout([(); 2].map(|()| with_context(fates.task())), MOMENT);
    assert_eq!(Vec::from_iter(results.unwrap().into_iter().map(failure)), ["cancelled"; 2]);
    assert_eq!((fates.dropped(), pool.stats().queued), (2, 0));
}

#[test]
fn the_limit_also_ends_a_wait_for_room() {
    let pool = tiny(Policy::Block);
    let _full = saturate(&pool);
    let tasks = || numbers([1]).map(with_context);
    assert_eq!(failure(pool.invoke_all_timeout(tasks(), MOMENT).unwrap().remove(0)), "cancelled");
    assert!(matches!(pool.invoke_any_timeout(tasks(), MOMENT), Err(InvokeError::TimedOut)));
}

#[test]
fn invoke_any_skips_panics_and_gives_the_last_if_all_fail() {
    let pool = ThreadPool::single();
    assert_eq!(pool.invoke_any(numbers([-1, 2, -2])).unwrap(), 2);
    let Err(InvokeError::AllFailed(last)) = pool.invoke_any(numbers([-1, -2])) else {
        panic!("a task succeeded");
    };
    assert_eq!(failure::<()>(Err(last)), "b");
}

#[test]
fn the_winner_of_invoke_any_interrupts_the_losers() {
    let (pool, started, log) = (ThreadPool::fixed(2), open_gate(), Log::new());
    let (sleep, ended) = (sleeper(&started), log.clone());
    let loser: Task<_> = Box::new(move |context| (ended.push(sleep(context)), "loser").1);
    let winner = with_context(move || (started.await_arrivals(1), "winner").1);
    assert_eq!(pool.invoke_any_timeout([loser, winner], PATIENCE).unwrap(), "winner");
    pool.wait_idle();
    assert_eq!(log.take(), [Err(Interrupted)]);
}

#[test]
fn invoke_any_cancels_its_tasks_when_it_times_out() {
    let (pool, fates) = (ThreadPool::single(), Fates::default());
    let _busy = occupy(&pool, 1);
    let tasks = [(); 2].map(|()| with_context(fates.task()));
    assert!(matches!(pool.invoke_any_timeout(tasks, MOMENT), Err(InvokeError::TimedOut)));
    assert_eq!((fates.dropped(), pool.stats().queued), (2, 0));
}

#[test]
fn a_refusal_cancels_the_tasks_before_it_and_gives_that_one_back() {
    type Call = fn(&PoolHandle, &mut dyn Iterator<Item = Number>) -> Rejected<Number>;
    type Number = Box<dyn FnOnce() -> i32 + Send>;
    let calls: [Call; 2] = [
        |pool, tasks| pool.invoke_all(tasks).unwrap_err(),
        |pool, tasks| match pool.invoke_any(tasks) {
            Err(InvokeError::Rejected(refused)) => refused,
            other => panic!("nothing was refused: {other:?}"),
        },
    ];
    for call in calls {
        let pool = pool(1, 1, Queue::Bounded(2));
        let _busy = occupy(&pool, 1);
        let mut tasks = (1..5).map(|n| {
            if n == 3 {
                pool.shutdown();
            }
            Box::new(move || n) as Number
        });
        let refused = call(&pool, &mut tasks);
        assert_eq!((refused.reason(), refused.into_task()()), (RejectReason::ShutDown, 3));
        assert_eq!((pool.stats().queued, pool.stats().cancelled), (0, 2));
    }
}

#[test]
fn both_calls_wait_for_room_whatever_the_policy() {
    for pool in under_every_policy() {
        let (busy, queued) = saturate(&pool);
        let all = blocked_on(&pool, |pool| pool.invoke_all(numbers([1, 2, 3, 4])).unwrap());
        let any = blocked_on(&pool, |pool| pool.invoke_any(numbers([-1, -1, -1, 5])).unwrap());
        drop(busy);
        assert_eq!(Vec::from_iter(all.finish().into_iter().map(told)), [1, 2, 3, 4].map(Ok));
        assert_eq!((any.finish(), told(queued.join()), pool.stats().rejected), (5, Ok(()), 0));
    }
}

#[test]
fn tasks_that_shutdown_now_drops_do_not_hang_either_call() {
    let pool = ThreadPool::single();
    let _busy = occupy(&pool, 1);
    let all = blocked_on(&pool, |pool| failure(pool.invoke_all(numbers([1])).unwrap().remove(0)));
    let any = blocked_on(&pool, |pool| pool.invoke_any(numbers([1])).unwrap_err().to_string());
    eventually(|| pool.stats().queued == 2);
    pool.shutdown_now();
    assert_eq!(all.finish(), "cancelled");
    assert_eq!(any.finish(), "every task failed; last, the task was cancelled");
}

#[test]
fn the_only_worker_can_invoke_on_its_own_pool() {
    on_worker(&ThreadPool::single(), |pool| {
        let all = pool.invoke_all(numbers([1, 2])).unwrap();
        assert_eq!(Vec::from_iter(all.into_iter().flatten()), [1, 2]);
        assert_eq!(pool.invoke_any(numbers([-1, 2, 3])).unwrap(), 2);
        assert_eq!(pool.stats().queued, 0);
    });
}
