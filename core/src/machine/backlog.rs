//! The queue, in whichever order the pool keeps it.

use core::num::NonZeroUsize;

use crate::{
    lock::Key,
    parcel::Parcel,
    queue::{Line, Node, Ranked, Side},
    storage::Storage,
    task::{Place, TaskRef, TimerSlot},
    time::{Instant, Tally},
};

#[repr(C)]
pub(super) struct Backlog<S: Storage> {
    line: S::Line<Parcel<S>>,
    /// Timers that have come due. They wait here like any task, but take none of the capacity.
    due_timers: usize,
    has_priorities: bool,
    ranked: Ranked<Parcel<S>, S::Ranks<Node<Parcel<S>>>>,
}

fn holds_timer<S: Storage>(parcel: &Parcel<S>, key: Key<'_>) -> bool {
    parcel.task().is_some_and(|task| task.timer_slot.get(key) != TimerSlot::None)
}

#[inline]
fn record<S: Storage>(parcel: &Parcel<S>, ticket: usize, key: Key<'_>) {
    if let Some(task) = parcel.task() {
        task.place.set(Place::Queue(ticket), key);
    }
}

impl<S: Storage> Backlog<S> {
    pub(super) const EMPTY: Self =
        Self { line: Line::EMPTY, due_timers: 0, has_priorities: false, ranked: Ranked::EMPTY };

    pub(super) fn order_by_priority(&mut self, has_priorities: bool) {
        self.has_priorities = has_priorities;
    }

    #[inline]
    fn is_ranked(&self) -> bool {
        S::LIMITS.only_ranked || (S::LIMITS.priorities && self.has_priorities)
    }

    /// The most urgent has the lowest key.
    fn rank(&self, priority: i32) -> u64 {
        u64::from(i32::MAX.abs_diff(if self.has_priorities { priority } else { 0 }))
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        if self.is_ranked() { self.ranked.len() } else { self.line.len() }
    }

    #[inline]
    pub(super) fn due_timers(&self) -> usize {
        if S::LIMITS.timers > 0 { self.due_timers } else { 0 }
    }

    /// The tasks that count against the capacity.
    #[inline]
    pub(super) fn load(&self) -> usize {
        self.len() - self.due_timers()
    }

    #[inline]
    pub(super) fn has_room(&self, capacity: usize) -> bool {
        if self.is_ranked() || self.due_timers() > 0 {
            self.load() < capacity
        } else {
            self.line.is_shorter_than(capacity)
        }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, parcel: Parcel<S>, priority: i32, key: Key<'_>) {
        if self.is_ranked() {
            self.push_ranked(parcel, priority, key);
        } else {
            record(&parcel, self.line.next_ticket(), key);
            self.line.push(parcel);
        }
    }

    #[inline(never)]
    fn push_ranked(&mut self, parcel: Parcel<S>, priority: i32, key: Key<'_>) {
        let ticket = self.ranked.insert(self.rank(priority), parcel);
        record(&self.ranked.node(ticket).item, ticket.get(), key);
    }

    pub(super) fn push_timer(&mut self, parcel: Parcel<S>, priority: i32, key: Key<'_>) {
        self.due_timers += 1;
        self.push(parcel, priority, key);
    }

    #[inline(always)]
    pub(super) fn pop(&mut self, key: Key<'_>) -> Option<Parcel<S>> {
        let parcel = if self.is_ranked() {
            self.ranked.remove(self.ranked.first()?)
        } else {
            self.line.pop()?
        };
        Some(self.count_out(parcel, key))
    }

    #[inline(always)]
    fn count_out(&mut self, parcel: Parcel<S>, key: Key<'_>) -> Parcel<S> {
        if self.due_timers() > 0 && holds_timer(&parcel, key) {
            self.due_timers -= 1;
        }
        parcel
    }

    /// Takes out `task`, if it still has `ticket`.
    pub(super) fn withdraw(
        &mut self,
        task: TaskRef<'_>,
        ticket: usize,
        key: Key<'_>,
    ) -> Option<Parcel<S>> {
        let is_it = |parcel: &Parcel<S>| parcel.task() == Some(task);
        let parcel = if self.is_ranked() {
            let ticket = NonZeroUsize::new(ticket)?;
            self.ranked.get(ticket).filter(|node| is_it(&node.item))?;
            self.ranked.remove(ticket)
        } else {
            let renumbered = |parcel: &Parcel<S>, ticket| record(parcel, ticket, key);
            self.line.remove(Some(ticket), is_it, renumbered)?
        };
        Some(self.count_out(parcel, key))
    }

    /// Takes out the oldest of the least urgent tasks that may be dropped, unless a task of
    /// `priority` would be less urgent still.
    pub(super) fn displace(&mut self, priority: i32, key: Key<'_>) -> Option<Parcel<S>> {
        let may_go = |parcel: &Parcel<S>| {
            !holds_timer(parcel, key) && parcel.task().is_none_or(|task| task.group().is_none())
        };
        if !self.is_ranked() {
            return self.line.remove(None, may_go, |parcel, ticket| record(parcel, ticket, key));
        }
        let ranked = &self.ranked;
        let find = |start, side| ranked.walk(start, side).find(|&at| may_go(&ranked.node(at).item));
        let least_urgent = ranked.node(find(ranked.last(), Side::Before)?).key;
        if least_urgent < self.rank(priority) {
            return None;
        }
        let oldest = find(ranked.first_from(least_urgent), Side::After)?;
        Some(self.ranked.remove(oldest))
    }

    /// When the longest-waiting task was accepted. A priority queue has to look at every task.
    pub(super) fn oldest(&self) -> Option<Instant> {
        let stamp = |parcel: &Parcel<S>| Instant::from_nanos(parcel.stamp.get());
        if self.is_ranked() {
            let tickets = self.ranked.walk(self.ranked.first(), Side::After);
            tickets.map(|ticket| stamp(&self.ranked.node(ticket).item)).min()
        } else {
            self.line.front().map(stamp)
        }
    }
}
