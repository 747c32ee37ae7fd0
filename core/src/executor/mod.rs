//! The pool, in the shape of the JDK's `ThreadPoolExecutor`. Read `execute.rs` and `worker.rs` first.
//!
//! It is a monitor. [`Executor::lock`] gives a [`Guard`], whose methods are the pool's rules. A method that
//! has to sleep or to run user code frees the lock meanwhile, and looks again afterwards.
//!
//! A worker that has been woken or started, and has not looked at the queue yet, is *coming*. Whenever
//! the lock is free:
//!
//! 1. If a worker is idle and a job is ready, a worker is coming. Each that takes a job calls the next.
//! 2. If a worker is idle and a timer is pending, one is coming or will wake by its due time.
//! 3. If a job is queued or a timer is pending, a worker is live, and not merely starting. The exception
//!    is a job that its submitter has promised to run itself.

mod execute;
mod reject;
mod worker;

mod job;
mod timers;

mod cancel;
mod join;
mod task;

mod items;

mod resize;
mod shutdown;

mod extension;
mod report;
mod waiting;

#[allow(unused_imports, reason = "some are only for a store that grows")]
pub(crate) use self::{
    execute::{Attempt, Refusal, Request, WhenFull},
    extension::Extension,
    items::{ItemJob, Post},
    job::{ClosureJob, Fate, Run, Worker},
    join::{Help, Want},
    reject::Wait,
    shutdown::{Closing, Unrun},
    task::TaskJob,
    waiting::{ANY, Role, topics},
};
pub(crate) use crate::raw::monitor::{Guard, Monitor as Executor};
use crate::{
    ctl::{AtomicCtl, Ctl},
    port::{Alarm, WorkerId},
    raw::monitor::{Guarded, LockOf},
    shim::{
        AtomicBool, const_unless_loom,
        heap::{Kept, Ref},
        lineage,
    },
    types::{
        config::{DefaultSizes, Settings},
        hooks::Hooks,
        limits::Limits,
        name::Name,
        time::Instant,
    },
};

impl<Q: Extension> Guarded for Q {
    type Open = Open;
    type State = State<Q>;
}

/// What can be read without the lock.
pub struct Open {
    pub(crate) ctl: AtomicCtl,
    /// Whether every task of the pool is interrupted.
    is_interrupting: AtomicBool,
}

pub(crate) type HooksRef = Ref<dyn Hooks>;

/// All that the lock guards. A new one is zero bytes, so that a pool's `static` takes no flash. What every
/// job touches comes first, for short offsets on a chip and few cache lines on a host.
#[repr(C)]
pub struct State<Q: Extension> {
    pub(crate) coming: usize,
    /// The workers that are neither idle nor coming.
    pub(crate) busy: usize,
    pub(crate) accepted: u64,
    pub(crate) completed: u64,
    pub(crate) store: Q,
    /// The queue's capacity, as a number that can be added to.
    pub(crate) capacity: usize,
    /// The most workers for now. It is the max size, unless the pool is adaptive.
    pub(crate) max: usize,
    /// When the first timer is due, if there is one that will run.
    pub(crate) alarm: Option<Alarm>,
    /// The idle worker that is waiting for a timer, and when it will wake.
    watcher: Option<(WorkerId, Instant)>,
    pub(crate) settings: Settings,
    /// What a worker does when the alarm has rung. It is set with the alarm, so a program that sets
    /// none does not link the timers.
    on_alarm: Option<fn(&mut Guard<'_, Q>, WorkerId)>,
    /// Carries out the policy, or is `None` to refuse. A program whose policy is a constant links no other.
    policy: Option<reject::Handler<Q>>,

    pub(crate) totals: Totals,
    /// Of the workers that the ctl word counts, those whose start may still fail.
    starting: usize,
    /// The threads, other than workers, that termination waits for.
    guests: usize,
    /// Of those, the ones that are running a job because the pool cannot.
    running_as_guests: usize,
    largest: usize,
    /// Slots that are kept for submitters which are dropping the job that they displaced.
    pub(crate) reserved: usize,
    /// Timer slots in use: by timers that are pending or due, and by periodic tasks.
    timer_slots: usize,
    /// Whether a delay was set while the clock stood still.
    has_unstarted_delay: bool,
    /// No worker counts as idle since before this.
    idle_floor: Instant,
    /// Whether a thread is in `wait_idle`.
    has_idle_waiter: bool,
    /// Counts the times that `wait_idle` has found the pool idle.
    lulls: u32,
    /// Counts the notifications, so that a thread can tell that none came while the lock was free.
    pub(crate) notices: u32,
    /// Numbers the submitters that wait for room.
    blocked: usize,
    pub(crate) ending: shutdown::Ending,

    /// `None` until it is started.
    limits: Option<&'static Limits>,
    default_sizes: DefaultSizes,
    pub(crate) name: Option<Name>,
    pub(crate) hooks: Option<HooksRef>,
    pub(crate) has_handler: bool,
    pub(crate) kept: Kept,
    pub(crate) this: lineage::This,
}

/// The counters that most jobs leave alone.
pub(crate) struct Totals {
    pub(crate) cancelled: u64,
    pub(crate) expired: u64,
    pub(crate) rejected: u64,
    pub(crate) panicked: u64,
    missed_runs: u64,
    waited_nanos: u64,
    ran_nanos: u64,
}

impl<Q: Extension> Executor<Q> {
    const_unless_loom! {
        /// A pool that refuses every task until it is started.
        pub(crate) fn unstarted(platform: Q::Platform, lock: LockOf<Q>) -> Self {
            let open = Open { ctl: AtomicCtl::new(), is_interrupting: AtomicBool::new(false) };
            Self::new(platform, lock, open, State::NEW)
        }
    }
}

impl<Q: Extension> State<Q> {
    const NEW: Self = Self {
        coming: 0,
        busy: 0,
        accepted: 0,
        completed: 0,
        store: Q::NEW,
        capacity: 0,
        max: 0,
        alarm: None,
        watcher: None,
        settings: Settings::UNSET,
        on_alarm: None,
        policy: None,
        totals: Totals {
            cancelled: 0,
            expired: 0,
            rejected: 0,
            panicked: 0,
            missed_runs: 0,
            waited_nanos: 0,
            ran_nanos: 0,
        },
        starting: 0,
        guests: 0,
        running_as_guests: 0,
        largest: 0,
        reserved: 0,
        timer_slots: 0,
        has_unstarted_delay: false,
        idle_floor: Instant::ZERO,
        has_idle_waiter: false,
        lulls: 0,
        notices: 0,
        blocked: 0,
        ending: shutdown::Ending::NEW,
        limits: None,
        default_sizes: DefaultSizes { core: 0, adaptive_max: None },
        name: None,
        hooks: None,
        has_handler: false,
        kept: Kept::NONE,
        this: lineage::This::NONE,
    };

    /// The ready jobs, less the workers that are coming for them. Below zero, a worker is to spare.
    #[inline]
    pub(crate) fn backlog(&self) -> isize {
        self.store.ready() as isize - self.coming as isize
    }
}

impl<Q: Extension> Guard<'_, Q> {
    #[inline]
    pub(crate) fn ctl(&self) -> Ctl {
        self.executor().open.ctl.get()
    }

    #[inline]
    fn set_ctl(&mut self, ctl: Ctl) {
        self.executor().open.ctl.set(ctl);
    }

    /// The workers whose start has succeeded.
    #[inline]
    pub(crate) fn live(&self) -> usize {
        self.ctl().workers() - self.starting
    }
}
