//! The result cell: a job that has a handle. It holds a [`Task`], and then a body with the closure
//! or its result.
//!
//! 1. `state` counts the cell's owners: the [`Job`], the [`JoinRef`] and each [`TaskRef`]. The last
//!    to go gets the [`EmptyCell`].
//! 2. Until `FINISHED` is set the body belongs to the job, and afterwards to the `JoinRef`.
//! 3. `contents` says what the body holds, and is cleared before user code runs.
//! 4. A job finishes only with its closure gone, and with its result gone too if it is `DETACHED`.
//!    Only then does it leave its scope's count.
//! 5. The waker and the scope's link are used under the lock. A job that has either finishes there.
//! 6. On a chip with no compare-and-swap, `state` changes only under the lock.

use core::{
    cell::Cell,
    marker::PhantomData,
    mem::{ManuallyDrop, offset_of},
    ops::Deref,
    ptr::NonNull,
    task::Waker,
};

use super::{
    job::{Header, Job, Kind, TaskVTable, Tracked, VTable, Word, read, words},
    link::{Link, LinkPtr},
    lock::{Guard, Monitor, PoolId},
    memory::Origin,
    scope::Group,
    wait::WaitQueue,
};
use crate::{
    call::Period,
    context::Context,
    error::JoinError,
    meta::Meta,
    port::Platform,
    sync::{self, AtomicBool, AtomicU32, Ordering, Panic, broken},
    usage,
};

const FINISHED: u32 = 1;
/// The handle is gone.
const DETACHED: u32 = 2;
/// A thread or a waker waits for it.
const WATCHED: u32 = 4;
const ONE_OWNER: u32 = 8;

#[derive(Clone, Copy, PartialEq)]
enum Contents {
    Nothing,
    Closure,
    Output,
    Error,
}

#[repr(C)]
pub(crate) struct Task {
    tracked: Tracked,
    state: AtomicU32,
    is_interrupted: AtomicBool,
    /// This cell and the next two belong to the body's owner.
    contents: sync::Cell<Contents>,
    is_enrolled: Cell<bool>,
    /// How many of its scope's count are its own. It has spare ones from jobs that finished before it
    /// on its worker, and gives them to those that it spawns, so that cores seldom share the count.
    counts: Cell<u32>,
    origin: Origin,
    waker: Cell<Option<Waker>>,
    group: Option<NonNull<Group>>,
    group_link: Link,
}

// SAFETY: each cell has one user at a time (rules 2 and 5), and the rest is atomic or constant.
unsafe impl Sync for Task {}

impl Task {
    /// The words of a cell that are not its body.
    pub(super) const WORDS: usize = words::<Self>();

    /// The words of body that a task needs.
    #[inline]
    pub(super) fn body_words(vtable: &VTable) -> usize {
        let Kind::Task(task) = vtable.kind else { broken() };
        vtable.words.max(task.output_words).max(words::<JoinError>())
    }

    /// A task with two owners, the job and the `JoinRef`, whose closure is about to be moved in.
    #[inline]
    pub(super) fn new(
        vtable: &'static VTable,
        meta: Meta,
        pool: PoolId,
        group: Option<NonNull<Group>>,
        origin: Origin,
    ) -> Self {
        Self {
            tracked: Tracked::new(Header::new(vtable, meta), pool),
            state: AtomicU32::new(2 * ONE_OWNER),
            is_interrupted: AtomicBool::new(false),
            contents: sync::Cell::new(Contents::Closure),
            is_enrolled: Cell::new(false),
            counts: Cell::new(1),
            origin,
            waker: Cell::new(None),
            group,
            group_link: Link::new(),
        }
    }

    /// Takes a spare count from the task that this thread is running, if that is in `group` and has one.
    #[inline]
    pub(super) fn take_spare_count(group: NonNull<Group>) -> bool {
        // A context never leaves the thread that has its task's job, so the cell is ours (rule 2).
        super::current::with(|context| {
            let task = context.and_then(|context| context.task);
            let task = task.filter(|task| task.group == Some(group) && task.counts.get() > 1);
            task.map(|task| task.counts.set(task.counts.get() - 1)).is_some()
        })
    }

    /// Pairs with the release in `finish`, so that the result may be read.
    #[inline]
    pub(crate) fn is_finished(&self) -> bool {
        self.state.load(Ordering::Acquire) & FINISHED != 0
    }

    /// Whoever sees the flag also sees what was written before the cancel.
    #[inline]
    pub(crate) fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Acquire)
    }

    pub(crate) fn interrupt(&self) {
        self.is_interrupted.store(true, Ordering::Release);
    }

    /// Where its joiners wait, and where it sleeps itself.
    #[inline]
    pub(crate) fn wait_queue(&self) -> WaitQueue {
        WaitQueue::about(self)
    }

    /// Asks to be notified when it finishes. Gives false if it has.
    pub(crate) fn watch<K: Platform>(&self, guard: &Guard<'_, K>) -> bool {
        guard.check(self.tracked.pool());
        sync::update(&self.state, |state| state | WATCHED) & FINISHED == 0
    }

    /// Has `waker` woken when the task finishes, or gives false if it has. The waker that is left
    /// over is user code, to drop after the lock.
    pub(crate) fn set_waker<K: Platform>(
        &self,
        waker: &mut Option<Waker>,
        guard: &Guard<'_, K>,
    ) -> bool {
        let is_pending = self.watch(guard);
        if is_pending {
            usage::FUTURES.enable();
            *waker = self.waker.replace(waker.take());
        }
        is_pending
    }

    pub(crate) fn take_waker<K: Platform>(&self, guard: &Guard<'_, K>) -> Option<Waker> {
        guard.check(self.tracked.pool());
        // Not dropped, since its destructor would stay in a program that has no futures.
        let waker = ManuallyDrop::new(self.waker.take());
        (waker.is_some() && usage::FUTURES.is_used()).then(|| ManuallyDrop::into_inner(waker))?
    }

    #[inline]
    fn group(&self) -> Option<NonNull<Group>> {
        self.group.filter(|_| usage::SCOPES.is_used())
    }
}

impl Deref for Task {
    type Target = Tracked;

    #[inline]
    fn deref(&self) -> &Tracked {
        &self.tracked
    }
}

/// A cell, as one of its owners holds it.
#[derive(Clone, Copy)]
pub(super) struct CellPtr(pub(super) NonNull<Task>);

// SAFETY: the closure and its output are `Send`, and rule 2 gives them one user at a time.
unsafe impl Send for CellPtr {}
// SAFETY: no owner reaches the body through `&self`.
unsafe impl Sync for CellPtr {}

impl CellPtr {
    /// # Safety
    ///
    /// `link` must be in a group's list, whose job keeps the cell alive, for as long as this is used.
    pub(super) unsafe fn from_group_link(link: LinkPtr) -> Self {
        // SAFETY: `join_group_list` made it from a pointer to the whole cell.
        Self(unsafe { link.byte_sub(offset_of!(Task, group_link)) }.cast())
    }

    #[inline]
    pub(super) fn task(&self) -> &Task {
        // SAFETY: whoever holds the pointer is an owner (rule 1).
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(super) fn body(self) -> *mut Word {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    #[inline]
    fn vtable(&self) -> &'static TaskVTable {
        let Kind::Task(vtable) = self.task().tracked.header.vtable.get().kind else { broken() };
        vtable
    }

    /// The cell, if `state` was the one before its last owner went.
    #[inline]
    fn if_last(self, state: u32) -> Option<EmptyCell> {
        (state / ONE_OWNER == 1).then_some(EmptyCell(self))
    }
}

/// What is left to do for a task that has finished.
#[must_use]
pub(crate) struct Finished {
    /// User code, for after the lock.
    pub(crate) waker: Option<Waker>,
    pub(crate) cell: Option<EmptyCell>,
    /// Where its scope's owner sleeps, if it was the scope's last task.
    pub(crate) scope_owner: Option<WaitQueue>,
}

impl Job {
    #[inline]
    pub(crate) fn task(&self) -> Option<&Task> {
        // SAFETY: that kind of job begins with one.
        (matches!(self.kind(), Kind::Task(_)) && usage::TASKS.is_used())
            .then(|| unsafe { self.0.cast().as_ref() })
    }

    #[inline]
    fn cell(&self) -> CellPtr {
        self.task().map_or_else(|| broken(), |_| CellPtr(self.0.cast()))
    }

    /// Its scope.
    #[inline]
    pub(crate) fn group(&self) -> Option<&Group> {
        // SAFETY: the group counts this job, so it outlives it (rule 4).
        self.task()?.group().map(|group| unsafe { group.as_ref() })
    }

    /// Runs the closure, which may panic, and keeps its output. A periodic task gives its period.
    #[inline]
    pub(crate) fn run_task(&mut self, context: Context<'_>) -> Option<Period> {
        let cell = self.cell();
        let task = cell.task();
        if task.contents.replace(Contents::Nothing) != Contents::Closure {
            broken();
        }
        let context = Context { task: Some(task), group: self.group(), ..context };
        // SAFETY: the body is ours, and held the closure (rules 2 and 3).
        let period = context.enter(|context| unsafe { (cell.vtable().run)(cell.body(), context) });
        task.contents.set(if period.is_some() { Contents::Closure } else { Contents::Output });
        period
    }

    /// Drops what the body holds, which may panic. A task's own panic is given back instead.
    pub(crate) fn empty(&mut self) -> Option<Panic> {
        let cell = self.cell();
        // SAFETY: the body is ours, and `contents` named its type (rules 2 and 3).
        unsafe {
            match cell.task().contents.replace(Contents::Nothing) {
                Contents::Nothing => {}
                Contents::Closure => (cell.vtable().drop_closure)(cell.body()),
                Contents::Output => (cell.vtable().drop_output)(cell.body()),
                Contents::Error => return read::<JoinError>(cell.body()).take_panic(),
            }
        }
        None
    }

    /// Makes `error` the result of an emptied task.
    pub(crate) fn set_error(&mut self, error: JoinError) {
        let cell = self.cell();
        // SAFETY: the body is ours, and has room for an error. Were it not empty, it would only leak.
        unsafe { cell.body().cast::<JoinError>().write_unaligned(error) };
        cell.task().contents.set(Contents::Error);
    }

    /// Whether it holds a result that no handle will take. A `false` may be out of date.
    #[inline]
    pub(crate) fn has_unwanted_result(&self) -> bool {
        let cell = self.cell();
        cell.task().state.load(Ordering::Relaxed) & DETACHED != 0
            && cell.task().contents.get() != Contents::Nothing
    }

    /// Resolves the handle. A job that has an unwanted result comes back, to be emptied first.
    #[inline]
    pub(crate) fn finish<K: Platform>(
        mut self,
        guard: &mut Guard<'_, K>,
    ) -> Result<Finished, Self> {
        self.leave_group_list(guard);
        let cell = self.cell();
        // The handle may free the cell the moment that it is finished.
        let (queue, waker) = (cell.task().wait_queue(), cell.task().take_waker(guard));
        match self.try_finish(0, None) {
            Ok(finished) => {
                guard.notify_all(queue);
                Ok(Finished { waker, ..finished })
            }
            Err(job) => {
                cell.task().waker.set(waker);
                Err(job)
            }
        }
    }

    /// As [`finish`](Self::finish), if nobody has to be told. Its place in its scope's count passes to
    /// `next`, if that is in the same scope.
    #[cfg(feature = "std")]
    #[inline]
    pub(crate) fn finish_unlocked(self, next: Option<&mut Self>) -> Result<Finished, Self> {
        if !sync::HAS_CAS || self.cell().task().is_enrolled.get() {
            return Err(self);
        }
        self.try_finish(WATCHED, next)
    }

    #[inline]
    fn try_finish(self, mut obstacles: u32, next: Option<&mut Self>) -> Result<Finished, Self> {
        let cell = self.cell();
        let (group, counts) = (cell.task().group(), cell.task().counts.get());
        match cell.task().contents.get() {
            Contents::Nothing => {}
            Contents::Closure => broken(),
            Contents::Output | Contents::Error => obstacles |= DETACHED,
        }
        let finish =
            |state| if state & obstacles == 0 { state + FINISHED - ONE_OWNER } else { state };
        let mut before = cell.task().state.load(Ordering::Acquire);
        // The only owner has nobody to tell.
        if before / ONE_OWNER > 1 {
            before = sync::update(&cell.task().state, finish);
        }
        if before & obstacles != 0 {
            return Err(self);
        }
        let heir = next.and_then(|next| next.task()).filter(|next| next.group == group);
        let scope_owner = match (group, heir) {
            (None, _) => None,
            (Some(_), Some(heir)) => {
                heir.counts.set(heir.counts.get() + counts);
                None
            }
            // SAFETY: these counts are this job's, and nothing that it still holds borrows (rule 4).
            (Some(group), None) => unsafe { Group::count_out(group, counts) },
        };
        Ok(Finished { waker: None, cell: cell.if_last(before), scope_owner })
    }

    /// Lists a scoped job in its group, where the scope's owner can find it.
    #[inline]
    pub(crate) fn join_group_list<K: Platform>(&mut self, guard: &Guard<'_, K>) {
        if let (Some(group), Some(task)) = (self.group(), self.task())
            && !task.is_enrolled.replace(true)
        {
            // SAFETY: the link is in no list, and the job cannot finish while it is in this one.
            unsafe {
                let link = self.0.byte_add(offset_of!(Task, group_link)).cast();
                group.unstarted(guard).push_back(link);
            }
        }
    }

    #[inline]
    pub(crate) fn leave_group_list<K: Platform>(&mut self, guard: &Guard<'_, K>) {
        if let (Some(group), Some(task)) = (self.group(), self.task())
            && task.is_enrolled.replace(false)
        {
            group.unstarted(guard).remove(&task.group_link);
        }
    }

    /// Another owner of the cell.
    pub(crate) fn share<K: Platform>(&self, guard: &Guard<'_, K>) -> TaskRef {
        TaskRef::new(self.cell(), guard)
    }
}

/// Keeps a cell alive, with no right to its body.
#[must_use]
pub(crate) struct TaskRef(CellPtr);

impl TaskRef {
    pub(super) fn new<K: Platform>(cell: CellPtr, guard: &Guard<'_, K>) -> Self {
        guard.check(cell.task().pool());
        sync::update(&cell.task().state, |state| state + ONE_OWNER);
        Self(cell)
    }

    pub(crate) fn release<K: Platform>(self, guard: &Guard<'_, K>) -> Option<EmptyCell> {
        guard.check(self.pool());
        self.0.if_last(sync::update(&self.state, |state| state - ONE_OWNER))
    }
}

impl Deref for TaskRef {
    type Target = Task;

    fn deref(&self) -> &Task {
        self.0.task()
    }
}

/// The handle's side of a cell: the right to the result.
#[must_use]
pub(crate) struct JoinRef<T>(CellPtr, PhantomData<fn() -> T>);

impl<T> JoinRef<T> {
    /// # Safety
    ///
    /// Call it once for a new task whose output is a `T`.
    #[inline]
    pub(super) unsafe fn new(cell: CellPtr) -> Self {
        Self(cell, PhantomData)
    }

    /// The result, once: `None` before the task has finished, and after the result was taken.
    #[inline]
    pub(crate) fn take(&mut self) -> Option<Result<T, JoinError>> {
        if !self.is_finished() {
            return None;
        }
        // SAFETY: the task has finished, so the body is ours, and `contents` named its type.
        unsafe {
            match self.contents.replace(Contents::Nothing) {
                Contents::Output => Some(Ok(read(self.0.body()))),
                Contents::Error => Some(Err(read(self.0.body()))),
                Contents::Nothing | Contents::Closure => None,
            }
        }
    }

    #[cfg(feature = "alloc")]
    pub(crate) fn share<K: Platform>(&self, guard: &Guard<'_, K>) -> TaskRef {
        TaskRef::new(self.0, guard)
    }

    /// Gives up the cell. It comes back if a result must be taken first.
    #[inline]
    pub(crate) fn release<K: Platform, S>(
        self,
        monitor: &Monitor<K, S>,
    ) -> Result<Option<EmptyCell>, Self> {
        release_join(self.0, monitor).ok_or(self)
    }
}

/// Apart from `JoinRef`, so that all outputs share it.
fn release_join<K: Platform, S>(
    cell: CellPtr,
    monitor: &Monitor<K, S>,
) -> Option<Option<EmptyCell>> {
    let task = cell.task();
    let seen = task.state.load(Ordering::Acquire);
    if seen & FINISHED != 0 && task.contents.get() != Contents::Nothing {
        return None;
    }
    if seen / ONE_OWNER == 1 {
        return Some(Some(EmptyCell(cell)));
    }
    let has_finished_since = |state: u32| (state ^ seen) & FINISHED != 0;
    let detach =
        |state| if has_finished_since(state) { state } else { state + DETACHED - ONE_OWNER };
    let before = if sync::HAS_CAS {
        sync::update(&task.state, detach)
    } else {
        let (before, wakeups) = monitor.with(|_, _| sync::update(&task.state, detach));
        monitor.base.platform.flush(wakeups);
        before
    };
    (!has_finished_since(before)).then(|| cell.if_last(before))
}

impl<T> Deref for JoinRef<T> {
    type Target = Task;

    #[inline]
    fn deref(&self) -> &Task {
        self.0.task()
    }
}

/// A cell with no owner left, and nothing in its body.
#[must_use]
pub(crate) struct EmptyCell(pub(super) CellPtr);

impl EmptyCell {
    #[inline]
    pub(super) fn is_on_heap(&self) -> bool {
        self.0.task().origin != Origin::Slot
    }

    /// Frees a cell that is on the heap. One from the pool's own slots comes back, for its `Memory`.
    #[inline]
    pub(crate) fn free_if_on_heap(self) -> Option<Self> {
        if !self.is_on_heap() {
            return Some(self);
        }
        let (origin, vtable) = (self.0.task().origin, self.0.task().header.vtable.get());
        // SAFETY: nobody else has the cell, which was allocated with this size. Its waker is gone, and
        // only loom's atomics need dropping.
        unsafe {
            #[cfg(loom)]
            self.0.0.drop_in_place();
            origin.free(self.0, || Task::WORDS + Task::body_words(vtable));
        }
        None
    }
}
