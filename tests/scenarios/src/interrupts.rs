//! Tasks and work items that come from an interrupt.

use core::time::Duration;

use ebbpool_core::{
    Admission, Config, InterruptParker, IsrHandle, Policy, Port, RejectReason, ThreadSpawner,
};

use crate::scenarios::{HOUR, MOMENT, ONE, Play, Scenario, table};

/// The scenarios for a port that takes work from interrupts. Its rig must have
/// [`interrupt`](crate::Rig::interrupt).
pub fn interrupt_scenarios<P: Interruptible>() -> impl Iterator<Item = &'static Scenario<P>> {
    table! {
        an_interrupt_wakes_a_worker_for_a_task_and_for_an_item: ONE,
        a_full_pool_gives_an_interrupt_its_value_back: ONE.policy(Policy::Block),
        an_interrupt_s_delay_is_not_late_while_the_core_worker_blocks: Config::new().core_size(1).max_size(2).grow_first(true),
        a_run_s_own_time_out_keeps_an_interrupt_s_post: ONE,
        an_interrupt_moves_and_withdraws_a_delay: ONE,
    }
    .iter()
}

/// A port that takes work from interrupts.
pub trait Interruptible: Port<Platform: InterruptParker> {}

impl<P: Port<Platform: InterruptParker>> Interruptible for P {}

impl<P: Interruptible> Play<'_, P> {
    fn interrupt<R: Send>(&mut self, handler: impl Fn(&IsrHandle<P>) -> R + Sync) -> R {
        let (pool, mut answer) = (self.pool.isr(), None);
        self.rig.interrupt(&mut || answer = Some(handler(&pool)));
        answer.expect("the rig must call the handler")
    }
}

fn an_interrupt_wakes_a_worker_for_a_task_and_for_an_item<P: Interruptible>(
    play: &mut Play<'_, P>,
) {
    let item = play.stage.item();
    play.pool.prestart();
    play.expect_runs(0, 0);
    assert_eq!(play.interrupt(|pool| pool.try_execute(|| ()).ok()), Some(Admission::Accepted));
    assert!(play.rig.settle(&mut || play.pool.stats().completed == 1));
    assert!(play.interrupt(|pool| pool.post(item).is_ok()));
    play.expect_runs(1, 0);
}

fn a_full_pool_gives_an_interrupt_its_value_back<P: Interruptible>(play: &mut Play<'_, P>) {
    play.occupy(1);
    play.pool.execute(|| ()).unwrap();
    let refusal = play.interrupt(|pool| {
        let refused = pool.try_execute_on([7_u8; 4], drop).err()?;
        Some((refused.reason(), refused.into_value()))
    });
    assert_eq!(refusal, Some((RejectReason::Saturated, [7; 4])));
}

fn an_interrupt_s_delay_is_not_late_while_the_core_worker_blocks<P: Interruptible>(
    play: &mut Play<'_, P>,
) {
    let item = play.stage.item();
    // An interrupt cannot start a thread.
    if !P::Platform::RESIDENT {
        play.pool.set_core_size(2).unwrap();
        play.pool.prestart();
    }
    play.occupy(1);
    assert!(play.interrupt(|pool| pool.post_after(item, MOMENT).is_ok()));
    play.rig.pass(MOMENT);
    play.expect_runs(1, 1);
}

fn a_run_s_own_time_out_keeps_an_interrupt_s_post<P: Interruptible>(play: &mut Play<'_, P>) {
    let item = play.stage.item();
    play.hold_item(1);
    assert!(play.interrupt(|pool| pool.post(item).is_ok()));
    play.release(1);
    play.expect_runs(2, 0);
    assert!(play.pool.withdraw(item), "the time-out should still be pending");
}

fn an_interrupt_moves_and_withdraws_a_delay<P: Interruptible>(play: &mut Play<'_, P>) {
    let item = play.stage.item();
    play.pool.post_after(item, HOUR).unwrap();
    assert!(play.interrupt(|pool| pool.post_within(item, MOMENT).is_ok()));
    play.rig.pass(MOMENT);
    play.expect_runs(1, 0);
    assert!(play.interrupt(|pool| pool.post_after(item, HOUR).is_ok() && pool.withdraw(item)));
    assert!(play.pool.wait_for(item, Duration::ZERO));
}
