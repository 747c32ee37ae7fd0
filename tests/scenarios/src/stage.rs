//! Numbered tasks that run until a test ends them, and a record of what became of each.
//!
//! The record is touched only inside the stage's own lock.
#![allow(unsafe_code)]

use core::cell::UnsafeCell;

use ebbpool_core::{
    Context, Lock, ParkReason, Parker, Platform, Pool, PoolHandle, Port, ThreadSpawner,
};

type LockOf<P> = <<P as Port>::Platform as Platform>::Lock;

/// Tasks are numbered below this.
pub(crate) const TASKS: u8 = 64;

/// A set of task numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Ids(u64);

impl Ids {
    pub(crate) fn iter(self) -> impl Iterator<Item = u8> {
        (0..TASKS).filter(move |&id| self.contains(id))
    }

    pub(crate) fn contains(self, id: u8) -> bool {
        self.0 & (1 << id) != 0
    }

    fn set(&mut self, id: u8, is_member: bool) {
        self.0 = (self.0 & !(1 << id)) | (u64::from(is_member) << id);
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Record {
    pub(crate) running: Ids,
    pub(crate) interrupted: Ids,
    pub(crate) started: Ids,
    pub(crate) last_dropped_unrun: Option<u8>,
}

struct Actor<P: Port> {
    id: u8,
    thread: <P::Platform as Parker>::Thread,
    /// Set once it is to end, with the panic to end in.
    cue: Option<Option<fn() -> !>>,
}

struct Inner<P: Port> {
    record: Record,
    actors: heapless::Vec<Actor<P>, 8>,
}

/// What the tasks of one scenario share.
pub struct Stage<P: Port> {
    lock: LockOf<P>,
    inner: UnsafeCell<Inner<P>>,
}

// SAFETY: `inner` is reached only through `with`, under the lock.
unsafe impl<P: Port> Sync for Stage<P> {}

impl<P: Port> Stage<P> {
    /// An empty stage, with a lock of the pool's kind.
    pub const fn new(lock: LockOf<P>) -> Self {
        let record = Record {
            running: Ids(0),
            interrupted: Ids(0),
            started: Ids(0),
            last_dropped_unrun: None,
        };
        Self { lock, inner: UnsafeCell::new(Inner { record, actors: heapless::Vec::new() }) }
    }

    fn with<R>(&self, section: impl FnOnce(&mut Inner<P>) -> R) -> R {
        // SAFETY: sections of one lock never overlap, and none here locks again.
        self.lock.with(|| section(unsafe { &mut *self.inner.get() }))
    }

    pub(crate) fn record(&self) -> Record {
        self.with(|inner| inner.record)
    }

    /// A task that runs until it is ended, and notes an interrupt. On a caller it returns at once.
    pub(crate) fn task(
        &'static self,
        pool: &PoolHandle<P>,
        id: u8,
    ) -> impl FnOnce(&mut Context<'_>) + Send + use<P> {
        let (part, pool) = (Part(self, id), pool.clone());
        move |context| part.play(Pool::platform_of(&pool), context)
    }

    /// Ends a running task, and says whether it was running.
    pub(crate) fn end(&self, pool: &PoolHandle<P>, id: u8, panic: Option<fn() -> !>) -> bool {
        let found = Pool::waking(pool, |wake| {
            self.with(|inner| {
                let actor = inner.actors.iter_mut().find(|actor| actor.id == id)?;
                actor.cue = Some(panic);
                // An actor leaves the list before it ends.
                wake(&actor.thread);
                Some(())
            })
        });
        found.is_some()
    }

    /// Stops the pool and ends every task, so that a run which broke off leaves no thread behind.
    pub fn clear(&self, pool: &PoolHandle<P>) {
        drop(pool.shutdown_now());
        for id in self.record().running.iter() {
            self.end(pool, id, None);
        }
    }
}

struct Part<P: Port>(&'static Stage<P>, u8);

impl<P: Port> Part<P> {
    fn play(self, port: &P::Platform, context: &Context<'_>) {
        let Self(stage, id) = self;
        let started_twice = stage.with(|inner| {
            let before = inner.record.started;
            inner.record.started.set(id, true);
            before.contains(id)
        });
        assert!(!started_twice, "task {id} ran twice");
        if port.current_worker().is_none() {
            return;
        }
        let (me, thread) = (port.current(), port.current());
        let entered =
            stage.with(|inner| inner.actors.push(Actor { id, thread, cue: None }).is_ok());
        assert!(entered, "more tasks run at once than any scenario has workers");
        let ending = loop {
            let is_interrupted = context.is_interrupted();
            let actor = stage.with(|inner| {
                let cued =
                    inner.actors.iter().position(|actor| actor.id == id && actor.cue.is_some());
                inner.record.running.set(id, cued.is_none());
                inner.record.interrupted.set(id, cued.is_none() && is_interrupted);
                cued.map(|index| inner.actors.swap_remove(index))
            });
            match actor {
                Some(actor) => break actor.cue.flatten(),
                // A pool that stops wakes its workers, so an interrupt is seen too.
                None => port.park(&me, None, ParkReason::Other),
            }
        };
        if let Some(panic) = ending {
            panic();
        }
    }
}

impl<P: Port> Drop for Part<P> {
    fn drop(&mut self) {
        self.0.with(|inner| {
            if !inner.record.started.contains(self.1) {
                inner.record.last_dropped_unrun = Some(self.1);
            }
        });
    }
}
