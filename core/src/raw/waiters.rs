//! Lists of those who wait. Their nodes are on the waiters' own stacks, or in their futures.
//!
//! 1. A list and the links of its nodes are used only under the lock of the monitor that has the list.
//! 2. A node stays where it is while it is listed.
//!
//! `monitor.rs` keeps both, and is the only user of the `unsafe` functions here.
#![allow(unsafe_code, reason = "links nodes that it does not own")]

use core::{cell::Cell, ptr, task::Waker};

/// Each monitor has one list of each.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum List {
    /// Workers with no job.
    Idle,
    /// Submitters that wait for room.
    Room,
    /// Threads that wait for a job, and would run it.
    Helpers,
    /// Threads that only wait.
    Joiners,
    /// Tasks in `Context::sleep`.
    Sleepers,
    /// Threads whose slot has no worker yet.
    Dormant,
    /// Not waiters, but threads that are in the middle of something.
    Marks,
    /// Running jobs and open scopes that have to be found in order to be interrupted.
    Flags,
    Futures,
}

pub(super) const LISTS: usize = List::Futures as usize + 1;

/// What a waiter is listed for. The words mean what the list's users agree on.
#[derive(Clone, Copy)]
pub struct Interest {
    pub(crate) topic: usize,
    pub(crate) also: usize,
    pub(crate) thread: usize,
    /// For a job, its header's `index`.
    #[cfg_attr(not(feature = "alloc"), expect(dead_code))]
    pub(crate) index: u32,
}

impl Interest {
    #[inline]
    pub(crate) const fn about(topic: usize) -> Self {
        Self { topic, also: 0, thread: 0, index: 0 }
    }
}

pub(super) struct Node<S> {
    /// Null while it is not listed.
    next: Cell<*const Self>,
    previous: Cell<*const Self>,
    pub(super) interest: Interest,
    /// Points to the `S` of a thread, to a flag, or to a future's [`WakerCell`]. A mark has none.
    pub(super) target: Cell<*const S>,
}

pub(super) type WakerCell = Cell<Option<Waker>>;

impl<S> Node<S> {
    #[inline]
    pub(super) const fn new(interest: Interest, target: *const S) -> Self {
        let (next, previous) = (Cell::new(ptr::null()), Cell::new(ptr::null()));
        Self { next, previous, interest, target: Cell::new(target) }
    }

    #[inline]
    pub(super) fn is_listed(&self) -> bool {
        !self.next.get().is_null()
    }
}

/// A ring, which is entered at its oldest node.
pub(super) struct Ring<S>(Cell<*const Node<S>>);

impl<S> Ring<S> {
    pub(super) const fn new() -> Self {
        Self(Cell::new(ptr::null()))
    }

    #[inline]
    pub(super) fn oldest(&self) -> Option<&Node<S>> {
        // SAFETY: a listed node is alive (rule 2).
        unsafe { self.0.get().as_ref() }
    }

    #[inline]
    pub(super) fn newest(&self) -> Option<&Node<S>> {
        // SAFETY: so are its neighbours.
        self.oldest().map(|oldest| unsafe { &*oldest.previous.get() })
    }

    #[inline]
    pub(super) fn after(&self, node: &Node<S>) -> Option<&Node<S>> {
        let next = node.next.get();
        // SAFETY: as above. A node that is not listed has no neighbour.
        unsafe { next.as_ref() }.filter(|_| next != self.0.get())
    }

    /// # Safety
    ///
    /// The node must not be listed, and must be removed before it moves or goes.
    #[inline]
    pub(super) unsafe fn push(&self, node: &Node<S>) {
        match self.oldest().zip(self.newest()) {
            Some((oldest, newest)) => {
                node.next.set(oldest);
                node.previous.set(newest);
                newest.next.set(node);
                oldest.previous.set(node);
            }
            None => {
                node.next.set(node);
                node.previous.set(node);
                self.0.set(node);
            }
        }
    }

    /// # Safety
    ///
    /// The node must be in this ring.
    #[inline]
    pub(super) unsafe fn remove(&self, node: &Node<S>) {
        let (next, previous) = (node.next.replace(ptr::null()), node.previous.get());
        if ptr::eq(next, node) {
            return self.0.set(ptr::null());
        }
        // SAFETY: the neighbours of a listed node are alive (rule 2).
        unsafe {
            (*previous).next.set(next);
            (*next).previous.set(previous);
        }
        if ptr::eq(self.0.get(), node) {
            self.0.set(next);
        }
    }
}
