//! Starting a pool's threads, and seeing each of them gone.

use std::{
    collections::HashMap,
    mem,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering},
    },
    thread::{self, JoinHandle},
};

use ebbpool_core::{SpawnError, drop_panic};
use parking_lot::Mutex;

use crate::callbacks::{Factory, Work};

pub(crate) struct Threads {
    name: String,
    stack_size: Option<usize>,
    roll: Mutex<Roll>,
}

#[derive(Default)]
struct Roll {
    started: u64,
    /// By the number in each thread's name.
    unjoined: HashMap<u64, JoinHandle<()>>,
    last_to_leave: Option<u64>,
}

impl Threads {
    pub(crate) fn new(name: String, stack_size: Option<usize>) -> Arc<Self> {
        Arc::new(Self { name, stack_size, roll: Mutex::default() })
    }

    /// Starts a thread that runs `worker`. On an error, `worker` never runs.
    pub(crate) fn spawn(
        self: &Arc<Self>,
        factory: Option<&Factory>,
        worker: impl FnOnce() + Send + 'static,
    ) -> Result<(), SpawnError> {
        let number = {
            let mut roll = self.roll.lock();
            roll.started += 1;
            roll.started
        };
        let mut builder = thread::Builder::new().name(format!("{}-{number}", self.name));
        if let Some(bytes) = self.stack_size {
            builder = builder.stack_size(bytes);
        }
        let threads = Arc::clone(self);
        let work: Work = Box::new(move || {
            worker();
            threads.join_predecessor(number);
        });
        let (spawned, will_run) = match factory {
            Some(factory) => call_factory(factory, builder, work),
            None => {
                let spawned = builder.spawn(work).ok();
                let will_run = spawned.is_some();
                (spawned, will_run)
            }
        };
        // A worker cannot retire before its start is reported, so this is in time for its successor.
        self.roll.lock().unjoined.extend(spawned.map(|handle| (number, handle)));
        if will_run { Ok(()) } else { Err(SpawnError) }
    }

    /// Each thread joins the one that left before it. So at most one dead thread keeps its stack,
    /// and no submitter ever waits for a thread-local's destructor.
    fn join_predecessor(&self, number: u64) {
        let predecessor = {
            let mut roll = self.roll.lock();
            roll.last_to_leave.replace(number).and_then(|last| roll.unjoined.remove(&last))
        };
        predecessor.into_iter().for_each(join);
    }

    /// For a terminated pool: waits until every thread is gone, thread-locals included.
    pub(crate) fn join_all(&self) {
        let unjoined = mem::take(&mut self.roll.lock().unjoined);
        unjoined.into_values().for_each(join);
    }
}

fn join(thread: JoinHandle<()>) {
    // Only a factory's own wrapper can panic, and the panic hook has shown that.
    thread.join().unwrap_or_else(drop_panic);
}

const UNDECIDED: u8 = 0;
const RUNNING: u8 = 1;
const PROMISED: u8 = 2;
const VOID: u8 = 3;

/// The work as a factory gets it. A factory may fail after it has started the thread, or succeed and
/// then never call the work; whichever side moves `fate` first decides.
struct Errand {
    work: Option<Work>,
    fate: Arc<AtomicU8>,
    starter: thread::ThreadId,
}

fn decide(fate: &AtomicU8, choice: u8) -> u8 {
    let moved = fate.compare_exchange(UNDECIDED, choice, Ordering::Relaxed, Ordering::Relaxed);
    moved.map_or_else(|decided| decided, |_| choice)
}

impl Drop for Errand {
    /// Calling the work drops it, and so does a wrapper that panics first. Tasks may rest on this
    /// worker by then, so it runs in both cases. It never runs inside the factory's own call.
    fn drop(&mut self) {
        let is_starter = thread::current().id() == self.starter;
        match (decide(&self.fate, if is_starter { VOID } else { RUNNING }), self.work.take()) {
            (VOID, _) | (_, None) => {}
            (_, Some(work)) => work(),
        }
    }
}

fn call_factory(
    factory: &Factory,
    builder: thread::Builder,
    work: Work,
) -> (Option<JoinHandle<()>>, bool) {
    let fate = Arc::new(AtomicU8::new(UNDECIDED));
    let errand =
        Errand { work: Some(work), fate: Arc::clone(&fate), starter: thread::current().id() };
    let outcome =
        catch_unwind(AssertUnwindSafe(|| factory(builder, Box::new(|| drop(errand))).ok()));
    let spawned = outcome.map_err(drop_panic).ok().flatten();
    let fate = decide(&fate, if spawned.is_some() { PROMISED } else { VOID });
    (spawned, fate != VOID)
}
