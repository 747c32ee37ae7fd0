//! The adaptive pool beside the best fixed size for each workload.

use fastrand::Rng;

use super::{
    workloads::*,
    world::{MAX_SIZE, Machine, Workload, World},
};

/// The adaptive pool's figures, over those of the best fixed size.
#[derive(Debug)]
struct Ratios {
    time: f64,
    mean_threads: f64,
    most_threads: f64,
}

fn compare(workload: Workload, machine: Machine, seed: u64) -> Ratios {
    let world = || World::new(workload, machine, seed);
    // The best size is the least that comes within 2% of the best time.
    let (mut best_time, mut best_size) = (f64::INFINITY, MAX_SIZE);
    for size in [512, 256, 128, 64, 32, 16, 8, 4, 2, 1] {
        let time = world().fixed(size, 1.03 * best_time);
        if time > 1.02 * best_time || size < machine.processors() {
            break;
        }
        (best_time, best_size) = (best_time.min(time), size);
    }
    let outcome = world().adaptive(f64::INFINITY);
    Ratios {
        time: outcome.time / best_time,
        mean_threads: outcome.mean_size() / best_size as f64,
        most_threads: outcome.largest() as f64 / best_size as f64,
    }
}

#[track_caller]
fn assert_steady_workloads_within(time: f64, machine: Machine) {
    for (name, workload) in STEADY {
        let ratios = compare(workload, machine, 0);
        assert!(ratios.time <= time && ratios.most_threads <= 4.0, "{name}: {ratios:?}");
    }
}

#[test]
fn steady_workloads_take_little_longer_than_at_the_best_size() {
    assert_steady_workloads_within(1.15, QUIET);
}

#[test]
fn coarse_clocks_cost_little() {
    assert_steady_workloads_within(1.25, COARSE_CLOCKS);
}

#[test]
fn the_stops_of_a_cpu_quota_are_not_taken_for_waiting() {
    assert_steady_workloads_within(1.25, HALF_A_PROCESSOR);
    assert_steady_workloads_within(1.25, QUOTA_ON_MANY_CORES);
    let long_tasks = flood(20, &|_, _| task(150.0, 0.0));
    assert!(compare(long_tasks, HALF_A_PROCESSOR, 0).most_threads <= 4.0);
}

/// Here the best fixed size is far above the number of cores, and starves the neighbours.
#[test]
fn beside_busy_processes_it_takes_most_of_what_the_best_size_would() {
    assert_steady_workloads_within(1.4, BUSY);
}

#[test]
fn varied_workloads_take_little_longer_than_at_the_best_size() {
    for (name, workload) in VARIED {
        let ratios = compare(workload, QUIET, 0);
        assert!(ratios.time <= 1.25 && ratios.mean_threads <= 4.0, "{name}: {ratios:?}");
    }
}

/// Two kinds of task, drawn at random, that take four seconds or so at the best size.
fn random_mix(seed: u64) -> Ratios {
    let mut random = Rng::with_seed(seed);
    let mut between = |least: f64, most: f64| least * (most / least).powf(random.f64());
    let kinds = [(); 2].map(|()| (between(0.2, 5.0), between(0.05, 60.0)));
    let (share, permits) = (between(0.05, 1.0), between(2.0, 200.0).round());
    let (is_spread, has_permits) = (random.bool(), random.bool());
    let make = |_, random: &mut Rng| {
        let is_first = random.f64() < share;
        let (work, wait) = kinds[usize::from(!is_first)];
        let wait = if is_spread { wait * spread(random) } else { wait };
        if is_first && has_permits { with_permit(work, wait) } else { task(work, wait) }
    };
    let work = share * kinds[0].0 + (1.0 - share) * kinds[1].0;
    let held = if has_permits { share * (kinds[0].0 + kinds[0].1) / permits } else { 0.0 };
    let tasks = 4000.0 / held.max(work / QUIET.cores as f64);
    compare(sharing(permits as usize, tasks as u64, &make), QUIET, seed)
}

#[test]
fn nearly_all_random_mixes_take_little_longer_than_at_the_best_size() {
    let mixes = Vec::from_iter((0..20).map(random_mix));
    let is_poor = |ratios: &&Ratios| ratios.time > 1.25 || ratios.mean_threads > 4.0;
    assert!(mixes.iter().filter(is_poor).count() <= 2, "{mixes:#?}");
}

#[test]
#[ignore = "it prints figures, to judge a change to the tuner by"]
fn print_figures() {
    fn print(name: &str, runs: &[Ratios]) {
        let spread = |figure: fn(&Ratios) -> f64, bar: f64| {
            let mut figures = Vec::from_iter(runs.iter().map(figure));
            figures.sort_by(f64::total_cmp);
            let within = 100 * figures.partition_point(|&figure| figure <= bar) / runs.len();
            format!("{:5.2} {:5.2} {within:3}%", figures[runs.len() / 2], figures[runs.len() - 1])
        };
        let time = spread(|ratios| ratios.time, 1.25);
        let mean = spread(|ratios| ratios.mean_threads, 4.0);
        println!("{name:24} | {time} | {mean} | {}", spread(|ratios| ratios.most_threads, 4.0));
    }
    println!("Time | mean threads | most threads: the median, the worst, and within 1.25 | 4 | 4");
    print("random mixes", &Vec::from_iter((0..1000).map(random_mix)));
    for (name, machine) in MACHINES {
        println!("\n{name}");
        for (name, workload) in STEADY.into_iter().chain(VARIED) {
            print(name, &Vec::from_iter((0..20).map(|seed| compare(workload, machine, seed))));
        }
    }
}
