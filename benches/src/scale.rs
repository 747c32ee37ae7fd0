//! How the cost of one operation grows with the backlog, and scopes beside rayon's.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use ebbpool::{Builder, Cancel, Queue, TaskHandle, ThreadPool};

use crate::{median, workloads::per_task};

const HOUR: Duration = Duration::from_secs(3600);

type Add = fn(&ThreadPool, &mut fastrand::Rng) -> TaskHandle<()>;

/// Nanoseconds to add one, and to cancel one newest first, oldest first and at random.
fn costs(queue: Queue, add: Add, backlog: u64) -> [f64; 4] {
    let pool = Builder::single().queue(queue).build().unwrap();
    let busy = pool.submit_with(|context| context.sleep(Duration::MAX)).unwrap().cancel_on_drop();
    let mut random = fastrand::Rng::with_seed(backlog);
    let mut adding = Vec::new();
    let [newest, oldest, shuffled] = [0, 1, 2].map(|order| {
        let start = Instant::now();
        let mut handles: Vec<_> = (0..backlog).map(|_| add(&pool, &mut random)).collect();
        adding.push(per_task(start.elapsed(), backlog));
        match order {
            0 => handles.reverse(),
            1 => {}
            _ => random.shuffle(&mut handles),
        }
        let start = Instant::now();
        handles.iter().for_each(|handle| assert_eq!(handle.cancel(), Cancel::Removed));
        per_task(start.elapsed(), backlog)
    });
    drop(busy);
    [median(adding), newest, oldest, shuffled]
}

pub fn report_growth() {
    let kinds: [(&str, Queue, Add); 3] = [
        ("queued", Queue::Unbounded, |pool, _| pool.submit(|| ()).unwrap()),
        ("priority", Queue::Priority(usize::MAX), |pool, random| {
            pool.with_priority(random.i32(..)).submit(|| ()).unwrap()
        }),
        ("timers", Queue::Unbounded, |pool, random| {
            pool.schedule(HOUR.mul_f64(1.0 + random.f64()), || ()).unwrap()
        }),
    ];
    println!("\nNanoseconds for one, at 100,000 and at 1,000,000 (linear growth would be 10×)");
    for (name, queue, add) in kinds {
        let (small, large) = (costs(queue, add, 100_000), costs(queue, add, 1_000_000));
        let operations = ["add", "cancel newest first", "cancel oldest first", "cancel at random"];
        for ((operation, small), large) in operations.iter().zip(small).zip(large) {
            println!("  {name:9}{operation:20}{small:6.0}{large:7.0}  {:.2}×", large / small);
        }
    }
}

pub fn report_scopes(rounds: usize) {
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
