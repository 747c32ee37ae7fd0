//! Core's traits, on the scheduler.

use std::{
    fmt,
    io::{self, Write},
    marker::PhantomData,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use ebbpool_core::{
    Growing, Held, Hooks, Instant, InterruptParker, Name, Outcome, ParkReason, Parker, Platform,
    Pool, Port, SpawnError, Storage, ThreadSpawner, WorkerId,
};

use super::{
    failure::Failure,
    interrupt,
    scheduler::{GroupId, Scheduler, ThreadId, lock},
};
use crate::{lock::HostLock, port::Host, role::PoolId, stack};

/// How a test pool gets its threads: [`OnDemand`] or [`Resident`].
pub trait Spawner: Send + Sync + 'static {
    /// See [`ThreadSpawner::RESIDENT`].
    const RESIDENT: bool;
}

/// A thread is started for each new worker, as on a host. That can fail, and an interrupt cannot do it.
#[derive(Debug)]
pub struct OnDemand;

/// Every worker slot of fixed storage has its thread from the start, as in firmware. Starting a worker
/// cannot fail, and an interrupt can do it.
#[derive(Debug)]
pub struct Resident;

impl Spawner for OnDemand {
    const RESIDENT: bool = false;
}

impl Spawner for Resident {
    const RESIDENT: bool = true;
}

/// The [`Port`] of a [`TestPool`](super::TestPool).
pub struct Simulated<S: Storage = Growing, K: Spawner = OnDemand>(PhantomData<(S, K)>);

impl<S: Storage, K: Spawner> Port for Simulated<S, K> {
    type Platform = Simulator<K>;
    type Storage = S;
    type Shared = Arc<Pool<Self>>;
    type Unrun = S::Unrun<Self>;
}

/// What the platform needs of its pool, whatever the storage.
trait AnyPool: Send + Sync {
    fn work(self: Arc<Self>, worker: WorkerId);

    fn describe(self: Arc<Self>) -> String;
}

impl<S: Storage, K: Spawner> AnyPool for Pool<Simulated<S, K>> {
    fn work(self: Arc<Self>, worker: WorkerId) {
        Self::run_worker(&self, worker);
        self.vacate(worker);
    }

    fn describe(self: Arc<Self>) -> String {
        Self::handle(self).stats().to_string()
    }
}

/// One test pool's view of the scheduler.
pub struct Simulator<K: Spawner> {
    pub(super) scheduler: Arc<Scheduler>,
    pub(super) group: GroupId,
    pub(super) id: PoolId,
    pub(super) spawns_to_fail: Mutex<usize>,
    pub(super) name: Name,
    pool: Weak<dyn AnyPool>,
    tick: Duration,
    spawner: PhantomData<K>,
}

impl<K: Spawner> Simulator<K> {
    pub(super) fn pool<S: Storage>(
        scheduler: Arc<Scheduler>,
        group: GroupId,
        name: Name,
        tick: Duration,
        hooks: Option<Box<dyn Hooks + Send>>,
    ) -> Arc<Pool<Simulated<S, K>>> {
        struct NoHooks;
        impl Hooks for NoHooks {}
        let user = hooks.unwrap_or_else(|| Box::new(NoHooks));
        let hooks = TakingTurns { scheduler: Arc::clone(&scheduler), group, user };
        let pool = Arc::new_cyclic(|pool: &Weak<Pool<Simulated<S, K>>>| {
            let simulator = Self {
                scheduler,
                group,
                id: PoolId::new(),
                spawns_to_fail: Mutex::new(0),
                name,
                pool: Weak::clone(pool) as _,
                tick,
                spawner: PhantomData,
            };
            Pool::new(simulator, HostLock::default())
        });
        pool.set_name(pool.platform().name.clone());
        pool.share_hooks(Arc::new(hooks));
        pool
    }

    pub(super) fn describe(&self, failure: &Failure) -> String {
        let summary = format!("test pool {:?} {}", self.name, self.scheduler.describe(failure));
        match self.pool.upgrade().filter(|_| !failure.may_hold_a_lock()) {
            Some(pool) => format!("{summary}\n{}", pool.describe()),
            None => summary,
        }
    }

    fn tick_nanos(&self) -> u64 {
        Instant::from_nanos(0).plus(self.tick).as_nanos().max(1)
    }
}

impl<K: Spawner> Platform for Simulator<K> {
    type Lock = HostLock;
}

impl<K: Spawner> Parker for Simulator<K> {
    type Thread = ThreadId;
    type Wakeups = ();

    const LOW_WATERMARK_WAIT: Duration =
        if K::RESIDENT { Duration::ZERO } else { Host::LOW_WATERMARK_WAIT };

    fn current(&self) -> ThreadId {
        self.scheduler.begin_wait()
    }

    fn park(&self, me: &ThreadId, deadline: Option<Instant>, _: ParkReason) {
        let on_a_tick = |at: Instant| at.as_nanos().checked_next_multiple_of(self.tick_nanos());
        let deadline = deadline.and_then(on_a_tick).map(Instant::from_nanos);
        if let Err(failure) = self.scheduler.park(*me, deadline) {
            let description = self.describe(&failure);
            // A wait that may not unwind aborts, and then a test harness loses what it has captured.
            drop(writeln!(io::stderr(), "{description}"));
            panic!("{description}");
        }
    }

    fn unpark(&self, thread: &ThreadId, (): &mut (), _: Held<'_>) {
        self.scheduler.unpark(*thread);
    }

    fn flush(&self, (): ()) {
        interrupt::note_thread_call();
        // The caller is in the middle of a call. Its test fails when its turn ends.
        drop(self.scheduler.check_caller());
    }

    fn now(&self) -> Instant {
        let nanos = self.scheduler.now().as_nanos();
        Instant::from_nanos(nanos - nanos % self.tick_nanos())
    }

    fn resolution(&self) -> Duration {
        self.tick
    }

    fn tick(&self) -> Option<u32> {
        (!self.tick.is_zero()).then(|| (self.scheduler.now().as_nanos() / self.tick_nanos()) as u32)
    }
}

impl<K: Spawner> InterruptParker for Simulator<K> {
    fn flush_from_interrupt(&self, (): ()) {}
}

impl<K: Spawner> ThreadSpawner for Simulator<K> {
    const RESIDENT: bool = K::RESIDENT;
    const HAS_THREAD_LOCALS: bool = !K::RESIDENT;

    fn spawn(&self, worker: WorkerId) -> Result<(), SpawnError> {
        if let to_fail @ 1.. = &mut *lock(&self.spawns_to_fail) {
            *to_fail -= 1;
            return Err(SpawnError);
        }
        let (pool, id) = (self.pool.upgrade().ok_or(SpawnError)?, self.id);
        self.scheduler
            .spawn(self.group, &self.name, move || id.work_as(worker, || pool.work(worker)))
    }

    fn current_worker(&self) -> Option<WorkerId> {
        self.id.current_worker()
    }

    fn run_nested(&self, task: impl FnOnce()) {
        stack::run_nested(task);
    }
}

impl<S: Storage, K: Spawner> fmt::Debug for Simulated<S, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulated").finish_non_exhaustive()
    }
}

/// A worker's hooks: the user's, and a turn for the other threads before each task.
struct TakingTurns {
    scheduler: Arc<Scheduler>,
    group: GroupId,
    user: Box<dyn Hooks + Send>,
}

impl Hooks for TakingTurns {
    fn before_task(&self) {
        self.scheduler.before_task(self.group);
        self.user.before_task();
    }

    fn after_task(&self, outcome: Outcome<'_>) {
        self.user.after_task(outcome);
    }

    fn on_worker_start(&self) {
        self.user.on_worker_start();
    }

    fn on_worker_stop(&self) {
        self.user.on_worker_stop();
    }

    fn on_terminated(&self) {
        self.user.on_terminated();
    }
}
