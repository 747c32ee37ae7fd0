//! Delivers jobs, with a limit for each host and retries that back off.
//!
//! It is generic over the pool, so its tests run on the manual clock.

use std::{
    collections::BTreeSet,
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use ebbpool::{HostPort, Keyed, Lane, PoolHandle};

const AT_ONCE: usize = 8;
const AT_ONCE_FOR_A_HOST: usize = 2;
const FIRST_BACK_OFF: Duration = Duration::from_millis(100);
/// No retry is planned for later than this after a job's first attempt.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Job {
    pub host: String,
    pub message: String,
}

type Deliver = dyn Fn(&Job) -> io::Result<()> + Send + Sync;

pub struct Sender<P: HostPort> {
    pool: PoolHandle<P>,
    lane: Lane<P>,
    hosts: Keyed<String, P>,
    deliver: Box<Deliver>,
    unfinished: Mutex<BTreeSet<Job>>,
}

impl<P: HostPort> Sender<P> {
    pub fn new(
        pool: &PoolHandle<P>,
        deliver: impl Fn(&Job) -> io::Result<()> + Send + Sync + 'static,
    ) -> Arc<Self> {
        let lane = Lane::new(pool, AT_ONCE);
        let hosts = lane.handle().keyed().with_limit(AT_ONCE_FOR_A_HOST);
        let (pool, deliver) = (pool.handle(), Box::new(deliver));
        Arc::new(Self { pool, lane, hosts, deliver, unfinished: Mutex::default() })
    }

    pub fn send(self: &Arc<Self>, job: Job) {
        self.unfinished.lock().unwrap().insert(job.clone());
        self.attempt_after(Duration::ZERO, job, None);
    }

    /// Lets the running deliveries finish, and starts no more.
    pub fn pause(&self) {
        self.lane.set_limit(0);
    }

    pub fn resume(&self) {
        self.lane.set_limit(AT_ONCE);
    }

    /// Waits until no job is queued, running or due for a retry. Gives those that were not delivered.
    pub fn finish(&self) -> BTreeSet<Job> {
        self.lane.wait_idle();
        self.unfinished.lock().unwrap().clone()
    }

    fn attempt_after(self: &Arc<Self>, delay: Duration, job: Job, first_try: Option<Duration>) {
        let (sender, host) = (Arc::clone(self), self.hosts.lane(job.host.clone()));
        // A pool that is shut down refuses, and the job stays among the unfinished.
        _ = host.schedule(delay, move || sender.attempt(job, delay, first_try));
    }

    fn attempt(self: Arc<Self>, job: Job, waited: Duration, first_try: Option<Duration>) {
        let first_try = first_try.unwrap_or_else(|| self.pool.now());
        if (self.deliver)(&job).is_ok() {
            self.unfinished.lock().unwrap().remove(&job);
            return;
        }
        // The wait is a timer, so it holds neither a worker nor one of the host's permits.
        let back_off = FIRST_BACK_OFF.max(2 * waited);
        if self.pool.now() + back_off <= first_try + PATIENCE {
            self.attempt_after(back_off, job, Some(first_try));
        }
    }
}
