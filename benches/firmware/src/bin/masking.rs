//! Finds how long the pool masks interrupts, with a short queue and with a long one.
//!
//! An interrupt too urgent for the kernel to mask is aimed at each moment of an operation in turn.
//! The longest that it has to wait is the pool's doing.
#![no_std]
#![no_main]

use core::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use bench::{ABOVE_WORKER, BELOW_WORKER, NANOS_PER_INSTRUCTION, WORKER};
use board::{Task, println, timer};
use ebbpool_rtos::{Config, ThreadPool, capacities};

const SHORT: u32 = 2;
const LONG: u32 = 60;

/// The timer's resolution, which is a little over one instruction.
const STEP_NANOS: u32 = 40;
const LEAD_NANOS: u32 = 2000;

type Room =
    capacities!(workers: 4, queue: 64, closure_bytes: 24, stack_bytes: 1024, results: 2, timers: 1);

static POOL: ThreadPool<Room> = ThreadPool::new();

/// When the interrupt was served, or zero.
static SERVED_AT: AtomicU32 = AtomicU32::new(0);

/// Starts the pool and the task that measures it.
#[board::entry]
fn main() -> ! {
    static MEASURER: Task<2048> = Task::new();
    POOL.start("pool", WORKER, Config::new().max_size(1)).unwrap();
    MEASURER.spawn(c"measurer", BELOW_WORKER, measure);
    board::start_scheduler()
}

fn measure() {
    let pool = POOL.handle();
    let row = |name: &str, must_stay_level: bool, operation: &dyn Fn()| {
        let [short, long] = [SHORT, LONG].map(|queued| longest_mask(queued, operation));
        println!("  {name:<34}{short:>6}{long:>6}");
        // Well above the timer's error, and well below one instruction a task.
        let has_grown = long > short + (LONG - SHORT) / 4;
        assert!(!(must_stay_level && has_grown), "this must not grow with the queue");
    };
    println!("  {:<34}{SHORT:>6}{LONG:>6}", "with this many tasks queued");
    row("execute", true, &|| _ = pool.execute(|| ()).unwrap());
    row("submit from an interrupt", true, &|| _ = pool.isr().try_execute(|| ()).unwrap());
    row("take tasks until idle", true, &|| board::set_priority(BELOW_WORKER));
    row("stats", true, &|| _ = core::hint::black_box(pool.stats()));
    row("schedule and cancel a timer", true, &|| {
        pool.schedule(Duration::from_secs(1), || ()).unwrap().cancel();
    });
    row("submit and cancel a queued task", false, &|| _ = pool.submit(|| ()).unwrap().cancel());
    let waking = longest_mask(0, &|| _ = pool.execute(|| ()).unwrap());
    println!("  {:<34}{waking:>6}{:>6}", "execute, waking an idle worker", "-");
    board::exit(0);
}

/// In instructions, for an operation that begins with `tasks` in the pool.
fn longest_mask(tasks: u32, operation: &dyn Fn()) -> u32 {
    let (mut shortest, mut longest) = (u32::MAX, 0);
    for delay in (0..).map(|step| step * STEP_NANOS) {
        board::set_priority(ABOVE_WORKER);
        (0..tasks).for_each(|_| _ = POOL.handle().execute(|| ()).unwrap());
        let (wait, was_inside) = interrupt_after(delay, operation);
        board::set_priority(BELOW_WORKER);
        (shortest, longest) = (shortest.min(wait), longest.max(wait));
        if !was_inside {
            break;
        }
    }
    (longest - shortest) / NANOS_PER_INSTRUCTION
}

/// How long the interrupt waited, plus a constant, and whether it came before the operation's end.
fn interrupt_after(delay: u32, operation: &dyn Fn()) -> (u32, bool) {
    SERVED_AT.store(0, Relaxed);
    // So that no tick comes between reading the clock and setting the timer.
    let start = critical_section::with(|_| {
        let start = timer::nanos();
        timer::start(LEAD_NANOS + delay, || {
            SERVED_AT.store(timer::nanos(), Relaxed);
            None
        });
        start
    });
    // The first interrupt comes just before the operation.
    while timer::nanos().wrapping_sub(start) < 2 * LEAD_NANOS {}
    operation();
    let was_inside = SERVED_AT.load(Relaxed) != 0;
    while SERVED_AT.load(Relaxed) == 0 {}
    (SERVED_AT.load(Relaxed).wrapping_sub(start) - delay, was_inside)
}
