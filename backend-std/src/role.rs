//! What the current thread is to a pool.

use std::{
    cell::{Cell, RefCell},
    mem::ManuallyDrop,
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
    Ending,
}

thread_local! {
    static WORKER: Cell<Option<(PoolId, WorkerId)>> = const { Cell::new(None) };
    #[cfg(feature = "testing")]
    static OWNER: Cell<Option<PoolId>> = const { Cell::new(None) };
    // A stack, since one pool's callback may cause another's. It owns memory only while in use.
    static INSIDE: RefCell<ManuallyDrop<Vec<(PoolId, Callback)>>> =
        const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

impl PoolId {
    pub(crate) fn new() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    /// Runs a worker. A factory may have borrowed the thread from another pool, which gets it back.
    pub(crate) fn work_as(self, id: WorkerId, work: impl FnOnce()) {
        let lender = WORKER.replace(Some((self, id)));
        #[cfg(feature = "testing")]
        OWNER.set(Some(self));
        work();
        WORKER.set(lender);
    }

    #[inline]
    pub(crate) fn current_worker(self) -> Option<WorkerId> {
        WORKER.get().and_then(|(pool, worker)| (pool == self).then_some(worker))
    }

    /// Unlike [`current_worker`](Self::current_worker), it holds while thread-locals are dropped.
    #[cfg(feature = "testing")]
    pub(crate) fn owns_this_thread(self) -> bool {
        OWNER.get() == Some(self)
    }

    pub(crate) fn call<R>(self, callback: Callback, code: impl FnOnce() -> R) -> R {
        struct Leave;
        impl Drop for Leave {
            fn drop(&mut self) {
                INSIDE.with_borrow_mut(|calls| {
                    calls.pop();
                    calls.shrink_to_fit();
                });
            }
        }
        INSIDE.with_borrow_mut(|calls| calls.push((self, callback)));
        let _leave = Leave;
        code()
    }

    #[inline]
    pub(crate) fn is_inside(self, callback: Callback) -> bool {
        INSIDE.with_borrow(|calls| calls.contains(&(self, callback)))
    }
}
