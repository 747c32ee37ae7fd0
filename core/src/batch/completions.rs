//! Results in the order that their tasks finish.

use alloc::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    task::Wake,
};
use core::{fmt, time::Duration};

use super::scope::ScopedHandle;
use crate::{
    context::Runtime,
    ctl::State,
    error::JoinError,
    extras::OwnLane,
    machine::{Help, Turn},
    pool::{Engine, Handle, PoolHandle},
    port::{Parker, Port, ThreadSpawner},
    raw::{lock::Guarded, wait::WaitQueue},
    time::Instant,
};

/// How soon a worker looks again at a task that is out of its reach for now, with no time of its own:
/// one in a busy lane, or a periodic one that runs elsewhere.
const RETRY: Duration = Duration::from_millis(10);

/// Yields the results of the handles pushed into it as they finish, failures too, each with the
/// number that `push` gave it. The JDK's `CompletionService`. Dropping it detaches the rest.
///
/// ```
/// let pool = ebbpool::ThreadPool::new(2);
/// let mut squares = pool.completions();
/// for n in 0..4 {
///     squares.push(pool.submit(move || n * n)?);
/// }
/// for (n, square) in squares {
///     assert_eq!(square?, n * n);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Completions<'a, T, P: Port> {
    inbox: Arc<Inbox<P>>,
    pub(super) pending: BTreeMap<usize, ScopedHandle<'a, T, P>>,
    pushed: usize,
    /// A reader that is a worker has tried to run those with lower numbers.
    untried: usize,
    /// Those of them that it is to try again, and when.
    retries: BTreeSet<(Instant, usize)>,
    has_seen_stop: bool,
}

struct Inbox<P: Port> {
    pool: P::Shared,
    finished: Guarded<VecDeque<usize>>,
}

impl<P: Port> Inbox<P> {
    fn post(&self, number: usize) {
        self.pool.engine().hold(|_, guard| {
            self.finished
                .with(guard, |finished| finished.get_or_insert_default().push_back(number));
            guard.notify_all(WaitQueue::about(self));
        });
    }
}

struct Notice<P: Port>(Arc<Inbox<P>>, usize);

impl<P: Port> Wake for Notice<P> {
    fn wake(self: Arc<Self>) {
        self.0.post(self.1);
    }
}

/// What came of a worker's try at one of its tasks.
pub(super) enum Tried {
    Ran,
    /// Waiting for it would never end.
    Hopeless(usize),
    /// There is nothing to try until then.
    Nothing(Instant),
}

/// # Results as they finish
impl<P: Port> PoolHandle<P> {
    /// An empty set of handles, to be read in the order that they finish.
    pub fn completions<'a, T>(&self) -> Completions<'a, T, P> {
        self.identified_engine();
        Completions {
            inbox: Arc::new(Inbox { pool: self.0.share(), finished: Guarded::new() }),
            pending: BTreeMap::new(),
            pushed: 0,
            untried: 0,
            retries: BTreeSet::new(),
            has_seen_stop: false,
        }
    }
}

impl<'a, T, P: Port> Completions<'a, T, P> {
    /// Adds a [`TaskHandle`](crate::TaskHandle) or a [`ScopedHandle`], and returns its number. They
    /// count from 0.
    pub fn push(&mut self, handle: impl Into<ScopedHandle<'a, T, P>>) -> usize {
        let (handle, number) = (handle.into(), self.pushed);
        self.pushed = number.wrapping_add(1);
        self.untried = self.untried.min(number);
        let notice = || Arc::new(Notice(Arc::clone(&self.inbox), number)).into();
        if !handle
            .in_pool()
            .is_some_and(|(engine, joinable)| engine.set_waker(joinable.task(), notice()))
        {
            self.inbox.post(number);
        }
        self.pending.insert(number, handle);
        number
    }

    /// As `next`, but gives `None` if no task finishes within `limit`. So that it keeps its limit, a
    /// worker runs tasks in place only if that is `Duration::MAX`.
    pub fn next_timeout(&mut self, limit: Duration) -> Option<(usize, Result<T, JoinError>)> {
        if self.is_empty() {
            return None;
        }
        if limit != Duration::MAX || !self.is_on_worker() {
            return self.next_by(self.engine().deadline(limit), false);
        }
        let mut until = Instant::ZERO;
        loop {
            if let Some(next) = self.next_by(until, true) {
                return Some(next);
            }
            until = match self.try_one(|_| ()) {
                Tried::Ran => Instant::ZERO,
                Tried::Hopeless(number) => return self.take(number),
                Tried::Nothing(until) => until,
            };
        }
    }

    /// How many results are still to come.
    pub fn len(&self) -> usize {
        self.pending.len()
    }

    /// Whether no result is still to come.
    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    /// Cancels every task that has not finished. Their results still come.
    pub fn cancel(&self) {
        ScopedHandle::cancel_all(self.pending.values());
    }

    fn engine(&self) -> &Engine<P::Platform> {
        self.inbox.pool.engine()
    }

    pub(super) fn has_result(&self) -> bool {
        self.engine().hold(|_, guard| {
            self.inbox
                .finished
                .with(guard, |finished| finished.as_ref().is_some_and(|all| !all.is_empty()))
        })
    }

    pub(super) fn is_on_worker(&self) -> bool {
        let first =
            self.pending.values().next().and_then(ScopedHandle::in_pool).map(|(engine, _)| engine);
        first
            .into_iter()
            .chain([self.engine()])
            .any(|engine| engine.platform().current_worker().is_some())
    }

    /// Waits until `deadline` at most. A worker that `helps` also returns when the pool stops.
    pub(super) fn next_by(
        &mut self,
        deadline: Instant,
        helps: bool,
    ) -> Option<(usize, Result<T, JoinError>)> {
        let mut number = None;
        let first = self.pending.values().next().filter(|_| helps).and_then(ScopedHandle::in_pool);
        let own_lane = first.map_or(OwnLane::NONE, |(_, first)| first.own_lane());
        let wait = || {
            self.engine().wait_until(WaitQueue::about(&*self.inbox), deadline, |machine, guard| {
                // One that was given up on may still have been posted.
                number = self.inbox.finished.with(guard, |finished| {
                    core::iter::from_fn(|| finished.as_mut()?.pop_front())
                        .find(|number| self.pending.contains_key(number))
                });
                number.is_some() || (helps && !self.has_seen_stop && machine.state() >= State::Stop)
            })
        };
        self.engine().as_lane_waiter(own_lane, wait);
        self.take(number?)
    }

    pub(super) fn take(&mut self, number: usize) -> Option<(usize, Result<T, JoinError>)> {
        Some((number, self.pending.remove(&number)?.join()))
    }

    /// Runs in place the first task that this worker can, as `join` would, and shows it to `before`
    /// first. Each is tried once, and again only when that may help.
    pub(super) fn try_one(&mut self, before: impl Fn(&ScopedHandle<'a, T, P>)) -> Tried {
        let now = self.engine().platform().now();
        if !self.has_seen_stop && self.engine().status().state() >= State::Stop {
            (self.has_seen_stop, self.untried) = (true, 0);
        }
        while let Some(number) = self.next_to_try(now) {
            let Some(handle) = self.pending.get(&number) else { continue };
            let Some((engine, joinable)) = handle.in_pool().filter(|_| !handle.is_finished())
            else {
                continue;
            };
            let Some(mut turn) = engine.platform().current_worker().map(|id| Turn::new(id, true))
            else {
                continue;
            };
            before(handle);
            let task = joinable.task();
            let help = engine.as_lane_waiter(joinable.own_lane(), || {
                engine.lock_after_due_timers(|machine, guard| {
                    task.watch(guard)
                        .then(|| machine.help(task, joinable.deadline, Some(&mut turn), guard))
                })
            });
            // A stop in progress is about to move it.
            let may_move = joinable.is_periodic || self.has_seen_stop;
            let again = match help {
                None => continue,
                Some(Help::GiveUp(_)) => return Tried::Hopeless(number),
                Some(Help::Wait(Instant::NEVER)) if !may_move => continue,
                Some(Help::Wait(Instant::NEVER)) => now.plus(RETRY),
                // By the clock of its own pool. At least a moment from now, so that this loop ends.
                Some(Help::Wait(due)) => {
                    now.plus_nanos(due.nanos_since(engine.platform().now()).max(1))
                }
                Some(Help::WaitForLane(_)) => {
                    self.retries.insert((now.plus(RETRY), number));
                    // Those behind it are probably in the same lane.
                    return Tried::Nothing(now.plus(RETRY / 10));
                }
                help => {
                    _ = engine
                        .as_lane_waiter(joinable.own_lane(), || engine.carry_out(help, Some(turn)));
                    if !handle.is_finished() {
                        self.retries.insert((now, number));
                    }
                    return Tried::Ran;
                }
            };
            self.retries.insert((again, number));
        }
        Tried::Nothing(self.retries.first().map_or(Instant::NEVER, |(time, _)| *time))
    }

    fn next_to_try(&mut self, now: Instant) -> Option<usize> {
        if self.retries.first().is_some_and(|(time, _)| *time < now) {
            return self.retries.pop_first().map(|(_, number)| number);
        }
        if let Some((&number, _)) = self.pending.range(self.untried..).next() {
            self.untried = number.saturating_add(1);
            return Some(number);
        }
        self.retries.first().filter(|(time, _)| *time == now)?;
        self.retries.pop_first().map(|(_, number)| number)
    }
}

impl<T, P: Port> Iterator for Completions<'_, T, P> {
    type Item = (usize, Result<T, JoinError>);

    /// Waits for the next task to finish. Gives `None` when there is none left.
    fn next(&mut self) -> Option<Self::Item> {
        self.next_timeout(Duration::MAX)
    }
}

impl<T, P: Port> fmt::Debug for Completions<'_, T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Completions").field("len", &self.len()).finish_non_exhaustive()
    }
}
