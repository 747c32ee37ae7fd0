//! Starting a pool's threads, and seeing each of them gone.
//!
//! A thread outlives its worker: a factory's wrapper and the destructors of thread-locals still run.
//! Only a join tells when those are over, and a join cannot be interrupted. So a worker that retires
//! starts a short-lived *joiner* thread to join it. Threads then end in parallel, none keeps its
//! stack, and no submitter waits.
//!
//! The next thread in the same slot waits for that join before it starts work, so the max size also
//! limits what thread-locals hold. The exception is an ending thread that blocks on its own pool: it
//! may be waiting for that very successor, so it gives up its slot.

use std::{
    collections::HashMap,
    mem,
    sync::{Arc, Mutex, OnceLock},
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
    on_gone: Box<dyn Fn(WorkerId) + Send + Sync>,
    process: Process,
    registry: Mutex<Registry>,
}

#[derive(Default)]
struct Registry {
    started: u64,
    /// By the number in each thread's name.
    unjoined: HashMap<u64, Arc<Record>>,
    /// The last thread to begin in each slot, until it is joined.
    slots: HashMap<WorkerId, Arc<Record>>,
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
    slot: WorkerId,
    /// Set once the spawn has returned, which can be after the thread has ended.
    spawned: OnceLock<Spawned>,
    /// The thread that runs the worker. A factory may return the handle of another.
    runner: OnceLock<ThreadId>,
    has_joiner: Mutex<bool>,
    /// Set when the slot's next thread may start work.
    released: OnceLock<()>,
}

struct Spawned {
    id: Option<ThreadId>,
    /// Locked for the whole join, so that a second caller waits too.
    handle: Mutex<Option<JoinHandle<()>>>,
}

impl Threads {
    /// `on_gone` gets the slot of each thread that has been joined. It is only a hint: it can come
    /// after the slot has been used again, and late if the OS refuses a joiner.
    pub(crate) fn new(
        name: String,
        stack_size: Option<usize>,
        on_gone: impl Fn(WorkerId) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let (on_gone, process) = (Box::new(on_gone), Process::current());
        Arc::new(Self { name, stack_size, on_gone, process, registry: Mutex::default() })
    }

    /// Starts a thread that runs `worker` once the slot's previous thread is gone. On an error,
    /// `worker` never runs.
    pub(crate) fn spawn(
        self: &Arc<Self>,
        slot: WorkerId,
        factory: Option<&Factory>,
        worker: impl FnOnce() + Send + 'static,
    ) -> Result<(), SpawnError> {
        let record = self.register(slot);
        let name = format!("{}-{}", self.name, record.number);
        let mut builder = thread::Builder::new().name(name.clone());
        if let Some(bytes) = self.stack_size {
            builder = builder.stack_size(bytes);
        }
        let (threads, own_record) = (Arc::clone(self), Arc::clone(&record));
        let work: Work = Box::new(move || {
            keep_number_visible(&name);
            threads.take_slot(&own_record);
            worker();
            threads.retire(&own_record);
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

    /// For a thread that is not a worker and is about to block on the pool. If it is an ending
    /// thread, its successor stops waiting for it.
    pub(crate) fn before_blocking(&self) {
        if !self.process.is_forked()
            && let Some(record) = lock(&self.registry).ending.get(&thread::current().id())
        {
            _ = record.released.set(());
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

    fn register(&self, slot: WorkerId) -> Arc<Record> {
        let mut registry = lock(&self.registry);
        registry.started += 1;
        let record = Arc::new(Record {
            number: registry.started,
            slot,
            spawned: OnceLock::new(),
            runner: OnceLock::new(),
            has_joiner: Mutex::new(false),
            released: OnceLock::new(),
        });
        registry.unjoined.insert(record.number, Arc::clone(&record));
        record
    }

    /// On a new thread: waits for the slot's previous thread.
    fn take_slot(self: &Arc<Self>, record: &Arc<Record>) {
        record.runner.get_or_init(|| thread::current().id());
        let previous = lock(&self.registry).slots.insert(record.slot, Arc::clone(record));
        if let Some(previous) = previous {
            if !self.ensure_joiner(&previous) {
                self.join(&previous);
            }
            previous.released.wait();
        }
    }

    /// On a thread whose worker has returned.
    fn retire(self: &Arc<Self>, record: &Arc<Record>) {
        let mut registry = lock(&self.registry);
        // If the factory returned no handle for this thread, its join may be over already.
        if !registry.unjoined.contains_key(&record.number) {
            return;
        }
        registry.ending.insert(thread::current().id(), Arc::clone(record));
        if registry.expects_join_all {
            return;
        }
        if registry.busy_joiners < MOST_JOINERS {
            drop(registry);
            if self.ensure_joiner(record) {
                return;
            }
            registry = lock(&self.registry);
        }
        registry.backlog.push(Arc::clone(record));
    }

    /// Gives false if the OS refuses another thread.
    fn ensure_joiner(self: &Arc<Self>, record: &Arc<Record>) -> bool {
        let mut has_joiner = lock(&record.has_joiner);
        if !*has_joiner {
            let (threads, record) = (Arc::clone(self), Arc::clone(record));
            let builder = thread::Builder::new().name("joiner".into()).stack_size(JOINER_STACK);
            // Locked across the spawn, so that the joiner is on the list before it does anything.
            let mut registry = lock(&self.registry);
            if let Ok(joiner) = builder.spawn(move || threads.run_joiner(record)) {
                registry.joiners.push(joiner);
                registry.busy_joiners += 1;
                *has_joiner = true;
            }
        }
        *has_joiner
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
        let is_first = lock(&self.registry).remove(record);
        drop(handle);
        if is_first && record.runner.get().is_some() {
            (self.on_gone)(record.slot);
        }
        _ = record.released.set(());
        // Only a factory's own wrapper can panic, and the panic hook has shown that.
        if let Some(Err(panic)) = outcome {
            drop_panic(panic);
        }
    }
}

impl Registry {
    /// Gives false if the record was removed before.
    fn remove(&mut self, record: &Record) -> bool {
        if self.slots.get(&record.slot).is_some_and(|last| last.number == record.number) {
            self.slots.remove(&record.slot);
        }
        if let Some(runner) = record.runner.get() {
            self.ending.remove(runner);
        }
        self.unjoined.remove(&record.number).is_some()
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
