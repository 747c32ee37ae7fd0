//! A port to one core with no kernel: `main` is the only worker, and an interrupt feeds it.
//!
//! The other harts are never started.
#![no_std]
#![no_main]
#![allow(unsafe_code, reason = "enables an interrupt")]

use core::{
    sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use ebbpool_bare_metal::board::{self, TICK_NANOS};
use ebbpool_core::{
    Alarm, Config, CriticalSectionLock, Held, Instant, InterruptParker, ParkReason, Parker,
    Platform, Pool, PoolHandle, Port, SpawnError, ThreadSpawner, UnrunJobs, WorkItem, WorkerId,
    capacities,
};
use riscv::{interrupt::Interrupt, register::mie};
use semihosting::{println, process};

struct OneCore;

impl Platform for OneCore {
    type Lock = CriticalSectionLock;
}

impl Parker for OneCore {
    /// The token.
    type Sleeper = AtomicBool;
    /// The interrupt that leaves the token has already ended the sleep.
    type Wakeups = ();

    fn sleeper(&self) -> AtomicBool {
        AtomicBool::new(false)
    }

    fn thread_id(&self) -> usize {
        0
    }

    fn park(&self, token: &AtomicBool, until: Option<&Alarm>, _: ParkReason) {
        // Masked, an interrupt cannot slip in between the look and the sleep. It still ends the sleep.
        riscv::interrupt::free(|| {
            if !token.swap(false, Relaxed) {
                board::sleep_until(until.map_or(u64::MAX, |alarm| alarm.at.as_nanos()));
            }
        });
    }

    fn unpark(&self, token: &AtomicBool, (): &mut (), _: Held<'_>) {
        token.store(true, Relaxed);
    }

    fn flush(&self, (): ()) {}

    fn now(&self) -> Instant {
        Instant::from_nanos(board::nanos())
    }

    fn resolution(&self) -> Duration {
        Duration::from_nanos(TICK_NANOS)
    }
}

impl InterruptParker for OneCore {
    fn flush_from_interrupt(&self, (): ()) {}
}

impl ThreadSpawner for OneCore {
    const RESIDENT: bool = true;

    fn spawn(&self, _: WorkerId) -> Result<(), SpawnError> {
        Err(SpawnError)
    }

    fn current_worker(&self) -> Option<WorkerId> {
        IS_WORKING.load(Relaxed).then_some(WorkerId::new(0))
    }
}

impl Port for OneCore {
    type Platform = Self;
    type Storage = capacities!(workers: 1, queue: 4, closure_bytes: 4, stack_bytes: 0);
    type Shared = &'static Pool<Self>;
    type Unrun = UnrunJobs<Self>;
}

static STORAGE: Pool<OneCore> = Pool::new(OneCore, CriticalSectionLock::new());
static POOL: PoolHandle<OneCore> = STORAGE.static_handle();
static IS_WORKING: AtomicBool = AtomicBool::new(false);

const SAMPLES: u32 = 2000;

static TAKEN: AtomicU32 = AtomicU32::new(0);
static SEEN: AtomicU32 = AtomicU32::new(0);
static HANDLED: AtomicU32 = AtomicU32::new(0);

/// Samples that come close together share a run.
static DATA_READY: WorkItem<()> =
    WorkItem::new((), |(), _| SEEN.store(TAKEN.load(Relaxed), Relaxed));

/// Runs once the samples have stopped.
static SILENCE: WorkItem<()> = WorkItem::new((), |(), _| {
    if SEEN.load(Relaxed) == SAMPLES {
        let refused = POOL.stats().rejected as u32;
        assert_eq!(HANDLED.load(Relaxed) + refused, SAMPLES, "a closure was lost");
        println!("{SAMPLES} samples, and then silence");
        process::exit(0);
    }
});

#[riscv_rt::core_interrupt(Interrupt::MachineExternal)]
fn on_sample() {
    board::clear_interrupt();
    let taken = TAKEN.fetch_add(1, Relaxed) + 1;
    POOL.isr().post(&DATA_READY).unwrap();
    POOL.isr().post_after(&SILENCE, Duration::from_millis(20)).unwrap();
    POOL.isr().try_execute(|| _ = HANDLED.fetch_add(1, Relaxed)).ok();
    if taken < SAMPLES {
        board::raise_interrupt_in(taken % 100 * 2000);
    }
}

#[riscv_rt::entry]
fn main() -> ! {
    Pool::<OneCore>::start(&&STORAGE, "main".into(), &Config::new(), 1).unwrap();
    board::raise_interrupt_in(1_000_000);
    // SAFETY: no critical section is in force.
    unsafe {
        mie::set_mext();
        riscv::interrupt::enable();
    }
    IS_WORKING.store(true, Relaxed);
    Pool::<OneCore>::run_worker(&&STORAGE, WorkerId::new(0));
    unreachable!("a resident worker never returns")
}
