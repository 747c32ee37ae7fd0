//! The JDK's traces and the shared scenarios, on OS threads.

use std::{
    env, fs, panic, thread,
    time::{Duration, Instant},
};

use ebbpool::{Builder, OsThreads, ThreadPool};
use ebbpool_core::{Config, Growing};
use ebbpool_scenarios::{Line, Replay, Replayed, Rig, Stage, scenarios};

struct Polling;

impl Rig for Polling {
    fn panic(&self) -> Option<fn() -> !> {
        Some(|| panic::resume_unwind(Box::new("a trace's panic")))
    }

    fn settle(&mut self, is_expected: &mut dyn FnMut() -> bool) -> bool {
        let start = Instant::now();
        while !is_expected() {
            if start.elapsed() > Duration::from_secs(10) {
                return false;
            }
            thread::yield_now();
        }
        true
    }

    fn pass(&mut self, span: Duration) {
        thread::sleep(span);
    }
}

/// A pool that ends its tasks before it is dropped, so that a failure is not a hang.
struct Run(Replay<OsThreads>, ThreadPool);

impl Run {
    fn new(config: Config) -> Self {
        let pool = Builder::from(config).build().unwrap();
        let stage = Box::leak(Box::new(Stage::new(Default::default())));
        Self(Replay { pool: pool.handle(), stage }, pool)
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.0.stage.clear(&self.1);
    }
}

#[test]
fn the_jdk_s_traces_replay_exactly() {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    let file = env::var_os("TRACES").unwrap_or_else(|| "tests/jdk-traces/traces.txt".into());
    let path = std::path::Path::new(root).join(file);
    let text =
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let (mut run, mut scenarios, mut steps) = (None, 0, 0);
    for (index, line) in text.lines().enumerate() {
        let place = format!("{}:{}: {line}", path.display(), index + 1);
        match Line::parse::<Growing>(line).unwrap_or_else(|error| panic!("{place}\n{error}")) {
            Line::Blank => {}
            Line::Pool(config) => (run, scenarios) = (Some(Run::new(config)), scenarios + 1),
            Line::Step(step) => {
                let run =
                    run.as_ref().unwrap_or_else(|| panic!("{place}\nno `pool` line comes first"));
                let replayed = run
                    .0
                    .step(step, &mut Polling)
                    .unwrap_or_else(|error| panic!("{place}\n{error}"));
                assert_eq!(replayed, Replayed::Same);
                steps += 1;
            }
        }
    }
    assert!(steps > 0, "{} has no step to replay", path.display());
    println!("replayed {scenarios} scenarios, {steps} steps");
}

#[test]
fn the_shared_scenarios_pass() {
    for scenario in scenarios::<OsThreads>() {
        println!("{}", scenario.name);
        let run = Run::new(scenario.config);
        scenario.run(&run.1, run.0.stage, &mut Polling);
    }
}
