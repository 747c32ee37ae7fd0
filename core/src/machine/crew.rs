//! The worker slots, and the stack of idle workers.

use core::ops::{Index, IndexMut};

use crate::{
    hold::Hold,
    parcel::Parcel,
    port::{Parker, WorkerId},
    queue::{Room, Slots},
    storage::Storage,
    sync::{broken, set_if_changed},
    task::Place,
    time::{Instant, Tally},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Phase {
    /// No worker. A resident thread lies dormant here.
    Vacant,
    /// Counted, but its thread may still fail to start, so no task rests on it.
    Starting,
    /// On the idle stack.
    Idle,
    /// Has a task, in its mailbox or in hand.
    Busy,
    /// No longer counted, and running its stop hook.
    Leaving,
}

/// A task's round trip through a core worker usually writes only `mailbox` and `phase`, which share a
/// cache line. So a submitter reads `below` and `thread` without waiting for another core.
#[repr(C)]
#[cfg_attr(any(target_arch = "x86_64", target_arch = "aarch64"), repr(align(64)))]
pub(super) struct Worker<S: Storage, T> {
    /// A task that was handed to this worker, until it collects it.
    pub(super) mailbox: Parcel<S>,
    pub(super) phase: Phase,
    /// Blocked submissions that it is running inside each other.
    pub(super) nesting: u8,
    /// When its task began, if the pool has timing on.
    pub(super) busy_since: S::Tally,
    /// The next one down the idle stack, or the next vacant slot.
    below: Option<WorkerId>,
    /// Stale in the newest idle worker.
    above: Option<WorkerId>,
    /// When its keep-alive began, or `NEVER`: the clock is read only for a worker that can time out.
    pub(super) idle_since: Instant,
    /// Unset until the thread arrives. It then looks for work, so it needs no wake-up.
    pub(super) thread: Option<T>,
}

impl<S: Storage, T> Worker<S, T> {
    /// Leaves a task for this worker, which is busy from now on, and wakes it.
    #[inline(always)]
    pub(super) fn deliver<K: Parker<Thread = T>>(
        &mut self,
        id: WorkerId,
        parcel: Parcel<S>,
        hold: &mut Hold<'_, K>,
    ) {
        if let Some(task) = parcel.task() {
            task.place.set(Place::Mailbox(id), hold.key);
        }
        self.mailbox = parcel;
        self.wake(hold);
    }

    #[inline(always)]
    pub(super) fn wake<K: Parker<Thread = T>>(&self, hold: &mut Hold<'_, K>) {
        if let Some(thread) = &self.thread {
            hold.wake(thread);
        }
    }
}

#[repr(C)]
pub(super) struct Crew<S: Storage, T: Send> {
    top: Option<WorkerId>,
    bottom: Option<WorkerId>,
    busy: u32,
    vacant: Option<WorkerId>,
    workers: <S::Workers as Room>::Slots<Worker<S, T>>,
}

impl<S: Storage, T: Send> Crew<S, T> {
    pub(super) const EMPTY: Self =
        Self { top: None, bottom: None, busy: 0, vacant: None, workers: Slots::EMPTY };

    #[inline]
    pub(super) fn busy(&self) -> usize {
        self.busy as usize
    }

    /// The worker that became idle last. It gets the next task, so that the others can time out.
    #[inline]
    pub(super) fn newest_idle(&self) -> Option<WorkerId> {
        self.top
    }

    /// The worker that would be the last to get a task.
    #[inline]
    pub(super) fn oldest_idle(&self) -> Option<WorkerId> {
        self.bottom
    }

    pub(super) fn all(&mut self) -> &mut [Worker<S, T>] {
        &mut self.workers
    }

    /// Adds a vacant slot, if the storage has room.
    pub(super) fn add_slot(&mut self) -> Option<WorkerId> {
        let id = WorkerId::new(self.workers.len());
        let worker = Worker {
            mailbox: Parcel::hole(),
            phase: Phase::Vacant,
            nesting: 0,
            below: self.vacant,
            above: None,
            busy_since: S::Tally::ZERO,
            idle_since: Instant::NEVER,
            thread: None,
        };
        self.workers.try_push(worker).ok()?;
        self.vacant = Some(id);
        Some(id)
    }

    /// A slot for a new worker: a vacant one, or in full storage one whose worker is leaving. Below
    /// the max size there is always one or the other.
    pub(super) fn free_slot(&mut self) -> WorkerId {
        if let Some(id) = self.vacant.or_else(|| self.add_slot()) {
            self.vacant = self[id].below;
            return id;
        }
        WorkerId::new(
            self.workers.iter().take_while(|worker| worker.phase != Phase::Leaving).count(),
        )
    }

    pub(super) fn vacate(&mut self, id: WorkerId) {
        let below = self.vacant.replace(id);
        let worker = &mut self[id];
        worker.phase = Phase::Vacant;
        worker.below = below;
    }

    /// Makes the newest idle worker busy.
    #[inline(always)]
    pub(super) fn pop_idle(&mut self) -> Option<(WorkerId, &mut Worker<S, T>)> {
        let id = self.top?;
        self.top = self[id].below;
        if self.top.is_none() {
            self.bottom = None;
        }
        self.busy += 1;
        let worker = &mut self[id];
        worker.phase = Phase::Busy;
        Some((id, worker))
    }

    /// Makes a busy worker the newest idle one.
    #[inline(always)]
    pub(super) fn push_idle(&mut self, id: WorkerId) {
        self.busy -= 1;
        self.stack(id);
    }

    /// Moves a counted worker to another phase, keeping the stack and the busy count in step.
    #[inline(never)]
    pub(super) fn set_phase(&mut self, id: WorkerId, phase: Phase) {
        let is_newest = self.top == Some(id);
        let worker = &mut self[id];
        let (above, below) = (worker.above.filter(|_| !is_newest), worker.below);
        match core::mem::replace(&mut worker.phase, phase) {
            Phase::Busy => self.busy -= 1,
            Phase::Idle => self.connect(below, above),
            _ => {}
        }
        match phase {
            Phase::Busy => self.busy += 1,
            Phase::Idle => self.stack(id),
            _ => {}
        }
    }

    #[inline(always)]
    fn stack(&mut self, id: WorkerId) {
        let below = self.top;
        let worker = &mut self[id];
        worker.phase = Phase::Idle;
        set_if_changed(&mut worker.below, below);
        set_if_changed(&mut worker.idle_since, Instant::NEVER);
        match below {
            Some(below) => set_if_changed(&mut self[below].above, Some(id)),
            None => self.bottom = Some(id),
        }
        self.top = Some(id);
    }

    #[inline(always)]
    fn connect(&mut self, below: Option<WorkerId>, above: Option<WorkerId>) {
        match below {
            Some(below) => self[below].above = above,
            None => self.bottom = above,
        }
        match above {
            Some(above) => self[above].below = below,
            None => self.top = below,
        }
    }
}

impl<S: Storage, T: Send> Index<WorkerId> for Crew<S, T> {
    type Output = Worker<S, T>;

    #[inline]
    fn index(&self, id: WorkerId) -> &Worker<S, T> {
        self.workers.get(id.index()).unwrap_or_else(|| broken())
    }
}

impl<S: Storage, T: Send> IndexMut<WorkerId> for Crew<S, T> {
    #[inline]
    fn index_mut(&mut self, id: WorkerId) -> &mut Worker<S, T> {
        self.workers.get_mut(id.index()).unwrap_or_else(|| broken())
    }
}
