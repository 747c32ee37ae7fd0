//! Runs the shared scenarios. A hart never leaves its pool, so each scenario gets a boot of its own.
#![no_std]
#![no_main]

use core::time::Duration;

use ebbpool_bare_metal::{Harts, SpinLock, board};
use ebbpool_core::{Parker, Pool, PoolHandle, capacities};
use ebbpool_scenarios::{Rig, Stage, scenarios};
use semihosting::{println, process};

type Port = Harts<
    capacities!(workers: 3, queue: 32, closure_bytes: 16, stack_bytes: 0, results: 4, timers: 2),
>;

static POOL: Pool<Port> = Harts::pool();
static STAGE: Stage<Port> = Stage::new(SpinLock::new());

struct Polling(&'static Port);

impl Rig for Polling {
    fn settle(&mut self, is_expected: &mut dyn FnMut() -> bool) -> bool {
        let limit = self.0.now().plus(Duration::from_secs(10));
        while !is_expected() {
            if self.0.now() > limit {
                return false;
            }
            self.pass(Duration::from_micros(200));
        }
        true
    }

    fn pass(&mut self, span: Duration) {
        let end = self.0.now().plus(span);
        while self.0.now() <= end {
            self.0.park(&self.0.current(), Some(end));
        }
    }
}

#[riscv_rt::entry]
fn main() -> ! {
    Harts::boot(&POOL);
    let Some(scenario) = scenarios().nth(board::restarts()) else {
        println!("{} scenarios passed", board::restarts());
        process::exit(0);
    };
    println!("{}", scenario.name);
    POOL.start(scenario.config, 3).unwrap();
    scenario.run(&PoolHandle::new(&POOL), &STAGE, &mut Polling(POOL.port()));
    board::restart()
}
