//! `lanes.rs`, for a build with no heap: no job has a lane.
#![cfg_attr(false, mutants::skip)]

use super::Machine;
use crate::{
    extras::Extras,
    meta::Meta,
    port::Platform,
    raw::{
        job::{Job, Tracked},
        lock::Guard,
    },
};

pub(super) struct Lanes;

impl Lanes {
    pub(super) const NEW: Self = Self;

    pub(super) fn load(&self) -> usize {
        0
    }

    pub(super) fn len(&self) -> usize {
        0
    }

    pub(super) fn are_in_use(&self) -> bool {
        false
    }

    pub(super) fn are_free(&self, _: &Extras) -> bool {
        true
    }

    pub(super) fn has_any_caller(&self) -> bool {
        false
    }

    pub(super) fn has_caller<K: Platform>(&self, _: &Guard<'_, K>) -> bool {
        false
    }

    pub(super) fn remove<K: Platform>(
        &mut self,
        _: &Tracked,
        _: usize,
        _: &Guard<'_, K>,
    ) -> Option<Job> {
        None
    }

    pub(super) fn is_deadlocked<K: Platform>(
        &self,
        _: &Tracked,
        _: usize,
        _: &Guard<'_, K>,
    ) -> bool {
        false
    }

    pub(super) fn oldest_candidates(&self) -> impl Iterator<Item = &Meta> {
        core::iter::empty()
    }
}

impl<K: Platform> Machine<K> {
    pub(super) fn enter_lanes(&mut self, job: Job, _: &mut Guard<'_, K>) -> Option<Job> {
        Some(job)
    }

    pub(super) fn enter_free_lanes(&mut self, job: Job) -> Job {
        job
    }

    pub(super) fn enter_lanes_on_caller(&mut self, job: Job) -> Job {
        job
    }

    pub(crate) fn leave_lanes_on_caller(&mut self, _: &Extras, _: &mut Guard<'_, K>) {}

    pub(super) fn leave_lanes(&mut self, _: &Extras, _: u8, _: &mut Guard<'_, K>) -> bool {
        false
    }

    pub(super) fn find_workers_for_lanes(&mut self, _: &mut Guard<'_, K>) {}

    pub(super) fn help_lane(&mut self, _: usize, _: &mut Guard<'_, K>) -> Option<Job> {
        None
    }

    pub(super) fn sweep_lanes(&mut self, _: &mut Guard<'_, K>) {}

    pub(super) fn displace_from_lanes(&mut self, _: i32) -> Option<Job> {
        None
    }

    pub(super) fn empty_lanes(&mut self, _: &mut Guard<'_, K>) {}
}
