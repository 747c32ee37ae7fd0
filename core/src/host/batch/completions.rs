//! Results in the order that their tasks finish.

use alloc::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    task::Wake,
    vec::Vec,
};
use core::{fmt, ptr, time::Duration};

use super::cancel_all;
use crate::{
    api::{PoolHandle, Port, ScopedHandle, handle::Handle},
    executor::{ANY, Help, Want},
    port::{Parker, ThreadSpawner},
    raw::{job::Class, lock::LockCell},
    types::{
        error::JoinError,
        time::{Instant, nanos},
    },
};

/// How soon a reader looks again at a task of another pool that it could not run, since that pool will not say.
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
    /// A reader that may run tasks has tried those with lower numbers.
    untried: usize,
    /// Those of them that it has yet to run, by what they wait for: a time, or a lane.
    held_back: BTreeMap<(Instant, usize), VecDeque<usize>>,
}

struct Inbox<P: Port> {
    pool: P::Shared,
    finished: LockCell<VecDeque<usize>>,
}

impl<P: Port> Inbox<P> {
    fn topic(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    fn post(&self, number: usize) {
        let mut pool = self.pool.executor.lock();
        self.finished.with(pool.exclusive(), |finished| finished.push_back(number));
        if !pool.platform().is_forked() {
            pool.notify_topic(self.topic());
        }
    }
}

struct Notice<P: Port>(Arc<Inbox<P>>, usize);

impl<P: Port> Wake for Notice<P> {
    fn wake(self: Arc<Self>) {
        self.0.post(self.1);
    }
}

/// What came of a try at the pending tasks.
enum Tried {
    LookAgain,
    /// Waiting for this one would never end.
    Hopeless(usize),
    Nothing,
}

/// # Results as they finish
impl<P: Port> PoolHandle<P> {
    /// An empty set of handles, to be read in the order that they finish.
    pub fn completions<'a, T>(&self) -> Completions<'a, T, P> {
        Completions {
            inbox: Arc::new(Inbox {
                pool: self.0.share(),
                finished: LockCell::new(VecDeque::new()),
            }),
            pending: BTreeMap::new(),
            pushed: 0,
            untried: 0,
            held_back: BTreeMap::new(),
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
        if !handle.in_pool().is_some_and(|(pool, task)| pool.set_waker(task, notice())) {
            self.inbox.post(number);
        }
        self.pending.insert(number, handle);
        number
    }

    /// As `next`, but gives `None` if no task finishes within `limit`. So that it keeps its limit, a
    /// worker runs tasks in place only if that is `Duration::MAX`.
    pub fn next_timeout(&mut self, limit: Duration) -> Option<(usize, Result<T, JoinError>)> {
        let until = self.inbox.pool.executor.after(nanos(limit));
        self.next_by(until, if limit == Duration::MAX { Instant::ZERO } else { Instant::NEVER })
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
        cancel_all(self.pending.values());
    }

    pub(super) fn has_result(&self) -> bool {
        self.inbox
            .finished
            .with(self.inbox.pool.executor.lock().exclusive(), |finished| !finished.is_empty())
    }

    /// Waits until `until` at most. From `helps_from` on, a worker runs tasks in place.
    pub(super) fn next_by(
        &mut self,
        until: Instant,
        helps_from: Instant,
    ) -> Option<(usize, Result<T, JoinError>)> {
        let inbox = Arc::clone(&self.inbox);
        let (executor, mut tried_at) = (&inbox.pool.executor, None);
        // The pool of the handles need not be the one that this was made from.
        let is_worker = |pool: &crate::executor::Executor<_>| {
            ThreadSpawner::current_worker(&pool.platform).is_some()
        };
        let is_worker = is_worker(executor)
            || self.pending.values().next()?.in_pool().is_some_and(|(pool, _)| is_worker(pool));
        let mut pool = executor.lock();
        loop {
            // One that was given up on may still have been posted.
            let finished = inbox.finished.with(pool.exclusive(), |finished| {
                core::iter::from_fn(|| finished.pop_front())
                    .find(|number| self.pending.contains_key(number))
            });
            if finished.is_some() || self.is_empty() {
                drop(pool);
                return self.take(finished?);
            }
            let has_limit = until != Instant::NEVER
                || (is_worker && helps_from != Instant::ZERO)
                || !self.held_back.is_empty();
            let now = if has_limit { executor.platform.now() } else { Instant::ZERO };
            let helps = (is_worker && now >= helps_from) || !pool.can_run_jobs();
            if helps && tried_at != Some(pool.notices) {
                let notices = pool.notices;
                match pool.unlocked(|| self.try_one()) {
                    Tried::LookAgain => tried_at = None,
                    Tried::Nothing => tried_at = Some(notices),
                    Tried::Hopeless(number) => {
                        drop(pool);
                        return self.take(number);
                    }
                }
            } else if now >= until {
                return None;
            } else {
                let (wakes_at, also) = if helps {
                    self.obstacle()
                } else {
                    (if is_worker { helps_from } else { until }, 0)
                };
                pool.sleep_as_waiter(inbox.topic(), also, wakes_at.min(until));
                tried_at = None;
            }
        }
    }

    fn take(&mut self, number: usize) -> Option<(usize, Result<T, JoinError>)> {
        Some((number, self.pending.remove(&number)?.join()))
    }

    /// Until when a reader that has found nothing to run may sleep, and what else must wake it.
    fn obstacle(&self) -> (Instant, usize) {
        match self.held_back.first_key_value() {
            None => (Instant::NEVER, 0),
            // All wait for one lane, so the reader does, and may be part of a deadlock there.
            Some((&(Instant::NEVER, lane @ 1..), all)) if all.len() >= self.pending.len() => {
                (Instant::NEVER, lane)
            }
            Some((&(until, _), _)) => (until, ANY),
        }
    }

    /// Runs in place the first task that this thread can, as `join` would. It tries each once, and after that only
    /// the first behind each obstacle.
    fn try_one(&mut self) -> Tried {
        let now = self.inbox.pool.executor.platform.now();
        let due =
            self.held_back.range(..=(now, ANY)).chain(self.held_back.range((Instant::NEVER, 0)..));
        for obstacle in Vec::from_iter(due.map(|(obstacle, _)| *obstacle)) {
            while let Some(&number) = self.held_back.get(&obstacle).and_then(VecDeque::front) {
                match self.try_task(number) {
                    Err(tried) => return tried,
                    Ok(Some(same)) if same == obstacle => break,
                    Ok(other) => {
                        self.held_back.get_mut(&obstacle).and_then(VecDeque::pop_front);
                        self.hold_back(number, other);
                    }
                }
            }
            if self.held_back.get(&obstacle).is_some_and(VecDeque::is_empty) {
                self.held_back.remove(&obstacle);
            }
        }
        while let Some((&number, _)) = self.pending.range(self.untried..).next() {
            match self.try_task(number) {
                Err(tried) => return tried,
                Ok(obstacle) => self.hold_back(number, obstacle),
            }
            self.untried = number.saturating_add(1);
        }
        Tried::Nothing
    }

    fn hold_back(&mut self, number: usize, obstacle: Option<(Instant, usize)>) {
        if let Some(obstacle) = obstacle {
            self.held_back.entry(obstacle).or_default().push_back(number);
        }
    }

    /// Gives what the task waits for, if this thread may have to run it later.
    fn try_task(&self, number: usize) -> Result<Option<(Instant, usize)>, Tried> {
        let handle = self.pending.get(&number).filter(|handle| !handle.is_finished());
        let Some((executor, task)) = handle.and_then(ScopedHandle::in_pool) else {
            return Ok(None);
        };
        let (own, help) = (&self.inbox.pool.executor, executor.lock().help(Want::Job(task)));
        match help {
            Help::LookAgain => Err(Tried::LookAgain),
            Help::GiveUp(_) => Err(Tried::Hopeless(number)),
            Help::Sleep { until: Instant::NEVER, also: 0 } if task.class() != Class::Periodic => {
                Ok(None)
            }
            Help::Sleep { .. } if !ptr::eq(executor, own) => {
                Ok(Some((own.platform.now().plus(RETRY), 0)))
            }
            Help::Sleep { until, also } => Ok(Some((until, also))),
        }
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
