//! A list whose members carry their own links, so that it needs no storage.
//!
//! 1. A link stays in place and alive from when it is added until it is removed.
//! 2. A link is in at most one list.
//! 3. A list and its members' links are used only under their pool's lock.

use core::{cell::Cell, ptr::NonNull};

pub(super) type LinkPtr = NonNull<Link>;

/// A field of a member. A pointer to it is made from one to the whole member.
pub(super) struct Link {
    /// `None` in the first member, and in a link that is in no list.
    previous: Cell<Option<LinkPtr>>,
    next: Cell<Option<LinkPtr>>,
}

pub(super) struct Links {
    first: Cell<Option<LinkPtr>>,
    last: Cell<Option<LinkPtr>>,
}

// SAFETY: the pointers are used only under the lock, and are valid then (rules 1 and 3).
unsafe impl Send for Link {}
// SAFETY: as above.
unsafe impl Sync for Link {}
// SAFETY: as above.
unsafe impl Send for Links {}
// SAFETY: as above.
unsafe impl Sync for Links {}

impl Link {
    #[inline]
    pub(super) const fn new() -> Self {
        Self { previous: Cell::new(None), next: Cell::new(None) }
    }

    #[inline]
    pub(super) fn previous(&self) -> Option<LinkPtr> {
        self.previous.get()
    }

    /// Meaningful only while it is in a list.
    #[inline]
    pub(super) fn next(&self) -> Option<LinkPtr> {
        self.next.get()
    }
}

impl Links {
    pub(super) const fn new() -> Self {
        Self { first: Cell::new(None), last: Cell::new(None) }
    }

    #[inline]
    pub(super) fn first(&self) -> Option<LinkPtr> {
        self.first.get()
    }

    #[inline]
    pub(super) fn last(&self) -> Option<LinkPtr> {
        self.last.get()
    }

    /// Adds `link` after `previous`, or at the front.
    ///
    /// # Safety
    ///
    /// `link` must be in no list and keep rule 1. `previous` must be in this list.
    #[inline]
    pub(super) unsafe fn insert_after(&self, previous: Option<LinkPtr>, link: LinkPtr) {
        // SAFETY: the caller vouches for both, and the other members are alive (rule 1).
        unsafe {
            let next = self.next_of(previous).replace(Some(link));
            self.previous_of(next).set(Some(link));
            link.as_ref().previous.set(previous);
            link.as_ref().next.set(next);
        }
    }

    /// # Safety
    ///
    /// `link` must be in no list and keep rule 1.
    #[inline]
    pub(super) unsafe fn push_back(&self, link: LinkPtr) {
        let previous = self.last.replace(Some(link));
        // SAFETY: the caller vouches for `link`, and the last member is alive (rule 1).
        unsafe {
            self.next_of(previous).set(Some(link));
            link.as_ref().previous.set(previous);
            link.as_ref().next.set(None);
        }
    }

    #[inline]
    pub(super) fn pop_front(&self) -> Option<LinkPtr> {
        let first = self.first.get()?;
        // SAFETY: members are alive (rule 1).
        unsafe {
            let next = first.as_ref().next.get();
            self.first.set(next);
            self.previous_of(next).set(None);
        }
        Some(first)
    }

    /// Takes `link` out, and gives the pointer that it was added with. Gives `None` if it is in no
    /// list, or at an end of another.
    #[inline(never)]
    pub(super) fn remove(&self, link: &Link) -> Option<LinkPtr> {
        let (previous, next) = (link.previous.get(), link.next.get());
        let is_it = |pointer: &LinkPtr| core::ptr::eq(pointer.as_ptr(), link);
        // SAFETY: `previous` is set only in a member, whose neighbours are alive (rule 1). `next` is
        // followed only once `link` has turned out to be a member.
        unsafe {
            let pointer = self.next_of(previous).get().filter(is_it)?;
            self.previous_of(next).get().filter(is_it)?;
            self.next_of(previous).set(next);
            self.previous_of(next).set(previous);
            link.previous.set(None);
            Some(pointer)
        }
    }

    #[inline]
    unsafe fn next_of(&self, link: Option<LinkPtr>) -> &Cell<Option<LinkPtr>> {
        // SAFETY: the callers pass a live link.
        link.map_or(&self.first, |link| unsafe { &link.as_ref().next })
    }

    #[inline]
    unsafe fn previous_of(&self, link: Option<LinkPtr>) -> &Cell<Option<LinkPtr>> {
        // SAFETY: the callers pass a live link.
        link.map_or(&self.last, |link| unsafe { &link.as_ref().previous })
    }
}
