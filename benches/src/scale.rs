//! How the cost of one operation grows with the backlog.
//!
//! Each run has a process of its own. In a shared one the short backlog would reuse memory that the
//! allocator has kept, and only the long one would pay for page faults.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use ebbpool::{Builder, Cancel, Queue};
use fastrand::Rng;

use crate::measure::{in_fresh_process, median, per_task};

const HOUR: Duration = Duration::from_secs(3600);
const ROUNDS: usize = 3;
const SIZES: [u64; 2] = [100_000, 1_000_000];
const KINDS: [&str; 3] = ["queued", "priority", "timers"];
const ORDERS: [&str; 3] = ["newest", "oldest", "random"];

/// For `KIND,ORDER,SIZE`: the nanoseconds to add one, and to cancel one in that order.
pub fn run(request: &str) -> Option<[f64; 2]> {
    let [kind, order, size] = Vec::from_iter(request.split(',')).try_into().ok()?;
    let is_known = KINDS.contains(&kind) && ORDERS.contains(&order);
    let size = size.parse().ok().filter(|&size| is_known && size > 0)?;

    let queue = if kind == "priority" { Queue::Priority(usize::MAX) } else { Queue::Unbounded };
    let pool = Builder::single().queue(queue).build().unwrap();
    let _busy = pool.submit_with(|context| context.sleep(Duration::MAX)).unwrap().cancel_on_drop();
    let mut random = Rng::with_seed(size);
    let add = |_| match kind {
        "queued" => pool.submit(|| ()).unwrap(),
        "priority" => pool.with_priority(random.i32(..)).submit(|| ()).unwrap(),
        _ => pool.schedule(HOUR.mul_f64(1.0 + random.f64()), || ()).unwrap(),
    };
    let start = Instant::now();
    let mut handles = Vec::from_iter((0..size).map(add));
    let adding = per_task(start.elapsed(), size);
    match order {
        "newest" => handles.reverse(),
        "random" => random.shuffle(&mut handles),
        _ => {}
    }
    let start = Instant::now();
    handles.iter().for_each(|handle| assert_eq!(handle.cancel(), Cancel::Removed));
    Some([adding, per_task(start.elapsed(), size)])
}

/// With no pool: one read at random among as many records as there are tasks, each of a task's size.
fn random_read(size: u64) -> f64 {
    let mut tour = Vec::from_iter(0..size as usize);
    Rng::with_seed(size).shuffle(&mut tour);
    let mut records = vec![[0; 16]; tour.len()];
    tour.windows(2).for_each(|step| records[step[0]][0] = step[1]);
    let start = Instant::now();
    black_box((1..size).fold(tour[0], |at, _| records[at][0]));
    per_task(start.elapsed(), size)
}

fn print_growth(title: &str, figures: impl Iterator<Item = [f64; 2]>) {
    let (short, long): (Vec<f64>, Vec<f64>) = figures.map(|[short, long]| (short, long)).unzip();
    let (short, long) = (median(short), median(long));
    println!("  {title:28}{short:6.0}{long:7.0}  {:.2}×", long / short);
}

pub fn report() {
    println!("\nNanoseconds for one, at 100,000 and at 1,000,000 (the logarithm grows 1.2×)");
    for kind in KINDS {
        let runs = ORDERS.map(|order| {
            let measure =
                |size| in_fresh_process(&["scale".into(), format!("{kind},{order},{size}")]);
            Vec::from_iter((0..ROUNDS).map(|_| SIZES.map(measure)))
        });
        let adding = runs.iter().flatten().map(|[short, long]| [short[0], long[0]]);
        print_growth(&format!("{kind}, add"), adding);
        for (order, runs) in ORDERS.iter().zip(&runs) {
            let cancelling = runs.iter().map(|[short, long]| [short[1], long[1]]);
            print_growth(&format!("{kind}, cancel {order}"), cancelling);
        }
    }
    print_growth("no pool, a random read", (0..ROUNDS).map(|_| SIZES.map(random_read)));
}
