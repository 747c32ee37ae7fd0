//! Applying a function to a stream of items, with a bounded number in flight.

use alloc::{boxed::Box, collections::VecDeque, sync::Arc};
use core::{fmt, iter::Fuse, time::Duration};

use super::{
    as_part, cancel_all,
    completions::Completions,
    window::{Gate, SHORT_ITEM, STRIDE, WIDEST, Window},
};
use crate::{
    api::{
        PoolHandle, Port, Scope, ScopedHandle, StoreOf, handle::Handle, layer::Layer,
        scope::run_unqueued,
    },
    executor::{Request, WhenFull},
    port::{Parker, ThreadSpawner},
    queue::Options,
    raw::job::Class,
    shim::{self, broken},
    types::{
        call::{Call, Called},
        context::{Context, Frame, Runtime, Signal},
        error::{JoinError, RejectReason},
        time::{Instant, nanos},
    },
};

/// Once the source has taken this long, no result waits for another of its items.
const SLOW_SOURCE: Duration = Duration::from_micros(200);

/// How long a reader may put off a result in order to read many at once.
const LONGEST_NAP: Duration = Duration::from_millis(1);

/// Gives an item to the pool. It may give the item back while the pool is full, except when it is told
/// that nothing else is in flight.
type Launch<'a, V, T, P> = dyn FnMut(V, bool, &Arc<Shared<P>>) -> Result<ScopedHandle<'a, Made<T>, P>, V>
    + Send
    + Sync
    + 'a;

/// An item's result, and whether it keeps its place at the gate.
type Made<T> = (T, bool);

/// What the items of one map share.
struct Shared<P: Port> {
    pool: PoolHandle<P>,
    signal: Signal,
    gate: Option<Gate>,
}

impl<P: Port> Shared<P> {
    #[inline]
    fn options(&self, class: Class) -> Options<'_, StoreOf<P>> {
        let mut options = self.pool.0.options(class);
        if let Some(gate) = &self.gate {
            Layer::put_behind_gate(&mut options, gate.id, gate.width());
        }
        options
    }

    #[inline]
    fn make<T>(&self, item: impl FnOnce() -> T) -> Made<T> {
        let Some(gate) = &self.gate else { return (item(), false) };
        let executor = self.pool.executor();
        let start = executor.platform.now();
        let value = item();
        let is_long = executor.platform.now().nanos_since(start) > nanos(SHORT_ITEM)
            && !self.pool.is_forked();
        if is_long {
            gate.count(executor, 1);
        }
        (value, is_long)
    }
}

/// One item, as a task.
struct Item<V, F, P: Port> {
    value: V,
    function: Arc<(F, Arc<Shared<P>>)>,
}

struct Mapping;

impl<V, F: Fn(V) -> T, T, P: Port> Call<Item<V, F, P>> for Mapping {
    type Output = Made<T>;

    #[inline]
    fn call(
        Item { value, function }: Item<V, F, P>,
        context: &mut Context<'_>,
    ) -> Called<Made<T>, Item<V, F, P>> {
        let (function, shared) = &*function;
        let make = || shared.make(|| function(value));
        // A scoped item has its scope's signal already.
        Called::Break(if context.frame.signal.is_some() {
            make()
        } else {
            as_part(&shared.signal, context, |_| make())
        })
    }
}

/// The results of [`map`](PoolHandle::map) or [`map_unordered`](PoolHandle::map_unordered).
///
/// It is lazy, and reads its source on the reader's thread. It keeps twice the max size in flight, or
/// more while the items are short, so endless input takes constant memory. A result that is
/// ready waits for at most one more item of a slow source. Dropping it cancels the tasks in flight.
#[must_use = "nothing runs until the results are read"]
pub struct Map<'a, I: Iterator, T, P: Port> {
    in_flight: InFlight<'a, Made<T>, P>,
    items: Fuse<I>,
    /// An item that a full pool gave back.
    unsent: Option<I::Item>,
    launch: Box<Launch<'a, I::Item, T, P>>,
    pool: PoolHandle<P>,
    /// Made by the first read, since the items are part of the task that reads.
    shared: Option<Arc<Shared<P>>>,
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
            Self::InOrder(handles) => {
                super::help_in_order(handles.iter());
                handles.pop_front().map(ScopedHandle::join)
            }
            Self::AsFinished(handles) => handles.next().map(|(_, result)| result),
        }
    }

    /// Sleeps until half of them are done, so that one wake-up reads many results.
    fn wait_for_half(&self) {
        if let Self::InOrder(handles) = self
            && let Some((pool, task)) =
                handles.get(handles.len() / 2).and_then(ScopedHandle::in_pool)
            && pool.platform.current_worker().is_none()
        {
            pool.wait_for_task(task, pool.after(nanos(LONGEST_NAP)));
        }
    }
}

impl<T, P: Port> Drop for InFlight<'_, T, P> {
    fn drop(&mut self) {
        match self {
            Self::InOrder(handles) => cancel_all(handles.iter()),
            Self::AsFinished(handles) => handles.cancel(),
        }
    }
}

impl<'a, I: Iterator, T, P: Port> Map<'a, I, T, P> {
    fn new(
        pool: &PoolHandle<P>,
        is_ordered: bool,
        items: I,
        launch: impl FnMut(
            I::Item,
            bool,
            &Arc<Shared<P>>,
        ) -> Result<ScopedHandle<'a, Made<T>, P>, I::Item>
        + Send
        + Sync
        + 'a,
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
            pool: pool.clone(),
            shared: None,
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

    /// Without a gate, the window does not widen.
    #[cold]
    fn begin(&mut self) -> Arc<Shared<P>> {
        let (executor, usual) = (self.pool.executor(), self.window.width);
        let may_widen = self.window.may_widen() && !self.pool.is_forked();
        let gate = may_widen
            .then(|| Layer::new_gate(executor, &self.pool.0.options(Class::Kept)))
            .flatten();
        if gate.is_none() {
            self.window = Window::new(usual, usual);
        }
        Arc::new(Shared {
            pool: self.pool.clone(),
            signal: Signal::new(executor),
            gate: gate.map(|id| Gate::new(id, usual)),
        })
    }

    /// Gives the pool one more item, and says whether there was one that it took.
    fn launch_one(&mut self) -> bool {
        let (clock, Some(shared)) = (&self.pool.executor().platform, &self.shared) else {
            broken()
        };
        let start = (!self.window.are_items_short).then(|| clock.now());
        let Some(item) = self.unsent.take().or_else(|| self.items.next()) else { return false };
        self.last_item_nanos = start.map_or(u64::MAX, |start| clock.now().nanos_since(start));
        match (self.launch)(item, self.in_flight.len() == 0, shared) {
            Ok(handle) => self.in_flight.push(handle),
            Err(item) => self.unsent = Some(item),
        }
        self.unsent.is_none()
    }
}

impl<I: Iterator, T, P: Port> Iterator for Map<'_, I, T, P> {
    type Item = Result<T, JoinError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.shared.is_none() {
            self.shared = Some(self.begin());
        }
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
        self.window.count_result(|| self.pool.executor().platform.now());
        Some(self.in_flight.next()?.map(|(value, is_long)| {
            if is_long
                && let Some(gate) = self.shared.as_ref().and_then(|shared| shared.gate.as_ref())
            {
                gate.count(self.pool.executor(), usize::MAX);
            }
            value
        }))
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
            shim::resume(error.take_panic().unwrap_or_else(|| broken()))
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
    /// It waits for room whatever the policy. After a shutdown each further item reads as cancelled,
    /// unless the reader is one of the pool's own tasks. If it outlives a pool that was simply dropped, the
    /// reader runs the rest.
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
        Map::new(self, true, items.into_iter(), Self::launcher(function))
    }

    /// As [`map`](Self::map), but yields each result as soon as it is ready.
    pub fn map_unordered<I, F, T>(&self, items: I, function: F) -> Map<'static, I::IntoIter, T, P>
    where
        I: IntoIterator<Item: Send + 'static>,
        F: Fn(I::Item) -> T + Send + Sync + 'static,
        T: Send + 'static,
    {
        Map::new(self, false, items.into_iter(), Self::launcher(function))
    }

    #[expect(
        clippy::type_complexity,
        reason = "it is `Launch`, which cannot be named as an `impl`"
    )]
    fn launcher<V, F, T>(
        function: F,
    ) -> impl FnMut(V, bool, &Arc<Shared<P>>) -> Result<ScopedHandle<'static, Made<T>, P>, V>
    + Send
    + Sync
    + use<V, F, T, P>
    where
        V: Send + 'static,
        F: Fn(V) -> T + Send + Sync + 'static,
        T: Send + 'static,
    {
        let mut item_of = binder(function);
        move |value, must, shared| {
            let (pool, executor) = (&shared.pool, shared.pool.executor());
            let submitted = pool.submit_by::<Mapping, _>(item_of(value, shared), None, |task| {
                let (options, is_own_task) = (shared.options(Class::Kept), pool.is_own_task());
                let when_full =
                    if must { WhenFull::wait_until(Instant::NEVER) } else { WhenFull::Refuse };
                let mut pool = executor.lock();
                // The reader goes on to wait for an item that it must launch, and so can run it.
                let insists =
                    is_own_task || (must && (pool.ctl().is_running() || pool.ending.is_orphaned));
                let admitted = pool.execute(task, &Request { options, when_full, insists });
                admitted.map(drop).map_err(|refusal| pool.describe(refusal.reason()))
            });
            let result = match submitted {
                Ok(handle) => return Ok(handle.into()),
                Err(rejected) if !must => return Err(rejected.into_task().value),
                Err(rejected) if rejected.reason() == RejectReason::ShutDown => {
                    executor.contain(|| drop(rejected));
                    Err(JoinError::CANCELLED)
                }
                Err(rejected) => run_unqueued::<Mapping, _>(
                    rejected.into_task(),
                    &Frame::in_pool(executor, Instant::NEVER),
                ),
            };
            Ok(ScopedHandle::ended(result, None))
        }
    }
}

/// Makes items that have one count of both the function and what the map shares.
fn binder<V, F, P: Port>(
    function: F,
) -> impl FnMut(V, &Arc<Shared<P>>) -> Item<V, F, P> + use<V, F, P> {
    let (mut function, mut bound) = (Some(function), None);
    move |value, shared| {
        let bind = || Arc::new((function.take().unwrap_or_else(|| broken()), Arc::clone(shared)));
        Item { value, function: Arc::clone(bound.get_or_insert_with(bind)) }
    }
}

impl<'scope, P: Port> Scope<'scope, '_, P> {
    /// As [`PoolHandle::map`], where items, function and results may borrow. Each item is
    /// [spawned](Self::spawn). After `shutdown_now`, each further item reads as cancelled.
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
        let mut item_of = binder(function);
        Map::new(self.open().pool, is_ordered, items, move |value, must, shared| {
            let (item, executor) = (item_of(value, shared), shared.pool.executor());
            if executor.is_interrupting() && executor.lock().ending.was_stopped {
                if !must {
                    return Err(item.value);
                }
                executor.contain(|| drop(item));
                return Ok(ScopedHandle::ended(Err(JoinError::CANCELLED), None));
            }
            match self.try_spawn::<Mapping, _>(item, shared.options(Class::Scoped)) {
                Err(item) if must => Ok(self.run_here::<Mapping, _>(item)),
                spawned => spawned.map_err(|item| item.value),
            }
        })
    }
}
