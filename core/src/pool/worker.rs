//! A worker's loop, and running a job.

use super::Engine;
use crate::{
    context::Context,
    error::{Interrupted, JoinError},
    extras::Extras,
    hooks::{Hooks, Outcome},
    machine::{Fate, Next, Turn},
    port::{ParkReason, Platform, WorkerId},
    raw::job::Job,
    sync::{self, Panic, broken},
    time::Instant,
    trace::Event,
};

/// A worker, as it runs jobs.
pub(crate) struct Runner<'a> {
    pub(super) turn: Turn,
    hooks: Option<&'a dyn Hooks>,
    /// False for as long as its start hook has only panicked.
    is_set_up: bool,
    #[cfg(feature = "std")]
    pub(super) budget: super::task::Budget,
}

impl<'a> Runner<'a> {
    #[inline]
    fn new(turn: Turn, hooks: Option<&'a dyn Hooks>) -> Self {
        Self {
            turn,
            hooks,
            is_set_up: true,
            #[cfg(feature = "std")]
            budget: Default::default(),
        }
    }
}

/// How a job that is out of the pool's books is to end.
pub(super) enum Ending {
    /// Run it with no hooks or counters.
    Run { is_on_worker: bool },
    /// Drop it, and give its handle this.
    Discard(JoinError),
}

/// The code for one kind of job: tasks with a handle, or work items.
pub(super) struct JobOps<K: Platform> {
    pub(super) run: fn(&Engine<K>, Job, &mut Runner<'_>) -> Next,
    pub(super) end: fn(&Engine<K>, Job, Ending),
    /// For a job that can be cancelled as it sleeps.
    pub(super) sleep: Option<Sleep<K>>,
}

type Sleep<K> = fn(&Engine<K>, Instant, &Context<'_>) -> Result<(), Interrupted>;

impl<K: Platform> Engine<K> {
    /// Which short cuts suit the platform. Either choice is right for any storage.
    const IS_FIRMWARE: bool = K::RESIDENT || !cfg!(feature = "alloc");

    pub(super) fn run_worker(&self, id: WorkerId) {
        let me = self.platform().current();
        loop {
            self.arrive(id, &me);
            self.emit(Event::WorkerStarted { worker: id.index() });
            let hooks = self.hooks();
            let mut runner =
                Runner::new(Turn::new(id, false), hooks.as_ref().map(|hooks| hooks.get()));
            if let Some(hooks) = runner.hooks {
                runner.is_set_up = self.contain(|| hooks.on_worker_start()).is_some();
            }
            self.work(&me, &mut runner);
            if let Some(hooks) = runner.hooks {
                self.contain(|| hooks.on_worker_stop());
            }
            drop(hooks);
            self.emit(Event::WorkerRetired { worker: id.index() });
            if self.lock(|machine, _| machine.depart(id)).is_some() {
                return;
            }
            if K::HAS_THREAD_LOCALS {
                // If no thread can take over, this one arrives again.
                drop(self.hold(|machine, _| machine.take_thread(id)));
                if self.spawn(id) {
                    return;
                }
            }
        }
    }

    /// Lies dormant until the slot has a worker.
    #[inline(never)]
    fn arrive(&self, id: WorkerId, me: &K::Thread) {
        let mut thread = Some(self.platform().current());
        while !self.hold(|machine, _| machine.arrive(id, &mut thread)) {
            self.platform().park(me, None, ParkReason::Other);
        }
    }

    /// Runs jobs until it is time to retire. Each takes one hold of the lock.
    #[inline]
    fn work(&self, me: &K::Thread, runner: &mut Runner<'_>) {
        let mut has_fired = false;
        loop {
            let mut next =
                self.lock(|machine, guard| machine.look(&mut runner.turn, has_fired, guard));
            while let Next::Run(job) = next {
                next = if !job.is_closure() {
                    self.run_tracked(job, runner)
                } else if Self::IS_FIRMWARE && job.is_bare() {
                    self.run_bare_closures(job, runner).map_or(Next::Sleep, |(spent, fate)| {
                        self.end_closure(spent, fate, Extras::NONE, &mut runner.turn)
                    })
                } else if !Self::IS_FIRMWARE && job.meta().extras.is_none() {
                    self.run_closure(job, Extras::NONE, runner)
                } else {
                    self.run_closure_with_extras(job, runner)
                };
            }
            has_fired = matches!(next, Next::FireTimers);
            match next {
                Next::Sleep => {
                    self.platform().park(me, runner.turn.wakes_at.as_deadline(), ParkReason::Idle)
                }
                Next::FireTimers => self.fire_due_timers(),
                Next::Run(_) | Next::LookAgain => {}
                Next::Retire => return,
            }
        }
    }

    /// A short cut for fixed storage. It goes on for as long as bare closures follow. It gives
    /// the last that ran if the machine has yet to hear of that, and otherwise the worker is to sleep.
    #[inline(never)]
    fn run_bare_closures(&self, mut job: Job, runner: &mut Runner<'_>) -> Option<(Job, Fate)> {
        loop {
            let fate = self.call_closure(&mut job, &Extras::NONE, runner);
            let next = match fate {
                Fate::Returned => {
                    self.hold(|machine, guard| machine.try_next_bare(job, &mut runner.turn, guard))
                }
                _ => Err(job),
            };
            match next {
                Ok(Some(next)) => job = next,
                Ok(None) => return None,
                Err(spent) => return Some((spent, fate)),
            }
        }
    }

    /// Runs a job inside the one that waits for it, with hooks and counters.
    pub(crate) fn run_nested(&self, job: Job, turn: Turn) {
        let hooks = self.hooks();
        let mut runner = Runner::new(turn, hooks.as_ref().map(|hooks| hooks.get()));
        self.platform().run_nested(|| {
            // Only a worker that helps a lane along meets a closure here.
            if cfg!(feature = "alloc") && job.is_closure() {
                self.run_closure_with_extras(job, &mut runner);
            } else {
                self.run_tracked(job, &mut runner);
            }
        });
    }

    /// Apart, so that the worker's loop has no code for extras.
    #[inline(never)]
    fn run_closure_with_extras(&self, mut job: Job, runner: &mut Runner<'_>) -> Next {
        let extras = job.take_extras();
        self.run_closure(job, extras, runner)
    }

    /// Runs a job that has no handle. One hold then counts it and takes the next.
    #[inline(always)]
    fn run_closure(&self, mut job: Job, mut extras: Extras, runner: &mut Runner<'_>) -> Next {
        let fate = self.call_closure(&mut job, &extras, runner);
        extras.close_span();
        self.end_closure(job, fate, extras, &mut runner.turn)
    }

    #[inline(always)]
    fn call_closure(&self, job: &mut Job, extras: &Extras, runner: &mut Runner<'_>) -> Fate {
        let outcome = self.run_with_hooks(job.meta().options.name, extras, runner, |context| {
            context.enter(|context| job.consume(Some(context)));
        });
        let fate = Fate::of(&outcome);
        if let Err(error) = outcome {
            self.contain(|| job.consume(None));
            self.contain(|| drop(error));
        }
        fate
    }

    #[cfg_attr(feature = "alloc", inline(always))]
    #[cfg_attr(not(feature = "alloc"), inline(never), expect(unused_mut))]
    fn end_closure(&self, mut job: Job, fate: Fate, extras: Extras, turn: &mut Turn) -> Next {
        let held = &extras;
        let next = self.lock_after_due_timers(
            #[inline(always)]
            move |machine, guard| {
                machine.count(fate);
                #[cfg(feature = "alloc")]
                if held.is_none() && machine.try_take_bare(&mut job, turn, guard) {
                    return Next::Run(job);
                }
                machine.memory.free_slot(job);
                machine.next(turn, held, guard)
            },
        );
        self.drop_extras(extras, next)
    }

    #[inline]
    fn run_tracked(&self, job: Job, runner: &mut Runner<'_>) -> Next {
        (self.ops_for(&job).run)(self, job, runner)
    }

    /// Runs `task` in its span and between the hooks, unless it is too late or a hook fails first.
    #[inline(always)]
    pub(super) fn run_with_hooks<R>(
        &self,
        name: Option<&'static str>,
        extras: &Extras,
        runner: &mut Runner<'_>,
        task: impl FnOnce(Context<'_>) -> R,
    ) -> Result<R, JoinError> {
        self.check_deadline(extras)?;
        let _entered = extras.enter_span();
        if let Some(hooks) = runner.hooks {
            self.before_task(hooks, runner).map_err(JoinError::panicked)?;
        }
        let outcome = self
            .catch(|| task(Context { extras, is_on_worker: true, ..Context::undisturbed(self) }));
        if let Some(hooks) = runner.hooks {
            self.after_task(hooks, name, outcome.as_ref().err(), &runner.turn);
        }
        outcome.map_err(JoinError::panicked)
    }

    #[inline]
    fn before_task(&self, hooks: &dyn Hooks, runner: &mut Runner<'_>) -> Result<(), Panic> {
        self.catch(|| {
            if cfg!(feature = "std") && !runner.is_set_up {
                hooks.on_worker_start();
                runner.is_set_up = true;
            }
            hooks.before_task();
        })
    }

    #[inline(never)]
    fn after_task(
        &self,
        hooks: &dyn Hooks,
        name: Option<&'static str>,
        panic: Option<&Panic>,
        turn: &Turn,
    ) {
        let times =
            turn.is_timed.then(|| (turn.waited_nanos, turn.started.elapsed_nanos(self.platform())));
        self.contain(|| hooks.after_task(Outcome { panic, name, times }));
    }

    #[inline(always)]
    fn catch<R>(&self, code: impl FnOnce() -> R) -> Result<R, Panic> {
        sync::catch(code).inspect_err(|panic| self.report(panic))
    }

    #[inline]
    pub(super) fn check_deadline(&self, extras: &Extras) -> Result<(), JoinError> {
        match extras.deadline.get() {
            Some(deadline) if self.platform().now() >= deadline => Err(JoinError::EXPIRED),
            _ => Ok(()),
        }
    }

    /// A lane's key is user code, which may use up the wake-up of a worker that is to sleep `next`.
    #[inline]
    pub(super) fn drop_extras(&self, extras: Extras, next: Next) -> Next {
        if extras.is_none() {
            return next;
        }
        self.contain(|| drop(extras));
        next.after_user_code()
    }

    /// Runs a job with no hooks or counters. Its panic goes to its handle, or else to the caller.
    pub(crate) fn run_uncounted(&self, job: Job, is_on_worker: bool) {
        self.end(job, Ending::Run { is_on_worker });
    }

    /// Drops a job unrun, and resolves its handle with `error`.
    pub(crate) fn discard(&self, job: Job, error: JoinError) {
        self.end(job, Ending::Discard(error));
    }

    fn end(&self, mut job: Job, ending: Ending) {
        if !job.is_closure() {
            return (self.ops_for(&job).end)(self, job, ending);
        }
        let extras = job.take_extras();
        let outcome = match ending {
            Ending::Run { is_on_worker } if self.check_deadline(&extras).is_ok() => {
                let context =
                    Context { extras: &extras, is_on_worker, ..Context::undisturbed(self) };
                let _entered = extras.enter_span();
                sync::catch(|| context.enter(|context| job.consume(Some(context))))
            }
            _ => Ok(()),
        };
        self.contain(|| job.consume(None));
        self.hold(|machine, _| machine.memory.free_slot(job));
        self.contain(|| drop(extras));
        outcome.unwrap_or_else(|panic| sync::resume(panic));
    }

    #[inline]
    fn ops_for(&self, job: &Job) -> &'static JobOps<K> {
        let ops = if job.item().is_some() { &self.items } else { &self.tasks };
        ops.get().unwrap_or_else(|| broken())
    }
}
