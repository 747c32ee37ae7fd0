//! The adaptive pool beside the best fixed size for each workload.

pub mod neighbours;
mod workloads;

use std::{
    error::Error,
    iter,
    num::NonZeroUsize,
    sync::{
        LazyLock,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use ebbpool::ThreadPool;
use neighbours::Neighbour;
use workloads::Workload;

use crate::measure::least;

/// The best fixed size is the least that comes this near to the best time.
const NEAR: f64 = 1.03;

#[derive(clap::Args)]
pub struct Options {
    /// waiting, computing, connections, mutex, phases or mix. With none it runs them all.
    names: Vec<String>,
    /// Processes that compute all the while.
    #[arg(long, default_value = "0")]
    busy: usize,
    /// The fixed sizes to compare with, in place of each workload's own.
    #[arg(long, value_delimiter = ',')]
    sizes: Vec<NonZeroUsize>,
    /// Prints the adaptive pool's size every 10 ms.
    #[arg(long)]
    trace: bool,
}

struct Run {
    seconds: f64,
    sizes: Vec<usize>,
    largest: usize,
}

pub fn report(options: &Options) -> Result<(), Box<dyn Error>> {
    let find = |name: &String| {
        let workload = workloads::ALL.into_iter().find(|workload| workload.name == name);
        workload.ok_or(format!("no workload is called `{name}`: --help shows them"))
    };
    let mut chosen: Vec<_> = options.names.iter().map(find).collect::<Result<_, _>>()?;
    if chosen.is_empty() {
        chosen.extend(workloads::ALL);
    }
    LazyLock::force(&workloads::SPEED);
    let _neighbours: Vec<_> =
        (0..options.busy).map(|_| Neighbour::start()).collect::<Result<_, _>>()?;

    print_line(["Tasks", "Best size", "Its time", "Adaptive", "Ratio", "Mean size", "Largest"]);
    print_line(["---"; 7]);
    chosen.iter().for_each(|workload| compare(workload, options));
    Ok(())
}

fn compare(workload: &Workload, options: &Options) {
    let mut sizes = Vec::from_iter(options.sizes.iter().map(|size| size.get()));
    if sizes.is_empty() {
        sizes.extend(workload.sizes);
    }
    let times =
        Vec::from_iter(sizes.iter().map(|&size| run(workload, ThreadPool::new(size)).seconds));
    let best_time = least(&times);
    let near = sizes.iter().zip(&times).filter(|&(_, &time)| time <= NEAR * best_time);
    let best_size = near.map(|(size, _)| size).min().unwrap();

    let adaptive = run(workload, ThreadPool::adaptive());
    if options.trace {
        eprintln!("{:?}", adaptive.sizes);
    }
    print_line([
        workload.name,
        &best_size.to_string(),
        &format!("{best_time:.2} s"),
        &format!("{:.2} s", adaptive.seconds),
        &format!("{:.2}", adaptive.seconds / best_time),
        &format!(
            "{:.1}",
            adaptive.sizes.iter().sum::<usize>() as f64 / adaptive.sizes.len() as f64
        ),
        &adaptive.largest.to_string(),
    ]);
}

fn run(workload: &Workload, pool: ThreadPool) -> Run {
    let (stop, stopped) = mpsc::channel::<()>();
    let handle = pool.handle();
    let sampler = thread::spawn(move || {
        let is_running = |_: &usize| {
            stopped.recv_timeout(Duration::from_millis(10)) == Err(RecvTimeoutError::Timeout)
        };
        Vec::from_iter(iter::repeat_with(|| handle.stats().size).take_while(is_running))
    });
    let (start, task) = (Instant::now(), workload.task);
    (0..workload.tasks).for_each(|number| _ = pool.execute(move || task(number)).unwrap());
    pool.wait_idle();
    let seconds = start.elapsed().as_secs_f64();
    drop(stop);
    Run { seconds, sizes: sampler.join().unwrap(), largest: pool.stats().largest }
}

fn print_line([name, size, time, adaptive, ratio, mean, largest]: [&str; 7]) {
    println!(
        "| {name:11} | {size:>9} | {time:>8} | {adaptive:>8} | {ratio:>5} | {mean:>9} | {largest:>7} |"
    );
}
