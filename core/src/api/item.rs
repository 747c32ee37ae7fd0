//! Posting work items.

use core::time::Duration;

use super::{PoolHandle, Port, StoreOf, handle::Handle};
use crate::{
    executor::{ItemJob, Post},
    raw::{
        item::{ItemRef, WorkItem},
        job::Class,
    },
    types::{error::RejectError, time::nanos},
};

/// # Work items
///
/// A run that is owed, because it was posted or has come due, is taken back only by
/// [`withdraw`](Self::withdraw).
impl<P: Port> PoolHandle<P> {
    /// Runs `item` soon, in its turn with the queued tasks. While it is queued this does nothing, and
    /// while it runs, it will run once more. A delay or a period that is pending goes on as before.
    ///
    /// An item takes this handle's name and priority, but no deadline or lane.
    ///
    /// # Errors
    ///
    /// Fails only if the pool is not running, has no worker and can start none, or another pool has
    /// the item.
    pub fn post<T: Send>(&self, item: &'static WorkItem<T>) -> Result<(), RejectError> {
        self.post_as(&item.erase::<_, ItemJob>(), Post::Now)
    }

    /// Runs `item` once `delay` has passed, in place of a delay or a period that is pending. So each call
    /// starts the delay again, as a debounce needs.
    ///
    /// # Errors
    ///
    /// As for [`post`](Self::post).
    pub fn post_after<T: Send>(
        &self,
        item: &'static WorkItem<T>,
        delay: Duration,
    ) -> Result<(), RejectError> {
        self.post_as(&item.erase::<_, ItemJob>(), Post::After(nanos(delay)))
    }

    /// Runs `item` once `delay` has passed, unless a delay that is pending ends sooner. So "flush within
    /// 100 ms" holds however often it is called. A period goes on as before.
    ///
    /// # Errors
    ///
    /// As for [`post`](Self::post).
    pub fn post_within<T: Send>(
        &self,
        item: &'static WorkItem<T>,
        delay: Duration,
    ) -> Result<(), RejectError> {
        self.post_as(&item.erase::<_, ItemJob>(), Post::Within(nanos(delay)))
    }

    /// Runs `item` every `period`, beginning one from now, in place of a delay or a period that is pending.
    /// Missed runs are skipped. It ends with a withdrawal, a panic or a shutdown.
    ///
    /// # Errors
    ///
    /// As for [`post`](Self::post), and if `period` is zero.
    pub fn post_every<T: Send>(
        &self,
        item: &'static WorkItem<T>,
        period: Duration,
    ) -> Result<(), RejectError> {
        self.post_as(&item.erase::<_, ItemJob>(), Post::Every(nanos(period)))
    }

    /// Takes back the run, delay and period that `item` has pending on this pool, and says whether it had any.
    /// A run that has begun goes on, but what it posts for its own item is withdrawn too.
    pub fn withdraw<T: Send>(&self, item: &'static WorkItem<T>) -> bool {
        !self.is_forked() && self.executor().lock().withdraw(&item.erase::<StoreOf<P>, ItemJob>())
    }

    /// Waits for at most `limit` until `item` is neither pending nor running, and says whether it is
    /// so. With `Duration::MAX`, a worker runs the item in place. In the item's own function, and
    /// while another pool has the item, it gives false at once.
    pub fn wait_for<T: Send>(&self, item: &'static WorkItem<T>, limit: Duration) -> bool {
        let (item, until) =
            (item.erase::<StoreOf<P>, ItemJob>(), self.executor().after(nanos(limit)));
        if self.is_forked() {
            item.owner() == 0
        } else {
            self.executor().lock().wait_for(&item, until)
        }
    }

    #[inline(never)]
    fn post_as(&self, item: &ItemRef<StoreOf<P>>, post: Post) -> Result<(), RejectError> {
        if self.is_forked() {
            return Err(RejectError::forked());
        }
        let reading = post.span().map(|span| self.executor().lock().read_clock(item, span));
        let (options, mut pool) = (self.0.options(Class::Timer), self.executor().lock());
        pool.post(item, post, reading, &options).map_err(|reason| pool.refuse(reason))
    }
}
