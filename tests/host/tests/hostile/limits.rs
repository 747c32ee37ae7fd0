//! Threads that the operating system really refuses.
#![cfg(all(target_os = "linux", not(miri)))]

use ebbpool::{Builder, Policy, Queue, RejectReason};
use ebbpool_host_tests::{Fates, isolation::in_child, occupy, process_status};
use rlimit::Resource;

use crate::support::OnDrop;

const STACK: u64 = 256 << 20;

/// Leaves no room for another stack, until it is dropped. The limit is on address space, because
/// root is exempt from the one on threads.
fn forbid_threads() -> impl Drop {
    let kilobytes = process_status("VmSize").unwrap();
    let (soft, hard) = Resource::AS.get().unwrap();
    Resource::AS.set(kilobytes * 1024 + STACK / 2, hard).unwrap();
    OnDrop(move || Resource::AS.set(soft, hard).unwrap())
}

#[test]
fn a_pool_at_a_resource_limit_loses_nothing_and_recovers() {
    let child = in_child(|| {
        let pool = Builder::fixed(2).queue(Queue::Bounded(1)).policy(Policy::Discard);
        let (pool, fates) = (pool.stack_size(STACK as usize).build().unwrap(), Fates::default());

        let limit = forbid_threads();
        assert_eq!(pool.execute(fates.task()).unwrap_err().reason(), RejectReason::SpawnFailed);
        assert_eq!((pool.prestart(), pool.stats().size), (0, 0));
        assert_eq!(pool.scope(|scope| scope.spawn(|| 6).join().unwrap()), 6);
        drop(limit);

        let busy = occupy(&pool, 1);
        let limit = forbid_threads();
        let queued = pool.submit(fates.task()).unwrap();
        assert_eq!(pool.execute(fates.task()).unwrap_err().reason(), RejectReason::SpawnFailed);
        drop(busy);
        queued.join().unwrap();
        drop(limit);

        assert_eq!((pool.prestart(), fates.ran(), fates.dropped()), (1, 1, 2));
    });
    assert!(child.as_ref().is_none_or(|child| child.status.success()), "{child:?}");
}

#[test]
fn a_stack_that_no_machine_has_is_a_failed_start() {
    let pool = Builder::single().stack_size(usize::MAX / 4 * 3).build().unwrap();
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::SpawnFailed);
}
