//! Which task a thread is running, and which task each scope was opened in.
//!
//! A scope can outlast the task that opened it, if a stackful coroutine is suspended inside it. So it
//! points to a counted [`Node`], and not to the task.
//!
//! 1. `CURRENT` is null, or points to the `Link` of a call of [`enter`] that has not returned.
//! 2. A node's `task` is used only under its mutex, and `enter` empties it before it returns.
#![allow(unsafe_code, reason = "lends borrowed values to other frames and threads")]

use alloc::{
    sync::{Arc, Weak},
    vec::Vec,
};
use core::{
    any::Any,
    cell::{Cell, OnceCell},
    iter, mem, ptr,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering},
    time::Duration,
};
#[cfg(not(loom))]
use std::sync::Mutex;
use std::sync::PoisonError;

#[cfg(loom)]
use loom::sync::Mutex;

pub(crate) const IS_KEPT: bool = true;

#[cfg(not(loom))]
std::thread_local!(static CURRENT: Cell<*const ()> = const { Cell::new(ptr::null()) });
#[cfg(loom)]
loom::thread_local!(static CURRENT: Cell<*const ()> = Cell::new(ptr::null()));

/// Counts the interrupts in all pools. While it stands still, no scope has to look at its ancestors.
static INTERRUPTS: AtomicUsize = AtomicUsize::new(0);

/// The pools in which a task sleeps, each under the address of another pool that can interrupt it.
static SLEEPERS: Peers = Peers::new();

/// A pool, as other pools see it.
pub(crate) trait Peer: Any + Sync {
    fn is_worker(&self) -> bool;

    /// The workers that have a task, and are not waiting for another of the same pool.
    fn moving_workers(&self) -> usize;

    fn wake_sleepers(&self);

    /// A count of the pool, if it is on the heap.
    fn share(&self) -> Option<SharedPeer>;
}

pub(crate) type SharedPeer = Arc<dyn AsRef<dyn Peer> + Send + Sync>;

/// A pool's way to a count of itself.
pub(crate) struct This(pub(crate) Option<Weak<dyn AsRef<dyn Peer> + Send + Sync>>);

impl This {
    pub(crate) const NONE: Self = Self(None);
}

pub(crate) fn address(pool: &dyn Peer) -> usize {
    ptr::from_ref(pool).addr()
}

/// A task, while it runs.
pub(crate) trait Running: Sync {
    fn pool(&self) -> &dyn Peer;

    /// The topics of the task and of its scope, or zero.
    fn topics(&self) -> [usize; 2];

    /// The task that opened its scope.
    fn parent(&self) -> Option<&Parent>;

    /// Whether the task, its scope or its pool is interrupted.
    fn is_flagged(&self) -> bool;

    fn is_interrupted(&self) -> bool;

    /// The time until its deadline.
    fn time_left(&self) -> Option<Duration>;

    /// Says whether it slept for all of `span`.
    fn sleep(&self, span: Duration) -> bool;

    /// What the scopes that it opens may share with its own.
    fn local(&self) -> Option<&(dyn Any + Sync)>;
}

struct Link<'a> {
    task: &'a dyn Running,
    /// Made by the first scope that the task opens. `drop` takes it, so that a task with none pays one test.
    node: mem::ManuallyDrop<OnceCell<Arc<Node>>>,
    outer: *const (),
}

impl Drop for Link<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // Coroutines can end calls out of order, and `outer` may then be gone (rule 1).
        let is_innermost = CURRENT.with(Cell::get) == ptr::from_ref(self).cast();
        CURRENT.with(|current| current.set(if is_innermost { self.outer } else { ptr::null() }));
        if let Some(node) = self.node.take() {
            node.end();
        }
    }
}

/// Runs `code` as `task`.
#[inline]
pub(crate) fn enter<R>(task: &dyn Running, code: impl FnOnce() -> R) -> R {
    let link = Link { task, node: Default::default(), outer: CURRENT.with(Cell::get) };
    CURRENT.with(|current| current.set(ptr::from_ref(&link).cast()));
    code()
}

#[inline]
fn with_link<R>(look: impl FnOnce(Option<&Link<'_>>) -> R) -> R {
    // SAFETY: rule 1. No caller runs user code meanwhile, so the call cannot return under us.
    look(unsafe { CURRENT.with(Cell::get).cast::<Link<'_>>().as_ref() })
}

/// Shows `look` the thread's running task. It must run no user code.
#[inline]
pub(crate) fn with_current<R>(look: impl FnOnce(Option<&dyn Running>) -> R) -> R {
    with_link(|link| look(link.map(|link| link.task)))
}

/// A task that has opened a scope.
struct Node {
    task: Mutex<Option<&'static dyn Running>>,
    is_over: AtomicBool,
    topics: [usize; 2],
    pool: usize,
    /// Whether an ancestor is in another pool.
    crosses_pools: bool,
    parent: Option<Arc<Node>>,
    /// A reading of `INTERRUPTS` at which neither it nor an ancestor was interrupted.
    calm_at: AtomicUsize,
}

impl Node {
    fn of(task: &dyn Running) -> Arc<Self> {
        let parent = task.parent();
        Arc::new(Self {
            // SAFETY: the reference is taken back while it is still valid (rule 2).
            task: Mutex::new(Some(unsafe {
                mem::transmute::<&dyn Running, &'static dyn Running>(task)
            })),
            is_over: AtomicBool::new(false),
            topics: task.topics(),
            pool: address(task.pool()),
            crosses_pools: parent.is_some_and(|parent| parent.crosses_pools),
            parent: parent.and_then(|parent| parent.node.clone()),
            calm_at: AtomicUsize::new(usize::MAX),
        })
    }

    /// Takes back the reference to the task (rule 2).
    #[inline(never)]
    fn end(self: Arc<Self>) {
        self.is_over.store(true, Ordering::Relaxed);
        *self.task.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    fn is_flagged(&self) -> bool {
        self.task.lock().unwrap_or_else(PoisonError::into_inner).is_some_and(Running::is_flagged)
    }
}

impl Drop for Node {
    /// In a loop, since a chain can be longer than the stack is deep.
    #[inline]
    fn drop(&mut self) {
        while let Some(mut parent) = self.parent.take().and_then(Arc::into_inner) {
            self.parent = parent.parent.take();
        }
    }
}

/// The task in which a scope, a `map` or an `invoke_` call was opened, if there is one.
#[derive(Clone)]
pub(crate) struct Parent {
    node: Option<Arc<Node>>,
    crosses_pools: bool,
}

impl Parent {
    /// The running task, for something that it opens on `pool`, and the time until its deadline.
    #[inline]
    pub(crate) fn current(pool: usize) -> (Self, Option<Duration>) {
        with_link(|link| {
            let Some(link) = link else {
                return (Self { node: None, crosses_pools: false }, None);
            };
            let node = Arc::clone(link.node.get_or_init(|| Node::of(link.task)));
            let crosses_pools = node.crosses_pools || node.pool != pool;
            (Self { node: Some(node), crosses_pools }, link.task.time_left())
        })
    }

    fn ancestors(&self) -> impl Iterator<Item = &Node> {
        iter::successors(self.node.as_deref(), |node| node.parent.as_deref())
            .take_while(|node| !node.is_over.load(Ordering::Relaxed))
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        let Some(first) = &self.node else {
            return false;
        };
        let count = INTERRUPTS.load(Ordering::Acquire);
        let is_unchecked = |node: &&Node| node.calm_at.load(Ordering::Relaxed) != count;
        if !is_unchecked(&&**first) {
            return false;
        }
        let is_interrupted = self.ancestors().take_while(is_unchecked).any(Node::is_flagged);
        if !is_interrupted {
            first.calm_at.store(count, Ordering::Relaxed);
        }
        is_interrupted
    }

    /// Whether the task or the scope with this topic is among the ancestors.
    pub(crate) fn is_inside(&self, topic: usize) -> bool {
        self.ancestors().any(|node| node.topics.contains(&topic))
    }

    /// Runs `sleep`, while an interrupt in an ancestor's pool also wakes the sleepers of `pool`.
    pub(crate) fn listen<R>(&self, pool: &dyn Peer, sleep: impl FnOnce() -> R) -> R {
        if !self.crosses_pools {
            return sleep();
        }
        let mut others = Vec::from_iter(self.ancestors().map(|node| node.pool));
        others.sort_unstable();
        others.dedup();
        SLEEPERS.with(&others, pool, sleep)
    }
}

/// Comes after an interrupt's flag is set, and before any sleeper is woken for it.
pub(crate) fn note_interrupt() {
    INTERRUPTS.fetch_add(1, Ordering::AcqRel);
}

/// Passes an interrupt in `pool` on to the sleepers in other pools. No pool's lock may be held.
pub(crate) fn forward_interrupt(pool: usize) {
    SLEEPERS.find(|key| key == pool).iter().for_each(|(_, peer)| (**peer).as_ref().wake_sleepers());
}

/// Pools that threads have listed for the length of a wait, each under the address of another.
pub(crate) struct Peers(std::sync::Mutex<Vec<Listed>>);

struct Listed {
    key: usize,
    peer: SharedPeer,
    /// Tells the entries of one call from all others.
    call: usize,
}

impl Peers {
    pub(crate) const fn new() -> Self {
        Self(std::sync::Mutex::new(Vec::new()))
    }

    fn lock(&self) -> std::sync::MutexGuard<'_, Vec<Listed>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `wait`, with `peer` listed under each of `keys`. No pool's lock may be held.
    pub(crate) fn with<R>(&self, keys: &[usize], peer: &dyn Peer, wait: impl FnOnce() -> R) -> R {
        struct Listing<'a>(&'a Peers);

        impl Drop for Listing<'_> {
            fn drop(&mut self) {
                let call = ptr::from_ref(self).addr();
                self.0.lock().retain(|entry| entry.call != call);
            }
        }

        let Some(peer) = peer.share() else {
            return wait();
        };
        let listing = Listing(self);
        let call = ptr::from_ref(&listing).addr();
        self.lock().extend(keys.iter().map(|&key| Listed { key, peer: Arc::clone(&peer), call }));
        wait()
    }

    /// A copy of the entries whose keys are wanted.
    pub(crate) fn find(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<(usize, SharedPeer)> {
        let entries = self.lock();
        entries
            .iter()
            .filter(|entry| is_wanted(entry.key))
            .map(|entry| (entry.key, Arc::clone(&entry.peer)))
            .collect()
    }
}
