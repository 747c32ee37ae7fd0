//! Work items with interrupts, busy workers and their own posts. No run may be early, late or lost.

use std::{
    ops::Deref,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use ebbpool::{
    Config, PoolHandle, WorkItem,
    testing::{Growing, OnDemand, Resident, Simulated, Spawner, Storage, TestPool, capacities},
};

use crate::support::pairs::*;

type Chip = capacities!(workers: 4, queue: 4, closure_bytes: 64, stack_bytes: 0);
type Body = Box<dyn FnMut() + Send>;
type Item = &'static WorkItem<Body>;

/// A pool, and the millisecond at which each run of its items began.
struct Rig<S: Storage, K: Spawner> {
    pool: TestPool<S, K>,
    starts: Log<u128>,
}

impl<S: Storage, K: Spawner> Rig<S, K> {
    fn new(config: Config) -> Self {
        Self { pool: TestPool::builder().build(config).unwrap(), starts: Log::new() }
    }

    /// An item whose function is given the pool, and the item itself.
    fn item_with(
        &self,
        mut body: impl FnMut(&PoolHandle<Simulated<S, K>>, Item) + Send + 'static,
    ) -> Item {
        // It keeps them reachable, for the leak checker.
        static ALL: Mutex<Vec<Item>> = Mutex::new(Vec::new());
        let (pool, starts, own) = (self.handle(), self.starts.clone(), Arc::new(OnceLock::new()));
        let itself = Arc::clone(&own);
        let body: Body = Box::new(move || {
            starts.note(pool.now().as_millis());
            body(&pool, itself.get().copied().unwrap());
        });
        let item: Item = Box::leak(Box::new(WorkItem::new(body, |body, _| body())));
        ALL.lock().unwrap().push(item);
        own.get_or_init(|| item)
    }

    fn item(&self, takes: Duration) -> Item {
        self.item_with(move |pool, _| spend(pool, takes))
    }

    /// An item that takes 10 ms, and then sets its own time-out of a second.
    fn state_machine(&self) -> Item {
        self.item_with(|pool, itself| {
            spend(pool, millis(10));
            _ = pool.post_after(itself, SECOND);
        })
    }

    fn block_a_worker(&self, span: Duration) {
        self.execute_with(move |context| _ = context.sleep(span)).unwrap();
        self.settle();
    }

    fn starts_within(&self, span: Duration) -> Vec<u128> {
        self.advance(span);
        self.starts.take()
    }
}

impl<S: Storage, K: Spawner> Deref for Rig<S, K> {
    type Target = TestPool<S, K>;

    fn deref(&self) -> &Self::Target {
        &self.pool
    }
}

/// Makes two tests of each case: one in growing storage, and one in fixed.
macro_rules! in_both_storages {
    ($(fn $name:ident($rig:ident: $config:expr) $body:block)*) => {$(
        mod $name {
            use super::*;

            fn case<S: Storage, K: Spawner>($rig: Rig<S, K>) $body

            #[test]
            fn growing() {
                case(Rig::<Growing, OnDemand>::new($config));
            }

            #[test]
            fn fixed() {
                case(Rig::<Chip, Resident>::new($config));
            }
        }
    )*};
}

#[test]
fn an_interrupt_s_delay_is_on_time_while_the_core_worker_blocks() {
    let rig = Rig::<Chip, Resident>::new(Config::new().core_size(1).max_size(4));
    let item = rig.item(ZERO);
    rig.block_a_worker(secs(2));
    rig.interrupt(|isr| isr.post_after(item, millis(20))).unwrap();
    assert_eq!(rig.starts_within(secs(3)), [20]);
}

#[test]
fn an_interrupt_s_period_and_bound_are_on_time_on_a_pool_with_no_worker() {
    let rig = Rig::<Chip, Resident>::new(Config::new().core_size(0).max_size(4));
    let (slow, periodic) = (rig.item(HOUR), rig.item(ZERO));
    rig.interrupt(|isr| isr.post_within(slow, millis(5))).unwrap();
    rig.interrupt(|isr| isr.post_every(periodic, millis(20))).unwrap();
    assert_eq!(rig.starts_within(millis(60)), [5, 20, 40, 60]);
}

in_both_storages! {
    fn a_delay_is_on_time_though_an_interrupt_takes_its_watcher(rig: workers(4).core_size(1)) {
        let (delayed, slow) = (rig.item(ZERO), rig.item(secs(2)));
        rig.post_after(delayed, millis(20)).unwrap();
        rig.advance(millis(5));
        rig.interrupt(|isr| isr.post(slow)).unwrap();
        assert_eq!(rig.starts_within(secs(3)), [5, 20]);
    }

    fn an_interrupt_s_earlier_delay_wakes_the_watcher(rig: workers(1)) {
        let (late, soon) = (rig.item(ZERO), rig.item(ZERO));
        rig.post_after(late, SECOND).unwrap();
        rig.advance(millis(5));
        rig.interrupt(|isr| isr.post_after(soon, millis(20))).unwrap();
        assert_eq!(rig.starts_within(secs(2)), [25, 1000]);
    }

    fn an_item_s_own_time_out_does_not_erase_a_post_made_during_its_run(rig: workers(2)) {
        let item = rig.state_machine();
        rig.post(item).unwrap();
        rig.advance(millis(5));
        rig.interrupt(|isr| isr.post(item)).unwrap();
        assert_eq!(rig.starts_within(millis(1500)), [0, 10, 1020]);
    }

    fn a_delay_that_came_due_during_a_run_is_still_owed(rig: workers(1)) {
        let item = rig.state_machine();
        rig.post(item).unwrap();
        rig.advance(millis(1));
        rig.interrupt(|isr| isr.post_after(item, millis(2))).unwrap();
        assert_eq!(rig.starts_within(millis(1500)), [0, 10, 1020]);
    }

    fn a_new_delay_does_not_take_back_a_queued_run(rig: workers(1)) {
        let item = rig.item(ZERO);
        rig.block_a_worker(millis(10));
        rig.post(item).unwrap();
        rig.post_after(item, millis(50)).unwrap();
        assert_eq!(rig.starts_within(SECOND), [10, 50]);
    }

    fn a_new_delay_does_not_take_back_a_run_that_came_due_unwatched(rig: workers(1)) {
        let item = rig.item(ZERO);
        rig.block_a_worker(millis(10));
        rig.post_after(item, millis(2)).unwrap();
        rig.advance(millis(5));
        rig.interrupt(|isr| isr.post_after(item, millis(50))).unwrap();
        assert_eq!(rig.starts_within(SECOND), [10, 55]);
    }

    fn a_new_period_does_not_take_back_a_queued_run(rig: workers(1)) {
        let item = rig.item(ZERO);
        rig.block_a_worker(millis(10));
        rig.post(item).unwrap();
        rig.post_every(item, millis(50)).unwrap();
        assert_eq!(rig.starts_within(millis(100)), [10, 50, 100]);
    }

    fn a_post_leaves_a_pending_delay_alone(rig: workers(1)) {
        let item = rig.item(millis(1));
        rig.post_after(item, millis(50)).unwrap();
        rig.advance(millis(10));
        rig.interrupt(|isr| isr.post(item)).unwrap();
        assert_eq!(rig.starts_within(SECOND), [10, 50]);
    }

    fn a_new_delay_replaces_one_that_is_not_yet_due(rig: workers(1)) {
        let item = rig.item(ZERO);
        rig.post_after(item, millis(20)).unwrap();
        rig.advance(millis(19));
        rig.interrupt(|isr| isr.post_after(item, millis(20))).unwrap();
        assert_eq!(rig.starts_within(SECOND), [39]);
    }

    fn withdraw_takes_back_both_an_owed_run_and_a_delay(rig: workers(1)) {
        let item = rig.item(ZERO);
        rig.block_a_worker(millis(10));
        rig.post(item).unwrap();
        rig.post_after(item, millis(50)).unwrap();
        assert!(rig.interrupt(|isr| isr.withdraw(item)));
        assert!(!rig.withdraw(item));
        assert_eq!(rig.starts_within(SECOND), []);
        let stats = rig.stats();
        assert_eq!(stats.accepted, stats.completed + stats.cancelled);
    }

    fn withdraw_during_a_run_stops_an_item_that_arms_itself_in_any_way(rig: workers(2)) {
        for way in 0..4 {
            let item = rig.item_with(move |pool, itself| {
                spend(pool, millis(10));
                _ = match way {
                    0 => pool.post(itself),
                    1 => pool.post_after(itself, millis(5)),
                    2 => pool.post_within(itself, millis(5)),
                    _ => pool.post_every(itself, millis(5)),
                };
            });
            rig.post(item).unwrap();
            rig.advance(millis(5));
            rig.interrupt(|isr| isr.withdraw(item));
            assert!(rig.wait_for(item, millis(5)), "way {way}");
            assert_eq!(rig.starts_within(SECOND).len(), 1, "way {way}");
        }
    }

    fn others_may_post_an_item_again_during_the_run_that_was_withdrawn(rig: workers(2)) {
        let item = rig.state_machine();
        rig.post(item).unwrap();
        rig.advance(millis(5));
        rig.withdraw(item);
        rig.interrupt(|isr| isr.post_after(item, millis(20))).unwrap();
        assert_eq!(rig.starts_within(millis(1500)), [0, 25, 1035]);
    }

    fn a_run_that_was_withdrawn_may_still_post_another_item(rig: workers(2)) {
        let other = rig.item(ZERO);
        let item = rig.item_with(move |pool, _| {
            spend(pool, millis(10));
            pool.post(other).unwrap();
        });
        rig.post(item).unwrap();
        rig.advance(millis(5));
        rig.withdraw(item);
        assert_eq!(rig.starts_within(SECOND), [0, 10]);
    }

    fn post_within_flushes_though_records_keep_coming(rig: workers(1)) {
        let flush = rig.item(ZERO);
        rig.prestart();
        for _ in 0..8 {
            rig.interrupt(|isr| isr.post_within(flush, millis(100))).unwrap();
            rig.advance(millis(40));
        }
        assert_eq!(rig.starts_within(SECOND), [100, 220, 340]);
    }

    fn post_within_brings_a_later_delay_forward(rig: workers(1)) {
        let item = rig.item(ZERO);
        rig.post_after(item, millis(500)).unwrap();
        rig.advance(millis(10));
        rig.post_within(item, millis(20)).unwrap();
        assert_eq!(rig.starts_within(SECOND), [30]);
    }

    fn post_within_counts_a_delay_that_was_set_during_the_run(rig: workers(1)) {
        let item = rig.item(millis(10));
        rig.post(item).unwrap();
        rig.advance(millis(5));
        rig.post_within(item, millis(20)).unwrap();
        rig.post_within(item, millis(90)).unwrap();
        assert_eq!(rig.starts_within(SECOND), [0, 25]);
    }
}

#[test]
fn a_delay_that_is_set_between_ticks_ends_within_a_tick_of_its_time() {
    for offset in [0, 1, 5, 9] {
        let pool = TestPool::<Chip, Resident>::builder().tick(millis(10)).build(workers(1));
        let rig = Rig { pool: pool.unwrap(), starts: Log::new() };
        let item = rig.item(ZERO);
        rig.advance(millis(offset));
        rig.interrupt(|isr| isr.post_within(item, millis(30))).unwrap();
        assert_eq!(rig.starts_within(millis(30) - NANO), [], "early from {offset} ms");
        assert_eq!(rig.starts_within(millis(10) + NANO).len(), 1, "late from {offset} ms");
    }
}

#[test]
fn no_worker_of_a_chip_wakes_for_a_delay_that_was_withdrawn() {
    let rig = Rig::<Chip, Resident>::new(workers(1));
    let item = rig.item(ZERO);
    for is_interrupt in [false, true] {
        rig.post_after(item, secs(10)).unwrap();
        rig.advance(SECOND);
        assert!(if is_interrupt {
            rig.interrupt(|isr| isr.withdraw(item))
        } else {
            rig.withdraw(item)
        });
        rig.settle();
        let parks = rig.parks();
        rig.advance(HOUR);
        assert_eq!(rig.parks(), parks, "from an interrupt: {is_interrupt}");
    }
}
