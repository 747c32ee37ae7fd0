//! Tasks that have left the pool unrun, in a user's hands.

use core::fmt;

use sync_wrapper::SyncWrapper;

use super::{PoolHandle, Port, Storage, StoreOf, handle::Handle};
use crate::{
    executor::{Extension, Guard, Unrun},
    queue::{Options, Store},
    raw::{
        closure::{Detached, Submission},
        job::Location,
    },
    shim::heap::WeakRef,
    types::{context::Frame, error::JoinError, time::Instant},
};

/// A task that the pool will not run, from `shutdown_now` or [`Overflow::take`]. [Run](Self::run)
/// it, or drop it, and then its handle reads as cancelled.
pub struct Job<P: Port> {
    pool: P::Shared,
    held: SyncWrapper<Option<Held<P>>>,
    expiry: Instant,
}

enum Held<P: Port> {
    Unrun(Unrun<StoreOf<P>>),
    /// Full fixed storage has no slot for it.
    Detached(Detached<<P::Storage as Storage>::Closure>),
}

impl<P: Port> Job<P> {
    /// Runs the task on this thread, unless it has been cancelled. A panic goes to its handle, or
    /// if it has none, to the caller.
    pub fn run(mut self) {
        self.end(true);
    }

    fn end(&mut self, runs: bool) {
        let executor = &self.pool.executor;
        let frame = Frame { expiry: self.expiry, ..Frame::undisturbed(executor) };
        match self.held.get_mut().take() {
            Some(Held::Unrun(unrun)) => executor.lock().end_unrun(unrun, runs.then_some(frame)),
            Some(Held::Detached(closure)) if runs => closure.consume(Some(&frame)),
            Some(Held::Detached(closure)) => _ = executor.contain(|| closure.consume(None)),
            None => {}
        }
    }
}

impl<Q: Extension> Guard<'_, Q> {
    /// Runs a job that was given back, or with no frame drops it. A cancel may have come first.
    pub(crate) fn end_unrun(&mut self, unrun: Unrun<Q>, frame: Option<Frame<'_>>) {
        let job = match unrun {
            Unrun::Job(job) => Some(job),
            Unrun::Parked(task) => {
                let job = task.unpark(self.exclusive());
                task.release(self.exclusive());
                job
            }
        };
        let Some(job) = job else { return };
        job.set_location(Location::Nowhere);
        match frame {
            Some(frame) => self.run_unhooked(job, frame),
            None => self.discard(job, JoinError::CANCELLED),
        }
    }
}

impl<P: Port> Drop for Job<P> {
    fn drop(&mut self) {
        self.end(false);
    }
}

impl<P: Port> fmt::Debug for Job<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").finish_non_exhaustive()
    }
}

/// A task that found the pool full, as the handler of [`Policy::Custom`](crate::Policy::Custom)
/// gets it. Unless the handler takes it, it goes back to its submitter in an error.
pub struct Overflow<'a, P: Port> {
    pool: &'a PoolHandle<P>,
    take: &'a mut dyn FnMut() -> Job<P>,
}

impl<'a, P: Port> Overflow<'a, P> {
    /// The pool that is full.
    pub fn pool(&self) -> &'a PoolHandle<P> {
        self.pool
    }

    /// Takes the task. Its submitter gets [`Admission::TakenByHandler`](crate::Admission::TakenByHandler).
    pub fn take(self) -> Job<P> {
        (self.take)()
    }
}

impl<P: Port> fmt::Debug for Overflow<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Overflow").field("pool", self.pool).finish_non_exhaustive()
    }
}

pub(crate) type HandlerFn<P> = dyn Fn(Overflow<'_, P>) + Send + Sync;

type Offer<P> =
    fn(&Handler<P>, &PoolHandle<P>, &mut Submission<'_, StoreOf<P>>, &Options<'_, StoreOf<P>>);

/// The rejection handler.
pub(crate) struct Handler<P: Port> {
    /// A pointer, so that firmware with no handler leaves its code out.
    offer: Offer<P>,
    callee: Callee<P>,
}

enum Callee<P: Port> {
    Function(fn(Overflow<'_, P>)),
    #[cfg_attr(not(feature = "alloc"), expect(dead_code))]
    Closure(WeakRef<HandlerFn<P>>),
}

impl<P: Port> Clone for Handler<P> {
    fn clone(&self) -> Self {
        let callee = match &self.callee {
            Callee::Function(function) => Callee::Function(*function),
            Callee::Closure(closure) => Callee::Closure(closure.clone()),
        };
        Self { offer: self.offer, callee }
    }
}

impl<P: Port> Handler<P> {
    pub(super) fn function(function: fn(Overflow<'_, P>)) -> Self {
        Self { offer: Self::call, callee: Callee::Function(function) }
    }

    #[cfg(feature = "alloc")]
    pub(crate) fn closure(closure: WeakRef<HandlerFn<P>>) -> Self {
        Self { offer: Self::call, callee: Callee::Closure(closure) }
    }

    #[inline]
    pub(super) fn offer(
        &self,
        pool: &PoolHandle<P>,
        task: &mut Submission<'_, StoreOf<P>>,
        options: &Options<'_, StoreOf<P>>,
    ) {
        (self.offer)(self, pool, task, options);
    }

    fn call(
        &self,
        pool: &PoolHandle<P>,
        task: &mut Submission<'_, StoreOf<P>>,
        options: &Options<'_, StoreOf<P>>,
    ) {
        let take = &mut || {
            let mut guard = pool.executor().lock();
            let job =
                task.take_job().or_else(|| StoreOf::<P>::GROWS.then(|| guard.store.place(task))?);
            let held = job.map_or_else(
                || Held::Detached(task.detach()),
                |job| Held::Unrun(guard.give_back(job)),
            );
            Job {
                pool: pool.0.share(),
                held: Some(held).into(),
                expiry: Extension::expiry(options),
            }
        };
        pool.executor().contain(|| match &self.callee {
            Callee::Function(function) => function(Overflow { pool, take }),
            Callee::Closure(closure) => {
                _ = closure.upgrade().map(|closure| closure(Overflow { pool, take }))
            }
        });
    }
}

/// The queued tasks of a stopped pool in order, and then its timers. Dropping it drops the rest; the
/// pool terminates only once its queue is empty.
pub struct UnrunJobs<P: Port>(pub(super) Option<P::Shared>);

impl<P: Port> Iterator for UnrunJobs<P> {
    type Item = Job<P>;

    fn next(&mut self) -> Option<Job<P>> {
        let pool = self.0.as_ref()?;
        let (unrun, terms) = pool.executor.lock().take_unrun()?;
        Some(Job {
            pool: pool.clone(),
            held: Some(Held::Unrun(unrun)).into(),
            expiry: terms.expiry,
        })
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
