//! Takes a program's steps, on whichever thread, and tells the ledger what happens.
//!
//! A turn can end inside any call of the pool, so no lock of this file is held across one.

use std::{
    collections::BTreeMap,
    ops::ControlFlow,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{Arc, Mutex, MutexGuard, Weak},
    time::Duration,
};

use ebbpool::{
    Cancel, Job, JoinError, Lane, PoolHandle, Rejected, TaskHandle, WorkItem, current,
    testing::{Simulated, Spawner, Storage},
};
use embedded_hal::delay::DelayNs;

use crate::{
    ledger::{Actor, Ledger, Offer, Shared},
    program::*,
    stage::{Director, Lanes},
};

pub type Handle<S, K> = PoolHandle<Simulated<S, K>>;
type Joinable<S, K> = TaskHandle<(), Simulated<S, K>>;
type Item = WorkItem<Box<dyn FnMut() + Send>>;

/// What a program's threads share.
pub struct World<S: Storage, K: Spawner> {
    pub program: Arc<Program>,
    pub lanes: Box<dyn Lanes<S, K>>,
    pool: Handle<S, K>,
    items: Vec<&'static Item>,
    handles: Mutex<BTreeMap<TaskId, Arc<Joinable<S, K>>>>,
    ledger: Shared,
}

/// A task's only capture, so the ledger learns when the task runs and when it is dropped.
pub struct Token<S: Storage, K: Spawner> {
    world: Arc<World<S, K>>,
    task: TaskId,
}

impl<S: Storage, K: Spawner> Token<S, K> {
    pub fn new(world: &Arc<World<S, K>>, task: TaskId, offer: Offer) -> Self {
        world.ledger().is_offered(task, offer);
        Self { world: Arc::clone(world), task }
    }

    pub fn run(&self) {
        let task = &self.world.program.tasks[self.task];
        if self.world.ledger().starts(Actor::Task(self.task)) {
            self.world.perform(&task.steps, None);
            self.world.ledger().ends();
        }
        if task.panics {
            resume_unwind(Box::new("as planned"));
        }
    }
}

impl<S: Storage, K: Spawner> Drop for Token<S, K> {
    fn drop(&mut self) {
        self.world.ledger().is_dropped(self.task);
    }
}

impl<S: Storage, K: Spawner> World<S, K> {
    pub fn new(
        pool: Handle<S, K>,
        lanes: Box<dyn Lanes<S, K>>,
        program: Arc<Program>,
        ledger: Shared,
    ) -> Arc<Self> {
        Arc::new_cyclic(|world| {
            let items = (0..program.items.len()).map(|item| Self::item(world, item)).collect();
            Self { program, lanes, pool, items, handles: Mutex::default(), ledger }
        })
    }

    fn item(world: &Weak<Self>, item: ItemId) -> &'static Item {
        // It keeps them reachable, for the leak checker.
        static ALL: Mutex<Vec<&Item>> = Mutex::new(Vec::new());
        let (world, mut runs) = (Weak::clone(world), 0..);
        let run = move || world.upgrade().unwrap().run_item(item, runs.next().unwrap());
        let item = Box::leak(Box::new(Item::new(Box::new(run), |run, _| run())));
        ALL.lock().unwrap().push(item);
        item
    }

    fn run_item(&self, item: ItemId, run: usize) {
        let plan = &self.program.items[item];
        if self.ledger().starts(Actor::Item(item)) {
            self.spend(plan.takes);
            if let Some(&call) = plan.own_calls.get(run) {
                self.call_item(item, call, false);
            }
            self.ledger().ends();
        }
    }

    /// The ledger, with its clock set.
    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        let now = self.pool.now();
        let mut ledger = self.ledger.lock();
        ledger.now = now;
        ledger
    }

    pub fn lane(&self, lane: LaneId) -> &Lane<Simulated> {
        self.lanes.steered(lane).unwrap()
    }

    pub fn handle_for(&self, task: TaskId) -> Handle<S, K> {
        self.lanes.handle(self.program.tasks[task].route)
    }

    /// The test's own steps have a `director`.
    pub fn perform(
        self: &Arc<Self>,
        steps: &[Step],
        mut director: Option<&mut (dyn Director + '_)>,
    ) {
        for step in steps {
            self.ledger().note(format_args!("{step:?}"));
            match *step {
                Step::Sleep(span) => match &mut director {
                    Some(director) => director.pass(span),
                    None => self.sleep(span),
                },
                Step::Spend(span) => self.spend(span),
                Step::Submit(task, door) => {
                    if let Some(handle) = self.submit(task, door) {
                        self.handles.lock().unwrap().insert(task, Arc::new(handle));
                    }
                }
                Step::Join(task) => self.join(task),
                Step::Cancel(task) => self.cancel(task),
                Step::Open(ref batch) => self.open(batch, director.as_deref_mut()),
                Step::Item { item, call, is_interrupt } => self.call_item(item, call, is_interrupt),
                Step::WaitForItem(item) => {
                    let wait = || self.pool.wait_for(self.items[item], Duration::MAX);
                    self.waiting_for([Actor::Item(item)], wait);
                }
                Step::CancelAll(lane) => {
                    let tasks = self.ledger().cancels_lane(lane);
                    self.lane(lane).cancel_all();
                    self.ledger().has_cancelled_lane(lane, &tasks);
                }
                Step::Shutdown => self.shutdown(),
                Step::ShutdownNow => drop(self.shutdown_now()),
                Step::Control(ref control) => director.as_mut().unwrap().control(control),
            }
        }
    }

    fn sleep(&self, span: Duration) {
        let began = self.pool.now();
        let was_interrupted = current::sleep(span).is_err();
        self.ledger().has_slept(began, span, was_interrupted);
    }

    fn spend(&self, span: Duration) {
        self.pool.delay().delay_ms(span.as_millis().try_into().unwrap());
    }

    fn submit(self: &Arc<Self>, task: TaskId, door: Door) -> Option<Joinable<S, K>> {
        let (pool, token) = (self.handle_for(task), Token::new(self, task, Offer::Door(door)));
        match door {
            Door::Execute => _ = self.offer(task, || pool.execute(move || token.run())),
            Door::TryExecute => _ = self.offer(task, || pool.try_execute(move || token.run())),
            Door::Interrupt => _ = self.offer(task, || pool.isr().try_execute(move || token.run())),
            Door::Submit => return self.offer(task, || pool.submit(move || token.run())),
            Door::TrySubmit => return self.offer(task, || pool.try_submit(move || token.run())),
            Door::Schedule(delay) => {
                return self.offer(task, || pool.schedule(delay, move || token.run()));
            }
            Door::Repeat(delay) => {
                let mut runs = 0;
                let run = move || {
                    token.run();
                    runs += 1;
                    if runs < REPEATS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
                };
                return self.offer(task, || pool.schedule_with_fixed_delay(delay, delay, run));
            }
        }
        None
    }

    fn offer<T, F>(
        &self,
        task: TaskId,
        call: impl FnOnce() -> Result<T, Rejected<F>>,
    ) -> Option<T> {
        self.ledger().frame().submitting = Some(task);
        // The panic of a task that has no handle reaches a caller that runs it.
        let answer = catch_unwind(AssertUnwindSafe(call));
        self.ledger().frame().submitting = None;
        match &answer {
            Ok(Ok(_)) => self.ledger().is_accepted(task),
            Ok(Err(refused)) => self.ledger().is_refused(task, refused.reason()),
            Err(_) => self.ledger().has_unwound(&[task]),
        }
        answer.ok()?.ok()
    }

    fn waiting_for<T>(
        &self,
        awaited: impl IntoIterator<Item = Actor>,
        wait: impl FnOnce() -> T,
    ) -> T {
        self.ledger().frame().awaited = awaited.into_iter().collect();
        let result = wait();
        self.ledger().frame().awaited.clear();
        result
    }

    fn joining(&self, task: TaskId, join: impl FnOnce() -> Result<(), JoinError>) {
        let began = self.pool.now();
        let result = self.waiting_for([Actor::Task(task)], join);
        self.ledger().has_joined(task, began, &result);
    }

    fn shared_handle(&self, task: TaskId) -> Option<Arc<Joinable<S, K>>> {
        self.handles.lock().unwrap().get(&task).cloned()
    }

    /// An odd task's handle is shared meanwhile, so that others can cancel it or wait for it too.
    fn join(&self, task: TaskId) {
        if task % 2 == 1
            && let Some(handle) = self.shared_handle(task)
        {
            self.waiting_for([Actor::Task(task)], || handle.wait_timeout(Duration::MAX));
        }
        let handle = self.handles.lock().unwrap().remove(&task);
        if let Some(handle) = handle.and_then(Arc::into_inner) {
            self.joining(task, || handle.join());
        }
    }

    pub fn join_all(&self) {
        let first = || self.handles.lock().unwrap().keys().next().copied();
        while let Some(task) = first() {
            self.join(task);
        }
    }

    fn cancel(&self, task: TaskId) {
        let Some(handle) = self.shared_handle(task) else { return };
        self.ledger().may_be_cancelled(&[task]);
        let answer = handle.cancel();
        self.ledger().is_cancelled(&[task]);
        if answer == Cancel::Removed {
            self.ledger().is_removed(task);
        }
    }

    fn open(self: &Arc<Self>, batch: &Batch, director: Option<&mut (dyn Director + '_)>) {
        let (pool, tasks) = (self.handle_for(batch.tasks[0]), &batch.tasks[..]);
        let token = |&task: &TaskId| Token::new(self, task, Offer::Lazy { first: tasks[0] });
        let closures = tasks.iter().map(token).map(|token| move || token.run());
        let run = |token: Token<S, K>| token.run();
        match batch.kind {
            BatchKind::Scope { ref meanwhile, then } => {
                self.scope(tasks, meanwhile, then, director)
            }
            BatchKind::Map { is_scoped, is_ordered, reads } => {
                let source = tasks.iter().map(token);
                let read = |results: &mut dyn Iterator<Item = _>| {
                    self.read(tasks, is_ordered, results.take(reads));
                    self.ledger().may_be_cancelled(tasks);
                };
                match (is_scoped, is_ordered) {
                    (false, true) => read(&mut pool.map(source, run)),
                    (false, false) => read(&mut pool.map_unordered(source, run)),
                    (true, true) => self.catching(tasks, || {
                        pool.scope(|scope| read(&mut scope.map(source, run)));
                    }),
                    (true, false) => self.catching(tasks, || {
                        pool.scope(|scope| read(&mut scope.map_unordered(source, run)));
                    }),
                }
            }
            BatchKind::InvokeAll => {
                self.read(tasks, true, pool.invoke_all(closures).into_iter().flatten());
            }
            BatchKind::InvokeAny => {
                self.ledger().may_be_cancelled(tasks);
                drop(pool.invoke_any(closures));
            }
            BatchKind::Completions => self.completions(tasks),
        }
    }

    fn read(
        &self,
        tasks: &[TaskId],
        is_ordered: bool,
        results: impl Iterator<Item = Result<(), JoinError>>,
    ) {
        for (&task, result) in tasks.iter().zip(results) {
            if is_ordered {
                self.ledger().resolves(task, &result);
            }
        }
    }

    fn completions(self: &Arc<Self>, tasks: &[TaskId]) {
        let (mut completions, mut pushed) = (self.pool.completions(), Vec::new());
        for &task in tasks {
            if let Some(handle) = self.submit(task, Door::Submit) {
                completions.push(handle);
                pushed.push(task);
            }
        }
        self.ledger().frame().awaits_any = true;
        self.waiting_for(pushed.iter().copied().map(Actor::Task), || {
            for (number, result) in completions {
                self.ledger().resolves(pushed[number], &result);
            }
        });
        self.ledger().frame().awaits_any = false;
    }

    fn scope(
        self: &Arc<Self>,
        tasks: &[TaskId],
        meanwhile: &[Step],
        then: ScopeEnd,
        director: Option<&mut (dyn Director + '_)>,
    ) {
        let pool = self.handle_for(tasks[0]);
        self.catching(tasks, || {
            pool.scope(|scope| {
                let handles = Vec::from_iter(tasks.iter().map(|&task| {
                    let token = Token::new(self, task, Offer::Scoped);
                    let handle = scope.spawn(move || token.run());
                    self.ledger().is_accepted(task);
                    (task, handle)
                }));
                self.perform(meanwhile, director);
                match then {
                    ScopeEnd::Leave => drop(handles),
                    ScopeEnd::JoinEach => {
                        for (task, handle) in handles {
                            self.joining(task, || handle.join());
                        }
                    }
                    ScopeEnd::Panic => {
                        self.ledger().may_be_cancelled(tasks);
                        self.ledger().body_panics(tasks);
                        resume_unwind(Box::new("as planned"));
                    }
                    ScopeEnd::Cancel => {
                        self.ledger().may_be_cancelled(tasks);
                        scope.cancel();
                        self.ledger().is_cancelled(tasks);
                    }
                }
                self.ledger().frame().awaited = tasks.iter().copied().map(Actor::Task).collect();
            });
            if matches!(then, ScopeEnd::Leave) {
                self.ledger().has_returned(tasks);
            }
        });
    }

    /// Runs a scope of `tasks`, which may resume the panic of one.
    fn catching(&self, tasks: &[TaskId], scope: impl FnOnce()) {
        let outcome = catch_unwind(AssertUnwindSafe(scope));
        let mut ledger = self.ledger();
        ledger.frame().awaited.clear();
        ledger.check_ended(tasks);
        if outcome.is_err() {
            ledger.has_unwound(tasks);
        }
    }

    fn call_item(&self, id: ItemId, call: ItemCall, is_interrupt: bool) {
        if !self.ledger().calls_item(id, call, is_interrupt) {
            return;
        }
        let (pool, isr, item) = (&self.pool, self.pool.isr(), self.items[id]);
        let answer = match (call, is_interrupt) {
            (ItemCall::Post, false) => pool.post(item),
            (ItemCall::Post, true) => isr.post(item),
            (ItemCall::After(delay), false) => pool.post_after(item, delay),
            (ItemCall::After(delay), true) => isr.post_after(item, delay),
            (ItemCall::Within(delay), false) => pool.post_within(item, delay),
            (ItemCall::Within(delay), true) => isr.post_within(item, delay),
            (ItemCall::Every(period), false) => pool.post_every(item, period),
            (ItemCall::Every(period), true) => isr.post_every(item, period),
            (ItemCall::Withdraw, _) => {
                _ = if is_interrupt { isr.withdraw(item) } else { pool.withdraw(item) };
                Ok(())
            }
        };
        self.ledger().has_called_item(id, answer.err().map(|error| error.reason()));
    }

    pub fn shutdown(&self) {
        self.ledger().shuts_down();
        self.pool.shutdown();
        self.ledger().has_shut_down();
    }

    pub fn shutdown_now(&self) -> Vec<Job<Simulated<S, K>>> {
        self.ledger().will_stop(Duration::ZERO);
        let unrun = self.pool.shutdown_now();
        self.ledger().has_stopped();
        unrun.into_iter().collect()
    }

    /// Makes the last checks, once the pool is gone, and gives the program's events.
    pub fn finish(&self) -> Vec<String> {
        self.join_all();
        let stats = self.pool.stats();
        self.ledger().close(&stats)
    }
}
