//! The methods that give the pool a task. Each offers its closure to `admission`.

use super::{Handle, Joinable, PoolHandle, TaskHandle};
use crate::{
    call::{Call, OnValue, Plain, WithContext, WithValue},
    context::Context,
    error::{RejectError, Rejected},
    machine::WhenFull,
    port::Port,
    raw::submission::{Submission, offer_bare, offer_closure, offer_task},
    storage::Storage,
    sync::broken,
};

/// What the pool did with a task that it did not refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
// A whole word. Beside a byte, an error would be moved by a call of `memcpy`.
#[repr(usize)]
pub enum Admission {
    /// A worker will run it.
    Accepted,
    /// It has run, on the submitting thread.
    RanOnCaller,
    /// It was dropped unrun: by a discarding policy, or as its deadline passed while it waited for room.
    Discarded,
    /// A worker will run it, and an older task was dropped to make room.
    DisplacedOldest,
    /// The rejection handler took it.
    TakenByHandler,
}

/// The largest closure that growing storage keeps in a result cell. Each use of a larger one would
/// copy it onto a stack.
#[cfg(feature = "alloc")]
pub(crate) const CELL_BYTES: usize = 512;

#[cfg(feature = "alloc")]
pub(crate) const INLINE_BYTES: usize = size_of::<[usize; crate::raw::memory::INLINE_WORDS]>();

/// Calls a method that takes a closure, having boxed the closure if growing storage needs that. It is
/// a macro because an unoptimised build copies the closure in each function that it passes through.
macro_rules! boxed_above {
    ($bytes:ident, $this:ident.$method:ident::<$call:ty, $closure:ty>($task:expr $(, $argument:expr)*)) => {{
        #[cfg(feature = "alloc")]
        if const {
            <P::Storage as $crate::Storage>::LIMITS.grows() && size_of::<$closure>() > $crate::pool::submit::$bytes
        } {
            let boxed = alloc::boxed::Box::new($task);
            return match $this.$method::<$crate::call::Boxed<$call>, _>(boxed $(, $argument)*) {
                Ok(admitted) => Ok(admitted),
                Err(rejected) => rejected.unbox(),
            };
        }
        $this.$method::<$call, $closure>($task $(, $argument)*)
    }};
}
pub(crate) use boxed_above;

/// Fails the build if a closure or its result does not fit fixed storage.
pub(crate) const fn check_size<S: Storage, C: Call<F>, F>() {
    assert!(
        C::USER_BYTES <= S::LIMITS.closure_bytes,
        "this closure is too large for the pool: raise `closure_bytes` in its capacities, or capture less"
    );
    assert!(
        size_of::<C::Output>() <= S::LIMITS.closure_bytes,
        "this task's result is too large for the pool: raise `closure_bytes` in its capacities"
    );
}

pub(crate) const fn check_task<S: Storage, C: Call<F>, F>() {
    check_size::<S, C, F>();
    assert!(
        S::LIMITS.results > 0,
        "a task with a handle needs a result slot: raise `results` in the pool's capacities"
    );
}

/// # Running a task
impl<P: Port> PoolHandle<P> {
    /// Runs `task` on the pool, with no way to wait for it. A full pool applies its
    /// [`Policy`](crate::Policy).
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::new(2);
    /// let (sender, receiver) = std::sync::mpsc::channel();
    /// pool.execute(move || sender.send("done").unwrap())?;
    /// assert_eq!(receiver.recv()?, "done");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Gives the closure back if the policy refuses it, the pool is shut down, or it needs a worker
    /// that cannot be started.
    #[inline]
    pub fn execute<F>(&self, task: F) -> Result<Admission, Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        boxed_above!(INLINE_BYTES, self.execute_as::<Plain, F>(task, WhenFull::ApplyPolicy))
    }

    /// Runs `task` on the pool, and returns a handle to its result.
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::new(2);
    /// assert_eq!(pool.submit(|| 2 + 3)?.join()?, 5);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute).
    #[inline]
    pub fn submit<F, T>(&self, task: F) -> Result<TaskHandle<T, P>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        boxed_above!(CELL_BYTES, self.submit_as::<Plain, F>(task, WhenFull::ApplyPolicy))
    }

    /// As [`execute`](Self::execute), and passes the task a [`Context`].
    ///
    /// # Errors
    ///
    /// As for `execute`.
    #[inline]
    pub fn execute_with<F>(&self, task: F) -> Result<Admission, Rejected<F>>
    where
        F: FnOnce(&mut Context<'_>) + Send + 'static,
    {
        boxed_above!(INLINE_BYTES, self.execute_as::<WithContext, F>(task, WhenFull::ApplyPolicy))
    }

    /// As [`submit`](Self::submit), and passes the task a [`Context`].
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute).
    #[inline]
    pub fn submit_with<F, T>(&self, task: F) -> Result<TaskHandle<T, P>, Rejected<F>>
    where
        F: FnOnce(&mut Context<'_>) -> T + Send + 'static,
        T: Send + 'static,
    {
        boxed_above!(CELL_BYTES, self.submit_as::<WithContext, F>(task, WhenFull::ApplyPolicy))
    }

    /// As [`execute`](Self::execute), but ignores the policy and never waits for room.
    ///
    /// # Errors
    ///
    /// As for `execute`, and whenever the pool is full.
    #[inline]
    pub fn try_execute<F>(&self, task: F) -> Result<Admission, Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        boxed_above!(INLINE_BYTES, self.execute_as::<Plain, F>(task, WhenFull::Refuse))
    }

    /// As [`try_execute`](Self::try_execute), for a task that owns a socket or a buffer.
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::single();
    /// pool.shutdown();
    /// let refused = pool.try_execute_on(vec![1, 2, 3], |buffer| drop(buffer)).unwrap_err();
    /// assert_eq!(refused.into_value(), [1, 2, 3]);
    /// ```
    ///
    /// # Errors
    ///
    /// As for `try_execute`. [`Rejected::into_value`] gives `value` back.
    #[inline]
    pub fn try_execute_on<V, F>(
        &self,
        value: V,
        task: F,
    ) -> Result<Admission, Rejected<WithValue<V, F>>>
    where
        V: Send + 'static,
        F: FnOnce(V) + Send + 'static,
    {
        boxed_above!(
            INLINE_BYTES,
            self.execute_as::<OnValue, WithValue<V, F>>(
                WithValue { value, task },
                WhenFull::Refuse
            )
        )
    }

    /// As [`submit`](Self::submit), but ignores the policy and never waits for room.
    ///
    /// # Errors
    ///
    /// As for [`try_execute`](Self::try_execute).
    #[inline]
    pub fn try_submit<F, T>(&self, task: F) -> Result<TaskHandle<T, P>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        boxed_above!(CELL_BYTES, self.submit_as::<Plain, F>(task, WhenFull::Refuse))
    }

    #[inline]
    fn execute_as<C: Call<F>, F: Send + 'static>(
        &self,
        mut task: F,
        when_full: WhenFull,
    ) -> Result<Admission, Rejected<F>> {
        const { check_size::<P::Storage, C, F>() };
        if !P::Storage::LIMITS.grows() && self.0.adds_nothing() {
            match offer_bare::<C, F>(task, |closure| self.engine().try_accept_bare(closure)) {
                Some(left) => task = left,
                None => return Ok(Admission::Accepted),
            }
        }
        self.execute_by::<C, F>(
            task,
            #[inline(always)]
            |submission| {
                #[cfg(feature = "alloc")]
                if P::Storage::LIMITS.grows() && self.0.adds_nothing() {
                    return self.admit_bare(submission, when_full);
                }
                self.admit(submission, when_full)
            },
        )
    }

    /// Lets `admit` take a closure that has no handle.
    #[inline]
    pub(super) fn execute_by<C: Call<F>, F: Send + 'static>(
        &self,
        task: F,
        admit: impl FnOnce(&mut Submission<'_>) -> Result<Admission, RejectError>,
    ) -> Result<Admission, Rejected<F>> {
        match offer_closure::<C, F, _>(task, admit) {
            (Ok(admission), None) => Ok(admission),
            (Err(error), Some(task)) => Err(Rejected::new(task, error)),
            _ => broken(),
        }
    }

    #[inline]
    fn submit_as<C: Call<F, Output: Send + 'static>, F: Send + 'static>(
        &self,
        task: F,
        when_full: WhenFull,
    ) -> Result<TaskHandle<C::Output, P>, Rejected<F>> {
        self.submit_by::<C, F>(task, |submission| self.admit(submission, when_full))
    }

    /// Lets `admit` take a closure that is to have a handle.
    #[inline]
    pub(crate) fn submit_by<C: Call<F, Output: Send + 'static>, F: Send + 'static>(
        &self,
        task: F,
        admit: impl FnOnce(&mut Submission<'_>) -> Result<Admission, RejectError>,
    ) -> Result<TaskHandle<C::Output, P>, Rejected<F>> {
        const { check_task::<P::Storage, C, F>() };
        self.engine().enable_tasks();
        match offer_task::<C, F, _>(task, |submission| {
            (admit(submission), submission.extras.deadline)
        }) {
            ((Ok(_), deadline), Ok(join)) => Ok(TaskHandle::new(
                self.0.share(),
                Joinable::new(join, deadline, self.0.own_lane()),
            )),
            ((Err(error), _), Err(task)) => Err(Rejected::new(task, error)),
            _ => broken(),
        }
    }
}
