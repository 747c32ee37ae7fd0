//! Waiting for a task, and cancelling it.

use core::{
    fmt,
    panic::{RefUnwindSafe, UnwindSafe},
    pin::Pin,
    task::{self, Poll, Waker},
    time::Duration,
};

use super::{Engine, Wait};
use crate::{
    error::JoinError,
    extras::{Deadline, OwnLane},
    machine::{Help, Turn, Withdrawal},
    meta::Place,
    port::{Parker, Platform, Port, WorkerId},
    raw::{
        job::Job,
        scope::Group,
        task::{JoinRef, Task},
    },
    sync::broken,
    time::{duration, nanos},
};

/// What a cancel did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Cancel {
    /// The task had not started. It is dropped, and its place is free.
    Removed,
    /// The task is running, and its [`Context`](crate::Context) now says to stop. Joining waits for
    /// it, and gives what it returns.
    Interrupted,
    /// The task has finished, or was cancelled before.
    TooLate,
}

/// What every kind of handle holds of its task.
pub(crate) struct Joinable<T> {
    /// Taken only by `release`.
    join: Option<JoinRef<T>>,
    pub(crate) deadline: Deadline,
    /// The lane that it shares with its submitter, to detect a join that could never end.
    own_lane: OwnLane,
    pub(crate) is_periodic: bool,
}

impl<T> Joinable<T> {
    #[inline]
    pub(crate) fn new(join: JoinRef<T>, deadline: Deadline, own_lane: OwnLane) -> Self {
        Self { join: Some(join), deadline, own_lane, is_periodic: false }
    }

    /// The innermost of the task's lanes in which the running task is known to have a place.
    #[inline]
    pub(crate) fn own_lane(&self) -> OwnLane {
        #[cfg(feature = "alloc")]
        return crate::machine::Lane::held_by_running_task(|lane| {
            self.own_lane.is(lane) || lane.holds(self.task())
        });
        #[cfg(not(feature = "alloc"))]
        self.own_lane
    }

    /// Waits until the task has finished, or fails if that wait could never end.
    #[inline]
    fn wait<K: Platform>(&self, engine: &Engine<K>) -> Result<(), JoinError> {
        engine.join(self.task(), self.deadline, self.own_lane())
    }

    #[inline]
    pub(crate) fn task(&self) -> &JoinRef<T> {
        self.join.as_ref().unwrap_or_else(|| broken())
    }

    #[inline]
    pub(crate) fn join<K: Platform>(&mut self, engine: &Engine<K>) -> Result<T, JoinError> {
        if !self.task().is_finished() {
            self.wait(engine)?;
        }
        self.take_result()
    }

    #[inline]
    fn take_result(&mut self) -> Result<T, JoinError> {
        self.join
            .as_mut()
            .and_then(JoinRef::take)
            .expect("this task's result was taken by an earlier await")
    }

    /// Gives up the task, and drops a result that was not taken. A panic goes to `group`.
    #[inline]
    pub(crate) fn release<K: Platform>(&mut self, engine: &Engine<K>, group: Option<&Group>) {
        while let Some(join) = self.join.take() {
            match join.release(&engine.monitor) {
                Ok(cell) => engine.free(cell),
                Err(join) => engine.drop_result(self.join.insert(join).take(), group),
            }
        }
    }
}

/// The result of a task, to [`join`](Self::join) or to `.await`. The JDK's `Future`.
///
/// Every handle resolves, whatever becomes of its task. Dropping it lets the task run on.
///
/// ```
/// use std::time::Duration;
///
/// let pool = ebbpool::ThreadPool::single();
/// let later = pool.schedule(Duration::from_secs(3600), || "too late")?;
/// assert!(!later.wait_timeout(Duration::from_millis(1)));
/// assert_eq!(later.cancel(), ebbpool::Cancel::Removed);
/// assert!(later.join().unwrap_err().is_cancelled());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct TaskHandle<T, P: Port> {
    pool: P::Shared,
    pub(crate) joinable: Joinable<T>,
    cancels_on_drop: bool,
}

impl<T, P: Port> UnwindSafe for TaskHandle<T, P> {}
impl<T, P: Port> RefUnwindSafe for TaskHandle<T, P> {}

impl<T, P: Port> TaskHandle<T, P> {
    #[inline]
    pub(super) fn new(pool: P::Shared, joinable: Joinable<T>) -> Self {
        Self { pool, joinable, cancels_on_drop: false }
    }

    /// Waits for the task. By then its captures are dropped, the stats count it, and its worker is
    /// free. A worker that joins a queued task of its own pool runs it in place.
    ///
    /// # Errors
    ///
    /// Fails if the task panicked, or was cancelled, discarded or expired before it started. It also
    /// fails where the wait could never end: in the task itself, in a lane whose every running task
    /// waits for another of that lane, and on a worker of a stopped pool whose `shutdown_now` has
    /// returned the task.
    pub fn join(mut self) -> Result<T, JoinError> {
        self.joinable.join(self.pool.engine())
    }

    /// Waits for at most `limit`, and says whether the task has finished. So that it keeps its limit,
    /// a worker runs the task in place only if that is `Duration::MAX`.
    pub fn wait_timeout(&self, limit: Duration) -> bool {
        let (engine, task) = (self.engine(), self.joinable.task());
        if limit == Duration::MAX {
            return self.joinable.wait(engine).is_ok();
        }
        let Some(expiry) = self.joinable.deadline.get() else {
            return engine.wait_for_task(task, limit);
        };
        let now = || engine.platform().now();
        let end = now().plus(limit);
        if !engine.wait_for_task(task, expiry.min(end).since(now())) {
            engine.expire_if_late(task, self.joinable.deadline);
        }
        engine.wait_for_task(task, end.since(now()))
    }

    /// Whether `join` would return at once.
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.joinable.task().is_finished()
    }

    /// Drops the task if it has not started, and interrupts it if it has.
    pub fn cancel(&self) -> Cancel {
        self.engine().cancel(self.joinable.task())
    }

    /// Makes dropping this handle cancel the task, as an async time-out or `select!` expects.
    #[must_use = "dropping the handle cancels the task"]
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancels_on_drop = true;
        self
    }

    /// For a timer that is not yet due, the time until it is. The JDK's `getDelay`.
    pub fn time_until_due(&self) -> Option<Duration> {
        let task: &Task = self.joinable.task();
        self.engine().hold(|machine, guard| machine.time_until_due(task, guard)).map(duration)
    }

    /// Makes a timer due `delay` from now, and gives true. Once it is due, it gives false and changes
    /// nothing, as it does for a time that a shutdown would not wait for. For a periodic task it moves
    /// the next run, and those after it follow.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = ebbpool::ThreadPool::new(1);
    /// let time_out = pool.schedule(Duration::from_secs(3600), || "idle")?;
    /// assert!(time_out.reschedule(Duration::from_millis(1)));
    /// assert_eq!(time_out.join()?, "idle");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn reschedule(&self, delay: Duration) -> bool {
        let task: &Task = self.joinable.task();
        self.engine().lock(|machine, guard| machine.reschedule(task, nanos(delay), guard))
    }

    #[inline]
    pub(crate) fn engine(&self) -> &Engine<P::Platform> {
        self.pool.engine()
    }
}

impl<T, P: Port> Future for TaskHandle<T, P> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Self::Output> {
        if !self.is_finished()
            && self.engine().set_waker(self.joinable.task(), context.waker().clone())
        {
            return Poll::Pending;
        }
        Poll::Ready(self.joinable.take_result())
    }
}

impl<T, P: Port> Drop for TaskHandle<T, P> {
    #[inline]
    fn drop(&mut self) {
        if self.cancels_on_drop && !self.is_finished() {
            self.cancel();
        }
        self.joinable.release(self.pool.engine(), None);
    }
}

impl<T, P: Port> fmt::Debug for TaskHandle<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskHandle").field("is_finished", &self.is_finished()).finish()
    }
}

impl<K: Platform> Engine<K> {
    fn join(&self, task: &Task, deadline: Deadline, own_lane: OwnLane) -> Result<(), JoinError> {
        if self.platform().is_forked() && !task.is_finished() && task.place() != Place::Stranded {
            return Err(JoinError::CANCELLED);
        }
        let worker = self.platform().current_worker();
        match worker {
            Some(id) => _ = self.run_from_buffer(id, |job| job.is(task)),
            None => self.platform().poll(|| task.is_finished()),
        }
        self.as_lane_waiter(own_lane, || {
            while !task.is_finished() {
                let mut turn = worker.map(|id| Turn::new(id, true));
                let help = self.wait(task.wait_queue(), |machine, guard, _| {
                    if !task.watch(guard) {
                        return Wait::Over(None);
                    }
                    machine.help(task, deadline, turn.as_mut(), guard).into()
                });
                self.carry_out(help, turn)?;
            }
            Ok(())
        })
    }

    /// Does what the machine told a waiter to do, other than to wait.
    pub(crate) fn carry_out(
        &self,
        help: Option<Help>,
        turn: Option<Turn>,
    ) -> Result<(), JoinError> {
        match (help, turn) {
            (Some(Help::Run(job)), Some(turn)) => self.run_nested(job, turn),
            (Some(Help::RunStranded(job)), turn) => {
                self.platform().run_nested(|| self.run_uncounted(job, turn.is_some()));
            }
            (Some(Help::Expire(job)), _) => self.discard(job, JoinError::EXPIRED),
            (Some(Help::GiveUp(error)), _) => return Err(error),
            _ => {}
        }
        Ok(())
    }

    /// Runs a job of this worker's own buffer in place, and says whether there was one.
    #[inline]
    #[cfg_attr(not(feature = "std"), expect(unused_variables))]
    pub(crate) fn run_from_buffer(&self, id: WorkerId, wanted: impl Fn(&Job) -> bool) -> bool {
        #[cfg(feature = "std")]
        if let Some(job) = self.buffers.get().and_then(|buffers| buffers.take_if(id, wanted)) {
            self.run_nested(job, Turn::new(id, true));
            return true;
        }
        false
    }

    /// Runs `wait`, with the running task recorded as waiting for `lane` and those round it. So the
    /// machine can tell when all of a lane's places are held by such waiters.
    #[inline]
    #[cfg_attr(not(feature = "alloc"), expect(unused_variables))]
    pub(crate) fn as_lane_waiter<R>(&self, lane: OwnLane, wait: impl FnOnce() -> R) -> R {
        #[cfg(feature = "alloc")]
        if lane != OwnLane::NONE
            && let Some((role, outer)) = crate::machine::Lane::role_in(lane)
        {
            return self.in_role(role, || {
                // This may be the last place, and another's wait the one that has to fail.
                self.hold(|machine, guard| machine.notify_lane_helpers(guard));
                self.as_lane_waiter(outer, wait)
            });
        }
        wait()
    }

    fn expire_if_late(&self, task: &Task, deadline: Deadline) {
        if !self.platform().is_forked() {
            let help = self.lock(|machine, guard| machine.help(task, deadline, None, guard));
            _ = self.carry_out(Some(help), None);
        }
    }

    pub(crate) fn wait_for_task(&self, task: &Task, limit: Duration) -> bool {
        task.is_finished()
            || (!self.platform().is_forked()
                && self.wait_until(task.wait_queue(), self.deadline(limit), |_, guard| {
                    !task.watch(guard)
                }))
    }

    pub(crate) fn cancel(&self, task: &Task) -> Cancel {
        if self.platform().is_forked() {
            return Cancel::TooLate;
        }
        match self.lock(|machine, guard| machine.cancel(task, guard)) {
            Withdrawal::Removed(job) => {
                // Its closure may hold a handle that cancels in turn, and so on down a chain.
                self.platform().run_nested(|| self.discard(job, JoinError::CANCELLED));
                Cancel::Removed
            }
            Withdrawal::Interrupted => Cancel::Interrupted,
            Withdrawal::TooLate => Cancel::TooLate,
        }
    }

    /// Has `waker` woken when the task finishes or is stranded, or gives false if it already has.
    pub(crate) fn set_waker(&self, task: &Task, waker: Waker) -> bool {
        // The waker that is left over is dropped out here, after the lock.
        let mut waker = Some(waker);
        self.hold(|_, guard| task.place() != Place::Stranded && task.set_waker(&mut waker, guard))
    }

    /// Drops a result that nobody took. A panic goes to `group`.
    pub(crate) fn drop_result<T>(
        &self,
        result: Option<Result<T, JoinError>>,
        group: Option<&Group>,
    ) {
        match result {
            Some(Err(error)) => {
                error.take_panic().into_iter().for_each(|panic| self.abandon(panic, group))
            }
            value => _ = self.contain(|| drop(value)),
        }
    }
}

impl From<Help> for Wait<Option<Help>> {
    fn from(help: Help) -> Self {
        match help {
            Help::Wait(until) | Help::WaitForLane(until) => Self::Until(until),
            help => Self::Over(Some(help)),
        }
    }
}
