//! Reading the machine.

use super::Machine;
use crate::{
    port::Platform,
    raw::lock::Guard,
    stats::{Running, Stats, Timing},
    time::{Instant, duration},
};

/// [`Timing`] in nanoseconds. A chip divides slowly, so that is left until the lock is free.
pub(crate) struct Nanos {
    waited: u64,
    ran: u64,
    oldest_queued: Option<u64>,
    longest_running: Option<u64>,
}

impl From<Nanos> for Timing {
    fn from(nanos: Nanos) -> Self {
        Self {
            waited: duration(nanos.waited),
            ran: duration(nanos.ran),
            oldest_queued: nanos.oldest_queued.map(duration),
            longest_running: nanos.longest_running.map(duration),
        }
    }
}

impl<K: Platform> Machine<K> {
    /// All but the timing.
    pub(crate) fn stats(&self) -> Stats {
        let buffered = self.buffering.totals();
        Stats {
            state: self.state(),
            size: self.live(),
            active: self.workers.busy,
            queued: self.queue.len() + self.lanes.len() + buffered.queued,
            largest: self.workers.largest,
            core_size: self.settings.core_size,
            max_size: self.settings.max_size,
            queue_capacity: self.settings.queue.capacity(),
            timers: self.timers.len(),
            accepted: self.accepted + buffered.accepted,
            completed: self.completed + buffered.completed,
            cancelled: self.totals.cancelled,
            expired: self.totals.expired,
            rejected: self.totals.rejected,
            panicked: self.totals.panicked,
            missed_runs: self.totals.missed_runs,
            timing: None,
        }
    }

    pub(crate) fn active(&self) -> usize {
        self.workers.busy
    }

    pub(crate) fn timing(&self, guard: &Guard<'_, K>) -> Option<Nanos> {
        let now = self.is_timing().then(|| guard.now())?;
        let queued = self.queue.oldest_candidates().chain(self.lanes.oldest_candidates());
        let running = self.workers.slots.iter().filter(|worker| worker.is_running());
        let age = |since: Option<Instant>| since.map(|since| now.nanos_since(since));
        Some(Nanos {
            waited: self.totals.waited_nanos,
            ran: self.totals.ran_nanos,
            oldest_queued: age(queued.map(|job| job.time).min()),
            longest_running: age(running.map(|worker| worker.since).min()),
        })
    }

    /// The first running task from slot `first` on, and for how many nanoseconds it has run.
    pub(crate) fn running(
        &self,
        first: usize,
        guard: &Guard<'_, K>,
    ) -> Option<(Running, Option<u64>)> {
        let mut slots = self.workers.slots.iter().enumerate().skip(first);
        let (worker, slot) = slots.find(|(_, slot)| slot.is_running())?;
        let since = slot.since.as_deadline().filter(|_| self.is_timing());
        Some((
            Running { worker, name: slot.name, elapsed: None },
            since.map(|since| guard.now().nanos_since(since)),
        ))
    }
}
