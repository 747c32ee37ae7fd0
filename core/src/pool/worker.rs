//! A worker's loop.

use super::{Pool, Port};
use crate::{hooks::Hooks, machine::Next, parcel::Parcel, port::WorkerId, trace::Event};

impl<P: Port> Pool<P> {
    /// The body of a worker's thread. It returns when the worker has retired, which for a
    /// [resident](crate::ThreadSpawner::RESIDENT) thread is never.
    pub fn run_worker(&self, id: WorkerId) {
        let me = self.port().current();
        let mut thread = Some(self.port().current());
        loop {
            while !self.inspect(|machine, _| machine.arrive(id, &mut thread)) {
                self.port().park(&me, None);
            }
            let worker = id.index();
            self.emit(Event::WorkerStarted { worker });
            let hooks = self.port().hooks();
            if let Some(hooks) = hooks.as_deref() {
                self.contain(|| hooks.on_worker_start());
            }
            self.work(id, &me, hooks.as_deref());
            if let Some(hooks) = hooks {
                self.contain(|| hooks.on_worker_stop());
            }
            self.emit(Event::WorkerRetired { worker });
            if self.update(|machine, hold| machine.depart(id, hold)).is_some() {
                return;
            }
        }
    }

    /// Runs tasks until it is time to retire. Each takes one hold of the lock.
    #[inline]
    fn work(&self, id: WorkerId, me: &P::Thread, hooks: Option<&dyn Hooks>) {
        let mut hand = Parcel::hole();
        let mut context = self.context(true);
        loop {
            let mut next = self.update(|machine, hold| machine.look(id, &mut hand, hold));
            while let Next::Run = next {
                next = self.run_counted(
                    &mut hand,
                    &mut context,
                    hooks,
                    #[inline(always)]
                    |machine, hand, hold| machine.next(id, hand, hold),
                );
            }
            match next {
                Next::Sleep => self.port().park_idle(me, None),
                Next::SleepUntil(deadline) => self.port().park_idle(me, Some(deadline)),
                Next::Run | Next::LookAgain => {}
                Next::Retire => return,
            }
        }
    }
}
