//! What a task may borrow, and what may leave a scope.
#![allow(unexpected_cfgs, reason = "`wrong` picks a mistake")]

use std::{mem, sync::Mutex};

use ebbpool::{Builder, Scope, ScopedHandle, ThreadPool};

fn main() {
    let pool = ThreadPool::single();
    plain_tasks(&pool);
    borrows_in_a_scope(&pool);
    leaving_a_scope(&pool);
    lent_to_a_handler();
}

fn plain_tasks(pool: &ThreadPool) {
    let text = String::from("local");

    let word: &str = "static";
    // error: E0597
    #[cfg(wrong = "an executed closure that borrows")]
    let word = text.as_str();
    pool.execute(move || println!("{word}")).unwrap();

    let word: &str = "static";
    // error: E0597
    #[cfg(wrong = "a submitted closure that borrows")]
    let word = text.as_str();
    pool.submit(move || word.len()).unwrap();

    drop(text);
}

fn borrows_in_a_scope(pool: &ThreadPool) {
    let (outer, mut count) = (String::from("outer"), 0);
    pool.scope(|scope| {
        let inner = String::from("inner");

        let word = outer.as_str();
        // error: E0597
        #[cfg(wrong = "a task that borrows a local of the scope's body")]
        let word = inner.as_str();
        scope.spawn(move || word.len());

        let word = outer.as_str();
        // error: E0597
        #[cfg(wrong = "a map that borrows a local of the scope's body")]
        let word = inner.as_str();
        mem::forget(scope.map([word], str::len));

        scope.spawn(|| count += 1);
        // error: E0499
        #[cfg(wrong = "two tasks that change one variable")]
        scope.spawn(|| count += 1);

        // error: E0505
        #[cfg(wrong = "dropping what a task borrows")]
        drop(outer);
        drop(inner);
    });
    assert_eq!(count, 1);
}

fn leaving_a_scope(pool: &ThreadPool) {
    let _left = pool.scope(|scope| {
        let handle = scope.spawn(|| 1);
        // error: lifetime may not live long enough
        #[cfg(wrong = "returning a handle from its scope")]
        return handle;
        #[cfg(not(wrong = "returning a handle from its scope"))]
        handle.join()
    });

    let mut completions = pool.completions();
    pool.scope(|scope| {
        let handle = pool.submit(|| 1).unwrap();
        // error: E0521
        #[cfg(wrong = "storing a handle outside its scope")]
        let handle = scope.spawn(|| 1);
        completions.push(handle);
        scope.cancel();
    });

    let kept = Mutex::new(None);
    pool.scope(|scope| {
        let value = scope.is_cancelled();
        // error: E0521
        #[cfg(wrong = "storing the scope outside itself")]
        let value = scope;
        *kept.lock().unwrap() = Some(value);

        let value = scope.is_cancelled();
        // error: E0521
        #[cfg(wrong = "giving the scope to a task that is not scoped")]
        let value = scope;
        pool.execute(move || println!("{value:?}")).unwrap();
    });

    pool.scope(|scope| drop(lengthen(shorten(scope).spawn(|| ()))));
}

fn shorten<'short, 'long: 'short, 'env>(
    scope: &'long Scope<'long, 'env>,
) -> &'short Scope<'long, 'env> {
    // error: lifetime may not live long enough
    #[cfg(wrong = "shortening a scope's lifetime")]
    let _: &'short Scope<'short, 'env> = scope;
    scope
}

fn lengthen<'scope>(handle: ScopedHandle<'scope, ()>) -> ScopedHandle<'scope, ()> {
    // error: lifetime may not live long enough
    #[cfg(wrong = "lengthening a handle's lifetime")]
    let handle: ScopedHandle<'static, ()> = handle;
    handle
}

fn lent_to_a_handler() {
    let kept = Mutex::new(Vec::new());
    drop(Builder::single().rejection_handler(move |overflow| {
        // error: E0277
        #[cfg(wrong = "keeping an overflow")]
        let task = overflow;
        #[cfg(not(wrong = "keeping an overflow"))]
        let task = overflow.take();
        kept.lock().unwrap().push(task);
    }));
}
