//! A pool's settings, and which of them can work together.

#[cfg(feature = "humantime")]
mod file;

use core::{fmt, time::Duration};

use super::limits::Limits;
use crate::ctl::MOST_WORKERS;

/// Where tasks wait for a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Queue {
    /// First in, first out, with room for this many. The JDK's `ArrayBlockingQueue`.
    Bounded(usize),
    /// First in, first out, and never full. The JDK's `LinkedBlockingQueue`.
    Unbounded,
    /// No waiting: a task goes straight to a worker or is refused. The JDK's `SynchronousQueue`.
    HandOff,
    /// Highest [priority](crate::PoolHandle::with_priority) first, and first in, first out among
    /// equals, with room for this many.
    Priority(usize),
}

impl Queue {
    /// How many tasks may wait, or `None` for no limit.
    #[must_use]
    pub const fn capacity(self) -> Option<usize> {
        match self {
            Self::Bounded(capacity) | Self::Priority(capacity) => Some(capacity),
            Self::Unbounded => None,
            Self::HandOff => Some(0),
        }
    }
}

/// What becomes of a task when the queue is full and the pool cannot grow.
///
/// After shutdown no policy applies: the closure always comes back in the error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Policy {
    /// Gives the closure back in an error.
    Abort,
    /// Runs the task on the submitting thread, with no hooks or counters. Such runs nest 32 deep, or 4
    /// in fixed storage, and past that the closure comes back. The submitter of a lane's task waits for
    /// room instead.
    CallerRuns,
    /// Drops the new task.
    Discard,
    /// Drops the oldest queued task to make room. In a priority queue that is the oldest of the
    /// least urgent, which can be the new one. Timers, work items and the tasks of a scope, `map` or
    /// `invoke_` call are never dropped.
    DiscardOldest,
    /// Waits for room. A worker of the pool, which might wait for itself, goes over the bound instead,
    /// or in fixed storage runs the task in place.
    Block,
    /// As `Block`, but gives the closure back after this long.
    BlockFor(Duration),
    /// Offers the task to the pool's rejection handler.
    Custom,
}

/// The settings to start a pool with. What is not set takes the backend's default.
///
/// ```
/// use ebbpool_core::{Config, Policy};
///
/// const CONFIG: Config = Config::new().core_size(1).max_size(4).policy(Policy::DiscardOldest);
/// assert_ne!(CONFIG, Config::new());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "humantime", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "humantime", serde(default, deny_unknown_fields))]
#[must_use]
pub struct Config {
    core_size: Option<usize>,
    max_size: Option<usize>,
    queue: Option<Queue>,
    timer_capacity: Option<usize>,
    #[cfg_attr(feature = "humantime", serde(with = "file::duration"))]
    keep_alive: Duration,
    pub(crate) policy: Option<Policy>,
    allow_core_timeout: bool,
    grow_first: Option<bool>,
    timing: bool,
    cancel_timers_on_shutdown: bool,
}

impl Config {
    /// The defaults, among them a keep-alive of 60 seconds.
    ///
    /// With no [`queue`](Self::queue) named, the pool grows before it queues, and a full queue makes
    /// the submitter wait, or in fixed storage gives the closure back. Name one, and the JDK's rules
    /// apply: the pool grows only when the queue is full, and the policy is `Abort`.
    pub const fn new() -> Self {
        Self {
            core_size: None,
            max_size: None,
            queue: None,
            timer_capacity: None,
            keep_alive: Duration::from_secs(60),
            policy: None,
            allow_core_timeout: false,
            grow_first: None,
            timing: false,
            cancel_timers_on_shutdown: false,
        }
    }

    /// The workers that stay when idle. Given alone, it is the max size too.
    pub const fn core_size(mut self, workers: usize) -> Self {
        self.core_size = Some(workers);
        self
    }

    /// The most workers. Given alone, it is the core size too.
    pub const fn max_size(mut self, workers: usize) -> Self {
        self.max_size = Some(workers);
        self
    }

    /// Where tasks wait.
    pub const fn queue(mut self, queue: Queue) -> Self {
        self.queue = Some(queue);
        self
    }

    /// How many timers may be scheduled at once.
    pub const fn timer_capacity(mut self, timers: usize) -> Self {
        self.timer_capacity = Some(timers);
        self
    }

    /// How long a worker above the core size stays idle before it retires.
    pub const fn keep_alive(mut self, idle: Duration) -> Self {
        self.keep_alive = idle;
        self
    }

    /// What becomes of a task that finds the pool full.
    pub const fn policy(mut self, policy: Policy) -> Self {
        self.policy = Some(policy);
        self
    }

    /// Lets core workers retire too, so that an idle pool ebbs to nothing.
    pub const fn allow_core_timeout(mut self, allow: bool) -> Self {
        self.allow_core_timeout = allow;
        self
    }

    /// Grows to the max size before queueing, but uses an idle worker first, below the core size too.
    pub const fn grow_first(mut self, grow_first: bool) -> Self {
        self.grow_first = Some(grow_first);
        self
    }

    /// Measures how long tasks wait and run, for [`Stats::timing`](crate::Stats::timing).
    pub const fn timing(mut self, timing: bool) -> Self {
        self.timing = timing;
        self
    }

    /// Makes a shutdown cancel the timers that are not yet due. By default it lets those that run once
    /// come due, and so dropping the pool waits for them.
    pub const fn cancel_timers_on_shutdown(mut self, cancel: bool) -> Self {
        self.cancel_timers_on_shutdown = cancel;
        self
    }

    /// With `policy`, unless it names one.
    pub(crate) fn or_policy(self, policy: Option<Policy>) -> Self {
        Self { policy: self.policy.or(policy), ..self }
    }

    /// Fills in the defaults.
    #[inline]
    pub(crate) fn resolve(
        &self,
        limits: &Limits,
        sizes: DefaultSizes,
        has_handler: bool,
    ) -> Result<Settings, ConfigError> {
        let (usual_queue, usual_timers) = match limits.queue {
            _ if limits.grows() => (Queue::Bounded(1024), 1 << 20),
            0 => (Queue::HandOff, limits.timers),
            slots if limits.priorities => (Queue::Priority(slots), limits.timers),
            slots => (Queue::Bounded(slots), limits.timers),
        };
        let usual_policy =
            if self.queue.is_none() && limits.grows() { Policy::Block } else { Policy::Abort };
        let is_adaptive = limits.grows() && sizes.adaptive_max.is_some();
        let (core_size, max_size) = match (self.core_size, self.max_size, sizes.adaptive_max) {
            (Some(core), Some(max), _) => (core, max),
            (None, Some(max), _) => (if is_adaptive { sizes.core.min(max) } else { max }, max),
            (core, None, most) => {
                let core = core.unwrap_or(sizes.core);
                (core, most.map_or(core, |most| most.max(core)))
            }
        };
        let settings = Settings {
            core_size,
            max_size,
            queue: self.queue.unwrap_or(usual_queue),
            timer_capacity: self.timer_capacity.unwrap_or(usual_timers),
            keep_alive: self.keep_alive,
            policy: self.policy.unwrap_or(usual_policy),
            allow_core_timeout: self.allow_core_timeout,
            grow_first: self.grow_first.unwrap_or(self.queue.is_none() || is_adaptive),
            timing: self.timing,
            cancel_timers_on_shutdown: self.cancel_timers_on_shutdown,
        };
        settings.check(limits, has_handler)?;
        // Checked only here: the JDK lets a live pool be resized into this shape.
        if settings.queue == Queue::Unbounded && settings.max_size > settings.size_before_queueing()
        {
            return Err(ConfigError::UnreachableMax);
        }
        Ok(settings)
    }
}

/// The sizes of a pool whose settings name none.
#[derive(Clone, Copy)]
pub(crate) struct DefaultSizes {
    pub(crate) core: usize,
    /// Only an adaptive pool has a max size of its own. For others, one size stands for both.
    pub(crate) adaptive_max: Option<usize>,
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}

/// A pool's settings as they stand. [`Config`] explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Settings {
    /// The workers that stay when idle.
    pub core_size: usize,
    /// The most workers.
    pub max_size: usize,
    /// Where tasks wait.
    pub queue: Queue,
    /// How many timers may be scheduled at once.
    pub timer_capacity: usize,
    /// How long a surplus worker stays idle.
    pub keep_alive: Duration,
    /// What becomes of a task that finds the pool full.
    pub policy: Policy,
    /// Whether core workers retire too.
    pub allow_core_timeout: bool,
    /// Whether the pool grows before it queues.
    pub grow_first: bool,
    /// Whether waits and runs are timed.
    pub timing: bool,
    /// Whether a shutdown cancels the timers that are not yet due.
    pub cancel_timers_on_shutdown: bool,
}

impl Settings {
    /// Those of a pool that is not started: all zero bytes, so that its `static` takes no flash.
    pub(crate) const UNSET: Self = Self {
        core_size: 0,
        max_size: 0,
        queue: Queue::Bounded(0),
        timer_capacity: 0,
        keep_alive: Duration::ZERO,
        policy: Policy::BlockFor(Duration::ZERO),
        allow_core_timeout: false,
        grow_first: false,
        timing: false,
        cancel_timers_on_shutdown: false,
    };

    /// The size that busy workers must reach before a task is queued.
    pub(crate) fn size_before_queueing(&self) -> usize {
        if self.grow_first { self.max_size } else { self.core_size.max(1) }
    }

    pub(crate) fn check(&self, limits: &Limits, has_handler: bool) -> Result<(), ConfigError> {
        let most_workers = limits.workers.min(MOST_WORKERS);
        Err(if self.max_size == 0 {
            ConfigError::ZeroMax
        } else if self.core_size > self.max_size {
            ConfigError::CoreAboveMax { core: self.core_size, max: self.max_size }
        } else if self.max_size > most_workers {
            ConfigError::TooManyWorkers { limit: most_workers }
        } else if matches!(self.queue, Queue::Bounded(0) | Queue::Priority(0)) {
            ConfigError::ZeroCapacity
        } else if self.queue.capacity().unwrap_or(usize::MAX) > limits.queue {
            ConfigError::QueueTooLarge { limit: limits.queue }
        } else if matches!(self.queue, Queue::Priority(_)) && !limits.priorities {
            ConfigError::NoRoomForPriorities
        } else if self.timer_capacity > limits.timers {
            ConfigError::TooManyTimers { limit: limits.timers }
        } else if self.timing && !limits.timing {
            ConfigError::NoRoomForTiming
        } else if self.allow_core_timeout && self.keep_alive.is_zero() {
            ConfigError::ZeroKeepAlive
        } else if matches!((self.policy, self.queue), (Policy::DiscardOldest, Queue::HandOff)) {
            ConfigError::NothingToDisplace
        } else if matches!(self.policy, Policy::Custom) && !has_handler {
            ConfigError::NoHandler
        } else {
            return Ok(());
        })
    }
}

/// A setting that cannot work. The message names the fix, and the pool is unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ConfigError {
    /// The max size is 0.
    ZeroMax,
    /// The core size is above the max size.
    CoreAboveMax {
        /// The core size.
        core: usize,
        /// The max size.
        max: usize,
    },
    /// The max size is above what the pool can hold.
    TooManyWorkers {
        /// The most that it can.
        limit: usize,
    },
    /// An unbounded queue would keep the pool from ever growing to its max size.
    UnreachableMax,
    /// A bounded queue has no room at all.
    ZeroCapacity,
    /// The queue is larger than the pool's fixed storage.
    QueueTooLarge {
        /// The slots that it has.
        limit: usize,
    },
    /// The queue has no capacity to change.
    NotBounded,
    /// The timer capacity is larger than the pool's fixed storage.
    TooManyTimers {
        /// The slots that it has.
        limit: usize,
    },
    /// The pool's fixed storage cannot order tasks by priority.
    NoRoomForPriorities,
    /// The pool's fixed storage cannot keep time stamps.
    NoRoomForTiming,
    /// Core workers may time out, and the keep-alive is zero.
    ZeroKeepAlive,
    /// `DiscardOldest` is set on a hand-off queue.
    NothingToDisplace,
    /// `Policy::Custom` is set on a pool with no rejection handler.
    NoHandler,
    /// The name cannot be a thread's.
    NulInName,
    /// The pool is not started yet.
    NotStarted,
    /// The pool was started before.
    AlreadyStarted,
    /// This process is a fork of the one that made the pool.
    Forked,
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::CoreAboveMax { core, max } => {
                return write!(
                    f,
                    "core size {core} is above max size {max}: lower core_size or raise max_size \
                     (on a live pool, set_sizes changes both)"
                );
            }
            Self::TooManyWorkers { limit } => {
                return write!(
                    f,
                    "this pool can hold {limit} workers: lower max_size, or raise `workers` if it \
                     has fixed capacities"
                );
            }
            Self::QueueTooLarge { limit } => {
                return write!(
                    f,
                    "this pool has {limit} queue slots: bound the queue to that, or raise `queue` \
                     in its capacities"
                );
            }
            Self::TooManyTimers { limit } => {
                return write!(
                    f,
                    "this pool has {limit} timer slots: lower timer_capacity, or raise `timers` in \
                     its capacities"
                );
            }
            Self::ZeroMax => "max size is 0, so no task could run: set max_size to at least 1",
            Self::UnreachableMax => {
                "an unbounded queue never fills, so the pool would never grow to its max size: set \
                 grow_first(true), use Queue::Bounded, or make core_size equal to max_size"
            }
            Self::ZeroCapacity => "queue capacity is 0: give it at least 1, or use Queue::HandOff",
            Self::NotBounded => {
                "this queue has no capacity to change: build the pool with Queue::Bounded or \
                 Queue::Priority"
            }
            Self::NoRoomForPriorities => {
                "Queue::Priority needs storage of its own: add `priorities: true` to the capacities"
            }
            Self::NoRoomForTiming => {
                "timing needs storage of its own: add `timing: true` to the capacities"
            }
            Self::ZeroKeepAlive => {
                "keep-alive is 0 while core workers may time out: set a longer keep_alive, or \
                 allow_core_timeout(false)"
            }
            Self::NothingToDisplace => {
                "Queue::HandOff holds no task for Policy::DiscardOldest to displace: use \
                 Policy::Discard, or Queue::Bounded"
            }
            Self::NoHandler => "Policy::Custom needs a handler: give the pool a rejection_handler",
            Self::NulInName => "the name has a NUL byte, which a thread's name cannot: remove it",
            Self::NotStarted => "the pool is not started: call start first",
            Self::Forked => "a pool has no workers in a forked child: make a new one there",
            Self::AlreadyStarted => "the pool was started before: call start only once",
        })
    }
}

impl core::error::Error for ConfigError {}
