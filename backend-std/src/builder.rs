//! Making a pool.

use std::{
    fmt, io,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use ebbpool_core::{Config, ConfigError, Outcome, Policy, Pool, Queue};

use crate::{
    OsThreads, Overflow, ThreadPool,
    adaptive::{self, Adaptive},
    callbacks::HookClosures,
    factory::Factory,
    port::Host,
};

/// The max size of a cached pool. With many more threads, std may abort the process.
const MOST_CACHED: usize = 10_000;

type Handler = dyn Fn(Overflow<'_, OsThreads>) + Send + Sync;

/// The settings and hooks of a new pool.
///
/// The defaults are one worker a CPU, a keep-alive of 60 seconds, and room for 1,048,576 timers.
/// Workers start as tasks arrive.
///
/// With no [`queue`](Self::queue) named, the pool grows to its max size before it queues, 1,024 tasks
/// can wait, and beyond that the submitter does (`Policy::Block`). Name a queue, and the JDK's rules
/// apply: the pool grows only when that is full, and the policy is `Abort`. A named
/// [`policy`](Self::policy) or [`grow_first`](Self::grow_first) always wins.
///
/// Hooks may call the pool. A panic in one is counted in the stats, and goes no further.
///
/// ```
/// use ebbpool::{Queue, ThreadPool};
///
/// let pool = ThreadPool::builder().max_size(1).queue(Queue::Bounded(8)).name("resize").build()?;
/// let name = pool.submit(|| std::thread::current().name().map(String::from))?.join()?;
/// assert_eq!(name.as_deref(), Some("resize-1"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Builder {
    config: Config,
    name: Option<String>,
    is_adaptive: bool,
    stack_size: Option<usize>,
    hooks: Option<HookClosures>,
    handler: Option<Arc<Handler>>,
    factory: Option<Arc<Factory>>,
}

impl Builder {
    /// Starts from [`ThreadPool::fixed`].
    pub fn fixed(workers: usize) -> Self {
        Self::default().core_size(workers).max_size(workers).queue(Queue::Unbounded)
    }

    /// Starts from [`ThreadPool::single`].
    pub fn single() -> Self {
        Self::fixed(1)
    }

    /// Starts from [`ThreadPool::cached`].
    pub fn cached() -> Self {
        Self::default().core_size(0).max_size(MOST_CACHED).queue(Queue::HandOff)
    }

    /// The workers that stay when idle. Given alone, it is the max size too.
    pub fn core_size(self, workers: usize) -> Self {
        self.configure(|config| config.core_size(workers))
    }

    /// The most workers. Given alone, it is the core size too.
    pub fn max_size(self, workers: usize) -> Self {
        self.configure(|config| config.max_size(workers))
    }

    /// Grows to the max size before queueing, unless a worker is idle. Without it, as in the JDK,
    /// the pool grows past its core size only when the queue is full. It is on unless a queue is named.
    pub fn grow_first(self, grow_first: bool) -> Self {
        self.configure(|config| config.grow_first(grow_first))
    }

    /// Lets the pool find its own size, between the core size and the max size: see
    /// [`ThreadPool::adaptive`]. Those then default to the number of processors and 512, and naming
    /// one does not set the other.
    pub fn adaptive(mut self, is_adaptive: bool) -> Self {
        self.is_adaptive = is_adaptive;
        self
    }

    /// Where tasks wait.
    pub fn queue(self, queue: Queue) -> Self {
        self.configure(|config| config.queue(queue))
    }

    /// What becomes of a task that finds the pool full.
    pub fn policy(self, policy: Policy) -> Self {
        self.configure(|config| config.policy(policy))
    }

    /// How long a worker above the core size stays idle before it retires.
    pub fn keep_alive(self, idle: Duration) -> Self {
        self.configure(|config| config.keep_alive(idle))
    }

    /// Lets core workers retire too, so that an idle pool ebbs to nothing.
    pub fn allow_core_timeout(self, allow: bool) -> Self {
        self.configure(|config| config.allow_core_timeout(allow))
    }

    /// How many timers may be scheduled at once.
    pub fn timer_capacity(self, timers: usize) -> Self {
        self.configure(|config| config.timer_capacity(timers))
    }

    /// Measures how long tasks wait and run, for [`Stats::timing`](ebbpool_core::Stats::timing). It
    /// costs three readings of the clock a task.
    pub fn timing(self, timing: bool) -> Self {
        self.configure(|config| config.timing(timing))
    }

    /// Makes a shutdown cancel the timers that are not yet due. By default it lets those that run once
    /// come due, and so dropping the pool waits for them.
    pub fn cancel_timers_on_shutdown(self, cancel: bool) -> Self {
        self.configure(|config| config.cancel_timers_on_shutdown(cancel))
    }

    /// The pool's name, `ebbpool` by default. Its threads are `name-1`, `name-2` and so on.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Each worker's stack, in bytes.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.stack_size = Some(bytes);
        self
    }

    /// Runs on the worker before each task. If it panics, the task and `after_task` are skipped, and
    /// the task's handle gets the panic.
    pub fn before_task(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.get_or_insert_default().before_task = Some(Box::new(hook));
        self
    }

    /// Runs on the worker after each task, which still counts as active.
    pub fn after_task(mut self, hook: impl Fn(Outcome<'_>) + Send + Sync + 'static) -> Self {
        self.hooks.get_or_insert_default().after_task = Some(Box::new(hook));
        self
    }

    /// Runs on each new worker before its first task. If it panics, it is tried again before each task
    /// until it succeeds, and a task whose try fails gets the panic.
    pub fn on_worker_start(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.get_or_insert_default().on_worker_start = Some(Box::new(hook));
        self
    }

    /// Runs on each worker as it retires.
    pub fn on_worker_stop(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.get_or_insert_default().on_worker_stop = Some(Box::new(hook));
        self
    }

    /// Runs once, after every other hook and before any wait for termination succeeds.
    pub fn on_terminated(mut self, hook: impl FnOnce() + Send + 'static) -> Self {
        self.hooks.get_or_insert_default().on_terminated = Mutex::new(Some(Box::new(hook)));
        self
    }

    /// Sets [`Policy::Custom`], with the handler that it calls on the submitting thread. The handler
    /// may take the task, or leave it refused.
    ///
    /// ```
    /// use ebbpool::{Admission, Builder, Queue, ThreadPool};
    ///
    /// let spillway = ThreadPool::single();
    /// let spill = spillway.handle();
    /// let pool = Builder::single()
    ///     .queue(Queue::HandOff)
    ///     .rejection_handler(move |overflow| {
    ///         let job = overflow.take();
    ///         drop(spill.execute(|| job.run()));
    ///     })
    ///     .build()?;
    ///
    /// let busy = pool.submit_with(|context| context.sleep(std::time::Duration::MAX))?;
    /// assert_eq!(pool.submit(|| "spilled")?.join()?, "spilled");
    /// busy.cancel();
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn rejection_handler(
        mut self,
        handler: impl Fn(Overflow<'_, OsThreads>) + Send + Sync + 'static,
    ) -> Self {
        self.handler = Some(Arc::new(handler));
        self.policy(Policy::Custom)
    }

    /// Starts each thread, from a builder that has its name and stack size. The usual one is
    /// `|builder, work| builder.spawn(work)`. An error or a panic is a failed start.
    pub fn thread_factory<F>(mut self, factory: F) -> Self
    where
        F: Fn(thread::Builder, Box<dyn FnOnce() + Send>) -> io::Result<thread::JoinHandle<()>>,
        F: Send + Sync + 'static,
    {
        self.factory = Some(Arc::new(factory));
        self
    }

    /// Makes the pool. It has no threads yet.
    ///
    /// # Errors
    ///
    /// Fails if the settings cannot work together, with a message that names the fix.
    pub fn build(self) -> Result<ThreadPool, ConfigError> {
        let name = self.name.unwrap_or_else(|| "ebbpool".into());
        if name.contains('\0') {
            return Err(ConfigError::NulInName);
        }
        let cpus = thread::available_parallelism().map_or(1, usize::from);
        let pool = Host::pool(name.clone(), self.stack_size, self.factory, cpus);
        if let Some(hooks) = self.hooks {
            pool.share_hooks(hooks);
        }
        if let Some(handler) = self.handler {
            pool.share_handler(handler);
        }
        if self.is_adaptive {
            let (sizes, sizer) =
                ((cpus, adaptive::DEFAULT_MAX_SIZE), Box::new(Adaptive::new(cpus)));
            Pool::<OsThreads>::start_adaptive(&pool, name.into(), &self.config, sizes, sizer)?;
        } else {
            Pool::<OsThreads>::start(&pool, name.into(), &self.config, cpus)?;
        }
        Ok(ThreadPool::own(pool))
    }

    #[track_caller]
    pub(crate) fn build_preset(self) -> ThreadPool {
        match self.build() {
            Ok(pool) => pool,
            Err(error) => panic!("{error}"),
        }
    }

    fn configure(mut self, change: impl FnOnce(Config) -> Config) -> Self {
        self.config = change(self.config);
        self
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("name", &self.name)
            .field("config", &self.config)
            .field("adaptive", &self.is_adaptive)
            .finish_non_exhaustive()
    }
}

/// Starts from settings that are shared with firmware.
impl From<Config> for Builder {
    fn from(config: Config) -> Self {
        Self { config, ..Self::default() }
    }
}
