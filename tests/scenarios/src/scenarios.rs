//! What the JDK's traces cannot show: handles, scopes, timers, work items, and ebbpool's own rules.

use core::{
    ops::ControlFlow,
    pin::pin,
    task::{self, Poll, Waker},
    time::Duration,
};

use ebbpool_core::{
    Admission, Cancel, Config, Context, Interrupted, Parker, Policy, Pool, PoolHandle, Port, Queue,
    RejectReason, State,
};
use embedded_hal::delay::DelayNs;

use crate::{items, rig::Rig, stage::Stage};

pub(crate) const HOUR: Duration = Duration::from_secs(3600);
pub(crate) const MOMENT: Duration = Duration::from_millis(3);
pub(crate) const ONE: Config = Config::new().max_size(1).queue(Queue::Bounded(1));

/// A test that needs no unwinding.
pub struct Scenario<P: Port> {
    /// The behaviour that it shows.
    pub name: &'static str,
    /// The settings of the fresh pool that it needs.
    pub config: Config,
    pub(crate) body: fn(&mut Play<'_, P>),
}

impl<P: Port> Scenario<P> {
    /// Runs it, and leaves the pool terminated.
    ///
    /// # Panics
    ///
    /// Panics if the pool does not behave.
    pub fn run(&self, pool: &PoolHandle<P>, stage: &'static Stage<P>, rig: &mut dyn Rig) {
        (self.body)(&mut Play { pool, stage, rig });
        stage.clear(pool);
        assert!(rig.settle(&mut || pool.state() == State::Terminated));
    }
}

/// A constant, so that it takes no stack.
macro_rules! table {
    ($($body:ident: $config:expr,)*) => {
        const { &[$(Scenario { name: stringify!($body), config: $config, body: $body }),*] }
    };
}
pub(crate) use table;

/// Every scenario.
pub fn scenarios<P: Port>() -> impl Iterator<Item = &'static Scenario<P>> {
    table! {
        a_joined_task_is_counted_and_its_worker_is_free: ONE.queue(Queue::HandOff),
        cancel_frees_a_queued_task_s_place_at_once: ONE,
        cancel_interrupts_a_sleeping_task: ONE,
        a_refused_value_comes_back: ONE.policy(Policy::Discard),
        a_displaced_task_s_handle_resolves: ONE.policy(Policy::DiscardOldest),
        a_timed_block_gives_up_no_sooner_than_its_limit: ONE.policy(Policy::BlockFor(MOMENT)),
        a_blocked_submitter_gets_in_when_there_is_room: ONE.policy(Policy::Block),
        grow_first_grows_before_it_queues: ONE.core_size(1).max_size(2).grow_first(true),
        an_ebbed_pool_runs_the_next_task: ONE.core_size(0).keep_alive(Duration::from_millis(1)),
        a_worker_runs_the_queued_task_that_it_joins: ONE,
        shutdown_now_returns_jobs_that_can_still_run: ONE,
        a_scope_runs_every_task_though_the_pool_is_full: ONE,
        a_timer_waits_for_its_delay: ONE.core_size(0).keep_alive(Duration::ZERO),
        a_periodic_task_runs_until_it_breaks: ONE,
        shutdown_runs_a_timer_when_it_is_due_and_stops_a_periodic_one: ONE,
        async_submission_waits_for_room: ONE,
    }
    .iter()
    .chain(items::scenarios())
}

pub(crate) struct Play<'a, P: Port> {
    pub(crate) pool: &'a PoolHandle<P>,
    pub(crate) stage: &'static Stage<P>,
    pub(crate) rig: &'a mut dyn Rig,
}

impl<P: Port> Play<'_, P> {
    /// Occupies a worker with task `id`.
    pub(crate) fn occupy(&mut self, id: u8) {
        assert!(self.pool.execute_with(self.stage.task(self.pool, id)).is_ok());
        assert!(self.rig.settle(&mut || self.stage.record().running.contains(id)));
    }

    pub(crate) fn release(&self, id: u8) {
        assert!(self.stage.end(self.pool, id, None));
    }

    pub(crate) fn time(&self, action: impl FnOnce()) -> Duration {
        let start = Pool::platform_of(self.pool).now();
        action();
        Pool::platform_of(self.pool).now().since(start)
    }
}

fn a_joined_task_is_counted_and_its_worker_is_free<P: Port>(play: &mut Play<'_, P>) {
    for round in 1..=50_u32 {
        assert_eq!(play.pool.submit(move || round * 2).unwrap().join().unwrap(), round * 2);
        let stats = play.pool.stats();
        assert_eq!((stats.completed, stats.active), (round.into(), 0));
    }
}

fn cancel_frees_a_queued_task_s_place_at_once<P: Port>(play: &mut Play<'_, P>) {
    play.occupy(1);
    let queued = play.pool.submit(|| 1).unwrap();
    assert_eq!(queued.cancel(), Cancel::Removed);
    assert_eq!(queued.cancel(), Cancel::TooLate);
    assert!(queued.join().unwrap_err().is_cancelled());
    let next = play.pool.submit(|| 2).unwrap();
    play.release(1);
    assert_eq!(next.join().unwrap(), 2);
    assert_eq!(play.pool.stats().completed, 2);
}

fn cancel_interrupts_a_sleeping_task<P: Port>(play: &mut Play<'_, P>) {
    let sleeper = play.pool.submit_with(|context| context.sleep(HOUR)).unwrap();
    play.rig.pass(MOMENT);
    // On a busy host the worker may not have begun it yet.
    match sleeper.cancel() {
        Cancel::Interrupted => assert_eq!(sleeper.join().unwrap(), Err(Interrupted)),
        _ => assert!(sleeper.join().unwrap_err().is_cancelled()),
    }
    let next = play.pool.submit_with(|context| context.is_interrupted()).unwrap();
    assert!(!next.join().unwrap());
}

fn a_refused_value_comes_back<P: Port>(play: &mut Play<'_, P>) {
    play.occupy(1);
    assert_eq!(play.pool.try_execute(|| ()).unwrap(), Admission::Accepted);
    let refused = play.pool.try_execute_on([7_u8; 4], drop).unwrap_err();
    assert_eq!(refused.reason(), RejectReason::Saturated);
    assert_eq!(refused.into_value(), [7; 4]);
    assert_eq!(play.pool.stats().rejected, 1);
}

fn a_displaced_task_s_handle_resolves<P: Port>(play: &mut Play<'_, P>) {
    play.occupy(1);
    let old = play.pool.submit(|| 1).unwrap();
    let new = play.pool.submit(|| 2).unwrap();
    assert!(old.join().unwrap_err().is_discarded());
    play.release(1);
    assert_eq!(new.join().unwrap(), 2);
}

fn a_timed_block_gives_up_no_sooner_than_its_limit<P: Port>(play: &mut Play<'_, P>) {
    play.occupy(1);
    play.pool.execute(|| ()).unwrap();
    let refuse =
        || assert_eq!(play.pool.execute(|| ()).unwrap_err().reason(), RejectReason::Saturated);
    assert!(play.time(refuse) >= MOMENT);
}

fn a_blocked_submitter_gets_in_when_there_is_room<P: Port>(play: &mut Play<'_, P>) {
    let slow = |context: &mut Context<'_>| context.delay_ms(1);
    for _ in 0..4 {
        assert_eq!(play.pool.execute_with(slow).unwrap(), Admission::Accepted);
    }
    play.pool.wait_idle();
    assert_eq!(play.pool.stats().completed, 4);
}

fn grow_first_grows_before_it_queues<P: Port>(play: &mut Play<'_, P>) {
    play.pool.submit(|| ()).unwrap().join().unwrap();
    play.occupy(1);
    assert_eq!(play.pool.stats().size, 1, "an idle worker comes before growth");
    play.occupy(2);
    play.pool.execute(|| ()).unwrap();
    let stats = play.pool.stats();
    assert_eq!((stats.size, stats.queued), (2, 1));
}

fn an_ebbed_pool_runs_the_next_task<P: Port>(play: &mut Play<'_, P>) {
    for round in 0..3 {
        assert_eq!(play.pool.submit(move || round).unwrap().join().unwrap(), round);
        play.rig.pass(MOMENT);
        assert!(play.rig.settle(&mut || play.pool.stats().size == 0));
    }
}

fn a_worker_runs_the_queued_task_that_it_joins<P: Port>(play: &mut Play<'_, P>) {
    let pool = play.pool.clone();
    let outer = play.pool.submit(move || pool.submit(|| 20).unwrap().join().unwrap() + 1);
    assert_eq!(outer.unwrap().join().unwrap(), 21);
    assert_eq!(play.pool.stats().completed, 2);
}

fn shutdown_now_returns_jobs_that_can_still_run<P: Port>(play: &mut Play<'_, P>) {
    play.occupy(1);
    let queued = play.pool.submit(|| 5).unwrap();
    assert_eq!(play.pool.shutdown_now().into_iter().map(|job| job.run()).count(), 1);
    assert_eq!(queued.join().unwrap(), 5);
    assert!(play.rig.settle(&mut || play.stage.record().interrupted.contains(1)));
}

fn a_scope_runs_every_task_though_the_pool_is_full<P: Port>(play: &mut Play<'_, P>) {
    let mut numbers = [1_u32, 2, 3, 4, 5, 6, 7, 8];
    let answer = play.pool.scope(|scope| {
        for number in &mut numbers {
            scope.spawn(move || *number *= 10);
        }
        scope.spawn(|| 42).join().unwrap()
    });
    assert_eq!((answer, numbers), (42, [10, 20, 30, 40, 50, 60, 70, 80]));
}

fn a_timer_waits_for_its_delay<P: Port>(play: &mut Play<'_, P>) {
    let fire = || assert_eq!(play.pool.schedule(MOMENT, || 3).unwrap().join().unwrap(), 3);
    assert!(play.time(fire) >= MOMENT);
    assert!(play.rig.settle(&mut || play.pool.stats().size == 0));
}

fn a_periodic_task_runs_until_it_breaks<P: Port>(play: &mut Play<'_, P>) {
    let mut left = 3;
    let tick = move || {
        left -= 1;
        if left > 0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let run =
        || play.pool.schedule_at_fixed_rate(Duration::ZERO, MOMENT, tick).unwrap().join().unwrap();
    assert!(play.time(run) >= 2 * MOMENT);
    assert_eq!(play.pool.stats().completed, 3);
}

fn shutdown_runs_a_timer_when_it_is_due_and_stops_a_periodic_one<P: Port>(play: &mut Play<'_, P>) {
    let ticker =
        play.pool.schedule_at_fixed_rate(HOUR, HOUR, || ControlFlow::Continue(())).unwrap();
    let run = || {
        let timer = play.pool.schedule(MOMENT, || ()).unwrap();
        play.pool.shutdown();
        timer.join().unwrap();
    };
    assert!(play.time(run) >= MOMENT);
    assert!(ticker.join().unwrap_err().is_cancelled());
    assert!(play.pool.await_termination(HOUR));
}

fn async_submission_waits_for_room<P: Port>(play: &mut Play<'_, P>) {
    play.occupy(1);
    let queued = play.pool.submit(|| ()).unwrap();
    let mut context = task::Context::from_waker(Waker::noop());
    let mut waiting = pin!(play.pool.submit_async(|| 9));
    assert!(waiting.as_mut().poll(&mut context).is_pending());
    queued.cancel();
    let Poll::Ready(Ok(handle)) = waiting.poll(&mut context) else {
        panic!("there is room now");
    };
    play.release(1);
    assert_eq!(handle.join().unwrap(), 9);
}
