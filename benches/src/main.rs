//! ebbpool beside its peers. docs/performance.md has the method.
//!
//!     cargo run --release --manifest-path benches/Cargo.toml -- --help

mod adaptive;
mod chart;
mod machine;
mod measure;
mod pools;
mod programs;
mod rows;
mod scale;
mod summary;
mod workloads;

use std::{error::Error, num::NonZeroUsize, path::PathBuf, process::ExitCode};

use clap::{Parser, Subcommand};
use measure::{Round, compare, in_fresh_process, median};
use rows::Row;
use summary::Results;

/// Measures ebbpool beside its peers, and prints each row's ratio to the best of them.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Options {
    #[command(subcommand)]
    report: Option<Report>,
    /// The rows, or groups of rows, to run. With none it runs them all.
    names: Vec<String>,
    /// Lists the rows, by group.
    #[arg(long)]
    list: bool,
    /// Runs of each row, each in a fresh process. Several are more likely to meet both of a
    /// machine's states.
    #[arg(long, default_value = "1")]
    runs: NonZeroUsize,
    /// Turns that each pool takes in a run.
    #[arg(long, default_value = "9")]
    rounds: NonZeroUsize,
    /// Draws the programs and the floods, as SVG.
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Runs only this pool, in this process, and prints its figure: for a profiler.
    #[arg(long, value_name = "POOL")]
    only: Option<String>,
    /// Makes one run in this process, and prints each round's line trip and figures.
    #[arg(long, hide = true)]
    here: bool,
}

/// Reports that are no rows.
#[derive(Subcommand)]
enum Report {
    /// The adaptive pool beside the best fixed size.
    Adaptive(adaptive::Options),
    #[command(hide = true)]
    Neighbour,
    /// How the cost of adding and cancelling grows with the backlog.
    Scale {
        /// Runs one case, in this process.
        #[arg(value_name = "KIND,ORDER,SIZE")]
        case: Option<String>,
    },
}

fn main() -> ExitCode {
    let outcome = run(&Options::parse()).inspect_err(|error| eprintln!("error: {error}"));
    if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn run(options: &Options) -> Result<(), Box<dyn Error>> {
    match &options.report {
        Some(Report::Adaptive(options)) => adaptive::report(options)?,
        Some(Report::Neighbour) => adaptive::neighbours::be_one()?,
        Some(Report::Scale { case: None }) => scale::report(),
        Some(Report::Scale { case: Some(case) }) => {
            let usage = "a case is queued|priority|timers,newest|oldest|random,SIZE";
            let [adding, cancelling] = scale::run(case).ok_or(usage)?;
            println!("{adding} {cancelling}");
        }
        None if options.list => {
            for row in select(&options.names)? {
                println!("{:10}{:19}{}", row.group.title(), row.name, row.title);
            }
        }
        None if options.here || options.only.is_some() => {
            select(&options.names)?.into_iter().try_for_each(|row| run_here(row, options))?;
        }
        None => report(select(&options.names)?, options)?,
    }
    Ok(())
}

fn select(names: &[String]) -> Result<Vec<Row>, String> {
    let mut rows = rows::all();
    let is_called = |row: &Row, name: &str| row.name == name || row.group.title() == name;
    if let Some(name) = names.iter().find(|name| !rows.iter().any(|row| is_called(row, name))) {
        return Err(format!("no row or group is called `{name}`: --list shows them"));
    }
    rows.retain(|row| names.is_empty() || names.iter().any(|name| is_called(row, name)));
    Ok(rows)
}

fn report(rows: Vec<Row>, options: &Options) -> Result<(), Box<dyn Error>> {
    let mut all = Vec::from_iter(rows.into_iter().map(|row| Results { row, rounds: Vec::new() }));
    summary::print_head();
    // A row's runs lie far apart, so that one noisy moment spoils only one of them.
    for runs_left in (0..options.runs.get()).rev() {
        for results in &mut all {
            results.rounds.extend(run_apart(&results.row, options));
            if runs_left == 0 {
                results.print();
            }
        }
    }
    options.chart.as_ref().map_or(Ok(()), |path| chart::draw(path, &all))
}

fn run_apart(row: &Row, options: &Options) -> Vec<Round> {
    if row.is_memory {
        let alone = |pool| [row.name.into(), format!("--only={pool}"), "--rounds=1".into()];
        let figures = row.entrants.iter().flat_map(|pool| in_fresh_process(&alone(pool.name)));
        return vec![Round { line_trip: f64::NAN, figures: figures.collect() }];
    }
    let rounds = format!("--rounds={}", options.rounds);
    let numbers = in_fresh_process(&[row.name.into(), "--here".into(), rounds]);
    let round = |numbers: &[f64]| Round { line_trip: numbers[0], figures: numbers[1..].to_vec() };
    numbers.chunks(1 + row.entrants.len()).map(round).collect()
}

fn run_here(mut row: Row, options: &Options) -> Result<(), String> {
    if row.is_on_one_core {
        machine::keep_to_one_core();
    }
    let rounds = options.rounds.get();
    let Some(only) = &options.only else {
        for Round { line_trip, figures } in compare(&mut row.entrants, rounds) {
            let figures = Vec::from_iter(figures.iter().map(f64::to_string));
            println!("{line_trip} {}", figures.join(" "));
        }
        return Ok(());
    };
    let pools = Vec::from_iter(row.entrants.iter().map(|entrant| entrant.name)).join(", ");
    let entrant = row.entrants.iter_mut().find(|entrant| entrant.name == only);
    let entrant =
        entrant.ok_or_else(|| format!("`{}` has no `{only}`: it has {pools}", row.name))?;
    println!("{}", median((0..rounds).map(|_| (entrant.run)()).collect()));
    Ok(())
}
