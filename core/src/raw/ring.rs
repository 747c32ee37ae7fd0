//! The part of a growing queue that holds bare closures. Each lies there as its vtable and its own
//! words, so a flood of small ones moves a fraction of the memory that their jobs would.
//!
//! 1. The words are whole entries, each a vtable and then as many words as that says.
//! 2. No entry is larger than [`INLINE_WORDS`](super::memory::INLINE_WORDS).

pub(crate) use build::Ring;

#[cfg(feature = "alloc")]
mod build {
    use alloc::collections::VecDeque;
    use core::mem::transmute;

    use super::super::{
        job::{Header, Job, VTable, Word},
        memory::{INLINE_WORDS, Memory},
        submission::Submission,
    };
    use crate::{
        extras::Extras,
        meta::{Class, Meta, Options},
        sync::broken,
    };

    /// An emptied ring keeps room for 4,096 closures, so that everyday bursts allocate nothing.
    const KEPT_WORDS: usize = 4096 * (1 + INLINE_WORDS);

    pub(crate) struct Ring {
        words: VecDeque<Word>,
        pushed: u32,
        popped: u32,
    }

    impl Ring {
        pub(crate) const fn new() -> Self {
            Self { words: VecDeque::new(), pushed: 0, popped: 0 }
        }

        /// Records which closures are ahead of a job that joins the queue now.
        #[inline]
        pub(crate) fn mark(&self, meta: &mut Meta) {
            meta.ring_position = self.pushed;
        }

        /// Whether it has a closure that is older than `job`, or any if there is no job.
        #[inline]
        pub(crate) fn is_ahead_of(&self, job: Option<&Meta>) -> bool {
            let end = job.map_or(self.pushed, |job| job.ring_position);
            end.wrapping_sub(self.popped) as i32 > 0
        }

        #[inline]
        pub(crate) fn push(&mut self, submission: &mut Submission<'_>) {
            let vtable = submission.vtable;
            if submission.has_handle() || vtable.words > INLINE_WORDS {
                broken();
            }
            self.words.reserve(1 + vtable.words);
            let closure = submission.take();
            // SAFETY: a `Word` can hold any bytes, and the closure has that many words.
            unsafe {
                self.words.push_back(transmute::<&'static VTable, Word>(vtable));
                for index in 0..vtable.words {
                    self.words.push_back(closure.add(index).read());
                }
            }
            self.pushed = self.pushed.wrapping_add(1);
        }

        #[inline]
        pub(crate) fn pop(&mut self, memory: &mut Memory) -> Job {
            let slot = memory.take_slot(INLINE_WORDS);
            let mut next = || self.words.pop_front().unwrap_or_else(|| broken());
            // SAFETY: an entry is its vtable and its closure (rule 1), which fits the slot (rule 2).
            unsafe {
                let vtable = transmute::<Word, &'static VTable>(next());
                for index in 0..vtable.words {
                    slot.add(1).cast::<Word>().add(index).write(next());
                }
                slot.write(Header::new(
                    vtable,
                    Meta::new(Options::DEFAULT, Class::Plain, Extras::NONE),
                ));
            }
            self.popped = self.popped.wrapping_add(1);
            if self.words.is_empty() {
                // Clearing rewinds the ring, to memory that is still in the cache.
                self.words.clear();
                if self.words.capacity() > 2 * KEPT_WORDS {
                    self.words.shrink_to(KEPT_WORDS);
                }
            }
            Job(slot)
        }
    }
}

#[cfg(not(feature = "alloc"))]
#[cfg_attr(false, mutants::skip)]
mod build {
    use super::super::{job::Job, memory::Memory, submission::Submission};
    use crate::{meta::Meta, sync::broken};

    pub(crate) struct Ring;

    impl Ring {
        pub(crate) const fn new() -> Self {
            Self
        }

        pub(crate) fn mark(&self, _: &mut Meta) {}

        pub(crate) fn is_ahead_of(&self, _: Option<&Meta>) -> bool {
            false
        }

        pub(crate) fn push(&mut self, _: &mut Submission<'_>) {
            broken()
        }

        pub(crate) fn pop(&mut self, _: &mut Memory) -> Job {
            broken()
        }
    }
}
