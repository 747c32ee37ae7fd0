//! Adds workers while tasks wait and none ends, when there is no throughput to go by.

use std::time::Duration;

use super::{
    meter::Span,
    reading::{Reading, SATURATED},
};

/// A shorter silence is never a stall.
const PATIENCE: Duration = Duration::from_millis(15);
/// With idle processors, a stall of `n` of these adds `n` to the power of `SLOWING` workers.
const BEAT: Duration = Duration::from_millis(4);
const SLOWING: f64 = 0.75;
/// What is left of the usual silence after each reading in which tasks ended.
const FADING: f64 = 0.99;

#[derive(Debug, Default)]
pub(super) struct Stall {
    /// The time for which tasks have waited since one last ended.
    silence: Span,
    /// The longest recent silence. Tasks that are merely slow must not add workers each time.
    usual: Duration,
    added: usize,
}

impl Stall {
    /// Gives the number of workers to add now.
    pub fn add(&mut self, reading: &Reading, size: usize) -> usize {
        if reading.completed > 0 {
            let faded = self.usual.mul_f64(FADING);
            *self = Self { usual: faded.max(self.silence.elapsed), ..Self::default() };
            return 0;
        }
        if !reading.is_limited_by(size) {
            return 0;
        }
        self.silence += reading.into();
        let Some(overdue) = self.silence.elapsed.checked_sub(PATIENCE + 2 * self.usual) else {
            return 0;
        };
        let spare = (1.0 - self.silence.load() / SATURATED).max(0.0);
        let for_waiting = (overdue.div_duration_f64(BEAT) * spare * spare).powf(SLOWING);
        // Busy processors suggest long computations. But other threads may be what keeps them busy,
        // so a few workers come even then.
        let for_certainty = (1.0 + overdue.as_secs_f64()).log2();
        let more = ((for_waiting + for_certainty) as usize).saturating_sub(self.added);
        self.added += more;
        more
    }

    pub fn silence(&self) -> Duration {
        self.silence.elapsed
    }
}
