//! Tasks that borrow from their caller. `raw/scope.rs` sees to it that they end in time.

use core::{fmt, ops::ControlFlow};

use crate::{
    call::{Call, Plain, WithContext},
    context::Context,
    error::JoinError,
    extras::OwnLane,
    machine::{Turn, WhenFull},
    meta::Place,
    pool::{Cancel, Engine, Handle, Joinable, PoolHandle, TaskHandle, Wait, submit::check_task},
    port::{Platform, Port, ThreadSpawner},
    raw::{
        job::Job,
        scope::{Group, Scope, with_scope},
        submission::{Submission, offer_scoped},
    },
    storage::Storage,
    sync::{self, Ordering},
};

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
    /// After the wait, it resumes the panic of `body`, or else the first that nobody joined. A panic
    /// of `body` interrupts the tasks.
    pub fn scope<'env, F, T>(&self, body: F) -> T
    where
        F: for<'scope> FnOnce(&'scope Scope<'scope, 'env, P>) -> T,
    {
        let engine = self.identified_engine();
        engine.enable_tasks();
        let (outcome, unjoined) = with_scope(
            self,
            (engine.id(), engine.platform().current_worker()),
            |scope| {
                let outcome = sync::catch(|| body(scope))
                    .inspect_err(|_| engine.interrupt_scope(scope.group()));
                scope.group().is_running_stranded.store(true, Ordering::Relaxed);
                outcome
            },
            |group| engine.wait_for_scope(group, || self.0.own_lane()),
            |group, outcome| {
                let has_panic = group.has_panic.load(Ordering::Relaxed);
                (
                    outcome,
                    has_panic
                        .then(|| engine.hold(|_, guard| group.panic.with(guard, Option::take)))
                        .flatten(),
                )
            },
        );
        match (outcome, unjoined) {
            (Ok(value), None) => value,
            (Ok(value), Some(panic)) => {
                engine.contain(|| drop(value));
                sync::resume(panic)
            }
            (Err(panic), unjoined) => {
                engine.contain(|| drop(unjoined));
                sync::resume(panic)
            }
        }
    }
}

impl<'scope, P: Port> Scope<'scope, '_, P> {
    /// Runs `task` on the pool. It cannot fail, and meets no policy.
    ///
    /// On a full pool it goes over the bound. It never waits without end, but far past the bound it
    /// pauses while the queue drains. Scoped tasks start in no fixed order, so they may wait for each
    /// other only by `join`.
    ///
    /// After a shutdown the scope's owner runs the task. So does the spawner on a full pool with
    /// fixed storage.
    pub fn spawn<F, T>(&'scope self, task: F) -> ScopedHandle<'scope, T, P>
    where
        F: FnOnce() -> T + Send + 'scope,
        T: Send + 'scope,
    {
        #[cfg(feature = "alloc")]
        if const { is_large::<P, F>() } {
            return self.spawn_as::<crate::call::Boxed<Plain>, _>(alloc::boxed::Box::new(task));
        }
        self.spawn_as::<Plain, F>(task)
    }

    /// As [`spawn`](Self::spawn), and passes the task a [`Context`].
    pub fn spawn_with<F, T>(&'scope self, task: F) -> ScopedHandle<'scope, T, P>
    where
        F: FnOnce(&mut Context<'_>) -> T + Send + 'scope,
        T: Send + 'scope,
    {
        #[cfg(feature = "alloc")]
        if const { is_large::<P, F>() } {
            return self
                .spawn_as::<crate::call::Boxed<WithContext>, _>(alloc::boxed::Box::new(task));
        }
        self.spawn_as::<WithContext, F>(task)
    }

    /// Drops the tasks that have not started, and any spawned later, and interrupts those that run.
    pub fn cancel(&self) {
        self.pool().engine().cancel_scope(self.group());
    }

    /// Whether the scope has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.group().is_cancelled.load(Ordering::Acquire)
    }

    #[inline]
    fn spawn_as<C, F>(&'scope self, task: F) -> ScopedHandle<'scope, C::Output, P>
    where
        C: Call<F, Output: Send + 'scope>,
        F: Send + 'scope,
    {
        self.try_spawn::<C, F>(task).unwrap_or_else(|task| self.run_here::<C, F>(task))
    }

    /// Gives the closure back if fixed storage has no room for it.
    #[inline]
    pub(super) fn try_spawn<C, F>(
        &'scope self,
        task: F,
    ) -> Result<ScopedHandle<'scope, C::Output, P>, F>
    where
        C: Call<F, Output: Send + 'scope>,
        F: Send + 'scope,
    {
        const { check_task::<P::Storage, C, F>() };
        let (pool, group) = (self.pool(), self.group());
        if self.is_cancelled() {
            pool.engine().contain(|| drop(task));
            return Ok(ScopedHandle::ended(Err(JoinError::CANCELLED), None));
        }
        let (deadline, join) = offer_scoped::<C, F, _>(self, task, |submission| {
            if pool.admit_batch(submission, Some(group), WhenFull::Exceed).is_err()
                && P::Storage::LIMITS.grows()
            {
                pool.engine().strand(submission, group);
            }
            submission.extras.deadline
        });
        Ok(ScopedHandle(Progress::Scoped(Scoped {
            engine: pool.engine(),
            group,
            joinable: Joinable::new(join?, deadline, pool.0.own_lane()),
        })))
    }

    pub(super) fn run_here<C: Call<F>, F>(
        &'scope self,
        task: F,
    ) -> ScopedHandle<'scope, C::Output, P> {
        let (engine, group) = (self.pool().engine(), self.group());
        ScopedHandle::ended(engine.run_unqueued::<C, F>(task, Some(group)), Some((engine, group)))
    }
}

#[cfg(feature = "alloc")]
const fn is_large<P: Port, F>() -> bool {
    P::Storage::LIMITS.grows() && size_of::<F>() > crate::pool::submit::CELL_BYTES
}

impl<P: Port> fmt::Debug for Scope<'_, '_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("is_cancelled", &self.is_cancelled()).finish_non_exhaustive()
    }
}

impl<K: Platform> Engine<K> {
    /// Runs one of the scope's jobs that only its owner can, or waits until there is one or none is left.
    #[inline]
    fn wait_for_scope(&self, group: &Group, own_lane: impl FnOnce() -> OwnLane) {
        let is_ours = |job: &Job| job.group().is_some_and(|its| core::ptr::eq(its, group));
        if !group.worker.is_some_and(|id| self.run_from_buffer(id, is_ours)) {
            self.wait_for_scope_locked(group, own_lane());
        }
    }

    #[inline(never)]
    fn wait_for_scope_locked(&self, group: &Group, own_lane: OwnLane) {
        if group.worker.is_none() {
            self.platform().poll(|| group.is_empty());
        }
        let mut turn = group.worker.map(|id| Turn::new(id, true));
        let outcome = self.as_lane_waiter(own_lane, || {
            let help = self.wait(group.wait_queue(), |machine, guard, _| {
                if !group.watch(guard) {
                    return Wait::Over(None);
                }
                let wait = machine.help_scope(group, turn.as_mut(), guard).into();
                if let Wait::Over(_) = wait {
                    group.unwatch(guard);
                }
                wait
            });
            self.carry_out(help, turn)
        });
        if outcome.is_err() {
            #[cfg(feature = "std")]
            self.abandon(
                alloc::boxed::Box::new("a scope waits for the lane that its owner has filled: open it on the pool itself"),
                Some(group),
            );
            self.cancel_scope(group);
        }
    }

    /// Keeps a job that the pool will not take for the scope's owner. If that is the spawner, it runs
    /// them all now, unless it is already doing so further down its stack.
    #[cold]
    fn strand(&self, submission: &mut Submission<'_>, group: &Group) {
        self.hold(|machine, guard| {
            let job = machine.memory.accept(submission, guard);
            machine.put_down(job, Place::Stranded, guard);
        });
        let worker = self.platform().current_worker();
        if worker == group.worker && !group.is_running_stranded.load(Ordering::Relaxed) {
            group.is_running_stranded.store(true, Ordering::Relaxed);
            while let Some(job) =
                self.lock(|machine, guard| machine.take_from_scope(group, false, guard))
            {
                self.run_uncounted(job, worker.is_some());
            }
            group.is_running_stranded.store(false, Ordering::Relaxed);
        }
    }

    fn cancel_scope(&self, group: &Group) {
        // First, so that a worker which the interrupt frees starts none of them.
        group.is_cancelled.store(true, Ordering::Release);
        while let Some(job) =
            self.lock(|machine, guard| machine.take_from_scope(group, true, guard))
        {
            self.discard(job, JoinError::CANCELLED);
        }
        self.interrupt_scope(group);
    }

    fn interrupt_scope(&self, group: &Group) {
        group.is_interrupted.store(true, Ordering::Release);
        self.hold(|_, guard| guard.notify_topics());
    }

    /// Runs a closure that the pool did not take, on the caller.
    pub(super) fn run_unqueued<C: Call<F>, F>(
        &self,
        task: F,
        group: Option<&Group>,
    ) -> Result<C::Output, JoinError> {
        let is_on_worker = self.platform().current_worker().is_some();
        let context = Context { group, is_on_worker, ..Context::undisturbed(self) };
        match sync::catch(|| context.enter(|context| C::call(task, context))) {
            Ok(ControlFlow::Break(value)) => Ok(value),
            Ok(ControlFlow::Continue(_)) => Err(JoinError::CANCELLED),
            Err(panic) => Err(JoinError::panicked(panic)),
        }
    }
}

/// The result of a scoped task. Dropping it leaves the task, and any panic, to the scope.
pub struct ScopedHandle<'scope, T, P: Port>(Progress<'scope, T, P>);

enum Progress<'scope, T, P: Port> {
    Scoped(Scoped<'scope, T, P::Platform>),
    Owned(TaskHandle<T, P>),
    Ended(Ended<'scope, T, P::Platform>),
}

struct Scoped<'scope, T, K: Platform> {
    engine: &'scope Engine<K>,
    group: &'scope Group,
    joinable: Joinable<T>,
}

impl<T, K: Platform> Drop for Scoped<'_, T, K> {
    #[inline]
    fn drop(&mut self) {
        self.joinable.release(self.engine, Some(self.group));
    }
}

/// The result of a task that never entered the pool.
struct Ended<'scope, T, K: Platform> {
    result: Option<Result<T, JoinError>>,
    scope: Option<(&'scope Engine<K>, &'scope Group)>,
}

impl<T, K: Platform> Drop for Ended<'_, T, K> {
    fn drop(&mut self) {
        if let Some((engine, group)) = self.scope {
            engine.drop_result(self.result.take(), Some(group));
        }
    }
}

impl<T, P: Port> From<TaskHandle<T, P>> for ScopedHandle<'_, T, P> {
    fn from(handle: TaskHandle<T, P>) -> Self {
        Self(Progress::Owned(handle))
    }
}

impl<'scope, T, P: Port> ScopedHandle<'scope, T, P> {
    pub(super) fn ended(
        result: Result<T, JoinError>,
        scope: Option<(&'scope Engine<P::Platform>, &'scope Group)>,
    ) -> Self {
        Self(Progress::Ended(Ended { result: Some(result), scope }))
    }

    #[inline]
    pub(super) fn in_pool(&self) -> Option<(&Engine<P::Platform>, &Joinable<T>)> {
        match &self.0 {
            Progress::Scoped(scoped) => Some((scoped.engine, &scoped.joinable)),
            Progress::Owned(handle) => Some((handle.engine(), &handle.joinable)),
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
            Progress::Scoped(mut scoped) => scoped.joinable.join(scoped.engine),
            Progress::Owned(handle) => handle.join(),
            Progress::Ended(mut ended) => ended.result.take().unwrap_or_else(|| sync::broken()),
        }
    }

    /// Whether `join` would return at once.
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.in_pool().is_none_or(|(_, joinable)| joinable.task().is_finished())
    }

    /// As [`TaskHandle::cancel`].
    pub fn cancel(&self) -> Cancel {
        self.in_pool().map_or(Cancel::TooLate, |(engine, joinable)| engine.cancel(joinable.task()))
    }

    /// Cancels the tasks that have not started, and only then interrupts the others.
    #[cfg(feature = "alloc")]
    pub(super) fn cancel_all<'a>(handles: impl Iterator<Item = &'a Self> + Clone)
    where
        Self: 'a,
    {
        let unfinished = handles.filter(|handle| !handle.is_finished());
        for (engine, joinable) in unfinished.clone().filter_map(Self::in_pool) {
            if !engine.platform().is_forked()
                && let Some(job) =
                    engine.lock(|machine, guard| machine.cancel_unstarted(joinable.task(), guard))
            {
                engine.discard(job, JoinError::CANCELLED);
            }
        }
        unfinished.for_each(|handle| _ = handle.cancel());
    }
}

impl<T, P: Port> fmt::Debug for ScopedHandle<'_, T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopedHandle").field("is_finished", &self.is_finished()).finish()
    }
}
