//! The state search: it drives the real [`Machine`](super::Machine) one hold at a time, in every order,
//! until no step leads to a new state.
//!
//! `world` models the threads round the machine, `view` reads the machine, `promises` says what must
//! hold, and `scenarios` chooses the pools and the calls. Jobs cannot be cloned, so a state is reached
//! by replaying the steps that first led to it.

mod platform;
mod promises;
mod scenarios;
mod view;
mod world;

use std::{boxed::Box, collections::HashSet, eprintln, println, thread, vec, vec::Vec};

use self::{
    platform::Simulated,
    scenarios::Scenario,
    world::{Action, World},
};
use super::Machine;
use crate::raw::{
    item::{ItemRef, WorkItem},
    lock::Monitor,
};

/// Shows how a failure was reached.
struct Trace<'a>(&'a Scenario, Vec<Action>);

impl Drop for Trace<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("in {:?}, after:", self.0);
            self.1.iter().for_each(|action| eprintln!("  {action:?}"));
        }
    }
}

fn search(scenario: &Scenario) {
    if scenario.is_resident { explore::<true>(scenario) } else { explore::<false>(scenario) }
}

/// Breadth first, so that a failure comes with a shortest trace.
fn explore<const RESIDENT: bool>(scenario: &Scenario) {
    // Each replay leaves it idle for the next.
    let item = Box::leak(Box::new(WorkItem::new((), |(), _| ()))).erase();
    let (mut seen, mut steps) = (HashSet::new(), 0);
    let mut paths = vec![vec![]];
    while !paths.is_empty() {
        for path in core::mem::take(&mut paths) {
            let trace = Trace(scenario, path);
            let mut visit = |world: &mut World<'_, RESIDENT>, key: &[u8]| {
                if !seen.contains(key) {
                    seen.insert(key.to_vec());
                    let longer = |next| [&trace.1[..], &[next]].concat();
                    paths.extend(world.actions().into_iter().map(longer));
                    world.check_state();
                }
            };
            if let Some(short) = replay(&trace, item, true, &mut visit) {
                replay::<RESIDENT>(&trace, item, false, |_, full| {
                    assert_eq!(short, full, "a short cut does what the full transition would");
                });
            }
            steps += 1;
        }
    }
    println!("{} states, {steps} steps", seen.len());
}

/// Shows `visit` the world at the end of `trace`, and its key. It gives that key if the last step took
/// a short cut.
fn replay<const RESIDENT: bool>(
    Trace(scenario, path): &Trace<'_>,
    item: ItemRef,
    may_end_in_short_cut: bool,
    visit: impl FnOnce(&mut World<'_, RESIDENT>, &[u8]),
) -> Option<Vec<u8>> {
    let monitor = Monitor::new(Simulated::default(), Default::default(), Machine::new());
    let mut world = World::new(&monitor, scenario, item);
    if let Some((last, earlier)) = path.split_last() {
        earlier.iter().for_each(|action| world.perform(*action));
        world.takes_short_cuts = may_end_in_short_cut;
        world.perform_and_check(*last);
    }
    let (key, took_short_cut) = (world.key(), world.took_short_cut.get());
    visit(&mut world, &key);
    world.wind_down();
    took_short_cut.then_some(key)
}
