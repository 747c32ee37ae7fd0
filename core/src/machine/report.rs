//! Reading the machine.

use core::time::Duration;

use super::{Machine, Phase, Platform};
use crate::{
    queue::Item,
    stats::{Stats, Timing},
    storage::Storage,
    time::{Instant, Tally},
};

impl<S: Storage, K: Platform> Machine<S, K> {
    pub(crate) fn stats(&mut self, port: &K) -> Stats {
        Stats {
            state: self.state(),
            size: self.live(),
            active: self.crew.busy(),
            queued: self.backlog.len(),
            largest: self.largest,
            core_size: self.settings.core_size,
            max_size: self.settings.max_size,
            queue_capacity: self.settings.queue.capacity(),
            timers: self.timers().map_or(0, |timers| timers.pending.len()),
            completed: self.completed,
            rejected: self.rejected,
            panicked: self.panicked,
            missed_runs: self.timers().map_or(0, |timers| timers.missed_runs),
            timing: self.is_timing().then(|| self.timing(port.now())),
        }
    }

    fn timing(&mut self, now: Instant) -> Timing {
        let workers = self.crew.all().iter();
        let running =
            workers.filter(|worker| worker.phase == Phase::Busy && worker.mailbox.is_hole());
        let first_start = running.map(|worker| worker.busy_since.get()).min();
        Timing {
            waited: Duration::from_nanos(self.waited.get()),
            ran: Duration::from_nanos(self.ran.get()),
            oldest_queued: self.backlog.oldest().map(|accepted| now.since(accepted)),
            longest_running: first_start.map(|start| now.since(Instant::from_nanos(start))),
        }
    }
}
