//! What the pools are asked to do. Each run gives one figure, and lower is better.

use std::{
    env,
    hint::black_box,
    process::Command,
    sync::{
        Arc, Barrier, RwLock,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use crate::pools::Pool;

#[derive(Clone, Copy, Debug)]
pub enum Task {
    Empty,
    Spin(Duration),
    Sleep(Duration),
}

#[derive(Clone, Copy, Debug)]
pub enum Workload {
    /// Nanoseconds a task, from the first submission until the last task has run.
    Flood { producers: u64, tasks: u64, task: Task },
    /// Nanoseconds for a submission and its join, one at a time.
    RoundTrip { tasks: u64 },
    /// Nanoseconds of the whole process's processor time a task.
    Trickle { tasks: u64, gap: Duration },
    /// Nanoseconds from submission to start, at the 99th percentile. Tasks arrive at random, at the
    /// rate that keeps the workers busy half the time.
    Latency { tasks: u64, task: Duration },
    /// Bytes of resident memory a queued task.
    Backlog { tasks: u64 },
}

impl Workload {
    pub fn run<P: Pool>(self, workers: usize, capacity: Option<usize>) -> f64 {
        let pool = P::new(workers, capacity);
        start_every_worker(&pool, workers);
        match self {
            Self::Flood { producers, tasks, task: Task::Empty } => {
                flood(&pool, producers, tasks, || ())
            }
            Self::Flood { producers, tasks, task: Task::Spin(span) } => {
                flood(&pool, producers, tasks, move || spin(span))
            }
            Self::Flood { producers, tasks, task: Task::Sleep(span) } => {
                flood(&pool, producers, tasks, move || thread::sleep(span))
            }
            Self::RoundTrip { tasks } => {
                let start = Instant::now();
                (0..tasks).for_each(|value| assert_eq!(pool.round_trip(value), value));
                per_task(start.elapsed(), tasks)
            }
            Self::Trickle { tasks, gap } => trickle(&pool, tasks, gap),
            Self::Latency { tasks, task } => latency(&pool, tasks, task, workers),
            Self::Backlog { tasks } => backlog(&pool, tasks, workers),
        }
    }
}

pub fn per_task(total: Duration, tasks: u64) -> f64 {
    total.as_nanos() as f64 / tasks as f64
}

pub fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

/// Runs this program again, so that its figures owe nothing to the heap that other runs left.
pub fn in_fresh_process(arguments: &[&str]) -> Vec<f64> {
    let output = Command::new(env::current_exe().unwrap()).args(arguments).output().unwrap();
    let figures = String::from_utf8(output.stdout).unwrap();
    figures.split_whitespace().map(|figure| figure.parse().unwrap()).collect()
}

fn spin(span: Duration) {
    let start = Instant::now();
    while start.elapsed() < span {}
}

fn start_every_worker(pool: &impl Pool, workers: usize) {
    let all_running = Arc::new(Barrier::new(workers + 1));
    for _ in 0..workers {
        let all_running = Arc::clone(&all_running);
        pool.execute(move || _ = all_running.wait());
    }
    all_running.wait();
    thread::sleep(Duration::from_millis(2));
}

/// Counts finished tasks on a cache line for each thread, so that counting is not what is measured.
struct Tally([Line; 128]);

#[repr(align(128))]
struct Line(AtomicU64);

static DONE: Tally = Tally([const { Line(AtomicU64::new(0)) }; 128]);

impl Tally {
    fn add(&self, amount: u64) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static LINE: usize = THREADS.fetch_add(1, Relaxed) % 128);
        let line = &self.0[LINE.with(|line| *line)].0;
        line.store(line.load(Relaxed) + amount, Relaxed);
    }

    /// Waits for exactly `total`, and starts again from zero.
    fn take(&self, total: u64) {
        while self.0.iter().map(|line| line.0.load(Relaxed)).sum::<u64>() != total {
            thread::sleep(Duration::from_micros(50));
        }
        self.0.iter().for_each(|line| line.0.store(0, Relaxed));
    }
}

/// Each closure captures a word, as any real one does.
fn execute_counted(pool: &impl Pool, task: impl FnOnce() + Send + 'static) {
    let one = black_box(1);
    pool.execute(move || {
        task();
        DONE.add(one);
    });
}

fn flood(
    pool: &impl Pool,
    producers: u64,
    tasks: u64,
    task: impl Fn() + Copy + Send + 'static,
) -> f64 {
    let start = Instant::now();
    thread::scope(|scope| {
        for _ in 0..producers {
            scope.spawn(move || (0..tasks / producers).for_each(|_| execute_counted(pool, task)));
        }
    });
    DONE.take(tasks);
    per_task(start.elapsed(), tasks)
}

fn trickle(pool: &impl Pool, tasks: u64, gap: Duration) -> f64 {
    let start = cpu_time::ProcessTime::now();
    for _ in 0..tasks {
        execute_counted(pool, || ());
        thread::sleep(gap);
    }
    DONE.take(tasks);
    per_task(start.elapsed(), tasks)
}

fn latency(pool: &impl Pool, tasks: u64, task: Duration, workers: usize) -> f64 {
    let waits: Arc<[AtomicU64]> = (0..tasks).map(|_| AtomicU64::new(0)).collect();
    let mean_gap = 2 * task / workers as u32;
    let mut random = fastrand::Rng::with_seed(1);
    let mut due = Instant::now();
    for index in 0..waits.len() {
        due += mean_gap.mul_f64(-(1.0 - random.f64()).ln());
        thread::sleep(due.saturating_duration_since(Instant::now()));
        let (waits, submitted) = (Arc::clone(&waits), Instant::now());
        execute_counted(pool, move || {
            waits[index].store(submitted.elapsed().as_nanos() as u64, Relaxed);
            spin(task);
        });
    }
    DONE.take(tasks);
    let mut waits: Vec<u64> = waits.iter().map(|wait| wait.load(Relaxed)).collect();
    waits.sort_unstable();
    waits[waits.len() * 99 / 100] as f64
}

fn backlog(pool: &impl Pool, tasks: u64, workers: usize) -> f64 {
    static GATE: RwLock<()> = RwLock::new(());
    let resident =
        || memory_stats::memory_stats().expect("this system reports memory").physical_mem as f64;
    let closed = GATE.write().unwrap();
    (0..workers).for_each(|_| pool.execute(|| drop(GATE.read())));
    let before = resident();
    (0..tasks).for_each(|_| execute_counted(pool, || ()));
    let grown = resident() - before;
    drop(closed);
    DONE.take(tasks);
    grown / tasks as f64
}
