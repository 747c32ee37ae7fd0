//! What must hold: of each admission, of each step, of each state, and at the end.

use core::{iter::successors, sync::atomic::Ordering::Relaxed};
use std::vec::Vec;

use super::{
    platform::SLOTS,
    scenarios::{Call, Fixed, Spec},
    view::{Found, View},
    world::{Action, Frame, Guard, LANES, Pool, World},
};
use crate::{
    config::{Policy, Queue},
    ctl::State,
    error::RejectReason,
    machine::{Phase, Request, Verdict, WhenFull},
    meta::{Class, Place},
    port::Parker,
    raw::{item::Owner, submission::Submission},
    storage::Storage,
    time::Instant,
};

/// What the manual says that one attempt at a submission does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Rule {
    StartsWorker,
    Accepts,
    Waits,
    RunsOnCaller,
    Displaces,
    Discards,
    Expires,
    Offers,
    Refuses(RejectReason),
}

impl Rule {
    pub(super) fn check(self, verdict: &Verdict, has_grown: bool) {
        let actual = match verdict {
            Verdict::Accepted | Verdict::Spawn(_) if has_grown => Self::StartsWorker,
            Verdict::Accepted | Verdict::Overfull => Self::Accepts,
            Verdict::Wait(_) => Self::Waits,
            Verdict::RunOnCaller(_) => Self::RunsOnCaller,
            Verdict::Displace(_) => Self::Displaces,
            Verdict::Discard(_) => Self::Discards,
            Verdict::Expire(_) => Self::Expires,
            Verdict::Offer => Self::Offers,
            Verdict::Refused(error) => Self::Refuses(error.reason),
            Verdict::Spawn(_) | Verdict::Pending(_) => unreachable!(),
        };
        assert_eq!(actual, self, "admission follows the rule");
    }
}

fn lane_and_parents(lane: Option<usize>) -> impl Iterator<Item = usize> {
    successors(lane, |lane| LANES[*lane].1)
}

fn places_taken(view: &View, lane: usize) -> usize {
    view.count(|job| lane_and_parents(job.lane).take(job.lanes_held.into()).any(|it| it == lane))
}

fn workers<const R: bool>(machine: &Pool<R>, phases: &[Phase]) -> usize {
    machine.workers.slots.iter().filter(|worker| phases.contains(&worker.phase)).count()
}

impl<const R: bool> World<'_, R> {
    /// The places of displaced closures that are kept for their submitters.
    fn kept_places(&self) -> usize {
        let frames = self.threads.iter().flat_map(|thread| &thread.stack);
        frames.filter(|frame| matches!(frame, Frame::Ask(_, it, _) if it.has_displaced)).count()
    }

    pub(super) fn rule(
        &self,
        spec: Spec,
        submission: &Submission<'_>,
        request: &Request,
        machine: &mut Pool<R>,
        guard: &Guard<'_, R>,
    ) -> Rule {
        let (view, settings, grows) =
            (self.view(machine), machine.settings, !self.scenario.is_fixed);
        let has_fresh_worker = matches!(request.spawned, Some((_, true)));
        let may_spawn = R
            || !request.is_interrupt
                && request.spawned.map_or(!request.has_failed_to_spawn, |(_, it)| it);
        let live = workers(machine, &[Phase::Idle, Phase::Busy]) + usize::from(has_fresh_worker);
        let starting =
            workers(machine, &[Phase::Starting]) - usize::from(request.spawned.is_some());
        let (size, has_idle) = (live + starting, workers(machine, &[Phase::Idle]) > 0);
        let load = view.waiting(|job| job.class.takes_room()) + self.kept_places();
        let may_start = lane_and_parents(spec.lane).all(|it| places_taken(&view, it) < LANES[it].0);
        // A new worker that cannot have this task takes a queued one.
        let has_queued = view.waiting(|job| matches!(job.place, Place::Queue(_))) > 0;
        let load = load - usize::from(has_fresh_worker && !may_start && has_queued);
        let has_room = settings.queue.capacity().is_none_or(|capacity| load < capacity);
        let exceeds = spec.when_full == WhenFull::Exceed;
        let extends_scope = grows && exceeds && request.worker.is_some();
        let wants_worker = may_start
            && (size < settings.core_size.max(1)
                || !has_idle && size < settings.max_size && (settings.grow_first || !has_room));
        let returned = self.threads.iter().flat_map(|thread| &thread.stack);
        let cells = self.handles.len()
            + returned
                .filter(|it| matches!(it, Frame::DropReturned(task) if task.is_finished()))
                .count();

        if machine.state() > if extends_scope { State::Shutdown } else { State::Running } {
            return Rule::Refuses(RejectReason::ShutDown);
        } else if !grows && spec.has_handle && cells >= Fixed::LIMITS.results {
            return Rule::Refuses(RejectReason::NoResultSlot);
        } else if may_start && has_fresh_worker {
            return Rule::Accepts;
        } else if wants_worker && may_spawn {
            return Rule::StartsWorker;
        } else if live == 0 && starting > 0 && !request.is_interrupt {
            return Rule::Waits;
        } else if live > 0 && (may_start && has_idle || has_room || request.has_displaced) {
            return Rule::Accepts;
        } else if live == 0 || wants_worker && !exceeds {
            return Rule::Refuses(RejectReason::SpawnFailed);
        }

        let by_priority = matches!(settings.queue, Queue::Priority(_));
        let is_no_more_urgent = |job: &Found| !by_priority || job.priority <= spec.priority;
        let victims = view.waiting(|job| job.class == Class::Plain && is_no_more_urgent(job));
        let policy = match request.when_full {
            WhenFull::ApplyPolicy => settings.policy,
            WhenFull::Wait => Policy::Block,
            WhenFull::Exceed if grows => return Rule::Accepts,
            _ => Policy::Abort,
        };
        let has_passed = |time| time <= guard.now();
        match policy {
            Policy::Abort => Rule::Refuses(RejectReason::Saturated),
            Policy::Custom => Rule::Offers,
            Policy::DiscardOldest if victims > view.buffered => Rule::Displaces,
            Policy::DiscardOldest | Policy::Discard => Rule::Discards,
            Policy::CallerRuns if may_start => Rule::RunsOnCaller,
            _ if request.worker.is_some() && grows => Rule::Accepts,
            _ if request.worker.is_some() => Rule::RunsOnCaller,
            _ if submission.extras.deadline.get().is_some_and(has_passed) => Rule::Expires,
            Policy::BlockFor(limit) if has_passed(request.blocked_since.plus(limit)) => {
                Rule::Refuses(RejectReason::Saturated)
            }
            _ => Rule::Waits,
        }
    }

    pub(super) fn perform_and_check(&mut self, action: Action) {
        let read = |world: &Self| {
            world.hold(|machine, _| {
                let places =
                    machine.workers.slots.iter().count() - workers(machine, &[Phase::Vacant]);
                (world.view(machine), places, machine.settings)
            })
        };
        let (before, places_before, _) = read(self);
        self.is_checking = true;
        self.perform(action);
        self.is_checking = false;
        let (after, places, settings) = read(self);
        assert!(
            places <= places_before.max(settings.max_size),
            "a worker holds its place until it has left"
        );
        let has_worker = |job: &Found| matches!(job.place, Place::Mailbox(_) | Place::Running(_));
        for job in after.jobs.iter().filter(|job| has_worker(job) && !job.is_nested) {
            let is_new = before.count(|old| old.address == job.address && has_worker(old)) == 0;
            let overtaken =
                after.count(|it| matches!(it.place, Place::Queue(_)) && it.priority > job.priority);
            assert!(
                !is_new || overtaken == 0 || !matches!(settings.queue, Queue::Priority(_)),
                "a worker, new or not, takes the most urgent job"
            );
        }
    }

    pub(super) fn check_state(&mut self) {
        self.hold(|machine, guard| {
            let view = self.view(machine);
            self.check_jobs(&view, machine, guard);
            self.check_workers(&view, machine);
            self.check_books(&view, machine);
        });
        if !(0..self.threads.len()).any(|thread| self.has_pool_work(thread)) {
            self.check_rest();
        }
    }

    fn check_jobs(&self, view: &View, machine: &Pool<R>, guard: &Guard<'_, R>) {
        let items = view.count(|job| job.class == Class::Item);
        let found = view.jobs.len() - items + view.bare + view.buffered;
        assert_eq!(found, self.jobs.get(), "each task is in exactly one place");
        assert_eq!(items, usize::from(matches!(self.item.owner(guard), Owner::ThisPool)));
        for job in &view.jobs {
            assert!(job.hint.is_none_or(|hint| hint == job.place), "a job knows its place");
            let may_be_early =
                matches!(job.place, Place::Timers(_) | Place::Returned | Place::Elsewhere);
            assert!(may_be_early || job.earliest <= self.true_time(), "no timer fires early");
            if let Place::Lane(_) = job.place {
                let lane = lane_and_parents(job.lane).nth(job.lanes_held.into()).unwrap();
                assert_eq!(
                    places_taken(view, lane),
                    LANES[lane].0,
                    "only a full lane holds a job up"
                );
            }
        }
        for (lane, (limit, _)) in LANES.into_iter().enumerate() {
            let is_running =
                |job: &Found| matches!(job.place, Place::Mailbox(_) | Place::Running(_));
            let running = view
                .count(|job| is_running(job) && lane_and_parents(job.lane).any(|it| it == lane));
            assert!(running.max(places_taken(view, lane)) <= limit, "a lane keeps its limit");
        }
        if machine.ctl.is_running() {
            assert!(items == 1 || self.posted.earliest.is_none(), "no post is lost");
        } else {
            let is_pending = |job: &Found| matches!(job.place, Place::Timers(0 | 1));
            assert_eq!(view.count(|job| is_pending(job) && job.class == Class::Periodic), 0);
            if !machine.ending.cancels_timers {
                let is_dropped =
                    |job: &Found| job.place == Place::Timers(2) && job.class == Class::Timer;
                assert_eq!(view.count(is_dropped), 0, "a shutdown keeps the timers that run once");
            }
        }
    }

    fn check_workers(&self, view: &View, machine: &Pool<R>) {
        let [idle, busy, starting] =
            [Phase::Idle, Phase::Busy, Phase::Starting].map(|it| workers(machine, &[it]));
        assert_eq!((machine.ctl.count(), machine.live()), (idle + busy + starting, idle + busy));
        assert_eq!(machine.workers.newest_idle().is_some(), idle > 0);
        if machine.buffering.is_open() {
            let is_full = (busy, machine.ctl.count()) == (machine.settings.max_size, busy);
            assert!(
                is_full && machine.ctl.is_running() && machine.queue.has_only_batch_jobs(),
                "the buffers are open only while admission has nothing to decide"
            );
        }
        if !machine.is_stopped() {
            let queued = view.waiting(|job| !matches!(job.place, Place::Lane(_)));
            assert!(idle == 0 || queued == 0, "no worker is idle while a job is queued");
            let accepted = view.waiting(|_| true) + usize::from(machine.first_due().is_some());
            assert!(idle + busy > 0 || accepted == 0, "no job rests on a start that may fail");
        }
        for (at, worker) in machine.workers.slots.iter().enumerate() {
            let is_its = |job: &Found| matches!(job.place, Place::Mailbox(id) | Place::Running(id) if id.index() == at);
            let jobs = view.count(|job| is_its(job) && !job.is_nested);
            assert_eq!(jobs, usize::from(worker.phase == Phase::Busy), "a busy worker has one job");
            assert!(
                worker.mailbox.is_none() || self.has_pool_work(at),
                "no worker sleeps on a job"
            );
        }
    }

    fn check_books(&self, view: &View, machine: &Pool<R>) {
        let stats = machine.stats();
        assert_eq!(stats.completed, self.runs);
        assert_eq!(stats.queued, view.waiting(|_| true));
        assert_eq!(stats.timers, view.count(|job| matches!(job.place, Place::Timers(0 | 1))));
        let in_passing = view.count(|job| job.is_nested || job.place == Place::Timers(2));
        let open = (stats.active + stats.queued + stats.timers + in_passing) as u64;
        assert_eq!(stats.accepted, stats.completed + stats.cancelled + stats.expired + open);
        let load = view.waiting(|job| job.class.takes_room()) - view.buffered + self.kept_places();
        assert_eq!(machine.load(), load);
        let slots = view.count(|job| matches!(job.class, Class::Timer | Class::Periodic));
        assert_eq!(machine.timers.slots, slots);
        assert!(slots <= machine.settings.timer_capacity);
    }

    /// Whether the thread is inside the pool, and has a reason to go on. A task may run for ever.
    fn has_pool_work(&self, thread: usize) -> bool {
        match self.threads[thread].stack.last() {
            None | Some(Frame::Run(..) | Frame::RunOnCaller(_)) => false,
            Some(Frame::Park(until)) => {
                self.tokens.get() >> thread & 1 != 0 || *until <= self.platform().now()
            }
            Some(_) => true,
        }
    }

    fn wakes_at(&self, thread: usize) -> Option<Instant> {
        if let Some(Frame::Park(until)) = self.threads[thread].stack.last() {
            Some(*until)
        } else {
            None
        }
    }

    /// Every thread sleeps, or is in a task.
    fn check_rest(&mut self) {
        self.hold(|machine, _| {
            let (view, settings, size) =
                (self.view(machine), machine.settings, machine.ctl.count());
            let slots = machine.workers.slots.iter().enumerate();
            let idle = slots.filter(|(_, worker)| worker.phase == Phase::Idle);
            let first_waking = idle.filter_map(|(at, _)| self.wakes_at(at)).min();
            let is_stale = self.platform().is_stale.load(Relaxed);
            let Some(first_waking) = first_waking else {
                let queued = view.waiting(|job| !matches!(job.place, Place::Lane(_)));
                let has_stuck_timer = machine.first_due().is_some() && !machine.has_room();
                let grows = settings.grow_first || has_stuck_timer;
                let least = if grows { settings.max_size } else { settings.core_size };
                let has_work = queued > 0 || machine.first_due().is_some();
                let may_lag =
                    self.scenario.spawns_fail || !self.scenario.from_interrupts.is_empty();
                return assert!(
                    !has_work || size >= least || may_lag || !machine.ctl.is_running(),
                    "a backlog or a timer grows the pool as a new task would"
                );
            };
            assert!(size <= settings.max_size, "an idle worker above the max size leaves");
            match machine.first_due() {
                Some(Instant::ZERO) => assert!(first_waking <= self.platform().now().plus_nanos(1)),
                Some(due) => assert!(first_waking <= due || is_stale, "the first timer is watched"),
                None if machine.lanes.has_any_caller() => {}
                None => assert!(
                    !machine.has_surplus()
                        || first_waking <= self.platform().now().plus(settings.keep_alive),
                    "a surplus worker will retire on time"
                ),
            }
        });
        // A blocked submitter is not woken only to be told that the last result slot has gone.
        let is_out_of_cells = self.scenario.is_fixed && self.handles.len() >= Fixed::LIMITS.results;
        let would_be_refused = |thread: usize| {
            let needs_cell =
                |it: &Frame| matches!(it, Frame::Ask(Call::Submit(it), ..) if it.has_handle);
            is_out_of_cells && self.threads[thread].stack.iter().any(needs_cell)
        };
        let is_sleeper = |it: &usize| self.wakes_at(*it).is_some() && !would_be_refused(*it);
        let sleepers: Vec<_> = (0..self.threads.len()).filter(is_sleeper).collect();
        for thread in sleepers {
            let frames = |world: &Self| {
                world.threads[thread].stack.iter().map(core::mem::discriminant).collect::<Vec<_>>()
            };
            let before = frames(self);
            self.perform(Action::Step(thread));
            while self.has_pool_work(thread) {
                self.perform(Action::Step(thread));
            }
            assert!(frames(self) == before, "thread {thread} has missed a wake-up");
            if (0..self.threads.len()).any(|thread| self.has_pool_work(thread)) {
                return;
            }
        }
    }

    /// Shuts down, and lets every task end and time pass. Nobody wakes without a reason.
    pub(super) fn wind_down(mut self) {
        let closer = SLOTS + self.scenario.clients;
        if self.platform().is_stale.load(Relaxed) {
            self.perform(Action::Tick);
        }
        if self.hold(|machine, _| machine.ctl.is_running()) {
            self.perform(Action::Call(closer, Call::Shutdown));
        }
        for _ in 0..1000 {
            let is_in_task =
                |it: usize| self.wakes_at(it).is_none() && !self.threads[it].stack.is_empty();
            if let Some(thread) =
                (0..=closer).rfind(|it| is_in_task(*it) || self.has_pool_work(*it))
            {
                self.perform(Action::Step(thread));
            } else if (0..=closer)
                .any(|it| self.wakes_at(it).is_some_and(|at| at != Instant::NEVER))
            {
                self.perform(Action::Tick);
            } else {
                break;
            }
        }
        for thread in &self.threads {
            let has_returned = matches!(thread.stack[..], [] | [Frame::Arrive, Frame::Park(_)] if R || thread.stack.is_empty());
            assert!(has_returned, "after a shutdown every call returns, and every worker leaves");
        }
        assert_eq!((self.jobs.get(), self.handles.len()), (0, 0), "every handle resolves");
        self.hold(|machine, guard| {
            assert_eq!(machine.state(), State::Terminated);
            assert!(matches!(self.item.owner(guard), Owner::Nobody));
            let stats = machine.stats();
            assert_eq!(stats.accepted, stats.completed + stats.cancelled + stats.expired);
        });
    }
}
