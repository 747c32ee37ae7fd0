//! Cancelling a task, wherever it is.

use ebbpool::{Builder, Cancel, Interrupted, Job, Policy, Queue, ThreadPool};
use ebbpool_host_tests::{Fates, Gate, PATIENCE, occupy};

use crate::support::threads::*;

#[test]
fn a_queued_task_is_dropped_at_once_frees_its_slot_and_meets_no_hook_or_counter() {
    let (hooks, fates) = (Log::new(), Fates::default());
    let pool = sized(1, 1, Queue::Bounded(1)).before_task(hooks.task(())).build().unwrap();
    let busy = occupy(&pool, 1);
    let handle = pool.submit(fates.task()).unwrap();
    assert_eq!([handle.cancel(), handle.cancel()], [Cancel::Removed, Cancel::TooLate]);
    assert_eq!((fates.dropped(), handle.is_finished(), load(&pool)), (1, true, (1, 1, 0)));
    assert_eq!(failure(handle.join()), "cancelled");
    pool.execute(|| ()).unwrap();
    drop(busy);
    pool.wait_idle();
    assert_eq!((hooks.len(), counts(&pool)), (2, (2, 0, 0)));
}

#[test]
fn the_other_tasks_keep_their_order_whichever_are_cancelled() {
    let mut random = fastrand::Rng::with_seed(1);
    for queue in [Queue::Unbounded, Queue::Priority(200)] {
        let (pool, log) = (pool(1, 1, queue), Log::new());
        let busy = occupy(&pool, 1);
        let mut tasks = Vec::from_iter((0..200).map(|n| (n, pool.submit(log.task(n)).unwrap())));
        while tasks.len() > 20 {
            assert_eq!(tasks.remove(random.usize(..tasks.len())).1.cancel(), Cancel::Removed);
            assert_eq!(pool.stats().queued, tasks.len());
        }
        drop(busy);
        pool.wait_idle();
        assert_eq!(log.take(), Vec::from_iter(tasks.iter().map(|task| task.0)));
    }
}

#[test]
fn a_task_that_its_worker_has_not_collected_is_removed_and_the_worker_takes_the_next() {
    let gate = Gate::default();
    let hook = gate.clone();
    let pool = Builder::single().on_worker_start(move || hook.pass()).build().unwrap();
    let [first, second] = [(); 2].map(|()| pool.submit(|| ()).unwrap());
    assert_eq!((first.cancel(), load(&pool)), (Cancel::Removed, (1, 1, 0)));
    let idle = blocked_on(&pool, |pool| pool.wait_idle());
    assert_eq!((second.cancel(), load(&pool)), (Cancel::Removed, (1, 0, 0)));
    idle.finish();
    gate.open();
    assert_eq!(pool.submit(|| 3).unwrap().join().unwrap(), 3);
}

#[test]
fn a_running_task_is_interrupted_and_join_gives_what_it_returns() {
    let (pool, gate) = (ThreadPool::single(), Gate::default());
    let handle = pool.submit_with(sleeper(&gate)).unwrap();
    gate.await_arrivals(1);
    let next = pool.submit_with(|context| context.is_interrupted()).unwrap();
    assert_eq!([handle.cancel(), handle.cancel()], [Cancel::Interrupted, Cancel::TooLate]);
    assert_eq!((handle.is_finished(), load(&pool)), (false, (1, 1, 1)));
    gate.open();
    assert_eq!(handle.join().unwrap(), Err(Interrupted));
    assert!(!next.join().unwrap(), "the interrupt reached the next task");
}

#[test]
fn a_cancel_wakes_its_own_task_from_sleep_and_no_other() {
    let pool = ThreadPool::fixed(2);
    let [cancelled, other] = [(); 2].map(|()| start_sleeper(&pool).cancel_on_drop());
    assert!(!cancelled.wait_timeout(MOMENT));
    assert_eq!(cancelled.cancel(), Cancel::Interrupted);
    assert!(cancelled.wait_timeout(PATIENCE / 2));
    assert!(!other.wait_timeout(MOMENT));
}

#[test]
fn cancelling_a_finished_task_changes_nothing() {
    let pool = ThreadPool::single();
    let handle = pool.submit(|| 7).unwrap();
    pool.wait_idle();
    assert_eq!((handle.cancel(), handle.join().unwrap()), (Cancel::TooLate, 7));
}

#[test]
fn cancelling_a_running_task_does_not_touch_the_one_that_took_its_place_in_the_queue() {
    for queue in [Queue::Bounded(4), Queue::Priority(4)] {
        let (pool, started) = (pool(1, 1, queue), open_gate());
        let busy = occupy(&pool, 1);
        let running = pool.submit_with(sleeper(&started)).unwrap();
        drop(busy);
        started.await_arrivals(1);
        let successor = pool.submit(|| 7).unwrap();
        assert_eq!(running.cancel(), Cancel::Interrupted);
        assert_eq!(successor.join().unwrap(), 7);
    }
}

#[test]
fn cancelling_the_last_queued_task_after_shutdown_leaves_nothing_to_wait_for() {
    let pool = tiny(Policy::Abort);
    let (busy, queued) = saturate(&pool);
    pool.shutdown();
    assert_eq!(queued.cancel(), Cancel::Removed);
    drop(busy);
    assert_terminates(&pool);
    assert_eq!(counts(&pool), (1, 0, 0));
}

#[test]
fn a_job_from_shutdown_now_can_be_cancelled_and_then_does_not_run() {
    let (pool, fates) = (ThreadPool::single(), Fates::default());
    let _busy = occupy(&pool, 1);
    let [joined, dropped] = [(); 2].map(|()| pool.submit(fates.task()).unwrap());
    let jobs = pool.shutdown_now();
    assert_eq!([joined.cancel(), dropped.cancel()], [Cancel::Removed; 2]);
    assert_eq!((failure(joined.join()), fates.dropped()), ("cancelled".into(), 2));
    jobs.into_iter().for_each(Job::run);
    assert_eq!((dropped.cancel(), fates.ran(), fates.dropped()), (Cancel::TooLate, 0, 2));
}

#[test]
fn a_job_that_is_running_on_another_thread_is_interrupted() {
    let (pool, started) = (ThreadPool::single(), open_gate());
    let _busy = occupy(&pool, 1);
    let handle = pool.submit_with(sleeper(&started)).unwrap();
    let job = pool.shutdown_now().remove(0);
    let runner = blocked(|| job.run());
    started.await_arrivals(1);
    assert_eq!(handle.cancel(), Cancel::Interrupted);
    runner.finish();
    assert_eq!(handle.join().unwrap(), Err(Interrupted));
}

#[test]
fn cancel_on_drop_removes_a_queued_task_and_interrupts_a_running_one() {
    let (pool, fates) = (ThreadPool::single(), Fates::default());
    let running = start_sleeper(&pool).cancel_on_drop();
    drop(pool.submit(fates.task()).unwrap().cancel_on_drop());
    assert_eq!((fates.dropped(), load(&pool)), (1, (1, 1, 0)));
    drop(running);
    let next = pool.submit(|| 7).unwrap().cancel_on_drop();
    assert!(next.wait_timeout(PATIENCE / 2));
    assert_eq!(next.join().unwrap(), 7);
}

#[test]
fn cancelling_many_starts_none_of_them_on_the_worker_that_an_interrupt_frees() {
    type StartThenCancel = fn(&ThreadPool, Vec<Task<()>>, &Gate);
    const QUEUED: usize = 1000;
    let cancels: [StartThenCancel; 3] = [
        |pool, tasks, started| {
            pool.scope(|scope| {
                tasks.into_iter().for_each(|task| drop(scope.spawn_with(task)));
                started.await_arrivals(1);
                scope.cancel();
            });
        },
        |pool, tasks, started| {
            let mut all = pool.completions();
            tasks.into_iter().for_each(|task| _ = all.push(pool.submit_with(task).unwrap()));
            started.await_arrivals(1);
            all.cancel();
        },
        |pool, tasks, started| {
            let refused = std::iter::once_with(|| {
                started.await_arrivals(1);
                pool.shutdown();
                with_context(|| ())
            });
            pool.invoke_all_timeout(tasks.into_iter().chain(refused), HOUR).unwrap_err();
        },
    ];
    for (index, cancel) in cancels.into_iter().enumerate() {
        // The running task is the oldest, or the newest that has overtaken a full queue. None of a scope's does.
        for (core, place) in [(2, 0), (1, QUEUED)].into_iter().take(index + 1) {
            let pool = pool(core, 2, Queue::Bounded(QUEUED));
            let (busy, fates, started) = (occupy(&pool, 1), Fates::default(), open_gate());
            let mut tasks = Vec::from_iter((0..QUEUED).map(|_| with_context(fates.task())));
            let sleep = sleeper(&started);
            tasks.insert(place, Box::new(|context| assert_eq!(sleep(context), Err(Interrupted))));
            cancel(&pool, tasks, &started);
            drop(busy);
            pool.wait_idle();
            assert_eq!((fates.ran(), fates.dropped(), counts(&pool).2), (0, QUEUED, 0));
        }
    }
}

#[test]
fn a_cancel_that_races_the_start_tells_the_truth() {
    let pool = ThreadPool::fixed(2);
    for _ in 0..500 {
        let fates = Fates::default();
        let handle = pool.submit(fates.task()).unwrap();
        let is_removed = handle.cancel() == Cancel::Removed;
        assert_eq!(handle.join().is_err(), is_removed);
        assert_eq!((fates.ran(), fates.dropped()), if is_removed { (0, 1) } else { (1, 0) });
    }
}
