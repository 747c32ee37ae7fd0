//! Small pools, and ways to watch them.

use std::{
    any::Any,
    panic::{self, AssertUnwindSafe},
    sync::{Arc, Mutex, mpsc},
    thread::{self, ThreadId},
    time::Duration,
};

use ebbpool::{
    Builder, Context, Interrupted, JoinError, Policy, PoolHandle, Queue, RejectReason, Rejected,
    TaskHandle, ThreadPool,
};
pub use ebbpool_host_tests::OnDrop;
use ebbpool_host_tests::{Gate, Occupied, PATIENCE, occupy};

/// A wait that a test expects to run out.
pub const MOMENT: Duration = Duration::from_millis(10);

pub const HOUR: Duration = Duration::from_secs(3600);

pub fn sized(core: usize, max: usize, queue: Queue) -> Builder {
    ThreadPool::builder().core_size(core).max_size(max).queue(queue)
}

pub fn pool(core: usize, max: usize, queue: Queue) -> ThreadPool {
    sized(core, max, queue).build().unwrap()
}

/// One worker and one queue slot.
pub fn tiny(policy: Policy) -> ThreadPool {
    sized(1, 1, Queue::Bounded(1)).policy(policy).build().unwrap()
}

/// Fills a pool of one worker and one queue slot, and gives the queued task's handle.
pub fn saturate(pool: &PoolHandle) -> (Occupied, TaskHandle<()>) {
    (occupy(pool, 1), pool.try_submit(|| ()).unwrap())
}

/// A tiny pool for each policy. The custom one's handler drops every task.
pub fn under_every_policy() -> impl Iterator<Item = ThreadPool> {
    use Policy::*;
    let custom = sized(1, 1, Queue::Bounded(1)).rejection_handler(|full| drop(full.take()));
    let plain = [Abort, CallerRuns, Discard, DiscardOldest, Block, BlockFor(HOUR)];
    plain.into_iter().map(tiny).chain([custom.build().unwrap()])
}

/// Size, active and queued.
pub fn load(pool: &PoolHandle) -> (usize, usize, usize) {
    let stats = pool.stats();
    (stats.size, stats.active, stats.queued)
}

/// Completed, rejected and panicked.
pub fn counts(pool: &PoolHandle) -> (u64, u64, u64) {
    let stats = pool.stats();
    (stats.completed, stats.rejected, stats.panicked)
}

#[track_caller]
pub fn refusal<T, F>(outcome: Result<T, Rejected<F>>) -> RejectReason {
    outcome.err().expect("the task was not refused").reason()
}

#[track_caller]
pub fn assert_terminates(pool: &PoolHandle) {
    assert!(pool.await_termination(PATIENCE), "{}", pool.stats());
}

pub fn here() -> ThreadId {
    thread::current().id()
}

pub fn thread_name() -> String {
    thread::current().name().unwrap().into()
}

/// Panics, without the cost and noise of the panic hook.
pub fn fail<T>(message: &'static str) -> T {
    panic::resume_unwind(Box::new(message))
}

#[track_caller]
fn text(payload: Box<dyn Any + Send>) -> String {
    let literal = payload.downcast_ref::<&str>().map(|&text| text.into());
    literal.unwrap_or_else(|| *payload.downcast().unwrap())
}

/// The message that `code` panics with.
#[track_caller]
pub fn panic_of<T>(code: impl FnOnce() -> T) -> String {
    text(panic::catch_unwind(AssertUnwindSafe(code)).err().expect("there was no panic"))
}

/// A task's result in a form that compares: its error is "cancelled", "discarded" or the panic.
pub fn told<T>(result: Result<T, JoinError>) -> Result<T, String> {
    result.map_err(|error| match (error.is_cancelled(), error.is_discarded(), error.is_panic()) {
        (true, false, false) => "cancelled".into(),
        (false, true, false) => "discarded".into(),
        (false, false, true) => text(error.into_panic()),
        causes => panic!("a task ended for the causes {causes:?}"),
    })
}

/// Why a task gave no value, as `told` puts it.
#[track_caller]
pub fn failure<T>(result: Result<T, JoinError>) -> String {
    told(result).err().expect("the task gave a value")
}

pub type Task<T> = Box<dyn FnOnce(&mut Context<'_>) -> T + Send>;

pub fn with_context<T>(task: impl FnOnce() -> T + Send + 'static) -> Task<T> {
    Box::new(|_| task())
}

/// A task that passes `gate`, and then sleeps until it is interrupted.
pub fn sleeper(
    gate: &Gate,
) -> impl FnOnce(&mut Context<'_>) -> Result<(), Interrupted> + Send + use<> {
    let gate = gate.clone();
    move |context| {
        gate.pass();
        context.sleep(PATIENCE)
    }
}

/// A gate that only counts arrivals.
pub fn open_gate() -> Gate {
    let gate = Gate::default();
    gate.open();
    gate
}

/// Starts a `sleeper`, and waits until it runs.
pub fn start_sleeper(pool: &PoolHandle) -> TaskHandle<Result<(), Interrupted>> {
    let started = open_gate();
    let handle = pool.submit_with(sleeper(&started)).unwrap();
    started.await_arrivals(1);
    handle
}

/// Runs `code` on a worker of `pool`.
#[track_caller]
pub fn on_worker<T: Send + 'static>(
    pool: &PoolHandle,
    code: impl FnOnce(&PoolHandle) -> T + Send + 'static,
) -> T {
    let own = pool.handle();
    let handle = pool.submit(move || code(&own)).unwrap();
    assert!(handle.wait_timeout(PATIENCE), "the worker is stuck");
    told(handle.join()).unwrap()
}

/// Events from any thread, in order.
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T: Send> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn push(&self, event: T) {
        self.0.lock().unwrap().push(event);
    }

    pub fn len(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    /// A task or hook that logs `event`.
    pub fn task(&self, event: T) -> impl Fn() + Send + Sync + use<T>
    where
        T: Clone + Sync,
    {
        let log = self.clone();
        move || log.push(event.clone())
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// A call that is blocked on a thread of its own.
pub struct Blocked<T>(mpsc::Receiver<T>);

/// Makes `call` on a new thread, and checks that it does not return.
#[track_caller]
pub fn blocked<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> Blocked<T> {
    let (sender, receiver) = mpsc::channel();
    let started = open_gate();
    let start = started.task();
    thread::spawn(move || {
        start();
        drop(sender.send(call()));
    });
    started.await_arrivals(1);
    let blocked = Blocked(receiver);
    blocked.assert_still_waits();
    blocked
}

/// As `blocked`, for a call on `pool`.
#[track_caller]
pub fn blocked_on<T: Send + 'static>(
    pool: &PoolHandle,
    call: impl FnOnce(&PoolHandle) -> T + Send + 'static,
) -> Blocked<T> {
    let pool = pool.handle();
    blocked(move || call(&pool))
}

impl<T> Blocked<T> {
    #[track_caller]
    pub fn assert_still_waits(&self) {
        let outcome = self.0.recv_timeout(MOMENT).err();
        assert_eq!(outcome, Some(mpsc::RecvTimeoutError::Timeout), "the call did not wait");
    }

    #[track_caller]
    pub fn finish(self) -> T {
        self.0.recv_timeout(PATIENCE / 2).expect("the call never returned")
    }
}
