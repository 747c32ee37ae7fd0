//! Carrying out the machine's verdict on a new task.

use super::{Overflow, ParcelOf, Pool, PoolHandle, Port, Wait};
use crate::{
    error::{JoinError, Refusal, RejectReason},
    machine::{Request, Route, Verdict, WhenFull},
    parcel::Parcel,
    port::WorkerId,
    queue::Item,
    time::Instant,
    trace::Event,
};

/// What the pool did with a task that it did not refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Admission {
    /// A worker will run it.
    Accepted,
    /// It has run, on the submitting thread.
    RanOnCaller,
    /// It was dropped unrun, by a discarding policy.
    Discarded,
    /// A worker will run it, and an older task was dropped to make room.
    DisplacedOldest,
    /// The rejection handler took it.
    TakenByHandler,
}

impl<P: Port> PoolHandle<P> {
    /// Admits a task that is to run now. A refused one stays in `parcel`.
    #[inline(always)]
    pub(crate) fn admit(
        &self,
        parcel: &mut ParcelOf<P>,
        when_full: WhenFull,
    ) -> Result<Admission, Refusal> {
        if self.accept(parcel) {
            return Ok(Admission::Accepted);
        }
        self.admit_uncommon(parcel, when_full)
    }

    #[inline]
    fn accept(&self, parcel: &mut ParcelOf<P>) -> bool {
        self.pool.update(|machine, hold| machine.accept(parcel, self.priority, hold))
    }

    #[inline(never)]
    fn admit_uncommon(
        &self,
        parcel: &mut ParcelOf<P>,
        when_full: WhenFull,
    ) -> Result<Admission, Refusal> {
        self.admit_request(parcel, Request::new(Route::Now, self.priority, when_full))
    }

    /// Admission in full, for any task.
    pub(crate) fn admit_request(
        &self,
        parcel: &mut ParcelOf<P>,
        mut request: Request,
    ) -> Result<Admission, Refusal> {
        let pool = &*self.pool;
        request.worker = pool.port().current_worker();
        request.may_await_start = !pool.port().is_spawning();
        let mut displaced = Parcel::hole();
        let mut may_doze = !P::DOZE.is_zero();
        loop {
            let verdict = pool.wait(&pool.board().room, |machine, hold, _| {
                match machine.admit(parcel, &mut displaced, &mut request, hold) {
                    // Chores come first: a failed spawn leaves some, and a sleeper would not do them.
                    Verdict::Wait(deadline) if !hold.has_chores && !may_doze => {
                        Wait::ForRoom(deadline)
                    }
                    verdict => Wait::Over(verdict),
                }
            });
            return match verdict {
                Verdict::Accepted => Ok(Admission::Accepted),
                Verdict::Wait(deadline) => {
                    if core::mem::take(&mut may_doze) {
                        pool.doze(deadline);
                    }
                    continue;
                }
                Verdict::Spawn(id) => {
                    pool.spawn_for(&mut request, id);
                    continue;
                }
                Verdict::Displaced => {
                    pool.emit(Event::Displaced);
                    pool.discard(&mut displaced, JoinError::DISCARDED);
                    Ok(Admission::DisplacedOldest)
                }
                Verdict::Discard => {
                    pool.emit(Event::Discarded);
                    pool.discard(parcel, JoinError::DISCARDED);
                    Ok(Admission::Discarded)
                }
                Verdict::RunOnCaller(nested_in) => {
                    let _unnest = nested_in.map(|id| Unnest(pool, id));
                    pool.run_uncounted(parcel, request.worker.is_some());
                    Ok(Admission::RanOnCaller)
                }
                Verdict::Offer(refusal) => {
                    let overflow = Overflow { pool: self, parcel };
                    pool.contain(|| pool.port().call_handler(overflow));
                    if parcel.is_hole() {
                        return Ok(Admission::TakenByHandler);
                    }
                    pool.inspect(|machine, _| machine.count_rejection());
                    Err(pool.announce(refusal))
                }
                Verdict::Refused(refusal) if request.when_full == WhenFull::Decline => Err(refusal),
                Verdict::Refused(refusal) => Err(pool.announce(refusal)),
            };
        }
    }
}

impl<P: Port> Pool<P> {
    /// Carries out `Verdict::Spawn`.
    pub(crate) fn spawn_for(&self, request: &mut Request, id: WorkerId) {
        request.spawned = Some((id, self.spawn(id)));
    }

    /// Sleeps until the queue is half empty, for [`DOZE`](crate::Parker::DOZE) at most.
    fn doze(&self, deadline: Option<Instant>) {
        let end = self.deadline(P::DOZE);
        let end = deadline.map_or(end, |deadline| deadline.min(end));
        self.wait(&self.board().dozers, |machine, hold, was_called| {
            if was_called {
                self.board().is_dozer_called.set(false, hold.key);
            }
            if was_called || machine.is_half_empty() || hold.now() >= end {
                Wait::Over(())
            } else {
                Wait::ForRoom(Some(end))
            }
        });
    }

    /// Refuses a task that never reached the machine.
    #[cold]
    pub(crate) fn refuse(&self, reason: RejectReason) -> Refusal {
        self.announce(self.inspect(|machine, _| {
            machine.count_rejection();
            machine.refusal(reason, false)
        }))
    }

    pub(crate) fn announce(&self, refusal: Refusal) -> Refusal {
        self.emit(Event::Refused(refusal.reason));
        refusal
    }
}

/// A guard, since the panic of an executed task unwinds into its caller.
struct Unnest<'a, P: Port>(&'a Pool<P>, WorkerId);

impl<P: Port> Drop for Unnest<'_, P> {
    fn drop(&mut self) {
        self.0.inspect(|machine, _| machine.end_nested(self.1));
    }
}
