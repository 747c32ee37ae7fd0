//! How sure the search is of its size. The surer, the smaller, rarer and longer its trials.

/// The factors by which a trial changes the size.
pub(super) const BOLD_STEP: f64 = 3.0;
pub(super) const CAREFUL_STEP: f64 = 1.5;
/// With fewer tasks than these in a window, chance would hide the effect of such a step.
const BOLD_TASKS: u64 = 4;
const CAREFUL_TASKS: u64 = 24;
const LONGEST_TRIAL: u64 = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Calm(u32);

impl Calm {
    /// Nothing is known yet.
    pub const NONE: Self = Self(0);
    /// Steps are still bold, but one has failed.
    pub const SECOND_TRY: Self = Self(1);
    /// From here on steps are careful, and each level doubles the time between trials.
    pub const CAREFUL: Self = Self(2);
    pub const SETTLED: Self = Self(5);
    const MOST: Self = Self(7);

    pub fn more(self) -> Self {
        Self((self.0 + 1).clamp(Self::CAREFUL.0, Self::MOST.0))
    }

    /// One level less, but still careful.
    pub fn less(self) -> Self {
        Self(self.0.saturating_sub(1).max(Self::CAREFUL.0))
    }

    pub fn much_less(self) -> Self {
        Self(self.0.saturating_sub(2))
    }

    pub fn step(self) -> f64 {
        if self < Self::CAREFUL { BOLD_STEP } else { CAREFUL_STEP }
    }

    /// The windows for which a size is held between trials.
    pub fn rest(self) -> u64 {
        1 << self.0.saturating_sub(Self::CAREFUL.0)
    }

    /// The windows that a trial lasts.
    pub fn trial(self) -> u64 {
        (self.rest() / 2).clamp(1, LONGEST_TRIAL)
    }

    pub fn tasks_a_window(self) -> u64 {
        if self < Self::CAREFUL { BOLD_TASKS } else { CAREFUL_TASKS }
    }
}
