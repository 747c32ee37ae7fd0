//! Finding what a waiter may run, and telling when a wait for a lane could never end.

use alloc::vec::Vec;

use super::store::{
    Heap,
    entry::{Entries, IN_DEQUE, Place},
    lanes::Claim,
};
use crate::{
    executor::{ANY, Guard, Help, Want},
    port::Platform,
    queue::Store,
    raw::{
        job::{Header, Job, Location},
        waiters::{Interest, List},
    },
    types::{error::JoinError, time::Instant},
};

impl<K: Platform> Guard<'_, Heap<K>> {
    pub(super) fn help_with(&mut self, want: Want<'_>) -> Help {
        let claim = match want {
            Want::Job(job)
                if job.location() == Location::Queue && job.index.get() & IN_DEQUE == 0 =>
            {
                self.claim_job(job)
            }
            _ => self.claim_inside(want.topic()),
        };
        match claim {
            Some(Claim::Run(job)) => self.run_claimed(job),
            _ if self.help_families(want) => Help::LookAgain,
            Some(Claim::Blocked(lane)) => self.wait_for_lane(lane, want.topic()),
            None => Help::SLEEP,
        }
    }

    pub(super) fn run_claimed(&mut self, job: Job<Heap<K>>) -> Help {
        let terms = self.store.terms(&job);
        self.run_in_place(job, terms);
        Help::LookAgain
    }

    fn claim_job(&mut self, job: &Header) -> Option<Claim<Heap<K>>> {
        match Entries::of(job) {
            Some(entry)
                if matches!(self.store.entries[entry].place, Place::Ready | Place::Lane(_)) =>
            {
                Some(self.store.claim(entry))
            }
            Some(_) => None,
            None => self.store.remove(job).map(Claim::Run),
        }
    }

    /// The oldest queued task of the scope with this topic, or of a scope that is part of it or of that task.
    fn claim_inside(&mut self, topic: usize) -> Option<Claim<Heap<K>>> {
        let first_from =
            |store: &Heap<K>, scope| store.scoped.range((scope, 0, 0)..).next().copied();
        let own = first_from(&self.store, topic).filter(|task| task.0 == topic);
        let mut claim = own.map(|task| self.store.claim(task.2));
        let mut next = 0;
        while !matches!(claim, Some(Claim::Run(_)))
            && let Some((scope, _, entry)) = first_from(&self.store, next)
        {
            next = scope + 1;
            let group = self.store.job_at(entry).and_then(Job::group);
            if scope != topic && group.is_some_and(|group| group.signal.is_inside(topic)) {
                claim = match (claim, self.store.claim(entry)) {
                    (Some(blocked), Claim::Blocked(_)) => Some(blocked),
                    (_, inner) => Some(inner),
                };
            }
        }
        claim
    }

    pub(super) fn wait_for_lane(&mut self, lane: usize, topic: usize) -> Help {
        let me = Interest {
            also: lane + 1,
            thread: self.platform().thread_id(),
            ..Interest::about(topic)
        };
        if self.deadlocked_threads(lane, me).contains(&me.thread) {
            return Help::GiveUp(JoinError::DEADLOCK);
        }
        Help::Sleep { until: Instant::NEVER, also: me.also }
    }

    /// The last holder of a lane to go to sleep may be waiting for another holder, which has to fail.
    pub(super) fn wake_deadlocked(&mut self, me: Interest) {
        let blocked =
            self.waiters(List::Helpers).filter(|helper| helper.also != 0 && helper.also != ANY);
        let is_deadlocked = |helper: &Interest| {
            self.deadlocked_threads(helper.also - 1, me).contains(&helper.thread)
        };
        let is_running = self.flags().any(|(job, _)| job.thread == me.thread);
        let victim = { blocked }.find(|helper| is_running && is_deadlocked(helper));
        if let Some(victim) = victim {
            self.notify(List::Helpers, 1, &|helper| helper.thread == victim.thread);
        }
    }

    /// The thread of each running job of a lane.
    pub(super) fn holders(&self, lane: usize) -> Vec<usize> {
        let holds = |job: &Interest| {
            Entries::at(job.index).is_some_and(|entry| {
                self.store.lanes.is_within(self.store.entries[entry].lane, lane)
            })
        };
        self.flags().map(|(job, _)| job).filter(holds).map(|job| job.thread).collect()
    }

    /// The threads that hold a lane's permits, if each is asleep until the lane moves: it waits for a job that the
    /// lane holds back, or for one that such a thread is running. `me` is about to sleep.
    ///
    /// A thread that has been notified is no longer listed, so one that is about to go on never counts.
    fn deadlocked_threads(&self, lane: usize, me: Interest) -> Vec<usize> {
        // A paused lane may get its permits back.
        let state = self.store.lanes.states.get(lane);
        if state.is_none_or(|state| state.has_permit() || state.terms.limit == 0) {
            return Vec::new();
        }
        let running = self.flags().map(|(job, _)| job);
        let holders = self.holders(lane);
        let sleepers = self.waiters(List::Helpers).chain([me]);

        let mut stuck = Vec::new();
        while let Some(next) =
            sleepers.clone().filter(|sleeper| !stuck.contains(&sleeper.thread)).find(|sleeper| {
                let is_awaited =
                    |job: &Interest| job.topic == sleeper.topic || job.also == sleeper.topic;
                sleeper.also == lane + 1
                    || running.clone().filter(is_awaited).any(|job| stuck.contains(&job.thread))
            })
        {
            stuck.push(next.thread);
        }
        // A permit that no listed job holds is with a worker that is about to start its job, or has just ended it.
        let are_all_held = holders.len() == self.store.lanes.states[lane].running;
        if are_all_held && holders.iter().all(|holder| stuck.contains(holder)) {
            holders
        } else {
            Vec::new()
        }
    }
}
