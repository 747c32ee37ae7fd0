//! Counts the instructions that one job costs, through a pool and through a plain queue.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use board::{println, timer};
use ebbpool_rtos::{PoolHandle, Port};

use crate::{
    ABOVE_WORKER, BELOW_WORKER, NANOS_PER_INSTRUCTION, WORKER,
    plain_queue::{self, LENGTH as BURST, Payload},
};

const ROUNDS: u32 = 20;

static SUM: AtomicU32 = AtomicU32::new(0);

/// Prints the cost of each way, and exits. `pool` must have one worker.
#[inline]
pub fn compare<P: Port>(name: &str, pool: impl Fn() -> PoolHandle<P>) -> ! {
    plain_queue::start(WORKER);
    let by_queue = |payload| plain_queue::send(job, payload);
    let by_pool = |payload| pool().execute(move || job(payload)).is_ok();
    for (way, priority) in [("wake", BELOW_WORKER), ("burst", ABOVE_WORKER)] {
        println!("{name}_{way}_queue {}", cost(priority, by_queue));
        println!("{name}_{way} {}", cost(priority, by_pool));
    }
    board::exit(0)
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
