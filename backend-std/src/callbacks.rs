//! The closures that a user gives the builder.

use std::sync::Mutex;

use ebbpool_core::{Hooks, Outcome};

use crate::{factory::Work, mutex::lock};

type Hook = Option<Box<dyn Fn() + Send + Sync>>;
type AfterTask = dyn Fn(Outcome<'_>) + Send + Sync;

#[derive(Default)]
pub(crate) struct HookClosures {
    pub(crate) before_task: Hook,
    pub(crate) after_task: Option<Box<AfterTask>>,
    pub(crate) on_worker_start: Hook,
    pub(crate) on_worker_stop: Hook,
    pub(crate) on_terminated: Mutex<Option<Work>>,
}

fn call(hook: &Hook) {
    if let Some(hook) = hook {
        hook();
    }
}

impl Hooks for HookClosures {
    fn before_task(&self) {
        call(&self.before_task);
    }

    fn after_task(&self, outcome: Outcome<'_>) {
        if let Some(hook) = &self.after_task {
            hook(outcome);
        }
    }

    fn on_worker_start(&self) {
        call(&self.on_worker_start);
    }

    fn on_worker_stop(&self) {
        call(&self.on_worker_stop);
    }

    fn on_terminated(&self) {
        let hook = lock(&self.on_terminated).take();
        if let Some(hook) = hook {
            hook();
        }
    }
}
