//! A list whose members carry their own links, so that it needs no storage.
//!
//! 1. A link stays in place and alive from when it is added until it is removed.
//! 2. A link is in at most one list.
//! 3. The list is a ring: the first member's `previous` is the last.
#![allow(unsafe_code)]

use core::ptr::NonNull;

use super::{Guarded, Key};

/// The first field of a member. A pointer to it is made from one to the whole member.
pub(crate) struct Link {
    previous: Guarded<Option<NonNull<Link>>>,
    next: Guarded<Option<NonNull<Link>>>,
}

pub(crate) struct List {
    first: Guarded<Option<NonNull<Link>>>,
}

// SAFETY: the pointers are followed only under the lock, and are valid then (rule 1).
unsafe impl Send for Link {}
// SAFETY: as above.
unsafe impl Sync for Link {}
// SAFETY: as above.
unsafe impl Send for List {}
// SAFETY: as above.
unsafe impl Sync for List {}

impl Link {
    pub(crate) const fn new() -> Self {
        Self { previous: Guarded::new(None), next: Guarded::new(None) }
    }

    pub(crate) fn is_listed(&self, key: Key<'_>) -> bool {
        self.next.get(key).is_some()
    }
}

impl List {
    pub(crate) const fn new() -> Self {
        Self { first: Guarded::new(None) }
    }

    #[inline]
    pub(crate) fn first(&self, key: Key<'_>) -> Option<NonNull<Link>> {
        self.first.get(key)
    }

    /// The members, first to last.
    ///
    /// # Safety
    ///
    /// The list must not change while the iterator is in use.
    pub(crate) unsafe fn iter(&self, key: Key<'_>) -> impl Iterator<Item = NonNull<Link>> {
        let first = self.first(key);
        core::iter::successors(first, move |link| {
            // SAFETY: it is still a member, so it is alive (rule 1).
            let next = unsafe { link.as_ref() }.next.get(key);
            next.filter(|_| next != first)
        })
    }

    /// # Safety
    ///
    /// `link` must be in no list, and must keep rule 1.
    pub(crate) unsafe fn add(&self, link: NonNull<Link>, at_front: bool, key: Key<'_>) {
        let first = self.first(key);
        let next = first.unwrap_or(link);
        // SAFETY: the caller vouches for `link`, and members are alive (rule 1).
        unsafe {
            let previous = next.as_ref().previous.get(key).unwrap_or(link);
            Self::connect(previous, link, key);
            Self::connect(link, next, key);
        }
        if at_front || first.is_none() {
            self.first.set(Some(link), key);
        }
    }

    /// Does nothing to a link that is in no list.
    ///
    /// # Safety
    ///
    /// `link` must be alive, and in no other list.
    #[inline(never)]
    pub(crate) unsafe fn remove(&self, link: NonNull<Link>, key: Key<'_>) {
        // SAFETY: the caller vouches for it.
        let member = unsafe { link.as_ref() };
        let (Some(previous), Some(next)) = (member.previous.get(key), member.next.get(key)) else {
            return;
        };
        // SAFETY: its neighbours are members (rule 1).
        unsafe { Self::connect(previous, next, key) };
        member.previous.set(None, key);
        member.next.set(None, key);
        if self.first(key) == Some(link) {
            self.first.set((next != link).then_some(next), key);
        }
    }

    /// The link is alive at least until the lock is released.
    pub(crate) fn pop(&self, key: Key<'_>) -> Option<NonNull<Link>> {
        let first = self.first(key)?;
        // SAFETY: it is a member of this list.
        unsafe { self.remove(first, key) };
        Some(first)
    }

    unsafe fn connect(previous: NonNull<Link>, next: NonNull<Link>, key: Key<'_>) {
        // SAFETY: both callers pass live links.
        unsafe {
            previous.as_ref().next.set(Some(next), key);
            next.as_ref().previous.set(Some(previous), key);
        }
    }
}
