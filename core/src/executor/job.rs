//! Running a job, or dropping it. Every kind of job goes through here.

use core::task::Waker;

use super::{Executor, Extension, Guard, Role};
use crate::{
    port::{Parker, ThreadSpawner, WorkerId},
    queue::Terms,
    raw::job::{Class, Job, Kind, Location},
    shim::{self, CAN_UNWIND, Panic, span::Span},
    types::{
        context::Frame,
        error::JoinError,
        event::{Event, IS_TRACING},
        hooks::{Hooks, Outcome},
        time::Instant,
    },
};

/// The job of a closure with no handle.
pub(crate) struct ClosureJob;

impl<Q: Extension> Kind<Q> for ClosureJob {
    #[inline]
    fn finish(pool: &mut Guard<'_, Q>, job: Job<Q>) -> Option<Waker> {
        pool.store.release(&job);
        pool.store.free(job);
        None
    }
}

/// A worker, as it runs a job.
#[derive(Clone, Copy)]
pub(crate) struct Worker<'a> {
    pub(crate) id: WorkerId,
    pub(crate) hooks: Option<&'a dyn Hooks>,
    /// Whether the job runs inside another that waits for it.
    pub(crate) is_nested: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fate {
    Returned,
    Panicked,
    Expired,
}

/// What a worker takes out of the lock with a job, and brings back.
pub(crate) struct Run<'a> {
    pub(crate) hooks: Option<&'a dyn Hooks>,
    pub(crate) terms: Terms<'a>,
    /// Whether the start hook has to be tried again first.
    pub(crate) lacks_set_up: bool,
    /// With timing on, when the job started.
    pub(crate) started: Option<Instant>,
    pub(crate) ran_nanos: u64,
}

impl<Q: Extension> Guard<'_, Q> {
    /// Runs a job that the store has started. The critical section that follows counts it and finishes it,
    /// and goes on to take the next. So whoever sees a task's end also sees its worker free.
    #[inline]
    pub(crate) fn run(&mut self, mut job: Job<Q>, terms: Terms<'_>, worker: &Worker<'_>) {
        job.set_location(Location::Running);
        job.ticket.set(worker.id.index() as u32);
        job.begin(self);
        let is_silent = Q::GROWS && job.class() == Class::Silent;
        let seat = self.seat(worker.id);
        let lacks_set_up = CAN_UNWIND && seat.lacks_set_up;
        if worker.is_nested {
            seat.name = terms.name.or(seat.name);
        } else {
            (seat.is_running, seat.name, seat.since) = (true, terms.name, None);
        }
        let started = self.settings.timing.then(|| self.start_timing(&job, terms.expiry, worker));
        self.pass_on();

        let hooks = worker.hooks.filter(|_| !is_silent);
        let (executor, mut run) =
            (self.executor(), Run { hooks, terms, lacks_set_up, started, ran_nanos: 0 });
        let fate = self.unlocked_with(&mut job, |job| executor.run_between_hooks(job, &mut run));

        if lacks_set_up && !run.lacks_set_up {
            self.seat(worker.id).lacks_set_up = false;
        }
        if started.is_some() && !worker.is_nested {
            self.totals.ran_nanos += run.ran_nanos;
        }
        self.store.ended(&job);
        // It is still running while a value that nobody wants is dropped, so it is counted afterwards.
        let waker = job.finish(self);
        if !is_silent {
            self.count(fate);
        }
        match waker {
            Some(waker) if worker.is_nested => self.wake(waker),
            Some(waker) => self.as_free_worker(worker.id, |pool| pool.wake(waker)),
            None => {}
        }
    }

    /// Counts the time that `job` has waited, and gives the time at which it starts.
    #[inline]
    fn start_timing(&mut self, job: &Job<Q>, expiry: Instant, worker: &Worker<'_>) -> Instant {
        let now = self.platform().now();
        if !worker.is_nested {
            self.seat(worker.id).since = Some(now);
        }
        if !Q::GROWS || now < expiry {
            self.totals.waited_nanos += now.nanos_since(job.time.get());
        }
        now
    }

    /// Frees the lock to run `job`.
    #[inline(always)]
    fn unlocked_with<R>(&mut self, job: &mut Job<Q>, code: impl FnOnce(&mut Job<Q>) -> R) -> R {
        let is_listed = Q::must_list(self, job);
        job.with_lock_free(self, is_listed, code)
    }

    #[inline]
    pub(crate) fn count(&mut self, fate: Fate) {
        match fate {
            Fate::Returned => self.completed += 1,
            Fate::Panicked => {
                (self.completed, self.totals.panicked) =
                    (self.completed + 1, self.totals.panicked + 1)
            }
            Fate::Expired => self.totals.expired += 1,
        }
    }

    /// Runs a job that the store has started, inside the task or the thread that waits for it.
    pub(crate) fn run_in_place(&mut self, job: Job<Q>, terms: Terms<'_>) {
        let platform = self.platform();
        let Some(id) = platform.current_worker() else { return self.run_as_guest(job, terms) };
        let (hooks, outer_name) = (self.hooks.clone(), self.seat(id).name);
        let worker = Worker { id, hooks: hooks.as_deref(), is_nested: true };
        platform.run_nested(|| self.run(job, terms, &worker));
        self.seat(id).name = outer_name;
        self.pass_on();
    }

    /// For a thread that is no worker, in a pool that cannot run the job. To the books it is given back.
    fn run_as_guest(&mut self, job: Job<Q>, terms: Terms<'_>) {
        self.count_cancelled(&job);
        job.set_location(Location::Nowhere);
        let (platform, frame) = (self.platform(), Frame::in_pool(self.executor(), terms.expiry));
        let frame = Frame { local: terms.local, ..frame };
        self.running_as_guests += 1;
        self.as_guest(|pool| platform.run_nested(|| pool.run_unhooked(job, frame)));
        self.running_as_guests -= 1;
        self.after_removal();
    }

    /// Runs a job with no hooks or counters. Its panic goes to its handle, or else to the caller.
    pub(crate) fn run_unhooked(&mut self, mut job: Job<Q>, frame: Frame<'_>) {
        let executor = self.executor();
        let unhandled = self.unlocked_with(&mut job, |job| {
            let outcome = match frame.has_expired() {
                true => Err(JoinError::EXPIRED),
                false => {
                    let _entered = job.span().enter();
                    shim::catch(|| job.run(frame)).map_err(JoinError::panicked)
                }
            };
            // A periodic task that has left the pool has no next run.
            let error = outcome.err().or_else(|| job.can_run().then_some(JoinError::CANCELLED));
            let unhandled = error.and_then(|error| executor.fail(job, error));
            *job.span() = Span::NONE;
            unhandled
        });
        self.store.ended(&job);
        self.finish(job);
        if let Some(panic) = unhandled.and_then(JoinError::take_panic) {
            self.unlocked(|| shim::resume(panic));
        }
    }

    /// Drops a job that is in no list, and resolves its handle with `error`.
    #[inline(never)]
    pub(crate) fn discard(&mut self, mut job: Job<Q>, error: JoinError) {
        let (executor, platform) = (self.executor(), self.platform());
        // Its closure may hold a handle that cancels in turn, and so on down a chain.
        self.unlocked(|| {
            platform.run_nested(|| {
                if error.is_expired() {
                    let _entered = job.span().enter();
                    executor.emit(Event::Expired);
                }
                drop(executor.fail(&mut job, error));
                *job.span() = Span::NONE;
            });
        });
        self.finish(job);
        Q::after_change(self);
    }

    pub(crate) fn finish(&mut self, job: Job<Q>) {
        if let Some(waker) = job.finish(self) {
            self.wake(waker);
        }
    }

    pub(crate) fn wake(&mut self, waker: Waker) {
        self.call_user(|| waker.wake());
    }

    /// Runs a hook, a destructor or a waker with the lock free.
    #[inline]
    pub(crate) fn call_user<R>(&mut self, code: impl FnOnce() -> R) -> Option<R> {
        let executor = self.executor();
        self.unlocked(|| executor.contain(code))
    }

    /// Runs `code`, which termination has to wait for.
    pub(crate) fn as_guest<R>(&mut self, code: impl FnOnce(&mut Self) -> R) -> R {
        self.guests += 1;
        let answer = self.in_role(Role::HoldingUpTheEnd, code);
        self.guests -= 1;
        answer
    }

    #[inline]
    pub(crate) fn emit(&mut self, event: Event<'_>) {
        if IS_TRACING {
            let name = self.pool_name();
            self.unlocked(|| event.emit(|| name));
        }
    }
}

impl<Q: Extension> Executor<Q> {
    /// Runs a job in its span and between the hooks, unless it is too late or a hook fails first.
    #[inline]
    pub(crate) fn run_between_hooks(&self, job: &mut Job<Q>, run: &mut Run<'_>) -> Fate {
        let entered = job.span().enter();
        let frame = Frame { local: run.terms.local, ..Frame::in_pool(self, run.terms.expiry) };
        let fate = if Q::GROWS && frame.has_expired() {
            self.emit(Event::Expired);
            drop(self.fail(job, JoinError::EXPIRED));
            Fate::Expired
        } else if let Err(panic) = self.call(job, frame, run) {
            let unhandled = self.fail(job, JoinError::panicked(panic));
            self.contain(|| drop(unhandled));
            Fate::Panicked
        } else {
            Fate::Returned
        };
        drop(entered);
        if IS_TRACING && !job.can_run() {
            *job.span() = Span::NONE;
        }
        fate
    }

    #[inline]
    fn call(&self, job: &mut Job<Q>, frame: Frame<'_>, run: &mut Run<'_>) -> Result<(), Panic> {
        if let Some(hooks) = run.hooks {
            self.catch(|| {
                if run.lacks_set_up {
                    hooks.on_worker_start();
                    run.lacks_set_up = false;
                }
                hooks.before_task();
            })?;
        }
        let outcome = self.catch(|| job.run(frame));
        if let Some(started) = run.started {
            run.ran_nanos = self.platform.now().nanos_since(started);
        }
        if let Some(hooks) = run.hooks {
            let times =
                run.started.map(|started| (started.nanos_since(job.time.get()), run.ran_nanos));
            let (panic, name) = (outcome.as_ref().err(), run.terms.name);
            self.contain(|| hooks.after_task(Outcome { panic, name, times }));
        }
        outcome
    }

    /// Drops a job's closure, and leaves `error` for its handle. With no handle, the error comes back.
    pub(super) fn fail(&self, job: &mut Job<Q>, error: JoinError) -> Option<JoinError> {
        self.contain(|| job.clear());
        job.swap_error(Some(error))
    }

    #[inline]
    fn catch<R>(&self, code: impl FnOnce() -> R) -> Result<R, Panic> {
        shim::catch(code).inspect_err(|panic| self.emit(Event::Panicked(shim::message(panic))))
    }

    /// Runs user code whose panic is counted, and goes no further. The caller must not hold the lock.
    #[inline]
    pub(crate) fn contain<R>(&self, code: impl FnOnce() -> R) -> Option<R> {
        let swallow = |panic| {
            shim::dispose(panic);
            self.lock().totals.panicked += 1;
        };
        self.catch(code).map_err(swallow).ok()
    }

    #[inline]
    fn emit(&self, event: Event<'_>) {
        event.emit(|| self.lock().pool_name());
    }
}
