//! Ways to run many tasks, built on the pool's own.

pub(super) mod completions;
pub(super) mod invoke;
pub(super) mod map;
mod window;

use crate::{
    api::{PoolHandle, Port, ScopedHandle},
    executor::{Help, Want},
    port::ThreadSpawner,
    types::context::{Context, Signal},
};

impl<P: Port> PoolHandle<P> {
    /// Whether the caller is one of this pool's tasks. What it opens is part of it, so a shutdown finishes that too.
    fn is_own_task(&self) -> bool {
        #[cfg(feature = "std")]
        if crate::shim::lineage::with_current(|task| {
            task.is_some_and(|task| {
                crate::shim::lineage::address(task.pool()) == self.executor().address()
            })
        }) {
            return true;
        }
        self.executor().platform.current_worker().is_some()
    }
}

/// Runs an item as part of the task that opened its batch.
#[inline]
fn as_part<R>(
    signal: &Signal,
    context: &Context<'_>,
    item: impl FnOnce(&mut Context<'_>) -> R,
) -> R {
    context.frame.under(signal).enter(item)
}

/// For a worker that reads a batch in order. While the first task runs elsewhere, it runs the later ones, since it is
/// waiting for those too.
#[inline]
fn help_in_order<'a, T: 'a, P: Port>(
    mut handles: impl Iterator<Item = &'a ScopedHandle<'a, T, P>>,
) {
    let Some((pool, first)) = handles.next().and_then(ScopedHandle::in_pool) else { return };
    if first.is_finished() || pool.platform.current_worker().is_none() || pool.platform.is_forked()
    {
        return;
    }
    let later = handles.filter_map(ScopedHandle::in_pool).map(|(_, task)| task);
    for task in [first].into_iter().chain(later).take_while(|_| !first.is_finished()) {
        while !task.is_finished()
            && !first.is_finished()
            && matches!(pool.lock().help(Want::Job(task)), Help::LookAgain)
        {}
    }
}

/// Cancels the tasks that have not started, and only then interrupts the others. The newest go first, so that no
/// lane lets one in.
fn cancel_all<'a, T: 'a, P: Port>(
    handles: impl DoubleEndedIterator<Item = &'a ScopedHandle<'a, T, P>> + Clone,
) {
    let unfinished = handles.filter(|handle| !handle.is_finished());
    for (pool, task) in unfinished.clone().rev().filter_map(ScopedHandle::in_pool) {
        if !pool.platform.is_forked() {
            pool.lock().cancel_unstarted(task);
        }
    }
    unfinished.for_each(|handle| _ = handle.cancel());
}
