//! The pool itself: it takes the lock, asks the machine, and acts on the answer once the lock is free.
//!
//! This file holds the types and the ways to take the lock. `admission` follows a task in, `worker`
//! is a worker's loop, and `run` runs a task and resolves its handle.

mod admission;
mod run;
mod worker;

use core::{
    fmt,
    ops::Deref,
    panic::{RefUnwindSafe, UnwindSafe},
    pin::pin,
    time::Duration,
};

use stable_deref_trait::CloneStableDeref;

pub use self::admission::Admission;
use crate::{
    config::{Config, ConfigError},
    ctl::State,
    hold::{Base, Board, Hold, surely_after},
    hooks::Hooks,
    lock::{Key, Locked, wait::Threads},
    machine::{Chore, Machine},
    name::Name,
    parcel::Parcel,
    port::{Lock, Parker, ThreadSpawner, WorkerId},
    storage::Storage,
    sync::{self, OwnCacheLines, Panic, const_unless_loom},
    task::cells::Cells,
    time::Instant,
    trace::{self, Event},
};

/// A backend. Code that is generic over this trait runs on OS threads, in firmware and in tests.
///
/// ```
/// use ebbpool_core::{PoolHandle, Port};
///
/// fn double(pool: &PoolHandle<impl Port>, n: u32) -> Option<u32> {
///     pool.submit(move || n * 2).ok()?.join().ok()
/// }
///
/// assert_eq!(double(&ebbpool::ThreadPool::single(), 21), Some(42));
/// ```
pub trait Port: Parker + ThreadSpawner + Sized + Send + Sync + 'static {
    /// The pool's lock.
    type Lock: Lock + Send + Sync;

    /// The pool's storage.
    type Storage: Storage;

    /// What handles keep the pool alive with: `Arc<Pool<Self>>` or `&'static Pool<Self>`.
    type Shared: CloneStableDeref<Target = Pool<Self>> + Send + Sync + Unpin + 'static;

    /// A pointer to the user's hooks.
    type Hooks: Deref<Target = dyn Hooks>;

    /// The pool's name, for errors and events. Also called in interrupts.
    fn name(&self) -> Name;

    /// The user's hooks. A worker asks once, as it starts.
    fn hooks(&self) -> Option<Self::Hooks>;

    /// Called after the terminated hook, when no hook or handler is needed any more.
    fn drop_user_code(&self) {}

    /// Runs user code that termination waits for, though it may be on no worker: the terminated
    /// hook, and the destructors of hooks and of the timers that a shutdown cancels.
    #[inline]
    fn hold_up_termination(&self, user_code: impl FnOnce()) {
        user_code();
    }

    /// Whether the caller is inside [`hold_up_termination`](Self::hold_up_termination), where a wait
    /// for termination could only time out.
    #[inline]
    fn is_holding_up_termination(&self) -> bool {
        false
    }

    /// Whether the user gave a handler for [`Policy::Custom`](crate::Policy::Custom).
    fn has_handler(&self) -> bool {
        false
    }

    /// Calls that handler.
    fn call_handler(&self, _overflow: Overflow<'_, Self>) {}
}

pub(crate) type MachineOf<P> = Machine<<P as Port>::Storage, P>;
pub(crate) type ParcelOf<P> = Parcel<<P as Port>::Storage>;
pub(crate) type CellsOf<P> = <<P as Port>::Storage as Storage>::Cells;

/// A pool, as its backend owns it. Users see it through a [`PoolHandle`].
#[repr(C)]
pub struct Pool<P: Port> {
    base: Base<P>,
    machine: OwnCacheLines<Locked<P::Lock, MachineOf<P>>>,
    cells: CellsOf<P>,
}

// A panic in user code never leaves the pool half changed, since none runs under its lock.
impl<P: Port> UnwindSafe for Pool<P> {}
impl<P: Port> RefUnwindSafe for Pool<P> {}

/// A way to use a pool, to clone and share. Dropping it does not shut the pool down.
///
/// ```
/// let pool = ebbpool::ThreadPool::fixed(2);
/// let handle = pool.handle();
/// let sum = std::thread::spawn(move || handle.submit(|| 2 + 2)?.join().map_err(Into::into));
/// let sum: Result<i32, Box<dyn std::error::Error + Send + Sync>> = sum.join().unwrap();
/// assert_eq!(sum.unwrap(), 4);
/// ```
pub struct PoolHandle<P: Port> {
    pub(crate) pool: P::Shared,
    pub(crate) priority: i32,
}

/// A task that found the pool full, as the handler of [`Policy::Custom`](crate::Policy::Custom)
/// gets it. Unless the handler takes it, it goes back to its submitter in an error.
pub struct Overflow<'a, P: Port> {
    pub(crate) pool: &'a PoolHandle<P>,
    pub(crate) parcel: &'a mut ParcelOf<P>,
}

impl<P: Port> PoolHandle<P> {
    /// For backends: a handle to their pool.
    #[inline]
    pub const fn new(pool: P::Shared) -> Self {
        Self { pool, priority: 0 }
    }

    /// Another handle to the same pool.
    #[must_use]
    pub fn handle(&self) -> Self {
        self.clone()
    }

    /// For backends: their own part of the pool.
    pub fn port(&self) -> &P {
        self.pool.port()
    }
}

impl<P: Port> Clone for PoolHandle<P> {
    #[inline]
    fn clone(&self) -> Self {
        Self { pool: self.pool.clone(), priority: self.priority }
    }
}

impl<P: Port<Shared: Copy>> Copy for PoolHandle<P> {}

impl<P: Port> fmt::Debug for PoolHandle<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolHandle")
            .field("name", &self.port().name())
            .field("state", &self.pool.board().state())
            .finish_non_exhaustive()
    }
}

/// A waiting thread's view of what it waits for.
pub(crate) enum Wait<R> {
    Over(R),
    Until(Option<Instant>),
    /// As `Until`, for a submitter.
    ForRoom(Option<Instant>),
}

impl<P: Port> Pool<P> {
    const_unless_loom! {
        /// A pool that refuses every task until it is [started](Self::start). If `port` and `lock`
        /// are zero bytes, so is the pool.
        pub fn new(port: P, lock: P::Lock) -> Self {
            Self {
                base: Base { port, board: Board::new() },
                machine: OwnCacheLines(Locked::new(lock, Machine::NEW)),
                cells: Cells::EMPTY,
            }
        }
    }

    /// Opens the pool. It has `workers` workers if `config` names no size.
    ///
    /// # Errors
    ///
    /// Fails if the settings cannot work, or the pool was started before.
    #[inline]
    pub fn start(&self, config: Config, workers: usize) -> Result<(), ConfigError> {
        let settings = config.resolve::<P::Storage>(workers, self.port().has_handler())?;
        self.machine.0.with(|machine, _| machine.start(settings))
    }

    /// The backend's own part.
    #[inline]
    pub const fn port(&self) -> &P {
        &self.base.port
    }

    #[inline]
    pub(crate) fn board(&self) -> &Board {
        &self.base.board
    }

    #[inline]
    pub(crate) fn lock(&self) -> &P::Lock {
        self.machine.0.lock()
    }

    #[inline]
    pub(crate) fn cells(&self) -> (&CellsOf<P>, &P::Lock) {
        (&self.cells, self.lock())
    }

    /// One hold of the lock, whose wake-ups the caller must flush.
    #[inline(always)]
    pub(crate) fn hold_unflushed<R>(
        &self,
        section: impl FnOnce(&mut MachineOf<P>, &mut Hold<'_, P>) -> R,
    ) -> (R, bool, P::Wakeups) {
        self.machine.0.with(|machine, key| {
            // Behind a `&'static` the pool cannot move. Behind an `Arc` its port could move it.
            if core::mem::needs_drop::<P::Shared>() {
                self.cells.assert_unmoved(key);
            }
            let mut hold = Hold::new(&self.base, key);
            let answer = section(machine, &mut hold);
            (answer, hold.has_chores, hold.wakeups)
        })
    }

    /// One hold of the lock. Also says whether the caller must [do chores](Self::do_chores).
    #[inline(always)]
    pub(crate) fn hold<R>(
        &self,
        section: impl FnOnce(&mut MachineOf<P>, &mut Hold<'_, P>) -> R,
    ) -> (R, bool) {
        let (answer, has_chores, wakeups) = self.hold_unflushed(|machine, hold| {
            if machine.has_timers() {
                machine.fire_timers(hold);
            }
            let answer = section(machine, hold);
            if machine.has_timers() {
                machine.tend_timers(hold);
            }
            answer
        });
        self.port().flush(wakeups);
        (answer, has_chores)
    }

    /// One hold that changes nothing itself, and so runs no user code.
    #[inline]
    pub(crate) fn inspect<R>(
        &self,
        section: impl FnOnce(&mut MachineOf<P>, &mut Hold<'_, P>) -> R,
    ) -> R {
        self.hold(section).0
    }

    /// One hold of the lock, and the chores that it leaves.
    #[inline(always)]
    pub(crate) fn update<R>(
        &self,
        section: impl FnOnce(&mut MachineOf<P>, &mut Hold<'_, P>) -> R,
    ) -> R {
        let (answer, has_chores) = self.hold(section);
        if has_chores {
            self.do_chores();
        }
        answer
    }

    /// Moves to `Shutdown` or `Stop`.
    pub(crate) fn close(&self, state: State) {
        if self.hold(|machine, hold| machine.close(state, hold)).0 {
            self.emit(Event::Entered(state));
            self.do_chores();
        }
    }

    #[cold]
    fn do_chores(&self) {
        let mut may_spawn = !self.port().is_spawning();
        while let (Some(chore), _) = self.hold(|machine, hold| machine.next_chore(may_spawn, hold))
        {
            match chore {
                Chore::Wake(waker) => drop(self.contain(|| waker.wake())),
                // One failure ends the tries; the next task or timer brings another.
                Chore::Spawn(id) => may_spawn = self.spawn_spare(id).0,
                Chore::Terminate => {
                    let port = self.port();
                    port.hold_up_termination(|| {
                        self.contain(|| port.hooks().map(|hooks| hooks.on_terminated()));
                        // Apart, or a destructor's panic during the hook's would abort.
                        self.contain(|| port.drop_user_code());
                    });
                    self.emit(Event::Entered(State::Terminated));
                    self.hold(|machine, hold| machine.terminate(hold));
                }
            }
        }
    }

    fn spawn(&self, id: WorkerId) -> bool {
        !P::RESIDENT && !self.port().is_spawning() && self.port().spawn(id).is_ok()
    }

    /// Returns whether it started, and whether there are chores.
    fn spawn_spare(&self, id: WorkerId) -> (bool, bool) {
        let started = self.spawn(id);
        self.hold(|machine, hold| {
            machine.spare_spawned(id, started, hold);
            started
        })
    }

    /// Starts up to `most` core workers with no first task, and returns how many it did.
    pub(crate) fn fill_core(&self, most: usize, only_for_queued_tasks: bool) -> usize {
        let start_one = || {
            let added = self.update(|machine, hold| {
                let is_lacking = machine.lacks_core_worker(only_for_queued_tasks);
                is_lacking.then(|| machine.add_spare(hold))
            });
            let Some(Some(id)) = added else {
                return added.is_some();
            };
            let (started, has_chores) = self.spawn_spare(id);
            if has_chores {
                self.do_chores();
            }
            started
        };
        (0..most).take_while(|_| start_one()).count()
    }

    /// Sleeps on `list` until `check` says that the wait is over. `check` runs under the lock, in
    /// the same hold that joins the list, and is told whether the list has called this thread.
    pub(crate) fn wait<R>(
        &self,
        list: &Threads,
        mut check: impl FnMut(&mut MachineOf<P>, &mut Hold<'_, P>, bool) -> Wait<R>,
    ) -> R {
        let waiter = pin!(list.waiter(self.port(), self.lock()));
        let waiter = waiter.into_ref();
        loop {
            let (wait, has_chores) = self.hold(|machine, hold| {
                let wait = check(machine, hold, waiter.was_called(hold.key));
                match wait {
                    Wait::Over(_) => waiter.leave(hold.key),
                    Wait::Until(_) | Wait::ForRoom(_) => waiter.enlist(hold.key),
                }
                wait
            });
            match wait {
                Wait::Until(deadline) => self.port().park(waiter.who(), deadline),
                Wait::ForRoom(deadline) => self.port().park_blocked(waiter.who(), deadline),
                Wait::Over(answer) => {
                    if has_chores {
                        self.do_chores();
                    }
                    return answer;
                }
            }
        }
    }

    /// Sleeps on `list` until `is_ready`, asked under the lock, or gives false once `limit` has passed.
    pub(crate) fn wait_for(
        &self,
        list: &Threads,
        limit: Duration,
        mut is_ready: impl FnMut(Key<'_>) -> bool,
    ) -> bool {
        let deadline = self.deadline(limit);
        self.wait(list, |_, hold, _| {
            if is_ready(hold.key) {
                Wait::Over(true)
            } else if hold.now() >= deadline {
                Wait::Over(false)
            } else {
                Wait::Until(deadline.as_deadline())
            }
        })
    }

    /// The first reading of the clock at which `span` has surely passed.
    pub(crate) fn deadline(&self, span: Duration) -> Instant {
        surely_after(self.port(), self.port().now(), span)
    }

    /// Runs a hook, destructor or waker. Its panic is counted, and goes no further.
    #[inline]
    pub(crate) fn contain<R>(&self, code: impl FnOnce() -> R) -> Option<R> {
        let note = |panic| {
            self.report(&panic);
            sync::dispose(panic);
            self.machine.0.with(|machine, _| machine.count_panic());
        };
        sync::catch(code).map_err(note).ok()
    }

    fn report(&self, panic: &Panic) {
        self.emit(Event::Panicked(sync::message(panic)));
    }

    #[inline]
    fn emit(&self, event: Event<'_>) {
        trace::emit(|| self.port().name(), event);
    }
}
