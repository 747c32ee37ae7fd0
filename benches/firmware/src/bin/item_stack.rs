//! Finds the stack and control block that a worker needs for an item such as a product has: it builds a
//! frame of 256 bytes, locks a bus, sleeps, logs a line and sets its own time-out.
#![no_std]
#![no_main]

use core::{hint::black_box, time::Duration};

use board::{Task, println, sleep_ticks};
use ebbpool_rtos::{Config, Context, Mutex, ThreadPool, WorkItem, capacities};

const STACK_BYTES: usize = 4096;

static POOL: ThreadPool<
    capacities!(workers: 1, queue: 0, closure_bytes: 0, stack_bytes: STACK_BYTES),
> = ThreadPool::new();
static BUS: Mutex<u8> = Mutex::new(0);
static ITEM: WorkItem<u32> = WorkItem::new(0, poll);

fn poll(polls: &mut u32, context: &mut Context<'_>) {
    let mut frame = [0; 256];
    black_box(&mut frame)[0] = *BUS.lock();
    context.sleep(Duration::from_millis(1)).unwrap();
    *polls += 1;
    let mut line = heapless::String::<64>::new();
    core::fmt::write(&mut line, format_args!("poll {polls}: {:02x?}", &frame[..4])).unwrap();
    black_box(&line);
    POOL.handle().post_after(&ITEM, Duration::from_millis(1)).unwrap();
}

/// It leaves this package's library alone, which is only for the Cortex-M3.
#[board::entry]
fn main() -> ! {
    static MEASURER: Task<2048> = Task::new();
    POOL.start("pool", 2, Config::new()).unwrap().post(&ITEM).unwrap();
    MEASURER.spawn(c"measurer", 1, || {
        sleep_ticks(100);
        let [headroom] = POOL.stats().stack_headroom;
        println!("{}", STACK_BYTES - headroom.unwrap());
        board::exit(0);
    });
    board::start_scheduler()
}
