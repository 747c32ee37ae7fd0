//! How much a pool's storage can hold.

/// What a pool's storage can hold. `usize::MAX` is no limit.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// Worker slots.
    pub workers: usize,
    /// Queue slots.
    pub queue: usize,
    /// The largest closure, and the largest result.
    pub closure_bytes: usize,
    /// Each worker's stack, for a port that owns the stacks.
    pub stack_bytes: usize,
    /// Result slots: one for each task that has a handle.
    pub results: usize,
    /// Timer slots.
    pub timers: usize,
    /// Whether `Queue::Priority` is possible.
    pub priorities: bool,
    /// Whether timing is possible.
    pub timing: bool,
}

impl Limits {
    /// Whether the storage takes what it needs from the heap.
    #[inline]
    pub const fn grows(&self) -> bool {
        self.queue == usize::MAX
    }
}
