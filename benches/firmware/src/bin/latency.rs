//! Counts the instructions from an interrupt's handler to the first of the job that it starts.
#![no_std]
#![no_main]

use core::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use bench::{NANOS_PER_INSTRUCTION, WORKER, plain_queue};
use board::{println, timer};
use ebbpool_rtos::{Config, ThreadPool, WorkItem, capacities};

const ROUNDS: u32 = 50;

type Room =
    capacities!(workers: 4, queue: 16, closure_bytes: 12, stack_bytes: 1024, results: 4, timers: 2);

static POOL: ThreadPool<Room> = ThreadPool::new();
static ITEM: WorkItem<()> = WorkItem::new((), |(), _| arrive());

static LEFT_AT: AtomicU32 = AtomicU32::new(0);
static ARRIVED_AT: AtomicU32 = AtomicU32::new(0);

/// Starts both contenders.
#[board::entry]
fn main() -> ! {
    POOL.start("pool", WORKER, Config::new().max_size(1)).unwrap().prestart();
    plain_queue::start(WORKER);
    bench::run(|| {
        let _timer = POOL.handle().schedule(Duration::from_secs(3600), || ()).unwrap();
        let by_queue = || leave(|| plain_queue::send_from_interrupt(|_| arrive(), [0; 3]));
        println!("latency_queue {}", mean(by_queue));
        println!("latency {}", mean(|| leave(|| POOL.isr().post(&ITEM).is_ok())));
        board::exit(0);
    })
}

fn leave(send: impl FnOnce() -> bool) -> Option<u32> {
    LEFT_AT.store(timer::nanos(), Relaxed);
    assert!(send());
    None
}

fn arrive() {
    ARRIVED_AT.store(timer::nanos(), Relaxed);
}

fn mean(handler: timer::Handler) -> u32 {
    let nanos = (0..ROUNDS).map(|_| {
        // Interrupts are rare beside ticks, so the clock has moved since the last.
        board::sleep_ticks(1);
        ARRIVED_AT.store(0, Relaxed);
        timer::start(20_000, handler);
        while ARRIVED_AT.load(Relaxed) == 0 {}
        ARRIVED_AT.load(Relaxed).wrapping_sub(LEFT_AT.load(Relaxed))
    });
    nanos.sum::<u32>() / NANOS_PER_INSTRUCTION / ROUNDS
}
