//! Finds the fewest workers that give the most throughput, by trying other sizes.
//!
//! The search measures the size that it holds, tries a larger or a smaller one, and compares the two.
//! After a trial that succeeds it goes on in that direction. After one that fails it turns round, and
//! grows calmer. When the throughput changes by itself, it starts afresh.

use std::time::Duration;

use super::{
    calm::{BOLD_STEP, CAREFUL_STEP, Calm},
    meter::Span,
    reading::{FULL_LOAD, Reading, SATURATED},
    trial::{Direction, MARGIN, Point, Trial},
};

/// Throughput that moves by this factor at one size means that the tasks have changed.
const CHANGE: f64 = 1.8;

#[derive(Clone, Copy, Debug)]
enum Phase {
    /// At a size that the search did not choose, perhaps because of a stall of this length.
    Fresh { stall: Option<Duration> },
    /// At a size that did as `usual` says, until a trial in the `next` direction.
    Resting { usual: Span, next: Direction },
    /// At another size than `held`.
    Trying { held: Point },
}

#[derive(Debug)]
pub(super) struct Search {
    size: usize,
    phase: Phase,
    /// This phase's windows so far.
    span: Span,
    windows: u64,
    calm: Calm,
    /// The direction of the last trial that succeeded.
    last_move: Option<Direction>,
}

impl Default for Search {
    fn default() -> Self {
        Self::at(0)
    }
}

impl Search {
    pub fn at(size: usize) -> Self {
        let phase = Phase::Fresh { stall: None };
        Self { size, phase, span: Span::default(), windows: 0, calm: Calm::NONE, last_move: None }
    }

    /// Starts at a size that a stall of this length has led to.
    pub fn after_stall(size: usize, stall: Duration) -> Self {
        Self { phase: Phase::Fresh { stall: Some(stall) }, ..Self::at(size) }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// If a smaller size is on trial, goes back, and puts off the next trial.
    pub fn undo_shrinking(&mut self) -> bool {
        let Phase::Trying { held } = self.phase else { return false };
        let is_shrinking = self.size < held.size;
        if is_shrinking {
            self.calm = self.calm.more().max(Calm::SETTLED);
            self.rest(held, Direction::Up);
        }
        is_shrinking
    }

    /// Takes a window at the current size.
    pub fn add(&mut self, window: Span, reading: &Reading) {
        self.span += window;
        self.windows += 1;
        let here = Point { size: self.size, span: self.span };
        match self.phase {
            Phase::Fresh { stall } if self.has_measured(1) => {
                self.try_from(here, first_direction(here, stall), reading);
            }
            Phase::Resting { usual, .. } if differ(&usual, &window) => *self = Self::at(self.size),
            Phase::Resting { next, .. } if self.has_measured(self.calm.rest()) => {
                self.try_from(here, next, reading);
            }
            Phase::Trying { held } => {
                let trial = Trial::new(held, here);
                if self.has_measured(self.calm.trial()) || trial.is_clear_loss() {
                    self.judge(&trial, held, reading);
                }
            }
            Phase::Fresh { .. } | Phase::Resting { .. } => {}
        }
    }

    fn has_measured(&self, windows: u64) -> bool {
        self.windows >= windows && self.span.completed >= windows * self.calm.tasks_a_window()
    }

    fn try_from(&mut self, held: Point, direction: Direction, reading: &Reading) {
        // With no processor spare, growth is tried only now and then. It can still pay, if the
        // process's other threads are the ones that use the processors.
        let is_futile = direction == Direction::Up
            && held.span.load() >= SATURATED
            && self.calm <= Calm::CAREFUL;
        if is_futile || !self.step_from(held, direction, reading) {
            self.turn(held, direction);
        }
    }

    /// Starts a trial, unless the pool's bounds allow none in that direction.
    fn step_from(&mut self, held: Point, direction: Direction, reading: &Reading) -> bool {
        let is_going_on = matches!(self.phase, Phase::Trying { .. });
        let (size, step) = (held.size as f64, self.calm.step());
        let size = reading.bound(match direction {
            // Going far past the size that would fill the processors is of no use.
            Direction::Up => (size * (MARGIN / held.span.load()).clamp(CAREFUL_STEP, step)).ceil(),
            // The last step down left the processors full, so far fewer workers may do.
            Direction::Down if is_going_on && held.span.load() >= FULL_LOAD => {
                (size / BOLD_STEP).round()
            }
            Direction::Down => (size / step).round(),
        } as usize);
        if size != held.size {
            self.enter(size, Phase::Trying { held });
        }
        size != held.size
    }

    fn judge(&mut self, trial: &Trial, held: Point, reading: &Reading) {
        let (direction, best) = (trial.direction, trial.best(self.calm >= Calm::CAREFUL));
        if best.size == held.size {
            if direction == Direction::Up && self.calm == Calm::NONE && trial.may_hide_a_gain() {
                self.calm = Calm::SECOND_TRY;
                return self.rest(held, direction);
            }
            return self.turn(held, direction);
        }

        let goes_on = match direction {
            Direction::Up => trial.is_full_yield(),
            Direction::Down => best.size == self.size,
        };
        let is_reversal = self.last_move.replace(direction).is_some_and(|last| last != direction);
        self.calm = match direction {
            // Moving to and fro means that the measurements are too short.
            _ if is_reversal => self.calm.more(),
            Direction::Up if goes_on => self.calm.much_less(),
            Direction::Down if goes_on && self.calm < Calm::CAREFUL => self.calm,
            _ => self.calm.less(),
        };
        if !goes_on {
            self.rest(best, direction);
        } else if !self.step_from(best, direction, reading) {
            self.calm = Calm::SETTLED;
            self.turn(best, direction);
        }
    }

    /// Goes back to `held`, since going in `direction` did not pay or was not possible.
    fn turn(&mut self, held: Point, direction: Direction) {
        match direction {
            Direction::Up => {
                self.calm = self.calm.more();
                self.rest(held, Direction::Down);
            }
            Direction::Down => self.rest(held, Direction::Up),
        }
    }

    fn rest(&mut self, point: Point, next: Direction) {
        self.enter(point.size, Phase::Resting { usual: point.span, next });
    }

    fn enter(&mut self, size: usize, phase: Phase) {
        *self = Self { size, phase, span: Span::default(), windows: 0, ..*self };
    }
}

fn first_direction(here: Point, stall: Option<Duration>) -> Direction {
    // A stall that lasted about as long as tasks now take was only a task's length. If they take much
    // longer they queue for something, and if they take much less the stall has passed.
    let latency = here.size as f64 / here.span.rate();
    let is_a_task_long = |stall: Duration| (0.25..4.0).contains(&(latency / stall.as_secs_f64()));
    if here.span.load() < SATURATED && stall.is_none_or(is_a_task_long) {
        Direction::Up
    } else {
        Direction::Down
    }
}

fn differ(usual: &Span, window: &Span) -> bool {
    (window.rate() / usual.rate()).ln().abs() > CHANGE.ln() + 2.0 * usual.noise(window)
}
