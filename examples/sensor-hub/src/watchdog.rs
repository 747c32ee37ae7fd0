//! Feeds the chip's watchdog for as long as both pools are well.

use ebbpool_core::Context;

use crate::{Board, STUCK_AFTER};

/// It blames the oldest job, since younger ones may only be waiting for its bus. If no urgent worker
/// is left to run this, the feeding stops by itself.
pub(crate) fn check<B: Board>(board: &mut &'static B, _: &mut Context<'_>) {
    let (urgent, background) = (board.urgent(), board.background());
    let oldest =
        urgent.running_iter().chain(background.running_iter()).max_by_key(|job| job.elapsed);
    match oldest.filter(|job| job.elapsed >= Some(STUCK_AFTER)) {
        Some(stuck) => board.record_stuck_job(stuck.name.unwrap_or("unnamed")),
        None => board.feed_watchdog(),
    }
}
