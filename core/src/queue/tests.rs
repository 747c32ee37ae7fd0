//! Each container against a plain `Vec`, under seeded random operations.
#![allow(unsafe_code, reason = "an item that can be trimmed")]

use alloc::vec::Vec;
use core::{cell::Cell, mem::MaybeUninit};

use fastrand::Rng;

use super::{
    ArrayBlockingQueue, EndlessRoom, GrowingQueue, Heap, Item, KEPT_ROOM, Line, Ranked, Room,
    RoomFor, Trim,
};

/// Items are numbered from 1.
impl Item for usize {
    const HOLE: Self = 0;

    fn is_hole(&self) -> bool {
        *self == 0
    }
}

/// A number, and between none and six copies of it.
#[repr(C)]
struct Uneven(usize, [MaybeUninit<usize>; 6]);

impl Uneven {
    fn new(number: usize) -> Self {
        Self(number, [MaybeUninit::new(number); 6])
    }

    fn number(&self) -> usize {
        for copy in &self.1[..self.0 % 7] {
            // SAFETY: it was written, and is not trimmed.
            assert_eq!(unsafe { copy.assume_init() }, self.0);
        }
        self.0
    }
}

// SAFETY: the copies past these are never read.
unsafe impl Trim for Uneven {
    fn used_bytes(&self) -> usize {
        size_of::<usize>() * (1 + self.0 % 7)
    }
}

fn pop(line: &mut impl Line<Uneven>) -> Option<usize> {
    let mut hand = Uneven::new(0);
    line.pop(&mut hand).then(|| hand.number())
}

const STEPS: usize = 1500;
const ROOM: usize = 70;
const BURST: usize = 3 * KEPT_ROOM;

/// Whether to add an item. The odds swing, so that a container is often full and often empty.
fn adds(random: &mut Rng, step: usize, len: usize) -> bool {
    len < ROOM && random.usize(..4) < if step % 300 < 150 { 3 } else { 1 }
}

fn check_line<L: Line<Uneven>>() {
    for seed in 0..8 {
        let (mut random, mut line, mut model) = (Rng::with_seed(seed), L::EMPTY, Vec::new());
        let tickets = [const { Cell::new(0) }; STEPS];
        let renumber = |item: &Uneven, ticket| tickets[item.number()].set(ticket);
        // With half of the seeds the front seldom moves, so that gaps pile up behind it.
        let pop_odds = if seed % 2 == 0 { 3 } else { 100 };
        for step in 1..STEPS {
            if adds(&mut random, step, model.len()) {
                tickets[step].set(line.next_ticket());
                line.push(Uneven::new(step));
                model.push(step);
            } else if random.usize(..pop_odds) == 0 {
                assert_eq!(pop(&mut line), (!model.is_empty()).then(|| model.remove(0)));
            } else {
                // Some of these have left already, so their tickets are stale.
                let any = random.usize(1..=step);
                let item = random.choice(&model).filter(|_| step % 4 > 0).map_or(any, |&item| item);
                let ticket = (step % 5 > 0).then(|| tickets[item].get());
                let is_wanted = |held: usize| held == item || (ticket.is_none() && held > item);
                let index = model.iter().position(|&held| is_wanted(held));
                let removed = line.remove(ticket, |held| is_wanted(held.number()), renumber);
                let expected = index.map(|index| model.remove(index));
                assert_eq!(removed.as_ref().map(Uneven::number), expected, "seed {seed}");
            }
            let front = line.front().map(Uneven::number);
            assert_eq!((line.len(), front), (model.len(), model.first().copied()), "seed {seed}");
        }
    }
}

#[test]
fn the_array_queue_matches_a_vec() {
    check_line::<ArrayBlockingQueue<Uneven, ROOM>>();
}

#[test]
fn the_growing_queue_matches_a_vec() {
    check_line::<GrowingQueue<Uneven>>();
}

#[test]
fn the_growing_queue_finds_an_item_only_where_one_begins() {
    let mut line = GrowingQueue::EMPTY;
    [6, 13, 20].into_iter().for_each(|number| line.push(Uneven::new(number)));
    assert_eq!(pop(&mut line), Some(6));
    let tickets = (0..200).rev().chain([usize::MAX]);
    let found = tickets.filter_map(|ticket| line.remove(Some(ticket), |_| true, |_, _| {}));
    assert!(found.map(|item| item.number()).eq([20, 13]));
}

#[test]
fn the_growing_queue_keeps_small_items_in_less_memory() {
    let blocks_for = |number| {
        let mut line = GrowingQueue::EMPTY;
        (0..900).for_each(|_| line.push(Uneven::new(number)));
        line.extent().0
    };
    assert!(2 * blocks_for(2) < blocks_for(6));
}

#[test]
fn the_growing_queue_closes_its_gaps_at_a_constant_cost_for_each() {
    const ITEMS: usize = 2000;
    let (mut line, tickets) = (GrowingQueue::EMPTY, [const { Cell::new(0) }; ITEMS]);
    for (number, ticket) in tickets.iter().enumerate() {
        ticket.set(line.next_ticket());
        line.push(Uneven::new(number));
    }
    let renumberings = Cell::new(0);
    let renumber = |item: &Uneven, ticket| {
        tickets[item.number()].set(ticket);
        renumberings.set(renumberings.get() + 1);
    };
    for number in (0..ITEMS).filter(|number| number % 100 > 0) {
        let removed = line.remove(Some(tickets[number].get()), |_| true, renumber);
        assert_eq!(removed.map(|item| item.number()), Some(number));
    }
    assert!(renumberings.get() < ITEMS && line.extent().0 <= 8);
    assert!(core::iter::from_fn(|| pop(&mut line)).eq((0..ITEMS).step_by(100)));
}

#[test]
fn the_growing_queue_gives_memory_back_once_it_has_emptied() {
    let mut line = GrowingQueue::EMPTY;
    (1..=BURST).for_each(|number| line.push(Uneven::new(number)));
    let grown = line.extent().1;
    (1..BURST).for_each(|number| assert_eq!(pop(&mut line), Some(number)));
    assert_eq!(line.extent().1, grown);
    pop(&mut line);
    assert!((KEPT_ROOM..KEPT_ROOM + 64).contains(&line.extent().1) && line.extent().1 < grown);
}

fn check_ranked<R: Room>() {
    for seed in 0..4 {
        let mut random = Rng::with_seed(seed);
        let (mut ranked, mut model) = (Ranked::<usize, R>::EMPTY, Vec::new());
        for step in 1..STEPS {
            let key = random.u64(..12);
            if adds(&mut random, step, model.len()) {
                let (ticket, &item) = ranked.insert(key, step);
                assert_eq!(item, step);
                model.insert(
                    model.partition_point(|&(held, _, _)| held <= key),
                    (key, step, ticket),
                );
            } else if !model.is_empty() {
                let place = if random.bool() { 0 } else { random.usize(..model.len()) };
                let (key, item, ticket) = model.remove(place);
                assert_eq!((ranked.get(ticket), ranked.key(ticket)), (Some(&item), Some(key)));
                assert_eq!(ranked.remove(ticket), item);
                assert_eq!((ranked.get(ticket), ranked.key(ticket)), (None, None));
            }
            let first = model.first().map(|&(key, _, ticket)| (ticket, key));
            assert_eq!((ranked.len(), ranked.first()), (model.len(), first), "seed {seed}");
            assert_eq!(ranked.items().count(), model.len());
        }
    }
}

#[test]
fn a_growing_ranking_matches_a_sorted_vec() {
    check_ranked::<EndlessRoom>();
}

#[test]
fn a_fixed_ranking_matches_a_sorted_vec_and_reuses_its_slots() {
    check_ranked::<RoomFor<ROOM>>();
}

#[test]
fn a_heap_sorts_any_order_of_keys_and_ignores_tickets_that_it_lacks() {
    let orders: [fn(u64) -> u64; 4] = [|n| n, |n| !n, |_| 7, |n| if n % 4 == 0 { n } else { !n }];
    for key_of in orders {
        let mut heap = Heap::<EndlessRoom>::EMPTY;
        let mut model = Vec::from_iter((0..2000).step_by(2).map(|n| (n, key_of(n as u64))));
        model.iter().for_each(|&(ticket, key)| heap.insert(ticket, key));
        (1..3000).step_by(2).for_each(|absent| heap.remove(absent));
        model.sort_by_key(|&(_, key)| key);
        let take_first = || heap.first().inspect(|&(ticket, _)| heap.remove(ticket));
        assert!(core::iter::from_fn(take_first).eq(model));
    }
}
