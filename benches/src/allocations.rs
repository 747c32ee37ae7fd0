//! Counts allocations, only while asked to: the timed runs pay one load of a constant flag.
//!
//! The allocator passes every call on to the system's, unchanged.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

use ebbpool::{Builder, Policy, Queue};

static IS_COUNTING: AtomicBool = AtomicBool::new(false);
static COUNT: AtomicU64 = AtomicU64::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count() {
    if IS_COUNTING.load(Relaxed) {
        COUNT.fetch_add(1, Relaxed);
    }
}

// SAFETY: every call goes to `System` with the caller's own arguments.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count();
        // SAFETY: as above.
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count();
        // SAFETY: as above.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

pub fn report() {
    const TASKS: u64 = 100_000;
    let per_task = |task: &dyn Fn()| {
        (0..TASKS).for_each(|_| task());
        COUNT.store(0, Relaxed);
        IS_COUNTING.store(true, Relaxed);
        (0..TASKS).for_each(|_| task());
        IS_COUNTING.store(false, Relaxed);
        COUNT.load(Relaxed) as f64 / TASKS as f64
    };
    println!("\nAllocations a task in steady state, for a closure of five words");
    for queue in [Queue::Unbounded, Queue::Bounded(1024)] {
        let pool = Builder::fixed(2).queue(queue).policy(Policy::Block).build().unwrap();
        let words = [1_usize; 5];
        let execute =
            per_task(&|| _ = pool.execute(move || _ = std::hint::black_box(words)).unwrap());
        let submit = per_task(&|| _ = pool.submit(move || words).unwrap().join().unwrap());
        println!("  {queue:?}: execute {execute:.3}, submit {submit:.3}");
    }
}
