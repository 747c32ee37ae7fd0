//! With no thread-locals, a scope cannot ask which task it was opened in. `lineage.rs` explains the
//! names. A cancel reaches such a scope through the pool's own list of scopes.

use core::time::Duration;

pub(crate) const IS_KEPT: bool = false;

pub(crate) trait Peer {}

impl<T> Peer for T {}

#[inline]
pub(crate) fn enter<R>(_: &impl Sized, task: impl FnOnce() -> R) -> R {
    task()
}

pub(crate) struct This;

impl This {
    pub(crate) const NONE: Self = Self;
}

#[derive(Clone)]
pub(crate) struct Parent;

impl Parent {
    #[inline]
    pub(crate) fn current(_pool: usize) -> (Self, Option<Duration>) {
        (Self, None)
    }

    #[inline]
    pub(crate) fn is_interrupted(&self) -> bool {
        false
    }

    #[inline]
    pub(crate) fn is_inside(&self, _: usize) -> bool {
        false
    }

    #[inline]
    pub(crate) fn listen<R>(&self, _: &impl Peer, sleep: impl FnOnce() -> R) -> R {
        sleep()
    }
}

#[inline]
pub(crate) fn note_interrupt() {}

#[inline]
pub(crate) fn forward_interrupt(_pool: usize) {}
