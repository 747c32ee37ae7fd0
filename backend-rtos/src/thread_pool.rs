//! The `static` that firmware declares.
//!
//! Its stacks are handed to the kernel once, by the one call of `start` that succeeds.
#![allow(unsafe_code, reason = "hands over the stacks")]

use core::{fmt, ptr};

use ebbpool_core::{Config, Hooks, IsrHandle, Overflow, Pool, PoolHandle};

use crate::{
    capacities::{FixedCapacities, Vacant},
    error::{StartError, check_task},
    kernel::{self, NewTask},
    port::{FreeRtos, Kernel, KernelLock, Spawner},
    seats::Seat,
    static_stacks::StaticStacks,
    stats::StatsWithStacks,
};

/// A pool with all its memory, to declare as a `static`. It takes no flash for its initial value.
///
/// `C` comes from [`capacities!`](crate::capacities). Its `stack_bytes` is all that one worker's
/// task occupies: the kernel's control block is taken out of it.
///
/// ```no_run
/// use ebbpool_rtos::{Config, HeapStacks, ThreadPool, capacities};
///
/// type Room = capacities!(workers: 2, queue: 8, closure_bytes: 16, stack_bytes: 2048, results: 2);
/// static POOL: ThreadPool<Room, HeapStacks> = ThreadPool::new();
///
/// fn in_a_task() -> Option<u32> {
///     let pool = POOL.start("sums", 1, Config::new()).ok()?;
///     pool.submit(|| 2 + 2).ok()?.join().ok()
/// }
/// ```
// The pool comes first, where short offsets reach its fields.
#[repr(C)]
pub struct ThreadPool<C: FixedCapacities, S: Spawner = StaticStacks> {
    pool: Pool<FreeRtos<C, S>>,
    seats: C::PerWorker<Seat>,
    memory: S::Memory<C>,
}

impl<C: FixedCapacities, S: Spawner> ThreadPool<C, S> {
    /// A pool that refuses every task until it is [started](Self::start).
    #[expect(clippy::new_without_default, reason = "only of use in a static")]
    pub const fn new() -> Self {
        Self {
            pool: Pool::new(Kernel::VACANT, KernelLock),
            seats: Vacant::VACANT,
            memory: Vacant::VACANT,
        }
    }

    /// Sets the code to run round tasks and workers. Call it before [`start`](Self::start): a worker
    /// keeps the hooks that it started with.
    pub fn hooks(&self, hooks: &'static dyn Hooks) -> &Self {
        self.pool.set_hooks(hooks);
        self
    }

    /// Sets the handler that [`Policy::Custom`](crate::Policy::Custom) offers a task to.
    pub fn rejection_handler(
        &'static self,
        handler: fn(Overflow<'_, FreeRtos<C, S>>),
    ) -> &'static Self {
        self.pool.set_handler(handler);
        self
    }

    /// Opens the pool, from a task or before the scheduler starts. Its workers are the tasks `name-1`,
    /// `name-2` and so on, at the FreeRTOS `priority`. A `config` that names no size or queue gets
    /// all that the capacities hold.
    ///
    /// # Errors
    ///
    /// Fails if the settings, the stack size or the priority cannot work, or it was started before.
    #[inline]
    pub fn start(
        &'static self,
        name: &'static str,
        priority: u32,
        config: Config,
    ) -> Result<PoolHandle<FreeRtos<C, S>>, StartError> {
        check_task(C::LIMITS.stack_bytes, priority)?;
        let task = NewTask {
            entry: S::entry::<C>(),
            argument: ptr::from_ref(&self.pool).cast(),
            pool_name: name.as_ptr(),
            pool_name_length: name.len(),
            number: 0,
            priority,
            bytes: C::LIMITS.stack_bytes,
        };
        let (platform, seats) = (self.pool.platform(), self.seats.as_ref());
        let stride = size_of::<S::Memory<C>>() / C::LIMITS.workers;
        // No other task may find the pool open but without its workers.
        kernel::without_task_switches(|| {
            Pool::<FreeRtos<C, S>>::start(&&self.pool, name.into(), &config, C::LIMITS.workers)?;
            platform.seats.replace(Some(seats));
            // SAFETY: a pool starts only once, and the task was checked above.
            unsafe {
                platform.spawner.open(
                    seats,
                    &task,
                    ptr::from_ref(&self.memory).cast_mut().cast(),
                    stride,
                )
            };
            Ok(self.handle())
        })
    }

    /// The pool's API, for tasks.
    #[inline]
    pub const fn handle(&'static self) -> PoolHandle<FreeRtos<C, S>> {
        self.pool.static_handle()
    }

    /// The pool's API, for interrupts that may call the kernel.
    #[inline]
    pub fn isr(&'static self) -> IsrHandle<FreeRtos<C, S>> {
        self.handle().isr()
    }

    /// [`PoolHandle::stats`], and each worker's stack headroom. No other task runs while a stack is
    /// searched.
    ///
    /// Needs `INCLUDE_uxTaskGetStackHighWaterMark`.
    pub fn stats(&'static self) -> StatsWithStacks<C::PerWorker<Option<usize>>> {
        let mut stack_headroom = C::PerWorker::<Option<usize>>::VACANT;
        for (bytes, seat) in stack_headroom.as_mut().iter_mut().zip(self.seats.as_ref()) {
            *bytes = seat.stack_headroom();
        }
        StatsWithStacks { stats: self.handle().stats(), stack_headroom }
    }
}

impl<C: FixedCapacities, S: Spawner> fmt::Debug for ThreadPool<C, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPool").field("limits", &C::LIMITS).finish_non_exhaustive()
    }
}
