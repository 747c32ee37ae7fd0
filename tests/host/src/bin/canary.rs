//! Commits the fault that it is told to, to show that a sanitizer is really at work.
#![allow(unsafe_code, reason = "unsound on purpose")]

use std::{
    env,
    hint::black_box,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use ebbpool::ThreadPool;

fn main() {
    let pool = ThreadPool::single();
    match env::args().nth(1).as_deref() {
        Some("race") => {
            static mut SHARED: u32 = 0;
            static IS_WRITTEN: AtomicBool = AtomicBool::new(false);
            // SAFETY: none; a relaxed flag orders nothing.
            let write = || unsafe { (&raw mut SHARED).write_volatile(1) };
            pool.execute(move || {
                write();
                IS_WRITTEN.store(true, Relaxed);
            })
            .unwrap();
            while !IS_WRITTEN.load(Relaxed) {
                thread::yield_now();
            }
            write();
        }
        Some("use-after-free") => {
            let value = Box::new(1);
            let dangling = black_box(&raw const *value);
            pool.submit(move || drop(value)).unwrap().join().unwrap();
            // SAFETY: none; the task has freed it.
            black_box(unsafe { dangling.read_volatile() });
        }
        // Many, since a stale copy of one pointer on the stack would hide that one.
        Some("leak") => (0..100).for_each(|_| std::mem::forget(pool.submit(|| ()))),
        _ => eprintln!("usage: canary race|use-after-free|leak"),
    }
}
