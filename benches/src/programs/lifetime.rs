//! Starting two threads, running eight empty tasks on them, and ending them. A figure is for all that.

use std::{hint::black_box, thread};

use ebbpool::ThreadPool;

use super::WORKERS;
use crate::measure::timed;

const TASKS: usize = 8;

fn task(number: usize) {
    black_box(number);
}

pub fn ebbpool(pools: u64) -> f64 {
    timed(pools, || {
        for _ in 0..pools {
            let pool = ThreadPool::new(WORKERS);
            (0..TASKS).for_each(|number| _ = pool.execute(move || task(number)).unwrap());
        }
    })
}

pub fn thread_scope(scopes: u64) -> f64 {
    timed(scopes, || {
        for _ in 0..scopes {
            thread::scope(|scope| {
                for first in 0..WORKERS {
                    scope.spawn(move || (first..TASKS).step_by(WORKERS).for_each(task));
                }
            });
        }
    })
}
