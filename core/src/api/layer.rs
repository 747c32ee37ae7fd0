//! Where a kind of storage may do better than the general way. The defaults are the fixed store's.

use core::task::Waker;

use crate::{
    executor::{Executor, Extension, Guard, Request, Want, WhenFull},
    port::Platform,
    queue::{Options, fixed::Fixed},
    raw::{closure::Submission, group::Group, job::Job},
};

pub trait Layer: Extension {
    /// What a handle on the heap keeps, for [`extra`](Self::extra).
    type Modifiers: Clone + Default + Send + Sync;
    /// More of that, which is cheap to change from one handle to the next.
    type Key: Copy + Default + Send + Sync + Unpin;
    /// What an open scope keeps.
    type Local: Sync;

    /// For a task that is submitted now.
    fn extra<'a>(
        pool: &Executor<Self>,
        modifiers: &'a Self::Modifiers,
        key: Self::Key,
    ) -> Self::Extra<'a>;

    fn open_scope(pool: &Executor<Self>, options: &Options<'_, Self>, group: &Group)
    -> Self::Local;

    /// Gives the pool a scoped task, or gives it back if there is no room.
    fn spawn(
        pool: &Executor<Self>,
        _: &Self::Local,
        options: Options<'_, Self>,
        group: &Group,
        job: Job<Self>,
    ) -> Option<Job<Self>> {
        queue_scoped(&mut pool.lock(), options, group, job)
    }

    /// Runs a task that `want` is waiting for, if that needs no lock, and says whether it did.
    fn run_own(_: &Executor<Self>, _: &Self::Local, _want: Want<'_>) -> bool {
        false
    }

    fn close_scope(_: &Executor<Self>, _: &Self::Local) {}

    /// Makes a gate for a `map` with these options, if the storage can. Of the tasks that are put behind a
    /// gate, only so many are ready at once.
    fn new_gate(_: &Executor<Self>, _: &Options<'_, Self>) -> Option<u64> {
        None
    }

    fn put_behind_gate(_: &mut Options<'_, Self>, _gate: u64, _width: usize) {}

    fn set_gate(_: &mut Guard<'_, Self>, _gate: u64, _width: usize) {}

    /// Keeps a future's task in its turn while it waits for room, if the storage can, and gives a ticket.
    fn line_up(
        _: &mut Guard<'_, Self>,
        _: &mut Submission<'_, Self>,
        _: &Request<'_, Self>,
    ) -> Option<usize> {
        None
    }

    /// Whether a task is still waiting for room. If it is, `waker` is swapped for the one before.
    fn is_in_line(_: &mut Guard<'_, Self>, _ticket: usize, _waker: &mut Option<Waker>) -> bool {
        false
    }

    /// Gives up a ticket, and gives the task back unless the pool has accepted it.
    fn leave_line(_: &mut Guard<'_, Self>, _ticket: usize) -> Option<Job<Self>> {
        None
    }
}

/// The general way for a scoped task: through the queue, over its bound if need be.
pub(crate) fn queue_scoped<Q: Extension>(
    pool: &mut Guard<'_, Q>,
    options: Options<'_, Q>,
    group: &Group,
    job: Job<Q>,
) -> Option<Job<Q>> {
    let mut task = Submission::of(job);
    if pool
        .execute(&mut task, &Request { options, when_full: WhenFull::Exceed, insists: true })
        .is_ok()
    {
        pool.offer_to_helpers(&group.signal);
    }
    task.take_job()
}

impl<K: Platform> Layer for Fixed<K> {
    type Modifiers = ();
    type Key = ();
    type Local = ();

    #[inline]
    fn extra(_: &Executor<Self>, (): &(), (): ()) {}

    #[inline]
    fn open_scope(_: &Executor<Self>, _: &Options<'_, Self>, _: &Group) {}
}
