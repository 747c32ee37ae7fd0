//! A map of 2 µs items, from a source that does not know its length.

use std::{iter, time::Duration};

use pariter::IteratorExt;
use rayon::iter::{ParallelBridge, ParallelIterator};

use super::{WORKERS, sum_below};
use crate::{measure::timed, workloads::spin};

fn source(items: u64) -> impl Iterator<Item = u64> + Send {
    let mut numbers = 0..items;
    iter::from_fn(move || numbers.next())
}

fn work(item: u64) -> u64 {
    spin(Duration::from_micros(2));
    item
}

pub fn ebbpool(items: u64) -> f64 {
    let pool = super::ebbpool();
    timed(items, || assert!(pool.map(source(items), work).values().eq(0..items)))
}

/// It keeps no order.
pub fn par_bridge(items: u64) -> f64 {
    let pool = super::rayon();
    timed(items, || {
        let sum: u64 = pool.install(|| source(items).par_bridge().map(work).sum());
        assert_eq!(sum, sum_below(items));
    })
}

pub fn pariter(items: u64) -> f64 {
    timed(items, || {
        let results = source(items).parallel_map_custom(|options| options.threads(WORKERS), work);
        assert!(results.eq(0..items));
    })
}
