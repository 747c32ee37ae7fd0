//! The memory of a pool with fixed storage: slots for closures, and cells for tasks with a handle.
//!
//! 1. [`Memory::lend`] gives its arrays out once. They stay for as long as any of the pool's jobs.
//! 2. A slot is on the free list, or belongs to the job that is in it.
//! 3. A cell is handed out only by whoever sets its `in_use`, which only the lender of the arrays does.
#![allow(unsafe_code, reason = "hands out parts of an array")]

use core::{
    cell::UnsafeCell,
    marker::PhantomPinned,
    mem::MaybeUninit,
    ptr::{self, NonNull},
};

use super::{
    closure::Submission,
    job::{Flavor, Head, Job},
    lock::Exclusive,
    task::{Cell, TaskHead},
};
use crate::shim::{AtomicUsize, Ordering, broken, const_unless_loom};

#[repr(C)]
struct Slot<Q: Flavor, const BYTES: usize>(Head<Q::Tag>, [u8; BYTES]);

#[repr(C)]
struct TaskSlot<Q: Flavor, const BYTES: usize>(AtomicUsize, Head<Q::Tag>, TaskHead, [u8; BYTES]);

/// `T` is whatever else the pool keeps in arrays.
pub struct Memory<Q: Flavor, T, const BYTES: usize, const SLOTS: usize, const CELLS: usize> {
    is_lent: AtomicUsize,
    rest: UnsafeCell<T>,
    slots: UnsafeCell<MaybeUninit<[Slot<Q, BYTES>; SLOTS]>>,
    cells: UnsafeCell<MaybeUninit<[TaskSlot<Q, BYTES>; CELLS]>>,
    /// The store points into it, so not even a destructor's `&mut` may claim to be the only way in.
    _pinned: PhantomPinned,
}

// SAFETY: all of it is reached through what `lend` gives out once (rule 1).
unsafe impl<Q: Flavor, T: Send, const B: usize, const S: usize, const C: usize> Sync
    for Memory<Q, T, B, S, C>
{
}
// SAFETY: as above.
unsafe impl<Q: Flavor, T: Send, const B: usize, const S: usize, const C: usize> Send
    for Memory<Q, T, B, S, C>
{
}

impl<Q: Flavor, T: 'static, const BYTES: usize, const SLOTS: usize, const CELLS: usize>
    Memory<Q, T, BYTES, SLOTS, CELLS>
{
    const_unless_loom! {
        #[cfg_attr(loom, expect(dead_code))]
        pub(crate) fn new(rest: T) -> Self {
            let (slots, cells) = (UnsafeCell::new(MaybeUninit::uninit()), UnsafeCell::new(MaybeUninit::uninit()));
            Self { is_lent: AtomicUsize::new(0), rest: UnsafeCell::new(rest), slots, cells, _pinned: PhantomPinned }
        }
    }

    /// Gives out the arrays, unless that has been done.
    ///
    /// # Safety
    ///
    /// The memory must neither move nor go while they, or any job or handle that is made in them, are used.
    #[inline]
    pub(crate) unsafe fn lend(&self, right: Exclusive<'_>) -> Option<(&'static mut T, Slots)> {
        if right.update(&self.is_lent, |_| 1) != 0 {
            return None;
        }
        let slots = Array {
            start: self.slots.get().cast(),
            stride: size_of::<Slot<Q, BYTES>>(),
            len: SLOTS,
        };
        let cells = Array {
            start: self.cells.get().cast(),
            stride: size_of::<TaskSlot<Q, BYTES>>(),
            len: CELLS,
        };
        // SAFETY: they are ours alone (rule 1), for as long as the caller promises.
        Some(unsafe { (&mut *self.rest.get(), Slots::new(slots, cells)) })
    }
}

#[derive(Clone, Copy)]
struct Array {
    start: *mut u8,
    stride: usize,
    len: usize,
}

impl Array {
    const EMPTY: Self = Self { start: ptr::null_mut(), stride: 0, len: 0 };

    #[inline]
    fn at(self, index: usize) -> *mut u8 {
        self.start.wrapping_add(index * self.stride)
    }
}

/// A view of the arrays that knows no capacities, so that pools of any size share their code.
pub struct Slots {
    /// Each free slot begins with a pointer to the next.
    free: *mut u8,
    slots: Array,
    cells: Array,
    /// Where the search for a free cell goes on.
    next_cell: usize,
}

// SAFETY: it is the only way to the arrays (rule 1).
unsafe impl Send for Slots {}

impl Slots {
    pub(crate) const NONE: Self =
        Self { free: ptr::null_mut(), slots: Array::EMPTY, cells: Array::EMPTY, next_cell: 0 };

    /// # Safety
    ///
    /// The arrays must be those of a `Memory`, and unused.
    #[inline(never)]
    unsafe fn new(slots: Array, cells: Array) -> Self {
        let mut free = ptr::null_mut();
        // SAFETY: each slot has room for a pointer, and each cell begins with its `in_use`.
        unsafe {
            for slot in (0..slots.len).map(|index| slots.at(index)) {
                slot.cast::<*mut u8>().write(core::mem::replace(&mut free, slot));
            }
            (0..cells.len)
                .for_each(|index| cells.at(index).cast::<AtomicUsize>().write(AtomicUsize::new(0)));
        }
        Self { free, slots, cells, next_cell: 0 }
    }

    /// Moves a closure into a free slot, if there is one.
    #[inline]
    pub(crate) fn place<Q: Flavor>(&mut self, closure: &mut Submission<'_, Q>) -> Option<Job<Q>> {
        let slot =
            NonNull::new(self.free).filter(|_| closure.layout().size() <= self.slots.stride)?;
        // SAFETY: it comes off the free list (rule 2), and is large enough.
        unsafe {
            self.free = slot.cast().read();
            Some(closure.place(slot))
        }
    }

    #[inline]
    pub(crate) fn free<Q: Flavor>(&mut self, job: Job<Q>) {
        let slot = job.as_ptr().as_ptr();
        if slot.addr().wrapping_sub(self.slots.start.addr()) >= self.slots.len * self.slots.stride {
            broken();
        }
        // SAFETY: the slot is one of ours, and its job is gone (rule 2).
        unsafe { slot.cast::<*mut u8>().write(self.free) };
        self.free = slot;
    }

    pub(crate) fn take_cell(&mut self) -> Option<Cell> {
        const FLAG: usize = size_of::<AtomicUsize>();

        for _ in 0..self.cells.len {
            self.next_cell = self.next_cell.checked_sub(1).unwrap_or(self.cells.len - 1);
            let start = NonNull::new(self.cells.at(self.next_cell))?;
            // SAFETY: a cell is its flag, and then memory that is aligned as a word is.
            let (in_use, memory) =
                unsafe { (start.cast::<AtomicUsize>().as_ref(), start.add(FLAG)) };
            if in_use.load(Ordering::Acquire) == 0 {
                in_use.store(1, Ordering::Relaxed);
                // SAFETY: we have just set its flag (rule 3).
                return Some(unsafe { Cell::fixed(memory, self.cells.stride - FLAG, in_use) });
            }
        }
        None
    }
}
