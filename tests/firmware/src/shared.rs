//! The tests that every backend runs, once from below the workers' priority and once from above.
#![allow(unsafe_code, reason = "uses a stage's memory again, and lends a closure to an interrupt")]

use core::{
    mem::MaybeUninit,
    ptr,
    sync::atomic::{AtomicPtr, Ordering::SeqCst},
    time::Duration,
};

use board::{
    checks::{KERNEL, yield_now},
    println,
};
use ebbpool_rtos::{Config, FreeRtos};
use ebbpool_scenarios::{Line, Replay, Replayed, Rig, Stage, interrupt_scenarios, scenarios};

use crate::{
    fixture::{
        ABOVE_WORKERS, BELOW_WORKERS, Roomy, Stacks, eventually, skipping_idle_time, with_pool,
    },
    trace_file::TraceFile,
};

type Kernel = FreeRtos<Roomy, Stacks>;

/// Drives a test from a task of this priority.
#[derive(Clone, Copy)]
struct AtPriority(u32);

const RIGS: [AtPriority; 2] = [AtPriority(BELOW_WORKERS), AtPriority(ABOVE_WORKERS)];

impl Rig for AtPriority {
    fn settle(&mut self, is_expected: &mut dyn FnMut() -> bool) -> bool {
        if KERNEL.cores > 1 {
            return eventually(is_expected);
        }
        // Below the workers, this task runs only when they all sleep.
        board::set_priority(BELOW_WORKERS);
        yield_now();
        board::set_priority(self.0);
        is_expected()
    }

    fn pass(&mut self, span: Duration) {
        // A wait in the pool is rounded up, after the tick in progress.
        let ticks = (span.as_micros() as u32 * KERNEL.tick_rate_hz).div_ceil(1_000_000) + 2;
        board::sleep_ticks(ticks);
    }

    fn interrupt(&mut self, mut handler: &mut (dyn FnMut() + Send)) {
        static HANDLER: AtomicPtr<()> = AtomicPtr::new(ptr::null_mut());
        HANDLER.store((&raw mut handler).cast(), SeqCst);
        board::timer::start(1000, || {
            // SAFETY: its owner waits below until it is given back.
            unsafe { (*HANDLER.load(SeqCst).cast::<&mut (dyn FnMut() + Send)>())() };
            HANDLER.store(ptr::null_mut(), SeqCst);
            None
        });
        while !HANDLER.load(SeqCst).is_null() {}
    }
}

impl AtPriority {
    fn with_stage(mut self, config: Config, test: impl FnOnce(&Replay<Kernel>, &mut Self)) {
        static mut STAGE: MaybeUninit<Stage<Kernel>> = MaybeUninit::uninit();
        let memory = (&raw mut STAGE).cast::<Stage<Kernel>>();
        // SAFETY: only this task comes here, and the last stage's tasks ended with their pool.
        let stage = unsafe {
            memory.write(Stage::new(Default::default()));
            &*memory
        };
        with_pool(config, |pool| {
            board::set_priority(self.0);
            skipping_idle_time(|| test(&Replay { pool, stage }, &mut self));
            // Tasks that have yet to start would otherwise miss their cue.
            drop(pool.shutdown_now());
            board::set_priority(BELOW_WORKERS);
            stage.clear(&pool);
        });
    }
}

pub fn the_scenarios_pass() {
    for scenario in scenarios::<Kernel>().chain(interrupt_scenarios()) {
        println!("  {}", scenario.name);
        for rig in RIGS {
            rig.with_stage(scenario.config, |on, rig| scenario.run(&on.pool, on.stage, rig));
        }
    }
}

pub fn the_jdk_s_traces_replay() {
    for rig in RIGS {
        let (mut file, mut scenarios, mut steps) = (TraceFile::open(), 0, 0);
        let mut next = next_scenario(&mut file, |file, _| file.fail("no `pool` line comes first"));
        while let Some(config) = next {
            scenarios += 1;
            rig.with_stage(config, |replay, rig| {
                let mut has_panicked = false;
                next = next_scenario(&mut file, |file, step| {
                    if !has_panicked {
                        let replayed =
                            replay.step(step, rig).unwrap_or_else(|error| file.fail(error));
                        has_panicked = replayed == Replayed::CannotUnwind;
                        steps += u32::from(!has_panicked);
                    }
                });
            });
        }
        assert!(steps > 0, "the traces have no step to replay");
        println!("  {scenarios} scenarios, {steps} steps, from priority {}", rig.0);
    }
}

/// Reads up to the next `pool` line, and passes on the steps before it.
fn next_scenario(
    file: &mut TraceFile,
    mut on_step: impl FnMut(&TraceFile, &str),
) -> Option<Config> {
    while file.advance() {
        match Line::parse::<Roomy>(file.line()).unwrap_or_else(|error| file.fail(error)) {
            Line::Blank => {}
            Line::Pool(config) => return Some(config),
            Line::Step(step) => on_step(file, step),
        }
    }
    None
}
