//! Core's traits, on OS threads.

use std::{
    fmt,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use ebbpool_core::{
    Growing, Hooks, Instant, Name, Overflow, Parker, Pool, Port, SpawnError, ThreadSpawner,
    WorkerId,
};

use crate::{
    factory::Factory,
    lock::HostLock,
    mutex::lock,
    park::Token,
    polling::Polling,
    role::{Callback, PoolId},
    threads::Threads,
    wakeups::Wakeups,
};

pub(crate) type Handler = dyn Fn(Overflow<'_, OsThreads>) + Send + Sync;

/// The user's closures. They may hold handles to the pool, so it lets go of them as it terminates.
#[derive(Default)]
pub(crate) struct UserCode {
    pub(crate) hooks: Option<Arc<dyn Hooks + Send>>,
    pub(crate) handler: Option<Arc<Handler>>,
    pub(crate) factory: Option<Arc<Factory>>,
}

/// The [`Port`] of a [`ThreadPool`](crate::ThreadPool).
pub struct OsThreads {
    pub(crate) id: PoolId,
    pub(crate) threads: Arc<Threads>,
    pool: Weak<Pool<Self>>,
    name: Name,
    epoch: std::time::Instant,
    user_code: Mutex<UserCode>,
    has_hooks: bool,
    has_handler: bool,
    polling: Polling,
}

impl OsThreads {
    pub(crate) fn pool(
        name: String,
        stack_size: Option<usize>,
        user_code: UserCode,
        cpus: usize,
    ) -> Arc<Pool<Self>> {
        Arc::new_cyclic(|pool| {
            let port = Self {
                id: PoolId::new(),
                threads: Threads::new(name.clone(), stack_size, |_| ()),
                pool: Weak::clone(pool),
                name: name.into(),
                epoch: std::time::Instant::now(),
                has_hooks: user_code.hooks.is_some(),
                has_handler: user_code.handler.is_some(),
                user_code: Mutex::new(user_code),
                polling: Polling::new(cpus),
            };
            Pool::new(port, HostLock::default())
        })
    }

    fn time_left(&self, deadline: Option<Instant>) -> Duration {
        deadline.map_or(Duration::MAX, |deadline| deadline.since(self.now()))
    }
}

impl Parker for OsThreads {
    type Thread = Arc<Token>;
    type Wakeups = Wakeups;

    const DOZE: Duration = Duration::from_millis(1);

    fn current(&self) -> Arc<Token> {
        Token::current()
    }

    fn park(&self, me: &Arc<Token>, deadline: Option<Instant>) {
        if self.current_worker().is_none() {
            self.threads.before_blocking();
        }
        me.take(deadline.map(|deadline| deadline.since(self.now())));
    }

    fn park_idle(&self, me: &Arc<Token>, deadline: Option<Instant>) {
        self.polling.for_task(|| me.is_there(), self.time_left(deadline));
        self.park(me, deadline);
    }

    fn park_blocked(&self, me: &Arc<Token>, deadline: Option<Instant>) {
        self.polling.for_room(|| me.is_there(), self.time_left(deadline));
        self.park(me, deadline);
    }

    fn spin_until(&self, is_ready: impl Fn() -> bool) {
        self.polling.for_result(is_ready);
    }

    #[inline]
    #[allow(unsafe_code, reason = "only the signature; this port needs nothing of its caller")]
    unsafe fn unpark(&self, token: &Arc<Token>, wakeups: &mut Self::Wakeups) {
        if let Some(thread) = token.leave() {
            wakeups.push(thread);
        }
    }

    #[inline(always)]
    fn flush(&self, wakeups: Self::Wakeups) {
        wakeups.unpark();
    }

    fn now(&self) -> Instant {
        Instant::from_nanos(0).plus(self.epoch.elapsed())
    }
}

impl ThreadSpawner for OsThreads {
    fn spawn(&self, worker: WorkerId) -> Result<(), SpawnError> {
        let pool = self.pool.upgrade().ok_or(SpawnError)?;
        let factory = lock(&self.user_code).factory.clone();
        let id = self.id;
        id.call(Callback::Factory, || {
            let work = move || id.work_as(worker, || pool.run_worker(worker));
            self.threads.spawn(worker, factory.as_deref(), work)
        })
    }

    #[inline]
    fn is_spawning(&self) -> bool {
        self.id.is_inside(Callback::Factory)
    }

    #[inline]
    fn current_worker(&self) -> Option<WorkerId> {
        self.id.current_worker()
    }
}

impl Port for OsThreads {
    type Lock = HostLock;
    type Storage = Growing;
    type Shared = Arc<Pool<Self>>;
    type Hooks = Arc<dyn Hooks>;

    fn name(&self) -> Name {
        self.name.clone()
    }

    fn hooks(&self) -> Option<Arc<dyn Hooks>> {
        Some(self.has_hooks.then(|| lock(&self.user_code).hooks.clone())??)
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

impl fmt::Debug for OsThreads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OsThreads").field("name", &self.name).finish_non_exhaustive()
    }
}
