//! Results in the order that their tasks finish.

use alloc::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    task::Wake,
};
use core::{fmt, time::Duration};

use super::{handle::TaskHandle, scope::ScopedHandle};
use crate::{
    error::JoinError,
    lock::{Guarded, Key, wait::Threads},
    pool::{PoolHandle, Port},
};

/// Yields the results of the handles pushed into it as they finish, failures too, each with the
/// number that `push` gave it. The JDK's `CompletionService`. Dropping it detaches the rest.
///
/// ```
/// let pool = ebbpool::ThreadPool::fixed(2);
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
    pending: BTreeMap<usize, ScopedHandle<'a, T, P>>,
    pushed: usize,
}

struct Inbox<P: Port> {
    pool: PoolHandle<P>,
    finished: Guarded<VecDeque<usize>>,
    reader: Threads,
}

impl<P: Port> Inbox<P> {
    fn edit<R>(&self, key: Key<'_>, edit: impl FnOnce(&mut VecDeque<usize>) -> R) -> R {
        let mut finished = self.finished.replace(VecDeque::new(), key);
        let answer = edit(&mut finished);
        self.finished.replace(finished, key);
        answer
    }

    fn post(&self, number: usize) {
        self.pool.pool.inspect(|_, hold| {
            self.edit(hold.key, |finished| finished.push_back(number));
            hold.call_all(&self.reader);
        });
    }

    fn take(&self, limit: Duration) -> Option<usize> {
        let mut number = None;
        self.pool.pool.wait_for(&self.reader, limit, |key| {
            number = self.edit(key, VecDeque::pop_front);
            number.is_some()
        });
        number
    }
}

struct Notice<P: Port>(Arc<Inbox<P>>, usize);

impl<P: Port> Wake for Notice<P> {
    fn wake(self: Arc<Self>) {
        self.0.post(self.1);
    }
}

impl<P: Port> PoolHandle<P> {
    /// An empty set of handles, to be read in the order that they finish.
    pub fn completions<'a, T>(&self) -> Completions<'a, T, P> {
        Completions {
            inbox: Arc::new(Inbox {
                pool: self.clone(),
                finished: Guarded::new(VecDeque::new()),
                reader: Threads::new(),
            }),
            pending: BTreeMap::new(),
            pushed: 0,
        }
    }
}

impl<'a, T, P: Port> Completions<'a, T, P> {
    /// Adds a [`TaskHandle`] or a [`ScopedHandle`], and returns its number. They count from 0.
    pub fn push(&mut self, handle: impl Into<ScopedHandle<'a, T, P>>) -> usize {
        let (handle, number) = (handle.into(), self.pushed);
        self.pushed = number.wrapping_add(1);
        let notice = Arc::new(Notice(Arc::clone(&self.inbox), number));
        if !handle.in_pool().is_some_and(|handle| handle.notify(notice.into())) {
            self.inbox.post(number);
        }
        self.pending.insert(number, handle);
        number
    }

    /// As `next`, but gives `None` if no task finishes within `limit`.
    pub fn next_timeout(&mut self, limit: Duration) -> Option<(usize, Result<T, JoinError>)> {
        if self.is_empty() {
            return None;
        }
        let number =
            if limit == Duration::MAX { self.take_helping() } else { self.inbox.take(limit) }?;
        Some((number, self.pending.remove(&number)?.join()))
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
        TaskHandle::cancel_all(self.pending.values().filter_map(ScopedHandle::in_pool));
    }

    /// A worker runs a queued task in place, as it does in `join`.
    fn take_helping(&self) -> Option<usize> {
        let mut in_pool = self.pending.values().filter_map(ScopedHandle::in_pool);
        loop {
            if let Some(number) = self.inbox.take(Duration::ZERO) {
                return Some(number);
            }
            if self.inbox.pool.port().current_worker().is_none() || !in_pool.any(TaskHandle::help) {
                return self.inbox.take(Duration::MAX);
            }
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
