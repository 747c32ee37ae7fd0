//! Sums readings into windows that are long enough to give a throughput.

use std::{mem, ops::AddAssign, time::Duration};

use super::reading::Reading;

const SHORTEST_WINDOW: Duration = Duration::from_millis(20);
/// A window spans this many of the longest recent gap between readings. A long gap means that the
/// process was held up, as by a CPU quota, and a short window would see only the stop or the rush.
const GAPS: u32 = 4;
const LONGEST_GAP: Duration = Duration::from_millis(60);
/// No timer is so coarse as to explain a gap this long.
const HELD_UP: Duration = Duration::from_millis(35);

/// Some time for which the pool ran at one size, with tasks waiting.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    pub elapsed: Duration,
    pub completed: u64,
    busy: Duration,
}

impl Span {
    /// Tasks a second.
    pub fn rate(&self) -> f64 {
        self.completed as f64 / self.elapsed.as_secs_f64()
    }

    /// The share of the processors that the process used.
    pub fn load(&self) -> f64 {
        self.busy.div_duration_f64(self.elapsed)
    }

    /// How far, as a logarithm, chance alone is likely to put two spans' rates apart.
    pub fn noise(&self, other: &Self) -> f64 {
        (1.0 / self.completed as f64 + 1.0 / other.completed as f64).sqrt()
    }
}

impl From<&Reading> for Span {
    fn from(reading: &Reading) -> Self {
        let Reading { elapsed, completed, busy, .. } = *reading;
        // A process that was held up had no processor to spare, however little it used.
        Self { elapsed, completed, busy: if elapsed > HELD_UP { busy.max(elapsed) } else { busy } }
    }
}

impl AddAssign for Span {
    fn add_assign(&mut self, other: Self) {
        self.elapsed += other.elapsed;
        self.completed += other.completed;
        self.busy += other.busy;
    }
}

#[derive(Debug, Default)]
pub(super) struct Meter {
    window: Span,
    /// Tasks that must still end before the throughput is that of the new size.
    unsettled: u64,
    longest_gap: Duration,
}

impl Meter {
    /// Starts again after a resize, once as many tasks have ended as were running before it.
    pub fn restart(&mut self, running: usize) {
        self.window = Span::default();
        self.unsettled = running as u64;
    }

    /// Gives a window when it is long enough, and each of `size` workers has had time for a task.
    pub fn add(&mut self, reading: &Reading, size: usize) -> Option<Span> {
        let faded = self.longest_gap.saturating_sub(reading.elapsed / 32);
        self.longest_gap = faded.max(reading.elapsed).min(LONGEST_GAP);
        if self.unsettled > 0 {
            self.unsettled = self.unsettled.saturating_sub(reading.completed);
            return None;
        }
        if !reading.is_limited_by(size) {
            return None;
        }
        self.window += reading.into();
        // Tasks of one length end in bursts. A window that ends with a burst holds whole cycles.
        let is_whole = reading.completed > 0
            && self.window.completed >= size as u64
            && self.window.elapsed >= SHORTEST_WINDOW.max(GAPS * self.longest_gap);
        is_whole.then(|| mem::take(&mut self.window))
    }
}
