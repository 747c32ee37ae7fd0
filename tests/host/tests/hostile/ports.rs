//! What a pool asks of its port. A port is safe code, so a careless one may break its pool but not
//! memory.

use std::{panic, sync::Arc, time::Duration};

use ebbpool_core::{ConfigError, Policy, PoolHandle, Port, WorkerId};
use ebbpool_host_tests::careless::{Careless, HOLDS};

/// Submits `tasks` and runs them in a row, as the pool's worker. Counts the holds.
fn holds_for(tasks: u64) -> usize {
    let pool = Careless::pool();
    let handle = PoolHandle::<Careless>::new(Arc::clone(&pool));
    (0..tasks).for_each(|_| _ = handle.execute(|| ()).unwrap());
    handle.shutdown();
    pool.run_worker(WorkerId::new(0));
    assert_eq!(handle.stats().completed, tasks);
    HOLDS.take()
}

#[test]
fn a_queued_task_takes_one_hold_of_the_lock_to_submit_and_one_to_run() {
    assert_eq!(holds_for(2) - holds_for(1), 2);
}

#[test]
fn by_default_a_port_has_no_handler_and_does_not_hold_up_termination() {
    let pool = PoolHandle::<Careless>::new(Careless::pool());
    assert_eq!(pool.set_policy(Policy::Custom), Err(ConfigError::NoHandler));
    let mut ran = false;
    Careless.hold_up_termination(|| ran = true);
    assert!(ran);
    let waited = panic::catch_unwind(|| pool.await_termination(Duration::MAX));
    assert_eq!(waited.unwrap_err().downcast_ref(), Some(&"this port cannot sleep"));
}

#[test]
fn a_pool_that_was_moved_follows_no_pointer_into_its_old_place() {
    let old = Careless::pool();
    drop(PoolHandle::<Careless>::new(Arc::clone(&old)).submit(|| ()).unwrap());
    let (mut old, mut new) = (old, Careless::pool());
    std::mem::swap(Arc::get_mut(&mut old).unwrap(), Arc::get_mut(&mut new).unwrap());
    let moved = PoolHandle::<Careless>::new(new);
    let uses: [fn(&PoolHandle<Careless>); 2] =
        [|pool| drop(pool.shutdown_now()), |pool| drop(pool.submit(|| ()))];
    for use_pool in uses {
        let panic = panic::catch_unwind(|| use_pool(&moved)).unwrap_err();
        assert!(panic.downcast_ref::<&str>().unwrap().contains("has moved"));
    }
}

#[test]
#[cfg(not(miri))]
fn a_panic_out_of_a_scope_s_wait_aborts_before_a_borrow_is_freed() {
    let child = ebbpool_host_tests::isolation::in_child(|| {
        let pool = PoolHandle::<Careless>::new(Careless::pool());
        let borrowed = crate::support::OnDrop(|| eprintln!("dangling"));
        pool.scope(|scope| drop(scope.spawn(|| size_of_val(&borrowed))));
    });
    let child = child.expect("the scope cannot end");
    let errors = String::from_utf8_lossy(&child.stderr);
    assert!(errors.contains("a scope cannot unwind") && !errors.contains("dangling"), "{errors}");
    assert!(!child.status.success());
}
