//! The queue, in whichever order the pool keeps it.

use crate::{
    lock::Key,
    parcel::Parcel,
    queue::{Heap, Line, Ranked},
    storage::{Empty, Storage},
    task::{Place, TaskRef, TimerSlot},
    time::{Instant, Tally},
};

#[repr(C)]
pub(super) struct Backlog<S: Storage> {
    line: S::Line<Parcel<S>>,
    /// Timers that have come due. They wait here like any task, but take none of the capacity.
    due_timers: usize,
    has_priorities: bool,
    ranks: S::IfRanks<Ranks<S>>,
}

/// The priority queue.
struct Ranks<S: Storage> {
    tasks: Ranked<Parcel<S>, S::Ranks>,
    /// Those that may be displaced, least urgent first.
    expendable: Heap<S::Ranks>,
}

impl<S: Storage> Empty for Ranks<S> {
    const EMPTY: Self = Self { tasks: Ranked::EMPTY, expendable: Heap::EMPTY };
}

impl<S: Storage> Ranks<S> {
    #[inline(never)]
    fn push(&mut self, parcel: Parcel<S>, rank: u64, key: Key<'_>) {
        let (ticket, parcel) = self.tasks.insert(rank, parcel);
        record(parcel, ticket, key);
        if is_expendable(parcel, key) {
            self.expendable.insert(ticket, !rank);
        }
    }

    #[inline(never)]
    fn take(&mut self, ticket: usize) -> Parcel<S> {
        self.expendable.remove(ticket);
        if self.tasks.len() == 1 {
            self.expendable.reset();
        }
        self.tasks.remove(ticket)
    }
}

fn holds_timer<S: Storage>(parcel: &Parcel<S>, key: Key<'_>) -> bool {
    parcel.task().is_some_and(|task| task.timer_slot.get(key) != TimerSlot::None)
}

fn is_expendable<S: Storage>(parcel: &Parcel<S>, key: Key<'_>) -> bool {
    !holds_timer(parcel, key) && parcel.task().is_none_or(|task| task.group().is_none())
}

#[inline]
fn record<S: Storage>(parcel: &Parcel<S>, ticket: usize, key: Key<'_>) {
    if let Some(task) = parcel.task() {
        task.place.set(Place::Queue(ticket), key);
    }
}

impl<S: Storage> Backlog<S> {
    pub(super) const EMPTY: Self =
        Self { line: Line::EMPTY, due_timers: 0, has_priorities: false, ranks: Empty::EMPTY };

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
        if self.is_ranked() { self.ranks.tasks.len() } else { self.line.len() }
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
            let rank = self.rank(priority);
            self.ranks.push(parcel, rank, key);
        } else {
            record(&parcel, self.line.next_ticket(), key);
            self.line.push(parcel);
        }
    }

    pub(super) fn push_timer(&mut self, parcel: Parcel<S>, priority: i32, key: Key<'_>) {
        self.due_timers += 1;
        self.push(parcel, priority, key);
    }

    /// Moves the next task into the empty `hand`, if there is one.
    #[inline(always)]
    pub(super) fn pop(&mut self, hand: &mut Parcel<S>, key: Key<'_>) -> bool {
        let is_found = if self.is_ranked() {
            self.ranks.tasks.first().map(|(ticket, _)| *hand = self.ranks.take(ticket)).is_some()
        } else {
            self.line.pop(hand)
        };
        self.count_out(hand, key);
        is_found
    }

    #[inline(always)]
    fn count_out(&mut self, parcel: &Parcel<S>, key: Key<'_>) {
        if self.due_timers() > 0 && holds_timer(parcel, key) {
            self.due_timers -= 1;
        }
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
            self.ranks.tasks.get(ticket).filter(|parcel| is_it(parcel))?;
            self.ranks.take(ticket)
        } else {
            let renumbered = |parcel: &Parcel<S>, ticket| record(parcel, ticket, key);
            self.line.remove(Some(ticket), is_it, renumbered)?
        };
        self.count_out(&parcel, key);
        Some(parcel)
    }

    /// Takes out the oldest of the least urgent tasks that may be dropped, unless a task of
    /// `priority` would be less urgent still.
    pub(super) fn displace(&mut self, priority: i32, key: Key<'_>) -> Option<Parcel<S>> {
        if self.is_ranked() {
            let (ticket, inverted_rank) = self.ranks.expendable.first()?;
            (!inverted_rank >= self.rank(priority)).then(|| self.ranks.take(ticket))
        } else {
            let renumbered = |parcel: &Parcel<S>, ticket| record(parcel, ticket, key);
            self.line.remove(None, |parcel| is_expendable(parcel, key), renumbered)
        }
    }

    /// When the longest-waiting task was accepted. A priority queue has to look at every task.
    pub(super) fn oldest(&self) -> Option<Instant> {
        let stamp = |parcel: &Parcel<S>| Instant::from_nanos(parcel.stamp.get());
        if self.is_ranked() {
            self.ranks.tasks.items().map(stamp).min()
        } else {
            self.line.front().map(stamp)
        }
    }
}
