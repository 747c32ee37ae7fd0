//! The job that runs a family's tasks on a worker.

use alloc::sync::Arc;
use core::{any::Any, sync::atomic::Ordering::Relaxed, time::Duration};

use super::{Family, Member, slot_of};
use crate::{
    ctl::State,
    executor::{Executor, Fate, Request, Run, TaskJob, WhenFull},
    host::store::Heap,
    port::{Platform, WorkerId},
    queue::Options,
    raw::{
        closure::Submission,
        job::{Class, Job, Location},
        task::Cell,
    },
    shim::{broken, span::Span},
    types::{call::WithContext, context::Context},
};

/// A turn ends after this long, or after this many tasks on a clock that stands still.
const TURN: Duration = Duration::from_micros(500);
const MOST_TASKS: u32 = 1 << 13;

/// The most tasks between two readings of the clock.
const LONGEST_STRIDE: u32 = 32;

/// Queues a runner that is counted already.
#[inline(never)]
pub(super) fn submit<K: Platform>(pool: &Executor<Heap<K>>, family: &Arc<Family<K>>) {
    fn make<K: Platform, F: FnOnce(&mut Context<'_>) + Send + 'static>(
        turn: F,
    ) -> crate::raw::task::Made<Heap<K>, F, ()> {
        Cell::on_heap(Cell::layout::<Heap<K>, F, ()>())
            .fill::<_, TaskJob, WithContext, F>(turn, None)
    }

    let own = Arc::clone(family);
    let (mut job, fresh) = make::<K, _>(move |context| take_turn(own, context));
    *job.span() = Span::NONE;
    let options = Options {
        name: family.name,
        priority: family.priority,
        class: Class::Silent,
        extra: Default::default(),
    };
    let mut task = Submission::of(job);

    let mut pool = pool.lock();
    let admitted =
        pool.execute(&mut task, &Request { options, when_full: WhenFull::Exceed, insists: true });
    if let (Err(_), Some(job)) = (admitted, task.take_job()) {
        let executor = pool.executor();
        drop(pool);
        family.runners.fetch_sub(1, Relaxed);
        return drop(fresh.recover(job, executor));
    }
    let is_ours = |open: &&mut super::Registered<K>| Arc::ptr_eq(&open.family, family);
    let slot = slot_of(family.index).unwrap_or_else(|| broken());
    let mut done = alloc::vec![fresh.into_handle()];
    if let Some(open) = pool.store.families.0.get_mut(slot).filter(is_ours) {
        open.runners.append(&mut done);
        if open.runners.len() > 2 * family.runners.load(Relaxed) {
            done.extend(open.runners.extract_if(.., |runner| runner.is_finished()));
        }
    }
    done.into_iter().for_each(|runner| drop(runner.release(pool.exclusive())));
}

fn take_turn<K: Platform>(family: Arc<Family<K>>, context: &Context<'_>) {
    let pool: &dyn Any = context.frame.pool;
    let pool: &Executor<Heap<K>> = pool.downcast_ref().unwrap_or_else(|| broken());
    let id = pool.platform.current_worker().unwrap_or_else(|| broken());
    let member = Arc::new(Member(family));
    let family = &member.0;

    let end = pool.platform.now().plus(TURN);
    let mut lacks_set_up = family.hooks.is_some() && pool.lock().seat(id).lacks_set_up;
    let (mut tasks, mut next_look) = (0, 1);
    // After a stop, the scopes' owners run what is left.
    while !pool.open.ctl.get().has_reached(State::Stop) {
        let Some(task) = family.take(id) else {
            if family.retire_runner() {
                return pool.lock().end_pauses();
            }
            continue;
        };
        if lacks_set_up != run_task(pool, &member, id, task, lacks_set_up) {
            (lacks_set_up, pool.lock().seat(id).lacks_set_up) = (false, false);
        }
        tasks += 1;
        if pool.open.ctl.get().workers() > family.most_runners.load(Relaxed) {
            // The max size has been lowered, and a worker retires only between jobs.
            return submit(pool, family);
        } else if tasks == next_look {
            if tasks >= MOST_TASKS || pool.platform.now() >= end {
                return submit(pool, family);
            }
            next_look += tasks.min(LONGEST_STRIDE);
        }
    }
}

impl<K: Platform> Family<K> {
    /// This worker's newest task, or else the oldest of another thread's.
    #[inline]
    fn take(&self, worker: WorkerId) -> Option<Job<Heap<K>>> {
        let own = self.deque_of(Some(worker));
        let others = [0].into_iter().chain(own + 1..self.deques.len()).chain(1..own);
        self.deques[own]
            .0
            .pop_back_if(|_| true)
            .or_else(|| { others }.find_map(|other| self.deques[other].0.pop_front()))
    }

    /// For a runner that has found no task. It stays if one has come meanwhile, and nobody has come for that.
    fn retire_runner(&self) -> bool {
        self.runners.fetch_sub(1, Relaxed);
        self.deques.iter().all(|deque| deque.0.len() == 0) || !self.add_runner()
    }
}

/// Runs a task from a deque on a worker, and says whether that still lacks its set-up.
#[inline]
pub(super) fn run_task<K: Platform>(
    pool: &Executor<Heap<K>>,
    member: &Arc<Member<K>>,
    id: WorkerId,
    mut task: Job<Heap<K>>,
    lacks_set_up: bool,
) -> bool {
    let family = &member.0;
    task.ticket.set(id.index() as u32);
    task.set_location(Location::Running);
    let mut run = Run {
        hooks: family.hooks.as_deref(),
        terms: family.terms(member),
        lacks_set_up,
        started: None,
        ran_nanos: 0,
    };
    match pool.run_between_hooks(&mut task, &mut run) {
        Fate::Returned => family.deques[family.deque_of(Some(id))].0.count_completed(),
        fate => pool.lock().count(fate),
    }
    pool.resolve(task);
    run.lacks_set_up
}
