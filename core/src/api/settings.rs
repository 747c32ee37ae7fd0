//! Reading and changing a live pool.

use core::time::Duration;

use crate::{
    config::{ConfigError, Policy, Queue, Settings},
    name::Name,
    pool::{PoolHandle, Port},
    stats::Stats,
};

impl<P: Port> PoolHandle<P> {
    /// The pool's sizes and counters, all from one moment.
    pub fn stats(&self) -> Stats {
        self.pool.inspect(|machine, hold| machine.stats(hold.port()))
    }

    /// The settings as they stand.
    pub fn settings(&self) -> Settings {
        self.pool.inspect(|machine, _| *machine.settings())
    }

    /// The pool's name.
    pub fn name(&self) -> Name {
        self.port().name()
    }

    /// Starts the missing core workers, and returns how many that was.
    pub fn prestart(&self) -> usize {
        self.pool.fill_core(self.settings().core_size, false)
    }

    /// Raising it starts workers for queued tasks. Lowering it lets the surplus retire after the
    /// keep-alive.
    ///
    /// # Errors
    ///
    /// Fails if it is above the max size.
    pub fn set_core_size(&self, workers: usize) -> Result<(), ConfigError> {
        self.change(&|settings| Some(Settings { core_size: workers, ..settings }))
    }

    /// Raising it starts no worker. Lowering it ends idle surplus workers at once, and busy ones
    /// after their task.
    ///
    /// # Errors
    ///
    /// Fails if it is 0, below the core size, or more than the pool can hold.
    pub fn set_max_size(&self, workers: usize) -> Result<(), ConfigError> {
        self.change(&|settings| Some(Settings { max_size: workers, ..settings }))
    }

    /// Changes both sizes in one step, up or down.
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::fixed(2);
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
        self.change(&|settings| Some(Settings { core_size, max_size, ..settings }))
    }

    /// Also reaches the workers that are already idle.
    ///
    /// # Errors
    ///
    /// Fails if it is zero while core workers may time out.
    pub fn set_keep_alive(&self, keep_alive: Duration) -> Result<(), ConfigError> {
        self.change(&|settings| Some(Settings { keep_alive, ..settings }))
    }

    /// Lets core workers retire too, or no longer.
    ///
    /// # Errors
    ///
    /// Fails to allow it while the keep-alive is zero.
    pub fn allow_core_timeout(&self, allow: bool) -> Result<(), ConfigError> {
        self.change(&|settings| Some(Settings { allow_core_timeout: allow, ..settings }))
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
                Queue::Unbounded | Queue::HandOff => return None,
            };
            Some(Settings { queue, ..settings })
        })
    }

    /// Also reaches the submitters that are blocked.
    ///
    /// # Errors
    ///
    /// Fails for `DiscardOldest` on a hand-off queue, and for `Custom` with no handler.
    pub fn set_policy(&self, policy: Policy) -> Result<(), ConfigError> {
        self.change(&|settings| Some(Settings { policy, ..settings }))
    }

    /// `edit` gives `None` if it needs a bounded queue, and there is none.
    fn change(&self, edit: &dyn Fn(Settings) -> Option<Settings>) -> Result<(), ConfigError> {
        let has_handler = self.port().has_handler();
        let lacking = self.pool.update(|machine, hold| {
            if !machine.settings().are_set() {
                return Err(ConfigError::NotStarted);
            }
            let settings = edit(*machine.settings()).ok_or(ConfigError::NotBounded)?;
            settings.check::<P::Storage>(has_handler)?;
            Ok(machine.reconfigure(settings, hold))
        })?;
        self.pool.fill_core(lacking, true);
        Ok(())
    }
}
