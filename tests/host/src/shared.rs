//! Runs the JDK's traces and the shared scenarios on a host's backend.

use std::{env, fs, ops::Deref, panic, path::Path, sync::Mutex};

use ebbpool_core::{Config, PoolHandle, Port};
use ebbpool_scenarios::{Line, Replay, Replayed, Rig, Scenario, Stage, scenarios};

/// Panics without a word from the panic hook.
pub fn panic_quietly() -> ! {
    panic::resume_unwind(Box::new("a quiet panic"))
}

/// A rig that owns its pool. The tasks end before that is dropped, so that a failure is not a hang.
struct Run<P: Port, R> {
    replay: Replay<P>,
    rig: R,
}

impl<P: Port, R: Deref<Target = PoolHandle<P>>> Run<P, R> {
    fn new(rig: R) -> Self {
        // A stage must be `'static`. While it is listed here, a leak checker can still reach it.
        static STAGES: Mutex<Vec<&dyn Sync>> = Mutex::new(Vec::new());
        let stage = &*Box::leak(Box::new(Stage::new(Default::default())));
        STAGES.lock().unwrap().push(stage);
        Self { replay: Replay { pool: rig.handle(), stage }, rig }
    }
}

impl<P: Port, R> Drop for Run<P, R> {
    fn drop(&mut self) {
        self.replay.stage.clear(&self.replay.pool);
    }
}

/// Replays the file that `TRACES` names, or else the project's own, with a new pool for each scenario.
pub fn replay_traces<P, R>(new_pool: impl Fn(Config) -> R)
where
    P: Port,
    R: Rig + Deref<Target = PoolHandle<P>>,
{
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    let file = env::var_os("TRACES").unwrap_or_else(|| "tests/jdk-traces/traces.txt".into());
    let path = Path::new(root).join(file);
    let text =
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let (mut run, mut scenarios, mut steps) = (None, 0, 0);
    for (index, line) in text.lines().enumerate() {
        let place = format!("{}:{}: {line}", path.display(), index + 1);
        match Line::parse::<P::Storage>(line).unwrap_or_else(|error| panic!("{place}\n{error}")) {
            Line::Blank => {}
            Line::Pool(config) => {
                (run, scenarios) = (Some(Run::new(new_pool(config))), scenarios + 1);
            }
            Line::Step(step) => {
                let Run { replay, rig } =
                    run.as_mut().unwrap_or_else(|| panic!("{place}\nno `pool` line comes first"));
                let replayed =
                    replay.step(step, rig).unwrap_or_else(|error| panic!("{place}\n{error}"));
                assert_eq!(replayed, Replayed::Same);
                steps += 1;
            }
        }
    }
    assert!(steps > 0, "{} has no step to replay", path.display());
    println!("replayed {scenarios} scenarios, {steps} steps");
}

/// Runs every shared scenario, each on a new pool.
pub fn run_scenarios<P, R>(new_pool: impl Fn(Config) -> R)
where
    P: Port,
    R: Rig + Deref<Target = PoolHandle<P>>,
{
    run_each(scenarios(), new_pool);
}

/// Runs these scenarios, each on a new pool.
pub fn run_each<P, R>(
    scenarios: impl Iterator<Item = &'static Scenario<P>>,
    new_pool: impl Fn(Config) -> R,
) where
    P: Port,
    R: Rig + Deref<Target = PoolHandle<P>>,
{
    for scenario in scenarios {
        println!("{}", scenario.name);
        let Run { replay, rig } = &mut Run::new(new_pool(scenario.config));
        scenario.run(&replay.pool, replay.stage, rig);
    }
}
