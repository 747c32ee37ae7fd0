//! Pools whose workers wait for room in each other.
//!
//! A worker that blocks on another pool is listed under that pool's address. If every pool that it is waiting
//! for, directly or not, has only such workers, and its own is among them, then nobody will ever make room.

use super::store::Heap;
use crate::{executor::Guard, port::Platform, types::time::Instant};

#[derive(PartialEq)]
pub(super) enum Waited {
    /// The wait is over, or its time is up.
    Over,
    /// The caller has to go over the bound.
    InACycle,
}

/// Sleeps until a time at most, and says whether the wait is over.
type Sleep<'a, K> = dyn Fn(&mut Guard<'_, Heap<K>>, Instant) -> bool + 'a;

pub(super) fn wait<K: Platform>(
    pool: &mut Guard<'_, Heap<K>>,
    until: Instant,
    sleep: &Sleep<'_, K>,
) -> Waited {
    #[cfg(feature = "std")]
    if let Some(waited) = as_worker::wait(pool, until, sleep) {
        return waited;
    }
    sleep(pool, until);
    Waited::Over
}

#[cfg(feature = "std")]
mod as_worker {
    use alloc::{vec, vec::Vec};
    use core::time::Duration;

    use super::{Guard, Heap, Instant, Platform, Sleep, Waited};
    use crate::shim::lineage::{self, Peer, Peers, address};

    static BLOCKED: Peers = Peers::new();

    /// A cycle also closes when the last worker that was moving goes idle, and nobody tells us of that.
    const FIRST_LOOK: Duration = Duration::from_millis(2);
    const LONGEST_LOOK: Duration = Duration::from_secs(1);

    /// `None` unless the caller is a worker of another pool.
    pub(super) fn wait<K: Platform>(
        pool: &mut Guard<'_, Heap<K>>,
        until: Instant,
        sleep: &Sleep<'_, K>,
    ) -> Option<Waited> {
        let executor = pool.executor();
        if !lineage::with_current(|task| task.is_some_and(|task| task.pool().is_worker())) {
            return None;
        }
        pool.unlocked(|| {
            let own = lineage::with_current(|task| task?.pool().share())?;
            let own = (*own).as_ref();
            Some(BLOCKED.with(&[executor.address()], own, || {
                let mut patience = FIRST_LOOK;
                while !is_cycle(executor.address(), own) {
                    let end = executor.platform.now().plus(patience).min(until);
                    if sleep(&mut executor.lock(), end) || end == until {
                        return Waited::Over;
                    }
                    patience = LONGEST_LOOK.min(2 * patience);
                }
                Waited::InACycle
            }))
        })
    }

    fn is_cycle(awaited: usize, own: &dyn Peer) -> bool {
        let blocked = BLOCKED.find(|_| true);
        let (mut pools, mut next) = (vec![awaited], 0);
        while let Some(&pool) = pools.get(next) {
            let workers = Vec::from_iter(
                blocked.iter().filter(|(_, peer)| address((**peer).as_ref()) == pool),
            );
            if workers
                .first()
                .is_none_or(|(_, peer)| (**peer).as_ref().moving_workers() > workers.len())
            {
                return false;
            }
            for (awaited, _) in workers {
                if !pools.contains(awaited) {
                    pools.push(*awaited);
                }
            }
            next += 1;
        }
        pools.contains(&address(own))
    }
}
