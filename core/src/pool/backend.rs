//! What a backend does with its pool. None of it can be reached from a [`PoolHandle`].

use core::time::Duration;

use super::{
    Admission, Engine, Overflow, Pool, PoolHandle, Sealed, job::Handler, submit::check_size,
};
use crate::{
    call::Plain,
    config::{Config, ConfigError},
    error::Rejected,
    hooks::{Hooks, HooksRef},
    machine::{Closing, Request, WhenFull},
    name::Name,
    port::{Platform, Port, ThreadSpawner, WorkerId},
    raw::{
        lock::{Guarded, LateRef},
        memory::StaticMemory,
    },
    storage::Storage,
    sync::{broken, const_unless_loom},
    time::Instant,
    usage,
};

impl<P: Port> Pool<P> {
    const_unless_loom! {
        /// A pool that refuses every task until it is [started](Self::start). If `platform` and
        /// `lock` are zero bytes, so is the pool.
        pub fn new(platform: P::Platform, lock: <P::Platform as Platform>::Lock) -> Self {
            Self { engine: Engine::new(platform, lock), admit_by_policy: LateRef::new(),
                handler: Guarded::new(), memory: StaticMemory::NEW }
        }
    }

    /// The backend's own part.
    #[inline]
    pub const fn platform(&self) -> &P::Platform {
        self.engine.platform()
    }

    /// Opens the pool. It has `workers` workers if `config` names no size.
    ///
    /// # Errors
    ///
    /// Fails if the settings cannot work, or the pool was started before.
    #[inline]
    pub fn start(
        pool: &P::Shared,
        name: Name,
        config: &Config,
        workers: usize,
    ) -> Result<(), ConfigError> {
        Self::set_up(pool);
        if P::Storage::LIMITS.priorities {
            usage::PRIORITIES.enable();
        }
        if P::Storage::LIMITS.timing {
            usage::TIMING.enable();
        }
        pool.enable_policy(config.policy);
        pool.engine.start(name, config, const { &P::Storage::LIMITS }, workers)
    }

    /// The body of a worker's thread. It returns when the worker has retired, which for a
    /// [resident](crate::ThreadSpawner::RESIDENT) thread is never. Such a thread may come before
    /// the pool is started.
    #[inline]
    pub fn run_worker(pool: &P::Shared, worker: WorkerId) {
        if P::Platform::RESIDENT {
            Self::set_up(pool);
        }
        pool.engine.run_worker(worker);
    }

    /// Frees a retired worker's place, once its thread is as good as gone.
    pub fn vacate(&self, worker: WorkerId) {
        self.engine.lock(|machine, _| machine.vacate(worker));
    }

    /// Names a pool that is not started yet, for its refusals.
    pub fn set_name(&self, name: Name) {
        self.engine.hold(|machine, _| machine.user.name.replace(name));
    }

    /// Sets the code to run round tasks and workers. A worker keeps the hooks that it started with.
    pub fn set_hooks(&self, hooks: &'static dyn Hooks) {
        self.engine.set_hooks(HooksRef::Static(hooks));
    }

    /// Sets the handler that [`Policy::Custom`](crate::Policy::Custom) offers a task to.
    pub fn set_handler(pool: &P::Shared, handler: fn(Overflow<'_, P>)) {
        Self::install_handler(pool, Handler::function(handler));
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
        const { check_size::<P::Storage, Plain, F>() };
        handle.execute_by::<Plain, F>(task, |submission| {
            let mut request = Request::new(WhenFull::Wait);
            request.gives_up = handle.engine().deadline(limit);
            handle.prepare(submission);
            handle.engine().admit(submission, request).unwrap_or_else(|| broken())
        })
    }

    /// For the pool's owner, as it goes: shuts down. If it `is_unwinding`, the tasks are interrupted
    /// and no timer is waited for.
    pub fn disown(&self, is_unwinding: bool) {
        if !self.platform().is_forked() {
            self.engine.lock(|machine, _| machine.disown());
            self.engine.close(if is_unwinding { Closing::Unwinding } else { Closing::Shutdown });
        }
    }

    /// For the owner, after that: waits for termination, and says whether to wait for the threads too.
    /// It waits for nothing that waits for the caller, nor after a `shutdown_timeout`.
    pub fn await_end(&self) -> bool {
        self.engine.await_termination(Instant::NEVER, true)
    }

    /// Gives the pool its id and its memory, unless it has them.
    #[inline(never)]
    pub(super) fn set_up(pool: &P::Shared) {
        let fixed = pool.as_static().filter(|_| !P::Storage::LIMITS.grows());
        match fixed {
            Some(pool) => pool.engine.use_arrays(&pool.memory.arrays()),
            #[cfg(feature = "alloc")]
            None => pool.engine.lock(|machine, _| {
                pool.engine.monitor.identify_by_number();
                machine.use_heap(&P::Storage::LIMITS);
            }),
            #[cfg(not(feature = "alloc"))]
            None => {}
        }
    }

    fn install_handler(pool: &P::Shared, handler: Handler<P>) {
        Self::set_up(pool);
        pool.engine.lock(|machine, guard| {
            machine.user.has_handler = true;
            pool.handler.with(guard, |slot| slot.replace(handler))
        });
    }
}

/// The user's code may hold handles to the pool, so the pool lets go of it as it terminates.
#[cfg(feature = "alloc")]
impl<P: Port> Pool<P> {
    /// As [`set_hooks`](Self::set_hooks), for hooks on the heap.
    pub fn share_hooks(&self, hooks: alloc::sync::Arc<dyn Hooks + Send>) {
        self.engine.set_hooks(HooksRef::Heap(hooks));
    }

    /// As [`set_handler`](Self::set_handler), for a handler on the heap.
    pub fn share_handler(pool: &P::Shared, handler: alloc::sync::Arc<super::job::HandlerFn<P>>) {
        Self::install_handler(pool, Handler::closure(alloc::sync::Arc::downgrade(&handler)));
        pool.keep_until_terminated(handler);
    }

    /// Keeps `value`, and drops it just after the terminated hook.
    pub fn keep_until_terminated(&self, value: impl Send + 'static) {
        self.engine.lock(|machine, _| machine.user.kept.push(alloc::boxed::Box::new(value)));
    }
}

/// The shared scenarios steer their tasks through the platform, on any backend.
#[cfg(feature = "port-tests")]
#[doc(hidden)]
impl<P: Port> Pool<P> {
    pub fn platform_of(handle: &PoolHandle<P>) -> &P::Platform {
        handle.engine().platform()
    }

    /// Runs `section` under the pool's lock, with a way to wake threads that are inside the pool.
    pub fn waking<R>(
        handle: &PoolHandle<P>,
        section: impl FnOnce(&mut dyn FnMut(&<P::Platform as crate::Parker>::Thread)) -> R,
    ) -> R {
        handle.engine().hold(|_, guard| section(&mut |thread| guard.wake(thread)))
    }
}
