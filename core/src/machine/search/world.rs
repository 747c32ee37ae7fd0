//! The threads round the machine. Each step of one is one hold of the lock, as in `pool` and `api`.
//!
//! A token wakes a thread only if it is asleep. One that comes earlier counts as lost, since user
//! code may use it up.

use core::{ops::ControlFlow, pin::Pin, time::Duration};
use std::{boxed::Box, vec::Vec};

use super::{
    Call, Scenario, TICK,
    port::{FakePort, Unshared},
    promises,
};
use crate::{
    Context, Instant, Parker, Pool, Queue, Settings, State, Storage, WorkerId,
    hold::Hold,
    lock::{wait::Waiter, with_key},
    machine::{Chore, Machine, Next, Request, Route, Verdict, WhenFull, Withdrawal},
    parcel::Parcel,
    queue::Item,
    task::{Claim, Task, TaskRef, TimerSlot},
    work::{Again, Work},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Action {
    /// A thread that is awake takes its next step. If it was spawning, that worked.
    Step(usize),
    FailSpawn(usize),
    /// A sleeper wakes for no reason.
    Stir(usize),
    Tick,
    /// A free caller begins a call.
    Begin(Call),
    /// A free caller cancels one of `World::tasks`.
    Cancel(usize),
}

/// A thread's next step, once it has no chores.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum At {
    /// A caller between calls, or a slot with no thread.
    Nothing,
    Arriving,
    Looking,
    Running,
    /// With a periodic task that was not rearmed.
    Ending,
    Departing,
    Admitting,
    Filling {
        most: usize,
        only_for_queued_tasks: bool,
    },
    TakingTimers {
        then_queue: bool,
    },
    TakingQueue,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Chores {
    Seeking { may_spawn: bool },
    Terminating,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Sleep {
    Until(Instant),
    Forever,
}

impl From<Option<Instant>> for Sleep {
    fn from(deadline: Option<Instant>) -> Self {
        deadline.map_or(Self::Forever, Self::Until)
    }
}

pub(super) struct Thread<'a, S: Storage> {
    pub(super) at: At,
    pub(super) chores: Option<Chores>,
    pub(super) spawning: Option<WorkerId>,
    /// Begins once the chores are done.
    pub(super) sleep: Option<Sleep>,
    pub(super) hand: Parcel<S>,
    pub(super) submission: Option<Submission<'a>>,
}

pub(super) struct Submission<'a> {
    pub(super) request: Request,
    pub(super) waiter: Pin<Box<Waiter<'a, Unshared, usize>>>,
}

impl<S: Storage> Thread<'_, S> {
    fn at(at: At) -> Self {
        Self { at, chores: None, spawning: None, sleep: None, hand: Parcel::HOLE, submission: None }
    }

    pub(super) fn is_asleep(&self) -> bool {
        self.sleep.is_some() && self.chores.is_none()
    }

    pub(super) fn is_free(&self) -> bool {
        self.at == At::Nothing
            && self.chores.is_none()
            && self.spawning.is_none()
            && self.hand.is_hole()
    }
}

/// A task whose handle has not resolved.
pub(super) struct Open {
    pub(super) claim: Claim<()>,
    pub(super) call: Call,
    /// It must not start before this.
    pub(super) due: Instant,
}

struct Errand {
    is_periodic: bool,
}

impl Work for Errand {
    type Output = ();

    fn run(self, context: &mut Context<'_>) -> ControlFlow<(), (Self, Again)> {
        if !self.is_periodic {
            return ControlFlow::Break(());
        }
        let due = context.pool.clock().0.plus(TICK);
        ControlFlow::Continue((self, Again { due, missed: 0, priority: 0 }))
    }
}

pub(super) type Held<'a, S, const R: bool> = Hold<'a, FakePort<S, R>>;
pub(super) type Model<S, const R: bool> = Machine<S, FakePort<S, R>>;

pub(super) struct World<'a, S: Storage, const R: bool> {
    pub(super) pool: &'a Pool<FakePort<S, R>>,
    pub(super) scenario: &'a Scenario,
    /// One for each worker slot, then the callers, then workers that have given up their slot.
    pub(super) threads: Vec<Thread<'a, S>>,
    pub(super) slots: usize,
    pub(super) tasks: Vec<Open>,
    /// False while it repeats steps that have been checked before.
    pub(super) is_checking: bool,
}

impl<'a, S: Storage, const R: bool> World<'a, S, R> {
    pub(super) fn new(pool: &'a Pool<FakePort<S, R>>, scenario: &'a Scenario) -> Self {
        // Growing storage gives a new worker a slot of its own while an old one is leaving.
        let slots = S::LIMITS.workers.min(scenario.most_workers() + if R { 2 } else { 1 });
        let thread =
            |index| Thread::at(if R && index < slots { At::Arriving } else { At::Nothing });
        let threads = (0..slots + scenario.callers).map(thread).collect();
        let world = Self { pool, scenario, threads, slots, tasks: Vec::new(), is_checking: false };
        scenario.settings.check::<S>(true).unwrap();
        world.peek(|machine, _| machine.start(scenario.settings)).unwrap();
        world
    }

    /// Reaches the machine without the upkeep of timers that a real hold does.
    pub(super) fn peek<T>(
        &self,
        look: impl FnOnce(&mut Model<S, R>, &mut Held<'_, S, R>) -> T,
    ) -> T {
        self.pool.hold_unflushed(look).0
    }

    pub(super) fn index_of(&self, task: TaskRef<'_>) -> usize {
        let index = self.tasks.iter().position(|open| open.claim.get() == task);
        index.expect("the pool holds a task that has already met its fate")
    }

    pub(super) fn actions(&self) -> Vec<Action> {
        let (state, taken) =
            self.peek(|machine, _| (machine.state(), machine.ctl.count() + machine.leaving));
        // Leavers could pile up without end, so when there are too many only they move.
        let exiting = self.slots + self.scenario.callers;
        let has_left = |index, thread: &Thread<'_, S>| index >= exiting && !thread.is_free();
        let left = self.threads.iter().enumerate().filter(|(at, it)| has_left(*at, it)).count();
        let is_crowded = taken + left > self.scenario.most_workers()
            && (left > 0 || self.slots < S::LIMITS.workers);
        let mut actions = Vec::new();
        for (index, thread) in self.threads.iter().enumerate() {
            if thread.is_free()
                || (is_crowded && thread.at != At::Departing && !has_left(index, thread))
            {
                continue;
            }
            actions.push(if thread.is_asleep() {
                Action::Stir(index)
            } else {
                Action::Step(index)
            });
            let may_fail = |id: WorkerId| self.threads[id.index()].sleep.is_none();
            if self.scenario.spawns_fail && thread.spawning.is_some_and(may_fail) {
                actions.push(Action::FailSpawn(index));
            }
        }
        if is_crowded {
            return actions;
        }
        actions.push(Action::Tick);
        if self.free_caller().is_none() {
            return actions;
        }
        // One caller never submits, so that blocked submitters cannot keep the other calls out.
        let submitters = self.threads.iter().filter(|thread| thread.submission.is_some()).count();
        for &call in self.scenario.calls.iter().chain(&[Call::Shutdown, Call::ShutdownNow]) {
            match call {
                Call::Cancel => {
                    actions.extend((0..self.tasks.len()).filter_map(|index| {
                        self.has_handle(index).then_some(Action::Cancel(index))
                    }))
                }
                Call::Submit { .. } | Call::TrySubmit | Call::Schedule { .. } | Call::Repeat
                    if submitters + 1 == self.scenario.callers || self.is_queue_at_bound() => {}
                Call::Shutdown if state >= State::Shutdown => {}
                Call::ShutdownNow if state >= State::Stop => {}
                _ => actions.push(Action::Begin(call)),
            }
        }
        actions
    }

    fn is_queue_at_bound(&self) -> bool {
        self.scenario.settings.queue == Queue::Unbounded
            && self.peek(|machine, _| machine.backlog.load() >= 2)
    }

    fn has_handle(&self, index: usize) -> bool {
        let task = Some(self.tasks[index].claim.get());
        !self.threads.iter().any(|thread| thread.at == At::Admitting && thread.hand.task() == task)
    }

    fn free_caller(&self) -> Option<usize> {
        (self.slots..self.slots + self.scenario.callers)
            .find(|&index| self.threads[index].is_free())
    }

    pub(super) fn act(&mut self, action: Action) {
        let port = self.pool.port();
        match action {
            Action::Step(me) => self.step(me, true),
            Action::FailSpawn(me) => self.step(me, false),
            Action::Stir(me) => {
                self.threads[me].sleep = None;
                self.step(me, true);
            }
            Action::Tick => port.tick(),
            Action::Begin(call) => self.begin(self.free_caller().unwrap(), call),
            Action::Cancel(task) => self.cancel(self.free_caller().unwrap(), task),
        }
        let (tokens, now) = (port.take_tokens(), port.now());
        for (index, thread) in self.threads.iter_mut().enumerate() {
            let has_token = tokens & (1 << index) != 0 && thread.chores.is_none();
            if has_token || matches!(thread.sleep, Some(Sleep::Until(end)) if end <= now) {
                thread.sleep = None;
            }
        }
    }

    /// `Pool::update`, with the chores left for later steps.
    fn update<T>(
        &mut self,
        me: usize,
        section: impl FnOnce(&mut Self, &mut Model<S, R>, &mut Held<'_, S, R>) -> T,
    ) -> T {
        let pool = self.pool;
        let (answer, has_chores) = pool.hold(|machine, hold| section(self, machine, hold));
        if has_chores {
            self.threads[me].chores.get_or_insert(Chores::Seeking { may_spawn: true });
        }
        answer
    }

    fn begin(&mut self, me: usize, call: Call) {
        match call {
            Call::Submit { priority } => self.submit(me, call, priority, WhenFull::ApplyPolicy),
            Call::TrySubmit | Call::Schedule { .. } | Call::Repeat => {
                self.submit(me, call, 0, WhenFull::Refuse);
            }
            Call::Interrupt => self.submit_from_interrupt(),
            Call::Sizes(core_size, max_size) => {
                self.change(me, |old| Settings { core_size, max_size, ..old });
            }
            Call::Capacity(slots) => self.change(me, |old| match old.queue {
                Queue::Bounded(_) => Settings { queue: Queue::Bounded(slots), ..old },
                Queue::Priority(_) => Settings { queue: Queue::Priority(slots), ..old },
                Queue::Unbounded | Queue::HandOff => old,
            }),
            Call::CoreTimeout(allow_core_timeout) => {
                self.change(me, |old| Settings { allow_core_timeout, ..old });
            }
            Call::SetPolicy(policy) => self.change(me, |old| Settings { policy, ..old }),
            Call::Prestart => {
                self.fill(me, self.peek(|machine, _| machine.settings.core_size), false);
            }
            Call::Stats => drop(self.pool.inspect(|machine, hold| machine.stats(hold.port()))),
            Call::Shutdown => self.close(me, State::Shutdown),
            Call::ShutdownNow => self.close(me, State::Stop),
            Call::Cancel => unreachable!("it is an action of its own, which names the task"),
        }
    }

    fn step(&mut self, me: usize, started: bool) {
        let spawned = self.threads[me].spawning.take().map(|id| (id, started));
        if let Some((id, false)) = spawned {
            self.threads[id.index()].at = At::Nothing;
        }
        let thread = &self.threads[me];
        match (thread.chores, thread.at, spawned) {
            (None, At::Admitting, _) => self.admit(me, spawned),
            (_, _, Some((id, started))) => self.report_spare(me, id, started),
            (Some(chores), ..) => self.do_chore(me, chores),
            (_, At::Arriving, _) => self.arrive(me),
            (_, At::Looking, _) => self.look(me),
            (_, At::Running | At::Ending, _) => self.end_task(me),
            (_, At::Departing, _) => self.depart(me),
            _ if !thread.hand.is_hole() => self.discard(me),
            (_, At::Filling { most, only_for_queued_tasks }, _) => {
                self.start_core_worker(me, most, only_for_queued_tasks);
            }
            (_, At::TakingTimers { then_queue }, _) => self.take_timer(me, then_queue),
            (_, At::TakingQueue, _) => self.take_unrun(me),
            (_, At::Nothing, _) => unreachable!("a free thread takes no step"),
        }
    }

    fn create(&mut self, call: Call) -> Parcel<S> {
        let mut packed = Parcel::HOLE;
        let errand = Errand { is_periodic: call == Call::Repeat };
        let offered = Parcel::offer_task(errand, self.pool.cells(), |parcel| {
            packed = parcel.take();
            Ok::<_, ()>(())
        });
        let claim = offered.ok().expect("the storage has a cell for every task of the search");
        self.tasks.push(Open { claim, call, due: self.pool.port().now() });
        packed
    }

    /// Resolves the handle of a task that the machine knows nothing of any more.
    pub(super) fn settle(&mut self, mut parcel: Parcel<S>) {
        let Some(task) = parcel.take_task() else { return };
        let pool = self.pool;
        pool.hold_unflushed(|_, hold| self.finish(task, hold));
    }

    fn finish(&mut self, task: Task, hold: &mut Held<'_, S, R>) {
        let open = self.tasks.remove(self.index_of(task.get()));
        assert!(task.finish(hold).is_ok() && open.claim.get().is_finished());
        let (cells, lock) = self.pool.cells();
        open.claim.release(lock).expect("the handle is the last owner").free(cells, lock);
    }

    fn submit(&mut self, me: usize, call: Call, priority: i32, when_full: WhenFull) {
        self.threads[me].hand = self.create(call);
        let request = Request::new(Route::Now, priority, when_full);
        // Only this call tries the short way, so that `admit` gets the common cases too.
        if when_full == WhenFull::ApplyPolicy
            && self.update(me, |world, machine, hold| {
                let expected = world.is_checking.then(|| promises::admission(machine, &request));
                let is_accepted = machine.accept(&mut world.threads[me].hand, priority, hold);
                assert!(!is_accepted || expected.is_none_or(|it| it == promises::Step::Place));
                is_accepted
            })
        {
            return;
        }
        self.pool.port().switch_to(me);
        let waiter = Box::pin(self.pool.board().room.waiter(self.pool.port(), self.pool.lock()));
        self.threads[me].submission = Some(Submission { request, waiter });
        self.threads[me].at = At::Admitting;
        if self.threads[me].chores.is_none() {
            self.admit(me, None);
        }
    }

    fn admit(&mut self, me: usize, spawned: Option<(WorkerId, bool)>) {
        let Submission { mut request, waiter } = self.threads[me].submission.take().unwrap();
        request.spawned = spawned;
        // A delay counts from the last attempt, which keeps the past out of the state.
        let index = self.index_of(self.threads[me].hand.task().unwrap());
        let open = &mut self.tasks[index];
        if let Some((ticks, slot)) = open.call.timer() {
            open.due = self.pool.port().now().plus(Duration::from_nanos(ticks));
            request.route = Route::Timer(open.due, slot);
        }
        let mut displaced = Parcel::HOLE;
        let (verdict, sleep) = self.update(me, |world, machine, hold| {
            let hand = &mut world.threads[me].hand;
            let verdict = if world.is_checking {
                promises::admit(machine, hand, &mut displaced, &mut request, hold)
            } else {
                machine.admit(hand, &mut displaced, &mut request, hold)
            };
            if let (Verdict::Wait(deadline), false) = (verdict, hold.has_chores) {
                waiter.as_ref().enlist(hold.key);
                return (verdict, Some(deadline.into()));
            }
            waiter.leave(hold.key);
            (verdict, None)
        });
        let thread = &mut self.threads[me];
        if sleep.is_some() {
            (thread.sleep, thread.chores) = (sleep, None);
        }
        if let Verdict::Wait(_) | Verdict::Spawn(_) = verdict {
            thread.submission = Some(Submission { request, waiter });
            if let Verdict::Spawn(id) = verdict {
                assert!(
                    thread.chores.is_none(),
                    "a waker could wait for the start that it holds up"
                );
                self.spawn(me, id);
            }
            return;
        }
        thread.at = At::Nothing;
        let kept = thread.hand.take();
        self.settle(kept);
        self.settle(displaced);
    }

    fn submit_from_interrupt(&mut self) {
        let (mut parcel, mut displaced) = (self.create(Call::Interrupt), Parcel::HOLE);
        let mut request = Request::new(Route::Now, 0, WhenFull::Refuse);
        (request.may_spawn, request.may_await_start) = (false, false);
        let (verdict, _, wakeups) = self.pool.hold_unflushed(|machine, hold| {
            promises::admit(machine, &mut parcel, &mut displaced, &mut request, hold)
        });
        assert!(matches!(verdict, Verdict::Accepted | Verdict::Refused(_)));
        self.pool.port().flush(wakeups);
        self.settle(parcel);
    }

    /// The new thread may run at once. Until it has, its spawn can still fail.
    fn spawn(&mut self, me: usize, id: WorkerId) {
        assert!(self.threads[id.index()].is_free(), "two threads share a slot");
        self.threads[id.index()].at = At::Arriving;
        self.threads[me].spawning = Some(id);
    }

    fn report_spare(&mut self, me: usize, id: WorkerId, started: bool) {
        match &mut self.threads[me] {
            Thread { chores: Some(chores), .. } => *chores = Chores::Seeking { may_spawn: started },
            thread if !started => thread.at = At::Nothing,
            _ => {}
        }
        self.update(me, |_, machine, hold| machine.spare_spawned(id, started, hold));
    }

    fn do_chore(&mut self, me: usize, chores: Chores) {
        let Chores::Seeking { may_spawn } = chores else {
            self.threads[me].chores = None;
            return self.update(me, |_, machine, hold| {
                assert_eq!(machine.state(), State::Tidying, "the terminated hook ran twice");
                machine.terminate(hold);
            });
        };
        match self.pool.hold(|machine, hold| machine.next_chore(may_spawn, hold)).0 {
            None => self.threads[me].chores = None,
            Some(Chore::Spawn(id)) => self.spawn(me, id),
            Some(Chore::Terminate) => self.threads[me].chores = Some(Chores::Terminating),
            Some(Chore::Wake(_)) => unreachable!("the search has no futures"),
        }
    }

    fn arrive(&mut self, me: usize) {
        if self.pool.inspect(|machine, _| machine.arrive(WorkerId::new(me), &mut Some(me))) {
            self.threads[me].at = At::Looking;
        } else {
            self.threads[me].sleep = Some(Sleep::Forever);
        }
    }

    fn look(&mut self, me: usize) {
        let next = self.update(me, |world, machine, hold| {
            machine.look(WorkerId::new(me), &mut world.threads[me].hand, hold)
        });
        self.follow(me, next);
    }

    fn end_task(&mut self, me: usize) {
        let thread = &mut self.threads[me];
        let mut task = thread.hand.take_task().expect("a worker was told to run nothing");
        let again = (thread.at == At::Running).then(|| task.run(self.pool.context(true))).flatten();
        let index = self.index_of(task.get());
        let next = self.update(me, |world, machine, hold| {
            if let Some(again) = again {
                let hand = &mut world.threads[me].hand;
                *hand = Parcel::of_task(task, crate::trace::Origin::NONE);
                machine.rearm(hand, again, hold).then_some(())?;
                assert_eq!(machine.state(), State::Running, "a timer outlives the shutdown");
                world.tasks[index].due = again.due;
            } else {
                machine.free_timer_slot(task.get(), hold);
                world.finish(task, hold);
            }
            let hand = &mut world.threads[me].hand;
            let next = machine.next(WorkerId::new(me), hand, hold);
            assert!(hand.is_hole() || machine.state() < State::Stop, "a stopped pool took a task");
            Some(next)
        });
        match next {
            Some(next) => self.follow(me, next),
            None => self.threads[me].at = At::Ending,
        }
    }

    fn follow(&mut self, me: usize, next: Next) {
        let thread = &mut self.threads[me];
        (thread.at, thread.sleep) = match next {
            Next::Run => (At::Running, None),
            Next::Sleep => (At::Looking, Some(Sleep::Forever)),
            Next::SleepUntil(deadline) => (At::Looking, Some(Sleep::Until(deadline))),
            Next::LookAgain => (At::Looking, None),
            Next::Retire => (At::Departing, None),
        };
        if let Next::SleepUntil(deadline) = next {
            assert!(
                deadline >= self.pool.port().now(),
                "a worker spins on a deadline that is past"
            );
        }
    }

    fn depart(&mut self, me: usize) {
        let gone = self.update(me, |_, machine, hold| machine.depart(WorkerId::new(me), hold));
        if gone.is_none() {
            self.threads[me].at = At::Arriving;
            return;
        }
        // Its slot is free for a new thread, so the chores that it leaves with go on in another.
        let exiting = core::mem::replace(&mut self.threads[me], Thread::at(At::Nothing));
        if exiting.chores.is_some() {
            self.threads.push(Thread { at: At::Nothing, ..exiting });
        }
    }

    fn cancel(&mut self, me: usize, index: usize) {
        let withdrawal = self.update(me, |world, machine, hold| {
            let task = world.tasks[index].claim.get();
            let is_out = world.threads.iter().any(|thread| thread.hand.task() == Some(task));
            let was_cancelled = task.signal.is_raised();
            let withdrawal = machine.cancel(task, hold);
            match &withdrawal {
                Withdrawal::Removed(parcel) => assert!(parcel.task() == Some(task)),
                Withdrawal::Interrupted => assert!(is_out, "a waiting task was not removed"),
                Withdrawal::TooLate => assert!(was_cancelled),
            }
            withdrawal
        });
        if let Withdrawal::Removed(parcel) = withdrawal {
            self.take_out(me, parcel);
        }
    }

    /// Only a timer's end concerns the machine, and so takes a step.
    fn take_out(&mut self, me: usize, parcel: Parcel<S>) {
        let slot = with_key(self.pool.lock(), |key| parcel.task().unwrap().timer_slot.get(key));
        if slot == TimerSlot::None {
            self.settle(parcel);
        } else {
            self.threads[me].hand = parcel;
        }
    }

    fn discard(&mut self, me: usize) {
        let task = self.threads[me].hand.take_task().unwrap();
        self.update(me, |world, machine, hold| {
            machine.free_timer_slot(task.get(), hold);
            world.finish(task, hold);
        });
    }

    fn change(&mut self, me: usize, edit: impl FnOnce(Settings) -> Settings) {
        let lacking = self.update(me, |_, machine, hold| {
            let settings = edit(machine.settings);
            settings.check::<S>(true).map_or(0, |()| machine.reconfigure(settings, hold))
        });
        self.fill(me, lacking, true);
    }

    fn fill(&mut self, me: usize, most: usize, only_for_queued_tasks: bool) {
        self.threads[me].at =
            if most == 0 { At::Nothing } else { At::Filling { most, only_for_queued_tasks } };
    }

    fn start_core_worker(&mut self, me: usize, most: usize, only_for_queued_tasks: bool) {
        let added = self.update(me, |_, machine, hold| {
            machine.lacks_core_worker(only_for_queued_tasks).then(|| machine.add_spare(hold))
        });
        self.fill(me, if added.is_some() { most - 1 } else { 0 }, only_for_queued_tasks);
        if let Some(Some(id)) = added {
            assert!(self.threads[me].chores.is_none());
            self.spawn(me, id);
        }
    }

    fn close(&mut self, me: usize, state: State) {
        assert!(self.pool.hold(|machine, hold| machine.close(state, hold)).0);
        self.threads[me].chores = Some(Chores::Seeking { may_spawn: true });
        self.threads[me].at = At::TakingTimers { then_queue: state == State::Stop };
    }

    fn take_timer(&mut self, me: usize, then_queue: bool) {
        match self.update(me, |_, machine, _| machine.take_timer()) {
            Some(timer) => self.take_out(me, timer),
            None => self.threads[me].at = if then_queue { At::TakingQueue } else { At::Nothing },
        }
    }

    fn take_unrun(&mut self, me: usize) {
        match self.update(me, |_, machine, hold| machine.take_unrun(hold)) {
            Some(job) => self.settle(job),
            None => self.threads[me].at = At::Nothing,
        }
    }
}
