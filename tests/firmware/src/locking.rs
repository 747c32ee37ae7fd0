//! What the pool's lock keeps out, and what it lets in.

use ebbpool_rtos::Config;

use crate::fixture::{ABOVE_WORKERS, with_pool};

/// The Cortex-M7's port enables interrupts as it raises the kernel's mask. A lock that only disabled
/// them would open there, and a tick could switch tasks in the middle of a hold.
pub fn a_joiner_above_the_workers_loses_no_wake_up() {
    with_pool(Config::new().max_size(2), |pool| {
        board::set_priority(ABOVE_WORKERS);
        for round in 0..10_000_u32 {
            // So that the tick lands on a different instruction each time.
            (0..round % 23).for_each(|step| _ = core::hint::black_box(step));
            let handle = pool.submit(move || round).unwrap();
            assert_eq!(handle.join().unwrap(), round);
            assert_eq!(pool.stats().active, 0);
        }
    });
}

#[cfg(all(target_arch = "arm", target_has_atomic = "32"))]
pub fn an_interrupt_above_the_kernel_never_waits_for_the_pool() {
    use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

    use board::timer;

    use crate::fixture::PATIENCE;

    const SAMPLES: u32 = 5000;
    /// Forty instructions, far below these holds. Some ports disable interrupts to change the mask.
    const JITTER_NANOS: u32 = 1280;

    static TAKEN: AtomicU32 = AtomicU32::new(0);
    static DUE: AtomicU32 = AtomicU32::new(0);
    static EARLIEST: AtomicU32 = AtomicU32::new(u32::MAX);
    static LATEST: AtomicU32 = AtomicU32::new(0);

    fn sample() -> Option<u32> {
        let (now, taken) = (timer::nanos(), TAKEN.fetch_add(1, Relaxed));
        let delay = 40 * (100 + taken % 101);
        let lateness = now.wrapping_sub(DUE.swap(now.wrapping_add(delay), Relaxed));
        if taken > 0 {
            EARLIEST.fetch_min(lateness, Relaxed);
            LATEST.fetch_max(lateness, Relaxed);
        }
        (taken < SAMPLES).then_some(delay)
    }

    with_pool(Config::new().max_size(1), |pool| {
        timer::outranking_the_kernel(|| {
            timer::start(1000, sample);
            while TAKEN.load(Relaxed) <= SAMPLES {
                pool.submit(|| ()).unwrap().join().unwrap();
                pool.schedule(PATIENCE, || ()).unwrap().cancel();
            }
        });
    });
    let spread = LATEST.load(Relaxed) - EARLIEST.load(Relaxed);
    assert!(spread <= JITTER_NANOS, "the interrupt waited for {spread} ns");
}
