//! Numbered tasks that run until a test ends them, and a record of what became of each.
//!
//! 1. The record is touched only inside the stage's own lock.
//! 2. The item is made once, under that lock, and only shared afterwards.
#![allow(unsafe_code)]

use core::{
    cell::{OnceCell, UnsafeCell},
    time::Duration,
};

use ebbpool_core::{Context, Lock, Platform, Pool, PoolHandle, Port, ThreadSpawner, WorkItem};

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
    pub(crate) item_runs: u8,
}

struct Actor {
    id: u8,
    /// Set once it is to end, with the panic to end in.
    cue: Option<Option<fn() -> !>>,
}

/// What the next run of the stage's item does.
pub(crate) struct Script<P: Port> {
    pub(crate) pool: PoolHandle<P>,
    /// It runs as the task of this number, until that is ended.
    pub(crate) id: u8,
    /// Then it sets its own delay to this.
    pub(crate) time_out: Duration,
}

struct Inner<P: Port> {
    record: Record,
    actors: heapless::Vec<Actor, 8>,
    script: Option<Script<P>>,
}

/// What the tasks of one scenario share.
pub struct Stage<P: Port> {
    lock: LockOf<P>,
    inner: UnsafeCell<Inner<P>>,
    item: OnceCell<WorkItem<&'static Self>>,
}

// SAFETY: rules 1 and 2.
unsafe impl<P: Port> Sync for Stage<P> {}

impl<P: Port> Stage<P> {
    /// An empty stage, with a lock of the pool's kind.
    pub const fn new(lock: LockOf<P>) -> Self {
        let record = Record {
            running: Ids(0),
            interrupted: Ids(0),
            started: Ids(0),
            last_dropped_unrun: None,
            item_runs: 0,
        };
        let inner = UnsafeCell::new(Inner { record, actors: heapless::Vec::new(), script: None });
        Self { lock, inner, item: OnceCell::new() }
    }

    fn with<R>(&self, section: impl FnOnce(&mut Inner<P>) -> R) -> R {
        let token = self.lock.acquire();
        // SAFETY: the lock is held, and no section here locks again or panics.
        unsafe {
            let answer = section(&mut *self.inner.get());
            self.lock.release(token);
            answer
        }
    }

    /// An item that counts its runs, and follows the script if there is one.
    pub(crate) fn item(&'static self) -> &'static WorkItem<&'static Self> {
        self.with(|_| self.item.get_or_init(|| WorkItem::new(self, Self::run_item)))
    }

    pub(crate) fn set_script(&self, script: Script<P>) {
        drop(self.with(|inner| inner.script.replace(script)));
    }

    fn run_item(&mut stage: &mut &'static Self, context: &mut Context<'_>) {
        let script = stage.with(|inner| {
            inner.record.item_runs += 1;
            inner.script.take()
        });
        if let Some(Script { pool, id, time_out }) = script {
            Part(stage, id).play(&pool, context);
            pool.post_after(stage.item(), time_out).ok();
        }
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
        move |context| part.play(&pool, context)
    }

    /// Ends a running task, and says whether it was running.
    pub(crate) fn end(&self, pool: &PoolHandle<P>, id: u8, panic: Option<fn() -> !>) -> bool {
        let found = self.with(|inner| {
            inner
                .actors
                .iter_mut()
                .find(|actor| actor.id == id)
                .map(|actor| actor.cue = Some(panic))
        });
        Pool::wake_sleepers(pool);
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
    fn play(self, pool: &PoolHandle<P>, context: &Context<'_>) {
        let Self(stage, id) = self;
        let started_twice = stage.with(|inner| {
            let before = inner.record.started;
            inner.record.started.set(id, true);
            before.contains(id)
        });
        assert!(!started_twice, "task {id} ran twice");
        if Pool::platform_of(pool).current_worker().is_none() {
            return;
        }
        let entered = stage.with(|inner| inner.actors.push(Actor { id, cue: None }).is_ok());
        assert!(entered, "more tasks run at once than any scenario has workers");
        let is_cued = |actor: &Actor| actor.id == id && actor.cue.is_some();
        let ending = loop {
            let is_interrupted = context.is_interrupted();
            let actor = stage.with(|inner| {
                let cued = inner.actors.iter().position(is_cued);
                inner.record.running.set(id, cued.is_none());
                inner.record.interrupted.set(id, cued.is_none() && is_interrupted);
                cued.map(|index| inner.actors.swap_remove(index))
            });
            match actor {
                Some(actor) => break actor.cue.flatten(),
                None => Pool::sleep_until(pool, &|| {
                    context.is_interrupted() != is_interrupted
                        || stage.with(|inner| inner.actors.iter().any(is_cued))
                }),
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
