//! A queued task with its type erased: a closure stored in place, or the pointer to a [`Task`].
//!
//! 1. `data` holds a value exactly while `kind` is set, and `kind` was made for that value's type.
//! 2. `kind` is cleared before the value is used, so a panic leaves nothing to drop twice.
//! 3. The value is only ever moved in or out, unaligned, so its alignment does not matter.
//! 4. Dropping a parcel never drops its value, so no destructor of a task can run under the lock.
//!    The pool runs or discards each, and drops none under the lock while it has an `origin`.
//! 5. The code that a parcel is offered to may empty it, and never puts another in its place. So
//!    one that comes back full holds what it was packed with.
#![allow(unsafe_code)]

use core::{marker::PhantomData, mem::MaybeUninit};

use crate::{
    context::Context,
    port::Lock,
    queue::{Item, Trim},
    storage::Storage,
    sync::Boxed,
    task::{self, Claim, Group, Task, TaskRef, cells::Cells},
    time::Tally,
    trace::Origin,
    work::Work,
};

struct Kind {
    /// Runs the closure, or with no context drops it.
    consume: unsafe fn(*mut u8, Option<&mut Context<'_>>),
    is_task: bool,
    /// At least this much of the end of `data` is unused.
    spare_bytes: u8,
}

const fn spare_bytes<S: Storage, X>() -> u8 {
    let spare = size_of::<S::Closure>().saturating_sub(size_of::<X>());
    if spare < u8::MAX as usize { spare as u8 } else { u8::MAX }
}

#[must_use]
#[repr(C)]
pub(crate) struct Parcel<S: Storage> {
    kind: Option<&'static Kind>,
    /// When it was accepted, if the pool has timing on.
    pub(crate) stamp: S::Tally,
    pub(crate) origin: Origin,
    data: MaybeUninit<S::Closure>,
}

// SAFETY: `data` comes last and may hold anything, and only the value at its start is ever read.
unsafe impl<S: Storage> Trim for Parcel<S> {
    #[inline(always)]
    fn used_bytes(&self) -> usize {
        size_of::<Self>() - self.kind.map_or(0, |kind| kind.spare_bytes.into())
    }
}

impl<S: Storage> Item for Parcel<S> {
    const HOLE: Self = Self {
        kind: None,
        data: MaybeUninit::uninit(),
        stamp: S::Tally::ZERO,
        origin: Origin::NONE,
    };

    #[inline]
    fn is_hole(&self) -> bool {
        self.kind.is_none()
    }

    /// Clears one word, where writing `HOLE` would clear the data too.
    #[inline(always)]
    fn take(&mut self) -> Self {
        Self {
            kind: self.kind.take(),
            // SAFETY: with its kind cleared, what stays behind holds nothing (rule 1).
            data: unsafe { core::ptr::read(&self.data) },
            stamp: self.stamp,
            origin: core::mem::replace(&mut self.origin, Origin::NONE),
        }
    }
}

/// How a `W` is kept in a parcel of `S`: in place if it fits, and boxed if not.
struct Packing<S, W>(PhantomData<(S, W)>);

impl<S: Storage, W: Work> Packing<S, W> {
    const FITS: bool = size_of::<W>() <= size_of::<S::Closure>();

    const KIND: Kind = Kind {
        is_task: false,
        spare_bytes: if Self::FITS { spare_bytes::<S, W>() } else { spare_bytes::<S, Boxed<W>>() },
        consume: |data, context| {
            // SAFETY: the callers pass the data of a parcel of this kind, once (rules 1 and 2).
            let work = unsafe { Self::read(data) };
            if let Some(context) = context {
                drop(work.run(context));
            }
        },
    };

    const CHECK: () = {
        assert!(
            W::USER_BYTES <= S::LIMITS.closure_bytes,
            "this closure is too large for the pool: raise `closure_bytes` in its capacities, or \
             capture less"
        );
        assert!(
            size_of::<W::Output>() <= S::LIMITS.closure_bytes,
            "this task's result is too large for the pool: raise `closure_bytes` in its capacities"
        );
    };

    /// # Safety
    ///
    /// `data` must come from a parcel that was packed with a `W`, which is not used again.
    #[inline]
    unsafe fn read(data: *mut u8) -> W {
        // SAFETY: the caller vouches for it, and `offer_closure` chose by the same constant.
        unsafe {
            if Self::FITS {
                data.cast::<W>().read_unaligned()
            } else {
                data.cast::<Boxed<W>>().read_unaligned().into_inner()
            }
        }
    }
}

impl<S: Storage> Parcel<S> {
    const TASK: &Kind =
        &Kind { consume: |_, _| {}, is_task: true, spare_bytes: spare_bytes::<S, Task>() };

    /// As `HOLE`, without the call of `memset` that copying the constant takes.
    #[inline(always)]
    pub(crate) fn hole() -> Self {
        Self {
            kind: None,
            data: MaybeUninit::uninit(),
            stamp: S::Tally::ZERO,
            origin: Origin::NONE,
        }
    }

    /// Lets `admit` take the closure. If that fails, it must leave the parcel full.
    #[inline(always)]
    pub(crate) fn offer_closure<W: Work + 'static, A, E>(
        work: W,
        admit: impl FnOnce(&mut Self) -> Result<A, E>,
    ) -> Result<A, (W, E)> {
        let () = Packing::<S, W>::CHECK;
        let kind = const { &Packing::<S, W>::KIND };
        let mut parcel = if Packing::<S, W>::FITS {
            Self::pack(kind, work, Origin::here())
        } else {
            Self::pack(kind, Boxed::new(work), Origin::here())
        };
        admit(&mut parcel).map_err(|error| {
            parcel.kind.take().unwrap_or_else(|| crate::sync::broken());
            // SAFETY: it is still full, so it holds our `W` (rule 5).
            (unsafe { Packing::<S, W>::read(parcel.data()) }, error)
        })
    }

    /// As `offer_closure`, for a task with a handle. The error is `None` if there is no cell for it.
    #[inline]
    pub(crate) fn offer_task<W: Work<Output: Send + 'static> + 'static, A, E>(
        work: W,
        cells: (&S::Cells, &impl Lock),
        admit: impl FnOnce(&mut Self) -> Result<A, E>,
    ) -> Result<Claim<W::Output>, (W, Option<E>)> {
        // SAFETY: the closure and its output are `'static`, and `cells` is one pool's own pair.
        unsafe { Self::offer_borrowing_task(work, None, cells, admit) }
    }

    /// # Safety
    ///
    /// As for [`task::create`].
    #[inline]
    pub(crate) unsafe fn offer_borrowing_task<W: Work<Output: Send>, A, E>(
        work: W,
        scope: Option<(&Group, &<S::Cells as Cells>::Supply)>,
        (cells, lock): (&S::Cells, &impl Lock),
        admit: impl FnOnce(&mut Self) -> Result<A, E>,
    ) -> Result<Claim<W::Output>, (W, Option<E>)> {
        let () = Packing::<S, W>::CHECK;
        const {
            assert!(
                S::LIMITS.results > 0,
                "a task with a handle needs a result slot: raise `results` in the pool's capacities"
            );
        }
        // SAFETY: passed on to the caller.
        let created = unsafe { task::create(work, scope, cells, lock) };
        let (task, claim) = created.map_err(|work| (work, None))?;
        let mut parcel = Self::of_task(task, Origin::here());
        let Err(error) = admit(&mut parcel) else {
            return Ok(claim);
        };
        let task = parcel.take_task().expect("a refused task stays in its parcel");
        // SAFETY: it is still full, so it is our task and was never accepted (rule 5).
        let (work, remains) = unsafe { task::dismantle(task, claim) };
        remains.free(cells, lock);
        Err((work, Some(error)))
    }

    #[inline]
    pub(crate) fn of_task(task: Task, origin: Origin) -> Self {
        Self::pack(Self::TASK, task, origin)
    }

    #[inline(always)]
    fn pack<X>(kind: &'static Kind, value: X, origin: Origin) -> Self {
        assert!(size_of::<X>() <= size_of::<S::Closure>());
        let mut data = MaybeUninit::<S::Closure>::uninit();
        // SAFETY: it fits, as just checked, and needs no alignment (rule 3).
        unsafe { data.as_mut_ptr().cast::<X>().write_unaligned(value) };
        Self { kind: Some(kind), data, stamp: S::Tally::ZERO, origin }
    }

    #[inline]
    fn data(&mut self) -> *mut u8 {
        self.data.as_mut_ptr().cast()
    }

    /// The task inside, if it has a handle. A pool with no result slots compiles this to `None`.
    #[inline]
    pub(crate) fn as_task(&self) -> Option<&Task> {
        let is_task = S::LIMITS.results > 0 && self.kind?.is_task;
        // SAFETY: it holds a `Task` (rule 1), which is one word; the data is word-aligned.
        is_task.then(|| unsafe { &*self.data.as_ptr().cast::<Task>() })
    }

    #[inline]
    pub(crate) fn task(&self) -> Option<TaskRef<'_>> {
        self.as_task().map(Task::get)
    }

    #[inline]
    pub(crate) fn take_task(&mut self) -> Option<Task> {
        // SAFETY: the parcel is emptied next, so the copy is the only one.
        let task = unsafe { core::ptr::read(self.as_task()?) };
        self.kind = None;
        Some(task)
    }

    /// Runs the closure inside, if there is one. It may panic.
    #[inline]
    pub(crate) fn run_closure(&mut self, context: &mut Context<'_>) {
        self.consume(Some(context));
    }

    /// Drops the closure inside, if there is one. It may panic.
    pub(crate) fn drop_closure(&mut self) {
        self.consume(None);
    }

    #[inline]
    fn consume(&mut self, context: Option<&mut Context<'_>>) {
        if self.as_task().is_none()
            && let Some(kind) = self.kind.take()
        {
            let data = self.data.as_mut_ptr().cast();
            // SAFETY: the kind was made for the data, and is now cleared (rules 1 and 2).
            self.origin.enter(|| unsafe { (kind.consume)(data, context) });
        }
    }
}
