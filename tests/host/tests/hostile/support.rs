//! Ways to misbehave.

use std::{
    panic,
    task::{Context, Poll, Waker},
};

pub use ebbpool_host_tests::{OnDrop, isolation::without_hanging};

/// Panics without the panic hook, whose backtraces are slow.
pub fn blow_up<T: Send + 'static>(payload: T) -> ! {
    panic::resume_unwind(Box::new(payload))
}

/// A value that panics when it is dropped.
pub fn bomb() -> OnDrop<fn()> {
    OnDrop(|| blow_up("a destructor"))
}

/// A task that owns `value`.
pub fn owning<T: Send>(value: T) -> impl FnOnce() + Send {
    move || drop(value)
}

/// Polls a future that must not be ready.
#[track_caller]
pub fn start_waiting(future: &mut (impl Future + Unpin), waker: &Waker) {
    let polled = std::pin::Pin::new(future).poll(&mut Context::from_waker(waker));
    assert!(matches!(polled, Poll::Pending));
}
