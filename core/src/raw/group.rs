//! The tasks of one scope, as they are counted.

use super::{
    job::Word,
    lock::{Exclusive, LockCell},
};
use crate::{
    shim::{AtomicBool, AtomicUsize, CachePadded, Ordering},
    types::{context::Signal, error::JoinError},
};

/// The owner is asleep, and wants to hear of the last task's end.
const WATCHED: usize = 1;
const ONE: usize = 2;

#[repr(C)]
pub struct Group {
    pub(crate) signal: Signal,
    /// The tasks that have not ended, above `WATCHED`. Only `task.rs` counts. Each task changes it twice, and
    /// reads the fields round it.
    tasks: CachePadded<AtomicUsize>,
    pub(crate) is_cancelled: AtomicBool,
    /// The first panic or expiry that nobody joined.
    failure: LockCell<Option<JoinError>>,
    has_failure: AtomicBool,
    /// The storage's own.
    pub(crate) index: Word,
}

impl Group {
    #[inline]
    pub(crate) fn new(signal: Signal) -> Self {
        Self {
            signal,
            tasks: CachePadded(AtomicUsize::new(0)),
            is_cancelled: AtomicBool::new(false),
            failure: LockCell::new(None),
            has_failure: AtomicBool::new(false),
            index: Word::new(),
        }
    }

    #[inline]
    pub(crate) fn topic(&self) -> usize {
        self.signal.topic()
    }

    /// Once it is, the caller sees all that the tasks wrote.
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.tasks.0.load(Ordering::Acquire) < ONE
    }

    /// Asks to be notified, and says whether there is a task to wait for.
    pub(crate) fn watch(&self, right: Exclusive<'_>) -> bool {
        right.update(&self.tasks.0, |tasks| tasks | WATCHED) >= ONE
    }

    #[inline]
    pub(super) fn counter(&self) -> &AtomicUsize {
        &self.tasks.0
    }

    #[inline]
    pub(super) fn enter(&self, right: Exclusive<'_>) {
        right.add(&self.tasks.0, ONE);
    }

    /// Counts a task out, and says whether the owner is to be notified. It takes the counter alone,
    /// since the rest of the group may be gone before it returns.
    #[inline]
    pub(super) fn leave(tasks: &AtomicUsize, right: Exclusive<'_>) -> bool {
        right.add(tasks, ONE.wrapping_neg()) == ONE | WATCHED
    }

    /// Keeps `error` if it is the first, and otherwise gives it back.
    pub(crate) fn fail(&self, error: JoinError, right: Exclusive<'_>) -> Option<JoinError> {
        self.has_failure.store(true, Ordering::Relaxed);
        self.failure
            .with(right, |first| if first.is_none() { first.replace(error) } else { Some(error) })
    }

    #[inline]
    pub(crate) fn has_failure(&self) -> bool {
        self.has_failure.load(Ordering::Relaxed)
    }

    pub(crate) fn take_failure(&self, right: Exclusive<'_>) -> Option<JoinError> {
        self.failure.with(right, Option::take)
    }
}
