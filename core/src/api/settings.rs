//! Reading and changing a live pool.

use core::time::Duration;

use super::{PoolHandle, Port, StoreOf};
use crate::{
    executor::Guard,
    types::{
        config::{Config, ConfigError, Policy, Queue, Settings},
        name::Name,
        stats::{Running, Stats},
    },
};

/// # Watching
impl<P: Port> PoolHandle<P> {
    /// The pool's sizes and counters, all from one moment.
    pub fn stats(&self) -> Stats {
        if !self.is_forked() {
            self.executor().lock().catch_up();
        }
        self.executor().stats()
    }

    /// The tasks that workers are running, to find one that is stuck.
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::builder().timing(true).build()?;
    /// let own = pool.handle();
    /// let seen = pool.named("resize").submit(move || own.running())?.join()?;
    /// assert_eq!((seen[0].name, seen[0].elapsed.is_some()), (Some("resize"), true));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[cfg(feature = "alloc")]
    pub fn running(&self) -> alloc::vec::Vec<Running> {
        self.running_iter().collect()
    }

    /// The tasks that workers are running, with no need of a heap. Each is read as it is asked for.
    pub fn running_iter(&self) -> impl Iterator<Item = Running> {
        let from = |slot| self.executor().running(slot);
        core::iter::successors(from(0), move |last| from(last.worker + 1))
    }

    /// The settings as they stand.
    pub fn settings(&self) -> Settings {
        self.executor().lock().settings
    }

    /// The pool's name.
    pub fn name(&self) -> Name {
        self.executor().lock().pool_name()
    }
}

/// # Changing a live pool
impl<P: Port> PoolHandle<P> {
    /// Replaces all the settings at once. What `config` leaves out takes its default, as in a new
    /// pool. No queued task is dropped.
    ///
    /// # Errors
    ///
    /// Fails, and changes nothing, if a pool could not be built with `config`.
    pub fn reconfigure(&self, config: Config) -> Result<(), ConfigError> {
        self.lock_to_change()?.reconfigure(&config)
    }

    /// Starts the missing core workers, and returns how many that was.
    pub fn prestart(&self) -> usize {
        self.lock_to_change().map_or(0, |mut pool| pool.prestart())
    }

    /// Raising it starts workers for queued tasks. Lowering it lets the surplus retire after the
    /// keep-alive.
    ///
    /// # Errors
    ///
    /// Fails if it is above the max size.
    pub fn set_core_size(&self, workers: usize) -> Result<(), ConfigError> {
        self.change(&|settings| Ok(Settings { core_size: workers, ..settings }))
    }

    /// Raising it starts workers for queued tasks only if the pool grows first. Lowering it ends idle
    /// surplus workers at once, and busy ones after their task.
    ///
    /// # Errors
    ///
    /// Fails if it is 0, below the core size, or more than the pool can hold.
    pub fn set_max_size(&self, workers: usize) -> Result<(), ConfigError> {
        self.change(&|settings| Ok(Settings { max_size: workers, ..settings }))
    }

    /// Changes both sizes in one step, up or down.
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::new(2);
    /// assert!(pool.set_core_size(4).is_err());
    /// pool.set_sizes(4, 4)?;
    /// assert_eq!(pool.prestart(), 4);
    /// # Ok::<(), ebbpool::ConfigError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`set_max_size`](Self::set_max_size).
    pub fn set_sizes(&self, core_size: usize, max_size: usize) -> Result<(), ConfigError> {
        self.change(&|settings| Ok(Settings { core_size, max_size, ..settings }))
    }

    /// Also reaches the workers that are already idle.
    ///
    /// # Errors
    ///
    /// Fails if it is zero while core workers may time out.
    pub fn set_keep_alive(&self, keep_alive: Duration) -> Result<(), ConfigError> {
        self.change(&|settings| Ok(Settings { keep_alive, ..settings }))
    }

    /// Lets core workers retire too, or no longer.
    ///
    /// # Errors
    ///
    /// Fails to allow it while the keep-alive is zero.
    pub fn allow_core_timeout(&self, allow: bool) -> Result<(), ConfigError> {
        self.change(&|settings| Ok(Settings { allow_core_timeout: allow, ..settings }))
    }

    /// Lowering it drops nothing: the queue is just full until it has drained that far.
    ///
    /// # Errors
    ///
    /// Fails if the queue is not bounded, or the capacity is 0 or more than the pool can hold.
    pub fn set_queue_capacity(&self, capacity: usize) -> Result<(), ConfigError> {
        self.change(&|settings| {
            let queue = match settings.queue {
                Queue::Bounded(_) => Queue::Bounded(capacity),
                Queue::Priority(_) => Queue::Priority(capacity),
                Queue::Unbounded | Queue::HandOff => return Err(ConfigError::NotBounded),
            };
            Ok(Settings { queue, ..settings })
        })
    }

    /// Also reaches the submitters that are blocked.
    ///
    /// # Errors
    ///
    /// Fails for `DiscardOldest` on a hand-off queue, and for `Custom` with no handler.
    pub fn set_policy(&self, policy: Policy) -> Result<(), ConfigError> {
        self.change(&|settings| Ok(Settings { policy, ..settings }))
    }

    fn change(
        &self,
        edit: &dyn Fn(Settings) -> Result<Settings, ConfigError>,
    ) -> Result<(), ConfigError> {
        self.lock_to_change()?.change(edit)
    }

    /// A change wakes and starts threads, which a forked child cannot.
    fn lock_to_change(&self) -> Result<Guard<'_, StoreOf<P>>, ConfigError> {
        if self.is_forked() { Err(ConfigError::Forked) } else { Ok(self.executor().lock()) }
    }
}
