//! Builds a program's pool, takes the steps that need its owner, and ends it.

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    task::{Context, Wake, Waker},
    time::Duration,
};

use ebbpool::{
    Hooks, Lane, Outcome, RunError,
    testing::{Growing, OnDemand, Resident, Simulated, Spawner, Storage, TestPool, capacities},
};

use crate::{
    generate::{SLOTS, WORKERS},
    ledger::{Offer, Shared},
    perform::{Handle, Token, World},
    program::*,
};

type Chip = capacities!(
    workers: WORKERS, queue: SLOTS, closure_bytes: 64, stack_bytes: 0,
    results: 12, timers: 3, priorities: true, timing: true
);

/// Runs a program, panics if it breaks a rule, and gives its events.
pub fn run(seed: u64, program: Program, is_verbose: bool) -> Vec<String> {
    let program = Arc::new(program);
    let ledger = Shared::new(Arc::clone(&program), is_verbose);
    match program.backend {
        Backend::Host => {
            let pool = build::<Growing, OnDemand>(seed, &program, Duration::ZERO, &ledger);
            Stage::new(pool, program, ledger).play()
        }
        Backend::Chip { tick } => {
            let pool = build::<Chip, Resident>(seed, &program, tick, &ledger);
            Stage::new(pool, program, ledger).play()
        }
    }
}

fn build<S: Storage, K: Spawner>(
    seed: u64,
    program: &Program,
    tick: Duration,
    ledger: &Shared,
) -> TestPool<S, K> {
    let builder = TestPool::builder()
        // A scope that hangs aborts the process, and then only the pool's name tells the seed.
        .name(format!("seed {seed}"))
        .seed(seed)
        .tick(tick)
        .turn_limit(50_000)
        .hooks(Census(ledger.clone()))
        .rejection_handler(|overflow| drop(overflow.take()));
    builder.build(program.config).unwrap()
}

struct Census(Shared);

impl Hooks for Census {
    fn on_worker_start(&self) {
        self.0.lock().workers += 1;
    }

    fn on_worker_stop(&self) {
        self.0.lock().workers -= 1;
    }

    fn after_task(&self, _: Outcome<'_>) {
        self.0.lock().completed += 1;
    }

    fn on_terminated(&self) {
        self.0.lock().terminations += 1;
    }
}

/// What only one of the backends can do. The other's programs never ask for it.
pub trait Abilities<S: Storage, K: Spawner> {
    fn lanes(&self, _: &[LanePlan]) -> Box<dyn Lanes<S, K>>;

    fn fail_a_spawn(&self) {}
}

/// A program's lanes.
pub trait Lanes<S: Storage, K: Spawner>: Send + Sync {
    fn handle(&self, route: Route) -> Handle<S, K>;

    fn steered(&self, lane: LaneId) -> Option<&Lane<Simulated>>;
}

impl Abilities<Chip, Resident> for TestPool<Chip, Resident> {
    fn lanes(&self, _: &[LanePlan]) -> Box<dyn Lanes<Chip, Resident>> {
        Box::new(self.handle())
    }
}

impl Lanes<Chip, Resident> for Handle<Chip, Resident> {
    fn handle(&self, route: Route) -> Self {
        self.with_priority(route.priority)
    }

    fn steered(&self, _: LaneId) -> Option<&Lane<Simulated>> {
        None
    }
}

struct HostLanes {
    pool: Handle<Growing, OnDemand>,
    lanes: Vec<HostLane>,
}

enum HostLane {
    Steered(Lane<Simulated>),
    /// The set that it is a key of. Its handle is made anew each time, so that idle keys come and go.
    Key(ebbpool::Keyed<LaneId, Simulated>),
}

impl Abilities<Growing, OnDemand> for TestPool {
    fn lanes(&self, plans: &[LanePlan]) -> Box<dyn Lanes<Growing, OnDemand>> {
        let (mut host, mut sets) =
            (HostLanes { pool: self.handle(), lanes: Vec::new() }, BTreeMap::new());
        for plan in plans {
            let parent = host.handle(Route { lane: plan.parent, ..Route::default() });
            host.lanes.push(if plan.is_key {
                let new_set = || parent.keyed().with_limit(plan.limit);
                HostLane::Key(sets.entry(plan.parent).or_insert_with(new_set).clone())
            } else {
                HostLane::Steered(Lane::new(&parent, plan.limit))
            });
        }
        Box::new(host)
    }

    fn fail_a_spawn(&self) {
        self.fail_next_spawn();
    }
}

impl Lanes<Growing, OnDemand> for HostLanes {
    fn handle(&self, route: Route) -> Handle<Growing, OnDemand> {
        let mut handle = match route.lane.map(|lane| (lane, &self.lanes[lane])) {
            None => self.pool.clone(),
            Some((_, HostLane::Steered(lane))) => lane.handle().clone(),
            Some((key, HostLane::Key(keys))) => keys.lane(key),
        };
        if let Some(span) = route.deadline {
            handle = handle.with_deadline(span);
        }
        if route.priority == 0 { handle } else { handle.with_priority(route.priority) }
    }

    fn steered(&self, lane: LaneId) -> Option<&Lane<Simulated>> {
        match &self.lanes[lane] {
            HostLane::Steered(lane) => Some(lane),
            HostLane::Key(_) => None,
        }
    }
}

/// The steps of the test's thread that a task could not take.
pub trait Director {
    /// Moves the clock on, and checks the pool at rest.
    fn pass(&mut self, span: Duration);

    fn control(&mut self, control: &Control);
}

/// A future that is polled only when it has been woken, so that a lost wake-up shows.
struct Awaited {
    future: Pin<Box<dyn Future<Output = ()>>>,
    is_woken: Arc<Flag>,
}

struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

impl Awaited {
    fn is_ready(&mut self) -> bool {
        let waker = Waker::from(Arc::clone(&self.is_woken));
        self.is_woken.0.swap(false, SeqCst)
            && self.future.as_mut().poll(&mut Context::from_waker(&waker)).is_ready()
    }
}

struct Stage<S: Storage, K: Spawner> {
    futures: BTreeMap<TaskId, Awaited>,
    world: Arc<World<S, K>>,
    pool: TestPool<S, K>,
}

impl<S: Storage, K: Spawner> Stage<S, K>
where
    TestPool<S, K>: Abilities<S, K>,
{
    fn new(pool: TestPool<S, K>, program: Arc<Program>, ledger: Shared) -> Self {
        let world = World::new(pool.handle(), pool.lanes(&program.lanes), program, ledger);
        let settings = pool.settings();
        world.ledger().reconfigures(settings);
        Self { futures: BTreeMap::new(), world, pool }
    }

    fn play(mut self) -> Vec<String> {
        let world = Arc::clone(&self.world);
        world.perform(&world.program.steps, Some(&mut self));
        self.end(world.program.ending);
        world.finish()
    }

    fn end(mut self, ending: Ending) {
        if let Some(lane) = ending.paused {
            self.set_limit(lane, 0);
        }
        let (world, pool) = (&self.world, self.pool);
        match ending.way {
            Way::Drop => world.ledger().shuts_down(),
            Way::Shutdown => world.shutdown(),
            Way::Timeout(limit) => {
                world.ledger().will_stop(limit);
                let report = pool.shutdown_timeout(limit);
                world.ledger().has_timed_out(report.terminated);
                let _unrun = Vec::from_iter(report.unrun);
                world.join_all();
            }
            Way::Now { runs_jobs } => {
                let unrun = world.shutdown_now();
                world.join_all();
                assert!(pool.await_termination(Duration::MAX));
                if runs_jobs {
                    world.ledger().is_over = true;
                    for job in unrun {
                        // The panic of a task that has no handle reaches whoever runs it.
                        drop(catch_unwind(AssertUnwindSafe(|| job.run())));
                    }
                }
            }
        }
        if !matches!(ending.way, Way::Drop) {
            assert!(pool.await_termination(Duration::MAX));
        }
        drop(pool);
        self.futures.retain(|_, future| !future.is_ready());
        assert!(self.futures.is_empty(), "never woken: {:?}", self.futures.keys());
    }

    fn set_limit(&self, lane: LaneId, limit: usize) {
        self.world.ledger().sets_limit(lane, limit);
        self.world.lane(lane).set_limit(limit);
    }

    fn spawn(&mut self, task: TaskId, future: impl Future<Output = ()> + 'static) {
        let is_woken = Arc::new(Flag(AtomicBool::new(true)));
        let mut awaited = Awaited { future: Box::pin(future), is_woken };
        if !awaited.is_ready() {
            self.world.ledger().is_accepted(task);
            self.futures.insert(task, awaited);
        }
    }

    fn run(&mut self, task: TaskId) {
        let (world, token) = (Arc::clone(&self.world), Token::new(&self.world, task, Offer::Run));
        let run = world.handle_for(task).run(move || token.run());
        self.spawn(task, async move {
            match run.await {
                Ok(()) => world.ledger().resolves(task, &Ok(())),
                Err(RunError::Failed(error)) => world.ledger().resolves(task, &Err(error)),
                Err(RunError::Rejected(error)) => world.ledger().is_refused(task, error.reason()),
                #[allow(unreachable_patterns, reason = "the error may gain variants")]
                Err(error) => panic!("{error}"),
            }
        });
    }

    fn submit_async(&mut self, task: TaskId) {
        let (world, token) =
            (Arc::clone(&self.world), Token::new(&self.world, task, Offer::SubmitAsync));
        let submission = world.handle_for(task).submit_async(move || token.run());
        self.spawn(task, async move {
            match submission.await {
                Ok(handle) => {
                    let result = handle.cancel_on_drop().await;
                    world.ledger().resolves(task, &result);
                }
                Err(refused) => world.ledger().is_refused(task, refused.reason()),
            }
        });
    }

    /// Waits, and checks that the tasks which `lane` had at the call have then ended.
    fn wait_idle(&mut self, lane: Option<LaneId>) {
        let awaited = self.world.ledger().in_hand(lane);
        match lane {
            Some(lane) => self.world.lane(lane).wait_idle(),
            None => self.pool.wait_idle(),
        }
        self.pass(Duration::ZERO);
        self.world.ledger().check_ended(&awaited);
    }
}

impl<S: Storage, K: Spawner> Director for Stage<S, K>
where
    TestPool<S, K>: Abilities<S, K>,
{
    fn pass(&mut self, span: Duration) {
        self.pool.advance(span);
        // This comes before any call of the pool, which might do what a worker has left undone.
        self.world.ledger().check_nothing_is_late();
        if self.world.ledger().may_lack_threads {
            // Any call may start the thread that is missing, which then has to come to rest too.
            self.pool.stats();
            self.pool.settle();
        }
        self.futures.retain(|_, future| !future.is_ready());
        self.pool.settle();
        let stats = self.pool.stats();
        self.world.ledger().check_stats(&stats);
        self.world.ledger().check_pending(self.futures.keys().copied());
        for lane in 0..self.world.program.lanes.len() {
            if let Some(running) = self.world.lanes.steered(lane).map(Lane::running) {
                self.world.ledger().check_running(lane, running);
            }
        }
        self.world.ledger().assert_no_fault();
    }

    fn control(&mut self, control: &Control) {
        match *control {
            Control::Reconfigure(config) => {
                // Tasks may start under the new settings before the call has returned.
                let twin = TestPool::<Growing>::builder().rejection_handler(|_| ()).build(config);
                let settings = twin.unwrap().settings();
                self.world.ledger().reconfigures(settings);
                self.pool.reconfigure(config).unwrap();
            }
            Control::FailNextSpawn => {
                self.world.ledger().may_lack_threads = true;
                self.pool.fail_a_spawn();
            }
            Control::SetLimit(lane, limit) => self.set_limit(lane, limit),
            Control::Pause(lane, span) => {
                let limit = self.world.ledger().limit(lane);
                self.set_limit(lane, 0);
                self.pass(span);
                self.set_limit(lane, limit);
            }
            Control::WaitForLane(lane) => self.wait_idle(Some(lane)),
            Control::WaitIdle => self.wait_idle(None),
            Control::Run(task) => self.run(task),
            Control::SubmitAsync(task) => self.submit_async(task),
            Control::DropFuture(task) => {
                if let Some(future) = self.futures.remove(&task) {
                    self.world.ledger().may_be_cancelled(&[task]);
                    drop(future);
                }
            }
        }
    }
}
