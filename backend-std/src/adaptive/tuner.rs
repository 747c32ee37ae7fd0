//! From each reading to the size that the pool should have.

use std::time::Duration;

use super::{meter::Meter, reading::Reading, search::Search, slack::Slack, stall::Stall};

/// The time between readings, while the size holds the pool back and while it does not.
const LIMITED_PAUSE: Duration = Duration::from_millis(5);
const EASY_PAUSE: Duration = Duration::from_millis(10);

#[derive(Debug, Default)]
pub(super) struct Tuner {
    search: Search,
    meter: Meter,
    stall: Stall,
    slack: Slack,
}

impl Tuner {
    /// Gives the most workers that the pool should have, and the time until the next reading.
    pub fn decide(&mut self, reading: &Reading) -> (usize, Duration) {
        // The pool was held within its bounds, even if those have only now been changed.
        let size = reading.bound(self.search.size());
        if size != self.search.size() {
            self.search = Search::at(size);
            self.meter.restart(0);
        }

        let window = self.meter.add(reading, size);
        let more = self.stall.add(reading, size);
        let enough = self.slack.add(reading).map(|enough| reading.bound(enough));
        if more > 0 && self.search.undo_shrinking() {
            // The trial retired every worker that was not stuck, so the stall was its own doing.
            self.stall = Stall::default();
        } else if more > 0 {
            self.search = Search::after_stall(reading.bound(size + more), self.stall.silence());
        } else if let Some(window) = window {
            self.search.add(window, reading);
        } else if let Some(enough) = enough.filter(|&enough| enough < size) {
            self.search = Search::at(enough);
        }

        if self.search.size() != size {
            self.meter.restart(reading.active);
        }
        let pause = if reading.is_limited_by(size) { LIMITED_PAUSE } else { EASY_PAUSE };
        (reading.bound(self.search.size()), pause)
    }
}
