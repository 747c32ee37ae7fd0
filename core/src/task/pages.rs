//! The memory of a scope's tasks, on the heap. Its spawner would otherwise allocate what the workers
//! have just freed, and wait for each cache line of it. Here cells follow each other through a page,
//! which goes when its last cell has.
//!
//! 1. Each part of a page is handed out once.
//! 2. The word before a cell keeps its page alive. It is `None` for a cell that is allocated alone.
#![allow(unsafe_code)]

use alloc::{boxed::Box, sync::Arc};
use core::{cell::UnsafeCell, mem::MaybeUninit, ptr::NonNull};

use try_lock::TryLock;

const PAGE_WORDS: usize = 512;
const MOST_CELL_WORDS: usize = PAGE_WORDS / 8;

#[repr(transparent)]
struct Words(UnsafeCell<[usize; PAGE_WORDS]>);

// SAFETY: no two threads have the same part (rule 1).
unsafe impl Sync for Words {}

type Page = Arc<MaybeUninit<Words>>;

/// A cell that is allocated alone.
#[inline]
pub(super) fn allocate(words: usize) -> NonNull<usize> {
    NonNull::from(Box::leak(Box::<[usize]>::new_uninit_slice(words))).cast()
}

/// # Safety
///
/// `start` must come from `allocate` with these `words`, and is not used again.
#[inline]
pub(super) unsafe fn free(start: NonNull<usize>, words: usize) {
    let block = NonNull::slice_from_raw_parts(start.cast::<MaybeUninit<usize>>(), words);
    // SAFETY: `allocate` made it from a box of this type and length.
    drop(unsafe { Box::from_raw(block.as_ptr()) });
}

/// The page being filled, and how many of its words are used.
#[derive(Default)]
pub struct Pages(TryLock<Option<(Page, usize)>>);

impl Pages {
    /// A cell of `words`. `allocate` serves a large one, and a spawner that meets another here.
    #[inline]
    pub(super) fn claim(&self, words: usize) -> NonNull<usize> {
        let (start, page) = match self.carve(words + 1) {
            Some((start, page)) => (start, Some(page)),
            None => (allocate(words + 1), None),
        };
        const { assert!(size_of::<Option<Page>>() == size_of::<usize>()) };
        // SAFETY: either way it has a word to spare, which is enough, as just checked.
        unsafe {
            start.cast::<Option<Page>>().write(page);
            start.add(1)
        }
    }

    /// # Safety
    ///
    /// `cell` must come from `claim` with these `words`, and is not used again.
    #[inline]
    pub(super) unsafe fn release(cell: NonNull<usize>, words: usize) {
        // SAFETY: the caller vouches for it, so `claim` wrote the word before it (rule 2).
        unsafe {
            let start = cell.sub(1);
            match start.cast::<Option<Page>>().read() {
                Some(share_of_page) => drop(share_of_page),
                None => free(start, words + 1),
            }
        }
    }

    #[inline]
    fn carve(&self, words: usize) -> Option<(NonNull<usize>, Page)> {
        let mut open = self.0.try_lock().filter(|_| words <= MOST_CELL_WORDS)?;
        open.take_if(|(_, used)| *used + words > PAGE_WORDS);
        let (page, used) = open.get_or_insert_with(|| (Arc::new_uninit(), 0));
        let start = Arc::as_ptr(page).cast::<usize>().cast_mut().wrapping_add(*used);
        *used += words;
        Some((NonNull::new(start)?, Arc::clone(page)))
    }
}
