//! Core's traits, on the scheduler.

use std::{
    fmt,
    io::{self, Write},
    marker::PhantomData,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use ebbpool_core::{
    Growing, Hooks, Instant, InterruptParker, Name, Outcome, Overflow, Parker, Pool, PoolHandle,
    Port, SpawnError, Storage, ThreadSpawner, WorkerId,
};

use super::{
    failure::Failure,
    interrupt,
    scheduler::{GroupId, Scheduler, ThreadId, lock},
};
use crate::{
    lock::HostLock,
    port::OsThreads,
    role::{Callback, PoolId},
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

type Handler<S, K> = dyn Fn(Overflow<'_, Simulated<S, K>>) + Send + Sync;

/// The user's code. It may hold handles to the pool, so the pool lets go of it as it terminates.
pub(super) struct UserCode<S: Storage, K: Spawner> {
    pub(super) hooks: Arc<dyn Hooks + Send>,
    pub(super) handler: Option<Arc<Handler<S, K>>>,
}

impl<S: Storage, K: Spawner> Default for UserCode<S, K> {
    fn default() -> Self {
        struct NoHooks;
        impl Hooks for NoHooks {}
        Self { hooks: Arc::new(NoHooks), handler: None }
    }
}

/// The [`Port`] of a [`TestPool`](super::TestPool).
pub struct Simulated<S: Storage = Growing, K: Spawner = OnDemand> {
    pub(super) scheduler: Arc<Scheduler>,
    pub(super) group: GroupId,
    pub(super) id: PoolId,
    pub(super) spawns_to_fail: AtomicUsize,
    pool: Weak<Pool<Self>>,
    name: Name,
    tick: Duration,
    has_handler: bool,
    user_code: Mutex<UserCode<S, K>>,
    spawner: PhantomData<K>,
}

impl<S: Storage, K: Spawner> Simulated<S, K> {
    pub(super) fn pool(
        scheduler: Arc<Scheduler>,
        group: GroupId,
        name: Name,
        tick: Duration,
        user_code: UserCode<S, K>,
    ) -> Arc<Pool<Self>> {
        Arc::new_cyclic(|pool| {
            let port = Self {
                scheduler,
                group,
                id: PoolId::new(),
                spawns_to_fail: AtomicUsize::new(0),
                pool: Weak::clone(pool),
                name,
                tick,
                has_handler: user_code.handler.is_some(),
                user_code: Mutex::new(user_code),
                spawner: PhantomData,
            };
            Pool::new(port, HostLock::default())
        })
    }

    pub(super) fn describe(&self, failure: &Failure) -> String {
        let summary = format!("test pool {:?} {}", self.name, self.scheduler.describe(failure));
        match self.pool.upgrade().filter(|_| !failure.may_hold_a_lock()) {
            Some(pool) => format!("{summary}\n{}", PoolHandle::<Self>::new(pool).stats()),
            None => summary,
        }
    }

    fn tick_nanos(&self) -> u64 {
        Instant::from_nanos(0).plus(self.tick).as_nanos().max(1)
    }
}

impl<S: Storage, K: Spawner> Parker for Simulated<S, K> {
    type Thread = ThreadId;
    type Wakeups = ();

    const DOZE: Duration = if K::RESIDENT { Duration::ZERO } else { OsThreads::DOZE };

    fn current(&self) -> ThreadId {
        self.scheduler.begin_wait()
    }

    fn park(&self, me: &ThreadId, deadline: Option<Instant>) {
        let on_a_tick = |at: Instant| at.as_nanos().checked_next_multiple_of(self.tick_nanos());
        let deadline = deadline.and_then(on_a_tick).map(Instant::from_nanos);
        if let Err(failure) = self.scheduler.park(*me, deadline) {
            let description = self.describe(&failure);
            // A wait that may not unwind aborts, and then a test harness loses what it has captured.
            drop(writeln!(io::stderr(), "{description}"));
            panic!("{description}");
        }
    }

    #[allow(unsafe_code, reason = "only the signature; this port needs nothing of its caller")]
    unsafe fn unpark(&self, thread: &ThreadId, (): &mut ()) {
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
}

impl<S: Storage, K: Spawner> InterruptParker for Simulated<S, K> {
    fn flush_from_interrupt(&self, (): ()) {}
}

impl<S: Storage, K: Spawner> ThreadSpawner for Simulated<S, K> {
    const RESIDENT: bool = K::RESIDENT;

    fn spawn(&self, worker: WorkerId) -> Result<(), SpawnError> {
        if self.spawns_to_fail.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok() {
            return Err(SpawnError);
        }
        let (pool, id) = (self.pool.upgrade().ok_or(SpawnError)?, self.id);
        self.scheduler
            .spawn(self.group, &self.name, move || id.work_as(worker, || pool.run_worker(worker)))
    }

    fn current_worker(&self) -> Option<WorkerId> {
        self.id.current_worker()
    }
}

impl<S: Storage, K: Spawner> Port for Simulated<S, K> {
    type Lock = HostLock;
    type Storage = S;
    type Shared = Arc<Pool<Self>>;
    type Hooks = Box<dyn Hooks>;

    fn name(&self) -> Name {
        self.name.clone()
    }

    fn hooks(&self) -> Option<Box<dyn Hooks>> {
        let user = Arc::clone(&lock(&self.user_code).hooks);
        Some(Box::new(TakingTurns {
            scheduler: Arc::clone(&self.scheduler),
            group: self.group,
            user,
        }))
    }

    fn drop_user_code(&self) {
        let user_code = std::mem::take(&mut *lock(&self.user_code));
        drop(user_code);
    }

    fn hold_up_termination(&self, user_code: impl FnOnce()) {
        self.id.call(Callback::Ending, user_code);
    }

    fn is_holding_up_termination(&self) -> bool {
        self.id.is_inside(Callback::Ending)
    }

    fn has_handler(&self) -> bool {
        self.has_handler
    }

    fn call_handler(&self, overflow: Overflow<'_, Self>) {
        let handler = lock(&self.user_code).handler.clone();
        if let Some(handler) = handler {
            handler(overflow);
        }
    }
}

impl<S: Storage, K: Spawner> fmt::Debug for Simulated<S, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulated").field("name", &self.name).finish_non_exhaustive()
    }
}

/// A worker's hooks: the user's, and a turn for the other threads before each task.
struct TakingTurns {
    scheduler: Arc<Scheduler>,
    group: GroupId,
    user: Arc<dyn Hooks + Send>,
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
