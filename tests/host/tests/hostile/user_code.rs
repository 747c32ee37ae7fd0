//! Every place where the pool calls user code, crossed with everything that such code can do to it.

use std::{
    cell::Cell,
    ops::ControlFlow,
    sync::{Arc, Mutex, OnceLock},
    task::{Wake, Waker},
    time::Duration,
};

use ebbpool::{
    Admission, Builder, Cancel, Policy, PoolHandle, Queue, RejectReason, State, ThreadPool,
};
use ebbpool_host_tests::{Fates, Gate, PATIENCE, eventually};

use crate::support::{OnDrop, blow_up, bomb, owning, start_waiting, without_hanging};

const HOUR: Duration = Duration::from_secs(3600);

type Deed = fn(&Trap);

/// Does its deed once, wherever it is first sprung.
#[derive(Default)]
struct Trap {
    deed: Mutex<Option<Deed>>,
    pool: OnceLock<PoolHandle>,
    owner: Mutex<Option<ThreadPool>>,
    /// Opens as the deed begins, which may then wait for the worker.
    busy_worker: Gate,
    deed_is_over: Gate,
}

impl Trap {
    fn spring(&self) {
        let Some(deed) = self.deed.lock().unwrap().take() else { return };
        self.busy_worker.open();
        let _over = OnDrop(|| self.deed_is_over.open());
        deed(self);
    }

    fn pool(&self) -> &PoolHandle {
        self.pool.get().unwrap()
    }

    /// Builds a pool of one worker and one queue slot.
    fn build(&self, configure: impl FnOnce(Builder) -> Builder) -> &PoolHandle {
        let pool = configure(Builder::single().queue(Queue::Bounded(1))).build().unwrap();
        self.pool.set(pool.handle()).unwrap();
        *self.owner.lock().unwrap() = Some(pool);
        self.pool()
    }

    /// As `build`, and keeps the worker busy.
    fn build_busy(&self, configure: impl FnOnce(Builder) -> Builder) -> &PoolHandle {
        self.build(configure).execute(self.busy_worker.task()).unwrap();
        self.busy_worker.await_arrivals(1);
        self.pool()
    }

    fn hook(self: &Arc<Self>) -> impl Fn() + Send + Sync + use<> {
        let trap = Arc::clone(self);
        move || trap.spring()
    }

    fn value(self: &Arc<Self>) -> impl Send + Sync + use<> {
        OnDrop(self.hook())
    }

    fn waker(self: &Arc<Self>) -> Waker {
        Arc::clone(self).into()
    }

    fn drop_pool(&self) {
        let owner = self.owner.lock().unwrap().take();
        drop(owner);
    }
}

impl Wake for Trap {
    fn wake(self: Arc<Self>) {
        self.spring();
    }
}

/// Has `site` spring a trap, and checks that the pool still works, ends, and counts its panics.
fn check(site: fn(&Arc<Trap>), deed: Deed, panics: u64) {
    without_hanging(move || {
        let trap = Arc::new(Trap { deed: Mutex::new(Some(deed)), ..Trap::default() });
        site(&trap);
        trap.deed_is_over.pass();
        let pool = trap.pool();
        pool.wait_idle();
        match pool.submit(|| 7) {
            Ok(handle) => assert_eq!(handle.join().unwrap(), 7),
            Err(refused) => assert_eq!(refused.reason(), RejectReason::ShutDown),
        }
        trap.drop_pool();
        assert!(pool.await_termination(PATIENCE));
        // A failed assertion in the deed shows here too.
        assert_eq!(pool.stats().panicked, panics);
    });
}

fn read_and_resize(trap: &Trap) {
    let pool = trap.pool();
    pool.set_sizes(2, 2).unwrap();
    pool.prestart();
    assert_eq!(pool.stats().max_size, 2);
}

fn submit_and_join(trap: &Trap) {
    let fates = Fates::default();
    let has_run = trap.pool().try_submit(fates.task()).is_ok_and(|handle| handle.join().is_ok());
    assert_eq!((fates.ran(), fates.dropped()), (has_run.into(), (!has_run).into()));
}

fn open_a_scope(trap: &Trap) {
    let mut numbers = [0; 3];
    trap.pool().scope(|scope| {
        for number in &mut numbers {
            scope.spawn(|| *number += 1);
        }
    });
    assert_eq!(numbers, [1; 3]);
}

fn stop_and_wait(trap: &Trap) {
    drop(trap.pool().shutdown_now());
    let has_ended = trap.pool().await_termination(Duration::MAX);
    assert!(!has_ended || trap.pool().state() == State::Terminated);
}

/// A module of tests for each site. The numbers are the panics that the pool counts there: with a
/// deed that returns, and with one that panics.
macro_rules! sites {
    ($($site:ident: $calm:literal, $panicking:literal;)*) => {$(
        mod $site {
            use super::*;

            #[test]
            fn may_panic() {
                check($site, |_| blow_up("user code"), $panicking);
            }

            #[test]
            fn may_panic_with_a_payload_that_panics() {
                let payload_is_counted = matches!(stringify!($site), "task" | "before_task");
                check($site, |_| blow_up(bomb()), $panicking + u64::from(payload_is_counted));
            }

            #[test]
            fn may_read_and_resize_the_pool() {
                check($site, read_and_resize, $calm);
            }

            #[test]
            fn may_submit_and_join() {
                check($site, submit_and_join, $calm);
            }

            #[test]
            fn may_open_a_scope() {
                check($site, open_a_scope, $calm);
            }

            #[test]
            fn may_stop_the_pool_and_wait_for_it() {
                check($site, stop_and_wait, $calm);
            }

            #[test]
            fn may_drop_the_pool() {
                check($site, Trap::drop_pool, $calm);
            }
        }
    )*};
}

sites! {
    task: 0, 1;
    before_task: 0, 1;
    after_task: 0, 1;
    start_hook: 0, 1;
    stop_hook: 0, 1;
    terminated_hook: 0, 1;
    terminated_hook_on_a_worker: 0, 1;
    handler: 0, 1;
    factory: 0, 0;
    handle_s_waker: 0, 1;
    submitter_s_waker: 0, 1;
    termination_waker: 0, 1;
    discarded_task_s_destructor: 0, 1;
    displaced_task_s_destructor: 0, 1;
    cancelled_task_s_destructor: 0, 1;
    unrun_job_s_destructor: 0, 1;
    cancelled_timer_s_destructor: 0, 1;
    timer_s_destructor_at_shutdown: 0, 1;
    periodic_task_s_destructor: 0, 1;
    detached_result_s_destructor: 0, 1;
    unclaimed_result_s_destructor: 0, 1;
    payload_s_destructor: 1, 2;
    hook_s_destructor: 0, 1;
}

fn task(trap: &Arc<Trap>) {
    trap.build(|pool| pool).execute(trap.hook()).unwrap();
}

fn before_task(trap: &Arc<Trap>) {
    trap.build(|pool| pool.before_task(trap.hook())).execute(|| ()).unwrap();
}

fn after_task(trap: &Arc<Trap>) {
    let hook = trap.hook();
    trap.build(|pool| pool.after_task(move |_| hook())).execute(|| ()).unwrap();
}

fn start_hook(trap: &Arc<Trap>) {
    let pool = trap.build(|pool| pool.on_worker_start(trap.hook()));
    assert_eq!(pool.submit(|| 1).unwrap().join().unwrap(), 1);
}

fn stop_hook(trap: &Arc<Trap>) {
    let ebbing = |pool: Builder| pool.core_size(0).keep_alive(Duration::ZERO);
    trap.build(|pool| ebbing(pool).on_worker_stop(trap.hook())).execute(|| ()).unwrap();
}

fn terminated_hook(trap: &Arc<Trap>) {
    trap.build(|pool| pool.on_terminated(trap.hook())).shutdown();
}

fn terminated_hook_on_a_worker(trap: &Arc<Trap>) {
    trap.build_busy(|pool| pool.on_terminated(trap.hook())).shutdown();
    trap.busy_worker.open();
}

fn handler(trap: &Arc<Trap>) {
    let hook = trap.hook();
    let pool = trap.build_busy(|pool| pool.rejection_handler(move |_| hook()));
    pool.execute(|| ()).unwrap();
    assert_eq!(pool.submit(|| 3).unwrap_err().into_task()(), 3);
}

fn factory(trap: &Arc<Trap>) {
    let hook = trap.hook();
    let pool = trap.build(|pool| {
        pool.thread_factory(move |builder, work| {
            hook();
            builder.spawn(work)
        })
    });
    let answer = pool.submit(|| 3).map(|handle| handle.join().unwrap());
    assert_eq!(answer.unwrap_or_else(|refused| refused.into_task()()), 3);
}

fn handle_s_waker(trap: &Arc<Trap>) {
    let mut handle = trap.build_busy(|pool| pool).submit(|| 3).unwrap();
    start_waiting(&mut handle, &trap.waker());
    trap.busy_worker.open();
    assert_eq!(handle.join().unwrap(), 3);
}

fn submitter_s_waker(trap: &Arc<Trap>) {
    let pool = trap.build_busy(|pool| pool.queue(Queue::HandOff));
    let mut submission = Box::pin(pool.submit_async(|| ()));
    start_waiting(&mut submission, &trap.waker());
    trap.busy_worker.open();
    trap.deed_is_over.pass();
}

fn termination_waker(trap: &Arc<Trap>) {
    let pool = trap.build(|pool| pool);
    let mut termination = Box::pin(pool.terminated());
    start_waiting(&mut termination, &trap.waker());
    pool.shutdown();
}

fn discarded_task_s_destructor(trap: &Arc<Trap>) {
    let pool = trap.build_busy(|pool| pool.policy(Policy::Discard));
    pool.execute(|| ()).unwrap();
    assert_eq!(pool.execute(owning(trap.value())).unwrap(), Admission::Discarded);
}

fn displaced_task_s_destructor(trap: &Arc<Trap>) {
    let pool = trap.build_busy(|pool| pool.policy(Policy::DiscardOldest));
    let oldest = pool.submit(owning(trap.value())).unwrap();
    // As in the JDK, the oldest task goes first, so its destructor can close the pool to the new one.
    match pool.execute(|| ()) {
        Ok(admission) => assert_eq!(admission, Admission::DisplacedOldest),
        Err(refused) => assert_eq!(refused.reason(), RejectReason::ShutDown),
    }
    assert!(oldest.join().unwrap_err().is_discarded());
}

fn cancelled_task_s_destructor(trap: &Arc<Trap>) {
    let queued = trap.build_busy(|pool| pool).submit(owning(trap.value())).unwrap();
    assert_eq!(queued.cancel(), Cancel::Removed);
    assert!(queued.join().unwrap_err().is_cancelled());
}

fn unrun_job_s_destructor(trap: &Arc<Trap>) {
    let pool = trap.build_busy(|pool| pool);
    let queued = pool.submit(owning(trap.value())).unwrap();
    assert_eq!(pool.shutdown_now().len(), 1);
    assert!(queued.join().unwrap_err().is_cancelled());
}

fn cancelled_timer_s_destructor(trap: &Arc<Trap>) {
    let timer = trap.build(|pool| pool).schedule(HOUR, owning(trap.value())).unwrap();
    assert_eq!(timer.cancel(), Cancel::Removed);
    assert!(timer.join().unwrap_err().is_cancelled());
}

fn timer_s_destructor_at_shutdown(trap: &Arc<Trap>) {
    let pool = trap.build(|pool| pool.cancel_timers_on_shutdown(true));
    let timers =
        [pool.schedule(HOUR, owning(trap.value())), pool.schedule(HOUR, owning(trap.value()))];
    pool.shutdown();
    for timer in timers {
        assert!(timer.unwrap().join().unwrap_err().is_cancelled());
    }
}

fn periodic_task_s_destructor(trap: &Arc<Trap>) {
    let (value, running) = (trap.value(), trap.busy_worker.clone());
    let tick = move || {
        let _owned = &value;
        running.pass();
        ControlFlow::Continue(())
    };
    let ticker =
        trap.build(|pool| pool).schedule_at_fixed_rate(Duration::ZERO, HOUR, tick).unwrap();
    trap.busy_worker.await_arrivals(1);
    assert_eq!(ticker.cancel(), Cancel::Interrupted);
    trap.busy_worker.open();
    assert!(ticker.join().unwrap_err().is_cancelled());
}

fn detached_result_s_destructor(trap: &Arc<Trap>) {
    let value = trap.value();
    drop(trap.build_busy(|pool| pool).submit(move || value).unwrap());
    trap.busy_worker.open();
}

fn unclaimed_result_s_destructor(trap: &Arc<Trap>) {
    let value = trap.value();
    let handle = trap.build(|pool| pool).submit(move || value).unwrap();
    assert!(handle.wait_timeout(PATIENCE));
}

fn payload_s_destructor(trap: &Arc<Trap>) {
    let value = trap.value();
    trap.build(|pool| pool).execute(move || blow_up(value)).unwrap();
}

fn hook_s_destructor(trap: &Arc<Trap>) {
    let value = trap.value();
    let hook = move || {
        let _owned = &value;
    };
    trap.build(|pool| pool.before_task(hook)).shutdown();
}

#[test]
fn a_thread_local_s_destructor_may_use_and_drop_the_pool() {
    thread_local! {
        static LOCAL: Cell<Option<Box<dyn Send>>> = const { Cell::new(None) };
    }
    let site = |trap: &Arc<Trap>| {
        let value = trap.value();
        let pool = trap.build(|pool| pool.core_size(0).keep_alive(Duration::ZERO));
        pool.execute(move || LOCAL.set(Some(Box::new(value)))).unwrap();
    };
    for deed in [read_and_resize, Trap::drop_pool] {
        check(site, deed, 0);
    }
    // These wait for another thread. On Windows none can start, as destructors hold the loader lock.
    if cfg!(not(windows)) {
        for deed in [submit_and_join, open_a_scope, stop_and_wait] {
            check(site, deed, 0);
        }
    }
}

#[test]
fn a_start_hook_that_always_panics_fails_each_task_and_causes_no_respawn_loop() {
    let hook = || blow_up(std::thread::current().name().unwrap().to_owned());
    let (pool, fates) =
        (Builder::single().on_worker_start(hook).build().unwrap(), Fates::default());
    for _ in 0..50 {
        let error = pool.submit(fates.task()).unwrap().join().unwrap_err();
        assert_eq!(error.panic_message(), Some("ebbpool-1"));
    }
    assert_eq!((fates.dropped(), pool.stats().panicked), (50, 51));
}

#[test]
fn a_panic_before_a_task_drops_it_and_reaches_its_handle() {
    let pool = Builder::single().before_task(|| blow_up("hook")).build().unwrap();
    let fates = Fates::default();
    pool.execute(fates.task()).unwrap();
    let panic = pool.submit(fates.task()).unwrap().join().unwrap_err().into_panic();
    assert_eq!(panic.downcast_ref(), Some(&"hook"));
    assert_eq!((fates.ran(), fates.dropped(), pool.stats().size), (0, 2, 1));
}

#[test]
fn a_handler_that_panics_with_the_job_in_hand_cancels_it() {
    let handler = |overflow: ebbpool::Overflow<'_>| {
        let _job = overflow.take();
        blow_up("handler")
    };
    let trap = Trap::default();
    let pool = trap.build_busy(|pool| pool.queue(Queue::HandOff).rejection_handler(handler));
    assert!(pool.submit(|| ()).unwrap().join().unwrap_err().is_cancelled());
    assert_eq!(pool.stats().panicked, 1);
    trap.busy_worker.open();
}

#[test]
fn a_waker_that_is_replaced_or_left_over_may_call_the_pool_as_it_drops() {
    struct Meddler(PoolHandle, Fates);
    impl Wake for Meddler {
        fn wake(self: Arc<Self>) {}
    }
    impl Drop for Meddler {
        fn drop(&mut self) {
            self.0.stats();
            self.1.task()();
        }
    }
    without_hanging(|| {
        let (trap, drops) = (Trap::default(), Fates::default());
        let pool = trap.build_busy(|pool| pool);
        let meddler = || Waker::from(Arc::new(Meddler(pool.clone(), drops.clone())));
        let mut handle = pool.submit(|| ()).unwrap();
        let mut submission = Box::pin(pool.submit_async(|| ()));
        let mut termination = Box::pin(pool.terminated());
        for _ in 0..2 {
            start_waiting(&mut handle, &meddler());
            start_waiting(&mut submission, &meddler());
            start_waiting(&mut termination, &meddler());
        }
        drop((handle, submission, termination));
        trap.busy_worker.open();
        eventually(|| drops.ran() == 6);
    });
}

#[test]
fn a_terminated_hook_may_drop_its_pool_through_another_pool_s_hook() {
    let site = |trap: &Arc<Trap>| {
        let inner = Builder::single().on_terminated(trap.hook()).build().unwrap();
        trap.build(|pool| pool.on_terminated(owning(inner))).shutdown();
    };
    check(site, Trap::drop_pool, 0);
}

#[test]
fn a_terminated_hook_and_a_handler_s_destructor_may_both_panic() {
    let armed = bomb();
    let pool = Builder::single().on_terminated(|| blow_up("hook")).rejection_handler(move |_| {
        let _owned = &armed;
    });
    let pool = pool.build().unwrap();
    pool.shutdown();
    assert_eq!((pool.state(), pool.stats().panicked), (State::Terminated, 2));
}
