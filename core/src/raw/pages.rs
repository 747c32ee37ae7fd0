//! The cells of scoped tasks and `map` items. They are many and brief, and one thread makes what
//! another frees, which is the slowest case for an allocator. So a thread cuts them from a page of its
//! own, which goes when its last cell has.
//!
//! 1. Each part of a page is handed out once.
//! 2. A page begins with a count: of its live cells, and of those that its thread may still cut.

use core::{
    cell::Cell,
    ptr::NonNull,
    sync::atomic::{AtomicUsize, Ordering},
};

use super::{
    job::{Header, Word},
    memory::{allocate, deallocate},
    task::Task,
};

const PAGE_WORDS: usize = 512;
const LARGEST_CELL_WORDS: usize = PAGE_WORDS / 8;

/// Cells lie this many words apart, or a multiple. The count takes the first such step.
const STEP: usize = align_of::<Task>().div_ceil(size_of::<Word>());

/// More cells than a page can hold.
const UNCUT: usize = PAGE_WORDS;

/// A cell's place in its page, in words. It is never zero.
pub(super) type Offset = u16;

struct OpenPage {
    page: Cell<Option<NonNull<Word>>>,
    used_words: Cell<usize>,
    cells: Cell<usize>,
}

std::thread_local! {
    static OPEN: OpenPage =
        const { OpenPage { page: Cell::new(None), used_words: Cell::new(PAGE_WORDS), cells: Cell::new(0) } };
}

impl OpenPage {
    #[inline]
    fn cut(&self, words: usize) -> (NonNull<Header>, Offset) {
        let page = self.page.get().filter(|_| self.used_words.get() + words <= PAGE_WORDS);
        let page = page.unwrap_or_else(|| self.turn());
        let offset = self.used_words.replace(self.used_words.get() + words.next_multiple_of(STEP));
        self.cells.set(self.cells.get() + 1);
        // SAFETY: the cell lies within the page, as just checked.
        (unsafe { page.add(offset) }.cast(), offset as Offset)
    }

    #[cold]
    fn turn(&self) -> NonNull<Word> {
        self.close();
        let page = allocate(PAGE_WORDS);
        // SAFETY: the page is new and aligned.
        unsafe { page.cast().write(AtomicUsize::new(UNCUT)) };
        self.page.set(Some(page.cast()));
        self.used_words.set(STEP);
        page.cast()
    }

    fn close(&self) {
        if let Some(page) = self.page.take() {
            // SAFETY: those are the cells that this thread will no longer cut (rule 2).
            unsafe { count_out(page, UNCUT - self.cells.take()) };
        }
    }
}

impl Drop for OpenPage {
    fn drop(&mut self) {
        self.close();
    }
}

/// A cell of `words`, unless it is too large or this thread is ending.
#[inline]
pub(super) fn cut(words: usize) -> Option<(NonNull<Header>, Offset)> {
    (words <= LARGEST_CELL_WORDS).then(|| OPEN.try_with(|open| open.cut(words)).ok())?
}

/// # Safety
///
/// Both must come from [`cut`], and the cell is not used again.
#[inline]
pub(super) unsafe fn free(cell: NonNull<Header>, offset: Offset) {
    // SAFETY: the caller vouches for it, so the page begins there and counts the cell (rule 2).
    unsafe { count_out(cell.cast::<Word>().sub(offset.into()), 1) };
}

#[inline]
unsafe fn count_out(page: NonNull<Word>, cells: usize) {
    // SAFETY: the callers' cells keep the page alive until this subtraction, and the last one owns it.
    unsafe {
        if page.cast::<AtomicUsize>().as_ref().fetch_sub(cells, Ordering::AcqRel) == cells {
            deallocate(page.cast(), PAGE_WORDS);
        }
    }
}
