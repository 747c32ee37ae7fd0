//! The pools to search, and the calls that are made on them.

use core::time::Duration;
use std::{vec, vec::Vec};

use self::{Call::*, Policy::*, Queue::*};
use super::search;
use crate::{
    capacities,
    config::{Config, Policy, Queue},
    machine::WhenFull,
    meta::Class,
};

pub(super) type Fixed = capacities!(
    workers: 2, queue: 2, closure_bytes: 8, stack_bytes: 0, results: 3, timers: 2, priorities: true
);

/// A task to submit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Spec {
    pub(super) class: Class,
    pub(super) when_full: WhenFull,
    pub(super) has_handle: bool,
    pub(super) is_joined: bool,
    /// One tick after its submission.
    pub(super) has_deadline: bool,
    pub(super) priority: i32,
    /// An index into [`LANES`](super::world::LANES).
    pub(super) lane: Option<usize>,
    /// A timer's, in ticks.
    pub(super) delay: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Call {
    Submit(Spec),
    /// In a scenario, this and the next stand for the call on each handle.
    Cancel(usize),
    Reschedule(usize, u64),
    Post {
        delay: Option<u64>,
        repeats: bool,
    },
    Withdraw,
    WaitForItem,
    Resize(usize, usize),
    SetQueue(Queue),
    SetPolicy(Policy),
    Prestart,
    WaitIdle,
    Shutdown,
    ShutdownWithin(u64),
    Unwind,
    Stop,
}

#[derive(Clone, Debug)]
pub(super) struct Scenario {
    pub(super) config: Config,
    /// Makes a queue that `config` does not name small enough to fill.
    pub(super) default_queue_capacity: Option<usize>,
    pub(super) is_fixed: bool,
    pub(super) is_resident: bool,
    pub(super) spawns_fail: bool,
    pub(super) has_clock: bool,
    pub(super) clock_stalls: bool,
    pub(super) clients: usize,
    /// Nobody begins to submit while there are this many.
    pub(super) most_jobs: usize,
    pub(super) calls: Vec<Call>,
    pub(super) from_tasks: Vec<Call>,
    pub(super) from_interrupts: Vec<Call>,
}

impl Scenario {
    fn new(config: Config, most_jobs: usize, calls: &[Call]) -> Self {
        Self {
            config: config.keep_alive(TICK).timer_capacity(2),
            default_queue_capacity: None,
            is_fixed: false,
            is_resident: false,
            spawns_fail: false,
            has_clock: false,
            clock_stalls: false,
            clients: 1,
            most_jobs,
            calls: calls.to_vec(),
            from_tasks: vec![],
            from_interrupts: vec![],
        }
    }

    fn fixed(self) -> Self {
        Self { is_fixed: true, ..self }
    }

    fn resident(self) -> Self {
        Self { is_resident: true, ..self.fixed() }
    }

    fn failing(self) -> Self {
        Self { spawns_fail: true, ..self }
    }

    fn timed(self) -> Self {
        Self { has_clock: true, ..self }
    }

    fn stalling(self) -> Self {
        Self { clock_stalls: true, ..self.timed() }
    }

    fn two_clients(self) -> Self {
        Self { clients: 2, ..self }
    }

    fn three_clients(self) -> Self {
        Self { clients: 3, ..self }
    }

    fn tasks_call(self, calls: &[Call]) -> Self {
        Self { from_tasks: calls.to_vec(), ..self }
    }

    fn interrupts_call(self, calls: &[Call]) -> Self {
        Self { from_interrupts: calls.to_vec(), ..self }
    }

    fn all_calls(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().chain(&self.from_tasks)
    }

    pub(super) fn uses(&self, wanted: impl Fn(&Spec) -> bool) -> bool {
        self.all_calls().any(|call| matches!(call, Call::Submit(spec) if wanted(spec)))
    }

    pub(super) fn number_of(&self, call: Call) -> u8 {
        self.all_calls().take_while(|other| **other != call).count() as u8
    }
}

const TICK: Duration = Duration::from_nanos(1);

const TASK: Spec = Spec {
    class: Class::Plain,
    when_full: WhenFull::ApplyPolicy,
    has_handle: true,
    is_joined: false,
    has_deadline: false,
    priority: 0,
    lane: None,
    delay: 0,
};
const TIMER: Spec = Spec { class: Class::Timer, delay: 1, ..TASK };
const SCOPED: Spec = Spec { class: Class::Batch, when_full: WhenFull::Exceed, ..TASK };
const IN_LANE: Spec = Spec { lane: Some(0), ..TASK };

const SUBMIT: Call = Call::Submit(TASK);
const EXECUTE: Call = Call::Submit(Spec { has_handle: false, ..TASK });
const TRY: Call = Call::Submit(Spec { has_handle: false, when_full: WhenFull::Refuse, ..TASK });
const URGENT: Call = Call::Submit(Spec { priority: 1, ..TASK });
const SPAWN: Call = Call::Submit(SCOPED);
const LANE: Call = Call::Submit(IN_LANE);
const NESTED: Call = Call::Submit(Spec { lane: Some(1), ..TASK });
const HURRIED: Call = Call::Submit(Spec { has_deadline: true, ..IN_LANE });
const SOON: Call = Call::Submit(TIMER);
const LATER: Call = Call::Submit(Spec { delay: 2, ..TIMER });
const PERIODIC: Call = Call::Submit(Spec { class: Class::Periodic, ..TIMER });
const CANCEL: Call = Call::Cancel(0);
const POST: Call = Call::Post { delay: None, repeats: false };
const POST_AFTER: Call = Call::Post { delay: Some(1), repeats: false };
const POST_EVERY: Call = Call::Post { delay: Some(1), repeats: true };

fn joined(spec: Spec) -> Call {
    Call::Submit(Spec { is_joined: true, ..spec })
}

fn sizes(core: usize, max: usize) -> Config {
    Config::new().core_size(core).max_size(max)
}

fn pool(core: usize, max: usize, queue: Queue, policy: Policy) -> Config {
    sizes(core, max).queue(queue).policy(policy)
}

/// Declares a test for each scenario.
macro_rules! searches {
    ($($name:ident: $scenario:expr;)*) => {$(
        #[test]
        fn $name() {
            search(&$scenario);
        }
    )*};
}

searches! {
    admission_as_workers_come_and_go:
        Scenario::new(pool(1, 2, Bounded(1), Abort), 4, &[SUBMIT, CANCEL, Shutdown, Stop]).timed();
    starts_that_fail:
        Scenario::new(pool(1, 2, HandOff, Abort), 2, &[EXECUTE, Prestart, Shutdown]).two_clients().failing();
    the_defaults_with_a_backlog_and_a_resize: Scenario {
        default_queue_capacity: Some(2),
        ..Scenario::new(sizes(1, 1), 4, &[EXECUTE, Resize(1, 1), Resize(1, 2)])
    };
    blocked_submitters:
        Scenario::new(pool(1, 1, Bounded(1), Block), 3, &[SUBMIT, CANCEL, WaitIdle, SetQueue(Bounded(2))]).two_clients();
    a_wait_with_a_limit_or_a_deadline: Scenario::new(
        pool(1, 1, Bounded(1), BlockFor(TICK)), 3, &[EXECUTE, joined(Spec { has_deadline: true, ..TASK })]
    ).timed();
    displacing_in_fixed_storage:
        Scenario::new(pool(1, 1, Bounded(2), DiscardOldest), 4, &[EXECUTE, SUBMIT]).resident().interrupts_call(&[TRY]);
    priorities_and_new_workers:
        Scenario::new(pool(1, 2, Priority(1), DiscardOldest), 4, &[SUBMIT, URGENT]);
    going_over_the_bound:
        Scenario::new(pool(1, 1, HandOff, Block), 3, &[SPAWN, Shutdown]).tasks_call(&[SPAWN, EXECUTE]);
    buffers:
        Scenario::new(pool(2, 2, Bounded(1), Abort), 4, &[SPAWN, EXECUTE, CANCEL]).tasks_call(&[SPAWN]);
    timers_and_their_watcher:
        Scenario::new(sizes(0, 2), 2, &[SOON, EXECUTE, CANCEL]).resident().timed();
    timers_at_a_shutdown:
        Scenario::new(sizes(1, 1), 2, &[LATER, PERIODIC, Shutdown, ShutdownWithin(1), Unwind]).timed();
    a_worker_that_joins:
        Scenario::new(sizes(1, 1), 2, &[EXECUTE, Reschedule(0, 1), Stop]).tasks_call(&[joined(TASK), joined(Spec { delay: 2, ..TIMER })]).timed();
    items_from_threads:
        Scenario::new(sizes(0, 1), 1, &[POST, POST_AFTER, POST_EVERY, Withdraw, EXECUTE, Shutdown]).timed();
    items_from_interrupts_on_a_stale_clock:
        Scenario::new(sizes(1, 1), 1, &[Shutdown]).resident().stalling().interrupts_call(&[POST, POST_AFTER, POST_EVERY, Withdraw]);
    lanes:
        Scenario::new(sizes(1, 2), 3, &[LANE, NESTED, CANCEL, Stop]);
    a_waiter_that_cannot_use_its_place:
        Scenario::new(pool(1, 1, Bounded(1), Block), 4, &[SUBMIT, EXECUTE, SOON]).resident().three_clients();
    a_resize_with_a_blocked_submitter:
        Scenario::new(pool(1, 1, Bounded(1), Block), 4, &[EXECUTE, Resize(2, 2)]).resident().two_clients();
    a_resize_during_a_start:
        Scenario::new(sizes(2, 2), 2, &[EXECUTE, Resize(1, 1)]).two_clients();
    waiting_for_a_stopped_pool_to_be_idle:
        Scenario::new(sizes(1, 1), 2, &[EXECUTE, WaitIdle, Stop]).two_clients();
    a_timer_beside_a_queue_that_fills:
        Scenario::new(pool(1, 2, Bounded(1), Abort), 3, &[SOON, EXECUTE, SUBMIT]);
    a_watcher_that_is_surplus:
        Scenario::new(sizes(2, 2), 1, &[SOON, Prestart, Resize(1, 1), Resize(1, 2)]).resident();
    an_item_that_is_brought_forward:
        Scenario::new(sizes(0, 2), 1, &[EXECUTE, POST, Call::Post { delay: Some(3), repeats: false }]).resident();
    a_worker_that_waits_for_an_item:
        Scenario::new(sizes(2, 2), 2, &[EXECUTE, POST]).resident().tasks_call(&[WaitForItem]);
    buffers_beside_items_and_interrupts:
        Scenario::new(pool(2, 2, Bounded(1), Abort), 3, &[SPAWN, POST]).interrupts_call(&[TRY]);
    buffers_beside_lanes_and_a_resize:
        Scenario::new(pool(2, 2, Bounded(2), Abort), 4, &[SPAWN, LANE, Resize(1, 1)]);
    deadlines_in_a_lane:
        Scenario::new(sizes(1, 2), 2, &[LANE, HURRIED]).timed();
    lanes_with_blocked_submitters:
        Scenario::new(pool(1, 2, Bounded(1), Block), 3, &[LANE, EXECUTE]).two_clients();
    lanes_with_no_queue:
        Scenario::new(pool(2, 2, HandOff, Block), 3, &[LANE, EXECUTE]).two_clients();
    a_worker_that_helps_a_lane:
        Scenario::new(pool(1, 1, Bounded(2), Block), 4, &[EXECUTE, LANE]).tasks_call(&[joined(IN_LANE)]);
    displacing_in_nested_lanes:
        Scenario::new(pool(2, 2, Bounded(1), DiscardOldest), 3, &[LANE, NESTED, Prestart]);
    a_lane_on_its_caller:
        Scenario::new(pool(1, 1, Bounded(1), CallerRuns), 4, &[LANE, EXECUTE, Shutdown]).two_clients();
}

const POLICIES: [Policy; 7] =
    [Abort, CallerRuns, Discard, DiscardOldest, Block, BlockFor(TICK), Custom];

/// Growing storage, fixed storage, and fixed storage with resident threads.
fn storages(scenario: Scenario) -> [Scenario; 3] {
    [scenario.clone(), scenario.clone().fixed(), scenario.resident()]
}

#[test]
#[ignore = "long"]
fn long_each_queue_and_policy() {
    for queue in [HandOff, Bounded(1), Priority(2)] {
        for policy in POLICIES.into_iter().filter(|it| (*it, queue) != (DiscardOldest, HandOff)) {
            let jobs = 3 + queue.capacity().unwrap();
            let mut scenario = Scenario::new(
                pool(1, 2, queue, policy),
                jobs,
                &[EXECUTE, URGENT, CANCEL, Shutdown],
            );
            scenario.has_clock = policy == BlockFor(TICK);
            storages(scenario.failing()).iter().for_each(search);
        }
    }
}

#[test]
#[ignore = "long"]
fn long_sizes() {
    for grow_first in [false, true] {
        let config = pool(1, 2, Bounded(1), Block).grow_first(grow_first);
        let calls = [EXECUTE, Resize(0, 1), Resize(1, 2), Resize(2, 2), Shutdown];
        search(&Scenario::new(config, 3, &calls).timed());
        search(&Scenario::new(config, 3, &calls).resident().timed().two_clients());
        search(&Scenario::new(config, 2, &calls[..4]).failing().two_clients());
        search(&Scenario::new(config, 4, &[EXECUTE, Resize(1, 1), Resize(1, 3), Resize(3, 3)]));
        search(&Scenario::new(config.max_size(3), 4, &[EXECUTE]).timed().failing());
    }
    search(
        &Scenario::new(
            sizes(2, 2).queue(Unbounded).allow_core_timeout(true),
            3,
            &[SUBMIT, CANCEL, Prestart, WaitIdle, Stop],
        )
        .timed()
        .failing(),
    );
    let changes =
        [SetPolicy(Block), SetPolicy(DiscardOldest), SetQueue(Bounded(1)), SetQueue(Priority(2))];
    let calls = [&changes[..], &[EXECUTE, SUBMIT]].concat();
    storages(Scenario::new(pool(1, 1, Bounded(1), Block), 4, &calls).two_clients())
        .iter()
        .for_each(search);
}

#[test]
#[ignore = "long"]
fn long_timers() {
    for config in [sizes(0, 2), pool(1, 2, HandOff, Block)] {
        search(&Scenario::new(config, 2, &[SOON, LATER, EXECUTE, CANCEL]).resident().timed());
        search(&Scenario::new(config, 2, &[SOON, EXECUTE]).timed().failing());
        search(&Scenario::new(config, 2, &[PERIODIC, CANCEL, Stop]).timed());
        search(&Scenario::new(config, 2, &[SOON, Resize(0, 1), Resize(1, 2)]).resident().timed());
    }
    for cancels in [false, true] {
        let config = sizes(0, 1).cancel_timers_on_shutdown(cancels);
        let calls =
            [LATER, CANCEL, Reschedule(0, 1), Reschedule(0, 2), Shutdown, ShutdownWithin(1)];
        search(&Scenario::new(config, 1, &calls).timed().two_clients());
        search(&Scenario::new(config, 2, &calls).resident().stalling());
    }
    let from_tasks = [joined(Spec { delay: 2, ..TIMER }), joined(TASK)];
    let calls = [EXECUTE, Reschedule(0, 1), CANCEL, ShutdownWithin(1)];
    for scenario in storages(Scenario::new(sizes(2, 2), 2, &calls).tasks_call(&from_tasks).timed())
    {
        search(&scenario);
    }
}

#[test]
#[ignore = "long"]
fn long_items_and_interrupts() {
    let posts = [POST, POST_AFTER, POST_EVERY, Withdraw];
    for config in [sizes(0, 2), pool(1, 2, Bounded(1), Block)] {
        let threads = [&posts[..], &[EXECUTE, Shutdown]].concat();
        search(&Scenario::new(config, 1, &threads).timed());
        search(&Scenario::new(config, 1, &[EXECUTE]).resident().timed().interrupts_call(&posts));
        search(
            &Scenario::new(config, 3, &[EXECUTE, Shutdown])
                .fixed()
                .failing()
                .interrupts_call(&[POST, TRY]),
        );
        search(&Scenario::new(config, 3, &[EXECUTE, POST]).tasks_call(&[POST]));
    }
    for ending in [ShutdownWithin(1), Unwind, Stop] {
        search(
            &Scenario::new(sizes(0, 1), 1, &[ending]).resident().stalling().interrupts_call(&posts),
        );
    }
}

#[test]
#[ignore = "long"]
fn long_lanes() {
    let in_lane = |lane| Call::Submit(Spec { lane: Some(lane), ..TASK });
    for (queue, policy) in [
        (HandOff, Block),
        (HandOff, CallerRuns),
        (Bounded(1), Block),
        (Bounded(1), CallerRuns),
        (Bounded(2), DiscardOldest),
    ] {
        let config = pool(1, 2, queue, policy);
        search(&Scenario::new(config, 4, &[LANE, EXECUTE, CANCEL, Shutdown]).two_clients());
        search(&Scenario::new(config.core_size(0), 3, &[LANE, EXECUTE]).timed().failing());
    }
    search(&Scenario::new(
        pool(1, 2, Priority(2), DiscardOldest),
        5,
        &[LANE, URGENT, in_lane(2), Stop],
    ));
    search(&Scenario::new(sizes(1, 3), 4, &[LANE, in_lane(1), in_lane(2), CANCEL]));
    search(
        &Scenario::new(sizes(2, 2), 4, &[LANE, EXECUTE, CANCEL, Stop])
            .tasks_call(&[joined(Spec { lane: Some(1), ..TASK })]),
    );
    let hurried = Spec { has_deadline: true, ..IN_LANE };
    search(
        &Scenario::new(sizes(1, 2), 3, &[LANE, Call::Submit(hurried), joined(hurried), Shutdown])
            .timed(),
    );
    let timers = [TIMER, Spec { class: Class::Periodic, ..TIMER }]
        .map(|it| Call::Submit(Spec { lane: Some(0), ..it }));
    for timer in timers {
        search(&Scenario::new(sizes(2, 2), 2, &[timer, LANE, CANCEL, Stop]).timed());
    }
}

#[test]
#[ignore = "long"]
fn long_buffers() {
    let config = pool(2, 2, Bounded(2), Block);
    let item_of_map = Call::Submit(Spec { when_full: WhenFull::Wait, ..SCOPED });
    for calls in [
        [SPAWN, EXECUTE, CANCEL],
        [SPAWN, Shutdown, Stop],
        [SPAWN, Resize(1, 1), Resize(2, 2)],
        [SPAWN, POST, LANE],
        [item_of_map, EXECUTE, WaitIdle],
    ] {
        search(&Scenario::new(config, 5, &calls).tasks_call(&[SPAWN]));
    }
    search(&Scenario::new(config, 5, &[item_of_map, EXECUTE]).two_clients());
    search(&Scenario::new(config, 4, &[SPAWN, SOON]).timed());
    search(&Scenario::new(config, 3, &[SPAWN, LANE, HURRIED]).timed());
    search(&Scenario::new(config, 4, &[SPAWN, EXECUTE]).tasks_call(&[SPAWN, joined(SCOPED)]));
}
