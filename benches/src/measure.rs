//! The method: entrants take turns, and each gets the median of its rounds.

use std::{
    env,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

const WARM_UP_ROUNDS: usize = 2;
/// A peer this many times slower than another, in every round of the warm-up, runs no more.
const HOPELESS: f64 = 2.0;

/// One way to run a row's program. Each call makes a fresh pool, and gives one figure.
pub struct Entrant {
    pub name: &'static str,
    pub run: Box<dyn FnMut() -> f64>,
}

impl Entrant {
    pub fn new(name: &'static str, run: impl FnMut() -> f64 + 'static) -> Self {
        Self { name, run: Box::new(run) }
    }
}

/// Each entrant's median. The first entrant is ebbpool, and the rest are its peers.
pub fn compare(entrants: &mut [Entrant], rounds: usize) -> Vec<f64> {
    let (count, mut random) = (entrants.len(), fastrand::Rng::with_seed(0));
    let mut take_turns = |mut order: Vec<usize>, rounds| {
        let mut figures = vec![Vec::new(); count];
        for _ in 0..rounds {
            random.shuffle(&mut order);
            order.iter().for_each(|&index| figures[index].push((entrants[index].run)()));
        }
        figures
    };
    let warm_up = take_turns((0..count).collect(), WARM_UP_ROUNDS);
    let worst_rounds = warm_up[1..].iter().map(|figures| range(figures).1);
    let bar = HOPELESS * worst_rounds.fold(f64::INFINITY, f64::min);
    let contenders = (0..count).filter(|&index| index == 0 || range(&warm_up[index]).0 <= bar);
    let figures = take_turns(contenders.collect(), rounds);
    let figure = |(figures, warm_up): (Vec<f64>, &Vec<f64>)| {
        if figures.is_empty() { range(warm_up).0 } else { median(figures) }
    };
    figures.into_iter().zip(&warm_up).map(figure).collect()
}

/// Nanoseconds a task.
pub fn timed(tasks: u64, program: impl FnOnce()) -> f64 {
    let start = Instant::now();
    program();
    per_task(start.elapsed(), tasks)
}

pub fn per_task(total: Duration, tasks: u64) -> f64 {
    total.as_nanos() as f64 / tasks as f64
}

pub fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

/// The least and the greatest.
pub fn range(figures: &[f64]) -> (f64, f64) {
    let widen = |(least, most): (f64, f64), &figure| (least.min(figure), most.max(figure));
    figures.iter().fold((f64::INFINITY, f64::NEG_INFINITY), widen)
}

/// Runs this program again, so that its figures owe nothing to the heap or the threads that other
/// runs left.
pub fn in_fresh_process(arguments: &[String]) -> Vec<f64> {
    let mut command = Command::new(env::current_exe().unwrap());
    let output = command.args(arguments).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "the run with {arguments:?} failed");
    let figures = String::from_utf8(output.stdout).unwrap();
    figures.split_whitespace().map(|figure| figure.parse().unwrap()).collect()
}

/// Keeps this thread, and every thread that it starts, on one core.
#[cfg(target_os = "linux")]
pub fn keep_to_one_core() {
    use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};
    let mut one = CpuSet::new();
    one.set(sched_getcpu());
    sched_setaffinity(None, &one).unwrap();
}

#[cfg(not(target_os = "linux"))]
pub fn keep_to_one_core() {
    unreachable!("only Linux has rows on one core");
}
