//! What is measured, against whom, and the ratio to stay within.

use std::time::Duration;

use crate::{
    jdk,
    measure::Entrant,
    pools::{Channel, Ebbpool, Qubit, WithTimer},
    programs::{awaiting::Clients, keyed, map, pipeline, scopes, timeouts},
    workloads::{Load, Task, Workload, beside_busy_threads},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Group {
    Programs,
    Floods,
    Services,
    Costs,
    Others,
}

impl Group {
    pub fn title(self) -> &'static str {
        match self {
            Self::Programs => "whole programs",
            Self::Floods => "floods",
            Self::Services => "services",
            Self::Costs => "processor time and memory",
            Self::Others => "other shapes",
        }
    }
}

pub struct Row {
    pub group: Group,
    pub name: String,
    /// The most that ebbpool's figure should be, over the best peer's. With none it is only reported.
    pub target: Option<f64>,
    #[cfg_attr(not(ebbpool_count_holds), expect(dead_code))]
    pub tasks: u64,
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

const BOUND: usize = 1024;
const FLOOD: u64 = 320_000;
const SHORT_TASKS: Workload = Workload::Flood { producers: 1, task: Task::Spin(micros(1)) };
/// Keeps two workers busy half the time.
const HALF_LOAD: Load = Load { task: micros(100), gap: micros(100), is_random: true };
const ONE_CLIENT: Clients = Clients { count: 1, work: Duration::ZERO };
const MANY_CLIENTS: Clients = Clients { count: 64, work: micros(5) };

const fn micros(count: u64) -> Duration {
    Duration::from_micros(count)
}

const fn empty_tasks(producers: u64) -> Workload {
    Workload::Flood { producers, task: Task::Empty }
}

pub fn all(with_jdk: bool) -> Vec<Row> {
    let mut table = Table { rows: Vec::new(), group: Group::Programs, with_jdk };
    table.programs();
    table.floods();
    table.services();
    table.costs();
    table.others();
    table.rows
}

struct Table {
    rows: Vec<Row>,
    group: Group,
    with_jdk: bool,
}

impl Table {
    #[rustfmt::skip]
    fn programs(&mut self) {
        self.program("ordered map of 2 µs items", 1.2, 50_000, &[
            ("ebbpool", map::ebbpool),
            ("par_bridge", map::par_bridge),
            ("pariter", map::pariter),
        ]);
        self.program("tree of scoped tasks", 1.5, 131_071, &[
            ("ebbpool", scopes::tree_ebbpool),
            ("rayon", scopes::tree_rayon),
        ]);
        self.program("divide and conquer", 1.1, 65_536, &[
            ("ebbpool", scopes::divide_ebbpool),
            ("rayon", scopes::divide_rayon),
        ]);
        self.program("flat scope", 1.0, 200_000, &[
            ("ebbpool", scopes::flat_ebbpool),
            ("rayon", scopes::flat_rayon),
        ]);
        self.program("schedule and cancel a time-out", 1.5, 200_000, &[
            ("ebbpool", timeouts::ebbpool),
            ("scheduled-thread-pool", timeouts::scheduled_thread_pool),
        ]);
        self.program("64 tokio tasks await 5 µs", 1.0, 19_200, &[
            ("ebbpool", |calls| MANY_CLIENTS.submit(calls)),
            ("spawn_blocking", |calls| MANY_CLIENTS.spawn_blocking(calls)),
            ("blocking", |calls| MANY_CLIENTS.blocking(calls)),
        ]);
        self.program("three pools in a row", 1.0, 10_000, &[
            ("ebbpool", pipeline::ebbpool),
            ("channel", pipeline::channels),
        ]);
        self.program("1 µs tasks beside busy threads", 1.0, 100_000, &[
            ("ebbpool", |tasks| beside_busy_threads(|| SHORT_TASKS.run::<Ebbpool>(tasks, 2, Some(BOUND)))),
            ("channel", |tasks| beside_busy_threads(|| SHORT_TASKS.run::<Channel>(tasks, 2, Some(BOUND)))),
        ]);
        self.both("1 µs tasks 1×2", Some(1.0), SHORT_TASKS, 100_000, 2);
        self.both("submit then join", Some(1.0), Workload::RoundTrip, 5_000, 2);
    }

    #[rustfmt::skip]
    fn floods(&mut self) {
        self.group = Group::Floods;
        self.both("flood 1×1", Some(0.6), empty_tasks(1), FLOOD, 1);
        self.both("flood 1×2", Some(0.6), empty_tasks(1), FLOOD, 2);
        self.both("flood 4×4", Some(0.6), empty_tasks(4), FLOOD, 4);
        self.program("flood 1×2, a timer pending", 0.6, FLOOD, &[
            ("ebbpool", |tasks| empty_tasks(1).run::<WithTimer>(tasks, 2, None)),
            ("channel", |tasks| empty_tasks(1).run::<Channel>(tasks, 2, None)),
        ]);
    }

    #[rustfmt::skip]
    fn services(&mut self) {
        self.group = Group::Services;
        for (count, keys) in [("a thousand", 1_000), ("a million", 1_000_000)] {
            for (suffix, bound) in [("", None), (", bounded", Some(BOUND))] {
                let tasks = 1_000_000;
                self.add(&format!("keyed, {count} keys{suffix}"), Some(3.0), tasks, vec![
                    Entrant::new("ebbpool", move || keyed::keyed(tasks, keys, bound)),
                    Entrant::new("plain tasks", move || keyed::plain(tasks, bound)),
                ]);
            }
        }
        self.program("run, from one tokio task", 1.1, 3_000, &[
            ("ebbpool", |calls| ONE_CLIENT.run(calls)),
            ("spawn_blocking", |calls| ONE_CLIENT.spawn_blocking(calls)),
        ]);
        self.program("run, from 64 tokio tasks", 1.1, 19_200, &[
            ("ebbpool", |calls| MANY_CLIENTS.run(calls)),
            ("spawn_blocking", |calls| MANY_CLIENTS.spawn_blocking(calls)),
        ]);
    }

    fn costs(&mut self) {
        self.group = Group::Costs;
        let steady = |task, gap| Load { task: micros(task), gap: micros(gap), is_random: false };
        for (name, load, tasks) in [
            ("processor time, nearly idle", steady(0, 500), 150),
            ("processor time, light load", steady(10, 100), 750),
            ("processor time, half load", HALF_LOAD, 750),
        ] {
            self.unbounded(name, Some(1.1), Workload::ProcessorTime(load), tasks, 2);
        }
        self.unbounded("memory, a million queued", Some(1.2), Workload::Backlog, 1_000_000, 2)
            .is_memory = true;
    }

    fn others(&mut self) {
        self.group = Group::Others;
        self.unbounded(
            "99th percentile at half load",
            None,
            Workload::Latency(HALF_LOAD),
            1_500,
            2,
        );
        self.both("16 producers, 4 workers", None, empty_tasks(16), FLOOD, 4);
        let sleeps = Workload::Flood { producers: 1, task: Task::Sleep(micros(1000)) };
        self.unbounded("64 workers, tasks sleep 1 ms", None, sleeps, 3_200, 64);
        self.bounded("hand-off 1×2", None, empty_tasks(1), 10_000, 2, 0);
        if cfg!(target_os = "linux") {
            self.unbounded("one core, empty tasks", None, empty_tasks(1), FLOOD, 2)
                .is_on_one_core = true;
            self.unbounded("one core, round trips", None, Workload::RoundTrip, 5_000, 2)
                .is_on_one_core = true;
        }
    }

    fn program(&mut self, name: &str, target: f64, tasks: u64, ways: &[(&'static str, Program)]) {
        let entrants = ways.iter().map(|&(name, run)| Entrant::new(name, move || run(tasks)));
        self.add(name, Some(target), tasks, entrants.collect());
    }

    /// Like against like: a row with no bound, and a row with one.
    fn both(
        &mut self,
        name: &str,
        target: Option<f64>,
        work: Workload,
        tasks: u64,
        workers: usize,
    ) {
        self.unbounded(name, target, work, tasks, workers);
        self.bounded(&format!("{name}, bounded"), target, work, tasks, workers, BOUND);
    }

    /// `fixed(workers)` against every other pool.
    fn unbounded(
        &mut self,
        name: &str,
        target: Option<f64>,
        work: Workload,
        tasks: u64,
        workers: usize,
    ) -> &mut Row {
        let pools =
            POOLS.map(|(name, run)| Entrant::new(name, move || run(work, tasks, workers, None)));
        let jdk = jdk::entrant(work, tasks, workers).filter(|_| self.with_jdk);
        self.add(name, target, tasks, pools.into_iter().chain(jdk).collect())
    }

    /// A pool whose submitters wait for room, against a channel of the same bound.
    fn bounded(
        &mut self,
        name: &str,
        target: Option<f64>,
        work: Workload,
        tasks: u64,
        workers: usize,
        bound: usize,
    ) {
        let entrant = |&(name, run): &(&'static str, Run)| {
            Entrant::new(name, move || run(work, tasks, workers, Some(bound)))
        };
        self.add(name, target, tasks, POOLS[..2].iter().map(entrant).collect());
    }

    fn add(
        &mut self,
        name: &str,
        target: Option<f64>,
        tasks: u64,
        entrants: Vec<Entrant>,
    ) -> &mut Row {
        let (group, name) = (self.group, name.to_owned());
        self.rows.push(Row {
            group,
            name,
            target,
            tasks,
            entrants,
            is_memory: false,
            is_on_one_core: false,
        });
        self.rows.last_mut().unwrap()
    }
}
