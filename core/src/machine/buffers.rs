//! Buffers that take scoped tasks and the items of a `map` past the pool's lock.
//!
//! While the pool is at its max size, every worker is busy and nothing else is queued, admission has
//! nothing to decide. The machine then opens the buffers: one for each worker and one for all other
//! threads, each with a lock of its own. A worker adds to its own and takes from it, newest first.
//!
//! The machine does not see a buffered job. So before it lets a worker go idle, queues another kind
//! of job or looks for one, it [gathers](Machine::gather): it closes the buffers, and then moves their
//! jobs to the queue. A spawner reads the flag under its buffer's lock, so either it sees them closed
//! or the machine sees its job.

use alloc::{boxed::Box, collections::VecDeque, sync::Arc};

use super::Machine;
use crate::{
    meta::{Class, Place},
    port::{Platform, WorkerId},
    raw::{
        job::Job,
        lock::{Guard, Mutex, PoolId},
        scope::Group,
        submission::Submission,
        wait::WaitQueue,
    },
    sync::{AtomicBool, AtomicU32, CachePadded, Ordering},
};

/// Workers beyond this many share buffers.
const MOST_BUFFERS: usize = 64;

/// The most jobs in one buffer, which is the most that gathering it can cost.
const MOST_JOBS: usize = 4096;

/// The most jobs that a worker takes for its buffer in one hold.
const BATCH: usize = 64;

#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub(super) queued: usize,
    pub(super) accepted: u64,
    pub(super) completed: u64,
}

#[derive(Default)]
struct Buffer {
    /// The next to run is at the front.
    jobs: VecDeque<Job>,
    accepted: u64,
    completed: u64,
}

type Locked<K> = Mutex<<K as Platform>::Lock, Buffer>;

pub(crate) struct Buffers<K: Platform> {
    is_open: AtomicBool,
    /// How long a buffer may get: within the queue's capacity, and for those that go over the bound.
    room: [AtomicU32; 2],
    /// The first is for threads that are not workers.
    buffers: Box<[CachePadded<Locked<K>>]>,
}

impl<K: Platform> Buffers<K> {
    fn new(workers: usize) -> Self {
        let buffer = |_| CachePadded(Mutex::new(K::Lock::default(), Buffer::default()));
        let buffers = (0..=workers.min(MOST_BUFFERS)).map(buffer).collect();
        Self { is_open: AtomicBool::new(false), room: [0, 0].map(AtomicU32::new), buffers }
    }

    #[inline]
    fn of(&self, worker: Option<WorkerId>) -> &Locked<K> {
        let workers = self.buffers.len() - 1;
        let slot =
            |id: WorkerId| if id.index() < workers { id.index() } else { id.index() % workers };
        &self.buffers[worker.map_or(0, |id| 1 + slot(id))].0
    }

    /// For the state search: how long each is, and may get.
    #[cfg(test)]
    pub(super) fn lengths(&self) -> impl Iterator<Item = usize> {
        let room = self.may_be_open().then(|| self.room[0].load(Ordering::Relaxed) as usize);
        self.buffers.iter().map(|buffer| buffer.0.with(|buffer| buffer.jobs.len())).chain(room)
    }

    /// Only a hint.
    #[inline]
    pub(crate) fn may_be_open(&self) -> bool {
        self.is_open.load(Ordering::Relaxed)
    }

    /// Takes a submission that has its cell, if the buffers are open and have room.
    #[inline]
    pub(crate) fn offer(
        &self,
        submission: &mut Submission<'_>,
        pool: PoolId,
        platform: &K,
        group: Option<&Group>,
    ) -> bool {
        let is_plain = submission.options.name.is_none() && !submission.extras.has_rules();
        if !self.may_be_open() || !is_plain || platform.is_forked() {
            return false;
        }
        let worker = platform.current_worker();
        let may_exceed = group.is_some() || worker.is_some();
        self.of(worker).with(|buffer| {
            let may_take = self.is_open.load(Ordering::Relaxed)
                && buffer.jobs.len()
                    < self.room[usize::from(may_exceed)].load(Ordering::Relaxed) as usize
                && !group.is_some_and(Group::has_waiting_worker);
            let Some(job) = may_take.then(|| submission.move_to_cell_unlocked(pool)).flatten()
            else {
                return false;
            };
            buffer.accepted += 1;
            if worker.is_some() {
                buffer.jobs.push_front(job)
            } else {
                buffer.jobs.push_back(job)
            }
            true
        })
    }

    /// If the worker has another job here, counts the one that it has just run and gives the next.
    #[inline]
    pub(crate) fn complete_and_take(&self, id: WorkerId) -> Option<Job> {
        self.of(Some(id)).with(|buffer| {
            let job = buffer.jobs.pop_front()?;
            buffer.completed += 1;
            job.set_place(Place::Running(id));
            Some(job)
        })
    }

    /// Counts a job that [`take_if`](Self::take_if) gave.
    #[inline]
    pub(crate) fn complete(&self, id: WorkerId) {
        self.of(Some(id)).with(|buffer| buffer.completed += 1);
    }

    /// One of the worker's newest jobs that is `wanted`.
    #[inline]
    pub(crate) fn take_if(&self, id: WorkerId, wanted: impl Fn(&Job) -> bool) -> Option<Job> {
        self.of(Some(id)).with(|buffer| {
            let job = buffer.jobs.remove(buffer.jobs.iter().take(BATCH).position(wanted)?)?;
            job.set_place(Place::Running(id));
            Some(job)
        })
    }
}

pub(super) struct Buffering<K: Platform> {
    is_open: bool,
    buffers: Option<Arc<Buffers<K>>>,
}

impl<K: Platform> Buffering<K> {
    pub(super) const NEW: Self = Self { is_open: false, buffers: None };

    #[inline]
    pub(super) fn is_open(&self) -> bool {
        self.is_open
    }

    pub(super) fn totals(&self) -> Totals {
        let buffers = self.buffers.iter().flat_map(|all| &all.buffers);
        buffers.fold(Totals::default(), |sum, buffer| {
            buffer.0.with(|buffer| Totals {
                queued: sum.queued + buffer.jobs.len(),
                accepted: sum.accepted + buffer.accepted,
                completed: sum.completed + buffer.completed,
            })
        })
    }
}

impl<K: Platform> Machine<K> {
    /// Gives a started pool with growing storage its buffers.
    pub(crate) fn make_buffers(&mut self) -> Option<Arc<Buffers<K>>> {
        self.buffering.buffers =
            self.grows().then(|| Arc::new(Buffers::new(self.settings.max_size)));
        self.buffering.buffers.clone()
    }

    /// Closes the buffers, and moves their jobs to the queue.
    #[inline]
    pub(crate) fn gather(&mut self, guard: &mut Guard<'_, K>) {
        if self.buffering.is_open {
            self.close_buffers(guard);
        }
    }

    #[inline(never)]
    fn close_buffers(&mut self, guard: &mut Guard<'_, K>) {
        self.buffering.is_open = false;
        // In a forked child, their scopes are on stacks that may be gone.
        let Some(all) = self.buffering.buffers.take_if(|_| !guard.platform().is_forked()) else {
            return;
        };
        all.is_open.store(false, Ordering::Relaxed);
        for (index, buffer) in all.buffers.iter().enumerate().rev() {
            buffer.0.with(|buffer| {
                // Oldest first. In a worker's tree of tasks that is the largest, and best to share.
                let next = if index == 0 { VecDeque::pop_front } else { VecDeque::pop_back };
                while let Some(mut job) = next(&mut buffer.jobs) {
                    job.join_group_list(guard);
                    self.enqueue(job, guard);
                }
            });
        }
        self.buffering.buffers = Some(all);
    }

    /// After a job of `class` has been admitted.
    #[inline]
    pub(super) fn open_buffers_for(&mut self, class: Class) {
        if class == Class::Batch {
            self.open_buffers();
        }
    }

    fn open_buffers(&mut self) -> bool {
        // With one worker, order is a promise.
        let max = self.settings.max_size;
        let may_open = self.ctl.is_running()
            && max > 1
            && (self.workers.busy, self.ctl.count()) == (max, max)
            && self.queue.has_only_batch_jobs()
            && !self.queue.is_by_priority()
            && !self.timing;
        let Some(all) = self.buffering.buffers.as_ref().filter(|_| may_open) else { return false };
        for (room, limit) in all.room.iter().zip([self.capacity, self.pacing_limit()]) {
            let places = limit.saturating_sub(self.load()).min(MOST_JOBS) as u32;
            if room.load(Ordering::Relaxed) != places {
                room.store(places, Ordering::Relaxed);
            }
        }
        if !core::mem::replace(&mut self.buffering.is_open, true) {
            all.is_open.store(true, Ordering::Relaxed);
        }
        true
    }

    /// For a worker between jobs, while the buffers are open. If it gives none, try the queue.
    #[inline(never)]
    pub(super) fn take_buffered(&mut self, id: WorkerId, guard: &mut Guard<'_, K>) -> Option<Job> {
        let (all, is_queue_empty) = (self.buffering.buffers.as_ref()?, self.queue.len() == 0);
        let job = all.of(Some(id)).with(|own| {
            if own.jobs.is_empty() && is_queue_empty {
                all.of(None).with(|shared| {
                    let share = self.share_of(shared.jobs.len()).max(1).min(shared.jobs.len());
                    own.jobs.extend(shared.jobs.drain(..share));
                });
            }
            own.jobs.pop_front()
        });
        if job.is_none() && is_queue_empty {
            self.gather(guard);
        }
        job
    }

    /// For a worker that has just taken a batch job from the queue: takes some more for its buffer.
    #[inline(never)]
    pub(super) fn refill_buffer(&mut self, id: WorkerId, guard: &mut Guard<'_, K>) {
        // A blocked submitter must hear of each place that comes free.
        let queues = [WaitQueue::ROOM, WaitQueue::ROOM_FUTURES, WaitQueue::LOW_WATERMARK];
        if queues.into_iter().any(|queue| guard.has_waiters(queue)) || !self.open_buffers() {
            return;
        }
        let share = self.share_of(self.queue.len());
        let Some(all) = self.buffering.buffers.as_ref().filter(|_| share > 0) else { return };
        all.of(Some(id)).with(|own| {
            for mut job in core::iter::from_fn(|| self.queue.pop_for_buffer()).take(share) {
                job.leave_group_list(guard);
                job.set_place(Place::Elsewhere);
                own.jobs.push_back(job);
            }
        });
    }

    /// Leaves most of `jobs` for the other workers.
    fn share_of(&self, jobs: usize) -> usize {
        (jobs / (2 * self.settings.max_size)).min(BATCH)
    }
}
