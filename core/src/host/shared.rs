//! A pool on the heap, and its handles.

use alloc::{
    boxed::Box,
    sync::{Arc, Weak},
};
use core::{fmt, ops::Deref};

use super::{
    HostPort,
    monitor::{self, Sizer},
};
use crate::{
    api::{
        Pool, Port, Shared, StoreOf,
        handle::{Handle, Sealed},
        job::{Handler, HandlerFn},
        layer::Layer,
    },
    port::Platform,
    queue::Options,
    raw::job::Class,
    shim::heap::Ref,
    types::{
        config::{Config, ConfigError, DefaultSizes},
        hooks::Hooks,
        name::Name,
    },
};

/// A counted pointer to a pool on the heap. Unlike an `Arc`, it never lets the pool be moved.
pub struct HeapPool<P: Port>(Arc<Owned<P>>);

/// A pointer to a [`HeapPool`] that does not keep it alive, for its own platform to hold.
pub struct WeakPool<P: Port>(Weak<Owned<P>>);

struct Owned<P: Port>(Pool<P>);

impl<P: Port> Drop for Owned<P> {
    /// A pool goes with jobs in it only if its workers never came.
    fn drop(&mut self) {
        use crate::port::ThreadSpawner;

        if !self.0.platform().is_forked() {
            self.0.executor.lock().drop_all_jobs();
        }
    }
}

#[cfg(feature = "std")]
impl<P: Port> AsRef<dyn crate::shim::lineage::Peer> for Owned<P> {
    fn as_ref(&self) -> &dyn crate::shim::lineage::Peer {
        &self.0.executor
    }
}

impl<P: Port> HeapPool<P> {
    /// A pool that refuses every task until it is [started](Pool::start). Its platform gets a way back to it.
    pub fn new(platform: impl FnOnce(WeakPool<P>) -> P::Platform) -> Self {
        let lock = <P::Platform as Platform>::Lock::default;
        let pool =
            Arc::new_cyclic(|pool| Owned(Pool::new(platform(WeakPool(Weak::clone(pool))), lock())));
        #[cfg(feature = "std")]
        {
            pool.0.executor.lock().this.0 = Some(Arc::downgrade(&pool) as _);
        }
        Self(pool)
    }
}

impl<P: Port> WeakPool<P> {
    /// The pool, unless it is gone.
    pub fn upgrade(&self) -> Option<HeapPool<P>> {
        self.0.upgrade().map(HeapPool)
    }
}

impl<P: Port> Deref for HeapPool<P> {
    type Target = Pool<P>;

    #[inline]
    fn deref(&self) -> &Pool<P> {
        &self.0.0
    }
}

impl<P: Port> Clone for HeapPool<P> {
    #[inline]
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<P: Port> fmt::Debug for HeapPool<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HeapPool").finish_non_exhaustive()
    }
}

impl<P: Port> fmt::Debug for WeakPool<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WeakPool").finish_non_exhaustive()
    }
}

/// The user's code may hold handles to the pool, so the pool lets go of it as it terminates.
impl<P: Port> Pool<P> {
    /// As [`set_hooks`](Self::set_hooks), for hooks on the heap.
    pub fn share_hooks(&self, hooks: impl Hooks + Send + 'static) {
        struct OnHeap<H>(H);

        impl<H: Hooks + 'static> AsRef<dyn Hooks> for OnHeap<H> {
            fn as_ref(&self) -> &(dyn Hooks + 'static) {
                &self.0
            }
        }

        let old = self.executor.lock().hooks.replace(Ref::Heap(Arc::new(OnHeap(hooks))));
        drop(old);
    }

    /// As [`set_handler`](Self::set_handler), for a handler on the heap.
    pub fn share_handler(&self, handler: Arc<HandlerFn<P>>) {
        self.install_handler(Handler::closure(Arc::downgrade(&handler)));
        self.keep_until_terminated(handler);
    }

    /// Keeps `value`, and drops it just after the terminated hook.
    pub fn keep_until_terminated(&self, value: impl Send + 'static) {
        self.executor.lock().kept.0.push(Box::new(value));
    }
}

impl<P: HostPort> Pool<P> {
    /// As [`start`](Self::start), for a pool whose `sizer` moves it between its core and max sizes. Those are
    /// `sizes` if `config` names none.
    ///
    /// # Errors
    ///
    /// As for `start`.
    pub fn start_adaptive(
        pool: &HeapPool<P>,
        name: Name,
        config: &Config,
        (core, max): (usize, usize),
        sizer: Box<dyn Sizer>,
    ) -> Result<(), ConfigError> {
        Self::start_with(pool, name, config, DefaultSizes { core, adaptive_max: Some(max) })?;
        pool.executor.lock().store.watch.set_sizer(sizer);
        Ok(())
    }
}

impl<P: Port> Pool<P> {
    /// The body of the thread that [`spawn_monitor`](crate::ThreadSpawner::spawn_monitor) starts.
    pub fn run_monitor(&self) {
        let executor: &dyn core::any::Any = &self.executor;
        if let Some(executor) = executor.downcast_ref() {
            monitor::run::<P::Platform>(executor);
        }
    }
}

/// The key is beside the count, so that a handle for a key needs no allocation.
pub struct HeapHandle<P: Port> {
    pub(super) shared: Arc<Modified<P>>,
    pub(super) key: <StoreOf<P> as Layer>::Key,
}

#[repr(C)]
pub(super) struct Modified<P: Port> {
    /// The count, just before it, changes with each clone. This keeps that off the cache line of the fields that each
    /// task reads. An alignment would do so too, but makes the allocation several times slower.
    _gap: [u64; 6],
    pool: HeapPool<P>,
    name: Option<&'static str>,
    priority: i32,
    pub(super) modifiers: <StoreOf<P> as Layer>::Modifiers,
}

impl<P: Port> HeapHandle<P> {
    pub(super) fn modified(&self, change: impl FnOnce(&mut Modified<P>)) -> Self {
        let Modified { pool, name, priority, modifiers, .. } = &*self.shared;
        let mut modified = Modified {
            _gap: [0; 6],
            pool: pool.clone(),
            name: *name,
            priority: *priority,
            modifiers: modifiers.clone(),
        };
        change(&mut modified);
        Self { shared: Arc::new(modified), key: self.key }
    }
}

impl<P: Port> Shared<P> for HeapPool<P> {}

impl<P: Port> Sealed<P> for HeapPool<P> {
    type Handle = HeapHandle<P>;
}

impl<P: Port> Handle<P, HeapPool<P>> for HeapHandle<P> {
    fn new(pool: HeapPool<P>) -> Self {
        let shared = Arc::new(Modified {
            _gap: [0; 6],
            pool,
            name: None,
            priority: 0,
            modifiers: Default::default(),
        });
        Self { shared, key: Default::default() }
    }

    #[inline]
    fn pool(&self) -> &Pool<P> {
        &self.shared.pool
    }

    #[inline]
    fn share(&self) -> HeapPool<P> {
        self.shared.pool.clone()
    }

    #[inline]
    fn options(&self, class: Class) -> Options<'_, StoreOf<P>> {
        let Modified { pool, name, priority, modifiers, .. } = &*self.shared;
        Options {
            name: *name,
            priority: *priority,
            class,
            extra: <StoreOf<P>>::extra(&pool.executor, modifiers, self.key),
        }
    }

    fn named(&self, name: &'static str) -> Self {
        self.modified(|modified| modified.name = Some(name))
    }

    fn with_priority(&self, priority: i32) -> Self {
        self.modified(|modified| modified.priority = priority)
    }
}

impl<P: Port> Clone for HeapHandle<P> {
    #[inline]
    fn clone(&self) -> Self {
        Self { shared: Arc::clone(&self.shared), key: self.key }
    }
}
