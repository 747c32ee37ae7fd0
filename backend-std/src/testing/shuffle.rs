//! The choices of a seeded scheduler.

use std::collections::{BTreeMap, VecDeque};

use super::scheduler::ThreadId;

pub(super) struct Shuffle {
    state: u64,
    /// One in this many chances to end a turn early is taken. Some races need many short turns, and
    /// others one long turn, so the seed chooses this too.
    odds: u64,
    /// A ready thread keeps its rank until it runs. A new draw at each turn would almost never hold
    /// one thread back while the others get far ahead.
    ranks: BTreeMap<ThreadId, u64>,
}

impl Shuffle {
    pub(super) fn new(seed: u64) -> Self {
        let mut state = seed;
        let odds = 1 << (draw(&mut state) % 4);
        Self { state, odds, ranks: BTreeMap::new() }
    }

    pub(super) fn ends_turn(&mut self) -> bool {
        draw(&mut self.state).is_multiple_of(self.odds)
    }

    /// Takes the thread that runs next.
    pub(super) fn pick(&mut self, ready: &mut VecDeque<ThreadId>) -> Option<ThreadId> {
        let rank = |&index: &usize| {
            *self.ranks.entry(ready[index]).or_insert_with(|| draw(&mut self.state))
        };
        let next = ready.remove((0..ready.len()).max_by_key(rank)?)?;
        self.ranks.remove(&next);
        Some(next)
    }
}

/// SplitMix64, which gives unrelated numbers for neighbouring seeds.
fn draw(state: &mut u64) -> u64 {
    *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}
