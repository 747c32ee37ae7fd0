//! Random programs that mix every feature, on the testing backend. One seed chooses both a program and
//! the order of its threads, so a failure can be repeated.
//!
//! | Variable | Runs |
//! |---|---|
//! | none | the first 500 seeds |
//! | `PROGRAMS_SECONDS=600` | new seeds for that long, from `PROGRAMS_FROM` or else from a random one |
//! | `PROGRAMS_SEED=17` | that seed alone, and prints its program and what happened |
//!
//! `generate` makes a `program`, `stage` builds its pool and ends it, and `perform` takes its steps.
//! They tell the `ledger` what they see, and the ledger knows the rules.

mod generate;
mod ledger;
mod perform;
mod program;
mod stage;

use std::{
    env,
    panic::catch_unwind,
    time::{Duration, Instant},
};

const QUICK_SEEDS: u64 = 500;

fn variable(name: &str) -> Option<u64> {
    let value = env::var(name).ok()?;
    Some(value.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

fn check(seed: u64) {
    let outcome = catch_unwind(|| stage::run(seed, generate::program(seed), false));
    assert!(outcome.is_ok(), "seed {seed} failed: set PROGRAMS_SEED={seed} to see what happened");
}

#[test]
fn random_programs_keep_every_rule() {
    if let Some(seed) = variable("PROGRAMS_SEED") {
        let program = generate::program(seed);
        eprintln!("{program}");
        stage::run(seed, program, true);
    } else if let Some(seconds) = variable("PROGRAMS_SECONDS") {
        let first = variable("PROGRAMS_FROM").unwrap_or_else(|| fastrand::u64(..1 << 40));
        let end = Instant::now() + Duration::from_secs(seconds);
        let mut seed = first;
        while Instant::now() < end {
            check(seed);
            seed += 1;
        }
        eprintln!("{} programs passed, from seed {first}", seed - first);
    } else {
        (0..QUICK_SEEDS).for_each(check);
    }
}

#[test]
fn a_seed_gives_the_same_events_each_time() {
    for seed in 0..30 {
        let [first, second] = [(); 2].map(|()| stage::run(seed, generate::program(seed), false));
        assert_eq!(first, second, "seed {seed}");
    }
}
