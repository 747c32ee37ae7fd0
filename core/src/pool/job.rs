//! Tasks that have left the pool unrun, in a user's hands.

use core::fmt;

use super::{Admission, Engine, Handle, PoolHandle};
use crate::{
    context::Context,
    error::{JoinError, RejectError},
    machine::{Machine, Unrun},
    meta::Place,
    port::{Platform, Port},
    raw::{
        job::Job as RawJob,
        lock::Guard,
        submission::{OwnedClosure, Submission},
        task::TaskRef,
    },
    storage::Storage,
};

/// A task that the pool will not run, from `shutdown_now` or [`Overflow::take`]. [Run](Self::run)
/// it, or drop it, and then its handle reads as cancelled.
pub struct Job<P: Port> {
    pool: P::Shared,
    held: Option<Held<<P::Storage as Storage>::Closure>>,
}

enum Held<Room> {
    Owned(RawJob),
    /// A task with a handle stays where the handle can still cancel it.
    Returned(TaskRef),
    /// Full fixed storage has no slot for it.
    InPlace(OwnedClosure<Room>),
}

impl<Room> Held<Room> {
    fn new<K: Platform>(job: RawJob, machine: &mut Machine<K>, guard: &mut Guard<'_, K>) -> Self {
        if job.task().is_none() {
            return Self::Owned(job);
        }
        let task = job.share(guard);
        machine.put_down(job, Place::Returned, guard);
        Self::Returned(task)
    }
}

impl<P: Port> Job<P> {
    /// Runs the task on this thread, unless it has been cancelled. A panic goes to its handle, or
    /// if it has none, to the caller.
    pub fn run(mut self) {
        self.end(true);
    }

    fn end(&mut self, runs: bool) {
        let engine = self.pool.engine();
        let job = match self.held.take() {
            Some(Held::Owned(job)) => Some(job),
            Some(Held::Returned(task)) => {
                engine.lock(|machine, guard| machine.pick_up(task, guard))
            }
            Some(Held::InPlace(closure)) if runs => {
                return Context::undisturbed(engine)
                    .enter(|context| closure.consume(Some(context)));
            }
            Some(Held::InPlace(closure)) => engine.contain(|| closure.consume(None)).and(None),
            None => None,
        };
        match job {
            Some(job) if runs => engine.run_uncounted(job, false),
            Some(job) => engine.discard(job, JoinError::CANCELLED),
            None => {}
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

    /// Takes the task. Its submitter gets [`Admission::TakenByHandler`].
    pub fn take(self) -> Job<P> {
        (self.take)()
    }
}

impl<P: Port> fmt::Debug for Overflow<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Overflow").field("pool", self.pool).finish_non_exhaustive()
    }
}

/// The rejection handler.
pub(super) struct Handler<P: Port> {
    /// A pointer, so that firmware with no handler leaves its code out.
    offer: fn(Callee<P>, &PoolHandle<P>, &mut Submission<'_>),
    callee: Callee<P>,
}

#[cfg(feature = "alloc")]
pub(super) type HandlerFn<P> = dyn Fn(Overflow<'_, P>) + Send + Sync;

enum Callee<P: Port> {
    Function(fn(Overflow<'_, P>)),
    #[cfg(feature = "alloc")]
    Closure(alloc::sync::Weak<HandlerFn<P>>),
}

impl<P: Port> Handler<P> {
    pub(super) fn function(function: fn(Overflow<'_, P>)) -> Self {
        Self { offer: Self::offer, callee: Callee::Function(function) }
    }

    #[cfg(feature = "alloc")]
    pub(super) fn closure(closure: alloc::sync::Weak<HandlerFn<P>>) -> Self {
        Self { offer: Self::offer, callee: Callee::Closure(closure) }
    }

    fn copy(&self) -> Self {
        let callee = match &self.callee {
            Callee::Function(function) => Callee::Function(*function),
            #[cfg(feature = "alloc")]
            Callee::Closure(closure) => Callee::Closure(closure.clone()),
        };
        Self { offer: self.offer, callee }
    }

    fn offer(callee: Callee<P>, pool: &PoolHandle<P>, submission: &mut Submission<'_>) {
        let take = &mut || {
            let held = pool.engine().hold(|machine, guard| {
                machine.detach(submission, guard).map(|job| Held::new(job, machine, guard))
            });
            Job {
                pool: pool.0.share(),
                held: held.or_else(|| Some(Held::InPlace(submission.detach()))),
            }
        };
        pool.engine().contain(|| match callee {
            Callee::Function(function) => function(Overflow { pool, take }),
            #[cfg(feature = "alloc")]
            Callee::Closure(closure) => {
                _ = closure.upgrade().map(|closure| closure(Overflow { pool, take }))
            }
        });
    }
}

impl<P: Port> PoolHandle<P> {
    /// Carries out `Verdict::Offer`.
    pub(super) fn call_handler(
        &self,
        submission: &mut Submission<'_>,
    ) -> Result<Admission, RejectError> {
        let engine = self.engine();
        let handler = engine.hold(|_, guard| {
            self.0.pool().handler.with(guard, |slot| slot.as_ref().map(Handler::copy))
        });
        if let Some(Handler { offer, callee }) = handler {
            offer(callee, self, submission);
        }
        engine.end_offer(submission)
    }
}

impl<K: Platform> Engine<K> {
    fn end_offer(&self, submission: &mut Submission<'_>) -> Result<Admission, RejectError> {
        if submission.is_taken() {
            return Ok(Admission::TakenByHandler);
        }
        Err(self.announce(self.hold(|machine, _| machine.end_offer(submission))))
    }
}

/// The queued tasks of a stopped pool in order, and then its timers. Dropping it drops the rest; the
/// pool terminates only once its queue is empty.
pub struct UnrunJobs<P: Port>(pub(super) Option<P::Shared>);

impl<P: Port> Iterator for UnrunJobs<P> {
    type Item = Job<P>;

    fn next(&mut self) -> Option<Job<P>> {
        let pool = self.0.as_ref()?;
        loop {
            let taken = pool.engine().lock(|machine, guard| {
                Some(match machine.take_unrun(guard)? {
                    Unrun::Job(job) => Ok(Held::new(job, machine, guard)),
                    Unrun::Stranded(waker) => Err(waker),
                })
            });
            match taken? {
                Ok(held) => return Some(Job { pool: pool.clone(), held: Some(held) }),
                Err(waker) => _ = pool.engine().contain(|| waker.map(|waker| waker.wake())),
            }
        }
    }
}

#[cfg(feature = "alloc")]
impl<P: Port> From<UnrunJobs<P>> for alloc::vec::Vec<Job<P>> {
    fn from(jobs: UnrunJobs<P>) -> Self {
        jobs.collect()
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
