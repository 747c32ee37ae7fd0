//! Each run of a work item was asked for and is not early, and each run that is owed happens.

use std::time::Duration;

use ebbpool::RejectReason;

use super::{Actor, Ledger};
use crate::program::*;

/// A run that has been asked for.
#[derive(Clone, Copy)]
struct Claim {
    due: Duration,
    is_delay: bool,
    period: Option<Duration>,
    /// Otherwise it may have been served or taken back, by an event at the same instant. It then
    /// explains a run, but does not demand one.
    is_sure: bool,
    /// It was withdrawn at this time, perhaps just after a worker took it.
    withdrawn_at: Option<Duration>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Withdrawn {
    #[default]
    No,
    Maybe,
    Yes,
}

#[derive(Default)]
pub(super) struct ItemRecord {
    pub(super) is_running: bool,
    claims: Vec<Claim>,
    is_in_a_call: bool,
    last_withdrawal: Option<Duration>,
    this_run: Withdrawn,
    /// A call failed after the ledger had applied it.
    is_unknown: bool,
}

impl ItemRecord {
    fn apply(&mut self, call: ItemCall, now: Duration, slack: Duration) {
        let is_pending = |claim: &Claim| claim.is_delay && claim.due + slack >= now;
        let mut new = Claim::of(call, now);
        match call {
            ItemCall::Post => {}
            ItemCall::After(_) | ItemCall::Every(_) => {
                self.claims.retain(|claim| claim.due <= now);
                for claim in &mut self.claims {
                    claim.is_sure &= !is_pending(claim);
                    claim.period = None;
                }
            }
            ItemCall::Within(_) => {
                self.claims.retain(|claim| claim.due <= new.due || claim.period.is_some());
                for claim in self.claims.iter_mut().filter(|claim| claim.period.is_some()) {
                    (claim.is_sure, new.is_sure) = (false, false);
                }
                if self.claims.iter().any(|claim| claim.is_sure && claim.due > now) {
                    return;
                }
                new.is_sure &= !self.claims.iter().any(is_pending);
            }
            ItemCall::Withdraw => {
                self.claims.retain(|claim| claim.due <= now);
                for claim in &mut self.claims {
                    (claim.is_sure, claim.period) = (false, None);
                    claim.withdrawn_at.get_or_insert(now);
                }
                (self.last_withdrawal, self.this_run) = (Some(now), Withdrawn::Yes);
                return;
            }
        }
        self.claims.push(new);
    }

    /// For a call that may or may not have an effect.
    fn apply_in_doubt(&mut self, call: ItemCall, now: Duration) {
        self.claims.push(Claim::of(call, now));
        for claim in &mut self.claims {
            claim.is_sure = false;
        }
    }

    /// Spends the claims that a run serves, and says whether there was one.
    fn serve(&mut self, now: Duration) -> bool {
        self.claims.retain(|claim| claim.withdrawn_at.is_none_or(|at| at == now));
        self.claims.sort_by_key(|claim| (claim.withdrawn_at.is_none(), claim.is_delay, claim.due));
        let Some(first) = self.claims.iter().position(|claim| claim.due <= now) else {
            return false;
        };
        let served = self.claims.remove(first);
        self.claims.retain(|claim| claim.is_delay || claim.due == now);
        for claim in self.claims.iter_mut().filter(|claim| claim.due <= now) {
            claim.is_sure = false;
        }
        if let Some(period) = served.period {
            // A run that begins late may skip the next.
            let is_sure = served.is_sure && now <= served.due + period / 2;
            self.claims.push(Claim { due: served.due + period, is_sure, ..served });
        }
        true
    }
}

impl Claim {
    fn of(call: ItemCall, now: Duration) -> Self {
        let (delay, period) = match call {
            ItemCall::Post | ItemCall::Withdraw => (None, None),
            ItemCall::After(delay) | ItemCall::Within(delay) => (Some(delay), None),
            ItemCall::Every(period) => (Some(period), Some(period)),
        };
        let due = now + delay.unwrap_or_default();
        Self { due, is_delay: delay.is_some(), period, is_sure: true, withdrawn_at: None }
    }
}

impl Ledger {
    /// Says whether to make the call. Of two that overlap, the ledger could not tell which came first.
    pub fn calls_item(&mut self, item: ItemId, call: ItemCall, is_interrupt: bool) -> bool {
        if self.items[item].is_in_a_call {
            return false;
        }
        self.note(format_args!("calls item {item}: {call:?}"));
        if is_interrupt {
            self.is_called_by_an_interrupt();
        }
        let is_own_post =
            self.frame().actor == Actor::Item(item) && !matches!(call, ItemCall::Withdraw);
        let record = &mut self.items[item];
        record.is_in_a_call = true;
        match if is_own_post { record.this_run } else { Withdrawn::No } {
            Withdrawn::No => record.apply(call, self.now, self.slack),
            Withdrawn::Maybe => record.apply_in_doubt(call, self.now),
            Withdrawn::Yes => {}
        }
        true
    }

    pub fn has_called_item(&mut self, item: ItemId, refusal: Option<RejectReason>) {
        self.items[item].is_in_a_call = false;
        if let Some(reason) = refusal {
            self.items[item].is_unknown = true;
            let holds = self.explains(reason);
            self.require(holds, format_args!("item {item} was wrongly refused: {reason:?}"));
        }
    }

    pub(super) fn item_starts(&mut self, item: ItemId) {
        let record = &mut self.items[item];
        let (overlaps, is_asked_for) =
            (record.is_running, record.serve(self.now) || record.is_unknown);
        record.is_running = true;
        let is_in_doubt = record.last_withdrawal == Some(self.now);
        record.this_run = if is_in_doubt { Withdrawn::Maybe } else { Withdrawn::No };
        self.require(!overlaps, format_args!("item {item} overlaps itself"));
        self.require(is_asked_for, format_args!("item {item} ran early, or unasked"));
    }

    /// Whether the item needs only a worker.
    pub(super) fn is_owed(&self, item: ItemId) -> bool {
        let record = &self.items[item];
        let is_due = |claim: &Claim| {
            !claim.is_delay || (claim.due + self.slack <= self.now && !self.may_be_shut_down)
        };
        let has_claim = record.claims.iter().any(|claim| claim.is_sure && is_due(claim));
        has_claim && !record.is_running && !record.is_unknown
    }

    pub(super) fn check_no_post_was_lost(&mut self) {
        for item in 0..self.items.len() {
            let is_lost = self.is_owed(item) && self.may_stop_from.is_none();
            self.require(!is_lost, format_args!("a post of item {item} was lost"));
        }
    }
}
