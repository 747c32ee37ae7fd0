//! The method: entrants take turns, in rounds.

use std::{
    env,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use crate::machine;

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

/// One turn of every entrant.
pub struct Round {
    /// The machine's state at the time: see [`machine::line_trip`].
    pub line_trip: f64,
    /// Infinite for a peer that has dropped out.
    pub figures: Vec<f64>,
}

/// The first entrant is ebbpool, and the rest are its peers.
pub fn compare(entrants: &mut [Entrant], rounds: usize) -> Vec<Round> {
    let (count, mut random) = (entrants.len(), fastrand::Rng::with_seed(0));
    let mut round = |order: &mut [usize]| {
        let mut figures = vec![f64::INFINITY; count];
        random.shuffle(order);
        let before = machine::line_trip();
        for &index in &*order {
            figures[index] = (entrants[index].run)();
        }
        Round { line_trip: before.midpoint(machine::line_trip()), figures }
    };
    let mut order = Vec::from_iter(0..count);
    let warm_up = Vec::from_iter((0..WARM_UP_ROUNDS).map(|_| round(&mut order)));
    let is_hopeless = |peer: usize| {
        warm_up.iter().all(|round| round.figures[peer] > HOPELESS * least(&round.figures[1..]))
    };
    order.retain(|&index| index == 0 || !is_hopeless(index));
    (0..rounds).map(|_| round(&mut order)).collect()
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

pub fn median(figures: Vec<f64>) -> f64 {
    quartiles(figures)[1]
}

pub fn quartiles(mut figures: Vec<f64>) -> [f64; 3] {
    figures.sort_by(f64::total_cmp);
    [1, 2, 3].map(|quarters| figures[figures.len() * quarters / 4])
}

pub fn least(figures: &[f64]) -> f64 {
    figures.iter().copied().fold(f64::INFINITY, f64::min)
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
