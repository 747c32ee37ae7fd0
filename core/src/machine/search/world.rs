//! The threads round the machine: a model of `crate::pool`, cut at each hold of the lock.

use core::{cell::Cell, pin::Pin, sync::atomic::Ordering::Relaxed};
use std::{boxed::Box, rc::Rc, sync::Arc, vec, vec::Vec};

use super::{
    platform::{SLOTS, Simulated},
    scenarios::{Call, Fixed, Scenario, Spec},
};
use crate::{
    call::{Period, Plain},
    config::{Policy, Queue, Settings},
    ctl::State,
    extras::{Deadline, Extras},
    machine::{
        Buffers, Closing, Deferred, Fate, Help, Lane, Machine, Next, Pass, Post, Request, Turn,
        Unrun, Verdict, WhenFull, Withdrawal,
    },
    meta::{Class, Options, Place},
    port::{Parker, ThreadSpawner, WorkerId},
    raw::{
        item::{ItemRef, Owner},
        job::Job,
        lock::{self, Monitor},
        submission::{Submission, offer_bare, offer_closure, offer_task},
        task::{JoinRef, TaskRef},
        wait::{self, WaitQueue},
    },
    storage::{Growing, Storage},
    time::{Instant, Repeat},
    usage,
};

pub(super) type Pool<const R: bool> = Machine<Simulated<R>>;
pub(super) type Guard<'a, const R: bool> = lock::Guard<'a, Simulated<R>>;
type Waiter<'a, const R: bool> = Pin<Box<wait::Waiter<'a, Simulated<R>, Pool<R>>>>;

/// Each lane's limit and parent.
pub(super) const LANES: [(usize, Option<usize>); 3] = [(1, None), (1, Some(0)), (2, None)];

#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    /// A thread begins a call.
    Call(usize, Call),
    Interrupt(Call),
    /// A thread goes on to the end of its next hold. If it sleeps, it wakes, with or without a reason.
    Step(usize),
    FailSpawn(usize),
    Tick,
    /// The clock falls a tick behind, until the next `Tick`.
    Stall,
}

/// What a thread does next. It has a stack of them.
pub(super) enum Frame {
    Arrive,
    Look,
    Run(Job, Turn),
    Depart,
    Vacate,
    Park(Instant),
    /// Moves the due timers to the queue.
    Fire,
    /// Lets the frame below go on, though timers are due.
    Fired,
    Deferred(Pass),
    Terminate,
    Spawn(WorkerId),
    SpareSpawned(WorkerId, bool),
    Call(Call),
    Ask(Call, Request, Deadline),
    RunOnCaller(Job),
    Discard(Job),
    Join(Rc<Handle>),
    Close(Closing),
    DropTimers,
    EndClose,
    AwaitTermination(Instant),
    TakeUnrun,
    DropReturned(TaskRef),
}

impl Frame {
    /// Whether the pool's own code takes this hold with `lock_after_due_timers`.
    fn sees_due_timers(&self) -> bool {
        use Frame::*;
        matches!(self, Run(..) | Ask(..) | Join(_) | Close(_) | AwaitTermination(_))
            || matches!(self, Call(self::Call::WaitIdle | self::Call::WaitForItem))
    }
}

pub(super) struct Handle {
    pub(super) task: JoinRef<()>,
    pub(super) deadline: Deadline,
    /// For a timer, by the true time.
    pub(super) earliest: Cell<Instant>,
}

#[derive(Default)]
pub(super) struct Thread<'a, const R: bool> {
    pub(super) stack: Vec<Frame>,
    /// With the step at which it began to wait.
    pub(super) waiter: Option<(Waiter<'a, R>, usize)>,
}

/// What the work item's posts have asked for.
#[derive(Clone, Copy, Default)]
pub(super) struct Posted {
    /// A run is pending, which may start at this true time.
    pub(super) earliest: Option<Instant>,
    pub(super) repeats: bool,
}

pub(super) struct World<'a, const R: bool> {
    monitor: &'a Monitor<Simulated<R>, Pool<R>>,
    pub(super) scenario: &'a Scenario,
    pub(super) threads: Vec<Thread<'a, R>>,
    pub(super) handles: Vec<Rc<Handle>>,
    pub(super) lanes: Vec<Arc<Lane>>,
    pub(super) buffers: Option<Arc<Buffers<Simulated<R>>>>,
    pub(super) item: ItemRef,
    pub(super) posted: Posted,
    /// A bit for each thread.
    pub(super) tokens: Cell<u32>,
    /// Jobs that were made and have not ended, the item apart.
    pub(super) jobs: Cell<usize>,
    pub(super) runs: u64,
    pub(super) is_checking: bool,
    pub(super) takes_short_cuts: bool,
    pub(super) took_short_cut: Cell<bool>,
    has_deferred: Cell<bool>,
    steps: usize,
}

impl<'a, const R: bool> World<'a, R> {
    pub(super) fn new(
        monitor: &'a Monitor<Simulated<R>, Pool<R>>,
        scenario: &'a Scenario,
        item: ItemRef,
    ) -> Self {
        monitor.identify_by_number();
        // The engine raises these.
        usage::WAITERS.enable();
        usage::PRIORITIES.enable();
        let (buffers, _) = monitor.with(|machine, guard| {
            let limits = if scenario.is_fixed { &Fixed::LIMITS } else { &Growing::LIMITS };
            let mut job = item.claim(guard).unwrap();
            job.meta_mut().time = Instant::ZERO;
            job.release_item(guard);
            machine.use_heap(limits);
            machine.user.has_handler = true;
            machine.start("search".into(), &scenario.config, limits, 1).unwrap();
            if let Some(capacity) = scenario.default_queue_capacity {
                let queue = Queue::Bounded(capacity);
                machine.change(&|settings| Ok(Settings { queue, ..settings }), guard).unwrap();
                machine.take_deferred();
            }
            scenario.uses(|spec| spec.class == Class::Batch).then(|| machine.make_buffers())?
        });
        let mut lanes = Vec::<Arc<Lane>>::new();
        for (limit, parent) in LANES.into_iter().filter(|_| scenario.uses(|it| it.lane.is_some())) {
            lanes.push(Arc::new(Lane::new(limit, parent.map(|at| Arc::clone(&lanes[at])), ())));
        }
        // The last client only winds the world down.
        let mut threads: Vec<_> =
            (0..=SLOTS + scenario.clients).map(|_| Thread::default()).collect();
        if R {
            threads[..Fixed::LIMITS.workers].iter_mut().for_each(|it| it.stack.push(Frame::Arrive));
        }
        Self {
            monitor,
            scenario,
            threads,
            handles: Vec::new(),
            lanes,
            buffers,
            item,
            posted: Posted::default(),
            tokens: Cell::new(0),
            jobs: Cell::new(0),
            runs: 0,
            is_checking: false,
            takes_short_cuts: true,
            took_short_cut: Cell::new(false),
            has_deferred: Cell::new(false),
            steps: 0,
        }
    }

    pub(super) fn actions(&self) -> Vec<Action> {
        let (scenario, mut actions) = (self.scenario, vec![]);
        let calls = |calls: &'a [Call]| {
            calls.iter().flat_map(|call| match *call {
                Call::Submit(_) if self.jobs.get() >= scenario.most_jobs => vec![],
                Call::Cancel(_) => (0..self.handles.len()).map(Call::Cancel).collect(),
                Call::Reschedule(_, delay) => {
                    (0..self.handles.len()).map(|at| Call::Reschedule(at, delay)).collect()
                }
                call => vec![call],
            })
        };
        let mut clients = SLOTS..SLOTS + scenario.clients;
        if let Some(client) = clients.find(|client| self.threads[*client].stack.is_empty()) {
            actions.extend(calls(&scenario.calls).map(|call| Action::Call(client, call)));
        }
        actions.extend(calls(&scenario.from_interrupts).map(Action::Interrupt));
        for (thread, Thread { stack, .. }) in self.threads.iter().enumerate() {
            actions.extend(stack.last().map(|_| Action::Step(thread)));
            match &stack[..] {
                [.., Frame::Spawn(_)] if scenario.spawns_fail => {
                    actions.push(Action::FailSpawn(thread));
                }
                [Frame::Run(job, _)] if job.meta().extras.lane().is_none() => {
                    actions
                        .extend(calls(&scenario.from_tasks).map(|call| Action::Call(thread, call)));
                }
                _ => {}
            }
        }
        actions.extend(scenario.has_clock.then_some(Action::Tick));
        actions.extend(scenario.clock_stalls.then_some(Action::Stall));
        actions
    }

    pub(super) fn perform(&mut self, action: Action) {
        let platform = self.platform();
        self.steps += 1;
        self.took_short_cut.set(false);
        match action {
            Action::Call(thread, call) => {
                platform.thread.store(thread, Relaxed);
                self.begin_call(call);
                self.step(thread);
            }
            Action::Interrupt(call) => self.interrupt(call),
            Action::Step(thread) => self.step(thread),
            Action::FailSpawn(thread) => {
                platform.thread.store(thread, Relaxed);
                let Some(Frame::Spawn(id)) = self.stack().pop() else { unreachable!() };
                self.spawned(id, false);
            }
            Action::Tick => {
                platform.ticks.fetch_add(1, Relaxed);
                platform.is_stale.store(false, Relaxed);
            }
            Action::Stall => platform.is_stale.store(true, Relaxed),
        }
        self.drop_resolved_handles();
    }

    pub(super) fn platform(&self) -> &'a Simulated<R> {
        &self.monitor.base.platform
    }

    pub(super) fn true_time(&self) -> Instant {
        self.platform().now().plus_nanos(self.platform().is_stale.load(Relaxed).into())
    }

    pub(super) fn hold<T>(&self, section: impl FnOnce(&mut Pool<R>, &mut Guard<'_, R>) -> T) -> T {
        let (answer, wakeups) = self.monitor.with(section);
        self.tokens.set(self.tokens.get() | wakeups);
        answer
    }

    /// A hold whose deferred actions this thread runs next.
    fn lock<T>(&self, section: impl FnOnce(&mut Pool<R>, &mut Guard<'_, R>) -> T) -> T {
        self.hold(|machine, guard| {
            let answer = section(machine, guard);
            self.has_deferred.set(machine.take_deferred());
            answer
        })
    }

    fn stack(&mut self) -> &mut Vec<Frame> {
        let thread = self.platform().current();
        &mut self.threads[thread].stack
    }

    /// Gives the current thread these frames to go through, in this order.
    fn then<const N: usize>(&mut self, frames: [Frame; N]) {
        self.stack().extend(frames.into_iter().rev());
    }

    fn step(&mut self, thread: usize) {
        self.platform().thread.store(thread, Relaxed);
        if self.stack().pop_if(|frame| matches!(frame, Frame::Park(_))).is_some() {
            self.tokens.set(self.tokens.get() & !(1 << thread));
        }
        let has_fired = self.stack().pop_if(|frame| matches!(frame, Frame::Fired)).is_some();
        let frame = self.stack().pop().unwrap();
        if matches!(frame, Frame::Look) {
            self.look(WorkerId::new(thread), has_fired);
        } else if frame.sees_due_timers()
            && self.hold(|machine, guard| machine.timer_is_due(guard))
            && !has_fired
        {
            self.lock(|_, _| ());
            self.then([Frame::Fire, Frame::Fired, frame]);
        } else {
            self.run(frame, thread);
        }
        if self.has_deferred.take() {
            self.then([Frame::Deferred(Pass::NEW)]);
        }
    }

    fn run(&mut self, frame: Frame, thread: usize) {
        let id = WorkerId::new(thread);
        match frame {
            Frame::Arrive if self.hold(|machine, _| machine.arrive(id, &mut Some(thread))) => {
                self.then([Frame::Look]);
            }
            Frame::Arrive => self.then([Frame::Park(Instant::NEVER), frame]),
            Frame::Run(job, turn) => self.finish(job, turn),
            Frame::Depart => match self.lock(|machine, _| machine.depart(id)) {
                Some(_) => self.then([Frame::Vacate]),
                None => self.then([Frame::Arrive]),
            },
            Frame::Vacate => self.lock(|machine, _| machine.vacate(id)),
            Frame::Fire if self.lock(|machine, guard| machine.fire_timer(guard)) => {
                self.then([frame])
            }
            Frame::Fire => {}
            Frame::Deferred(mut pass) => {
                let action = self.hold(|machine, guard| machine.next_deferred(&mut pass, guard));
                let rest = Frame::Deferred(pass);
                match action {
                    Some(Deferred::Spawn(id)) => self.then([Frame::Spawn(id), rest]),
                    Some(Deferred::Terminate) => self.then([Frame::Terminate, rest]),
                    Some(Deferred::Again | Deferred::Wake(_)) => self.then([rest]),
                    None => {}
                }
            }
            Frame::Terminate => self.hold(|machine, guard| machine.terminate(guard)),
            Frame::Spawn(id) => {
                // It waits for the slot's last thread to end.
                self.threads[id.index()].stack.insert(0, Frame::Arrive);
                self.spawned(id, true);
            }
            Frame::SpareSpawned(id, has_started) => {
                self.hold(|machine, guard| machine.spare_spawned(id, has_started, guard));
                // `prestart` is in no pass, and so begins one.
                if !matches!(self.stack().last(), Some(Frame::Deferred(_))) {
                    self.lock(|_, _| ());
                }
            }
            Frame::Call(call) => self.call(call),
            Frame::Ask(call, request, deadline) => self.ask(call, request, deadline),
            Frame::RunOnCaller(mut job) => {
                self.lock(|machine, guard| {
                    machine.leave_lanes_on_caller(&job.take_extras(), guard)
                });
                self.then([Frame::Discard(job)]);
            }
            Frame::Discard(job) => self.lock(|machine, guard| self.end(job, machine, guard)),
            Frame::Join(handle) => self.join(handle),
            Frame::Close(closing) => {
                self.lock(|machine, guard| machine.close(closing, guard));
                self.then([Frame::DropTimers, Frame::EndClose]);
            }
            Frame::DropTimers => {
                if let Some(job) = self.lock(|machine, guard| machine.take_cancelled_timer(guard)) {
                    self.then([Frame::Discard(job), frame]);
                }
            }
            Frame::EndClose => self.lock(|machine, _| machine.end_close()),
            Frame::AwaitTermination(end) => {
                self.wait(WaitQueue::TERMINATION, 0, frame, |_, machine, guard, _| {
                    (machine.state() != State::Terminated && guard.now() < end).then_some(end)
                });
            }
            Frame::TakeUnrun => {
                let unrun = self.lock(|machine, guard| {
                    let Unrun::Job(job) = machine.take_unrun(guard)? else { unreachable!() };
                    let Some(task) = job.task().map(|_| job.share(guard)) else {
                        return Some(Frame::Discard(job));
                    };
                    machine.put_down(job, Place::Returned, guard);
                    Some(Frame::DropReturned(task))
                });
                unrun.into_iter().for_each(|unrun| self.then([unrun, Frame::TakeUnrun]));
            }
            Frame::DropReturned(task) => {
                let job = self.lock(|machine, guard| machine.pick_up(task, guard));
                self.stack().extend(job.map(Frame::Discard));
            }
            Frame::Park(_) | Frame::Fired | Frame::Look => unreachable!("`step` has these"),
        }
    }

    fn look(&mut self, id: WorkerId, has_fired: bool) {
        let mut turn = Turn::new(id, false);
        let next = self.lock(|machine, guard| machine.look(&mut turn, has_fired, guard));
        self.obey(next, turn);
    }

    /// Tries a short cut, unless this run is to show what the full transition does.
    fn short_cut(&self, take: impl FnOnce() -> bool) -> bool {
        let is_taken = self.takes_short_cuts && take();
        self.took_short_cut.set(self.took_short_cut.get() | is_taken);
        is_taken
    }

    fn spawned(&mut self, id: WorkerId, has_started: bool) {
        match self.stack().last_mut() {
            Some(Frame::Ask(_, request, _)) => return request.spawned = Some((id, has_started)),
            Some(Frame::Deferred(pass)) => pass.may_spawn = has_started,
            _ => {}
        }
        self.then([Frame::SpareSpawned(id, has_started)]);
    }

    fn obey(&mut self, next: Next, turn: Turn) {
        match next {
            _ if turn.is_nested => {}
            Next::Run(job) => self.start(job, turn),
            Next::Sleep => {
                self.then([Frame::Park(turn.wakes_at), Frame::Look]);
            }
            Next::LookAgain => self.then([Frame::Look]),
            Next::FireTimers => self.then([Frame::Fire, Frame::Fired, Frame::Look]),
            Next::Retire => self.then([Frame::Depart]),
        }
    }

    fn start(&mut self, job: Job, turn: Turn) {
        if job.item().is_some() {
            let earliest = self.posted.earliest.expect("an item runs only if it was posted");
            assert!(earliest <= self.true_time(), "an item runs no sooner than its delay");
            self.posted.earliest = self.posted.repeats.then_some(Instant::ZERO);
        }
        self.then([Frame::Run(job, turn)]);
    }

    fn finish(&mut self, mut job: Job, mut turn: Turn) {
        let has_expired =
            job.meta().extras.deadline.get().is_some_and(|end| end <= self.platform().now());
        let fate = if has_expired { Fate::Expired } else { Fate::Returned };
        self.runs += u64::from(!has_expired);
        if job.is_closure() {
            job.consume(None);
        }
        if job.meta().may_buffer()
            && !turn.is_nested
            && let Some(buffers) = self.buffers.as_ref().filter(|buffers| buffers.may_be_open())
            && let Some(next) = buffers.complete_and_take(turn.id)
        {
            return self.then([Frame::Discard(job), Frame::Run(next, turn)]);
        }
        let next = self.lock(|machine, guard| {
            if job.item().is_some() {
                return machine.next_after_item(job, fate, &mut turn, guard);
            }
            if R && job.is_bare() && !turn.is_nested && self.takes_short_cuts {
                match machine.try_next_bare(job, &mut turn, guard) {
                    Ok(next) => {
                        self.took_short_cut.set(true);
                        self.jobs.set(self.jobs.get() - 1);
                        return next.map_or(Next::Sleep, Next::Run);
                    }
                    Err(spent) => job = spent,
                }
            }
            machine.count(fate);
            if job.is_closure()
                && job.meta().extras.is_none()
                && self.short_cut(|| machine.try_take_bare(&mut job, &turn, guard))
            {
                self.jobs.set(self.jobs.get() - 1);
                return Next::Run(job);
            }
            let extras = job.meta().extras.lane_only();
            let last = if job.meta().class == Class::Periodic && !has_expired {
                job.meta_mut().lanes_held = 0;
                machine.rearm(job, Period { nanos: 1, repeat: Repeat::FixedDelay }, guard)
            } else {
                Some(job)
            };
            last.into_iter().for_each(|job| self.end(job, machine, guard));
            machine.next(&mut turn, &extras, guard)
        });
        self.obey(next, turn);
    }

    fn end(&self, mut job: Job, machine: &mut Pool<R>, guard: &mut Guard<'_, R>) {
        if job.item().is_some() {
            return job.release_item(guard);
        }
        self.jobs.set(self.jobs.get() - 1);
        drop(job.take_extras());
        if job.is_closure() {
            return machine.memory.free_slot(job);
        }
        job.empty();
        machine.free_timer_slot(&mut job);
        assert!(job.finish(guard).is_ok_and(|finished| finished.cell.is_none()));
    }

    fn drop_resolved_handles(&mut self) {
        let is_done =
            |handle: &mut Rc<Handle>| Rc::strong_count(handle) == 1 && handle.task.is_finished();
        for handle in self.handles.extract_if(.., is_done) {
            let cell = Rc::into_inner(handle).unwrap().task.release(self.monitor).ok().unwrap();
            cell.into_iter()
                .for_each(|cell| _ = self.monitor.with(|it, _| it.memory.free_cell(cell)));
        }
    }

    /// One hold of `Engine::wait_as`. If `check` gives a time, the thread sleeps and then does `again`.
    fn wait(
        &mut self,
        queue: WaitQueue,
        priority: i32,
        again: Frame,
        check: impl FnOnce(&Self, &mut Pool<R>, &mut Guard<'_, R>, bool) -> Option<Instant>,
    ) {
        let thread = self.platform().current();
        let (waiter, since) = self.threads[thread].waiter.take().unwrap_or_else(|| {
            (Box::pin(wait::Waiter::new(self.monitor, queue, priority, Some(thread))), self.steps)
        });
        let until = self.lock(|machine, guard| {
            let until = check(self, machine, guard, waiter.was_notified(guard));
            if until.is_some() {
                waiter.as_ref().register(guard);
                machine.note_waiter();
            } else {
                waiter.leave(guard);
            }
            until
        });
        let Some(until) = until else { return };
        self.threads[thread].waiter = Some((waiter, since));
        self.then([again]);
        if !self.has_deferred.get() {
            self.then([Frame::Park(until)]);
        }
    }

    fn begin_call(&mut self, call: Call) {
        let now = self.platform().now();
        let stop = [Frame::Close(Closing::Stop), Frame::TakeUnrun];
        match call {
            Call::Submit(spec) => {
                let mut request = Request::new(spec.when_full);
                request.worker = self.platform().current_worker();
                let deadline = spec.has_deadline.then(|| Deadline::at(now.plus_nanos(1)));
                self.then([Frame::Ask(call, request, deadline.unwrap_or(Deadline::NONE))]);
            }
            Call::Post { .. } => {
                self.then([Frame::Ask(call, Request::new(WhenFull::Refuse), Deadline::NONE)]);
            }
            Call::Shutdown => self.then([Frame::Close(Closing::Shutdown)]),
            Call::Unwind => self.then([Frame::Close(Closing::Unwinding)]),
            Call::Stop => self.then(stop),
            Call::ShutdownWithin(ticks) => {
                let end = now.plus_nanos(ticks);
                self.then(stop);
                self.then([Frame::Close(Closing::Within(end)), Frame::AwaitTermination(end)]);
            }
            _ => self.then([Frame::Call(call)]),
        }
    }

    fn call(&mut self, call: Call) {
        let change = |edit: &dyn Fn(Settings) -> Settings| {
            self.lock(|machine, guard| machine.change(&|old| Ok(edit(old)), guard)).unwrap();
        };
        match call {
            Call::Resize(core_size, max_size) => {
                change(&|it| Settings { core_size, max_size, ..it })
            }
            Call::SetQueue(queue) => change(&|it| Settings { queue, ..it }),
            Call::SetPolicy(policy) => change(&|it| Settings { policy, ..it }),
            Call::Cancel(at) => {
                let task = &self.handles[at].task;
                let is_unstarted = !matches!(task.place(), Place::Running(_) | Place::Elsewhere);
                match self.lock(|machine, guard| machine.cancel(task, guard)) {
                    Withdrawal::Removed(job) => self.then([Frame::Discard(job)]),
                    _ => assert!(!is_unstarted, "a cancel removes a task that has not started"),
                }
            }
            Call::Reschedule(at, delay) => {
                let handle = &self.handles[at];
                if self.lock(|machine, guard| machine.reschedule(&handle.task, delay, guard)) {
                    handle.earliest.set(self.true_time().plus_nanos(delay));
                }
            }
            Call::Withdraw => {
                let had_run = self.lock(|machine, guard| machine.withdraw_item(self.item, guard));
                self.note_withdrawal(had_run);
            }
            Call::Prestart => {
                let added = self.lock(|machine, guard| {
                    machine.lacks_core_worker(guard).then(|| machine.add_spare(guard))?
                });
                self.stack().extend(added.map(Frame::Spawn));
            }
            Call::WaitIdle => {
                self.wait(WaitQueue::IDLE, 0, Frame::Call(call), |_, machine, _, was_notified| {
                    (!was_notified && !machine.is_idle()).then_some(Instant::NEVER)
                });
            }
            Call::WaitForItem => self.wait_for_item(),
            _ => unreachable!("{call:?} has frames of its own"),
        }
    }

    fn interrupt(&mut self, call: Call) {
        if let Call::Withdraw = call {
            let had_run = self.hold(|machine, guard| machine.withdraw_item(self.item, guard));
            return self.note_withdrawal(had_run);
        }
        let mut request = Request::new(WhenFull::Refuse);
        request.is_interrupt = true;
        let (verdict, _) = self.hold(|machine, guard| {
            self.attempt(call, &mut request, Deadline::NONE, machine, guard)
        });
        match verdict {
            Verdict::Accepted => self.note_post(call),
            Verdict::Refused(_) => {}
            _ => panic!("an interrupt is accepted or refused at once"),
        }
    }

    fn note_withdrawal(&mut self, had_run: bool) {
        let was_pending = core::mem::take(&mut self.posted).earliest.is_some();
        assert!(had_run == was_pending || !self.hold(|machine, _| machine.ctl.is_running()));
    }

    fn note_post(&mut self, call: Call) {
        if let Call::Post { delay, repeats } = call {
            self.posted.earliest = Some(self.true_time().plus_nanos(delay.unwrap_or(0)));
            self.posted.repeats = repeats || (delay.is_none() && self.posted.repeats);
        }
    }

    /// One attempt at a submission or a post, and then what its verdict asks for.
    fn ask(&mut self, call: Call, mut request: Request, deadline: Deadline) {
        let (mut outcome, depth) = (None, self.stack().len());
        let priority = if let Call::Submit(spec) = call { spec.priority } else { 0 };
        let priority = self.hold(|machine, _| machine.waiting_priority(priority));
        self.wait(WaitQueue::ROOM, priority, Frame::Look, |world, machine, guard, _| match outcome
            .insert(world.attempt(call, &mut request, deadline, machine, guard))
        {
            (Verdict::Wait(until), _) => Some(*until),
            _ => None,
        });
        let ((verdict, handle), again) = (outcome.unwrap(), Frame::Ask(call, request, deadline));
        if let (Call::Submit(spec), Some(task)) = (call, handle) {
            let earliest = Cell::new(self.true_time().plus_nanos(spec.delay));
            let handle = Rc::new(Handle { task, deadline, earliest });
            self.stack().extend(spec.is_joined.then(|| Frame::Join(Rc::clone(&handle))));
            self.handles.push(handle);
        }
        match verdict {
            Verdict::Accepted => self.note_post(call),
            // The attempt has changed the request, so the wait was given a stand-in.
            Verdict::Wait(_) => self.stack()[depth] = again,
            Verdict::Spawn(id) => self.then([Frame::Spawn(id), again]),
            Verdict::Displace(job) if request.has_displaced => {
                self.then([Frame::Discard(job), again])
            }
            Verdict::Displace(job) | Verdict::Discard(Some(job)) | Verdict::Expire(job) => {
                self.then([Frame::Discard(job)]);
            }
            Verdict::RunOnCaller(Some(job)) => self.then([Frame::RunOnCaller(job)]),
            _ => {}
        }
    }

    fn attempt(
        &self,
        call: Call,
        request: &mut Request,
        deadline: Deadline,
        machine: &mut Pool<R>,
        guard: &mut Guard<'_, R>,
    ) -> (Verdict, Option<JoinRef<()>>) {
        let spec = match call {
            Call::Submit(spec) => spec,
            Call::Post { delay, repeats } => {
                let later = if repeats { Post::Every } else { Post::After };
                let (post, options) = (delay.map_or(Post::Now, later), &Options::DEFAULT);
                if request.is_interrupt
                    && delay.is_none()
                    && self.short_cut(|| machine.try_post(self.item, options, guard))
                {
                    return (Verdict::Accepted, None);
                }
                return (machine.post(self.item, post, options, request, guard), None);
            }
            _ => unreachable!("{call:?} submits nothing"),
        };
        let admit = |submission: &mut Submission<'_>| {
            submission.class = spec.class;
            submission.options.priority = spec.priority;
            submission.extras =
                Extras::new(deadline, spec.lane.map(|at| Arc::clone(&self.lanes[at])));
            if !self.scenario.is_fixed {
                submission.allocate();
            }
            let verdict = self.admit(spec, submission, request, machine, guard);
            self.jobs.set(self.jobs.get() + usize::from(submission.is_taken()));
            verdict
        };
        if spec.has_handle {
            let (verdict, handle) = offer_task::<Plain, _, _>(|| (), admit);
            (verdict, handle.ok())
        } else {
            (offer_closure::<Plain, _, _>(|| (), admit).0, None)
        }
    }

    fn admit(
        &self,
        spec: Spec,
        submission: &mut Submission<'_>,
        request: &mut Request,
        machine: &mut Pool<R>,
        guard: &mut Guard<'_, R>,
    ) -> Verdict {
        if !spec.class.takes_room() {
            return machine.schedule(submission, spec.delay, request, guard);
        }
        let is_first = request.spawned.is_none()
            && request.blocked_since == Instant::NEVER
            && !request.has_displaced
            && !request.has_failed_to_spawn;
        if let Some(buffers) =
            self.buffers.as_ref().filter(|_| is_first && spec.class == Class::Batch)
            && buffers.offer(submission, guard.base().pool(), self.platform(), None)
        {
            return Verdict::Accepted;
        }
        let rule = self.is_checking.then(|| self.rule(spec, submission, request, machine, guard));
        let count = machine.ctl.count() - usize::from(matches!(request.spawned, Some((_, false))));
        let is_plain = is_first && spec.class == Class::Plain && !request.is_interrupt;
        let only_aborts = R && is_plain && machine.settings.policy == Policy::Abort;
        let verdict = if is_plain && self.short_cut(|| self.try_accept(submission, machine, guard))
        {
            Verdict::Accepted
        } else if (request.is_interrupt || only_aborts) && self.short_cut(|| true) {
            machine.admit_at_once(submission, guard)
        } else {
            machine.admit(submission, request, guard)
        };
        rule.into_iter().for_each(|rule| rule.check(&verdict, machine.ctl.count() > count));
        if let Verdict::Offer = verdict {
            machine.end_offer(submission);
        }
        verdict
    }

    /// Chooses among the short cuts as `execute` and `submit` do.
    fn try_accept(
        &self,
        submission: &mut Submission<'_>,
        machine: &mut Pool<R>,
        guard: &mut Guard<'_, R>,
    ) -> bool {
        let is_bare = !submission.has_handle()
            && submission.extras.is_none()
            && submission.options.priority == 0;
        if self.scenario.is_fixed {
            // An empty closure stands in for the submission's, which is as empty.
            let mut offer =
                || offer_bare::<Plain, _>(|| (), |bare| machine.try_accept_bare(bare, guard));
            let is_taken = is_bare && offer().is_none();
            is_taken.then(|| submission.consume(None));
            return is_taken;
        }
        (is_bare && machine.try_queue_bare(submission)) || machine.try_accept(submission, guard)
    }

    fn wait_for_item(&mut self) {
        let mut turn = self.platform().current_worker().map(|id| Turn::new(id, true));
        let (mut outcome, item, again) = (None, self.item, || Frame::Call(Call::WaitForItem));
        self.wait(item.wait_queue(), 0, again(), |_, machine, guard, _| {
            matches!(item.owner(guard), Owner::ThisPool).then_some(())?;
            match outcome.insert(machine.help(&item.tracked, Deadline::NONE, turn.as_mut(), guard))
            {
                Help::Wait(until) => Some(*until),
                _ => None,
            }
        });
        if let Some(Help::Run(job)) = outcome {
            self.then([again()]);
            self.start(job, turn.unwrap());
        }
    }

    fn join(&mut self, handle: Rc<Handle>) {
        let mut turn = self.platform().current_worker().map(|id| Turn::new(id, true));
        let (mut outcome, task, again) = (None, &handle.task, || Frame::Join(Rc::clone(&handle)));
        self.wait(task.wait_queue(), 0, again(), |_, machine, guard, _| {
            task.watch(guard).then_some(())?;
            match outcome.insert(machine.help(task, handle.deadline, turn.as_mut(), guard)) {
                Help::Wait(until) | Help::WaitForLane(until) => Some(*until),
                _ => None,
            }
        });
        match outcome {
            Some(Help::Run(job)) => self.then([Frame::Run(job, turn.unwrap()), again()]),
            Some(Help::Expire(job)) => self.then([Frame::Discard(job), again()]),
            Some(Help::GiveUp(error)) => {
                assert!(error.is_cancelled() && !self.hold(|machine, _| machine.ctl.is_running()));
            }
            _ => {}
        }
    }
}
