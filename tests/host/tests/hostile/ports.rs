//! What a pool asks of its port. A port is safe code, so a careless one may break its pool but not
//! memory.

use std::{panic, time::Duration};

use ebbpool_core::{ConfigError, Policy, Pool, WorkerId};
use ebbpool_host_tests::careless::{Careless, HOLDS};

/// Submits `tasks` and runs them in a row, as the pool's worker. Counts the holds.
fn holds_for(tasks: u64) -> usize {
    HOLDS.set(0);
    let pool = Careless::pool();
    let handle = Pool::<Careless>::handle(pool.clone());
    (0..tasks).for_each(|_| _ = handle.execute(|| ()).unwrap());
    handle.shutdown();
    Pool::<Careless>::run_worker(&pool, WorkerId::new(0));
    assert_eq!(handle.stats().completed, tasks);
    HOLDS.get()
}

#[test]
fn a_queued_task_takes_one_hold_of_the_lock_to_submit_and_one_to_run() {
    assert_eq!(holds_for(2) - holds_for(1), 2);
}

#[test]
fn by_default_a_pool_has_no_handler() {
    let pool = Pool::<Careless>::handle(Careless::pool());
    assert_eq!(pool.set_policy(Policy::Custom), Err(ConfigError::NoHandler));
    let waited = panic::catch_unwind(|| pool.await_termination(Duration::MAX));
    assert_eq!(waited.unwrap_err().downcast_ref(), Some(&"this port cannot sleep"));
}

#[test]
#[cfg(not(miri))]
fn a_panic_out_of_a_scope_s_wait_aborts_before_a_borrow_is_freed() {
    let child = ebbpool_host_tests::isolation::in_child(|| {
        let pool = Pool::<Careless>::handle(Careless::pool());
        let borrowed = crate::support::OnDrop(|| eprintln!("dangling"));
        pool.scope(|scope| drop(scope.spawn(|| size_of_val(&borrowed))));
    });
    let child = child.expect("the scope cannot end");
    let errors = String::from_utf8_lossy(&child.stderr);
    assert!(errors.contains("a scope cannot unwind") && !errors.contains("dangling"), "{errors}");
    assert!(!child.status.success());
}
