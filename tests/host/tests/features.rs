//! The `tracing` and `serde` features.

use std::{
    fmt::{self, Write},
    ops::ControlFlow,
    sync::{Mutex, Once, mpsc},
    time::Duration,
};

use ebbpool::{Config, Policy, Queue, State, Stats, testing::TestPool};
use serde_json::json;
use tracing::{Event, Span, Subscriber, field::Field, info_span, span::Id};
use tracing_subscriber::{Layer, layer::Context, prelude::*, registry::LookupSpan};

const SECOND: Duration = Duration::from_secs(1);
const ONE: Config = Config::new().max_size(1).queue(Queue::Bounded(1));

/// Every event and every closed span of the process. Tests tell theirs apart by name.
static LINES: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Recorder;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Recorder {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = format!("{} {}", event.metadata().level(), event.metadata().target());
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            match field.name() {
                "message" => write!(line, " {value:?}"),
                name => write!(line, " {name}={value:?}"),
            }
            .unwrap();
        });
        LINES.lock().unwrap().push(line);
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        LINES.lock().unwrap().push(format!("closed {}", context.span(&id).unwrap().name()));
    }
}

fn traced(name: &'static str, config: Config) -> TestPool {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| tracing_subscriber::registry().with(Recorder).init());
    TestPool::builder().name(name).build(config).unwrap()
}

/// The events of the pool with this name, less that field.
fn events(pool: &str) -> Vec<String> {
    let field = format!(" pool={pool:?}");
    let lines = LINES.lock().unwrap();
    lines.iter().filter(|line| line.contains(&field)).map(|line| line.replace(&field, "")).collect()
}

fn is_closed(span: &str) -> bool {
    LINES.lock().unwrap().contains(&format!("closed {span}"))
}

fn span_name() -> Option<&'static str> {
    Span::current().metadata().map(|span| span.name())
}

#[test]
fn a_task_runs_in_the_span_that_submitted_it_and_the_next_does_not() {
    let pool = traced("spans", Config::new());
    let (sender, seen) = mpsc::channel();
    let look = move || sender.send(span_name()).unwrap();
    info_span!("executed").in_scope(|| pool.execute(look.clone()).unwrap());
    pool.execute(look.clone()).unwrap();
    info_span!("submitted").in_scope(|| pool.submit(look.clone()).unwrap());
    info_span!("scoped").in_scope(|| pool.scope(|scope| drop(scope.spawn(look.clone()))));
    info_span!("timer").in_scope(|| pool.schedule(SECOND, look.clone()).unwrap());
    let tick = move || {
        look();
        ControlFlow::Continue(())
    };
    info_span!("periodic").in_scope(|| pool.schedule_at_fixed_rate(SECOND, SECOND, tick).unwrap());
    pool.advance(2 * SECOND);
    assert_eq!(
        Vec::from_iter(seen.try_iter().map(|name| name.unwrap_or("none"))),
        ["executed", "none", "submitted", "scoped", "timer", "periodic", "periodic"]
    );
}

#[test]
fn a_task_keeps_its_span_when_its_joiner_or_a_job_s_owner_runs_it() {
    let pool = traced("elsewhere", Config::new());
    let handle = pool.handle();
    let joiner = move || {
        let inner = info_span!("inner").in_scope(|| handle.submit(span_name).unwrap());
        (inner.join().unwrap(), span_name())
    };
    let joiner = info_span!("outer").in_scope(|| pool.submit(joiner).unwrap());
    assert_eq!(joiner.join().unwrap(), (Some("inner"), Some("outer")));

    pool.execute(|| ()).unwrap();
    let unrun = info_span!("unrun").in_scope(|| pool.submit(span_name).unwrap());
    pool.shutdown_now().into_iter().for_each(|job| job.run());
    assert_eq!(unrun.join().unwrap(), Some("unrun"));
}

#[test]
fn a_span_stays_open_until_its_task_meets_its_fate() {
    let pool = traced("fates", ONE.policy(Policy::DiscardOldest));
    info_span!("ran").in_scope(|| pool.execute(|| ()).unwrap());
    info_span!("displaced").in_scope(|| pool.execute(|| ()).unwrap());
    let timer = info_span!("cancelled").in_scope(|| pool.schedule(SECOND, || ()).unwrap());
    let refused = info_span!("refused").in_scope(|| pool.try_execute(|| ()).unwrap_err());
    assert_eq!(["ran", "displaced", "cancelled"].map(is_closed), [false; 3]);

    let joined = info_span!("joined").in_scope(|| pool.submit(|| ()).unwrap());
    timer.cancel();
    pool.settle();
    assert_eq!(["ran", "displaced", "cancelled", "refused", "joined"].map(is_closed), [true; 5]);
    drop((refused, joined));
}

#[test]
fn growth_retirement_and_shutdown_are_events() {
    let config = Config::new().core_size(1).max_size(2).queue(Queue::HandOff).keep_alive(SECOND);
    let pool = traced("life", config);
    pool.execute(|| ()).unwrap();
    pool.execute(|| ()).unwrap();
    pool.advance(SECOND);
    pool.shutdown();
    pool.shutdown();
    pool.shutdown_now();
    pool.settle();
    assert_eq!(
        events("life"),
        [
            "DEBUG ebbpool worker started worker=0",
            "DEBUG ebbpool worker started worker=1",
            "DEBUG ebbpool worker retired worker=0",
            "INFO ebbpool state changed state=shutdown",
            "INFO ebbpool state changed state=stop",
            "DEBUG ebbpool worker retired worker=1",
            "INFO ebbpool state changed state=terminated",
        ]
    );
}

#[test]
fn each_rejection_is_one_event_and_a_task_on_its_caller_or_over_the_bound_is_none() {
    let pool = traced("full", ONE);
    pool.fail_next_spawn();
    for policy in [Policy::Abort; 4].into_iter().chain([
        Policy::CallerRuns,
        Policy::Discard,
        Policy::DiscardOldest,
    ]) {
        pool.set_policy(policy).unwrap();
        drop(pool.execute(|| ()));
    }
    pool.scope(|scope| drop(scope.spawn(|| ())));
    drop(pool.schedule_at_fixed_rate(SECOND, Duration::ZERO, || ControlFlow::Break(())));
    assert_eq!(
        events("full"),
        [
            "WARN ebbpool task refused reason=SpawnFailed",
            "WARN ebbpool task refused reason=Saturated",
            "WARN ebbpool task discarded",
            "WARN ebbpool task displaced",
            "DEBUG ebbpool worker started worker=0",
            "WARN ebbpool task refused reason=ZeroPeriod",
        ]
    );
    assert_eq!(pool.stats().rejected, 5);
}

#[test]
fn each_panic_of_a_task_or_a_destructor_is_one_event_with_its_message() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("in a destructor");
        }
    }
    let pool = traced("panics", Config::new());
    pool.execute(|| panic!("executed")).unwrap();
    assert!(pool.submit(|| std::panic::panic_any(7)).unwrap().join().is_err());
    let bomb = Bomb;
    pool.schedule(SECOND, move || drop(bomb)).unwrap().cancel();
    assert_eq!(
        events("panics")[1..],
        [
            "ERROR ebbpool panic caught panic=\"executed\"",
            "ERROR ebbpool panic caught",
            "ERROR ebbpool panic caught panic=\"in a destructor\"",
        ]
    );
}

#[test]
fn stats_go_to_json_and_back() {
    let pool = TestPool::new(ONE.timing(true)).unwrap();
    for _ in 0..3 {
        drop(pool.submit_with(|context| context.sleep(2 * SECOND)));
    }
    pool.advance(3 * SECOND);
    let seconds = |secs| json!({ "secs": secs, "nanos": 0 });
    let expected = json!({
        "state": "running", "size": 1, "active": 1, "queued": 0, "largest": 1, "core_size": 1,
        "max_size": 1, "queue_capacity": 1, "timers": 0, "completed": 1, "rejected": 1,
        "panicked": 0, "missed_runs": 0, "accepted": 2, "cancelled": 0, "expired": 0,
        "timing": {
            "waited": seconds(2), "ran": seconds(2), "oldest_queued": null,
            "longest_running": seconds(1),
        },
    });
    assert_eq!(serde_json::to_value(pool.stats()).unwrap(), expected);
    assert_eq!(serde_json::from_value::<Stats>(expected).unwrap(), pool.stats());
}

#[test]
fn a_state_is_serialized_as_it_is_displayed() {
    use State::{Running, Shutdown, Stop, Terminated, Tidying};
    for state in [Running, Shutdown, Stop, Tidying, Terminated] {
        assert_eq!(serde_json::to_value(state).unwrap(), state.to_string());
    }
}
