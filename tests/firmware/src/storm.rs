//! An interrupt, the tick hook and two tasks submit and post at once, while the pool grows, ebbs, changes
//! policy and stops.
//!
//! The interrupt's period drifts, so over the run it lands on every instruction of the pool.

use core::{cell::RefCell, mem::ManuallyDrop, time::Duration};

use board::{
    Slot, Task,
    checks::{is_asleep, is_in_task_named, set_tick_hook},
    println, sleep_ticks, timer,
};
use critical_section::Mutex;
use ebbpool_rtos::{Admission, Config, Policy, Queue, State};

use crate::{
    counter::Counter,
    fixture::{ABOVE_WORKERS, Handle, eventually, with_pool},
    storm_items,
};

const TASKS: u32 = 100_000;
const AFTER_SHUTDOWN: u32 = 1000;
const POLICIES: [Policy; 5] =
    [Policy::Block, Policy::DiscardOldest, Policy::CallerRuns, Policy::Abort, Policy::Discard];

static POOL: Slot<Handle> = Slot::new();

/// The numbers of the tasks that have no fate yet.
static OPEN: Mutex<RefCell<heapless::Vec<u32, 16>>> =
    Mutex::new(RefCell::new(heapless::Vec::new()));
static ISSUED: Counter = Counter::new();

/// What became of a task.
#[derive(Clone, Copy)]
enum Fate {
    RanOnWorker,
    RanOnCaller,
    Dropped,
    Returned,
}

/// Each fate, as the tasks met it and as the pool's answers told it.
static MET: [Counter; 4] = [const { Counter::new() }; 4];
static TOLD: [Counter; 4] = [const { Counter::new() }; 4];

#[derive(Clone, Copy)]
enum Source {
    Interrupt,
    TickHook,
    UrgentTask,
    LowTask,
}

/// Accepted tasks, from each source.
static ACCEPTED: [Counter; 4] = [const { Counter::new() }; 4];

/// A task's number. Meeting a second fate panics.
struct Ticket(u32);

impl Ticket {
    fn issue() -> Self {
        let number = ISSUED.bump();
        let listed = critical_section::with(|cs| OPEN.borrow_ref_mut(cs).push(number));
        assert!(listed.is_ok(), "more tasks have no fate than the pool can hold");
        Self(number)
    }

    fn meet(self, fate: Fate) {
        ManuallyDrop::new(self).record(fate);
    }

    fn record(&self, fate: Fate) {
        critical_section::with(|cs| {
            let mut open = OPEN.borrow_ref_mut(cs);
            let place = open.iter().position(|&number| number == self.0);
            open.swap_remove(place.expect("a task met a second fate"));
        });
        MET[fate as usize].bump();
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.record(Fate::Dropped);
    }
}

fn pool() -> Option<Handle> {
    POOL.get()
}

fn task(ticket: Ticket) -> impl FnOnce() {
    move || {
        let is_worker = is_in_task_named(b"pool-");
        ticket.meet(if is_worker { Fate::RanOnWorker } else { Fate::RanOnCaller });
    }
}

fn tell(fate: Fate) {
    TOLD[fate as usize].bump();
}

fn submit_from_task(pool: Handle, source: Source) {
    storm_items::step_in_task(pool, ISSUED.get());
    match pool.execute(task(Ticket::issue())) {
        Ok(Admission::Accepted) => {
            ACCEPTED[source as usize].bump();
            tell(Fate::RanOnWorker);
        }
        Ok(Admission::RanOnCaller) => tell(Fate::RanOnCaller),
        // A displacing task runs in the place of the one that is dropped.
        Ok(_) => tell(Fate::Dropped),
        Err(refused) => {
            drop(refused.into_task());
            tell(Fate::Dropped);
        }
    }
}

fn submit_from_interrupt(source: Source) -> Option<()> {
    let pool = pool()?;
    storm_items::step_in_interrupt(pool, ISSUED.get());
    let run = |ticket: Ticket| ticket.meet(Fate::RanOnWorker);
    match pool.isr().try_execute_on(Ticket::issue(), run) {
        Ok(_) => {
            ACCEPTED[source as usize].bump();
            tell(Fate::RanOnWorker);
        }
        Err(refused) => {
            refused.into_value().meet(Fate::Returned);
            tell(Fate::Returned);
        }
    }
    Some(())
}

fn on_interrupt() -> Option<u32> {
    submit_from_interrupt(Source::Interrupt)?;
    Some(5_000 + ISSUED.get().wrapping_mul(37) % 200_003)
}

/// On two cores the mix follows the host's timing, so the storm goes on until this holds.
fn has_met_every_case() -> bool {
    MET.iter().chain(&ACCEPTED).all(|count| count.get() >= 100)
}

fn submit_bursts() {
    for policy in POLICIES.into_iter().cycle() {
        let Some(pool) = pool() else { return };
        pool.set_policy(policy).unwrap();
        (0..12).for_each(|_| submit_from_task(pool, Source::UrgentTask));
        if ISSUED.get() >= TASKS && has_met_every_case() {
            // Now, while the queue is full.
            pool.shutdown();
        }
        sleep_ticks(1);
    }
}

pub fn every_task_has_exactly_one_fate() {
    static URGENT: Task<2048> = Task::new();
    let sizes = Config::new().core_size(0).max_size(3).queue(Queue::Bounded(4));
    with_pool(sizes.keep_alive(Duration::from_micros(1)), |pool| {
        POOL.set(Some(pool));
        timer::start(1000, on_interrupt);
        set_tick_hook(Some(|| _ = submit_from_interrupt(Source::TickHook)));
        URGENT.spawn(c"urgent", ABOVE_WORKERS, submit_bursts);
        while ISSUED.get() < TASKS + AFTER_SHUTDOWN || pool.state() != State::Terminated {
            submit_from_task(pool, Source::LowTask);
            if ISSUED.get().is_multiple_of(64) {
                storm_items::assert_no_post_is_lost();
            }
            // Now and then workers retire at once, and have to be started again.
            let keep_alive = Duration::from_micros((ISSUED.get() / 1000 % 2).into());
            pool.set_keep_alive(keep_alive).unwrap();
        }
        POOL.set(None);
        // On another core, a submission may still be under way.
        assert!(eventually(&mut || {
            TOLD.iter().map(Counter::get).sum::<u32>() == ISSUED.get() && is_asleep(c"urgent")
        }));

        let counts = |counters: &[Counter; 4]| counters.each_ref().map(Counter::get);
        let (met, accepted) = (counts(&MET), ACCEPTED.each_ref().map(Counter::get));
        println!("  fates {met:?}, accepted from each source {accepted:?}");
        assert_eq!(met, counts(&TOLD));
        assert_eq!(met.iter().sum::<u32>(), ISSUED.get());
        let [on_workers, _, dropped, returned] = met.map(u64::from);
        let stats = pool.stats();
        let (item_runs, refused_posts) = storm_items::tally(pool);
        assert_eq!(stats.completed, on_workers + item_runs);
        assert_eq!(stats.rejected, dropped + returned + refused_posts);
        assert_eq!(stats.accepted, stats.completed + stats.cancelled);
    });
}
