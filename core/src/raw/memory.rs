//! Where jobs and worker slots live: in a pool's `static`, or on the heap.
//!
//! 1. A slot belongs to the free list, or to the job or cell that it was given to.
//! 2. A free slot holds only the pointer to the next free one.
//! 3. A static's arrays are handed out once.
//! 4. Fixed storage on the heap is freed only if every slot has come back.

use core::{
    cell::UnsafeCell,
    mem::MaybeUninit,
    ptr::NonNull,
    sync::atomic::{AtomicBool, Ordering},
};

use super::{
    job::{Header, Job, Word, words},
    lock::Guard,
    submission::{BareClosure, Submission},
    task::{CellPtr, EmptyCell, Task},
};
use crate::{call::Period, error::JoinError, port::Platform, sync::broken};

/// The largest closure that growing storage keeps with no allocation of its own.
#[cfg(feature = "alloc")]
pub(crate) const INLINE_WORDS: usize = 5;

/// A job with no handle: a header and a closure.
#[repr(C)]
struct ClosureSlot<const BYTES: usize>(Header, [u8; BYTES]);

/// A result cell. Its body also has room for a periodic task's period, or for an error.
#[repr(C)]
struct CellSlot<const BYTES: usize>(Task, [u8; BYTES], [u8; BODY_MARGIN]);

const BODY_MARGIN: usize = if size_of::<Period>() > size_of::<JoinError>() {
    size_of::<Period>()
} else {
    size_of::<JoinError>()
};

/// Where a result cell's memory came from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// The pool's fixed storage.
    Slot,
    #[cfg(feature = "alloc")]
    Heap,
    #[cfg(feature = "std")]
    Page(super::pages::Offset),
}

impl Origin {
    /// A cell of `words` from the heap. One of a batch shares a page with others.
    #[cfg(feature = "alloc")]
    #[cfg_attr(not(feature = "std"), expect(unused_variables))]
    #[inline]
    pub(super) fn allocate(words: usize, is_batch: bool) -> (CellPtr, Self) {
        #[cfg(feature = "std")]
        if is_batch && let Some((cell, offset)) = super::pages::cut(words) {
            return (CellPtr(cell.cast()), Self::Page(offset));
        }
        (CellPtr(allocate(words).cast()), Self::Heap)
    }

    /// Does nothing to a slot.
    ///
    /// # Safety
    ///
    /// `cell` must have this origin and that many `words`, and is not used again.
    #[inline]
    #[cfg_attr(not(feature = "alloc"), expect(unused_variables))]
    pub(super) unsafe fn free(self, cell: CellPtr, words: impl FnOnce() -> usize) {
        match self {
            Self::Slot => {}
            // SAFETY: the caller vouches for it.
            #[cfg(feature = "alloc")]
            Self::Heap => unsafe { deallocate(cell.0.cast(), words()) },
            // SAFETY: as above.
            #[cfg(feature = "std")]
            Self::Page(offset) => unsafe { super::pages::free(cell.0.cast(), offset) },
        }
    }
}

/// Unused slots of one size.
struct FreeList {
    first: Option<NonNull<Header>>,
    /// The size of each.
    words: usize,
    /// How many more are in the list than were put there at the start. Never above zero in fixed storage.
    #[cfg(feature = "alloc")]
    balance: isize,
}

impl FreeList {
    const EMPTY: Self = Self {
        first: None,
        words: 0,
        #[cfg(feature = "alloc")]
        balance: 0,
    };

    /// # Safety
    ///
    /// `start` must be aligned for a header, and free for `count` slots of `words` for good.
    unsafe fn of_array(start: NonNull<Word>, words: usize, count: usize) -> Self {
        let mut list = Self { words, ..Self::EMPTY };
        for index in 0..count {
            // SAFETY: the caller vouches for it.
            unsafe { list.push(start.add(index * words).cast()) };
        }
        #[cfg(feature = "alloc")]
        (list.balance = 0);
        list
    }

    #[inline]
    fn pop(&mut self) -> Option<NonNull<Header>> {
        let slot = self.first?;
        // SAFETY: `push` wrote it (rule 2).
        self.first = unsafe { slot.cast().read() };
        #[cfg(feature = "alloc")]
        (self.balance -= 1);
        Some(slot)
    }

    /// # Safety
    ///
    /// The caller must give up `slot`, which is of this list's size.
    #[inline]
    unsafe fn push(&mut self, slot: NonNull<Header>) {
        // SAFETY: the caller vouches for it.
        unsafe { slot.cast().write(self.first.replace(slot)) };
        #[cfg(feature = "alloc")]
        (self.balance += 1);
    }
}

/// The memory of one pool's jobs.
pub(crate) struct Memory {
    /// For jobs with no handle: enough for the queue and every worker.
    closures: FreeList,
    cells: FreeList,
    #[cfg(feature = "alloc")]
    heap: Heap,
}

// SAFETY: free slots hold nothing, and belong to it alone (rule 1).
unsafe impl Send for Memory {}

impl Memory {
    pub(crate) const NONE: Self = Self {
        closures: FreeList::EMPTY,
        cells: FreeList::EMPTY,
        #[cfg(feature = "alloc")]
        heap: Heap::Unused,
    };

    /// Whether there is a cell for the submission, if it needs one.
    #[inline]
    pub(crate) fn has_cell_for(&self, submission: &Submission<'_>) -> bool {
        !submission.has_handle() || self.cells.first.is_some() || submission.has_cell()
    }

    /// Erases the closure. The caller has checked that there is a slot for it.
    #[inline]
    pub(crate) fn accept<K: Platform>(
        &mut self,
        submission: &mut Submission<'_>,
        guard: &Guard<'_, K>,
    ) -> Job {
        if submission.has_handle() {
            return self.accept_task(submission, guard);
        }
        let slot = self.take_slot(submission.vtable.words);
        // SAFETY: it has no handle, and the slot is ours with room for it.
        unsafe { submission.move_to_slot(slot) }
    }

    /// As [`accept`](Self::accept).
    #[inline(always)]
    pub(crate) fn accept_bare(&mut self, closure: BareClosure<'_>) -> Job {
        let slot = self.take_slot(closure.vtable.words);
        // SAFETY: the slot is ours, with room for it.
        unsafe { closure.move_to_slot(slot) }
    }

    #[inline(never)]
    fn accept_task<K: Platform>(
        &mut self,
        submission: &mut Submission<'_>,
        guard: &Guard<'_, K>,
    ) -> Job {
        self.reserve(submission);
        // SAFETY: we hold the lock.
        unsafe { submission.move_to_cell(guard.pool()) }
    }

    /// Sets a cell aside for the submission, if it needs one. The caller has checked that there is one.
    pub(crate) fn reserve(&mut self, submission: &mut Submission<'_>) {
        if submission.has_handle() && !submission.has_cell() {
            let fits = submission.cell_words() <= self.cells.words;
            let cell = self.cells.pop().filter(|_| fits).unwrap_or_else(|| broken());
            submission.cell = Some(CellPtr(cell.cast()));
        }
    }

    /// Undoes [`reserve`](Self::reserve).
    pub(crate) fn unreserve(&mut self, submission: &mut Submission<'_>) {
        if !submission.is_taken()
            && submission.origin == Origin::Slot
            && let Some(cell) = submission.cell.take()
        {
            // SAFETY: `reserve` took it from this list, and nothing was moved into it.
            unsafe { self.cells.push(cell.0.cast()) };
        }
    }

    /// A slot for a header and `closure_words`.
    #[inline]
    pub(super) fn take_slot(&mut self, closure_words: usize) -> NonNull<Header> {
        if !self.fits(closure_words) {
            broken();
        }
        self.closures.pop().unwrap_or_else(|| self.new_slot())
    }

    #[inline]
    pub(super) fn fits(&self, closure_words: usize) -> bool {
        words::<Header>() + closure_words <= self.closures.words
    }

    /// Takes back the slot of a job with no handle. A closure that is still there leaks.
    #[inline]
    pub(crate) fn free_slot(&mut self, job: Job) {
        if !job.is_closure() {
            broken();
        }
        #[cfg(feature = "alloc")]
        if self.closures.balance >= KEPT_SLOTS {
            // SAFETY: only growing storage gets this far, where `new_slot` allocated each.
            return unsafe { deallocate(job.0, self.closures.words) };
        }
        // SAFETY: the job is used up, and its slot came from this list.
        unsafe { self.closures.push(job.0) };
    }

    /// Takes back a cell of the pool's own. One from the heap comes back, to be freed after the lock.
    #[inline]
    pub(crate) fn keep_own(&mut self, cell: EmptyCell) -> Option<EmptyCell> {
        if cell.is_on_heap() {
            return Some(cell);
        }
        self.free_cell(cell);
        None
    }

    pub(crate) fn free_cell(&mut self, cell: EmptyCell) {
        if let Some(cell) = cell.free_if_on_heap() {
            // SAFETY: nobody owns it, and it came from this list. Its waker is gone, so dropping it
            // runs no user code.
            unsafe {
                #[cfg(loom)]
                cell.0.0.drop_in_place();
                self.cells.push(cell.0.0.cast());
            }
        }
    }

    #[cold]
    fn new_slot(&mut self) -> NonNull<Header> {
        #[cfg(feature = "alloc")]
        if let Heap::Growing = self.heap {
            return allocate(self.closures.words);
        }
        broken()
    }
}

/// A pool's worker slots, in its `static` or on the heap.
pub(crate) struct Slots<T> {
    /// Null until there are any. The slots are this value's alone.
    start: *mut T,
    len: usize,
    #[cfg(feature = "alloc")]
    heap: Option<alloc::vec::Vec<T>>,
}

// SAFETY: it owns its slots.
unsafe impl<T: Send> Send for Slots<T> {}

impl<T> Slots<T> {
    pub(crate) const NONE: Self = Self {
        start: core::ptr::null_mut(),
        len: 0,
        #[cfg(feature = "alloc")]
        heap: None,
    };

    #[inline]
    pub(crate) fn at(&self, index: usize) -> &T {
        // SAFETY: it is one of the slots.
        if index < self.len { unsafe { &*self.start.add(index) } } else { broken() }
    }

    #[inline]
    pub(crate) fn at_mut(&mut self, index: usize) -> &mut T {
        // SAFETY: it is one of the slots.
        if index < self.len { unsafe { &mut *self.start.add(index) } } else { broken() }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        (0..self.len).map(|index| self.at(index))
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        // SAFETY: each slot is given once.
        (0..self.len).map(|index| unsafe { &mut *self.start.add(index) })
    }
}

#[cfg(feature = "alloc")]
impl<T> Slots<T> {
    pub(crate) fn on_heap(mut slots: alloc::vec::Vec<T>) -> Self {
        Self { start: slots.as_mut_ptr(), len: slots.len(), heap: Some(slots) }
    }

    pub(crate) fn is_none(&self) -> bool {
        self.start.is_null()
    }

    /// Adds a slot at `index`, if that is just past the last of those on the heap.
    pub(crate) fn extend_to(&mut self, index: usize, new: fn() -> T) -> bool {
        let Some(slots) = self.heap.as_mut().filter(|slots| slots.len() == index) else {
            return false;
        };
        slots.push(new());
        (self.start, self.len) = (slots.as_mut_ptr(), slots.len());
        true
    }
}

/// The arrays of a pool in a `static`, whatever their sizes.
pub trait StaticMemory<T: 'static>: Send + Sync + 'static {
    const NEW: Self;

    fn arrays(&'static self) -> Arrays<T>;
}

pub struct StaticSlots<T, const W: usize, const Q: usize, const B: usize, const R: usize> {
    is_taken: AtomicBool,
    workers: UnsafeCell<MaybeUninit<[T; W]>>,
    /// For the queue, and for each worker.
    closures: UnsafeCell<MaybeUninit<Both<ClosureSlot<B>, Q, W>>>,
    cells: UnsafeCell<MaybeUninit<[CellSlot<B>; R]>>,
}

#[repr(C)]
struct Both<T, const A: usize, const B: usize>([T; A], [T; B]);

// SAFETY: the arrays are handed out once (rule 3), and what they hold is `Send`.
unsafe impl<T: Send, const W: usize, const Q: usize, const B: usize, const R: usize> Sync
    for StaticSlots<T, W, Q, B, R>
{
}
// SAFETY: as above.
unsafe impl<T: Send, const W: usize, const Q: usize, const B: usize, const R: usize> Send
    for StaticSlots<T, W, Q, B, R>
{
}

impl<T: Send + 'static, const W: usize, const Q: usize, const B: usize, const R: usize>
    StaticMemory<T> for StaticSlots<T, W, Q, B, R>
{
    const NEW: Self = Self {
        is_taken: AtomicBool::new(false),
        workers: UnsafeCell::new(MaybeUninit::uninit()),
        closures: UnsafeCell::new(MaybeUninit::uninit()),
        cells: UnsafeCell::new(MaybeUninit::uninit()),
    };

    #[inline]
    fn arrays(&'static self) -> Arrays<T> {
        Arrays {
            is_taken: &self.is_taken,
            workers: (NonNull::from(&self.workers).cast(), W),
            closures: (NonNull::from(&self.closures).cast(), words::<ClosureSlot<B>>(), Q + W),
            cells: (NonNull::from(&self.cells).cast(), words::<CellSlot<B>>(), R),
        }
    }
}

/// Where a static's arrays are, and their sizes.
pub struct Arrays<T> {
    is_taken: &'static AtomicBool,
    workers: (NonNull<T>, usize),
    closures: (NonNull<Word>, usize, usize),
    cells: (NonNull<Word>, usize, usize),
}

impl<T: 'static> Arrays<T> {
    /// Hands them out, unless that was done before. Only their own pool asks, under its lock.
    pub(crate) fn take<K: Platform>(
        &self,
        new_worker: fn() -> T,
        _: &Guard<'_, K>,
    ) -> Option<(Memory, Slots<T>)> {
        if self.is_taken.load(Ordering::Relaxed) {
            return None;
        }
        self.is_taken.store(true, Ordering::Relaxed);
        let mut memory = Memory::NONE;
        // SAFETY: the arrays are static, of these sizes, and ours from now on (rule 3).
        unsafe {
            memory.closures = FreeList::of_array(self.closures.0, self.closures.1, self.closures.2);
            memory.cells = FreeList::of_array(self.cells.0, self.cells.1, self.cells.2);
            let (workers, count) = self.workers;
            (0..count).for_each(|index| workers.add(index).write(new_worker()));
            let mut slots = Slots::NONE;
            (slots.start, slots.len) = (workers.as_ptr(), count);
            Some((memory, slots))
        }
    }
}

#[cfg(feature = "alloc")]
use heap::{Heap, KEPT_SLOTS};
#[cfg(feature = "alloc")]
pub(super) use heap::{allocate, deallocate};

#[cfg(feature = "alloc")]
mod heap {
    use alloc::alloc::{Layout, alloc, dealloc, handle_alloc_error};
    use core::ptr::NonNull;

    use super::{BODY_MARGIN, FreeList, Header, INLINE_WORDS, Memory, Task, Word, words};
    use crate::storage::Limits;

    /// Growing storage keeps this many free slots, so that everyday bursts allocate nothing.
    pub(super) const KEPT_SLOTS: isize = 4096;

    pub(super) enum Heap {
        Unused,
        Growing,
        /// Fixed storage, in one block of this many words.
        Fixed(NonNull<Header>, usize),
    }

    #[inline]
    fn layout(words: usize) -> Layout {
        let layout =
            Layout::array::<Word>(words).and_then(|words| words.align_to(align_of::<Task>()));
        layout.expect("a task is too large to allocate")
    }

    /// `words` is at least a header's.
    #[inline]
    pub(in crate::raw) fn allocate(words: usize) -> NonNull<Header> {
        let layout = layout(words);
        // SAFETY: the size is not zero.
        NonNull::new(unsafe { alloc(layout) }).unwrap_or_else(|| handle_alloc_error(layout)).cast()
    }

    /// # Safety
    ///
    /// `start` must come from `allocate` with these `words`, and is not used again.
    #[inline]
    pub(in crate::raw) unsafe fn deallocate(start: NonNull<Header>, words: usize) {
        // SAFETY: the caller vouches for it.
        unsafe { dealloc(start.as_ptr().cast(), layout(words)) };
    }

    impl Memory {
        /// The same slots that a `static` with these limits has, or else storage that grows.
        pub(crate) fn on_heap(limits: &Limits) -> Self {
            if limits.grows() {
                let closures =
                    FreeList { words: words::<Header>() + INLINE_WORDS, ..FreeList::EMPTY };
                return Self { closures, cells: FreeList::EMPTY, heap: Heap::Growing };
            }
            let slot_words =
                |bytes: usize| bytes.next_multiple_of(align_of::<Task>()) / size_of::<Word>();
            let closure_words = slot_words(size_of::<Header>() + limits.closure_bytes);
            let cell_words = slot_words(size_of::<Task>() + limits.closure_bytes + BODY_MARGIN);
            let closures = limits.queue + limits.workers;
            let total = closures * closure_words + limits.results * cell_words + words::<Header>();
            let block = allocate(total);
            // SAFETY: the block has room for both arrays, and each slot keeps its alignment.
            unsafe {
                let cells = block.cast::<Word>().add(closures * closure_words);
                Self {
                    closures: FreeList::of_array(block.cast(), closure_words, closures),
                    cells: FreeList::of_array(cells, cell_words, limits.results),
                    heap: Heap::Fixed(block, total),
                }
            }
        }
    }

    impl Drop for Memory {
        fn drop(&mut self) {
            match self.heap {
                Heap::Growing => {
                    while let Some(slot) = self.closures.pop() {
                        // SAFETY: `new_slot` allocated it, and it is free (rule 1).
                        unsafe { deallocate(slot, self.closures.words) };
                    }
                }
                Heap::Fixed(block, words)
                    if self.closures.balance == 0 && self.cells.balance == 0 =>
                {
                    // SAFETY: `on_heap` allocated it, and no slot is in use (rule 4).
                    unsafe { deallocate(block, words) };
                }
                Heap::Fixed(..) | Heap::Unused => {}
            }
        }
    }
}
