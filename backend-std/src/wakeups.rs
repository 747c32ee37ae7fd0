//! The threads to unpark once the pool's lock is free.

use std::thread::Thread;

/// Every hold of the lock makes and moves one. As separate words it stays in registers, which a
/// small vector does not.
#[derive(Debug, Default)]
pub struct Wakeups {
    first: Option<Thread>,
    second: Option<Thread>,
    #[expect(clippy::box_collection, reason = "one word, not three")]
    rest: Option<Box<Vec<Thread>>>,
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

    #[inline]
    pub(crate) fn unpark(self) {
        let Self { first, second, rest } = self;
        first.iter().chain(&second).for_each(Thread::unpark);
        if let Some(rest) = rest {
            rest.iter().for_each(Thread::unpark);
        }
    }
}
