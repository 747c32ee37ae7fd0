//! A list of jobs, in order of arrival or sorted by a key. Any job can leave it in constant time.
//!
//! 1. The list owns its members, as their [`Job`]s would.
//! 2. The index points only to members. A member's meta does not change, so neither does its entry.

use core::mem::ManuallyDrop;

use super::{
    job::{Header, Job, Tracked},
    link::{LinkPtr, Links},
    lock::Guard,
};
use crate::{meta::Meta, port::Platform};

/// What a sorted list is in ascending order of.
#[derive(Clone, Copy)]
pub(crate) enum SortKey {
    Time,
    /// The most urgent comes first.
    Priority,
}

impl SortKey {
    #[inline]
    pub(crate) fn of(self, meta: &Meta) -> u64 {
        match self {
            Self::Time => meta.time.as_nanos(),
            Self::Priority => Self::of_priority(meta.options.priority),
        }
    }

    #[inline]
    pub(crate) fn of_priority(priority: i32) -> u64 {
        i32::MAX.abs_diff(priority).into()
    }
}

pub(crate) struct JobList {
    links: Links,
    index: Index,
}

/// # Safety
///
/// `link` must be a member's for `'a`.
#[inline]
unsafe fn meta<'a>(link: LinkPtr) -> &'a Meta {
    // SAFETY: a header begins with its link, and the list has the meta (rule 1).
    unsafe { &*link.cast::<Header>().as_ref().meta.get() }
}

impl JobList {
    pub(crate) const fn new() -> Self {
        Self { links: Links::new(), index: Index::new() }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.links.first().is_none()
    }

    #[inline]
    pub(crate) fn front(&self) -> Option<&Meta> {
        // SAFETY: it is a member for as long as the list is borrowed.
        self.links.first().map(|link| unsafe { meta(link) })
    }

    #[cfg(feature = "alloc")]
    pub(crate) fn back(&self) -> Option<&Meta> {
        // SAFETY: it is a member for as long as the list is borrowed.
        self.links.last().map(|link| unsafe { meta(link) })
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Meta> {
        // SAFETY: all are members for as long as the list is borrowed.
        core::iter::successors(self.links.first(), |link| unsafe { link.as_ref().next() })
            // SAFETY: as above.
            .map(|link| unsafe { meta(link) })
    }

    #[inline]
    pub(crate) fn push_back(&mut self, job: Job) {
        // SAFETY: a job is in no list, and its memory stays while the list owns it (rule 1).
        unsafe { self.links.push_back(job.0.cast()) };
    }

    /// Adds `job` behind all whose key is no higher. It searches from the back, where most belong.
    #[inline]
    pub(crate) fn insert(&mut self, job: Job, order: SortKey) {
        let (key, link) = (order.of(job.meta()), job.0.cast());
        let previous = self.last_at_most(key, order);
        // SAFETY: as in `push_back`, and `previous` is a member.
        unsafe {
            self.links.insert_after(previous, link);
            self.index.sample(link, order);
        }
    }

    #[inline]
    pub(crate) fn pop_front(&mut self) -> Option<Job> {
        self.links.pop_front().map(|link| self.give_up(link))
    }

    #[inline(always)]
    pub(crate) fn pop_front_if(&mut self, wanted: impl Fn(&Job) -> bool) -> Option<Job> {
        let first = ManuallyDrop::new(Job(self.links.first()?.cast()));
        wanted(&first).then(|| self.pop_front())?
    }

    /// Takes out `target`, which the caller believes to be here.
    #[inline]
    pub(crate) fn remove<K: Platform>(
        &mut self,
        target: &Tracked,
        guard: &Guard<'_, K>,
    ) -> Option<Job> {
        guard.check(target.pool());
        self.links.remove(&target.header.link).map(|link| self.give_up(link))
    }

    /// Reads the meta of `target`, which the caller believes to be here. `read` captures nothing, so it
    /// cannot change the list that the job is really in.
    #[inline]
    pub(crate) fn get<K: Platform, R>(
        &self,
        target: &Tracked,
        guard: &Guard<'_, K>,
        read: fn(&Meta) -> R,
    ) -> Option<R> {
        guard.check(target.pool());
        let link = &target.header.link;
        let is_first = self.links.first().is_some_and(|first| core::ptr::eq(first.as_ptr(), link));
        // SAFETY: it is in a list of this pool, whose lock we hold.
        (is_first || link.previous().is_some()).then(|| read(unsafe { &*target.header.meta.get() }))
    }

    /// In a sorted list, the first of those with the highest key.
    pub(crate) fn pop_first_of_last_key(&mut self, order: SortKey, at_least: u64) -> Option<Job> {
        // SAFETY: the last link and the one found are members.
        unsafe {
            let key = Some(order.of(meta(self.links.last()?))).filter(|key| *key >= at_least)?;
            let previous = key.checked_sub(1).and_then(|lower| self.last_at_most(lower, order));
            let link = previous.map_or(self.links.first(), |link| link.as_ref().next())?;
            self.links.remove(link.as_ref()).map(|link| self.give_up(link))
        }
    }

    #[cfg(feature = "alloc")]
    pub(crate) fn remove_first(&mut self, wanted: impl Fn(&Meta) -> bool) -> Option<Job> {
        // SAFETY: all are members.
        unsafe {
            let mut links = core::iter::successors(self.links.first(), |link| link.as_ref().next());
            let link = links.find(|link| wanted(meta(*link)))?;
            self.links.remove(link.as_ref()).map(|link| self.give_up(link))
        }
    }

    /// Takes out each job that is `wanted`, from the back, for as long as `take` gives true.
    pub(crate) fn extract(
        &mut self,
        wanted: impl Fn(&Job) -> bool,
        mut take: impl FnMut(Job) -> bool,
    ) {
        let mut next = self.links.last();
        while let Some(link) = next {
            // SAFETY: it is a member: neither closure can reach the list.
            let member = unsafe { link.as_ref() };
            next = member.previous();
            if wanted(&ManuallyDrop::new(Job(link.cast())))
                && let Some(link) = self.links.remove(member)
                && !take(self.give_up(link))
            {
                return;
            }
        }
    }

    #[inline]
    fn give_up(&mut self, link: LinkPtr) -> Job {
        // SAFETY: it was a member until now.
        unsafe { self.index.forget(link) };
        Job(link.cast())
    }

    #[inline]
    fn last_at_most(&mut self, key: u64, order: SortKey) -> Option<LinkPtr> {
        let mut link = self.links.last()?;
        // SAFETY: every link here is a member's (rule 2).
        unsafe {
            if order.of(meta(link)) > key {
                link = self.index.first_above(key).unwrap_or(link);
            }
            let mut steps = 0;
            while order.of(meta(link)) > key {
                steps += 1;
                self.index.note_step(link, steps, order);
                link = link.as_ref().previous()?;
            }
        }
        Some(link)
    }
}

use index::Index;

/// Shortcuts into a long sorted list, so that a search takes logarithmic time. A list whose jobs
/// arrive in order gets few, and a search adds more where it had to walk.
#[cfg(feature = "alloc")]
mod index {
    use alloc::{boxed::Box, collections::BTreeMap};
    use core::ops::Bound;

    use super::{LinkPtr, SortKey, meta};

    const ARRIVALS_APART: u32 = 64;
    const STEPS_APART: usize = 8;

    pub(super) struct Index(Option<Box<Entries>>);

    struct Entries {
        order: SortKey,
        links: BTreeMap<(u64, u32), LinkPtr>,
    }

    // SAFETY: the pointers are to jobs that the list owns, and those are `Send`.
    unsafe impl Send for Index {}

    /// Each method's `link` must be a member of the list.
    impl Index {
        pub(super) const fn new() -> Self {
            Self(None)
        }

        pub(super) fn first_above(&self, key: u64) -> Option<LinkPtr> {
            let above = (Bound::Excluded((key, u32::MAX)), Bound::Unbounded);
            self.0.as_ref()?.links.range(above).next().map(|(_, link)| *link)
        }

        #[inline]
        pub(super) unsafe fn sample(&mut self, link: LinkPtr, order: SortKey) {
            // SAFETY: the caller vouches for it.
            unsafe {
                if meta(link).arrival % ARRIVALS_APART == ARRIVALS_APART - 1 {
                    self.add(link, order);
                }
            }
        }

        #[inline]
        pub(super) unsafe fn note_step(&mut self, link: LinkPtr, steps: usize, order: SortKey) {
            if steps.is_multiple_of(STEPS_APART) {
                // SAFETY: the caller vouches for it.
                unsafe { self.add(link, order) };
            }
        }

        #[inline]
        pub(super) unsafe fn forget(&mut self, link: LinkPtr) {
            // SAFETY: the caller vouches for it, so its header is the list's.
            let is_indexed = unsafe { &link.cast::<super::Header>().as_ref().is_indexed };
            if is_indexed.replace(false) {
                let entries = self.0.as_mut().unwrap_or_else(|| crate::sync::broken());
                // SAFETY: as above.
                let meta = unsafe { meta(link) };
                if entries.links.remove(&(entries.order.of(meta), meta.arrival)) != Some(link) {
                    crate::sync::broken();
                }
            }
        }

        unsafe fn add(&mut self, link: LinkPtr, order: SortKey) {
            let entries =
                self.0.get_or_insert_with(|| Box::new(Entries { order, links: BTreeMap::new() }));
            // SAFETY: the caller vouches for it.
            let (meta, header) = unsafe { (meta(link), link.cast::<super::Header>().as_ref()) };
            if *entries.links.entry((entries.order.of(meta), meta.arrival)).or_insert(link) == link
            {
                header.is_indexed.set(true);
            }
        }
    }
}

/// Firmware's lists are short.
#[cfg(not(feature = "alloc"))]
#[cfg_attr(false, mutants::skip)]
mod index {
    use super::{LinkPtr, SortKey};

    pub(super) struct Index;

    impl Index {
        pub(super) const fn new() -> Self {
            Self
        }

        pub(super) fn first_above(&self, _: u64) -> Option<LinkPtr> {
            None
        }

        pub(super) unsafe fn sample(&mut self, _: LinkPtr, _: SortKey) {}

        pub(super) unsafe fn note_step(&mut self, _: LinkPtr, _: usize, _: SortKey) {}

        pub(super) unsafe fn forget(&mut self, _: LinkPtr) {}
    }
}
