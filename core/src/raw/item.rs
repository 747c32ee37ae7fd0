//! A job that brings its own memory.
//!
//! 1. An item's `owner` is zero while it is idle. Whoever changes it from zero gets its one [`Job`], and
//!    giving that up makes it zero again. So its function never overlaps itself.
//! 2. Only a `&'static` item is ever posted.
#![allow(unsafe_code, reason = "lends an item's state to one job at a time")]

use core::{
    cell::UnsafeCell,
    fmt,
    marker::PhantomData,
    mem::MaybeUninit,
    ops::Deref,
    ptr::{self, NonNull},
    sync::atomic::AtomicBool,
};

use super::{
    job::{Action, Flavor, Head, Header, Job, Kind, Shape, Stage, VTable},
    monitor::{Guard, Guarded},
};
use crate::{
    shim::{AtomicUsize, Ordering, broken, const_unless_loom, span::Span},
    types::{
        context::Context,
        time::{Instant, SharedInstant},
    },
};

/// Work that can be posted to a pool again and again, from a thread or an interrupt.
///
/// It owns its state and never overlaps itself, so its function gets `&mut` with no lock. It needs
/// no slot of the pool's, so even a full pool takes it.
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
    const_unless_loom! {
        /// An idle item, for a `static`.
        pub fn new(state: T, run: fn(&mut T, &mut Context<'_>)) -> Self {
            let head = Head { header: Header::new(ptr::null()), span: Span::NONE, tag: MaybeUninit::uninit() };
            let schedule = Schedule {
                delay: SharedInstant::new(Instant::NEVER),
                tick: SharedInstant::new(Instant::NEVER),
                period: SharedInstant::new(Instant::ZERO),
                has_delay: AtomicBool::new(false),
                is_owed: AtomicBool::new(false),
                is_tick_served: AtomicBool::new(false),
                is_withdrawn: AtomicBool::new(false),
                may_be_unstarted: AtomicBool::new(false),
            };
            let item = Item { head: UnsafeCell::new(head), owner: AtomicUsize::new(0), name: None, schedule };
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
    pub(crate) fn erase<Q: Guarded, K: Kind<Q>>(&'static self) -> ItemRef<Q> {
        const {
            assert!(
                size_of::<Q::Tag>() <= size_of::<TagRoom>()
                    && align_of::<Q::Tag>() <= align_of::<TagRoom>()
            )
        };
        let vtable = const { &VTable::new::<Q, K, ()>(Shape::Item, Self::call::<Q>) };
        ItemRef { item: NonNull::from(self).cast(), vtable, flavor: PhantomData }
    }

    /// # Safety
    ///
    /// `body` must follow the head of a `WorkItem<T>`, and the caller have its job.
    unsafe fn call<Q: Flavor>(body: NonNull<u8>, action: Action<'_>) -> Stage {
        let Action::Run(frame) = action else { return Stage::Empty };
        // SAFETY: the caller's promise, and rules 1 and 2.
        let (item, state) = unsafe {
            let item = body.cast::<Head<Q::Tag>>().sub(1).cast::<Self>().as_ref();
            (item, &mut *item.state.get())
        };
        frame.enter(|context| (item.run)(state, context));
        Stage::Closure
    }
}

impl<T> fmt::Debug for WorkItem<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkItem").field("name", &self.item.name).finish_non_exhaustive()
    }
}

/// Room for the tag of any storage.
type TagRoom = MaybeUninit<[usize; 3]>;

#[repr(C)]
pub(crate) struct Item {
    head: UnsafeCell<Head<TagRoom>>,
    /// The address of the pool that has it.
    owner: AtomicUsize,
    pub(crate) name: Option<&'static str>,
    pub(crate) schedule: Schedule,
}

/// What is to follow the run that an item is queued for or in. Its pool's lock guards it.
pub(crate) struct Schedule {
    /// When its delay ends.
    pub(crate) delay: SharedInstant,
    /// When the next run of its period is due.
    pub(crate) tick: SharedInstant,
    /// The period's length, or zero.
    pub(crate) period: SharedInstant,
    /// A delay may also be one that never ends.
    pub(crate) has_delay: AtomicBool,
    /// It was posted, or came due, while it ran.
    pub(crate) is_owed: AtomicBool,
    /// The current run is the one that was due at `tick`.
    pub(crate) is_tick_served: AtomicBool,
    /// It was withdrawn during the current run.
    pub(crate) is_withdrawn: AtomicBool,
    /// Whether `delay` or `tick` may have been set while the clock stood still.
    pub(crate) may_be_unstarted: AtomicBool,
}

impl Item {
    #[inline]
    pub(crate) fn header(&self) -> &Header {
        // SAFETY: a header is never written but through its atomics.
        unsafe { &(*self.head.get()).header }
    }

    /// The address of the pool that has it, or zero.
    #[inline]
    pub(crate) fn owner(&self) -> usize {
        self.owner.load(Ordering::Acquire)
    }
}

/// A work item, with the code that it needs in pools of one flavor.
pub(crate) struct ItemRef<Q> {
    item: NonNull<Item>,
    vtable: &'static VTable,
    flavor: PhantomData<Q>,
}

impl<Q> Deref for ItemRef<Q> {
    type Target = Item;

    #[inline]
    fn deref(&self) -> &Item {
        // SAFETY: rule 2.
        unsafe { self.item.as_ref() }
    }
}

impl<Q: Guarded> ItemRef<Q> {
    /// The job of an item that was idle.
    #[inline]
    pub(crate) fn claim(&self, pool: &Guard<'_, Q>) -> Option<Job<Q>> {
        let address = pool.executor().address();
        if pool.exclusive().update(&self.owner, |owner| if owner == 0 { address } else { owner })
            != 0
        {
            return None;
        }
        self.header().renew(self.vtable);
        // SAFETY: the job is ours (rule 1), and `erase` has checked that the tag fits.
        unsafe {
            (&raw mut (*self.item.cast::<Head<Q::Tag>>().as_ptr()).tag).write(Default::default());
            Some(Job::new(self.item.cast()))
        }
    }
}

impl<Q: Flavor> Job<Q> {
    #[inline]
    pub(crate) fn item(&self) -> &'static Item {
        self.as_item().unwrap_or_else(|| broken())
    }

    #[inline]
    pub(crate) fn as_item(&self) -> Option<&'static Item> {
        // SAFETY: rule 2.
        (self.vtable().shape == Shape::Item).then(|| unsafe { self.as_ptr().cast().as_ref() })
    }

    /// Lets an item run again after a panic.
    #[inline]
    pub(crate) fn renew_item(&mut self) {
        self.item().header().set_stage(Stage::Closure);
    }

    #[inline]
    pub(crate) fn release_item(self) {
        self.item().owner.store(0, Ordering::Release);
    }
}
