//! The ways to take the lock, and to wait.

use core::{mem, pin::pin, time::Duration};

use super::worker::JobOps;
use crate::{
    config::{Config, ConfigError},
    context::{Context, Runtime},
    ctl::{State, Status},
    error::{Interrupted, RejectError},
    hooks::HooksRef,
    machine::{Deferred, Machine, Pass, Worker},
    name::Name,
    port::{ParkReason, Platform, WorkerId},
    raw::{
        lock::{Guard, LateRef, Monitor, PoolId},
        memory::Arrays,
        wait::{WaitQueue, Waiter},
    },
    storage::Limits,
    sync::{self, Ordering, Panic, const_unless_loom},
    time::{Instant, nanos},
    trace::{self, Event},
    usage,
};

/// Nobody is notified there, so waiters look for themselves.
const POLL_IN_FORKED_CHILD: Duration = Duration::from_millis(1);

/// All of a pool that does not depend on its capacities.
#[repr(C)]
pub(crate) struct Engine<K: Platform> {
    /// The code for tasks with a handle, for work items and for timers. Each is set by its first use.
    pub(super) tasks: LateRef<JobOps<K>>,
    pub(super) items: LateRef<JobOps<K>>,
    pub(super) fire_timers: LateRef<fn(&Self)>,
    has_hooks: core::sync::atomic::AtomicBool,
    #[cfg(feature = "std")]
    pub(crate) buffers: std::sync::OnceLock<alloc::sync::Arc<crate::machine::Buffers<K>>>,
    pub(crate) monitor: Monitor<K, Machine<K>>,
}

/// A waiting thread's view of what it waits for.
pub(crate) enum Wait<R> {
    Over(R),
    /// Until it is notified, or at most until this time.
    Until(Instant),
}

/// Looks at the machine, and is told whether the waiter was notified. Gives how long to wait, if at all.
type Check<'a, K> = dyn FnMut(&mut Machine<K>, &mut Guard<'_, K>, bool) -> Option<Instant> + 'a;

impl<K: Platform> Engine<K> {
    const_unless_loom! {
        pub(super) fn new(platform: K, lock: K::Lock) -> Self {
            Self {
                tasks: LateRef::new(),
                items: LateRef::new(),
                fire_timers: LateRef::new(),
                has_hooks: core::sync::atomic::AtomicBool::new(false),
                #[cfg(feature = "std")]
                buffers: std::sync::OnceLock::new(),
                monitor: Monitor::new(platform, lock, Machine::new()),
            }
        }
    }

    #[inline]
    pub(crate) const fn platform(&self) -> &K {
        &self.monitor.base.platform
    }

    #[inline]
    pub(crate) fn id(&self) -> PoolId {
        self.monitor.base.pool()
    }

    /// One hold of the lock, and then the deferred actions that it leaves.
    #[inline(always)]
    pub(crate) fn lock<R>(
        &self,
        section: impl FnOnce(&mut Machine<K>, &mut Guard<'_, K>) -> R,
    ) -> R {
        let (answer, has_deferred) = self.hold(
            #[inline(always)]
            |machine, guard| (section(machine, guard), machine.take_deferred()),
        );
        if has_deferred {
            self.run_deferred();
        }
        answer
    }

    /// As [`lock`](Self::lock), for a decision that must see the due timers in the queue.
    #[inline(always)]
    pub(crate) fn lock_after_due_timers<R>(
        &self,
        section: impl FnOnce(&mut Machine<K>, &mut Guard<'_, K>) -> R,
    ) -> R {
        let (mut section, mut has_fired) = (Some(section), false);
        loop {
            let answer = self.lock(
                #[inline(always)]
                |machine, guard| {
                    let is_on_time = !machine.timer_is_due(guard) || has_fired;
                    section.take_if(|_| is_on_time).map(|section| section(machine, guard))
                },
            );
            if let Some(answer) = answer {
                return answer;
            }
            self.fire_due_timers();
            has_fired = true;
        }
    }

    /// One hold of the lock, which runs no user code: deferred actions stay for the next.
    #[inline(always)]
    pub(crate) fn hold<R>(
        &self,
        section: impl FnOnce(&mut Machine<K>, &mut Guard<'_, K>) -> R,
    ) -> R {
        let (answer, wakeups) = self.monitor.with(section);
        self.platform().flush(wakeups);
        answer
    }

    pub(super) fn fire_due_timers(&self) {
        self.fire_timers.get().into_iter().for_each(|fire| fire(self));
    }

    #[cold]
    fn run_deferred(&self) {
        let mut pass = Pass::NEW;
        while let Some(action) = self.hold(|machine, guard| machine.next_deferred(&mut pass, guard))
        {
            match action {
                Deferred::Wake(waker) => drop(self.contain(|| waker.wake())),
                Deferred::Spawn(id) => pass.may_spawn = self.spawn_spare(id),
                Deferred::Again => {}
                Deferred::Terminate => self.terminate(),
            }
        }
    }

    fn terminate(&self) {
        let user = self.hold(|machine, _| machine.user.take());
        self.in_role(WaitQueue::ENDING, || {
            self.contain(|| user.hooks.as_ref().map(|hooks| hooks.get().on_terminated()));
            // Apart, or a destructor's panic during the hook's would abort.
            self.contain(|| drop(user.hooks));
            #[cfg(feature = "alloc")]
            user.kept.into_iter().for_each(|value| _ = self.contain(|| drop(value)));
        });
        self.emit(Event::Entered(State::Terminated));
        self.hold(|machine, guard| machine.terminate(guard));
    }

    /// Says whether the thread started.
    pub(super) fn spawn(&self, id: WorkerId) -> bool {
        !K::RESIDENT && self.in_role(WaitQueue::SPAWNING, || self.platform().spawn(id).is_ok())
    }

    /// Spawns a worker that has no first job. It may leave deferred actions.
    pub(super) fn spawn_spare(&self, id: WorkerId) -> bool {
        let has_started = self.spawn(id);
        if !K::RESIDENT {
            self.hold(|machine, guard| machine.spare_spawned(id, has_started, guard));
        }
        has_started
    }

    /// Sleeps in `queue` until `check` says that the wait is over. `check` runs under the lock, in the
    /// same hold that joins the queue, and is told whether this thread was notified.
    #[inline]
    pub(crate) fn wait<R>(
        &self,
        queue: WaitQueue,
        mut check: impl FnMut(&mut Machine<K>, &mut Guard<'_, K>, bool) -> Wait<R>,
    ) -> R {
        let mut answer = None;
        self.wait_as(queue, 0, ParkReason::Other, &mut |machine, guard, was_notified| {
            match check(machine, guard, was_notified) {
                Wait::Over(over) => answer = Some(over),
                Wait::Until(until) => return Some(until),
            }
            None
        });
        answer.unwrap_or_else(|| sync::broken())
    }

    pub(super) fn wait_as(
        &self,
        queue: WaitQueue,
        priority: i32,
        reason: ParkReason,
        check: &mut Check<'_, K>,
    ) {
        usage::WAITERS.enable();
        let waiter =
            pin!(Waiter::new(&self.monitor, queue, priority, Some(self.platform().current())));
        let waiter = waiter.into_ref();
        loop {
            let (until, must_look_again) = self.lock_after_due_timers(|machine, guard| {
                let until = check(machine, guard, waiter.was_notified(guard));
                if until.is_some() {
                    waiter.register(guard);
                    machine.note_waiter();
                } else {
                    waiter.leave(guard);
                }
                // Deferred actions run user code, which may use up a wake-up.
                (until, machine.has_deferred())
            });
            match until {
                None => return,
                Some(_) if must_look_again => {}
                Some(_) if self.platform().is_forked() => {
                    let until = self.deadline(POLL_IN_FORKED_CHILD);
                    self.platform().park(waiter.thread(), Some(until), reason);
                }
                Some(until) => self.platform().park(waiter.thread(), until.as_deadline(), reason),
            }
        }
    }

    /// Sleeps in `queue` until `is_ready`, asked under the lock, or gives false at `deadline`.
    pub(crate) fn wait_until(
        &self,
        queue: WaitQueue,
        deadline: Instant,
        mut is_ready: impl FnMut(&mut Machine<K>, &mut Guard<'_, K>) -> bool,
    ) -> bool {
        self.wait(queue, |machine, guard, _| {
            if is_ready(machine, guard) {
                Wait::Over(true)
            } else if deadline != Instant::NEVER && guard.now() >= deadline {
                Wait::Over(false)
            } else {
                Wait::Until(deadline)
            }
        })
    }

    /// The first reading of the clock at which `span` has surely passed.
    pub(crate) fn deadline(&self, span: Duration) -> Instant {
        self.platform().now().surely_after(nanos(span), self.platform().resolution())
    }

    /// Runs `code`, with the calling thread recorded as having `role` meanwhile.
    #[inline]
    pub(crate) fn in_role<R>(&self, role: WaitQueue, code: impl FnOnce() -> R) -> R {
        let mark = pin!(Waiter::new(&self.monitor, role, 0, Some(self.platform().current())));
        let mark = mark.into_ref();
        self.hold(|_, guard| mark.register(guard));
        code()
    }

    /// Runs a hook, destructor or waker. Its panic is counted, and goes no further.
    #[inline]
    pub(crate) fn contain<R>(&self, code: impl FnOnce() -> R) -> Option<R> {
        sync::catch(code).map_err(|panic| self.swallow(panic)).ok()
    }

    #[cold]
    pub(super) fn swallow(&self, panic: Panic) {
        self.report(&panic);
        sync::dispose(panic);
        self.hold(|machine, _| machine.count_panic());
    }

    pub(super) fn report(&self, panic: &Panic) {
        self.emit(Event::Panicked(sync::message(panic)));
    }

    pub(super) fn announce(&self, error: RejectError) -> RejectError {
        self.emit(Event::Refused(error.reason));
        error
    }

    #[inline]
    pub(super) fn emit(&self, event: Event<'_>) {
        trace::emit(|| self.name(), event);
    }

    pub(super) fn name(&self) -> Name {
        self.hold(|machine, _| machine.user.name())
    }

    #[inline]
    pub(super) fn hooks(&self) -> Option<HooksRef> {
        let has_hooks = self.has_hooks.load(Ordering::Relaxed) && usage::HOOKS.is_used();
        has_hooks.then(|| self.hold(|machine, _| machine.user.hooks.clone()))?
    }

    pub(super) fn set_hooks(&self, hooks: HooksRef) {
        let old = self.hold(|machine, _| machine.user.hooks.replace(hooks));
        usage::HOOKS.enable();
        self.has_hooks.store(true, Ordering::Relaxed);
        mem::drop(old);
    }

    pub(super) fn use_arrays(&'static self, arrays: &Arrays<Worker<K::Thread>>) {
        self.monitor.identify_by_address();
        self.hold(|machine, guard| machine.use_arrays(arrays, guard));
    }

    pub(super) fn start(
        &self,
        name: Name,
        config: &Config,
        limits: &'static Limits,
        workers: usize,
    ) -> Result<(), ConfigError> {
        self.hold(|machine, _| {
            machine.start(name, config, limits, workers)?;
            #[cfg(feature = "std")]
            machine.make_buffers().map(|buffers| self.buffers.set(buffers));
            Ok(())
        })
    }
}

impl<K: Platform> Runtime for Engine<K> {
    #[inline]
    fn status(&self) -> Status {
        Status(self.monitor.base.status.load(Ordering::Acquire))
    }

    fn now(&self) -> Instant {
        self.platform().now()
    }

    fn resolution(&self) -> Duration {
        self.platform().resolution()
    }

    fn sleep_until(&self, end: Instant, context: &Context<'_>) -> Result<(), Interrupted> {
        let can_be_cancelled = context.task.is_some() || context.group.is_some();
        if let Some(sleep) = self.tasks.get().and_then(|ops| ops.sleep).filter(|_| can_be_cancelled)
        {
            return sleep(self, end, context);
        }
        // Only a shutdown interrupts a job that has no handle, and it wakes every worker.
        let me = self.platform().current();
        while !self.hold(|_, _| context.is_interrupted()) {
            if self.platform().now() >= end {
                return Ok(());
            }
            self.platform().park(&me, end.as_deadline(), ParkReason::Other);
        }
        Err(Interrupted)
    }
}
