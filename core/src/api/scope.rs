//! Tasks that borrow from their caller. `borrow.rs` sees to it that they end in time.

use core::{fmt, ops::ControlFlow};

use super::{
    PoolHandle, Port, Scope, StoreOf, TaskHandle, borrow::with_scope, handle::Handle, layer::Layer,
    submit::check_task, task::Joinable,
};
use crate::{
    executor::{Executor, Extension, Help, Want},
    port::{Parker, ThreadSpawner},
    queue::Options,
    raw::{
        group::Group,
        job::Class,
        task::{Cell, TaskRef},
    },
    shim::{self, AtomicBool, Ordering, broken, heap::boxed_if_large, lineage},
    types::{
        call::{Call, Plain, WithContext},
        context::{Context, Frame, Signal},
        error::JoinError,
        outcomes::Cancel,
        time::Instant,
    },
};

/// A scope, without its lifetimes.
pub(crate) struct Open<'a, P: Port> {
    pub(crate) pool: &'a PoolHandle<P>,
    pub(crate) group: &'a Group,
    /// `None` in a forked child, which runs every task in place.
    local: Option<<StoreOf<P> as Layer>::Local>,
    owner: usize,
    /// Whether the owner is running the tasks, further down its stack.
    is_draining: AtomicBool,
}

/// # Tasks that borrow
impl<P: Port> PoolHandle<P> {
    /// Runs `body`, and waits for every task that it spawns. Shaped like `std::thread::scope`.
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::new(2);
    /// let mut numbers = [1, 2, 3, 4];
    /// pool.scope(|scope| {
    ///     for half in numbers.chunks_mut(2) {
    ///         scope.spawn(|| half.iter_mut().for_each(|n| *n *= 10));
    ///     }
    /// });
    /// assert_eq!(numbers, [10, 20, 30, 40]);
    /// ```
    ///
    /// # Panics
    ///
    /// After the wait, it resumes the panic of `body`, or else the first that nobody joined. It also
    /// panics if a task that nobody joined has expired. A panic of `body` interrupts the tasks.
    pub fn scope<'env, F, T>(&self, body: F) -> T
    where
        F: for<'scope> FnOnce(&'scope Scope<'scope, 'env, P>) -> T,
    {
        let executor = self.executor();
        let group = &Group::new(Signal::new(executor));
        let local = (!self.is_forked())
            .then(|| Layer::open_scope(executor, &self.0.options(Class::Scoped), group));
        let (owner, is_draining) = (executor.platform.thread_id(), AtomicBool::new(false));
        let open = Open { pool: self, group, local, owner, is_draining };

        let run = || with_scope(&open, body, || open.interrupt(), || open.wait());
        let outcome =
            if lineage::IS_KEPT { run() } else { executor.lock().with_scope_listed(group, run) };
        if let Some(local) = &open.local {
            Layer::close_scope(executor, local);
        }
        let failure =
            group.has_failure().then(|| group.take_failure(executor.lock().exclusive())).flatten();
        match (outcome, failure) {
            (Ok(value), None) => value,
            (Ok(value), Some(failure)) => {
                executor.contain(|| drop(value));
                report(failure)
            }
            (Err(panic), failure) => {
                executor.contain(|| drop(failure));
                shim::resume(panic)
            }
        }
    }
}

#[cold]
fn report(failure: JoinError) -> ! {
    if failure.is_expired() {
        shim::panic_with(
            "a scoped task passed its deadline before it could start: join it, or give it longer",
        )
    } else if failure.is_deadlock() {
        shim::panic_with(
            "a scope waits for the lane that its owner has filled: open it on the pool itself",
        )
    }
    shim::resume(failure.take_panic().unwrap_or_else(|| broken()))
}

impl<P: Port> Open<'_, P> {
    /// Runs one of the tasks in place, or waits until none is left.
    #[inline]
    fn wait(&self) {
        self.is_draining.store(true, Ordering::Relaxed);
        if !self.run_own(Want::Scope(self.group)) {
            self.wait_in_the_pool();
        }
    }

    #[inline]
    fn run_own(&self, want: Want<'_>) -> bool {
        self.local.as_ref().is_some_and(|local| Layer::run_own(self.pool.executor(), local, want))
    }

    #[inline(never)]
    fn wait_in_the_pool(&self) {
        let executor = self.pool.executor();
        if executor.platform.current_worker().is_none() {
            executor.platform.poll(|| self.group.is_empty());
        }
        if self.group.is_empty() {
            return;
        }
        let mut pool = executor.lock();
        if let Err(error) = pool.join_scope(self.group) {
            let later = self.group.fail(error, pool.exclusive());
            pool.call_user(|| drop(later));
            pool.cancel_scope(self.group);
        }
    }

    /// If the pool cannot run the tasks, the owner does at once: its body may go on to wait for them in some
    /// other way.
    #[cold]
    fn drain(&self) {
        let executor = self.pool.executor();
        if executor.platform.thread_id() == self.owner && !self.is_draining.load(Ordering::Relaxed)
        {
            self.is_draining.store(true, Ordering::Relaxed);
            let mut pool = executor.lock();
            while !pool.can_run_jobs()
                && matches!(pool.help(Want::Scope(self.group)), Help::LookAgain)
            {}
            self.is_draining.store(false, Ordering::Relaxed);
        }
    }

    fn interrupt(&self) {
        self.group.signal.is_interrupted.store(true, Ordering::Release);
        if !self.pool.is_forked() {
            self.pool.executor().lock().deliver_interrupt(Some(self.group.topic()));
        }
    }
}

impl<'scope, P: Port> Scope<'scope, '_, P> {
    /// Runs `task` on the pool. It cannot fail, and meets no policy.
    ///
    /// On a full pool it goes over the bound, and the scope takes turns with other submitters. Far past the
    /// bound the spawner pauses, but only while the tasks are seen to drain. Scoped tasks start in no fixed
    /// order, so they may wait for each other only by `join`.
    ///
    /// If the pool is stopped or has no worker left, the scope's owner runs the task. So does the spawner on
    /// a full pool with fixed storage.
    pub fn spawn<F, T>(&'scope self, task: F) -> ScopedHandle<'scope, T, P>
    where
        F: FnOnce() -> T + Send + 'scope,
        T: Send + 'scope,
    {
        boxed_if_large!(
            <P::Storage as super::Storage>::LIMITS.grows(),
            core::convert::identity,
            self.spawn_as::<Plain, F>(task)
        )
    }

    /// As [`spawn`](Self::spawn), and passes the task a [`Context`].
    pub fn spawn_with<F, T>(&'scope self, task: F) -> ScopedHandle<'scope, T, P>
    where
        F: FnOnce(&mut Context<'_>) -> T + Send + 'scope,
        T: Send + 'scope,
    {
        boxed_if_large!(
            <P::Storage as super::Storage>::LIMITS.grows(),
            core::convert::identity,
            self.spawn_as::<WithContext, F>(task)
        )
    }

    /// Drops the tasks that have not started, and any spawned later, and interrupts those that run.
    pub fn cancel(&self) {
        let Open { pool, group, .. } = self.open();
        group.is_cancelled.store(true, Ordering::Release);
        if pool.is_forked() {
            self.open().interrupt()
        } else {
            pool.executor().lock().cancel_scope(group)
        }
    }

    /// Whether the scope has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.open().group.is_cancelled.load(Ordering::Acquire)
    }

    #[inline]
    fn spawn_as<C, F>(&'scope self, task: F) -> ScopedHandle<'scope, C::Output, P>
    where
        C: Call<F, Output: Send + 'scope>,
        F: Send + 'scope,
    {
        self.try_spawn::<C, F>(task, self.open().pool.0.options(Class::Scoped))
            .unwrap_or_else(|task| self.run_here::<C, F>(task))
    }

    /// Gives the closure back if fixed storage has no room for it.
    #[inline]
    pub(crate) fn try_spawn<C, F>(
        &'scope self,
        task: F,
        options: Options<'_, StoreOf<P>>,
    ) -> Result<ScopedHandle<'scope, C::Output, P>, F>
    where
        C: Call<F, Output: Send + 'scope>,
        F: Send + 'scope,
    {
        const { check_task::<P::Storage, C, F>() };
        let (open, executor) = (self.open(), self.open().pool.executor());
        if self.is_cancelled() {
            executor.contain(|| drop(task));
            return Ok(ScopedHandle::ended(Err(JoinError::CANCELLED), None));
        }
        let Some(local) = open.local.as_ref().filter(|_| !open.pool.is_forked()) else {
            return Err(task);
        };
        let Some(cell) = Extension::allocate(executor, Cell::layout::<StoreOf<P>, F, C::Output>())
        else {
            return Err(task);
        };
        let (job, fresh) = self.make_task::<C, F>(cell, task);
        if let Some(job) = Layer::spawn(executor, local, options, open.group, job) {
            return Err(fresh.recover(job, executor));
        }
        let handle = ScopedHandle(Progress::Scoped(Scoped {
            open,
            joinable: Joinable::new(fresh.into_handle()),
        }));

        // A cancel that came meanwhile may have missed it.
        if self.is_cancelled() {
            handle.cancel();
        }
        let ctl = executor.open.ctl.get();
        if !ctl.is_running() || ctl.workers() == 0 {
            open.drain();
        }
        Ok(handle)
    }

    /// Runs a closure that the pool did not take, on the caller.
    pub(crate) fn run_here<C: Call<F>, F>(
        &'scope self,
        task: F,
    ) -> ScopedHandle<'scope, C::Output, P> {
        let open = self.open();
        let frame = Frame::in_pool(open.pool.executor(), Instant::NEVER).under(&open.group.signal);
        ScopedHandle::ended(run_unqueued::<C, F>(task, &frame), Some(open))
    }
}

pub(crate) fn run_unqueued<C: Call<F>, F>(
    task: F,
    frame: &Frame<'_>,
) -> Result<C::Output, JoinError> {
    match shim::catch(|| frame.enter(|context| C::call(task, context))) {
        Ok(ControlFlow::Break(value)) => Ok(value),
        Ok(ControlFlow::Continue(_)) => Err(JoinError::CANCELLED),
        Err(panic) => Err(JoinError::panicked(panic)),
    }
}

impl<P: Port> fmt::Debug for Scope<'_, '_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("is_cancelled", &self.is_cancelled()).finish_non_exhaustive()
    }
}

/// The result of a scoped task. Dropping it leaves the task, and any panic, to the scope.
pub struct ScopedHandle<'scope, T, P: Port>(Progress<'scope, T, P>);

enum Progress<'scope, T, P: Port> {
    Scoped(Scoped<'scope, T, P>),
    Owned(TaskHandle<T, P>),
    Ended(Ended<'scope, T, P>),
}

struct Scoped<'scope, T, P: Port> {
    open: &'scope Open<'scope, P>,
    joinable: Joinable<StoreOf<P>, T>,
}

impl<T, P: Port> Drop for Scoped<'_, T, P> {
    #[inline]
    fn drop(&mut self) {
        self.joinable.release(self.open.pool.executor(), Some(self.open.group));
    }
}

/// The result of a task that never entered the pool.
struct Ended<'scope, T, P: Port> {
    result: Option<Result<T, JoinError>>,
    open: Option<&'scope Open<'scope, P>>,
}

impl<T, P: Port> Drop for Ended<'_, T, P> {
    fn drop(&mut self) {
        if let Some(open) = self.open
            && let Some(result) = self.result.take()
        {
            open.pool.executor().drop_result(result, Some(open.group));
        }
    }
}

impl<T, P: Port> From<TaskHandle<T, P>> for ScopedHandle<'_, T, P> {
    fn from(handle: TaskHandle<T, P>) -> Self {
        Self(Progress::Owned(handle))
    }
}

impl<'scope, T, P: Port> ScopedHandle<'scope, T, P> {
    pub(crate) fn ended(
        result: Result<T, JoinError>,
        open: Option<&'scope Open<'scope, P>>,
    ) -> Self {
        Self(Progress::Ended(Ended { result: Some(result), open }))
    }

    #[inline]
    #[expect(clippy::type_complexity, reason = "a pool and a task")]
    pub(crate) fn in_pool(&self) -> Option<(&Executor<StoreOf<P>>, &TaskRef<StoreOf<P>>)> {
        match &self.0 {
            Progress::Scoped(scoped) => Some((scoped.open.pool.executor(), scoped.joinable.task())),
            Progress::Owned(handle) => Some((handle.executor(), handle.joinable.task())),
            Progress::Ended(_) => None,
        }
    }

    /// As [`TaskHandle::join`]. A panic that is joined does not reach the scope.
    ///
    /// # Errors
    ///
    /// Fails if the task panicked, or was cancelled or expired before it started.
    #[inline]
    pub fn join(self) -> Result<T, JoinError> {
        match self.0 {
            Progress::Scoped(mut scoped) => {
                if !scoped.joinable.task().is_finished() {
                    scoped.open.run_own(Want::Job(scoped.joinable.task()));
                }
                scoped.joinable.join(scoped.open.pool.executor())
            }
            Progress::Owned(handle) => handle.join(),
            Progress::Ended(mut ended) => ended.result.take().unwrap_or_else(|| broken()),
        }
    }

    /// Whether `join` would return at once.
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.in_pool().is_none_or(|(_, task)| task.is_finished())
    }

    /// As [`TaskHandle::cancel`].
    pub fn cancel(&self) -> Cancel {
        self.in_pool().map_or(Cancel::TooLate, |(pool, task)| pool.cancel(task))
    }
}

impl<T, P: Port> fmt::Debug for ScopedHandle<'_, T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopedHandle").field("is_finished", &self.is_finished()).finish()
    }
}
