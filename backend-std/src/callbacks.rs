//! The closures that a user gives the builder.

use std::{io, thread};

use ebbpool_core::{Hooks, Outcome};

type Hook = Option<Box<dyn Fn() + Send + Sync>>;
type AfterTask = dyn Fn(Outcome<'_>) + Send + Sync;

pub(crate) type Work = Box<dyn FnOnce() + Send>;
pub(crate) type Factory =
    dyn Fn(thread::Builder, Work) -> io::Result<thread::JoinHandle<()>> + Send + Sync;

#[derive(Default)]
pub(crate) struct HookClosures {
    pub(crate) before_task: Hook,
    pub(crate) after_task: Option<Box<AfterTask>>,
    pub(crate) on_worker_start: Hook,
    pub(crate) on_worker_stop: Hook,
    pub(crate) on_terminated: parking_lot::Mutex<Option<Work>>,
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
        let hook = self.on_terminated.lock().take();
        if let Some(hook) = hook {
            hook();
        }
    }
}
