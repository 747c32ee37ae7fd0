//! Finds how long the pool keeps an interrupt waiting, if that is one that the kernel can mask.
//!
//! The interrupt fires every few dozen instructions of an operation, at drifting distances, and the
//! operation is repeated until it has been hit just as each hold began. The kernel's own critical
//! sections count too.
#![no_std]
#![no_main]

use core::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use bench::{ABOVE_WORKER, BELOW_WORKER, NANOS_PER_INSTRUCTION, WORKER};
use board::{Task, println, sleep_ticks, timer};
use ebbpool_rtos::{Cancel, Config, ThreadPool, WorkItem, capacities};

const QUEUED: u32 = 60;
const TIMERS: usize = 16;
const REPEATS: u32 = 60;
const HOUR: Duration = Duration::from_secs(3600);
const SOON: Duration = Duration::from_millis(2);

type Room = capacities!(
    workers: 4, queue: 64, closure_bytes: 24, stack_bytes: 1024, results: TIMERS + 1, timers: TIMERS + 1
);

static POOL: ThreadPool<Room> = ThreadPool::new();
static ITEMS: [WorkItem<()>; TIMERS] = [const { WorkItem::new((), |(), _| ()) }; TIMERS];

static PROBES: AtomicU32 = AtomicU32::new(0);
static DUE: AtomicU32 = AtomicU32::new(0);
static EARLIEST: AtomicU32 = AtomicU32::new(0);
static LATEST: AtomicU32 = AtomicU32::new(0);

/// Starts the pool and the task that measures it.
#[board::entry]
fn main() -> ! {
    POOL.start("pool", WORKER, Config::new().max_size(1)).unwrap();
    bench::run(measure)
}

fn measure() {
    let pool = POOL.handle();
    let queue = |tasks| (0..tasks).for_each(|_| _ = pool.execute(|| ()).unwrap());
    let drain = || board::set_priority(BELOW_WORKER);

    row("hold_queue", |_| {
        probed(|| {
            queue(QUEUED);
            pool.isr().try_execute(|| ()).unwrap();
            core::hint::black_box(pool.stats());
            pool.schedule(HOUR, || ()).unwrap().cancel();
            drain();
        });
    });
    row("hold_cancel", |place| {
        // The first goes straight to the worker.
        queue(1 + place);
        let task = pool.submit(|| ()).unwrap();
        queue(QUEUED - 1 - place);
        probed(|| assert_eq!(task.cancel(), Cancel::Removed));
    });
    row("hold_timers", |_| {
        sleep_ticks(1);
        let timers = [(); TIMERS].map(|()| pool.schedule(SOON, || ()).unwrap());
        probed(|| timers.into_iter().for_each(|timer| timer.join().unwrap()));
    });
    row("hold_items", |repeat| {
        // Each delay falls at another place among those that are pending.
        let delay = |index: usize| HOUR + SOON * (index as u32 * repeat % 17);
        probed(|| {
            for (index, item) in ITEMS.iter().enumerate().cycle().take(2 * TIMERS) {
                pool.isr().post_after(item, delay(index)).unwrap();
            }
            ITEMS.iter().for_each(|item| pool.isr().post(item).unwrap());
            ITEMS.iter().rev().for_each(|item| assert!(pool.isr().withdraw(item)));
        });
        sleep_ticks(1);
        ITEMS.iter().for_each(|item| pool.isr().post_after(item, SOON).unwrap());
        probed(|| ITEMS.iter().for_each(|item| assert!(pool.wait_for(item, HOUR))));
    });
    // The kernel walks past each of these to list a task whose wait ends later.
    static SLEEPERS: [Task<256>; 100] = [const { Task::new() }; 100];
    SLEEPERS.iter().for_each(|task| task.spawn(c"sleeper", WORKER, || sleep_ticks(600_000)));
    row("hold_sleepers", |_| {
        probed(|| {
            let timer = pool.schedule(HOUR, || ()).unwrap();
            drain();
            timer.cancel();
        });
    });
    board::exit(0);
}

/// Prints the longest wait in any repeat of `operation`, which begins above an idle worker.
fn row(name: &str, operation: impl Fn(u32)) {
    EARLIEST.store(u32::MAX, Relaxed);
    LATEST.store(0, Relaxed);
    for repeat in 0..REPEATS {
        board::set_priority(ABOVE_WORKER);
        operation(repeat);
        board::set_priority(BELOW_WORKER);
    }
    println!("{name} {}", (LATEST.load(Relaxed) - EARLIEST.load(Relaxed)) / NANOS_PER_INSTRUCTION);
}

fn probed(operation: impl FnOnce()) {
    DUE.store(0, Relaxed);
    timer::start(0, probe);
    operation();
    timer::start(0, || None);
}

/// Notes how late it is, which is its wait plus a constant.
fn probe() -> Option<u32> {
    let now = timer::nanos();
    // In the timer's steps of 40 ns, and enough for the handler to return.
    let delay = 40 * (24 + PROBES.fetch_add(1, Relaxed).wrapping_mul(0x9E37_79B9) / (1 << 27));
    let due = DUE.swap(now.wrapping_add(delay), Relaxed);
    if due != 0 {
        EARLIEST.fetch_min(now.wrapping_sub(due), Relaxed);
        LATEST.fetch_max(now.wrapping_sub(due), Relaxed);
    }
    Some(delay)
}
