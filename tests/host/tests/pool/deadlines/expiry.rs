//! Deadlines, and `current`.

use std::{
    ops::ControlFlow,
    pin::pin,
    sync::mpsc,
    task::{self, Poll, Waker},
};

use ebbpool::{Admission, Interrupted, Job, Policy, Queue, current};

use crate::support::{clock::*, service::*};

fn poll<F: Future>(future: std::pin::Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut task::Context::from_waker(Waker::noop()))
}

#[test]
fn the_span_is_counted_from_each_submission() {
    let (pool, starts) = watched(workers(1));
    let hurried = pool.with_deadline(secs(3));
    load(&pool, 1, secs(4));
    let mut handles = starts.give(&hurried, [0]);
    hurried.execute(starts.task(1, 1)).unwrap();
    pool.advance(secs(1));
    handles.extend(starts.give(&hurried, [2]));
    pool.advance(NANO);
    handles.extend(starts.give(&hurried, [3]));
    pool.wait_idle();
    assert_eq!(fates(handles), ["expired", "expired", "ran"]);
    assert_eq!(starts.take(), [(3, 4)]);
    assert_eq!((books(&pool), pool.stats().rejected), ([2, 0, 3], 0));
}

#[test]
fn a_running_task_is_interrupted_at_its_deadline_and_keeps_its_value() {
    let pool = pool(workers(1));
    let task = || (current::is_interrupted(), current::sleep(HOUR), current::is_interrupted());
    let handle = pool.with_deadline(MINUTE).submit(task).unwrap();
    assert_eq!(handle.join().unwrap(), (false, Err(Interrupted), true));
    assert_eq!((pool.elapsed(), books(&pool)), (MINUTE, [1, 0, 0]));
    assert!(!pool.submit(current::is_interrupted).unwrap().join().unwrap());
}

#[test]
fn the_last_deadline_given_is_the_one_that_counts() {
    let pool = pool(workers(1));
    let patient = pool.with_deadline(ZERO).with_deadline(std::time::Duration::MAX);
    assert_eq!(patient.submit(|| current::sleep(HOUR)).unwrap().join().unwrap(), Ok(()));
}

#[test]
fn a_join_ends_at_the_deadline_though_no_worker_is_free() {
    let pool = pool(workers(1));
    load(&pool, 1, HOUR);
    let hurried = pool.with_deadline(secs(1));
    assert_eq!(fates(hurried.submit(|| ())), ["expired"]);
    assert_eq!(hurried.scope(|scope| fate(scope.spawn(|| ()).join())), "expired");
    assert_eq!(hurried.map(0..2, drop).map(fate).collect::<Vec<_>>(), ["expired"; 2]);
    assert_eq!(fate(hurried.invoke_all([|| ()]).unwrap().remove(0)), "expired");
    assert_eq!((pool.elapsed(), books(&pool), pool.stats().queued), (secs(4), [0, 0, 5], 0));
}

#[test]
fn a_timed_wait_also_ends_at_the_deadline() {
    let pool = pool(workers(1));
    load(&pool, 1, HOUR);
    let handle = pool.with_deadline(secs(2)).submit(|| ()).unwrap();
    assert!(!handle.wait_timeout(secs(1)) && handle.wait_timeout(MINUTE));
    assert_eq!((pool.elapsed(), fates([handle])), (secs(2), vec!["expired"]));
}

#[test]
fn a_submitter_waits_for_room_only_until_the_deadline() {
    let pool = pool(bounded(1, 1, Policy::Block));
    load(&pool, 2, HOUR);
    let hurried = pool.with_deadline(secs(1));
    assert_eq!(hurried.execute(|| ()).unwrap(), Admission::Discarded);
    assert_eq!(fates(hurried.submit(|| ())), ["expired"]);
    assert_eq!((pool.elapsed(), books(&pool)), (secs(2), [0, 0, 2]));
}

#[test]
fn the_deadline_of_run_includes_its_wait_for_room() {
    let pool = pool(bounded(1, 1, Policy::Abort));
    load(&pool, 2, MINUTE);
    let mut run = pin!(pool.with_deadline(secs(1)).run(|| ()));
    assert!(poll(run.as_mut()).is_pending());
    pool.advance(secs(1));
    assert!(matches!(poll(run), Poll::Ready(Err(error)) if error.is_expired()));
}

#[test]
fn tasks_behind_a_stuck_one_in_a_lane_expire_on_time_and_free_their_room() {
    for config in [workers(2), workers(2).core_size(0).keep_alive(NANO)] {
        let (pool, starts) = watched(config);
        let key = pool.lane(1).keyed().lane("stuck");
        key.execute(take(3600)).unwrap();
        let mut run = pin!(key.with_deadline(secs(5)).run(starts.task(0, 0)));
        assert!(poll(run.as_mut()).is_pending());
        key.execute(starts.task(1, 0)).unwrap();
        key.with_deadline(secs(2)).execute(starts.task(2, 0)).unwrap();
        for (span, queued) in [(secs(2) - NANO, 3), (NANO, 2), (secs(3), 1)] {
            pool.advance(span);
            assert_eq!((pool.stats().queued, pool.stats().timers), (queued, 0));
        }
        assert!(matches!(poll(run), Poll::Ready(Err(error)) if error.is_expired()));
        pool.wait_idle();
        assert_eq!((starts.take(), books(&pool)), (vec![(1, 3600)], [2, 0, 2]));
    }
}

#[test]
fn a_task_that_expires_in_an_outer_lane_gives_up_its_place_in_the_inner() {
    let (pool, starts) = watched(workers(2));
    let outer = pool.lane(1);
    let inner = outer.lane(1);
    outer.execute(take(9)).unwrap();
    starts.give(&inner.with_deadline(secs(1)), 0..2);
    starts.give(&inner, 2..4);
    pool.advance(secs(1));
    assert_eq!(books(&pool), [0, 0, 2]);
    pool.wait_idle();
    assert_eq!(starts.take(), [(2, 9), (3, 10)]);
}

#[test]
fn a_deadline_that_was_met_holds_up_no_shutdown() {
    let (pool, starts) = watched(workers(4));
    let handles = starts.give(&pool.lane(1).with_deadline(HOUR), 0..3);
    handles[2].cancel();
    pool.shutdown();
    assert!(pool.await_termination(secs(2)));
}

#[test]
fn a_timers_delay_counts_towards_its_deadline() {
    let pool = pool(workers(1));
    let hurried = pool.with_deadline(secs(5));
    let timers = [4, 5].map(|delay| hurried.schedule(secs(delay), || ()).unwrap());
    let tick = || ControlFlow::Continue(());
    let ticker = hurried.schedule_at_fixed_rate(ZERO, secs(2), tick).unwrap();
    pool.advance(MINUTE);
    assert_eq!(fates(timers.into_iter().chain([ticker])), ["ran", "expired", "expired"]);
    assert_eq!(books(&pool), [4, 0, 2]);
}

#[test]
fn a_returned_task_still_has_its_deadline() {
    let (pool, starts) = watched(workers(1).queue(Queue::Unbounded));
    load(&pool, 1, HOUR);
    let handles = starts.give(&pool.with_deadline(secs(1)), [0]);
    let jobs = pool.shutdown_now();
    pool.advance(secs(1));
    jobs.into_iter().for_each(Job::run);
    assert_eq!((fates(handles), books(&pool)), (vec!["expired"], [1, 1, 0]));
}

#[test]
fn an_expired_task_meets_no_hook_and_adds_to_no_waiting_time() {
    let (pool, census) = Census::of_pool(workers(1).timing(true));
    load(&pool, 1, MINUTE);
    pool.with_deadline(secs(1)).execute(|| ()).unwrap();
    pool.wait_idle();
    assert_eq!((census.tasks(), pool.stats().timing.unwrap().waited), ([1, 1, 0], ZERO));
}

#[test]
fn current_is_the_running_task_in_every_kind_of_task() {
    let pool = pool(workers(6));
    let (sender, naps) = mpsc::channel();
    let nap = move || sender.send(current::sleep(HOUR)).unwrap();
    let tick = nap.clone();
    pool.execute(nap.clone()).unwrap();
    pool.schedule(ZERO, nap.clone()).unwrap();
    pool.schedule_at_fixed_rate(ZERO, HOUR, move || {
        tick();
        ControlFlow::Break(())
    })
    .unwrap();
    let mut run = pin!(pool.run(nap.clone()));
    assert!(poll(run.as_mut()).is_pending());
    let own = pool.handle();
    pool.execute(move || own.map([()], move |()| nap()).for_each(drop)).unwrap();
    pool.settle();
    pool.shutdown_now();
    assert!(pool.await_termination(NANO) && !current::is_interrupted());
    assert_eq!(naps.try_iter().collect::<Vec<_>>(), [Err(Interrupted); 5]);
}

#[test]
fn current_is_the_inner_task_while_one_runs_inside_another() {
    let pool = pool(workers(1));
    let own = pool.handle();
    let outer = pool.with_deadline(secs(1)).submit(move || {
        let inner = own.submit(|| current::sleep(MINUTE)).unwrap().join().unwrap();
        (inner, current::is_interrupted())
    });
    assert_eq!(outer.unwrap().join().unwrap(), (Ok(()), true));
}

#[test]
fn a_task_on_its_caller_has_its_deadline() {
    let pool = pool(bounded(1, 1, Policy::CallerRuns));
    load(&pool, 2, HOUR);
    pool.with_deadline(secs(1)).execute(take(60)).unwrap();
    assert_eq!((pool.elapsed(), current::is_interrupted()), (secs(1), false));
}

#[test]
fn dropping_run_cancels_its_task_wherever_that_is() {
    let (pool, starts) = watched(bounded(1, 1, Policy::Abort));
    let mut runs = [0, 1, 2].map(|number| Box::pin(pool.run(starts.task(number, 3600))));
    assert!(runs.iter_mut().all(|run| poll(run.as_mut()).is_pending()));
    pool.settle();
    drop(runs);
    pool.wait_idle();
    assert_eq!((starts.numbers(), pool.elapsed(), books(&pool)), (vec![0], ZERO, [1, 2, 0]));
}

#[test]
fn a_timer_that_would_be_too_late_expires_at_its_deadline() {
    let pool = pool(workers(1));
    let timer = pool.with_deadline(MINUTE).schedule(HOUR, || ()).unwrap();
    pool.shutdown();
    assert!(pool.await_termination(2 * MINUTE));
    assert!(timer.join().unwrap_err().is_expired());
}

#[test]
fn a_lane_that_has_drained_does_not_hold_a_shutdown_up_until_its_deadlines() {
    let pool = pool(workers(2));
    pool.prestart();
    let lane = pool.with_deadline(HOUR).lane(1);
    (0..2).for_each(|_| _ = lane.execute(take(1)).unwrap());
    pool.shutdown();
    assert!(pool.await_termination(secs(2)));
}

#[test]
fn an_idle_worker_drops_a_task_that_expires_behind_a_stuck_one() {
    let pool = pool(workers(2));
    pool.prestart();
    let lane = pool.lane(1);
    lane.execute(take(3600)).unwrap();
    pool.settle();
    let behind = lane.with_deadline(MINUTE).submit(|| ()).unwrap();
    pool.advance(MINUTE);
    assert!(behind.is_finished());
}
