use std::{ops::ControlFlow, time::Duration};

use ebbpool_core::{Cancel, Config, TaskHandle};
use ebbpool_models::{Count, Loom, TICK, TestPool, Token, model};

const LATER: Duration = Duration::from_secs(1);

#[test]
fn an_earlier_timer_reaches_the_watcher_as_it_falls_asleep() {
    model(|| {
        let pool = TestPool::new(Config::new());
        let late = pool.schedule(LATER, || ()).unwrap();
        let (ran, has_run) = Token::pair();
        pool.schedule(TICK, move || ran.leave()).unwrap();
        pool.clock().tick();
        has_run.take();
        assert_eq!(late.cancel(), Cancel::Removed);
        pool.end();
    });
}

#[test]
fn the_watch_passes_on_when_the_watcher_gets_a_task() {
    model(|| {
        let pool = TestPool::new(Config::new().core_size(1).max_size(2).grow_first(true));
        let (ran, has_run) = Token::pair();
        pool.schedule(TICK, move || ran.leave()).unwrap();
        let release = pool.occupy();
        pool.clock().tick();
        has_run.take();
        release.leave();
        pool.end();
    });
}

#[test]
fn cancelling_the_last_timer_lets_its_watcher_retire() {
    model(|| {
        let pool = TestPool::new(Config::new().core_size(0).max_size(1).keep_alive(Duration::ZERO));
        assert_eq!(pool.schedule(LATER, || ()).unwrap().cancel(), Cancel::Removed);
        pool.join_workers();
        assert_eq!(pool.stats().size, 0);
        pool.end();
    });
}

#[test]
fn a_timer_that_comes_due_as_a_shutdown_cancels_timers_has_one_fate() {
    model(|| {
        let pool = TestPool::new(Config::new().cancel_timers_on_shutdown(true));
        let runs = Count::default();
        let timer = pool.schedule(TICK, runs.task()).unwrap();
        let clock = pool.race_clock();
        pool.shutdown();
        let has_run = timer.join().is_ok();
        clock.join().unwrap();
        pool.end();
        assert_eq!(runs.get(), usize::from(has_run));
    });
}

#[test]
fn a_periodic_task_cancelled_as_it_is_rearmed_ends() {
    model(|| {
        let pool = TestPool::new(Config::new());
        let again = || ControlFlow::Continue(());
        let ticker = pool.schedule_with_fixed_delay(Duration::ZERO, LATER, again).unwrap();
        assert_ne!(ticker.cancel(), Cancel::TooLate);
        assert!(ticker.join().unwrap_err().is_cancelled());
        pool.end();
    });
}

#[test]
fn a_worker_that_joins_a_periodic_task_learns_its_next_due_time() {
    model(|| {
        let pool = TestPool::new(Config::new().core_size(2));
        let (started, has_started) = Token::pair();
        let mut steps = [ControlFlow::Continue(()), ControlFlow::Break(())].into_iter();
        let ticker = pool.schedule_with_fixed_delay(Duration::ZERO, TICK, move || {
            started.leave();
            steps.next().unwrap()
        });
        let ticker = ticker.unwrap();
        has_started.take();
        let joiner = pool.submit(|| ticker.join().unwrap()).unwrap();
        // Once the other worker is taken, only the joiner can run it.
        let release = pool.occupy();
        pool.clock().hurry();
        joiner.join().unwrap();
        release.leave();
        pool.end();
    });
}

#[test]
fn a_timer_put_off_as_it_comes_due_runs_now_or_not_yet() {
    model(|| {
        let pool = TestPool::new(Config::new());
        let timer = pool.schedule(TICK, || ()).unwrap();
        let clock = pool.race_clock();
        let is_put_off = timer.reschedule(LATER);
        clock.join().unwrap();
        if is_put_off {
            assert_eq!(timer.cancel(), Cancel::Removed);
        }
        assert_eq!(timer.join().is_err(), is_put_off);
        pool.end();
    });
}

#[test]
fn a_timer_brought_forward_reaches_the_watcher_or_the_worker_that_joins_it() {
    for is_joined in [false, true] {
        model(move || {
            let (pool, (ran, has_run)) = (TestPool::new(Config::new()), Token::pair());
            let timer = std::sync::Arc::new(pool.schedule(LATER, move || ran.leave()).unwrap());
            if is_joined {
                let timer = timer.clone();
                pool.execute(move || assert!(timer.wait_timeout(Duration::MAX))).unwrap();
            }
            assert!(timer.reschedule(TICK));
            pool.clock().tick();
            has_run.take();
            pool.end();
        });
    }
}

#[test]
fn a_periodic_task_that_joins_itself_gets_an_error() {
    model(|| {
        let (pool, (is_set, wait)) = (TestPool::new(Config::new()), Token::pair());
        let own = std::sync::Arc::new(std::sync::Mutex::new(None::<TaskHandle<(), Loom>>));
        let slot = own.clone();
        let ticker = pool.schedule_with_fixed_delay(Duration::ZERO, LATER, move || {
            wait.take();
            let handle = slot.lock().unwrap().take().unwrap();
            assert!(handle.join().unwrap_err().is_deadlock());
            ControlFlow::Break(())
        });
        *own.lock().unwrap() = ticker.ok();
        is_set.leave();
        pool.wait_idle();
        assert_eq!(pool.stats().completed, 1);
        pool.end();
    });
}
