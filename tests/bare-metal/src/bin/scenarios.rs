//! Runs the shared scenarios. A hart never leaves its pool, so each scenario gets a boot of its own.
#![no_std]
#![no_main]

use core::time::Duration;

use ebbpool_bare_metal::{Harts, Virt, board};
use ebbpool_core::{Parker, Pool, SpinLock, capacities};
use ebbpool_scenarios::{Rig, Stage, scenarios};
use semihosting::{println, process};

type Port = Harts<
    capacities!(workers: 3, queue: 32, closure_bytes: 16, stack_bytes: 0, results: 4, timers: 2),
>;

static POOL: Pool<Port> = Harts::pool();
static STAGE: Stage<Port> = Stage::new(SpinLock::new());

struct Polling;

impl Rig for Polling {
    fn settle(&mut self, is_expected: &mut dyn FnMut() -> bool) -> bool {
        let limit = Virt.now().plus(Duration::from_secs(10));
        while !is_expected() {
            if Virt.now() > limit {
                return false;
            }
            self.pass(Duration::from_micros(200));
        }
        true
    }

    fn pass(&mut self, span: Duration) {
        let end = Virt.now().plus(span);
        while Virt.now() <= end {
            board::sleep_until(end.as_nanos());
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
    scenario.run(&Harts::start(&POOL, scenario.config).unwrap(), &STAGE, &mut Polling);
    board::restart()
}
