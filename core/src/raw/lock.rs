//! The pool's lock, and what it guards.
//!
//! 1. A [`Guard`] exists only while its pool's lock is held, and only one at a time.
//! 2. A pool's [`PoolId`] is no other pool's, now or later. What lies outside the pool but is guarded
//!    by its lock records the id, and checks it against the guard's.

use core::{
    cell::{Cell, UnsafeCell},
    marker::PhantomData,
    ptr,
    sync::atomic::{AtomicPtr, AtomicUsize, Ordering},
};

use super::wait::WaitQueues;
use crate::{
    port::Platform,
    sync::{self, AtomicU32, CachePadded, broken, const_unless_loom},
    time::Instant,
};

/// The one lock of a pool.
///
/// # Safety
///
/// No two threads, cores or interrupts may be inside [`with`](Self::with) on one value at once, and
/// each must see the writes of the one before. On a chip with no compare-and-swap, that must hold
/// across all the locks of all pools.
///
/// A lock may let its own holder in again, as a critical section does. The pool then panics.
pub unsafe trait Lock {
    /// Runs `section` under the lock. A section is short, never blocks and runs no user code.
    fn with<R>(&self, section: impl FnOnce() -> R) -> R;
}

/// The firmware's `critical-section` implementation, as the lock of a port with one core and no
/// kernel. A port that calls the pool from under it gets a panic.
#[cfg(feature = "critical-section")]
#[derive(Debug, Default)]
pub struct CriticalSectionLock;

// SAFETY: `critical-section` promises the same exclusion and ordering, across all its users.
#[cfg(feature = "critical-section")]
unsafe impl Lock for CriticalSectionLock {
    #[inline]
    fn with<R>(&self, section: impl FnOnce() -> R) -> R {
        critical_section::with(|_| section())
    }
}

/// Shows a port that the call comes from the pool, under its lock.
#[derive(Clone, Copy, Debug)]
pub struct Held<'a>(PhantomData<*const &'a ()>);

/// A value behind a lock. The lock comes first, to share a cache line with the busiest fields.
#[repr(C)]
pub(crate) struct Mutex<L, T> {
    lock: L,
    is_held: Cell<bool>,
    value: UnsafeCell<T>,
}

// SAFETY: the flag and the value are reached only under the lock.
unsafe impl<L: Lock + Sync, T: Send> Sync for Mutex<L, T> {}

impl<L: Lock, T> Mutex<L, T> {
    pub(crate) const fn new(lock: L, value: T) -> Self {
        Self { lock, is_held: Cell::new(false), value: UnsafeCell::new(value) }
    }

    #[inline(always)]
    pub(crate) fn with<R>(&self, section: impl FnOnce(&mut T) -> R) -> R {
        struct Release<'a>(&'a Cell<bool>);
        impl Drop for Release<'_> {
            #[inline]
            fn drop(&mut self) {
                self.0.set(false);
            }
        }
        self.lock.with(
            #[inline(always)]
            || {
                if self.is_held.replace(true) {
                    reentered();
                }
                let _release = Release(&self.is_held);
                // SAFETY: the lock keeps other threads out, and the flag this one.
                section(unsafe { &mut *self.value.get() })
            },
        )
    }
}

#[cold]
fn reentered() -> ! {
    panic!("the pool was called under its own lock")
}

/// Tells pools apart. Zero is no pool.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct PoolId(pub(super) usize);

/// The parts of a pool that lie beside its state machine.
pub(crate) struct Base<K> {
    pub(crate) platform: K,
    /// The run state and the interrupt flag, for those who do not hold the lock.
    pub(crate) status: AtomicU32,
    id: AtomicUsize,
    pub(super) waiters: WaitQueues,
}

/// A pool's state machine `T`, its lock and its wait queues.
#[repr(C)]
pub(crate) struct Monitor<K: Platform, T> {
    pub(crate) base: Base<K>,
    state: CachePadded<Mutex<K::Lock, T>>,
}

impl<K: Platform, T> Monitor<K, T> {
    const_unless_loom! {
        pub(crate) fn new(platform: K, lock: K::Lock, state: T) -> Self {
            let (status, id) = (AtomicU32::new(0), AtomicUsize::new(0));
            Self {
                base: Base { platform, status, id, waiters: WaitQueues::new() },
                state: CachePadded(Mutex::new(lock, state)),
            }
        }
    }

    /// One hold of the lock. The caller must flush the wake-ups.
    #[inline(always)]
    pub(crate) fn with<R>(
        &self,
        section: impl FnOnce(&mut T, &mut Guard<'_, K>) -> R,
    ) -> (R, K::Wakeups) {
        #[cfg(ebbpool_count_holds)]
        crate::HOLDS.fetch_add(1, Ordering::Relaxed);
        self.state.0.with(
            #[inline(always)]
            |state| {
                let wakeups = K::Wakeups::default();
                let mut guard = Guard { base: &self.base, wakeups, held: Held(PhantomData) };
                (section(state, &mut guard), guard.wakeups)
            },
        )
    }

    /// A static pool's id is its address, which is even.
    pub(crate) fn identify_by_address(&'static self) {
        self.base.id.store(ptr::from_ref(self).addr(), Ordering::Relaxed);
    }

    /// A pool on the heap can move or go, so it takes an odd number.
    #[cfg(feature = "alloc")]
    pub(crate) fn identify_by_number(&self) {
        static POOLS: AtomicUsize = AtomicUsize::new(0);
        if self.base.id.load(Ordering::Relaxed) == 0 {
            let number = POOLS.fetch_add(1, Ordering::Relaxed);
            let id = number.checked_mul(2).expect("this process has made too many pools") + 1;
            self.base.id.store(id, Ordering::Relaxed);
        }
    }
}

/// Proof that a pool's lock is held, and the state machine's only way to reach the world.
pub(crate) struct Guard<'a, K: Platform> {
    pub(super) base: &'a Base<K>,
    wakeups: K::Wakeups,
    held: Held<'a>,
}

impl<'a, K: Platform> Guard<'a, K> {
    #[inline]
    pub(crate) fn base(&self) -> &'a Base<K> {
        self.base
    }

    #[inline]
    pub(crate) fn platform(&self) -> &'a K {
        &self.base.platform
    }

    #[inline]
    pub(crate) fn now(&self) -> Instant {
        self.base.platform.now()
    }

    #[inline]
    pub(crate) fn tick(&self) -> Option<u32> {
        self.base.platform.tick()
    }

    /// Whether a delay that began now could end early.
    #[inline]
    pub(crate) fn may_clock_be_stale(&self) -> bool {
        self.base.platform.may_clock_be_stale(self.held)
    }

    /// Whether the clock is known to have fallen behind.
    #[inline]
    pub(crate) fn is_clock_stale(&self) -> bool {
        self.base.platform.is_clock_stale(self.held)
    }

    #[inline]
    pub(crate) fn wake(&mut self, thread: &K::Thread) {
        self.base.platform.unpark(thread, &mut self.wakeups, self.held);
    }

    #[inline]
    pub(super) fn pool(&self) -> PoolId {
        self.base.pool()
    }

    #[inline]
    pub(super) fn check(&self, pool: PoolId) {
        if pool != self.pool() {
            broken();
        }
    }
}

impl PoolId {
    #[inline]
    pub(crate) fn is_set(self) -> bool {
        self.0 != 0
    }
}

impl<K> Base<K> {
    #[inline]
    pub(crate) fn pool(&self) -> PoolId {
        PoolId(self.id.load(Ordering::Relaxed))
    }
}

/// Changes `owner` from zero to the guard's pool, and says whether it did.
#[inline]
pub(super) fn claim<K: Platform>(owner: &sync::AtomicUsize, guard: &Guard<'_, K>) -> bool {
    let PoolId(pool) = guard.pool();
    #[cfg(target_has_atomic = "ptr")]
    let is_claimed = owner.compare_exchange(0, pool, Ordering::Acquire, Ordering::Relaxed).is_ok();
    // There every pool's lock keeps out every other's, and orders this: see `Lock`.
    #[cfg(not(target_has_atomic = "ptr"))]
    let is_claimed = (owner.load(Ordering::Relaxed) == 0)
        .then(|| owner.store(pool, Ordering::Relaxed))
        .is_some();
    is_claimed && pool != 0
}

/// A cell outside the machine that only the holder of one pool's lock may touch: the first to use it.
pub(crate) struct Guarded<T> {
    pool: sync::AtomicUsize,
    value: Cell<Option<T>>,
}

// SAFETY: every access needs the guard of the one pool (rule 2).
unsafe impl<T: Send> Sync for Guarded<T> {}

impl<T> Guarded<T> {
    const_unless_loom! {
        #[inline]
        pub(crate) fn new() -> Self {
            Self { pool: sync::AtomicUsize::new(0), value: Cell::new(None) }
        }
    }

    pub(crate) fn with<R, K: Platform>(
        &self,
        guard: &Guard<'_, K>,
        edit: impl FnOnce(&mut Option<T>) -> R,
    ) -> R {
        let pool = PoolId(self.pool.load(Ordering::Relaxed));
        if (pool.0 == 0 || pool != guard.pool()) && !claim(&self.pool, guard) {
            broken();
        }
        let mut value = self.value.take();
        let answer = edit(&mut value);
        self.value.set(value);
        answer
    }
}

/// A reference that any thread may set and read. A feature's code is reached through one that its
/// first use sets, so that firmware which never uses the feature does not link it.
pub(crate) struct LateRef<T: 'static>(AtomicPtr<T>, PhantomData<&'static T>);

impl<T> LateRef<T> {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    #[inline]
    pub(crate) fn set(&self, value: &'static T) {
        // Storing it again would take the cache line from the workers.
        if self.get().is_none() {
            self.0.store(ptr::from_ref(value).cast_mut(), Ordering::Release);
        }
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<&'static T> {
        // SAFETY: it is null, or came from a `&'static T`.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }
}
