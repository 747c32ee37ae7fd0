//! What the tests on OS threads share: gates to order events, and counters of each task's fate.

pub mod careless;
pub mod isolation;
#[cfg(doctest)]
mod manual;
pub mod shared;

use std::{
    fs,
    sync::{
        Arc, Condvar, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use ebbpool::PoolHandle;

/// How long a test waits for what should happen at once, before it fails instead of hanging.
pub const PATIENCE: Duration = Duration::from_secs(20);

/// Waits until another thread has made `condition` true.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "the condition never held");
        thread::yield_now();
    }
}

/// The number in one `field` of Linux's record of this process. `None` where the system does not tell.
pub fn process_status(field: &str) -> Option<u64> {
    // Wine has the file too, but not for the calling program.
    let status =
        fs::read_to_string("/proc/self/status").ok().filter(|_| cfg!(target_os = "linux"))?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    Some(value.unwrap().trim_end_matches("kB").trim().parse().unwrap())
}

/// Holds threads until it is opened.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<GateState>, Condvar)>);

#[derive(Default)]
struct GateState {
    is_open: bool,
    arrivals: usize,
}

impl Gate {
    /// Arrives, and waits until the gate is open.
    #[track_caller]
    pub fn pass(&self) {
        self.change(|state| state.arrivals += 1);
        self.wait_until(|state| state.is_open, "the gate never opened");
    }

    /// Waits until `arrivals` threads in all have reached the gate.
    #[track_caller]
    pub fn await_arrivals(&self, arrivals: usize) {
        self.wait_until(|state| state.arrivals >= arrivals, "too few threads reached the gate");
    }

    /// Lets everyone through, now and later.
    pub fn open(&self) {
        self.change(|state| state.is_open = true);
    }

    /// A task that passes this gate.
    pub fn task(&self) -> impl FnOnce() + Send + use<> {
        let gate = self.clone();
        move || gate.pass()
    }

    fn change(&self, change: impl FnOnce(&mut GateState)) {
        change(&mut self.0.0.lock().unwrap());
        self.0.1.notify_all();
    }

    #[track_caller]
    fn wait_until(&self, is_ready: impl Fn(&GateState) -> bool, failure: &str) {
        let (state, changed) = &*self.0;
        let waited =
            changed.wait_timeout_while(state.lock().unwrap(), PATIENCE, |state| !is_ready(state));
        let timed_out = waited.unwrap().1.timed_out();
        assert!(!timed_out, "{failure}");
    }
}

/// Keeps workers busy until it is dropped.
#[must_use]
pub struct Occupied(Gate);

/// Gives `pool` this many tasks that block, and waits until all of them run.
#[track_caller]
pub fn occupy(pool: &PoolHandle, workers: usize) -> Occupied {
    let occupied = Occupied(Gate::default());
    for _ in 0..workers {
        pool.try_execute(occupied.0.task()).unwrap();
    }
    occupied.0.await_arrivals(workers);
    occupied
}

impl Drop for Occupied {
    fn drop(&mut self) {
        self.0.open();
    }
}

/// Counts the tasks that it makes: how many ran, and how many were dropped unrun.
#[derive(Clone, Default)]
pub struct Fates(Arc<[AtomicUsize; 2]>);

impl Fates {
    /// A task that does nothing but be counted.
    pub fn task(&self) -> impl FnOnce() + Send + use<> {
        struct Fate(Fates, bool);
        impl Drop for Fate {
            fn drop(&mut self) {
                self.0.0[usize::from(self.1)].fetch_add(1, SeqCst);
            }
        }
        let fate = Fate(self.clone(), false);
        move || {
            let mut fate = fate;
            fate.1 = true;
        }
    }

    /// Tasks that have run.
    pub fn ran(&self) -> usize {
        self.0[1].load(SeqCst)
    }

    /// Tasks that were dropped without running.
    pub fn dropped(&self) -> usize {
        self.0[0].load(SeqCst)
    }
}

/// Calls its closure when it is dropped.
pub struct OnDrop<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}
