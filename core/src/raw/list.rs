//! A list of jobs that needs no memory of its own: each job's tag holds the next.
//!
//! 1. A link is empty, or has the `Job` of the memory that it points to.
#![allow(unsafe_code, reason = "keeps a job in a tag that cannot name its type")]

use core::{marker::PhantomData, mem, ptr::NonNull};

use super::job::{Flavor, Job};

#[derive(Default)]
#[repr(transparent)]
pub struct Link(Option<NonNull<u8>>);

// SAFETY: it stands for a `Job`.
unsafe impl Send for Link {}

/// A flavor whose tags have a link.
pub trait Linked: Flavor {
    fn link(tag: &Self::Tag) -> &Link;
    fn link_mut(tag: &mut Self::Tag) -> &mut Link;
}

/// Dropping it leaks its jobs.
#[repr(transparent)]
pub struct JobList<Q: Flavor>(Link, PhantomData<Job<Q>>);

impl<Q: Linked> JobList<Q> {
    pub(crate) const fn new() -> Self {
        Self(Link(None), PhantomData)
    }

    #[inline]
    fn slot(&self) -> &Option<Job<Q>> {
        const { assert!(size_of::<Option<Job<Q>>>() == size_of::<Link>()) };
        // SAFETY: a job is a pointer that is never null (rule 1).
        unsafe { &*(&raw const self.0).cast() }
    }

    #[inline]
    fn slot_mut(&mut self) -> &mut Option<Job<Q>> {
        // SAFETY: as above.
        unsafe { &mut *(&raw mut self.0).cast() }
    }

    #[inline]
    fn rest_mut(job: &mut Job<Q>) -> &mut Self {
        // SAFETY: a list is a link, and only lists of this flavor fill the links of its jobs.
        unsafe { &mut *core::ptr::from_mut(Q::link_mut(job.tag_mut())).cast() }
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<&Job<Q>> {
        self.slot().as_ref()
    }

    pub(crate) fn jobs(&self) -> impl Iterator<Item = &Job<Q>> {
        core::iter::successors(self.first(), |job| {
            // SAFETY: as in `rest_mut`.
            unsafe { &*core::ptr::from_ref(Q::link(job.tag())).cast::<Self>() }.first()
        })
    }

    #[inline]
    pub(crate) fn push(&mut self, mut job: Job<Q>) {
        *Self::rest_mut(&mut job).slot_mut() = self.slot_mut().take();
        *self.slot_mut() = Some(job);
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<Job<Q>> {
        let mut job = self.slot_mut().take()?;
        *self = mem::replace(Self::rest_mut(&mut job), Self::new());
        Some(job)
    }

    /// The rest of the list, from the first job that `is_wanted`.
    #[inline]
    pub(crate) fn seek(&mut self, mut is_wanted: impl FnMut(&Job<Q>) -> bool) -> &mut Self {
        let mut rest = self;
        while rest.first().is_some_and(|job| !is_wanted(job)) {
            rest = rest.slot_mut().as_mut().map_or_else(|| crate::shim::broken(), Self::rest_mut);
        }
        rest
    }
}

impl<Q: Linked> Iterator for JobList<Q> {
    type Item = Job<Q>;

    fn next(&mut self) -> Option<Job<Q>> {
        self.pop()
    }
}
