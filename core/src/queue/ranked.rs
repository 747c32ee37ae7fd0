//! Items in the order of a key: the timers, and the priority queue.
//!
//! A treap in a vector. Unlike a binary heap it reaches both ends, which displacing needs, and an
//! item keeps its ticket, which cancelling needs. Unlike a `BTreeMap` it works with no allocator.
//! Each operation takes logarithmic time on average, for any order of keys.

use core::{marker::PhantomData, num::NonZeroUsize};

use super::{Item, Slots};

/// A node's index plus one.
type Ticket = NonZeroUsize;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Before,
    After,
}

impl Side {
    fn opposite(self) -> Self {
        match self {
            Self::Before => Self::After,
            Self::After => Self::Before,
        }
    }
}

pub struct Node<T> {
    pub key: u64,
    pub item: T,
    /// In an unused node, the next unused one.
    parent: Option<Ticket>,
    children: [Option<Ticket>; 2],
}

/// Lowest key first; equal keys stay in the order of their insertion.
pub struct Ranked<T, V> {
    nodes: V,
    len: usize,
    root: Option<Ticket>,
    first: Option<Ticket>,
    unused: Option<Ticket>,
    item: PhantomData<T>,
}

/// A parent outweighs its children. Weights that look random keep the tree shallow.
fn weight(ticket: Ticket) -> u32 {
    let mix = |bits: u32| (bits ^ (bits >> 16)).wrapping_mul(0x9e37_79b1);
    mix(mix(mix(ticket.get() as u32)))
}

impl<T: Item, V: Slots<Node<T>>> Ranked<T, V> {
    pub const EMPTY: Self =
        Self { nodes: V::EMPTY, len: 0, root: None, first: None, unused: None, item: PhantomData };

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn first(&self) -> Option<Ticket> {
        self.first
    }

    pub fn last(&self) -> Option<Ticket> {
        Some(self.furthest(self.root?, Side::After))
    }

    /// The node of a ticket that may be stale: its item may be a hole, or a later one.
    pub fn get(&self, ticket: Ticket) -> Option<&Node<T>> {
        self.nodes.get(ticket.get() - 1)
    }

    pub fn node(&self, ticket: Ticket) -> &Node<T> {
        &self.nodes[ticket.get() - 1]
    }

    /// The first item whose key is at least `key`.
    pub fn first_from(&self, key: u64) -> Option<Ticket> {
        let (mut next, mut found) = (self.root, None);
        while let Some(ticket) = next {
            let side = if self.node(ticket).key < key {
                Side::After
            } else {
                found = next;
                Side::Before
            };
            next = self.child(ticket, side);
        }
        found
    }

    /// `start` and the items to one side of it, nearest first.
    pub fn walk(&self, start: Option<Ticket>, side: Side) -> impl Iterator<Item = Ticket> {
        core::iter::successors(start, move |&ticket| self.neighbour(ticket, side))
    }

    /// The caller has checked that there is room.
    pub fn insert(&mut self, key: u64, item: T) -> Ticket {
        let (mut parent, mut side, mut next) = (None, Side::Before, self.root);
        while let Some(ticket) = next {
            parent = next;
            side = if key < self.node(ticket).key { Side::Before } else { Side::After };
            next = self.child(ticket, side);
        }
        let ticket = self.store(key, item);
        self.attach(parent, side, Some(ticket));
        if parent == self.first && side == Side::Before {
            self.first = Some(ticket);
        }
        while self.node(ticket).parent.map(weight).is_some_and(|above| above < weight(ticket)) {
            self.lift(ticket);
        }
        self.len += 1;
        ticket
    }

    pub fn remove(&mut self, ticket: Ticket) -> T {
        if self.first == Some(ticket) {
            self.first = self.neighbour(ticket, Side::After);
        }
        let heir = loop {
            match self.node(ticket).children {
                [Some(a), Some(b)] => {
                    self.lift(core::cmp::max_by_key(a, b, |&child| weight(child)))
                }
                [before, after] => break before.or(after),
            }
        };
        self.attach(self.node(ticket).parent, self.side_of(ticket), heir);
        self.node_mut(ticket).parent = self.unused.replace(ticket);
        let item = self.node_mut(ticket).item.take();
        self.len -= 1;
        if self.len == 0 {
            self.unused = None;
            self.nodes.reset();
        }
        item
    }

    fn store(&mut self, key: u64, item: T) -> Ticket {
        let node = Node { key, item, parent: None, children: [None; 2] };
        if let Some(ticket) = self.unused {
            self.unused = core::mem::replace(self.node_mut(ticket), node).parent;
            return ticket;
        }
        let ticket = Ticket::MIN.saturating_add(self.nodes.len());
        assert!(self.nodes.try_push(node).is_ok());
        ticket
    }

    fn node_mut(&mut self, ticket: Ticket) -> &mut Node<T> {
        &mut self.nodes[ticket.get() - 1]
    }

    fn child(&self, ticket: Ticket, side: Side) -> Option<Ticket> {
        self.node(ticket).children[side as usize]
    }

    /// Which child of its parent this is.
    fn side_of(&self, ticket: Ticket) -> Side {
        match self.node(ticket).parent {
            Some(parent) if self.child(parent, Side::After) == Some(ticket) => Side::After,
            _ => Side::Before,
        }
    }

    fn furthest(&self, mut ticket: Ticket, side: Side) -> Ticket {
        while let Some(child) = self.child(ticket, side) {
            ticket = child;
        }
        ticket
    }

    fn neighbour(&self, mut ticket: Ticket, side: Side) -> Option<Ticket> {
        if let Some(child) = self.child(ticket, side) {
            return Some(self.furthest(child, side.opposite()));
        }
        while self.side_of(ticket) == side {
            ticket = self.node(ticket).parent?;
        }
        self.node(ticket).parent
    }

    fn attach(&mut self, parent: Option<Ticket>, side: Side, child: Option<Ticket>) {
        match parent {
            Some(parent) => self.node_mut(parent).children[side as usize] = child,
            None => self.root = child,
        }
        if let Some(child) = child {
            self.node_mut(child).parent = parent;
        }
    }

    /// Rotates a node above its parent, keeping the order.
    fn lift(&mut self, ticket: Ticket) {
        let Some(parent) = self.node(ticket).parent else {
            return;
        };
        let side = self.side_of(ticket);
        self.attach(self.node(parent).parent, self.side_of(parent), Some(ticket));
        self.attach(Some(parent), side, self.child(ticket, side.opposite()));
        self.attach(Some(ticket), side.opposite(), Some(parent));
    }
}

#[cfg(all(test, feature = "alloc"))]
impl<T: Item> Ranked<T, alloc::vec::Vec<Node<T>>> {
    pub(super) fn room(&self) -> usize {
        self.nodes.capacity()
    }

    pub(super) fn depth(&self) -> usize {
        let depth = |at| core::iter::successors(Some(at), |&at| self.node(at).parent).count();
        self.walk(self.first, Side::After).map(depth).max().unwrap_or(0)
    }
}
