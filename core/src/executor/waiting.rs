//! The ways to wait, and to be told.

use super::{Executor, Extension, Guard};
use crate::{
    port::{Alarm, Parker},
    raw::{
        monitor::Sleeper,
        waiters::{Interest, List},
    },
    shim::Ordering,
    types::{
        context::{Frame, Runtime},
        error::Interrupted,
        time::Instant,
    },
};

/// Topics that are not the address of a job or a scope.
pub(crate) mod topics {
    /// A thread's start has succeeded or failed.
    pub(crate) const START: usize = 1;
    pub(crate) const IDLE: usize = 2;
    pub(crate) const TERMINATION: usize = 3;
    pub(crate) const ROOM: usize = 4;
}

/// As a helper's `also`: any notice may concern it.
pub(crate) const ANY: usize = usize::MAX;

/// What a thread may be in the middle of, further down its stack.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Spawning,
    RunningAsCaller,
    HoldingUpTheEnd,
}

impl<Q: Extension> Guard<'_, Q> {
    /// Sleeps until it is notified or until `until`, or for no reason. Says whether it was notified.
    pub(crate) fn wait(&mut self, list: List, interest: Interest, until: Instant) -> bool {
        self.wait_on(&self.platform().sleeper(), list, interest, until)
    }

    #[inline(never)]
    pub(super) fn wait_on(
        &mut self,
        me: &Sleeper<Q>,
        list: List,
        interest: Interest,
        until: Instant,
    ) -> bool {
        self.wait_with(me, list, interest, Alarm::new(self.platform(), until).as_ref())
    }

    /// Sleeps until `is_over`, or gives false at `until`.
    pub(crate) fn wait_until(
        &mut self,
        list: List,
        interest: Interest,
        until: Instant,
        is_over: &dyn Fn(&Self) -> bool,
    ) -> bool {
        while !is_over(self) {
            if until != Instant::NEVER && self.platform().now() >= until {
                return false;
            }
            self.wait(list, interest, until);
        }
        true
    }

    /// Wakes every thread that waits for this topic.
    #[inline(never)]
    pub(crate) fn notify_topic(&mut self, topic: usize) {
        self.notify_helpers(topic);
        if self.has_waiters(List::Joiners) {
            self.notify(List::Joiners, usize::MAX, &|joiner| joiner.topic == topic);
        }
    }

    /// Wakes the threads that could run the job with this topic, because it has moved.
    #[inline]
    pub(crate) fn notify_helpers(&mut self, topic: usize) {
        self.count_notice();
        if self.has_waiters(List::Helpers) {
            self.notify(List::Helpers, usize::MAX, &|helper| {
                helper.topic == topic || helper.also == ANY
            });
        }
    }

    pub(crate) fn notify_all(&mut self, list: List) {
        self.count_notice();
        self.notify(list, usize::MAX, &|_| true);
    }

    /// Only a store that grows looks for work with the lock free.
    #[inline]
    fn count_notice(&mut self) {
        if Q::GROWS {
            self.notices = self.notices.wrapping_add(1);
        }
    }

    /// Wakes the futures that wait for this topic, and says whether there were any.
    #[inline(never)]
    pub(super) fn wake_futures(&mut self, topic: usize) -> bool {
        // Counted first, since one that is woken may be listed again at once.
        let futures = self.waiters(List::Futures).filter(|future| future.topic == topic).count();
        for _ in 0..futures {
            if let Some(waker) = self.take_waker(topic) {
                self.wake(waker);
            }
        }
        futures > 0
    }

    pub(crate) fn in_role<R>(&mut self, role: Role, code: impl FnOnce(&mut Self) -> R) -> R {
        self.marked(
            Interest { thread: self.platform().thread_id(), ..Interest::about(role as usize) },
            code,
        )
    }

    /// How many times over the calling thread has this role.
    #[inline(never)]
    pub(super) fn roles(&self, role: Role) -> usize {
        let is_mine = |mark: &Interest| {
            mark.topic == role as usize && mark.thread == self.platform().thread_id()
        };
        self.waiters(List::Marks).filter(is_mine).count()
    }

    pub(super) fn has_role(&self, role: Role) -> bool {
        self.roles(role) > 0
    }
}

impl<Q: Extension> Executor<Q> {
    /// The first reading of the clock at which `nanos` have surely passed.
    pub(crate) fn after(&self, nanos: u64) -> Instant {
        self.platform.now().surely_after(nanos, self.platform.resolution())
    }
}

impl<Q: Extension> Runtime for Executor<Q> {
    fn is_interrupting(&self) -> bool {
        self.open.is_interrupting.load(Ordering::Acquire)
    }

    fn now(&self) -> Instant {
        self.platform.now()
    }

    fn sleep(&self, nanos: u64, task: &Frame<'_>) -> Result<(), Interrupted> {
        let end = self.after(nanos);
        // An interrupt of any task may reach one that is part of another.
        let interest =
            Interest { also: usize::from(task.signal.is_some()), ..Interest::about(task.topic()) };
        let sleep = || {
            self.lock().wait_until(List::Sleepers, interest, end.min(task.expiry), &|_| {
                task.is_interrupted()
            })
        };
        let is_interrupted = match task.signal {
            Some(signal) => signal.parent.listen(self, sleep),
            None => sleep(),
        };
        // The wait reads the clock after the task has, so it may be the first to see the expiry.
        if is_interrupted || (task.expiry <= end && task.expiry != Instant::NEVER) {
            Err(Interrupted)
        } else {
            Ok(())
        }
    }
}
