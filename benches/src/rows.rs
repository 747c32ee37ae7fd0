//! What is measured, and against whom.

use std::time::Duration;

use crate::{
    measure::Entrant,
    pools::{Channel, Ebbpool, Pool, Qubit},
    programs::{
        BOUND, WORKERS, awaiting::Clients, handles, keyed, lifetime, map, pipeline, scopes,
        timeouts,
    },
    workloads::{Load, Task, Workload, beside_busy_threads},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Group {
    Floods,
    Programs,
    Costs,
    Others,
}

impl Group {
    pub fn title(self) -> &'static str {
        match self {
            Self::Floods => "floods",
            Self::Programs => "programs",
            Self::Costs => "costs",
            Self::Others => "others",
        }
    }
}

pub struct Row {
    pub group: Group,
    /// Selects the row on the command line.
    pub name: &'static str,
    pub title: &'static str,
    /// ebbpool first.
    pub entrants: Vec<Entrant>,
    pub is_memory: bool,
    pub is_on_one_core: bool,
}

type Program = fn(u64) -> f64;
type Run = fn(Workload, u64, usize, Option<usize>) -> f64;

/// Only the first two can be bounded.
const POOLS: [(&str, Run); 7] = [
    ("ebbpool", Workload::run::<Ebbpool>),
    ("channel", Workload::run::<Channel>),
    ("rayon", Workload::run::<rayon::ThreadPool>),
    ("threadpool", Workload::run::<threadpool::ThreadPool>),
    ("rusty_pool", Workload::run::<rusty_pool::ThreadPool>),
    ("tokio", Workload::run::<tokio::runtime::Runtime>),
    ("qubit", Workload::run::<Qubit>),
];

const FLOOD: u64 = 320_000;
const EMPTY_TASKS: Workload = flood(1, Task::Empty);
const SHORT_TASKS: Workload = flood(1, Task::Spin(micros(1)));
/// Keeps two workers busy half the time.
const HALF_LOAD: Load = Load { task: micros(100), gap: micros(100), is_random: true };
const ONE_CLIENT: Clients = Clients { count: 1, work: Duration::ZERO };
const MANY_CLIENTS: Clients = Clients { count: 64, work: micros(5) };

const fn micros(count: u64) -> Duration {
    Duration::from_micros(count)
}

const fn flood(producers: u64, task: Task) -> Workload {
    Workload::Flood { producers, task }
}

pub fn all() -> Vec<Row> {
    [floods(), programs(), costs(), others()].into_iter().flatten().collect()
}

#[rustfmt::skip]
fn floods() -> Vec<Row> {
    let row = |name, title, entrants| Row::new(Group::Floods, name, title, entrants);
    let through = |handle| ways(FLOOD, &[("ebbpool", handle), ("channel", handles::channel)]);
    let beside_channel = |work| pools(&POOLS[..2], work, FLOOD, WORKERS, None);
    vec![
        row("flood", "the default pool", through(handles::plain)),
        row("named", "through a named handle", through(handles::named)),
        row("lane", "in a lane of two", through(handles::lane)),
        row("deadline", "with a deadline", through(handles::deadline)),
        row("fresh-handle", "a new name and deadline for each", through(handles::fresh)),
        row("submit", "submitted, and the handle dropped", through(handles::submit)),
        row("keys", "over 5,000 keys", ways(FLOOD, &[
            ("ebbpool", |tasks| keyed::ebbpool(tasks, Some(BOUND))),
            ("shards", |tasks| keyed::shards(tasks, Some(BOUND))),
        ])),
        row("keys-unbounded", "over 5,000 keys, unbounded", ways(FLOOD, &[
            ("ebbpool", |tasks| keyed::ebbpool(tasks, None)),
            ("shards", |tasks| keyed::shards(tasks, None)),
        ])),
        row("unbounded", "an unbounded queue", unbounded(EMPTY_TASKS, FLOOD)),
        row("4x4", "4 producers, 4 workers", pools(&POOLS[..2], flood(4, Task::Empty), FLOOD, 4, Some(BOUND))),
        row("4x4-unbounded", "4 producers, 4 workers, unbounded", pools(&POOLS, flood(4, Task::Empty), FLOOD, 4, None)),
        row("counter", "one counter", bounded(flood(1, Task::Count), FLOOD)),
        row("counter-unbounded", "one counter, unbounded", beside_channel(flood(1, Task::Count))),
        row("counter-arc", "one counter in an Arc, unbounded", beside_channel(flood(1, Task::CountInArc))),
        row("counter-timer", "one counter and a timer, unbounded", ways(FLOOD, &[
            ("ebbpool", |tasks| with_timer_pending(flood(1, Task::Count), tasks)),
            ("channel", |tasks| flood(1, Task::Count).run::<Channel>(tasks, WORKERS, None)),
        ])),
    ]
}

#[rustfmt::skip]
fn programs() -> Vec<Row> {
    let row = |name, title, entrants| Row::new(Group::Programs, name, title, entrants);
    let many_clients = |call| ways(19_200, &[
        ("ebbpool", call),
        ("spawn_blocking", |calls| MANY_CLIENTS.spawn_blocking(calls)),
        ("blocking", |calls| MANY_CLIENTS.blocking(calls)),
    ]);
    vec![
        row("map", "ordered map of 2 µs items", ways(50_000, &[
            ("ebbpool", map::ebbpool),
            ("par_bridge", map::par_bridge),
            ("pariter", map::pariter),
        ])),
        row("tree", "tree of scoped tasks", ways(131_071, &[
            ("ebbpool", scopes::tree_ebbpool),
            ("rayon", scopes::tree_rayon),
        ])),
        row("divide", "divide and conquer", ways(32_768, &[
            ("ebbpool", scopes::divide_ebbpool),
            ("rayon", scopes::divide_rayon),
        ])),
        row("uneven", "an uneven split", ways(32_768, &[
            ("ebbpool", scopes::uneven_ebbpool),
            ("rayon", scopes::uneven_rayon),
        ])),
        row("flat-scope", "flat scope", ways(200_000, &[
            ("ebbpool", scopes::flat_ebbpool),
            ("rayon", scopes::flat_rayon),
        ])),
        row("join", "submit then join", bounded(Workload::RoundTrip, 5_000)),
        row("timeout", "schedule and cancel", ways(200_000, &[
            ("ebbpool", timeouts::ebbpool),
            ("scheduled-thread-pool", timeouts::scheduled_thread_pool),
        ])),
        row("build", "build, run eight tasks, drop", ways(300, &[
            ("ebbpool", lifetime::ebbpool),
            ("thread::scope", lifetime::thread_scope),
        ])),
        row("await", "64 tokio tasks await run", many_clients(|calls| MANY_CLIENTS.run(calls))),
        row("await-submit", "64 tokio tasks await submit_async", many_clients(|calls| MANY_CLIENTS.submit(calls))),
        row("await-one", "one tokio task awaits run", ways(2_000, &[
            ("ebbpool", |calls| ONE_CLIENT.run(calls)),
            ("spawn_blocking", |calls| ONE_CLIENT.spawn_blocking(calls)),
        ])),
        row("stages", "three stages", ways(10_000, &[
            ("ebbpool", pipeline::ebbpool),
            ("channel", pipeline::channels),
        ])),
        row("short", "1 µs tasks", bounded(SHORT_TASKS, 100_000)),
        row("short-unbounded", "1 µs tasks, unbounded", unbounded(SHORT_TASKS, 50_000)),
        row("short-busy", "1 µs tasks beside busy threads", ways(100_000, &[
            ("ebbpool", |tasks| beside_busy_threads(|| SHORT_TASKS.run::<Ebbpool>(tasks, WORKERS, Some(BOUND)))),
            ("channel", |tasks| beside_busy_threads(|| SHORT_TASKS.run::<Channel>(tasks, WORKERS, Some(BOUND)))),
        ])),
    ]
}

#[rustfmt::skip]
fn costs() -> Vec<Row> {
    let row = |name, title, entrants| Row::new(Group::Costs, name, title, entrants);
    let under = |load, tasks| unbounded(Workload::ProcessorTime(load), tasks);
    let steady = |task, gap| Load { task: micros(task), gap: micros(gap), is_random: false };
    let backlog = pools(&[POOLS[0], POOLS[2]], Workload::Backlog, 1_000_000, WORKERS, None);
    vec![
        row("cpu-idle", "processor time, nearly idle", under(steady(0, 500), 150)),
        row("cpu-light", "processor time, light load", under(steady(10, 100), 750)),
        row("cpu-half", "processor time, half load", under(HALF_LOAD, 750)),
        Row { is_memory: true, ..row("memory", "memory, a million queued", backlog) },
    ]
}

#[rustfmt::skip]
fn others() -> Vec<Row> {
    let row = |name, title, entrants| Row::new(Group::Others, name, title, entrants);
    let mut rows = vec![
        row("latency", "99th percentile at half load", unbounded(Workload::Latency(HALF_LOAD), 1_000)),
        row("hand-off", "a hand-off queue", pools(&POOLS[..2], EMPTY_TASKS, 10_000, WORKERS, Some(0))),
    ];
    if cfg!(target_os = "linux") {
        rows.extend([
            row("one-core-flood", "one core, a flood", bounded(EMPTY_TASKS, FLOOD)),
            row("one-core-join", "one core, submit then join", unbounded(Workload::RoundTrip, 5_000)),
        ].map(|row| Row { is_on_one_core: true, ..row }));
    }
    rows
}

impl Row {
    fn new(group: Group, name: &'static str, title: &'static str, entrants: Vec<Entrant>) -> Self {
        Self { group, name, title, entrants, is_memory: false, is_on_one_core: false }
    }
}

/// One program, as it is written for each entrant.
fn ways(tasks: u64, ways: &[(&'static str, Program)]) -> Vec<Entrant> {
    ways.iter().map(|&(name, run)| Entrant::new(name, move || run(tasks))).collect()
}

/// `fixed(2)` and every other pool.
fn unbounded(work: Workload, tasks: u64) -> Vec<Entrant> {
    pools(&POOLS, work, tasks, WORKERS, None)
}

/// A pool whose submitters wait for room, and a channel of the same bound.
fn bounded(work: Workload, tasks: u64) -> Vec<Entrant> {
    pools(&POOLS[..2], work, tasks, WORKERS, Some(BOUND))
}

fn pools(
    pools: &[(&'static str, Run)],
    work: Workload,
    tasks: u64,
    workers: usize,
    bound: Option<usize>,
) -> Vec<Entrant> {
    let entrant =
        |&(name, run): &(_, Run)| Entrant::new(name, move || run(work, tasks, workers, bound));
    pools.iter().map(entrant).collect()
}

fn with_timer_pending(work: Workload, tasks: u64) -> f64 {
    let pool = Ebbpool::started(WORKERS, None);
    let _timer = pool.0.schedule(Duration::from_secs(3600), || ()).unwrap().cancel_on_drop();
    work.run_on(&pool, tasks, WORKERS)
}
