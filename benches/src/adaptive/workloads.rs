//! Tasks whose best number of threads differs. Each workload takes some seconds on two cores.

use std::{
    hint::black_box,
    sync::{LazyLock, Mutex},
    thread,
    time::Duration,
};

use cpu_time::ThreadTime;
use crossbeam_channel::{Receiver, Sender, bounded};

pub struct Workload {
    pub name: &'static str,
    pub tasks: u64,
    /// Runs the task that has this number.
    pub task: fn(u64),
    /// The fixed sizes to compare with.
    pub sizes: &'static [usize],
}

pub const ALL: [Workload; 6] = [
    Workload { name: "waiting", tasks: 60_000, task: |_| waiting(), sizes: &[128, 256, 512] },
    Workload { name: "computing", tasks: 60_000, task: |_| compute(100), sizes: &[2, 8, 32] },
    Workload { name: "connections", tasks: 12_000, task: |_| query(), sizes: &[8, 16, 32] },
    Workload { name: "mutex", tasks: 30_000, task: |_| under_mutex(), sizes: &[2, 4, 8] },
    Workload { name: "phases", tasks: 90_000, task: phases, sizes: &[128, 256, 512] },
    Workload { name: "mix", tasks: 24_000, task: mix, sizes: &[32, 64, 128, 256] },
];

/// Rounds of [`churn`] in a microsecond of processor time.
pub static SPEED: LazyLock<f64> = LazyLock::new(|| {
    const ROUNDS: u64 = 50_000_000;
    let start = ThreadTime::now();
    churn(ROUNDS);
    ROUNDS as f64 / start.elapsed().as_secs_f64() / 1e6
});

#[inline(never)]
fn churn(rounds: u64) {
    let stir = |state: u64, _| (state ^ state >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    black_box((0..rounds).fold(black_box(1), stir));
}

/// A fixed amount of work. Spinning by the clock would get cheaper when threads share a core.
pub fn compute(micros: u64) {
    churn((micros as f64 * *SPEED) as u64);
}

fn wait(millis: u64) {
    thread::sleep(Duration::from_millis(millis));
}

fn waiting() {
    compute(100);
    wait(10);
}

/// Holds one of eight connections for 2 ms.
fn query() {
    static IN_USE: LazyLock<(Sender<()>, Receiver<()>)> = LazyLock::new(|| bounded(8));
    IN_USE.0.send(()).unwrap();
    wait(2);
    IN_USE.1.recv().unwrap();
}

fn under_mutex() {
    static MUTEX: Mutex<()> = Mutex::new(());
    let _held = MUTEX.lock().unwrap();
    compute(100);
}

fn phases(number: u64) {
    if (30_000..60_000).contains(&number) { waiting() } else { compute(100) }
}

/// A service's requests: most only compute, some call another service, and a few make a query.
fn mix(number: u64) {
    let mut random = fastrand::Rng::with_seed(number);
    compute(random.u64(20..500));
    match random.u8(..100) {
        0..60 => {}
        60..85 => wait(random.u64(5..50)),
        _ => query(),
    }
}
