//! What the current thread is to a pool.

use std::{
    cell::Cell,
    sync::atomic::{AtomicUsize, Ordering},
};

use ebbpool_core::WorkerId;

/// Tells pools apart. Unlike an address, it is never used again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct PoolId(usize);

thread_local! {
    static WORKER: Cell<Option<(PoolId, WorkerId)>> = const { Cell::new(None) };
}

impl PoolId {
    pub(crate) fn new() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    /// Runs a worker. A factory may have borrowed the thread from another pool, which gets it back.
    pub(crate) fn work_as(self, id: WorkerId, work: impl FnOnce()) {
        let lender = WORKER.replace(Some((self, id)));
        work();
        WORKER.set(lender);
    }

    #[inline]
    pub(crate) fn current_worker(self) -> Option<WorkerId> {
        WORKER.get().and_then(|(pool, worker)| (pool == self).then_some(worker))
    }
}

/// A number that no other live thread has.
#[inline]
pub(crate) fn thread_id() -> usize {
    WORKER.with(|worker| std::ptr::from_ref(worker).addr())
}
