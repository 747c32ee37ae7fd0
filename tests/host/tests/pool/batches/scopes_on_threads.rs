//! Tasks that borrow.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use ebbpool::{Admission, Cancel, Interrupted, Policy, PoolHandle, Queue, Scope, ThreadPool};
use ebbpool_host_tests::{Fates, Gate, eventually, occupy};

use crate::support::threads::*;

#[test]
fn tasks_borrow_run_on_workers_and_return_values() {
    let (pool, mut numbers) = (ThreadPool::fixed(2), [1, 2, 3, 4]);
    let words = String::from("ebb and flow");
    let (word, thread) = pool.scope(|scope| {
        for number in &mut numbers {
            scope.spawn(move || *number *= 10);
        }
        scope.spawn(|| (&words[..3], here())).join().unwrap()
    });
    assert_eq!((numbers, word, counts(&pool)), ([10, 20, 30, 40], "ebb", (5, 0, 0)));
    assert_ne!(thread, here());
}

#[test]
fn a_scope_waits_for_tasks_that_its_tasks_spawn() {
    fn branch<'scope>(scope: &'scope Scope<'scope, '_>, leaves: &'scope AtomicUsize, depth: u32) {
        if depth == 0 {
            leaves.fetch_add(1, SeqCst);
            return;
        }
        for _ in 0..2 {
            scope.spawn(move || branch(scope, leaves, depth - 1));
        }
    }
    fn count_leaves(pool: &PoolHandle) -> usize {
        let leaves = AtomicUsize::new(0);
        pool.scope(|scope| branch(scope, &leaves, 7));
        leaves.into_inner()
    }
    for (workers, queue) in [(1, Queue::Unbounded), (3, Queue::Bounded(2)), (2, Queue::HandOff)] {
        let pool = pool(workers, workers, queue);
        assert_eq!([count_leaves(&pool), on_worker(&pool, count_leaves)], [128; 2]);
    }
}

#[test]
fn scopes_nest_even_on_one_worker() {
    fn sum(pool: &PoolHandle, numbers: &[u32]) -> u32 {
        if let [only] = numbers {
            return *only;
        }
        let mut sums = [0; 2];
        pool.scope(|scope| {
            for (half, total) in numbers.chunks(numbers.len() / 2).zip(&mut sums) {
                scope.spawn(move || *total = sum(pool, half));
            }
        });
        sums[0] + sums[1]
    }
    for workers in [1, 3] {
        assert_eq!(sum(&ThreadPool::fixed(workers), &Vec::from_iter(1..=64)), 2080);
    }
}

#[test]
fn a_scope_waits_for_its_own_tasks_only() {
    let pool = ThreadPool::fixed(2);
    let _other = occupy(&pool, 1);
    let gate = Gate::default();
    let task = gate.task();
    let owner = blocked_on(&pool, |pool| pool.scope(|scope| drop(scope.spawn(task))));
    gate.open();
    owner.finish();
}

#[test]
fn a_worker_that_owns_a_scope_wakes_for_a_task_that_only_it_is_free_to_run() {
    let (pool, late, ran) = (ThreadPool::fixed(2), Gate::default(), open_gate());
    let (own, wait, note) = (pool.handle(), late.task(), ran.clone());
    let owner = pool.submit(move || {
        own.scope(|scope| {
            scope.spawn(|| {
                wait();
                scope.spawn(note.task());
                note.await_arrivals(1);
            });
        });
    });
    let owner = owner.unwrap();
    assert!(!owner.wait_timeout(MOMENT));
    late.open();
    owner.join().unwrap();
}

#[test]
fn on_a_full_pool_a_spawn_goes_over_the_bound_under_every_policy() {
    for pool in under_every_policy() {
        let (busy, queued) = saturate(&pool);
        pool.scope(|scope| {
            let (task, cancelled) = (scope.spawn(thread_name), scope.spawn(|| ()));
            assert_eq!((task.is_finished(), load(&pool)), (false, (1, 1, 3)));
            assert_eq!(cancelled.cancel(), Cancel::Removed);
            drop(busy);
            assert_eq!(task.join().unwrap(), "ebbpool-1");
        });
        assert_eq!((told(queued.join()), counts(&pool)), (Ok(()), (3, 0, 0)));
    }
}

#[test]
fn on_a_stopped_pool_the_owner_runs_the_task_interrupted() {
    let pool = ThreadPool::single();
    pool.shutdown_now();
    let task = |context: &mut ebbpool::Context<'_>| (here(), context.is_interrupted());
    assert_eq!(pool.scope(|scope| scope.spawn_with(task).join().unwrap()), (here(), true));
    assert_eq!(counts(&pool), (0, 0, 0));
}

#[test]
fn a_queued_scoped_task_is_never_displaced() {
    for queue in [Queue::Bounded(2), Queue::Priority(2)] {
        let pool = sized(1, 1, queue).policy(Policy::DiscardOldest).build().unwrap();
        let fates = Fates::default();
        pool.scope(|scope| {
            let _busy = occupy(&pool, 1);
            scope.spawn(fates.task());
            let plain = pool.submit(|| ()).unwrap();
            let next = pool.submit(|| ()).unwrap();
            assert_eq!(
                (failure(plain.join()), next.cancel()),
                ("discarded".into(), Cancel::Removed)
            );
            scope.spawn(fates.task());
            assert_eq!(pool.with_priority(9).execute(|| ()).unwrap(), Admission::Discarded);
        });
        assert_eq!((fates.ran(), fates.dropped()), (2, 0));
    }
}

#[test]
fn shutdown_now_leaves_scoped_tasks_to_their_joiner_or_the_scope_s_owner() {
    let (pool, threads) = (ThreadPool::single(), Log::new());
    let _busy = occupy(&pool, 1);
    pool.scope(|scope| {
        scope.spawn(|| threads.push(here()));
        pool.execute(|| ()).unwrap();
        let [joined, cancelled] = [(); 2].map(|()| scope.spawn(here));
        assert_eq!((pool.shutdown_now().len(), pool.stats().queued), (1, 3));
        assert_eq!((joined.is_finished(), cancelled.cancel()), (false, Cancel::Removed));
        assert_eq!((joined.join().unwrap(), threads.len()), (here(), 0));
    });
    assert_eq!((threads.take(), counts(&pool)), (vec![here()], (0, 0, 0)));
}

#[test]
fn shutdown_now_wakes_whoever_already_waits_for_a_scoped_task() {
    let waits: [for<'scope> fn(&'scope Scope<'scope, '_>, Fates); 3] = [
        |scope, fates| drop(scope.spawn(fates.task())),
        |scope, fates| scope.spawn(fates.task()).join().unwrap(),
        |scope, fates| scope.map_unordered([fates.task()], |task| task()).for_each(Result::unwrap),
    ];
    for wait in waits {
        let (pool, fates) = (ThreadPool::single(), Fates::default());
        let (_busy, counted) = (occupy(&pool, 1), fates.clone());
        let owner = blocked_on(&pool, move |pool| pool.scope(|scope| wait(scope, counted)));
        eventually(|| pool.stats().queued == 1);
        assert!(pool.shutdown_now().is_empty());
        owner.finish();
        assert_eq!(fates.ran(), 1);
    }
}

#[test]
fn a_cancelled_scope_interrupts_the_running_and_drops_the_queued_and_the_later() {
    let (pool, fates, started) = (ThreadPool::single(), Fates::default(), open_gate());
    let outsider = pool.scope(|scope| {
        let running = scope.spawn_with(sleeper(&started));
        started.await_arrivals(1);
        let outsider = pool.submit(|| 7).unwrap();
        let gate = Gate::default();
        assert_eq!(scope.spawn(gate.task()).cancel(), Cancel::Removed);
        assert!(!scope.is_cancelled());
        scope.cancel();
        assert!(scope.is_cancelled());
        assert_eq!(running.join().unwrap(), Err(Interrupted));
        assert_eq!(failure(scope.spawn(fates.task()).join()), "cancelled");
        outsider
    });
    assert_eq!((outsider.join().unwrap(), fates.dropped()), (7, 1));

    let _busy = occupy(&pool, 1);
    pool.scope(|scope| {
        let queued = [(); 3].map(|()| scope.spawn(fates.task()));
        scope.cancel();
        assert_eq!((fates.ran(), fates.dropped(), pool.stats().queued), (0, 4, 0));
        assert_eq!(queued.map(|task| failure(task.join())), ["cancelled"; 3]);
    });
}

#[test]
fn a_cancel_reaches_a_task_that_runs_on_its_spawner_after_a_shutdown() {
    let pool = tiny(Policy::Abort);
    pool.shutdown();
    pool.scope(|scope| {
        let task = scope.spawn_with(|context| {
            let before = context.is_interrupted();
            scope.cancel();
            (before, context.is_interrupted())
        });
        assert_eq!(task.join().unwrap(), (false, true));
    });
}

/// One pool whose worker runs scoped tasks, and one that leaves them to their spawner.
fn open_and_shut() -> [ThreadPool; 2] {
    let pools = [ThreadPool::single(), ThreadPool::single()];
    pools[1].shutdown();
    pools
}

#[test]
fn the_first_unjoined_panic_resumes_after_every_task_has_ended() {
    for pool in open_and_shut() {
        let fates = Fates::default();
        let said = panic_of(|| {
            pool.scope(|scope| {
                for message in ["first", "second"] {
                    scope.spawn(move || fail::<()>(message));
                }
                scope.spawn(fates.task());
                fates.task()
            })
        });
        assert_eq!((said, fates.ran(), fates.dropped()), ("first".into(), 1, 1));
    }
}

#[test]
fn a_panic_resumes_also_if_its_handle_is_dropped_after_the_task_ended() {
    let pool = ThreadPool::single();
    let said = panic_of(|| {
        pool.scope(|scope| {
            let task = scope.spawn(|| fail::<()>("late"));
            eventually(|| task.is_finished());
        });
    });
    assert_eq!(said, "late");
}

#[test]
fn a_joined_panic_does_not_reach_the_scope() {
    for pool in open_and_shut() {
        let said = pool.scope(|scope| failure(scope.spawn(|| fail::<()>("joined")).join()));
        assert_eq!(said, "joined");
    }
}

#[test]
fn a_panicking_body_waits_for_its_tasks_and_its_panic_wins() {
    let (pool, gate) = (ThreadPool::single(), Gate::default());
    let pass = gate.task();
    let owner = blocked_on(&pool, |pool| {
        panic_of(|| {
            pool.scope(|scope| {
                scope.spawn(|| {
                    pass();
                    fail::<()>("task");
                });
                fail::<()>("body");
            });
        })
    });
    gate.open();
    assert_eq!(owner.finish(), "body");
}

#[test]
fn a_scope_waits_until_an_unjoined_value_is_dropped() {
    for pool in open_and_shut() {
        let gate = Gate::default();
        let destructor = gate.clone();
        let owner = blocked_on(&pool, move |pool| {
            pool.scope(|scope| drop(scope.spawn(|| OnDrop(|| destructor.pass()))));
        });
        gate.await_arrivals(1);
        owner.assert_still_waits();
        gate.open();
        owner.finish();
    }
}

#[test]
fn a_panicking_body_interrupts_the_tasks_of_nested_scopes() {
    let (pool, asleep) = (ThreadPool::new(2), AtomicUsize::new(0));
    let sleep = || {
        asleep.fetch_add(1, SeqCst);
        ebbpool::current::sleep(std::time::Duration::MAX)
    };
    let said = panic_of(|| {
        pool.scope(|outer| {
            outer.spawn(|| pool.scope(|inner| inner.spawn(sleep).join().unwrap().unwrap_err()));
            eventually(|| asleep.load(SeqCst) == 1);
            fail::<()>("body");
        });
    });
    assert_eq!(said, "body");
}
