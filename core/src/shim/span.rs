//! The `tracing` span that a task was submitted in.

use alloc::{boxed::Box, vec::Vec};
use core::cell::Cell;

use super::{catch, dispose};

/// Dropping it calls the subscriber.
pub(crate) struct Span(Option<Box<tracing::Span>>);

impl Span {
    pub(crate) const NONE: Self = Self(None);

    #[inline]
    pub(crate) fn current() -> Self {
        Self(current().map(Box::new))
    }

    /// Enters the span. A task that has none leaves the spans of the task that it runs inside.
    #[inline]
    pub(crate) fn enter(&self) -> Entered {
        let Some(span) = &self.0 else { return Entered { own: None, left: leave_all() } };
        Entered { own: call_subscriber(|| tracing::Span::clone(span).entered()), left: Vec::new() }
    }
}

impl Drop for Span {
    #[inline]
    fn drop(&mut self) {
        if let Some(span) = self.0.take() {
            call_subscriber(|| drop(span));
        }
    }
}

pub(crate) struct Entered {
    own: Option<tracing::span::EnteredSpan>,
    /// Innermost first.
    left: Vec<tracing::Span>,
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        if let Some(own) = self.own.take() {
            call_subscriber(|| drop(own));
        }
        while let Some(span) = self.left.pop() {
            call_subscriber(move || span.with_subscriber(|(id, subscriber)| subscriber.enter(id)));
        }
    }
}

#[inline]
fn current() -> Option<tracing::Span> {
    call_subscriber(tracing::Span::current).filter(|span| !span.is_none())
}

#[inline]
fn leave_all() -> Vec<tracing::Span> {
    /// A subscriber need not have a stack that ever empties.
    const MOST: usize = 256;

    let leave = |span: &tracing::Span| {
        call_subscriber(|| span.with_subscriber(|(id, subscriber)| subscriber.exit(id)));
    };
    core::iter::from_fn(current).take(MOST).inspect(leave).collect()
}

/// Emits an event, unless this thread is already emitting one: a layer that submits to a full pool
/// would otherwise hear of its own refusals without end.
pub(crate) fn emit(event: impl FnOnce()) {
    std::thread_local!(static IS_EMITTING: Cell<bool> = const { Cell::new(false) });

    if !IS_EMITTING.replace(true) {
        call_subscriber(event);
        IS_EMITTING.set(false);
    }
}

/// A subscriber is user code, and its panic must neither end a worker nor lose a task.
#[inline]
fn call_subscriber<R>(call: impl FnOnce() -> R) -> Option<R> {
    catch(call).map_err(dispose).ok()
}
