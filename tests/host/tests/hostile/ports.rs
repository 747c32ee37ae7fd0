//! A port is safe code, so a careless one may break its pool but not memory.

use std::{panic, sync::Arc};

use ebbpool_core::PoolHandle;
use ebbpool_host_tests::careless::Careless;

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
