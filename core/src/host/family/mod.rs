//! Scoped tasks that pass through the workers' own deques, and not through the pool's lock.
//!
//! A scope and the scopes that its tasks open are a *family*, which has the deques. The executor sees only the
//! family's *runners*: ordinary jobs, at most one for each worker, that run tasks from the deques for a short turn
//! and then go to the back of the queue. So a scope takes turns with other submitters.
//!
//! A spawner pushes and then reads the count of runners. A runner lowers that count and then looks at the deques
//! once more. The deques' locks order the two, so one of them sees the other. A waiter's `has_sleeper` is the same.
//!
//! A scope whose tasks need an order, a deadline or timing has no family. Its tasks are jobs in the queue.

mod deque;
mod runner;

use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::any::Any;

use slab::Slab;

use self::deque::Deque;
use super::{
    pacing::cushion,
    store::{Heap, entry::IN_DEQUE, lanes::LaneTerms},
};
use crate::{
    api::layer::queue_scoped,
    executor::{Executor, Guard, HooksRef, Want},
    port::{Platform, WorkerId},
    queue::{Options, Store, Terms},
    raw::{
        group::Group,
        job::{Class, Header, Job},
        task::JoinRef,
        waiters::List,
    },
    shim::{AtomicBool, AtomicUsize, CachePadded, Ordering::Relaxed, lineage::Parent},
    types::{
        config::{Queue, Settings},
        stats::Stats,
    },
};

/// More workers than this share deques. The first deque is for threads that are no workers.
const MOST_DEQUES: usize = 65;
const DEQUE_BITS: u32 = 7;

/// Of a scope with no family and no lane, this many tasks are ready at once, besides one for each worker.
const GATE: usize = 64;

pub(super) struct Family<K: Platform> {
    deques: Box<[CachePadded<Deque<K>>]>,
    /// Those that are queued or running.
    runners: AtomicUsize,
    most_runners: AtomicUsize,
    /// Whether a waiter that could run its tasks may be asleep.
    has_sleeper: AtomicBool,
    /// How long a deque may get before its spawner asks for a worker, or pauses.
    next_check: AtomicUsize,
    raised: AtomicUsize,
    /// The `index` of its scopes. That of a task also has its deque.
    index: u32,
    pool: usize,
    name: Option<&'static str>,
    priority: i32,
    hooks: Option<HooksRef>,
}

/// One thread's count of a family, so that opening a scope touches no count that other cores use.
struct Member<K: Platform>(Arc<Family<K>>);

/// What an open scope keeps.
pub struct Local<K: Platform>(Way<K>);

enum Way<K: Platform> {
    Queue { gate: Option<LaneTerms> },
    Deques { member: Arc<Member<K>>, is_root: bool },
}

/// The open families of a pool.
pub(crate) struct Families<K: Platform>(Slab<Registered<K>>);

struct Registered<K: Platform> {
    family: Arc<Family<K>>,
    /// The task that its first scope was opened in.
    parent: Parent,
    runners: Vec<JoinRef<Heap<K>, ()>>,
}

fn slot_of(index: u32) -> Option<usize> {
    (index & IN_DEQUE != 0).then_some(((index & !IN_DEQUE) >> DEQUE_BITS) as usize)
}

#[inline]
pub(super) fn open<K: Platform>(
    pool: &Executor<Heap<K>>,
    options: &Options<'_, Heap<K>>,
    group: &Group,
) -> Local<K> {
    let is_like = |member: &&Arc<Member<K>>| {
        let family = &member.0;
        family.pool == pool.address()
            && family.name == options.name
            && family.priority == options.priority
    };
    let member =
        running_task_s(|local| local.downcast_ref::<Arc<Member<K>>>().filter(is_like).cloned());
    match member.filter(|_| options.extra.is_none()) {
        Some(member) => {
            group.index.set(member.0.index);
            Local(Way::Deques { member, is_root: false })
        }
        None => pool.lock().open_root(options, group),
    }
}

/// Looks at what the running task's family has lent it.
#[inline]
#[cfg_attr(not(feature = "std"), expect(unused_variables))]
fn running_task_s<R>(look: impl FnOnce(&dyn Any) -> Option<R>) -> Option<R> {
    #[cfg(feature = "std")]
    return crate::shim::lineage::with_current(|task| look(task?.local()?));
    #[cfg(not(feature = "std"))]
    None
}

impl<K: Platform> Local<K> {
    #[inline]
    pub(super) fn spawn(
        &self,
        pool: &Executor<Heap<K>>,
        mut options: Options<'_, Heap<K>>,
        group: &Group,
        job: Job<Heap<K>>,
    ) -> Option<Job<Heap<K>>> {
        match &self.0 {
            Way::Deques { member, .. } if !options.extra.has_lane() => {
                member.0.push(pool, group, job);
                return None;
            }
            Way::Queue { gate } => options.extra.inner = options.extra.inner.or(*gate),
            Way::Deques { .. } => {}
        }
        let mut guard = pool.lock();
        let refused = queue_scoped(&mut guard, options, group, job);
        guard.pace_queue(cushion(pool.platform.current_worker().is_some()));
        refused
    }

    #[inline]
    pub(super) fn run_own(&self, pool: &Executor<Heap<K>>, want: Want<'_>) -> bool {
        let (Way::Deques { member, .. }, Some(id)) = (&self.0, pool.platform.current_worker())
        else {
            return false;
        };
        let Some(task) = member.0.take_own(id, want) else { return false };
        pool.platform.run_nested(|| _ = runner::run_task(pool, member, id, task, false));
        true
    }

    #[inline]
    pub(super) fn close(&self, pool: &Executor<Heap<K>>) {
        if let Way::Deques { member, is_root: true } = &self.0
            && !pool.platform.is_forked()
        {
            pool.lock().close_family(&member.0);
        }
    }
}

impl<K: Platform> Family<K> {
    #[inline]
    fn deque_of(&self, worker: Option<WorkerId>) -> usize {
        let own = |id: WorkerId| {
            if id.index() + 1 < self.deques.len() {
                id.index()
            } else {
                id.index() % (self.deques.len() - 1)
            }
        };
        worker.map_or(0, |id| own(id) + 1)
    }

    #[inline]
    fn push(self: &Arc<Self>, pool: &Executor<Heap<K>>, group: &Group, task: Job<Heap<K>>) {
        let deque = self.deque_of(pool.platform.current_worker());
        task.set_class(Class::Scoped);
        task.index.set(self.index | deque as u32);
        let len = self.deques[deque].0.push(task);

        if self.has_sleeper.load(Relaxed) {
            let mut pool = pool.lock();
            pool.offer_to_helpers(&group.signal);
            self.has_sleeper.store(pool.has_waiters(List::Helpers), Relaxed);
        }
        if self.runners.load(Relaxed) < self.most_runners.load(Relaxed) && self.add_runner() {
            runner::submit(pool, self);
        }
        if len >= self.next_check.load(Relaxed) {
            self.check_backlog(&mut pool.lock(), deque);
        }
    }

    /// Counts one more runner, unless there is one for each worker.
    fn add_runner(&self) -> bool {
        let most = self.most_runners.load(Relaxed);
        self.runners
            .fetch_update(Relaxed, Relaxed, |runners| (runners < most).then_some(runners + 1))
            .is_ok()
    }

    /// A deque that is longer than the queue's capacity grows the pool, as a full queue does. Far past that, its
    /// spawner pauses.
    #[cold]
    fn check_backlog(&self, pool: &mut Guard<'_, Heap<K>>, deque: usize) {
        let may_grow = pool.wants_worker(false) && pool.add_worker().is_some();
        let excess =
            |pool: &Guard<'_, Heap<K>>| self.deques[deque].0.len().saturating_sub(pool.capacity);
        let raised = pool.pace(cushion(deque != 0), self.raised.load(Relaxed), &excess);
        self.raised.store(raised, Relaxed);
        let further = if may_grow { 1 } else { cushion(deque != 0) + raised };
        self.next_check.store(pool.capacity + further, Relaxed);
    }

    #[inline]
    fn remove(&self, task: &Header) -> Option<Job<Heap<K>>> {
        self.deques.get((task.index.get() ^ self.index) as usize)?.0.remove(task)
    }

    /// What a waiting worker can find at once: the task itself, or its scope's newest.
    #[inline]
    fn take_own(&self, worker: WorkerId, want: Want<'_>) -> Option<Job<Heap<K>>> {
        match want {
            Want::Job(task) => self.remove(task),
            Want::Scope(group) => {
                let is_ours = |task: &Job<Heap<K>>| {
                    task.group().is_some_and(|its| its.topic() == group.topic())
                };
                self.deques[self.deque_of(Some(worker))].0.pop_back_if(is_ours)
            }
        }
    }

    fn take_from_scope(&self, is_wanted: &dyn Fn(&Group) -> bool) -> Option<Job<Heap<K>>> {
        self.deques
            .iter()
            .find_map(|deque| deque.0.take_from_scope(&|task| task.group().is_some_and(is_wanted)))
    }

    fn terms<'a>(&self, member: &'a Arc<Member<K>>) -> Terms<'a> {
        Terms { name: self.name, local: Some(member), ..Terms::NONE }
    }
}

impl<K: Platform> Families<K> {
    pub(super) const NEW: Self = Self(Slab::new());

    pub(super) fn configure(&self, settings: &Settings) {
        self.0
            .iter()
            .for_each(|(_, open)| open.family.most_runners.store(settings.max_size, Relaxed));
    }

    pub(super) fn remove(&self, task: &Header) -> Option<Job<Heap<K>>> {
        self.0.get(slot_of(task.index.get())?)?.family.remove(task)
    }

    pub(super) fn remove_scope(&self, scope: &Group) -> Vec<Job<Heap<K>>> {
        let Some(open) = slot_of(scope.index.get()).and_then(|slot| self.0.get(slot)) else {
            return Vec::new();
        };
        core::iter::from_fn(|| open.family.take_from_scope(&|group| group.topic() == scope.topic()))
            .collect()
    }
}

impl<K: Platform> Guard<'_, Heap<K>> {
    #[inline(never)]
    fn open_root(&mut self, options: &Options<'_, Heap<K>>, group: &Group) -> Local<K> {
        let Settings { max_size, timing, queue, .. } = self.settings;
        if !options.extra.is_none()
            || max_size <= 1
            || timing
            || matches!(queue, Queue::Priority(_))
        {
            // A lane's tasks keep its order, so a scope has no gate of its own there.
            let gate = LaneTerms::gate(self.store.entries.next_serial(), max_size + GATE);
            return Local(Way::Queue { gate: (!options.extra.has_lane()).then_some(gate) });
        }
        let parent = group.signal.parent.clone();
        let has_sleeper = self.waiters(List::Helpers).any(|helper| parent.is_inside(helper.topic));
        let family = Arc::new(Family {
            deques: (0..MOST_DEQUES.min(max_size + 1))
                .map(|_| CachePadded(Deque::new(group.topic())))
                .collect(),
            runners: AtomicUsize::new(0),
            most_runners: AtomicUsize::new(max_size),
            has_sleeper: AtomicBool::new(has_sleeper),
            next_check: AtomicUsize::new(self.capacity + 1),
            raised: AtomicUsize::new(0),
            index: IN_DEQUE | (self.store.families.0.vacant_key() as u32) << DEQUE_BITS,
            pool: self.executor().address(),
            name: options.name,
            priority: options.priority,
            hooks: self.hooks.clone(),
        });
        group.index.set(family.index);
        self.store.families.0.insert(Registered {
            family: Arc::clone(&family),
            parent,
            runners: Vec::new(),
        });
        Local(Way::Deques { member: Arc::new(Member(family)), is_root: true })
    }

    /// Once this has returned, the family's workers are free and the stats count its tasks.
    #[inline(never)]
    fn close_family(&mut self, family: &Family<K>) {
        let Some(slot) = slot_of(family.index) else { return };
        while let Some(runner) = self.store.families.0[slot].runners.pop() {
            if !runner.is_finished() && !self.cancel_unstarted(&runner) {
                let platform = self.platform();
                self.unlocked(|| platform.poll(|| runner.is_finished()));
                self.wait_for_task(&runner, crate::types::time::Instant::NEVER);
            }
            runner.release(self.exclusive());
        }
        self.store.families.0.remove(slot);
        for (pushed, _, completed) in family.deques.iter().map(|deque| deque.0.counts()) {
            self.accepted += pushed;
            self.completed += completed;
        }
    }

    /// Runs tasks from the deques that `want` is waiting for, and says whether there was one.
    pub(super) fn help_families(&mut self, want: Want<'_>) -> bool {
        let topic = want.topic();
        let own = slot_of(match want {
            Want::Job(task) => task.index.get(),
            Want::Scope(group) => group.index.get(),
        });
        let families = self
            .store
            .families
            .0
            .iter()
            .filter(|(slot, open)| own == Some(*slot) || open.parent.is_inside(topic));
        let found = families.map(|(_, open)| &open.family).find_map(|family| {
            family.has_sleeper.store(true, Relaxed);
            let itself = if let Want::Job(task) = want { family.remove(task) } else { None };
            let task = itself
                .or_else(|| family.take_from_scope(&|group| group.signal.is_inside(topic)))?;
            Some((Arc::new(Member(Arc::clone(family))), task))
        });
        let Some((member, task)) = found else { return false };
        let (family, executor) = (&member.0, self.executor());
        family.has_sleeper.store(self.has_waiters(List::Helpers), Relaxed);
        self.run_in_place(task, family.terms(&member));

        // What that task has spawned is in this worker's own deque.
        if let Some(id) = executor.platform.current_worker() {
            let is_wanted =
                |task: &Job<Heap<K>>| task.group().is_some_and(|group| group.topic() == topic);
            let next = || family.deques[family.deque_of(Some(id))].0.pop_back_if(is_wanted);
            let run = |task| _ = runner::run_task(executor, &member, id, task, false);
            self.unlocked(|| {
                executor.platform.run_nested(|| core::iter::from_fn(next).for_each(run))
            });
        }
        true
    }

    /// Adds the tasks of the open families, and gives by how much the queued tasks exceed the queued jobs.
    pub(super) fn count_families(&self, stats: &mut Stats) -> isize {
        let mut queued = -(self.store.silent as isize);
        for (_, open) in &self.store.families.0 {
            for (pushed, waiting, completed) in
                open.family.deques.iter().map(|deque| deque.0.counts())
            {
                (stats.accepted, stats.completed) =
                    (stats.accepted + pushed, stats.completed + completed);
                queued += waiting as isize;
            }
        }
        // A runner that a new worker has been given is active already, for a task that is still in a deque.
        let first_tasks = self.store.seats().iter().filter_map(|seat| seat.first_task.as_ref());
        queued - first_tasks.filter(|job| job.class() == Class::Silent).count() as isize
    }
}
