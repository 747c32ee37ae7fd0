//! Core's traits, on OS threads.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use ebbpool_core::{
    Growing, Held, Instant, Job, ParkReason, Parker, Platform, Pool, Port, SpawnError,
    ThreadSpawner, WorkerId,
};

use crate::{
    factory::Factory, fork::Process, lock::HostLock, park::Token, polling::Polling, role::PoolId,
    stack, threads::Threads, tick::tick, wakeups::Wakeups,
};

/// The [`Port`] of a [`ThreadPool`](crate::ThreadPool).
#[derive(Debug)]
pub struct OsThreads;

impl Port for OsThreads {
    type Platform = Host;
    type Storage = Growing;
    type Shared = Arc<Pool<Self>>;
    type Unrun = Vec<Job<Self>>;
}

/// One pool's threads and clock.
pub struct Host {
    id: PoolId,
    process: Process,
    epoch: std::time::Instant,
    polling: Polling,
    pub(crate) threads: Arc<Threads>,
    pool: Weak<Pool<OsThreads>>,
    /// It may hold handles to the pool, so the pool owns it, and lets go as it terminates.
    factory: Option<Weak<Factory>>,
}

impl Host {
    pub(crate) fn pool(
        name: String,
        stack_size: Option<usize>,
        factory: Option<Arc<Factory>>,
        cpus: usize,
    ) -> Arc<Pool<OsThreads>> {
        let pool = Arc::new_cyclic(|pool: &Weak<Pool<OsThreads>>| {
            let host = Self {
                id: PoolId::new(),
                process: Process::current(),
                epoch: std::time::Instant::now(),
                polling: Polling::new(cpus),
                threads: Threads::new(name, stack_size),
                pool: Weak::clone(pool),
                factory: factory.as_ref().map(Arc::downgrade),
            };
            Pool::new(host, HostLock::default())
        });
        pool.keep_until_terminated(factory);
        pool
    }

    fn time_left(&self, deadline: Option<Instant>) -> Option<Duration> {
        deadline.map(|deadline| deadline.since(self.now()))
    }
}

impl Platform for Host {
    type Lock = HostLock;
}

impl Parker for Host {
    type Thread = Arc<Token>;
    type Wakeups = Wakeups;

    const LOW_WATERMARK_WAIT: Duration = Duration::from_millis(1);
    const TICK_LAG: Duration = Duration::from_millis(50);

    fn current(&self) -> Arc<Token> {
        Token::current()
    }

    fn park(&self, me: &Arc<Token>, deadline: Option<Instant>, reason: ParkReason) {
        let time_left = || self.time_left(deadline).unwrap_or(Duration::MAX);
        match reason {
            ParkReason::Idle => self.polling.for_task(|| me.is_there(), time_left()),
            ParkReason::Full => self.polling.for_room(|| me.is_there(), time_left()),
            ParkReason::Other => {}
        }
        if me.is_there() {
            return me.take(None);
        }
        if self.current_worker().is_none() {
            self.threads.before_blocking();
        }
        me.take(self.time_left(deadline));
    }

    #[inline]
    fn unpark(&self, token: &Arc<Token>, wakeups: &mut Wakeups, _: Held<'_>) {
        if let Some(thread) = token.leave() {
            wakeups.push(thread);
        }
    }

    #[inline(always)]
    fn flush(&self, wakeups: Wakeups) {
        wakeups.unpark();
    }

    fn now(&self) -> Instant {
        Instant::from_nanos(0).plus(self.epoch.elapsed())
    }

    #[inline]
    fn tick(&self) -> Option<u32> {
        Some(tick())
    }

    fn poll(&self, is_ready: impl Fn() -> bool) {
        self.polling.for_result(is_ready);
    }
}

impl ThreadSpawner for Host {
    const HAS_THREAD_LOCALS: bool = true;

    fn spawn(&self, worker: WorkerId) -> Result<(), SpawnError> {
        let (pool, id) = (self.pool.upgrade().ok_or(SpawnError)?, self.id);
        let factory = self.factory.as_ref().and_then(Weak::upgrade);
        let max_size = Pool::<OsThreads>::handle(Arc::clone(&pool)).settings().max_size;
        self.threads.spawn(worker, max_size, factory.as_deref(), move || {
            stack::measure();
            id.work_as(worker, || Pool::<OsThreads>::run_worker(&pool, worker));
            // The slot is free at once, since `Threads` counts the threads that are still ending.
            pool.vacate(worker);
        })
    }

    #[inline]
    fn current_worker(&self) -> Option<WorkerId> {
        self.id.current_worker()
    }

    #[inline]
    fn run_nested(&self, task: impl FnOnce()) {
        stack::run_nested(task);
    }

    #[inline]
    fn is_forked(&self) -> bool {
        self.process.is_forked()
    }
}
