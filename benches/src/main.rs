//! ebbpool beside its peers. docs/performance.md has the method.
//!
//!     cargo run --release --manifest-path benches/Cargo.toml -- --help
//!
//! Built with `RUSTFLAGS='--cfg ebbpool_count_holds'`, it counts the holds of the pool's lock in each
//! row instead, since counting would spoil the times.

mod allocations;
mod chart;
#[cfg(ebbpool_count_holds)]
mod holds;
mod jdk;
mod measure;
mod pools;
mod programs;
mod rows;
mod scale;
mod summary;
mod workloads;

use std::{error::Error, num::NonZeroUsize, path::PathBuf, process::ExitCode};

use clap::Parser;
use measure::{compare, in_fresh_process, keep_to_one_core, median};
use rows::Row;
use summary::Results;

/// Reports that are no rows. They run only when named.
const REPORTS: [&str; 2] = ["allocations", "scale"];

/// Measures ebbpool beside its peers, and prints each row's ratio against its target.
#[derive(Parser)]
struct Options {
    /// Selects the row of this name, or else those whose name or group contains it. `allocations`
    /// and `scale` are further reports.
    names: Vec<String>,
    /// Lists the rows, by group.
    #[arg(long)]
    list: bool,
    /// Runs of each row, each in a fresh process. The ratio is their median.
    #[arg(long, default_value = "1")]
    runs: NonZeroUsize,
    /// Turns that each pool takes in a run. Its figure is their median.
    #[arg(long, default_value = "9")]
    rounds: NonZeroUsize,
    /// Adds the JDK's ThreadPoolExecutor to the peers. It needs Java 17.
    #[arg(long)]
    jdk: bool,
    /// Draws the whole programs and the floods, as SVG.
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Runs only this pool, in this process, and prints its figure: for a profiler.
    #[arg(long, value_name = "POOL")]
    only: Option<String>,
    /// Runs one case of `scale` in this process: for a profiler.
    #[arg(long, value_name = "KIND,ORDER,SIZE")]
    backlog: Option<String>,
    /// Makes one run in this process, and prints each pool's figure.
    #[arg(long, hide = true)]
    here: bool,
}

fn main() -> ExitCode {
    let outcome = run(&Options::parse()).inspect_err(|error| eprintln!("error: {error}"));
    if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn run(options: &Options) -> Result<(), Box<dyn Error>> {
    if let Some(request) = &options.backlog {
        let usage = "--backlog takes queued|priority|timers,newest|oldest|random,SIZE";
        let [adding, cancelling] = scale::run(request).ok_or(usage)?;
        println!("{adding} {cancelling}");
        return Ok(());
    }
    let rows = select(rows::all(options.jdk), &options.names)?;
    if options.list {
        rows.iter().for_each(|row| println!("{}: {}", row.group.title(), row.name));
    } else if options.here || options.only.is_some() {
        rows.into_iter().try_for_each(|row| run_here(row, options))?;
    } else if cfg!(ebbpool_count_holds) {
        #[cfg(ebbpool_count_holds)]
        holds::report(rows);
    } else {
        report(rows, options)?;
    }
    Ok(())
}

fn select(mut rows: Vec<Row>, names: &[String]) -> Result<Vec<Row>, String> {
    let mut wanted = Vec::new();
    for name in names.iter().filter(|name| !REPORTS.contains(&name.as_str())) {
        let is_exact = rows.iter().any(|row| row.name == *name);
        let is_part = |row: &Row| row.name.contains(name) || row.group.title().contains(name);
        let found =
            rows.iter().filter(|row| if is_exact { row.name == *name } else { is_part(row) });
        let found = Vec::from_iter(found.map(|row| row.name.clone()));
        if found.is_empty() {
            return Err(format!("no row is called `{name}`: --list shows them"));
        }
        wanted.extend(found);
    }
    rows.retain(|row| names.is_empty() || wanted.contains(&row.name));
    Ok(rows)
}

fn report(rows: Vec<Row>, options: &Options) -> Result<(), Box<dyn Error>> {
    let mut all = Vec::from_iter(rows.into_iter().map(|row| Results { row, runs: Vec::new() }));
    // A row's runs lie far apart, so that one noisy moment spoils only one of them.
    for _ in 0..options.runs.get() {
        for results in &mut all {
            results.runs.push(run_apart(&results.row, options));
            results.print_latest();
        }
    }
    if !all.is_empty() {
        summary::print(&all);
    }
    let is_named = |report| options.names.iter().any(|name| name == report);
    if is_named("allocations") {
        allocations::report();
    }
    if is_named("scale") {
        scale::report(options.rounds.get());
    }
    options.chart.as_ref().map_or(Ok(()), |path| chart::draw(path, &all))
}

/// Each entrant's figure in one run.
fn run_apart(row: &Row, options: &Options) -> Vec<f64> {
    if row.is_memory {
        let alone = |pool| [row.name.clone(), format!("--only={pool}"), "--rounds=1".into()];
        return row.entrants.iter().flat_map(|pool| in_fresh_process(&alone(pool.name))).collect();
    }
    let mut arguments =
        vec![row.name.clone(), "--here".into(), format!("--rounds={}", options.rounds)];
    arguments.extend(options.jdk.then(|| "--jdk".into()));
    in_fresh_process(&arguments)
}

fn run_here(mut row: Row, options: &Options) -> Result<(), String> {
    if row.is_on_one_core {
        keep_to_one_core();
    }
    let rounds = options.rounds.get();
    let Some(only) = &options.only else {
        compare(&mut row.entrants, rounds).iter().for_each(|figure| println!("{figure}"));
        return Ok(());
    };
    let pools = Vec::from_iter(row.entrants.iter().map(|entrant| entrant.name)).join(", ");
    let entrant = row.entrants.iter_mut().find(|entrant| entrant.name == only);
    let entrant =
        entrant.ok_or_else(|| format!("`{}` has no `{only}`: it has {pools}", row.name))?;
    println!("{}", median((0..rounds).map(|_| (entrant.run)()).collect()));
    Ok(())
}
