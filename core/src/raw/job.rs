//! The one kind of job: a pointer to a header. A closure, a task with a handle and a work item differ
//! only in their vtable, so a program that uses none of a kind links none of its code.
//!
//! 1. A job's memory is a [`Head`] followed by a body. It has one [`Job`], and stays until that is
//!    given to the function that ends jobs of its kind. A `Job` that is dropped instead only leaks.
//! 2. Anyone may read a [`Header`], so all of it is atomic. The rest belongs to the holder of the `Job`.
//! 3. The header's `stage` says what the body holds. It is set to `Empty` before user code runs, so
//!    nothing is dropped twice after a panic.
//! 4. A `Job<Q>` has a vtable that was made for `Q`.
#![allow(unsafe_code, reason = "erases the types of closures")]

use core::{
    alloc::Layout,
    marker::PhantomData,
    mem,
    ops::Deref,
    ptr::{self, NonNull},
    sync::atomic::{AtomicPtr, AtomicU8, AtomicU32, Ordering::Relaxed},
    task::Waker,
};

use super::{
    monitor::{Guard, Guarded},
    waiters::Interest,
};
use crate::{
    port::{Parker, Platform},
    shim::{AtomicBool, Ordering, broken, const_unless_loom, span::Span},
    types::{
        context::Frame,
        time::{Instant, SharedInstant},
    },
};

/// A platform and a kind of storage. Pools of one flavor share their code.
pub trait Flavor: Sized + 'static {
    type Platform: Platform;
    /// What the storage keeps in each job.
    type Tag: Default + Send;
}

/// What the executor does for one kind of job, under its lock.
pub(crate) trait Kind<Q: Guarded> {
    /// Runs as the job starts.
    const BEGIN: Option<Begin<Q>> = None;

    /// Runs when the job has been run or dropped: frees it, resolves its handle or sends it round again.
    /// The caller wakes the waker.
    fn finish(pool: &mut Guard<'_, Q>, job: Job<Q>) -> Option<Waker>;
}

pub(crate) type Begin<Q> = fn(&mut Guard<'_, Q>, &Job<Q>);
type Finish<Q> = fn(&mut Guard<'_, Q>, Job<Q>) -> Option<Waker>;

/// Where a job is.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub(crate) enum Location {
    /// In a thread's hands.
    Nowhere,
    Queue,
    Timers,
    /// It is the first task of the new worker that its ticket names.
    Seat,
    /// On the worker that its ticket names, if it names one.
    Running,
    /// Out of the pool, with a user's `Job`.
    Returned,
}

/// How the pool treats a job. The last two take no room in the queue.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
#[repr(u8)]
pub enum Class {
    /// The only class that `DiscardOldest` may drop.
    Plain,
    /// An item of a `map` or an `invoke_` call.
    Kept,
    /// It borrows, so it never leaves its scope.
    Scoped,
    /// It works for a scope. No hook or counter sees it.
    Silent,
    /// A timer that runs once, or a work item.
    Timer,
    Periodic,
}

impl Class {
    #[inline]
    pub(crate) fn takes_room(self) -> bool {
        self < Self::Timer
    }

    #[inline]
    pub(crate) fn is_scoped(self) -> bool {
        matches!(self, Self::Scoped | Self::Silent)
    }
}

/// The header's `status` is a class below these flags.
const CLASS: u8 = 0b111;
/// It counts against the queue's capacity.
pub(crate) const TAKES_ROOM: u8 = 1 << 3;
/// Nobody wants this timer to hold up a shutdown.
pub(crate) const DISPOSABLE: u8 = 1 << 4;

#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub(super) enum Stage {
    Closure,
    Empty,
    Value,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Closure,
    Task,
    Item,
}

pub(super) enum Action<'a> {
    Run(&'a Frame<'a>),
    DropClosure,
    DropValue,
}

pub(super) struct VTable {
    /// Acts on a body, and says what that holds afterwards. The lock is free.
    pub(super) call: unsafe fn(NonNull<u8>, Action<'_>) -> Stage,
    /// An `Option<Begin<Q>>` and a `Finish<Q>`.
    begin: Option<fn()>,
    finish: fn(),
    /// Moves the closure from one body to another.
    pub(super) move_body: unsafe fn(NonNull<u8>, NonNull<u8>),
    /// Of the head and the body together.
    pub(super) layout: Layout,
    pub(super) shape: Shape,
}

impl VTable {
    pub(super) const fn new<Q: Guarded, K: Kind<Q>, B>(
        shape: Shape,
        call: unsafe fn(NonNull<u8>, Action<'_>) -> Stage,
    ) -> Self {
        assert!(align_of::<B>() <= align_of::<Head<Q::Tag>>());
        // SAFETY: they are function pointers, and get their types back before they are called (rule 4).
        let (begin, finish) = unsafe {
            (
                mem::transmute::<Option<Begin<Q>>, Option<fn()>>(K::BEGIN),
                mem::transmute::<Finish<Q>, fn()>(K::finish),
            )
        };
        let move_body =
            if matches!(shape, Shape::Closure) { move_body::<B> } else { move_body::<()> };
        Self { call, begin, finish, move_body, layout: Layout::new::<Whole<Q::Tag, B>>(), shape }
    }
}

/// # Safety
///
/// `from` must hold a `B`, and `to` have room for one somewhere else.
unsafe fn move_body<B>(from: NonNull<u8>, to: NonNull<u8>) {
    // SAFETY: the caller's promise.
    unsafe { from.cast::<B>().copy_to_nonoverlapping(to.cast(), 1) };
}

/// A value with no more alignment than any job's memory has. It is moved out before it is used.
#[repr(C, packed(4))]
pub(super) struct Loose<T>(pub(super) T);

#[repr(C)]
pub struct Header {
    // The fields that begin as zero are kept apart, or a chip's compiler calls `memset` for them.
    /// Its position in its location.
    pub(crate) ticket: Word,
    /// Its number among the jobs that have joined its queue. It wraps.
    pub(crate) arrival: Word,
    vtable: AtomicPtr<VTable>,
    /// When a timer is due. For other jobs, with timing on, when they were accepted.
    pub(crate) time: SharedInstant,
    /// The storage's own.
    pub(crate) index: Word,
    location: AtomicU8,
    status: AtomicU8,
    stage: AtomicU8,
    is_interrupted: AtomicBool,
}

/// A number that changes under a lock.
pub(crate) struct Word(AtomicU32);

impl Word {
    #[inline]
    pub(crate) const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    #[inline]
    pub(crate) fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }

    #[inline]
    pub(crate) fn set(&self, value: u32) {
        self.0.store(value, Relaxed);
    }
}

impl Header {
    const_unless_loom! {
        #[inline]
        pub(super) fn new(vtable: *const VTable) -> Self {
            Self {
                vtable: AtomicPtr::new(vtable.cast_mut()),
                time: SharedInstant::new(Instant::NEVER),
                ticket: Word::new(),
                arrival: Word::new(),
                index: Word::new(),
                location: AtomicU8::new(Location::Nowhere as u8),
                status: AtomicU8::new(Class::Plain as u8),
                stage: AtomicU8::new(Stage::Closure as u8),
                is_interrupted: AtomicBool::new(false),
            }
        }
    }

    /// For the header of a work item, as it becomes a job again.
    #[inline]
    pub(super) fn renew(&self, vtable: &'static VTable) {
        self.vtable.store(ptr::from_ref(vtable).cast_mut(), Relaxed);
        self.set_stage(Stage::Closure);
    }

    /// What a thread that waits for this job is listed under.
    #[inline]
    pub(crate) fn topic(&self) -> usize {
        ptr::from_ref(&self.is_interrupted).addr()
    }

    #[inline]
    pub(crate) fn location(&self) -> Location {
        // SAFETY: only `set_location` writes it.
        unsafe { mem::transmute::<u8, Location>(self.location.load(Relaxed)) }
    }

    #[inline]
    pub(crate) fn set_location(&self, location: Location) {
        self.location.store(location as u8, Relaxed);
    }

    #[inline]
    pub(crate) fn class(&self) -> Class {
        // SAFETY: only `set_class` writes these bits.
        unsafe { mem::transmute::<u8, Class>(self.status.load(Relaxed) & CLASS) }
    }

    /// It also clears the flags, but for `TAKES_ROOM` in a class that does.
    #[inline]
    pub(crate) fn set_class(&self, class: Class) {
        self.status.store(class as u8 | if class.takes_room() { TAKES_ROOM } else { 0 }, Relaxed);
    }

    #[inline]
    pub(crate) fn has(&self, flag: u8) -> bool {
        self.status.load(Relaxed) & flag != 0
    }

    #[inline]
    pub(crate) fn set(&self, flag: u8, is_set: bool) {
        let (rest, flag) = (self.status.load(Relaxed), flag & !CLASS);
        self.status.store(if is_set { rest | flag } else { rest & !flag }, Relaxed);
    }

    #[inline]
    pub(crate) fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Acquire)
    }

    #[inline]
    pub(crate) fn interrupt(&self) {
        self.is_interrupted.store(true, Ordering::Release);
    }

    #[inline]
    pub(crate) fn arrived_before(&self, other: &Self) -> bool {
        (self.arrival.get().wrapping_sub(other.arrival.get()) as i32) < 0
    }

    #[inline]
    pub(super) fn vtable(&self) -> &'static VTable {
        // SAFETY: it is null only in a work item that has never been a job, and nobody asks that.
        unsafe { &*self.vtable.load(Relaxed) }
    }

    #[inline]
    pub(super) fn stage(&self) -> Stage {
        // SAFETY: only `set_stage` writes it.
        unsafe { mem::transmute::<u8, Stage>(self.stage.load(Relaxed)) }
    }

    #[inline]
    pub(super) fn set_stage(&self, stage: Stage) {
        self.stage.store(stage as u8, Relaxed);
    }
}

#[repr(C)]
pub(super) struct Head<T> {
    pub(super) header: Header,
    pub(super) span: Span,
    pub(super) tag: T,
}

#[repr(C)]
pub(super) struct Whole<T, B>(pub(super) Head<T>, pub(super) B);

/// The right to run a job, or to drop it.
#[must_use]
pub struct Job<Q: Flavor>(NonNull<Head<Q::Tag>>, PhantomData<fn() -> Q>);

// SAFETY: whatever makes a job requires its closure and its value to be `Send`.
unsafe impl<Q: Flavor> Send for Job<Q> {}

impl<Q: Flavor> Deref for Job<Q> {
    type Target = Header;

    #[inline]
    fn deref(&self) -> &Header {
        // SAFETY: rule 1.
        unsafe { &(*self.0.as_ptr()).header }
    }
}

impl<Q: Flavor> Job<Q> {
    /// # Safety
    ///
    /// `head` must begin a job's memory, whose vtable is for `Q` and which has no other `Job`.
    #[inline]
    pub(super) unsafe fn new(head: NonNull<u8>) -> Self {
        Self(head.cast(), PhantomData)
    }

    #[inline]
    pub(super) fn as_ptr(&self) -> NonNull<u8> {
        self.0.cast()
    }

    #[inline]
    pub(super) fn body(&self) -> NonNull<u8> {
        // SAFETY: the body follows the head (rule 1).
        unsafe { self.0.add(1).cast() }
    }

    #[inline]
    pub(crate) fn is(&self, header: &Header) -> bool {
        ptr::eq(&**self, header)
    }

    #[inline]
    pub(crate) fn tag(&self) -> &Q::Tag {
        // SAFETY: rule 2.
        unsafe { &(*self.0.as_ptr()).tag }
    }

    #[inline]
    pub(crate) fn tag_mut(&mut self) -> &mut Q::Tag {
        // SAFETY: rule 2.
        unsafe { &mut (*self.0.as_ptr()).tag }
    }

    #[inline]
    pub(crate) fn span(&mut self) -> &mut Span {
        // SAFETY: rule 2.
        unsafe { &mut (*self.0.as_ptr()).span }
    }

    /// Whether its closure is still to be run. That of a periodic task is again after each run.
    #[inline]
    pub(crate) fn can_run(&self) -> bool {
        self.stage() == Stage::Closure
    }

    /// Runs the closure. The lock must be free, and it may unwind.
    #[inline]
    pub(crate) fn run(&mut self, frame: Frame<'_>) {
        if !self.can_run() {
            broken();
        }
        self.act(Action::Run(&Frame { flag: Some(&self.is_interrupted), ..frame }));
    }

    /// Drops the closure or the value, whichever it has. The lock must be free, and it may unwind.
    pub(crate) fn clear(&mut self) {
        match self.stage() {
            Stage::Closure => self.act(Action::DropClosure),
            Stage::Value => self.act(Action::DropValue),
            Stage::Empty => {}
        }
    }

    #[inline]
    fn act(&self, action: Action<'_>) {
        self.set_stage(Stage::Empty);
        // SAFETY: both callers have the job to themselves, and chose the action by the stage (rule 3).
        self.set_stage(unsafe { (self.vtable().call)(self.body(), action) });
    }
}

impl<Q: Guarded> Job<Q> {
    /// Runs `code` with the lock free, and if it `is_listed` the job's flag among the pool's
    /// [flags](Guard::flags).
    #[inline(always)]
    pub(crate) fn with_lock_free<R>(
        &mut self,
        pool: &mut Guard<'_, Q>,
        is_listed: bool,
        code: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let interest = is_listed.then(|| Interest {
            topic: self.topic(),
            also: self.group().map_or(0, |group| group.topic()),
            thread: pool.platform().thread_id(),
            index: self.index.get(),
        });
        let flag = ptr::from_ref(&self.is_interrupted);
        let run = |pool: &mut Guard<'_, Q>| pool.unlocked(|| code(self));
        // SAFETY: the memory stays while its `Job` does (rule 1), and that is only borrowed.
        pool.flagged(interest, unsafe { &*flag }, run)
    }

    #[inline]
    pub(crate) fn begin(&self, pool: &mut Guard<'_, Q>) {
        // SAFETY: rule 4.
        let begin =
            unsafe { mem::transmute::<Option<fn()>, Option<Begin<Q>>>(self.vtable().begin) };
        if let Some(begin) = begin {
            begin(pool, self);
        }
    }

    #[inline]
    #[must_use = "the waker has to be woken"]
    pub(crate) fn finish(self, pool: &mut Guard<'_, Q>) -> Option<Waker> {
        // SAFETY: rule 4.
        let finish = unsafe { mem::transmute::<fn(), Finish<Q>>(self.vtable().finish) };
        finish(pool, self)
    }
}
