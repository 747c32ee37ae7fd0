//! A seeded mix of submissions from every hart, in which each task must meet exactly one fate.
#![no_std]
#![no_main]

use core::{
    hint,
    sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use ebbpool_bare_metal::{
    Harts,
    board::{self, HARTS},
};
use ebbpool_core::{Cancel, Config, Policy, Pool, PoolHandle, capacities};
use fastrand::Rng;
use semihosting::{println, process};

type Port = Harts<
    capacities!(workers: 3, queue: 8, closure_bytes: 16, stack_bytes: 0, results: 8, timers: 2),
>;

static STORAGE: Pool<Port> = Harts::pool();
static POOL: PoolHandle<Port> = STORAGE.static_handle();

const TASKS: usize = 100_000;
const RAN: u8 = 1;
const DROPPED: u8 = 16;

/// The sum of each task's fates. The last tasks may still make a few more.
static FATES: [AtomicU8; TASKS + 100] = [const { AtomicU8::new(0) }; TASKS + 100];
static MADE: AtomicUsize = AtomicUsize::new(0);
static RUNS_BY_HART: [AtomicUsize; HARTS] = [const { AtomicUsize::new(0) }; HARTS];

struct Ticket {
    number: usize,
    fate: u8,
}

impl Drop for Ticket {
    fn drop(&mut self) {
        FATES[self.number].fetch_add(self.fate, Relaxed);
    }
}

fn task() -> impl FnOnce() + Send {
    let ticket = Ticket { number: MADE.fetch_add(1, Relaxed), fate: DROPPED };
    move || {
        let mut ticket = ticket;
        ticket.fate = RAN;
        RUNS_BY_HART[board::hart()].fetch_add(1, Relaxed);
    }
}

/// Three tasks that end only if they run at the same time.
fn meet_on_three_harts() {
    let arrived = AtomicUsize::new(0);
    POOL.scope(|scope| {
        for _ in 1..HARTS {
            scope.spawn(|| {
                task()();
                arrived.fetch_add(1, Relaxed);
                while arrived.load(Relaxed) < HARTS - 1 {
                    hint::spin_loop();
                }
            });
        }
    });
}

/// Takes one random step, and says whether it cancelled a task.
fn step(random: &mut Rng) -> bool {
    match random.u8(..100) {
        0..60 => drop(POOL.execute(task())),
        60..70 => drop(POOL.try_execute(task())),
        70..80 => {
            let (outer, inner) = (task(), || POOL.submit(task()).map(|handle| handle.join()));
            drop(POOL.execute(move || {
                outer();
                drop((POOL.execute(task()), inner()));
            }));
        }
        80..86 => drop(POOL.submit(task())),
        86..92 => {
            return POOL.submit(task()).is_ok_and(|handle| handle.cancel() == Cancel::Removed);
        }
        92 => drop(POOL.submit(task()).map(|handle| handle.join())),
        93 => POOL.scope(|scope| (0..4).for_each(|_| drop(scope.spawn(task())))),
        94 => {
            let delay = Duration::from_micros(random.u64(..100));
            drop(POOL.schedule(delay, task()).map(|timer| timer.join().unwrap()));
        }
        95..97 => {
            let max = random.usize(1..HARTS);
            POOL.set_sizes(random.usize(..=max), max).unwrap();
        }
        _ => {
            use Policy::{Abort, Block, CallerRuns, Discard, DiscardOldest};
            let policies = [Abort, Block, Block, Block, CallerRuns, Discard, DiscardOldest];
            POOL.set_policy(random.choice(policies).unwrap()).unwrap();
        }
    }
    false
}

#[riscv_rt::entry]
fn main() -> ! {
    Harts::boot(&STORAGE);
    Harts::start(&STORAGE, Config::new().keep_alive(Duration::from_micros(50))).unwrap();
    meet_on_three_harts();

    let (mut random, mut cancelled) = (Rng::with_seed(4), 0);
    while MADE.load(Relaxed) < TASKS {
        cancelled += usize::from(step(&mut random));
    }
    POOL.shutdown();
    assert!(POOL.await_termination(Duration::from_secs(20)), "{}", POOL.stats());

    let (fates, stats) = (&FATES[..MADE.load(Relaxed)], POOL.stats());
    let count = |fate| fates.iter().filter(|sum| sum.load(Relaxed) == fate).count();
    let (ran, dropped) = (count(RAN), count(DROPPED));
    println!("{stats}\nruns by hart: {RUNS_BY_HART:?}");
    assert_eq!(ran + dropped, fates.len(), "a task had no fate, or more than one");
    assert_eq!(dropped, stats.rejected as usize + cancelled, "a task was dropped in silence");
    println!(
        "{} tasks had one fate each: {ran} ran, {dropped} were rejected or cancelled",
        fates.len()
    );
    process::exit(0)
}
