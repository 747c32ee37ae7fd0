//! The shapes of closure that a pool runs, behind one trait.

use core::ops::ControlFlow;

use crate::{context::Context, time::Instant};

/// When a periodic task is to run again, and how many runs it skipped to get there.
#[derive(Clone, Copy)]
pub(crate) struct Again {
    pub(crate) due: Instant,
    pub(crate) missed: u64,
    pub(crate) priority: i32,
}

pub(crate) trait Work: Sized + Send {
    type Output;

    /// The bytes that count against `closure_bytes`: the user's, not the pool's own.
    const USER_BYTES: usize = size_of::<Self>();

    /// Ends with a value, or gives itself back to be run again.
    fn run(self, context: &mut Context<'_>) -> ControlFlow<Self::Output, (Self, Again)>;
}

pub(crate) struct Plain<F>(pub(crate) F);

impl<F: FnOnce() -> T + Send, T> Work for Plain<F> {
    type Output = T;

    #[inline]
    fn run(self, _: &mut Context<'_>) -> ControlFlow<T, (Self, Again)> {
        ControlFlow::Break((self.0)())
    }
}

pub(crate) struct WithContext<F>(pub(crate) F);

impl<F: FnOnce(&mut Context<'_>) -> T + Send, T> Work for WithContext<F> {
    type Output = T;

    #[inline]
    fn run(self, context: &mut Context<'_>) -> ControlFlow<T, (Self, Again)> {
        ControlFlow::Break((self.0)(context))
    }
}

/// A closure and the value that it was to be given, as `try_execute_on` returns them.
#[derive(Debug)]
pub struct WithValue<V, F> {
    /// The value.
    pub value: V,
    /// The closure.
    pub task: F,
}

impl<V: Send, F: FnOnce(V) -> T + Send, T> Work for WithValue<V, F> {
    type Output = T;

    #[inline]
    fn run(self, _: &mut Context<'_>) -> ControlFlow<T, (Self, Again)> {
        ControlFlow::Break((self.task)(self.value))
    }
}
