//! Starting a pool's threads, and seeing each of them gone.
//!
//! A thread outlives its worker: a factory's wrapper and the destructors of thread-locals still run.
//! Only a join tells when those are over, and a join cannot be interrupted. So a worker that retires
//! starts a short-lived *joiner* thread to join it. Threads then end in parallel, none keeps its
//! stack, and no submitter waits.
//!
//! A thread holds a *place* until it is joined, so the max size also limits what thread-locals hold.
//! A new thread that finds no place free waits for that of whichever ending thread is gone first. An
//! ending thread that blocks on its own pool gives up its place early, since it may be waiting for
//! that very thread.

use std::{
    collections::{HashMap, VecDeque},
    mem,
    sync::{
        Arc, Mutex, MutexGuard, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{self, Sender},
    },
    thread::{self, JoinHandle, ThreadId},
};

use ebbpool_core::{SpawnError, WorkerId, drop_panic};

use crate::{
    factory::{Factory, Work, call_factory},
    fork::Process,
    mutex::lock,
    thread_name::keep_number_visible,
};

/// When more threads than this end at once, they share joiners.
const MOST_JOINERS: usize = 64;
const JOINER_STACK: usize = 256 << 10;

pub(crate) struct Threads {
    name: String,
    stack_size: Option<usize>,
    process: Process,
    registry: Mutex<Registry>,
}

#[derive(Default)]
struct Registry {
    started: u64,
    /// By the number in each thread's name.
    unjoined: HashMap<u64, Arc<Record>>,
    /// The number of the last thread to begin in each slot, until its worker retires.
    slots: HashMap<WorkerId, u64>,
    places_held: usize,
    /// New threads that wait for a place. Each is woken by dropping its sender.
    waiting: VecDeque<Sender<()>>,
    /// The unjoined threads whose workers have retired.
    ending: HashMap<ThreadId, Arc<Record>>,
    joiners: Vec<JoinHandle<()>>,
    busy_joiners: usize,
    /// Ending threads with no joiner of their own. The next joiner to finish takes them.
    backlog: Vec<Arc<Record>>,
    expects_join_all: bool,
}

/// One thread of the pool.
struct Record {
    number: u64,
    /// Set once the spawn has returned, which can be after the thread has ended.
    spawned: OnceLock<Spawned>,
    /// The thread that runs the worker. A factory may return the handle of another.
    runner: OnceLock<ThreadId>,
    /// Set as its worker retires, and cleared by whoever passes the place on.
    owes_place: AtomicBool,
}

struct Spawned {
    id: Option<ThreadId>,
    /// Locked for the whole join, so that a second caller waits too.
    handle: Mutex<Option<JoinHandle<()>>>,
}

impl Threads {
    pub(crate) fn new(name: String, stack_size: Option<usize>) -> Arc<Self> {
        Arc::new(Self { name, stack_size, process: Process::current(), registry: Mutex::default() })
    }

    /// Starts a thread that runs `worker` once it has one of `max_size` places. On an error, `worker`
    /// never runs.
    pub(crate) fn spawn(
        self: &Arc<Self>,
        slot: WorkerId,
        max_size: usize,
        factory: Option<&Factory>,
        worker: impl FnOnce() + Send + 'static,
    ) -> Result<(), SpawnError> {
        let record = self.register();
        let name = format!("{}-{}", self.name, record.number);
        let mut builder = thread::Builder::new().name(name.clone());
        if let Some(bytes) = self.stack_size {
            builder = builder.stack_size(bytes);
        }
        let (threads, own_record) = (Arc::clone(self), Arc::clone(&record));
        let work: Work = Box::new(move || {
            keep_number_visible(&name);
            threads.take_place(&own_record, slot, max_size);
            worker();
            threads.retire(own_record, slot);
        });
        let (handle, will_run) = match factory {
            Some(factory) => call_factory(factory, builder, work),
            None => builder.spawn(work).map_or((None, false), |handle| (Some(handle), true)),
        };
        if handle.is_none() && !will_run {
            lock(&self.registry).unjoined.remove(&record.number);
        }
        let id = handle.as_ref().map(|handle| handle.thread().id());
        record.spawned.get_or_init(|| Spawned { id, handle: Mutex::new(handle) });
        if will_run { Ok(()) } else { Err(SpawnError) }
    }

    /// Starts the monitor. It is no worker, so it takes no place, and is joined as a joiner is.
    pub(crate) fn spawn_monitor(
        &self,
        body: impl FnOnce() + Send + 'static,
    ) -> Result<(), SpawnError> {
        let mut registry = lock(&self.registry);
        let finished =
            Vec::from_iter(registry.joiners.extract_if(.., |thread| thread.is_finished()));
        let monitor = thread::Builder::new().name("monitor".into()).spawn(body);
        let outcome = monitor.map(|monitor| registry.joiners.push(monitor));
        drop(registry);
        finished.into_iter().for_each(join_thread);
        outcome.map_err(|_| SpawnError)
    }

    /// For a thread that is not a worker and is about to block on the pool. If it is an ending
    /// thread, it gives up its place.
    pub(crate) fn before_blocking(&self) {
        if !self.process.is_forked() {
            let record = lock(&self.registry).ending.get(&thread::current().id()).cloned();
            record.inspect(|record| self.free_place(record));
        }
    }

    /// Whether [`join_all`](Self::join_all) would wait for the caller. It asks no thread-local,
    /// since some targets reset those while others' destructors still run.
    pub(crate) fn owns_this_thread(&self) -> bool {
        let (me, registry) = (thread::current().id(), lock(&self.registry));
        let is_me = |record: &Arc<Record>| {
            record.runner.get() == Some(&me)
                || record.spawned.get().is_some_and(|spawned| spawned.id == Some(me))
        };
        registry.unjoined.values().any(is_me)
            || registry.joiners.iter().any(|joiner| joiner.thread().id() == me)
    }

    /// Says that [`join_all`](Self::join_all) will follow, so workers that retire need no joiners.
    pub(crate) fn expect_join_all(&self) {
        lock(&self.registry).expects_join_all = true;
    }

    /// For a terminated pool: waits until every thread is gone, thread-locals included.
    pub(crate) fn join_all(&self) {
        let unjoined = Vec::from_iter(lock(&self.registry).unjoined.values().cloned());
        unjoined.iter().for_each(|record| self.join(record));
        let joiners = mem::take(&mut lock(&self.registry).joiners);
        joiners.into_iter().for_each(join_thread);
    }

    fn register(&self) -> Arc<Record> {
        let mut registry = lock(&self.registry);
        registry.started += 1;
        let record = Arc::new(Record {
            number: registry.started,
            spawned: OnceLock::new(),
            runner: OnceLock::new(),
            owes_place: AtomicBool::new(false),
        });
        registry.unjoined.insert(record.number, Arc::clone(&record));
        record
    }

    /// On a new thread.
    fn take_place(self: &Arc<Self>, record: &Record, slot: WorkerId, max_size: usize) {
        record.runner.get_or_init(|| thread::current().id());
        let mut registry = lock(&self.registry);
        registry.slots.insert(slot, record.number);
        // If the max size has just been lowered, there may be no ending thread to wait for.
        if registry.places_held < max_size.max(registry.slots.len()) {
            registry.places_held += 1;
            return;
        }
        let (sender, place) = mpsc::channel();
        registry.waiting.push_back(sender);
        // Nothing else may be about to join a thread in the backlog.
        match registry.backlog.iter().rposition(|record| record.owes_place.load(Relaxed)) {
            Some(index) => {
                let ending = registry.backlog.swap_remove(index);
                self.start_joiner(registry, ending);
            }
            None => drop(registry),
        }
        _ = place.recv();
    }

    /// On a thread whose worker has returned.
    fn retire(self: &Arc<Self>, record: Arc<Record>, slot: WorkerId) {
        let mut registry = lock(&self.registry);
        // If the factory returned no handle for this thread, `join_all` may be done with it already.
        if !registry.unjoined.contains_key(&record.number) {
            return;
        }
        if registry.slots.get(&slot) == Some(&record.number) {
            registry.slots.remove(&slot);
        }
        record.owes_place.store(true, Relaxed);
        registry.ending.insert(thread::current().id(), Arc::clone(&record));
        let can_wait = registry.expects_join_all || registry.busy_joiners >= MOST_JOINERS;
        if can_wait && registry.waiting.is_empty() {
            registry.backlog.push(record);
        } else {
            self.start_joiner(registry, record);
        }
    }

    /// It spawns under the lock, so that the joiner is on the list before it does anything.
    fn start_joiner(self: &Arc<Self>, mut registry: MutexGuard<'_, Registry>, record: Arc<Record>) {
        let (threads, first) = (Arc::clone(self), Arc::clone(&record));
        let builder = thread::Builder::new().name("joiner".into()).stack_size(JOINER_STACK);
        if let Ok(joiner) = builder.spawn(move || threads.run_joiner(first)) {
            registry.joiners.push(joiner);
            registry.busy_joiners += 1;
        } else {
            // With no way to see the thread go, holding its place could stop the pool for good.
            registry.backlog.push(Arc::clone(&record));
            drop(registry);
            self.free_place(&record);
        }
    }

    fn run_joiner(&self, mut record: Arc<Record>) {
        let finished: Vec<JoinHandle<()>> = loop {
            self.join(&record);
            let mut registry = lock(&self.registry);
            match registry.backlog.pop() {
                Some(next) => record = next,
                None => {
                    registry.busy_joiners -= 1;
                    break registry.joiners.extract_if(.., |joiner| joiner.is_finished()).collect();
                }
            }
        };
        finished.into_iter().for_each(join_thread);
    }

    fn join(&self, record: &Record) {
        let mut handle = lock(&record.spawned.wait().handle);
        let outcome = handle.take().map(JoinHandle::join);
        drop(handle);
        {
            let mut registry = lock(&self.registry);
            registry.unjoined.remove(&record.number);
            record.runner.get().and_then(|runner| registry.ending.remove(runner));
        }
        self.free_place(record);
        // Only a factory's own wrapper can panic, and the panic hook has shown that.
        if let Some(Err(panic)) = outcome {
            drop_panic(panic);
        }
    }

    /// Frees an ending thread's place, once, or passes it to a waiting thread.
    fn free_place(&self, record: &Record) {
        let mut registry = lock(&self.registry);
        if record.owes_place.swap(false, Relaxed) && registry.waiting.pop_front().is_none() {
            registry.places_held -= 1;
        }
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // Dropping a handle detaches its thread, which a child does not have.
        if self.process.is_forked() {
            mem::forget(mem::take(&mut self.registry));
        }
    }
}

fn join_thread(thread: JoinHandle<()>) {
    thread.join().unwrap_or_else(drop_panic);
}
