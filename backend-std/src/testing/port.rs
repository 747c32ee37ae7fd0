//! Core's traits, on the scheduler.

use std::{
    fmt,
    io::{self, Write},
    marker::PhantomData,
    sync::{Arc, Mutex},
    time::Duration,
};

use ebbpool_core::{
    Alarm, Growing, HeapPool, Held, Hooks, Instant, InterruptParker, Name, Outcome, ParkReason,
    Parker, Platform, Pool, Port, SpawnError, Storage, ThreadSpawner, WeakPool, WorkerId,
};

use super::{
    failure::Failure,
    interrupt,
    scheduler::{GroupId, Scheduler, ThreadId, lock},
};
use crate::{
    lock::HostLock,
    port::Host,
    role::{self, PoolId},
    stack,
};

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
    type Shared = HeapPool<Self>;
    type Unrun = S::Unrun<Self>;
}

/// What the platform needs of its pool, whatever the storage.
trait AnyPool: Send + Sync {
    /// What a worker's thread does, or with no worker the monitor's.
    fn body(&self, worker: Option<WorkerId>) -> Option<Box<dyn FnOnce() + Send>>;

    fn describe(&self) -> Option<String>;
}

impl<S: Storage, K: Spawner> AnyPool for WeakPool<Simulated<S, K>> {
    fn body(&self, worker: Option<WorkerId>) -> Option<Box<dyn FnOnce() + Send>> {
        let pool = self.upgrade()?;
        Some(Box::new(move || match worker {
            Some(worker) => Pool::<Simulated<S, K>>::run_worker(&pool, worker),
            None => pool.run_monitor(),
        }))
    }

    fn describe(&self) -> Option<String> {
        Some(Pool::<Simulated<S, K>>::handle(self.upgrade()?).stats().to_string())
    }
}

/// One test pool's view of the scheduler.
pub struct Simulator<K: Spawner> {
    pub(super) scheduler: Arc<Scheduler>,
    pub(super) group: GroupId,
    pub(super) id: PoolId,
    pub(super) spawns_to_fail: Mutex<usize>,
    pub(super) name: Name,
    pool: Box<dyn AnyPool>,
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
    ) -> HeapPool<Simulated<S, K>> {
        struct NoHooks;
        impl Hooks for NoHooks {}
        let user = hooks.unwrap_or_else(|| Box::new(NoHooks));
        let hooks = TakingTurns { scheduler: Arc::clone(&scheduler), group, user };
        let pool = HeapPool::new(|pool: WeakPool<Simulated<S, K>>| Self {
            scheduler,
            group,
            id: PoolId::new(),
            spawns_to_fail: Mutex::new(0),
            name,
            pool: Box::new(pool),
            tick,
            spawner: PhantomData,
        });
        pool.set_name(pool.platform().name.clone());
        pool.share_hooks(hooks);
        pool
    }

    pub(super) fn describe(&self, failure: &Failure) -> String {
        let summary = format!("test pool {:?} {}", self.name, self.scheduler.describe(failure));
        match (!failure.may_hold_a_lock()).then(|| self.pool.describe()).flatten() {
            Some(stats) => format!("{summary}\n{stats}"),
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
    type Sleeper = ThreadId;
    type Wakeups = ();

    const LOW_WATERMARK_WAIT: Duration =
        if K::RESIDENT { Duration::ZERO } else { Host::LOW_WATERMARK_WAIT };

    const DISARMS_TIMEOUTS: bool = K::RESIDENT;

    fn sleeper(&self) -> ThreadId {
        self.scheduler.begin_wait()
    }

    fn thread_id(&self) -> usize {
        role::thread_id()
    }

    fn park(&self, me: &ThreadId, until: Option<&Alarm>, _: ParkReason) {
        let on_a_tick = |at: Instant| at.as_nanos().checked_next_multiple_of(self.tick_nanos());
        let deadline = until.and_then(|alarm| on_a_tick(alarm.at)).map(Instant::from_nanos);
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
        self.scheduler.offer_turn();
    }

    fn now(&self) -> Instant {
        let nanos = self.scheduler.now().as_nanos();
        Instant::from_nanos(nanos - nanos % self.tick_nanos())
    }

    fn resolution(&self) -> Duration {
        self.tick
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
        let (body, id) = (self.pool.body(Some(worker)).ok_or(SpawnError)?, self.id);
        self.scheduler.spawn(self.group, &self.name, move || id.work_as(worker, body))
    }

    fn spawn_monitor(&self) -> Result<(), SpawnError> {
        self.scheduler.spawn(self.group, &self.name, self.pool.body(None).ok_or(SpawnError)?)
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
