//! Draws a pool's workers and queue as a burst of tasks comes and goes.
//!
//!     cargo run --example tide

use std::{error::Error, thread, time::Duration};

use ebbpool::{Queue, Stats, ThreadPool};

const CORE: usize = 2;
const MAX: usize = 8;
const CAPACITY: usize = 16;
const FRAME: Duration = Duration::from_millis(50);

/// The tasks that arrive in each frame. Each takes four frames.
const ARRIVALS: [usize; 16] = [1, 0, 1, 1, 2, 3, 4, 6, 8, 12, 8, 4, 2, 1, 0, 1];

fn main() -> Result<(), Box<dyn Error>> {
    // With a queue named, the JDK's rules apply: the queue fills, then the pool grows, then it refuses.
    let pool = ThreadPool::builder()
        .core_size(CORE)
        .max_size(MAX)
        .queue(Queue::Bounded(CAPACITY))
        .keep_alive(6 * FRAME)
        .build()?;

    println!("workers: █ busy, ░ idle");
    let mut arrivals = ARRIVALS.into_iter();
    loop {
        let arriving = arrivals.next();
        let offered = (0..arriving.unwrap_or(0)).map(|_| pool.execute(|| thread::sleep(4 * FRAME)));
        let refused = offered.filter(Result::is_err).count();
        let stats = pool.stats();
        draw(&stats, refused);
        if arriving.is_none() && stats.active == 0 && stats.size == CORE {
            println!("{stats}");
            return Ok(());
        }
        thread::sleep(FRAME);
    }
}

fn draw(stats: &Stats, refused: usize) {
    let workers = "█".repeat(stats.active) + &"░".repeat(stats.size - stats.active);
    let queue = "▒".repeat(stats.queued);
    let refused = if refused > 0 { format!(" {refused} refused") } else { String::new() };
    println!(
        "workers │{workers:MAX$}│ {}   queue │{queue:CAPACITY$}│ {:2}{refused}",
        stats.size, stats.queued
    );
}
