//! Notices a pretended interrupt that does what only a thread may.

use std::cell::Cell;

thread_local! {
    static THREAD_CALLS: Cell<u64> = const { Cell::new(0) };
}

/// The caller is doing something that an interrupt must not, with any pool or mutex.
pub(super) fn note_thread_call() {
    THREAD_CALLS.set(THREAD_CALLS.get() + 1);
}

#[track_caller]
pub(super) fn run<R>(handler: impl FnOnce() -> R) -> R {
    let before = THREAD_CALLS.get();
    let answer = handler();
    assert!(
        THREAD_CALLS.get() == before,
        "an interrupt used a pool or a mutex as only a thread may: submit through an IsrHandle, \
         and lock in the task"
    );
    answer
}
