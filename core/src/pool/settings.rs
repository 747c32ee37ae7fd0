//! Reading and changing a live pool.

use core::time::Duration;

use super::{Engine, Handle, PoolHandle};
use crate::{
    config::{Config, ConfigError, Policy, Queue, Settings},
    name::Name,
    port::{Platform, Port},
    stats::{Running, Stats},
    time::duration,
};

/// # Watching
impl<P: Port> PoolHandle<P> {
    /// The pool's sizes and counters, all from one moment.
    pub fn stats(&self) -> Stats {
        self.engine().stats()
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
        let from = |slot| self.engine().running(slot);
        core::iter::successors(from(0), move |last| from(last.worker + 1))
    }

    /// The settings as they stand.
    pub fn settings(&self) -> Settings {
        self.engine().hold(|machine, _| *machine.settings())
    }

    /// The pool's name.
    pub fn name(&self) -> Name {
        self.engine().name()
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
        self.0.pool().enable_policy(config.policy);
        self.engine().lock(|machine, guard| machine.reconfigure(&config, guard))
    }

    /// Starts the missing core workers, and returns how many that was.
    pub fn prestart(&self) -> usize {
        (0..self.settings().core_size).take_while(|_| self.engine().start_core_worker()).count()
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
        self.0.pool().enable_policy(Some(policy));
        self.change(&|settings| Ok(Settings { policy, ..settings }))
    }

    fn change(
        &self,
        edit: &dyn Fn(Settings) -> Result<Settings, ConfigError>,
    ) -> Result<(), ConfigError> {
        self.engine().lock(|machine, guard| machine.change(edit, guard))
    }
}

impl<K: Platform> Engine<K> {
    fn stats(&self) -> Stats {
        let (stats, timing) =
            self.lock_after_due_timers(|machine, guard| (machine.stats(), machine.timing(guard)));
        Stats { timing: timing.map(Into::into), ..stats }
    }

    fn running(&self, first_slot: usize) -> Option<Running> {
        let (running, nanos) = self.hold(|machine, guard| machine.running(first_slot, guard))?;
        Some(Running { elapsed: nanos.map(duration), ..running })
    }

    /// Says whether one was missing, and has started.
    fn start_core_worker(&self) -> bool {
        if self.platform().is_forked() {
            return false;
        }
        let added = self.lock(|machine, guard| {
            machine.lacks_core_worker(guard).then(|| machine.add_spare(guard))
        });
        let Some(Some(id)) = added else { return added.is_some() };
        let has_started = self.spawn(id);
        self.lock(|machine, guard| machine.spare_spawned(id, has_started, guard));
        has_started
    }
}
