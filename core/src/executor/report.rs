//! Reading the pool.

use super::{Executor, Extension, Guard};
use crate::types::{
    name::Name,
    stats::{Running, Stats, Timing},
    time::{Instant, duration},
};

impl<Q: Extension> Executor<Q> {
    #[inline(never)]
    pub(crate) fn stats(&self) -> Stats {
        let pool = self.lock();
        let stats = pool.counts();
        let Some(now) = pool.time_if_timing() else { return stats };
        let running = pool
            .store
            .seats()
            .iter()
            .filter(|seat| seat.is_running)
            .filter_map(|seat| seat.since)
            .min();
        let oldest = pool.store.oldest().finite().filter(|_| stats.queued > 0);
        let (waited, ran) = (pool.totals.waited_nanos, pool.totals.ran_nanos);
        // A chip divides slowly, so that is left until the lock is free.
        drop(pool);
        let age = |since: Option<Instant>| since.map(|since| now.since(since));
        let timing = Timing {
            waited: duration(waited),
            ran: duration(ran),
            oldest_queued: age(oldest),
            longest_running: age(running),
        };
        Stats { timing: Some(timing), ..stats }
    }

    /// The first running task from slot `first` on.
    pub(crate) fn running(&self, first: usize) -> Option<Running> {
        let pool = self.lock();
        let (worker, seat) =
            pool.store.seats().iter().enumerate().skip(first).find(|(_, seat)| seat.is_running)?;
        let (name, times) = (seat.name, pool.time_if_timing().zip(seat.since));
        drop(pool);
        Some(Running { worker, name, elapsed: times.map(|(now, since)| now.since(since)) })
    }
}

impl<Q: Extension> Guard<'_, Q> {
    /// All of the stats but the timing. A job that a worker is coming for counts as active.
    pub(crate) fn counts(&self) -> Stats {
        let spoken_for = self.coming.min(self.store.ready());
        let mut stats = Stats {
            state: self.ctl().state(),
            size: self.live(),
            active: self.busy + spoken_for,
            queued: self.store.queued() - spoken_for,
            largest: self.largest,
            core_size: self.settings.core_size,
            max_size: self.settings.max_size,
            queue_capacity: self.settings.queue.capacity(),
            timers: self.store.timers(),
            accepted: self.accepted,
            completed: self.completed,
            cancelled: self.totals.cancelled,
            expired: self.totals.expired,
            rejected: self.totals.rejected,
            panicked: self.totals.panicked,
            missed_runs: self.totals.missed_runs,
            timing: None,
        };
        Q::adjust_stats(self, &mut stats);
        stats
    }

    pub(crate) fn pool_name(&self) -> Name {
        self.name.clone().unwrap_or_else(|| "".into())
    }
}
