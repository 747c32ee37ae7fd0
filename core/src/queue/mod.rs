//! Where jobs wait. The executor knows its storage only as a [`Store`], so the order of the queue is
//! the store's own affair.

mod array;
pub(crate) mod fixed;

use core::any::Any;

use crate::{
    raw::{
        closure::Submission,
        group::Group,
        job::{Class, Flavor, Header, Job},
    },
    types::{config::Settings, time::Instant},
};

/// The queue, the timers, the workers' slots, and the memory of jobs. All of it is used under the pool's
/// lock, and none of it runs user code.
///
/// A job is [registered](Self::register) once and [released](Self::release) once. In between it may be
/// pushed, and be a timer, any number of times. A queued job is *ready* if a worker could start it now.
pub trait Store: Flavor + Send {
    /// What a handle adds to a job, besides a name and a priority.
    type Extra<'a>: Copy + Default;
    /// Jobs that were taken out together.
    type Jobs: Iterator<Item = Job<Self>>;

    const NEW: Self;
    /// Whether it can always hold one more job.
    const GROWS: bool;

    fn configure(&mut self, settings: &Settings);
    /// Sorts the queued jobs again, after the settings have changed the queue's order.
    fn reorder(&mut self);

    /// The pool has been shut down, or even stopped.
    fn close(&mut self, _is_stopped: bool) {}

    fn seats(&self) -> &[Seat<Self>];
    fn seats_mut(&mut self) -> &mut [Seat<Self>];
    /// Makes one more seat, if it can.
    fn add_seat(&mut self) {}

    /// Makes a job of a closure, unless every slot is taken.
    fn place(&mut self, closure: &mut Submission<'_, Self>) -> Option<Job<Self>>;
    /// Frees what `place` made.
    fn free(&mut self, job: Job<Self>);

    fn register(&mut self, job: &mut Job<Self>, options: &Options<'_, Self>);
    /// It may be given a job that was never registered, or has been released.
    fn release(&mut self, _job: &Job<Self>) {}
    fn terms(&self, job: &Job<Self>) -> Terms<'static>;

    /// The jobs that are ready.
    fn ready(&self) -> usize;
    /// The queued jobs, ready or not.
    fn queued(&self) -> usize {
        self.ready()
    }
    /// The queued jobs that count against the capacity.
    fn load(&self) -> usize;

    /// Whether a new job would be ready.
    fn would_be_ready(&self, _options: &Options<'_, Self>) -> bool {
        true
    }
    /// Whether one that would not be may have one of `free` slots.
    fn may_hold(&self, _options: &Options<'_, Self>, _free: usize) -> bool {
        false
    }

    fn push(&mut self, job: Job<Self>);
    /// Starts the next ready job.
    fn pop(&mut self) -> Option<Job<Self>>;
    /// Whether a new worker may begin with this job, ahead of the queue. It is then never pushed.
    fn may_overtake(&self, job: &Job<Self>) -> bool;
    /// A job that was started has ended, or will not run after all.
    fn ended(&mut self, _job: &Job<Self>) {}
    /// Takes out a queued job.
    fn remove(&mut self, job: &Header) -> Option<Job<Self>>;
    /// Takes out the job that `DiscardOldest` is to drop for a new one, unless that is the new one.
    fn displace(&mut self, options: &Options<'_, Self>) -> Option<Job<Self>>;
    /// Takes out a scope's queued tasks.
    fn remove_scope(&mut self, scope: &Group) -> Self::Jobs;
    /// For a stopped pool: takes out the next job that is not scoped.
    fn remove_unrun(&mut self) -> Option<Job<Self>>;
    /// The earliest `time` of a queued job.
    fn oldest(&self) -> Instant;

    fn timers(&self) -> usize;
    fn first_due(&self) -> Instant;
    /// Timers are in the order of their `time`, and then in the order that they were added.
    fn add_timer(&mut self, job: Job<Self>);
    fn pop_timer(&mut self) -> Option<Job<Self>>;
    fn remove_timer(&mut self, job: &Header) -> Option<Job<Self>>;
    fn remove_timers(&mut self, is_wanted: &dyn Fn(&Header) -> bool) -> Self::Jobs;
}

/// What a job is submitted with.
pub struct Options<'a, Q: Store> {
    pub(crate) name: Option<&'static str>,
    pub(crate) priority: i32,
    pub(crate) class: Class,
    pub extra: Q::Extra<'a>,
}

impl<Q: Store> Clone for Options<'_, Q> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Q: Store> Copy for Options<'_, Q> {}

/// What a job runs with.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub(crate) name: Option<&'static str>,
    /// From then on it is of no use: it does not start, and it counts as interrupted.
    pub(crate) expiry: Instant,
    /// What the storage lends to the scopes that it opens.
    pub(crate) local: Option<&'a (dyn Any + Sync)>,
}

impl Terms<'_> {
    pub(crate) const NONE: Self = Self { name: None, expiry: Instant::NEVER, local: None };
}

/// A worker's slot. A vacant one is zero bytes, so that a pool's `static` takes no flash.
pub struct Seat<Q: Flavor> {
    pub(crate) phase: Phase,
    /// Whether the next two describe a task that is running.
    pub(crate) is_running: bool,
    pub(crate) name: Option<&'static str>,
    pub(crate) since: Option<Instant>,
    /// The job that the worker was started for, until it arrives.
    pub(crate) first_task: Option<Job<Q>>,
    /// Its start hook has only panicked so far.
    pub(crate) lacks_set_up: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    Vacant,
    /// Its thread's start may still fail.
    Starting,
    Live,
    /// It has retired, and is running its stop hook.
    Leaving,
}

impl<Q: Flavor> Seat<Q> {
    pub(crate) const VACANT: Self = Self {
        phase: Phase::Vacant,
        is_running: false,
        name: None,
        since: None,
        first_task: None,
        lacks_set_up: false,
    };
}
