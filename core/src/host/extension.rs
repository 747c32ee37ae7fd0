//! How the growing store plugs into the executor and the API. Each method leads to the file that has the rule.

use alloc::sync::Arc;
use core::{alloc::Layout, task::Waker, time::Duration};

use super::{
    family::{self, Local},
    pacing::cushion,
    store::{
        Extra, Heap,
        entry::Entries,
        lanes::{LaneSpec, LaneTerms},
    },
};
use crate::{
    api::layer::Layer,
    executor::{Executor, Extension, Guard, Help, Request, Wait, Want, WhenFull},
    port::Platform,
    queue::{Options, Store},
    raw::{
        closure::Submission,
        group::Group,
        job::Job,
        task::Cell,
        waiters::{Interest, List},
    },
    types::{outcomes::Admission, stats::Stats, time::Instant},
};

#[derive(Clone, Default)]
pub struct Modifiers {
    pub(super) deadline: Option<Duration>,
    pub(super) lane: Option<Arc<LaneSpec>>,
    /// The limit of each key's lane, for a handle that has a key.
    pub(super) key_limit: usize,
}

impl<K: Platform> Extension for Heap<K> {
    #[inline]
    fn allocate(_: &Executor<Self>, layout: Layout) -> Option<Cell> {
        Some(Cell::on_heap(layout))
    }

    fn expiry(options: &Options<'_, Self>) -> Instant {
        options.extra.expiry
    }

    fn may_run_on_caller(options: &Options<'_, Self>) -> bool {
        !options.extra.has_lane()
    }

    fn exceed(
        pool: &mut Guard<'_, Self>,
        task: &mut Submission<'_, Self>,
        request: &Request<'_, Self>,
    ) -> bool {
        pool.go_over(task, request);
        // A future must not block, and a scope paces itself.
        if !matches!(request.when_full, WhenFull::Exceed) {
            pool.pace_queue(cushion(false));
        }
        true
    }

    fn wait_for_room(
        pool: &mut Guard<'_, Self>,
        task: &mut Submission<'_, Self>,
        request: &Request<'_, Self>,
        wait: Wait,
    ) -> Option<Admission> {
        pool.wait_in_line(task, request, wait)
    }

    #[inline]
    fn has_news(pool: &Guard<'_, Self>) -> bool {
        pool.store.has_news
            || pool.has_waiters(List::Room)
            || pool.store.waiters.in_line() > 0
            || pool.wants_sample()
    }

    #[inline(never)]
    fn announce(pool: &mut Guard<'_, Self>) -> bool {
        let mut has_unlocked = pool.announce_room();
        if !pool.is_interrupt() {
            pool.store.has_news = has_unlocked;
            has_unlocked |= pool.call_monitor();
        }
        has_unlocked
    }

    #[inline]
    fn after_change(pool: &mut Guard<'_, Self>) {
        if pool.store.has_news || pool.wants_sample() {
            Self::announce(pool);
        }
    }

    fn help(pool: &mut Guard<'_, Self>, want: Want<'_>) -> Help {
        pool.help_with(want)
    }

    /// A lane's running jobs are listed, for `cancel_all` and to tell a deadlock.
    #[inline]
    fn must_list(pool: &Guard<'_, Self>, job: &Job<Self>) -> bool {
        Entries::of(job).is_some_and(|entry| pool.store.entries[entry].lane.is_some())
    }

    fn before_helper_sleeps(pool: &mut Guard<'_, Self>, helper: Interest) {
        pool.wake_deadlocked(helper);
    }

    fn adjust_stats(pool: &Guard<'_, Self>, stats: &mut Stats) {
        stats.accepted += pool.store.waiters.accepted;
        let in_deques = pool.count_families(stats);
        stats.queued = stats
            .queued
            .saturating_add_signed(in_deques)
            .saturating_sub(pool.store.waiters.in_line());
    }
}

impl<K: Platform> Guard<'_, Heap<K>> {
    pub(super) fn pace_queue(&mut self, cushion: usize) {
        let excess = |pool: &Self| pool.store.queued().saturating_sub(pool.capacity);
        self.store.pacing.raised = self.pace(cushion, self.store.pacing.raised, &excess);
    }
}

impl<K: Platform> Layer for Heap<K> {
    type Modifiers = Modifiers;
    /// A key's hash, or zero.
    type Key = u64;
    type Local = Local<K>;

    #[inline]
    fn extra<'a>(pool: &Executor<Self>, modifiers: &'a Modifiers, key: u64) -> Extra<'a> {
        Extra {
            lane: modifiers.lane.as_deref(),
            inner: (key != 0).then(|| LaneTerms::key(key, modifiers.key_limit)),
            expiry: modifiers
                .deadline
                .map_or(Instant::NEVER, |span| pool.platform.now().plus(span)),
        }
    }

    #[inline]
    fn open_scope(pool: &Executor<Self>, options: &Options<'_, Self>, group: &Group) -> Local<K> {
        family::open(pool, options, group)
    }

    #[inline]
    fn spawn(
        pool: &Executor<Self>,
        local: &Local<K>,
        options: Options<'_, Self>,
        group: &Group,
        job: Job<Self>,
    ) -> Option<Job<Self>> {
        local.spawn(pool, options, group, job)
    }

    #[inline]
    fn run_own(pool: &Executor<Self>, local: &Local<K>, want: Want<'_>) -> bool {
        local.run_own(pool, want)
    }

    #[inline]
    fn close_scope(pool: &Executor<Self>, local: &Local<K>) {
        local.close(pool);
    }

    /// Behind a gate, an item's deadline would run out before its turn.
    fn new_gate(pool: &Executor<Self>, options: &Options<'_, Self>) -> Option<u64> {
        let has_room = options.extra.inner.is_none() && options.extra.expiry == Instant::NEVER;
        has_room.then(|| pool.lock().store.entries.next_serial())
    }

    #[inline]
    fn put_behind_gate(options: &mut Options<'_, Self>, gate: u64, width: usize) {
        options.extra.inner = Some(LaneTerms::gate(gate, width));
    }

    fn set_gate(pool: &mut Guard<'_, Self>, gate: u64, width: usize) {
        pool.store.set_limit(LaneTerms::gate(gate, width));
        pool.pass_on();
    }

    fn line_up(
        pool: &mut Guard<'_, Self>,
        task: &mut Submission<'_, Self>,
        request: &Request<'_, Self>,
    ) -> Option<usize> {
        Some(pool.line_up(task, request))
    }

    fn is_in_line(pool: &mut Guard<'_, Self>, ticket: usize, waker: &mut Option<Waker>) -> bool {
        pool.is_in_line(ticket, waker)
    }

    fn leave_line(pool: &mut Guard<'_, Self>, ticket: usize) -> Option<Job<Self>> {
        pool.leave_line(ticket).err()
    }
}
