//! Handles with a deadline or a lane, and a lane that can be steered.

use alloc::{sync::Arc, vec::Vec};
use core::{fmt, sync::atomic::Ordering, time::Duration};

use super::{
    HostPort,
    shared::HeapHandle,
    store::{
        Heap,
        entry::{Entries, Place},
        lanes::{Claim, LaneSpec, LaneState},
        waiters::Standing,
    },
};
use crate::{
    api::PoolHandle,
    executor::{ANY, Guard, Help},
    port::Platform,
    raw::waiters::{Interest, List},
    types::time::{Instant, nanos},
};

const DEEPEST: usize = 16;

/// # Deadlines and lanes
impl<P: HostPort> PoolHandle<P> {
    /// A handle whose tasks each have until `span` after their submission. At that time a task that has not
    /// started leaves the queue, and reads as [expired](crate::JoinError::is_expired). One that runs is
    /// interrupted.
    ///
    /// A wait for room and a timer's delay count towards the span, and a periodic task ends with it.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = ebbpool::ThreadPool::new(1);
    /// let hurried = pool.with_deadline(Duration::ZERO);
    /// assert!(hurried.submit(|| "stale")?.join().unwrap_err().is_expired());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn with_deadline(&self, span: Duration) -> Self {
        Self(self.0.modified(|modified| modified.modifiers.deadline = Some(span)))
    }

    /// A handle to a new lane: of the tasks given to it and its clones, at most `limit` run at
    /// once, and they start in order. One that waits in the lane holds no worker, and is one of the
    /// pool's queued tasks. A lane that is made from a lane is within both limits.
    ///
    /// It is still a handle to the whole pool: its `wait_idle` waits for every task, and its `shutdown` ends the
    /// pool. To wait for, pause or cancel only the lane's tasks, use a [`Lane`].
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::new(8);
    /// let database = pool.lane(2);
    /// let rows: usize = database.map(0..10, |table| table).values().sum();
    /// assert_eq!(rows, 45);
    /// ```
    ///
    /// # Panics
    ///
    /// Panics if `limit` is 0, or lanes nest more than 16 deep.
    #[must_use]
    #[track_caller]
    pub fn lane(&self, limit: usize) -> Self {
        assert!(limit > 0, "a lane with a limit of 0 could run no task: give it at least 1");
        Lane::new(self, limit).handle
    }

    /// A handle to the same lanes, with room for one more inside them. Its key has become an ordinary lane.
    #[track_caller]
    pub(super) fn for_inner_lane(&self) -> HeapHandle<P> {
        let key = self.0.key;
        let outer = self.0.modified(|modified| {
            let modifiers = &mut modified.modifiers;
            if key != 0 {
                modifiers.lane =
                    Some(Arc::new(LaneSpec::new(key, modifiers.key_limit, modifiers.lane.take())));
            }
        });
        let depth = outer.shared.modifiers.lane.iter().flat_map(|lane| lane.and_parents()).count();
        assert!(
            depth < DEEPEST,
            "lanes nest at most 16 deep: make each from the pool's own handle"
        );
        HeapHandle { key: 0, ..outer }
    }
}

/// A [lane](PoolHandle::lane) with its controls. Its clones steer the same lane.
///
/// ```
/// use ebbpool::{Lane, ThreadPool};
///
/// let pool = ThreadPool::new(8);
/// let uploads = Lane::new(&pool, 0); // paused
/// for file in 0..3 {
///     uploads.handle().execute(move || println!("sending {file}"))?;
/// }
/// assert_eq!((uploads.running(), uploads.queued()), (0, 3));
///
/// uploads.set_limit(2);
/// uploads.wait_idle();
/// assert_eq!(pool.stats().completed, 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Lane<P: HostPort> {
    handle: PoolHandle<P>,
    spec: Arc<LaneSpec>,
}

impl<P: HostPort> Lane<P> {
    /// A lane in `pool`, which may be any handle: the lane's tasks have its name, priority, deadline and lanes.
    /// With a `limit` of 0 it starts paused.
    ///
    /// # Panics
    ///
    /// Panics if lanes would nest more than 16 deep.
    #[must_use]
    #[track_caller]
    pub fn new(pool: &PoolHandle<P>, limit: usize) -> Self {
        let outer = pool.for_inner_lane();
        let id = pool.executor().lock().store.entries.next_serial();
        let spec = Arc::new(LaneSpec::new(id, limit, outer.shared.modifiers.lane.clone()));
        let handle = outer.modified(|modified| modified.modifiers.lane = Some(Arc::clone(&spec)));
        Self { handle: PoolHandle(handle), spec }
    }

    /// The handle to submit through. The handles that are made from it, keyed ones too, count as the lane's.
    #[must_use]
    pub fn handle(&self) -> PoolHandle<P> {
        self.handle.clone()
    }

    /// From now on, no task starts while `limit` are running. Those that run are left to finish.
    ///
    /// Zero pauses the lane. A shutdown lifts the pause, and the lane drains at its last limit.
    pub fn set_limit(&self, limit: usize) {
        let Some(mut pool) = self.lock() else { return };
        self.spec.limit.store(limit, Ordering::Relaxed);
        if limit > 0 {
            self.spec.resumes_at.store(limit, Ordering::Relaxed);
        }
        pool.store.set_limit(self.spec.terms());
        pool.staff();
    }

    /// The limit that was set last.
    #[must_use]
    pub fn limit(&self) -> usize {
        self.spec.limit.load(Ordering::Relaxed)
    }

    /// How many of its tasks are running.
    #[must_use]
    pub fn running(&self) -> usize {
        self.count(|lane| lane.running)
    }

    /// How many of its tasks are queued. Timers that are not yet due are not among them.
    #[must_use]
    pub fn queued(&self) -> usize {
        self.count(|lane| lane.jobs - lane.running - lane.aside)
    }

    /// Waits until none of its tasks is queued, running, or pending as a timer that runs once. So a retry that a
    /// task schedules through the lane is waited for too. A worker runs the lane's tasks in place meanwhile.
    ///
    /// # Panics
    ///
    /// Panics in one of the lane's own tasks, which would wait for itself.
    #[track_caller]
    pub fn wait_idle(&self) {
        assert!(
            self.wait_idle_timeout(Duration::MAX) || self.handle.is_forked(),
            "wait_idle in a task of the same lane would wait for itself: wait from outside the lane"
        );
    }

    /// As [`wait_idle`](Self::wait_idle), for at most `limit`, and says whether the lane is idle. In one of the
    /// lane's own tasks it gives false at once.
    #[must_use]
    pub fn wait_idle_timeout(&self, limit: Duration) -> bool {
        let until = self.handle.executor().after(nanos(limit));
        self.lock().is_some_and(|mut pool| pool.wait_for_idle_lane(&self.spec, until))
    }

    /// Cancels its queued tasks and its timers, and interrupts those that run. The lane can be used again at once,
    /// also by a task that this has interrupted: one that schedules its own retry should first check for that.
    /// It looks through all the pool's tasks that have a lane, name, priority or deadline.
    pub fn cancel_all(&self) {
        if let Some(mut pool) = self.lock()
            && pool.store.lanes.find(self.spec.id).is_some()
        {
            pool.cancel_lane(self.spec.id);
        }
    }

    fn lock(&self) -> Option<Guard<'_, Heap<P::Platform>>> {
        (!self.handle.is_forked()).then(|| self.handle.executor().lock())
    }

    fn count(&self, read: fn(&LaneState<Heap<P::Platform>>) -> usize) -> usize {
        let Some(mut pool) = self.lock() else { return 0 };
        pool.catch_up();
        pool.store.lanes.find(self.spec.id).map_or(0, |lane| read(&pool.store.lanes.states[lane]))
    }
}

impl<P: HostPort> Clone for Lane<P> {
    fn clone(&self) -> Self {
        Self { handle: self.handle.clone(), spec: Arc::clone(&self.spec) }
    }
}

impl<P: HostPort> fmt::Debug for Lane<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lane").field("limit", &self.limit()).finish_non_exhaustive()
    }
}

impl<K: Platform> Guard<'_, Heap<K>> {
    /// Whether the entry that a header's `index` names is in the lane with this id.
    fn is_in_lane(store: &Heap<K>, index: u32, id: u64) -> bool {
        let lane = Entries::at(index).and_then(|entry| store.entries[entry].lane);
        store.lanes.chain(lane).any(|(_, lane)| lane.terms.id == id)
    }

    fn cancel_lane(&mut self, id: u64) {
        // All in one critical section, so that no task that is submitted later is reached.
        let store = &self.store;
        let mut entries =
            Vec::from_iter(store.entries.iter().map(|(index, entry)| (entry.serial, index)));
        entries.retain(|(_, index)| Self::is_in_lane(store, *index as u32 + 1, id));
        entries.sort_unstable();
        let mut jobs = Vec::from_iter(
            entries
                .iter()
                .rev()
                .filter_map(|(_, index)| self.store.withdraw(*index, Standing::Accepted)),
        );
        jobs.extend(core::iter::from_fn(|| {
            self.remove_first_task(&|store, job| Self::is_in_lane(store, job.index.get(), id))
        }));
        jobs.iter().for_each(|job| job.set_location(crate::raw::job::Location::Nowhere));
        self.set_alarm();

        let running = self.flags().filter(|(job, _)| Self::is_in_lane(&self.store, job.index, id));
        running.for_each(|(_, flag)| flag.store(true, Ordering::Release));
        self.as_guest(|pool| pool.deliver_interrupt(None));
        self.discard_all(jobs.into_iter().rev());
    }

    fn wait_for_idle_lane(&mut self, spec: &LaneSpec, until: Instant) -> bool {
        let (topic, me) = (core::ptr::from_ref(spec).addr(), self.platform().thread_id());
        if self
            .flags()
            .any(|(job, _)| job.thread == me && Self::is_in_lane(&self.store, job.index, spec.id))
        {
            return false;
        }
        let helps = until == Instant::NEVER && self.platform().current_worker().is_some();
        while let Some(lane) =
            self.store.lanes.find(spec.id).filter(|lane| !self.store.lanes.states[*lane].is_idle())
        {
            self.store.lanes.states[lane].idle_topic = topic;
            if helps {
                if let Help::Sleep { until, also } = self.help_lane(lane) {
                    self.sleep_as_waiter(topic, also, until);
                }
            } else if until != Instant::NEVER && self.platform().now() >= until {
                return false;
            } else {
                self.wait(List::Joiners, Interest::about(topic), until);
            }
        }
        true
    }

    /// For a worker that waits for all of a lane's tasks.
    fn help_lane(&mut self, lane: usize) -> Help {
        let (now, store) = (self.platform().now(), &self.store);
        if self.alarm.is_some_and(|alarm| alarm.at <= now) {
            self.catch_up();
            return Help::LookAgain;
        }
        let is_queued = |place| matches!(place, Place::Ready | Place::Lane(_));
        let queued = store
            .entries
            .iter()
            .filter(|(_, entry)| is_queued(entry.place) && store.lanes.is_within(entry.lane, lane));
        let first = store
            .first_in_lane(lane)
            .or_else(|| queued.min_by_key(|(_, entry)| entry.serial).map(|(index, _)| index));
        match first.map(|entry| self.store.claim(entry)) {
            Some(Claim::Run(job)) => self.run_claimed(job),
            _ => {
                self.store.lanes.states[lane].is_awaited = true;
                Help::Sleep {
                    until: self.alarm.map_or(Instant::NEVER, |alarm| alarm.at),
                    also: ANY,
                }
            }
        }
    }
}
