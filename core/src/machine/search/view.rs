//! Reading a world: where each job is, and the key by which equal states are told.

use core::{cell::RefCell, ptr, sync::atomic::Ordering::Relaxed};
use std::{sync::Arc, vec::Vec};

use super::{
    platform::SLOTS,
    world::{Frame, Guard, Pool, World},
};
use crate::{
    config::{Policy, Queue},
    machine::{Closing, Phase, timers::Due},
    meta::{Class, Place},
    port::{Parker, WorkerId},
    raw::{item::Owner, job::Job, list::JobList},
    time::Instant,
};

/// A job, and where it was found.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub(super) place: Place,
    /// Where the job itself says that it is, if anyone can ask.
    pub(super) hint: Option<Place>,
    pub(super) address: usize,
    pub(super) class: Class,
    pub(super) priority: i32,
    pub(super) lane: Option<usize>,
    pub(super) lanes_held: u8,
    pub(super) is_nested: bool,
    pub(super) earliest: Instant,
    arrival: u32,
    key: [u8; 10],
}

/// Every job but the bare closures and the buffered ones, which are only counted.
pub(super) struct View {
    pub(super) jobs: Vec<Found>,
    pub(super) bare: usize,
    pub(super) buffered: usize,
}

impl View {
    pub(super) fn count(&self, wanted: impl Fn(&Found) -> bool) -> usize {
        self.jobs.iter().filter(|job| wanted(job)).count()
    }

    /// Those that wait for a worker or for their lane, and are `wanted`.
    pub(super) fn waiting(&self, wanted: impl Fn(&Found) -> bool) -> usize {
        let is_waiting = |job: &Found| matches!(job.place, Place::Queue(_) | Place::Lane(_));
        self.bare + self.buffered + self.count(|job| is_waiting(job) && wanted(job))
    }
}

impl<const R: bool> World<'_, R> {
    /// Ticks from now. Every span in a scenario that is counted from the past is one tick.
    fn ticks(&self, time: Instant) -> u8 {
        (time.as_nanos().saturating_add(1).saturating_sub(self.platform().now().as_nanos())).min(99)
            as u8
    }

    fn maybe_ticks(&self, time: Option<Instant>) -> u8 {
        time.map_or(u8::MAX, |time| self.ticks(time))
    }

    fn find(&self, job: &Job, place: Place) -> Found {
        let meta = job.meta();
        let lane = meta
            .extras
            .lane()
            .and_then(|own| self.lanes.iter().position(|it| Arc::ptr_eq(it, own)));
        let handle = self.handles.iter().find(|handle| job.is(&handle.task));
        let earliest = handle.map_or(Instant::ZERO, |handle| handle.earliest.get());
        let joiner = self.threads.iter().position(|thread| {
            thread.stack.iter().any(|frame| matches!(frame, Frame::Join(it) if job.is(&it.task)))
        });
        let time = match place {
            Place::Timers(1) => meta.time.as_nanos() as u8,
            Place::Timers(_) => self.ticks(meta.time),
            _ if meta.class == Class::Item && self.posted.repeats => self.ticks(meta.time),
            _ => 0,
        };
        let key = [
            // Which state a lane has been given does not matter.
            if let Place::Lane(_) = place { Place::Lane(0) } else { place }.to_bits() as u8,
            meta.class as u8,
            job.task().map_or(0, |task| {
                1 + u8::from(task.is_interrupted() && meta.class == Class::Periodic)
            }),
            meta.options.priority as u8,
            lane.map_or(0, |lane| 1 + lane as u8),
            meta.lanes_held,
            self.maybe_ticks(meta.extras.deadline.get()).max(1),
            time,
            self.ticks(earliest).max(1),
            joiner.map_or(0, |thread| 1 + thread as u8),
        ];
        Found {
            place,
            hint: job.tracked().map(|tracked| tracked.place()),
            address: ptr::from_ref(meta).addr(),
            class: meta.class,
            priority: meta.options.priority,
            lane,
            lanes_held: if lane.is_some() { meta.lanes_held } else { 0 },
            is_nested: false,
            earliest,
            arrival: meta.arrival,
            key,
        }
    }

    pub(super) fn view(&self, machine: &mut Pool<R>) -> View {
        let jobs = RefCell::new(Vec::new());
        let visit = |list: &mut JobList, place| {
            let note = |job: &Job| (jobs.borrow_mut().push(self.find(job, place)), false).1;
            list.extract(note, |_| unreachable!());
        };
        for (at, list) in machine.queue.lists.iter_mut().enumerate() {
            visit(list, Place::Queue(at));
        }
        let bare = machine.queue.len() - jobs.borrow().len();
        for (at, lane) in machine.lanes.states.iter_mut().enumerate() {
            visit(&mut lane.waiting, Place::Lane(at));
        }
        jobs.borrow_mut().sort_by_key(|job| job.arrival);
        for (at, list) in machine.timers.lists.iter_mut().enumerate() {
            visit(list, Place::Timers(at));
        }
        visit(&mut machine.returned, Place::Returned);
        let mut jobs = jobs.into_inner();
        for (at, worker) in machine.workers.slots.iter().enumerate() {
            jobs.extend(
                worker.mailbox.iter().map(|job| self.find(job, Place::Mailbox(WorkerId::new(at)))),
            );
        }
        jobs.extend(self.threads.iter().flat_map(|it| &it.stack).filter_map(|it| self.in_hand(it)));
        View { jobs, bare, buffered: machine.buffering.totals().queued }
    }

    fn in_hand(&self, frame: &Frame) -> Option<Found> {
        match frame {
            Frame::Run(job, turn) => {
                Some(Found { is_nested: turn.is_nested, ..self.find(job, Place::Running(turn.id)) })
            }
            Frame::RunOnCaller(job) | Frame::Discard(job) => {
                Some(Found { hint: None, ..self.find(job, Place::Elsewhere) })
            }
            _ => None,
        }
    }

    /// Leaves out the counters, the time of day, and which task or client is which.
    pub(super) fn key(&self) -> Vec<u8> {
        self.hold(|machine, guard| {
            let (mut key, view) = (Vec::with_capacity(160), self.view(machine));
            self.add_machine(&mut key, machine, guard);
            let is_held = |job: &&Found| matches!(job.place, Place::Running(_) | Place::Elsewhere);
            view.jobs.iter().filter(|job| !is_held(job)).for_each(|job| key.extend(job.key));
            key.extend([u8::MAX, view.bare as u8]);
            for meta in machine.queue.lists.iter().flat_map(JobList::iter) {
                key.push(machine.queue.ring.is_ahead_of(Some(meta)).into());
            }
            let mut threads: Vec<_> =
                (0..self.threads.len()).map(|it| self.thread_key(it, guard)).collect();
            // A job's key names its joiner.
            if !self.scenario.uses(|spec| spec.is_joined) {
                threads[SLOTS..].sort();
            }
            key.extend(threads.join(&u8::MAX));
            key
        })
    }

    fn add_machine(&self, key: &mut Vec<u8>, machine: &Pool<R>, guard: &Guard<'_, R>) {
        let Pool { settings, timers, workers, ending, .. } = machine;
        key.extend([
            machine.state() as u8,
            settings.core_size as u8,
            settings.max_size as u8,
            machine.capacity as u8,
            matches!(settings.queue, Queue::Priority(_)).into(),
            (settings.policy == Policy::Block).into(),
            machine.has_deferred.into(),
            machine.spares_wanted as u8,
            machine.room.may_have_waiters().into(),
            machine.lanes.has_helper.into(),
            machine.buffering.is_open().into(),
            ending.cancels_timers.into(),
            self.maybe_ticks(timers.watched),
            self.maybe_ticks(timers.horizon),
            self.maybe_ticks(timers.sweep()),
            timers.are_quiet(guard).into(),
            self.platform().is_stale.load(Relaxed).into(),
            self.maybe_ticks(self.posted.earliest).max(1),
            self.posted.repeats.into(),
        ]);
        key.extend(
            [workers.newest_idle(), workers.oldest_idle()]
                .map(|id| id.map_or(9, |id| id.index() as u8)),
        );
        for at in 0..SLOTS {
            key.extend(workers.slots.iter().nth(at).map_or([0; 3], |worker| {
                let since = if worker.phase == Phase::Idle { self.ticks(worker.since) } else { 0 };
                [worker.phase as u8, worker.thread.is_some().into(), since]
            }));
        }
        key.extend(
            self.buffers.iter().flat_map(|buffers| buffers.lengths()).map(|jobs| jobs as u8),
        );
        if let Owner::ThisPool = self.item.owner(guard) {
            let schedule = self.item.schedule(guard);
            let due = match schedule.due {
                Some(Due::At(due)) => self.ticks(due),
                Some(Due::After(delay)) => 100 + delay as u8,
                None => u8::MAX,
            };
            key.extend([schedule.runs_again.into(), schedule.repeats().into(), due]);
        }
    }

    fn thread_key(&self, at: usize, guard: &Guard<'_, R>) -> Vec<u8> {
        let (thread, mut key) = (&self.threads[at], Vec::new());
        if thread.stack.is_empty() {
            return key;
        }
        key.push((self.tokens.get() >> at & 1) as u8);
        if let Some((waiter, since)) = &thread.waiter {
            let others = self.threads.iter().filter_map(|other| other.waiter.as_ref());
            let ahead = others.filter(|(_, other)| other < since).count();
            key.extend([200 + ahead as u8, waiter.was_notified(guard).into()]);
        }
        let slot = |id: WorkerId| id.index() as u8;
        for frame in &thread.stack {
            key.extend(self.in_hand(frame).into_iter().flat_map(|job| job.key));
            key.extend(match *frame {
                Frame::Arrive => [0, 0],
                Frame::Look => [1, 0],
                Frame::Run(..) => [2, 0],
                Frame::Depart => [3, 0],
                Frame::Vacate => [4, 0],
                Frame::Park(until) => [5, self.ticks(until).max(1)],
                Frame::Fire => [6, 0],
                Frame::Fired => [7, 0],
                Frame::Deferred(ref pass) => [8, pass.may_spawn.into()],
                Frame::Terminate => [9, 0],
                Frame::Spawn(id) => [10, slot(id)],
                Frame::SpareSpawned(id, has_started) => [11 + u8::from(has_started), slot(id)],
                Frame::Call(call) => [13, self.scenario.number_of(call)],
                Frame::Ask(call, ..) => [14, self.scenario.number_of(call)],
                Frame::RunOnCaller(_) => [15, 0],
                Frame::Discard(_) => [16, 0],
                Frame::Join(_) => [17, 0],
                Frame::Close(Closing::Within(end)) => [18, self.ticks(end)],
                Frame::Close(Closing::Shutdown) => [19, 0],
                Frame::Close(Closing::Unwinding) => [20, 0],
                Frame::Close(Closing::Stop) => [21, 0],
                Frame::DropTimers => [22, 0],
                Frame::EndClose => [23, 0],
                Frame::AwaitTermination(end) => [24, self.ticks(end).max(1)],
                Frame::TakeUnrun => [25, 0],
                Frame::DropReturned(ref task) => [26, (task.place() == Place::Returned).into()],
            });
            if let Frame::Ask(_, request, deadline) = frame {
                key.extend([
                    request.has_failed_to_spawn.into(),
                    request.has_displaced.into(),
                    request
                        .spawned
                        .map_or(0, |(id, has_started)| 1 + 2 * slot(id) + u8::from(has_started)),
                    self.ticks(request.blocked_since),
                    self.maybe_ticks(deadline.get()).max(1),
                ]);
            }
        }
        key
    }
}
