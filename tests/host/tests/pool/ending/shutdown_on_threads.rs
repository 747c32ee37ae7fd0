//! Waiting for a pool, ending it, and dropping it.

use std::{
    cell::RefCell,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use ebbpool::{Builder, Interrupted, Job, Queue, RejectReason, State, ThreadPool};
use ebbpool_host_tests::{Fates, Gate, PATIENCE, eventually, occupy};

use crate::support::threads::*;

/// Has `farewell` run among this thread's thread-local destructors.
fn at_thread_exit(farewell: impl FnMut() + 'static) {
    type Farewell = OnDrop<Box<dyn FnMut()>>;
    thread_local!(static FAREWELL: RefCell<Option<Farewell>> = const { RefCell::new(None) });
    FAREWELL.set(Some(OnDrop(Box::new(farewell))));
}

#[test]
fn shutdown_does_not_wait_and_lets_running_and_queued_tasks_finish_uninterrupted() {
    let (pool, gate) = (ThreadPool::single(), Gate::default());
    let tasks = [gate.task(), gate.task()].map(|pass| {
        pool.submit_with(|context| {
            pass();
            context.is_interrupted()
        })
    });
    pool.shutdown();
    assert_eq!((pool.state(), load(&pool)), (State::Shutdown, (1, 1, 1)));
    gate.open();
    assert_eq!(tasks.map(|task| task.unwrap().join().unwrap()), [false; 2]);
    assert_terminates(&pool);
    assert_eq!((load(&pool), pool.prestart(), counts(&pool)), ((0, 0, 0), 0, (2, 0, 0)));
}

#[test]
fn after_shutdown_the_pool_s_own_tasks_are_refused_too() {
    let reason = on_worker(&ThreadPool::single(), |pool| {
        pool.shutdown();
        refusal(pool.execute(|| ()))
    });
    assert_eq!(reason, RejectReason::ShutDown);
}

#[test]
fn idle_workers_leave_without_waiting_for_their_keep_alive_or_for_busy_ones() {
    let pool = sized(1, 3, Queue::HandOff).keep_alive(Duration::MAX).build().unwrap();
    let _busy = occupy(&pool, 1);
    drop(occupy(&pool, 2));
    eventually(|| load(&pool) == (3, 1, 0));
    pool.shutdown();
    eventually(|| load(&pool) == (1, 1, 0));
}

#[test]
fn an_unused_pool_terminates_inside_either_call() {
    let pools = [ThreadPool::single(), ThreadPool::single()];
    pools[0].shutdown();
    assert!(pools[1].shutdown_now().is_empty());
    assert_eq!(pools.map(|pool| pool.state()), [State::Terminated; 2]);
}

#[test]
fn shutdown_now_returns_the_queued_tasks_unrun_and_in_order() {
    let (pool, log) = (ThreadPool::single(), Log::new());
    let _busy = occupy(&pool, 1);
    pool.execute(log.task(1)).unwrap();
    let handle = pool.submit(log.task(2)).unwrap();
    pool.execute(log.task(3)).unwrap();
    let jobs = pool.shutdown_now();
    assert_eq!((load(&pool), log.len(), handle.is_finished()), ((1, 1, 0), 0, false));
    jobs.into_iter().for_each(Job::run);
    handle.join().unwrap();
    assert_eq!((log.take(), counts(&pool)), (vec![1, 2, 3], (0, 0, 0)));
}

#[test]
fn a_dropped_job_reads_as_cancelled() {
    let (pool, fates) = (ThreadPool::single(), Fates::default());
    let _busy = occupy(&pool, 1);
    pool.execute(fates.task()).unwrap();
    pool.submit(fates.task()).unwrap();
    let handle = pool.submit(fates.task()).unwrap();
    let joiner = blocked(|| failure(handle.join()));
    drop(pool.shutdown_now());
    assert_eq!((joiner.finish(), fates.ran(), fates.dropped()), ("cancelled".into(), 0, 3));
}

#[test]
fn jobs_outlive_their_pool_and_their_panics_go_to_the_handle_or_the_caller() {
    let pool = ThreadPool::single();
    let busy = occupy(&pool, 1);
    pool.execute(|| fail("executed")).unwrap();
    let panics = pool.submit(|| fail::<()>("submitted")).unwrap();
    let calm = pool.submit_with(|context| context.is_interrupted()).unwrap();
    let mut jobs = pool.shutdown_now();
    drop((busy, pool));
    assert_eq!(panic_of(|| jobs.remove(0).run()), "executed");
    thread::spawn(|| jobs.into_iter().for_each(Job::run)).join().unwrap();
    assert_eq!((failure(panics.join()), calm.join().unwrap()), ("submitted".into(), false));
}

#[test]
fn shutdown_now_interrupts_every_running_task() {
    let (pool, log, started) = (ThreadPool::fixed(2), Log::new(), open_gate());
    let submitted = start_sleeper(&pool);
    let (sleep, executed) = (sleeper(&started), log.clone());
    pool.execute_with(move |context| executed.push(sleep(context))).unwrap();
    started.await_arrivals(1);
    assert!(!submitted.wait_timeout(MOMENT));
    pool.shutdown_now();
    assert!(pool.await_termination(PATIENCE / 2));
    assert_eq!((submitted.join().unwrap(), log.take()), (Err(Interrupted), vec![Err(Interrupted)]));
}

#[test]
fn a_worker_that_is_still_starting_is_interrupted_too() {
    let gate = Gate::default();
    let hook = gate.clone();
    let pool = Builder::single().on_worker_start(move || hook.pass()).build().unwrap();
    let task = pool.submit_with(|context| context.is_interrupted()).unwrap();
    assert!(pool.shutdown_now().is_empty());
    gate.open();
    assert!(task.join().unwrap());
}

#[test]
fn a_pool_stopped_while_tasks_pour_in_terminates() {
    for _ in 0..30 {
        let pool = pool(1, 4, Queue::Bounded(1));
        thread::scope(|threads| {
            threads.spawn(|| while pool.execute_with(|context| _ = context.sleep(HOUR)).is_ok() {});
            eventually(|| pool.stats().size > 0);
            pool.shutdown_now();
        });
        assert_terminates(&pool);
    }
}

#[test]
fn states_only_advance_and_a_task_that_ignores_the_interrupt_delays_the_end() {
    let pool = ThreadPool::single();
    let (busy, _queued) = saturate(&pool);
    assert!(!pool.await_termination(Duration::ZERO));
    assert_eq!(pool.state(), State::Running);
    pool.shutdown();
    pool.shutdown();
    assert_eq!(pool.state(), State::Shutdown);
    assert_eq!([pool.shutdown_now().len(), pool.shutdown_now().len()], [1, 0]);
    pool.shutdown();
    assert!(!pool.await_termination(MOMENT));
    assert_eq!(pool.state(), State::Stop);
    drop(busy);
    assert_terminates(&pool);
    pool.shutdown();
    pool.shutdown_now();
    assert_eq!((pool.state(), pool.stats().state), (State::Terminated, State::Terminated));
}

#[test]
fn termination_wakes_every_waiter_and_later_waits_succeed_at_once() {
    let pool = ThreadPool::single();
    let waiters = [HOUR, Duration::MAX]
        .map(|limit| blocked_on(&pool, move |own| own.await_termination(limit)));
    pool.shutdown();
    assert_eq!(waiters.map(Blocked::finish), [true; 2]);
    assert!(pool.await_termination(Duration::ZERO));
}

#[test]
fn if_asked_to_either_shutdown_cancels_timers_that_are_not_yet_due() {
    let build = |()| sized(1, 1, Queue::Unbounded).cancel_timers_on_shutdown(true).build().unwrap();
    let pools = [(); 2].map(build);
    let timers = pools.each_ref().map(|pool| pool.schedule(HOUR, || ()).unwrap());
    pools[0].shutdown();
    assert!(pools[1].shutdown_now().is_empty());
    assert_eq!(timers.map(|timer| failure(timer.join())), ["cancelled"; 2]);
    pools.iter().for_each(|pool| assert_terminates(pool));
}

#[test]
fn wait_idle_waits_for_running_and_queued_tasks_but_not_for_timers() {
    let (pool, second) = (ThreadPool::single(), Gate::default());
    pool.wait_idle();
    let _timer = pool.schedule(HOUR, || ()).unwrap().cancel_on_drop();
    let first = occupy(&pool, 1);
    pool.execute(second.task()).unwrap();
    let waiters = [(); 2].map(|()| blocked_on(&pool, |pool| (pool.wait_idle(), counts(pool).0)));
    drop(first);
    waiters[0].assert_still_waits();
    second.open();
    assert_eq!(waiters.map(Blocked::finish), [((), 2); 2]);
}

#[test]
fn wait_idle_waits_for_the_last_of_several_workers() {
    let pool = ThreadPool::fixed(2);
    let (first, second) = (occupy(&pool, 1), occupy(&pool, 1));
    let waiter = blocked_on(&pool, |pool| pool.wait_idle());
    drop(first);
    waiter.assert_still_waits();
    drop(second);
    waiter.finish();
}

#[test]
fn wait_idle_returns_though_the_pool_is_busy_again_when_it_wakes() {
    let (gate, log) = (Gate::default(), Log::new());
    let hook = gate.clone();
    let pool = Builder::single().on_worker_start(move || hook.pass()).build().unwrap();
    let mut uncollected = pool.submit(|| ()).unwrap();
    let returned = log.task(());
    let waiter = blocked_on(&pool, move |pool| (pool.wait_idle(), returned()));
    // Nothing shows when the waiter has begun to wait, so the moment of idleness comes again.
    eventually(|| {
        uncollected.cancel();
        uncollected = pool.submit(|| ()).unwrap();
        !uncollected.wait_timeout(MOMENT) && log.len() == 1
    });
    waiter.finish();
    gate.open();
}

#[test]
fn shutdown_timeout_reports_a_clean_end() {
    let (pool, fates) = (ThreadPool::single(), Fates::default());
    for _ in 0..5 {
        pool.execute(fates.task()).unwrap();
    }
    let report = pool.shutdown_timeout(Duration::MAX);
    assert_eq!((report.terminated, report.stragglers, report.unrun.len()), (true, 0, 0));
    assert_eq!(fates.ran(), 5);
}

#[test]
fn shutdown_timeout_interrupts_leaves_stragglers_behind_and_returns_the_unrun() {
    let (pool, log) = (ThreadPool::fixed(2), Log::new());
    let (own, deaf, sleeping) = (pool.handle(), occupy(&pool, 1), start_sleeper(&pool));
    for n in 0..3 {
        pool.execute(log.task(n)).unwrap();
    }
    let report = pool.shutdown_timeout(Duration::ZERO);
    assert_eq!((report.terminated, report.stragglers, own.state()), (false, 2, State::Stop));
    assert_eq!(sleeping.join().unwrap(), Err(Interrupted));
    report.unrun.into_iter().for_each(Job::run);
    assert_eq!(log.take(), [0, 1, 2]);
    drop(deaf);
    assert_terminates(&own);
}

#[test]
fn drop_shuts_down_and_waits_for_the_queue() {
    let pool = ThreadPool::single();
    let (own, (busy, queued)) = (pool.handle(), saturate(&pool));
    let dropping = blocked(|| drop(pool));
    eventually(|| own.state() == State::Shutdown);
    drop(busy);
    dropping.finish();
    assert_eq!((own.state(), told(queued.join())), (State::Terminated, Ok(())));
    assert_eq!(refusal(own.execute(|| ())), RejectReason::ShutDown);
}

#[test]
#[cfg_attr(windows, ignore = "no thread starts while a destructor holds the loader lock")]
fn only_drop_waits_for_thread_locals_also_those_of_workers_that_retired_earlier() {
    for (core, keep_alive) in [(1, HOUR), (0, Duration::ZERO)] {
        let pool = sized(core, 1, Queue::Unbounded).keep_alive(keep_alive).build().unwrap();
        let gate = Gate::default();
        let farewell = gate.clone();
        pool.submit(|| at_thread_exit(move || farewell.pass())).unwrap().join().unwrap();
        eventually(|| pool.stats().size == core);
        pool.shutdown();
        assert_terminates(&pool);
        gate.await_arrivals(1);
        let dropping = blocked(|| drop(pool));
        gate.open();
        dropping.finish();
    }
}

#[test]
fn after_drop_every_thread_that_ever_started_is_gone() {
    let token = Arc::new(());
    let pool = Builder::cached().keep_alive(Duration::ZERO).build().unwrap();
    for _ in 0..40 {
        let held = Arc::clone(&token);
        pool.execute(|| at_thread_exit(move || drop(Arc::clone(&held)))).unwrap();
    }
    drop(pool);
    assert_eq!(Arc::strong_count(&token), 1);
}

#[test]
fn a_drop_on_one_of_its_own_workers_waits_for_nobody() {
    let pool = ThreadPool::fixed(2);
    let (own, other_worker) = (pool.handle(), occupy(&pool, 1));
    let (sender, receiver) = mpsc::channel();
    let last_owner = move || {
        drop(pool);
        sender.send(()).unwrap();
    };
    own.execute(last_owner).unwrap();
    receiver.recv_timeout(PATIENCE / 2).unwrap();
    assert_eq!(own.state(), State::Shutdown);
    drop(other_worker);
    assert_terminates(&own);
}

#[test]
fn a_timed_wait_for_a_returned_task_ends_at_once() {
    let pool = ThreadPool::single();
    let timer = pool.schedule(HOUR, || ()).unwrap();
    let _returned = pool.shutdown_now();
    assert!(timer.wait_timeout(HOUR) && timer.wait_timeout(std::time::Duration::MAX));
    assert!(timer.join().unwrap_err().is_cancelled());
}
