//! The flags that are read with no lock. Whoever sees one also sees what came before it.

use std::sync::Arc;

use ebbpool_core::{Config, State};
use ebbpool_models::{TestPool, Token, model};
use loom::sync::atomic::{AtomicBool, Ordering::Relaxed};

fn note() -> (Arc<AtomicBool>, Arc<AtomicBool>) {
    let note = Arc::new(AtomicBool::new(false));
    (Arc::clone(&note), note)
}

#[test]
fn whoever_sees_the_shutdown_sees_what_came_before_it() {
    model(|| {
        let (pool, (written, read)) = (TestPool::new(Config::new()), note());
        let closer = pool.race(move |pool| {
            written.store(true, Relaxed);
            pool.shutdown();
        });
        assert!(pool.state() == State::Running || read.load(Relaxed));
        closer.join().unwrap();
        pool.end();
    });
}

#[test]
fn a_task_that_sees_its_cancel_sees_what_came_before_it() {
    model(|| {
        let (pool, (written, read)) = (TestPool::new(Config::new()), note());
        let (started, has_started) = Token::pair();
        let task = pool.submit_with(move |context| {
            started.leave();
            while !context.is_interrupted() {
                loom::thread::yield_now();
            }
            read.load(Relaxed)
        });
        let task = task.unwrap();
        has_started.take();
        written.store(true, Relaxed);
        task.cancel();
        assert!(task.join().unwrap());
        pool.end();
    });
}

#[test]
fn whoever_sees_a_task_finished_sees_what_it_did() {
    model(|| {
        let (pool, (written, read)) = (TestPool::new(Config::new()), note());
        let task = pool.submit(move || written.store(true, Relaxed)).unwrap();
        let observer = loom::thread::spawn(move || !task.is_finished() || read.load(Relaxed));
        assert!(observer.join().unwrap());
        pool.end();
    });
}

#[test]
fn whoever_sees_a_scope_cancelled_or_interrupted_sees_what_came_before_it() {
    for asks_the_scope in [false, true] {
        model(move || {
            let (pool, (written, read)) = (TestPool::new(Config::new()), note());
            let (started, has_started) = Token::pair();
            pool.scope(|scope| {
                let task = scope.spawn_with(move |context| {
                    started.leave();
                    let is_told = if asks_the_scope {
                        scope.is_cancelled()
                    } else {
                        context.is_interrupted()
                    };
                    !is_told || read.load(Relaxed)
                });
                has_started.take();
                written.store(true, Relaxed);
                scope.cancel();
                assert!(task.join().unwrap());
            });
            pool.end();
        });
    }
}
