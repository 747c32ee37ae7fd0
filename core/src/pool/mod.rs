//! The pool itself: it takes the lock, asks the machine, and acts on the answer once the lock is free.
//!
//! A file has one subject, from its public methods down to the lock. The methods of [`PoolHandle`]
//! know the closure's type and the pool's capacities, and are thin. The work is done by those of
//! [`Engine`], which know neither, so all pools of a platform share them.
//!
//! Read `engine`, `submit`, `admission` and `worker` first, and then `task` and `join`.

mod backend;
mod engine;
mod shared;

mod admission;
pub(crate) mod submit;
mod worker;

mod join;
mod task;

mod future;
mod timer;

mod item;

mod interrupt;
mod modifiers;

mod settings;

mod job;
mod shutdown;

use core::{
    fmt,
    panic::{RefUnwindSafe, UnwindSafe},
};

pub(crate) use self::{
    engine::{Engine, Wait},
    join::Joinable,
    shared::{Handle, Sealed},
};
pub use self::{
    interrupt::IsrHandle,
    job::{Job, Overflow, UnrunJobs},
    join::{Cancel, TaskHandle},
    shared::Shared,
    shutdown::ShutdownReport,
    submit::Admission,
    timer::Delay,
};
use crate::{
    port::Port,
    raw::{
        lock::{Guarded, LateRef},
        submission::Submission,
    },
    storage::Storage,
};

/// A pool, as its backend owns it. Users see it only through a [`PoolHandle`].
// Aligned for `NamedRef`.
#[repr(C, align(64))]
pub struct Pool<P: Port> {
    engine: Engine<P::Platform>,
    admit_by_policy: LateRef<admission::Admit<P>>,
    handler: Guarded<job::Handler<P>>,
    memory: <P::Storage as Storage>::Memory<P::Platform>,
}

// A panic in user code never leaves the pool half changed, since none runs under its lock.
impl<P: Port> UnwindSafe for Pool<P> {}
impl<P: Port> RefUnwindSafe for Pool<P> {}

/// A way to use a pool, to clone and share. Dropping it does not shut the pool down.
///
/// ```
/// let pool = ebbpool::ThreadPool::new(2);
/// let handle = pool.handle();
/// let sum = std::thread::spawn(move || handle.submit(|| 2 + 2)?.join().map_err(Into::into));
/// let sum: Result<i32, ebbpool::RunError> = sum.join().unwrap();
/// assert_eq!(sum.unwrap(), 4);
/// ```
pub struct PoolHandle<P: Port>(pub(crate) <P::Shared as Sealed<P>>::Handle);

impl<P: Port> UnwindSafe for PoolHandle<P> {}
impl<P: Port> RefUnwindSafe for PoolHandle<P> {}

impl<P: Port> Pool<P> {
    /// The handle that the backend gives to its users.
    #[inline]
    pub fn handle(pool: P::Shared) -> PoolHandle<P> {
        PoolHandle(Handle::new(pool))
    }

    #[inline]
    pub(crate) fn engine(&self) -> &Engine<P::Platform> {
        &self.engine
    }
}

impl<P: Port<Shared = &'static Self>> Pool<P> {
    /// As [`handle`](Self::handle), in a constant.
    #[inline]
    pub const fn static_handle(&'static self) -> PoolHandle<P> {
        PoolHandle(shared::StaticHandle::of(self))
    }
}

impl<P: Port> PoolHandle<P> {
    #[inline]
    pub(crate) fn engine(&self) -> &Engine<P::Platform> {
        &self.0.pool().engine
    }

    /// The same, with the id that scopes and guarded cells need, also before the pool is started.
    #[inline]
    pub(crate) fn identified_engine(&self) -> &Engine<P::Platform> {
        if !self.engine().id().is_set() {
            Pool::<P>::set_up(&self.0.share());
        }
        self.engine()
    }

    /// Gives a submission what this handle adds to each task, and in growing storage its cell.
    #[inline]
    pub(crate) fn prepare(&self, submission: &mut Submission<'_>) {
        submission.options = self.0.options();
        submission.extras = self.0.extras();
        if P::Storage::LIMITS.grows() {
            submission.allocate();
        }
    }
}

impl<P: Port> Clone for PoolHandle<P> {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<P: Port<Shared = &'static Pool<P>>> Copy for PoolHandle<P> {}

impl<P: Port> fmt::Debug for PoolHandle<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolHandle")
            .field("name", &self.name())
            .field("state", &self.state())
            .finish_non_exhaustive()
    }
}
