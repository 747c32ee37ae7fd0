//! Submitting from a real interrupt.

use core::time::Duration;

use board::Slot;
use ebbpool_rtos::{Config, Policy, Queue, RejectReason};

use crate::{
    counter::Counter,
    fixture::{Handle, with_pool},
};

const BUFFER: [u8; 4] = *b"data";

/// The reason for a refusal, and the buffer that came back with it.
type Outcome = Result<(), (RejectReason, [u8; 4])>;

static RUNS: Counter = Counter::new();

fn consume(buffer: [u8; 4]) {
    assert_eq!(buffer, BUFFER);
    RUNS.bump();
}

/// Has an interrupt submit `consume`. Returns how that went, and how often the task had run by the
/// time that this task, which never sleeps meanwhile, saw that the interrupt was over.
fn submit_from_interrupt(pool: Handle) -> (Outcome, u32) {
    static POOL: Slot<Handle> = Slot::new();
    static OUTCOME: Slot<Outcome> = Slot::new();

    // Just after a tick, so that the next cannot be what switches to the worker.
    board::sleep_ticks(1);
    let runs_before = RUNS.get();
    POOL.set(Some(pool));
    board::timer::start(20_000, || {
        let pool = POOL.take()?;
        let outcome = pool.isr().try_execute_on(BUFFER, consume).map(drop);
        let outcome = outcome.map_err(|refused| (refused.reason(), refused.into_value()));
        OUTCOME.set(Some(outcome));
        None
    });
    loop {
        if let Some(outcome) = OUTCOME.take() {
            return (outcome, RUNS.get() - runs_before);
        }
    }
}

pub fn an_idle_worker_runs_as_the_interrupt_ends() {
    with_pool(Config::new().max_size(1), |pool| {
        assert_eq!(pool.prestart(), 1);
        assert_eq!(submit_from_interrupt(pool), (Ok(()), 1));
    });
}

pub fn an_empty_pool_grows_only_if_its_stacks_are_static() {
    let expected = if cfg!(feature = "heap") {
        (Err((RejectReason::SpawnFailed, BUFFER)), 0)
    } else {
        (Ok(()), 1)
    };
    with_pool(Config::new().core_size(0).max_size(1).keep_alive(Duration::ZERO), |pool| {
        // The second time, a worker has come and gone.
        for _ in 0..2 {
            assert_eq!(pool.stats().size, 0);
            assert_eq!(submit_from_interrupt(pool), expected);
        }
    });
}

pub fn a_full_pool_gives_the_buffer_back_whatever_its_policy() {
    with_pool(Config::new().max_size(1).queue(Queue::Bounded(1)), |pool| {
        let sleeper = pool.submit_with(|context| context.sleep(Duration::MAX)).unwrap();
        assert_eq!(submit_from_interrupt(pool), (Ok(()), 0));
        for policy in [Policy::CallerRuns, Policy::Discard, Policy::DiscardOldest, Policy::Block] {
            pool.set_policy(policy).unwrap();
            assert_eq!(submit_from_interrupt(pool), (Err((RejectReason::Saturated, BUFFER)), 0));
        }
        let runs_before = RUNS.get();
        sleeper.cancel();
        assert_eq!(RUNS.get(), runs_before + 1);
    });
}

pub fn the_interrupt_handle_also_works_in_a_task() {
    with_pool(Config::new().max_size(1), |pool| {
        pool.prestart();
        let runs_before = RUNS.get();
        pool.isr().try_execute_on(BUFFER, consume).unwrap();
        assert_eq!(RUNS.get(), runs_before + 1);
    });
}
