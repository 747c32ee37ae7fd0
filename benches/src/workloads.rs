//! Streams of tasks that every pool can take. Each run gives one figure, and lower is better.

use std::{
    hint::black_box,
    sync::{
        Arc, RwLock,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use crate::{
    measure::{per_task, timed},
    pools::Pool,
};

#[derive(Clone, Copy, Debug)]
pub enum Task {
    Empty,
    Spin(Duration),
    /// Adds to one counter, which every task borrows.
    Count,
    /// The same, but each task has a clone of the counter's `Arc`.
    CountInArc,
}

/// Tasks that arrive by the clock, however the pool keeps up.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub task: Duration,
    pub gap: Duration,
    /// Whether `gap` is only the mean, as between independent clients.
    pub is_random: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Workload {
    /// Nanoseconds a task, from the first submission until the last task has run.
    Flood { producers: u64, task: Task },
    /// Nanoseconds for a submission and its join, one at a time.
    RoundTrip,
    /// Nanoseconds of the whole process's processor time a task.
    ProcessorTime(Load),
    /// Nanoseconds from submission to start, at the 99th percentile.
    Latency(Load),
    /// Bytes of resident memory a queued task.
    Backlog,
}

impl Workload {
    pub fn run<P: Pool>(self, tasks: u64, workers: usize, capacity: Option<usize>) -> f64 {
        self.run_on(&P::started(workers, capacity), tasks, workers)
    }

    pub fn run_on(self, pool: &impl Pool, tasks: u64, workers: usize) -> f64 {
        match self {
            Self::Flood { producers, task } => task.flood(pool, producers, tasks),
            Self::RoundTrip => timed(tasks, || {
                (0..tasks).for_each(|value| assert_eq!(pool.round_trip(value), value));
            }),
            Self::ProcessorTime(load) => processor_time(pool, tasks, load),
            Self::Latency(load) => latency(pool, tasks, load),
            Self::Backlog => backlog(pool, tasks, workers),
        }
    }
}

impl Task {
    fn flood(self, pool: &impl Pool, producers: u64, tasks: u64) -> f64 {
        static COUNTER: Line = Line(AtomicU64::new(0));
        let add = |counter: &Line| _ = counter.0.fetch_add(1, Relaxed);
        match self {
            Self::Empty => flood(producers, tasks, |_| pool.execute(counted(|| ()))),
            Self::Spin(span) => {
                flood(producers, tasks, |_| pool.execute(counted(move || spin(span))))
            }
            Self::Count => {
                flood(producers, tasks, |_| pool.execute(counted(move || add(&COUNTER))))
            }
            Self::CountInArc => {
                let counter = Arc::new(Line(AtomicU64::new(0)));
                flood(producers, tasks, |_| {
                    let counter = Arc::clone(&counter);
                    pool.execute(counted(move || add(&counter)));
                })
            }
        }
    }
}

pub fn spin(span: Duration) {
    let start = Instant::now();
    while start.elapsed() < span {}
}

/// Runs `code` while two other threads want a core each.
pub fn beside_busy_threads(code: impl FnOnce() -> f64) -> f64 {
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    spin(Duration::from_micros(10));
                }
            });
        }
        let figure = code();
        is_over.store(true, Relaxed);
        figure
    })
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
pub fn counted(task: impl FnOnce() + Send + 'static) -> impl FnOnce() + Send + 'static {
    let one = black_box(1);
    move || {
        task();
        DONE.add(one);
    }
}

/// Times `tasks` calls of `submit`, which each give a pool one [`counted`] task, until all have run.
pub fn flood(producers: u64, tasks: u64, submit: impl Fn(u64) + Sync) -> f64 {
    timed(tasks, || {
        thread::scope(|scope| {
            for _ in 0..producers {
                scope.spawn(|| (0..tasks / producers).for_each(&submit));
            }
        });
        DONE.take(tasks);
    })
}

impl Load {
    /// Yields each task's number when it is due.
    fn arrivals(self, tasks: u64) -> impl Iterator<Item = usize> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut due = Instant::now();
        (0..tasks as usize).inspect(move |_| {
            due += self.gap.mul_f64(if self.is_random { -(1.0 - random.f64()).ln() } else { 1.0 });
            thread::sleep(due.saturating_duration_since(Instant::now()));
        })
    }
}

fn processor_time(pool: &impl Pool, tasks: u64, load: Load) -> f64 {
    let (start, task) = (cpu_time::ProcessTime::now(), load.task);
    load.arrivals(tasks).for_each(|_| pool.execute(counted(move || spin(task))));
    DONE.take(tasks);
    per_task(start.elapsed(), tasks)
}

fn latency(pool: &impl Pool, tasks: u64, load: Load) -> f64 {
    let waits: Arc<[AtomicU64]> = (0..tasks).map(|_| AtomicU64::new(0)).collect();
    for index in load.arrivals(tasks) {
        let (waits, submitted) = (Arc::clone(&waits), Instant::now());
        pool.execute(counted(move || {
            waits[index].store(submitted.elapsed().as_nanos() as u64, Relaxed);
            spin(load.task);
        }));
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
    (0..tasks).for_each(|_| pool.execute(counted(|| ())));
    let grown = resident() - before;
    drop(closed);
    DONE.take(tasks);
    grown / tasks as f64
}
