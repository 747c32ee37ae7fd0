//! A lane of one for each key.

use alloc::{
    sync::{Arc, Weak},
    vec::Vec,
};
use core::{
    fmt,
    hash::{BuildHasher, BuildHasherDefault, Hash, Hasher},
};
use std::{
    collections::{HashMap, hash_map::Entry},
    hash::RandomState,
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::{
    machine::Lane,
    pool::{Pool, PoolHandle},
    port::Port,
    storage::Growing,
};

/// An emptied table keeps room for this many keys.
const KEPT_KEYS: usize = 1024;

/// Runs the tasks of each key one at a time and in order, and those of different keys side by side.
/// A key takes memory only while it has a task or a handle. Clones share their keys.
///
/// ```
/// let pool = ebbpool::ThreadPool::new(4);
/// let users = pool.keyed::<u64>();
/// let first = users.lane(7).submit(|| "saved")?;
/// users.lane(7).submit(|| "mailed")?.join()?;
/// assert!(first.is_finished());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Keyed<K, P: Port> {
    pool: PoolHandle<P>,
    table: Arc<Table<K>>,
}

struct Table<K> {
    hasher: RandomState,
    /// By the key's hash, so that no user code runs to remove one.
    lanes: Mutex<HashMap<u64, Bucket<K>, BuildHasherDefault<AlreadyHashed>>>,
}

/// The lanes of the keys with one hash. There is seldom more than the first.
struct Bucket<K> {
    first: Weak<Lane<Key<K>>>,
    rest: Vec<Weak<Lane<Key<K>>>>,
}

/// Takes its lane out of the table as that goes.
struct Key<K> {
    /// A key need not be `Sync`.
    key: Mutex<K>,
    hash: u64,
    table: Arc<Table<K>>,
}

#[derive(Default)]
struct AlreadyHashed(u64);

impl Hasher for AlreadyHashed {
    fn write(&mut self, _: &[u8]) {
        unreachable!("the table's keys are `u64`");
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// A key's `Eq` may panic, which leaves the table whole.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<K> Drop for Key<K> {
    fn drop(&mut self) {
        let mut lanes = lock(&self.table.lanes);
        if let Entry::Occupied(mut entry) = lanes.entry(self.hash) {
            let bucket = entry.get_mut();
            bucket.rest.retain(|lane| lane.strong_count() > 0);
            if bucket.first.strong_count() == 0 {
                match bucket.rest.pop() {
                    Some(next) => bucket.first = next,
                    None => _ = entry.remove(),
                }
            }
        }
        if lanes.capacity() > 4 * KEPT_KEYS && lanes.len() < lanes.capacity() / 16 {
            let kept = KEPT_KEYS.max(2 * lanes.len());
            lanes.shrink_to(kept);
        }
    }
}

/// # Order for each key
impl<P: Port<Storage = Growing, Shared = Arc<Pool<P>>>> PoolHandle<P> {
    /// A new set of [lanes](Self::lane), with a lane of one for each key. They have this handle's name,
    /// priority, deadline and lane.
    ///
    /// # Panics
    ///
    /// Panics if lanes would nest more than 16 deep.
    #[must_use]
    #[track_caller]
    pub fn keyed<K: Hash + Eq + Send + 'static>(&self) -> Keyed<K, P> {
        self.check_depth();
        Keyed {
            pool: self.clone(),
            table: Arc::new(Table { hasher: RandomState::new(), lanes: Mutex::default() }),
        }
    }
}

impl<K: Hash + Eq + Send + 'static, P: Port<Storage = Growing, Shared = Arc<Pool<P>>>> Keyed<K, P> {
    /// A handle to the lane of `key`.
    #[must_use]
    pub fn lane(&self, key: K) -> PoolHandle<P> {
        let hash = self.table.hasher.hash_one(&key);
        // Declared before the lock is taken: dropping the last of a lane takes it too.
        let (mut others, mut candidate) = (Vec::new(), None);
        let mut lanes = lock(&self.table.lanes);
        let bucket =
            lanes.entry(hash).or_insert_with(|| Bucket { first: Weak::new(), rest: Vec::new() });
        for lane in [&bucket.first].into_iter().chain(&bucket.rest).filter_map(Weak::upgrade) {
            others.extend(candidate.replace(lane));
            if let Some(lane) = candidate.take_if(|lane| *lock(&lane.key.key) == key) {
                return self.pool.in_lane(lane);
            }
        }
        let key = Key { key: Mutex::new(key), hash, table: Arc::clone(&self.table) };
        let lane = Arc::new(Lane::new(1, self.pool.0.modifiers().lane.clone(), key));
        if bucket.first.strong_count() == 0 {
            bucket.first = Arc::downgrade(&lane);
        } else {
            bucket.rest.push(Arc::downgrade(&lane));
        }
        self.pool.in_lane(lane)
    }
}

impl<K, P: Port> Clone for Keyed<K, P> {
    fn clone(&self) -> Self {
        Self { pool: self.pool.clone(), table: Arc::clone(&self.table) }
    }
}

impl<K, P: Port> fmt::Debug for Keyed<K, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keyed").field("pool", &self.pool).finish_non_exhaustive()
    }
}
