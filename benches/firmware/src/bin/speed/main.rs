//! Counts the instructions that one job costs, through a pool and through a plain queue.
#![no_std]
#![no_main]

mod plain_queue;

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use bench::{ABOVE_WORKER, BELOW_WORKER, NANOS_PER_INSTRUCTION, WORKER};
use board::{Task, println, timer};
use ebbpool_rtos::{Config, ThreadPool, capacities};

const BURST: usize = 16;
const ROUNDS: u32 = 20;

type Payload = [u32; 3];

static POOL: ThreadPool<
    capacities!(workers: 4, queue: BURST, closure_bytes: size_of::<Payload>(), stack_bytes: 1024),
> = ThreadPool::new();
static SUM: AtomicU32 = AtomicU32::new(0);

/// Starts both contenders.
#[board::entry]
fn main() -> ! {
    static SUBMITTER: Task<2048> = Task::new();
    POOL.start("pool", WORKER, Config::new().max_size(1)).unwrap();
    plain_queue::start(WORKER);
    SUBMITTER.spawn(c"submitter", BELOW_WORKER, compare);
    board::start_scheduler()
}

fn compare() {
    let by_queue = |payload| plain_queue::send(job, payload);
    let by_pool = |payload| POOL.handle().execute(move || job(payload)).is_ok();
    println!("queue {} {}", cost(BELOW_WORKER, by_queue), cost(ABOVE_WORKER, by_queue));
    println!("pool {} {}", cost(BELOW_WORKER, by_pool), cost(ABOVE_WORKER, by_pool));
    board::exit(0);
}

fn job([a, b, c]: Payload) {
    SUM.store(SUM.load(Relaxed) + a + b + c, Relaxed);
}

/// The mean instructions from one submission to the next, with all that the worker and the kernel
/// do. Below the worker, each job wakes it. Above it, a whole burst is sent before it runs.
fn cost(priority: u32, submit: impl Fn(Payload) -> bool) -> u32 {
    // The first job starts the worker.
    assert!(submit([0; 3]));
    SUM.store(0, Relaxed);
    let mut nanos = 0;
    for round in 0..ROUNDS {
        board::set_priority(priority);
        let start = timer::nanos();
        for index in 0..BURST as u32 {
            assert!(submit([index, round, priority]));
        }
        if priority == ABOVE_WORKER {
            board::set_priority(BELOW_WORKER);
        }
        nanos += timer::nanos().wrapping_sub(start);
    }
    let jobs = ROUNDS * BURST as u32;
    let doubled_mean = (BURST as u32 - 1) + (ROUNDS - 1) + 2 * priority;
    assert_eq!(2 * SUM.load(Relaxed), doubled_mean * jobs, "a job was lost");
    nanos / NANOS_PER_INSTRUCTION / jobs
}
