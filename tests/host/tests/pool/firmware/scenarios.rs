//! The JDK's traces and the shared scenarios, in each kind of storage and with each spawner.

use std::{ops::Deref, time::Duration};

use ebbpool::{
    Config,
    testing::{Growing, OnDemand, Resident, Simulated, Spawner, Storage, TestPool},
};
use ebbpool_core::{Parker, Pool, PoolHandle};
use ebbpool_host_tests::shared::{panic_quietly, replay_traces, run_each, run_scenarios};
use ebbpool_scenarios::{Rig, interrupt_scenarios};

use crate::support::clock::*;

type Fixed = ebbpool_scenarios::Capacities<0>;

struct Settling<S: Storage, K: Spawner>(TestPool<S, K>);

impl<S: Storage, K: Spawner> Settling<S, K> {
    fn new(config: Config) -> Self {
        Self(builder().build(config).unwrap())
    }
}

impl<S: Storage, K: Spawner> Deref for Settling<S, K> {
    type Target = PoolHandle<Simulated<S, K>>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<S: Storage, K: Spawner> Rig for Settling<S, K> {
    fn panic(&self) -> Option<fn() -> !> {
        Some(panic_quietly)
    }

    fn settle(&mut self, is_expected: &mut dyn FnMut() -> bool) -> bool {
        self.0.settle();
        is_expected()
    }

    fn pass(&mut self, span: Duration) {
        self.0.advance(span + Pool::platform_of(&self.0).resolution());
    }

    fn interrupt(&mut self, handler: &mut (dyn FnMut() + Send)) {
        self.0.interrupt(|_| handler());
    }
}

#[test]
fn the_jdk_s_traces_replay_in_growing_storage() {
    replay_traces(Settling::<Growing, OnDemand>::new);
}

#[test]
fn the_jdk_s_traces_replay_in_fixed_storage() {
    replay_traces(Settling::<Fixed, Resident>::new);
}

#[test]
fn the_shared_scenarios_pass_in_each_storage_with_each_spawner() {
    run_scenarios(Settling::<Growing, OnDemand>::new);
    run_scenarios(Settling::<Fixed, OnDemand>::new);
    run_scenarios(Settling::<Fixed, Resident>::new);
}

#[test]
fn the_interrupt_scenarios_pass_in_each_storage_with_each_spawner() {
    run_each(interrupt_scenarios(), Settling::<Growing, OnDemand>::new);
    run_each(interrupt_scenarios(), Settling::<Fixed, OnDemand>::new);
    run_each(interrupt_scenarios(), Settling::<Fixed, Resident>::new);
}

#[test]
fn the_shared_scenarios_pass_on_a_clock_that_ticks() {
    let ticking = || builder::<Fixed, Resident>().tick(millis(1));
    run_scenarios(|config| Settling(ticking().build(config).unwrap()));
}
