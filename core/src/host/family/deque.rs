//! One worker's share of a family's tasks.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::{
    host::store::{Heap, fifo::Fifo},
    port::Platform,
    raw::{
        job::{Header, Job, Location},
        lock::Mutex,
    },
};

type Task<K> = Job<Heap<K>>;

/// Its worker pushes and pops at the back. Others take from the front, where the largest tasks are.
pub(super) struct Deque<K: Platform> {
    tasks: Mutex<K::Lock, Tasks<K>>,
    /// The tasks that its worker has run. It wraps.
    completed: AtomicUsize,
}

struct Tasks<K: Platform> {
    fifo: Fifo<Heap<K>>,
    /// The topic of the family's first scope.
    root: usize,
    /// How many belong to other scopes than that.
    nested: usize,
    pushed: u64,
}

impl<K: Platform> Tasks<K> {
    #[inline]
    fn is_nested(&self, task: &Task<K>) -> bool {
        task.group().is_some_and(|group| group.topic() != self.root)
    }

    #[inline]
    fn count_out(&mut self, task: Task<K>) -> Task<K> {
        self.nested -= usize::from(self.is_nested(&task));
        task.set_location(Location::Nowhere);
        task
    }
}

impl<K: Platform> Deque<K> {
    pub(super) fn new(root: usize) -> Self {
        Self {
            tasks: Mutex::new(Tasks { fifo: Fifo::new(), root, nested: 0, pushed: 0 }),
            completed: AtomicUsize::new(0),
        }
    }

    /// Gives the new length.
    #[inline]
    pub(super) fn push(&self, task: Task<K>) -> usize {
        self.tasks.with(|tasks| {
            tasks.nested += usize::from(tasks.is_nested(&task));
            tasks.pushed += 1;
            task.set_location(Location::Queue);
            tasks.fifo.push(task);
            tasks.fifo.len()
        })
    }

    #[inline]
    pub(super) fn pop_back_if(&self, is_wanted: impl FnOnce(&Task<K>) -> bool) -> Option<Task<K>> {
        self.tasks.with(|tasks| tasks.fifo.pop_back_if(is_wanted).map(|task| tasks.count_out(task)))
    }

    #[inline]
    pub(super) fn pop_front(&self) -> Option<Task<K>> {
        self.tasks.with(|tasks| tasks.fifo.pop().map(|task| tasks.count_out(task)))
    }

    #[inline]
    pub(super) fn remove(&self, task: &Header) -> Option<Task<K>> {
        self.tasks.with(|tasks| tasks.fifo.remove(task, |_| ()).map(|task| tasks.count_out(task)))
    }

    /// Takes the oldest task whose scope `is_wanted`. It may look at each task of a nested scope, but at only one
    /// of the first scope's, which can be many.
    pub(super) fn take_from_scope(&self, is_wanted: &dyn Fn(&Task<K>) -> bool) -> Option<Task<K>> {
        self.tasks.with(|tasks| {
            let ticket = {
                let first = tasks.fifo.iter().next().filter(|task| is_wanted(task));
                let of_root = || {
                    tasks
                        .fifo
                        .iter()
                        .find(|task| !tasks.is_nested(task))
                        .filter(|task| is_wanted(task))
                };
                let nested = || {
                    tasks.fifo.iter().rev().filter(|task| tasks.is_nested(task)).take(tasks.nested)
                };
                // The newest tasks are together, so this stops at the end of the first run that is wanted.
                let of_nested = || {
                    nested()
                        .skip_while(|task| !is_wanted(task))
                        .take_while(|task| is_wanted(task))
                        .take(64)
                        .last()
                };
                first.or_else(of_root).or_else(of_nested)?.ticket.get()
            };
            tasks.fifo.take(ticket, |_| ()).map(|task| tasks.count_out(task))
        })
    }

    pub(super) fn len(&self) -> usize {
        self.tasks.with(|tasks| tasks.fifo.len())
    }

    #[inline]
    pub(super) fn count_completed(&self) {
        self.completed.fetch_add(1, Relaxed);
    }

    /// The tasks that were pushed, that wait, and that its worker has run.
    pub(super) fn counts(&self) -> (u64, usize, u64) {
        let completed = self.completed.load(Relaxed) as u64;
        self.tasks.with(|tasks| (tasks.pushed, tasks.fifo.len(), completed))
    }
}
