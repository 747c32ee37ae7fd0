//! The pools that are searched: a few small ones always, and the rest with `--ignored`.

use std::println;

use super::{
    Call::{self, *},
    Scenario, TICK,
    explore::{Report, explore},
};
use crate::{
    Policy::{self, *},
    Queue::{self, *},
    Settings, capacities,
};

const SUBMIT: Call = Submit { priority: 0 };
const URGENT: Call = Submit { priority: 1 };

const POLICIES: [Policy; 7] =
    [Abort, CallerRuns, Discard, DiscardOldest, Block, BlockFor(TICK), Custom];

type Fixed<const WORKERS: usize> = capacities!(workers: WORKERS, queue: 2, closure_bytes: 8, stack_bytes: 0, results: 12, timers: 2);
type Ranked = capacities!(
    workers: 3, queue: 2, closure_bytes: 8, stack_bytes: 0, results: 12, timers: 2, priorities: true
);

/// The storage, and how workers start.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Backend {
    Growing,
    FixedSpawning,
    FixedResident,
}

use Backend::*;

impl Scenario {
    fn new(sizes: (usize, usize), queue: Queue, policy: Policy, calls: &[Call]) -> Self {
        let (core_size, max_size) = sizes;
        let settings = Settings { core_size, max_size, queue, policy, ..Settings::UNSET };
        Self {
            settings: Settings { keep_alive: TICK, timer_capacity: 1, ..settings },
            calls: calls.into(),
            callers: 2,
            most_calls: usize::MAX,
            spawns_fail: true,
        }
    }

    fn with(mut self, edit: impl FnOnce(&mut Self)) -> Self {
        edit(&mut self);
        self
    }

    fn callers(self, callers: usize) -> Self {
        Self { callers, ..self }
    }

    fn most_calls(self, most_calls: usize) -> Self {
        Self { most_calls, ..self }
    }

    fn search_all_backends(&self) {
        self.search(Growing);
        if self.settings.queue != Unbounded {
            self.search(FixedSpawning);
            self.search(FixedResident);
        }
    }

    fn search(&self, backend: Backend) {
        let is_resident = backend == FixedResident;
        let scenario = self.clone().with(|it| it.spawns_fail &= !is_resident);
        let is_ranked = matches!(self.settings.queue, Queue::Priority(_));
        let explore = match (backend, self.most_workers()) {
            (Growing, _) => explore::<crate::Growing, false>,
            (FixedSpawning, _) if is_ranked => explore::<Ranked, false>,
            (FixedResident, _) if is_ranked => explore::<Ranked, true>,
            (FixedSpawning, 1) => explore::<Fixed<1>, false>,
            (FixedResident, 1) => explore::<Fixed<1>, true>,
            (FixedSpawning, 2) => explore::<Fixed<2>, false>,
            (FixedResident, 2) => explore::<Fixed<2>, true>,
            (FixedSpawning, _) => explore::<Fixed<3>, false>,
            (FixedResident, _) => explore::<Fixed<3>, true>,
        };
        let Report { states, steps, is_complete } = explore(&scenario);
        let Self { settings: Settings { core_size, max_size, queue, policy, .. }, calls, .. } =
            self;
        let reach = if is_complete { "any number of calls" } else { "bounded" };
        println!(
            "{states} states, {steps} steps ({reach}): \
             {backend:?} {core_size}..={max_size} {queue:?} {policy:?} {calls:?}"
        );
    }
}

#[test]
fn each_policy_meets_a_full_pool() {
    for policy in POLICIES {
        Scenario::new((1, 1), Bounded(1), policy, &[SUBMIT]).search(Growing);
    }
}

#[test]
fn displacing_spares_timers_and_urgent_tasks() {
    let calls = [SUBMIT, URGENT, Schedule { ticks: 0 }];
    Scenario::new((1, 1), Priority(1), DiscardOldest, &calls).search(Growing);
}

#[test]
fn blocked_submitters_meet_cancels_and_an_ebbing_pool() {
    Scenario::new((0, 1), Bounded(1), Block, &[SUBMIT, Cancel]).callers(3).search(FixedResident);
}

#[test]
fn blocked_submitters_meet_failed_starts() {
    Scenario::new((0, 2), HandOff, Block, &[SUBMIT]).callers(3).search(Growing);
}

#[test]
fn resizing_meets_starts_in_progress() {
    Scenario::new((2, 2), HandOff, Block, &[SUBMIT, Sizes(1, 1)]).search(Growing);
}

#[test]
fn timers_meet_cancels_and_failed_starts() {
    let calls = [Schedule { ticks: 2 }, Repeat, Cancel];
    Scenario::new((0, 1), Bounded(1), Abort, &calls)
        .with(|it| it.settings.timer_capacity = 2)
        .most_calls(3)
        .search(FixedSpawning);
}

#[test]
fn the_watch_passes_to_a_new_worker() {
    Scenario::new((0, 2), HandOff, Abort, &[TrySubmit, Schedule { ticks: 2 }])
        .with(|it| it.spawns_fail = false)
        .most_calls(2)
        .search(Growing);
}

#[test]
#[ignore = "long"]
fn three_workers_with_every_queue_and_policy() {
    for queue in [Bounded(2), Priority(2), HandOff] {
        for policy in POLICIES.into_iter().filter(|&it| (queue, it) != (HandOff, DiscardOldest)) {
            // Only displacing decides anything by priority.
            let calls = [SUBMIT, Cancel, URGENT];
            let calls =
                &calls[..if (queue, policy) == (Priority(2), DiscardOldest) { 3 } else { 2 }];
            Scenario::new((1, 3), queue, policy, calls).search_all_backends();
        }
    }
}

#[test]
#[ignore = "long"]
fn three_workers_that_grow_first_or_all_time_out() {
    for queue in [Bounded(2), Priority(2), HandOff, Unbounded] {
        let scenario = Scenario::new((3, 3), queue, Block, &[SUBMIT, Cancel]);
        scenario.clone().with(|it| it.settings.allow_core_timeout = true).search_all_backends();
        scenario
            .with(|it| (it.settings.core_size, it.settings.grow_first) = (1, true))
            .search_all_backends();
    }
}

#[test]
#[ignore = "long"]
fn several_blocked_submitters() {
    for queue in [Bounded(1), HandOff] {
        for policy in [Block, BlockFor(TICK)] {
            Scenario::new((0, 1), queue, policy, &[SUBMIT, Cancel])
                .callers(4)
                .search_all_backends();
            Scenario::new((0, 2), queue, policy, &[SUBMIT]).callers(4).search_all_backends();
        }
    }
}

#[test]
#[ignore = "long"]
fn live_settings() {
    for queue in [Bounded(1), HandOff, Unbounded] {
        let sizes = [SUBMIT, Sizes(0, 1), Sizes(1, 1), Sizes(3, 3)];
        Scenario::new((1, 2), queue, Block, &sizes).search_all_backends();
    }
    let others =
        [SUBMIT, Capacity(1), Capacity(2), CoreTimeout(true), CoreTimeout(false), Prestart];
    Scenario::new((2, 2), Bounded(1), Block, &others).search_all_backends();
    let policy = [SUBMIT, SetPolicy(DiscardOldest), SetPolicy(Block), Capacity(1)];
    Scenario::new((1, 1), Bounded(2), Block, &policy).callers(3).search_all_backends();
}

#[test]
#[ignore = "long"]
fn timers_among_tasks() {
    let timer = Schedule { ticks: 2 };
    for queue in [Bounded(1), HandOff] {
        Scenario::new((0, 1), queue, Block, &[SUBMIT, timer, Repeat, Cancel, Stats])
            .with(|it| it.settings.timer_capacity = 2)
            .search_all_backends();
        Scenario::new((0, 2), queue, Block, &[SUBMIT, Repeat, Cancel]).search_all_backends();
        Scenario::new((1, 2), queue, Block, &[Interrupt, SUBMIT, timer]).search_all_backends();
    }
    Scenario::new((1, 3), HandOff, Abort, &[SUBMIT, timer]).search_all_backends();
}

#[test]
#[ignore = "long"]
fn every_kind_of_call_together() {
    let calls = [SUBMIT, Schedule { ticks: 2 }, Cancel, Sizes(0, 1), Sizes(2, 2), Prestart];
    Scenario::new((1, 2), Bounded(1), Block, &calls).search_all_backends();
}
