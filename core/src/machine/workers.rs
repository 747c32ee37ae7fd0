//! The worker slots, and the stack of idle workers.

use core::ops::{Index, IndexMut};

use crate::{
    port::{Platform, WorkerId},
    raw::{job::Job, lock::Guard, memory::Slots},
    sync::set_if_changed,
    time::Instant,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Phase {
    /// No worker. A resident thread lies dormant here.
    Vacant,
    /// Counted, but its thread may still fail to start, so no job rests on it.
    Starting,
    /// On the idle stack.
    Idle,
    /// Has a job, in its mailbox or in hand.
    Busy,
    /// No longer counted, and running its stop hook.
    Leaving,
    /// Has left the pool, but its thread is not yet gone.
    Exiting,
}

/// One worker's slot.
#[repr(C)]
#[cfg_attr(any(target_arch = "x86_64", target_arch = "aarch64"), repr(align(64)))]
pub struct Worker<T> {
    /// A job that was handed to this worker, until it collects it.
    pub(super) mailbox: Option<Job>,
    pub(super) phase: Phase,
    /// The next one down the idle stack.
    below: Option<WorkerId>,
    /// The next one up. Stale in the newest idle worker.
    above: Option<WorkerId>,
    /// Unset until the thread arrives. It then looks for work, so it needs no wake-up.
    pub(super) thread: Option<T>,
    /// The name of the job that it runs.
    pub(super) name: Option<&'static str>,
    /// When its keep-alive began, or with timing on its job. `NEVER` if the clock was not read.
    pub(super) since: Instant,
}

impl<T> Worker<T> {
    pub(super) fn vacant() -> Self {
        Self {
            mailbox: None,
            phase: Phase::Vacant,
            below: None,
            above: None,
            thread: None,
            name: None,
            since: Instant::NEVER,
        }
    }

    /// Leaves a job in its mailbox, and wakes it.
    #[inline(always)]
    pub(super) fn hand<K: Platform<Thread = T>>(&mut self, job: Job, guard: &mut Guard<'_, K>) {
        self.mailbox = Some(job);
        if let Some(thread) = &self.thread {
            guard.wake(thread);
        }
    }

    pub(super) fn is_running(&self) -> bool {
        self.phase == Phase::Busy && self.mailbox.is_none()
    }
}

#[repr(C)]
pub(super) struct Workers<T: 'static> {
    top: Option<WorkerId>,
    bottom: Option<WorkerId>,
    pub(super) slots: Slots<Worker<T>>,
    /// How many are in each of four phases.
    pub(super) busy: usize,
    pub(super) starting: usize,
    pub(super) leaving: usize,
    exiting: usize,
    pub(super) largest: usize,
}

impl<T> Workers<T> {
    pub(super) const NEW: Self = Self {
        top: None,
        bottom: None,
        slots: Slots::NONE,
        busy: 0,
        starting: 0,
        leaving: 0,
        exiting: 0,
        largest: 0,
    };

    /// The worker that became idle last. It gets the next job, so that the others can time out.
    #[inline]
    pub(super) fn newest_idle(&self) -> Option<WorkerId> {
        self.top
    }

    /// The worker that would be the last to get a job.
    #[inline]
    pub(super) fn oldest_idle(&self) -> Option<WorkerId> {
        self.bottom
    }

    /// A slot for one more than `counted` workers. A worker holds its place until its thread is gone,
    /// so at the `max` size this is the slot of one that is on its way out.
    pub(super) fn slot_for_new_worker(&mut self, counted: usize, max: usize) -> WorkerId {
        let in_use = counted + self.leaving + self.exiting;
        let phase = match () {
            () if in_use < max => Phase::Vacant,
            () if self.exiting > 0 => Phase::Exiting,
            () => Phase::Leaving,
        };
        #[cfg(feature = "alloc")]
        if phase == Phase::Vacant && self.slots.extend_to(in_use, Worker::vacant) {
            return WorkerId::new(in_use);
        }
        WorkerId::new(self.slots.iter().take_while(|worker| worker.phase != phase).count())
    }

    /// Makes the newest idle worker busy.
    #[inline]
    pub(super) fn pop_idle(&mut self) -> Option<WorkerId> {
        self.top.inspect(|id| _ = self.take_newest_idle(*id))
    }

    /// The same, for a caller that knows which it is.
    #[inline(always)]
    pub(super) fn take_newest_idle(&mut self, id: WorkerId) -> &mut Worker<T> {
        let worker = self.slots.at_mut(id.index());
        worker.phase = Phase::Busy;
        self.top = worker.below;
        if self.top.is_none() {
            self.bottom = None;
        }
        self.busy += 1;
        worker
    }

    /// Makes a busy worker the newest idle one.
    #[inline]
    pub(super) fn push_idle(&mut self, id: WorkerId) {
        self.busy -= 1;
        self.stack(id);
    }

    /// Moves a slot to any phase, keeping the stack and the counts in step.
    #[inline(never)]
    pub(super) fn set_phase(&mut self, id: WorkerId, phase: Phase) {
        let is_newest = self.top == Some(id);
        let worker = &mut self[id];
        let (above, below) = (worker.above.filter(|_| !is_newest), worker.below);
        let before = core::mem::replace(&mut worker.phase, phase);
        if before == Phase::Idle {
            self.connect(below, above);
        }
        if phase == Phase::Idle {
            self.stack(id);
        }
        self.recount(before, -1);
        self.recount(phase, 1);
    }

    fn recount(&mut self, phase: Phase, change: isize) {
        let count = match phase {
            Phase::Starting => &mut self.starting,
            Phase::Busy => &mut self.busy,
            Phase::Leaving => &mut self.leaving,
            Phase::Exiting => &mut self.exiting,
            Phase::Vacant | Phase::Idle => return,
        };
        *count = count.wrapping_add_signed(change);
    }

    #[inline]
    fn stack(&mut self, id: WorkerId) {
        let below = self.top.replace(id);
        let worker = &mut self[id];
        (worker.phase, worker.below, worker.since) = (Phase::Idle, below, Instant::NEVER);
        match below {
            Some(below) => set_if_changed(&mut self[below].above, Some(id)),
            None => self.bottom = Some(id),
        }
    }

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

impl<T> Index<WorkerId> for Workers<T> {
    type Output = Worker<T>;

    #[inline]
    fn index(&self, id: WorkerId) -> &Worker<T> {
        self.slots.at(id.index())
    }
}

impl<T> IndexMut<WorkerId> for Workers<T> {
    #[inline]
    fn index_mut(&mut self, id: WorkerId) -> &mut Worker<T> {
        self.slots.at_mut(id.index())
    }
}
