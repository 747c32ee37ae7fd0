//! A job with a handle: the JDK's `FutureTask`.
//!
//! 1. The cell is counted. Its `Job`, its [`JoinRef`] and each [`TaskRef`] have one count, and whoever
//!    gives up the last frees it. By then it holds nothing that needs dropping.
//! 2. The closure, the value and the error belong to the `Job` until `FINISHED` is set, and then to the
//!    `JoinRef`. Of those two, the one that goes last sees that they are empty.
//! 3. A scoped task counts in its group from its making until it is finished or recovered. Until then the
//!    group is alive, and so is all that the closure borrows.
//! 4. `PARKED` stands for a `Job`. Whoever clears it gets that job.
#![allow(unsafe_code, reason = "shares a cell between a job and its handle")]

use core::{
    alloc::Layout,
    cell::UnsafeCell,
    marker::PhantomData,
    mem::{self, ManuallyDrop},
    ops::{ControlFlow, Deref},
    ptr::{self, NonNull},
    task::Waker,
};

use super::{
    group::Group,
    job::{Action, Flavor, Head, Header, Job, Kind, Loose, Shape, Stage, VTable, Whole},
    lock::{Exclusive, LockCell},
    monitor::{Guarded, Monitor},
};
use crate::{
    shim::{AtomicUsize, Ordering, broken, heap, span::Span},
    types::{call::Call, error::JoinError, time::Repeat},
};

const FINISHED: usize = 1;
/// A thread or a waker wants to hear of the finish.
const WATCHED: usize = 1 << 1;
const HAS_HANDLE: usize = 1 << 2;
const PARKED: usize = 1 << 3;
/// Rule 1's count is above the flags.
const ONE: usize = 1 << 4;

#[derive(Clone, Copy)]
#[repr(C, packed)]
pub(crate) struct Period {
    pub(crate) nanos: u64,
    pub(crate) repeat: Repeat,
}

#[repr(C)]
pub(super) struct TaskHead {
    state: AtomicUsize,
    group: *const Group,
    /// For a cell in fixed storage, the word that says that it is in use. Otherwise it is on the heap.
    in_use: *const AtomicUsize,
    waker: LockCell<Option<Waker>>,
    error: UnsafeCell<Option<JoinError>>,
    period: Option<Period>,
    must_drop_value: bool,
}

#[repr(C)]
struct Body<F, T>(TaskHead, Payload<F, T>);

#[repr(C)]
union Payload<F, T> {
    closure: ManuallyDrop<Loose<F>>,
    value: ManuallyDrop<Loose<T>>,
}

/// Memory for one task. Dropping it leaks.
pub struct Cell {
    memory: NonNull<u8>,
    bytes: usize,
    in_use: *const AtomicUsize,
}

impl Cell {
    pub(crate) const fn layout<Q: Flavor, F, T>() -> Layout {
        Layout::new::<Whole<Q::Tag, Body<F, T>>>()
    }

    /// # Safety
    ///
    /// `memory` must be aligned for a [`Head`], and be `bytes` long. It must be unused, and stay, until
    /// `in_use` is cleared.
    pub(super) unsafe fn fixed(memory: NonNull<u8>, bytes: usize, in_use: &AtomicUsize) -> Self {
        Self { memory, bytes, in_use }
    }

    #[cfg(feature = "alloc")]
    #[inline]
    pub(crate) fn on_heap(layout: Layout) -> Self {
        assert!(layout.size() > 0 && layout.align() == align_of::<Header>());
        // SAFETY: the size is not zero.
        let memory = NonNull::new(unsafe { alloc::alloc::alloc(layout) });
        let memory = memory.unwrap_or_else(|| alloc::alloc::handle_alloc_error(layout));
        Self { memory, bytes: layout.size(), in_use: ptr::null() }
    }

    /// Makes a task of `closure`.
    #[inline]
    pub(crate) fn fill<Q, K, C, F>(
        self,
        closure: F,
        period: Option<Period>,
    ) -> Made<Q, F, C::Output>
    where
        Q: Guarded,
        K: Kind<Q>,
        C: Call<F, Output: Send + 'static>,
        F: Send + 'static,
    {
        // SAFETY: it borrows nothing.
        unsafe { self.write::<Q, K, C, F>(closure, period, ptr::null()) }
    }

    /// Makes a task of a closure that borrows.
    ///
    /// # Safety
    ///
    /// The group, and all that the closure and its value borrow, must stay until the group is empty.
    #[inline]
    pub(crate) unsafe fn fill_scoped<Q, K, C, F>(
        self,
        closure: F,
        group: &Group,
        pool: &Monitor<Q>,
    ) -> Made<Q, F, C::Output>
    where
        Q: Guarded,
        K: Kind<Q>,
        C: Call<F, Output: Send>,
        F: Send,
    {
        pool.exclusively(|right| group.enter(right));
        // SAFETY: the caller's promise.
        unsafe { self.write::<Q, K, C, F>(closure, None, group) }
    }

    #[inline]
    unsafe fn write<Q: Guarded, K: Kind<Q>, C: Call<F>, F>(
        self,
        closure: F,
        period: Option<Period>,
        group: *const Group,
    ) -> Made<Q, F, C::Output> {
        let vtable = const { &VTable::new::<Q, K, Body<F, C::Output>>(Shape::Task, call::<C, F>) };
        let bytes = vtable.layout.size();
        if self.bytes < bytes || (self.in_use.is_null() && self.bytes != bytes) {
            broken();
        }
        let head =
            Head { header: Header::new(vtable), span: Span::current(), tag: Q::Tag::default() };
        let task = TaskHead {
            state: AtomicUsize::new((2 * ONE) | HAS_HANDLE),
            group,
            in_use: self.in_use,
            waker: LockCell::new(None),
            error: UnsafeCell::new(None),
            period,
            must_drop_value: mem::needs_drop::<C::Output>(),
        };
        let body =
            Body::<F, C::Output>(task, Payload { closure: ManuallyDrop::new(Loose(closure)) });
        // SAFETY: the memory is ours, and large enough.
        let job = unsafe {
            self.memory.cast().write(Whole(head, body));
            Job::new(self.memory)
        };
        (job, Fresh(JoinRef(TaskRef(self.memory, PhantomData), PhantomData), PhantomData))
    }
}

pub(crate) type Made<Q, F, T> = (Job<Q>, Fresh<Q, F, T>);

/// # Safety
///
/// `body` must be a `Body<F, C::Output>` that holds what the action needs, and the caller have its job.
unsafe fn call<C: Call<F>, F>(body: NonNull<u8>, action: Action<'_>) -> Stage {
    let body = body.cast::<Body<F, C::Output>>().as_ptr();
    // SAFETY: the caller's promise. The group is alive (rule 3).
    unsafe {
        let payload = &raw mut (*body).1;
        let (closure, value) = (payload.cast::<Loose<F>>(), payload.cast::<Loose<C::Output>>());
        match action {
            Action::DropClosure => drop(closure.read().0),
            Action::DropValue => drop(value.read().0),
            Action::Run(frame) => {
                let frame =
                    (*body).0.group.as_ref().map_or(*frame, |group| frame.under(&group.signal));
                return match frame.enter(|context| C::call(closure.read().0, context)) {
                    ControlFlow::Break(output) => (value.write(Loose(output)), Stage::Value).1,
                    ControlFlow::Continue(again) => (closure.write(Loose(again)), Stage::Closure).1,
                };
            }
        }
    }
    Stage::Empty
}

/// The handle of a task whose closure's type is still known.
pub(crate) struct Fresh<Q: Flavor, F, T>(JoinRef<Q, T>, PhantomData<fn(F) -> F>);

impl<Q: Flavor, F, T> Fresh<Q, F, T> {
    #[inline]
    pub(crate) fn into_handle(self) -> JoinRef<Q, T> {
        self.0
    }

    /// Undoes the making of a task that the pool did not take.
    pub(crate) fn recover(self, mut job: Job<Q>, pool: &Monitor<Q>) -> F
    where
        Q: Guarded,
    {
        let task = self.0.0;
        if !job.is(&task) || !job.can_run() {
            broken();
        }
        *job.span() = Span::NONE;
        // SAFETY: it is our task's job, so the closure is an `F`. The task counts in its group (rule 3).
        let closure = unsafe {
            (&raw const (*job.body().cast::<Body<F, T>>().as_ptr()).1).cast::<Loose<F>>().read().0
        };
        pool.exclusively(|right| {
            job.group().map(|group| Group::leave(group.counter(), right));
            task.change(right, |state| state - 2 * ONE);
        });
        closure
    }
}

/// One count of a task's cell. It has to be [released](Self::release), or it leaks.
#[must_use]
pub struct TaskRef<Q: Flavor>(NonNull<u8>, PhantomData<fn() -> Q>);

// SAFETY: it reaches only atomics, a `LockCell`, and fields that never change.
unsafe impl<Q: Flavor> Send for TaskRef<Q> {}
// SAFETY: as above.
unsafe impl<Q: Flavor> Sync for TaskRef<Q> {}

impl<Q: Flavor> Deref for TaskRef<Q> {
    type Target = Header;

    #[inline]
    fn deref(&self) -> &Header {
        // SAFETY: rule 1.
        unsafe { self.0.cast().as_ref() }
    }
}

impl<Q: Flavor> TaskRef<Q> {
    #[inline]
    fn head(&self) -> &TaskHead {
        // SAFETY: rule 1. A task's body begins with its head.
        unsafe { self.0.cast::<Head<Q::Tag>>().add(1).cast().as_ref() }
    }

    /// Changes the state, frees the cell if that gave up the last count, and returns the state before.
    #[inline]
    fn change(self, right: Exclusive<'_>, change: impl Fn(usize) -> usize) -> usize {
        let before = right.update(&self.head().state, &change);
        if change(before) < ONE {
            self.free();
        }
        before
    }

    #[inline]
    fn free(self) {
        let (in_use, layout) = (self.head().in_use, self.vtable().layout);
        // SAFETY: the last count is gone (rule 1), and the cell came from where `in_use` says.
        unsafe {
            match in_use.as_ref() {
                Some(in_use) => in_use.store(0, Ordering::Release),
                None => heap::free(self.0, layout),
            }
        }
    }

    #[inline]
    pub(crate) fn release(self, right: Exclusive<'_>) {
        self.change(right, |state| state - ONE);
    }

    #[inline]
    pub(crate) fn is_finished(&self) -> bool {
        self.head().state.load(Ordering::Acquire) & FINISHED != 0
    }

    /// Asks to be notified, and says whether there is a finish to wait for.
    pub(crate) fn watch(&self, right: Exclusive<'_>) -> bool {
        right.update(&self.head().state, |state| state | WATCHED) & FINISHED == 0
    }

    /// Swaps `waker` for the task's own.
    pub(crate) fn swap_waker(&self, waker: Option<Waker>, right: Exclusive<'_>) -> Option<Waker> {
        self.head().waker.with(right, |own| mem::replace(own, waker))
    }

    /// The job that was [parked](Job::park), unless somebody else has taken it.
    pub(crate) fn unpark(&self, right: Exclusive<'_>) -> Option<Job<Q>> {
        let was_parked = right.update(&self.head().state, |state| state & !PARKED) & PARKED != 0;
        // SAFETY: rule 4.
        was_parked.then(|| unsafe { Job::new(self.0) })
    }
}

/// Whom the finish of a task has to be told to.
#[must_use]
pub(crate) struct Finished<Q: Flavor> {
    /// The task, if anyone is waiting for it.
    pub(crate) watched: Option<TaskRef<Q>>,
    /// The topic of its scope, if that has ended and its owner is waiting.
    pub(crate) scope: Option<usize>,
}

impl<Q: Flavor> Job<Q> {
    /// A view of the job's own count, if it is a task.
    #[inline]
    pub(crate) fn task(&self) -> Option<impl Deref<Target = TaskRef<Q>> + '_> {
        struct View<Q: Flavor>(TaskRef<Q>);

        impl<Q: Flavor> Deref for View<Q> {
            type Target = TaskRef<Q>;

            #[inline]
            fn deref(&self) -> &TaskRef<Q> {
                &self.0
            }
        }

        (self.vtable().shape == Shape::Task).then(|| View(TaskRef(self.as_ptr(), PhantomData)))
    }

    #[inline]
    fn task_head(&self) -> Option<&TaskHead> {
        // SAFETY: a task's body begins with its head.
        (self.vtable().shape == Shape::Task).then(|| unsafe { self.body().cast().as_ref() })
    }

    #[inline]
    pub(crate) fn group(&self) -> Option<&Group> {
        // SAFETY: rule 3.
        unsafe { self.task_head()?.group.as_ref() }
    }

    pub(crate) fn period(&self) -> Option<Period> {
        self.task_head()?.period
    }

    /// Swaps `error` for the one that its handle is to get. A job with no handle gives it back.
    pub(crate) fn swap_error(&mut self, error: Option<JoinError>) -> Option<JoinError> {
        let Some(head) = self.task_head() else { return error };
        // SAFETY: rule 2.
        mem::replace(unsafe { &mut *head.error.get() }, error)
    }

    /// Leaves a task in its cell, where its handle can find it too. Other jobs come back.
    pub(crate) fn park(self, right: Exclusive<'_>) -> Result<TaskRef<Q>, Self> {
        let Some(head) = self.task_head() else { return Err(self) };
        right.add(&head.state, PARKED + ONE);
        Ok(TaskRef(self.as_ptr(), PhantomData))
    }

    /// Gives the result to the handle. If that is gone, and the result needs dropping, the job comes back
    /// for the caller to [clear](Self::clear).
    #[inline]
    pub(crate) fn resolve(self, right: Exclusive<'_>) -> Result<Finished<Q>, Self> {
        let Some(head) = self.task_head().filter(|_| !self.can_run()) else { broken() };
        // SAFETY: rule 2.
        let has_error = unsafe { (*head.error.get()).is_some() };
        let must_drop = has_error || (head.must_drop_value && self.stage() == Stage::Value);
        let scope = self.group().map(|group| (ptr::from_ref(group.counter()), group.topic()));
        let is_stuck = |state| must_drop && state & HAS_HANDLE == 0;
        let before = TaskRef::<Q>(self.as_ptr(), PhantomData).change(right, |state| match state {
            _ if is_stuck(state) => state,
            // The job's count goes on to whoever tells the watchers.
            _ if state & WATCHED != 0 => state | FINISHED,
            _ => (state | FINISHED) - ONE,
        });
        if is_stuck(before) {
            return Err(self);
        }
        Ok(Finished {
            watched: (before & WATCHED != 0).then(|| TaskRef(self.as_ptr(), PhantomData)),
            // SAFETY: the task still counts in its group (rule 3).
            scope: scope
                .filter(|scope| Group::leave(unsafe { &*scope.0 }, right))
                .map(|scope| scope.1),
        })
    }
}

/// The right to a task's result. It has to be [released](Self::release), or it leaks.
#[must_use]
pub(crate) struct JoinRef<Q: Flavor, T>(TaskRef<Q>, PhantomData<fn() -> T>);

impl<Q: Flavor, T> Deref for JoinRef<Q, T> {
    type Target = TaskRef<Q>;

    #[inline]
    fn deref(&self) -> &TaskRef<Q> {
        &self.0
    }
}

impl<Q: Flavor, T> JoinRef<Q, T> {
    /// The result of a finished task, unless it has been taken.
    #[inline]
    pub(crate) fn take(&mut self) -> Option<Result<T, JoinError>> {
        if !self.is_finished() {
            return None;
        }
        // SAFETY: they are ours now (rule 2), and the stage says whether there is a value.
        unsafe {
            if self.stage() != Stage::Value {
                return (*self.head().error.get()).take().map(Err);
            }
            self.set_stage(Stage::Empty);
            let body = self.0.0.cast::<Head<Q::Tag>>().add(1).cast::<TaskHead>();
            Some(Ok(body.add(1).cast::<Loose<T>>().read().0))
        }
    }

    /// Gives up the task, and returns a result that was not taken.
    #[inline]
    pub(crate) fn release(mut self, right: Exclusive<'_>) -> Option<Result<T, JoinError>> {
        let leave =
            |state: usize| if state & FINISHED == 0 { (state & !HAS_HANDLE) - ONE } else { state };
        // An unfinished task's job has a count too, so this one is not the last.
        let mut state = self.head().state.load(Ordering::Acquire);
        if state & FINISHED == 0 {
            state = right.update(&self.head().state, leave);
        }
        if state & FINISHED == 0 {
            return None;
        }
        let result = self.take();
        // With the only count, nobody else can make another.
        if state < 2 * ONE {
            self.0.free()
        } else {
            self.0.release(right)
        }
        result
    }
}
