//! Timing: how long jobs wait, and how long they run.

use super::{Machine, Turn};
use crate::{
    port::Platform,
    raw::{job::Job, lock::Guard},
    time::Instant,
    usage,
};

/// A reading of the clock. Where the tick is exact, it serves again until that moves.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    tick: Option<u32>,
    now: Instant,
}

impl Reading {
    pub(super) const NONE: Self = Self { tick: None, now: Instant::ZERO };

    #[inline(always)]
    fn is_current<K: Platform>(&self, platform: &K) -> bool {
        K::TICK_LAG.is_zero() && self.tick.is_some() && platform.tick() == self.tick
    }

    #[inline(always)]
    fn refresh<K: Platform>(&mut self, platform: &K) -> Instant {
        if !self.is_current(platform) {
            self.read(platform);
        }
        self.now
    }

    #[inline(never)]
    fn read<K: Platform>(&mut self, platform: &K) {
        let tick = if K::TICK_LAG.is_zero() { platform.tick() } else { None };
        *self = Self { tick, now: platform.now() };
    }

    #[inline]
    pub(crate) fn elapsed_nanos<K: Platform>(&self, platform: &K) -> u64 {
        if self.is_current(platform) { 0 } else { platform.now().nanos_since(self.now) }
    }
}

impl<K: Platform> Machine<K> {
    #[inline]
    pub(super) fn is_timing(&self) -> bool {
        self.timing && usage::TIMING.is_used()
    }

    /// Records when a job began to wait. A clock that has fallen behind cannot tell.
    #[inline(always)]
    pub(super) fn stamp(&mut self, job: &mut Job, guard: &Guard<'_, K>) {
        if self.is_timing() {
            job.meta_mut().time = self.read_stamp(guard);
        }
    }

    #[inline(never)]
    fn read_stamp(&mut self, guard: &Guard<'_, K>) -> Instant {
        if guard.is_clock_stale() { Instant::NEVER } else { self.clock.refresh(guard.platform()) }
    }

    /// Ends the timing of a turn's job, and begins that of the `next`.
    #[inline(always)]
    pub(super) fn measure(&mut self, turn: &mut Turn, next: Option<&Job>, guard: &Guard<'_, K>) {
        if self.is_timing() {
            self.measure_turn(turn, next, guard);
        } else {
            turn.is_timed = false;
        }
    }

    #[inline(never)]
    fn measure_turn(&mut self, turn: &mut Turn, next: Option<&Job>, guard: &Guard<'_, K>) {
        let (now, totals) = (self.clock.refresh(guard.platform()), &mut self.totals);
        if core::mem::replace(&mut turn.is_timed, next.is_some()) && now > turn.started.now {
            totals.ran_nanos = totals.ran_nanos.saturating_add(now.nanos_since(turn.started.now));
        }
        let Some(job) = next.map(Job::meta) else { return };
        (turn.started, turn.waited_nanos) = (self.clock, 0);
        // An expired job does not start, so its wait must not count towards the mean.
        if now > job.time && job.extras.deadline.get().is_none_or(|deadline| now < deadline) {
            turn.waited_nanos = now.nanos_since(job.time);
            totals.waited_nanos = totals.waited_nanos.saturating_add(turn.waited_nanos);
        }
        if !turn.is_nested {
            self.workers[turn.id].since = now;
        }
    }
}
