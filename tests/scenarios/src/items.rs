//! Work items, posted by a thread.

use core::time::Duration;

use ebbpool_core::{Config, Port};

use crate::{
    scenarios::{HOUR, MOMENT, ONE, Play, Scenario, table},
    stage::Script,
};

pub(crate) fn scenarios<P: Port>() -> &'static [Scenario<P>] {
    table! {
        a_full_pool_takes_an_item_and_its_posts_share_a_run: ONE,
        an_item_s_delay_is_not_early: ONE,
        an_item_s_delay_is_not_late_while_the_core_worker_blocks: Config::new().core_size(1).max_size(2).grow_first(true),
        a_run_s_own_time_out_keeps_a_post_that_came_during_it: ONE,
        a_post_leaves_a_pending_delay_alone: ONE,
        withdrawing_during_a_run_stops_an_item_that_arms_itself: ONE,
        of_two_delays_post_within_keeps_the_earlier: ONE,
    }
}

impl<P: Port> Play<'_, P> {
    /// Starts a run of the item that lasts until task `id` is released, and then sets its own time-out.
    pub(crate) fn hold_item(&mut self, id: u8) {
        self.stage.set_script(Script { pool: self.pool.handle(), id, time_out: HOUR });
        self.pool.post(self.stage.item()).unwrap();
        assert!(self.rig.settle(&mut || self.stage.record().running.contains(id)));
    }

    /// Sees that the item has run so often, and that `active` jobs are still running.
    #[track_caller]
    pub(crate) fn expect_runs(&mut self, runs: u8, active: usize) {
        let now = || (self.stage.record().item_runs, self.pool.stats().active);
        assert!(self.rig.settle(&mut || now() == (runs, active)), "{:?}", now());
    }
}

fn a_full_pool_takes_an_item_and_its_posts_share_a_run<P: Port>(play: &mut Play<'_, P>) {
    play.occupy(1);
    play.pool.execute(|| ()).unwrap();
    for _ in 0..3 {
        play.pool.post(play.stage.item()).unwrap();
    }
    play.release(1);
    assert!(play.pool.wait_for(play.stage.item(), HOUR));
    play.expect_runs(1, 0);
}

fn an_item_s_delay_is_not_early<P: Port>(play: &mut Play<'_, P>) {
    let run = || {
        play.pool.post_after(play.stage.item(), MOMENT).unwrap();
        assert!(play.pool.wait_for(play.stage.item(), HOUR));
    };
    assert!(play.time(run) >= MOMENT);
    play.expect_runs(1, 0);
}

fn an_item_s_delay_is_not_late_while_the_core_worker_blocks<P: Port>(play: &mut Play<'_, P>) {
    play.occupy(1);
    play.pool.post_after(play.stage.item(), MOMENT).unwrap();
    // A clock that ticks adds a tick to the delay.
    play.rig.pass(MOMENT);
    play.expect_runs(1, 1);
}

fn a_run_s_own_time_out_keeps_a_post_that_came_during_it<P: Port>(play: &mut Play<'_, P>) {
    play.hold_item(1);
    play.pool.post(play.stage.item()).unwrap();
    play.release(1);
    play.expect_runs(2, 0);
    assert!(play.pool.withdraw(play.stage.item()), "the time-out should still be pending");
}

fn a_post_leaves_a_pending_delay_alone<P: Port>(play: &mut Play<'_, P>) {
    play.pool.post_after(play.stage.item(), HOUR).unwrap();
    play.pool.post(play.stage.item()).unwrap();
    play.expect_runs(1, 0);
    assert!(play.pool.withdraw(play.stage.item()));
}

fn withdrawing_during_a_run_stops_an_item_that_arms_itself<P: Port>(play: &mut Play<'_, P>) {
    play.hold_item(1);
    play.pool.withdraw(play.stage.item());
    play.release(1);
    play.expect_runs(1, 0);
    assert!(play.pool.wait_for(play.stage.item(), Duration::ZERO));
}

fn of_two_delays_post_within_keeps_the_earlier<P: Port>(play: &mut Play<'_, P>) {
    for (runs, delays) in [(1, [HOUR, MOMENT]), (2, [MOMENT, HOUR])] {
        for delay in delays {
            play.pool.post_within(play.stage.item(), delay).unwrap();
        }
        play.rig.pass(MOMENT);
        play.expect_runs(runs, 0);
    }
}
