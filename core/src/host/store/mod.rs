//! The store of a pool that grows.
//!
//! A plain closure is a job in a page and a pointer in the ready queue. Any other job also has an entry.

pub(super) mod entry;
mod expiries;
pub(super) mod fifo;
pub(super) mod lanes;
mod ready;
mod removal;
pub(super) mod waiters;

use alloc::{
    collections::{BTreeMap, BTreeSet},
    vec::{self, Vec},
};

use self::{
    entry::{Entries, Entry, Place},
    expiries::Expiries,
    fifo::Fifo,
    lanes::{LaneSpec, LaneTerms, Lanes},
    ready::Ready,
    waiters::{Standing, Waiters},
};
use super::{family::Families, monitor::Watch, pacing::Pacing};
use crate::{
    port::Platform,
    queue::{Options, Seat, Store, Terms},
    raw::{
        closure::Submission,
        group::Group,
        job::{Class, Flavor, Header, Job, TAKES_ROOM},
        pages::Pages,
    },
    types::{
        config::{Queue, Settings},
        time::Instant,
    },
};

#[repr(C)]
pub struct Heap<K: Platform> {
    load: usize,
    arrivals: u32,
    /// Whether there is something to announce, other than room.
    pub(super) has_news: bool,
    is_by_priority: bool,
    ready: Ready<Self>,
    pages: Pages,
    pub(super) lanes: Lanes<Self>,
    pub(super) waiters: Waiters<Self>,
    pub(super) watch: Watch,
    seats: Vec<Seat<Self>>,

    capacity: usize,
    pub(super) entries: Entries,
    timers: BTreeMap<(Instant, u32), Job<Self>>,
    pub(super) expiries: Expiries,
    /// The queued tasks of each scope, by its topic and then by their entries' serials.
    pub(super) scoped: BTreeSet<(usize, u64, usize)>,
    pub(super) families: Families<K>,
    /// The queued jobs of the class `Silent`.
    pub(super) silent: usize,
    /// What a stop has yet to return, in order.
    unrun: Fifo<Self>,
    pub(super) pacing: Pacing,
    /// Whether a submitter is on its way out of its low-watermark wait.
    pub(super) is_refilling: bool,
}

/// What a handle adds to a job.
#[derive(Clone, Copy)]
pub struct Extra<'a> {
    pub(super) lane: Option<&'a LaneSpec>,
    /// A key or a gate, inside that lane.
    pub(super) inner: Option<LaneTerms>,
    pub(super) expiry: Instant,
}

impl Default for Extra<'_> {
    #[inline]
    fn default() -> Self {
        Self { lane: None, inner: None, expiry: Instant::NEVER }
    }
}

impl Extra<'_> {
    #[inline]
    pub(super) fn has_lane(&self) -> bool {
        self.lane.is_some() || self.inner.is_some()
    }

    #[inline]
    pub(super) fn is_none(&self) -> bool {
        !self.has_lane() && self.expiry == Instant::NEVER
    }

    /// Its lanes, from the innermost out.
    #[inline]
    fn chain(&self) -> impl Iterator<Item = LaneTerms> {
        let (mut inner, mut next) = (self.inner, self.lane);
        // `chain` and `flat_map` would cost a job in a lane 150 instructions.
        core::iter::from_fn(move || {
            inner.take().or_else(|| {
                let lane = next?;
                next = lane.parent.as_deref();
                Some(lane.terms())
            })
        })
    }
}

impl<K: Platform> Flavor for Heap<K> {
    type Platform = K;
    type Tag = ();
}

impl<K: Platform> Heap<K> {
    fn add_entry(&mut self, job: &Job<Self>, options: &Options<'_, Self>) {
        let entry = Entry {
            name: options.name,
            priority: options.priority,
            expiry: options.extra.expiry,
            is_watched: options.extra.expiry == Instant::NEVER,
            serial: self.entries.next_serial(),
            place: Place::Out,
            ticket: 0,
            scope: job.group().map_or(0, |group| group.topic()),
            lane: if options.extra.has_lane() {
                self.lanes.add_job(options.extra.chain())
            } else {
                None
            },
            entered: 0,
            is_over: false,
            waiter: None,
        };
        self.entries.add(job, entry);
    }

    /// The entry of a job that is not queued yet. A plain one gets one.
    pub(super) fn entry_for(&mut self, job: &Job<Self>) -> usize {
        if Entries::of(job).is_none() {
            self.add_entry(
                job,
                &Options { name: None, priority: 0, class: job.class(), extra: Extra::default() },
            );
        }
        Entries::of(job).unwrap_or_else(|| crate::shim::broken())
    }

    fn rank(&self, priority: i32) -> i32 {
        if self.is_by_priority { priority } else { 0 }
    }

    #[inline(always)]
    fn make_ready(&mut self, job: Job<Self>, index: usize) {
        self.load += usize::from(job.has(TAKES_ROOM));
        self.entries[index].ticket = self.ready.push(job, self.rank(self.entries[index].priority));
        self.entries[index].place = Place::Ready;
    }

    #[inline(never)]
    fn push_with_entry(&mut self, job: Job<Self>, index: usize) {
        self.watch_expiry(index);
        let Entry { scope, serial, .. } = self.entries[index];
        if scope != 0 {
            self.scoped.insert((scope, serial, index));
        }
        self.silent += usize::from(job.class() == Class::Silent);
        self.advance(job, index);
    }

    #[inline]
    fn watch_expiry(&mut self, index: usize) {
        if !core::mem::replace(&mut self.entries[index].is_watched, true) {
            self.expiries.add(index, &self.entries);
            self.has_news |= self.watch.want_by(self.entries[index].expiry);
        }
    }

    /// Starts a job that was ready, or sends it back if a waiter has taken its permit.
    #[inline(never)]
    fn start_with_entry(&mut self, job: Job<Self>, index: usize) -> Option<Job<Self>> {
        if let Some(obstacle) = self.obstacle(index) {
            self.send_back(job, index, obstacle);
            return None;
        }
        self.start(&job, index);
        Some(job)
    }

    #[inline]
    fn start(&mut self, job: &Job<Self>, index: usize) {
        self.unindex(job, index, Standing::Accepted);
        self.entries[index].place = Place::Running;
        self.lanes.for_chain(self.entries[index].lane, |lane| lane.running += 1);
    }

    // This and the next are out of line, so that a job with no lane does not pay for their registers.
    #[inline(never)]
    fn return_permits(&mut self, index: usize) {
        self.lanes.for_chain(self.entries[index].lane, |lane| lane.running -= 1);
        self.leave_lanes(index, 0);
    }

    #[inline(never)]
    fn release_lanes(&mut self, innermost: usize) {
        self.lanes.remove_job(Some(innermost));
        self.has_news |= !self.lanes.idle.is_empty();
    }

    /// For a job that is queued no longer.
    #[inline]
    fn unindex(&mut self, job: &Job<Self>, index: usize, standing: Standing<Self>) {
        let Entry { scope, serial, .. } = self.entries[index];
        if scope != 0 {
            self.scoped.remove(&(scope, serial, index));
        }
        self.silent -= usize::from(job.class() == Class::Silent);
        self.end_wait(index, standing);
    }

    #[inline]
    fn next_arrival(&mut self, job: &Header) -> u32 {
        self.arrivals = self.arrivals.wrapping_add(1);
        job.arrival.set(self.arrivals);
        self.arrivals
    }

    fn count_timer_out(&mut self, job: Job<Self>) -> Job<Self> {
        if let Some(index) = Entries::of(&job) {
            self.count_timer(&job, index, usize::MAX);
            self.entries[index].place = Place::Out;
        }
        job
    }
}

impl<K: Platform> Store for Heap<K> {
    type Extra<'a> = Extra<'a>;
    type Jobs = vec::IntoIter<Job<Self>>;

    const NEW: Self = Self {
        load: 0,
        arrivals: 0,
        has_news: false,
        is_by_priority: false,
        ready: Ready::NEW,
        pages: Pages::NEW,
        lanes: Lanes::NEW,
        waiters: Waiters::NEW,
        watch: Watch::NEW,
        seats: Vec::new(),
        capacity: 0,
        entries: Entries::NEW,
        timers: BTreeMap::new(),
        expiries: Expiries::NEW,
        scoped: BTreeSet::new(),
        families: Families::NEW,
        silent: 0,
        unrun: Fifo::new(),
        pacing: Pacing::NEW,
        is_refilling: false,
    };
    const GROWS: bool = true;

    fn configure(&mut self, settings: &Settings) {
        self.is_by_priority = matches!(settings.queue, Queue::Priority(_));
        self.capacity = settings.queue.capacity().unwrap_or(usize::MAX);
        self.families.configure(settings);
        self.review_lines();
    }

    fn reorder(&mut self) {
        if self.entries.prioritised == 0 {
            return;
        }
        let mut jobs = Vec::from_iter(core::iter::from_fn(|| self.ready.pop()));
        jobs.sort_by_key(|job| job.arrival.get().wrapping_sub(self.arrivals) as i32);
        for job in jobs {
            let index = Entries::of(&job);
            let ticket = self
                .ready
                .push(job, index.map_or(0, |index| self.rank(self.entries[index].priority)));
            if let Some(index) = index {
                self.entries[index].ticket = ticket;
            }
        }
    }

    fn close(&mut self, is_stopped: bool) {
        self.turn_away_all();
        self.lift_pauses();
        if is_stopped {
            self.set_aside_unrun();
        }
    }

    #[inline]
    fn seats(&self) -> &[Seat<Self>] {
        &self.seats
    }

    #[inline]
    fn seats_mut(&mut self) -> &mut [Seat<Self>] {
        &mut self.seats
    }

    fn add_seat(&mut self) {
        self.seats.push(Seat::VACANT);
    }

    #[inline]
    fn place(&mut self, closure: &mut Submission<'_, Self>) -> Option<Job<Self>> {
        Some(self.pages.place(closure))
    }

    #[inline]
    fn free(&mut self, job: Job<Self>) {
        self.pages.free(job);
    }

    #[inline]
    fn register(&mut self, job: &mut Job<Self>, options: &Options<'_, Self>) {
        if options.name.is_some()
            || options.priority != 0
            || !options.extra.is_none()
            || options.class.is_scoped()
        {
            self.add_entry(job, options);
        }
    }

    #[inline]
    fn release(&mut self, job: &Job<Self>) {
        if let Some(Entry { lane: Some(lane), .. }) = self.entries.remove(job) {
            self.release_lanes(lane);
        }
    }

    #[inline]
    fn terms(&self, job: &Job<Self>) -> Terms<'static> {
        Entries::of(job).map_or(Terms::NONE, |index| Terms {
            name: self.entries[index].name,
            expiry: self.entries[index].expiry,
            local: None,
        })
    }

    #[inline]
    fn ready(&self) -> usize {
        self.ready.len
    }

    #[inline]
    fn queued(&self) -> usize {
        self.ready.len + self.lanes.len + self.unrun.len()
    }

    #[inline]
    fn load(&self) -> usize {
        self.load
    }

    #[inline]
    fn would_be_ready(&self, options: &Options<'_, Self>) -> bool {
        !options.extra.has_lane() || options.extra.chain().all(|terms| self.lanes.is_open(terms))
    }

    fn may_hold(&self, options: &Options<'_, Self>, free: usize) -> bool {
        let mut lanes = options.extra.chain().filter_map(|terms| self.lanes.find(terms.id));
        // With this much room, no backlog can be full.
        free > self.lanes.len
            || (free > 0 && lanes.all(|lane| !self.lanes.states[lane].is_full(free)))
    }

    #[inline]
    fn push(&mut self, job: Job<Self>) {
        self.next_arrival(&job);
        if let Some(index) = Entries::of(&job) {
            return self.push_with_entry(job, index);
        }
        self.load += usize::from(job.has(TAKES_ROOM));
        self.ready.push(job, 0);
    }

    #[inline]
    fn pop(&mut self) -> Option<Job<Self>> {
        loop {
            let job = self.ready.pop()?;
            self.load -= usize::from(job.has(TAKES_ROOM));
            let Some(index) = Entries::of(&job) else { return Some(job) };
            if let Some(job) = self.start_with_entry(job, index) {
                return Some(job);
            }
        }
    }

    fn may_overtake(&self, job: &Job<Self>) -> bool {
        let is_free = |entry: &Entry| entry.lane.is_none() && entry.expiry == Instant::NEVER;
        !self.is_by_priority && Entries::of(job).is_none_or(|index| is_free(&self.entries[index]))
    }

    #[inline(always)]
    fn ended(&mut self, job: &Job<Self>) {
        if let Some(index) = Entries::of(job)
            && core::mem::replace(&mut self.entries[index].place, Place::Out) == Place::Running
            && self.entries[index].lane.is_some()
        {
            self.return_permits(index);
        }
    }

    fn remove(&mut self, job: &Header) -> Option<Job<Self>> {
        self.remove_queued(job)
    }

    fn displace(&mut self, options: &Options<'_, Self>) -> Option<Job<Self>> {
        self.remove_oldest(options)
    }

    fn remove_scope(&mut self, scope: &Group) -> Self::Jobs {
        let (topic, mut jobs) = (scope.topic(), self.families.remove_scope(scope));
        let entries =
            Vec::from_iter(self.scoped.range((topic, 0, 0)..(topic + 1, 0, 0)).map(|task| task.2));
        jobs.extend(
            entries.into_iter().filter_map(|index| self.withdraw(index, Standing::Accepted)),
        );
        jobs.into_iter()
    }

    fn remove_unrun(&mut self) -> Option<Job<Self>> {
        self.unrun.pop()
    }

    fn oldest(&self) -> Instant {
        let fifos = self
            .ready
            .ranks()
            .map(|(_, fifo)| fifo)
            .chain(self.lanes.states.iter().map(|(_, lane)| &lane.waiting));
        // A job that a lane has let in may be older than those ahead of it.
        let is_mixed = !self.lanes.states.is_empty();
        let jobs = fifos.flat_map(|fifo| fifo.iter().take(if is_mixed { 1024 } else { 1 }));
        jobs.map(|job| job.time.get()).fold(Instant::NEVER, Instant::min)
    }

    fn timers(&self) -> usize {
        self.timers.len()
    }

    #[inline]
    fn first_due(&self) -> Instant {
        self.timers.first_key_value().map_or(Instant::NEVER, |(key, _)| key.0)
    }

    fn add_timer(&mut self, job: Job<Self>) {
        let due = job.time.get();
        // The numbers wrap, so one may still be in use.
        let mut arrival = self.next_arrival(&job);
        while due == Instant::NEVER && self.timers.contains_key(&(due, arrival)) {
            arrival = self.next_arrival(&job);
        }
        if let Some(index) = Entries::of(&job) {
            (self.entries[index].place, self.entries[index].ticket) = (Place::Timers(due), arrival);
            self.watch_expiry(index);
            self.count_timer(&job, index, 1);
            self.lanes.note_idle(self.entries[index].lane);
            self.has_news |= !self.lanes.idle.is_empty();
        }
        self.timers.insert((due, arrival), job);
    }

    fn pop_timer(&mut self) -> Option<Job<Self>> {
        self.timers.pop_first().map(|(_, job)| self.count_timer_out(job))
    }

    fn remove_timer(&mut self, job: &Header) -> Option<Job<Self>> {
        self.timers
            .remove(&(job.time.get(), job.arrival.get()))
            .map(|job| self.count_timer_out(job))
    }

    fn remove_timers(&mut self, is_wanted: &dyn Fn(&Header) -> bool) -> Self::Jobs {
        let keys = Vec::from_iter(
            self.timers.iter().filter(|(_, job)| is_wanted(job)).map(|(key, _)| *key),
        );
        let jobs = keys
            .iter()
            .filter_map(|key| self.timers.remove(key).map(|job| self.count_timer_out(job)));
        Vec::from_iter(jobs).into_iter()
    }
}
