//! The tasks and the machines that the tuner is tried on.

use fastrand::Rng;

use super::world::{Machine, Task, Workload};

pub const MS: f64 = 1e-3;

pub const QUIET: Machine = Machine {
    cores: 2,
    neighbours: 0,
    siblings: 0,
    quota: f64::INFINITY,
    jitter: 0.5 * MS,
    tick: 1e-6,
};
pub const COARSE_CLOCKS: Machine = Machine { jitter: 16.0 * MS, tick: 15.6 * MS, ..QUIET };
pub const BUSY: Machine = Machine { neighbours: 2, jitter: 4.0 * MS, ..QUIET };
pub const HALF_A_PROCESSOR: Machine = Machine { quota: 0.5, ..QUIET };
pub const QUOTA_ON_MANY_CORES: Machine = Machine { cores: 8, quota: 2.5, ..QUIET };
pub const BUSY_PROCESS: Machine = Machine { siblings: 2, ..QUIET };
pub const MANY_CORES: Machine = Machine { cores: 8, ..QUIET };

/// Times are in milliseconds.
pub fn task(work: f64, wait: f64) -> Task {
    Task { work: work * MS, wait: wait * MS, needs_permit: false }
}

pub fn with_permit(work: f64, wait: f64) -> Task {
    Task { needs_permit: true, ..task(work, wait) }
}

/// Exponentially distributed, with a mean of 1.
pub fn spread(random: &mut Rng) -> f64 {
    -(1.0 - random.f64()).ln()
}

pub const fn flood(tasks: u64, task: &dyn Fn(u64, &mut Rng) -> Task) -> Workload<'_> {
    Workload { tasks, task, permits: 0, gap: 0.0 }
}

pub const fn sharing(
    permits: usize,
    tasks: u64,
    task: &dyn Fn(u64, &mut Rng) -> Task,
) -> Workload<'_> {
    Workload { permits, ..flood(tasks, task) }
}

pub const WAITING: Workload = flood(60_000, &|_, _| task(0.1, 10.0));
pub const COMPUTING: Workload = flood(12_000, &|_, _| task(0.5, 0.0));
pub const CONNECTIONS: Workload = sharing(8, 12_000, &|_, _| with_permit(0.0, 2.0));
pub const ONE_MUTEX: Workload = sharing(1, 12_000, &|_, _| with_permit(0.25, 0.0));
pub const PHASES: Workload = flood(90_000, &|number, _| match number {
    30_000..60_000 => task(0.1, 10.0),
    _ => task(0.1, 0.0),
});

pub const STEADY: [(&str, Workload); 5] = [
    ("waiting", WAITING),
    ("computing", COMPUTING),
    ("connections", CONNECTIONS),
    ("one mutex", ONE_MUTEX),
    ("phases", PHASES),
];

#[rustfmt::skip]
pub const VARIED: [(&str, Workload); 12] = [
    ("half and half", flood(8_000, &|_, _| task(1.0, 1.0))),
    ("random lengths", flood(16_000, &|_, random| task(0.5 * spread(random), 8.0 * spread(random)))),
    ("random computing", flood(4_000, &|_, random| task(2.0 * spread(random), 0.0))),
    ("long computing", flood(100, &|_, random| task(100.0 + 100.0 * random.f64(), 0.0))),
    ("one in ten waits", flood(20_000, &|_, random| task(0.4, if random.u8(..10) == 0 { 40.0 } else { 0.0 }))),
    ("slow requests", flood(25_000, &|_, random| task(0.2, 50.0 + 100.0 * random.f64()))),
    ("slow random requests", flood(25_000, &|_, random| task(0.2, 100.0 * spread(random)))),
    ("forty connections", sharing(40, 10_000, &|_, random| with_permit(0.05, 20.0 * spread(random)))),
    ("three connections", sharing(3, 1_500, &|_, random| with_permit(0.0, 10.0 * spread(random)))),
    ("slow connections", sharing(16, 1_000, &|_, _| with_permit(0.0, 100.0))),
    ("a database slows", flood(16_000, &|number, _| task(0.5, if number < 8_000 { 1.0 } else { 30.0 }))),
    ("some need a connection", sharing(4, 12_000, &|_, random| if random.bool() { with_permit(0.1, 3.0) } else { task(0.2, 6.0) })),
];

pub const MACHINES: [(&str, Machine); 7] = [
    ("two quiet cores", QUIET),
    ("coarse clocks", COARSE_CLOCKS),
    ("beside busy processes", BUSY),
    ("beside busy threads of the same process", BUSY_PROCESS),
    ("a quota of half a processor", HALF_A_PROCESSOR),
    ("a quota of 2.5 processors of 8", QUOTA_ON_MANY_CORES),
    ("eight cores", MANY_CORES),
];
