//! The cores that the benchmark runs on.

use std::{
    hint,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use crate::measure::{median, per_task};

const TRIPS: u64 = 200;
const BATCHES: u64 = 15;
/// A probe gives up after this long, as it must if the two threads never run at once.
const PATIENCE: Duration = Duration::from_millis(100);

/// Nanoseconds for a cache line to go to another core and come back, or NaN if there is no other.
///
/// A virtual machine's host moves its cores nearer and further apart. That changes this figure
/// several times over, and with it the time of every program whose threads share memory.
pub fn line_trip() -> f64 {
    #[repr(align(128))]
    struct Ball(AtomicU64);

    let [here, there, ..] = cores()[..] else { return f64::NAN };
    let (ball, start) = (Ball(AtomicU64::new(0)), Instant::now());
    // Waits until the ball has been hit `hits` times, and hits it back.
    let hit = |hits: u64| {
        let mut looks = 0_u32;
        while ball.0.load(Relaxed) != hits {
            looks = looks.wrapping_add(1);
            if looks.is_multiple_of(4096) && start.elapsed() > PATIENCE {
                return None;
            }
            hint::spin_loop();
        }
        ball.0.store(hits + 1, Relaxed);
        Some(())
    };
    let time_batch = |batch: u64| {
        let start = Instant::now();
        (0..TRIPS).try_for_each(|trip| hit(2 * (batch * TRIPS + trip)))?;
        Some(per_task(start.elapsed(), TRIPS))
    };
    let batches = thread::scope(|scope| {
        scope.spawn(|| {
            keep_to(there);
            (0..BATCHES * TRIPS).try_for_each(|trip| hit(2 * trip + 1))
        });
        let timer = scope.spawn(|| {
            keep_to(here);
            Vec::from_iter((0..BATCHES).map_while(time_batch))
        });
        timer.join().unwrap()
    });
    // The first batches also wait for the other thread to start.
    if batches.len() < 3 { f64::NAN } else { median(batches) }
}

/// Keeps this thread, and every thread that it starts, on one core. It needs Linux.
pub fn keep_to_one_core() {
    keep_to(cores()[0]);
}

#[cfg(target_os = "linux")]
fn cores() -> Vec<usize> {
    use rustix::thread::{CpuSet, sched_getaffinity};
    let allowed = sched_getaffinity(None).unwrap();
    (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect()
}

#[cfg(target_os = "linux")]
fn keep_to(core: usize) {
    use rustix::thread::{CpuSet, sched_setaffinity};
    let mut one = CpuSet::new();
    one.set(core);
    sched_setaffinity(None, &one).unwrap();
}

#[cfg(not(target_os = "linux"))]
fn cores() -> Vec<usize> {
    (0..thread::available_parallelism().map_or(1, usize::from)).collect()
}

#[cfg(not(target_os = "linux"))]
fn keep_to(_: usize) {}
