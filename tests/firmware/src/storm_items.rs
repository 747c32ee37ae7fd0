//! The work items of the storm, which every source posts, delays and withdraws at once.

use core::time::Duration;

use ebbpool_rtos::{RejectError, WorkItem};

use crate::{
    counter::Counter,
    fixture::{Handle, eventually},
};

/// Only ever posted, so each event must be followed by a run.
static DATA_READY: WorkItem<u32> = WorkItem::new(0, |runs, _| {
    let events = EVENTS.get();
    run(runs, &DATA_READY_RUNS);
    SEEN.raise_to(events);
});
static BOUNCING: WorkItem<u32> = WorkItem::new(0, |runs, _| run(runs, &BOUNCING_RUNS));

static EVENTS: Counter = Counter::new();
/// The newest event whose post succeeded, and the newest that a run began after.
static POSTED: Counter = Counter::new();
static SEEN: Counter = Counter::new();

static DATA_READY_RUNS: Counter = Counter::new();
static BOUNCING_RUNS: Counter = Counter::new();
static WITHDRAWN: Counter = Counter::new();
static REFUSED: Counter = Counter::new();

/// Two runs at once would lose a count in the item's own state.
fn run(own_count: &mut u32, shared_count: &Counter) {
    let before = core::hint::black_box(*own_count);
    assert_eq!(shared_count.bump(), before, "an item overlapped itself");
    *own_count = before + 1;
}

/// Takes one step, with the methods that both kinds of handle have.
macro_rules! step {
    ($pool:expr, $choice:expr) => {{
        let delay = Duration::from_micros(($choice % 7 * 300).into());
        match $choice % 11 {
            0..4 => {
                let event = EVENTS.bump() + 1;
                note($pool.post(&DATA_READY).map(|()| POSTED.raise_to(event)));
            }
            4 => note($pool.post(&BOUNCING)),
            5 | 6 => note($pool.post_after(&BOUNCING, delay)),
            7 => note($pool.post_every(&BOUNCING, delay + Duration::from_micros(1))),
            8 if $pool.withdraw(&BOUNCING) => _ = WITHDRAWN.bump(),
            _ => {}
        }
    }};
}

fn note(outcome: Result<(), RejectError>) {
    if outcome.is_err() {
        REFUSED.bump();
    }
}

pub fn step_in_interrupt(pool: Handle, choice: u32) {
    step!(pool.isr(), choice);
}

pub fn step_in_task(pool: Handle, choice: u32) {
    step!(pool, choice);
}

/// For a task below the workers.
pub fn assert_no_post_is_lost() {
    let posted = POSTED.get();
    assert!(eventually(&mut || SEEN.get() >= posted), "no run followed event {posted}");
}

/// For a terminated pool. Gives how many runs there were, and how many posts were refused.
pub fn tally(pool: Handle) -> (u64, u64) {
    assert_no_post_is_lost();
    assert!([&DATA_READY, &BOUNCING].iter().all(|item| pool.wait_for(item, Duration::ZERO)));
    let counts = [&DATA_READY_RUNS, &BOUNCING_RUNS, &WITHDRAWN, &REFUSED].map(Counter::get);
    board::println!("  items ran, ran, were withdrawn and were refused {counts:?}");
    assert!(counts.iter().all(|&count| count >= 20), "the storm missed a case");
    ((counts[0] + counts[1]).into(), counts[3].into())
}
