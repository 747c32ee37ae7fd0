//! Tasks that have left the pool unrun, in a user's hands.

use core::{fmt, mem};

use sync_wrapper::SyncWrapper;

use crate::{
    error::JoinError,
    lock::{Key, with_key},
    parcel::Parcel,
    pool::{Overflow, ParcelOf, Pool, PoolHandle, Port},
    queue::Item,
    task::Lease,
    trace::Origin,
};

/// A task that the pool will not run, from `shutdown_now` or [`Overflow::take`]. [Run](Self::run)
/// it, or drop it, and then its handle reads as cancelled.
pub struct Job<P: Port> {
    pool: P::Shared,
    /// A task with a handle is held by the lease instead, so that the handle can still cancel it.
    parcel: SyncWrapper<ParcelOf<P>>,
    lease: Option<Lease>,
}

impl<P: Port> Job<P> {
    fn new(pool: P::Shared, mut parcel: ParcelOf<P>, key: Key<'_>) -> Self {
        Self {
            pool,
            lease: parcel.take_task().map(|task| task.lend(key)),
            parcel: SyncWrapper::new(parcel),
        }
    }

    /// Runs the task on this thread, unless it has been cancelled. A panic goes to its handle, or
    /// if it has none, to the caller.
    pub fn run(mut self) {
        let mut parcel = self.unpack();
        self.pool.run_uncounted(&mut parcel, false);
    }

    fn unpack(&mut self) -> ParcelOf<P> {
        let mut parcel = self.parcel.get_mut().take();
        if let Some(lease) = self.lease.take() {
            let (task, remains) = with_key(self.pool.lock(), |key| lease.end(key));
            self.pool.clear_away(remains);
            if let Some(task) = task {
                return Parcel::of_task(task, mem::replace(&mut parcel.origin, Origin::NONE));
            }
        }
        parcel
    }
}

impl<P: Port> Drop for Job<P> {
    fn drop(&mut self) {
        let mut parcel = self.unpack();
        self.pool.discard(&mut parcel, JoinError::CANCELLED);
    }
}

impl<P: Port> fmt::Debug for Job<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").finish_non_exhaustive()
    }
}

impl<'a, P: Port> Overflow<'a, P> {
    /// The pool that is full.
    pub fn pool(&self) -> &'a PoolHandle<P> {
        self.pool
    }

    /// Takes the task. Its submitter gets [`Admission::TakenByHandler`](crate::Admission).
    pub fn take(self) -> Job<P> {
        let pool = self.pool.pool.clone();
        with_key(self.pool.pool.lock(), |key| Job::new(pool, self.parcel.take(), key))
    }
}

impl<P: Port> fmt::Debug for Overflow<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Overflow").field("pool", self.pool).finish_non_exhaustive()
    }
}

/// The queued tasks of a stopped pool, in order. Dropping it drops the rest; the pool terminates
/// only after that.
pub struct UnrunJobs<P: Port>(pub(crate) P::Shared);

impl<P: Port> Iterator for UnrunJobs<P> {
    type Item = Job<P>;

    fn next(&mut self) -> Option<Job<P>> {
        let pool: &Pool<P> = &self.0;
        loop {
            let taken = pool.update(|machine, hold| {
                let mut parcel = machine.take_unrun(hold)?;
                if parcel.task().is_none_or(|task| task.group().is_none()) {
                    return Some(Ok(Job::new(self.0.clone(), parcel, hold.key)));
                }
                // A scoped task borrows, so it must not leave its scope.
                Some(Err((parcel.take_task()?.strand(hold), parcel)))
            });
            match taken? {
                Ok(job) => return Some(job),
                Err((waker, _)) => drop(pool.contain(|| waker.map(|waker| waker.wake()))),
            }
        }
    }
}

impl<P: Port> Drop for UnrunJobs<P> {
    fn drop(&mut self) {
        self.for_each(drop);
    }
}

impl<P: Port> fmt::Debug for UnrunJobs<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UnrunJobs").finish_non_exhaustive()
    }
}
