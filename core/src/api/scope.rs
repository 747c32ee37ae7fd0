//! Tasks that borrow from their caller.
//!
//! 1. A task's closure and result outlive `'scope`, and neither `Scope` nor a handle can leave it.
//! 2. `scope` returns or unwinds only once its group is empty, and a task leaves the group only when
//!    its closure is gone and its result is dropped or belongs to its handle.
//! 3. A scoped task never becomes a `Job`: it skips the policy, and `shutdown_now` strands it.
//! 4. A panic out of the wait itself aborts, since tasks may still borrow what unwinding would free.
#![allow(unsafe_code)]

use core::{fmt, marker::PhantomData, ops::ControlFlow};

use super::handle::{Cancel, TaskHandle};
use crate::{
    context::Context,
    ctl::State,
    error::JoinError,
    lock::with_key,
    machine::WhenFull,
    parcel::Parcel,
    pool::{CellsOf, Pool, PoolHandle, Port, Wait},
    sync,
    task::{Group, cells::Cells},
    work::{Plain, WithContext, Work},
};

/// Spawns tasks that may borrow anything which outlives it. See [`PoolHandle::scope`].
pub struct Scope<'scope, 'env: 'scope, P: Port> {
    pub(super) pool: PoolHandle<P>,
    group: Group,
    supply: <CellsOf<P> as Cells>::Supply,
    /// Both are invariant: a shorter `'scope` would let a task borrow the body's own locals.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

impl<P: Port> PoolHandle<P> {
    /// Runs `body`, and waits for every task that it spawns. Shaped like `std::thread::scope`.
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::fixed(2);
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
    /// After the wait, it resumes the panic of `body`, or else the first that nobody joined.
    pub fn scope<'env, F, T>(&self, body: F) -> T
    where
        F: for<'scope> FnOnce(&'scope Scope<'scope, 'env, P>) -> T,
    {
        let scope = Scope {
            pool: self.clone(),
            group: Group::new(self.port().current_worker()),
            supply: Default::default(),
            lifetimes: PhantomData,
        };
        // A guard, for the build that can unwind but cannot catch (rule 2).
        let tasks = WaitOnDrop(&self.pool, &scope.group);
        let outcome = sync::catch(|| body(&scope));
        drop(tasks);
        let unjoined = with_key(self.pool.lock(), |key| scope.group.panic.replace(None, key));
        match (outcome, unjoined) {
            (Ok(value), None) => value,
            (Ok(value), Some(panic)) => {
                self.pool.contain(|| drop(value));
                sync::resume(panic)
            }
            (Err(panic), unjoined) => {
                self.pool.contain(|| drop(unjoined));
                sync::resume(panic)
            }
        }
    }
}

struct WaitOnDrop<'a, P: Port>(&'a Pool<P>, &'a Group);

impl<P: Port> Drop for WaitOnDrop<'_, P> {
    fn drop(&mut self) {
        let Self(pool, group) = *self;
        let abort = AbortOnDrop;
        while let Some(parcel) = pool.wait(&group.signal.waiters, |machine, hold, _| {
            if group.is_empty(hold.key) {
                return Wait::Over(None);
            }
            // Only then can a task be the owner's to run, and the search be worth its time.
            if group.worker.is_some() || machine.state() >= State::Stop {
                let found =
                    group.find_map(hold.key, |task| machine.take_to_run(task, group.worker, hold));
                if found.is_some() {
                    return Wait::Over(found);
                }
            }
            Wait::Until(None)
        }) {
            pool.run_in_place(parcel, group.worker.is_some());
        }
        core::mem::forget(abort);
    }
}

/// Reached only by a panic of the port, or of a task in a build that cannot catch it (rule 4).
struct AbortOnDrop;

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        // With no `std`, a panic during unwinding is the only way to abort.
        panic!("a scope cannot unwind while it waits for its tasks");
    }
}

impl<'scope, P: Port> Scope<'scope, '_, P> {
    /// Runs `task` on the pool. It cannot fail and never waits for room: if the pool is full or shut
    /// down, the task runs here. So tasks may wait for each other only by `join`.
    pub fn spawn<F, T>(&'scope self, task: F) -> ScopedHandle<'scope, T, P>
    where
        F: FnOnce() -> T + Send + 'scope,
        T: Send + 'scope,
    {
        self.spawn_work(Plain(task))
    }

    /// As [`spawn`](Self::spawn), and passes the task a [`Context`].
    pub fn spawn_with<F, T>(&'scope self, task: F) -> ScopedHandle<'scope, T, P>
    where
        F: FnOnce(&mut Context<'_>) -> T + Send + 'scope,
        T: Send + 'scope,
    {
        self.spawn_work(WithContext(task))
    }

    /// Drops the tasks that have not started, and any spawned later, and interrupts those that run.
    pub fn cancel(&self) {
        let pool = &*self.pool.pool;
        while let Some(withdrawal) = pool.update(|machine, hold| {
            hold.raise(&self.group.signal);
            self.group.find_map(hold.key, |task| machine.cancel_unstarted(task, hold)).or_else(
                || {
                    self.group.find_map(hold.key, |task| {
                        (!task.signal.is_raised()).then(|| machine.cancel(task, hold))
                    })
                },
            )
        }) {
            pool.carry_out(withdrawal);
        }
    }

    /// Whether the scope has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.group.signal.is_raised()
    }

    fn spawn_work<W>(&'scope self, work: W) -> ScopedHandle<'scope, W::Output, P>
    where
        W: Work<Output: Send + 'scope> + 'scope,
    {
        self.try_spawn(work).unwrap_or_else(|work| self.run_here(work))
    }

    /// Gives the work back if the pool does not take it.
    pub(super) fn try_spawn<W>(
        &'scope self,
        work: W,
    ) -> Result<ScopedHandle<'scope, W::Output, P>, W>
    where
        W: Work<Output: Send + 'scope> + 'scope,
    {
        let pool = &self.pool;
        if self.is_cancelled() {
            pool.pool.contain(|| drop(work));
            return Ok(ScopedHandle::ended(Err(JoinError::CANCELLED), None));
        }
        let admit = |parcel: &mut _| pool.admit(parcel, WhenFull::Decline);
        // SAFETY: the group outlives the task, and so do the task's borrows (rules 1 to 3).
        let offered = unsafe {
            Parcel::offer_borrowing_task(
                work,
                Some((&self.group, &self.supply)),
                pool.pool.cells(),
                admit,
            )
        };
        offered.map(|claim| TaskHandle::new(pool, claim).into()).map_err(|(work, _)| work)
    }

    pub(super) fn run_here<W: Work>(&'scope self, work: W) -> ScopedHandle<'scope, W::Output, P> {
        let pool = &*self.pool.pool;
        ScopedHandle::ended(pool.run_unqueued(work, Some(&self.group)), Some((pool, &self.group)))
    }
}

impl<P: Port> Pool<P> {
    /// Runs work that the pool did not take, on the caller.
    pub(super) fn run_unqueued<W: Work>(
        &self,
        work: W,
        group: Option<&Group>,
    ) -> Result<W::Output, JoinError> {
        let mut context = Context {
            signal: group.map(|group| &group.signal),
            ..self.context(self.port().current_worker().is_some())
        };
        match sync::catch(|| work.run(&mut context)) {
            Ok(ControlFlow::Break(value)) => Ok(value),
            Ok(ControlFlow::Continue(_)) => Err(JoinError::CANCELLED),
            Err(panic) => Err(JoinError::panicked(panic)),
        }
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
    InPool(TaskHandle<T, P>),
    Ended(Ended<'scope, T, P>),
}

/// The result of a task that never entered the pool.
struct Ended<'scope, T, P: Port> {
    result: Option<Result<T, JoinError>>,
    scope: Option<(&'scope Pool<P>, &'scope Group)>,
}

impl<T, P: Port> Drop for Ended<'_, T, P> {
    fn drop(&mut self) {
        let Some((pool, group)) = self.scope else {
            return;
        };
        match self.result.take() {
            Some(Err(error)) => {
                error.take_panic().into_iter().for_each(|panic| pool.abandon(panic, Some(group)))
            }
            unjoined => drop(pool.contain(|| drop(unjoined))),
        }
    }
}

impl<T, P: Port> From<TaskHandle<T, P>> for ScopedHandle<'_, T, P> {
    fn from(handle: TaskHandle<T, P>) -> Self {
        Self(Progress::InPool(handle))
    }
}

impl<'scope, T, P: Port> ScopedHandle<'scope, T, P> {
    pub(super) fn ended(
        result: Result<T, JoinError>,
        scope: Option<(&'scope Pool<P>, &'scope Group)>,
    ) -> Self {
        Self(Progress::Ended(Ended { result: Some(result), scope }))
    }

    pub(super) fn in_pool(&self) -> Option<&TaskHandle<T, P>> {
        match &self.0 {
            Progress::InPool(handle) => Some(handle),
            Progress::Ended(_) => None,
        }
    }

    /// As [`TaskHandle::join`]. A panic that is joined does not reach the scope.
    ///
    /// # Errors
    ///
    /// Fails if the task panicked, or was cancelled before it started.
    pub fn join(self) -> Result<T, JoinError> {
        match self.0 {
            Progress::InPool(handle) => handle.join(),
            Progress::Ended(mut ended) => {
                ended.result.take().expect("only join and drop take the result")
            }
        }
    }

    /// Whether `join` would return at once.
    pub fn is_finished(&self) -> bool {
        self.in_pool().is_none_or(TaskHandle::is_finished)
    }

    /// As [`TaskHandle::cancel`].
    pub fn cancel(&self) -> Cancel {
        self.in_pool().map_or(Cancel::TooLate, TaskHandle::cancel)
    }
}

impl<T, P: Port> fmt::Debug for ScopedHandle<'_, T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopedHandle").field("is_finished", &self.is_finished()).finish()
    }
}
