//! A task on its way into a pool. A closure with no handle stays on its submitter's stack until it has
//! a slot, so a refusal has nothing to undo.
//!
//! 1. While the content is `Closure`, `source` holds a closure of the vtable's type, and nothing else
//!    uses it. [`offer`] takes it back if it is still there at the end.
//! 2. Only closures that are `Send + 'static` are offered.
#![allow(unsafe_code, reason = "moves closures whose type is erased")]

use core::{
    alloc::Layout,
    marker::PhantomData,
    mem::{self, ManuallyDrop, MaybeUninit},
    ptr::{self, NonNull},
};

use super::{
    job::{Action, Flavor, Head, Header, Job, Kind, Loose, Shape, Stage, VTable},
    monitor::Guarded,
};
use crate::{
    shim::{broken, span::Span},
    types::{call::Call, context::Frame},
};

pub struct Submission<'a, Q: Flavor> {
    content: Content<Q>,
    vtable: &'static VTable,
    source: NonNull<u8>,
    span: Span,
    stack: PhantomData<&'a mut ()>,
}

enum Content<Q: Flavor> {
    Closure,
    /// A task with a handle, which has its memory already.
    Job(Job<Q>),
    Gone,
}

/// Lends `closure` to `admit`, and gives it back if that did not take it.
#[inline]
pub(crate) fn offer<Q, K, C, F, R>(
    closure: F,
    admit: impl FnOnce(&mut Submission<'_, Q>) -> R,
) -> (R, Option<F>)
where
    Q: Guarded,
    K: Kind<Q>,
    C: Call<F>,
    F: Send + 'static,
{
    let mut closure = ManuallyDrop::new(Loose(closure));
    let mut submission = Submission {
        content: Content::Closure,
        vtable: const { &VTable::new::<Q, K, Loose<F>>(Shape::Closure, call::<C, F>) },
        source: NonNull::from(&mut closure).cast(),
        span: Span::current(),
        stack: PhantomData,
    };
    let source = submission.source;
    let answer = admit(&mut submission);
    let is_left = matches!(submission.content, Content::Closure) && submission.source == source;
    // SAFETY: rule 1.
    (answer, is_left.then(|| unsafe { source.cast::<Loose<F>>().read().0 }))
}

/// # Safety
///
/// `body` must hold a `Loose<F>`, which is gone afterwards.
unsafe fn call<C: Call<F>, F>(body: NonNull<u8>, action: Action<'_>) -> Stage {
    // SAFETY: the caller's promise.
    let closure = unsafe { body.cast::<Loose<F>>().read().0 };
    if let Action::Run(frame) = action {
        drop(frame.enter(|context| C::call(closure, context)));
    }
    Stage::Empty
}

impl<Q: Flavor> Submission<'_, Q> {
    #[inline]
    pub(crate) fn of(job: Job<Q>) -> Self {
        let (vtable, source) = (job.vtable(), NonNull::dangling());
        Self { content: Content::Job(job), vtable, source, span: Span::NONE, stack: PhantomData }
    }

    #[inline]
    pub(crate) fn is_taken(&self) -> bool {
        matches!(self.content, Content::Gone)
    }

    /// Takes the job of a task that has a handle.
    #[inline]
    pub(crate) fn take_job(&mut self) -> Option<Job<Q>> {
        if !matches!(self.content, Content::Job(_)) {
            return None;
        }
        let Content::Job(job) = mem::replace(&mut self.content, Content::Gone) else { broken() };
        Some(job)
    }

    /// What a closure's job needs.
    #[inline]
    pub(super) fn layout(&self) -> Layout {
        self.vtable.layout
    }

    /// Moves the closure into `slot`.
    ///
    /// # Safety
    ///
    /// `slot` must suit [`layout`](Self::layout), and stay until the job is given back to its giver.
    #[inline]
    pub(super) unsafe fn place(&mut self, slot: NonNull<u8>) -> Job<Q> {
        self.give_up_closure();
        let span = mem::replace(&mut self.span, Span::NONE);
        // SAFETY: the caller's promise, and rule 1.
        unsafe {
            // The body goes first, so that the caller's writes to the head can replace these.
            (self.vtable.move_body)(self.source, slot.add(size_of::<Head<Q::Tag>>()));
            slot.cast().write(Head {
                header: Header::new(self.vtable),
                span,
                tag: Q::Tag::default(),
            });
            Job::new(slot)
        }
    }

    /// Undoes the taking of `job`. A closure leaves its spent job behind, to be freed.
    #[cfg_attr(not(feature = "alloc"), expect(dead_code))]
    pub(crate) fn take_back(&mut self, mut job: Job<Q>) -> Option<Job<Q>> {
        assert!(self.is_taken() && job.can_run() && ptr::eq(job.vtable(), self.vtable));
        if self.vtable.shape != Shape::Closure {
            self.content = Content::Job(job);
            return None;
        }
        job.set_stage(Stage::Empty);
        // SAFETY: the job has a closure of the type that `source` has room for.
        unsafe { (self.vtable.move_body)(job.body(), self.source) };
        (self.content, self.span) = (Content::Closure, mem::replace(job.span(), Span::NONE));
        Some(job)
    }

    /// Runs the closure where it is, or with no frame drops it. It may unwind.
    pub(crate) fn consume(&mut self, frame: Option<&Frame<'_>>) {
        self.give_up_closure();
        // SAFETY: rule 1.
        unsafe { (self.vtable.call)(self.source, frame.map_or(Action::DropClosure, Action::Run)) };
    }

    /// Moves the closure out, into room that is as large as a `Room`.
    pub(crate) fn detach<Room>(&mut self) -> Detached<Room> {
        let bytes = self.vtable.layout.size() - size_of::<Head<Q::Tag>>();
        assert!(bytes <= size_of::<Aligned<Room>>());
        self.give_up_closure();
        let mut room = Aligned([], MaybeUninit::uninit());
        // SAFETY: it fits, and rule 1.
        unsafe { (self.vtable.move_body)(self.source, NonNull::from(&mut room).cast()) };
        Detached { vtable: self.vtable, room }
    }

    #[inline]
    fn give_up_closure(&mut self) {
        if !matches!(mem::replace(&mut self.content, Content::Gone), Content::Closure) {
            broken();
        }
    }
}

#[repr(C)]
struct Aligned<Room>([usize; 0], MaybeUninit<Room>);

/// A closure that has no slot. Dropping this leaks it.
pub(crate) struct Detached<Room> {
    vtable: &'static VTable,
    room: Aligned<Room>,
}

impl<Room> Detached<Room> {
    /// As [`Submission::consume`].
    pub(crate) fn consume(mut self, frame: Option<&Frame<'_>>) {
        let action = frame.map_or(Action::DropClosure, Action::Run);
        // SAFETY: `detach` put a closure of the vtable's type there.
        unsafe { (self.vtable.call)(NonNull::from(&mut self.room).cast(), action) };
    }
}
