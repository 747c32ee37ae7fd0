//! What a backend does with its pool. None of it can be reached from a [`PoolHandle`].

use core::time::Duration;

use super::{
    Overflow, Pool, PoolHandle, Port, Storage,
    handle::{Handle, StaticHandle},
    job::Handler,
    storage::Arrays,
};
use crate::{
    executor::{Closing, Executor, WhenFull},
    port::{Platform, ThreadSpawner, WorkerId},
    raw::lock::LockCell,
    shim::{const_unless_loom, heap::Ref},
    types::{
        call::Plain,
        config::{Config, ConfigError, DefaultSizes},
        error::Rejected,
        hooks::Hooks,
        name::Name,
        outcomes::Admission,
        time::{Instant, nanos},
    },
};

impl<P: Port> Pool<P> {
    const_unless_loom! {
        /// A pool that refuses every task until it is [started](Self::start). If `platform` and
        /// `lock` are zero bytes, so is the pool.
        pub fn new(platform: P::Platform, lock: <P::Platform as Platform>::Lock) -> Self {
            Self { executor: Executor::unstarted(platform, lock), handler: LockCell::new(None), memory: Arrays::NEW }
        }
    }

    /// The backend's own part.
    #[inline]
    pub const fn platform(&self) -> &P::Platform {
        &self.executor.platform
    }

    /// The handle that the backend gives to its users.
    #[inline]
    pub fn handle(pool: P::Shared) -> PoolHandle<P> {
        PoolHandle(Handle::new(pool))
    }

    /// Opens the pool. It has `workers` workers if `config` names no size.
    ///
    /// # Errors
    ///
    /// Fails if the settings cannot work, or the pool was started before.
    #[inline(always)]
    pub fn start(
        pool: &P::Shared,
        name: Name,
        config: &Config,
        workers: usize,
    ) -> Result<(), ConfigError> {
        Self::start_with(pool, name, config, DefaultSizes { core: workers, adaptive_max: None })
    }

    #[inline(always)]
    pub(crate) fn start_with(
        pool: &P::Shared,
        name: Name,
        config: &Config,
        sizes: DefaultSizes,
    ) -> Result<(), ConfigError> {
        Self::attach_arrays(pool);
        pool.executor.lock().start(name, config, const { &P::Storage::LIMITS }, sizes)
    }

    /// The body of a worker's thread. It returns when the worker has retired, which for a
    /// [resident](crate::ThreadSpawner::RESIDENT) thread is never. Such a thread may come before
    /// the pool is started.
    #[inline]
    pub fn run_worker(pool: &P::Shared, worker: WorkerId) {
        pool.executor.run_worker(worker);
    }

    /// Names a pool that is not started yet, for its refusals.
    pub fn set_name(&self, name: Name) {
        self.executor.lock().name = Some(name);
    }

    /// Sets the code to run round tasks and workers. A worker keeps the hooks that it started with.
    pub fn set_hooks(&self, hooks: &'static dyn Hooks) {
        let old = self.executor.lock().hooks.replace(Ref::Static(hooks));
        drop(old);
    }

    /// Sets the handler that [`Policy::Custom`](crate::Policy::Custom) offers a task to.
    pub fn set_handler(&self, handler: fn(Overflow<'_, P>)) {
        self.install_handler(Handler::function(handler));
    }

    pub(crate) fn install_handler(&self, handler: Handler<P>) {
        let mut pool = self.executor.lock();
        pool.has_handler = true;
        self.handler.with(pool.exclusive(), |slot| *slot = Some(handler));
    }

    /// As [`execute`](PoolHandle::execute) under [`Policy::BlockFor`](crate::Policy::BlockFor),
    /// whatever the pool's own policy.
    ///
    /// # Errors
    ///
    /// As for `execute`.
    pub fn execute_within<F: FnOnce() + Send + 'static>(
        handle: &PoolHandle<P>,
        limit: Duration,
        task: F,
    ) -> Result<Admission, Rejected<F>> {
        handle.execute_any::<Plain, F>(
            task,
            WhenFull::wait_until(handle.executor().after(nanos(limit))),
        )
    }

    /// For the pool's owner, as it goes: shuts down. If it `is_unwinding`, the tasks are interrupted
    /// and no timer is waited for.
    pub fn disown(&self, is_unwinding: bool) {
        if !self.platform().is_forked() {
            let mut pool = self.executor.lock();
            pool.ending.is_orphaned |= pool.ctl().is_running();
            pool.shutdown(if is_unwinding { Closing::Unwinding } else { Closing::Shutdown });
        }
    }

    /// For the owner, after that: waits for termination, and says whether to wait for the threads too.
    /// It waits for nothing that waits for the caller, nor after a `shutdown_timeout`.
    pub fn await_end(&self) -> bool {
        !self.platform().is_forked() && self.executor.lock().await_termination(Instant::NEVER, true)
    }
}

impl<P: Port<Shared = &'static Self>> Pool<P> {
    /// As [`handle`](Self::handle), in a constant.
    #[inline]
    pub const fn static_handle(&'static self) -> PoolHandle<P> {
        PoolHandle(StaticHandle::of(self))
    }
}

/// The shared scenarios steer their tasks through the pool's own lock and lists, on any backend.
#[cfg(feature = "port-tests")]
#[doc(hidden)]
impl<P: Port> Pool<P> {
    pub fn platform_of(handle: &PoolHandle<P>) -> &P::Platform {
        &handle.executor().platform
    }

    /// Sleeps until `is_over`. It is asked under the lock, again after each interrupt and `wake_sleepers`.
    pub fn sleep_until(handle: &PoolHandle<P>, is_over: &dyn Fn() -> bool) {
        use crate::raw::waiters::{Interest, List};

        let interest = Interest { also: 1, ..Interest::about(0) };
        handle
            .executor()
            .lock()
            .wait_until(List::Sleepers, interest, Instant::NEVER, &|_| is_over());
    }

    pub fn wake_sleepers(handle: &PoolHandle<P>) {
        handle.executor().lock().notify_all(crate::raw::waiters::List::Sleepers);
    }
}
