//! What the throughputs at two sizes say of the size to have.

use super::{
    meter::Span,
    reading::{FULL_LOAD, SATURATED},
};

// A step's yield is 1 if throughput follows the size in proportion, and 0 if it does not change.
const YIELD_TO_GROW: f64 = 0.2;
const YIELD_TO_STAY: f64 = 0.12;
/// If the smaller size fills the processors, the larger one must clearly be better.
const YIELD_WHEN_SATURATED: f64 = 0.4;
const FULL_YIELD: f64 = 0.85;

/// The size is set this far above the least that seems to give the full throughput.
pub(super) const MARGIN: f64 = 1.25;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Direction {
    Up,
    Down,
}

/// A size, and how the pool did at it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub size: usize,
    pub span: Span,
}

pub(super) struct Trial {
    pub direction: Direction,
    small: Point,
    large: Point,
    /// The logarithms of the large size over the small one, and of their throughputs.
    step: f64,
    gain: f64,
    noise: f64,
}

impl Trial {
    pub fn new(held: Point, tried: Point) -> Self {
        let (direction, small, large) = if tried.size > held.size {
            (Direction::Up, held, tried)
        } else {
            (Direction::Down, tried, held)
        };
        let step = (large.size as f64 / small.size as f64).ln();
        let gain = (large.span.rate() / small.span.rate()).ln();
        Self { direction, small, large, step, gain, noise: large.span.noise(&small.span) }
    }

    /// The size to have, which is one of the two or between them, and how it should do.
    /// If `is_wary`, the pool does not grow for a gain that chance could explain.
    pub fn best(&self, is_wary: bool) -> Point {
        let load = self.small.span.load();
        let needed = match self.direction {
            Direction::Up if load >= SATURATED => YIELD_WHEN_SATURATED,
            Direction::Up => YIELD_TO_GROW,
            Direction::Down if load >= FULL_LOAD => YIELD_WHEN_SATURATED,
            Direction::Down => YIELD_TO_STAY,
        };
        let is_doubtful = is_wary && self.direction == Direction::Up && self.gain < self.noise;
        if self.gain < needed * self.step || is_doubtful {
            return self.small;
        }
        // Each worker adds as much as the first ones did, until something else is the limit.
        let enough = self.small.size as f64 * self.gain.exp() * MARGIN;
        Point { size: self.large.size.min(enough.ceil() as usize), ..self.large }
    }

    /// Whether every added worker pulled its weight, as far as can be told.
    pub fn is_full_yield(&self) -> bool {
        self.gain + self.noise / 2.0 >= FULL_YIELD * self.step
    }

    /// Whether so few tasks ended that a full yield could have gone unseen.
    pub fn may_hide_a_gain(&self) -> bool {
        self.gain + 2.5 * self.noise > self.step
    }

    /// Whether the pool has shrunk, and is surely the slower for it.
    pub fn is_clear_loss(&self) -> bool {
        self.direction == Direction::Down && self.is_full_yield() && self.gain > 2.0 * self.noise
    }
}
