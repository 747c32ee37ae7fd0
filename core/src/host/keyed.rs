//! A lane for each key.

use core::{
    fmt,
    hash::{BuildHasher, Hash},
    marker::PhantomData,
};
use std::hash::RandomState;

use super::{HostPort, shared::HeapHandle};
use crate::api::PoolHandle;

/// Runs the tasks of each key one at a time and in order, and those of different keys side by side.
/// A key takes memory only while it has a task. Clones share their keys.
///
/// Keys are told apart by a 64-bit hash with a secret seed, so their `Hash` must cover all that their `Eq` does.
/// Two keys that hash the same data share a lane.
///
/// ```
/// let pool = ebbpool::ThreadPool::new(4);
/// let users = pool.keyed::<u64>();
/// let first = users.lane(7).submit(|| "saved")?;
/// users.lane(7).submit(|| "mailed")?.join()?;
/// assert!(first.is_finished());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Keyed<K, P: HostPort> {
    pool: HeapHandle<P>,
    hasher: RandomState,
    keys: PhantomData<fn(K)>,
}

/// # Order for each key
impl<P: HostPort> PoolHandle<P> {
    /// A new set of [lanes](Self::lane), with a lane of one for each key. They have this handle's name,
    /// priority, deadline and lane.
    ///
    /// # Panics
    ///
    /// Panics if lanes would nest more than 16 deep.
    #[must_use]
    #[track_caller]
    pub fn keyed<K: Hash + Eq + Send + 'static>(&self) -> Keyed<K, P> {
        Keyed::new(&self.for_inner_lane(), 1)
    }
}

impl<K: Hash + Eq + Send + 'static, P: HostPort> Keyed<K, P> {
    fn new(pool: &HeapHandle<P>, limit: usize) -> Self {
        let pool = pool.modified(|modified| modified.modifiers.key_limit = limit);
        Self { pool, hasher: RandomState::new(), keys: PhantomData }
    }

    /// A new set of lanes that lets `limit` tasks of each key run at once, as for a limit on each host. They still
    /// start in order.
    ///
    /// ```
    /// let pool = ebbpool::ThreadPool::new(16);
    /// let hosts = pool.keyed::<String>().with_limit(2);
    /// assert!(hosts.lane("example.org".into()).execute(|| println!("fetching")).is_ok());
    /// ```
    ///
    /// # Panics
    ///
    /// Panics if `limit` is 0.
    #[must_use]
    #[track_caller]
    pub fn with_limit(self, limit: usize) -> Self {
        assert!(limit > 0, "a lane with a limit of 0 could run no task: give it at least 1");
        Self::new(&self.pool, limit)
    }

    /// A handle to the lane of `key`.
    #[must_use]
    #[inline]
    pub fn lane(&self, key: K) -> PoolHandle<P> {
        // The top bit keeps it apart from zero, and from the counted ids of other lanes.
        PoolHandle(HeapHandle { key: self.hasher.hash_one(&key) | 1 << 63, ..self.pool.clone() })
    }
}

impl<K, P: HostPort> Clone for Keyed<K, P> {
    fn clone(&self) -> Self {
        Self { pool: self.pool.clone(), hasher: self.hasher.clone(), keys: PhantomData }
    }
}

impl<K, P: HostPort> fmt::Debug for Keyed<K, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keyed")
            .field("pool", &PoolHandle::<P>(self.pool.clone()))
            .finish_non_exhaustive()
    }
}
