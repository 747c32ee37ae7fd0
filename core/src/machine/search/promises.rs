//! What must hold of every step and every state.

use core::pin::pin;

use super::{
    Call,
    snapshot::Contents,
    world::{Action, At, Held, Model, Sleep, World},
};
use crate::{
    Parker, Policy, RejectReason, State, Storage,
    machine::{Phase, Request, Route, Verdict, WhenFull},
    parcel::Parcel,
    queue::Item,
    task::TimerSlot,
};

/// The step of admission that a task comes to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    Start,
    Place,
    AwaitStart,
    Refuse(RejectReason),
    Apply(Policy),
}

fn count<S: Storage, const R: bool>(machine: &mut Model<S, R>, phase: Phase) -> usize {
    machine.crew.all().iter().filter(|worker| worker.phase == phase).count()
}

/// The rule of admission, stated apart from the machine's own code.
pub(super) fn admission<S: Storage, const R: bool>(
    machine: &mut Model<S, R>,
    request: &Request,
) -> Step {
    let settings = machine.settings;
    let has_failed = matches!(request.spawned, Some((_, false)));
    let idle = count(machine, Phase::Idle);
    let live = idle + count(machine, Phase::Busy);
    let size = live + count(machine, Phase::Starting) - usize::from(has_failed);
    let has_room = machine.backlog.load() < settings.queue.capacity().unwrap_or(usize::MAX);
    let is_timer = matches!(request.route, Route::Timer(..));
    let may_grow = size < settings.max_size && idle == 0 && (settings.grow_first || !has_room);
    let wants_start = size == 0 || (!is_timer && (size < settings.core_size || may_grow));

    if machine.state() != State::Running {
        Step::Refuse(RejectReason::ShutDown)
    } else if is_timer && machine.timers.held >= settings.timer_capacity {
        Step::Refuse(RejectReason::Saturated)
    } else if matches!(request.spawned, Some((_, true))) {
        Step::Place
    } else if wants_start && (R || (request.may_spawn && !has_failed)) {
        Step::Start
    } else if idle > 0 || (live > 0 && (has_room || is_timer)) {
        Step::Place
    } else if live == 0 && size > 0 && request.may_await_start {
        Step::AwaitStart
    } else if wants_start || live == 0 {
        Step::Refuse(RejectReason::SpawnFailed)
    } else if request.when_full == WhenFull::ApplyPolicy {
        Step::Apply(settings.policy)
    } else {
        Step::Refuse(RejectReason::Saturated)
    }
}

/// `Machine::admit`, held to that rule and to who ends up with the task.
pub(super) fn admit<S: Storage, const R: bool>(
    machine: &mut Model<S, R>,
    parcel: &mut Parcel<S>,
    displaced: &mut Parcel<S>,
    request: &mut Request,
    hold: &mut Held<'_, S, R>,
) -> Verdict {
    let expected = admission(machine, request);
    let has_waited_out = request.blocked_since.is_some_and(|since| since < hold.now());
    let size = machine.ctl.count();
    let verdict = machine.admit(parcel, displaced, request, hold);
    let is_expected = match (expected, verdict) {
        (Step::Start, Verdict::Spawn(_) | Verdict::Accepted) => true,
        (Step::Place, Verdict::Accepted) | (Step::AwaitStart, Verdict::Wait(None)) => true,
        (Step::Refuse(reason), Verdict::Refused(refusal)) => refusal.reason == reason,
        (Step::Apply(policy), verdict) => match (policy, verdict) {
            (Policy::Abort, Verdict::Refused(refusal)) => refusal.reason == RejectReason::Saturated,
            (Policy::BlockFor(_), Verdict::Refused(_)) => has_waited_out,
            (Policy::BlockFor(_), Verdict::Wait(Some(_))) => !has_waited_out,
            (Policy::CallerRuns, Verdict::RunOnCaller(None))
            | (Policy::Discard | Policy::DiscardOldest, Verdict::Discard)
            | (Policy::DiscardOldest, Verdict::Displaced)
            | (Policy::Block, Verdict::Wait(None))
            | (Policy::Custom, Verdict::Offer(_)) => true,
            _ => false,
        },
        _ => false,
    };
    assert!(is_expected, "admission should have come to {expected:?}");
    assert_eq!(machine.ctl.count() > size, expected == Step::Start, "expected {expected:?}");
    assert_eq!(parcel.is_hole(), matches!(verdict, Verdict::Accepted | Verdict::Displaced));
    assert_eq!(displaced.is_hole(), !matches!(verdict, Verdict::Displaced));
    assert!(displaced.task().is_none_or(|task| task.timer_slot.get(hold.key) == TimerSlot::None));
    verdict
}

impl<S: Storage, const R: bool> World<'_, S, R> {
    /// Whether nothing will happen until a task ends, time passes or a call begins.
    fn is_settled(&self) -> bool {
        self.threads.iter().all(|thread| {
            thread.is_free()
                || thread.is_asleep()
                || (thread.at == At::Running && thread.chores.is_none())
        })
    }

    /// Acts, with one thread in `wait_idle` and one in `await_termination`.
    pub(super) fn act_and_check(&mut self, action: Action) {
        let (pool, board) = (self.pool, self.pool.board());
        pool.port().switch_to(31);
        let idle = pin!(board.idle.waiter(pool.port(), pool.lock()));
        let termination = pin!(board.termination.waiter(pool.port(), pool.lock()));
        let (idle, termination) = (idle.into_ref(), termination.into_ref());
        let (was_idle, old_state, old_live) = self.peek(|machine, hold| {
            idle.enlist(hold.key);
            termination.enlist(hold.key);
            (machine.is_idle(), machine.state(), machine.live())
        });
        let needless_stir = match action {
            Action::Stir(thread) if self.is_settled() => Some((thread, self.threads[thread].sleep)),
            _ => None,
        };

        self.is_checking = true;
        self.act(action);

        // If a wake-up from nowhere does any good, a real one was lost.
        if let Some((thread, before)) = needless_stir {
            let is_unmoved = match (before, self.threads[thread].sleep) {
                (Some(Sleep::Until(before)), Some(Sleep::Until(after))) => before <= after,
                (_, after) => after == Some(Sleep::Forever),
            };
            assert!(is_unmoved, "thread {thread} slept through a change that concerns it");
        }
        self.peek(|machine, hold| {
            let (state, settings) = (machine.state(), machine.settings);
            assert!(state >= old_state && state == board.state());
            let is_called = idle.was_called(hold.key);
            assert!(was_idle || is_called == machine.is_idle(), "wait_idle is misinformed");
            let has_ended = state == State::Terminated && old_state != state;
            assert_eq!(termination.was_called(hold.key), has_ended);
            if machine.live() < old_live && state == State::Running && !settings.allow_core_timeout
            {
                assert!(machine.ctl.count() >= settings.core_size, "a core worker retired");
            }
        });
    }

    /// Holds the machine to what the threads know. `contents` is all that it had in it.
    pub(super) fn check_state(&self, contents: &Contents<S>) {
        let Contents { stats, queue, timers, workers, .. } = contents;
        let now = self.pool.port().now();
        let hands = self.threads.iter().map(|thread| &thread.hand);
        let mailboxes = workers.iter().map(|worker| &worker.mailbox);
        let pending = timers.iter().map(|(timer, _)| timer);
        let mut seen = 0_u32;
        for task in hands.chain(mailboxes).chain(queue).chain(pending).filter_map(Parcel::task) {
            let bit = 1 << self.index_of(task);
            assert!(seen & bit == 0, "a task is in two places");
            seen |= bit;
        }
        assert_eq!(seen.count_ones() as usize, self.tasks.len(), "a task is lost");

        let on_its_way = |task: &Parcel<S>| {
            let Some(task) = task.task() else { return };
            assert!(self.tasks[self.index_of(task)].due <= now, "a timer fired early");
            assert!(!task.signal.is_raised(), "a cancelled task will start");
        };
        queue.iter().for_each(on_its_way);
        let (mut idle, mut busy) = (0, 0);
        for (worker, thread) in workers.iter().zip(&self.threads) {
            on_its_way(&worker.mailbox);
            let has_task = !worker.mailbox.is_hole() || !thread.hand.is_hole();
            assert_eq!(has_task, worker.phase == Phase::Busy);
            assert!(!has_task || !thread.is_asleep(), "a worker sleeps on its task");
            assert!(worker.phase == Phase::Vacant || thread.at != At::Nothing);
            idle += usize::from(worker.phase == Phase::Idle);
            busy += usize::from(has_task);
        }
        for id in self.threads.iter().filter_map(|thread| thread.spawning) {
            assert_eq!(workers[id.index()].phase, Phase::Starting, "a start in doubt is relied on");
        }
        assert_eq!((stats.size, stats.active, stats.queued), (idle + busy, busy, queue.len()));
        assert!(stats.size <= stats.largest && stats.largest <= self.scenario.most_workers());

        if !queue.is_empty() && stats.state < State::Stop {
            assert!(idle == 0, "a task waits while a worker is idle");
            assert!(busy > 0, "a task is queued for nobody");
        }
        if stats.state >= State::Tidying {
            let is_unaccepted = |thread: &&super::world::Thread<'_, S>| thread.at == At::Admitting;
            assert_eq!(self.tasks.len(), self.threads.iter().filter(is_unaccepted).count());
            assert!(workers.iter().all(|worker| worker.phase == Phase::Vacant));
        }
        if stats.state == State::Running {
            assert!(timers.is_empty() || stats.size > 0, "a timer is pending for nobody");
        }
        if self.is_settled() {
            self.check_settled(contents, idle);
        }
    }

    fn check_settled(&self, contents: &Contents<S>, idle: usize) {
        let Contents { stats, timers, .. } = contents;
        if stats.state != State::Running {
            assert!(timers.is_empty() && idle == 0, "a shutdown left a timer or an idle worker");
            assert!(stats.active > 0 || stats.state == State::Terminated, "it did not terminate");
        }
        if let Some(&(_, due)) = timers.first().filter(|_| idle > 0) {
            let mut sleeps = self.threads[..self.slots].iter().map(|worker| worker.sleep);
            let is_watched = sleeps.any(|it| matches!(it, Some(Sleep::Until(end)) if end <= due));
            assert!(is_watched, "no idle worker wakes for the first timer");
        }
        // An interrupt can fill the queue, and leaves it to the next thread to notice.
        let may_go_short =
            self.scenario.spawns_fail || self.scenario.calls.contains(&Call::Interrupt);
        if !timers.is_empty() && idle == 0 && !may_go_short {
            assert!(contents.next_admission != Step::Start, "a timer lacks a worker it could have");
        }
    }
}
