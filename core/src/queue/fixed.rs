//! The store of a pool with no heap.

use core::marker::PhantomData;

use heapless::deque::DequeView;

use super::{Options, Seat, Store, Terms, array::ArrayBlockingQueue};
use crate::{
    port::Platform,
    raw::{
        closure::Submission,
        group::Group,
        job::{Class, Flavor, Header, Job, TAKES_ROOM},
        list::{JobList, Link, Linked},
        slots::Slots,
    },
    shim::broken,
    types::{
        config::{Queue, Settings},
        time::Instant,
    },
};

/// Work items and due timers take no slot of the queue, so they wait in a list beside it. Both are in the
/// order of [`goes_before`], and the next job is the earlier of their heads.
#[repr(C)]
pub struct Fixed<K: Platform> {
    ready: usize,
    /// The ready jobs that do not count against the capacity.
    roomless: usize,
    arrivals: u32,
    is_by_priority: bool,
    queue: ArrayBlockingQueue<Job<Self>>,
    beside: JobList<Self>,
    seats: Option<&'static mut [Seat<Self>]>,
    pub(crate) slots: Slots,
    timers: JobList<Self>,
    timer_count: usize,
    platform: PhantomData<K>,
}

/// A job's priority is in its header's `index`.
#[derive(Default)]
pub struct Tag {
    link: Link,
    name: Option<&'static str>,
}

impl<K: Platform> Flavor for Fixed<K> {
    type Platform = K;
    type Tag = Tag;
}

impl<K: Platform> Linked for Fixed<K> {
    #[inline]
    fn link(tag: &Tag) -> &Link {
        &tag.link
    }

    #[inline]
    fn link_mut(tag: &mut Tag) -> &mut Link {
        &mut tag.link
    }
}

/// The queue's order: the most urgent first if it is by priority, and otherwise the oldest.
#[inline]
fn goes_before(job: &Header, other: &Header, is_by_priority: bool) -> bool {
    if is_by_priority && priority(job) != priority(other) {
        priority(job) > priority(other)
    } else {
        job.arrived_before(other)
    }
}

#[inline]
fn priority(job: &Header) -> i32 {
    job.index.get() as i32
}

impl<K: Platform> Fixed<K> {
    pub(crate) fn attach(
        &mut self,
        queue: &'static mut DequeView<Job<Self>>,
        seats: &'static mut [Seat<Self>],
        slots: Slots,
    ) {
        (self.queue, self.seats, self.slots) = (ArrayBlockingQueue::new(queue), Some(seats), slots);
    }

    /// Puts a job in its turn. It need not be compared with any if it `is_last`.
    #[inline]
    fn insert(&mut self, job: Job<Self>, is_last: bool) {
        let offered = if job.class().takes_room() { self.queue.offer(job) } else { Err(job) };
        match offered {
            Ok(()) if is_last => {}
            Ok(()) => self.sift(),
            Err(job) => self.put_beside(job, is_last),
        }
    }

    #[inline(never)]
    fn put_beside(&mut self, job: Job<Self>, is_last: bool) {
        let rest = match is_last {
            true => self.beside.seek(|_| false),
            false => self.beside.seek(|other| goes_before(&job, other, self.is_by_priority)),
        };
        rest.push(job);
    }

    #[inline(never)]
    fn sift(&mut self) {
        self.queue.sift_last(|job, other| goes_before(job, other, self.is_by_priority));
    }

    #[inline]
    fn count_out(&mut self, job: Job<Self>) -> Job<Self> {
        self.ready -= 1;
        if !job.has(TAKES_ROOM) {
            self.roomless -= 1;
        }
        job
    }

    /// Takes out the first queued job that `is_wanted`.
    pub(crate) fn remove_first(
        &mut self,
        is_wanted: &dyn Fn(&Job<Self>) -> bool,
    ) -> Option<Job<Self>> {
        let job = self.queue.remove(is_wanted).or_else(|| self.beside.seek(is_wanted).pop())?;
        Some(self.count_out(job))
    }
}

impl<K: Platform> Store for Fixed<K> {
    type Extra<'a> = ();
    type Jobs = JobList<Self>;

    const NEW: Self = Self {
        ready: 0,
        roomless: 0,
        arrivals: 0,
        is_by_priority: false,
        queue: ArrayBlockingQueue::NONE,
        beside: JobList::new(),
        seats: None,
        slots: Slots::NONE,
        timers: JobList::new(),
        timer_count: 0,
        platform: PhantomData,
    };
    const GROWS: bool = false;

    #[inline]
    fn configure(&mut self, settings: &Settings) {
        self.is_by_priority = matches!(settings.queue, Queue::Priority(_));
    }

    fn reorder(&mut self) {
        let mut jobs = core::mem::replace(&mut self.beside, JobList::new());
        core::iter::from_fn(|| self.queue.poll()).for_each(|job| jobs.push(job));
        for job in jobs {
            self.insert(job, false);
        }
    }

    #[inline]
    fn seats(&self) -> &[Seat<Self>] {
        self.seats.as_deref().unwrap_or_default()
    }

    #[inline]
    fn seats_mut(&mut self) -> &mut [Seat<Self>] {
        self.seats.as_deref_mut().unwrap_or_default()
    }

    #[inline]
    fn place(&mut self, closure: &mut Submission<'_, Self>) -> Option<Job<Self>> {
        self.slots.place(closure)
    }

    #[inline]
    fn free(&mut self, job: Job<Self>) {
        self.slots.free(job);
    }

    #[inline]
    fn register(&mut self, job: &mut Job<Self>, options: &Options<'_, Self>) {
        job.tag_mut().name = options.name;
        job.index.set(options.priority as u32);
    }

    #[inline]
    fn terms(&self, job: &Job<Self>) -> Terms<'static> {
        Terms { name: job.tag().name, ..Terms::NONE }
    }

    #[inline]
    fn ready(&self) -> usize {
        self.ready
    }

    #[inline]
    fn load(&self) -> usize {
        self.ready - self.roomless
    }

    #[inline]
    fn push(&mut self, job: Job<Self>) {
        self.ready += 1;
        if !job.has(TAKES_ROOM) {
            self.roomless += 1;
        }
        self.arrivals = self.arrivals.wrapping_add(1);
        job.arrival.set(self.arrivals);
        self.insert(job, !self.is_by_priority);
    }

    #[inline]
    fn pop(&mut self) -> Option<Job<Self>> {
        let is_first = |job: &Job<Self>| {
            self.queue.peek().is_none_or(|other| goes_before(job, other, self.is_by_priority))
        };
        let job = if self.beside.first().is_some_and(is_first) {
            self.beside.pop()
        } else {
            self.queue.poll()
        }?;
        Some(self.count_out(job))
    }

    fn may_overtake(&self, _: &Job<Self>) -> bool {
        !self.is_by_priority
    }

    fn remove(&mut self, job: &Header) -> Option<Job<Self>> {
        let (is_it, is_by_priority) = (|other: &Job<Self>| other.is(job), self.is_by_priority);
        let removed = self.beside.seek(is_it).pop().or_else(|| {
            self.queue.remove_present(is_it, |middle| goes_before(job, middle, is_by_priority))
        });
        Some(self.count_out(removed.filter(is_it).unwrap_or_else(|| broken())))
    }

    fn displace(&mut self, options: &Options<'_, Self>) -> Option<Job<Self>> {
        let is_by_priority = self.is_by_priority;
        let urgency = |job: &Job<Self>| {
            (job.class() == Class::Plain)
                .then(|| if is_by_priority { priority(job) } else { options.priority })
        };
        let lowest = self.queue.iter().filter_map(urgency).fold(options.priority, i32::min);
        self.remove_first(&|job| urgency(job) == Some(lowest))
    }

    fn remove_scope(&mut self, scope: &Group) -> JobList<Self> {
        let (topic, mut jobs) = (scope.topic(), JobList::new());
        while let Some(job) =
            self.remove_first(&|job| job.group().is_some_and(|group| group.topic() == topic))
        {
            jobs.push(job);
        }
        jobs
    }

    fn remove_unrun(&mut self) -> Option<Job<Self>> {
        let is_unscoped = |job: &&Job<Self>| !job.class().is_scoped();
        let heads = (self.queue.iter().find(is_unscoped), self.beside.jobs().find(is_unscoped));
        let first = match heads {
            (Some(job), Some(other)) if goes_before(other, job, self.is_by_priority) => other,
            (job, other) => job.or(other)?,
        }
        .topic();
        self.remove_first(&|job| job.topic() == first)
    }

    fn oldest(&self) -> Instant {
        let jobs = self.queue.iter().chain(self.beside.jobs());
        jobs.map(|job| job.time.get()).fold(Instant::NEVER, Instant::min)
    }

    #[inline]
    fn timers(&self) -> usize {
        self.timer_count
    }

    #[inline]
    fn first_due(&self) -> Instant {
        self.timers.first().map_or(Instant::NEVER, |job| job.time.get())
    }

    fn add_timer(&mut self, job: Job<Self>) {
        let due = job.time.get();
        self.timer_count += 1;
        self.timers.seek(|other| other.time.get() > due).push(job);
    }

    fn pop_timer(&mut self) -> Option<Job<Self>> {
        self.timers.pop().inspect(|_| self.timer_count -= 1)
    }

    fn remove_timer(&mut self, job: &Header) -> Option<Job<Self>> {
        self.timers.seek(|other| other.is(job)).pop().inspect(|_| self.timer_count -= 1)
    }

    fn remove_timers(&mut self, is_wanted: &dyn Fn(&Header) -> bool) -> JobList<Self> {
        let (mut jobs, mut rest) = (JobList::new(), &mut self.timers);
        let mut end = &mut jobs;
        loop {
            rest = rest.seek(|job| is_wanted(job));
            let Some(job) = rest.pop() else { return jobs };
            self.timer_count -= 1;
            end.push(job);
            end = end.seek(|_| false);
        }
    }
}
