//! Taking a world apart, to see what is in it and to tell it from others.
//!
//! Two worlds are one state if they differ only in counters, in the absolute time, in which thread
//! or task is which, or in how a container lays out its items.

use std::vec::Vec;

use super::{
    Call,
    promises::{self, Step},
    world::{At, Chores, Sleep, Thread, World},
};
use crate::{
    Instant, Parker, Settings, State, Stats, Storage, WorkerId,
    machine::{Phase, Request, Route, WhenFull},
    parcel::Parcel,
    queue::Item,
};

/// All that was in the machine.
pub(super) struct Contents<S: Storage> {
    pub(super) stats: Stats,
    pub(super) next_admission: Step,
    pub(super) queue: Vec<Parcel<S>>,
    pub(super) timers: Vec<(Parcel<S>, Instant)>,
    pub(super) workers: Vec<Slot<S>>,
    settings: Settings,
    timers_held: usize,
    /// The threads on the room list, first to last.
    room: Vec<usize>,
}

pub(super) struct Slot<S: Storage> {
    pub(super) phase: Phase,
    pub(super) mailbox: Parcel<S>,
    idle_since: Option<Instant>,
    watches: Option<Instant>,
    has_arrived: bool,
    /// How deep it lies in the idle stack, or among the vacant slots of resident threads.
    depth: usize,
}

impl<S: Storage, const R: bool> World<'_, S, R> {
    /// Checks the state and returns its name, and whether it is the end.
    pub(super) fn conclude(mut self) -> (Vec<u8>, bool) {
        let contents = self.empty_machine();
        self.check_state(&contents);
        let name = self.name(&contents);
        let is_end = contents.stats.state == State::Terminated
            && self.tasks.is_empty()
            && self.threads.iter().all(|thread| thread.is_free() || (R && thread.is_asleep()));

        let hands: Vec<_> = self.threads.iter_mut().map(|thread| thread.hand.take()).collect();
        let mailboxes = contents.workers.into_iter().map(|slot| slot.mailbox);
        let timers = contents.timers.into_iter().map(|(timer, _)| timer);
        for parcel in contents.queue.into_iter().chain(hands).chain(mailboxes).chain(timers) {
            self.settle(parcel);
        }
        (name, is_end)
    }

    fn empty_machine(&self) -> Contents<S> {
        let (mut contents, _, room) = self.pool.hold_unflushed(|machine, hold| {
            let stats = machine.stats(hold.port());
            let request = Request::new(Route::Now, 0, WhenFull::Refuse);
            let next_admission = promises::admission(machine, &request);
            let (watcher, watched) = (machine.timers.watcher, machine.timers.watched);
            let mut workers = Vec::new();
            for (index, worker) in machine.crew.all().iter_mut().enumerate() {
                workers.push(Slot {
                    phase: worker.phase,
                    mailbox: worker.mailbox.take(),
                    idle_since: worker
                        .idle_since
                        .as_deadline()
                        .filter(|_| worker.phase == Phase::Idle),
                    watches: (watcher == Some(WorkerId::new(index))).then_some(watched),
                    has_arrived: worker.thread.is_some(),
                    depth: 0,
                });
            }
            for depth in 0..workers.iter().filter(|slot| R && slot.phase == Phase::Vacant).count() {
                workers[machine.crew.free_slot().index()].depth = depth;
            }
            for depth in 0..workers.iter().filter(|slot| slot.phase == Phase::Idle).count() {
                let id = machine.crew.newest_idle().expect("an idle worker is not on the stack");
                workers[id.index()].depth = depth;
                machine.crew.set_phase(id, Phase::Leaving);
            }
            assert_eq!((machine.crew.newest_idle(), machine.crew.oldest_idle()), (None, None));

            let (mut queue, mut hand) = (Vec::new(), Parcel::hole());
            while machine.backlog.pop(&mut hand, hold.key) {
                queue.push(hand.take());
            }
            assert_eq!(machine.backlog.due_timers(), 0);
            let take_timer = || {
                let due = Instant::from_nanos(machine.timers.pending.first()?.1);
                Some((machine.take_timer()?, due))
            };
            let timers = core::iter::from_fn(take_timer).collect();
            hold.call_all(&hold.board().room);
            let (settings, timers_held, room) = (machine.settings, machine.timers.held, Vec::new());
            Contents { stats, next_admission, queue, timers, workers, settings, timers_held, room }
        });
        contents.room = room;
        contents
    }

    fn name(&self, contents: &Contents<S>) -> Vec<u8> {
        let Contents { stats, settings, .. } = contents;
        let mut name = std::vec![
            stats.state as u8,
            settings.core_size as u8,
            settings.max_size as u8,
            stats.queue_capacity.unwrap_or(0) as u8,
            settings.allow_core_timeout.into(),
            (settings.policy == self.scenario.settings.policy).into(),
            contents.timers_held as u8,
            contents.queue.len() as u8,
            contents.timers.len() as u8,
        ];
        name.extend(contents.queue.iter().map(|task| self.name_task(task)));
        for (timer, due) in &contents.timers {
            name.extend([self.name_task(timer), self.ticks_until(Some(*due))]);
        }
        let mut threads = Vec::new();
        for (index, thread) in self.threads.iter().enumerate() {
            let slot = contents.workers.get(index);
            let is_vacant = slot.is_none_or(|slot| slot.phase == Phase::Vacant);
            if !thread.is_free() || !is_vacant {
                let turn = contents.room.iter().position(|&waiter| waiter == index);
                let role = u8::from(index >= self.slots)
                    + u8::from(index >= self.slots + self.scenario.callers);
                threads.push((self.name_thread(thread, role, turn), self.name_slot(slot)));
            }
        }
        threads.sort_unstable();
        for (thread, slot) in &threads {
            name.extend_from_slice(thread);
            name.extend_from_slice(slot);
        }
        name
    }

    fn name_thread(&self, thread: &Thread<'_, S>, role: u8, turn: Option<usize>) -> [u8; 10] {
        let at = match thread.at {
            At::Nothing => 0,
            At::Arriving => 1,
            At::Looking => 2,
            At::Running => 3,
            At::Ending => 4,
            At::Departing => 5,
            At::Admitting => 6,
            At::TakingQueue => 7,
            At::TakingTimers { then_queue } => 8 + u8::from(then_queue),
            At::Filling { most, only_for_queued_tasks: only } => {
                10 + 2 * most as u8 + u8::from(only)
            }
        };
        let chores = thread.chores.map_or(0, |chores| match chores {
            Chores::Terminating => 1,
            Chores::Seeking { may_spawn } => 2 + u8::from(may_spawn),
        });
        let sleep = thread.sleep.map_or(0, |sleep| match sleep {
            Sleep::Until(end) => self.ticks_until(Some(end)),
            Sleep::Forever => u8::MAX,
        });
        let spawning =
            thread.spawning.map_or(0, |id| 1 + u8::from(self.threads[id.index()].is_asleep()));
        let [may_spawn, was_listed, blocked] = thread.submission.as_ref().map_or([0; 3], |it| {
            let has_limit = matches!(self.scenario.settings.policy, crate::Policy::BlockFor(_));
            let blocked = self.ticks_left_of(it.request.blocked_since.filter(|_| has_limit));
            [it.request.may_spawn.into(), it.waiter.is_waiting().into(), blocked]
        });
        let (turn, task) = (turn.map_or(0, |turn| turn as u8 + 1), self.name_task(&thread.hand));
        [role, at, chores, sleep, spawning, may_spawn, was_listed, blocked, turn, task]
    }

    fn name_slot(&self, slot: Option<&Slot<S>>) -> [u8; 6] {
        slot.map_or([0; 6], |slot| {
            [
                slot.phase as u8,
                self.name_task(&slot.mailbox),
                self.ticks_left_of(slot.idle_since),
                self.ticks_until(slot.watches),
                slot.has_arrived.into(),
                slot.depth as u8,
            ]
        })
    }

    fn name_task(&self, parcel: &Parcel<S>) -> u8 {
        let Some(task) = parcel.task() else { return 0 };
        let holder = self.threads.iter().find(|thread| thread.hand.task() == Some(task));
        let at = holder.map(|thread| thread.at);
        match (self.tasks[self.index_of(task)].call, at) {
            // Only a periodic task's cancel makes any difference once it has left the machine.
            (Call::Repeat, _) => 1 + u8::from(task.signal.is_raised()),
            (_, Some(At::Running)) => 3,
            (Call::Schedule { ticks }, Some(At::Admitting)) => 10 + ticks as u8,
            (Call::Schedule { .. }, _) => 4,
            (Call::TrySubmit, Some(At::Admitting)) => 5,
            (Call::Submit { priority }, _) if self.has_priorities() => 20 + priority as u8,
            _ => 20,
        }
    }

    fn has_priorities(&self) -> bool {
        matches!(self.scenario.settings.queue, crate::Queue::Priority(_))
    }

    /// All that is past reads the same.
    fn ticks_until(&self, moment: Option<Instant>) -> u8 {
        moment.map_or(0, |moment| 1 + moment.since(self.pool.port().now()).as_nanos() as u8)
    }

    /// The keep-alive and the limit of `BlockFor` are both one tick.
    fn ticks_left_of(&self, since: Option<Instant>) -> u8 {
        self.ticks_until(since.map(|since| since.plus(super::TICK)))
    }
}
