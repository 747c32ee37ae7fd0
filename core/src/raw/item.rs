//! A job that brings its own memory.
//!
//! 1. An item's `pool` is zero while it is idle. Whoever changes it from zero gets its one [`Job`],
//!    and giving that up makes it zero again. So its function never overlaps itself.
//! 2. Its schedule is used only under the lock of the pool that has it.
//! 3. Only a `&'static` item is ever posted.

use core::{
    cell::{Cell, UnsafeCell},
    fmt,
    ops::Deref,
    ptr::NonNull,
    sync::atomic::Ordering,
};

use super::{
    job::{Header, Job, Kind, Tracked, VTable, copy},
    lock::{Guard, PoolId, claim},
    wait::WaitQueue,
};
use crate::{
    context::Context,
    extras::Extras,
    machine::Schedule,
    meta::{Class, Meta, Options},
    port::Platform,
    sync::{broken, const_unless_loom},
    usage,
};

/// Work that can be posted to a pool again and again, from a thread or an interrupt.
///
/// It owns its state and never overlaps itself, so its function gets `&mut` with no lock. It needs
/// no slot of the pool's, so even a full pool takes it. It has at most one run pending.
///
/// ```
/// use std::time::Duration;
///
/// use ebbpool::{Context, WorkItem};
///
/// fn settled(presses: &mut u32, _: &mut Context<'_>) {
///     *presses += 1;
/// }
/// static BUTTON: WorkItem<u32> = WorkItem::new(0, settled);
///
/// let pool = ebbpool::ThreadPool::new(1);
/// pool.post_after(&BUTTON, Duration::from_secs(3600))?;
/// pool.post_after(&BUTTON, Duration::from_millis(20))?; // each edge starts the delay again
/// assert!(pool.wait_for(&BUTTON, Duration::MAX));
/// assert_eq!(pool.stats().completed, 1);
/// # Ok::<(), ebbpool::RejectError>(())
/// ```
#[repr(C)]
pub struct WorkItem<T> {
    item: Item,
    run: fn(&mut T, &mut Context<'_>),
    state: UnsafeCell<T>,
}

// SAFETY: only the holder of the one job reaches the state (rule 1), on whichever thread it is.
unsafe impl<T: Send> Sync for WorkItem<T> {}

impl<T: Send + 'static> WorkItem<T> {
    const VTABLE: &'static VTable = &VTable {
        words: 0,
        copy: copy::<()>,
        kind: Kind::Item(|header, context| {
            // SAFETY: the caller has the job of a static item of this type (rules 1 and 3).
            let (item, state) = unsafe {
                let item = header.cast::<Self>().as_ref();
                (item, &mut *item.state.get())
            };
            (item.run)(state, context);
        }),
    };

    const_unless_loom! {
        /// An idle item, for a `static`.
        pub fn new(state: T, run: fn(&mut T, &mut Context<'_>)) -> Self {
            let header =
                Header::new(Self::VTABLE, Meta::new(Options::DEFAULT, Class::Item, Extras::NONE));
            let tracked = Tracked::new(header, PoolId(0));
            let item = Item { tracked, name: None, schedule: Cell::new(Schedule::NONE) };
            Self { item, run, state: UnsafeCell::new(state) }
        }
    }

    /// The name that it runs under, unless it is posted through a named handle.
    #[must_use]
    pub const fn named(mut self, name: &'static str) -> Self {
        self.item.name = Some(name);
        self
    }

    #[inline]
    pub(crate) fn erase(&'static self) -> ItemRef {
        ItemRef(NonNull::from(self).cast())
    }
}

impl<T> fmt::Debug for WorkItem<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkItem").field("name", &self.item.name).finish_non_exhaustive()
    }
}

#[repr(C)]
pub(crate) struct Item {
    pub(crate) tracked: Tracked,
    pub(crate) name: Option<&'static str>,
    schedule: Cell<Schedule>,
}

/// A static item of any type.
#[derive(Clone, Copy)]
pub(crate) struct ItemRef(NonNull<Item>);

pub(crate) enum Owner {
    Nobody,
    ThisPool,
    AnotherPool,
}

impl ItemRef {
    #[inline]
    pub(crate) fn owner<K: Platform>(self, guard: &Guard<'_, K>) -> Owner {
        // Pairs with the release in `release_item`, for whoever waits until it is idle.
        match PoolId(self.tracked.pool.load(Ordering::Acquire)) {
            PoolId(0) => Owner::Nobody,
            pool if pool == guard.pool() => Owner::ThisPool,
            _ => Owner::AnotherPool,
        }
    }

    /// Takes an idle item for this pool.
    #[inline]
    pub(crate) fn claim<K: Platform>(self, guard: &Guard<'_, K>) -> Option<Job> {
        usage::TRACKED.enable();
        usage::ITEMS.enable();
        claim(&self.tracked.pool, guard).then_some(Job(self.0.cast()))
    }

    #[inline]
    pub(crate) fn schedule<K: Platform>(self, guard: &Guard<'_, K>) -> Schedule {
        guard.check(self.tracked.pool());
        self.schedule.get()
    }

    #[inline]
    pub(crate) fn set_schedule<K: Platform>(self, schedule: Schedule, guard: &Guard<'_, K>) {
        guard.check(self.tracked.pool());
        self.schedule.set(schedule);
    }

    /// Where threads wait until it is idle.
    #[inline]
    pub(crate) fn wait_queue(self) -> WaitQueue {
        WaitQueue::about(&*self)
    }
}

impl Deref for ItemRef {
    type Target = Item;

    #[inline]
    fn deref(&self) -> &Item {
        // SAFETY: it is static (rule 3).
        unsafe { self.0.as_ref() }
    }
}

impl Job {
    #[inline]
    pub(crate) fn item(&self) -> Option<ItemRef> {
        (matches!(self.kind(), Kind::Item(_)) && usage::ITEMS.is_used())
            .then_some(ItemRef(self.0.cast()))
    }

    /// Runs an item's function, which may panic.
    #[inline]
    pub(crate) fn run_item(&mut self, context: &mut Context<'_>) {
        let Kind::Item(run) = self.kind() else { broken() };
        // SAFETY: the vtable was made for this item, and we have its one job (rule 1).
        unsafe { run(self.0, context) }
    }

    /// Makes an item idle.
    pub(crate) fn release_item<K: Platform>(self, guard: &mut Guard<'_, K>) {
        let item = self.item().unwrap_or_else(|| broken());
        item.set_schedule(Schedule::NONE, guard);
        item.tracked.pool.store(0, Ordering::Release);
        guard.notify_all(item.wait_queue());
    }
}
