//! Taking a job back before it starts: to cancel it, or to run it in place.

use super::{Machine, Turn, timers::Due};
use crate::{
    error::JoinError,
    extras::Deadline,
    meta::Place,
    port::Platform,
    raw::{
        job::{Job, Tracked},
        lock::Guard,
        scope::Group,
        task::{Task, TaskRef},
    },
    time::Instant,
};

pub(crate) enum Withdrawal {
    /// The caller must discard it.
    Removed(Job),
    Interrupted,
    TooLate,
}

/// What a thread that waits for a job is to do.
pub(crate) enum Help {
    /// Run it in place, as a worker does. It is the awaited job, or one ahead of that in its lane.
    Run(Job),
    /// Run it with no hooks or counters: the pool cannot.
    RunStranded(Job),
    /// Discard it.
    Expire(Job),
    /// Wait until notified, or until this time.
    Wait(Instant),
    /// As `Wait`, for a job in a lane whose jobs are all running elsewhere.
    WaitForLane(Instant),
    /// The wait could never end.
    GiveUp(JoinError),
}

impl<K: Platform> Machine<K> {
    pub(crate) fn cancel(&mut self, task: &Task, guard: &mut Guard<'_, K>) -> Withdrawal {
        if task.is_finished() || task.is_interrupted() {
            return Withdrawal::TooLate;
        }
        self.cancel_unstarted(task, guard).map_or_else(
            || {
                task.interrupt();
                guard.notify_all(task.wait_queue());
                Withdrawal::Interrupted
            },
            Withdrawal::Removed,
        )
    }

    /// Whoever cancels several tasks does this to all of them first, or a worker that an interrupt
    /// frees would start one that is about to go.
    pub(crate) fn cancel_unstarted(
        &mut self,
        task: &Task,
        guard: &mut Guard<'_, K>,
    ) -> Option<Job> {
        self.take_back(task, guard).inspect(|_| task.interrupt())
    }

    /// Takes a task that has not started out of the pool for good.
    fn take_back(&mut self, task: &Tracked, guard: &mut Guard<'_, K>) -> Option<Job> {
        let is_written_off = matches!(task.place(), Place::Returned | Place::Stranded);
        let mut job = self.withdraw(task, guard)?;
        if is_written_off {
            job.leave_group_list(guard);
        } else {
            self.write_off(&mut job, guard);
        }
        Some(job)
    }

    /// Takes a job that has not started out of wherever it is.
    pub(super) fn withdraw(&mut self, target: &Tracked, guard: &mut Guard<'_, K>) -> Option<Job> {
        if target.place() == Place::Elsewhere {
            self.gather(guard);
        }
        let job = match target.place() {
            Place::Queue(list) => self.queue.remove(target, list, guard)?,
            Place::Lane(lane) => self.lanes.remove(target, lane, guard)?,
            Place::Mailbox(id) => {
                let job = self.workers[id].mailbox.take_if(|job| job.is(target))?;
                self.employ(id, guard);
                job
            }
            Place::Timers(list) => {
                let (job, _) = self.remove_timer(target, list, guard)?;
                self.tend_watcher(guard);
                job.set_place(Place::Elsewhere);
                return Some(job);
            }
            Place::Returned | Place::Stranded => self.returned.remove(target, guard)?,
            Place::Elsewhere | Place::Running(_) => return None,
        };
        job.set_place(Place::Elsewhere);
        self.note_room(guard);
        // No worker comes round for the futures that this place did not wake.
        if self.room.owes_futures() {
            self.notify_futures(usize::MAX, guard);
        }
        Some(job)
    }

    /// An accepted job leaves the pool unrun.
    pub(super) fn write_off(&mut self, job: &mut Job, guard: &mut Guard<'_, K>) {
        self.totals.cancelled += 1;
        job.leave_group_list(guard);
        self.let_go(job, guard);
    }

    /// Frees all that a job holds in the pool.
    pub(super) fn let_go(&mut self, job: &mut Job, guard: &mut Guard<'_, K>) {
        job.set_place(Place::Elsewhere);
        self.free_timer_slot(job);
        let held = core::mem::take(&mut job.meta_mut().lanes_held);
        if self.leave_lanes(&job.meta().extras, held, guard) {
            self.find_workers_for_lanes(guard);
        }
        self.note_departure();
    }

    /// For a thread that waits for `target`. It is a worker if it has a `turn`, and then it may be the
    /// only one able to run the job.
    pub(crate) fn help(
        &mut self,
        target: &Tracked,
        deadline: Deadline,
        turn: Option<&mut Turn>,
        guard: &mut Guard<'_, K>,
    ) -> Help {
        if turn.is_some() && target.place() == Place::Elsewhere {
            self.gather(guard);
        }
        let mut expiry = deadline.get().unwrap_or(Instant::NEVER);
        if self.is_stranded(target, guard)
            && let Some(job) = self.take_back(target, guard)
        {
            return Help::RunStranded(job);
        }
        if deadline.get().is_some_and(|deadline| guard.now() >= deadline) {
            let is_in_pool = target.place() != Place::Returned;
            if let Some(mut job) = self.withdraw(target, guard) {
                self.totals.expired += u64::from(is_in_pool);
                self.let_go(&mut job, guard);
                return Help::Expire(job);
            }
            expiry = Instant::NEVER;
        }
        if let Place::Lane(lane) = target.place()
            && self.lanes.is_deadlocked(target, lane, guard)
        {
            return Help::GiveUp(JoinError::DEADLOCK);
        }
        let Some(turn) = turn else { return Help::Wait(expiry) };
        let job = match target.place() {
            Place::Running(id) if id == turn.id => return Help::GiveUp(JoinError::DEADLOCK),
            // Its holder may be waiting for this very worker to end.
            Place::Returned if self.is_stopped() => return Help::GiveUp(JoinError::CANCELLED),
            // The stop is about to return it or strand it, and then notifies us.
            Place::Queue(_) | Place::Timers(_) | Place::Lane(_) if self.is_stopped() => {
                return if self.grows() {
                    Help::Wait(expiry)
                } else {
                    // Its `UnrunJobs` has the job, and its holder may wait for this worker first.
                    Help::GiveUp(JoinError::CANCELLED)
                };
            }
            Place::Queue(_) => self.withdraw(target, guard),
            // A hook or waker of a worker that counts as idle can be handed its own job.
            Place::Mailbox(id) if id == turn.id => self.withdraw(target, guard),
            Place::Lane(lane) => match self.help_lane(lane, guard) {
                None => return Help::WaitForLane(expiry),
                ahead => ahead,
            },
            Place::Timers(_) => match self.due_of(target, guard) {
                Some(Due::At(due)) if !self.timers.will_run_at(due) => {
                    return Help::GiveUp(JoinError::CANCELLED);
                }
                Some(Due::At(due)) => return Help::Wait(due.min(expiry)),
                Some(Due::After(_)) => return Help::Wait(guard.now().plus_nanos(1)),
                None => None,
            },
            _ => None,
        };
        job.map_or(Help::Wait(expiry), |job| Help::Run(self.begin_nested(job, turn, guard)))
    }

    /// As [`help`](Self::help), for the owner of a scope that has jobs left.
    pub(crate) fn help_scope(
        &mut self,
        group: &Group,
        turn: Option<&mut Turn>,
        guard: &mut Guard<'_, K>,
    ) -> Help {
        let worker = turn.as_ref().map(|turn| turn.id);
        if worker.is_some() {
            self.gather(guard);
        } else if self.returned.is_empty() && !self.is_stopped() && !self.lanes.has_caller(guard) {
            return Help::Wait(Instant::NEVER);
        }
        let may_help = |place| match place {
            Place::Mailbox(id) => worker == Some(id),
            Place::Queue(_) if self.is_stopped() => true,
            place => worker.is_some() || place == Place::Stranded,
        };
        // A caller that has a place in a lane runs none of those, but may be in their way.
        let in_lane = || group.find_unstarted(|place| matches!(place, Place::Lane(_)), guard);
        let task = group.find_unstarted(may_help, guard);
        let Some(task) = task.or_else(|| self.lanes.has_caller(guard).then(in_lane)?) else {
            return Help::Wait(Instant::NEVER);
        };
        let help = self.help(&task, Deadline::NONE, turn, guard);
        self.release(task, guard);
        help
    }

    /// Takes one of a scope's jobs that has not started: any, to discard, or else a stranded one, to run.
    pub(crate) fn take_from_scope(
        &mut self,
        group: &Group,
        is_cancel: bool,
        guard: &mut Guard<'_, K>,
    ) -> Option<Job> {
        self.gather(guard);
        let task = group.find_unstarted(|place| is_cancel || place == Place::Stranded, guard)?;
        let job = self.take_back(&task, guard);
        self.release(task, guard);
        job
    }

    /// Whether it is a scoped task that the pool will not run. In fixed storage, a stopped pool's jobs
    /// stay in the queue until its `UnrunJobs` is read.
    fn is_stranded(&self, target: &Tracked, guard: &Guard<'_, K>) -> bool {
        match target.place() {
            Place::Queue(list) if self.is_stopped() && !self.grows() => {
                self.queue.is_batch_job(target, list, guard)
            }
            place => place == Place::Stranded,
        }
    }

    /// Puts down a task that is out of the pool, where its handle can still find it.
    pub(crate) fn put_down(&mut self, mut job: Job, place: Place, guard: &mut Guard<'_, K>) {
        job.join_group_list(guard);
        job.task().into_iter().for_each(|task| guard.notify_all(task.wait_queue()));
        job.group().into_iter().for_each(|group| guard.notify_all(group.wait_queue()));
        job.set_place(place);
        self.returned.push_back(job);
    }

    /// Takes up a task that was returned to a user, unless a cancel came first.
    pub(crate) fn pick_up(&mut self, task: TaskRef, guard: &mut Guard<'_, K>) -> Option<Job> {
        let job = (task.place() == Place::Returned).then(|| self.withdraw(&task, guard)).flatten();
        self.release(task, guard);
        job
    }

    pub(crate) fn release(&mut self, task: TaskRef, guard: &Guard<'_, K>) {
        if let Some(cell) = task.release(guard) {
            self.memory.free_cell(cell);
        }
    }
}
