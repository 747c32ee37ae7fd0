//! What a submission or a cancel did.

/// What the pool did with a task that it did not refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
// A whole word. Beside a byte, an error would be moved by a call of `memcpy`.
#[repr(usize)]
pub enum Admission {
    /// A worker will run it.
    Accepted,
    /// It has run, on the submitting thread.
    RanOnCaller,
    /// It was dropped unrun: by a discarding policy, or as its deadline passed while it waited for room.
    Discarded,
    /// A worker will run it, and an older task was dropped to make room.
    DisplacedOldest,
    /// The rejection handler took it.
    TakenByHandler,
}

/// What a cancel did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Cancel {
    /// The task had not started. It is dropped, and its slot is free.
    Removed,
    /// The task is running, and its [`Context`](crate::Context) now says to stop. Joining waits for
    /// it, and gives what it returns.
    Interrupted,
    /// The task has finished, or was cancelled before.
    TooLate,
}
