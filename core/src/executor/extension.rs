//! The part of a store's work that has to wait, wake or free the lock. The fixed store's is here too.

use core::{alloc::Layout, cmp::Reverse};

use super::{Executor, Guard, Help, Request, Wait, Want, topics};
use crate::{
    port::Platform,
    queue::{Options, Store, fixed::Fixed},
    raw::{
        closure::Submission,
        job::Job,
        task::Cell,
        waiters::{Interest, List},
    },
    shim::lineage,
    types::{config::Queue, outcomes::Admission, stats::Stats, time::Instant},
};

pub trait Extension: Store {
    /// Memory for a task with a handle. The caller must not hold the lock.
    fn allocate(pool: &Executor<Self>, layout: Layout) -> Option<Cell>;

    /// When a job with these options will be of no more use.
    fn expiry(_options: &Options<'_, Self>) -> Instant {
        Instant::NEVER
    }

    /// Whether such a job may run outside the queue's order.
    fn may_run_on_caller(_options: &Options<'_, Self>) -> bool {
        true
    }

    /// Queues a task over the bound, and says whether it could.
    fn exceed(
        _pool: &mut Guard<'_, Self>,
        _task: &mut Submission<'_, Self>,
        _request: &Request<'_, Self>,
    ) -> bool {
        false
    }

    /// Waits for room. With `None` the submitter still has its task, and tries again.
    fn wait_for_room(
        pool: &mut Guard<'_, Self>,
        task: &mut Submission<'_, Self>,
        request: &Request<'_, Self>,
        wait: Wait,
    ) -> Option<Admission>;

    /// Whether [`announce`](Self::announce) may have anyone to tell.
    fn has_news(pool: &Guard<'_, Self>) -> bool;

    /// Tells those who wait for room, or for the store itself. Says whether it has freed the lock.
    fn announce(pool: &mut Guard<'_, Self>) -> bool;

    /// As `announce`, after a change that has made no room.
    fn after_change(_pool: &mut Guard<'_, Self>) {}

    /// Runs in place a queued job that `want` is waiting for.
    fn help(pool: &mut Guard<'_, Self>, want: Want<'_>) -> Help;

    /// Whether the pool has to be able to find this job while it runs.
    fn must_list(pool: &Guard<'_, Self>, job: &Job<Self>) -> bool;

    fn before_helper_sleeps(_pool: &mut Guard<'_, Self>, _helper: Interest) {}

    /// Adds the tasks that the executor's own counts do not show as they are.
    fn adjust_stats(_pool: &Guard<'_, Self>, _stats: &mut Stats) {}
}

impl<K: Platform> Extension for Fixed<K> {
    fn allocate(pool: &Executor<Self>, _: Layout) -> Option<Cell> {
        pool.lock().store.slots.take_cell()
    }

    fn wait_for_room(
        pool: &mut Guard<'_, Self>,
        _: &mut Submission<'_, Self>,
        request: &Request<'_, Self>,
        wait: Wait,
    ) -> Option<Admission> {
        let interest =
            Interest { also: request.options.priority as usize, ..Interest::about(wait.turn) };
        pool.wait(List::Room, interest, wait.until);
        None
    }

    #[inline]
    fn has_news(pool: &Guard<'_, Self>) -> bool {
        pool.has_waiters(List::Room) || pool.has_waiters(List::Futures)
    }

    /// Room wakes the most urgent thread, or the one that has waited longest. It wakes every future, since
    /// one that is woken may never be polled.
    fn announce(pool: &mut Guard<'_, Self>) -> bool {
        if !pool.has_slot_or_worker() && !pool.wants_worker(false) && pool.why_closed().is_none() {
            return false;
        }
        let (is_by_priority, newest) =
            (matches!(pool.settings.queue, Queue::Priority(_)), pool.blocked);
        let urgency = |waiter: &Interest| if is_by_priority { waiter.also as i32 } else { 0 };
        let first = pool
            .waiters(List::Room)
            .min_by_key(|waiter| Reverse((urgency(waiter), newest.wrapping_sub(waiter.topic))));
        if let Some(first) = first {
            pool.notify(List::Room, 1, &|waiter| waiter.topic == first.topic);
        }
        !pool.is_interrupt() && pool.wake_futures(topics::ROOM)
    }

    /// Where threads do not know their running task, this is how a scope finds the task that opens it.
    #[inline]
    fn must_list(_: &Guard<'_, Self>, job: &Job<Self>) -> bool {
        !lineage::IS_KEPT && job.task().is_some()
    }

    fn help(pool: &mut Guard<'_, Self>, want: Want<'_>) -> Help {
        let topic = want.topic();
        let is_wanted = |job: &Job<Self>| {
            job.topic() == topic || job.group().is_some_and(|group| group.signal.is_inside(topic))
        };
        let Some(job) = pool.store.remove_first(&is_wanted) else { return Help::SLEEP };
        let terms = pool.store.terms(&job);
        pool.run_in_place(job, terms);
        Help::LookAgain
    }
}
