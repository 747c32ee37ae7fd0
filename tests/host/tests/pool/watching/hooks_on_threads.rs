//! The hooks round tasks, workers and the pool's end, and panics in tasks and hooks.

use std::{
    ops::ControlFlow::Continue,
    panic,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use ebbpool::{Builder, PoolHandle, State, ThreadPool};
use ebbpool_host_tests::{Fates, Gate, PATIENCE, occupy};

use crate::support::threads::*;

/// Builds a pool whose hooks can reach it.
fn self_aware(builder: impl FnOnce(Arc<OnceLock<PoolHandle>>) -> Builder) -> ThreadPool {
    let own = Arc::<OnceLock<_>>::default();
    let pool = builder(Arc::clone(&own)).build().unwrap();
    own.set(pool.handle()).unwrap();
    pool
}

#[test]
fn hooks_run_in_order_once_each_on_the_worker() {
    let log = Log::new();
    let note = |event| {
        let log = log.clone();
        move || log.push((event, thread_name()))
    };
    let after = note("after");
    let pool = Builder::single()
        .on_worker_start(note("start"))
        .before_task(note("before"))
        .after_task(move |_| after())
        .on_worker_stop(note("stop"))
        .on_terminated(note("terminated"))
        .build()
        .unwrap();
    pool.execute(note("executed")).unwrap();
    pool.submit(note("submitted")).unwrap();
    drop(pool);
    let (events, threads): (Vec<_>, Vec<_>) = log.take().into_iter().unzip();
    assert_eq!(
        events.join(" "),
        "start before executed after before submitted after stop terminated"
    );
    assert_eq!(threads[..8], ["ebbpool-1"; 8]);
}

#[test]
fn the_after_hook_sees_how_each_task_ended() {
    let outcomes = Log::new();
    let log = outcomes.clone();
    let builder = Builder::single().after_task(move |outcome| {
        let number = outcome.panic_payload().map(|payload| payload.downcast_ref::<i32>().copied());
        let (is_panic, message) = (outcome.is_panic(), outcome.panic_message());
        log.push(format!("{outcome:?} {is_panic} {message:?} {number:?}"));
    });
    let pool = builder.build().unwrap();
    pool.execute(|| ()).unwrap();
    pool.execute(|| fail("executed")).unwrap();
    pool.submit(|| std::panic::resume_unwind(Box::new(String::from("submitted")))).unwrap();
    pool.execute(|| std::panic::resume_unwind(Box::new(7))).unwrap();
    pool.wait_idle();
    let expected = [
        "Returned false None None",
        r#"Panicked(Some("executed")) true Some("executed") Some(None)"#,
        r#"Panicked(Some("submitted")) true Some("submitted") Some(None)"#,
        "Panicked(None) true None Some(Some(7))",
    ];
    assert_eq!(outcomes.take(), expected);
    assert_eq!(counts(&pool), (4, 0, 3));
}

#[test]
fn in_the_after_hook_the_task_is_still_active_and_its_handle_unresolved() {
    let gate = Gate::default();
    let hook = gate.clone();
    let pool = Builder::single().after_task(move |_| hook.pass()).build().unwrap();
    let handle = pool.submit(|| ()).unwrap();
    gate.await_arrivals(1);
    assert_eq!((load(&pool), counts(&pool), handle.is_finished()), ((1, 1, 0), (0, 0, 0), false));
    gate.open();
}

#[test]
fn a_panic_before_the_task_skips_it_and_the_after_hook_and_goes_to_the_handle() {
    let (afters, fates) = (Log::new(), Fates::default());
    let after = afters.task(());
    let builder = Builder::single().before_task(|| fail("before")).after_task(move |_| after());
    let pool = builder.build().unwrap();
    pool.execute(fates.task()).unwrap();
    assert_eq!(failure(pool.submit(fates.task()).unwrap().join()), "before");
    assert_eq!((fates.ran(), fates.dropped(), afters.len()), (0, 2, 0));
    assert_eq!(counts(&pool), (2, 0, 2));
}

#[test]
fn panics_in_the_other_hooks_are_counted_once_each_and_reach_no_caller() {
    let has_failed = std::sync::atomic::AtomicBool::new(false);
    let pool = Builder::single()
        .on_worker_start(move || {
            if !has_failed.swap(true, std::sync::atomic::Ordering::Relaxed) {
                fail("start")
            }
        })
        .after_task(|_| fail("after"))
        .on_worker_stop(|| fail("stop"))
        .on_terminated(|| fail("terminated"))
        .build()
        .unwrap();
    assert_eq!(pool.submit(|| 7).unwrap().join().unwrap(), 7);
    assert_eq!(counts(&pool), (1, 0, 2));
    pool.shutdown();
    assert_terminates(&pool);
    assert_eq!(counts(&pool), (1, 0, 4));
}

#[test]
fn a_panicking_task_costs_no_worker_also_after_shutdown() {
    let pool = ThreadPool::single();
    let busy = occupy(&pool, 1);
    pool.execute(|| fail("executed")).unwrap();
    pool.submit(|| fail::<()>("never joined")).unwrap();
    let last = pool.submit(thread_name).unwrap();
    pool.shutdown();
    drop(busy);
    assert_eq!(last.join().unwrap(), "ebbpool-1");
    assert_terminates(&pool);
    assert_eq!(counts(&pool), (4, 0, 2));
}

#[test]
fn a_mix_of_panics_in_hooks_and_tasks_is_counted_exactly() {
    let (befores, ended, in_tasks) = (AtomicUsize::new(0), Log::new(), Log::new());
    let pool = Builder::fixed(3)
        .before_task(move || {
            if befores.fetch_add(1, SeqCst) % 3 == 0 {
                fail("before")
            }
        })
        .on_terminated(ended.task(()))
        .build()
        .unwrap();
    for n in 0..90 {
        let note = in_tasks.task(());
        let task = move || {
            if n % 2 == 0 {
                note();
                fail("task")
            }
        };
        pool.execute(task).unwrap();
    }
    pool.wait_idle();
    assert_eq!((load(&pool), counts(&pool)), ((3, 0, 0), (90, 0, 30 + in_tasks.len() as u64)));
    drop(pool);
    assert_eq!(ended.len(), 1);
}

#[test]
fn the_hooks_see_each_run_of_a_periodic_task_up_to_its_panic() {
    let outcomes = Log::new();
    let log = outcomes.clone();
    let pool = Builder::fixed(2).after_task(move |run| log.push(run.is_panic())).build().unwrap();
    let tickers = [(); 2].map(|()| {
        let mut runs = 1..100;
        let tick = move || runs.next().map_or_else(|| fail("run 100"), |_| Continue(()));
        pool.schedule_at_fixed_rate(Duration::ZERO, Duration::from_nanos(1), tick).unwrap()
    });
    assert_eq!(tickers.map(|ticker| failure(ticker.join())), ["run 100"; 2]);
    let (panics, returns): (Vec<_>, Vec<_>) = outcomes.take().into_iter().partition(|&run| run);
    assert_eq!((returns.len(), panics.len(), counts(&pool)), (198, 2, (200, 0, 2)));
}

#[test]
fn the_process_s_panic_hook_sees_the_panics_of_tasks_hooks_and_destructors() {
    let (shown, usual) = (Log::new(), panic::take_hook());
    let log = shown.clone();
    panic::set_hook(Box::new(move |info| match thread::current().name() {
        Some("loud-1") => log.push(info.payload().downcast_ref::<&str>().copied()),
        _ => usual(info),
    }));
    let pool = Builder::single().name("loud").on_worker_stop(|| panic!("hook")).build().unwrap();
    let busy = occupy(&pool, 1);
    pool.execute(|| panic!("executed")).unwrap();
    pool.submit(|| panic!("submitted")).unwrap();
    pool.submit(|| OnDrop(|| panic!("destructor"))).unwrap();
    drop((busy, pool));
    assert_eq!(shown.take(), ["executed", "submitted", "destructor", "hook"].map(Some));
}

#[test]
fn every_worker_that_starts_stops_before_termination() {
    let log = Log::new();
    let builder = Builder::fixed(10).on_worker_start(log.task(1)).on_worker_stop(log.task(-1));
    let pool = builder.build().unwrap();
    drop(occupy(&pool, 10));
    assert_eq!(log.take(), [1; 10]);
    pool.shutdown();
    assert_terminates(&pool);
    assert_eq!(log.take(), [-1; 10]);
}

#[test]
fn termination_waits_for_the_stop_hook() {
    let gate = Gate::default();
    let hook = gate.clone();
    let pool = Builder::single().on_worker_stop(move || hook.pass()).build().unwrap();
    pool.prestart();
    pool.shutdown();
    gate.await_arrivals(1);
    pool.shutdown_now();
    assert_eq!((pool.state(), pool.stats().size), (State::Stop, 0));
    gate.open();
    assert_terminates(&pool);
}

#[test]
fn during_the_terminated_hook_the_pool_is_tidying_and_answers_everyone() {
    let gate = Gate::default();
    let pool = Builder::single().on_terminated(gate.task()).build().unwrap();
    let busy = occupy(&pool, 1);
    pool.shutdown();
    drop(busy);
    gate.await_arrivals(1);
    assert!(pool.shutdown_now().is_empty());
    assert_eq!((pool.state(), pool.stats().state), (State::Tidying, State::Tidying));
    assert_eq!(load(&pool), (0, 0, 0));
    let waiter = blocked_on(&pool, |pool| pool.await_termination(PATIENCE));
    gate.open();
    assert!(waiter.finish());
}

#[test]
fn every_hook_and_a_task_s_destructor_may_call_the_pool() {
    let log = Log::new();
    let pool = self_aware(|own| {
        let look = || {
            let (own, log) = (Arc::clone(&own), log.clone());
            move || log.push(own.get().unwrap().stats().active)
        };
        let after = look();
        let builder = Builder::single().on_worker_start(look()).before_task(look());
        builder.after_task(move |_| after()).on_worker_stop(look()).on_terminated(look())
    });
    let (own, seen) = (pool.handle(), log.clone());
    let capture = OnDrop(move || seen.push(own.stats().active));
    pool.execute(move || drop(capture)).unwrap();
    drop(pool);
    assert_eq!(log.take(), [1, 1, 1, 1, 0, 0]);
}

#[test]
fn a_terminated_pool_lets_go_of_its_hooks() {
    let token = Arc::new(());
    let held = Arc::clone(&token);
    let pool = Builder::single().before_task(move || drop(Arc::clone(&held))).build().unwrap();
    let _outlives_the_pool = (pool.handle(), pool.submit(|| ()).unwrap());
    drop(pool);
    assert_eq!(Arc::strong_count(&token), 1);
}
