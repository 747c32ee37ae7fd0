//! The part of a growing queue that holds bare closures. Each lies there as its vtable and its own
//! words, so a flood of small ones moves a fraction of the memory that their jobs would.
//!
//! 1. `front` from `cursor` on, and `back`, are whole entries: a vtable, and as many words as it says.
//! 2. No entry is larger than [`INLINE_WORDS`](super::memory::INLINE_WORDS).
//! 3. Each entry's allocation goes on for that many words after its vtable, so all are copied alike.

pub(crate) use build::Ring;

#[cfg(feature = "alloc")]
mod build {
    use alloc::vec::Vec;
    use core::mem::swap;

    use super::super::{
        job::{Header, Job, SPENT, VTable, Word},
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
        /// Entries are read from here. When it runs out, it trades places with `back`.
        front: Vec<Word>,
        cursor: usize,
        back: Vec<Word>,
        pushed: u32,
        popped: u32,
    }

    impl Ring {
        pub(crate) const fn new() -> Self {
            Self { front: Vec::new(), cursor: 0, back: Vec::new(), pushed: 0, popped: 0 }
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

        #[inline(always)]
        pub(crate) fn push(&mut self, submission: &mut Submission<'_>) {
            let vtable = submission.vtable;
            if submission.has_handle() || vtable.words > INLINE_WORDS {
                broken();
            }
            self.back.reserve(1 + INLINE_WORDS);
            // SAFETY: there is room for the entry, as just seen to, and the closure has that many words.
            unsafe {
                let entry = self.back.as_mut_ptr().add(self.back.len());
                entry.cast::<&'static VTable>().write(vtable);
                (vtable.copy)(submission.take(), entry.add(1));
                self.back.set_len(self.back.len() + 1 + vtable.words);
            }
            self.pushed = self.pushed.wrapping_add(1);
        }

        #[inline]
        pub(crate) fn pop(&mut self, memory: &mut Memory) -> Job {
            let slot = memory.take_slot(INLINE_WORDS);
            let meta = Meta::new(Options::DEFAULT, Class::Plain, Extras::NONE);
            // SAFETY: the slot is ours.
            unsafe { slot.write(Header::new(&SPENT, meta)) };
            let mut job = Job(slot);
            self.pop_into(&mut job, memory);
            job
        }

        /// Puts the next closure in the slot of `spent`. One that is still there leaks.
        #[inline(always)]
        pub(crate) fn pop_into(&mut self, spent: &mut Job, memory: &Memory) {
            if !spent.is_closure() || !memory.fits(INLINE_WORDS) {
                broken();
            }
            if self.cursor == self.front.len() {
                self.turn_over();
            }
            // SAFETY: an entry begins at the cursor (rule 1), with that many words after it (rule 3),
            // and the slot has room for them, as just checked.
            let vtable = unsafe {
                let entry = self.front.as_ptr().add(self.cursor);
                entry.add(1).copy_to_nonoverlapping(spent.0.add(1).cast().as_ptr(), INLINE_WORDS);
                entry.cast::<&'static VTable>().read()
            };
            spent.header().vtable.set(vtable);
            self.cursor += 1 + vtable.words;
            self.popped = self.popped.wrapping_add(1);
            if self.cursor == self.front.len() && self.back.is_empty() {
                self.rewind();
            }
        }

        #[inline(never)]
        fn turn_over(&mut self) {
            if self.back.is_empty() {
                broken();
            }
            self.front.clear();
            self.cursor = 0;
            swap(&mut self.front, &mut self.back);
        }

        /// For an empty ring: the larger half takes the next burst, and a very large one is given back.
        #[inline(never)]
        fn rewind(&mut self) {
            self.front.clear();
            self.cursor = 0;
            if self.front.capacity() > self.back.capacity() {
                swap(&mut self.front, &mut self.back);
            }
            if self.back.capacity() > 2 * KEPT_WORDS {
                self.front.shrink_to(KEPT_WORDS);
                self.back.shrink_to(KEPT_WORDS);
            }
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
