//! What the current thread is to a pool.

use std::{
    cell::Cell,
    sync::atomic::{AtomicUsize, Ordering},
};

use ebbpool_core::WorkerId;

/// Tells pools apart. Unlike an address, it is never used again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct PoolId(usize);

/// A call into user code that a pool's own progress depends on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Callback {
    Factory,
    Terminated,
}

thread_local! {
    // No destructors, so both can be read while other thread-locals are dropped.
    static HOME: Cell<Option<(PoolId, Option<WorkerId>)>> = const { Cell::new(None) };
    static INSIDE: Cell<Option<(PoolId, Callback)>> = const { Cell::new(None) };
}

impl PoolId {
    pub(crate) fn new() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    /// Runs a worker. The thread stays the pool's afterwards, until it is gone.
    pub(crate) fn work_as(self, id: WorkerId, work: impl FnOnce()) {
        HOME.set(Some((self, Some(id))));
        work();
        HOME.set(Some((self, None)));
    }

    #[inline]
    pub(crate) fn current_worker(self) -> Option<WorkerId> {
        HOME.get().filter(|&(pool, _)| pool == self)?.1
    }

    pub(crate) fn call<R>(self, callback: Callback, code: impl FnOnce() -> R) -> R {
        struct Restore(Option<(PoolId, Callback)>);
        impl Drop for Restore {
            fn drop(&mut self) {
                INSIDE.set(self.0);
            }
        }
        let _restore = Restore(INSIDE.replace(Some((self, callback))));
        code()
    }

    #[inline]
    pub(crate) fn is_inside(self, callback: Callback) -> bool {
        INSIDE.get() == Some((self, callback))
    }

    /// Whether the pool cannot end before this thread has moved on.
    pub(crate) fn waits_for_this_thread(self) -> bool {
        HOME.get().is_some_and(|(pool, _)| pool == self)
            || INSIDE.get().is_some_and(|(pool, _)| pool == self)
    }
}
