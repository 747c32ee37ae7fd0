//! ebbpool beside its peers, interleaved in one process. docs/performance.md has the method.
//!
//!     cargo run --release --manifest-path benches/Cargo.toml -- [--rounds=N] [--chart=FILE] [NAME...]
//!
//! Each NAME selects the reports whose title contains it.

mod allocations;
mod chart;
mod jdk;
mod pools;
mod scale;
mod scopes;
mod workloads;

use std::{env, error::Error, time::Duration};

use jdk::Jdk;
use pools::{Channel, Ebbpool, Qubit};
use workloads::{Task, Workload, in_fresh_process, median};

type Run = fn(Workload, usize, Option<usize>) -> f64;

/// ebbpool first. Only it and the channel can be bounded.
const POOLS: [(&str, Run); 7] = [
    ("ebbpool", Workload::run::<Ebbpool>),
    ("channel", Workload::run::<Channel>),
    ("rayon", Workload::run::<rayon::ThreadPool>),
    ("threadpool", Workload::run::<threadpool::ThreadPool>),
    ("rusty_pool", Workload::run::<rusty_pool::ThreadPool>),
    ("tokio", Workload::run::<tokio::runtime::Runtime>),
    ("qubit", Workload::run::<Qubit>),
];

struct Case {
    name: &'static str,
    workload: Workload,
    workers: usize,
    has_unbounded_lane: bool,
    /// The capacity in the bounded lane.
    bound: Option<usize>,
    is_on_one_core: bool,
}

fn cases() -> Vec<Case> {
    let micros = Duration::from_micros;
    let case = |name, workers, workload| Case {
        name,
        workload,
        workers,
        has_unbounded_lane: true,
        bound: Some(1024),
        is_on_one_core: false,
    };
    let flood = |producers, tasks, task| Workload::Flood { producers, tasks, task };
    let empty = |producers| flood(producers, 320_000, Task::Empty);
    vec![
        case("flood 1×1", 1, empty(1)),
        case("flood 1×2", 2, empty(1)),
        case("flood 4×4", 4, empty(4)),
        case("1 µs tasks 1×2", 2, flood(1, 100_000, Task::Spin(micros(1)))),
        case("submit then join", 2, Workload::RoundTrip { tasks: 10_000 }),
        case(
            "processor time, a task each 500 µs",
            2,
            Workload::Trickle { tasks: 400, gap: micros(500) },
        ),
        case("64 workers, tasks sleep 1 ms", 64, flood(1, 6_400, Task::Sleep(micros(1000)))),
        case("16 producers, 4 workers", 4, empty(16)),
        Case {
            has_unbounded_lane: false,
            bound: Some(0),
            ..case("hand-off 1×2", 2, flood(1, 20_000, Task::Empty))
        },
        case(
            "99th percentile at half load",
            2,
            Workload::Latency { tasks: 3_000, task: micros(100) },
        ),
        Case { is_on_one_core: true, ..case("one core, flood 1×2", 2, empty(1)) },
        Case {
            is_on_one_core: true,
            ..case("one core, submit then join", 2, Workload::RoundTrip { tasks: 10_000 })
        },
        Case {
            bound: None,
            ..case("memory, a million queued", 2, Workload::Backlog { tasks: 1_000_000 })
        },
    ]
}

/// Prints one case's medians, and returns its two ratios.
fn compare(case: &Case, rounds: usize, mut jdk: Option<&mut Jdk>) -> [Option<f64>; 2] {
    let is_memory = matches!(case.workload, Workload::Backlog { .. });
    let mut entries: Vec<(usize, &str, Option<Run>, Vec<f64>)> = Vec::new();
    if case.has_unbounded_lane {
        entries.extend(POOLS.map(|(name, run)| (0, name, Some(run), Vec::new())));
        entries.push((0, "JDK", None, Vec::new()));
    }
    if case.bound.is_some() {
        entries.extend(POOLS[..2].iter().map(|&(name, run)| (1, name, Some(run), Vec::new())));
    }
    let mut random = fastrand::Rng::with_seed(0);
    let mut order: Vec<usize> = (0..entries.len()).collect();
    // The first two rounds warm everything up, the JDK's compiler most of all.
    for round in if is_memory { 2..3 } else { 0..rounds + 2 } {
        random.shuffle(&mut order);
        for &index in &order {
            let (lane, name, run, figures) = &mut entries[index];
            let figure = match run {
                Some(_) if is_memory => {
                    Some(in_fresh_process(&[&format!("--only={name}"), case.name])[0])
                }
                Some(run) => {
                    Some(run(case.workload, case.workers, case.bound.filter(|_| *lane == 1)))
                }
                None => jdk.as_mut().and_then(|jdk| jdk.run(case.workload, case.workers)),
            };
            figures.extend(figure.filter(|_| round >= 2));
        }
    }
    println!("\n{}, {} a task", case.name, if is_memory { "bytes" } else { "nanoseconds" });
    [0, 1].map(|wanted| {
        let lane =
            entries.iter().filter(|(lane, _, _, figures)| *lane == wanted && !figures.is_empty());
        let medians: Vec<(&str, f64)> =
            lane.map(|(_, name, _, figures)| (*name, median(figures.clone()))).collect();
        let ((_, ours), peers) = medians.split_first()?;
        let (best, theirs) = peers.iter().min_by(|a, b| a.1.total_cmp(&b.1))?;
        let all: Vec<String> =
            medians.iter().map(|(name, figure)| format!("{name} {figure:.0}")).collect();
        let ratio = ours / theirs;
        println!(
            "  {:9} {ratio:.2}× {best:10} | {}",
            ["unbounded", "bounded"][wanted],
            all.join(", ")
        );
        Some(ratio)
    })
}

/// Runs `code` with this thread, and every thread that it starts, on one core.
#[cfg(target_os = "linux")]
fn on_one_core<R>(code: impl FnOnce() -> R) -> Option<R> {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
    let (all, mut one) = (sched_getaffinity(None).unwrap(), CpuSet::new());
    one.set(sched_getcpu());
    sched_setaffinity(None, &one).unwrap();
    let result = code();
    sched_setaffinity(None, &all).unwrap();
    Some(result)
}

#[cfg(not(target_os = "linux"))]
fn on_one_core<R>(_: impl FnOnce() -> R) -> Option<R> {
    None
}

fn main() -> Result<(), Box<dyn Error>> {
    let (mut rounds, mut chart_path, mut only, mut names) = (9, None, None, Vec::new());
    for argument in env::args().skip(1) {
        match argument.split_once('=') {
            Some(("--rounds", n)) => {
                rounds =
                    n.parse().ok().filter(|&n| n > 0).ok_or("--rounds takes a number above 0")?
            }
            Some(("--chart", path)) => chart_path = Some(path.to_owned()),
            Some(("--backlog", request)) => {
                let usage = "--backlog takes queued|priority|timers,newest|oldest|random,SIZE";
                let [adding, cancelling] = scale::run(request).ok_or(usage)?;
                println!("{adding} {cancelling}");
                return Ok(());
            }
            Some(("--only", pool)) => {
                only = Some(
                    POOLS
                        .into_iter()
                        .find(|(name, _)| *name == pool)
                        .ok_or("--only takes a pool's name")?,
                )
            }
            _ => names.push(argument),
        }
    }
    let titles: Vec<&str> =
        cases().iter().map(|case| case.name).chain(["allocations", "scale", "scopes"]).collect();
    if let Some(name) = names.iter().find(|name| !titles.iter().any(|title| title.contains(*name)))
    {
        return Err(
            format!("no report is called `{name}`: choose from {}", titles.join("; ")).into()
        );
    }
    let is_wanted = |title: &str| names.is_empty() || names.iter().any(|name| title.contains(name));
    let cases = cases().into_iter().filter(|case| is_wanted(case.name));

    if let Some((_, run)) = only {
        cases.for_each(|case| println!("{}", run(case.workload, case.workers, None)));
        return Ok(());
    }
    let mut jdk = Jdk::start();
    let mut rows = Vec::new();
    for case in cases {
        let ratios = if case.is_on_one_core {
            on_one_core(|| compare(&case, rounds, Jdk::start().as_mut()))
        } else {
            Some(compare(&case, rounds, jdk.as_mut()))
        };
        rows.extend(ratios.map(|ratios| (case.name, ratios)));
    }
    if is_wanted("allocations") {
        allocations::report();
    }
    if is_wanted("scale") {
        scale::report(rounds);
    }
    if is_wanted("scopes") {
        scopes::report(rounds);
    }
    chart_path.map_or(Ok(()), |path| chart::draw(&path, &rows))
}
