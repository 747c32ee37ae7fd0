//! Starting a thread through the user's factory, which may do anything with the work.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering},
    },
    thread::{self, JoinHandle},
};

use ebbpool_core::drop_panic;

pub(crate) type Work = Box<dyn FnOnce() + Send>;
pub(crate) type Factory = dyn Fn(thread::Builder, Work) -> io::Result<JoinHandle<()>> + Send + Sync;

const UNDECIDED: u8 = 0;
const RUNNING: u8 = 1;
const PROMISED: u8 = 2;
const VOID: u8 = 3;

/// The work as a factory gets it. A factory may fail after it has started the thread, or succeed and
/// then never call the work; whichever side moves `fate` first decides.
struct SpawnGuard {
    work: Option<Work>,
    fate: Arc<AtomicU8>,
    starter: thread::ThreadId,
}

fn decide(fate: &AtomicU8, choice: u8) -> u8 {
    let moved = fate.compare_exchange(UNDECIDED, choice, Ordering::Relaxed, Ordering::Relaxed);
    moved.map_or_else(|decided| decided, |_| choice)
}

impl Drop for SpawnGuard {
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

/// Gives the thread, if the factory returned one, and whether `work` runs.
pub(crate) fn call_factory(
    factory: &Factory,
    builder: thread::Builder,
    work: Work,
) -> (Option<JoinHandle<()>>, bool) {
    let fate = Arc::new(AtomicU8::new(UNDECIDED));
    let guard =
        SpawnGuard { work: Some(work), fate: Arc::clone(&fate), starter: thread::current().id() };
    let outcome =
        catch_unwind(AssertUnwindSafe(|| factory(builder, Box::new(|| drop(guard))).ok()));
    let spawned = outcome.map_err(drop_panic).ok().flatten();
    let fate = decide(&fate, if spawned.is_some() { PROMISED } else { VOID });
    (spawned, fate != VOID)
}
