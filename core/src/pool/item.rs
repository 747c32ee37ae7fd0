//! Posting work items, and running them.

use core::time::Duration;

use super::{
    Engine, Handle, PoolHandle, Wait,
    worker::{Ending, JobOps, Runner},
};
use crate::{
    context::Context,
    error::{JoinError, RejectError},
    extras::{Deadline, Extras},
    machine::{Fate, Help, Next, Post, Turn},
    meta::{Options, Place},
    port::{Platform, Port},
    raw::{
        item::{ItemRef, Owner, WorkItem},
        job::Job,
    },
    sync,
    time::{Instant, nanos},
};

/// # Work items
impl<P: Port> PoolHandle<P> {
    /// Runs `item` soon, in its turn with the queued tasks. While it is queued this does nothing, and
    /// while it runs, it will run once more. A run that waits for its delay is brought forward; a
    /// period goes on as before.
    ///
    /// An item takes this handle's name and priority, but no deadline or lane.
    ///
    /// # Errors
    ///
    /// Fails only if the pool is not running, has no worker and can start none, or another pool has
    /// the item.
    pub fn post<T: Send>(&self, item: &'static WorkItem<T>) -> Result<(), RejectError> {
        self.engine().post(item.erase(), Post::Now, &self.0.options())
    }

    /// Runs `item` once `delay` has passed, in place of any run or period that is pending.
    ///
    /// # Errors
    ///
    /// As for [`post`](Self::post).
    pub fn post_after<T: Send>(
        &self,
        item: &'static WorkItem<T>,
        delay: Duration,
    ) -> Result<(), RejectError> {
        self.engine().post(item.erase(), Post::After(nanos(delay)), &self.0.options())
    }

    /// Runs `item` every `period`, beginning one from now, in place of any run that is pending. Missed
    /// runs are skipped. It ends with a withdrawal, a panic or a shutdown.
    ///
    /// # Errors
    ///
    /// As for [`post`](Self::post), and if `period` is zero.
    pub fn post_every<T: Send>(
        &self,
        item: &'static WorkItem<T>,
        period: Duration,
    ) -> Result<(), RejectError> {
        self.engine().post(item.erase(), Post::Every(nanos(period)), &self.0.options())
    }

    /// Takes back the run or period that `item` has pending on this pool, and says whether it had one.
    /// A run that has begun goes on.
    pub fn withdraw<T: Send>(&self, item: &'static WorkItem<T>) -> bool {
        let item = item.erase();
        self.engine().lock(|machine, guard| machine.withdraw_item(item, guard))
    }

    /// Waits for at most `limit` until `item` is neither pending nor running, and says whether it is
    /// so. With `Duration::MAX`, a worker runs the item in place. In the item's own function, and
    /// while another pool has the item, it gives false at once.
    pub fn wait_for<T: Send>(&self, item: &'static WorkItem<T>, limit: Duration) -> bool {
        self.engine().wait_for_item(item.erase(), limit)
    }
}

impl<K: Platform> Engine<K> {
    #[inline]
    pub(super) fn enable_items(&self) {
        self.items.set(const { &JobOps { run: Self::run_item, end: Self::end_item, sleep: None } });
        self.enable_timers();
    }

    fn post(&self, item: ItemRef, post: Post, options: &Options) -> Result<(), RejectError> {
        self.enable_items();
        self.decide_without_room(|machine, request, guard| {
            machine.post(item, post, options, request, guard)
        })
    }

    fn run_item(&self, mut job: Job, runner: &mut Runner<'_>) -> Next {
        let outcome =
            self.run_with_hooks(job.meta().options.name, &Extras::NONE, runner, |context| {
                context.enter(|context| job.run_item(context));
            });
        let fate = Fate::of(&outcome);
        self.contain(|| drop(outcome));
        self.lock_after_due_timers(|machine, guard| {
            machine.next_after_item(job, fate, &mut runner.turn, guard)
        })
    }

    fn end_item(&self, mut job: Job, ending: Ending) {
        let outcome = match ending {
            Ending::Run { is_on_worker } => {
                let context = Context { is_on_worker, ..Context::undisturbed(self) };
                sync::catch(|| context.enter(|context| job.run_item(context)))
            }
            Ending::Discard(_) => Ok(()),
        };
        self.hold(|_, guard| job.release_item(guard));
        outcome.unwrap_or_else(|panic| sync::resume(panic));
    }

    fn wait_for_item(&self, item: ItemRef, limit: Duration) -> bool {
        let (worker, end) = (self.platform().current_worker(), self.deadline(limit));
        loop {
            let mut turn = worker.map(|id| Turn::new(id, true));
            let help = self.wait(item.wait_queue(), |machine, guard, _| {
                let give_up = Wait::Over(Some(Help::GiveUp(JoinError::CANCELLED)));
                match item.owner(guard) {
                    Owner::Nobody => return Wait::Over(None),
                    Owner::AnotherPool => return give_up,
                    Owner::ThisPool => {}
                }
                match &mut turn {
                    Some(turn)
                        if end == Instant::NEVER
                            || item.tracked.place() == Place::Running(turn.id) =>
                    {
                        machine.help(&item.tracked, Deadline::NONE, Some(turn), guard).into()
                    }
                    _ if guard.now() >= end => give_up,
                    _ => Wait::Until(end),
                }
            });
            if help.is_none() {
                return true;
            }
            if self.carry_out(help, turn).is_err() {
                return false;
            }
        }
    }
}
