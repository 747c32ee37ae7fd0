//! Core's traits, on OS threads.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use ebbpool_core::{
    Alarm, Growing, HeapPool, Held, Instant, Job, ParkReason, Parker, Platform, Pool, Port,
    SpawnError, ThreadSpawner, WeakPool, WorkerId,
};

use crate::{
    factory::Factory,
    fork::Process,
    lock::HostLock,
    park::Token,
    polling::Polling,
    role::{self, PoolId},
    stack,
    threads::Threads,
    tick::{LAG, tick},
    wakeups::Wakeups,
};

/// The [`Port`] of a [`ThreadPool`](crate::ThreadPool).
#[derive(Debug)]
pub struct OsThreads;

impl Port for OsThreads {
    type Platform = Host;
    type Storage = Growing;
    type Shared = HeapPool<Self>;
    type Unrun = Vec<Job<Self>>;
}

/// One pool's threads and clock.
pub struct Host {
    id: PoolId,
    process: Process,
    epoch: std::time::Instant,
    /// The coarse clock, read no later than `epoch`.
    epoch_tick: u32,
    polling: Polling,
    pub(crate) threads: Arc<Threads>,
    pool: WeakPool<OsThreads>,
    /// It may hold handles to the pool, so the pool owns it, and lets go as it terminates.
    factory: Option<Weak<Factory>>,
}

impl Host {
    pub(crate) fn pool(
        name: String,
        stack_size: Option<usize>,
        factory: Option<Arc<Factory>>,
        cpus: usize,
    ) -> HeapPool<OsThreads> {
        let pool = HeapPool::new(|pool| Self {
            id: PoolId::new(),
            process: Process::current(),
            epoch_tick: tick(),
            epoch: std::time::Instant::now(),
            polling: Polling::new(cpus),
            threads: Threads::new(name, stack_size),
            pool,
            factory: factory.as_ref().map(Arc::downgrade),
        });
        pool.keep_until_terminated(factory);
        pool
    }
}

impl Platform for Host {
    type Lock = HostLock;
}

impl Parker for Host {
    type Sleeper = Token;
    type Wakeups = Wakeups;

    const LOW_WATERMARK_WAIT: Duration = Duration::from_millis(1);
    const DISARMS_TIMEOUTS: bool = false;

    fn sleeper(&self) -> Token {
        Token::new()
    }

    #[inline]
    fn thread_id(&self) -> usize {
        role::thread_id()
    }

    fn park(&self, me: &Token, until: Option<&Alarm>, reason: ParkReason) {
        let limit = || until.map(|alarm| alarm.at.since(self.now()));
        let time_left = || limit().unwrap_or(Duration::MAX);
        match reason {
            ParkReason::Idle => self.polling.for_task(|| me.is_there(), time_left()),
            ParkReason::Full => self.polling.for_room(|| me.is_there(), time_left()),
            ParkReason::Result => self.polling.for_result(|| me.is_there()),
            ParkReason::Other => {}
        }
        if me.is_there() {
            return me.take(None);
        }
        if self.current_worker().is_none() {
            self.threads.before_blocking();
        }
        me.take(limit());
    }

    #[inline]
    fn unpark(&self, token: &Token, wakeups: &mut Wakeups, _: Held<'_>) {
        if let Some(thread) = token.leave() {
            wakeups.push(thread);
        }
    }

    #[inline]
    fn flush(&self, wakeups: Wakeups) {
        wakeups.unpark();
    }

    fn now(&self) -> Instant {
        Instant::from_nanos(0).plus(self.epoch.elapsed())
    }

    #[inline]
    fn alarm(&self, at: Instant) -> u32 {
        self.epoch_tick.wrapping_add((at.as_nanos() / 1_000_000) as u32).wrapping_sub(LAG)
    }

    #[inline]
    fn has_rung(&self, alarm: u32) -> bool {
        tick().wrapping_sub(alarm).cast_signed() >= 0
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
        let max_size = Pool::<OsThreads>::handle(pool.clone()).settings().max_size;
        self.threads.spawn(worker, max_size, factory.as_deref(), move || {
            stack::measure();
            id.work_as(worker, || Pool::<OsThreads>::run_worker(&pool, worker));
        })
    }

    fn spawn_monitor(&self) -> Result<(), SpawnError> {
        let pool = self.pool.upgrade().ok_or(SpawnError)?;
        self.threads.spawn_monitor(move || pool.run_monitor())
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
