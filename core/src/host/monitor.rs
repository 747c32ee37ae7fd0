//! The one thread that is no worker. It acts when every worker may be stuck: it expires tasks at their deadlines,
//! and it resizes an adaptive pool. It is started when there is such work, and ends soon after there is none.

use alloc::boxed::Box;
use core::time::Duration;

use super::store::{Heap, entry::Entries, waiters::Standing};
use crate::{
    ctl::State,
    executor::{Executor, Guard, topics},
    port::Platform,
    raw::{
        job::Location,
        waiters::{Interest, List},
    },
    types::{error::JoinError, stats::Stats, time::Instant},
};

/// How long the thread stays with nothing to do, so that a trickle of deadlines does not start one each.
const LINGER: Duration = Duration::from_millis(500);

/// It waits for the pool's termination, and can be told apart there by this.
const INTEREST: Interest = Interest { also: 1, ..Interest::about(topics::TERMINATION) };

/// Chooses the size of an adaptive pool. The pool calls it with its lock free.
pub trait Sizer: Send {
    /// Gives the most workers that the pool should have, and the time until the next call. The pool keeps that
    /// between its core and max sizes. Calls begin when a task has to wait, and go on until the pool is idle.
    fn sample(&mut self, now: Instant, stats: &Stats) -> (usize, Duration);

    /// The pool is idle, and has gone back to its core size.
    fn reset(&mut self);
}

pub(crate) struct Watch {
    /// Whether a task that has to wait is to begin the sampling.
    awaits_backlog: bool,
    /// Whether the thread has to be started or woken.
    is_wanted: bool,
    /// When the thread will next look, if there is one.
    wakes_at: Option<Instant>,
    next_sample: Instant,
    sizer: Option<Box<dyn Sizer>>,
}

impl Watch {
    pub(super) const NEW: Self = Self {
        awaits_backlog: false,
        is_wanted: false,
        wakes_at: None,
        next_sample: Instant::NEVER,
        sizer: None,
    };

    pub(super) fn set_sizer(&mut self, sizer: Box<dyn Sizer>) {
        (self.sizer, self.awaits_backlog) = (Some(sizer), true);
    }

    /// Asks the thread to look by then, and says whether it has to be told.
    #[inline]
    pub(super) fn want_by(&mut self, time: Instant) -> bool {
        self.is_wanted |= self.wakes_at.is_none_or(|wakes_at| time < wakes_at);
        self.is_wanted
    }
}

impl<K: Platform> Guard<'_, Heap<K>> {
    #[inline]
    pub(super) fn wants_sample(&self) -> bool {
        self.store.watch.awaits_backlog && self.backlog() > 0
    }

    /// Starts or wakes the thread, if it is wanted. Says whether it has freed the lock.
    pub(super) fn call_monitor(&mut self) -> bool {
        if self.wants_sample() {
            let watch = &mut self.store.watch;
            (watch.awaits_backlog, watch.next_sample, watch.is_wanted) =
                (false, Instant::ZERO, true);
        }
        if !core::mem::take(&mut self.store.watch.is_wanted)
            || self.ctl().has_reached(State::Tidying)
        {
            return false;
        } else if self.store.watch.wakes_at.replace(Instant::ZERO).is_some() {
            self.notify(List::Joiners, 1, &|waiter| {
                waiter.topic == INTEREST.topic && waiter.also == INTEREST.also
            });
            return false;
        }
        let platform = self.platform();
        if self.as_guest(|pool| pool.unlocked(|| platform.spawn_monitor().is_err())) {
            // The next deadline or backlog tries again.
            let watch = &mut self.store.watch;
            (watch.wakes_at, watch.awaits_backlog) = (None, watch.sizer.is_some());
        }
        self.try_terminate();
        true
    }

    fn expire_due(&mut self) {
        loop {
            let now = self.platform().now();
            let store = &mut self.store;
            let Some(entry) = store.expiries.pop(now, &store.entries) else { return };
            // A periodic task that is running is watched again when it is next due.
            store.entries[entry].is_watched = false;
            let job = store.withdraw(entry, Standing::Expired);
            if let Some(job) =
                job.or_else(|| self.remove_first_task(&|_, job| Entries::of(job) == Some(entry)))
            {
                self.totals.expired += 1;
                job.set_location(Location::Nowhere);
                self.set_alarm();
                self.as_guest(|pool| pool.discard_removed(job, JoinError::EXPIRED));
                self.try_terminate();
            }
        }
    }

    fn sample_if_due(&mut self) {
        let now = self.platform().now();
        if now < self.store.watch.next_sample {
            return;
        }
        let Some(mut sizer) = self.store.watch.sizer.take() else { return };
        let stats = (!self.is_idle()).then(|| self.counts());
        let answer = self.call_user(|| match stats {
            Some(stats) => Some(sizer.sample(now, &stats)),
            None => (sizer.reset(), None).1,
        });
        let (wanted, pause) = answer.flatten().unzip();
        let watch = &mut self.store.watch;
        (watch.sizer, watch.awaits_backlog) = (Some(sizer), pause.is_none());
        watch.next_sample = pause.map_or(Instant::NEVER, |pause| now.plus(pause));

        let max = wanted.unwrap_or(0).clamp(self.settings.core_size.max(1), self.settings.max_size);
        if core::mem::replace(&mut self.max, max) > max {
            self.resized();
        }
        self.staff();
    }
}

/// The body of the thread.
pub(super) fn run<K: Platform>(executor: &Executor<Heap<K>>) {
    let (mut pool, mut leaves_at) = (executor.lock(), Instant::NEVER);
    loop {
        pool.store.watch.wakes_at = Some(Instant::ZERO);
        pool.expire_due();
        pool.sample_if_due();

        let (now, store) = (executor.platform.now(), &mut pool.store);
        let next = store.expiries.first(&store.entries).min(store.watch.next_sample);
        leaves_at =
            if next == Instant::NEVER { leaves_at.min(now.plus(LINGER)) } else { Instant::NEVER };
        if now >= leaves_at || pool.ctl().state() == State::Terminated {
            pool.store.watch.wakes_at = None;
            return;
        }
        pool.store.watch.wakes_at = Some(next.min(leaves_at));
        if next > now {
            pool.wait(List::Joiners, INTEREST, next.min(leaves_at));
        }
    }
}
