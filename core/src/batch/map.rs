//! Applying a function to a stream of items, with a bounded number in flight.

use alloc::{boxed::Box, collections::VecDeque, sync::Arc};
use core::{fmt, iter::Fuse, time::Duration};

use super::{completions::Completions, scope::ScopedHandle};
use crate::{
    call::{OnValue, WithValue},
    error::{JoinError, RejectReason},
    machine::WhenFull,
    pool::{Handle, PoolHandle},
    port::{Parker, Port, ThreadSpawner},
    raw::scope::Scope,
    sync,
    time::{Instant, nanos},
};

/// The widest that the window gets by itself.
const WIDEST: usize = 512;

/// Results that come closer together than this are worth a wider window, which spares the reader a
/// sleep for each. At five times as far apart, the window goes back to its usual width.
const SHORT_ITEM: Duration = Duration::from_micros(50);

/// How many results pass between two readings of the clock.
const STRIDE: usize = 32;

/// Once the source has taken this long, no result waits for another of its items.
const SLOW_SOURCE: Duration = Duration::from_micros(200);

/// How long a reader may put off a result in order to read many at once.
const LONGEST_NAP: Duration = Duration::from_millis(1);

/// Gives an item to the pool. It may give the item back while the pool is full, except when it is told
/// that nothing else is in flight.
type Launch<'a, V, T, P> =
    dyn FnMut(V, bool) -> Result<ScopedHandle<'a, T, P>, V> + Send + Sync + 'a;

/// The results of [`map`](PoolHandle::map) or [`map_unordered`](PoolHandle::map_unordered).
///
/// It is lazy, and reads its source on the reader's thread. It keeps twice the max size in flight, or
/// up to 512 items while they are short, so endless input takes constant memory. A result that is
/// ready waits for at most one more item of a slow source. Dropping it cancels the tasks in flight.
#[must_use = "nothing runs until the results are read"]
pub struct Map<'a, I: Iterator, T, P: Port> {
    in_flight: InFlight<'a, T, P>,
    items: Fuse<I>,
    /// An item that a full pool gave back.
    unsent: Option<I::Item>,
    launch: Box<Launch<'a, I::Item, T, P>>,
    pool: P::Shared,
    window: Window,
    /// How long the source took over its last item. While items are short it is not timed.
    last_item_nanos: u64,
}

/// The tasks in flight, and the order in which their results are read.
enum InFlight<'a, T, P: Port> {
    InOrder(VecDeque<ScopedHandle<'a, T, P>>),
    AsFinished(Completions<'a, T, P>),
}

impl<'a, T, P: Port> InFlight<'a, T, P> {
    fn len(&self) -> usize {
        match self {
            Self::InOrder(handles) => handles.len(),
            Self::AsFinished(handles) => handles.len(),
        }
    }

    fn has_result(&self) -> bool {
        match self {
            Self::InOrder(handles) => handles.front().is_some_and(ScopedHandle::is_finished),
            Self::AsFinished(handles) => handles.has_result(),
        }
    }

    fn push(&mut self, handle: ScopedHandle<'a, T, P>) {
        match self {
            Self::InOrder(handles) => handles.push_back(handle),
            Self::AsFinished(handles) => _ = handles.push(handle),
        }
    }

    fn next(&mut self) -> Option<Result<T, JoinError>> {
        match self {
            Self::InOrder(handles) => handles.pop_front().map(ScopedHandle::join),
            Self::AsFinished(handles) => handles.next().map(|(_, result)| result),
        }
    }

    /// Sleeps until half of them are done, so that one wake-up reads many results.
    fn wait_for_half(&self) {
        if let Self::InOrder(handles) = self
            && let Some((engine, joinable)) =
                handles.get(handles.len() / 2).and_then(ScopedHandle::in_pool)
            && engine.platform().current_worker().is_none()
        {
            engine.wait_for_task(joinable.task(), LONGEST_NAP);
        }
    }
}

impl<T, P: Port> Drop for InFlight<'_, T, P> {
    fn drop(&mut self) {
        match self {
            Self::InOrder(handles) => ScopedHandle::cancel_all(handles.iter()),
            Self::AsFinished(handles) => handles.cancel(),
        }
    }
}

/// How many items may be in flight.
struct Window {
    width: usize,
    usual: usize,
    widest: usize,
    /// The results since `since`.
    results: usize,
    since: Instant,
    are_items_short: bool,
}

impl Window {
    fn new(usual: usize, widest: usize) -> Self {
        Self {
            width: usual,
            usual,
            widest,
            results: 0,
            since: Instant::NEVER,
            are_items_short: false,
        }
    }

    #[inline]
    fn count_result(&mut self, now: impl FnOnce() -> Instant) {
        if self.results.is_multiple_of(STRIDE) {
            self.adapt(now());
        }
        self.results += 1;
    }

    fn adapt(&mut self, now: Instant) {
        let (elapsed, results) = (now.nanos_since(self.since), self.results.max(self.width) as u64);
        if self.since == Instant::NEVER || elapsed / results > 5 * nanos(SHORT_ITEM) {
            (self.width, self.are_items_short) = (self.usual, false);
        } else if self.results < self.width {
            return;
        } else if elapsed / results < nanos(SHORT_ITEM) {
            (self.width, self.are_items_short) =
                (self.width.saturating_mul(4).min(self.widest), true);
        }
        (self.results, self.since) = (0, now);
    }
}

impl<'a, I: Iterator, T, P: Port> Map<'a, I, T, P> {
    fn new(
        pool: &PoolHandle<P>,
        is_ordered: bool,
        items: I,
        launch: impl FnMut(I::Item, bool) -> Result<ScopedHandle<'a, T, P>, I::Item> + Send + Sync + 'a,
    ) -> Self {
        let settings = pool.settings();
        // Enough to keep every worker busy. A cached pool's max size is no guide, so it is capped.
        let usual = 2 * settings.max_size.min(settings.core_size.max(128)).max(1);
        // A wider window must neither fill the queue against other submitters, nor grow the pool.
        let room = settings.queue.capacity().map_or(WIDEST, |capacity| WIDEST.min(capacity / 2));
        Self {
            in_flight: if is_ordered {
                InFlight::InOrder(VecDeque::new())
            } else {
                InFlight::AsFinished(pool.completions())
            },
            items: items.fuse(),
            unsent: None,
            launch: Box::new(launch),
            pool: pool.0.share(),
            window: Window::new(usual, usual.max(room)),
            last_item_nanos: 0,
        }
    }

    /// Keeps at most `items` in flight, however long they take.
    ///
    /// # Panics
    ///
    /// Panics if `items` is 0.
    #[track_caller]
    pub fn window(mut self, items: usize) -> Self {
        assert!(items > 0, "a window of 0 could hold no item: give it at least 1");
        self.window = Window::new(items, items);
        self
    }

    /// Yields plain results. An item's panic resumes in the reader, and an item that was cancelled or
    /// expired is a panic too.
    pub fn values(self) -> Values<'a, I, T, P> {
        Values(self)
    }

    /// Gives the pool one more item, and says whether there was one that it took.
    fn launch_one(&mut self) -> bool {
        let clock = self.pool.engine().platform();
        let start = (!self.window.are_items_short).then(|| clock.now());
        let Some(item) = self.unsent.take().or_else(|| self.items.next()) else { return false };
        self.last_item_nanos = start.map_or(u64::MAX, |start| clock.now().nanos_since(start));
        match (self.launch)(item, self.in_flight.len() == 0) {
            Ok(handle) => self.in_flight.push(handle),
            Err(item) => self.unsent = Some(item),
        }
        self.unsent.is_none()
    }
}

impl<I: Iterator, T, P: Port> Iterator for Map<'_, I, T, P> {
    type Item = Result<T, JoinError>;

    fn next(&mut self) -> Option<Self::Item> {
        // The source may block, so a result that is ready goes first. But a fast source still fills the
        // window, or the workers would run dry behind a slow reader.
        let mut in_source = self.last_item_nanos;
        while self.in_flight.len() < self.window.width
            && (in_source < nanos(SLOW_SOURCE) || !self.in_flight.has_result())
            && self.launch_one()
        {
            in_source = in_source.saturating_add(self.last_item_nanos);
        }
        if self.window.are_items_short
            && self.in_flight.len() >= STRIDE
            && !self.in_flight.has_result()
        {
            self.in_flight.wait_for_half();
        }
        self.window.count_result(|| self.pool.engine().platform().now());
        self.in_flight.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let (taken, (least, most)) =
            (self.in_flight.len() + usize::from(self.unsent.is_some()), self.items.size_hint());
        (least.saturating_add(taken), most.and_then(|most| most.checked_add(taken)))
    }
}

impl<I: Iterator, T, P: Port> fmt::Debug for Map<'_, I, T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map").field("in_flight", &self.in_flight.len()).finish_non_exhaustive()
    }
}

/// The plain results of a [`Map`]: see [`Map::values`].
#[must_use = "nothing runs until the results are read"]
pub struct Values<'a, I: Iterator, T, P: Port>(Map<'a, I, T, P>);

impl<I: Iterator, T, P: Port> Values<'_, I, T, P> {
    /// As [`Map::window`].
    #[track_caller]
    pub fn window(self, items: usize) -> Self {
        Self(self.0.window(items))
    }
}

impl<I: Iterator, T, P: Port> Iterator for Values<'_, I, T, P> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        Some(self.0.next()?.unwrap_or_else(|error| {
            assert!(error.is_panic(), "an item of a map has no value: {error}");
            sync::resume(error.take_panic().unwrap_or_else(|| sync::broken()))
        }))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl<I: Iterator, T, P: Port> fmt::Debug for Values<'_, I, T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Values").field(&self.0).finish()
    }
}

/// # A stream of items
impl<P: Port> PoolHandle<P> {
    /// Applies `function` to each item on the pool, and yields the results in the items' order. See
    /// [`Map`].
    ///
    /// It waits for room whatever the policy. After a shutdown each further item reads as cancelled.
    /// If it outlives a pool that was simply dropped, the reader runs the rest.
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::new(2);
    /// let squares: Vec<u64> = pool.map(1.., |n| n * n).values().take(4).collect();
    /// assert_eq!(squares, [1, 4, 9, 16]);
    /// ```
    pub fn map<I, F, T>(&self, items: I, function: F) -> Map<'static, I::IntoIter, T, P>
    where
        I: IntoIterator<Item: Send + 'static>,
        F: Fn(I::Item) -> T + Send + Sync + 'static,
        T: Send + 'static,
    {
        Map::new(self, true, items.into_iter(), self.launcher(function))
    }

    /// As [`map`](Self::map), but yields each result as soon as it is ready.
    pub fn map_unordered<I, F, T>(&self, items: I, function: F) -> Map<'static, I::IntoIter, T, P>
    where
        I: IntoIterator<Item: Send + 'static>,
        F: Fn(I::Item) -> T + Send + Sync + 'static,
        T: Send + 'static,
    {
        Map::new(self, false, items.into_iter(), self.launcher(function))
    }

    fn launcher<V, F, T>(
        &self,
        function: F,
    ) -> impl FnMut(V, bool) -> Result<ScopedHandle<'static, T, P>, V> + Send + Sync + use<V, F, T, P>
    where
        V: Send + 'static,
        F: Fn(V) -> T + Send + Sync + 'static,
        T: Send + 'static,
    {
        let (pool, function) = (self.clone(), Arc::new(function));
        move |value, must| {
            let function = Arc::clone(&function);
            let item = WithValue { value, task: move |value| function(value) };
            let when_full = if must { WhenFull::Wait } else { WhenFull::Decline };
            let rejected = match pool.submit_by::<OnValue, _>(item, |submission| {
                pool.admit_batch(submission, None, when_full)
            }) {
                Ok(handle) => return Ok(handle.into()),
                Err(rejected) if !must => return Err(rejected.into_value()),
                Err(rejected) => rejected,
            };
            let engine = pool.engine();
            let result = if rejected.reason() == RejectReason::ShutDown
                && !engine.hold(|machine, _| machine.is_orphaned())
            {
                engine.contain(|| drop(rejected));
                Err(JoinError::CANCELLED)
            } else {
                engine.run_unqueued::<OnValue, _>(rejected.into_task(), None)
            };
            Ok(ScopedHandle::ended(result, None))
        }
    }
}

impl<'scope, P: Port> Scope<'scope, '_, P> {
    /// As [`PoolHandle::map`], where items, function and results may borrow. Each item is
    /// [spawned](Self::spawn).
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::new(2);
    /// let words = vec![String::from("ebb"), String::from("flow")];
    /// let letters: usize = pool.scope(|scope| scope.map(&words, |word| word.len()).values().sum());
    /// assert_eq!(letters, 7);
    /// ```
    pub fn map<I, F, T>(&'scope self, items: I, function: F) -> Map<'scope, I::IntoIter, T, P>
    where
        I: IntoIterator<Item: Send + 'scope>,
        F: Fn(I::Item) -> T + Send + Sync + 'scope,
        T: Send + 'scope,
    {
        self.map_in(true, items.into_iter(), function)
    }

    /// As [`map`](Self::map), but yields each result as soon as it is ready.
    pub fn map_unordered<I, F, T>(
        &'scope self,
        items: I,
        function: F,
    ) -> Map<'scope, I::IntoIter, T, P>
    where
        I: IntoIterator<Item: Send + 'scope>,
        F: Fn(I::Item) -> T + Send + Sync + 'scope,
        T: Send + 'scope,
    {
        self.map_in(false, items.into_iter(), function)
    }

    fn map_in<I, F, T>(
        &'scope self,
        is_ordered: bool,
        items: I,
        function: F,
    ) -> Map<'scope, I, T, P>
    where
        I: Iterator<Item: Send + 'scope>,
        F: Fn(I::Item) -> T + Send + Sync + 'scope,
        T: Send + 'scope,
    {
        let function = Arc::new(function);
        Map::new(self.pool(), is_ordered, items, move |value, must| {
            let function = Arc::clone(&function);
            self.try_spawn::<OnValue, _>(WithValue { value, task: move |value| function(value) })
                .or_else(
                    |item| {
                        if must { Ok(self.run_here::<OnValue, _>(item)) } else { Err(item.value) }
                    },
                )
        })
    }
}
