//! A closure that is offered to a pool. It stays on its submitter's stack, with its type, while the
//! machine decides. It is erased only when it is accepted, so a refusal has nothing to undo.
//!
//! 1. `closure` points to a live closure of the vtable's type until `is_taken` is set.
//! 2. A submission's lifetime is invariant and unique, so it cannot trade places with another.
//! 3. A closure that borrows is erased only by `move_to_cell`, which counts it in its scope.

use core::{
    marker::PhantomData,
    mem::{ManuallyDrop, MaybeUninit},
    ptr::NonNull,
};

use super::{
    job::{Header, Job, Kind, VTable, VTableOf, Word},
    lock::PoolId,
    memory::Origin,
    scope::{Group, Scope},
    task::{CellPtr, JoinRef, Task},
};
use crate::{
    call::Call,
    context::Context,
    extras::Extras,
    meta::{Class, Meta, Options},
    port::Port,
    sync::broken,
    usage,
};

/// The closure, in whole words.
#[repr(C)]
struct Padded<F>([usize; 0], ManuallyDrop<F>);

/// The fields that start as zero lie apart. Together they would be cleared by a call of `memset`.
#[repr(C)]
pub(crate) struct Submission<'s> {
    pub(crate) options: Options,
    pub(super) vtable: &'static VTable,
    closure: *mut Word,
    group: Option<NonNull<Group>>,
    /// Free, with room for this task, until the task is taken.
    pub(super) cell: Option<CellPtr>,
    pub(super) origin: Origin,
    is_taken: bool,
    pub(crate) class: Class,
    pub(crate) extras: Extras,
    unique: PhantomData<fn(&'s ()) -> &'s ()>,
}

/// All that a [`Submission`] needs if it has no handle, options or extras. It fits in two registers.
/// Rules 1 and 2 hold for it too. Dropping it leaks the closure.
#[must_use]
pub(crate) struct BareClosure<'s> {
    pub(super) vtable: &'static VTable,
    closure: NonNull<Word>,
    unique: PhantomData<fn(&'s ()) -> &'s ()>,
}

impl BareClosure<'_> {
    /// # Safety
    ///
    /// `slot` must be free, with room for a header and the closure.
    #[inline(always)]
    pub(super) unsafe fn move_to_slot(self, slot: NonNull<Header>) -> Job {
        let meta = Meta::new(Options { name: None, priority: 0 }, Class::Plain, Extras::NONE);
        // SAFETY: the caller vouches for the slot, and `self` is used up (rule 1).
        unsafe {
            (self.vtable.copy)(self.closure.as_ptr(), slot.add(1).cast().as_ptr());
            slot.write(Header::new(self.vtable, meta));
        }
        Job(slot)
    }
}

/// Lets `admit` take a bare closure, or give it back.
#[inline(always)]
pub(crate) fn offer_bare<C: Call<F>, F: Send + 'static>(
    closure: F,
    admit: impl for<'s> FnOnce(BareClosure<'s>) -> Option<BareClosure<'s>>,
) -> Option<F> {
    let mut padded = Padded([], ManuallyDrop::new(closure));
    let (vtable, closure) = (VTableOf::<C, F>::CLOSURE, NonNull::from(&mut padded).cast());
    let is_left = admit(BareClosure { vtable, closure, unique: PhantomData }).is_some();
    is_left.then(|| ManuallyDrop::into_inner(padded.1))
}

/// Lets `admit` take a closure that has no handle. Gives the closure back if it did not.
#[inline(always)]
pub(crate) fn offer_closure<C: Call<F>, F: Send + 'static, R>(
    closure: F,
    admit: impl for<'s> FnOnce(&mut Submission<'s>) -> R,
) -> (R, Option<F>) {
    let (answer, taken) = offer(closure, VTableOf::<C, F>::CLOSURE, None, admit);
    (answer, taken.err())
}

/// Lets `admit` take a closure that is to have a handle. Gives the handle's side, or the closure.
#[inline(always)]
pub(crate) fn offer_task<C: Call<F, Output: Send + 'static>, F: Send + 'static, R>(
    closure: F,
    admit: impl for<'s> FnOnce(&mut Submission<'s>) -> R,
) -> (R, Result<JoinRef<C::Output>, F>) {
    usage::TASKS.enable();
    let (answer, taken) = offer(closure, VTableOf::<C, F>::TASK, None, admit);
    // SAFETY: the task is new, and was made from `C` and `F`.
    (answer, taken.map(|cell| unsafe { JoinRef::new(cell.unwrap_or_else(|| broken())) }))
}

/// As [`offer_task`], for a closure that borrows.
#[inline(always)]
pub(crate) fn offer_scoped<'scope, C, F, R>(
    scope: &'scope Scope<'scope, '_, impl Port>,
    closure: F,
    admit: impl for<'s> FnOnce(&mut Submission<'s>) -> R,
) -> (R, Result<JoinRef<C::Output>, F>)
where
    C: Call<F, Output: Send + 'scope>,
    F: Send + 'scope,
{
    usage::SCOPES.enable();
    let group = Some(NonNull::from(scope.group()));
    usage::TASKS.enable();
    let (answer, taken) = offer(closure, VTableOf::<C, F>::TASK, group, admit);
    // SAFETY: the task is new, and was made from `C` and `F`.
    (answer, taken.map(|cell| unsafe { JoinRef::new(cell.unwrap_or_else(|| broken())) }))
}

#[inline(always)]
fn offer<F, R>(
    closure: F,
    vtable: &'static VTable,
    group: Option<NonNull<Group>>,
    admit: impl for<'s> FnOnce(&mut Submission<'s>) -> R,
) -> (R, Result<Option<CellPtr>, F>) {
    let mut padded = Padded([], ManuallyDrop::new(closure));
    let mut submission = Submission {
        vtable,
        closure: (&raw mut padded).cast(),
        is_taken: false,
        class: Class::Plain,
        options: Options::DEFAULT,
        extras: Extras::NONE,
        group,
        cell: None,
        origin: Origin::Slot,
        unique: PhantomData,
    };
    let answer = admit(&mut submission);
    submission.extras = Extras::NONE;
    let taken = if submission.is_taken {
        Ok(submission.cell)
    } else {
        submission.deallocate();
        Err(ManuallyDrop::into_inner(padded.1))
    };
    // Its destructor is for unwinding.
    #[cfg(feature = "std")]
    core::mem::forget(submission);
    (answer, taken)
}

impl Submission<'_> {
    #[inline]
    pub(crate) fn has_handle(&self) -> bool {
        !matches!(self.vtable.kind, Kind::Closure(_)) && usage::TASKS.is_used()
    }

    #[inline]
    pub(crate) fn is_taken(&self) -> bool {
        self.is_taken
    }

    #[inline]
    pub(super) fn has_cell(&self) -> bool {
        self.cell.is_some()
    }

    /// Allocates a task's cell, so that no allocation is needed under the lock.
    #[inline]
    pub(crate) fn allocate(&mut self) {
        #[cfg(feature = "alloc")]
        if self.has_handle() && self.cell.is_none() {
            let (cell, origin) = Origin::allocate(self.cell_words(), self.class == Class::Batch);
            (self.cell, self.origin) = (Some(cell), origin);
        }
    }

    #[inline]
    fn deallocate(&mut self) {
        if let Some(cell) = self.cell.take() {
            // SAFETY: no closure was moved into it, so it is still ours, as `allocate` made it.
            unsafe { self.origin.free(cell, || self.cell_words()) };
        }
    }

    #[inline]
    pub(super) fn cell_words(&self) -> usize {
        Task::WORDS + Task::body_words(self.vtable)
    }

    /// Marks the closure as gone, and gives its words to the caller to move.
    #[inline]
    pub(super) fn take(&mut self) -> *mut Word {
        if core::mem::replace(&mut self.is_taken, true) {
            broken();
        }
        self.closure
    }

    #[inline]
    fn take_meta(&mut self) -> Meta {
        let extras = core::mem::replace(&mut self.extras, Extras::NONE);
        // The handle needs it too.
        self.extras.deadline = extras.deadline;
        Meta::new(self.options, self.class, extras)
    }

    /// Runs a closure that has no handle where it lies, or with no context drops it. It may panic.
    pub(crate) fn consume(&mut self, context: Option<&mut Context<'_>>) {
        let Kind::Closure(consume) = self.vtable.kind else { broken() };
        // SAFETY: it is of the vtable's type, and `take` gives it only once (rule 1).
        unsafe { consume(self.take(), context) }
    }

    /// # Safety
    ///
    /// The closure must have no handle, and `slot` be free with room for a header and the closure.
    #[inline]
    pub(super) unsafe fn move_to_slot(&mut self, slot: NonNull<Header>) -> Job {
        // SAFETY: the caller vouches for the slot, and `take` gives the closure only once (rule 1).
        unsafe {
            (self.vtable.copy)(self.take(), slot.add(1).cast().as_ptr());
            slot.write(Header::new(self.vtable, self.take_meta()));
        }
        Job(slot)
    }

    /// Makes a job of a task that has its cell.
    #[cfg(feature = "std")]
    #[inline]
    pub(crate) fn move_to_cell_unlocked(&mut self, pool: PoolId) -> Option<Job> {
        // SAFETY: with compare-and-swap it needs no lock.
        crate::sync::HAS_CAS.then(|| unsafe { self.move_to_cell(pool) })
    }

    /// # Safety
    ///
    /// Without compare-and-swap the caller must hold the lock.
    #[inline]
    pub(super) unsafe fn move_to_cell(&mut self, pool: PoolId) -> Job {
        let cell = self.cell.unwrap_or_else(|| broken());
        // SAFETY: the cell has room, and `take` gives the closure only once (rule 1). What that
        // borrows outlives the scope, which from here on waits for it (rule 3).
        unsafe {
            (self.vtable.copy)(self.take(), cell.body());
            usage::TRACKED.enable();
            if let Some(group) = self.group.filter(|_| usage::SCOPES.is_used()) {
                group.as_ref().count_in(pool, Task::take_spare_count(group));
            }
            let meta = self.take_meta();
            cell.0.write(Task::new(self.vtable, meta, pool, self.group, self.origin));
        }
        Job(cell.0.cast())
    }

    /// Moves a closure that has no handle out of the pool's sight, into a `Room`.
    pub(crate) fn detach<Room>(&mut self) -> OwnedClosure<Room> {
        let mut owned =
            OwnedClosure { vtable: self.vtable, room: MaybeUninit::<Padded<Room>>::uninit() };
        if self.has_handle() || self.vtable.words > super::job::words::<Padded<Room>>() {
            broken();
        }
        // SAFETY: it fits, as just checked, and `take` gives it only once (rule 1).
        unsafe { (self.vtable.copy)(self.take(), owned.room.as_mut_ptr().cast()) };
        owned
    }
}

/// Reached with the closure still here only if `admit` unwinds.
#[cfg(feature = "std")]
impl Drop for Submission<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.is_taken {
            self.deallocate();
            match self.vtable.kind {
                // SAFETY: it is of the vtable's type, and `take` gives it only once (rule 1).
                Kind::Task(vtable) => unsafe { (vtable.drop_closure)(self.take()) },
                _ => self.consume(None),
            }
        }
    }
}

/// A closure with no handle, stored in place. Dropping it leaks the closure.
#[must_use]
pub(crate) struct OwnedClosure<Room> {
    vtable: &'static VTable,
    room: MaybeUninit<Padded<Room>>,
}

impl<Room> OwnedClosure<Room> {
    /// Runs it, or with no context drops it. It may panic.
    pub(crate) fn consume(mut self, context: Option<&mut Context<'_>>) {
        let Kind::Closure(consume) = self.vtable.kind else { broken() };
        // SAFETY: `detach` moved a closure of this type here, and `self` is used up.
        unsafe { consume(self.room.as_mut_ptr().cast(), context) }
    }
}
