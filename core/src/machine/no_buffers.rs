//! `buffers.rs`, for a build without `std`: every job goes through the queue.
#![cfg_attr(false, mutants::skip)]

use core::marker::PhantomData;

use super::Machine;
use crate::{
    meta::Class,
    port::{Platform, WorkerId},
    raw::{job::Job, lock::Guard},
};

#[derive(Default)]
pub(super) struct Totals {
    pub(super) queued: usize,
    pub(super) accepted: u64,
    pub(super) completed: u64,
}

pub(super) struct Buffering<K>(PhantomData<fn() -> K>);

impl<K> Buffering<K> {
    pub(super) const NEW: Self = Self(PhantomData);

    pub(super) fn is_open(&self) -> bool {
        false
    }

    pub(super) fn totals(&self) -> Totals {
        Totals::default()
    }
}

impl<K: Platform> Machine<K> {
    pub(crate) fn gather(&mut self, _: &mut Guard<'_, K>) {}

    pub(super) fn open_buffers_for(&mut self, _: Class) {}

    pub(super) fn take_buffered(&mut self, _: WorkerId, _: &mut Guard<'_, K>) -> Option<Job> {
        None
    }

    pub(super) fn refill_buffer(&mut self, _: WorkerId, _: &mut Guard<'_, K>) {}
}
