//! Applying a function to a stream of items, with a bounded number in flight.

use alloc::{collections::VecDeque, sync::Arc};
use core::iter::Fuse;

use super::{
    completions::Completions,
    handle::TaskHandle,
    scope::{Scope, ScopedHandle},
};
use crate::{
    error::{JoinError, RejectReason},
    machine::WhenFull,
    pool::{PoolHandle, Port},
    work::WithValue,
};

/// The tasks in flight, and the order in which their results are read.
trait Window<'a, T, P: Port> {
    fn len(&self) -> usize;
    fn push(&mut self, handle: ScopedHandle<'a, T, P>);
    fn next(&mut self) -> Option<Result<T, JoinError>>;
}

struct InOrder<'a, T, P: Port>(VecDeque<ScopedHandle<'a, T, P>>);

impl<'a, T, P: Port> Window<'a, T, P> for InOrder<'a, T, P> {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn push(&mut self, handle: ScopedHandle<'a, T, P>) {
        self.0.push_back(handle);
    }

    fn next(&mut self) -> Option<Result<T, JoinError>> {
        self.0.pop_front().map(ScopedHandle::join)
    }
}

impl<T, P: Port> Drop for InOrder<'_, T, P> {
    fn drop(&mut self) {
        TaskHandle::cancel_all(self.0.iter().filter_map(ScopedHandle::in_pool));
    }
}

struct AsFinished<'a, T, P: Port>(Completions<'a, T, P>);

impl<'a, T, P: Port> Window<'a, T, P> for AsFinished<'a, T, P> {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn push(&mut self, handle: ScopedHandle<'a, T, P>) {
        self.0.push(handle);
    }

    fn next(&mut self) -> Option<Result<T, JoinError>> {
        self.0.next().map(|(_, result)| result)
    }
}

impl<T, P: Port> Drop for AsFinished<'_, T, P> {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Keeps `window` filled from `items`. `launch` may give an item back while the pool is full, except
/// when it is told that nothing else is in flight.
fn stream<'a, I: Iterator, T, P: Port>(
    mut items: Fuse<I>,
    mut window: impl Window<'a, T, P>,
    width: usize,
    mut launch: impl FnMut(I::Item, bool) -> Result<ScopedHandle<'a, T, P>, I::Item>,
) -> impl Iterator<Item = Result<T, JoinError>> {
    let mut given_back = None;
    core::iter::from_fn(move || {
        while window.len() < width
            && let Some(item) = given_back.take().or_else(|| items.next())
        {
            match launch(item, window.len() == 0) {
                Ok(handle) => window.push(handle),
                Err(item) => {
                    given_back = Some(item);
                    break;
                }
            }
        }
        window.next()
    })
}

impl<P: Port> PoolHandle<P> {
    /// Applies `function` to each item on the pool, and yields the results in the items' order.
    ///
    /// It is lazy, and keeps at most twice the max size in flight, so endless input takes constant
    /// memory. It waits for room whatever the policy. Dropping it cancels the tasks in flight, and
    /// after a shutdown each further item reads as cancelled.
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::fixed(2);
    /// let squares: Result<Vec<u64>, _> = pool.map(1.., |n| n * n).take(4).collect();
    /// assert_eq!(squares?, [1, 4, 9, 16]);
    /// # Ok::<(), ebbpool::JoinError>(())
    /// ```
    pub fn map<I, F, T>(
        &self,
        items: I,
        function: F,
    ) -> impl Iterator<Item = Result<T, JoinError>> + use<I, F, T, P>
    where
        I: IntoIterator<Item: Send + 'static>,
        F: Fn(I::Item) -> T + Send + Sync + 'static,
        T: Send + 'static,
    {
        stream(
            items.into_iter().fuse(),
            InOrder(VecDeque::new()),
            self.width(),
            self.launcher(function),
        )
    }

    /// As [`map`](Self::map), but yields each result as soon as it is ready.
    pub fn map_unordered<I, F, T>(
        &self,
        items: I,
        function: F,
    ) -> impl Iterator<Item = Result<T, JoinError>> + use<I, F, T, P>
    where
        I: IntoIterator<Item: Send + 'static>,
        F: Fn(I::Item) -> T + Send + Sync + 'static,
        T: Send + 'static,
    {
        stream(
            items.into_iter().fuse(),
            AsFinished(self.completions()),
            self.width(),
            self.launcher(function),
        )
    }

    /// Enough to keep every worker busy. A cached pool's max size is no guide, so it is capped.
    fn width(&self) -> usize {
        let settings = self.settings();
        2 * settings.max_size.min(settings.core_size.max(128))
    }

    fn launcher<V, F, T>(
        &self,
        function: F,
    ) -> impl FnMut(V, bool) -> Result<ScopedHandle<'static, T, P>, V> + use<V, F, T, P>
    where
        V: Send + 'static,
        F: Fn(V) -> T + Send + Sync + 'static,
        T: Send + 'static,
    {
        let (pool, function) = (self.clone(), Arc::new(function));
        move |value, must| {
            let function = Arc::clone(&function);
            let work = WithValue { value, task: move |value| function(value) };
            let when_full = if must { WhenFull::Wait } else { WhenFull::Decline };
            let result = match pool.submit_work(work, |parcel| pool.admit(parcel, when_full)) {
                Ok(handle) => return Ok(handle.into()),
                Err(refused) if !must => return Err(refused.into_value()),
                Err(refused) if refused.reason() == RejectReason::ShutDown => {
                    pool.pool.contain(|| drop(refused));
                    Err(JoinError::CANCELLED)
                }
                Err(refused) => pool.pool.run_unqueued(refused.into_task(), None),
            };
            Ok(ScopedHandle::ended(result, None))
        }
    }
}

impl<'scope, 'env, P: Port> Scope<'scope, 'env, P> {
    /// As [`PoolHandle::map`], where items, function and results may borrow. An item runs here if
    /// the pool is full or shut down.
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::fixed(2);
    /// let words = vec![String::from("ebb"), String::from("flow")];
    /// let letters: usize = pool.scope(|scope| scope.map(&words, |word| word.len()).flatten().sum());
    /// assert_eq!(letters, 7);
    /// ```
    pub fn map<I, F, T>(
        &'scope self,
        items: I,
        function: F,
    ) -> impl Iterator<Item = Result<T, JoinError>> + use<'scope, 'env, I, F, T, P>
    where
        I: IntoIterator<Item: Send + 'scope>,
        F: Fn(I::Item) -> T + Send + Sync + 'scope,
        T: Send + 'scope,
    {
        stream(
            items.into_iter().fuse(),
            InOrder(VecDeque::new()),
            self.pool.width(),
            self.launcher(function),
        )
    }

    /// As [`map`](Self::map), but yields each result as soon as it is ready.
    pub fn map_unordered<I, F, T>(
        &'scope self,
        items: I,
        function: F,
    ) -> impl Iterator<Item = Result<T, JoinError>> + use<'scope, 'env, I, F, T, P>
    where
        I: IntoIterator<Item: Send + 'scope>,
        F: Fn(I::Item) -> T + Send + Sync + 'scope,
        T: Send + 'scope,
    {
        let window = AsFinished(self.pool.completions());
        stream(items.into_iter().fuse(), window, self.pool.width(), self.launcher(function))
    }

    fn launcher<V, F, T>(
        &'scope self,
        function: F,
    ) -> impl FnMut(V, bool) -> Result<ScopedHandle<'scope, T, P>, V> + use<'scope, 'env, V, F, T, P>
    where
        V: Send + 'scope,
        F: Fn(V) -> T + Send + Sync + 'scope,
        T: Send + 'scope,
    {
        let function = Arc::new(function);
        move |value, must| {
            let function = Arc::clone(&function);
            self.try_spawn(WithValue { value, task: move |value| function(value) }).or_else(
                |work| {
                    if must { Ok(self.run_here(work)) } else { Err(work.value) }
                },
            )
        }
    }
}
