//! What errors and other types say of themselves.

use std::{cell::Cell, error::Error, io, ops::ControlFlow, time::Duration};

use ebbpool::{Builder, ConfigError, Interrupted, Policy, Queue, State, ThreadPool};
use ebbpool_host_tests::occupy;

use crate::support::threads::*;

#[test]
fn each_config_error_names_its_fix() {
    use ConfigError::*;
    let messages = [
        (ZeroMax, "max size is 0, so no task could run: set max_size to at least 1"),
        (
            CoreAboveMax { core: 3, max: 2 },
            "core size 3 is above max size 2: lower core_size or raise max_size (on a live pool, \
             set_sizes changes both)",
        ),
        (
            TooManyWorkers { limit: 4 },
            "this pool can hold 4 workers: lower max_size, or raise `workers` if it has fixed \
             capacities",
        ),
        (
            UnreachableMax,
            "an unbounded queue never fills, so the pool would never grow to its max size: set \
             grow_first(true), use Queue::Bounded, or make core_size equal to max_size",
        ),
        (ZeroCapacity, "queue capacity is 0: give it at least 1, or use Queue::HandOff"),
        (
            QueueTooLarge { limit: 5 },
            "this pool has 5 queue slots: bound the queue to that, or raise `queue` in its capacities",
        ),
        (
            NotBounded,
            "this queue has no capacity to change: build the pool with Queue::Bounded or \
             Queue::Priority",
        ),
        (
            TooManyTimers { limit: 6 },
            "this pool has 6 timer slots: lower timer_capacity, or raise `timers` in its capacities",
        ),
        (
            NoRoomForPriorities,
            "Queue::Priority needs storage of its own: add `priorities: true` to the capacities",
        ),
        (NoRoomForTiming, "timing needs storage of its own: add `timing: true` to the capacities"),
        (
            ZeroKeepAlive,
            "keep-alive is 0 while core workers may time out: set a longer keep_alive, or \
             allow_core_timeout(false)",
        ),
        (
            NothingToDisplace,
            "Queue::HandOff holds no task for Policy::DiscardOldest to displace: use \
             Policy::Discard, or Queue::Bounded",
        ),
        (NoHandler, "Policy::Custom needs a handler: give the pool a rejection_handler"),
        (NulInName, "the name has a NUL byte, which a thread's name cannot: remove it"),
        (NotStarted, "the pool is not started: call start first"),
        (AlreadyStarted, "the pool was started before: call start only once"),
    ];
    for (error, message) in messages {
        assert_eq!(error.to_string(), message);
    }
}

#[test]
fn a_refusal_names_the_pool_the_cause_and_the_fix() {
    let pool = sized(2, 2, Queue::Bounded(3)).timer_capacity(1).name("io").build().unwrap();
    let _busy = occupy(&pool, 2);
    while pool.execute(|| ()).is_ok() {}
    pool.set_sizes(1, 1).unwrap();
    pool.set_queue_capacity(2).unwrap();
    let refused = pool.execute(|| ()).unwrap_err();
    assert_eq!(
        refused.to_string(),
        "pool \"io\" is saturated, with 2 of 1 workers and 3 of 2 tasks queued: try later, raise a \
         size, or use Policy::Block"
    );
    assert_eq!(format!("{refused:?}"), r#"Rejected { pool: "io", reason: Saturated, .. }"#);
    let _timer = pool.schedule(HOUR, || ()).unwrap().cancel_on_drop();
    assert_eq!(
        pool.schedule(HOUR, || ()).unwrap_err().to_string(),
        "pool \"io\" is saturated, with 1 of 1 timers scheduled: cancel one, or raise the timer \
         capacity"
    );
    let never = pool.schedule_at_fixed_rate(HOUR, Duration::ZERO, || ControlFlow::Break(()));
    assert_eq!(
        never.unwrap_err().to_string(),
        "pool \"io\" cannot repeat a task with a period of zero: give a longer one"
    );
    pool.shutdown();
    let shut_down = "pool \"io\" is shut down and takes no more tasks";
    assert_eq!(pool.execute(|| ()).unwrap_err().to_string(), shut_down);
    assert_eq!(pool.invoke_any([|| ()]).unwrap_err().to_string(), shut_down);

    let pool = Builder::single().thread_factory(|_, _| Err(io::Error::other("no threads")));
    assert_eq!(
        pool.build().unwrap().execute(|| ()).unwrap_err().to_string(),
        "pool \"ebbpool\" could not start a worker: check the limits on threads and memory, and the \
         stack size"
    );
}

#[test]
fn a_task_s_failure_says_what_became_of_it() {
    let pool = tiny(Policy::Discard);
    let panicked = pool.submit(|| fail("no luck")).unwrap().join();
    let (_busy, cancelled) = saturate(&pool);
    let discarded = pool.submit(|| ()).unwrap().join();
    cancelled.cancel();
    let causes = ["panicked: no luck", "was discarded", "was cancelled"];
    for (result, cause) in [panicked, discarded, cancelled.join()].into_iter().zip(causes) {
        let error = result.unwrap_err();
        assert_eq!(error.to_string(), format!("the task {cause}"));
        assert_eq!(format!("{error:?}"), format!("JoinError(the task {cause})"));
    }
    assert_eq!(Interrupted.to_string(), "the task was interrupted");
}

#[test]
fn invoke_any_says_why_it_has_no_value() {
    let pool = ThreadPool::single();
    assert_eq!(
        format!("{:?}", pool.invoke_any(None::<fn()>).unwrap_err()),
        "InvokeError(invoke_any has no task to run: give it at least one)"
    );
    let late = pool.invoke_any_timeout([|_: &mut ebbpool::Context<'_>| ()], Duration::ZERO);
    assert_eq!(late.unwrap_err().to_string(), "no task succeeded within the time limit");
}

#[test]
fn every_error_passes_through_the_question_mark_also_when_its_closure_is_not_sync() {
    macro_rules! messages_as {
        ($error:ty) => {{
            let calls: [fn(&ThreadPool) -> Result<(), $error>; 6] = [
                |pool| Ok(pool.set_max_size(0)?),
                |pool| Ok(pool.submit(|| fail("no luck"))?.join()?),
                |pool| Ok(pool.invoke_any(None::<Box<dyn FnOnce() + Send>>)?),
                |pool| {
                    let started = open_gate();
                    Ok(pool.submit_with(sleeper(&started)).map(|nap| {
                        started.await_arrivals(1);
                        pool.shutdown_now();
                        nap.join()
                    })???)
                },
                |pool| {
                    let not_sync = Cell::new(1);
                    Ok(pool.execute(move || not_sync.set(2)).map(drop)?)
                },
                |pool| Ok(pool.try_execute_on(Cell::new(1), drop).map(drop)?),
            ];
            let pool = ThreadPool::single();
            calls.map(|call| call(&pool).unwrap_err().to_string())
        }};
    }
    let boxed = messages_as!(Box<dyn Error + Send + Sync>);
    assert_eq!(messages_as!(anyhow::Error), boxed);
    let starts = ["max size", "the task pan", "invoke_any", "the task was int", "pool", "pool"];
    for (message, start) in boxed.iter().zip(starts) {
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn stats_display_as_one_line() {
    let pool = pool(2, 5, Queue::Bounded(3));
    pool.submit(|| fail::<()>("counted")).unwrap().join().unwrap_err();
    let _busy = occupy(&pool, 1);
    let mut stats = pool.stats();
    stats.rejected = 4;
    let line = "running, workers 2/5 (1 active, largest 2), queued 0/3, completed 1, rejected 4, \
                panicked 1";
    assert_eq!(stats.to_string(), line);
    (stats.timers, stats.missed_runs) = (1, 1);
    assert_eq!(stats.to_string(), format!("{line}, timers 1, missed runs 1"));
}

#[test]
fn stats_display_the_timing_of_a_pool_that_keeps_it() {
    let mut stats = Builder::single().timing(true).build().unwrap().stats();
    let line = "running, workers 0/1 (0 active, largest 0), queued 0, completed 0, rejected 0, \
                panicked 0";
    assert_eq!(stats.to_string(), format!("{line}, waited 0.0ns, ran 0.0ns"));
    let timing = stats.timing.as_mut().unwrap();
    (timing.waited, timing.ran) = (MOMENT, HOUR);
    (timing.oldest_queued, timing.longest_running) = (Some(2 * MOMENT), Some(3 * MOMENT));
    assert_eq!(
        stats.to_string(),
        format!("{line}, waited 10.0ms, ran 3600.0s, oldest queued 20.0ms, longest running 30.0ms")
    );
}

#[test]
fn states_display_in_lower_case_and_compare_in_order() {
    use State::*;
    let states = [Running, Shutdown, Stop, Tidying, Terminated];
    assert!(states.is_sorted());
    let names = states.map(|state| state.to_string());
    assert_eq!(names, ["running", "shutdown", "stop", "tidying", "terminated"]);
    assert_eq!(format!("{Stop:>6}"), "  stop");
}

#[test]
fn every_type_has_a_debug_form() {
    let log = Log::new();
    let seen = log.clone();
    let builder = sized(1, 1, Queue::Bounded(1)).name("io");
    assert!(format!("{builder:?}").starts_with(r#"Builder { name: Some("io"), config: Config {"#));
    let pool =
        builder.rejection_handler(move |full| seen.push(format!("{full:?}"))).build().unwrap();
    let handle = r#"PoolHandle { name: "io", state: Running, .. }"#;
    assert_eq!(format!("{pool:?}"), format!("ThreadPool({handle})"));
    assert_eq!(format!("{:?}", pool.delay()), format!("Delay({handle})"));
    let context = pool.submit_with(|context| format!("{context:?}")).unwrap().join().unwrap();
    assert_eq!(context, "Context { is_interrupted: false }");

    let (_busy, queued) = saturate(&pool);
    pool.execute(|| ()).unwrap_err();
    assert_eq!(log.take(), [format!("Overflow {{ pool: {handle}, .. }}")]);
    assert_eq!(format!("{queued:?}"), "TaskHandle { is_finished: false }");
    assert_eq!(
        pool.scope(|scope| (format!("{scope:?} {:?}", scope.spawn(|| ())), scope.cancel()).0),
        "Scope { is_cancelled: false, .. } ScopedHandle { is_finished: false }"
    );
    let mut completions = pool.completions();
    completions.push(queued);
    assert_eq!(format!("{completions:?}"), "Completions { len: 1, .. }");
    assert_eq!(
        format!("{:?}", pool.shutdown_timeout(Duration::ZERO)),
        "ShutdownReport { terminated: false, stragglers: 1, unrun: [Job { .. }] }"
    );
}
