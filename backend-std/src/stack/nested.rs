//! For targets that cannot switch stacks.

pub(crate) fn measure() {}

/// Runs `task` on what is left of the thread's stack.
#[inline]
pub(crate) fn run_nested<R>(task: impl FnOnce() -> R) -> R {
    task()
}
