//! Memory for the closures of a pool that grows. Jobs are cut from pages in turn, so a flood reads
//! memory in order.
//!
//! 1. A page is aligned to its size. It begins with its owner and the count of its jobs, which is one
//!    more while jobs are being cut from it.
//! 2. Only its owner touches those, and frees the page only when the count is zero.
#![allow(unsafe_code, reason = "is an allocator")]

use alloc::{
    alloc::{alloc, dealloc, handle_alloc_error},
    boxed::Box,
    vec::Vec,
};
use core::{alloc::Layout, ptr::NonNull};

use super::{
    closure::Submission,
    job::{Flavor, Job, Shape},
};

const PAGE: usize = 1 << 16;
const LAYOUT: Layout = match Layout::from_size_align(PAGE, PAGE) {
    Ok(layout) => layout,
    Err(_) => panic!("a page is a power of two"),
};
/// The jobs begin on a cache line of their own.
const START: usize = 64;
/// Enough for a full default queue.
const KEPT_PAGES: usize = 4;

struct Page {
    owner: usize,
    jobs: usize,
}

/// Dropping it leaks the pages that still have a job.
pub(crate) struct Pages {
    current: Option<NonNull<Page>>,
    used: usize,
    spare: Vec<NonNull<Page>>,
    /// Its address names this owner, wherever the rest moves.
    name: Option<Box<u8>>,
}

// SAFETY: rule 2.
unsafe impl Send for Pages {}

impl Pages {
    pub(crate) const NEW: Self = Self { current: None, used: PAGE, spare: Vec::new(), name: None };

    #[inline]
    pub(crate) fn place<Q: Flavor>(&mut self, closure: &mut Submission<'_, Q>) -> Job<Q> {
        let bytes = closure.layout().size();
        let page = match self.current {
            Some(page) if self.used + bytes <= PAGE => page,
            _ => self.turn_page(bytes),
        };
        // SAFETY: the page is ours and has room. Every job's size is a multiple of the same alignment.
        unsafe {
            (*page.as_ptr()).jobs += 1;
            let slot = page.cast::<u8>().add(self.used);
            self.used += bytes;
            closure.place(slot)
        }
    }

    #[cold]
    fn turn_page(&mut self, bytes: usize) -> NonNull<Page> {
        assert!(START + bytes <= PAGE);
        if let Some(full) = self.current.take() {
            self.count_out(full);
        }
        // SAFETY: the layout is not empty.
        let page = self.spare.pop().or_else(|| NonNull::new(unsafe { alloc(LAYOUT) }.cast()));
        let page = page.unwrap_or_else(|| handle_alloc_error(LAYOUT));
        self.name.get_or_insert_default();
        // SAFETY: it has no job.
        unsafe { page.write(Page { owner: self.owner(), jobs: 1 }) };
        (self.current, self.used) = (Some(page), START);
        page
    }

    #[inline]
    fn owner(&self) -> usize {
        self.name.as_deref().map_or(0, |name| core::ptr::from_ref(name).addr())
    }

    /// Frees the job of a closure. The flavor's closures must all be in pages.
    #[inline]
    pub(crate) fn free<Q: Flavor>(&mut self, job: Job<Q>) {
        assert!(job.vtable().shape == Shape::Closure);
        let start = job.as_ptr().as_ptr().map_addr(|address| address & !(PAGE - 1));
        // SAFETY: a job is in a page (rule 1), whose owner never changes while it has one.
        let page = unsafe {
            assert!((*start.cast::<Page>()).owner == self.owner());
            NonNull::new_unchecked(start.cast())
        };
        self.count_out(page);
    }

    #[inline]
    fn count_out(&mut self, page: NonNull<Page>) {
        // SAFETY: the page is ours, and counts what the caller gives up (rule 2).
        unsafe {
            (*page.as_ptr()).jobs -= 1;
            if (*page.as_ptr()).jobs > 0 {
            } else if self.spare.len() < KEPT_PAGES {
                self.spare.push(page);
            } else {
                dealloc(page.as_ptr().cast(), LAYOUT);
            }
        }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if let Some(page) = self.current.take() {
            self.count_out(page);
        }
        // SAFETY: a spare page has no job.
        self.spare.iter().for_each(|page| unsafe { dealloc(page.as_ptr().cast(), LAYOUT) });
    }
}
