//! The memory that tasks with handles live in: the heap, or a slot in the pool.
//!
//! 1. A cell is word-aligned, and belongs to whoever claimed it until it is released.
//! 2. An unused static slot holds only the pointer to the next unused one, and only the holder of
//!    the lock touches that.
//! 3. Pointers to static slots are kept inside the pool, so it must not move once one is claimed.
//!    A pool that a port could move calls [`Cells::assert_unmoved`] before it follows any.
#![allow(unsafe_code)]

use core::{cell::UnsafeCell, mem::MaybeUninit, ptr::NonNull};

use crate::{
    lock::{Guarded, Key, with_key},
    port::Lock,
};

/// The most that a cell holds besides the user's closure or result: the header, and a periodic
/// task's schedule or a panic.
const OVERHEAD: usize = super::HEADER_BYTES + 24;

pub trait Cells: Send + Sync {
    const EMPTY: Self;

    /// What a scope keeps, to get the cells of its tasks from.
    type Supply: Default + Send + Sync;

    /// A cell of `bytes`, or `None` if all are in use.
    ///
    /// # Safety
    ///
    /// `lock` must be the lock of the pool that owns this value, here and in `release`.
    unsafe fn claim(
        &self,
        bytes: usize,
        scope: Option<&Self::Supply>,
        lock: &impl Lock,
    ) -> Option<NonNull<u8>>;

    /// # Safety
    ///
    /// `cell` must come from `claim` on this value with these `bytes`, and with a supply if it
    /// `is_scoped`. It is not used again.
    unsafe fn release(&self, cell: NonNull<u8>, bytes: usize, is_scoped: bool, lock: &impl Lock);

    #[inline(always)]
    fn assert_unmoved(&self, _: Key<'_>) {}
}

#[repr(C)]
struct Slot<const BYTES: usize>([usize; 0], [u8; OVERHEAD], [u8; BYTES]);

type Unused = Option<NonNull<u8>>;

pub struct StaticCells<const N: usize, const BYTES: usize> {
    slots: [UnsafeCell<MaybeUninit<Slot<BYTES>>>; N],
    /// The slots from here on have never been used.
    fresh: Guarded<usize>,
    unused: Guarded<Unused>,
    /// The address of `slots` at the first claim.
    home: Guarded<usize>,
}

// SAFETY: each slot has one owner (rule 1), or is guarded by the lock (rule 2).
unsafe impl<const N: usize, const BYTES: usize> Send for StaticCells<N, BYTES> {}
// SAFETY: as above.
unsafe impl<const N: usize, const BYTES: usize> Sync for StaticCells<N, BYTES> {}

impl<const N: usize, const BYTES: usize> Cells for StaticCells<N, BYTES> {
    const EMPTY: Self = Self {
        slots: [const { UnsafeCell::new(MaybeUninit::uninit()) }; N],
        fresh: Guarded::new(0),
        unused: Guarded::new(None),
        home: Guarded::new(0),
    };

    type Supply = ();

    unsafe fn claim(&self, bytes: usize, _: Option<&()>, lock: &impl Lock) -> Option<NonNull<u8>> {
        assert!(bytes <= size_of::<Slot<BYTES>>());
        with_key(lock, |key| {
            self.assert_unmoved(key);
            self.home.set(self.slots.as_ptr().addr(), key);
            if let Some(cell) = self.unused.get(key) {
                // SAFETY: `release` wrote it (rule 2).
                self.unused.set(unsafe { cell.cast::<Unused>().read() }, key);
                return Some(cell);
            }
            let fresh = self.fresh.get(key);
            let slot = self.slots.get(fresh)?;
            self.fresh.set(fresh + 1, key);
            NonNull::new(slot.get().cast())
        })
    }

    unsafe fn release(&self, cell: NonNull<u8>, _: usize, _: bool, lock: &impl Lock) {
        with_key(lock, |key| {
            let next = self.unused.replace(Some(cell), key);
            // SAFETY: the caller has given up the slot, which is word-aligned (rule 1).
            unsafe { cell.cast::<Unused>().write(next) };
        });
    }

    fn assert_unmoved(&self, key: Key<'_>) {
        assert!(
            [0, self.slots.as_ptr().addr()].contains(&self.home.get(key)),
            "this pool has moved since it was used: leave it where it was started"
        );
    }
}

#[cfg(feature = "alloc")]
pub use heap::HeapCells;

#[cfg(feature = "alloc")]
mod heap {
    use core::ptr::NonNull;

    use super::{
        super::pages::{Pages, allocate, free},
        Cells, Lock,
    };

    pub struct HeapCells;

    fn words(bytes: usize) -> usize {
        bytes.div_ceil(size_of::<usize>())
    }

    impl Cells for HeapCells {
        const EMPTY: Self = Self;

        type Supply = Pages;

        #[inline]
        unsafe fn claim(
            &self,
            bytes: usize,
            scope: Option<&Pages>,
            _: &impl Lock,
        ) -> Option<NonNull<u8>> {
            let words = words(bytes);
            Some(scope.map_or_else(|| allocate(words), |pages| pages.claim(words)).cast())
        }

        #[inline]
        unsafe fn release(&self, cell: NonNull<u8>, bytes: usize, is_scoped: bool, _: &impl Lock) {
            // SAFETY: the caller vouches that `claim` chose the same way.
            unsafe {
                if is_scoped {
                    Pages::release(cell.cast(), words(bytes));
                } else {
                    free(cell.cast(), words(bytes));
                }
            }
        }
    }
}
