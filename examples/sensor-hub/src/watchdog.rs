//! Feeds the chip's watchdog for as long as both pools are well.

use ebbpool_core::Context;

use crate::{Board, STUCK_AFTER};

/// It runs on the urgent pool, so if that one is stuck the feeding stops by itself.
pub(crate) fn check<B: Board>(board: &mut &'static B, _: &mut Context<'_>) {
    match board.background().running_iter().find(|job| job.elapsed >= Some(STUCK_AFTER)) {
        Some(stuck) => board.record_stuck_job(stuck.name.unwrap_or("unnamed")),
        None => board.feed_watchdog(),
    }
}
