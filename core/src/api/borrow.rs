//! What lets a task borrow: a scope does not return before its tasks have ended.
//!
//! 1. A [`Scope`] exists only inside [`with_scope`], which waits until its group is empty however the body
//!    ends, and aborts if that wait unwinds.
//! 2. Each task is counted in the group before anything can run it, and outlives `'scope` no longer.
#![allow(unsafe_code, reason = "makes tasks of closures that borrow")]

use core::{marker::PhantomData, mem};

use super::{Port, StoreOf, scope::Open};
use crate::{
    executor::TaskJob,
    raw::{
        monitor::AbortOnUnwind,
        task::{Cell, Made},
    },
    shim::{self, Panic},
    types::call::Call,
};

/// Spawns tasks that borrow. See [`PoolHandle::scope`](crate::PoolHandle::scope).
pub struct Scope<'scope, 'env: 'scope, P: Port> {
    open: &'scope Open<'scope, P>,
    /// Neither lifetime may shrink or grow, as in `std::thread::Scope`.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

/// Runs `body`, and then `wait` for as long as the scope has a task. `on_panic` comes before that wait.
#[inline]
pub(super) fn with_scope<'env, P: Port, T>(
    open: &Open<'_, P>,
    body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env, P>) -> T,
    on_panic: impl FnOnce(),
    mut wait: impl FnMut(),
) -> Result<T, Panic> {
    let scope = Scope { open, lifetimes: PhantomData };
    let fuse = AbortOnUnwind("a scope cannot unwind while its tasks may still borrow");
    let outcome = shim::catch(|| body(&scope)).inspect_err(|_| on_panic());
    while !open.group.is_empty() {
        wait();
    }
    mem::forget(fuse);
    outcome
}

impl<'scope, P: Port> Scope<'scope, '_, P> {
    #[inline]
    pub(crate) fn open(&self) -> &'scope Open<'scope, P> {
        self.open
    }

    #[inline]
    pub(super) fn make_task<C, F>(
        &'scope self,
        cell: Cell,
        closure: F,
    ) -> Made<StoreOf<P>, F, C::Output>
    where
        C: Call<F, Output: Send + 'scope>,
        F: Send + 'scope,
    {
        // SAFETY: rules 1 and 2.
        unsafe {
            cell.fill_scoped::<_, TaskJob, C, F>(
                closure,
                self.open.group,
                self.open.pool.executor(),
            )
        }
    }
}
