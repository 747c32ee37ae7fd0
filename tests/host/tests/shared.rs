//! The JDK's traces and the shared scenarios, on OS threads.

use std::{
    ops::Deref,
    thread,
    time::{Duration, Instant},
};

use ebbpool::{Builder, Config, PoolHandle, ThreadPool};
use ebbpool_host_tests::shared::{panic_quietly, replay_traces, run_scenarios};
use ebbpool_scenarios::Rig;

struct Polling(ThreadPool);

impl Polling {
    fn new(config: Config) -> Self {
        Self(Builder::from(config).build().unwrap())
    }
}

impl Deref for Polling {
    type Target = PoolHandle;

    fn deref(&self) -> &PoolHandle {
        &self.0
    }
}

impl Rig for Polling {
    fn panic(&self) -> Option<fn() -> !> {
        Some(panic_quietly)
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

#[test]
fn the_jdk_s_traces_replay_exactly() {
    replay_traces(Polling::new);
}

#[test]
fn the_shared_scenarios_pass() {
    run_scenarios(Polling::new);
}
