//! A task that has a handle: one cell, holding a header and then the closure or its result.
//!
//! 1. A cell has up to three owners, each with a bit in `owners`: the pool's side ([`Task`]), the
//!    handle's ([`Claim`]), and a job in a user's hands ([`Lease`]). Whoever clears the last bit gets
//!    the [`Remains`], and frees the cell.
//! 2. While the `TASK` bit is set, only the holder of the `Task` touches the body and `contents`.
//!    Clearing the bit finishes the task and passes them to the `Claim`.
//! 3. While the place is `Loose` or `Stranded` nobody holds the `Task`. [`TaskRef::pick_up`] makes it
//!    again, once.
//! 4. The body is only ever moved in or out, unaligned, so any type fits in any cell of its size.
//! 5. `contents` is emptied before user code runs, so a panic leaves nothing to drop twice.
//! 6. A scoped task is in its [`Group`] from acceptance until nothing on the pool's side holds a
//!    borrow. The group outlives that, and every use of the task's `Claim`.
//! 7. On a chip with no atomic read-modify-write, `owners` changes only under the lock.
#![allow(unsafe_code)]

pub(crate) mod cells;
#[cfg(feature = "alloc")]
mod pages;

use core::{marker::PhantomData, ops::ControlFlow, ops::Deref, ptr::NonNull, task::Waker};

use self::cells::Cells;
use crate::{
    context::Context,
    error::JoinError,
    hold::Hold,
    lock::{
        Guarded, Key,
        list::{Link, List},
        wait::{Signal, WakerSlot},
        with_key,
    },
    port::{Lock, Parker, WorkerId},
    sync::{self, AtomicU8, Cell, Ordering, Panic},
    work::{Again, Work},
};

const TASK: u8 = 1;
const CLAIM: u8 = 2;
const LEASE: u8 = 4;

const HEADER_BYTES: usize = size_of::<Header>();

/// Where a task was last put. The first three may be stale: look before trusting them.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Queue(usize),
    Mailbox(WorkerId),
    Timers(usize),
    /// With a user, as a `Job`.
    Loose,
    /// Scoped, and left for its scope to run because the pool stopped.
    Stranded,
    Elsewhere,
}

/// Which kind of timer slot a task holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TimerSlot {
    None,
    /// Until it starts.
    Once,
    /// Until its handle resolves.
    Periodic,
}

#[derive(Clone, Copy, PartialEq)]
enum Contents {
    Nothing,
    Work,
    Value,
    Error,
}

struct VTable {
    run: unsafe fn(Body, &mut Context<'_>) -> Option<Again>,
    drop_work: unsafe fn(Body),
    drop_value: unsafe fn(Body),
    bytes: usize,
}

#[repr(C)]
pub(crate) struct Header {
    link: Link,
    vtable: &'static VTable,
    group: Option<NonNull<Group>>,
    pub(crate) place: Guarded<Place>,
    pub(crate) waker: WakerSlot,
    pub(crate) signal: Signal,
    pub(crate) timer_slot: Guarded<TimerSlot>,
    contents: Cell<Contents>,
    owners: AtomicU8,
}

impl Header {
    /// Pairs with the release in [`Task::finish`], so that the result may be read.
    #[inline]
    pub(crate) fn is_finished(&self) -> bool {
        self.owners.load(Ordering::Acquire) & TASK == 0
    }

    pub(crate) fn is_stranded(&self, key: Key<'_>) -> bool {
        self.place.get(key) == Place::Stranded
    }

    pub(crate) fn group(&self) -> Option<&Group> {
        // SAFETY: the group outlives every use of the task (rule 6).
        self.group.map(|group| unsafe { group.as_ref() })
    }
}

/// A pointer to a whole cell, valid for `'a`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct TaskRef<'a>(NonNull<Header>, PhantomData<&'a Header>);

impl<'a> TaskRef<'a> {
    #[inline]
    pub(crate) fn header(self) -> &'a Header {
        // SAFETY: the cell is alive for `'a`, and the header is only ever shared.
        unsafe { self.0.as_ref() }
    }

    /// Takes up a task that was put down as `Loose` or `Stranded`.
    pub(crate) fn pick_up(self, key: Key<'_>) -> Option<Task> {
        let is_down = matches!(self.place.get(key), Place::Loose | Place::Stranded);
        is_down.then(|| {
            self.place.set(Place::Elsewhere, key);
            Task(Body(self.0))
        })
    }
}

impl Deref for TaskRef<'_> {
    type Target = Header;

    #[inline]
    fn deref(&self) -> &Header {
        self.header()
    }
}

/// A cell, as one of its owners holds it.
#[derive(Clone, Copy)]
struct Body(NonNull<Header>);

// SAFETY: the closure and its result are `Send`, rule 2 gives them one user at a time, and the rest
// of the header is atomic, guarded or constant.
unsafe impl Send for Body {}
// SAFETY: as above; no owner reaches the body through `&self`.
unsafe impl Sync for Body {}

impl Body {
    #[inline]
    fn task(&self) -> TaskRef<'_> {
        TaskRef(self.0, PhantomData)
    }

    /// # Safety
    ///
    /// The caller must own the body (rule 2), which must hold an `X`.
    #[inline]
    unsafe fn take<X>(self) -> X {
        self.task().contents.set(Contents::Nothing);
        // SAFETY: the caller vouches for it, and the body follows the header (rule 4).
        unsafe { self.0.add(1).cast::<X>().read_unaligned() }
    }

    /// # Safety
    ///
    /// The caller must own the body, which must be empty. `X` must be the type of `contents`.
    #[inline]
    unsafe fn put<X>(self, contents: Contents, value: X) {
        // SAFETY: the cell was sized for each of the three types (rule 4).
        unsafe { self.0.add(1).cast::<X>().write_unaligned(value) };
        self.task().contents.set(contents);
    }

    /// Drops what the body holds, which may panic. A task's own panic is given back instead.
    ///
    /// # Safety
    ///
    /// The caller must own the body.
    unsafe fn empty(self) -> Option<Panic> {
        let vtable = self.task().vtable;
        // SAFETY: the caller owns the body, and `contents` names its type.
        unsafe {
            match self.task().contents.get() {
                Contents::Nothing => {}
                Contents::Work => (vtable.drop_work)(self),
                Contents::Value => (vtable.drop_value)(self),
                Contents::Error => return self.take::<JoinError>().take_panic(),
            }
        }
        None
    }

    /// Gives up one owner's share.
    #[inline]
    fn release(self, owner: u8) -> Option<Remains> {
        let owners = sync::toggle(&self.task().header().owners, owner);
        (owners == 0).then_some(Remains(self))
    }
}

struct VTableOf<W>(PhantomData<W>);

impl<W: Work> VTableOf<W> {
    const VTABLE: VTable = VTable {
        // SAFETY: callers own a body that holds a `W`, and it is empty once that is taken.
        run: |body, context| unsafe {
            match body.take::<W>().run(context) {
                ControlFlow::Break(value) => {
                    body.put(Contents::Value, value);
                    None
                }
                ControlFlow::Continue((work, again)) => {
                    body.put(Contents::Work, work);
                    Some(again)
                }
            }
        },
        // SAFETY: callers own a body that holds a `W`.
        drop_work: |body| drop(unsafe { body.take::<W>() }),
        // SAFETY: callers own a body that holds the output.
        drop_value: |body| drop(unsafe { body.take::<W::Output>() }),
        bytes: HEADER_BYTES
            + max(size_of::<W>(), max(size_of::<W::Output>(), size_of::<JoinError>())),
    };
}

const fn max(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}

/// Puts `work` in a cell, or gives it back if there is none.
///
/// # Safety
///
/// With no scope, `W` and its output must be `'static`. With one, they and its group must keep rule 6.
/// `cells` and `lock` must be those of the pool that is to have the task.
#[inline]
pub(crate) unsafe fn create<W: Work<Output: Send>, C: Cells>(
    work: W,
    scope: Option<(&Group, &C::Supply)>,
    cells: &C,
    lock: &impl Lock,
) -> Result<(Task, Claim<W::Output>), W> {
    let vtable = const { &VTableOf::<W>::VTABLE };
    let (group, supply) = scope.unzip();
    // SAFETY: the caller vouches for the lock.
    let Some(cell) = (unsafe { cells.claim(vtable.bytes, supply, lock) }) else {
        return Err(work);
    };
    let body = Body(cell.cast());
    // SAFETY: the cell is ours alone, word-aligned, and large enough for a header and the body.
    unsafe {
        body.0.write(Header {
            link: Link::new(),
            vtable,
            group: group.map(NonNull::from),
            place: Guarded::new(Place::Elsewhere),
            waker: Guarded::new(None),
            signal: Signal::new(),
            timer_slot: Guarded::new(TimerSlot::None),
            contents: Cell::new(Contents::Nothing),
            owners: AtomicU8::new(TASK | CLAIM),
        });
        body.put(Contents::Work, work);
    }
    Ok((Task(body), Claim(body, PhantomData)))
}

/// Undoes [`create`].
///
/// # Safety
///
/// Both halves must come from one call of `create::<W>`, and the task must never have been accepted.
pub(crate) unsafe fn dismantle<W: Work>(task: Task, _: Claim<W::Output>) -> (W, Remains) {
    // SAFETY: we hold both owners, and nothing has touched the body.
    (unsafe { task.0.take() }, Remains(task.0))
}

/// The pool's side of a cell: the right to run the task, and the duty to finish it.
#[must_use]
#[repr(transparent)]
pub(crate) struct Task(Body);

/// What [`Task::finish`] leaves to do once the lock is free.
pub(crate) struct Finished {
    pub(crate) waker: Option<Waker>,
    pub(crate) remains: Option<Remains>,
}

impl Task {
    #[inline]
    pub(crate) fn get(&self) -> TaskRef<'_> {
        self.0.task()
    }

    /// Runs the closure, which may panic, and keeps its value.
    #[inline]
    pub(crate) fn run(&mut self, context: Context<'_>) -> Option<Again> {
        let task = self.get().header();
        assert!(task.contents.get() == Contents::Work);
        let mut context = Context { signal: Some(&task.signal), ..context };
        // SAFETY: we own the body (rule 2), and it holds the closure.
        unsafe { (task.vtable.run)(self.0, &mut context) }
    }

    /// See [`Body::empty`].
    pub(crate) fn empty(&mut self) -> Option<Panic> {
        // SAFETY: we own the body (rule 2).
        unsafe { self.0.empty() }
    }

    /// Makes `error` the result of an emptied task.
    pub(crate) fn fail(&mut self, error: JoinError) {
        debug_assert!(self.get().contents.get() == Contents::Nothing);
        // SAFETY: we own the body (rule 2). Were it not empty, its contents would merely leak.
        unsafe { self.0.put(Contents::Error, error) };
    }

    /// Whether the handle is gone. A `false` may be out of date; `finish` decides.
    #[inline]
    pub(crate) fn is_detached(&self) -> bool {
        self.get().owners.load(Ordering::Relaxed) & CLAIM == 0
    }

    /// Enters a scoped task in its group.
    #[inline]
    pub(crate) fn enrol(&self, key: Key<'_>) {
        if let Some(group) = self.get().group().filter(|_| !self.get().link.is_listed(key)) {
            // SAFETY: it is in no list, and `finish` removes it before the cell can go.
            unsafe { group.tasks.add(self.0.0.cast(), false, key) };
        }
    }

    /// Resolves the handle. If that is gone and the cell still holds a result, the task comes back
    /// to be emptied first: no counter or scope may see it end before its destructors have run.
    #[inline]
    pub(crate) fn finish<K: Parker>(self, hold: &mut Hold<'_, K>) -> Result<Finished, Self> {
        let (body, key) = (self.0, hold.key);
        let task = body.task().header();
        let holds_result = task.contents.get() != Contents::Nothing;
        let group = task.group();
        if let Some(group) = group {
            // SAFETY: the cell is alive, and joins no other list.
            unsafe { group.tasks.remove(body.0.cast(), key) };
        }
        // A woken joiner looks again under the lock, so it cannot come too early.
        hold.call_all(&task.signal.waiters);
        let waker = task.waker.replace(None, key);

        // From here the handle may free the cell at any moment, unless we get the remains.
        let remains = body.release(TASK);
        if remains.is_some() && holds_result {
            task.waker.replace(waker, key);
            task.owners.store(TASK, Ordering::Relaxed);
            self.enrol(key);
            return Err(self);
        }
        // The scope's owner cannot see the group empty before the lock is free.
        if let Some(group) = group.filter(|group| group.is_empty(key)) {
            hold.call_all(&group.signal.waiters);
        }
        Ok(Finished { waker, remains })
    }

    /// Leaves a scoped task for whoever waits for it to pick up. Gives the waker to wake.
    pub(crate) fn strand<K: Parker>(self, hold: &mut Hold<'_, K>) -> Option<Waker> {
        let task = self.get();
        task.place.set(Place::Stranded, hold.key);
        hold.call_all(&task.signal.waiters);
        hold.call_all(&task.group()?.signal.waiters);
        task.waker.replace(None, hold.key)
    }

    /// Puts the task down, for either the lease's holder or a cancel to pick up.
    pub(crate) fn lend(self, key: Key<'_>) -> Lease {
        self.get().place.set(Place::Loose, key);
        sync::toggle(&self.get().owners, LEASE);
        Lease(self.0)
    }
}

/// Keeps a cell alive for a `Job`.
#[must_use]
pub(crate) struct Lease(Body);

impl Lease {
    /// Gives the task, unless a cancel came first, and the remains if nobody else owns the cell.
    pub(crate) fn end(self, key: Key<'_>) -> (Option<Task>, Option<Remains>) {
        (self.0.task().pick_up(key), self.0.release(LEASE))
    }
}

/// The handle's side of a cell: the right to the result.
#[must_use]
pub(crate) struct Claim<T>(Body, PhantomData<fn() -> T>);

impl<T> Claim<T> {
    #[inline]
    pub(crate) fn get(&self) -> TaskRef<'_> {
        self.0.task()
    }

    /// The result, once: `None` before the task has finished, and after the result was taken.
    #[inline]
    pub(crate) fn take(&mut self) -> Option<Result<T, JoinError>> {
        if !self.get().is_finished() {
            return None;
        }
        // SAFETY: the task has finished, so we own the body (rule 2); `contents` names its type.
        unsafe {
            match self.get().contents.get() {
                Contents::Value => Some(Ok(self.0.take())),
                Contents::Error => Some(Err(self.0.take())),
                Contents::Nothing | Contents::Work => None,
            }
        }
    }

    #[inline]
    pub(crate) fn release(self, lock: &impl Lock) -> Option<Remains> {
        if self.get().owners.load(Ordering::Acquire) == CLAIM {
            Some(Remains(self.0))
        } else if sync::TOGGLE_IS_ATOMIC {
            self.0.release(CLAIM)
        } else {
            with_key(lock, |_| self.0.release(CLAIM))
        }
    }
}

/// A cell with one owner left.
#[must_use]
pub(crate) struct Remains(Body);

impl Remains {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.task().contents.get() == Contents::Nothing
    }

    /// Only while it is not empty is a scoped task's group sure to be alive (rule 6).
    pub(crate) fn group(&self) -> Option<&Group> {
        let task = self.0.task().header();
        if self.is_empty() { None } else { task.group() }
    }

    /// See [`Body::empty`].
    pub(crate) fn empty(&self) -> Option<Panic> {
        // SAFETY: there is no other owner, and `Remains` is never shared.
        unsafe { self.0.empty() }
    }

    /// Frees an empty cell.
    #[inline]
    pub(crate) fn free(self, cells: &impl Cells, lock: &impl Lock) {
        let (bytes, is_scoped) = (self.0.task().vtable.bytes, self.0.task().group.is_some());
        // SAFETY: there is no other owner, and a task stays with the pool whose cells it came from.
        // `finish` took the waker, so dropping the header runs no user code.
        unsafe {
            self.0.0.drop_in_place();
            cells.release(self.0.0.cast(), bytes, is_scoped, lock);
        }
    }
}

/// The unfinished tasks of one scope.
pub(crate) struct Group {
    tasks: List,
    pub(crate) signal: Signal,
    /// The first panic that nobody joined.
    pub(crate) panic: Guarded<Option<Panic>>,
    /// The scope's owner, if that is a worker. It then runs queued tasks while it waits.
    pub(crate) worker: Option<WorkerId>,
}

impl Group {
    pub(crate) fn new(worker: Option<WorkerId>) -> Self {
        Self { tasks: List::new(), signal: Signal::new(), panic: Guarded::new(None), worker }
    }

    pub(crate) fn is_empty(&self, key: Key<'_>) -> bool {
        self.tasks.first(key).is_none()
    }

    /// The first answer that `visit` gives, asking oldest task first. It must finish none of them.
    pub(crate) fn find_map<R>(
        &self,
        key: Key<'_>,
        mut visit: impl FnMut(TaskRef<'_>) -> Option<R>,
    ) -> Option<R> {
        // SAFETY: only `enrol` and `finish` change the list. `enrol` adds nothing that is already
        // in it, and a member's `TASK` bit keeps its cell alive.
        let mut tasks = unsafe { self.tasks.iter(key) };
        tasks.find_map(|link| visit(TaskRef(link.cast(), PhantomData)))
    }
}
