//! Each container against a plain `Vec`, under seeded random operations.

use alloc::vec::Vec;
use core::cell::Cell;

use fastrand::Rng;

use super::{ArrayBlockingQueue, GrowingQueue, Item, KEPT_ROOM, Line, Node, Ranked, Side, Slots};

/// Items are numbered from 1.
impl Item for usize {
    const HOLE: Self = 0;

    fn is_hole(&self) -> bool {
        *self == 0
    }
}

const STEPS: usize = 1500;
const ROOM: usize = 40;
const BURST: usize = 3 * KEPT_ROOM;

/// Whether to add an item. The odds swing, so that a container is often full and often empty.
fn adds(random: &mut Rng, step: usize, len: usize) -> bool {
    len < ROOM && random.usize(..4) < if step % 300 < 150 { 3 } else { 1 }
}

fn check_line<L: Line<usize>>() {
    for seed in 0..4 {
        let (mut random, mut line, mut model) = (Rng::with_seed(seed), L::EMPTY, Vec::new());
        let tickets = [const { Cell::new(0) }; STEPS];
        let renumber = |&item: &usize, ticket| tickets[item].set(ticket);
        for step in 1..STEPS {
            if adds(&mut random, step, model.len()) {
                tickets[step].set(line.next_ticket());
                line.push(step);
                model.push(step);
            } else if random.usize(..8) == 0 {
                assert_eq!(line.pop(), (!model.is_empty()).then(|| model.remove(0)));
            } else if random.usize(..8) == 0 {
                let first_even = model.iter().position(|item| item % 2 == 0);
                let removed = line.remove(None, |item| item % 2 == 0, renumber);
                assert_eq!(removed, first_even.map(|index| model.remove(index)));
            } else {
                // Some of these have left already, so their tickets are stale.
                let any = random.usize(1..=step);
                let item = random.choice(&model).filter(|_| step % 4 > 0).map_or(any, |&item| item);
                let index = model.iter().position(|&held| held == item);
                let removed =
                    line.remove(Some(tickets[item].get()), |&held| held == item, renumber);
                assert_eq!(removed, index.map(|index| model.remove(index)), "seed {seed}");
            }
            assert_eq!((line.len(), line.front()), (model.len(), model.first()), "seed {seed}");
        }
    }
}

#[test]
fn the_array_queue_matches_a_vec() {
    check_line::<ArrayBlockingQueue<usize, ROOM>>();
}

#[test]
fn the_growing_queue_matches_a_vec() {
    check_line::<GrowingQueue<usize>>();
}

#[test]
fn the_growing_queue_closes_its_holes_once_they_outnumber_its_items() {
    let mut line = GrowingQueue::EMPTY;
    (1..=10).for_each(|item| line.push(item));
    for (item, renumberings) in [(2, 0), (3, 0), (4, 0), (5, 0), (6, 0), (7, 4)] {
        let renumbered = Cell::new(0);
        let count = |_: &usize, _| renumbered.set(renumbered.get() + 1);
        assert_eq!(line.remove(Some(item - 1), |_| true, count), Some(item));
        assert_eq!(renumbered.get(), renumberings);
    }
    assert_eq!((line.len(), line.next_ticket()), (4, 4));
}

#[test]
fn the_growing_queue_gives_memory_back_once_it_has_emptied() {
    let mut line = GrowingQueue::EMPTY;
    (1..=BURST).for_each(|item| line.push(item));
    (1..BURST).for_each(|item| assert_eq!(line.pop(), Some(item)));
    assert!(line.room() >= BURST);
    line.pop();
    assert_eq!(line.room(), KEPT_ROOM);
}

fn check_ranked<V: Slots<Node<usize>>>() {
    for seed in 0..4 {
        let mut random = Rng::with_seed(seed);
        let (mut ranked, mut model) = (Ranked::<usize, V>::EMPTY, Vec::new());
        for step in 1..STEPS {
            let key = random.u64(..12);
            if adds(&mut random, step, model.len()) {
                let place = model.partition_point(|&(held, _, _)| held <= key);
                model.insert(place, (key, step, ranked.insert(key, step)));
            } else if !model.is_empty() {
                let (_, item, ticket) = model.remove(random.usize(..model.len()));
                assert_eq!(ranked.get(ticket).map(|node| node.item), Some(item));
                assert_eq!(ranked.remove(ticket), item);
                assert!(ranked.get(ticket).is_none_or(|node| node.item.is_hole()));
            }
            let entry = |ticket| (ranked.node(ticket).key, ranked.node(ticket).item, ticket);
            let forwards = ranked.walk(ranked.first(), Side::After).map(entry);
            let backwards = ranked.walk(ranked.last(), Side::Before).map(entry);
            assert!(forwards.eq(model.iter().copied()), "seed {seed}");
            assert!(backwards.eq(model.iter().rev().copied()), "seed {seed}");
            let from_key = model.iter().find(|entry| entry.0 >= key).map(|entry| entry.2);
            assert_eq!((ranked.len(), ranked.first_from(key)), (model.len(), from_key));
        }
    }
}

#[test]
fn a_growing_ranking_matches_a_sorted_vec() {
    check_ranked::<Vec<_>>();
}

#[test]
fn a_fixed_ranking_matches_a_sorted_vec_and_reuses_its_nodes() {
    check_ranked::<heapless::Vec<_, ROOM>>();
}

#[test]
fn a_ranking_stays_shallow_for_any_order_of_keys_and_gives_memory_back() {
    let orders: [fn(u64) -> u64; 4] = [|n| n, |n| !n, |_| 7, |n| if n % 2 == 0 { n } else { !n }];
    for key_of in orders {
        let mut ranked = Ranked::<usize, Vec<_>>::EMPTY;
        let assert_shallow = |ranked: &Ranked<_, _>| {
            assert!(ranked.depth() <= 3 * ranked.len().ilog2() as usize, "{}", ranked.depth());
        };
        let mut tickets = Vec::new();
        // The small size comes first, since a tree that is not shallow takes quadratic time to fill.
        for items in [1..=256, 257..=BURST] {
            tickets.extend(items.map(|n| ranked.insert(key_of(n as u64), n)));
            assert_shallow(&ranked);
        }
        Rng::with_seed(1).shuffle(&mut tickets);
        for (n, ticket) in tickets[..BURST / 2].iter_mut().enumerate() {
            let item = ranked.remove(*ticket);
            *ticket = ranked.insert(key_of((BURST + n) as u64), item);
        }
        assert_shallow(&ranked);
        tickets.drain(100..).for_each(|ticket| _ = ranked.remove(ticket));
        assert_shallow(&ranked);
        tickets.into_iter().for_each(|ticket| _ = ranked.remove(ticket));
        assert_eq!((ranked.len(), ranked.room()), (0, KEPT_ROOM));
    }
}
