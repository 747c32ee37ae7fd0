//! Taking a task back before it starts: to cancel it, or to run it in place.

use super::{Machine, Platform};
use crate::{
    ctl::State,
    hold::Hold,
    parcel::Parcel,
    port::WorkerId,
    queue::Item,
    storage::Storage,
    task::{Place, TaskRef},
    trace::Origin,
};

pub(crate) enum Withdrawal<S: Storage> {
    /// The caller must discard it.
    Removed(Parcel<S>),
    Interrupted,
    TooLate,
}

impl<S: Storage, K: Platform> Machine<S, K> {
    pub(crate) fn cancel(&mut self, task: TaskRef<'_>, hold: &mut Hold<'_, K>) -> Withdrawal<S> {
        if task.is_finished() || task.signal.is_raised() {
            return Withdrawal::TooLate;
        }
        self.cancel_unstarted(task, hold).unwrap_or_else(|| {
            hold.raise(&task.signal);
            Withdrawal::Interrupted
        })
    }

    /// Whoever cancels several tasks does this to all of them first, or a worker that an interrupt
    /// frees would start one that is about to go.
    pub(crate) fn cancel_unstarted(
        &mut self,
        task: TaskRef<'_>,
        hold: &mut Hold<'_, K>,
    ) -> Option<Withdrawal<S>> {
        let parcel = self.withdraw(task, hold)?;
        hold.raise(&task.signal);
        // Termination waits for timer slots, and the closure's destructor may wait for termination.
        self.free_timer_slot(task, hold);
        Some(Withdrawal::Removed(parcel))
    }

    /// Takes a task that its waiter must run itself, or wait for ever: one that a stopped pool left
    /// to its scope, or one that is queued while the waiter is `worker`.
    pub(crate) fn take_to_run(
        &mut self,
        task: TaskRef<'_>,
        worker: Option<WorkerId>,
        hold: &mut Hold<'_, K>,
    ) -> Option<Parcel<S>> {
        let is_ours = match task.place.get(hold.key) {
            Place::Stranded => true,
            Place::Queue(_) => worker.is_some() && !self.ctl.has_reached(State::Stop),
            // A hook or waker of a worker that counts as idle can be handed its own task.
            Place::Mailbox(id) => worker == Some(id),
            Place::Timers(_) | Place::Loose | Place::Elsewhere => false,
        };
        let parcel = is_ours.then(|| self.withdraw(task, hold)).flatten()?;
        if worker.is_some() {
            self.note_start(&parcel, hold);
        }
        Some(parcel)
    }

    fn withdraw(&mut self, task: TaskRef<'_>, hold: &mut Hold<'_, K>) -> Option<Parcel<S>> {
        let parcel = match task.place.get(hold.key) {
            Place::Queue(ticket) => {
                let parcel = self.backlog.withdraw(task, ticket, hold.key)?;
                self.note_room(hold);
                parcel
            }
            Place::Mailbox(id) if self.crew[id].mailbox.task() == Some(task) => {
                let parcel = self.crew[id].mailbox.take();
                self.employ(id, hold);
                parcel
            }
            Place::Timers(_) => self.withdraw_timer(task, hold.key)?,
            _ => Parcel::of_task(task.pick_up(hold.key)?, Origin::NONE),
        };
        self.note_departure(hold);
        Some(parcel)
    }
}
