//! A task with its type erased.
//!
//! 1. A [`Job`] is the one owner of its [`Meta`] and its closure, and keeps its memory alive. A
//!    container that takes a job takes that ownership.
//! 2. The vtable was made for the closure's type, and its [`Kind`] says what follows the header.
//! 3. A closure is marked as gone before it is used, so a panic leaves nothing to use twice.
//! 4. A closure is only ever moved in or out, so it needs no more than a word's alignment.
//! 5. Dropping a job does nothing, so no destructor of a task can run under the lock. The pool runs
//!    or discards each.

use core::{
    cell::{Cell, UnsafeCell},
    marker::PhantomData,
    mem::{ManuallyDrop, MaybeUninit},
    ops::ControlFlow,
    ptr::NonNull,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

use super::{link::Link, lock::PoolId};
use crate::{
    call::{Call, Period},
    context::Context,
    extras::Extras,
    meta::{Meta, Place},
    sync::{AtomicUsize, broken, const_unless_loom},
    usage,
};

/// The unit that closures are stored and moved in.
pub(super) type Word = MaybeUninit<usize>;

pub(super) struct VTable {
    /// The closure's size.
    pub(super) words: usize,
    /// Moves that many words, from the first pointer to the second. Both must be valid for them.
    pub(super) copy: unsafe fn(*const Word, *mut Word),
    pub(super) kind: Kind,
}

pub(super) enum Kind {
    /// No handle. The closure follows the [`Header`]; the function runs it, or with no context drops it.
    Closure(unsafe fn(*mut Word, Option<&mut Context<'_>>)),
    Task(&'static TaskVTable),
    Item(unsafe fn(NonNull<Header>, &mut Context<'_>)),
}

pub(super) struct TaskVTable {
    /// Replaces the closure with its output, or leaves it to run again after a period.
    pub(super) run: unsafe fn(*mut Word, &mut Context<'_>) -> Option<Period>,
    pub(super) drop_closure: unsafe fn(*mut Word),
    pub(super) drop_output: unsafe fn(*mut Word),
    pub(super) output_words: usize,
}

pub(super) const fn words<T>() -> usize {
    size_of::<T>().div_ceil(size_of::<Word>())
}

/// # Safety
///
/// `at` must be word-aligned, and hold a `T` that is not used again.
#[inline]
pub(super) unsafe fn read<T>(at: *mut Word) -> T {
    // SAFETY: the caller vouches for it (rule 4).
    unsafe {
        if align_of::<T>() <= align_of::<Word>() {
            at.cast::<T>().read()
        } else {
            at.cast::<T>().read_unaligned()
        }
    }
}

/// # Safety
///
/// Both must be valid for the words of a `T`.
#[inline]
pub(super) unsafe fn copy<T>(from: *const Word, to: *mut Word) {
    // SAFETY: the caller vouches for it.
    unsafe { from.copy_to_nonoverlapping(to, words::<T>()) };
}

pub(super) struct VTableOf<C, F>(PhantomData<(C, F)>);

impl<C: Call<F>, F> VTableOf<C, F> {
    pub(super) const CLOSURE: &'static VTable = &VTable {
        words: words::<F>(),
        copy: copy::<F>,
        kind: Kind::Closure(|at, context| {
            // SAFETY: callers pass a closure of this type, once (rules 2 and 3).
            let closure = unsafe { read::<F>(at) };
            if let Some(context) = context {
                drop(C::call(closure, context));
            }
        }),
    };

    pub(super) const TASK: &'static VTable = &VTable {
        words: words::<F>(),
        copy: copy::<F>,
        kind: Kind::Task(&TaskVTable {
            // SAFETY: callers pass a closure of this type, in a body with room for its output.
            run: |at, context| unsafe {
                match C::call(read::<F>(at), context) {
                    ControlFlow::Break(output) => {
                        at.cast::<C::Output>().write_unaligned(output);
                        None
                    }
                    ControlFlow::Continue((closure, period)) => {
                        at.cast::<F>().write_unaligned(closure);
                        Some(period)
                    }
                }
            },
            // SAFETY: callers pass a closure of this type, once.
            drop_closure: |at| drop(unsafe { read::<F>(at) }),
            // SAFETY: callers pass its output, once.
            drop_output: |at| drop(unsafe { read::<C::Output>(at) }),
            output_words: words::<C::Output>(),
        }),
    };
}

/// For a job with no handle whose closure is gone.
pub(super) static SPENT: VTable =
    VTable { words: 0, copy: copy::<()>, kind: Kind::Closure(|_, _| {}) };

/// The start of every job's memory.
#[repr(C)]
pub(super) struct Header {
    pub(super) link: Link,
    /// Changes only in a job with no handle, which nobody else can see.
    pub(super) vtable: Cell<&'static VTable>,
    pub(super) meta: UnsafeCell<ManuallyDrop<Meta>>,
    /// Whether its list's index points to it.
    #[cfg(feature = "alloc")]
    pub(super) is_indexed: Cell<bool>,
}

impl Header {
    #[inline]
    pub(super) const fn new(vtable: &'static VTable, meta: Meta) -> Self {
        let meta = UnsafeCell::new(ManuallyDrop::new(meta));
        Self {
            link: Link::new(),
            vtable: Cell::new(vtable),
            meta,
            #[cfg(feature = "alloc")]
            is_indexed: Cell::new(false),
        }
    }
}

/// The start of a job that can be asked for from outside: by its handle, or as a work item.
#[repr(C)]
pub(crate) struct Tracked {
    pub(super) header: Header,
    pub(super) pool: AtomicUsize,
    /// Which list to ask for it. Asking the wrong one spoils the counts, but no memory.
    place: AtomicU32,
}

// SAFETY: the link is used under the lock, the vtable is constant, and the meta is the job's (rule 1).
unsafe impl Sync for Tracked {}

impl Tracked {
    const_unless_loom! {
        #[inline]
        pub(super) fn new(header: Header, pool: PoolId) -> Self {
            let place = AtomicU32::new(Place::Elsewhere.to_bits());
            Self { header, pool: AtomicUsize::new(pool.0), place }
        }
    }

    #[inline]
    pub(super) fn pool(&self) -> PoolId {
        PoolId(self.pool.load(Relaxed))
    }

    #[inline]
    pub(crate) fn place(&self) -> Place {
        Place::from_bits(self.place.load(Relaxed))
    }

    #[inline]
    pub(crate) fn set_place(&self, place: Place) {
        self.place.store(place.to_bits(), Relaxed);
    }
}

/// A task in the pool's hands: the right to run it, and the duty to run or discard it.
#[must_use]
#[repr(transparent)]
pub(crate) struct Job(pub(super) NonNull<Header>);

// SAFETY: a closure is erased only if it and its output are `Send`, and it has one owner (rule 1).
unsafe impl Send for Job {}
// SAFETY: `&Job` reaches only the meta and what is shared anyway.
unsafe impl Sync for Job {}

impl Job {
    #[inline]
    pub(super) fn header(&self) -> &Header {
        // SAFETY: the job keeps it alive (rule 1).
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(super) fn kind(&self) -> &'static Kind {
        &self.header().vtable.get().kind
    }

    #[inline]
    pub(crate) fn meta(&self) -> &Meta {
        // SAFETY: it is ours (rule 1).
        unsafe { &*self.header().meta.get() }
    }

    #[inline]
    pub(crate) fn meta_mut(&mut self) -> &mut Meta {
        // SAFETY: it is ours (rule 1).
        unsafe { &mut *self.header().meta.get() }
    }

    /// What would leak if the job were freed now.
    #[inline]
    pub(crate) fn take_extras(&mut self) -> Extras {
        core::mem::replace(&mut self.meta_mut().extras, Extras::NONE)
    }

    #[inline]
    pub(crate) fn is_closure(&self) -> bool {
        matches!(self.kind(), Kind::Closure(_)) || !usage::TRACKED.is_used()
    }

    /// Whether it has no handle, name or extras.
    #[inline(always)]
    pub(crate) fn is_bare(&self) -> bool {
        self.is_closure() && self.meta().options.name.is_none() && self.meta().extras.is_none()
    }

    #[inline]
    pub(crate) fn tracked(&self) -> Option<&Tracked> {
        // SAFETY: both other kinds begin with one (rule 2).
        (!self.is_closure()).then(|| unsafe { self.0.cast().as_ref() })
    }

    #[inline]
    pub(crate) fn is(&self, target: &Tracked) -> bool {
        core::ptr::eq(self.0.as_ptr().cast(), target)
    }

    /// Records where the job is, if anyone can ask.
    #[inline]
    pub(crate) fn set_place(&self, place: Place) {
        if let Some(tracked) = self.tracked() {
            tracked.set_place(place);
        }
    }

    /// Runs a job with no handle, or with no context drops its closure. It may panic. A second call
    /// does nothing.
    #[inline]
    pub(crate) fn consume(&mut self, context: Option<&mut Context<'_>>) {
        let Kind::Closure(consume) = self.kind() else { broken() };
        self.header().vtable.set(&SPENT);
        // SAFETY: the closure follows the header, and is now marked as gone (rules 2 and 3).
        unsafe { consume(self.0.add(1).cast().as_ptr(), context) }
    }
}
