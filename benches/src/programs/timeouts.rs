//! Scheduling a time-out and cancelling it, as a server does for each request that ends in time.

use std::{hint::black_box, thread, time::Duration};

use scheduled_thread_pool::{OnPoolDropBehavior, ScheduledThreadPool};

use super::WORKERS;
use crate::measure::timed;

const LIMIT: Duration = Duration::from_secs(30);

pub fn ebbpool(requests: u64) -> f64 {
    let pool = super::ebbpool();
    timed(requests, || {
        for request in 0..requests {
            pool.schedule(LIMIT, move || _ = black_box(request)).unwrap().cancel();
        }
    })
}

/// Its cancel only sets a flag: the timer stays until it is due, which is not timed here.
pub fn scheduled_thread_pool(requests: u64) -> f64 {
    let builder = ScheduledThreadPool::builder().num_threads(WORKERS);
    let pool = builder.on_drop_behavior(OnPoolDropBehavior::DiscardPendingScheduled).build();
    let figure = timed(requests, || {
        for request in 0..requests {
            pool.execute_after(LIMIT, move || _ = black_box(request)).cancel();
        }
    });
    // Its workers free the timers after the drop, which must not slow the next entrant.
    drop(pool);
    thread::sleep(Duration::from_millis(30));
    figure
}
