//! Notices workers that a busy pool has no use for.

use std::{mem, time::Duration};

use super::reading::Reading;

pub(super) const PERIOD: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
pub(super) struct Slack {
    elapsed: Duration,
    most_active: usize,
}

impl Slack {
    /// At the end of each period, gives a size that would have served it with room to spare.
    pub fn add(&mut self, reading: &Reading) -> Option<usize> {
        self.elapsed += reading.elapsed;
        self.most_active = self.most_active.max(reading.active);
        if self.elapsed < PERIOD {
            return None;
        }
        let Self { most_active, .. } = mem::take(self);
        Some(most_active + most_active.div_ceil(4))
    }
}
