//! Scopes beside rayon's.

use std::{hint::black_box, time::Instant};

use ebbpool::ThreadPool;

use crate::workloads::{median, per_task};

pub fn report(rounds: usize) {
    const TASKS: u64 = 200_000;
    let ours = ThreadPool::fixed(2);
    let rayon = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let time = |run: &dyn Fn()| {
        let start = Instant::now();
        run();
        per_task(start.elapsed(), TASKS)
    };
    let (mut our_times, mut rayon_times) = (Vec::new(), Vec::new());
    for _ in 0..rounds {
        our_times.push(time(&|| {
            ours.scope(|scope| (0..TASKS).for_each(|n| _ = scope.spawn(move || _ = black_box(n))))
        }));
        rayon_times.push(time(&|| {
            rayon.in_place_scope(|scope| {
                (0..TASKS).for_each(|n| scope.spawn(move |_| _ = black_box(n)))
            })
        }));
    }
    let (ours, rayon) = (median(our_times), median(rayon_times));
    println!("\nScopes, 200,000 empty tasks spawned from outside two workers, nanoseconds a task");
    println!("  ebbpool {ours:.0}, rayon {rayon:.0}: {:.2}×", ours / rayon);
}
