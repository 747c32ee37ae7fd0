//! The threads to unpark once the pool's lock is free.

use std::thread::Thread;

/// Boxed to keep `Wakeups` small, since every unlock moves it.
type Rest = Box<Vec<Thread>>;

/// Every hold of the lock makes and moves one. As separate words it stays in registers, which a
/// small vector does not.
#[derive(Debug, Default)]
pub struct Wakeups {
    first: Option<Thread>,
    second: Option<Thread>,
    rest: Option<Rest>,
}

impl Wakeups {
    #[inline]
    pub(crate) fn push(&mut self, thread: Thread) {
        if self.first.is_none() {
            self.first = Some(thread);
        } else if self.second.is_none() {
            self.second = Some(thread);
        } else {
            self.rest.get_or_insert_default().push(thread);
        }
    }

    #[inline(always)]
    pub(crate) fn unpark(self) {
        if self.first.is_some() {
            unpark_all(self.first, self.second, self.rest);
        } else {
            // It is empty, and dropping it would check each word again.
            std::mem::forget(self);
        }
    }
}

#[cold]
fn unpark_all(first: Option<Thread>, second: Option<Thread>, rest: Option<Rest>) {
    first
        .iter()
        .chain(&second)
        .chain(rest.as_deref().into_iter().flatten())
        .for_each(Thread::unpark);
}
