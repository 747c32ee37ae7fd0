//! The count that lets jobs borrow from their caller.
//!
//! 1. A job's closure and output outlive `'scope`, and a [`Scope`] cannot leave it.
//! 2. A job is counted from when its closure is erased until nothing that it holds borrows.
//! 3. [`with_scope`] returns or unwinds only once the count is zero. A panic out of the wait itself
//!    aborts, since jobs may still borrow what unwinding would free.
//! 4. A job does not touch its group after it has left the count.
//! 5. A group's `outer` counts the task that opened its scope, and so outlives it.

use core::{marker::PhantomData, ptr::NonNull};

use super::{
    link::Links,
    lock::{Guard, Guarded, PoolId},
    task::{CellPtr, TaskRef},
    wait::WaitQueue,
};
use crate::{
    meta::Place,
    pool::PoolHandle,
    port::{Platform, Port, WorkerId},
    sync::{self, AtomicBool, AtomicU32, CachePadded, Ordering, Panic, broken},
};

/// Set in the count once the owner has gone to the lock to wait.
const OWNER_WAITS: u32 = 1;
const ONE_JOB: u32 = 2;

/// Spawns tasks that may borrow anything which outlives it. See [`PoolHandle::scope`].
pub struct Scope<'scope, 'env: 'scope, P: Port> {
    pool: &'scope PoolHandle<P>,
    group: Group,
    /// Both are invariant: a shorter `'scope` would let a task borrow the body's own locals.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

impl<'scope, P: Port> Scope<'scope, '_, P> {
    #[inline]
    pub(crate) fn pool(&self) -> &'scope PoolHandle<P> {
        self.pool
    }

    #[inline]
    pub(crate) fn group(&self) -> &Group {
        &self.group
    }
}

/// Runs `body`, and then `wait` for as long as a job is counted. `finish` comes last, and is told
/// how the body ended.
#[inline]
pub(crate) fn with_scope<'env, P: Port, T, R>(
    pool: &PoolHandle<P>,
    (id, worker): (PoolId, Option<WorkerId>),
    body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env, P>) -> T,
    wait: impl Fn(&Group),
    finish: impl FnOnce(&Group, T) -> R,
) -> R {
    struct WaitOnDrop<'a, W: Fn(&Group)>(&'a Group, W);
    impl<W: Fn(&Group)> Drop for WaitOnDrop<'_, W> {
        #[inline]
        fn drop(&mut self) {
            // Only the port can panic here, or a task in a build that cannot catch it (rule 3).
            let abort = super::AbortOnDrop("a scope cannot unwind while it waits for its tasks");
            while !self.0.is_empty() {
                self.1(self.0);
            }
            core::mem::forget(abort);
        }
    }

    let scope = Scope { pool, group: Group::new(id, worker), lifetimes: PhantomData };
    let jobs = WaitOnDrop(&scope.group, wait);
    let outcome = body(&scope);
    drop(jobs);
    finish(&scope.group, outcome)
}

/// The jobs of one scope.
pub(crate) struct Group {
    count: CachePadded<AtomicU32>,
    pool: PoolId,
    outer: Outer,
    /// Those that wait in the machine, oldest first.
    unstarted: Links,
    /// The scope's owner, if that is a worker. It then runs queued jobs while it waits.
    pub(crate) worker: Option<WorkerId>,
    pub(crate) is_cancelled: AtomicBool,
    /// Set by a cancel, and by a panic of the body.
    pub(crate) is_interrupted: AtomicBool,
    /// Whether a loop lower on the owner's stack will run the jobs that the pool cannot.
    pub(crate) is_running_stranded: AtomicBool,
    pub(crate) has_panic: AtomicBool,
    /// The first panic that nobody joined.
    pub(crate) panic: Guarded<Panic>,
}

/// The group of the task that opened a scope.
struct Outer(Option<NonNull<Group>>);

// SAFETY: it stands for a `&Group` (rule 5).
unsafe impl Send for Outer {}
// SAFETY: as above.
unsafe impl Sync for Outer {}

impl Group {
    #[inline]
    fn new(pool: PoolId, worker: Option<WorkerId>) -> Self {
        Self {
            count: CachePadded(AtomicU32::new(0)),
            pool,
            outer: Outer(super::current::with(|context| context?.group.map(NonNull::from))),
            unstarted: Links::new(),
            worker,
            is_cancelled: AtomicBool::new(false),
            is_interrupted: AtomicBool::new(false),
            is_running_stranded: AtomicBool::new(false),
            has_panic: AtomicBool::new(false),
            panic: Guarded::new(),
        }
    }

    /// Pairs with the release in `count_out`, so that the owner sees all that the jobs did.
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.count.0.load(Ordering::Acquire) < ONE_JOB
    }

    /// Whether it is, or a scope round it. Whoever sees a flag also sees what was written before the cancel.
    #[inline]
    pub(crate) fn is_interrupted(&self) -> bool {
        // SAFETY: by rule 5.
        let outer = |group: &&Self| group.outer.0.map(|outer| unsafe { outer.as_ref() });
        core::iter::successors(Some(self), outer)
            .any(|group| group.is_interrupted.load(Ordering::Acquire))
    }

    /// Where the owner sleeps.
    #[inline]
    pub(crate) fn wait_queue(&self) -> WaitQueue {
        WaitQueue::about(self)
    }

    /// Asks for the owner to be notified when the last job ends. Gives false if it has.
    pub(crate) fn watch<K: Platform>(&self, guard: &Guard<'_, K>) -> bool {
        guard.check(self.pool);
        sync::update(&self.count.0, |count| count | OWNER_WAITS) >= ONE_JOB
    }

    /// For an owner that has found a job to run, and so waits no longer.
    pub(crate) fn unwatch<K: Platform>(&self, guard: &Guard<'_, K>) {
        guard.check(self.pool);
        sync::update(&self.count.0, |count| count & !OWNER_WAITS);
    }

    /// Whether the owner is a worker with nothing to do but this scope's jobs.
    #[inline]
    pub(crate) fn has_waiting_worker(&self) -> bool {
        self.worker.is_some() && self.count.0.load(Ordering::Relaxed) & OWNER_WAITS != 0
    }

    /// The oldest unstarted job whose place is `wanted`.
    pub(crate) fn find_unstarted<K: Platform>(
        &self,
        wanted: impl Fn(Place) -> bool,
        guard: &Guard<'_, K>,
    ) -> Option<TaskRef> {
        // SAFETY: the links are in the group's list, which does not change meanwhile.
        unsafe {
            let first = self.unstarted(guard).first();
            let mut cells = core::iter::successors(first, |link| link.as_ref().next())
                .map(|link| CellPtr::from_group_link(link));
            cells.find(|cell| wanted(cell.task().place())).map(|cell| TaskRef::new(cell, guard))
        }
    }

    #[inline]
    pub(super) fn unstarted<K: Platform>(&self, guard: &Guard<'_, K>) -> &Links {
        guard.check(self.pool);
        &self.unstarted
    }

    /// Counts a new job, unless it `has_count` from another.
    ///
    /// # Safety
    ///
    /// That count must be one of this group's. Without compare-and-swap the caller must hold the lock.
    #[inline]
    pub(super) unsafe fn count_in(&self, pool: PoolId, has_count: bool) {
        // The upper half of the range is a margin, so that racing spawners cannot wrap the count.
        if pool != self.pool || (!has_count && sync::add(&self.count.0, ONE_JOB) > u32::MAX / 2) {
            broken();
        }
    }

    /// Gives the queue to notify, if the owner waits and this was the last job.
    ///
    /// # Safety
    ///
    /// The counts must be a finished job's (rule 2). Without compare-and-swap the caller must hold the lock.
    #[inline]
    pub(super) unsafe fn count_out(group: NonNull<Self>, jobs: u32) -> Option<WaitQueue> {
        // SAFETY: the job is still counted, so the group is alive until the subtraction (rule 4).
        let (queue, count) = unsafe { (group.as_ref().wait_queue(), &(*group.as_ptr()).count.0) };
        (sync::add(count, (jobs * ONE_JOB).wrapping_neg()) == jobs * ONE_JOB + OWNER_WAITS)
            .then_some(queue)
    }
}
