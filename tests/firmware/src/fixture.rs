//! Gives each check a new pool. The micro:bit has room for only one, so they share their memory.
//!
//! 1. There is one pool at a time: a new one is made only once the last one's tasks are deleted.
//! 2. A check keeps no reference to its pool, and leaves no interrupt or task that will use it.
#![allow(unsafe_code, reason = "uses a pool's memory again")]

use core::{ffi::CStr, mem::MaybeUninit, time::Duration};

use board::{
    checks::{KERNEL, delete_task, has_task, is_asleep},
    sleep_ticks,
};
use ebbpool_rtos::{Config, FixedCapacities, FreeRtos, PoolHandle, ThreadPool};

#[cfg(feature = "heap")]
pub type Stacks = ebbpool_rtos::HeapStacks;
#[cfg(not(feature = "heap"))]
pub type Stacks = ebbpool_rtos::StaticStacks;

/// The micro:bit has 16 KB of RAM, and its task switches take the least stack.
pub const STACK_BYTES: usize = if cfg!(target_has_atomic = "32") { 1536 } else { 1472 };

pub type Roomy = ebbpool_scenarios::Capacities<STACK_BYTES>;
pub type Pool<C = Roomy> = &'static ThreadPool<C, Stacks>;
pub type Handle<C = Roomy> = PoolHandle<FreeRtos<C, Stacks>>;

pub const BELOW_WORKERS: u32 = 1;
pub const WORKERS: u32 = 2;
pub const ABOVE_WORKERS: u32 = 3;

/// Only a failure takes this long, even on two cores that share a busy host.
pub const PATIENCE: Duration = Duration::from_secs(20);

unsafe extern "C" {
    safe fn ebbpool_clock_is_right();
}

static mut MEMORY: MaybeUninit<ThreadPool<Roomy, Stacks>> = MaybeUninit::uninit();

/// Runs `check` on a pool that was started with `config`.
pub fn with_pool(config: Config, check: impl FnOnce(Handle)) {
    with_unstarted(|pool| check(start(pool, config)));
}

pub fn start<C: FixedCapacities>(pool: Pool<C>, config: Config) -> Handle<C> {
    pool.start("pool", WORKERS, config).unwrap()
}

/// A new pool. The caller must end it, and delete its tasks (rule 1).
pub fn unstarted<C: FixedCapacities>() -> Pool<C> {
    const {
        assert!(size_of::<ThreadPool<C, Stacks>>() <= size_of::<ThreadPool<Roomy, Stacks>>());
        assert!(align_of::<ThreadPool<C, Stacks>>() <= align_of::<ThreadPool<Roomy, Stacks>>());
    }
    // The shim must not be left pointing at the last pool.
    ebbpool_clock_is_right();
    let memory = (&raw mut MEMORY).cast::<ThreadPool<C, Stacks>>();
    // SAFETY: it fits, and the last pool there has no users left (rules 1 and 2).
    unsafe {
        memory.write(const { ThreadPool::new() });
        &*memory
    }
}

/// Runs `check` on a new pool, then shuts that down and sees that it leaves nothing behind.
pub fn with_unstarted<C: FixedCapacities>(check: impl FnOnce(Pool<C>)) {
    let pool = unstarted();
    check(pool);

    let was_started = pool.handle().settings().max_size > 0;
    board::set_priority(BELOW_WORKERS);
    pool.handle().shutdown();
    assert!(pool.handle().await_termination(PATIENCE));
    let_idle_task_run();

    let residents = if was_started && !cfg!(feature = "heap") { C::LIMITS.workers } else { 0 };
    for (index, name) in [c"pool-1", c"pool-2", c"pool-3", c"pool-4"].into_iter().enumerate() {
        if index >= residents {
            assert!(eventually(&mut || !has_task(name)), "task {name:?} is left");
        } else {
            delete_dormant(name);
        }
    }
}

/// For a worker's task with a static stack, whose pool is shut down.
pub fn delete_dormant(name: &CStr) {
    assert!(eventually(&mut || is_asleep(name)), "task {name:?} is not dormant");
    // SAFETY: its pool has terminated, so nothing will wake it.
    unsafe { delete_task(name) };
}

/// Whether `holds` does. One core is at rest when the caller asks, but a second has to be waited for.
pub fn eventually(holds: &mut dyn FnMut() -> bool) -> bool {
    let ticks = if KERNEL.cores > 1 { PATIENCE.as_secs() as u32 * KERNEL.tick_rate_hz } else { 0 };
    holds()
        || (0..ticks).any(|_| {
            sleep_ticks(1);
            holds()
        })
}

/// Long enough for a retired worker to delete itself, and for the idle task to free it.
pub fn let_idle_task_run() {
    skipping_idle_time(|| sleep_ticks(4));
}

/// Runs `waits` on a clock that jumps ahead whenever every task sleeps.
pub fn skipping_idle_time<R>(waits: impl FnOnce() -> R) -> R {
    let before = board::checks::skip_idle_time(true);
    let result = waits();
    board::checks::skip_idle_time(before);
    result
}
