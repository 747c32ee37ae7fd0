//! Starting a pool, and changing its settings.

use super::{Extension, Guard};
use crate::{
    port::Parker,
    raw::waiters::List,
    types::{
        config::{Config, ConfigError, DefaultSizes, Policy, Queue, Settings},
        limits::Limits,
        name::Name,
    },
};

impl<Q: Extension> Guard<'_, Q> {
    #[inline(always)]
    pub(crate) fn start(
        &mut self,
        name: Name,
        config: &Config,
        limits: &'static Limits,
        sizes: DefaultSizes,
    ) -> Result<(), ConfigError> {
        if self.limits.is_some() {
            return Err(ConfigError::AlreadyStarted);
        }
        let settings = config.resolve(limits, sizes, self.has_handler)?;
        (self.limits, self.default_sizes, self.name) = (Some(limits), sizes, Some(name));
        self.apply(settings);
        Ok(())
    }

    /// Replaces all the settings.
    pub(crate) fn reconfigure(&mut self, config: &Config) -> Result<(), ConfigError> {
        let limits = self.limits.ok_or(ConfigError::NotStarted)?;
        // The handler was given in code, and a file that is silent on policy must not turn it off.
        let config = config.or_policy(self.has_handler.then_some(Policy::Custom));
        let settings = config.resolve(limits, self.default_sizes, self.has_handler)?;
        self.change(&|_| Ok(settings))
    }

    pub(crate) fn change(
        &mut self,
        edit: &dyn Fn(Settings) -> Result<Settings, ConfigError>,
    ) -> Result<(), ConfigError> {
        let limits = self.limits.ok_or(ConfigError::NotStarted)?;
        let (old, new) = (self.settings, edit(self.settings)?);
        new.check(limits, self.has_handler)?;
        self.apply(new);

        if matches!(old.queue, Queue::Priority(_)) != matches!(new.queue, Queue::Priority(_)) {
            self.store.reorder();
        }
        if new.core_size < old.core_size || (new.allow_core_timeout && !old.allow_core_timeout) {
            self.idle_floor = self.platform().now();
        }
        self.notify_all(List::Room);
        self.resized();
        Ok(())
    }

    #[inline(always)]
    fn apply(&mut self, settings: Settings) {
        const NO_LIMIT: usize = usize::MAX / 8;

        self.capacity =
            settings.queue.capacity().map_or(NO_LIMIT, |capacity| capacity.min(NO_LIMIT));
        let is_adaptive = Q::GROWS && self.default_sizes.adaptive_max.is_some();
        self.max = if is_adaptive {
            self.max.max(settings.core_size).clamp(1, settings.max_size)
        } else {
            settings.max_size
        };
        self.policy = Self::handler(settings.policy);
        self.settings = settings;
        self.store.configure(&settings);
    }

    /// Has the idle workers look at the sizes again, and starts those that the queue now calls for.
    pub(crate) fn resized(&mut self) {
        while self.wake_idle() {}
        self.staff();
    }

    /// Calls as many workers as the ready jobs need.
    pub(crate) fn staff(&mut self) {
        while self.backlog() > 0 && self.call_worker() {}
        self.pass_on();
    }

    /// Starts the missing core workers, and returns how many that was.
    pub(crate) fn prestart(&mut self) -> usize {
        let most = self.settings.core_size;
        let lacks_one = |pool: &Self| {
            pool.ctl().workers() < pool.settings.core_size
                && (pool.ctl().is_running() || pool.backlog() > 0)
        };
        (0..most).take_while(|_| lacks_one(self) && self.add_worker().is_some()).count()
    }
}
