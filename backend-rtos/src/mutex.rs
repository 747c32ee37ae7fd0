//! A mutex on the kernel's, with priority inheritance.
//!
//! The kernel's mutex points into itself, and safe code may move a Rust value between two borrows.
//! It also needs a running task to own it. So it is created at the first use by a task, and again
//! after a move.
//!
//! 1. While `home` is this value's address, `semaphore` is the kernel's mutex, and that decides who
//!    holds the lock. Nobody waits on a value that moves, so moving away and back does no harm.
//! 2. Otherwise `owner` decides, and is set only under the kernel's lock. `home` is set only while
//!    `owner` is null, so the two never hold the lock for different callers.
//! 3. A guard stays on its task, and the shim never deletes a worker that has forgotten one. So the
//!    kernel's pointer to the holder is valid.
#![allow(unsafe_code, reason = "calls C, and vouches that a mutex excludes")]

use core::{
    cell::UnsafeCell,
    ffi::c_void,
    fmt,
    mem::MaybeUninit,
    ptr,
    sync::atomic::{
        AtomicPtr,
        Ordering::{Acquire, Relaxed, Release},
    },
};

use lock_api::{GuardNoSend, RawMutex as _};

use crate::kernel::{self, Obstacle, TaskRef};

/// A mutex for tasks and jobs. Its holder inherits the priority of the most urgent waiter.
///
/// ```no_run
/// use ebbpool_rtos::Mutex;
///
/// static READINGS: Mutex<[i16; 8]> = Mutex::new([0; 8]);
///
/// fn in_a_job(reading: i16) {
///     let mut readings = READINGS.lock();
///     readings.rotate_right(1);
///     readings[0] = reading;
/// }
/// ```
pub type Mutex<T> = lock_api::Mutex<RawMutex, T>;

/// The [`lock_api::RawMutex`] to give portable code in firmware. It needs no heap, and works before the
/// scheduler starts.
///
/// Needs `queue.c`, `configUSE_MUTEXES`, `configSUPPORT_STATIC_ALLOCATION` and
/// `INCLUDE_xTaskGetSchedulerState`.
///
/// # Panics
///
/// Once the scheduler runs, using it in an interrupt or a critical section panics. So does a `lock`
/// that could never return, because the caller or `main` holds it, or the scheduler is suspended.
pub struct RawMutex {
    semaphore: UnsafeCell<MaybeUninit<Semaphore>>,
    home: AtomicPtr<RawMutex>,
    /// The task that holds it, or [`MAIN`].
    owner: AtomicPtr<c_void>,
}

/// Room for a `StaticSemaphore_t`: 18 words, or 21 with queue sets and tracing.
#[repr(C, align(8))]
struct Semaphore([usize; 28]);

/// The owner before the scheduler starts.
const MAIN: *mut c_void = ptr::dangling_mut();

unsafe extern "C" {
    #[link_name = "ebbpool_scheduler_has_started_needs_INCLUDE_xTaskGetSchedulerState"]
    safe fn scheduler_has_started() -> bool;
    /// False if `bytes` are too few. Nothing else may be using `memory`.
    #[link_name = "ebbpool_create_mutex_needs_configUSE_MUTEXES_and_configSUPPORT_STATIC_ALLOCATION"]
    fn create(memory: *mut Semaphore, bytes: usize) -> bool;
    /// It must have been created at this address.
    #[link_name = "ebbpool_take_mutex_needs_configUSE_MUTEXES"]
    fn take(mutex: *mut Semaphore, may_wait: bool) -> bool;
    /// The caller must have taken it at this address.
    #[link_name = "ebbpool_give_mutex_needs_configUSE_MUTEXES"]
    fn give(mutex: *mut Semaphore);
}

// SAFETY: only the kernel touches `semaphore`, under its own lock, but for `create` (see there).
unsafe impl Sync for RawMutex {}

impl RawMutex {
    fn acquire(&self, may_wait: bool) -> bool {
        if !scheduler_has_started() {
            // An interrupt may be trying too.
            return kernel::locked(|| {
                let is_free = !self.is_locked();
                if is_free {
                    self.owner.store(MAIN, Relaxed);
                }
                is_free
            });
        }
        assert_in_a_task();
        let me = kernel::current_task().map_or(MAIN, TaskRef::as_ptr);
        let is_taken = (self.is_at_home() || self.create_here())
            && self.owner.load(Relaxed) != me
            // SAFETY: it was created here (rule 1).
            && unsafe { take(self.semaphore(), false) || (may_wait && self.wait()) };
        if is_taken {
            self.owner.store(me, Relaxed);
        }
        is_taken
    }

    /// # Safety
    ///
    /// It must be at home.
    unsafe fn wait(&self) -> bool {
        kernel::obstacle().assert_none();
        // SAFETY: it was created here (rule 1).
        unsafe { take(self.semaphore(), true) }
    }

    /// False if it was locked before the scheduler started or before it moved, and still is.
    #[cold]
    fn create_here(&self) -> bool {
        kernel::without_task_switches(|| {
            if !self.is_at_home() && !self.is_locked() {
                // SAFETY: nobody uses it away from home, and no other task can be in this section.
                let fits = unsafe { create(self.semaphore(), size_of::<Semaphore>()) };
                assert!(fits, "the kernel's mutex is too large: turn off list integrity checks");
                self.home.store(ptr::from_ref(self).cast_mut(), Release);
            }
            self.is_at_home()
        })
    }

    fn is_at_home(&self) -> bool {
        ptr::eq(self.home.load(Acquire), self)
    }

    fn semaphore(&self) -> *mut Semaphore {
        self.semaphore.get().cast()
    }
}

/// The kernel would enable interrupts, or block whichever task was interrupted.
fn assert_in_a_task() {
    assert!(
        !matches!(kernel::obstacle(), Obstacle::InInterrupt | Obstacle::Masked),
        "a mutex was used in an interrupt or critical section: use a job"
    );
}

// SAFETY: either the kernel's mutex or `owner` admits one caller, and never both (rules 1 and 2).
unsafe impl lock_api::RawMutex for RawMutex {
    const INIT: Self = Self {
        semaphore: UnsafeCell::new(MaybeUninit::zeroed()),
        home: AtomicPtr::new(ptr::null_mut()),
        owner: AtomicPtr::new(ptr::null_mut()),
    };

    // The kernel lets only the holder give a mutex.
    type GuardMarker = GuardNoSend;

    fn lock(&self) {
        assert!(self.acquire(true), "deadlock: drop the mutex's last guard before locking it");
    }

    fn try_lock(&self) -> bool {
        self.acquire(false)
    }

    unsafe fn unlock(&self) {
        if self.is_at_home() {
            assert_in_a_task();
            self.owner.store(ptr::null_mut(), Relaxed);
            // SAFETY: the caller holds the lock, so it took the kernel's mutex here (rule 1).
            unsafe { give(self.semaphore()) };
        } else {
            // If it moved while locked, the kernel's mutex must not count again after a move back.
            self.home.store(ptr::null_mut(), Relaxed);
            self.owner.store(ptr::null_mut(), Release);
        }
    }

    fn is_locked(&self) -> bool {
        !self.owner.load(Acquire).is_null()
    }
}

impl fmt::Debug for RawMutex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RawMutex").field("is_locked", &self.is_locked()).finish()
    }
}
