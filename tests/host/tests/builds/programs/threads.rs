//! What may cross to another thread.
#![allow(unexpected_cfgs, reason = "`wrong` picks a mistake")]

use std::{cell::Cell, rc::Rc, sync::Arc, thread};

use ebbpool::{Builder, Completions, Job, JoinError, PoolHandle, Rejected, TaskHandle, ThreadPool};

fn is_send_and_sync<T: Send + Sync>() {}

fn is_send(_: impl Send) {}

fn main() {
    let pool = ThreadPool::single();
    let (local, shared, unshareable) = (Rc::new(1), Arc::new(1), || Cell::new(1));

    let capture = Arc::clone(&shared);
    // error: E0277
    #[cfg(wrong = "an executed closure that is not Send")]
    let capture = Rc::clone(&local);
    pool.execute(|| drop(capture)).unwrap();

    let make = || Arc::new(1);
    // error: E0277
    #[cfg(wrong = "a result that is not Send")]
    let make = || Rc::new(1);
    pool.submit(make).unwrap();

    let value = unshareable();
    // error: E0277
    #[cfg(wrong = "an owned value that is not Send")]
    let value = Rc::clone(&local);
    pool.try_execute_on(value, drop).unwrap();

    let borrowed = &shared;
    // error: E0277
    #[cfg(wrong = "a scoped borrow that is not Sync")]
    let borrowed = &unshareable();
    pool.scope(|scope| drop(scope.spawn(|| borrowed.clone())));

    let make = unshareable;
    // error: E0277
    #[cfg(wrong = "a scoped result that is not Send")]
    let make = || Rc::new(1);
    pool.scope(|scope| drop(scope.spawn(make)));

    let state = Arc::clone(&shared);
    // error: E0277
    #[cfg(wrong = "a mapped function that is not Sync")]
    let state = unshareable();
    pool.map(0..1, move |_| state.clone()).for_each(drop);

    let state = Arc::clone(&shared);
    // error: E0277
    #[cfg(wrong = "a hook that is not Sync")]
    let state = unshareable();
    drop(Builder::single().before_task(move || drop(state.clone())));

    let asks = pool.submit_with(|context| {
        let lent = context.is_interrupted();
        // error: E0277
        #[cfg(wrong = "a context on another thread")]
        let lent = &*context;
        thread::scope(|threads| drop(threads.spawn(|| format!("{lent:?}"))));
    });
    asks.unwrap().join().unwrap();

    // These lend nothing through `&self`, so what they hold need not be `Sync`.
    is_send_and_sync::<(Rejected<Cell<u8>>, TaskHandle<Cell<u8>>, JoinError, Job)>();
    is_send_and_sync::<(ThreadPool, PoolHandle, Completions<'_, u8>)>();
    // error: E0277
    #[cfg(wrong = "a refusal that holds what is not Send")]
    is_send_and_sync::<Rejected<Rc<u8>>>();

    is_send((pool.submit_async(unshareable), pool.terminated()));
    drop(local);
}
