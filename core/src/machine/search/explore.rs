//! The search itself: breadth first, and fewest calls first, so that a failure's trace is short.
//!
//! The machine cannot be copied, so each state is kept as the way to it, and made again from that.

use std::{collections::HashMap, eprintln, thread, vec, vec::Vec};

use super::{
    Call, Scenario,
    port::FakePort,
    world::{Action, World},
};
use crate::Storage;

pub(super) struct Report {
    pub(super) states: usize,
    pub(super) steps: usize,
    /// Whether more calls would reach no new state.
    pub(super) is_complete: bool,
}

struct Node {
    from: Option<(usize, Action)>,
    untried: Vec<Action>,
    /// The states that come here with no stir, and no new call but a shutdown.
    sources: Vec<u32>,
}

/// Tells how a failure came about.
struct Trace<'a>(&'a Scenario, &'a [Action]);

impl Drop for Trace<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("in {:?}\nafter {:?}", self.0, self.1);
        }
    }
}

fn costs_a_call(action: Action) -> bool {
    match action {
        Action::Begin(call) => !matches!(call, Call::Shutdown | Call::ShutdownNow),
        _ => matches!(action, Action::Cancel(_)),
    }
}

type Visit = fn(&Scenario, &[Action]) -> (Vec<u8>, bool, Vec<Action>);

fn visit<S: Storage, const R: bool>(
    scenario: &Scenario,
    path: &[Action],
) -> (Vec<u8>, bool, Vec<Action>) {
    let _trace = Trace(scenario, path);
    let pool = FakePort::<S, R>::pool();
    let mut world = World::new(&pool, scenario);
    if let Some((&last, before)) = path.split_last() {
        before.iter().for_each(|&action| world.act(action));
        world.act_and_check(last);
    }
    let actions = world.actions();
    let (name, is_end) = world.conclude();
    (name, is_end, actions)
}

struct Search<'a> {
    scenario: &'a Scenario,
    visit: Visit,
    nodes: Vec<Node>,
    known: HashMap<Vec<u8>, usize>,
    ends: Vec<usize>,
    steps: usize,
}

impl Search<'_> {
    fn path_to(&self, node: usize) -> Vec<Action> {
        let back = core::iter::successors(self.nodes[node].from, |&(at, _)| self.nodes[at].from);
        let mut path: Vec<_> = back.map(|(_, action)| action).collect();
        path.reverse();
        path
    }

    fn reach(&mut self, path: &[Action], from: Option<(usize, Action)>) -> usize {
        let (name, is_end, untried) = (self.visit)(self.scenario, path);
        *self.known.entry(name).or_insert_with(|| {
            self.ends.extend(is_end.then_some(self.nodes.len()));
            self.nodes.push(Node { from, untried, sources: Vec::new() });
            self.nodes.len() - 1
        })
    }

    /// Tries either the actions of `node` that cost a call, or the others.
    fn expand(&mut self, node: usize, with_calls: bool) {
        let untried = core::mem::take(&mut self.nodes[node].untried).into_iter();
        let (now, later): (Vec<_>, _) = untried.partition(|&it| costs_a_call(it) == with_calls);
        self.nodes[node].untried = later;
        let mut path = self.path_to(node);
        for action in now {
            path.push(action);
            let next = self.reach(&path, Some((node, action)));
            path.pop();
            self.steps += 1;
            if !with_calls && !matches!(action, Action::Stir(_)) {
                self.nodes[next].sources.push(node as u32);
            }
        }
    }

    fn check_that_all_can_end(&mut self) {
        let mut can_end = vec![false; self.nodes.len()];
        while let Some(node) = self.ends.pop() {
            if !core::mem::replace(&mut can_end[node], true) {
                self.ends.extend(self.nodes[node].sources.iter().map(|&source| source as usize));
            }
        }
        if let Some(stuck) = can_end.iter().position(|&can| !can) {
            let _trace = Trace(self.scenario, &self.path_to(stuck));
            panic!("the pool cannot terminate with every handle resolved and every call returned");
        }
    }
}

pub(super) fn explore<S: Storage, const R: bool>(scenario: &Scenario) -> Report {
    let (nodes, known, ends) = Default::default();
    let mut search = Search { scenario, visit: visit::<S, R>, nodes, known, ends, steps: 0 };
    search.reach(&[], None);
    let (mut calls, mut level) = (0, 0..0);
    let is_complete = loop {
        level.start = level.end;
        while level.end < search.nodes.len() {
            search.expand(level.end, false);
            level.end += 1;
        }
        if level.is_empty() || calls == scenario.most_calls {
            break level.is_empty();
        }
        level.clone().for_each(|node| search.expand(node, true));
        calls += 1;
    };
    search.check_that_all_can_end();
    Report { states: search.nodes.len(), steps: search.steps, is_complete }
}
